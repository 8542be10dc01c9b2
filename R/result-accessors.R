#' What a result says of its model
#'
#' These generics of stats describe the model that was profiled, at the maximum. Where a model has
#' no such value, the error says so. So does any other generic for fitted models, such as `terms()`
#' or `drop1()`: call it on the fit itself.
#'
#' With `na.action = na.exclude` in a fit, or `options(na.action = "na.exclude")` when a pedigree
#' model is fitted, `fitted()`, `residuals()`, `predict()`, `simulate()` and `weights()` have `NA`
#' in the rows that were dropped. A [model of observations][observation-models] has every row.
#'
#' @param object,x A [lik_profile].
#' @param env The environment of the formula.
#' @param ... Must be empty.
#' @return
#' * `sigma()`: the residual standard deviation of a normal model, as its fit defines it. There is
#'   one for each trait, each group of `residual`, or each formula.
#' * `deviance()`: that of an `lm()`, `nls()` or `glm()` fit. For a linear mixed model that was
#'   fitted by ML it is -2 times the log-likelihood, as in lme4.
#' * `df.residual()`: the observations less the parameters. A mixed model's variances count.
#' * `formula()`: the model's formula, or a list of them.
#' * `family()`: that of a `glm()`, `glmer()` or `glmmTMB()` fit or a pedigree model, if it is one
#'   of the families of `glm()`.
#' * `na.action()`: the rows that were dropped, or `NULL`.
#' * `weights()`, `case.names()`: those of the records of a linear mixed model.
#' * `variable.names()`, `labels()`: the names of the parameters, and of the terms profiled.
#' * `getCall()`: the call that made the result.
#' @examples
#' x <- pedigree_profile(weight ~ Time + (1 | Chick), ChickWeight, quantity = "Time")
#' sigma(x)
#' formula(x)
#' @name lik_profile-accessors
NULL

refuse_accessor <- function(generic, ...) {
  abort("argument", "`", generic, "()` has no value for this result: ", ...)
}

#' @rdname lik_profile-accessors
#' @importFrom stats sigma
#' @export
sigma.lik_profile <- function(object, ...) {
  check_dots_among("use.fallback", ...)
  x <- upgrade(object)
  sigma <- model_sigma(x$model, x)
  if (is.null(sigma)) {
    refuse_accessor(
      "sigma", "its model is not known to have normal errors with one standard deviation. ",
      "`coef()` gives its parameters."
    )
  }
  sigma
}

# NULL if the model has none.
model_sigma <- function(model, x) UseMethod("model_sigma")

#' @export
model_sigma.lik_model <- function(model, x) NULL

#' @export
model_sigma.regression_model <- function(model, x) {
  if (!is.null(model[["scale"]][["n"]])) sqrt(residual_deviance(x) / model$scale$df)
}

#' @export
model_sigma.least_squares_model <- function(model, x) {
  if (!"sigma" %in% model$parameters) {
    return(NULL)
  }
  # gnls() allows for its coefficients, though its likelihood does not. A linear mean has none here.
  coefficients <- length(unlist(lapply(model[["predictors"]], `[[`, "columns")))
  is_fitted <- model$lower[["sigma"]] < model$upper[["sigma"]]
  maximum_of(x)[["sigma"]] / sqrt(1 - is_fitted * coefficients / model$nobs)
}

#' @export
model_sigma.covariance_model <- function(model, x) {
  estimates <- stats::coef(x)
  if ("residual" %in% names(estimates)) sqrt(estimates[["residual"]])
}

#' @export
model_sigma.mixed_model <- function(model, x) {
  if (!is_gaussian_mixed(model)) {
    return(NULL)
  }
  positions <- diag(term_positions(length(model_terms(model)), model))
  sigmas <- sqrt(as_reported(model, x$fits$parameters)[, positions, drop = FALSE])
  dimnames(sigmas) <- list(model$traits[x$fits$fit], if (length(positions) > 1L) names(positions))
  if (ncol(sigmas) == 1L) sigmas[, 1L] else if (is.null(model$traits)) sigmas[1L, ] else sigmas
}

#' @export
model_sigma.observation_model <- function(model, x) {
  if (!all(vapply(model$outputs, `[[`, "", "standard") %in% "dnorm")) {
    return(NULL)
  }
  model <- verified(x, character())$model
  values <- arguments_function(model$outputs, argument_scopes(model), model)(maximum_of(x))
  sigmas <- Map(function(output, values) {
    unique(as.double(kept_values(output, mean_and_sd(values))$sd))
  }, model$outputs, values)
  if (all(lengths(sigmas) == 1L)) one_or_list(unlist(sigmas))
}

# That of an lm(), nls() or glm() fit, from the height of its likelihood.
residual_deviance <- function(x) {
  model <- x$model
  loglik <- x$fits$loglik[[1L]]
  n <- model[["scale"]][["n"]]
  if (is.null(n)) {
    return(2 * model$dispersion * (model$constant - loglik))
  }
  exp(2 * (concentrated_loglik(1, n, log_weights_of(model)) - loglik) / n)
}

#' @rdname lik_profile-accessors
#' @importFrom stats deviance
#' @export
deviance.lik_profile <- function(object, ...) {
  check_no_dots(...)
  x <- upgrade(object)
  if (inherits(x$model, c("linear_model", "nls_model", "glm_model"))) {
    return(residual_deviance(x))
  }
  if (!is_gaussian_mixed(x$model) || x$model$method != "ML") {
    refuse_accessor(
      "deviance", "it is given for fits of lm(), nls() and glm(), and for linear mixed models ",
      "fitted by ML. Use `-2 * logLik(x)`."
    )
  }
  -2 * c(stats::logLik(x))
}

#' @rdname lik_profile-accessors
#' @importFrom stats df.residual
#' @export
df.residual.lik_profile <- function(object, ...) {
  check_no_dots(...)
  x <- upgrade(object)
  if (!is.null(x$model[["scale"]][["df"]])) {
    return(x$model$scale$df)
  }
  if (!inherits(x$model, c("glm_model", "mixed_model", "covariance_model", "observation_model"))) {
    refuse_accessor("df.residual", "its model does not define them. See `nobs()` and `glance()`.")
  }
  stats::nobs(x) - unname(x$model$df)
}

#' @rdname lik_profile-accessors
#' @importFrom stats formula
#' @export
formula.lik_profile <- function(x, env = parent.frame(), ...) {
  check_no_dots(...)
  model <- upgrade(x)$model
  code <- model[["formula"]]
  if (is.null(code)) code <- one_or_list(formulas_of(model))
  # The formula of a fitdist() fit is ours, and names no column of the user's.
  if (length(code) == 0L || is.call(code) && identical(code[[2L]], quote(.observed))) {
    refuse_accessor("formula", "its model has none, or an earlier version did not save it.")
  }
  if (is.call(code)) stats::as.formula(code, env) else lapply(code, stats::as.formula, env)
}

#' @rdname lik_profile-accessors
#' @importFrom stats family
#' @export
family.lik_profile <- function(object, ...) {
  check_no_dots(...)
  model <- upgrade(object)$model
  if (inherits(model, "glm_model")) {
    return(model$user$family)
  }
  if (is_gaussian_mixed(model) || inherits(model, "linear_model")) {
    return(stats::gaussian())
  }
  own <- if (is_latent(model) && !model$joint) family_of(model) else model[["regression"]]$family
  if (!isTRUE(own$name %in% c("binomial", "poisson", "gaussian", "Gamma"))) {
    refuse_accessor("family", "it does not record one of the families of glm() for its response.")
  }
  getExportedValue("stats", own$name)(own$link)
}

#' @rdname lik_profile-accessors
#' @importFrom stats na.action
#' @export
na.action.lik_profile <- function(object, ...) {
  check_no_dots(...)
  model <- upgrade(object)$model
  omitted <- model[["omitted"]]
  if (length(model[["outputs"]]) == 1L && is.null(model[["formula"]])) {
    rows <- with_removed_rows(model$outputs[[1L]])
    omitted <- structure(which(!rows %in% model$outputs[[1L]]$kept), class = "exclude")
  }
  if (is.null(omitted)) {
    refuse_accessor("na.action", "it does not list the rows dropped. `summary()` counts any.")
  }
  if (length(omitted) > 0L) omitted
}

#' @rdname lik_profile-accessors
#' @importFrom stats weights
#' @export
weights.lik_profile <- function(object, ...) {
  check_no_dots(...)
  model <- upgrade(object)$model
  if (!is_gaussian_mixed(model)) refuse_accessor("weights", "it needs a linear mixed model.")
  padded(or_each(model$residual$weights, 1, nrow(model$y)), model)
}

#' @rdname lik_profile-accessors
#' @importFrom stats case.names
#' @export
case.names.lik_profile <- function(object, ...) {
  check_no_dots(...)
  model <- upgrade(object)$model
  if (is.null(model[["records"]])) refuse_accessor("case.names", "it keeps no names of rows.")
  names(padded(stats::setNames(nm = model$records), model))
}

#' @rdname lik_profile-accessors
#' @importFrom stats variable.names
#' @export
variable.names.lik_profile <- function(object, ...) {
  check_no_dots(...)
  colnames(rbind(stats::coef(object)))
}

#' @rdname lik_profile-accessors
#' @export
labels.lik_profile <- function(object, ...) {
  check_no_dots(...)
  names(upgrade(object)$quantities)
}

#' @rdname lik_profile-accessors
#' @importFrom stats getCall
#' @export
getCall.lik_profile <- function(x, ...) {
  check_no_dots(...)
  upgrade(x)$call
}
