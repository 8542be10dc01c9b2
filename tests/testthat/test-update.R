test_that("another level costs under 450 calls, and agrees with a fresh one", {
  counter <- call_counter()
  problem <- oral_problem()
  problem$loglik <- counter$wrap(problem$loglik)
  for (profile in list(profile_problem, function(p) profile_formula(p, wrap = counter$wrap))) {
    x <- profile(problem)
    for (level in c(0.8, 0.99)) {
      fresh <- profile_problem(replace(problem, "level", level))
      expect_lt(counter$of(ends <- confint(x, level = level)), 450)
      expect_equal(c(ends), ends_of(fresh), tolerance = 1e-6)
      expect_lt(counter$of(again <- update(x, level = level)), 450)
      expect_equal(ends_of(again), ends_of(fresh), tolerance = 1e-6)
      curve <- as.data.frame(again)
      expect_gt(nrow(curve), 15L)
      expect_false(is.unsorted(curve$value, strictly = TRUE))
      expect_equal(curve$deviance, profile_at(x, curve$value)$deviance, tolerance = 1e-5)
    }
  }
})

test_that("another quantity has the pieces of every optimum that the search found", {
  x <- profile_problem(oral_problem(), profile_control(trace = TRUE))
  rate <- update(x, "ka")
  fresh <- profile_problem(replace(oral_problem(), "quantity", "ka"))
  expect_identical(nrow(tidy(rate)), 2L)
  expect_equal(ends_of(rate), ends_of(fresh), tolerance = 1e-6)
  searching <- function(x) sum(profile_trace(x)$phase == "other optima")
  expect_lt(searching(rate), searching(x) / 10)
})

test_that("an optimum too low for one level counts at a higher one", {
  peaks <- function(p) log(dnorm(p[["a"]]) + exp(-5) * dnorm(p[["a"]], 9))
  x <- profile_lik(peaks, start = c(a = 0.5), lower = -5, upper = 15)
  expect_identical(nrow(tidy(x)), 1L)
  high <- update(x, cutoff = 12)
  expect_set(high, c(-sqrt(12), sqrt(12), 9 - sqrt(2), 9 + sqrt(2)), "cccc", 1e-3)
})

test_that("a local search is widened when more starts are asked for", {
  problem <- replace(oral_problem(), "quantity", "ka")
  local <- profile_problem(problem, ends_only)
  expect_identical(nrow(tidy(local)), 1L)
  expect_identical(nrow(tidy(update(local, control = profile_control()))), 2L)
})

test_that("other arguments make another model, and unknown ones are refused", {
  counts <- function(p, data) dpois(data, p[["rate"]], log = TRUE)
  x <- update(profile_lik(counts, start = c(rate = 1), lower = 0, data = 3), level = 0.8)
  fresh <- profile_lik(counts, start = c(rate = 1), lower = 0, data = 7, level = 0.8)
  expect_identical(tidy(update(x, data = 7)), tidy(fresh))
  expect_error(update(x, levle = 0.9), class = "proflik_error_argument")
})

test_that("a pedigree result is updated too", {
  set.seed(2)
  pedigree <- data.frame(id = 1:220, sire = c(rep(NA, 20L), rep(1:20, each = 10L)), dam = NA)
  records <- data.frame(id = 21:220, y = rep(rnorm(20L, 0, 0.4), each = 10L) + rnorm(200L))
  x <- pedigree_profile(y ~ 1, records, pedigree, quantity = "genetic")
  for (quantity in list("h2", ~ genetic / residual)) {
    fresh <- pedigree_profile(y ~ 1, records, pedigree, quantity = quantity, level = 0.9)
    expect_equal(tidy(update(x, quantity = quantity, level = 0.9)), tidy(fresh), tolerance = 1e-6)
  }
})
