#' Predictions and simulated responses
#'
#' `predict()` gives the fitted values of a model, in its own rows or in new ones, and can add their
#' standard errors and profile-likelihood intervals. It works for a
#' [model of observations][observation-models], for an `nls` or `drm` fit, for a mixed model, and
#' for any [fit][fitted-models] that has a linear predictor. `simulate()` draws new responses at the
#' estimate, for the first three of those.
#'
#' # Linear predictors
#' `type = "link"` gives the linear predictor with its offset, and is the default for every model
#' that has one. `type = "response"` gives the mean. An interval for the mean is that of the
#' predictor, transformed by the inverse link. A transformation of the response in the formula, as
#' in `log(y) ~ x`, is not undone.
#'
#' | Model | `"link"` | `"response"` |
#' |---|---|---|
#' | Zero-inflated | The predictor of the counts | The mean, with the extra zeros |
#' | Ordinal | The predictor without thresholds | The probability of each class |
#' | Multinomial | Each class's log odds against the first | The probability of each class |
#' | `survreg()` | The location | The location on the scale of time |
#' | `coxph()` | The log hazard ratio, as with its `reference = "sample"` | The hazard ratio |
#'
#' Two things differ from survival's own `predict()`. Here an offset counts in new rows as it does
#' in the fitted ones. With `newdata`, survival may leave it out for `survreg()`, and leave it
#' uncentred for `coxph()`. And the standard error of a hazard ratio is the delta method's: the
#' ratio times the error of its log. survival's `type = "risk"` takes the ratio's square root there.
#'
#' For a meta-analysis, `newdata` has a column for each moderator's coefficient, under its name. A
#' `clm()` fit with nominal or scale effects has no single predictor, and is refused. Where columns
#' are aliased, a row whose value the data do not determine has no standard error and no interval.
#'
#' # Random effects
#' By default a prediction includes the predicted random effects, and `re.form` chooses among them.
#' Such a prediction is not a function of the parameters, so it has no profile. For an interval,
#' give `re.form = NA`, which sets every random effect to 0.
#'
#' In a linear mixed model, `se.fit` with random effects is the standard error of prediction. It
#' allows for the errors of the fixed and the random effects together, and takes the variances as
#' known. A [latent trait][latent-traits] has that of the normal approximation to its effects. It is
#' `NA` for a level that was not fitted. A residual with a kernel, a sample with probands, a
#' population, and a fit of a generalised mixed model have standard errors only with `re.form = NA`.
#'
#' # Standard errors
#' The standard error of a linear predictor comes from [vcov()][mixed-methods], and so is that of
#' the fit itself. Any other is the delta method's, from the curvature of the prediction's profile.
#' That is `NA` where the prediction lies at a bound or on a plateau. The intervals do not use the
#' standard errors.
#'
#' # New observations
#' A model of observations, and an unweighted `lm` or `nls` fit, also give an interval for a new
#' observation.
#'
#' A new observation is its distribution's quantile at a standard normal deviate. That deviate joins
#' the parameters, with its own log density, and the quantile is profiled like any quantity. So the
#' interval allows for the scatter and for the uncertainty of every parameter, and follows the skew
#' of the density. For counts its ends are whole numbers. Limits from `below()` and `above()` do not
#' cut it. A density of your own, `dfoo`, needs its quantile function `qfoo`.
#'
#' The cutoff allows for the degrees of freedom with which the scatter was estimated, as Student's t
#' does. So a linear model with normal errors gives exactly the intervals of [predict.lm()], as a
#' formula or as an `nls` fit. A `cutoff` that you gave to `object` is used as it is, and a
#' simulated one is never used.
#'
#' # New rows
#' A row of the model's data gets its fitted value, whatever rows come with it. Whatever the formula
#' computes from whole columns keeps the value that it had in the fit: the levels of `factor(site)`,
#' `mean(x)`, `x[1]`, the centre of `scale(x)` and the knots of a spline. A solver sees the new
#' times among the fitted ones, and so sees the fitted doses. Where the fit implies no value, as for
#' `rank(x)` at a new `x`, the prediction is refused. The same holds for mixed models.
#'
#' The formula's constants and functions, such as `knot` in `pmax(x - knot, 0)`, are the copies that
#' the result keeps, whatever the workspace holds now. A column is never taken from the workspace. A
#' fit's argument `offset` is computed from `newdata`, like an `offset()` in its formula.
#'
#' A column with one value for the study or for each subject, such as a dose that the formula reads
#' as `dose[1]`, takes the value that `newdata` gives it. Rows that bring other doses than the
#' fitted ones may replace those or add to them, so `afresh` must say which.
#'
#' @param object A [lik_profile].
#' @param newdata The rows to predict. The default is the model's own. For a model of observations
#'   or an `nls` or `drm` fit, a column that was constant may be left out. A mixed model or a fit
#'   with a linear predictor needs every column that the prediction uses.
#' @param nsim,seed As in [simulate()].
#' @param ... By name:
#' * `interval`: `"none"`, `"confidence"` for the fitted value, or `"prediction"` for one new
#'   observation. The intervals are pointwise.
#' * `level`: the confidence level. The default is that of `object`.
#' * `se.fit`: whether to add the standard errors of the fitted values.
#' * `type`: for a linear predictor, `"link"` or `"response"`. For a formula it is `"mean"`,
#'   `"median"`, or the name of an argument of the density, and the default is the first of these
#'   that is known. For a binomial `drm()` fit the default is the probability, except beside the
#'   interval of a new count.
#' * `re.form`: the random effects to include, as in lme4. `NULL` includes all, and `NA` or `~ 0`
#'   none. A formula names some of them, as `~ (1 | herd)` or `~ genetic + herd` does. A population
#'   takes all or none.
#' * `allow.new.levels`: whether a level or individual that the model does not have gets the effect
#'   0. Otherwise it is an error. An individual of the pedigree or matrix needs no record of its
#'   own.
#' * `trait`: with several traits, the names or numbers of those wanted. `simulate()` takes it too.
#' * `afresh`: if `TRUE`, the formula sees only `newdata`, as a study of its own with its own doses.
#'   `x - mean(x)` then takes the new mean. If `FALSE`, doses in `newdata` add to the fitted ones.
#' * `output`: with several formulas, one of them, by name or number. `simulate()` takes it too.
#' @return `predict()` gives a vector. With `se.fit` or an interval it gives a data frame of `fit`,
#'   `se.fit`, `lwr` and `upr`, as far as they were asked for. With several traits or classes, the
#'   vector becomes a matrix with a column for each, and the data frame a list with one for each. A
#'   set in pieces is given from its lowest end to its highest.
#'
#'   `simulate()` gives a data frame with a column for each draw, and `NA` in the rows that were
#'   dropped. With several formulas and no `output`, both functions give a list with an element for
#'   each formula.
#' @seealso [augment()][model.frame.lik_profile] and [adjusted-means].
#' @references Bjornstad, J. F. (1990). Predictive likelihood: a review. *Statistical Science* 5,
#'   242-254.
#' @examples
#' x <- profile_lik(
#'   dist ~ dlnorm(log(a * speed^b), s), "b",
#'   start = c(a = 1, b = 1, s = 1), lower = 0, data = cars
#' )
#' predict(x, data.frame(speed = c(10, 20)), interval = "prediction")
#' head(simulate(x, 2, seed = 1))
#'
#' gearbox <- profile_lik(glm(am ~ wt, binomial, mtcars), "wt")
#' predict(gearbox, data.frame(wt = 2:4), type = "response", interval = "confidence")
#' @importFrom stats predict
#' @export
predict.lik_profile <- function(object, newdata = NULL, ...) {
  object <- upgrade(object)
  found <- predict_from(object$model, object, newdata, ...)
  if (is.null(newdata)) padded(found, object$model) else found
}

#' @rdname predict.lik_profile
#' @importFrom stats simulate
#' @export
simulate.lik_profile <- function(object, nsim = 1, seed = NULL, ...) {
  object <- upgrade(object)
  check_number(nsim, "nsim", 1, 1e6, whole = TRUE)
  draw <- function() padded(simulate_from(object$model, object, nsim, ...), object$model)
  if (is.null(seed)) {
    return(draw())
  }
  check_number(seed, "seed", -.Machine$integer.max, .Machine$integer.max, whole = TRUE)
  with_generator(RNGkind(), {
    set.seed(seed)
    structure(draw(), seed = structure(seed, kind = as.list(RNGkind())))
  })
}

# Both take the model of the result `x`, and dispatch on that.
predict_from <- function(model, x, newdata, ...) UseMethod("predict_from")

simulate_from <- function(model, x, nsim, ...) UseMethod("simulate_from")

#' @export
predict_from.lik_model <- function(model, x, newdata, ...) {
  abort(
    "argument", "This model does not predict: it has no linear predictor, or an earlier version ",
    "did not save it. Profile a quantity that returns the predictions, or write the model as a ",
    "formula such as `y ~ dnorm(mean, sd)`."
  )
}

#' @export
simulate_from.lik_model <- function(model, x, nsim, ...) {
  abort(
    "argument", "This model does not simulate. Use simulate() on the fit itself, or write the ",
    "model as a formula such as `y ~ dnorm(mean, sd)`."
  )
}

as_draws <- function(draws) as_table(stats::setNames(draws, paste0("sim_", seq_along(draws))))
