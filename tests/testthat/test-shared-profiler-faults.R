test_that("the shared faults of the profiler give their right values", {
  faults <- new.env(parent = globalenv())
  sys.source(shared_path("problems", "faults-profiler.R"), faults)
  for (case in faults$profiler_faults) {
    expect_close(suppressWarnings(case$got()), case$right, 1e-4)
  }
})

# The ODE problem takes minutes, and runs in bench/fits.R.
test_that("every piece and status of the shared regressions", {
  problems <- regression_problems()
  for (problem in problems[names(problems) != "boehm"]) {
    x <- suppressWarnings(profile_problem(problem))
    expect_set(x, problem$ends, problem$status, 1e-4)
    expect_length(setdiff(failed_checks(x), c("starts", "cutoff")), 0)
  }
})

test_that("the parameters of a ridge have no end, and raise no alarm", {
  oral <- regression_problems()$oral_f
  x <- profile_lik(oral$loglik, c("F", "CL", "V"), oral$start, lower = 0)
  expect_set(x, rep(c(0, Inf), 3), "bibibi")
  expect_identical(unique(failed_checks(x)), "cutoff")
  expect_lt(glance(x)$evaluations, 30000)
})

test_that("five variances that near a bound together take few factorisations", {
  table <- function(name) read.csv(shared_path("data", "trials", name))
  x <- pedigree_profile(
    yield ~ env + (0 + env || genetic(gen)), table("butron.csv"), table("butron_pedigree.csv")
  )
  expect_false("unresolved" %in% unlist(tidy(x)[c("low.status", "high.status")]))
  expect_lt(glance(x)$evaluations, 20000)
})
