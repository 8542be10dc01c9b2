# Each set of markers' share of the variance, against its size.

shares_plot <- function(x, sets) {
  model <- x$model
  markers <- model[["sets"]]$markers
  terms <- set_terms(model)
  sets <- sets[sets$term %in% terms, ]
  if (is.null(markers) || nrow(sets) == 0L) {
    abort(
      "argument", "This plot needs several sets of markers that do not overlap, with their shares ",
      "among the terms, as from `pedigree_profile(K = split(g, \"chromosome\"))`."
    )
  }
  place <- arrayInd(match(sets$term, terms), c(joint_traits(model), length(markers)))
  sets$markers <- markers[place[, 2L]]
  sets$label <- names(model$sets$rows)[place[, 2L]]
  traits <- if (model$joint) colnames(model$y)[place[, 1L]] else sets[["trait"]]
  sets$panel <- in_given_order(if (is.null(traits)) "all" else traits)
  points <- sets[!duplicated(set_keys(sets)), ]
  slopes <- rowsum(points[c("estimate", "markers")], points$panel)
  slopes$panel <- factor(rownames(slopes), levels(sets$panel))
  ggplot2::ggplot(points, aes(.data$markers, .data$estimate)) +
    list(
      ggplot2::geom_abline(
        aes(intercept = 0, slope = .data$estimate / .data$markers), slopes, linetype = "dashed"
      ),
      ggplot2::geom_linerange(
        aes(ymin = .data$low.reached, ymax = .data$high.reached), sets, colour = set_colour
      ),
      ggplot2::geom_point(size = 2.2),
      ggplot2::geom_text(aes(label = .data$label), hjust = -0.3, size = 3, check_overlap = TRUE),
      ggplot2::expand_limits(x = c(0, 1.1 * max(markers)), y = 0),
      if (nrow(slopes) > 1L) ggplot2::facet_wrap("panel")
    ) +
    ggplot2::labs(
      x = "Markers in the set",
      y = paste("Share of the variance, with its", format_level(x$reference), "set"),
      caption = wrapped_caption("On the dashed line, every marker of these sets counts alike.")
    ) +
    paper_theme()
}
