#' The result of a profile, and its tables
#'
#' [profile_lik()], [pedigree_profile()], [pedigree_correlation()] and [profile_calibrate()] all
#' return a `lik_profile`. It is plain R data, and carries the model and the variables that its
#' functions use, so it still answers [profile_at()] after [saveRDS()] and in another process. New
#' fits are refused if those functions no longer give the values that they gave, as when they read
#' a file that has changed. With several traits, each table begins with a `trait` column.
#'
#' @return
#' `tidy()` has one row for each piece of each confidence set, in increasing order:
#' * `term`, `estimate`, `units`: the quantity.
#' * `conf.low`, `conf.high`: the ends. Infinite for an open set, and `NA` only when unresolved.
#' * `low.status`, `high.status`: `"crossing"` where the deviance reaches the cutoff, `"bound"`
#'   where the quantity can go no further, `"infinite"` where it goes on for ever below the cutoff,
#'   and `"unresolved"` where the search failed.
#' * `low.active`, `high.active`: the parameters on a bound at that end, joined by commas.
#'   `"(constraint)"` stands for a limit of a glm's link, or a curve's mirror image.
#' * `boundary`: whether a parameter is on a bound at the maximum.
#' * `flat`: whether the maximum is a plateau, so that the estimate is one of many, or a limit.
#' * `calibration`: `"chisq"`, `"F"`, `"user"`, `"exact"` or `"bootstrap"`. The last two add the
#'   Monte Carlo errors of the ends.
#' * `mc.error`, only where the likelihood is estimated from random probes: the standard error that
#'   they add to an end, the larger of the two.
#' * `std.error`: by the delta method, with the average information in a mixed model. The sets do
#'   not use it. As in broom, `exponentiate` leaves it alone.
#'
#' `glance()` has one row for each analysis: `logLik`, `nobs`, `df`, `method`, `converged`,
#' `evaluations` (the calls of the log-likelihood or of the predictions, or the matrix
#' factorisations), `quantity.evaluations` and `compiled` (see [compiled-models]).
#' With random probes it adds their number, `probes`,
#' and `mc.error`, the standard error of `logLik`.
#'
#' `as.data.frame()` gives the curves: `term`, `value`, `loglik`, `deviance`, `converged`, and
#' `par.<name>` for each parameter.
#'
#' `confint()` gives a matrix with a row for each piece.
#'
#' `logLik()`, `AIC()` and `BIC()` are `NA` for a quasi family. The last two refuse to compare a
#' REML fit with an ML fit, or with one whose fixed effects differ, and any fit that has probes.
#'
#' `coef()` gives the parameters at the maximum. See also [update()][update.lik_profile()].
#' @param x,object A `lik_profile`.
#' @param parm Terms, by name or number. The default is all.
#' @param level,conf.level The confidence level. The default is the result's own, and another is
#'   solved afresh.
#' @param conf.int Accepted as in broom. The sets are always given.
#' @param exponentiate Whether to give `exp()` of the estimates and ends, as for odds ratios.
#' @param k The penalty for each parameter.
#' @param ... For `AIC()` and `BIC()`, other fits.
#'   Elsewhere an unknown argument is an error.
#' @param row.names,optional Not used.
#' @examples
#' x <- profile_lik(lm(dist ~ speed, cars), list(zero_at = ~ -`(Intercept)` / speed))
#' tidy(x)
#' glance(x)
#' confint(x, level = 0.9)
#' head(as.data.frame(x))
#' @name lik_profile
#' @order 1
NULL

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @rdname lik_profile
#' @export
tidy.lik_profile <- function(x, conf.int = TRUE, conf.level = NULL, # nolint: object_name_linter.
                             exponentiate = FALSE, ...) {
  check_no_dots(...)
  check_flag(conf.int, "conf.int")
  check_flag(exponentiate, "exponentiate")
  if (!is.null(conf.level)) check_number(conf.level, "conf.level", 0, 1, open = TRUE)
  x <- upgrade(x)
  if (!is_at_level(x, conf.level)) {
    x <- at_other_level(x, conf.level)
    if (is_calibrated(x$reference)) x <- with_monte_carlo_errors(x)
  }
  if (exponentiate) exponentiated(sets_of(x)) else sets_of(x)
}

# A monotone function of a quantity has the same function of its set as its own.
exponentiated <- function(sets) {
  values <- c("estimate", "conf.low", "conf.high")
  sets[values] <- lapply(sets[values], exp)
  sets$units <- NA_character_
  if (!is.null(sets[["mc.error"]])) {
    greater_end <- ifelse(is.finite(sets$conf.high), sets$conf.high, sets$conf.low)
    sets$mc.error <- sets$mc.error * greater_end
  }
  for (side in c("low", "high")[paste0(c("low", "high"), ".mcse") %in% names(sets)]) {
    error <- sets[[paste0(side, ".mcse")]]
    sets[[paste0(side, ".mcse")]] <- ifelse(error == 0, 0, error * sets[[paste0("conf.", side)]])
  }
  sets
}

# The curvature of a plateau is only rounding.
standard_errors <- function(terms) replace(terms$se, is.nan(terms$se) | nzchar(terms$flat), NA)

sets_of <- function(x) {
  sets <- x$sets
  terms <- x$terms[match(paste(sets$fit, sets$term), paste(x$terms$fit, x$terms$term)), ]
  units <- vapply(x$quantities, function(quantity) as.character(quantity$units), "")
  estimates <- list(estimate = terms$estimate, units = unname(units[sets$term]))
  ends <- sets[c("conf.low", "conf.high", "low.status", "high.status", "low.active", "high.active")]
  flags <- list(
    boundary = nzchar(x$fits$active)[match(sets$fit, x$fits$fit)], flat = nzchar(terms$flat),
    calibration = vapply(sets$term, calibration_of, "", x$reference, USE.NAMES = FALSE)
  )
  errors <- as.list(sets[endsWith(names(sets), ".mcse")])
  if (has_probes(x$model)) errors$mc.error <- pmax(sets$low.mc.error, sets$high.mc.error)
  errors$std.error <- standard_errors(terms)
  name_traits(c(sets[c("fit", "term")], estimates, ends, flags, errors), x)
}

#' @rdname lik_profile
#' @export
glance.lik_profile <- function(x, ...) {
  check_no_dots(...)
  x <- upgrade(x)
  all <- seq_len(max(1L, length(x$model$traits)))
  fits <- lapply(unclass(x$fits)[names(x$fits) != "parameters"], `[`, match(all, x$fits$fit))
  each <- function(value) rep_len(value, length(all))
  columns <- list(
    fit = all, logLik = if (x$model$has_loglik) fits$loglik else NA_real_,
    nobs = each(x$model$nobs), df = each(x$model$df),
    method = each(x$model$method), converged = fits$converged %in% TRUE,
    evaluations = fits$evaluations, quantity.evaluations = fits$quantity_evaluations,
    compiled = !nzchar(fits$obstacle, keepNA = TRUE)
  )
  if (has_probes(x$model)) columns[c("probes", "mc.error")] <- list(x$model$probes, fits$mc.error)
  name_traits(columns, x)
}

#' @rdname lik_profile
#' @export
as.data.frame.lik_profile <- function(x, row.names = NULL, optional = FALSE, ...) { # nolint
  check_dots_among(c("stringsAsFactors", names(formals(as.data.frame.list))), ...)
  x <- upgrade(x)
  name_traits(curve_columns(x, x$curve), x)
}

curve_columns <- function(x, points) {
  parameters <- as_reported(x$model, points$parameters)
  columns <- lapply(seq_len(ncol(parameters)), function(j) unname(parameters[, j]))
  loglik <- replace(points$loglik, is.nan(points$loglik), NA)
  deviance <- 2 * (x$fits$loglik[match(points$fit, x$fits$fit)] - loglik)
  # Within the precision of the fits, nothing lies above the maximum.
  deviance[which(deviance < 0 & deviance > -1e-5)] <- 0
  c(
    points[c("fit", "term", "value")], list(loglik = loglik, deviance = deviance),
    points["converged"], stats::setNames(columns, paste0("par.", colnames(parameters)))
  )
}
