warnings_of <- function(code) {
  seen <- list()
  withCallingHandlers(try(code, silent = TRUE), warning = function(warning) {
    seen[[length(seen) + 1L]] <<- warning
    invokeRestart("muffleWarning")
  })
  seen
}

messages_of <- function(code) vapply(warnings_of(code), conditionMessage, "")

test_that("warnings that differ only in their numbers arrive once, with their count", {
  calls <- 0L
  stiff <- function(p) {
    calls <<- calls + 1L
    warning(warningCondition(sprintf("at t = %g, step %d", p[["a"]], calls), class = "solver"))
    normals(1)(p)
  }
  seen <- warnings_of(x <- profile_lik(stiff, "a", ab))
  expect_length(seen, 1L)
  expect_s3_class(seen[[1L]], "solver")
  expect_match(conditionMessage(seen[[1L]]), "^at t = 0.3, step 1 \\[[0-9,]+ times\\]$")
  expect_equal(seen[[1L]]$count, glance(x)$evaluations)
})

test_that("a single warning is unchanged, and others survive an error", {
  expect_identical(
    messages_of(warn_once({
      warning("once")
      for (value in c(-1e-9, 2, 0.5)) warning("got ", value)
      stop("the end")
    })),
    c("once", "got -1e-09 [3 times]")
  )
})

test_that("counts add up over nested runs", {
  inner <- function(count) warn_once(for (i in seq_len(count)) warning("row ", i))
  expect_identical(messages_of(warn_once(lapply(1:3, inner))), "row 1 [6 times]")
})

test_that("endless kinds of warning are counted together", {
  seen <- messages_of(warn_once(for (name in outer(letters, letters, paste0)) warning(name)))
  expect_length(seen, 21L)
  expect_match(seen[[21L]], "other kinds of warning. \\[656 times\\]")
})
