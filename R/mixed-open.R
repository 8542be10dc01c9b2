# Mixed models as Rust takes them, for one trait at a time or for several jointly.

# The latest model, if it is iterative: its `batch`, and the `key` by which it is known again. Its
# likelihood took many passes over the data, which later work on the result need not repeat.
latest_model <- new.env()

#' @export
open_model.mixed_model <- function(model, control) {
  problem <- mixed_problem(model, control)
  # Threads do not survive a fork.
  key <- c(problem[!names(problem) %in% c("probes", "centres")], Sys.getpid())
  latest <- if (identical(key, latest_model$key)) latest_model$batch
  latest_model$key <- latest_model$batch <- NULL
  opened <- call_rust(
    rs_open_mixed, problem = problem, latest = latest, progress = control$progress
  )
  if (opened$is_iterative) list2env(list(key = key, batch = opened$batch), latest_model)
  opened["batch"]
}

# `fits` picks some of the traits that are analysed apart.
call_mixed <- function(entry, model, control, ..., fits = NULL) {
  if (!is.null(fits) && !is.null(model$traits)) model$y <- model$y[, fits, drop = FALSE]
  call_rust(entry, problem = mixed_problem(model, control), ..., progress = control$progress)
}

# The one request from which Rust chooses the route, the back end and the probes.
mixed_problem <- function(model, control, families = trait_families(model)) {
  parts <- with_residual_fields(model_terms(model), model$blocks)
  terms <- lapply(parts$terms, as_inverse_effect, model$pedigree)
  list(
    y = model$y, traits = ncol(model$y), designs = lapply(mixed_designs(model), compressed_fields),
    families = families, effects = lapply(terms, effect_fields), pedigree = model$pedigree,
    blocks = parts$blocks, coefficients = model$coefficients,
    lower = model$lower, upper = model$upper, reml = model$method == "REML",
    backend = control$backend, probes = as.integer(model[["probes"]]), centres = centres_of(model),
    was_exact = isTRUE(model[["was_exact"]]), threads = control$threads, memory = control$memory
  )
}

trait_families <- function(model) {
  offsets <- if (is_latent(model)) latent_offsets(model)
  Map(function(family, trait) {
    if (family$name == "gaussian") {
      return(list(kind = "gaussian"))
    }
    kind <- if (is_case_control(model)) "case_control" else "latent"
    c(family[names(family) != "levels"], list(
      kind = kind, categories = length(family$scores), offsets = offsets[, trait],
      weights = as.double(model$weights)
    ))
  }, model$families, seq_along(model$families))
}

model_terms <- function(model) c(model$effects, list(model$residual))

mixed_designs <- function(model) if (is.list(model$X)) model$X else list(model$X)

compressed_fields <- function(matrix) list(starts = matrix@p, rows = matrix@i, values = matrix@x)

effect_fields <- function(effect) {
  matrix <- if (effect$kind == "inverse") effect$matrix$inverse else effect$matrix
  size <- if (is.null(matrix)) length(effect$labels) else ncol(matrix)
  is_sparse <- effect$kind %in% c("sparse", "inverse")
  entries <- if (is_sparse) compressed_fields(matrix) else list(values = matrix)
  if (effect$kind == "genotypes") entries <- panel_fields(matrix)
  design <- if (!is.null(effect$design)) compressed_fields(effect$design)
  c(
    list(kind = effect$kind, size = size, levels = as.integer(effect$level), design = design),
    entries, list(weights = effect$weights, field = effect$field)
  )
}

# The back ends know where other maxima may lie, and each evaluation is costly. Ends are refitted
# from other starts only where a component is weak enough for a profile to have two branches, or
# where a variance at 0 would leave a correlation undetermined.
mixed_search <- function(effects, records, blocks) {
  correlated <- any(block_sizes(blocks) > 1L, vapply(blocks, is_structured, NA))
  may_branch <- length(blocks) > 2L || correlated
  restarts <- if (may_branch) restarts_for(effects, records)
  list(starts = 4L, rechecks = max(restarts, as.integer(correlated)))
}

restarts_for <- function(effects, records) {
  levels <- vapply(effects, function(effect) sum(tabulate(effect$level) > 0L), 0L)
  call_rust(rs_restarts, records = records, levels = levels)
}

# Even beside one weak variance, the profile of a fixed effect may have two branches.
with_coefficient_search <- function(model) {
  if (length(model$coefficients$column) > 0L && model$search$rechecks == 0L) {
    model$search$rechecks <- min(restarts_for(model$effects, nrow(model$y)), 1L)
  }
  model
}
