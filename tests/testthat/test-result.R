x <- profile_lik(normals(1:2), list("a", total = ~ a + b), ab, lower = -20)

test_that("the tables have the stated columns", {
  expect_named(tidy(x), c(
    "term", "estimate", "units", "conf.low", "conf.high", "low.status", "high.status",
    "low.active", "high.active", "boundary", "flat", "calibration", "std.error"
  ))
  counts <- c("evaluations", "quantity.evaluations", "compiled")
  expect_named(glance(x), c("logLik", "nobs", "df", "method", "converged", counts))
  curve <- c("term", "value", "loglik", "deviance", "converged", "par.a", "par.b")
  expect_named(as.data.frame(x), curve)
  expect_named(profile_at(x, 1, "a"), c(curve, "p.value", "inside"))
  expect_named(as.data.frame(update(x, control = ends_only)), curve)
  expect_named(profile_checks(x), c("term", "check", "ok", "detail"))
})

test_that("the curve holds the estimate and the ends, and runs past them", {
  curve <- subset(as.data.frame(x), term == "total")
  expect_true(all(confint(x, "total") %in% curve$value))
  expect_equal(curve$deviance, (curve$value - 3)^2 / 2, tolerance = 1e-8)
  expect_identical(min(curve$deviance), 0)
  expect_gt(min(curve$deviance[c(1, nrow(curve))]), chisq + 1)
})

test_that("confint() solves another level afresh", {
  expect_identical(dimnames(confint(x)), list(c("a", "total"), c("2.5 %", "97.5 %")))
  expect_close(confint(x, 2, 0.9999), 3 + sqrt(2) * qnorm(c(5e-5, 1 - 5e-5)))
  expect_error(confint(x, "k"), "no term", class = "proflik_error")
})

test_that("coef(), logLik() and loglik_at()", {
  expect_equal(coef(x), c(a = 1, b = 2), tolerance = 1e-8)
  expect_equal(AIC(x), 4)
  expect_equal(loglik_at(x, c(b = 0, a = 0)), -2.5)
  expect_equal(loglik_at(x, data.frame(a = 2:3)), c(-0.5, -2))
  expect_error(loglik_at(x, c(a = -21)), "outside the bounds", class = "proflik_error")
  expect_error(loglik_at(x, c(k = 1)), "named among", class = "proflik_error")
})

test_that("profile_at() tests values, however far out", {
  at <- profile_at(x, c(5, 1000, -39, -41, confint(x, "total")), "total")
  expect_close(at$deviance, c(2, 997^2 / 2, 20^2 + 22^2 - 2, Inf, chisq, chisq))
  expect_equal(at$p.value, pchisq(at$deviance, 1, lower.tail = FALSE), tolerance = 1e-9)
  expect_identical(at$inside, c(TRUE, FALSE, FALSE, FALSE, TRUE, TRUE))
  expect_error(profile_at(x, 1), "must pick one", class = "proflik_error")
})

test_that("a result does not change with the workspace", {
  centre <- 1
  dose <- 2
  result <- profile_lik(function(p) -(p[[1]] - centre)^2 / 2, ~ dose * a, c(a = 0))
  centre <- dose <- 100
  expect_close(profile_at(result, 4)$deviance, 1)
})

test_that("a function that has changed behind the result's back is refused", {
  withr::local_options(centre = 1)
  result <- profile_lik(function(p) -(p[[1]] - getOption("centre"))^2, ~a, c(a = 0))
  options(centre = 5)
  expect_error(profile_at(result, 4), class = "proflik_error_stale_fit")
})

test_that("update() changes, adds and drops arguments", {
  expect_close(confint(update(x, level = 0.5), "a"), 1 + qnorm(c(0.25, 0.75)))
  expect_identical(tidy(update(x, ~ a - b))$term, "a - b")
  expect_identical(tidy(update(x, quantity = NULL, units = NULL))$term, c("a", "b"))
})

test_that("many traits at once give what each gives in a result of its own", {
  y <- withr::with_seed(3, matrix(rnorm(160) + rep(rnorm(40), each = 4), 40))
  y[1:5, 3] <- NA
  relatives <- kronecker(diag(10), (diag(4) + 1) / 2)
  profile <- function(y) pedigree_profile(y, K = relatives, quantity = c("h2", "genetic"))
  together <- profile(y)
  picked <- c(4, 1, 3)
  alone <- lapply(picked, function(trait) profile(y[, trait]))
  expect_same <- function(ask) {
    expect_equal(
      ask(together, trait = picked)[-1], do.call(rbind, lapply(alone, ask)), tolerance = 1e-5
    )
  }
  expect_same(function(x, ...) profile_at(x, c(0, 0.4), "h2", ...))
  expect_same(profile_compare)
  points <- cbind(genetic = c(0.2, 1))
  expect_close(loglik_at(together, points, picked), sapply(alone, loglik_at, points))
})
