# A function that is called thousands of times would repeat each of its warnings as often.

# Text that differs at every call, such as a file's name, must not fill the memory or the console.
most_kinds_of_warning <- 20L

# Holds back the warnings of `code` until it ends, in whatever way. Of those that differ only in
# their numbers the first is then given, with their `count`.
warn_once <- function(code) {
  held <- list()
  on.exit(for (kind in held) warning(with_count(kind$first, kind$count)))
  withCallingHandlers(code, warning = function(warning) {
    first <- if (is.null(warning[["proflik_first"]])) warning else warning[["proflik_first"]]
    count <- if (is.null(warning[["proflik_first"]])) 1L else warning[["count"]]
    key <- kind_of_warning(first)
    if (!key %in% names(held) && length(held) >= most_kinds_of_warning) {
      key <- "others"
      first <- new_condition("others", "warning", "There were other kinds of warning.", list())
    }
    # A condition that is only signalled has no restart, and is no warning to the user.
    if (!is.null(findRestart("muffleWarning"))) {
      if (is.null(held[[key]])) held[[key]] <<- list(first = first, count = 0L)
      held[[key]]$count <<- held[[key]]$count + count
      invokeRestart("muffleWarning")
    }
  })
}

kind_of_warning <- function(warning) {
  number <- "\\s*[-+]?(\\d+[.]?\\d*|[.]\\d+)([eEdD][-+]?\\d+)?"
  text <- gsub(number, "#", conditionMessage(warning), perl = TRUE, useBytes = TRUE)
  paste(class(warning)[[1L]], paste(text, collapse = " "))
}

# The first is kept whole, so that counts add up where one such call runs inside another.
with_count <- function(first, count) {
  if (count == 1L) {
    return(first)
  }
  message <- paste0(trimws(first$message, "right"), " [", format_count(count), " times]")
  replace(first, c("message", "count", "proflik_first"), list(message, count, first))
}
