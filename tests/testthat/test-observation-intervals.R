# Responses that are known only to an interval, or that could be seen only within limits.

test_that("intervals, open ends and points give survreg()'s sets", {
  skip_if_not_installed("survival")
  withr::local_seed(2)
  time <- rweibull(60L, 1.5, 4)
  seen <- data.frame(left = floor(time), right = ceiling(time))
  seen[1:10, ] <- time[1:10]
  seen$right[seen$left >= 6] <- NA
  seen$left[seen$left == 0] <- NA
  x <- expect_same_both_ways(
    interval(left, right) ~ dweibull(shape, size),
    list(~ log(size), ~ -log(shape)), c(shape = 1, size = 3), 0, data = seen
  )
  fit <- survival::survreg(survival::Surv(left, right, type = "interval2") ~ 1, seen)
  expect_close(x$fits$loglik, c(logLik(fit)), 1e-9)
  expect_close(ends_of(x), ends_of(profile_lik(fit)))
  expect_summary_says(x, "censored to an interval")
  expect_refusal(simulate(x), "argument", "interval")
})

test_that("an interval of counts holds both ends, and one far in a tail keeps its digits", {
  counts <- list(from = c(0, 2, 3, 5), to = c(1, 4, 3, NA))
  expected <- log(c(ppois(1, 2), sum(dpois(2:4, 2)), dpois(3, 2), ppois(4, 2, FALSE)))
  expect_loglik(interval(from, to) ~ dpois(m), c(m = 2), counts, sum(expected), "density")
  far <- likelihood_for(
    interval(from, to) ~ dnorm(m), c(m = 0), list(from = c(50, -60), to = c(60, -50))
  )
  expect_close(far$loglik(c(m = 0)), 2 * pnorm(-50, log.p = TRUE), 1e-12)
})

test_that("truncation divides by the chance of being seen, also with censoring", {
  litters <- list(y = c(1, 1, 2, 1, 3, 2, 1, 4))
  x <- expect_same_both_ways(truncated(y, lower = 1) ~ dpois(m), NULL, c(m = 1), 0, data = litters)
  by_hand <- function(p) sum(dpois(litters$y, p[["m"]], log = TRUE) - log1p(-exp(-p[["m"]])))
  expect_close(ends_of(x), ends_of(profile_lik(by_hand, start = c(m = 1), lower = 1e-3)))
  draws <- unlist(simulate(x, 500, seed = 1))
  expect_gte(min(draws), 1)
  expect_close(mean(draws), mean(litters$y), 0.04)
  lives <- data.frame(entry = c(0, 1, 2, 2), exit = c(3, 2, 6, 4), end = 5)
  expect_loglik(
    truncated(above(exit, end), entry) ~ dexp(rate),
    c(rate = 0.4), lives,
    3 * log(0.4) - 0.4 * sum(pmin(lives$exit, 5) - lives$entry),
    "density"
  )
  window <- log(c(pnorm(0) - pnorm(-1), dnorm(1)) / (pnorm(2) - pnorm(-1)))
  expect_loglik(
    below(truncated(y, -1, 2), 0) ~ dnorm(m - 1),
    c(m = 1), list(y = c(-0.5, 1)), sum(window), "density"
  )
})

test_that("ends in the wrong order, or a value outside its limits, are refused by row", {
  fit <- function(formula) {
    profile_lik(formula, NULL, c(m = 1), data = list(a = c(1, 5), b = c(2, 3)))
  }
  expect_refusal(fit(interval(a, b) ~ dnorm(m)), "data", "row 2")
  expect_refusal(
    fit(truncated(a, upper = b) ~ dnorm(m)), "data", "outside its limits of truncation in row 2"
  )
  expect_refusal(fit(truncated(a) ~ dnorm(m)), "formula", "`lower`, `upper` or both")
})
