#' Saved results
#'
#' A [lik_profile] is plain R data, so [saveRDS()] keeps it, and its tables always stay readable. It
#' also holds its model, so that [profile_at()], [update()][update.lik_profile()] and other calls
#' that make new fits work in another R process. Results of earlier versions of proflik open as they
#' are, and keep their values until you fit them again.
#'
#' # Your own functions
#' A result keeps a copy of each function that you gave, with the variables that the function uses.
#' It also stores the function's values at up to four points. Before any new fit, the function must
#' give those values again: a log-likelihood to 1e-4, and a quantity or a gradient to 1e-6 of its
#' size. Otherwise the new fit is refused with a `proflik_error_stale_fit` that gives the cause. The
#' check cannot notice a change that leaves all the stored values as they were.
#'
#' These are copied, so new fits still work after they have changed, or in another process:
#'
#' * Variables and functions, also inside lists, formulas, environments, S4 slots, R6 objects,
#'   data.tables and `...`.
#' * Variables that the function sets by `<<-`, or by `assign()` to the global environment. The
#'   result has its own copies of those.
#' * What `get()`, `do.call()` or `eval()` finds through text or code that the function holds.
#' * Your S3 methods of the generics that the function calls. Functions of attached packages are
#'   found again too.
#'
#' These are not copied, so new fits are refused once they have changed or are missing:
#'
#' * A variable whose name the function computes, your own S4 methods, and reference classes.
#' * Files, options and compiled code, such as the library of a TMB object.
#' * Random numbers without a seed.
#'
#' @seealso [genotypes], whose file a result needs for new fits.
#' @examples
#' events <- c(2, 0, 3, 1)
#' loglik <- function(p) sum(dpois(events, p[["rate"]], log = TRUE))
#' file <- tempfile(fileext = ".rds")
#' saveRDS(profile_lik(loglik, start = c(rate = 1), lower = 0), file)
#' rm(events, loglik)
#' profile_at(readRDS(file), 3)
#' unlink(file)
#' @name saved-results
NULL
