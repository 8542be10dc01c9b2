#' Fitted values, effects, predictions and draws of a mixed model
#'
#' These methods work on the results of [pedigree_profile()] and [pedigree_correlation()], at the
#' estimated covariances. With several traits, a vector becomes a matrix with a column for each.
#'
#' [predict()][predict.lik_profile], `simulate()`, [VarCorr()][VarCorr.lik_profile],
#' [augment()][model.frame.lik_profile] and [emmeans][adjusted-means] work on them too.
#'
#' # Results of other fits
#' A linear mixed model of lme4, nlme, glmmTMB or metafor has all of these methods. Any other
#' [fit][fitted-models] with a linear predictor has `fixef()`, `vcov()` and `fitted()`, and
#' `ranef()` if it has random effects. Its `fixef()` includes any thresholds and the coefficients of
#' extra zeros. Its fitted values are the means, except that a Cox model has its linear predictors.
#'
#' The covariance matrix of such a fit is its own, and so are the random effects of a `glmer()`,
#' `glmmTMB()` or `clmm()` fit. They are therefore refused if [print()] says that the profile's
#' maximum is not the fit's.
#'
#' @param object A [lik_profile] of a mixed model.
#' @param trait With several traits, the names or numbers of those wanted. The default is all, but
#'   `vcov()` needs one of the traits that were analysed apart.
#' @param ... Must be empty, except that `fitted()` and `residuals()` of a
#'   [population][population-models] take `re.form`.
#' @return
#' * `fixef()`: the generalised least-squares estimates, without aliased columns.
#' * `vcov()`: their covariance matrix, which takes the covariances as known. For traits analysed
#'   together, its names are those that quantities use, such as `weight:sexM`.
#' * `ranef()`: a data frame for each random term, with a row for each level and a column for each
#'   row of its covariance matrix. Unlike [breeding_values()], it leaves out genetic groups.
#' * `fitted()`, `predict()`: the fixed effects, any offset, and the predicted random effects.
#' * `residuals()`: the records less their fitted values. It also works for fits of `lm()`, `nls()`,
#'   `gls()` and `rma()`, and for a [model of observations][observation-models], with or without
#'   `random`. There it is `NA` in a row that was dropped or censored, and several formulas give a
#'   list.
#' * `simulate()`: a data frame with a column for each data set, with new random effects and the
#'   gaps of the records.
#' @examples
#' x <- pedigree_profile(weight ~ Time + (Time | Chick), ChickWeight, quantity = "Time")
#' fixef(x)
#' head(ranef(x)$Chick)
#' predict(x, data.frame(Time = 25, Chick = c("1", "21")))
#' @name mixed-methods
NULL

#' @importFrom nlme fixef
#' @export
nlme::fixef

#' @importFrom nlme ranef
#' @export
nlme::ranef

#' @rdname mixed-methods
#' @export
fixef.lik_profile <- function(object, trait = NULL, ...) {
  check_no_dots(...)
  x <- upgrade(object)
  model_fixef(x$model, x, trait)
}

#' @rdname mixed-methods
#' @importFrom stats vcov
#' @export
vcov.lik_profile <- function(object, trait = NULL, ...) {
  check_dots_among("complete", ...)
  x <- upgrade(object)
  model_vcov(x$model, x, trait)
}

#' @rdname mixed-methods
#' @export
ranef.lik_profile <- function(object, trait = NULL, ...) {
  check_no_dots(...)
  x <- upgrade(object)
  model_ranef(x$model, x, trait)
}

#' @rdname mixed-methods
#' @importFrom stats fitted
#' @export
fitted.lik_profile <- function(object, trait = NULL, ...) {
  x <- upgrade(object)
  check_dots_among(if (is_population(x$model)) "re.form", ...)
  padded(model_fitted(x$model, x, trait, ...), x$model)
}

#' @rdname mixed-methods
#' @importFrom stats residuals
#' @export
residuals.lik_profile <- function(object, trait = NULL, ...) {
  x <- upgrade(object)
  check_dots_among(if (is_population(x$model)) "re.form", ...)
  padded(model_residuals(x$model, x, trait, ...), x$model)
}

# What each kind of model does for those methods. `x` is the result.
model_fixef <- function(model, x, ...) UseMethod("model_fixef")
model_vcov <- function(model, x, ...) UseMethod("model_vcov")
model_ranef <- function(model, x, ...) UseMethod("model_ranef")
model_fitted <- function(model, x, ...) UseMethod("model_fitted")
model_residuals <- function(model, x, ...) UseMethod("model_residuals")
model_anova <- function(model, x, ...) UseMethod("model_anova")

refuse_method <- function(methods, needs = "a mixed model") {
  abort(
    "argument", methods, " needs ", needs, ". For this result, see `coef()`, `tidy()` and ",
    "`profile_at()`."
  )
}

refuse_unsaved <- function(generic) {
  refuse_accessor(generic, "an earlier version did not save it, or its fit has no such formula.")
}

with_predictor <- "a mixed model, or a fit with a linear predictor"

#' @export
model_fixef.lik_model <- function(model, x, ...) refuse_method("`fixef()`", with_predictor)

#' @export
model_vcov.lik_model <- function(model, x, ...) refuse_method("`vcov()`", with_predictor)

#' @export
model_vcov.observation_model <- function(model, x, ...) {
  abort(
    "argument", "`vcov()` needs a linear predictor, which a formula with a density does not have. ",
    "`tidy()` gives standard errors, and `profile_region()` the joint region of two terms."
  )
}

#' @export
model_ranef.lik_model <- function(model, x, ...) refuse_method("`ranef()`")

#' @export
model_fitted.lik_model <- function(model, x, ...) predict_from(model, x, NULL)

#' @export
model_residuals.lik_model <- function(model, x, ...) {
  abort(
    "argument", "`residuals()` works for `pedigree_profile()`, formula models, linear mixed fits ",
    "and least-squares fits. For any other fit, call it on the fit itself, which has the kinds of ",
    "residual that suit its family."
  )
}

#' @export
model_anova.lik_model <- function(model, x, ...) refuse_anova()

refuse_anova <- function() {
  refuse_method(
    "`anova()`", "a mixed model that is linear or from `pedigree_profile()`, or formula models"
  )
}
