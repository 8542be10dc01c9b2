#' Predictions and simulated responses
#'
#' `predict()` gives the fitted response of a [model of observations][observation-models] or an
#' `nls` fit, with a profile-likelihood interval for it or for a new observation. `simulate()` draws
#' new responses at the estimate. For mixed models, see [mixed-methods].
#'
#' A new observation is its distribution's quantile at a standard normal deviate. That deviate joins
#' the parameters, with its own log density, and the quantile is profiled like any quantity. So the
#' interval allows for the scatter and for the uncertainty of every parameter, and follows the skew
#' of the density. For counts its ends are whole numbers. Limits from `below()` and `above()` do not
#' cut it. A density of your own, `dfoo`, needs its quantile function `qfoo`.
#'
#' The intervals use the cutoff of `object`, never a simulated one. With few observations, the
#' chi-square cutoff makes them somewhat short. With the F cutoff of an `nls` fit, a linear model
#' gives exactly those of [predict.lm()].
#'
#' # New rows
#' A row of the model's data gets its fitted value, whatever rows come with it. Whatever the formula
#' computes from whole columns keeps the value that it had in the fit: the levels of `factor(site)`,
#' `mean(x)`, `x[1]`, the centre of `scale(x)` and the knots of a spline. A solver sees the new
#' times among the fitted ones, and so sees the fitted doses. Where the fit implies no value, as for
#' `rank(x)` at a new `x`, the prediction is refused. The same holds for mixed models.
#'
#' A column with one value for the study or for each subject, such as a dose that the formula reads
#' as `dose[1]`, takes the value that `newdata` gives it. Rows that bring other doses than the
#' fitted ones may replace those or add to them, so `afresh` must say which.
#'
#' @param object A [lik_profile].
#' @param newdata The rows to predict. The default is the model's own. A column that was constant
#'   may be left out.
#' @param nsim,seed As in [simulate()].
#' @param ... By name:
#' * `interval`: `"none"`, `"confidence"` for the fitted value, or `"prediction"` for one new
#'   observation. The intervals are pointwise.
#' * `level`: the confidence level. The default is that of `object`.
#' * `type`: the fitted value of a formula, as `"mean"`, `"median"`, or the name of an argument of
#'   the density. The default is the first of these that is known. For a binomial `drm()` fit it is
#'   the probability, except beside the interval of a new count.
#' * `afresh`: if `TRUE`, the formula sees only `newdata`, as a study of its own with its own doses.
#'   `x - mean(x)` then takes the new mean. If `FALSE`, doses in `newdata` add to the fitted ones.
#' * `output`: with several formulas, one of them, by name or number. `simulate()` takes it too.
#' @return `predict()` gives a vector, or with an interval a data frame of `fit`, `lwr` and `upr`.
#'   A set in pieces is given from its lowest end to its highest. `simulate()` gives a data frame
#'   with a column for each draw, and `NA` in the rows that were dropped. With several formulas and
#'   no `output`, both give a list of those.
#' @references Bjornstad, J. F. (1990). Predictive likelihood: a review. *Statistical Science* 5,
#'   242-254.
#' @examples
#' x <- profile_lik(
#'   dist ~ dlnorm(log(a * speed^b), s), "b",
#'   start = c(a = 1, b = 1, s = 1), lower = 0, data = cars
#' )
#' predict(x, data.frame(speed = c(10, 20)), interval = "prediction")
#' head(simulate(x, 2, seed = 1))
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
    "argument", "This model does not predict. Profile a quantity that returns the predictions, ",
    "or write the model as a formula such as `y ~ dnorm(mean, sd)`."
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
