# Each set as a line. Several traits share a panel for each term; otherwise each term has an axis of
# its own, unless the terms are very many, or many elements of one vector.

# The axes that fit above one another.
most_axes_in_column <- 10L

intervals_plot <- function(x, sets, others) {
  if (length(unique(sets$fit)) > 1L) {
    check_panels(sets[sets$fit == sets$fit[[1L]], ])
    sets$label <- sets$trait
    sets$panel <- in_given_order(with_units(sets$term, sets$units))
    frame <- list(interval_panels(sets, others, scales = "free_x"), paper_theme())
  } else {
    sets$label <- set_titles(sets)
    sets$panel <- in_given_order(if (share_axis(x, sets)) "all" else sets$label)
    count <- nlevels(sets$panel)
    columns <- if (count > most_panels) ceiling(count / most_axes_in_column) else 1L
    frame <- list(
      interval_panels(
        sets, others,
        ncol = columns, dir = "v", scales = "free", small = columns > 1L
      ),
      paper_theme(count) + ggplot2::theme(strip.text = ggplot2::element_blank())
    )
  }
  rows <- if (length(unique(sets$label)) > 60L) ranked_rows else named_rows
  ggplot2::ggplot() + rows(sets, others) + frame +
    ggplot2::xlab(paste("Estimate and", format_level(x$reference), "confidence set"))
}

share_axis <- function(x, sets) {
  bands <- unique(band_field(x, sets$term, "name"))
  is_one_vector <- length(bands) == 1L && !is.na(bands)
  count_sets(sets) > most_panels * if (is_one_vector) 1L else 3L
}

# The other methods' intervals may well reach below zero.
interval_panels <- function(sets, others, ...) {
  panels_with_axes("x", is.null(others) & vapply(split(sets, sets$panel), has_log_axis, NA), ...)
}

named_rows <- function(sets, others) {
  sets$y <- -match(sets$label, unique(sets$label))
  list(
    bar_layers(interval_bars(sets, others)),
    piece_ticks(sets),
    status_layers(sets),
    ggplot2::geom_point(aes(.data$estimate, .data$y), sets, size = 2.2, na.rm = TRUE),
    ggplot2::scale_y_continuous(
      NULL,
      breaks = unique(sets$y), labels = unique(sets$label), expand = ggplot2::expansion(add = 0.5)
    )
  )
}

# Too many to name are shown in the order of their estimates.
ranked_rows <- function(sets, others) {
  key <- set_keys(sets)
  first <- sets[!duplicated(key), ]
  ranks <- stats::ave(first$estimate, first$panel, FUN = function(values) order(order(values)))
  sets$y <- ranks[match(key, unique(key))]
  list(
    bar_layers(interval_bars(sets, others), linewidth = 0.2, alpha = min(1, 1000 / max(ranks))),
    ggplot2::geom_point(aes(.data$estimate, .data$y), sets, size = 0.3, na.rm = TRUE),
    ggplot2::ylab("Rank of the estimate")
  )
}

# The profile's pieces, with any other methods' intervals just under them.
interval_bars <- function(sets, others) {
  bars <- data.frame(
    sets[c("panel", "y")],
    method = factor("profile"), from = sets$low.reached, to = sets$high.reached
  )
  if (!is.null(others)) {
    others <- others[others$method != "profile", ]
    row <- match(set_keys(others), set_keys(sets))
    bars <- rbind(bars, data.frame(
      panel = sets$panel[row], y = sets$y[row] - 0.15 * (as.integer(others$method) - 1L),
      method = others$method, from = others$conf.low, to = others$conf.high
    ))
  }
  cbind(bars, open_low = bars$from == -Inf, open_high = bars$to == Inf)
}

# Ticks at the ends of a set in pieces, of which a narrow one has no line to see.
piece_ticks <- function(sets) {
  key <- set_keys(sets)
  pieces <- sets[key %in% key[duplicated(key)], ]
  ends <- data.frame(
    panel = pieces$panel, y = pieces$y, value = c(pieces$low.reached, pieces$high.reached)
  )
  if (nrow(ends) > 0L) {
    ggplot2::geom_point(
      aes(.data$value, .data$y), ends[is.finite(ends$value), ],
      shape = "|", size = 4, colour = set_colour
    )
  }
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
    mapping <- aes(.data$value, .data$y, shape = .data$status)
    list(
      ggplot2::geom_point(mapping, ends, size = 3, colour = set_colour),
      ggplot2::scale_shape_manual(values = shapes, labels = function(status) paste(status, "end"))
    )
  }
}
