one <- c(a = 0.5)

test_that("ridges are flat for their parameters and not for what they determine", {
  is_flat <- function(...) tidy(expect_both(...))$flat
  sum_is_1 <- function(p) -(sum(p) - 1)^2 / 2
  expect_true(is_flat(sum_is_1, ~a, c(-Inf, Inf), "ii"))
  expect_false(is_flat(sum_is_1, ~ a + b, 1 + c(-z, z), "cc"))
  product_is_2 <- function(p) -50 * (prod(p) - 2)^2
  expect_true(is_flat(product_is_2, ~a, c(0, Inf), "bi", lower = 0))
  expect_false(is_flat(product_is_2, ~ a * b, 2 + c(-z, z) / 10, "cc", lower = 0))
  expect_true(is_flat(function(p) -50 * log(prod(p))^2, ~a, c(0, Inf), "bi", lower = 0))
  expect_true(is_flat(function(p) -50 * (sum(p^2) - 4)^2, ~a, c(-1, 1) * sqrt(4 + z / 10), "cc"))
  expect_true(is_flat(function(p) -p[[1]]^2, ~b, c(-7, 9), "bb", lower = -7, upper = 9))
  expect_true(is_flat(function(p) -max(0, abs(p) - 5)^2 / 2, ~a, c(-5 - z, 5 + z), "cc", one))
  expect_false(is_flat(function(p) -p[[1]]^4 - p[[2]]^2, ~a, c(-1, 1) * (chisq / 2)^0.25, "cc"))
})

test_that("a ridge is followed whatever the offsets of its parameters", {
  withr::local_seed(1)
  for (shift in 10^(-2:2)) {
    start <- shift + exp(rnorm(2)) * ab
    shifted <- function(p) -50 * (prod(p - shift) - 2)^2
    expect_both(shifted, function(p) p[[1]] - shift, c(0, Inf), "bi", start, shift)
    expect_both(shifted, function(p) prod(p - shift), 2 + c(-z, z) / 10, "cc", start, shift)
  }
})

test_that("an end names the bound that it depends on", {
  ratio_is_2 <- function(p) -50 * (p[[1]] / p[[2]] - 2)^2
  x <- expect_both(ratio_is_2, ~a, c(1e-6 * (2 - z / 10), 1e6), "cb", lower = 1e-6, upper = 1e6)
  expect_identical(unlist(tidy(x)[c("low.active", "high.active")], use.names = FALSE), c("b", "a"))
  expect_output(print(x), "lower end.*bound on b")
})

test_that("an end far beyond a plateau is not called infinite", {
  levels_at <- function(height) function(p) -height / 2 * p^2 / (1 + p^2)
  expect_both(levels_at(3.8), ~a, c(-Inf, Inf), "ii", one)
  expect_both(
    levels_at(3.842), ~a, c(-1, 1) * sqrt(chisq / (3.842 - chisq)), "cc", one, tolerance = 1e-4
  )
  wall <- function(p) -min(p^2, 1) / 2 - max(0, p - 1e6)^2 / 2
  expect_both(wall, ~a, c(-Inf, 1e6 + sqrt(chisq - 1)), "ic", one)
  slope <- function(p) levels_at(2)(p) - (p / 1e8)^2 / 2
  expect_both(slope, ~a, c(-1e8, 1e8) * sqrt(chisq - 2), "cc", one)
  expect_both(function(p) -log1p(p^2) / 20, ~a, c(-1, 1) * sqrt(expm1(10 * chisq)), "cc", one)
  expect_both(function(p) if (p > 1000) -Inf else levels_at(2)(p), ~a, c(-Inf, 1000), "ib", one)
})

test_that("an estimate at infinity", {
  dose <- c(-3, -2, -1, 1, 2, 3)
  separated <- function(p) sum(plogis(sign(dose) * (p[[1]] + p[[2]] * dose), log.p = TRUE))
  low <- root_of(function(b) -2 * separated(c(0, b)) - chisq, 0.01, 10)
  expect_both(separated, ~b, c(low, Inf), "ci")
  expect_both(separated, ~a, c(-Inf, Inf), "ii")
  expect_both(separated, ~ exp(b), c(exp(low), Inf), "ci")
  expect_both(separated, ~ exp(-b), c(0, exp(-low)), "bc")
  expect_both(separated, ~ 1 / b, c(0, 1 / low), "bc")
  overflowing <- function(p) {
    risk <- plogis(p[[1]] + p[[2]] * dose)
    sum((dose > 0) * log(risk) + (dose < 0) * log(1 - risk))
  }
  expect_both(overflowing, ~b, c(low, Inf), "ci", tolerance = 1e-4)
  expect_both(function(p) -3 * exp(p), ~ exp(a), c(0, chisq / 6), "bc", c(a = 0))
})

test_that("cancellation far along a ridge is not taken for an end", {
  y <- c(3.1, 5.2, 9.4, 11.5, 14.6, 19.9)
  loglik <- function(p) sum(dnorm(y, p[[1]] * (1 - exp(-p[[2]] * BOD$Time)), p[[3]], log = TRUE))
  at_rate <- function(k) sum(lm.fit(cbind(1 - exp(-k * BOD$Time)), y)$residuals^2)
  at_level <- function(a) {
    optimize(function(k) sum((y - a * (1 - exp(-k * BOD$Time)))^2), 0:1, tol = 1e-13)$objective
  }
  least <- optimize(at_rate, c(1e-4, 1), tol = 1e-12)$objective
  rate <- root_of(function(k) 6 * log(at_rate(k) / least) - chisq, 0.02, 2)
  level <- root_of(function(a) 6 * log(at_level(a) / least) - chisq, 20, 150)
  start <- c(a = 20, k = 0.3, s = 1)
  expect_both(loglik, ~a, c(level, Inf), "ci", start, 0)
  expect_both(loglik, ~k, c(0, rate), "bc", start, 0)
  expect_both(function(p) loglik(exp(p)), ~a, c(log(level), Inf), "ci", log(start))
  expect_both(function(p) loglik(exp(p)), ~ exp(k), c(0, rate), "bc", log(start))
})

test_that("an optimum on a bound, or at the edge of an undefined region", {
  none <- c(0, 1 - exp(-chisq / 40))
  x <- expect_both(function(p) 0 * log(p) + 20 * log(1 - p), ~a, none, "bc", c(a = 0.1), 0, 1)
  expect_true(tidy(x)$boundary)
  expect_both(function(p) dbinom(0, 20, p, log = TRUE), ~a, none, "bc", c(a = 0.1))
  uniform <- function(p) if (p[[1]] > 1 || p[[2]] < 3.5) -Inf else -10 * log(p[[2]] - p[[1]])
  wide <- c(a = 0, b = 6)
  expect_both(uniform, ~ b - a, 2.5 * c(1, exp(chisq / 20)), "bc", wide)
  expect_both(uniform, ~ (a + b) / 2, 2.25 + c(-1.25, 1.25) * expm1(chisq / 20), "cc", wide)
  disc <- function(p) if (sum(p^2) > 1) NaN else -2 * sum((p - c(2, 0))^2)
  expect_both(disc, ~b, c(-1, 1) * sin(acos(1 - chisq / 16)), "cc")
  excess <- function(q) 2 * diff(dbinom(14, 20, c(q, 0.7), log = TRUE)) - chisq
  share <- c(root_of(excess, 0.1, 0.7), root_of(excess, 0.7, 0.99))
  for (outside in c(NaN, -1e10)) {
    simplex <- function(p) if (sum(p) > 1) outside else sum(c(14, 6) * log(p))
    expect_both(simplex, ~a, share, "cc", ab, 0, 1)
    expect_both(simplex, ~ 1 - a - b, none, "bc", ab, 0, 1)
  }
})

test_that("a likelihood with kinks", {
  y <- c(1, 2.5, 3, 4.5, 7, 2.2, 3.9)
  laplace <- function(p) -7 * log(p[[2]]) - sum(abs(y - p[[1]])) / p[[2]]
  excess <- function(a) 14 * log(sum(abs(y - a)) / sum(abs(y - 3))) - chisq
  ends <- c(root_of(excess, -9, 3), root_of(excess, 3, 19))
  expect_both(laplace, ~a, ends, "cc", c(a = 0, b = 1), c(-Inf, 0))
})

test_that("noise costs no more accuracy than it must", {
  for (noise in c(1e-8, 1e-6, 1e-4)) {
    wavy <- function(p) normals(1:2)(p) + noise * sin(1e9 * p[[1]] + 3e8 * p[[2]]^2)
    rounded <- function(p) noise * round(normals(1:2)(p) / noise)
    for (loglik in c(wavy, rounded)) {
      expect_both(loglik, ~ a + b, 3 + sqrt(2) * c(-z, z), "cc", tolerance = max(1e-5, 30 * noise))
    }
  }
})

test_that("awkward scales, curved valleys and fixed parameters", {
  tiny <- function(p) normals(c(1e6, 2e-9), c(0.01, 1e-10))(p) - 1e7
  expect_both(tiny, ~b, 2e-9 + 1e-10 * c(-z, z), "cc", c(a = 1e6 + 1, b = 0))
  expect_both(normals(c(3e15, 2), c(1e15, 1)), ~a, 1e15 * (3 + c(-z, z)), "cc", 0 * ab)
  valley <- function(p) -100 * (p[[2]] - p[[1]]^2)^2 - (1 - p[[1]])^2
  expect_both(valley, ~a, 1 + c(-z, z) / sqrt(2), "cc", c(a = -1.2, b = 1))
  expect_both(normals(1:2), ~ a + b, 1.2 + c(-z, z), "cc", ab, c(-Inf, 0.2), c(Inf, 0.2))
  expect_both(normals(1:2), ~ a + b, c(0.5, 0.5), "bb", ab, ab, ab)
})

test_that("an unbounded likelihood gets an error that names the point", {
  expect_unbounded <- function(loglik, lower = -Inf) {
    for (control in list(ends_only, profile_control())) {
      error <- expect_error(
        suppressWarnings(profile_lik(loglik, ~a, ab, lower, control = control)), "toward a = ",
        class = "proflik_error_unbounded"
      )
    }
    error$point
  }
  expect_gt(expect_unbounded(function(p) p[[1]] - p[[2]]^2)[["a"]], 1e10)
  expect_gt(expect_unbounded(function(p) log(p[[1]]) - p[[2]]^2, c(0, -Inf))[["a"]], 1e10)
  expect_unbounded(function(p) sum((p - 1)^2))
  exact_fit <- function(p) sum(dnorm(c(0.1, 0.3), p[[1]] * c(1, 3), exp(p[[2]]), log = TRUE))
  expect_close(expect_unbounded(exact_fit)[["a"]], 0.1)
  spikes <- c(
    function(p) dnorm(1.3, p[[1]], p[[2]], log = TRUE),
    function(p) -3 * log(p[[2]]) - 1.5 * (p[[1]] - 1.3)^2 / p[[2]]^2,
    function(p) -log(abs(p[[1]] - 1.3)) - (p[[2]] - 1)^2
  )
  for (spike in spikes) {
    expect_close(expect_unbounded(spike, c(-Inf, 0))[["a"]], 1.3)
  }
})

test_that("a maximum that is sharp to thirteen digits is not unbounded", {
  time <- 0:23 / 20
  y <- signif(0.7 * exp(-1.3 * time), 13)
  loglik <- function(p) sum(dnorm(y, p[[1]] * exp(-p[[2]] * time), p[[3]], log = TRUE))
  x <- suppressWarnings(profile_lik(loglik, ~b, c(ab, s = 1), c(s = 0), control = ends_only))
  expect_close(coef(x)[1:2], c(0.7, 1.3), 1e-11)
})

test_that("an end that needs a parameter beyond the doubles is unresolved", {
  slow <- function(p) -(p[[1]] - 1)^2 / 2 - max(0, p[[1]] - 1.5)^2 * 100 / log(2 + p[[2]])
  x <- suppressWarnings(profile_lik(slow, ~a, ab, c(-Inf, 0), control = ends_only))
  expect_close(tidy(x)$conf.low, 1 - z)
  expect_identical(tidy(x)$high.status, "unresolved")
})

test_that("a height whose best fit is far out on a plateau has its finite lower end", {
  t <- 1:10
  set.seed(1)
  for (draw in 1:40) {
    y <- c(0.65, 0.44, 0.13, -0.24, 0.57, 0.87, 0.83, 2.46, 2.43, 4.33) + rnorm(10L, 0, 0.1)
    loglik <- function(p) -sum((y - p[[1L]] * plogis(p[[2L]] * (t - p[[3L]])))^2) / 0.32
    x <- suppressWarnings(classes = "proflik_warning_convergence", profile_lik(
      loglik, "K", c(K = 10, r = 0.6, m = 10.6), c(0, 0, -Inf), cutoff = 5.99, control = ends_only
    ))
    misfit <- function(p) -loglik(c(ends_of(x)[[1L]], p))
    at_end <- optim(c(1, 8), misfit, control = list(reltol = 1e-12))
    expect_equal(2 * (c(logLik(x)) + at_end$value), 5.99, tolerance = 1e-4)
  }
})
