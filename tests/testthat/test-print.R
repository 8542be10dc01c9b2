test_that("the print gives estimate, set, units, method, cutoff and boundary status", {
  x <- four_siblings(method = "ML", units = "u")
  text <- printed(x)
  expect_match(text, "95% profile-likelihood confidence sets (ML, 4 observations)", fixed = TRUE)
  expect_match(text, "3.841 (chi-square)", fixed = TRUE)
  expect_match(text, "genetic 0 0 (bound) to 1.798 u", fixed = TRUE)
  expect_match(text, "on a boundary: genetic = 0")
  expect_match(text, "chi-square set is approximate.*profile_calibrate")
  expect_output(expect_invisible(print(x)))
})

test_that("a regular result has no caveat, and names its cutoff", {
  expect_length(capture.output(around(c(a = 1))), 5)
  expect_match(printed(profile_lik(lm(dist ~ speed, cars))), "(F, 48 df)", fixed = TRUE)
  expect_match(printed(around(c(a = 1), cutoff = 4)), "4 (as given)", fixed = TRUE)
})

test_that("a narrow set far from zero gets the digits that it needs", {
  expect_match(printed(around(c(a = 1e6))), "999998 to 1000002")
})

test_that("pieces, open ends, plateaus and another parameter's bound are named", {
  expect_match(printed(two_rays()), "-Inf to -2.768 and 0.656 to Inf")
  expect_match(printed(four_siblings()), "[(]flat[)].*Confounded: genetic, residual")
  ridge <- function(p) -(p[["k"]] * p[["c,d"]] - 1)^2 * 50
  x <- profile_lik(ridge, "k", start = c(k = 1, "c,d" = 1), lower = 0.01, upper = c(k = 1000))
  expect_match(printed(x), "upper end of k is reached at the bound on c,d, and may depend on it")
})

test_that("failed checks and unresolved ends are printed", {
  x <- around(c(a = 1))
  x$terms$top_gap <- 0.5
  x$sets[c("conf.high", "high.status", "high.reached")] <- list(NA_real_, "unresolved", 2.5)
  expect_match(printed(x), "-0.96 to unresolved")
  expect_match(printed(x), "upper end of a could not be found; the set reaches at least 2.5")
  expect_match(printed(x), "Check \"maximum\" failed for a.*profile_checks")
})

test_that("the print stays short for many traits or terms", {
  x <- many_traits(300)
  expect_lt(length(capture.output(x)), 25)
  expect_lt(length(capture.output(summary(x))), 45)
  expect_match(printed(x), "and 290 more")
  expect_match(printed(x), paste("For", sum(nzchar(x$fits$active)), "of 300 traits"))
  terms <- around(c(a = 1), ~ a * 1:100, control = profile_control(starts = 1))
  expect_lt(length(capture.output(terms)), 20)
})

test_that("a trait that failed is named", {
  y <- cbind(good = c(0, 1, 0, 2), same = 1)
  x <- suppressWarnings(pedigree_profile(y, K = (diag(4) + 1) / 2, method = "ML"))
  expect_match(printed(x), "Not analysed: same")
})

test_that("the summary adds the maximum, fixed effects, the search and the notes", {
  x <- summary(four_siblings(method = "ML"))
  expect_close(x$fixed_effects[c("estimate", "std.error")], c(0.5, 0.25))
  expect_match(printed(x), "log-likelihood -2.9032.*Fixed effects.*Search.*h2 = ")
  wells <- function(p) -(p[["a"]]^2 - 1)^2 * 10
  global <- profile_lik(wells, start = c(a = 1), lower = -3, upper = 3)
  expect_match(printed(summary(global)), "Other optima")
  local <- around(c(a = 1), control = profile_control(starts = 1))
  expect_match(printed(summary(local)), "Only the region around the start")
  expect_match(printed(summary(many_traits(3), trait = 2)), "Maximum for")
})

test_that("users' text is printed as it is", {
  x <- around(c("95%d" = 1), units = "%s {x}")
  expect_match(printed(x), "95%d 1 -0.96 to 2.96 %s {x}", fixed = TRUE)
})

test_that("a calibrated result prints each term's method and its Monte Carlo errors", {
  withr::local_seed(1)
  plain <- four_siblings(method = "ML", quantity = c("genetic", "h2"))
  x <- suppressWarnings(profile_calibrate(plain, draws = 200))
  expect_match(printed(x), "(bootstrap, 200 draws; exact, 200 draws)", fixed = TRUE)
  error <- format(tidy(x)$high.mcse[[1]], digits = 2)
  expect_match(printed(x), paste0("Monte Carlo errors genetic .* bootstrap 0, ", error))
  expect_false(grepl("approximate", printed(x)))
})
