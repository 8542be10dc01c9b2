# A function that is called thousands of times would repeat each of its warnings as often.
warn_once <- function(code) {
  seen <- character()
  withCallingHandlers(code, warning = function(warning) {
    key <- paste(class(warning)[[1L]], conditionMessage(warning))
    if (key %in% seen) {
      tryInvokeRestart("muffleWarning")
    }
    seen <<- c(utils::tail(seen, 100L), key)
  })
}
