enzyme <- function(...) nls(rate ~ Vm * conc / (K + conc), treated, c(Vm = 200, K = 0.1), ...)

# At a given K the model is linear, so its profile needs no optimiser.
interval_for_k <- function(weights = rep(1, 12)) {
  rss <- function(k) deviance(lm(rate ~ 0 + I(conc / (k + conc)), treated, weights = weights))
  best <- optimize(rss, c(0.01, 1), tol = 1e-12)
  df <- sum(weights > 0) - 2
  crossings(function(k) df * (rss(k) / best$objective - 1), best$minimum, 0.05, qf(0.95, 1, df))
}

test_that("an nls fit gives the F interval, however its model is written", {
  expect_close(ends_for(enzyme(), "K"), interval_for_k())
  expect_close(ends_for(nls(rate ~ SSmicmen(conc, Vm, K), treated), "K"), interval_for_k())
  indexed <- nls(rate ~ b[1] * conc / (b[2] + conc), treated, list(b = c(200, 0.1)))
  expect_close(ends_for(indexed, "b2"), interval_for_k())
  one_sided <- nls(~ rate - Vm * conc / (K + conc), treated, c(Vm = 200, K = 0.1))
  expect_close(ends_for(one_sided, "K"), interval_for_k())
  linear <- nls(rate ~ conc / (K + conc), treated, c(K = 0.1), algorithm = "plinear")
  expect_close(ends_for(linear, ~ .lin / K), ends_for(enzyme(), ~ Vm / K))
})

test_that("several linear coefficients of a plinear fit keep their order", {
  linear <- nls(rate ~ cbind(1, conc / (K + conc)), treated, c(K = 0.1), algorithm = "plinear")
  plain <- nls(rate ~ a + b * conc / (K + conc), treated, c(K = 0.1, a = 30, b = 190))
  expect_close(ends_for(linear), ends_for(plain))
})

test_that("weights, a subset and missing values count as in the fit", {
  w <- c(0, 1 / treated$rate[-1])
  padded <- transform(Puromycin, w = c(w, rep(1, 11)))
  padded <- rbind(padded, data.frame(conc = 1, rate = NA, state = "treated", w = 1))
  fit <- nls(
    rate ~ Vm * conc / (K + conc), padded, c(Vm = 200, K = 0.1),
    subset = state == "treated", weights = w
  )
  x <- profile_lik(fit, "K")
  expect_close(confint(x), interval_for_k(w))
  expect_close(logLik(x), logLik(fit), 1e-8)
  expect_equal(nobs(x), 11)
})

test_that("the bounds of a port fit hold, and the user's replace them", {
  fit <- enzyme(algorithm = "port", lower = c(0, 0.055))
  set <- tidy(profile_lik(fit, "K"))
  expect_close(set[c("conf.low", "conf.high")], c(0.055, interval_for_k()[[2]]))
  expect_equal(set$low.status, "bound")
  expect_close(ends_for(fit, "K", lower = c(K = 0)), interval_for_k())
})

test_that("the fit is left as it was, and later changes to the workspace do not reach the model", {
  half <- 1
  saturation <- function(conc, k) conc / (k * half + conc)
  fit <- nls(rate ~ Vm * saturation(conc, K), treated, c(Vm = 200, K = 0.1))
  before <- coef(fit)
  x <- profile_lik(fit, "K")
  expect_identical(coef(fit), before)
  half <- 2
  expect_error(profile_lik(fit), class = "proflik_error_stale_fit")
  rm(saturation, half)
  expect_close(profile_at(x, interval_for_k(), "K")$p.value, c(0.05, 0.05), 1e-4)
})

test_that("resampled residuals have the constrained variance, in proportion to the weights", {
  withr::local_seed(5)
  model <- as_lik_model(enzyme(weights = c(0, 1 / treated$rate[-1])))
  p <- c(Vm = 190, K = 0.07)
  height <- function(model) likelihood_of(model)$loglik(p)
  ratios <- replicate(1000, exp(2 * (height(model) - height(resample(model, p))) / 11))
  expect_gt(ks.test(11 * ratios, "pchisq", 11)$p.value, 0.01)
})

test_that("a class that extends nls is refused", {
  extended <- structure(enzyme(), class = c("penalised", "nls"))
  expect_refusal(profile_lik(extended), "argument", "penalised")
  skip_if_not_installed("robustbase")
  robust <- robustbase::nlrob(rate ~ Vm * conc / (K + conc), treated, c(Vm = 200, K = 0.1))
  expect_refusal(profile_lik(robust), "argument", "nlrob")
})
