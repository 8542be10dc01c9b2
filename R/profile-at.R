#' The profile and the likelihood at chosen values
#'
#' `profile_at()` makes a fresh constrained fit at each value of a quantity, which tests that value.
#' `loglik_at()` evaluates the log-likelihood with no profiling; in a pedigree model the fixed
#' effects are still fitted.
#'
#' @param x A [lik_profile].
#' @param value Values of the quantity.
#' @param term Which quantity. It may be left out if there is only one.
#' @param trait With several traits, which of them. The default is all.
#' @param parameters Named values, or a data frame or matrix with a row for each point. Parameters
#'   that are left out stay at their estimates.
#' @return `profile_at()` gives the columns of [as.data.frame.lik_profile()], with `p.value` and
#'   `inside`. A value that the quantity cannot take has an infinite deviance. In a mixed model, the
#'   p-value of a value on a boundary, such as a variance of 0, is from the null distribution there
#'   (see [anova.lik_profile()]), while `inside` keeps the set's cutoff.
#'   `loglik_at()` gives a
#'   number for each point, or with several traits a matrix with a column for each.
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
  source <- open_model(x$model, x$control)
  tables <- lapply(match_fits(x, trait), function(fit) {
    columns <- curve_columns(x, constrained_fits(x, value, term, fit, source))
    deviance <- columns$deviance
    columns$p.value <- p_values(x$reference, deviance, x = x, value = value, term = term, fit = fit)
    # An end is in its set, whichever way its last digits were rounded.
    columns$inside <- deviance <= cutoff_at(x$reference, value, term, fit) + 1e-6
    columns
  })
  table <- name_traits(do.call(Map, c(list(function(...) c(...)), tables)), x)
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

# Rows like those of `x$curve`, fitted afresh.
constrained_fits <- function(x, value, term, fit, source) {
  seeds <- rbind(
    x$seeds$parameters[x$seeds$fit == fit & x$seeds$term == term, , drop = FALSE],
    utils::head(x$optima$parameters[x$optima$fit == fit, , drop = FALSE], 4L)
  )
  points <- call_stepping_back(
    function(points) all(is.finite(points$loglik) & points$converged),
    rs_profile_at, x$model, x$quantities[term], x$control,
    members = fit, maximum = maximum_of(x, fit), seeds = c(t(unique(seeds))), values = value,
    scans = search_effort(x$model, x$control)$scans, source = source
  )
  curve_table(list(fit = rep(fit, length(value)), term = rep(term, length(value))), points, x$model)
}
