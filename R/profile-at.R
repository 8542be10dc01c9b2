#' The profile and the likelihood at chosen values
#'
#' `profile_at()` makes a fresh constrained fit at each value of a quantity, which tests that value.
#' `loglik_at()` evaluates the log-likelihood with no profiling; in a pedigree model the fixed
#' effects are still fitted.
#'
#' @param x A [lik_profile]. `loglik_at()` also takes a model from [as_lik_model()] or
#'   [read_petab()], whose start stands in for the estimates.
#' @param value Values of the quantity.
#' @param term Which quantity. It may be left out if there is only one.
#' @param trait With several traits, which of them. The default is all.
#' @param parameters Named values, or a data frame or matrix with a row for each point. Parameters
#'   that are left out stay at their estimates.
#' @return `profile_at()` gives the columns of [as.data.frame.lik_profile()], with `p.value` and
#'   `inside`. A value that the quantity cannot take has an infinite deviance. The p-value of a
#'   value on a boundary of the parameters, such as a variance of 0, is from the null distribution
#'   there (see [anova.lik_profile()]), while `inside` keeps the set's cutoff. So to test the
#'   variance `herd` of a `glmer()` fit, include it in `quantity` and call
#'   `profile_at(x, 0, "herd")`.
#'
#'   `loglik_at()` gives a number for each point, or with several traits a matrix with a column for
#'   each.
#' @references Wilks, S. S. (1938). The large-sample distribution of the likelihood ratio for
#'   testing composite hypotheses. *Annals of Mathematical Statistics* 9, 60-62.
#' @examples
#' counts <- function(p) dpois(12, p[["a"]], log = TRUE) + dpois(5, p[["b"]], log = TRUE)
#' x <- profile_lik(counts, ~ a / b, start = c(a = 1, b = 1), lower = 0)
#' profile_at(x, c(1, 8))
#' loglik_at(x, c(a = 10, b = 10))
#' @order 1
#' @export
profile_at <- function(x, value, term = NULL, trait = NULL) {
  x <- upgrade(x)
  value <- check_values(value, "value")
  term <- match_terms(x, term)
  if (length(term) != 1L) {
    abort("argument", "`term` must pick one of ", listing(term, 12L), ".")
  }
  x <- verified(x, term)
  points <- constrained_fits(x, value, term, match_fits(x, trait), open_model(x$model, x$control))
  columns <- curve_columns(x, points)
  deviance <- columns$deviance
  value <- rep_len(value, length(deviance))
  fit <- columns$fit
  columns$p.value <- p_values(x$reference, deviance, x = x, value = value, term = term, fit = fit)
  # An end is in its set, whichever way its last digits were rounded.
  columns$inside <- deviance <= cutoff_at(x$reference, value, term, fit) + 1e-6
  table <- name_traits(columns, x)
  report_fits(table)
  table
}

report_fits <- function(table) {
  if (any(table$deviance < -1e-3, na.rm = TRUE)) {
    warn(
      "better_optimum",
      "A fit lies above the maximum, so the sets are wrong. Profile again from its parameters."
    )
  }
  failed <- table$value[!table$converged]
  if (length(failed) > 0L) {
    warn("convergence", "The constrained fit failed at ", listing(failed, quote = ""), ".")
  }
}

# Rows like those of `x$curve`, fitted afresh: each value for each of the `fits` in turn.
constrained_fits <- function(x, value, term, fits, source) {
  best <- data.table::rowid(x$optima$fit) <= most_seeding_optima
  seeds <- Map(
    c, points_by_fit(x$seeds, fits, x$seeds$term == term), points_by_fit(x$optima, fits, best)
  )
  found <- call_stepping_back(
    function(found) all(is.finite(found$points$loglik) & found$points$converged),
    rs_profile_at, x$model, x$quantities[term], x$control,
    members = fits, maxima = points_by_fit(x$fits, fits), seeds = seeds, values = value,
    scans = search_effort(x$model, x$control)$scans, source = source
  )
  points <- found$points
  # The result's maximum may be that of another approximation, such as an earlier release's.
  if (is_approximate(x$model) || has_probes(x$model)) {
    gaps <- x$fits$loglik[match(fits, x$fits$fit)] - found$tops
    points$loglik <- points$loglik + rep(gaps, each = length(value))
  }
  fit <- rep(fits, each = length(value))
  curve_table(list(fit = fit, term = rep(term, length(fit))), points, x$model)
}

# Each optimum that a fit sets out from costs a path of its own.
most_seeding_optima <- 4L
