#' Add a class of fitted model
#'
#' [profile_lik()] calls `as_lik_model()` on any object that is not a function or a formula. Write a
#' method, and fits of your class are profiled like the [fitted-models] that proflik knows.
#'
#' # Writing a method
#' A method states the fit's likelihood, as a function or as a
#' [model of observations][observation-models], and returns `as_lik_model()` of that.
#'
#' * Give the estimates as `start`, with the names and on the scales that the fit prints.
#' * Give `loglik = logLik(object)`. The model must reproduce it, which catches changed data and
#'   forgotten weights. Its attributes `df` and `nobs` go to [AIC()] and [BIC()]. If the profile has
#'   another maximum than this, [print()] gives both.
#' * Stop for any feature of the fit that your likelihood leaves out, such as a penalty.
#' * Pass what the function needs as `data`. A result keeps those, and a copy of the function with
#'   the variables that it uses, so it can be saved and makes new fits in another session. A
#'   function of your namespace is not copied, and so needs your package there. Pointers to compiled
#'   objects do not survive saving.
#'
#' The user's `start`, `lower` and `upper` are applied to the model that the method returns. A
#' method may also return `as_lik_model()` of a fit that its object holds.
#'
#' In a package, put proflik under `Suggests` and `S3method(proflik::as_lik_model, myfit)` in the
#' `NAMESPACE`. With roxygen2 that is `@exportS3Method proflik::as_lik_model`.
#'
#' @param object A fit, a log-likelihood function, or a formula or list of formulas.
#' @param ... For a method's own arguments. [profile_lik()] passes none.
#' @param start The estimates, with their names.
#' @inheritParams profile_lik
#' @param loglik The fit's log-likelihood, which `object` must give at `start`.
#' @param concave Whether the log-likelihood is concave, so that no other optimum need be sought.
#' @return A `lik_model`, which [profile_lik()] takes in place of the fit. Its fields are private.
#' @examples
#' fit_rate <- function(events, years) {
#'   rate <- sum(events) / sum(years)
#'   loglik <- sum(dpois(events, rate * years, log = TRUE))
#'   structure(list(rate = rate, loglik = loglik, data = data.frame(events, years)), class = "rate")
#' }
#'
#' as_lik_model.rate <- function(object, ...) {
#'   as_lik_model(
#'     events ~ dpois(rate * years),
#'     start = c(rate = object$rate), lower = 0, data = object$data, loglik = object$loglik
#'   )
#' }
#' .S3method("as_lik_model", "rate")
#'
#' profile_lik(fit_rate(c(2, 0, 3), c(10, 4, 12)), list(waiting = ~ 1 / rate))
#' @export
as_lik_model <- function(object, ...) UseMethod("as_lik_model")

#' @rdname as_lik_model
#' @export
as_lik_model.function <- function(object, start, lower = -Inf, upper = Inf, gradient = NULL,
                                  data = NULL, loglik = NULL, concave = FALSE, random = NULL, ...) {
  check_no_dots(...)
  check_flag(concave, "concave")
  model <- model_of(object, if (!missing(start)) start, lower, upper, gradient, data, random)
  if (concave) model$search <- one_optimum
  if (is.null(loglik)) {
    return(model)
  }
  check_number(c(loglik), "loglik")
  counts <- attributes(loglik)[intersect(c("df", "nobs"), names(attributes(loglik)))]
  reproducing(replace(model, names(counts), counts), loglik)
}

#' @rdname as_lik_model
#' @export
as_lik_model.formula <- as_lik_model.function

#' @export
as_lik_model.lik_model <- function(object, ...) {
  check_no_dots(...)
  with_families(object)
}

#' @method print lik_model
#' @export
print.lik_model <- function(x, ...) {
  writeLines(paste0("A model for profile_lik(), of ", listing(estimated_in(x), 12L, "`"), "."))
  invisible(x)
}

checked_model <- function(object) {
  model <- as_lik_model(object)
  if (!inherits(model, "lik_model")) {
    abort(
      "argument", "The method of `as_lik_model()` for the class ", listing(class(object)[[1L]]),
      " must return `as_lik_model()` of a function or a formula, not ", describe_value(model), "."
    )
  }
  if (inherits(object, "lik_model")) model else with_origin(model, object)
}
