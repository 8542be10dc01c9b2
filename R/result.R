# A `lik_profile` is a list of plain data. Tables refer to a trait by `fit`, its number in
# `model$traits` (1 without traits), and their `parameters` column is a matrix of the parameters
# that the profiler moves. Sets of parameters are names joined by commas.
#
# format      the version of this layout
# call, model, quantities, reference, at, control   what was asked
# fits        a row per trait fitted: fit, loglik, converged, evaluations, quantity_evaluations,
#             active, starts, finished (FALSE if the work was stopped), obstacle (what kept the
#             likelihood in R, "" if nothing did, NA if not known), parameters
# failures    a row per trait not fitted: fit, error (a list of kind, message and point)
# terms       fit, term, estimate, se, flat (the parameters that move along a plateau), and what
#             profile_checks() reads
# sets        a row per piece: fit, term, conf.low, low.status, low.active, low.limiting (parameters
#             but for whose bounds the end would lie elsewhere), low.reached (how far the set is
#             known to go, also when unresolved), and the same for high. The evidence for an end is
#             in low.basis (see R/result-checks-ends.R), low.nan (whether NaN stopped the search),
#             and low.last and low.deviance (of the last fit)
# curve       fit, term, value, loglik, converged, parameters; it holds the estimate and finite ends
#             unless `at` was given
# optima      the other optima found: fit, loglik, parameters
# seeds       points on the other branches of the profile: fit, term, parameters
# caveats     what a model found out about itself: fit, check, detail
# approximation  for a latent trait or a population, its effect on each term's ends
# search      for a model computed in R: `optima`, a point by each optimum met, the maximum first,
#             and their `loglik`; the `starts` and `witnesses`; the number `tried`; and the `noise`
# resume      if such a model's work was stopped: the `calls` made, and the search `known` before
# trace       the iterations, if `control$trace`; see R/result-trace.R
# stored      values that the user's functions must still give; see R/result-stored-values.R
#
# If the model has `probes`, then `fits` has mc.error, and `sets` low.mc.error and high.mc.error.
#
# A change to this layout needs a step in R/upgrade.R.
result_format <- 7L

new_result <- function(asked, tables) {
  x <- with_unbegun_estimates(with_probes(c(asked, tables)))
  # The result must not change with the workspace, nor need it after being saved.
  structure(with_copies(with_stored_values(x)), class = "lik_profile")
}

# A term that the work never came to has the estimate of the best fit so far.
with_unbegun_estimates <- function(x) {
  rows <- which(is.na(x$terms$estimate) & !x$terms$finished)
  for (fit_rows in split(rows, x$terms$fit[rows])) {
    fit <- x$terms$fit[[fit_rows[[1L]]]]
    quantities <- x$quantities[x$terms$term[fit_rows]]
    values <- quantities_at(quantities, x$model, rbind(maximum_of(x, fit)), or_unknown, fit)
    x$terms$estimate[fit_rows] <- unlist(values)
  }
  x
}
