#' Marker effects
#'
#' The best linear unbiased prediction of each marker's effect, from a model with [genotypes] as its
#' `K`. An individual's breeding value is the sum over markers of `estimate` times
#' (count - ploidy * `frequency`), also for one who was genotyped later.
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
  terms <- which(vapply(x$model[["effects"]], `[[`, "", "kind") == "genotypes")
  if (length(terms) == 0L) {
    abort("argument", "`x` must come from a mixed model with genotypes as its `K`.")
  }
  index <- component_index(x$model, component, term_names(x$model)[terms])
  effect <- x$model$effects[[index]]
  predictions <- predictions_of(x, index, trait)
  genotypes <- effect$matrix
  weights <- do.call(cbind, lapply(predictions, `[[`, "weight"))
  estimates <- matrix(0, ncol(genotypes), ncol(weights))
  estimates[minor_frequencies(genotypes) > 0, ] <- panel_fields(genotypes)$scales *
    marker_sums(genotypes, weights, x$control)
  stack_traits(Map(function(prediction, estimate) {
    label <- column_label(effect, prediction, length(estimate))
    c(label, genotypes$markers, list(estimate = estimate))
  }, predictions, asplit(estimates, 2L)))
}
