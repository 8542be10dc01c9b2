fieller <- function(top, bottom) {
  sort(Re(polyroot(c(top^2 - chisq, -2 * top * bottom, bottom^2 - chisq))))
}

test_that("a ratio is an interval, two rays or the whole line", {
  expect_both(normals(c(3, 1.961)), ~ a / b, fieller(3, 1.961), "cc")
  expect_both(
    normals(c(3, 1.959)), ~ a / b, c(-Inf, fieller(3, 1.959), Inf), "icci", tolerance = 1e-4
  )
  expect_both(normals(c(-5, -0.3)), ~ a / b, c(-Inf, fieller(-5, -0.3), Inf), "icci")
  expect_both(normals(c(3, 0)), ~ a / b, c(-Inf, fieller(3, 0), Inf), "icci")
  expect_both(normals(c(1, 0.5)), ~ a / b, c(-Inf, Inf), "ii")
})

test_that("other poles are found too", {
  expect_both(normals(c(1, 0), 0.5), ~ tan(a), c(-Inf, tan(1 + z / 2), tan(1 - z / 2), Inf), "icci")
  expect_both(normals(c(1, 0)), ~ 1 / a^2, c(1 / (1 + z)^2, Inf), "ci")
  expect_both(normals(1), ~ 1 / a, c(-Inf, 1 / (1 - z), 1 / (1 + z), Inf), "icci", c(a = 2))
  expect_both(normals(c(1, 1)), ~ log(a), c(-Inf, log(1 + z)), "ic", lower = 0)
  expect_both(normals(c(3, 1)), ~ a / b, c(fieller(3, 1)[[2]], Inf), "ci", lower = c(-Inf, 0))
})

test_that("the estimate itself may be infinite or undefined", {
  deviance <- function(q) {
    b <- max(0, (3 * q - 1) / (1 + q^2))
    (q * b - 3)^2 + (b + 1)^2 - 1
  }
  low <- root_of(function(q) deviance(q) - chisq, 0.1, 50)
  x <- expect_both(normals(c(3, -1)), ~ a / b, c(low, Inf), "ci", lower = c(-Inf, 0))
  expect_identical(tidy(x)$estimate, Inf)
  x <- expect_both(normals(c(-1, -1)), ~ a / (a + b), c(0, 1), "bb", lower = 0)
  expect_identical(tidy(x)$estimate, NA_real_)
})

test_that("a quantity that turns, or has no gradient at the estimate", {
  expect_both(normals(c(1, 2)), function(p) 3, c(3, 3), "bb")
  expect_both(normals(c(0, 2)), ~ a^2, c(0, chisq), "bc")
  expect_both(normals(c(1, 2)), ~ a^2, c(0, (1 + z)^2), "bc")
  expect_both(normals(c(0, 0)), ~ -a^2 - 2 * b^2, c(-2 * chisq, 0), "cb")
  expect_both(normals(c(0, 0)), ~ a * b, c(-chisq, chisq) / 2, "cc", c(a = 0, b = 0))
  expect_both(normals(c(0, 0)), ~ a^3, c(-z, z)^3, "cc")
  expect_both(normals(c(-1, -1)), ~ a * b, c(0, (sqrt(1 + chisq / 2) - 1)^2), "bc", lower = 0)
  curve <- as.data.frame(expect_both(normals(c(1, 0)), ~ sin(a), c(sin(1 - z), 1), "cb"))
  expect_equal(curve$deviance, (asin(curve$value) - 1)^2, tolerance = 1e-6)
})

test_that("a quantity with a kink", {
  curve <- as.data.frame(expect_both(
    normals(c(0.5, 0)), ~ abs(a - b), c(0, 0.5 + z * sqrt(2)), "bc"
  ))
  expect_equal(curve$deviance, (curve$value - 0.5)^2 / 2, tolerance = 1e-6)
  expect_both(normals(c(1, 0, 0)), ~ sqrt(a^2 + b^2 + c^2), c(0, 1 + z), "bc", c(ab, c = 1))
  expect_both(normals(c(1, 1), c(1, 2)), ~ max(a, b), c(1 - z / sqrt(1.25), 1 + 2 * z), "cc")
  expect_both(normals(c(1, 0), c(0.2, 2)), ~ max(a, b), c(1 - 0.2 * z, 2 * z), "cc")
  expect_both(normals(c(-1, 0)), ~ max(a, 0), c(0, z - 1), "bc")
  means <- c(1, 1.2, 1.1)
  high <- root_of(function(q) sum((q - means)^2) - chisq, 1.2, 5)
  expect_both(normals(means), ~ min(a, b, c), c(1 - z, high), "cc", c(ab, c = 1))
})

test_that("a quantity that saturates, spans many decades or is not always defined", {
  expect_both(normals(c(3, 1), 5), ~ plogis(a), plogis(3 + 5 * c(-z, z)), "cc")
  expect_both(normals(c(0, 1), 15), ~ exp(a + b), exp(1 + 15 * sqrt(2) * c(-z, z)), "cc")
  expect_both(normals(c(1, 1)), ~ a^0.5, c(0, sqrt(1 + z)), "bc")
})

test_that("an angle near the cut is in two pieces", {
  ends <- atan2(0.3, -4) + c(-1, 1) * asin(z / sqrt(4^2 + 0.3^2))
  x <- profile_lik(normals(c(-4, 0.3)), ~ atan2(b, a), c(a = -1, b = 1))
  expect_set(x, c(-pi, ends[[2]] - 2 * pi, ends[[1]], pi), "bccb")
})

test_that("a set is cut where the quantity jumps", {
  expect_both(normals(1:2), ~ a + 10 * (a > 1.5), c(1 - z, 1.5, 11.5, 11 + z), "cbbc")
  expect_both(normals(1:2), ~ a - 0.1 * (a < 0), c(0.9 - z, -0.1, 0, 1 + z), "cbbc")
})

test_that("a quantity made of steps runs from its lowest step to its highest", {
  expect_both(normals(1:2), ~ round(a + b, 1), round(3 + sqrt(2) * c(-z, z), 1), "cc")
  product <- ends_of(profile_lik(normals(c(1.3, 2)), ~ a * b, ab))
  expect_both(normals(c(1.3, 2)), ~ floor(a * b), floor(product), "cc")
  expect_both(normals(1:2), ~ as.numeric(a > 0), c(0, 1), "bb")
  x <- profile_lik(normals(1:2), ~ round(a), ab)
  expect_equal(profile_at(x, -1:3)$deviance, c(1.5, 0.5, 0, 0.5, 1.5)^2, tolerance = 1e-5)
})

test_that("a share near 1 from a noisy solver", {
  noisy <- function(p) plogis(p[[1]] + p[[2]]) * (1 + 1e-9 * sin(1e9 * p[[1]] + 3e8 * p[[2]]^2))
  x <- profile_lik(normals(c(5, 3), 0.5), noisy, ab)
  expect_close(1 - ends_of(x), plogis(-8 + sqrt(0.5) * c(z, -z)), 1e-4)
})

test_that("a quantity that comes from optimize() has its ends, to its noise", {
  # The peak of a * t - b * exp(t) is at log(a / b).
  peak <- function(p) optimize(function(t) p[[1L]] * t - p[[2L]] * exp(t), c(-5, 5), maximum = TRUE)
  loglik <- normals(c(3, 1), c(0.3, 0.1))
  exact <- profile_lik(loglik, ~ log(a / b), c(a = 2, b = 2), lower = 0.01)
  counter <- call_counter()
  noisy <- counter$wrap(function(p) peak(p)$maximum)
  calls <- counter$of(x <- profile_lik(loglik, noisy, c(a = 2, b = 2), lower = 0.01))
  expect_set(x, ends_of(exact), "cc", 2e-4)
  expect_length(failed_checks(x), 0L)
  expect_lt(calls, 5000)
})

test_that("a quantity that fails at a singular covariance takes its limit there", {
  withr::local_seed(5)
  truth <- list(genetic = 0.9 + diag(0.1, 3L), residual = diag(3L))
  herd <- simulate_pedigree(400L, truth, mean = c(a = 0, b = 0, c = 0))
  conditional <- function(quantity) {
    pedigree_correlation(cbind(a, b, c) ~ 1, herd$records, herd$pedigree, quantity = list(quantity))
  }
  by_determinants <- conditional(~ det(genetic) / det(genetic[2:3, 2:3]))
  expect_set(conditional(~ 1 / solve(genetic)[1, 1]), c(0, max(ends_of(by_determinants))), "bc")
  expect_close(max(ends_of(by_determinants)), 0.496, 1e-3)
  expect_error(conditional(~ solve(genetic[1:2, ])), "must be square")
})
