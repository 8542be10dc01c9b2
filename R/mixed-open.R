# Mixed models as Rust takes them, for one trait at a time or for several jointly.

#' @export
open_model.mixed_model <- function(model, control) {
  control$backend <- backend_of(model, control)
  model <- with_formed_matrices(model, control)
  by_markers <- takes_route("markers", model, control)
  batch <- if (!by_markers) call_mixed(rs_open_components, model, control)
  if (is.null(batch)) {
    problem <- one_ratio_problem(model, control)
    batch <- call_rust(rs_open_one_ratio, problem = problem, progress = control$progress)
  }
  list(batch = batch)
}

# `fits` picks some of the traits that are analysed apart. genotype_route() explains `predicted`.
call_mixed <- function(entry, model, control, ..., fits = NULL, predicted = NULL) {
  model <- with_formed_matrices(model, control, predicted)
  terms <- lapply(model_terms(model), as_inverse_effect, model$pedigree)
  y <- if (is.null(fits) || is.null(model$traits)) model$y else model$y[, fits, drop = FALSE]
  problem <- list(
    y = y, traits = ncol(y), designs = lapply(mixed_designs(model), compressed_fields),
    effects = lapply(terms, effect_fields), pedigree = model$pedigree,
    blocks = model$blocks, coefficients = model$coefficients,
    lower = model$lower, upper = model$upper, reml = model$method == "REML",
    backend = control$backend, probes = as.integer(model[["probes"]]), threads = control$threads,
    memory = control$memory
  )
  call_rust(entry, problem = problem, ..., progress = control$progress)
}

model_terms <- function(model) c(model$effects, list(model$residual))

mixed_designs <- function(model) if (is.list(model$X)) model$X else list(model$X)

# For the dense back end of a model with one effect.
one_ratio_problem <- function(model, control) {
  effect <- model$effects[[1L]]
  if (!takes_route("markers", model, replace(control, "backend", "dense"))) {
    effect <- dense_effect(effect, model$pedigree, control)
  }
  list(
    y = model$y, traits = ncol(model$y), x = compressed_fields(model$X),
    effect = effect_fields(effect), reml = model$method == "REML", threads = control$threads,
    memory = control$memory
  )
}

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
    entries, list(weights = effect$weights)
  )
}

# The effect of a pedigree, an inverse or genotypes, as the relationships among some `rows`.
dense_effect <- function(effect, pedigree, control, rows = setdiff(effect$level, 0L)) {
  if (!effect$kind %in% c("pedigree", "inverse", "genotypes")) {
    return(effect)
  }
  check_matrix_memory(length(rows), control$memory)
  effect$matrix <- switch(effect$kind,
    genotypes = formed_matrix(effect$matrix, rows, control),
    inverse = invert(effect$matrix$inverse, rows, control),
    pedigree = pedigree_matrix(pedigree, rows, control)
  )
  effect$labels <- effect$labels[rows]
  effect$level[] <- match(effect$level, rows, nomatch = 0L)
  replace(effect, "kind", "dense")
}

# Whether the model is one variance beside the residual, with a likelihood in their ratio.
has_one_ratio <- function(model) {
  length(model$effects) == 1L && length(model$parameters) == 2L && all(model$lower < model$upper) &&
    is.null(model$effects[[1L]]$design) && is.null(model$residual$weights)
}

# The back ends know where other maxima may lie, and each evaluation is costly. Ends are refitted
# from other starts only where a component is weak enough for a profile to have two branches, or
# where a variance at 0 would leave a correlation undetermined.
mixed_search <- function(effects, records, blocks) {
  levels <- vapply(effects, function(effect) sum(tabulate(effect$level) > 0L), 0L)
  correlated <- any(block_sizes(blocks) > 1L)
  weak <- (length(blocks) > 2L || correlated) && (records <= 500L || any(levels <= 10L))
  list(starts = 4L, rechecks = if (weak) 2L else as.integer(correlated))
}
