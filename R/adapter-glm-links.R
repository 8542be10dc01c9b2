# The standard links, written so that no digit is lost in a tail or on a limit. R's own linkinv()
# stops at 2e-16, which puts a step in the likelihood of separated data.
#
# A link is a list of functions of the linear predictor `eta`. Each gives its derivative of `order`
# 0, 1 or 2:
#
# log_mean        log(mu)
# log_complement  log(1 - mu)
# mean_power(k)   makes that function for mu^k / k, if the link is the log or a power

link_functions <- function(link) {
  switch(link$name,
    logit = symmetric_link(log_logistic),
    probit = symmetric_link(log_normal),
    cauchit = symmetric_link(log_cauchy),
    cloglog = list(log_mean = log_gumbel, log_complement = function(eta, order) -exp(eta)),
    log = log_link(),
    power = power_link(link$exponent)
  )
}

symmetric_link <- function(log_mean) {
  complement <- function(eta, order) if (order == 1L) -log_mean(-eta, 1L) else log_mean(-eta, order)
  list(log_mean = log_mean, log_complement = complement)
}

log_logistic <- function(eta, order) {
  switch(order + 1L, stats::plogis(eta, log.p = TRUE), stats::plogis(-eta), -stats::dlogis(eta))
}

# Below this, subtraction loses more of the inverse Mills ratio's excess over -eta than five terms
# of Laplace's continued fraction do. Both are right to 1e-10 here.
far_normal_tail <- -30

log_normal <- function(eta, order) {
  value <- stats::pnorm(eta, log.p = TRUE)
  if (order == 0L) {
    return(value)
  }
  slope <- exp(stats::dnorm(eta, log = TRUE) - value)
  excess <- slope + eta
  far <- which(eta < far_normal_tail)
  depth <- -eta[far]
  excess[far] <- 1 / (depth + 2 / (depth + 3 / (depth + 4 / (depth + 5 / depth))))
  slope[far] <- depth + excess[far]
  if (order == 1L) slope else -slope * excess
}

log_cauchy <- function(eta, order) {
  if (order == 0L) {
    return(stats::pcauchy(eta, log.p = TRUE))
  }
  slope <- stats::dcauchy(eta) / stats::pcauchy(eta)
  if (order == 1L) slope else -slope * (slope + 2 * eta / (1 + eta^2))
}

# Outside this range, log(1 - exp(-exp(eta))) is eta or 0 to the last digit, and exp() may overflow.
gumbel_range <- c(-40, 7)

log_gumbel <- function(eta, order) {
  hazard <- exp(pmin.int(pmax.int(eta, gumbel_range[[1L]]), gumbel_range[[2L]]))
  if (order == 0L) {
    return(stats::pexp(hazard, log.p = TRUE) + pmin.int(eta - gumbel_range[[1L]], 0))
  }
  slope <- hazard / expm1(hazard)
  if (order == 1L) slope else slope * (1 - hazard - slope)
}

log_link <- function() {
  list(
    log_mean = function(eta, order) if (order == 0L) eta else rep(2 - order, length(eta)),
    log_complement = function(eta, order) {
      if (order == 0L) {
        return(stats::pexp(-eta, log.p = TRUE))
      }
      odds <- 1 / expm1(-eta)
      if (order == 1L) -odds else -odds * (1 + odds)
    },
    mean_power = function(k) function(eta, order) k^(order - 1L) * exp(k * eta)
  )
}

# The link whose mean is eta^exponent.
power_link <- function(exponent) {
  mean_power <- function(k) {
    degree <- exponent * k
    function(eta, order) {
      if (order == 0L) {
        return(eta^degree / k)
      }
      factor <- exponent * if (order == 1L) 1 else degree - 1
      if (factor == 0) numeric(length(eta)) else factor * finite_power(eta, degree - order)
    }
  }
  mean <- mean_power(1)
  list(
    log_mean = function(eta, order) {
      exponent * switch(order + 1L, log(eta), 1 / eta, -1 / eta^2)
    },
    log_complement = function(eta, order) log_one_plus(mean, -1, eta, order),
    mean_power = mean_power
  )
}

# sqrt(eta) is finite at 0, but its derivatives are not. They are taken a rounding error away.
finite_power <- function(eta, degree) {
  if (degree < 0) eta[eta == 0] <- .Machine$double.eps * if (any(eta > 0)) max(eta) else 1
  eta^degree
}

# The first or second derivative of log(1 + mu / size), or its value.
log_one_plus <- function(mean, size, eta, order) {
  mu <- mean(eta, 0L)
  if (order == 0L) {
    return(log1p(mu / size))
  }
  slope <- mean(eta, 1L) / (size + mu)
  if (order == 1L) slope else mean(eta, 2L) / (size + mu) - slope^2
}
