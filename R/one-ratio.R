# The dense back end for a model with one effect, whose matrix is dense, sparse or the identity.
open_one_ratio <- function(model, control) {
  problem <- one_ratio_problem(model, control)
  list(batch = call_rust(wrap__rs_open_one_ratio, problem = problem, progress = control$progress))
}

one_ratio_problem <- function(model, control) {
  effect <- model$effects[[1L]]
  compressed <- function(matrix) list(starts = matrix@p, rows = matrix@i, values = matrix@x)
  list(
    y = model$y, x = compressed(model$X), reml = model$method == "REML",
    levels = as.integer(effect$level),
    size = if (effect$kind == "identity") length(effect$labels) else ncol(effect$matrix),
    dense = if (effect$kind == "dense") effect$matrix,
    sparse = if (effect$kind == "sparse") compressed(effect$matrix),
    threads = control$threads, memory = control$memory
  )
}
