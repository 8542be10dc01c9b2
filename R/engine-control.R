#' Settings of the search
#'
#' @param starts How many starting points to try in the search for other optima. `1` searches only
#'   the region around `start`. `NULL` lets the model choose.
#' @param points About how many points each curve has. `0` finds the ends without a curve.
#' @param threads Threads for matrix work, many traits, compiled models and calibration. The
#'   workers of a `future` plan share them, with at least one each.
#' @param progress Whether a run that lasts more than two seconds shows its phase, calls and time.
#' @param memory The most memory, in GiB, that a pedigree model may take. A larger job is refused
#'   before it starts.
#' @param backend For mixed models: `"dense"`, `"sparse"` or `"iterative"` overrides the automatic
#'   choice. The last estimates the likelihood from random probes; see [pedigree_profile()].
#' @param trace Whether to keep a table of every iteration, for [profile_trace()].
#' @param max_calls,max_seconds A budget, for each trait's calls and for the whole time. Calls of
#'   the likelihood and of the quantities both count. When it runs out, the result comes back with a
#'   warning, and ends that were not finished are `"unresolved"`. [update()][update.lik_profile()]
#'   goes on from there.
#' @param compile Whether formulas and quantities are [compiled][compiled-models] where they can be.
#'   `FALSE` has R evaluate them at every point, which gives the same sets more slowly.
#' @param ... Must be empty.
#' @return A list of class `profile_control`.
#' @examples
#' profile_control(starts = 1, points = 0)
#' @export
profile_control <- function(
  starts = NULL, points = 31, threads = 2, progress = interactive(), memory = 8,
  backend = c("auto", "dense", "sparse", "iterative"), trace = FALSE, max_calls = Inf,
  max_seconds = Inf, compile = TRUE, ...
) {
  check_no_dots(...)
  if (!is.null(starts)) check_number(starts, "starts", 1, 1e4, whole = TRUE)
  check_number(points, "points", 0, 1e4, whole = TRUE)
  check_number(threads, "threads", 1, 1024, whole = TRUE)
  check_number(max_calls, "max_calls", 1, Inf)
  check_number(max_seconds, "max_seconds", 0, Inf)
  check_flag(progress, "progress")
  check_flag(trace, "trace")
  check_flag(compile, "compile")
  check_number(memory, "memory", 0, Inf)
  backend <- check_choice(backend, "backend", c("auto", "dense", "sparse", "iterative"))
  structure(
    list(
      starts = starts, points = points, threads = threads, progress = progress, memory = memory,
      backend = backend, trace = trace, max_calls = max_calls, max_seconds = max_seconds,
      compile = compile
    ),
    class = "profile_control"
  )
}

check_control <- function(control) {
  if (!inherits(control, "profile_control")) {
    abort("argument", "`control` must come from `profile_control()`.")
  }
  invisible(control)
}
