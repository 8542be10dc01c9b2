# Each file in fixtures/ is a list of results saved by a release, with what each gave then. They
# are never rewritten.

# Uses a saved list as a user would, and returns what it gives now.
use_saved <- function(path) {
  library(proflik)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  lapply(readRDS(path), function(saved) {
    x <- saved$result
    print(autoplot(x))
    list(
      printed = utils::capture.output(print(summary(x))), tidy = tidy(x),
      at = profile_at(x, saved$at$value, saved$at$term[[1L]])
    )
  })
}

expect_opens <- function(path) {
  saved <- readRDS(path)
  now <- callr::r(use_saved, list(path))
  for (name in names(saved)) {
    term <- saved[[name]]$at$term[[1L]]
    testthat::expect_match(now[[name]]$printed, term, fixed = TRUE, all = FALSE)
    testthat::expect_equal(now[[name]]$tidy[names(saved[[name]]$tidy)], saved[[name]]$tidy)
    testthat::expect_equal(now[[name]]$at$deviance, saved[[name]]$at$deviance, tolerance = 1e-5)
  }
}

test_that("results of format 1 open in a new process", {
  skip_if_not_installed("callr")
  path <- normalizePath(test_path("fixtures", "format-1.rds"))
  expect_true(all(vapply(readRDS(path), function(saved) saved$result$format, 0L) == 1L))
  expect_opens(path)
})

test_that("a result takes what its function needs from the workspace along with it", {
  skip_if_not_installed("callr")
  path <- withr::local_tempfile(fileext = ".rds")
  callr::r(function(path) {
    evalq(envir = globalenv(), {
      counts <- c(12, 5)
      dose <- 3
      poisson <- function(rates) sum(dpois(counts, rates, log = TRUE))
      loglik <- function(p) poisson(p)
      x <- proflik::profile_lik(loglik, ~ dose * a / b, c(a = 1, b = 1), lower = 0)
    })
    x <- globalenv()$x
    saved <- list(result = x, tidy = proflik::tidy(x), at = proflik::profile_at(x, c(3, 20)))
    saveRDS(list(workspace = saved), path)
  }, list(path))
  expect_opens(path)
})
