#' @export
as_lik_model.glm <- function(object, ...) {
  if (class(object)[[1L]] != "glm") refuse_fit(object)
  if (is.null(object$y)) abort("argument", "The fit lacks its response: refit it with `y = TRUE`.")
  box <- fit_box(estimable(object), -Inf, Inf, ...)
  model <- glm_model(object, box)
  if (is_concave(object$family)) model$search <- one_optimum
  model
}

glm_model <- function(object, box) {
  design <- glm_design(object)
  y <- unname(object$y[object$prior.weights > 0])
  family <- object$family
  if (family$family == "gaussian") {
    return(normal_model(object, glm_likelihood(design, y, NULL), box, length(y)))
  }
  known <- known_dispersion(family)
  if (is.na(known)) check_residual_variation(object, object$df.residual)
  dispersion <- if (is.na(known)) pearson_dispersion(object) else known
  # The constant makes the maximum logLik()'s. A quasi-likelihood has none.
  constant <- as.double(stats::logLik(object)) + object$deviance / (2 * dispersion)
  likelihood <- glm_likelihood(design, y, dispersion, if (is.finite(constant)) constant else 0)
  if (!is.na(known)) {
    return(fitted_model(likelihood, box, nobs = length(y), notes = fit_notes(object)))
  }
  fitted_model(
    likelihood, box,
    method = "quasi-likelihood", nobs = length(y), df = sum(box$lower < box$upper) + 1L,
    scale = list(df = object$df.residual),
    notes = c(fit_notes(object), paste0("Pearson's dispersion is ", signif(dispersion, 4L), "."))
  )
}

# All of the fit but its response, for the rows that have weight.
glm_design <- function(object) {
  x <- stats::model.matrix(object)[, !is.na(stats::coef(object)), drop = FALSE]
  offset <- rep_len(if (is.null(object$offset)) 0 else object$offset, nrow(x))
  check_reproduced(x %*% estimable(object) + offset, object$linear.predictors)
  used <- object$prior.weights > 0
  family <- object$family
  family[] <- lapply(family, function(part) if (is.function(part)) snapshot(part) else part)
  list(
    x = unname(x[used, , drop = FALSE]), offset = offset[used],
    weights = unname(object$prior.weights[used]), family = family
  )
}

known_dispersion <- function(family) {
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

# `dispersion` is NULL for the Gaussian family, whose variance is fitted at each point.
glm_likelihood <- function(design, y, dispersion, constant = 0) {
  force(list(y, dispersion, constant))
  family <- design$family
  log_weights <- sum(log(design$weights))
  valid <- function(check, values) is.null(check) || isTRUE(check(values))

  # NULL where the coefficients give a mean that the family does not allow.
  state_at <- function(p) {
    eta <- drop(design$x %*% p) + design$offset
    mu <- if (valid(family$valideta, eta)) family$linkinv(eta)
    if (is.null(mu) || !valid(family$validmu, mu)) {
      return(NULL)
    }
    deviance <- sum(family$dev.resids(y, mu, design$weights))
    scale <- if (is.null(dispersion)) deviance / length(y) else dispersion
    list(eta = eta, mu = mu, deviance = deviance, scale = scale)
  }
  precision <- function(state) design$weights / (state$scale * family$variance(state$mu))
  at <- function(value, invalid) {
    function(p) {
      state <- state_at(p)
      if (is.null(state)) invalid else value(state)
    }
  }
  size <- ncol(design$x)

  list(
    loglik = at(invalid = -Inf, function(state) {
      if (is.null(dispersion)) {
        return(normal_loglik(state$deviance, length(y), log_weights))
      }
      constant - state$deviance / (2 * dispersion)
    }),
    gradient = at(invalid = rep(NaN, size), function(state) {
      drop(crossprod(design$x, precision(state) * family$mu.eta(state$eta) * (y - state$mu)))
    }),
    information = at(invalid = matrix(NaN, size, size), function(state) {
      crossprod(design$x * (sqrt(precision(state)) * family$mu.eta(state$eta)))
    }),
    redraw = function(p) {
      state <- state_at(p)
      drawn <- draw_response(family, state$mu, design$weights, state$scale)
      estimated <- !is.null(dispersion) && is.na(known_dispersion(family))
      refitted <- if (estimated) refit_dispersion(design, drawn, p) else dispersion
      glm_likelihood(design, drawn, refitted)
    }
  )
}

# NaN if the fit fails, so that the bootstrap counts the draw as failed.
refit_dispersion <- function(design, y, start) {
  tryCatch(
    pearson_dispersion(suppressWarnings(stats::glm.fit(
      design$x, y, design$weights, start,
      offset = design$offset, family = design$family
    ))),
    error = function(condition) NaN
  )
}

# Each response is the mean of `weights` observations, as glm() takes it.
draw_response <- function(family, mu, weights, dispersion) {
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
