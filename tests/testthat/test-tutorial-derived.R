ratio <- function(p) {
  -((log(p[["k1"]] / p[["k2"]]) - log(2))^2 / 0.25 + (log(prod(p)) - log(10))^2 / 9) / 2
}
flux <- function(p) -((log(prod(p)) - log(12))^2 / 0.04 + log(p[["k"]] / p[["C"]])^2 / 4) / 2
fraction <- function(p) -(log(p[["J1"]] / p[["J2"]])^2 / 0.09 + (log(sum(p)) - log(10))^2) / 2

test_that("the ratio of two rates", {
  x <- profile_lik(ratio, ~ k1 / k2, c(k1 = 1, k2 = 1), lower = 0)
  expect_close(tidy(x)$estimate, 2)
  expect_set(x, c(0.7506357, 5.3288165), "cc")
  at <- profile_at(x, 4)
  expect_close(at$deviance, 1.921812)
  expect_true(at$inside)
  expect_equal(signif(ends_of(update(x, cutoff = 3.84)), 3), c(0.751, 5.33))
  expect_length(failed_checks(x), 0)
})

test_that("a flux is tighter than either of its factors", {
  x <- profile_lik(flux, list(flux = ~ k * C, "k", "C"), c(k = 1, C = 1), lower = 0)
  sets <- tidy(x)
  expect_close(sets[1, c("estimate", "conf.low", "conf.high")], c(12, 8.1085078, 17.7591246))
  expect_true(all(with(sets, conf.high / conf.low)[-1] > sets$conf.high[1] / sets$conf.low[1]))
  at <- profile_at(x, 6, "flux")
  expect_close(at$deviance, 12.011325)
  expect_false(at$inside)
  path <- subset(as.data.frame(x), term == "flux")
  expect_close(path$par.k, sqrt(path$value))
  expect_close(path$par.C, sqrt(path$value))
  expect_equal(round(ends_of(update(x, ~ k * C, cutoff = 3.84)), 2), c(8.11, 17.76))
})

test_that("a pathway's share", {
  x <- profile_lik(fraction, ~ J1 / (J1 + J2), c(J1 = 1, J2 = 2), lower = 0)
  expect_close(tidy(x)$estimate, 0.5)
  expect_set(x, c(0.3570964, 0.6429036), "cc")
  at <- profile_at(x, c(0.4, 0.6))
  expect_close(at$deviance, c(1.826688, 1.826688))
  expect_identical(at$inside, c(TRUE, TRUE))
  expect_equal(round(ends_of(update(x, cutoff = 3.84)), 3), c(0.357, 0.643))
})

test_that("a profile 2.1 below a maximum of -20 is outside", {
  at <- profile_at(profile_lik(function(p) -20 - 2.1 * p^2, start = c(a = 1)), 1)
  expect_close(at[c("loglik", "deviance")], c(-22.1, 4.2))
  expect_false(at$inside)
})

test_that("refitting with the quantity as a parameter gives the same profile", {
  direct <- function(p) ratio(c(k1 = p[["q"]] * p[["k2"]], k2 = p[["k2"]]))
  expect_set(profile_lik(direct, "q", c(q = 1, k2 = 1), lower = 0), c(0.7506357, 5.3288165), "cc")
})

test_that("the other methods have their closed forms", {
  compared <- profile_compare(profile_lik(ratio, ~ k1 / k2, c(k1 = 1, k2 = 1), lower = 0))
  expect_identical(compared$method, c("profile", "delta", "slice", "endpoints"))
  ends <- function(row) unlist(compared[row, c("conf.low", "conf.high")])
  expect_close(ends(2), 2 + c(-z, z), 1e-4)
  expect_close(ends(3), 2 * exp(c(-z, z) / sqrt(4 + 1 / 9)))
  expect_close(ends(4), 2 * exp(c(-z, z) * sqrt(9.25)))
})
