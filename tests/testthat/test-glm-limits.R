# Fits whose mean reaches a limit of the link, against brute force.

test_that("risk differences are right", {
  expect_tables_right("identity")
})

rising <- data.frame(x = 0:7, y = c(0, 0, 1, 3, 2, 6, 5, 9), background = 0, w = 1)

# The profile of the slope, for a linear predictor that must be at least 0 in every row.
slope_profile <- function(rows, loglik) {
  function(slope) {
    eta <- slope * rows$x + rows$background
    greatest(function(level) loglik(pmax(level + eta, 0)), -min(eta), 30 - min(eta))
  }
}
counts_loglik <- function(rows, mean = identity) {
  used <- rows$w > 0
  function(eta) sum(rows$w[used] * dpois(rows$y[used], mean(eta[used]), log = TRUE))
}
line_fit <- function(family, rows) {
  quiet_glm(y ~ x + offset(background), family, rows, weights = rows$w, start = c(3, 0.1))
}

test_that("a Poisson mean stops at 0, with offsets, weights and rows of no weight", {
  variants <- list(
    rising, transform(rising, x = x + 100), transform(rising, x = -x, w = 1:2),
    transform(rising, background = c(0.9, 0, 0.2, 0.1)),
    rbind(rising, data.frame(x = -1, y = 4, background = 0, w = 0))
  )
  for (rows in variants) {
    right <- brute_ends(slope_profile(rows, counts_loglik(rows)), c(-4, 4))
    expect_close(ends_for(line_fit(poisson("identity"), rows), "x"), right)
  }
})

test_that("so does the root of a mean", {
  rows <- transform(rising, y = c(0, 0, 0, 0, 1, 6, 12, 22))
  right <- brute_ends(slope_profile(rows, counts_loglik(rows, function(eta) eta^2)), c(0, 3))
  expect_close(ends_for(line_fit(poisson("sqrt"), rows), "x"), right)
})

test_that("an estimate on a limit is on the boundary, and an end there is a bound", {
  x <- profile_lik(line_fit(poisson("identity"), rising), "(Intercept)")
  profile <- function(level) {
    greatest(function(slope) counts_loglik(rising)(level + slope * rising$x), 0, 5)
  }
  expect_set(x, brute_ends(profile, c(0, 5)), "bc")
  expect_true(tidy(x)$boundary)
  expect_close(logLik(x), profile(0), 1e-9)
  expect_close(profile_at(x, c(-0.1, 0.4))$deviance, c(Inf, 2 * (profile(0) - profile(0.4))))
})

test_that("a family with an estimated dispersion has the same limit", {
  skip_if_not_installed("MASS")
  spread_loglik <- function(mu) sum(dnbinom(rising$y, 5, mu = mu, log = TRUE))
  logliks <- list(counts_loglik(rising), spread_loglik)
  families <- list(quasipoisson("identity"), MASS::negative.binomial(5, "identity"))
  for (index in 1:2) {
    fit <- line_fit(families[[index]], rising)
    cutoff <- qf(0.95, 1, 6) * sum(residuals(fit, "pearson")^2) / 6
    right <- brute_ends(slope_profile(rising, logliks[[index]]), c(0, 4), cutoff = cutoff)
    expect_close(ends_for(fit, "x"), right)
  }
})

test_that("so has a link of the user's own", {
  halved <- structure(class = "link-glm", list(
    name = "halved", linkfun = function(mu) 2 * mu, linkinv = function(eta) eta / 2,
    mu.eta = function(eta) rep(0.5, length(eta)), valideta = function(eta) TRUE
  ))
  right <- brute_ends(slope_profile(rising, counts_loglik(rising)), c(0, 4))
  expect_close(ends_for(line_fit(poisson(halved), rising), "x"), 2 * right)
})

test_that("a user's bound and a limit can hold together", {
  profile <- function(level) {
    greatest(function(slope) counts_loglik(rising)(level + slope * rising$x), 0, 0.5)
  }
  x <- profile_lik(line_fit(poisson("identity"), rising), "(Intercept)", upper = c(x = 0.5))
  expect_set(x, brute_ends(profile, c(0, 5)), "bc")
})

test_that("a trend in risk can reach both limits, and a relative risk its upper one", {
  doses <- data.frame(x = 0:3, dead = c(0, 2, 5, 6))
  loglik <- function(p) sum(dbinom(doses$dead, 6, pmin(pmax(p, 0), 1), log = TRUE))
  fit <- function(link, level) {
    quiet_glm(cbind(dead, 6 - dead) ~ x, binomial(link), doses, start = c(level, 0))
  }
  additive <- function(slope) greatest(function(a) loglik(a + slope * doses$x), 0, 1 - 3 * slope)
  expect_set(profile_lik(fit("identity", 0.5), "x"), brute_ends(additive, c(0, 1 / 3)), "cb")
  relative <- function(slope) greatest(function(a) loglik(exp(a + slope * (doses$x - 3))), -9, 0)
  expect_close(ends_for(fit("log", -1), "x"), brute_ends(relative, c(0, 3)))
})

test_that("more limits than coefficients can meet at the estimate", {
  cells <- data.frame(a = c(0, 1, 0, 1), b = c(0, 0, 1, 1), y = 0)
  fit <- quiet_glm(y ~ a + b, poisson("identity"), cells, start = c(1, 0, 0), maxit = 1)
  # Two cells have the mean |a|, and the other two have 0.
  expect_set(profile_lik(fit, "a"), c(-1, 1) * chisq / 4, "cc")
})

test_that("a function of the coefficients is right on a limit", {
  table <- list(y0 = 0, n0 = 10, y1 = 3, n1 = 10)
  fit <- table_fit(table, "identity")
  difference <- unlist(right_table_sets(table, "identity")[2L, c("conf.low", "conf.high")])
  expect_close(ends_for(fit, list(to_treat = ~ 1 / arm)), rev(1 / difference))
  ratio <- exp(right_table_sets(list(y0 = 3, n0 = 10, y1 = 0, n1 = 10), "log")$conf.high[[2L]])
  expect_set(profile_lik(fit, ~ `(Intercept)` / (`(Intercept)` + arm)), c(0, ratio), "bc")
})

test_that("the bootstrap refits data that are drawn on a limit", {
  x <- profile_lik(table_fit(list(y0 = 0, n0 = 30, y1 = 9, n1 = 30), "identity"), "arm")
  withr::local_seed(1)
  calibrated <- profile_calibrate(x, 200)
  expect_equal(calibrated$reference$failed, 0)
  expect_close(confint(calibrated), confint(x), 0.25)
})
