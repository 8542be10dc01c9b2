#' The iterations of a profile
#'
#' Shows where the calls of the log-likelihood went, and why each fit stopped. It needs
#' `control = profile_control(trace = TRUE)`.
#'
#' @param x A [lik_profile].
#' @return A data frame with a row for each iteration of each fit, in order:
#'
#'   * `term`: the quantity being profiled, or `NA` in the search for the maximum and other optima.
#'   * `phase`: what the fit was for. An end is found by `"extend"`, `"narrow"` and `"verify"`.
#'   * `iteration`: counts from 1 within each fit.
#'   * `evaluations`: the calls of the log-likelihood so far.
#'   * `value`: the value at which the fit holds a quantity, or `NA` for a free fit.
#'   * `loglik`, and `predicted_gain`, what the quadratic model expected of the step.
#'   * `outcome`: what the fit did next, or why it stopped.
#' @examples
#' x <- profile_lik(
#'   function(p) dpois(3, p[["rate"]], log = TRUE),
#'   start = c(rate = 1), lower = 0, control = profile_control(starts = 1, points = 0, trace = TRUE)
#' )
#' profile_trace(x)
#' @export
profile_trace <- function(x) {
  x <- upgrade(x)
  if (!x$control$trace) {
    abort("argument", "No trace was kept. Use `control = profile_control(trace = TRUE)`.")
  }
  name_traits(as.list(x$trace), x)
}

trace_table <- function(fit = integer(), term = character(), rows = list()) {
  as_table(list(
    fit = fit, term = term, phase = as.character(rows$phase),
    iteration = as.integer(rows$iteration), evaluations = as.numeric(rows$evaluations),
    value = replace(as.numeric(rows$value), is.nan(rows$value), NA),
    loglik = as.numeric(rows$loglik), predicted_gain = as.numeric(rows$predicted_gain),
    outcome = as.character(rows$outcome)
  ))
}
