#' Profile interval for a genetic correlation
#'
#' Fits two or more traits jointly, with an unstructured covariance matrix for each random term
#' and for the residual, and gives the profile-likelihood confidence set of the genetic correlation
#' or of any other term. A correlation of -1 or 1 is a legal estimate and a legal end. Where a
#' genetic variance may be 0, the correlation is not determined, and its set is all of -1 to 1.
#'
#' A record may have any of the traits. Where none has both of a pair, as for one trait in two sexes
#' or two environments, their residual covariance is left out, and `re` and `rp` do not exist.
#'
#' @section Terms:
#' For traits `a` and `b`, and components named as in [pedigree_profile()]:
#'
#' | Name | Meaning |
#' |---|---|
#' | `rg`, `re`, `rp` | the genetic, residual and phenotypic correlations |
#' | `r_g` | the correlation of any other component `g` |
#' | `h2_a`, `h2_b` | each trait's heritability, defined as in [pedigree_profile()] |
#' | `c2_a`, `c2_b` | the same for the family's term, if there is one |
#' | `genetic_a`, `genetic_b`, `genetic_cov` | the genetic variances and covariance |
#' | `residual_a`, `g_cov` and so on | the same for each other component |
#' | `genetic`, `residual` and so on | in a formula, the covariance matrix |
#' | `a:(Intercept)` and so on | each trait's fixed effects |
#'
#' With more than two traits, the name of a correlation or covariance ends in its pair, as in
#' `rg_a_b` and `genetic_cov_a_b`, and `"rg"` asks for all pairs. A term with several columns has
#' them for each trait in turn. A covariance matrix may have up to 12 rows.
#'
#' @inheritParams pedigree_profile
#' @param object A formula with `cbind(a, b)` on its left, or a numeric matrix. Each trait gets its
#'   own coefficients for the fixed effects. Or a list of formulas, one for each trait, with its own
#'   fixed effects. A random term then acts on the traits whose formulas hold it.
#' @param quantity Names of terms, formulas in them, or a named list of these. The default is the
#'   correlations of the first random term. With several sets of markers, `rg` is that of their
#'   total, and `r_<set>` that of one set.
#' @param family One family for all traits, or a list with one for each, in their order or by their
#'   names; see [latent-traits].
#' @param units The unit of all traits, or of each. A named vector labels each term instead.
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
                                 id = "id", maternal = NULL, quantity = NULL,
                                 method = c("REML", "ML"), level = 0.95, cutoff = NULL, at = NULL,
                                 units = NULL, control = profile_control(),
                                 X = NULL, # nolint: object_name_linter.
                                 unmatched = c("error", "founder", "drop"),
                                 missing_codes = c("error", "missing", "real"),
                                 Kinv = NULL, # nolint: object_name_linter.
                                 groups = NULL, subset = NULL, residual = ~1, weights = NULL,
                                 known = NULL, family = stats::gaussian()) {
  profile_mixed(object, environment(), parent.frame(), match.call(), joint = TRUE)
}
