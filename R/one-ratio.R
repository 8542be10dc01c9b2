# The dense back end for a model with one effect, whose matrix is dense, sparse or the identity.
open_one_ratio <- function(model, control) {
  problem <- one_ratio_problem(model, control)
  list(batch = call_rust(wrap__rs_open_one_ratio, problem = problem, progress = control$progress))
}

one_ratio_problem <- function(model, control) {
  list(
    y = model$y, x = compressed_fields(model$X), effect = effect_fields(model$effects[[1L]]),
    reml = model$method == "REML", threads = control$threads, memory = control$memory
  )
}

compressed_fields <- function(matrix) list(starts = matrix@p, rows = matrix@i, values = matrix@x)

effect_fields <- function(effect) {
  size <- if (is.null(effect$matrix)) length(effect$labels) else ncol(effect$matrix)
  entries <- if (effect$kind == "sparse") {
    compressed_fields(effect$matrix)
  } else {
    list(values = effect$matrix)
  }
  c(list(kind = effect$kind, size = size, levels = as.integer(effect$level)), entries)
}
