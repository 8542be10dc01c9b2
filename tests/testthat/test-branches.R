# Profiles on which the other parameters have more than one optimum, against brute force.

decades <- function(from, to, count = 30L) exp(seq(log(from), log(to), length.out = count))

test_that("a Hill slope at its bound may pass over the ends and the curve", {
  dose <- 10^seq(-2, 2, by = 0.5)
  hill <- function(p) 1 / (1 + (p[[1]] / dose)^p[[2]])
  for (seed in 34:39) {
    y <- withr::with_seed(seed, {
      5 * hill(exp(rnorm(2, 0, c(2, 0.4)))) + rnorm(9, 0, exp(runif(1, -2, 0)))
    })
    x <- profile_lik(
      scaled_regression(y, hill), ~half, c(top = 4, half = 1, slope = 1, s = 1),
      lower = c(0, 1e-4, 0.1, 0), upper = c(Inf, 1e4, 10, Inf)
    )
    profile <- function(q) highest(function(slope) concentrated(y, hill(c(q, slope))), 0.1, 10)
    expect_profile(x, profile, decades(2e-4, 5e3))
    values <- c(1.14, 2.85)
    expect_equal(profile_at(x, values)$loglik, vapply(values, profile, 0), tolerance = 1e-5)
  }
})

test_that("the terms of a sum of exponentials can change places", {
  time <- c(0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12)
  decays <- function(rates) exp(-outer(time, rates))
  y <- withr::with_seed(4, {
    fast <- exp(rnorm(1, 0.3, 0.5))
    heights <- c(2, exp(rnorm(1, -0.5, 0.5)))
    drop(decays(c(fast, 0.2)) %*% heights) + rnorm(10, 0, exp(runif(1, -4.5, -2.5)))
  })
  loglik <- function(p) sum(dnorm(y, decays(p[c(2, 4)]) %*% p[c(1, 3)], p[[5]], log = TRUE))
  x <- profile_lik(
    loglik, ~ log(2) / b, c(A = 1, a = 2, B = 0.5, b = 0.1, s = 0.1),
    lower = c(0, 1e-3, 0, 1e-3, 1e-4), upper = c(Inf, 30, Inf, 30, Inf)
  )
  profile <- function(q) highest(function(a) concentrated(y, decays(c(a, log(2) / q))), 1e-3, 30)
  expect_identical(nrow(tidy(x)), 2L)
  expect_profile(x, profile, decades(0.03, 600))
})

test_that("every peak within the range of a frequency is found", {
  for (seed in c(55, 62, 345, 372)) {
    withr::local_seed(seed)
    time <- sort(runif(14, 0, 10))
    y <- sin(runif(1, 1, 3) * time + 1) + rnorm(14, 0, runif(1, 0.3, 0.9))
    waves <- function(w) cbind(sin(w * time), cos(w * time))
    x <- profile_lik(
      function(p) sum(dnorm(y, waves(p[[3]]) %*% p[1:2], p[[4]], log = TRUE)), ~w,
      c(a = 0.5, b = 0.5, w = 1.5, s = 1), lower = c(w = 0.3, s = 0), upper = c(w = 5)
    )
    profile <- function(w) normal_loglik(sum(.lm.fit(waves(w), y)$residuals^2), 14, 0)
    expect_profile(x, profile, seq(0.31, 4.99, by = 0.02))
  }
})

test_that("a second split of the other variances may pass over the end of h2", {
  herd <- withr::with_seed(249, {
    runif(6)
    simulate_pedigree(20, list(genetic = 5, pen = 0, residual = 1), groups = 3)
  })
  records <- herd$records
  x <- pedigree_profile(y ~ sex + (1 | pen), records, herd$pedigree, quantity = "h2")
  related <- relationship_matrix(herd$pedigree)[records$id, records$id]
  loglik <- function(h2, odds) {
    rest <- (odds * outer(records$pen, records$pen, "==") + diag(20)) / (1 + odds)
    at <- function(total) {
      dense_fit(records$y, model.matrix(~sex, records), total * (h2 * related + (1 - h2) * rest))
    }
    optimize(function(total) at(total)$loglik, c(0.1, 100), maximum = TRUE)$objective
  }
  best <- highest(function(odds) loglik(tidy(x)$conf.low, odds), 1e-7, 1e3)
  expect_equal(2 * (c(logLik(x)) - best), chisq, tolerance = 1e-4)
})

test_that("a gap that one long step passes over is found without a curve", {
  peak <- function(p) exp(-(1:14 - p[[1]])^2 / 2 / p[[2]]^2)
  y <- withr::with_seed(1013, {
    2 * peak(c(runif(1, 4, 10), exp(rnorm(1, 0.4, 0.4)))) + rnorm(14, 0, runif(1, 0.2, 0.7))
  })
  x <- profile_lik(
    scaled_regression(y, peak), ~w, c(A = 2.866, centre = 6.429, w = 0.5, s = 0.6525),
    lower = c(0, 1, 0.5, 0), upper = c(Inf, 14, 20, Inf), control = profile_control(points = 0)
  )
  profile <- function(w) highest(function(centre) concentrated(y, peak(c(centre, w))), 1, 14)
  excess <- function(w) 2 * (profile(0.5) - profile(w)) - chisq
  ends <- mapply(root_of, list(excess), c(1, 2, 6), c(1.7, 5, 10))
  expect_set(x, c(0.5, ends), "bccc", 1e-4)
})
