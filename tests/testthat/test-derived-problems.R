# The ODE problems take minutes, and run in bench/derived.R.
quick_problems <- function() {
  problems <- derived_problems()
  problems[!startsWith(names(problems), "boehm")]
}

test_that("every piece and status of the shared problems, within the budget of calls", {
  ratios <- lapply(quick_problems(), function(problem) {
    x <- expect_no_warning(profile_problem(problem))
    expect_set(x, problem$ends, problem$status)
    expect_equal(glance(x)$logLik, problem$maximum, tolerance = 1e-6)
    expect_length(setdiff(failed_checks(x), c("starts", "cutoff")), 0)
    if (!is.na(problem$minos_calls)) {
      local <- profile_problem(problem, ends_only)
      expect_set(local, problem$ends, problem$status)
      c(glance(local)$evaluations, glance(x)$evaluations) / problem$minos_calls
    }
  })
  means <- exp(colMeans(log(do.call(rbind, ratios))))
  expect_lte(means[[1]], 0.6)
  expect_lte(means[[2]], 5)
})

# The same problem in shuffled, rescaled, reflected and shifted parameters, from another start.
disguise <- function(problem) {
  size <- length(problem$start)
  scale <- 10^runif(size, -6, 6) * sample(c(-1, 1), size, TRUE)
  shift <- scale *
    (abs(problem$start) + (problem$start == 0)) *
    sample(c(0, 1, -10, 1000), size, TRUE)
  shuffle <- sample(size)
  within <- function(p) pmin(pmax(p, problem$lower), problem$upper)
  forward <- function(p) (p * scale + shift)[shuffle]
  back <- function(u) within((u[order(shuffle)] - shift) / scale)
  repeat {
    start <- within(problem$start * exp(rnorm(size, 0, 0.5)))
    if (is.finite(problem$loglik(start))) break
  }
  modifyList(
    problem,
    list(
      loglik = function(u) problem$loglik(back(u)),
      quantity = function(u) problem$quantity(back(u)), start = forward(start),
      lower = pmin(forward(problem$lower), forward(problem$upper)),
      upper = pmax(forward(problem$lower), forward(problem$upper))
    )
  )
}

test_that("units, offsets, signs, order and starts do not change the answers", {
  withr::local_seed(1)
  for (problem in rep(quick_problems(), 3)) {
    expect_set(profile_problem(disguise(problem)), problem$ends, problem$status, 1e-4)
  }
})
