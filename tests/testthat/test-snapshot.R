test_that("a snapshot follows recursion, and survives a new process", {
  skip_if_not_installed("callr")
  saved <- callr::r(function() {
    evalq(envir = globalenv(), {
      base <- 3
      power <- function(n) if (n == 0) 1 else base * power(n - 1)
      asNamespace("proflik")$snapshot(function(n) power(n) + 1)
    })
  })
  expect_equal(saved(4), 82)
})

test_that("a snapshot keeps what defaults and inner functions use, whatever its name", {
  gamma <- 2
  shift <- 10
  copies <- lapply(c(
    function(x, by = shift) x * gamma + by,
    function(x) (function(by = shift) x * gamma + by)(),
    function(x) {
      shift <- shift + x * gamma
      shift
    }
  ), snapshot)
  gamma <- shift <- 0
  expect_equal(vapply(copies, function(copy) copy(1), 0), c(12, 12, 12))
})

test_that("a snapshot leaves out unrelated variables, and arguments that were never given", {
  unrelated <- 1:10
  local <- function(x) {
    unrelated <- x
    unrelated
  }
  expect_length(environment(snapshot(local)), 0)
  make <- function(c, optional) function(x) if (x > 0) x else c + optional
  expect_equal(snapshot(make())(1), 1)
})
