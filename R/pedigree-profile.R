#' Profile intervals for variance components and heritability
#'
#' Fits a Gaussian mixed model with a pedigree or relationship matrices, and gives the
#' profile-likelihood confidence set of each variance component, of the heritability, or of any
#' formula in the components. A variance may be exactly 0, at the maximum or at an end.
#'
#' @section Components:
#' * `genetic`: the additive effect through the pedigree, or a single `K` or `Kinv`.
#' * Each name of a `K` or `Kinv` list. A single matrix is called `K` or `Kinv` where the name
#'   `genetic` is taken.
#' * `maternal`: the mother's additive effect through the pedigree, independent of `genetic`.
#' * `g` for each `(1 | g)`. With repeated records, `(1 | id)` is the permanent environment.
#' * `residual`.
#'
#' `h2` is the first genetic component's share of the summed variance. A supplied matrix's
#' component enters that share times the matrix's mean diagonal over the records used, so kinship
#' and twice kinship give the same `h2`. For a marker matrix its mean is first taken off, as in
#' GEMMA. A pedigree's component enters as it is, and refers to the base population. The components
#' themselves are on the scale of the matrix as given.
#'
#' @section Genetic groups:
#' A parent's code may name the population that an unknown parent came from. Each animal's expected
#' fractions from these groups are fixed covariates, and count in its [breeding_values()]. The
#' variance between groups is in no component. A maternal effect has no groups of its own.
#'
#' @param object A formula, which may hold `(1 | g)` terms and `offset()`. Or a numeric vector or
#'   matrix, with IDs as its names or row names. Several columns, or `cbind()` on the left of the
#'   formula, give a separate analysis of each trait.
#' @param data A data frame of records. Records with missing values are dropped and counted.
#' @param pedigree A data frame of individual, sire and dam. See [pedigree_input] for its forms.
#' @param K A dense or sparse relationship matrix, or a named list of them. Records are matched to
#'   its names. Without names it needs exactly one row per record, dropped records included.
#'   `I(K)` is used as it is: never centred, and never taken for an inverse.
#' @param id The column of `data` that names each record's individual, or two columns, for the
#'   family and the individual.
#' @param maternal The column of `data` that names each record's mother. If `data` has no such
#'   column, `"dam"` takes the pedigree's dams. A record with an unknown mother is kept, and has no
#'   maternal effect.
#' @param quantity Names of components, `"h2"`, formulas in the components, or a named list of
#'   these. The default is every component and `h2`.
#' @param method `"REML"` or `"ML"`. The REML log-likelihood has lme4's constant.
#' @param level The confidence level.
#' @param cutoff Replaces the cutoff on the deviance scale.
#' @param at The values at which to compute the curves.
#' @param units The trait's unit. Variances are labelled with its square. A named vector labels
#'   each term instead.
#' @param control Settings from [profile_control()].
#' @param X With a vector or matrix as `object`, the fixed effects: a design matrix, used as it is,
#'   or a data frame of covariates, to which an intercept is added. The default is an intercept.
#' @param unmatched What to do about IDs that are not in the pedigree or matrix: stop with an
#'   `"error"`, add each as an unrelated `"founder"`, or `"drop"` their records.
#' @param missing_codes What values such as -9, 999 or 0 are, where they stand apart from the rest.
#'   The default stops with an `"error"` until you say `"missing"` or `"real"`.
#' @param Kinv The inverse of a relationship matrix, or a named list of them, matched as `K` is. A
#'   sparse one stays sparse.
#' @param groups The parent codes that are genetic groups, or `FALSE` if there are none. The default
#'   is the negative codes, if there are several.
#' @param subset The records to use, found in `data` as in [lm()].
#' @return A `lik_profile`. `summary()` lists what was repaired or dropped.
#' @references Patterson, H. D. and Thompson, R. (1971). Recovery of inter-block information when
#'   block sizes are unequal. *Biometrika* 58, 545-554.
#'
#'   Meyer, K. and Hill, W. G. (1992). Approximation of sampling variances and confidence intervals
#'   for maximum likelihood estimates of variance components. *Journal of Animal Breeding and
#'   Genetics* 109, 264-280.
#' @seealso [pedigree_correlation()] for two traits jointly.
#' @examples
#' set.seed(1)
#' herd <- simulate_pedigree(400, list(genetic = 4, residual = 6), mean = c(weight = 50))
#' pedigree_profile(weight ~ sex, herd$records, pedigree = herd$pedigree, units = "kg")
#'
#' # Four relatives, with the maximum on the boundary
#' pedigree_profile(c(0, 1, 0, 1), K = 0.5 + diag(0.5, 4), method = "ML")
#' @export
pedigree_profile <- function(object, data = NULL, pedigree = NULL,
                             K = NULL, # nolint: object_name_linter.
                             id = "id", maternal = NULL, quantity = NULL, method = c("REML", "ML"),
                             level = 0.95, cutoff = NULL, at = NULL, units = NULL,
                             control = profile_control(),
                             X = NULL, # nolint: object_name_linter.
                             unmatched = c("error", "founder", "drop"),
                             missing_codes = c("error", "missing", "real"),
                             Kinv = NULL, # nolint: object_name_linter.
                             groups = NULL, subset = NULL) {
  method <- check_choice(method, "method", c("REML", "ML"))
  check_control(control)
  unit <- trait_units(units, 1L)
  find_subset <- subset_finder(substitute(subset), function() subset, object, parent.frame())
  input <- mixed_input(
    object, data, pedigree, K, id, maternal, X, unmatched, missing_codes, Kinv, groups, find_subset,
    method, control
  )
  model <- mixed_model(input, method)
  builtin <- variance_quantities(model, unit)
  quantities <- as_quantities(
    if (is.null(quantity)) names(builtin) else quantity, model$parameters, builtin,
    if (!is.null(names(units))) units, model
  )
  if (!is.na(unit)) quantities <- lapply(quantities, with_derived_unit, model, unit)
  reference <- default_reference(model, level, cutoff)
  run_profile(model, quantities, reference, at, control, match.call())
}
