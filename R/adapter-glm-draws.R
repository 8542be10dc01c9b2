# New responses for a glm, for the bootstrap.

#' @export
with_drawn_response.glm_model <- function(model, parameters) {
  family <- model$user$family
  eta <- clamped(drop(model$x %*% parameters) + model$offset, model$limits)
  dispersion <- model$dispersion
  mu <- family$linkinv(eta)
  if (is.null(dispersion)) {
    dispersion <- sum(family$dev.resids(model$y, mu, model$weights)) / model$nobs
  }
  model$y <- simulate_response(family, mu, model$weights, dispersion)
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
