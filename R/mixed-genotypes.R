# Genotypes as the matrix of a mixed model, and the back end that they take.

# A source as as_relationship() gives. Its matrix is centred, so its columns sum to 0.
genotype_source <- function(genotypes, what, control) {
  fields <- panel_fields(genotypes)
  list(
    matrix = genotypes, labels = genotypes$id, what = what, markers = TRUE,
    diagonal = call_genotypes(rs_genomic_diagonal, fields, seq_len(nrow(genotypes)), control),
    entries = list(sums = numeric(nrow(genotypes))),
    note = paste0(
      what, " is GCTA's matrix of ", counted(length(fields$markers), "marker"),
      if (length(fields$markers) < ncol(genotypes)) paste(", without", monomorphic_count(genotypes)),
      "."
    )
  )
}

# Costs count operations in double precision. An exact back end is taken if it costs less than the
# first of these, a few seconds, or than the second times the iterative one.
trifling_cost <- 3e11
worth_of_exactness <- 3

# Per entry of the genotypes, the iterative back end costs about this for the probes and for each
# trait of a model with one ratio, and for each parameter of any other.
iterative_costs <- list(probes = 1500, trait = 25, parameter = 3e4)
# Per cube of its side, a matrix costs about this for a model with one ratio, for each parameter of
# any other, and for its eigenvectors. They take this many copies of it.
dense_costs <- list(one_ratio = 3, parameter = 7, eigenvectors = 12)
dense_copies <- list(one_ratio = 2, parameter = 4, eigenvectors = 7)

# "dense" forms the matrices, "markers" decomposes the one matrix from the markers' side, and
# "iterative" uses only products. The term numbered `whole` keeps the people without records.
genotype_route <- function(model, control, whole = NULL) {
  backend <- backend_of(model, control)
  if (backend == "iterative") {
    return("iterative")
  }
  if (backend == "sparse" || inherits(model, "latent_model")) {
    return("dense")
  }
  costs <- route_costs(model, control$memory, whole)
  exact <- names(which.min(costs[c("dense", "markers")]))
  affordable <- costs[[exact]] <= max(trifling_cost, worth_of_exactness * costs[["iterative"]])
  if (backend == "dense" || affordable) exact else "iterative"
}

# Infinite for a route that does not apply, or does not fit in the memory.
route_costs <- function(model, memory, whole) {
  terms <- which(vapply(model$effects, `[[`, "", "kind") == "genotypes")
  people <- vapply(terms, function(term) length(formed_rows(model, term, whole)), 0)
  markers <- vapply(model$effects[terms], function(effect) ncol(effect$matrix), 0)
  is_simple <- has_one_ratio(model)
  records <- nrow(model$y) * joint_traits(model)
  if (any(terms %in% whole)) records <- max(records, people)
  fits <- if (model$joint) 1 else ncol(model$y)
  work <- if (is_simple) "one_ratio" else "parameter"
  times <- if (is_simple) 1 else length(model$parameters) * fits
  cubic <- function(side, work, times = 1, besides = 0) {
    doubles <- dense_copies[[work]] * side^2 + besides
    if (8 * doubles <= memory * 2^30) dense_costs[[work]] * times * side^3 else Inf
  }
  from_markers <- is_simple && markers < nrow(model$y) - ncol(model$X)
  c(
    dense = sum(people^2 * markers) + cubic(records, work, times, sum(people^2)),
    markers = if (from_markers) people * markers^2 + cubic(markers, "eigenvectors") else Inf,
    iterative = sum(people * markers) * if (is_simple) {
      iterative_costs$probes + iterative_costs$trait * fits
    } else {
      iterative_costs$parameter * times
    }
  )
}

formed_rows <- function(model, term, whole) {
  effect <- model$effects[[term]]
  if (term %in% whole) seq_along(effect$labels) else setdiff(effect$level, 0L)
}

has_genotypes <- function(model) "genotypes" %in% vapply(model[["effects"]], `[[`, "", "kind")

# The model with matrices in place of its genotypes, if that is its route.
with_formed_matrices <- function(model, control, whole = NULL) {
  if (has_genotypes(model) && genotype_route(model, control, whole) == "dense") {
    for (term in which(vapply(model$effects, `[[`, "", "kind") == "genotypes")) {
      rows <- formed_rows(model, term, whole)
      model$effects[[term]] <- dense_effect(model$effects[[term]], NULL, control, rows)
    }
  }
  model
}

#' Marker effects
#'
#' The best linear unbiased prediction of each marker's effect, from a model with
#' [genotypes] as its `K`. An individual's breeding value is the sum over markers of `estimate` times
#' (count - 2 * `frequency`), also for one who was genotyped later.
#'
#' @inheritParams breeding_values
#' @param component The name of a set of genotypes. The default is the first.
#' @return The genotypes' table of markers, with `estimate`, the effect of one copy of the counted
#'   allele. It is 0 for a monomorphic marker. Traits and a term's columns are stacked as by
#'   [breeding_values()].
#' @examples
#' set.seed(1)
#' counts <- matrix(rbinom(300 * 50, 2, 0.4), 300)
#' y <- drop(counts %*% rnorm(50, sd = 0.2)) + rnorm(300)
#' head(marker_effects(pedigree_profile(y, K = as_genotypes(counts))))
#' @export
marker_effects <- function(x, component = NULL, trait = NULL) {
  x <- upgrade(x)
  effects <- Filter(function(effect) effect$kind == "genotypes", x$model[["effects"]])
  if (length(effects) == 0L) {
    abort("argument", "`x` must come from a mixed model with genotypes as its `K`.")
  }
  index <- component_index(x$model, component, vapply(effects, `[[`, "", "name"))
  effect <- x$model$effects[[index]]
  predictions <- predictions_of(x, index, trait)
  weights <- do.call(cbind, lapply(predictions, `[[`, "weight"))
  estimates <- matrix(0, ncol(effect$matrix), ncol(weights))
  estimates[minor_frequencies(effect$matrix) > 0, ] <- panel_fields(effect$matrix)$scales *
    marker_sums(effect$matrix, weights, x$control)
  stack_traits(Map(function(own, estimate) {
    c(column_label(effect, own, length(estimate)), effect$matrix$markers, list(estimate = estimate))
  }, predictions, asplit(estimates, 2L)))
}
