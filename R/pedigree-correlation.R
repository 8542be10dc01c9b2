#' Profile interval for a genetic correlation
#'
#' Fits two traits jointly, with an unstructured 2 by 2 covariance matrix for each random effect
#' and for the residual, and gives the profile-likelihood confidence set of the genetic correlation
#' or of any other term. A correlation of -1 or 1 is a legal estimate and a legal end. Where a
#' genetic variance may be 0, the correlation is not determined, and its set is all of -1 to 1.
#'
#' A record may have either trait or both. Where none has both, as for one trait in two sexes or
#' two environments, the residual covariance is left out, and `re` and `rp` do not exist.
#'
#' @section Terms:
#' For traits `a` and `b`, and components named as in [pedigree_profile()]:
#'
#' | Name | Meaning |
#' |---|---|
#' | `rg`, `re`, `rp` | the genetic, residual and phenotypic correlations |
#' | `r_g` | the correlation of any other component `g` |
#' | `h2_a`, `h2_b` | each trait's heritability, defined as in [pedigree_profile()] |
#' | `genetic_a`, `genetic_b`, `genetic_cov` | the genetic variances and covariance |
#' | `residual_a`, `g_cov` and so on | the same for each other component |
#'
#' @inheritParams pedigree_profile
#' @param object A formula with `cbind(a, b)` on its left, or a numeric matrix of two columns. Each
#'   trait gets its own coefficients for the fixed effects.
#' @param quantity Names of terms, formulas in them, or a named list of these.
#' @param units The unit of both traits, or of each. A named vector labels each term instead.
#' @return A `lik_profile`. `profile_at(x, c(0, 1), "rg")` tests whether the traits are genetically
#'   uncorrelated, and whether they are genetically one trait.
#' @references Lynch, M. and Walsh, B. (1998). *Genetics and Analysis of Quantitative Traits*,
#'   chapters 21 and 27. Sinauer.
#' @examples
#' set.seed(1)
#' herd <- simulate_pedigree(
#'   300, list(genetic = matrix(c(4, 2, 2, 3), 2), residual = diag(c(4, 3))),
#'   mean = c(weight = 50, height = 70)
#' )
#' pedigree_correlation(cbind(weight, height) ~ sex, herd$records, pedigree = herd$pedigree)
#' @export
pedigree_correlation <- function(object, data = NULL, pedigree = NULL,
                                 K = NULL, # nolint: object_name_linter.
                                 id = "id", maternal = NULL, quantity = "rg",
                                 method = c("REML", "ML"), level = 0.95, cutoff = NULL, at = NULL,
                                 units = NULL, control = profile_control(),
                                 X = NULL, # nolint: object_name_linter.
                                 unmatched = c("error", "founder", "drop"),
                                 missing_codes = c("error", "missing", "real"),
                                 Kinv = NULL, # nolint: object_name_linter.
                                 groups = NULL, subset = NULL) {
  method <- check_choice(method, "method", c("REML", "ML"))
  check_control(control)
  find_subset <- subset_finder(substitute(subset), function() subset, object, parent.frame())
  input <- mixed_input(
    object, data, pedigree, K, id, maternal, X, unmatched, missing_codes, Kinv, groups, find_subset,
    method, control
  )
  model <- two_trait_model(input, method)
  if (identical(sort(names(units)), sort(colnames(model$y)))) {
    units <- unname(units[colnames(model$y)])
  }
  if (is.null(quantity)) quantity <- "rg"
  check_residual_terms(quantity, model)
  quantities <- as_quantities(
    quantity, covariance_names(model), correlation_quantities(model, trait_units(units, 2L)),
    if (!is.null(names(units))) units, model
  )
  reference <- default_reference(model, level, cutoff)
  run_profile(model, quantities, reference, at, control, match.call())
}

check_residual_terms <- function(quantity, model) {
  asked <- unlist(lapply(c(quantity), function(term) {
    if (inherits(term, "formula")) all.vars(term) else if (is.character(term)) term
  }))
  absent <- intersect(asked, residual_terms)
  if (!model$residual_covariance && length(absent) > 0L) {
    abort(
      "quantity", "No record has both traits, so there is no residual covariance and no ",
      listing(absent, quote = "`"), "."
    )
  }
}
