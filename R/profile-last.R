#' What was finished when a profile was stopped
#'
#' An interrupt, or an error that leaves the search no way on, ends a call without a result.
#' `last_profile()` gives the work done until then, with the ends that were not finished marked
#' `"unresolved"`. [update()][update.lik_profile()] goes on from there.
#'
#' @return A [lik_profile]. It is an error if no profile has been stopped, or if the last one that
#'   failed did so before it had anything to keep.
#' @examples
#' fragile <- function(p) {
#'   if (p[["rate"]] > 6) stop("The solver gave up.")
#'   dpois(3, p[["rate"]], log = TRUE)
#' }
#' try(profile_lik(fragile, start = c(rate = 1), lower = 0))
#' last_profile()
#' @export
last_profile <- function() {
  if (is.null(unfinished$profile)) {
    abort("argument", "No profile has been interrupted or has failed with work to keep.")
  }
  unfinished$profile
}

unfinished <- new.env(parent = emptyenv())

# Runs `work(on_stop)`. If that fails, last_profile() gives the tables that it passed to `on_stop`,
# and never those of an earlier call.
keeping_unfinished <- function(asked, work) {
  kept <- NULL
  on.exit(unfinished$profile <- kept)
  tables <- work(function(tables) {
    asked$quantities <- asked$quantities[names(asked$quantities) %in% tables$terms$term]
    if (length(asked$quantities) > 0L) kept <<- without_originals(new_result(asked, tables))
  })
  on.exit()
  tables
}

# The package must not keep the user's own functions alive, unless the copies do not work.
without_originals <- function(x) {
  x <- tryCatch(verified(x), error = function(error) x)
  x$model$originals <- NULL
  x$quantities <- lapply(x$quantities, function(quantity) quantity[names(quantity) != "originals"])
  x
}
