band_at <- function(times) function(p) stats::setNames(oral_curve(p, times), times)

test_that("a band's elements have the ends that they have alone", {
  problem <- oral_problem()
  for (times in list(seq(0.5, 30, length.out = 40L), exp(seq(-2, 3.5, length.out = 900L)))) {
    chosen <- round(seq(2, length(times) - 1, length.out = 7L))
    alone <- lapply(times[chosen], function(time) function(p) oral_curve(p, time))
    right <- tidy(profile_formula(problem, ends_only, quantity = stats::setNames(alone, chosen)))
    plain <- profile_problem(replace(problem, "quantity", list(band_at(times))))
    for (x in list(profile_formula(problem, quantity = band_at(times)), plain)) {
      sets <- tidy(x)[chosen, ]
      misses <- c(sets$conf.low - right$conf.low, sets$conf.high - right$conf.high)
      expect_lt(max(abs(misses) / (right$conf.high - right$conf.low)), 2e-5)
      expect_identical(setdiff(failed_checks(x), "cutoff"), character())
    }
  }
})

test_that("a linear model's band is its exact one, in any order of its elements", {
  fit <- lm(dist ~ speed + I(speed^2), cars)
  set.seed(1)
  for (speed in list(seq(0, 40, length.out = 500L), sample(60L))) {
    x <- profile_lik(fit, function(b) b[[1L]] + b[[2L]] * speed + b[[3L]] * speed^2)
    exact <- predict(fit, data.frame(speed), interval = "confidence")
    misses <- as.matrix(tidy(x)[c("conf.low", "conf.high")]) - exact[, -1L]
    expect_lt(max(abs(misses) / (exact[, "upr"] - exact[, "lwr"])), 2e-5)
  }
})

test_that("elements that turn, jump or have a pole are not led astray by their neighbours", {
  grid <- seq(2.5, 4.5, length.out = 40L)
  shapes <- list(
    function(v) sin(v * 3 * (grid - 2.4)), function(v) v * (1 + (v > grid)),
    function(v) v + 0.01 * (v > grid), function(v) 1 / (v - grid), function(v) (v - grid)^2
  )
  for (shape in shapes) {
    band <- function(p) shape(p[["V"]] * p[["k"]])
    alone <- lapply(seq_along(grid), function(i) function(p) band(p)[[i]])
    ends <- function(quantity) {
      ends_of(profile_formula(oral_problem(), ends_only, quantity = quantity))
    }
    expect_close(ends(band), ends(stats::setNames(alone, seq_along(grid))), 1e-4)
  }
})

test_that("a band of 50 costs at most ten points, and a finer one little more", {
  counter <- call_counter()
  cost <- function(size, control) {
    quantity <- counter$wrap(band_at(seq(12, 0.5, length.out = size)))
    calls <- counter$of(x <- profile_formula(oral_problem(), control, counter$wrap, quantity))
    c(calls = calls, bytes = length(serialize(x, NULL)))
  }
  for (control in list(ends_only, profile_control(points = 0))) {
    expect_lt(cost(50L, control)[["calls"]], 10 * cost(1L, control)[["calls"]])
  }
  growth <- cost(3000L, ends_only) / cost(300L, ends_only)
  expect_lt(growth[["calls"]], 2)
  expect_lt(growth[["bytes"]], 11)
})
