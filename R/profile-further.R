# Further profiles of a result's model, for functions that report something else than a result.

# The tables for `quantities`, of which those that `x` holds must be verified, as must its model.
further_tables <- function(x, quantities, reference, points = 0L, fit = 1L) {
  control <- replace(x$control, c("points", "trace"), list(points, FALSE))
  earlier <- if (x$fits$finished[[1L]]) earlier_work(x, same_terms = FALSE) else list()
  profile_tables(x$model, quantities, reference, NULL, control, fit, earlier = earlier)
}

# The profiler would give the elements of a long band no curves.
with_curve_kept <- function(quantity) {
  quantity$band$has_curve <- if (!is.null(quantity$band)) TRUE
  quantity
}

# The result's own cutoff, unless that was simulated for its own quantities.
plain_reference <- function(x, level = NULL) {
  if (is.null(level) && !is_calibrated(x$reference)) {
    return(x$reference)
  }
  default_reference(x$model, if (is.null(level)) x$reference$level else level)
}
