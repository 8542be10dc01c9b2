# Starts that say nothing of the parameters' scales. An earlier fit's estimates are often such, and
# profile_at() always sets out from one.

saturating <- function(k) -expm1(-k * BOD$Time)
demand <- function(seed) {
  withr::with_seed(seed, 19 * saturating(exp(rnorm(1, -0.6, 1))) + rnorm(6, 0, 2.5))
}
demand_start <- c(A = 19, k = 0.5, s = 2)

test_that("a start that is zero but for rounding", {
  for (tiny in c(1e-12, -4e-20, 1e-300)) {
    start <- c(a = 0.5, b = tiny)
    x <- expect_both(normals(c(0.5, 0)), ~ a - b, 0.5 + sqrt(2) * c(-z, z), "cc", start)
    expect_close(profile_at(x, c(-1.5, 2.5))$deviance, c(2, 2))
    expect_both(normals(c(0.5, 0)), ~ b^2, c(0, chisq), "bc", start)
  }
  disc <- function(p) if (sum(p^2) > 1) NaN else -2 * sum((p - c(2, 0))^2)
  for (a in c(1, 1 - 3e-11)) {
    expect_both(disc, ~b, c(-1, 1) * sin(acos(1 - chisq / 16)), "cc", c(a = a, b = 1e-12))
  }
})

test_that("a start where a parameter has lost its effect", {
  no_events <- function(p) -3 * exp(p)
  expect_both(no_events, ~a, c(-Inf, log(chisq / 6)), "ic", c(a = -27))
  for (far in c(-27, -70, -300)) {
    x <- expect_both(no_events, ~ exp(a), c(0, chisq / 6), "bc", c(a = far))
    expect_close(profile_at(x, c(0.1, 1))$deviance, c(0.6, 6))
  }
})

test_that("profile_at() leaves a maximum on a plateau", {
  y <- c(16.03, 13.91, 10.93, 17.85, 15.36, 19.76)
  x <- profile_lik(scaled_regression(y, saturating), ~ A * k, demand_start, lower = 0)
  expect_true(tidy(x)$flat)
  at <- profile_at(x, c(2, tidy(x)$conf.low, 30, -1))
  expect_close((at$par.A * at$par.k)[1:3], at$value[1:3])
  expect_close(at$deviance[c(2, 4)], c(chisq, Inf))
})

test_that("from far out on a ridge, the path comes back in", {
  for (seed in c(28, 92, 225, 3011)) {
    y <- demand(seed)
    profile <- function(q) {
      highest(function(k) normal_loglik(sum((y - q / k * saturating(k))^2), 6, 0), 1e-10, 100)
    }
    rate <- coef(lm(y ~ 0 + BOD$Time))[[1]]
    for (start in list(demand_start, c(A = rate * 1e10, k = 1e-10, s = 2))) {
      x <- profile_lik(scaled_regression(y, saturating), ~ A * k, start, lower = 0)
      expect_profile(x, profile, seq(0.5, 6, by = 0.5))
    }
  }
})

test_that("a plateau may hide a higher branch, or last up to a bound", {
  y <- demand(18)
  x <- profile_lik(scaled_regression(y, saturating), ~A, demand_start, lower = 0)
  profile <- function(q) {
    highest(function(k) normal_loglik(sum((y - q * saturating(k))^2), 6, 0), 1e-3, 100)
  }
  expect_profile(x, profile, 14:21)
  x <- profile_lik(scaled_regression(demand(213), saturating), ~k, demand_start, lower = 0)
  expect_set(x, c(0, Inf), "bi")
  expect_gt(max(as.data.frame(x)$value), 1)
})

test_that("a long step into cancellation is taken back", {
  y <- c(3.1, 5.2, 9.4, 11.5, 14.6, 19.9)
  loglik <- scaled_regression(y, function(k) 1 - exp(-k * BOD$Time))
  profile <- function(k) concentrated(y, saturating(k))
  top <- highest(profile, 1e-4, 1)
  end <- root_of(function(k) 2 * (top - profile(k)) - chisq, 0.02, 2)
  in_logs <- function(p) loglik(exp(p))
  first <- profile_lik(in_logs, ~ exp(k), c(A = 3, k = -1, s = 0))
  expect_both(in_logs, ~ exp(k), c(0, end), "bc", coef(first), tolerance = 1e-4)
})

test_that("a value many decades below the estimate is met", {
  counts <- data.frame(group = gl(2, 4), y = c(3, 5, 2, 4, 0, 0, 0, 0))
  x <- profile_lik(glm(y ~ group, poisson, counts), ~ exp(-group2))
  ratios <- 10^(0:4)
  expect_close(profile_at(x, ratios)$deviance, 28 * log1p(1 / ratios), 1e-4)
  for (ratio in ratios) expect_close(exp(-profile_at(x, ratio)$par.group2), ratio)
})
