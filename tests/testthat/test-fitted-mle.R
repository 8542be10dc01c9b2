heights <- c(4.1, 5.3, 3.8, 6.0, 5.1, 4.4, 5.6)
minus_loglik <- function(mu = 5, sigma = 1) -sum(dnorm(heights, mu, sigma, log = TRUE))

# The chi-square interval for a normal mean, with the standard deviation fitted or known.
mean_interval <- function(sigma = NULL, y = heights) {
  cutoff <- qchisq(0.95, 1) / length(y)
  variance <- if (is.null(sigma)) mean((y - mean(y))^2) * expm1(cutoff) else sigma^2 * cutoff
  mean(y) + c(-1, 1) * sqrt(variance)
}

test_that("an mle fit keeps its bounds and its fixed parameters", {
  fit <- stats4::mle(minus_loglik, lower = c(-Inf, 0.01), nobs = 7L)
  x <- profile_lik(fit, "mu")
  expect_close(confint(x), mean_interval())
  expect_equal(nobs(x), 7)
  bounded <- stats4::mle(minus_loglik, lower = list(sigma = 0.01, mu = 4.5))
  expect_close(ends_for(bounded, "mu"), c(4.5, mean_interval()[[2]]))
  fixed <- stats4::mle(minus_loglik, fixed = list(sigma = 2))
  expect_close(ends_for(fixed, ~ mu / sigma, lower = 0), mean_interval(2) / 2)
})

test_that("an mle fit may have a vector argument", {
  fit <- stats4::mle(function(b = c(5, 0)) minus_loglik(b[1], exp(b[2])))
  expect_close(ends_for(fit, "b1"), mean_interval())
})

test_that("bounds that an mle fit no longer has are asked for", {
  fit <- (function(least) stats4::mle(minus_loglik, lower = least))(c(0, 0.01))
  expect_error(profile_lik(fit), "lower = least", class = "proflik_error_argument")
  expect_close(ends_for(fit, "mu", lower = c(0, 0.01)), mean_interval())
})

test_that("the bounds of an mle fit are never read from a variable, which may have changed", {
  local_minus <- function(mu = 5, sigma = 1) minus_loglik(mu, sigma)
  least <- 4.5
  max <- c(9, 9)
  fit <- stats4::mle(local_minus, lower = c(least, 1e-2 * sqrt(pi)), upper = max)
  least <- 4.7
  expect_refusal(profile_lik(fit, upper = 9), "argument", "lower = c.least")
  expect_refusal(profile_lik(fit, lower = 0), "argument", "upper = max")
  expect_close(ends_for(fit, "mu", lower = c(4.5, 0.01), upper = 9), c(4.5, mean_interval()[[2]]))
  pi <- 4.5
  expect_refusal(profile_lik(stats4::mle(local_minus, lower = c(pi, 0.01))), "argument", "c.pi")
  rm(pi)
  angle <- stats4::mle(local_minus, lower = c(1.5 * pi, 0.01))
  expect_close(ends_for(angle, "mu"), c(1.5 * pi, mean_interval()[[2]]))
  bounds <- c(4.5, 0)
  fixed <- stats4::mle(local_minus, fixed = list(sigma = 2), lower = bounds)
  expect_close(ends_for(fixed, "mu", lower = bounds), c(4.5, mean_interval(2)[[2]]))
})

test_that("an mle fit does not depend on what the variables of its defaults hold now", {
  first <- c(5, 0)
  fit <- stats4::mle(function(b = first) minus_loglik(b[1], exp(b[2])))
  two <- stats4::mle(function(b = first, c = 1) minus_loglik(b[1], exp(b[2])) + c^2)
  first <- 1
  expect_close(ends_for(fit, "b1"), mean_interval())
  expect_error(profile_lik(two), class = "proflik_error_stale_fit")
})

test_that("an mle2 fit keeps its data, fixed parameters and bounds in any order", {
  skip_if_not_installed("bbmle")
  with_data <- function(mu, sigma, y) -sum(dnorm(y, mu, sigma, log = TRUE))
  fit <- function(...) bbmle::mle2(with_data, data = list(y = heights), method = "L-BFGS-B", ...)
  bounded <- fit(start = list(sigma = 1, mu = 5), lower = c(sigma = 0.01, mu = 4.5))
  expect_close(ends_for(bounded, "mu"), c(4.5, mean_interval()[[2]]))
  expect_close(ends_for(fit(start = list(mu = 5), fixed = list(sigma = 2)), "mu"), mean_interval(2))
})

test_that("an mle2 fit may take one vector with parnames", {
  skip_if_not_installed("bbmle")
  of_vector <- function(p) minus_loglik(p[[2]], exp(p[[1]]))
  bbmle::parnames(of_vector) <- c("log_sigma", "mu")
  expect_close(ends_for(bbmle::mle2(of_vector, c(log_sigma = 0, mu = 5)), "mu"), mean_interval())
  fixed <- bbmle::mle2(of_vector, c(mu = 5), fixed = c(log_sigma = log(2)))
  expect_close(ends_for(fixed, "mu"), mean_interval(2))
})

test_that("an mle2 formula with submodels gives the glm's intervals", {
  skip_if_not_installed("bbmle")
  fit <- bbmle::mle2(
    breaks ~ dpois(exp(eta)), list(eta = 3),
    parameters = list(eta ~ wool), data = warpbreaks
  )
  expect_close(ends_for(fit), ends_for(glm(breaks ~ wool, poisson, warpbreaks)))
})

test_that("an mle2 fit does not depend on what its `vecpar` holds now", {
  skip_if_not_installed("bbmle")
  of_vector <- function(p) minus_loglik(p[["mu"]], exp(p[["log_sigma"]]))
  bbmle::parnames(of_vector) <- c("log_sigma", "mu")
  of_each <- function(mu, log_sigma = 0) minus_loglik(mu, exp(log_sigma))
  flag <- TRUE
  as_vector <- bbmle::mle2(of_vector, list(mu = 5, log_sigma = 0), vecpar = flag)
  flag <- FALSE
  one_by_one <- bbmle::mle2(of_each, list(mu = 5, log_sigma = 0), vecpar = flag)
  expect_close(ends_for(as_vector, "mu"), mean_interval())
  flag <- TRUE
  expect_close(ends_for(one_by_one, "mu"), mean_interval())
  rm(flag)
  expect_close(ends_for(as_vector, ~ p[2]), mean_interval())
})
