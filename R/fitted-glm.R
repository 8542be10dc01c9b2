#' @export
as_lik_model.glm <- function(object, ...) {
  if (class(object)[[1L]] != "glm") refuse_fit(object)
  if (is.null(object$y)) abort("argument", "The fit lacks its response: refit it with `y = TRUE`.")
  box <- fit_box(estimable(object), -Inf, Inf, ...)
  model <- glm_model(object, box)
  if (is_concave(object$family)) model$search <- one_optimum
  model
}

# `dispersion` is NULL for the Gaussian family, whose variance is fitted at each point.
glm_model <- function(object, box) {
  fields <- c(glm_data(object), list(dispersion = NULL, constant = 0))
  n <- length(fields$y)
  family <- object$family
  if (family$family == "gaussian") {
    return(normal_model(object, "glm_model", fields, box, n))
  }
  known <- fixed_dispersion(family)
  if (is.na(known)) check_residual_variation(object, object$df.residual)
  fields$dispersion <- if (is.na(known)) pearson_dispersion(object) else known
  # The constant makes the maximum logLik()'s. A quasi-likelihood has none.
  constant <- as.double(stats::logLik(object)) + object$deviance / (2 * fields$dispersion)
  if (is.finite(constant)) fields$constant <- constant
  fields <- c(fields, list(nobs = n, df = glm_df(family, box), has_loglik = is.finite(constant)))
  if (!is.na(known)) {
    return(regression_model(object, "glm_model", fields, box))
  }
  regression_model(
    object, "glm_model", fields, box,
    method = "quasi-likelihood", scale = list(df = object$df.residual),
    notes = paste0("Pearson's dispersion is ", signif(fields$dispersion, 4L), ".")
  )
}

# The rows that have weight.
glm_data <- function(object) {
  x <- stats::model.matrix(object)[, !is.na(stats::coef(object)), drop = FALSE]
  offset <- rep_len(if (is.null(object$offset)) 0 else object$offset, nrow(x))
  check_reproduced(x %*% estimable(object) + offset, object$linear.predictors)
  used <- object$prior.weights > 0
  list(
    x = unname(x[used, , drop = FALSE]), y = unname(object$y[used]), offset = offset[used],
    weights = unname(object$prior.weights[used]), user = list(family = object$family)
  )
}

# As in logLik(), a dispersion counts only where it is a parameter of the family's density.
glm_df <- function(family, box) {
  sum(box$lower < box$upper) + family$family %in% c("gaussian", "Gamma", "inverse.gaussian")
}

is_quasi <- function(family) startsWith(family$family, "quasi")

fixed_dispersion <- function(family) {
  if (family$family %in% c("binomial", "poisson")) 1 else c(family$dispersion, NA_real_)[[1L]]
}

pearson_dispersion <- function(fit) {
  squares <- (fit$y - fit$fitted.values)^2 / fit$family$variance(fit$fitted.values)
  sum((fit$prior.weights * squares)[fit$prior.weights > 0]) / fit$df.residual
}

is_concave <- function(family) {
  links <- list(
    gaussian = "identity", binomial = c("logit", "probit", "cloglog", "log", "identity"),
    poisson = c("log", "sqrt", "identity"), Gamma = c("inverse", "log"), inverse.gaussian = "1/mu^2"
  )
  family$link %in% links[[sub("^quasi(.)", "\\1", family$family)]]
}

# The fit at the coefficients `p`, or NULL where they give a mean that the family does not allow.
glm_state <- function(model, p) {
  family <- model$user$family
  valid <- function(check, values) is.null(check) || isTRUE(check(values))
  eta <- drop(model$x %*% p) + model$offset
  mu <- if (valid(family$valideta, eta)) family$linkinv(eta)
  if (is.null(mu) || !valid(family$validmu, mu)) {
    return(NULL)
  }
  deviance <- sum(family$dev.resids(model$y, mu, model$weights))
  scale <- if (is.null(model$dispersion)) deviance / model$nobs else model$dispersion
  list(eta = eta, mu = mu, deviance = deviance, scale = scale)
}

#' @export
likelihood_of.glm_model <- function(model) {
  # `$` is slow on a list with a class, since it looks for a method.
  model <- unclass(model)
  family <- model$user$family <- unclass(model$user$family)
  log_weights <- sum(log(model$weights))
  precision <- function(state) model$weights / (state$scale * family$variance(state$mu))
  at <- function(value, invalid) {
    function(p) {
      state <- glm_state(model, p)
      if (is.null(state)) invalid else value(state)
    }
  }
  size <- ncol(model$x)

  list(
    loglik = at(invalid = -Inf, function(state) {
      if (is.null(model$dispersion)) {
        return(concentrated_loglik(state$deviance, model$nobs, log_weights))
      }
      model$constant - state$deviance / (2 * model$dispersion)
    }),
    gradient = at(invalid = rep(NaN, size), function(state) {
      drop(crossprod(model$x, precision(state) * family$mu.eta(state$eta) * (model$y - state$mu)))
    }),
    information = at(invalid = matrix(NaN, size, size), function(state) {
      crossprod(model$x * (sqrt(precision(state)) * family$mu.eta(state$eta)))
    })
  )
}

#' @export
with_drawn_response.glm_model <- function(model, parameters) {
  family <- model$user$family
  state <- glm_state(model, parameters)
  model$y <- simulate_response(family, state$mu, model$weights, state$scale)
  model$constant <- 0
  if (!is.null(model$dispersion) && is.na(fixed_dispersion(family))) {
    model$dispersion <- refitted_dispersion(model, parameters)
  }
  model
}

# NaN if the fit fails, so that the bootstrap counts the draw as failed.
refitted_dispersion <- function(model, start) {
  tryCatch(
    pearson_dispersion(suppressWarnings(stats::glm.fit(
      model$x, model$y, model$weights, start,
      offset = model$offset, family = model$user$family
    ))),
    error = function(condition) NaN
  )
}

# Each response is the mean of `weights` observations, as glm() takes it.
simulate_response <- function(family, mu, weights, dispersion) {
  n <- length(mu)
  if (family$family == "binomial" && any(abs(weights - round(weights)) > 1e-8)) {
    abort("argument", "Binomial data cannot be simulated: the weights are not whole numbers.")
  }
  shape <- weights / dispersion
  switch(family$family,
    gaussian = stats::rnorm(n, mu, 1 / sqrt(shape)),
    binomial = stats::rbinom(n, round(weights), mu) / round(weights),
    poisson = stats::rpois(n, weights * mu) / weights,
    Gamma = stats::rgamma(n, shape, shape / mu),
    inverse.gaussian = draw_inverse_gaussian(mu, shape),
    abort(
      "argument", "Data cannot be simulated from the family ", listing(family$family), ". ",
      "Write the likelihood as a function of `data`, and give `simulate`."
    )
  )
}

# One of the two roots of a chi-square variate (Michael, Schucany and Haas, 1976).
draw_inverse_gaussian <- function(mu, shape) {
  half <- mu * stats::rnorm(length(mu))^2 / (2 * shape)
  ratio <- 1 + half + sqrt(half * (half + 2))
  ifelse(stats::runif(length(mu)) < ratio / (1 + ratio), mu / ratio, mu * ratio)
}
