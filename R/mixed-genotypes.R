# Genotypes as the matrix of a mixed model, and the back end that they take.

# A source as as_relationship() gives. Its matrix is centred, so its columns sum to 0. One that is
# made pair by pair is no product of the calls, so it is formed here, and they are kept as `calls`.
genotype_source <- function(genotypes, what, control) {
  called <- called_genotypes(genotypes)
  genotypes <- called$genotypes
  fields <- panel_fields(genotypes)
  has_monomorphic <- length(fields$markers) < ncol(genotypes)
  source <- list(
    labels = genotypes$id, what = what, markers = TRUE,
    entries = list(sums = numeric(nrow(genotypes))),
    dropped = genotypes$dropped, kept = genotypes$kept, remarks = genotype_remarks(called),
    note = paste0(
      what, " is GCTA's matrix of ", counted(length(fields$markers), "marker"),
      if (has_monomorphic) paste(", without", monomorphic_count(genotypes)), "."
    )
  )
  if (!called$by_pairs) {
    diagonal <- call_genotypes(rs_genomic_diagonal, fields, seq_len(nrow(genotypes)), control)
    return(c(source, list(matrix = genotypes, diagonal = diagonal)))
  }
  pairs <- pairwise_matrix(genotypes, control)
  c(source, list(
    matrix = pairs$matrix, diagonal = diag(pairs$matrix),
    calls = list(genotypes = genotypes, factors = pairs$factors)
  ))
}

# The records that are `kept`, less those of individuals who were left out for their missing calls.
without_uncalled <- function(kept, ids, source) {
  if (length(source$dropped) == 0L) {
    return(kept)
  }
  called <- kept & !ids %in% source$dropped
  if (any(kept) && !any(called)) {
    abort("records", "Every record is of an individual whom ", source$what, " lacks calls for.")
  }
  called
}

# For print() of a result. `called` is what called_genotypes() gives.
genotype_remarks <- function(called, fate = "Any records of those individuals are dropped.") {
  genotypes <- called$genotypes
  remarks <- c(
    genotypes$remarks,
    if (!all(genotypes$kept) || length(genotypes$dropped) > 0L) fate,
    if (called$by_pairs) {
      paste(
        percent(mean(genotypes$markers$missing)), "of the calls are missing, so each pair is",
        "related by those that it shares; see ?genomic_matrix."
      )
    }
  )
  if (length(remarks) > 0L) paste(remarks, collapse = " ")
}

# Sets of markers from one file share their remarks, which are then given once.
source_remarks <- function(sources) {
  sources <- Filter(function(source) !is.null(source[["remarks"]]), sources)
  remarks <- vapply(sources, `[[`, "", "remarks")
  whose <- split(vapply(sources, `[[`, "", "what"), factor(remarks, unique(remarks)))
  paste0(vapply(whose, plain_listing, ""), ": ", names(whose), recycle0 = TRUE)
}

# Costs count operations in double precision. An exact back end is taken if it costs less than the
# first of these, a few seconds, or than the second times the iterative one.
trifling_cost <- 3e11
worth_of_exactness <- 3
# Only the dense one gives every prediction error, which is worth about a minute.
worth_of_errors <- 5e12

# Per entry of the genotypes, the iterative back end costs about this for the probes and for each
# trait of a model with one ratio, and for each parameter of any other.
iterative_costs <- list(probes = 1500, trait = 25, parameter = 1e4)
# Per cube of its side, a matrix costs about this for a model with one ratio, for each parameter of
# any other, for all prediction errors, and for its eigenvectors. They take this many copies of it.
dense_costs <- list(one_ratio = 3, parameter = 7, errors = 5, eigenvectors = 12)
dense_copies <- list(one_ratio = 2, parameter = 4, errors = 4, eigenvectors = 7)

# "dense" forms the matrices, "markers" decomposes the one matrix from the markers' side, and
# "iterative" uses only products. A job that predicts says which `term`, whose people without
# records then count too, and whether it wants `all_errors`.
genotype_route <- function(model, control, predicted = NULL) {
  if (control$backend == "iterative") {
    return("iterative")
  }
  if (control$backend == "sparse" || inherits(model, "latent_model")) {
    return("dense")
  }
  costs <- route_costs(model, control$memory, predicted)
  exact <- names(which.min(costs[c("dense", "markers")]))
  worth <- max(
    if (isTRUE(predicted$all_errors)) worth_of_errors else trifling_cost,
    worth_of_exactness * costs[["iterative"]]
  )
  if (control$backend == "dense" || costs[[exact]] <= worth) exact else "iterative"
}

# Infinite for a route that does not apply, or does not fit in the memory.
route_costs <- function(model, memory, predicted) {
  terms <- genotype_terms(model)
  people <- vapply(terms, function(term) length(formed_rows(model, term, predicted)), 0)
  markers <- vapply(model$effects[terms], function(effect) ncol(effect$matrix), 0)
  side <- max(nrow(model$y), people) * joint_traits(model)
  fits <- if (model$joint) 1 else ncol(model$y)
  work <- if (has_one_ratio(model)) "one_ratio" else "parameter"
  if (isTRUE(predicted$all_errors)) work <- "errors"
  times <- if (work == "parameter") length(model$parameters) * fits else 1
  cubic <- function(side, work, times = 1, besides = 0) {
    doubles <- dense_copies[[work]] * side^2 + besides
    if (8 * doubles <= memory * 2^30) dense_costs[[work]] * times * side^3 else Inf
  }
  from_markers <- work == "one_ratio" && markers < nrow(model$y) - ncol(model$X)
  c(
    dense = sum(people^2 * markers) + cubic(side, work, times, sum(people^2)),
    markers = if (from_markers) people * markers^2 + cubic(markers, "eigenvectors") else Inf,
    iterative = sum(people * markers) * if (work == "parameter") {
      iterative_costs$parameter * times
    } else {
      iterative_costs$probes + iterative_costs$trait * fits
    }
  )
}

formed_rows <- function(model, term, predicted) {
  effect <- model$effects[[term]]
  if (term %in% predicted$term) seq_along(effect$labels) else setdiff(effect$level, 0L)
}

genotype_terms <- function(model) which(vapply(model[["effects"]], `[[`, "", "kind") == "genotypes")

takes_route <- function(route, model, control, predicted = NULL) {
  length(genotype_terms(model)) > 0L && genotype_route(model, control, predicted) == route
}

# The model with matrices in place of its genotypes, if that is its route.
with_formed_matrices <- function(model, control, predicted = NULL) {
  if (takes_route("dense", model, control, predicted)) {
    for (term in genotype_terms(model)) {
      rows <- formed_rows(model, term, predicted)
      model$effects[[term]] <- dense_effect(model$effects[[term]], NULL, control, rows)
    }
  }
  model
}
