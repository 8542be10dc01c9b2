# A one-line bar on stderr. It appears only once a run has lasted `delay` seconds.
progress_bar <- function(delay = 2) {
  began <- proc.time()[["elapsed"]]
  shown <- 0L
  draw <- function(text) {
    message("\r", formatC(text, width = -shown), "\r", appendLF = FALSE)
    shown <<- nchar(text)
  }
  list(
    update = function(stage, fraction) {
      if (proc.time()[["elapsed"]] - began < delay) {
        return(invisible())
      }
      filled <- round(30 * min(max(fraction, 0), 1))
      draw(paste0("[", strrep("=", filled), strrep(" ", 30 - filled), "] ", stage))
    },
    close = function() if (shown > 0L) draw("")
  )
}
