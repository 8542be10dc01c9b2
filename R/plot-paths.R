# The other parameters along the profile of one term, in one panel each.

paths_plot <- function(x, pieces, parameters) {
  points <- plotted_points(x, pieces)
  points$parameters[is.na(points$deviance), ] <- NA
  values <- t(points$parameters)
  on_bound <- values <= x$model$lower | values >= x$model$upper
  on_bound[is.na(on_bound)] <- FALSE
  shown <- path_parameters(x, points, parameters, rowSums(on_bound) > 0)
  units <- vapply(shown, function(name) as.character(c(x$quantities[[name]]$units, NA)[[1L]]), "")
  titles <- in_given_order(with_units(shown, unname(units)))
  paths <- data.frame(
    panel = titles, value = rep(points$value, each = length(shown)), y = c(values[shown, ]),
    on_bound = c(on_bound[shown, ])
  )
  at_maximum <- data.frame(
    panel = titles, value = pieces$estimate[[1L]],
    y = unname(maximum_of(x, pieces$fit[[1L]])[shown])
  )
  marks <- paths[paths$on_bound, ]
  line <- aes(.data$value, .data$y)
  ggplot2::ggplot() +
    list(
      shading_layer(pieces),
      if (nrow(points) > 1L) ggplot2::geom_path(line, paths, linewidth = 0.7, na.rm = TRUE),
      ggplot2::geom_point(line, marks, shape = 15L, size = 1.5, colour = mark_colour),
      estimate_layer(at_maximum),
      value_scale(pieces, points),
      if (length(shown) > 1L) ggplot2::facet_wrap("panel", scales = "free_y")
    ) +
    ggplot2::labs(
      x = set_titles(pieces)[[1L]],
      y = if (length(shown) > 1L) "Parameter along the profile" else levels(titles),
      caption = paste0(
        shading_caption(x$reference), " Dot: the maximum.",
        if (nrow(marks) > 0L) " Squares: on a bound."
      )
    ) +
    paper_theme()
}

path_parameters <- function(x, points, parameters, meets_bound) {
  all <- x$model$parameters
  if (!is.null(parameters)) {
    if (!is.character(parameters) || length(parameters) == 0L || !all(parameters %in% all)) {
      abort("argument", "`parameters` must be among ", listing(all, 12L), ".")
    }
    return(unique(parameters))
  }
  # A parameter that is the quantity itself has nothing to show.
  misses <- abs(points$parameters - points$value) > 1e-6 * diff(range(points$value, finite = TRUE))
  others <- x$model$lower < x$model$upper & colSums(misses, na.rm = TRUE) > 0
  if (!any(others)) others[] <- TRUE
  first <- utils::head(which(others)[order(!meets_bound[others])], most_panels)
  all[sort(first)]
}
