# The log-likelihood of each row of a glm, at a dispersion of 1 and less that of the saturated
# model. It is a function of the linear predictor `eta` that gives its derivative of `order` 0, 1
# or 2. Every `eta` is within the link's limits.

row_loglik <- function(model) {
  variance <- model$standard$variance
  if (is.null(variance)) {
    return(family_rows(unclass(model$user$family), model$y, model$weights, model$limits))
  }
  standard_rows(model$standard, model$y, model$weights)
}

standard_rows <- function(standard, y, weights) {
  link <- link_functions(standard$link)
  variance <- standard$variance
  switch(variance$name,
    constant = gaussian_rows(link, y, weights),
    binomial = binomial_rows(link, y, weights),
    power = power_variance_rows(link, y, weights, variance$exponent),
    negative_binomial = negative_binomial_rows(link, y, weights, variance$size)
  )
}

# `weights` times `fn`, which is 0 at a weight of 0 even where `fn` is infinite.
weighted_term <- function(weights, fn) {
  rows <- which(weights != 0)
  if (length(rows) == length(weights)) {
    return(function(eta, order) weights * fn(eta, order))
  }
  zeros <- numeric(length(weights))
  weights <- weights[rows]
  function(eta, order) `[<-`(zeros, rows, weights * fn(eta[rows], order))
}

gaussian_rows <- function(link, y, weights) {
  mean <- link$mean_power(1)
  function(eta, order) {
    residual <- y - mean(eta, 0L)
    weights * switch(order + 1L,
      -residual^2 / 2,
      residual * mean(eta, 1L),
      residual * mean(eta, 2L) - mean(eta, 1L)^2
    )
  }
}

binomial_rows <- function(link, y, weights) {
  successes <- weighted_term(weights * y, link$log_mean)
  failures <- weighted_term(weights * (1 - y), link$log_complement)
  saturated <- weights * saturated_binomial(y)
  function(eta, order) {
    value <- successes(eta, order) + failures(eta, order)
    if (order == 0L) value - saturated else value
  }
}

saturated_binomial <- function(y) ifelse(y > 0 & y < 1, y * log(y) + (1 - y) * log1p(-y), 0)

# The variance mu^exponent, as of the Poisson, gamma and inverse Gaussian families. The score in mu
# is y mu^-exponent - mu^(1 - exponent).
power_variance_rows <- function(link, y, weights, exponent) {
  integral <- function(k) if (k == 0) link$log_mean else link$mean_power(k)
  with_response <- weighted_term(weights * y, integral(1 - exponent))
  without_response <- integral(2 - exponent)
  zeros <- which(y == 0)
  log_y <- log(y)
  scale <- weights * y^(2 - exponent)
  box_cox <- function(log_ratio, k) if (k == 0) log_ratio else expm1(k * log_ratio) / k
  function(eta, order) {
    if (order > 0L) {
      return(with_response(eta, order) - weights * without_response(eta, order))
    }
    # In terms of mu / y, large counts and small dispersions lose no digits.
    log_ratio <- link$log_mean(eta, 0L) - log_y
    value <- scale * (box_cox(log_ratio, 1 - exponent) - box_cox(log_ratio, 2 - exponent))
    `[<-`(value, zeros, -weights[zeros] * without_response(eta[zeros], 0L))
  }
}

# No two terms here grow with the size, so a huge one gives the Poisson's values.
negative_binomial_rows <- function(link, y, weights, size) {
  mean <- link$mean_power(1)
  counts <- weighted_term(weights * y, link$log_mean)
  saturated <- ifelse(y > 0, weights * y * log(y), 0)
  total <- weights * (y + size)
  function(eta, order) {
    if (order > 0L) {
      return(counts(eta, order) - total * log_one_plus(mean, size, eta, order))
    }
    counts(eta, 0L) - saturated - total * log1p((mean(eta, 0L) - y) / (y + size))
  }
}

# A family's own functions are not defined on a limit, so they are called this far inside, as a
# share of the linear predictor's size.
inside_limit <- 1e-12

# Any other family or link. Its second derivative is the expected one.
family_rows <- function(family, y, weights, limits) {
  function(eta, order) {
    margin <- inside_limit * if (any(eta != 0)) max(abs(eta)) else 1
    eta <- clamped(eta, limits + c(margin, -margin))
    mu <- allowed_mean(family, eta)
    if (is.null(mu)) {
      return(rep(NaN, length(eta)))
    }
    switch(order + 1L,
      -family$dev.resids(y, mu, weights) / 2,
      weights * (y - mu) * family$mu.eta(eta) / family$variance(mu),
      -weights * family$mu.eta(eta)^2 / family$variance(mu)
    )
  }
}
