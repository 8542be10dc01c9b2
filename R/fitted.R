#' Fitted models
#'
#' [profile_lik()] takes a fitted model in place of a function. The likelihood, the starting values
#' and the bounds then come from the fit, with its weights, offsets and dropped rows. `start`,
#' `lower` and `upper` replace those of the fit, either all of them or the ones named.
#'
#' | Fit | Parameters | Default cutoff |
#' |---|---|---|
#' | [lm()], [nls()], Gaussian [glm()] | The coefficients; the variance is refitted | F |
#' | Binomial or Poisson `glm()` | The coefficients | Chi-square |
#' | Any other `glm()` | The coefficients; the dispersion is Pearson's | F |
#' | `stats4::mle()`, `bbmle::mle2()` | All, with the fixed ones held | Chi-square |
#' | `TMB::MakeADFun()` | The fixed effects; a vector `b` gives `b1`, `b2`, ... | Chi-square |
#'
#' With the F cutoff, a linear model gives exactly the intervals of [confint()], and a ratio of its
#' coefficients gives Fieller's set. Aliased coefficients are left out. In a formula, put backticks
#' around names such as `` `(Intercept)` ``. A parameter that is a vector can be indexed there:
#' `b[2]` is `b2`, also where TMB's `map` holds or ties some elements.
#'
#' The means of a `glm()` stay within the limits of its link, such as 0 and 1 for a risk difference.
#'
#' The result holds its own copy of the data, and the fit is not changed. A TMB object has no
#' bounds of its own, so pass those that you gave to the optimiser; its compiled library must be
#' loaded whenever the result is asked for new fits. `stats4::mle()` keeps its bounds as code, so
#' pass them again if you gave them by a variable.
#'
#' Models that only extend these classes, such as robust, penalised or negative binomial fits, have
#' another likelihood and are refused. Pass that likelihood as a function.
#'
#' @references
#' Bates, D. M. and Watts, D. G. (1988). *Nonlinear Regression Analysis and Its Applications*,
#' chapter 6. Wiley.
#'
#' Fieller, E. C. (1954). Some problems in interval estimation. *Journal of the Royal Statistical
#' Society B*, 16, 175--185.
#' @examples
#' enzyme <- nls(rate ~ Vm * conc / (K + conc), Puromycin, c(Vm = 200, K = 0.1),
#'   subset = state == "treated"
#' )
#' profile_lik(enzyme, list(efficiency = ~ Vm / K))
#'
#' gearbox <- glm(am ~ wt, binomial, mtcars)
#' profile_lik(gearbox, list(even_odds = ~ -`(Intercept)` / wt), units = "1000 lb")
#' @name fitted-models
NULL

# The model of a fit. `...` holds the user's `start`, `lower` and `upper`, each NULL if not given.
as_lik_model <- function(object, ...) UseMethod("as_lik_model")

refuse_fit <- function(object) {
  abort(
    "argument", "`object` must be a log-likelihood function, a formula such as ",
    "`y ~ dnorm(mu, s)`, a fit from lm(), glm(), nls(), mle() or mle2(), or a TMB object, not ",
    describe_value(object), ". For any other model, write its log-likelihood as a function."
  )
}

# The same kind of model, on data simulated at `parameters`.
resample <- function(model, parameters) {
  model$start <- stats::setNames(as.double(parameters), model$parameters)
  with_drawn_response(model, model$start)
}

with_drawn_response <- function(model, parameters) UseMethod("with_drawn_response")

# The start and bounds of a fit, with the user's changes.
fit_box <- function(estimate, fit_lower = -Inf, fit_upper = Inf, start = NULL, lower = NULL,
                    upper = NULL) {
  if (length(estimate) == 0L) abort("argument", "The fit has no parameters to profile.")
  fit_lower <- one_each(fit_lower, estimate)
  fit_upper <- one_each(fit_upper, estimate)
  free <- fit_lower < fit_upper
  lower <- with_values(fit_lower, lower, "lower", free)
  upper <- with_values(fit_upper, upper, "upper", free)
  start <- with_values(pmin(pmax(estimate, lower), upper), start, "start", free)
  list(start = start, lower = lower, upper = upper)
}

# `fields` are the data that the `kind` of model needs.
fitted_model <- function(kind, fields, box, ...) {
  do.call(function_model, c(list(kind), box, fields, list(...)), quote = TRUE)
}

# A fit that reads its data from the workspace gives other values once they have changed.
check_reproduced <- function(now, fitted,
                             cause = "Data or functions that it uses have changed: fit it again.") {
  if (!isTRUE(all.equal(as.double(fitted), as.double(now), tolerance = 1e-6))) {
    abort("stale_fit", "The model no longer gives the values that it was fitted with. ", cause)
  }
}
