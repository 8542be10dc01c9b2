# A file of the outside data sets and reference answers. The test is skipped without them.
shared_path <- function(...) {
  folder <- Sys.getenv("PROFLIK_SHARED")
  testthat::skip_if(!dir.exists(folder), "PROFLIK_SHARED is not set")
  file.path(folder, ...)
}

# Each element to a relative tolerance; zeros and infinities exactly.
expect_close <- function(actual, expected, tolerance = 1e-5) {
  actual <- unname(unlist(actual))
  expected <- unname(unlist(expected))
  close <- length(actual) == length(expected) &&
    isTRUE(all(actual == expected | abs(actual / expected - 1) <= tolerance))
  testthat::expect(close, paste0(
    "Got ", toString(format(actual, digits = 10)),
    "\nnot ", toString(format(expected, digits = 10))
  ))
}

# A case gives its `right` value, or an error that matches its `or_error`.
expect_shared_case <- function(case, name) {
  # survival warns of a `cluster` that its fit ignores.
  got <- function() suppressWarnings(suppressMessages(case$got()), "simpleWarning")
  found <- tryCatch(got(), proflik_error = identity)
  if (inherits(found, "error") && !is.null(case$or_error)) {
    return(testthat::expect_match(conditionMessage(found), case$or_error, label = name))
  }
  right <- if (is.function(case$right)) case$right() else case$right
  testthat::expect_equal(found, right, tolerance = 1e-4, label = name)
}
