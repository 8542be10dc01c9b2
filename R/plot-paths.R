# The other parameters along the profile of one term, in one panel each.

# An axis spans at least this share of the estimate, or it would magnify the fits' own error.
least_path_range <- 1e-3

paths_plot <- function(x, pieces, parameters) {
  points <- plotted_points(x, pieces)
  log_x <- has_log_axis(pieces, points$value[!is.na(points$deviance)])
  if (log_x) points <- points[points$value > 0, ]
  points$parameters[is.na(points$deviance), ] <- NA
  values <- t(points$parameters)
  on_bound <- values <= x$model$lower | values >= x$model$upper
  on_bound[is.na(on_bound)] <- FALSE
  moving <- path_parameters(x, points, parameters, rowSums(on_bound) > 0)
  shown <- if (is.null(parameters)) {
    intersect(x$model$parameters, utils::head(moving, most_panels))
  } else {
    moving
  }
  top <- maximum_of(x, pieces$fit[[1L]])
  log_y <- vapply(shown, function(name) spans_decades(c(values[name, ], top[[name]])), NA)
  units <- vapply(shown, function(name) as.character(c(x$quantities[[name]]$units, NA)[[1L]]), "")
  titles <- in_given_order(with_units(shown, unname(units)))
  paths <- data.frame(
    panel = titles, value = rep(points$value, each = length(shown)), y = c(values[shown, ]),
    on_bound = c(on_bound[shown, ])
  )
  at_maximum <- data.frame(panel = titles, value = pieces$estimate[[1L]], y = unname(top[shown]))
  marks <- paths[paths$on_bound, ]
  line <- aes(.data$value, .data$y)
  ggplot2::ggplot() +
    list(
      shading_layers(pieces),
      if (nrow(points) > 1L) ggplot2::geom_path(line, paths, linewidth = 0.7, na.rm = TRUE),
      ggplot2::geom_point(line, marks, shape = 15L, size = 1.5, colour = mark_colour),
      estimate_layer(at_maximum),
      lapply(1 + c(-1, 1) * least_path_range, function(factor) {
        ggplot2::geom_blank(aes(y = .data$y * factor), at_maximum)
      }),
      position_scale("x", log_x, are_small(length(shown))),
      if (length(shown) == 1L) position_scale("y", log_y),
      if (length(shown) > 1L) panels_with_axes("y", log_y, scales = "free_y")
    ) +
    ggplot2::labs(
      x = set_titles(pieces)[[1L]],
      y = if (length(shown) > 1L) "Parameter along the profile" else levels(titles),
      caption = paste0(
        shading_caption(x$reference), " Dot: the maximum.",
        if (nrow(marks) > 0L) " Squares: on a bound.",
        if (length(moving) > length(shown)) {
          paste0("\n", length(shown), " of ", length(moving), " parameters are shown.")
        }
      )
    ) +
    paper_theme(length(shown))
}

# Unless the user has chosen, those that meet a bound come first, and then those that change most.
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
  change <- apply(points$parameters, 2L, function(path) {
    diff(range(path, finite = TRUE)) / max(abs(path), na.rm = TRUE)
  })
  all[others][order(!meets_bound[others], -change[others])]
}
