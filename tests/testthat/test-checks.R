test_that("a regular profile passes every check", {
  checks <- profile_checks(profile_lik(normals(1:2), ~ a + b, ab))
  expect_identical(
    checks$check,
    c("constraint", "converged", "ends", "maximum", "path", "curve", "starts", "cutoff")
  )
  expect_true(all(checks$ok))
})

test_that("checks that the settings leave out are NA", {
  checks <- profile_checks(profile_lik(normals(1:2), ~ a + b, ab, control = ends_only))
  expect_setequal(checks$check[is.na(checks$ok)], c("maximum", "path", "curve", "starts"))
})

test_that("a quantity that does not give the same value twice trips `constraint`", {
  shifted <- FALSE
  drifting <- function(p) {
    shifted <<- shifted || sum(p) > 4
    sum(p) + 1e-4 * shifted
  }
  x <- profile_lik(normals(1:2), drifting, ab, control = ends_only)
  expect_true("constraint" %in% failed_checks(x))
})

test_that("ends that cannot be established are NA, trip `converged` and spare the rest", {
  hundred_peaks <- function(p) 3 * cospi(2 * p[[1]]) - (p[[2]] - 2)^2 / 2
  control <- profile_control(starts = 100, points = 0)
  expect_warning(
    x <- profile_lik(hundred_peaks, NULL, ab, c(a = 0), c(a = 100), control = control),
    class = "proflik_warning_unresolved"
  )
  comb <- subset(tidy(x), term == "a")
  expect_true(all(comb$high.status == "unresolved" & is.na(comb$conf.high)))
  expect_close(confint(x, "b"), 2 + c(-z, z))
  expect_true("converged" %in% failed_checks(x))
})

test_that("a maximum that the path does not come back to trips `maximum`", {
  spiked <- function(p) normals(1:2)(p) + 0.05 * all(p == c(1, 2.1))
  x <- profile_lik(spiked, ~a, c(a = 1, b = 2.1))
  expect_true("maximum" %in% failed_checks(x))
})

test_that("a switch between explanations trips `path` and `starts`", {
  switching <- function(p) max(normals(c(0, -3))(p), normals(c(1, 3))(p) - 0.2)
  x <- profile_lik(switching, ~a, c(a = 0, b = -2))
  expect_set(x, c(-z, 1 + sqrt(chisq - 0.4)), "cc")
  expect_setequal(failed_checks(x), c("path", "starts"))
  expect_output(print(x), "jump near 0.7")
})

test_that("a step in the likelihood trips `curve`", {
  x <- profile_lik(function(p) normals(1:2)(p) - 0.5 * (p[[1]] > 1.7), ~a, ab)
  expect_set(x, c(1 - z, 1 + sqrt(chisq - 1)), "cc")
  expect_identical(failed_checks(x), "curve")
})

test_that("each reason to doubt the cutoff trips `cutoff`", {
  reason <- function(...) with(profile_checks(profile_lik(...)), detail[check == "cutoff" & !ok])
  expect_match(reason(normals(-1:0), ~a, ab, lower = 0), "on a bound")
  expect_match(
    reason(normals(3:2 - 1:2 / 2), ~ a / b, ab), "weakly determined, the set is in pieces"
  )
  expect_match(reason(normals(c(1, 1)), ~ max(a, b), ab), "not smooth")
  few <- data.frame(y = c(1, 3))
  expect_match(reason(function(p, d) -sum((d$y - p)^2), ~a, c(a = 0), data = few), "small")
})
