# What the plots have in common. The colours are Okabe and Ito's, which suit colour-blind readers.

method_colours <- c(
  profile = "#0072B2", delta = "#D55E00", slice = "#009E73", endpoints = "#CC79A7"
)
set_colour <- method_colours[["profile"]]
shade_colour <- "#DBEBF4"
mark_colour <- method_colours[["delta"]]

paper_theme <- function(panels = 1L) {
  crowded <- panels > most_panels
  ggplot2::theme_bw(base_size = if (crowded) 9 else 11) + ggplot2::theme(
    panel.grid = ggplot2::element_blank(),
    panel.spacing = ggplot2::unit(c(1, 0.2)[[1L + crowded]], "lines"),
    panel.spacing.x = ggplot2::unit(1, "lines"),
    strip.background = ggplot2::element_blank(),
    strip.text = ggplot2::element_text(size = ggplot2::rel(0.85), colour = "black"),
    axis.text = ggplot2::element_text(colour = "black"),
    plot.subtitle = ggplot2::element_text(size = ggplot2::rel(0.9)),
    plot.caption = ggplot2::element_text(hjust = 0, colour = "grey30"),
    plot.margin = ggplot2::margin(6, 12, 6, 6),
    legend.title = ggplot2::element_blank()
  )
}

most_panels <- 12L

# The characters of a caption that fit under a figure six inches wide.
caption_width <- 90L

wrapped_caption <- function(sentences) {
  paste(strwrap(paste(sentences, collapse = " "), caption_width), collapse = "\n")
}

# From -`limit` to `limit`. The middle is grey, so that 0 differs from a place without a value.
diverging_fill <- function(limit) {
  ggplot2::scale_fill_gradient2(
    low = set_colour, mid = "grey88", high = mark_colour, limits = c(-limit, limit),
    na.value = "transparent"
  )
}

check_panels <- function(sets) {
  if (count_sets(sets) > 3L * most_panels) {
    abort(
      "limit", "A plot holds at most ", 3L * most_panels, " panels, not ",
      format_count(count_sets(sets)), ". Choose some with `term` or `trait`."
    )
  }
  sets
}

with_units <- function(name, units) ifelse(is.na(units), name, paste0(name, " (", units, ")"))

# What an axis or a panel is called, for each row of `sets`.
set_titles <- function(sets) {
  paste0(if (!is.null(sets[["trait"]])) paste0(sets$trait, ": "), with_units(sets$term, sets$units))
}

in_given_order <- function(values) factor(values, unique(values))

# Shades each piece over the whole height of its panel, as far as it is known to go.
# A stripe of the same shade down its middle shows only where the piece is narrower than that.
shading_layers <- function(sets) {
  sets$middle <- (sets$low.reached + sets$high.reached) / 2
  list(
    ggplot2::geom_linerange(
      aes(.data$middle), sets[is.finite(sets$middle), ],
      ymin = -Inf, ymax = Inf, orientation = "x", linewidth = 3, colour = shade_colour
    ),
    ggplot2::geom_rect(
      aes(xmin = .data$low.reached, xmax = .data$high.reached), sets,
      ymin = -Inf, ymax = Inf, fill = shade_colour
    )
  )
}

shading_caption <- function(reference) {
  paste0("Shaded: the ", format_level(reference), " confidence set.")
}

estimate_layer <- function(points) {
  ggplot2::geom_point(
    aes(.data$value, .data$y), points,
    size = 2.2, colour = set_colour, na.rm = TRUE
  )
}

# Lines from `from` to `to` at height `y`, with arrows at the ends `open_low` and `open_high`.
bar_layers <- function(bars, linewidth = 0.8, alpha = 1) {
  bar <- function(rows, ends) {
    arrow <- if (!is.null(ends)) ggplot2::arrow(25, ggplot2::unit(2, "mm"), ends, "closed")
    mapping <- aes(.data$from, .data$y, xend = .data$to, yend = .data$y, colour = .data$method)
    ggplot2::geom_segment(
      mapping, bars[which(rows), ],
      arrow = arrow, linewidth = linewidth, alpha = alpha, linejoin = "mitre", na.rm = TRUE,
      show.legend = if (is.null(ends)) NA else FALSE
    )
  }
  list(
    bar(!is.na(bars$from), NULL), bar(bars$open_low, "first"), bar(bars$open_high, "last"),
    ggplot2::scale_colour_manual(
      values = method_colours, limits = levels(droplevels(bars$method[!is.na(bars$from)])),
      guide = if (nlevels(bars$method) > 1L) "legend" else "none"
    )
  )
}
