# Run by bench/peers.R with an input and an output file: gaston's REML fits, without intervals.

files <- commandArgs(trailingOnly = TRUE)
input <- readRDS(files[[1L]])
invisible(loadNamespace("gaston"))
time <- system.time({
  parts <- eigen(input$relation, symmetric = TRUE)
  parts$values <- pmax(parts$values, 0)
  fit <- function(y) gaston::lmm.diago(y, eigenK = parts, verbose = FALSE)$tau
  fits <- apply(input$traits, 2L, fit)
})
saveRDS(c(seconds = time[["user.self"]] + time[["sys.self"]], genetic = fits[[1L]]), files[[2L]])
