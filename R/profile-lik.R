#' Profile any quantity derived from any likelihood
#'
#' Finds every value \eqn{q} of a quantity \eqn{g(\theta)} whose profile deviance,
#' \eqn{2(\hat\ell - \max_{g(\theta) = q} \ell(\theta))}, is at most the cutoff. The set may be
#' lopsided, cut off by bounds, without an end, or in several pieces. Each end is solved for and
#' then verified by a constrained fit.
#'
#' # The search
#' The defaults look for other optima from 16 starting points, cross poles of the quantity, and
#' refit each end from other starting values. The search is deterministic and leaves the random
#' seed alone. It cannot prove that no other optimum exists, and [summary()] says what was tried.
#'
#' The log-likelihood is never called outside the bounds. It may return `NaN` or `-Inf` where the
#' model is undefined. The search steps back from an error at a far point, and [profile_checks()]
#' counts and quotes those. An error at the start, or one that bars the way to an end, reaches you
#' as itself, as does an interrupt; [last_profile()] then has the work done. Each kind of warning
#' arrives once, with the number of times that it was given.
#'
#' See [costly-models] for budgets, workers and the reuse of a search.
#'
#' # Helping the search
#' * Give both bounds to a change point, and to any parameter with many narrow optima, such as the
#'   frequency of a sine. Without bounds, only the kinks near the maximum are crossed. Raising
#'   `starts` in [profile_control()] also finds more optima.
#' * Return `-Inf` where the model is impossible. `NA` may also mean that a computation failed, so
#'   an end that meets it fails the check `ends`.
#' * Write `-expm1(-x)` for `1 - exp(-x)`. The second form loses its digits for a small `x`, which
#'   hides the slope of the likelihood.
#' * An end is `"unresolved"` if it needs a parameter beyond 1e60. That happens when a Gompertz
#'   curve forecasts from early data, since the curve nears its exponential limit very slowly. Write
#'   the model in its rate and its initial slope, which puts that limit on a bound.
#' * A quantity may be noisy, as one from [optimize()] is, by up to 3% of its change over a standard
#'   error. Its ends are then as precise as that noise. A quantity that moves in steps is far faster
#'   as a formula than as a function.
#'
#' # Models of observations
#' A formula such as `conc ~ dnorm(mean = dose / V * exp(-CL / V * time), sd = cv * mean)` states a
#' model in one line, with any density, several outputs and censoring. See [observation-models].
#' Such a model may have [differential-equations] and [random effects][population-models], and is
#' [compiled][compiled-models].
#'
#' # Fitted models
#' Fits from [lm()], [glm()], [nls()], lme4, nlme, glmmTMB, survival and other packages bring their
#' own start, bounds, weights and offsets; see [fitted-models]. Where only a scale is estimated
#' beside the coefficients, the cutoff comes from the F distribution, so that a linear model gives
#' [confint()].
#'
#' # Limits
#' The search can miss an optimum, and the set is then too short or lacks a piece. Two kinds are
#' known to be missed now and then: a narrow peak in the profile of a change point, and a fit of a
#' hidden Markov model in which one state is never left. A deviance that has levelled off below the
#' cutoff is followed to 1e12 times the parameters' scales, and is taken to stay level beyond that.
#'
#' | What | Limit |
#' |---|---|
#' | Parameters | 1,000. Without a gradient, the calls grow as the square of their number |
#' | Parameters among which exchangeable terms are sought | 24 |
#' | Elements of a vector quantity | 10,000. Above 12, they get curves only if `at` asks |
#' | Values in `at` or [profile_at()] | 100,000 |
#' | Branches of one profile | 40. A set with more is reported as unresolved |
#'
#' @param object A function of a named numeric vector that returns the log-likelihood (not its
#'   negative), a [model of observations][observation-models], or a fitted model. At most
#'   1,000 parameters.
#' @param quantity A one-sided formula in the parameters, a function of the parameter vector, a
#'   parameter's name, text such as `"CL/F"` with nothing but arithmetic on parameters, or a named
#'   list of these. The default is every parameter that is not fixed.
#'   One that returns a vector gives a pointwise band, with a term for each element; if its names
#'   are numbers, such as times, the plot uses them.
#' @param start Named starting values.
#' @param lower,upper Bounds, recycled or matched by name. Equal bounds fix a parameter.
#' @param gradient An optional function that returns the gradient of the log-likelihood. It is
#'   checked at the start.
#' @param data For a formula, its data. For a function, if given, `object` and `gradient` are called
#'   as `object(p, data)`.
#' @param level The confidence level.
#' @param cutoff A cutoff on the deviance scale, in place of the one that `level` gives.
#' @param at The values at which to fit the curve, or a list of them named by term.
#' @param units Labels for the quantities: one, one for each, or named by term.
#' @param control Settings from [profile_control()].
#' @param random For formulas: random effects and their grouping, as in `~ a + b | id`. See
#'   [population-models].
#' @return A [lik_profile].
#' @references
#' Venzon, D. J. and Moolgavkar, S. H. (1988). A method for computing profile-likelihood-based
#' confidence intervals. *Applied Statistics* 37, 87-94.
#'
#' Bates, D. M. and Watts, D. G. (1988). *Nonlinear Regression Analysis and Its Applications*.
#' Wiley.
#' @seealso [pedigree_profile()] for variance components.
#' @examples
#' loglik <- function(p) {
#'   -((log(p[["k1"]] / p[["k2"]]) - log(2))^2 / 0.25 +
#'     (log(p[["k1"]] * p[["k2"]]) - log(10))^2 / 9) / 2
#' }
#' profile_lik(loglik, ~ k1 / k2, start = c(k1 = 1, k2 = 1), lower = 0)
#'
#' fit <- nls(rate ~ SSmicmen(conc, Vm, K), Puromycin, subset = state == "treated")
#' profile_lik(fit, list(specificity = ~ Vm / K))
#' @export
profile_lik <- function(object, quantity = NULL, start, lower = -Inf, upper = Inf, gradient = NULL,
                        data = NULL, level = 0.95, cutoff = NULL, at = NULL, units = NULL,
                        control = profile_control(), random = NULL) {
  check_control(control)
  if (missing(object)) {
    abort("argument", "`object` is needed: a log-likelihood function, a formula or a fit.")
  }
  if (missing(start)) start <- NULL
  if (missing(lower)) lower <- NULL
  if (missing(upper)) upper <- NULL
  model <- model_of(object, start, lower, upper, gradient, data, random)
  reference <- default_reference(model, level, cutoff)
  if (is.null(quantity)) quantity <- estimated_in(model)
  found <- quantities_for(model, quantity, units)
  call <- match.call()
  naming_undefined_rows(
    model, run_profile(found$model, found$quantities, reference, at, control, call)
  )
}

model_of <- function(object, start, lower, upper, gradient, data, random = NULL) {
  if (is_observation_formula(object)) {
    return(formula_model(object, start, lower, upper, gradient, data, random))
  }
  if (!is.null(random)) abort("argument", "`random` goes with a formula, or a list of them.")
  if (!is.function(object)) {
    if (!is.null(gradient) || !is.null(data)) {
      abort("argument", "`gradient` and `data` go with a function. A fitted model brings its own.")
    }
    return(with_box(checked_model(object), start, lower, upper))
  }
  check_has_start(start)
  user_model(object, start, lower, upper, gradient, data)
}

check_has_start <- function(start) {
  if (is.null(start)) abort("start", "`start` is needed: named values of the parameters.")
}

formula_model <- function(object, start, lower, upper, gradient, data, random) {
  check_has_start(start)
  if (!is.null(gradient)) {
    abort("argument", "`gradient` goes with a function, not a formula.")
  }
  if (is.null(random)) {
    observation_model(object, start, lower, upper, data)
  } else {
    population_model(object, start, lower, upper, data, random)
  }
}
