# A one-line bar on stderr. It appears only once a run has lasted `delay` seconds.
progress_bar <- function(delay = 2) {
  began <- proc.time()[["elapsed"]]
  shown <- 0L
  draw <- function(text) {
    message("\r", formatC(text, width = -shown), "\r", appendLF = FALSE)
    shown <<- nchar(text)
  }
  list(
    update = function(stage, fraction, calls = 0) {
      seconds <- proc.time()[["elapsed"]] - began
      if (seconds < delay) {
        return(invisible())
      }
      filled <- round(20 * min(max(fraction, 0), 1))
      facts <- c(stage[nzchar(stage)], if (calls > 0) counted(calls, "call"), as_clock(seconds))
      draw(paste0("[", strrep("=", filled), strrep(" ", 20 - filled), "] ", toString(facts)))
    },
    close = function() if (shown > 0L) draw("")
  )
}

as_clock <- function(seconds) {
  seconds <- as.integer(seconds)
  sprintf("%d:%02d:%02d", seconds %/% 3600L, seconds %/% 60L %% 60L, seconds %% 60L)
}
