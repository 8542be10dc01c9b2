# The points of a result's curves, as they are drawn.

# The highest deviance that is drawn, as a multiple of the cutoff.
highest_shown <- 2.5

# The rows of `x$curve` for `sets`, with a `deviance` that is NA where the line must break.
plotted_points <- function(x, sets) {
  terms <- unique(sets$term)
  has_curves <- x$control$points > 0L && all(is.na(band_field(x, terms, "name")))
  points <- if (has_curves || !is.null(x$at)) x$curve else trace_curves(x, terms, unique(sets$fit))
  points <- points[points$fit %in% sets$fit & points$term %in% terms & is.finite(points$value), ]
  points$deviance <- pmax(curve_columns(x, points)$deviance, 0)
  cutoffs <- numeric(nrow(points))
  for (term in terms) {
    rows <- points$term == term
    cutoffs[rows] <- cutoff_at(x$reference, points$value[rows], term, points$fit[rows])
  }
  # Far above the cutoff the fitted points are too sparse to be joined, unless the user chose them.
  sparse <- is.null(x$at) & points$deviance > highest_shown * cutoffs
  points$deviance[which(sparse | !points$converged)] <- NA
  if (is.null(x$at)) break_leaps(points, outside = points$deviance > cutoffs) else points
}

# Between two pieces the curve may leap over a ridge whose height is not known.
break_leaps <- function(points, outside) {
  steps <- abs(diff(points$value))
  beside <- pmax(c(Inf, utils::head(steps, -1L)), c(steps[-1L], Inf))
  leaps <- which(utils::head(outside, -1L) & outside[-1L] & steps > 4 * beside)
  rows <- sort(c(seq_len(nrow(points)), leaps))
  points <- points[rows, ]
  points$deviance[duplicated(rows)] <- NA
  points
}

trace_curves <- function(x, terms, fits) {
  x <- verified(x, terms)
  points <- max(x$control$points, profile_control()$points)
  further_tables(x, lapply(x$quantities[terms], with_curve_kept), x$reference, points, fits)$curve
}

# The root of the deviance is nearly straight between fitted points.
smooth_curve <- function(value, deviance, steps = 8L) {
  known <- which(!is.na(deviance))
  if (length(known) < 2L) {
    return(data.frame(value = rep(value[known], 2L), y = rep(deviance[known], 2L)))
  }
  between <- seq(min(known), max(known), by = 1 / steps)
  along <- function(values) stats::approx(values, xout = between, na.rm = FALSE)$y
  data.frame(value = along(value), y = along(sqrt(deviance))^2)
}
