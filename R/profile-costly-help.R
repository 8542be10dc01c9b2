#' Models that are costly to evaluate
#'
#' When each call of a model takes long, as when it runs a solver in R, the time of [profile_lik()]
#' is the number of calls that it makes. This page says how to make fewer calls, how to share them
#' among processes, and how to stop and go on. `glance(x)$evaluations` counts the calls.
#'
#' # Making fewer calls
#' * Write the model as a [formula][observation-models] and not as a log-likelihood function. The
#'   profiler then works from the derivatives of the predictions, which take far fewer calls.
#'   [Differential equations][differential-equations] in a formula make no calls to R at all.
#' * In a density of your own, test a parameter with `ifelse()` and not with `if`, so that each
#'   row's value depends on that row alone. Otherwise the sets are the same, but take more calls.
#' * Ask for all quantities in one call, or add more with [update()][update.lik_profile()]. That
#'   reuses the search for optima, as `confint(x, level = )` and `tidy(x, conf.level = )` do.
#' * For a band, give one quantity that returns a vector. Its elements share their fits, so a finer
#'   band costs little more.
#' * `profile_control(points = 0)` leaves out the curves. `profile_control(starts = 1)` leaves out
#'   the search for other optima, and is safe only if the likelihood has a single optimum.
#'
#' # Stopping and going on
#' The work stops when a budget of [profile_control()] runs out, at an interrupt, or at an error
#' that leaves no way on. Terms that were finished keep their sets. Ends that were not yet rechecked
#' are `"unresolved"`, and [profile_checks()] says how far they had come. After an interrupt or an
#' error, [last_profile()] returns that result. `update()` finishes it, and its budget counts only
#' new calls.
#'
#' # Errors in your function
#' Once your function has worked at one point, an error at another point counts as `NA`. The check
#' `errors` gives the number of errors and the first message. The error itself reaches you in three
#' cases: it comes at the first call, it bars the way to an end, or after 20 errors in a row the
#' function also fails where it last worked.
#'
#' # Workers
#' After a call such as `future::plan("multisession", workers = 4)`, a model whose calls take half a
#' millisecond or more is shared among the workers. The packages future and future.apply must be
#' installed. The result is the same to the last digit, and a worker that fails costs only time.
#' Workers get the same copies of your functions as [saved-results] do. They are not used for the
#' first fit, or when `max_calls` is set.
#'
#' @examples
#' loglik <- function(p) sum(dgamma(precip, p[["shape"]], p[["rate"]], log = TRUE))
#' x <- profile_lik(loglik, "shape", start = c(shape = 2, rate = 0.1), lower = 0.001)
#' glance(x)$evaluations
#' update(x, list(mean = ~ shape / rate))
#' @name costly-models
NULL
