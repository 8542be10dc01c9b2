wells <- function(depth) function(p) -depth * (p[[1]]^2 - 1)^2 - p[[2]]^2 / 2

oral <- function(subject) {
  data <- Theoph[Theoph$Subject == subject, ]
  function(p) {
    shape <- (exp(-p[[2]] * data$Time) - exp(-p[[1]] * data$Time)) / (1 - p[[2]] / p[[1]])
    sum(dnorm(data$conc, data$Dose / p[[3]] * shape, p[[4]], log = TRUE))
  }
}
oral_start <- c(ka = 1, ke = 0.1, V = 0.5, s = 1)

test_that("two optima give two pieces, or one when the hump between them is low", {
  for (depth in c(5, 1.95)) {
    ends <- sqrt(1 + c(-z, z) / sqrt(2 * depth))
    expect_set(profile_lik(wells(depth), ~a, 0 * ab), c(-rev(ends), ends), "cccc")
  }
  expect_both(wells(1.5), ~a, c(-1, 1) * sqrt(1 + z / sqrt(3)), "cc")
})

test_that("each piece has its own stretch of curve, and fresh fits find it", {
  x <- profile_lik(wells(5), ~a, ab)
  curve <- as.data.frame(x)
  expect_equal(curve$deviance, 10 * (curve$value^2 - 1)^2, tolerance = 1e-7)
  expect_true(all(table(sign(curve$value[curve$deviance < chisq])) > 8))
  expect_identical(profile_at(x, c(-1, 0, 1))$inside, c(TRUE, FALSE, TRUE))
})

test_that("a better optimum met on the way is adopted, also by the local search", {
  tilted <- function(p) wells(0.8)(p) - 0.3 * p[[1]]
  top <- optimize(function(a) tilted(c(a, 0)), c(-2, 0), maximum = TRUE, tol = 1e-10)
  excess <- function(a) 2 * (top$objective - tilted(c(a, 0))) - chisq
  x <- profile_lik(tilted, ~a, c(a = 1, b = 0), control = profile_control(starts = 1))
  expect_close(c(tidy(x)$estimate, logLik(x)), unlist(top))
  expect_set(x, c(root_of(excess, -3, -1), root_of(excess, 1, 3)), "cc")
})

test_that("absorption and elimination swap for every subject, however the model is written", {
  for (subject in c(2, 7, 9, 11)) {
    loglik <- oral(subject)
    local <- profile_lik(loglik, ~ log(2) / c(ka, ke), oral_start, 0, control = ends_only)
    status <- if (subject == 9) "bccc" else "cccc"
    expect_set(profile_lik(loglik, ~ log(2) / ke, oral_start, 0), ends_of(local), status)
    in_logs <- profile_lik(function(p) loglik(exp(p)), ~ log(2) / exp(ke), log(oral_start))
    expect_set(in_logs, ends_of(local), status)
  }
})

test_that("an optimum where the quantity is infinite still adds its piece", {
  dose <- 0.0205 * 2^(0:7)
  y <- c(1.1, -0.05, 0.89, 0.72, -0.62, -2.44, 0.53, 1.73)
  loglik <- function(p) sum(dnorm(y, p[[1]] * dose / (p[[2]] + dose), p[[3]], log = TRUE))
  x <- profile_lik(loglik, ~ V / K, c(V = 1.7, K = 0.25, s = 1), 0)
  expect_lt(2 * (logLik(x) - logLik(lm(y ~ 1))), chisq)
  expect_set(x, c(0, Inf), "bi")
})

test_that("a path that starts at infinity on a ridge comes back from there", {
  y <- c(2.4, 6.3, 8.1, 14.9, 14.2, 24.5)
  loglik <- function(p) sum(dnorm(y, -p[[1]] * expm1(-p[[2]] * BOD$Time), p[[3]], log = TRUE))
  at_rate <- function(rate) {
    squares <- function(k) sum((y + rate / k * expm1(-k * BOD$Time))^2)
    optimize(squares, c(1e-12, 2), tol = 1e-12)$objective
  }
  excess <- function(rate) 6 * log(at_rate(rate) / deviance(lm(y ~ 0 + BOD$Time))) - chisq
  ends <- c(root_of(excess, 1, 3.2), root_of(excess, 3.3, 9))
  expect_both(loglik, ~ a * k, ends, "cc", c(a = 20, k = 0.3, s = 1), 0)
})

test_that("terms of three parameters can change places, and a width its sign", {
  time <- 1:40
  peaks <- function(p) {
    p[[1]] * exp(-((time - p[[2]]) / p[[3]])^2) + p[[4]] * exp(-((time - p[[5]]) / p[[6]])^2)
  }
  start <- c(h1 = 5, m1 = 10, w1 = 3, h2 = 8, m2 = 30, w2 = 2)
  y <- peaks(start) + withr::with_seed(1, rnorm(40, 0, 0.1))
  loglik <- function(p) -sum((y - peaks(p))^2) / 0.02
  local <- ends_of(profile_lik(loglik, c("w2", "w1"), start, control = ends_only))
  expect_set(profile_lik(loglik, "w1", start), c(-rev(local), local), "cccccccc")
})
