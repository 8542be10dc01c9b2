# The pointwise band of each quantity that returns a vector.

band_plot <- function(x, sets, along, along_title) {
  sets$band <- band_field(x, sets$term, "name")
  sets <- sets[!is.na(sets$band), ]
  if (nrow(sets) == 0L) abort("argument", "A band needs a quantity that returns a vector.")
  sets$position <- band_positions(x, sets, along)
  sets$panel <- in_given_order(set_titles(replace(sets, "term", list(sets$band))))
  single <- nlevels(sets$panel) == 1L
  # A ribbon would fill the gap of a set in pieces, so those are drawn one by one.
  key <- set_keys(sets)
  in_pieces <- key %in% key[duplicated(key)]
  whole <- sets[!duplicated(key), ]
  whole[in_pieces[!duplicated(key)], c("conf.low", "conf.high")] <- NA
  extent <- aes(.data$position, ymin = .data$conf.low, ymax = .data$conf.high)

  ggplot2::ggplot() +
    list(
      ggplot2::geom_ribbon(extent, whole, fill = set_colour, alpha = 0.25, na.rm = TRUE),
      ggplot2::geom_linerange(
        extent, sets[in_pieces, ],
        colour = set_colour, alpha = 0.4, linewidth = 1.5, lineend = "round", na.rm = TRUE
      ),
      ggplot2::geom_line(aes(.data$position, .data$estimate), whole, linewidth = 0.7, na.rm = TRUE),
      if (!single) ggplot2::facet_wrap("panel", scales = "free")
    ) +
    ggplot2::labs(
      x = along_title, y = if (single) levels(sets$panel),
      caption = paste(
        "Line: the estimate. Shaded: pointwise", format_level(x$reference), "confidence sets."
      )
    ) +
    paper_theme()
}

band_positions <- function(x, sets, along) {
  index <- as.integer(band_field(x, sets$term, "index"))
  if (is.null(along)) {
    labels <- suppressWarnings(as.double(band_field(x, sets$term, "label")))
    return(if (anyNA(labels)) index else labels)
  }
  sizes <- table(band_field(x, names(x$quantities), "name"))[unique(sets$band)]
  if (!is.atomic(along) || is_text(along) || any(sizes != length(along))) {
    abort(
      "argument", "`along` must have a position for each of the ", sizes[[1L]], " elements, not ",
      describe_value(along), "."
    )
  }
  along[index]
}
