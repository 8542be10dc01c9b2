# Errors in the user's functions that the search steps back from, as it does from NaN.
#
# One calling handler serves all the calls, since a tryCatch() would cost more than many of them do.
# It logs the error and starts a jump, which Rust stops and does not resume.

# running  set by Rust in place: 1 within the model's function, 2 within a quantity's, and 0 where
#          an error must go its own way
# caught   TRUE while the jump is under way
new_error_log <- function() {
  list2env(list(running = integer(1L), caught = FALSE, counts = integer(2L)), parent = emptyenv())
}

logging_errors <- function(log, code) {
  step_back <- function(error) {
    if (log$running == 0L || is_time_limit(error)) {
      return()
    }
    log$counts[[log$running]] <- log$counts[[log$running]] + 1L
    if (is.null(log$first)) log$first <- error
    log$last <- error
    log$caught <- TRUE
    invokeRestart("proflik_step_back")
  }
  withRestarts(withCallingHandlers(code, error = step_back), proflik_step_back = function() NULL)
}

# call_profiler(), which raises the last of any errors unless its value `is_whole()`.
call_stepping_back <- function(is_whole, ...) {
  log <- new_error_log()
  value <- logging_errors(log, call_profiler(..., errors = log))
  if (sum(log$counts) > 0L && !is_whole(value)) stop(log$last)
  value
}

# setTimeLimit() stops a computation by an error that has no class of its own.
is_time_limit <- function(error) {
  limits <- paste("reached", c("elapsed", "CPU", "session elapsed", "session CPU"), "time limit")
  any(conditionMessage(error) %in% gettext(limits, domain = "R"))
}

# The tables with the errors among their checks, and with the ends that errors barred unresolved.
with_errors <- function(tables, log) {
  if (sum(log$counts) == 0L || nrow(tables$fits) == 0L) {
    return(tables)
  }
  detail <- paste0(
    counted(sum(log$counts), "call"), " ended in an error, and the search stepped back. ",
    "The first: ", conditionMessage(log$first)
  )
  caveat <- data.frame(fit = tables$fits$fit, check = "errors", detail)
  tables$caveats <- rbind(tables$caveats, caveat)
  for (side in c("low", "high")) {
    column <- function(suffix) paste0(side, suffix)
    basis <- tables$sets[[column(".basis")]]
    barred <- basis %in% c("gave_up", "unconverged") |
      log$counts[[1L]] > 0L & tables$sets[[column(".nan")]] & basis != "plateau" |
      log$counts[[2L]] > 0L & basis == "quantity_jump"
    changed <- c(paste0("conf.", side), column(c(".status", ".basis", ".nan")))
    tables$sets[barred, changed] <- list(NA_real_, "unresolved", "error", FALSE)
  }
  tables
}

# Whether errors left no way on: to an end, or to a value of a quantity at all.
is_blocked <- function(tables, log, terms) {
  "error" %in% c(tables$sets$low.basis, tables$sets$high.basis) ||
    sum(log$counts) > 0L && !all(terms %in% tables$terms$term)
}
