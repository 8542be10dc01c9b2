# What a tape of `code` gives at the `points`, whose columns are the parameters `p`. It is written
# down at the point `at`. The `slopes` have a row for each element, and are those at the first
# point.
on_tape <- function(code, points, at = points[1L, ], env = parent.frame()) {
  tape <- new_tape(at)
  tape <- tape_fields(
    tape,
    suppressWarnings(trace_with(code, list(p = tape$parameters), env, tape))
  )
  found <- call_rust(rs_tape_values, tape = tape, points = as.double(t(points)), slopes = TRUE)
  list(
    values = matrix(found$values, nrow(points), byrow = TRUE),
    slopes = matrix(found$slopes, ncol = length(at), byrow = TRUE)
  )
}

in_r <- function(code, points, env = parent.frame()) {
  at <- function(p) as.double(suppressWarnings(eval(code, list(p = p), env)))
  do.call(rbind, at_each(points, at))
}

# Which values differ, if any NA stands for any other.
differing <- function(found, expected, tolerance = 1e-12, least = 0) {
  is_near <- is.finite(expected) & abs(found - expected) <= tolerance * pmax(abs(expected), least)
  which(!(is.na(found) & is.na(expected) | (found == expected | is_near) %in% TRUE))
}

expect_as_in_r <- function(code, points, ..., env = parent.frame()) {
  found <- on_tape(code, points, env = env)$values
  expected <- in_r(code, points, env)
  wrong <- differing(found, expected, ...)[1L]
  at <- points[(wrong - 1L) %% nrow(points) + 1L, ]
  testthat::expect(
    is.na(wrong),
    paste(
      deparse1(code), "at", toString(at), "gives", found[wrong], "for", expected[wrong]
    )
  )
}

expect_slopes <- function(code, point, tolerance = 1e-6, env = parent.frame()) {
  found <- on_tape(code, rbind(point), env = env)$slopes
  expected <- central_difference(function(p) c(in_r(code, rbind(p), env)), point, 1e-5)
  testthat::expect_equal(c(found), c(expected), tolerance = tolerance, label = deparse1(code))
}

# A call of some of the `functions`, which have the numbers of their arguments, down to `leaves`.
random_code <- function(depth, functions, leaves) {
  if (depth == 0L || stats::runif(1L) < 0.15) {
    return(leaves[[sample.int(length(leaves), 1L)]])
  }
  name <- sample(names(functions), 1L)
  operands <- replicate(functions[[name]], random_code(depth - 1L, functions, leaves), FALSE)
  as.call(c(as.name(name), operands))
}

uncompiled <- function(...) profile_control(compile = FALSE, ...)

# The result of the compiled model, whose sets are those that R's own evaluation gives.
expect_same_both_ways <- function(..., tolerance = 1e-6) {
  x <- profile_lik(...)
  plain <- suppressWarnings(profile_lik(..., control = uncompiled()))
  testthat::expect_identical(c(x$fits$obstacle, plain$fits$obstacle), c("", "`compile = FALSE`"))
  testthat::expect_equal(x$fits$loglik, plain$fits$loglik, tolerance = 1e-8)
  columns <- c("term", "conf.low", "conf.high", "low.status", "high.status")
  testthat::expect_equal(x$sets[columns], plain$sets[columns], tolerance = tolerance)
  invisible(x)
}
