# A likelihood that sees the parameters only through `seen`, which is 1 to within 0.1.
through <- function(seen, start, ...) {
  loglik <- function(p) -sum((eval(seen[[2L]], as.list(p)) - 1)^2) * 50
  profile_lik(loglik, names(start)[[1L]], start, ..., control = ends_only)
}

combinations_of <- function(...) profile_identifiable(through(...))$combination

test_that("an oral dose determines CL/F and V/F, in whatever order the parameters come", {
  start <- c(F = 0.8, CL = 0.03, V = 0.4, ka = 1.5, s = 1)
  formula <- conc ~ dnorm(4 * .par[["F"]] / V * absorbed(ka, CL / V, time), s)
  fit <- function(quantity, start, lower = 1e-3) {
    profile_lik(formula, quantity, start, lower, c(F = 1), data = one_subject)
  }
  x <- fit("CL", start)
  expect_match(printed(x), "profile_identifiable()", fixed = TRUE)
  found <- profile_identifiable(x)
  expect_identical(found$combination, c("CL/F", "V/F", "V/F"))
  expect_identical(found$parameters, c("CL,F", "V,F", "V,F"))
  known <- fit(c("CL", "V"), replace(start, "F", 1), replace(0 * start + 1e-3, "F", 1))
  ends <- c("conf.low", "conf.high")
  expect_close(found[ends], tidy(known)[ends])
  expect_setequal(profile_identifiable(fit("ka", rev(start), 0))$combination, c("CL/F", "V/F"))
})

test_that("products, powers and several ridges are named", {
  three <- c(a = 1, b = 2, c = 0.5)
  found <- profile_identifiable(through(~ a * b * c, three, lower = 0))
  expect_identical(found$combination, "a * b * c")
  expect_close(found[c("estimate", "conf.low", "conf.high")], 1 + c(0, -z, z) / 10)
  expect_identical(combinations_of(~ c(a / b^2, c), three, lower = 0), "a/b^2")
  expect_identical(combinations_of(~ c(a * sqrt(b), c), three, lower = 0), "a^2 * b")
  expect_identical(combinations_of(~ a * b^0.75 / c, three, lower = 0), "a * b^0.75/c")
  expect_identical(combinations_of(~ -a * b, c(a = -1, b = 2)), "a * b")
  expect_identical(combinations_of(~ c(a * b, c / d), c(three, d = 1), 0), c("a * b", "c/d"))
  expect_identical(combinations_of(~ a / b, three[1:2], lower = c(0, 1.9), upper = c(9, 2)), "a/b")
})

test_that("sums are named where products fail", {
  expect_identical(combinations_of(~ a + b, ab, lower = 0), "a + b")
  expect_identical(combinations_of(~ exp(a - b), ab), "a - b")
  expect_identical(combinations_of(~ a + 2.54 * b, ab), "a + 2.54 * b")
})

test_that("nothing is named without a ridge, or on one of another form", {
  none <- profile_identifiable(through(~ c(a, b), ab))
  expect_identical(dim(none), c(0L, 7L))
  expect_identical(combinations_of(~a, ab), character())
  expect_identical(combinations_of(~ a + b + b^3, ab, 0), character())
  expect_refusal(profile_identifiable(four_siblings()), "argument", "pedigree model")
})

test_that("a ratio survives where both its parameters run to infinity", {
  conc <- 1:8
  rate <- 2 * conc + 0.02 * conc^2 + c(0.3, -0.2, 0.1, -0.4, 0.2, 0.1, -0.3, 0.2)
  x <- profile_lik(rate ~ dnorm(top * conc / (K + conc), s), "K", c(top = 20, K = 9, s = 1), 0)
  found <- profile_identifiable(x)
  expect_identical(found$combination, "top/K")
  expect_close(found$estimate, coef(lm(rate ~ 0 + conc)), 1e-4)
})

test_that("a combination's text is a quantity, and other text is never run", {
  start <- c(`a 1` = 1, b = 2)
  text <- combinations_of(~ `a 1` / b, start, lower = 0)
  x <- profile_lik(normals(c(10, 5), 0.1), text, start)
  expect_close(tidy(x)$estimate, 2)
  for (text in c("stop('run')", "b + pi", "b + (b <- 1)", "1 + 1", "b +", "(b)(b)")) {
    expect_refusal(profile_lik(normals(1), text, start), "quantity", "does not have")
  }
})

test_that("a ridge is found through noise", {
  rough <- function(p) -log(p[["a"]] / p[["b"]])^2 * 50 + 2e-5 * sin(20 * log(p[["b"]]))
  x <- profile_lik(rough, "a", ab, 0.01, 10, control = ends_only)
  expect_identical(profile_identifiable(x)$combination, "a/b")
})
