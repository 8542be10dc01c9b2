ends_check <- function(x) as.list(subset(profile_checks(x), check == "ends"))

test_that("the checks give the evidence for each end", {
  check <- ends_check(profile_lik(normals(c(3, 1)), ~ a / b, ab, lower = c(-Inf, 0)))
  expect_true(check$ok)
  expect_match(check$detail, "Lower end .*verified fit.*deviance 3.8415.*Upper end Inf: .*levels")
})

test_that("an end where the function merely returns NA is named", {
  failing <- function(p) if (p[[1]] > 2) NA_real_ else normals(1:2)(p)
  x <- profile_lik(failing, ~a, ab)
  expect_set(x, c(1 - z, 2), "cb")
  expect_false(ends_check(x)$ok)
  expect_match(printed(x), "log-likelihood is NA just past")
  impossible <- function(p) if (p[[1]] > 2) -Inf else normals(1:2)(p)
  expect_true(ends_check(profile_lik(impossible, ~a, ab))$ok)
})

test_that("an end that was not verified is not called verified", {
  start <- stats::setNames(numeric(41), paste0("p", 1:41))
  x <- profile_lik(normals(1:41), "p1", start, control = ends_only)
  expect_set(x, 1 + c(-z, z), "cc")
  expect_identical(ends_check(x)$ok, NA)
  expect_match(ends_check(x)$detail, "not measured")
})

test_that("a plateau that ends in overflow has no end, wherever the overflow lies", {
  for (unit in c(1, 7, 0.03)) {
    saturating <- function(p) {
      if (is.infinite(exp(unit * p[[1]]))) -Inf else -p[[1]]^2 / (1 + p[[1]]^2) - p[[2]]^2
    }
    expect_set(profile_lik(saturating, ~a, ab, control = ends_only), c(-Inf, Inf), "ii")
  }
})

test_that("a start on a penalty is refused if no other point is found", {
  penalised <- function(p) if (p[[2]] < 1e6) -1e10 else normals(c(1, 2e6))(p)
  expect_error(
    profile_lik(penalised, "a", ab, control = ends_only), "level in every parameter",
    class = "proflik_error_start"
  )
})

test_that("the trace accounts for the calls", {
  control <- profile_control(starts = 1, points = 0, trace = TRUE)
  x <- profile_lik(function(p) dpois(3, p[[1]], log = TRUE), ~a, c(a = 1), 0, control = control)
  steps <- profile_trace(x)
  expect_identical(steps$phase[[1]], "maximum")
  expect_true("extend" %in% steps$phase)
  expect_false(is.unsorted(steps$evaluations))
  expect_lte(max(steps$evaluations), glance(x)$evaluations)
  held <- subset(steps, phase == "extend")
  expect_equal(held$loglik, dpois(3, held$value, log = TRUE))
  expect_error(profile_trace(profile_lik(normals(1:2), ~a, ab)), class = "proflik_error_argument")
})
