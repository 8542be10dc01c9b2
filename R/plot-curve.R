# The deviance or the log-likelihood, in one panel for each set.

curve_plot <- function(x, sets, type, others) {
  sets$panel <- panel_titles(sets)
  points <- plotted_points(x, sets)
  panels <- lapply(split_sets(sets), curve_panel, x, points, others)
  # Each panel is laid out in deviances. The log-likelihood is that picture upside down.
  gather <- function(part) {
    table <- do.call(rbind, lapply(panels, `[[`, part))
    if (type == "loglik" && !is.null(table)) table$y <- x$fits$loglik[match(table$fit, x$fits$fit)] - table$y / 2
    table
  }
  line <- aes(.data$value, .data$y)
  single <- length(panels) == 1L
  ggplot2::ggplot() +
    list(
      shading_layer(sets),
      cutoff_layers(gather("cutoffs"), x$reference),
      if (!is.null(others)) {
        list(
          ggplot2::geom_path(
            aes(.data$value, .data$y, colour = .data$method), gather("rivals"),
            linewidth = 0.4, na.rm = TRUE, show.legend = FALSE
          ),
          bar_layers(gather("bars"))
        )
      },
      ggplot2::geom_path(line, gather("curve"), linewidth = 0.7, na.rm = TRUE),
      ggplot2::geom_point(line, gather("estimate"), size = 2.2, colour = set_colour, na.rm = TRUE),
      if (!single) ggplot2::facet_wrap("panel", scales = if (type == "loglik") "free" else "free_x"),
      if (type == "deviance") ggplot2::scale_y_continuous(breaks = function(limits) pretty(pmax(limits, 0))),
      if (is.null(others)) value_scale(sets, points)
    ) +
    ggplot2::labs(
      x = if (single) set_titles(sets)[[1L]], y = if (type == "loglik") "Profile log-likelihood" else "Deviance",
      subtitle = if (single) curve_subtitle(sets, x$reference),
      caption = curve_caption(x$reference)
    ) +
    paper_theme()
}

curve_subtitle <- function(pieces, reference) {
  paste0("Estimate ", format_estimate(pieces, 3L), "; ", format_level(reference), " set ", format_set(pieces, 3L))
}

# The term, and under it the estimate and each piece: `2 [0.751, 5.33]`.
panel_titles <- function(sets) {
  titles <- lapply(split_sets(sets), function(pieces) {
    number <- function(values) format_within(values, pieces, 3L)
    ends <- paste0("[", number(pieces$conf.low), ", ", number(pieces$conf.high), "]", collapse = "\n")
    paste0(set_titles(pieces), "\n", number(pieces$estimate[[1L]]), " ", ends)
  })
  in_given_order(unlist(titles))
}

curve_caption <- function(reference) {
  paste0(
    "Shaded: the ", format_level(reference), " confidence set.",
    if (!is_calibrated(reference)) {
      paste0(" Dashed: deviance ", format(reference$cutoff, digits = 3L), " (", reference_name(reference), ").")
    }
  )
}

cutoff_layers <- function(cutoffs, reference) {
  list(
    ggplot2::geom_path(aes(.data$value, .data$y, linetype = .data$kind), cutoffs, linewidth = 0.45, colour = "grey25"),
    ggplot2::scale_linetype_manual(values = c("42", "12"), guide = if (is_calibrated(reference)) "legend" else "none")
  )
}

# The points of the curves, which are traced now if the result has only their ends.
plotted_points <- function(x, sets) {
  terms <- unique(sets$term)
  points <- x$curve[x$curve$fit %in% sets$fit & x$curve$term %in% terms, ]
  if (is.null(x$at) && (x$control$points == 0L || !all(is.na(band_field(x, terms, "name"))))) {
    quantities <- lapply(x$quantities[terms], replace, "band", list(NULL))
    control <- utils::modifyList(x$control, list(points = max(x$control$points, profile_control()$points)))
    points <- profile_tables(x$model, quantities, x$reference, NULL, control, unique(sets$fit), source = reopen(x))$curve
  }
  points <- points[is.finite(points$value), ]
  points$deviance <- pmax(curve_columns(x, points)$deviance, 0)
  cutoffs <- mapply(cutoff_at, list(x$reference), points$value, points$term, points$fit)
  # Far above the cutoff the fitted points are too sparse to be joined, unless the user chose them.
  hidden <- !points$converged | (is.null(x$at) & points$deviance > highest_shown * cutoffs)
  points$deviance[hidden] <- NA
  points
}

# The highest deviance that is drawn, as a multiple of the cutoff.
highest_shown <- 2.5

# The tables of one panel, each with the columns `value` and `y`.
curve_panel <- function(pieces, x, points, others) {
  fit <- pieces$fit[[1L]]
  term <- pieces$term[[1L]]
  points <- points[points$fit == fit & points$term == term, ]
  cutoff <- function(values) cutoff_at(x$reference, values, term, fit)
  curve <- smooth_curve(points$value, points$deviance)
  curve <- curve[rev(cumsum(rev(!is.na(curve$y)))) > 0L & cumsum(!is.na(curve$y)) > 0L, ]
  span <- range(curve$value, pieces$estimate, pieces$low.reached, pieces$high.reached, finite = TRUE)
  parts <- list(curve = curve, estimate = data.frame(value = pieces$estimate[[1L]], y = 0))
  if (!is.null(others)) {
    parts <- c(parts, comparison(x, pieces, others[others$fit == fit & others$term == term, ], span))
    span <- range(span, parts$bars$from, parts$bars$to, finite = TRUE)
  }
  values <- seq(span[[1L]], span[[2L]], length.out = 201L)
  parts$cutoffs <- data.frame(value = values, y = cutoff(values), kind = factor(paste(x$reference$kind, "cutoff")))
  if (is_calibrated(x$reference)) {
    usual <- uncalibrated(x)
    usual <- data.frame(value = span, y = usual$cutoff, kind = paste(reference_name(usual), "cutoff"))
    parts$cutoffs <- rbind(parts$cutoffs, usual)
  }
  lapply(parts, function(part) cbind(part, fit = rep(fit, nrow(part)), panel = rep(pieces$panel[[1L]], nrow(part))))
}

# The root of the deviance is nearly straight between fitted points. An NA breaks the line.
smooth_curve <- function(value, deviance, steps = 8L) {
  if (length(value) < 2L) {
    return(data.frame(value = rep(value, 2L), y = rep(deviance, 2L)))
  }
  between <- seq(1, length(value), by = 1 / steps)
  along <- function(values) stats::approx(values, xout = between, na.rm = FALSE)$y
  data.frame(value = along(value), y = along(sqrt(deviance))^2)
}
