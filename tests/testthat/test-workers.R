test_that("workers make most of a costly model's calls, and change nothing", {
  skip_if_not_installed("future.apply")
  skip_on_cran()
  counter <- call_counter()
  costly <- function(fn) {
    counter$wrap(function(...) {
      Sys.sleep(0.001)
      fn(...)
    })
  }
  quantities <- list(oral_problem()$quantity, c("V", "k"))
  profile <- function(quantity, ...) profile_formula(oral_problem(), quantity = quantity, ...)
  alone <- lapply(quantities, profile, wrap = counter$wrap)
  previous <- future::plan("multisession", workers = 2L)
  on.exit(future::plan(previous))
  for (k in seq_along(quantities)) {
    here <- counter$of(x <- profile(quantities[[k]], wrap = costly))
    expect_identical(findings(x), findings(alone[[k]]))
    expect_lt(here, glance(x)$evaluations / 4)
  }
})

test_that("workers share the threads", {
  skip_on_cran()
  skip_if_not_installed("future.apply")
  threads <- function(count) worker_control(profile_control(threads = count))$threads
  expect_equal(threads(2), 2)
  previous <- future::plan("multisession", workers = 2L)
  withr::defer(future::plan(previous))
  expect_equal(vapply(c(1, 2, 9), threads, 0), c(1, 1, 4))
})
