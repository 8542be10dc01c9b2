# Each set as a line. Several traits share a panel for each term; a few terms get an axis each.

intervals_plot <- function(x, sets, others) {
  several <- length(unique(sets$fit)) > 1L
  apart <- several || count_sets(sets) <= most_panels
  if (several) check_panels(sets[sets$fit == sets$fit[[1L]], ])
  sets$panel <- in_given_order(if (several) with_units(sets$term, sets$units) else set_titles(sets))
  labels <- if (several) sets$trait else as.character(sets$panel)
  # Too many to name are shown in the order of their estimates.
  ranked <- length(unique(labels)) > 60L
  sets$y <- if (ranked) estimate_ranks(sets, if (apart) sets$panel else 1L) else -match(labels, unique(labels))
  bars <- rbind(profile_bars(sets)[bar_columns], compared_bars(sets, others))

  ggplot2::ggplot() +
    list(
      bar_layers(bars, linewidth = if (ranked) 0.2 else 0.8),
      if (!ranked) status_layers(sets),
      ggplot2::geom_point(aes(.data$estimate, .data$y), sets, size = if (ranked) 0.3 else 2.2, na.rm = TRUE),
      if (several) ggplot2::facet_wrap("panel", scales = "free_x"),
      if (apart && !several) ggplot2::facet_wrap("panel", ncol = 1L, scales = "free"),
      if (!ranked) {
        ggplot2::scale_y_continuous(
          breaks = unique(sets$y), labels = unique(labels), expand = ggplot2::expansion(add = 0.5)
        )
      }
    ) +
    ggplot2::labs(
      x = paste("Estimate and", format_level(x$reference), "confidence set"),
      y = if (ranked) "Rank of the estimate"
    ) +
    paper_theme() +
    if (!several) ggplot2::theme(strip.text = ggplot2::element_blank())
}

bar_columns <- c("panel", "method", "y", "from", "to", "open_low", "open_high")

estimate_ranks <- function(sets, panel) {
  key <- paste(sets$fit, sets$term)
  first <- !duplicated(key)
  ranks <- stats::ave(
    sets$estimate[first], rep_len(panel, nrow(sets))[first],
    FUN = function(estimates) rank(estimates, ties.method = "first")
  )
  ranks[match(key, key[first])]
}

# The other methods' intervals, just under the profile's.
compared_bars <- function(sets, others) {
  if (is.null(others)) {
    return(NULL)
  }
  others <- others[others$method != "profile", ]
  row <- match(paste(others$fit, others$term), paste(sets$fit, sets$term))
  data.frame(
    panel = sets$panel[row], method = others$method, y = sets$y[row] - 0.22 * (as.integer(others$method) - 1L),
    from = others$conf.low, to = others$conf.high,
    open_low = others$conf.low == -Inf, open_high = others$conf.high == Inf
  )
}

# Marks the ends that are neither crossings nor infinite.
status_layers <- function(sets) {
  shapes <- c(bound = 0L, unresolved = 4L)
  ends <- data.frame(
    panel = sets$panel, y = sets$y, value = c(sets$low.reached, sets$high.reached),
    status = c(sets$low.status, sets$high.status)
  )
  ends <- ends[ends$status %in% names(shapes), ]
  if (nrow(ends) > 0L) {
    list(
      ggplot2::geom_point(aes(.data$value, .data$y, shape = .data$status), ends, size = 3, colour = set_colour),
      ggplot2::scale_shape_manual(values = shapes, labels = function(status) paste(status, "end"))
    )
  }
}
