bowl <- normals(1:2)

test_that("a quantity is a formula, a function, a name or a list of them", {
  dose <- 10
  x <- profile_lik(bowl, list("a", ~ dose * b, total = sum), ab, units = c(total = "mg"))
  expect_identical(tidy(x)$term, c("a", "dose * b", "total"))
  expect_identical(tidy(x)$units, c(NA, NA, "mg"))
  expect_close(ends_of(x), c(1 + c(-z, z), 10 * (2 + c(-z, z)), 3 + sqrt(2) * c(-z, z)))
  expect_identical(tidy(profile_lik(bowl, start = ab))$term, c("a", "b"))
  expect_identical(
    tidy(profile_lik(bowl, start = ab, lower = c(b = 0.2), upper = c(b = 0.2)))$term, "a"
  )
})

test_that("a parameter may share its name with a function, and its name is never code", {
  start <- c(c = 1, `stop("no") %s` = 1)
  x <- profile_lik(bowl, list(~ sum(c(c, c)), names(start)[[2]]), start)
  expect_close(ends_of(x), c(2 + 2 * c(-z, z), 2 + c(-z, z)))
})

test_that("a formula may use other objects' elements", {
  settings <- list(dose = 10)
  expect_set(profile_lik(bowl, ~ settings$dose * a, ab), 10 * (1 + c(-z, z)), "cc")
})

test_that("a vector gives a pointwise band", {
  times <- c(`0` = 0, `1` = 1, `2.5` = 2.5)
  band <- tidy(profile_lik(bowl, list(line = ~ a + b * times), ab))
  expect_identical(band$term, c("line[0]", "line[1]", "line[2.5]"))
  expect_close(band$conf.high, 1 + 2 * times + z * sqrt(1 + times^2))
})

test_that("bounds are matched by name, and data are passed on", {
  loglik <- function(p, data) sum(dnorm(data$y, p[["mean"]], p[["sd"]], log = TRUE))
  data <- data.frame(y = c(1, 2, 4, 5))
  x <- profile_lik(loglik, "mean", c(mean = 0, sd = 1), c(sd = 0), data = data)
  expect_set(x, 3 + c(-1, 1) * sqrt(2.5 * expm1(chisq / 4)), "cc")
  expect_identical(nobs(x), 4L)
})

test_that("level, cutoff and at", {
  expect_close(ends_of(profile_lik(bowl, ~a, ab, level = 0.5)), 1 + qnorm(c(0.25, 0.75)))
  x <- profile_lik(bowl, ~a, ab, lower = -5, cutoff = 9, at = c(3, 0.5, -6))
  expect_set(x, c(-2, 4), "cc")
  expect_identical(tidy(x)$calibration, "user")
  expect_identical(as.data.frame(x)$value, c(-6, 0.5, 3))
  expect_close(as.data.frame(x)$deviance, c(Inf, 0.25, 4))
})

test_that("with a gradient, 100 parameters are routine", {
  withr::local_seed(1)
  design <- cbind(1, matrix(rnorm(1000 * 99), 1000))
  y <- drop(design %*% rnorm(100)) + rnorm(1000)
  start <- setNames(numeric(100), paste0("b", 1:100))
  x <- profile_lik(
    function(p) -sum((y - design %*% p)^2) / 2, function(p) exp(sum(p) / 10), start,
    gradient = function(p) drop(crossprod(design, y - design %*% p))
  )
  centre <- sum(qr.solve(design, y))
  expect_set(x, exp((centre + c(-z, z) * sqrt(sum(solve(crossprod(design))))) / 10), "cc")
  expect_lt(glance(x)$evaluations, 10000)
})

test_that("a gradient is matched by name, and refused if it is wrong", {
  swapped <- function(p) c(b = 2 - p[["b"]], a = 1 - p[["a"]])
  expect_set(profile_lik(bowl, ~a, ab, gradient = swapped), 1 + c(-z, z), "cc")
  expect_error(
    profile_lik(bowl, ~a, ab, gradient = function(p) p - 1:2), "Element 1",
    class = "proflik_error_gradient"
  )
})

test_that("a model solved by deSolve at its default tolerances", {
  skip_if_not_installed("deSolve")
  times <- c(0, 1, 2, 4, 8, 12)
  y <- c(9.6, 7.9, 5.3, 3.2, 0.7, 0.4)
  loglik <- function(curve) function(p) sum(dnorm(y, curve(p), 0.3, log = TRUE))
  solved <- function(p) deSolve::ode(p[["a"]], times, function(t, x, k) list(-k * x), p[["k"]])[, 2]
  exact <- function(p) p[["a"]] * exp(-p[["k"]] * times)
  area <- function(curve) {
    profile_lik(loglik(curve), ~ a / k, c(a = 5, k = 0.1), 1e-3, 100, control = ends_only)
  }
  expect_set(area(solved), ends_of(area(exact)), "cc", 1e-4)
})

test_that("bad arguments get a classed error that names the cause", {
  refuses <- function(code, pattern, kind) {
    expect_error(code, pattern, class = paste0("proflik_error_", kind))
  }
  refuses(profile_lik(bowl), "`start` is needed", "start")
  refuses(profile_lik(function(p) NaN, start = ab), "not finite at the start, a = 0.3", "start")
  refuses(profile_lik(bowl, start = c(a = 1, b = NA)), "not finite for `b`", "start")
  refuses(profile_lik(bowl, start = c(a = 1, a = 2)), "its own name", "start")
  refuses(profile_lik(bowl, start = ab, lower = 0.25), "outside the bounds for `b`", "start")
  refuses(profile_lik(bowl, start = ab, lower = 1, upper = 0), "above `upper`", "start")
  refuses(profile_lik(bowl, start = ab, lower = 1:3), "3 values for 2", "argument")
  refuses(profile_lik(bowl, start = ab, upper = c(k = 1)), "\"k\"", "argument")
  refuses(profile_lik(bowl, start = seq_len(1001)), "limit is 1000", "limit")
  for (quantity in list("k9", ~k9, ~ a / k9, function(p) p[["k9"]])) {
    refuses(profile_lik(bowl, quantity, ab), "`k9`", "quantity")
  }
  refuses(profile_lik(bowl, ~ a / sigma, ab), "`sigma`", "quantity")
  refuses(profile_lik(bowl, function(p) p["k9"], ab), "not a number", "quantity")
  refuses(profile_lik(bowl, a ~ b, ab), "one-sided", "quantity")
  refuses(profile_lik(bowl, function(p) "a", ab), "must return", "quantity")
  refuses(profile_lik(bowl, c("a", "a"), ab), "repeat", "quantity")
  refuses(profile_lik(function(p) -p^2, start = ab), "length 2", "value")
  refuses(profile_lik(function(p) "1", start = ab), "one number", "value")
  refuses(profile_lik(bowl, start = ab, gradient = function(p) 1), "2 numbers", "value")
  refuses(profile_lik(bowl, start = ab, level = 95), "`level`", "argument")
  refuses(profile_lik(bowl, start = ab, cutoff = -1), "`cutoff`", "argument")
  refuses(profile_lik(bowl, start = ab, at = c(1, NA)), "`at`", "argument")
  refuses(profile_lik(bowl, start = ab, units = letters), "`units`", "argument")
  refuses(profile_lik(bowl, start = ab, control = list()), "profile_control", "argument")
  refuses(profile_control(strats = 1), "strats", "argument")
})
