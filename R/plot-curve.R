# The deviance or the log-likelihood, in one panel for each set.

curve_plot <- function(x, sets, type, others) {
  sets$panel <- panel_titles(sets)
  points <- plotted_points(x, sets)
  panels <- lapply(split_sets(sets), curve_panel, x, points, others)
  log <- vapply(panels, attr, NA, "log")
  # Each panel is laid out in deviances. The log-likelihood is that picture upside down.
  gather <- function(part) {
    table <- do.call(rbind, lapply(panels, `[[`, part))
    if (type == "loglik") table$y <- x$fits$loglik[match(table$fit, x$fits$fit)] - table$y / 2
    table
  }
  line <- aes(.data$value, .data$y)
  ggplot2::ggplot() +
    list(
      shading_layers(sets),
      cutoff_layers(gather("cutoffs"), x$reference),
      if (!is.null(others)) overlay(gather("curves"), gather("bars")),
      ggplot2::geom_path(line, gather("curve"), linewidth = 0.7, na.rm = TRUE),
      estimate_layer(gather("estimate")),
      curve_frame(sets, type, x$reference, log)
    ) +
    paper_theme(length(panels))
}

# The titles, the panels and the vertical axis.
curve_frame <- function(sets, type, reference, log) {
  loglik <- type == "loglik"
  cutoff <- paste0(" Dashed: deviance ", describe_cutoff(reference), ".")
  list(
    ggplot2::labs(
      x = NULL, y = if (loglik) "Profile log-likelihood" else "Deviance",
      caption = paste0(shading_caption(reference), if (!is_calibrated(reference)) cutoff)
    ),
    # The bars of an overlay lie under zero, where the axis means nothing.
    if (!loglik) {
      count <- if (are_small(length(log))) 3L else 5L
      ggplot2::scale_y_continuous(breaks = function(limits) pretty(pmax(limits, 0), count))
    },
    if (count_sets(sets) > 1L) {
      panels_with_axes("x", log, scales = if (loglik) "free" else "free_x")
    } else {
      list(position_scale("x", log), ggplot2::labs(x = set_titles(sets)[[1L]], subtitle = paste0(
        "Estimate ", format_estimate(sets, 3L), "; ", format_level(reference), " set ",
        format_set(sets, 3L)
      )))
    }
  )
}

# The characters that fit over one of three panels in a figure six inches wide.
panel_title_width <- 26L

# The term, and under it the estimate and each piece: `2 [0.751, 5.33]`.
# Small panels have room only for the term.
panel_titles <- function(sets) {
  if (count_sets(sets) > most_panels) {
    return(in_given_order(set_titles(sets)))
  }
  titles <- lapply(split_sets(sets), function(pieces) {
    ends <- paste0("[", format_ends(pieces, "low", 3L), ", ", format_ends(pieces, "high", 3L), "]")
    estimate <- format_estimate(pieces, 3L)
    gap <- if (nchar(estimate) + nchar(ends[[1L]]) < panel_title_width) " " else "\n"
    paste0(set_titles(pieces), "\n", estimate, gap, paste(ends, collapse = "\n"))
  })
  in_given_order(unlist(titles))
}

cutoff_layers <- function(cutoffs, reference) {
  list(
    ggplot2::geom_path(
      aes(.data$value, .data$y, linetype = .data$kind), cutoffs,
      linewidth = 0.45, colour = "grey25"
    ),
    ggplot2::scale_linetype_manual(
      values = c("42", "12"), guide = if (is_calibrated(reference)) "legend" else "none"
    )
  )
}

# The tables of one panel, each with `y`, `fit` and `panel`, and whether its axis is `log`.
curve_panel <- function(pieces, x, points, others) {
  fit <- pieces$fit[[1L]]
  term <- pieces$term[[1L]]
  in_panel <- function(table) table[table$fit == fit & table$term == term, ]
  points <- in_panel(points)
  # The other methods' intervals may well reach below zero.
  log <- is.null(others) && has_log_axis(pieces, points$value[!is.na(points$deviance)])
  if (log) points <- points[points$value > 0, ]
  curve <- smooth_curve(if (log) log(points$value) else points$value, points$deviance)
  if (log) curve$value <- exp(curve$value)
  known <- unlist(pieces[c("estimate", "low.reached", "high.reached")])
  span <- range(curve$value, known, finite = TRUE)
  parts <- list(curve = curve, estimate = data.frame(value = pieces$estimate[[1L]], y = 0))
  if (!is.null(others)) {
    parts <- c(parts, comparison(x, pieces, in_panel(others), span))
    span <- range(span, parts$bars$from, parts$bars$to, finite = TRUE)
  }
  parts$cutoffs <- cutoff_lines(x, span, term, fit)
  parts <- lapply(parts, function(part) {
    cbind(part, fit = rep(fit, nrow(part)), panel = rep(pieces$panel[[1L]], nrow(part)))
  })
  structure(parts, log = log)
}

# The cutoff, and beside a calibrated one the line that it replaces.
cutoff_lines <- function(x, span, term, fit) {
  values <- seq(span[[1L]], span[[2L]], length.out = 201L)
  references <- c(list(x$reference), if (is_calibrated(x$reference)) list(uncalibrated(x)))
  data.frame(
    value = values, y = c(vapply(references, cutoff_at, values, values, term, fit)),
    kind = in_given_order(rep(paste(lapply(references, reference_name), "cutoff"), each = 201L))
  )
}
