#' Profile intervals for variance components and heritability
#'
#' Fits a mixed model, with or without a pedigree or relationship matrices, and gives the
#' profile-likelihood confidence set of each variance component, of the heritability, or of any
#' formula in the components and the fixed effects. A variance may be exactly 0 and a covariance
#' matrix singular, at the maximum or at an end.
#'
#' @section Random terms:
#' A term is `(design | kernel(individuals))`, or `(design | grouping)` as in lme4. Its columns have
#' an unstructured covariance matrix, which `||` makes diagonal, for a factor's columns too. A
#' pedigree or matrix that the formula does not name gets an intercept for each record's `id`.
#'
#' | Term | Meaning | Its name |
#' |---|---|---|
#' | `(1 + age \| subject)` | a random intercept and slope | `subject` |
#' | `(1 \| herd / pen)` | nested groups | `herd`, `herd:pen` |
#' | `(1 + age \| genetic(id))` | slopes through the pedigree, or a single `K` | `genetic` |
#' | `(0 + sex \| genetic(id))` | genetic variances by sex, and their covariance | `genetic` |
#' | `(1 \| genetic(id, dam))` | direct and maternal effects, with their covariance | `genetic` |
#' | `(1 \| dominance(id))` | dominance, if the mean inbreeding is up to 0.1 | `dominance` |
#' | `(1 + x \| grm(id))` | through the element `grm` of a `K` or `Kinv` list | `grm` |
#'
#' `dam` and `sire` are the pedigree's, unless `data` has such columns. A record whose parent or
#' later individual is unknown is kept, without that effect. Terms with the same individuals are
#' uncorrelated parts of one term. A second term through one kernel is named as in `genetic_dam`.
#'
#' [covariance-structures] has the wrappers `fa()`, `cs()`, `ar1()`, `diag()` and `us()`, spatial
#' and serial kernels, products such as `genetic(gen):site`, and Cullis's heritability.
#'
#' @section Quantities:
#' A term's name is its variance, or its covariance matrix with dimnames, as in
#' `~ cov2cor(genetic)[1, 2]`. With groups in `residual`, that name is a vector with an element for
#' each. The entries have names too: `subject_age` and `residual_F` for variances, `subject_cov` for
#' a covariance, and `r_subject` for a correlation, or `rg` for the genetic one. With more than two
#' rows, those of a pair end in both, as in `rg_a_b`. A function, in place of a formula, gets the
#' entries as a named vector.
#'
#' Fixed effects have their coefficients' names, as in ``~ genetic / `(Intercept)`^2``, and hide
#' your variables of those names. Those that a quantity names join the parameters. Under REML the
#' criterion at fixed effects b is the restricted log-likelihood less half their squared distance
#' from their estimates, in the metric X'V^-1 X.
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
#' themselves are on the scale of the matrix as given. The covariance of direct and maternal effects
#' counts once in the sum. With `weights`, `h2` is that of a record of weight 1. With slopes or
#' residual groups the variance differs between records, so there is no `h2`: write its formula.
#'
#' With several sets of [genotypes] in `K`, as from `split(g, "chromosome")`, `h2` is their total,
#' unless a pedigree or a matrix comes before them.
#' `h2_<set>` is each one's share of the variance. `enrichment_<set>` is its share of what the sets
#' explain, over its share of their markers, and `"enrichment"` asks for all of those. Sets that
#' overlap have no enrichment.
#'
#' `c2` is the like share of the family's term. That is the only `(1 | g)` that groups different
#' individuals, or of several the only one with a name such as `family`, `pair`, `litter` or `nest`.
#'
#' @section Genotypes and large models:
#' [Genotypes][genotypes] as `K` stand for their `"gcta"` [genomic_matrix()]. For small samples it
#' is formed, and a single set of few markers is decomposed in its place. Both are exact.
#' Otherwise the iterative back end is used, as it is for a pedigree whose equations fill up
#' or exceed `memory`. It forms no matrix, and estimates part of the likelihood from random probes.
#' They have their own seed, so the result is always the same. [tidy()] gives the
#' error that they add to the ends as `mc.error`, and they are added until that is below a tenth of
#' the standard error. The height of such a likelihood is less precise than its shape, so `AIC()`
#' does not compare such fits, though `anova()` tests nested ones. It is for Gaussian traits only.
#'
#' @section Arguments with two meanings:
#' Here and in [pedigree_correlation()], `id` is the name of the column that identifies individuals.
#' In [breeding_values()], [breeding_differences()], [relationship_matrix()] and the plots, `id`
#' lists the individuals that are wanted.
#'
#' Wherever a pedigree is read, `groups` lists the parent codes that are genetic groups. In
#' [simulate_pedigree()], `groups` is the number of levels of each grouping, such as pens.
#'
#' @section Genetic groups:
#' A parent's code may name the population that an unknown parent came from. Each animal's expected
#' fractions from these groups are fixed covariates, and count in its [breeding_values()]. The
#' variance between groups is in no component. A maternal effect has no groups of its own.
#'
#' @section The REML log-likelihood in other programs:
#' Programs leave different constants in the restricted log-likelihood, and `logLik()` gives lme4's
#' value. With n records and p estimable fixed effects in the design X, add (n - p) log(2 pi) / 2
#' for the value of ASReml or gaston, and log(det(X'X)) / 2 for that of GEMMA or rrBLUP. These
#' constants change no estimate, set or p-value. The value also depends on how factors are coded,
#' so compare programs only on the same X. Never compare REML values between models with different
#' fixed effects.
#'
#' @section Limits:
#' * An unstructured covariance matrix has at most 12 rows, and a model has at most 500 variances
#'   and covariances.
#' * A correlated random slope is refused if its covariate's mean is over 10,000 times its spread.
#'   Centre such a covariate.
#' * With a singular `K`, such as a centred marker matrix, the ML likelihood can rise without limit
#'   as the residual variance goes to 0. The regular maximum is then used, and the check `spike`
#'   fails. The iterative back end does not look for that rise. REML avoids it.
#' * With few records and a covariance matrix of three or more rows, a correlation that you write as
#'   a formula can have an unresolved end at -1 or 1. Ask for it by its name, such as `rg_a_b`.
#' * With 100 sets of markers, ask only for the quantities that you need.
#' * Weights that span more than about six orders of magnitude are too uneven for the iterative
#'   back end. Choose another with `backend` in [profile_control()].
#'
#' @param object A formula, which may hold random terms and `offset()`. Or a numeric vector or
#'   matrix, with IDs as its names or row names. Several columns, or `cbind()` on the left of the
#'   formula, give a separate analysis of each trait.
#' @param data A data frame of records. Records with missing values are dropped and counted.
#' @param pedigree A data frame of individual, sire and dam, a result of [single_step()], or a tree
#'   of the package ape. See [pedigree_input] for its forms.
#' @param K A dense or sparse relationship matrix, [genotypes], or a named list of them. Records are
#'   matched to its names. Without names it needs exactly one row per record, dropped records
#'   included. `I(K)` is used as it is: never centred, and never taken for an inverse.
#' @param id The column of `data` that names each record's individual, or two columns, for the
#'   family and the individual.
#' @param maternal The column of `data` that names each record's mother. If `data` has no such
#'   column, `"dam"` takes the pedigree's dams. A record with an unknown mother is kept, and has no
#'   maternal effect.
#' @param quantity Names of components, `"h2"`, formulas in the components, or a named list of
#'   these. The default is every variance, covariance and correlation that is estimated, and `h2`
#'   with each set's share.
#' @param method `"REML"` or `"ML"`. The REML log-likelihood has lme4's constant.
#' @param level The confidence level.
#' @param cutoff Replaces the cutoff on the deviance scale.
#' @param at The values at which to compute the curves.
#' @param units The trait's unit. Variances are labelled with its square. A named vector labels
#'   each term instead, and is how a formula in `quantity` gets a unit.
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
#' @param residual A one-sided formula of groups, such as `~ sex`, each with its own residual
#'   variance. Numbers need `factor()`, unless they have two values or number up to nine classes
#'   from 0 or 1. Or a kernel, such as `~ ar1(row):ar1(col) | site` or `~ loglinear(age)`; see
#'   [covariance-structures].
#' @param weights What divides each record's residual variance, found in `data` as in [lm()]. A
#'   record of weight 0 is dropped.
#' @param known Values at which to hold components, as in `c(genetic = 20, residual = 40)`. It may
#'   name a term, one of its variances, or the correlation of a 2 by 2 matrix. Give matrices in a
#'   list.
#' @param family `gaussian()`, `binomial("probit")`, `binomial("logit")`, `binomial("cloglog")`,
#'   `poisson()` or `"ordinal"`; see [latent-traits].
#' @param proband For a binary trait, the column of `data` that marks who brought each family in.
#' @param prevalence For a case-control sample, the share of the population that is affected.
#' @return A `lik_profile`. `summary()` lists what was repaired or dropped.
#' @references Patterson, H. D. and Thompson, R. (1971). Recovery of inter-block information when
#'   block sizes are unequal. *Biometrika* 58, 545-554.
#'
#'   Meyer, K. and Hill, W. G. (1992). Approximation of sampling variances and confidence intervals
#'   for maximum likelihood estimates of variance components. *Journal of Animal Breeding and
#'   Genetics* 109, 264-280.
#' @seealso [pedigree_correlation()] for traits analysed together, [mixed-methods] and
#'   [anova.lik_profile()].
#' @examples
#' set.seed(1)
#' herd <- simulate_pedigree(400, list(genetic = 4, residual = 6), mean = c(weight = 50))
#' pedigree_profile(weight ~ sex, herd$records, pedigree = herd$pedigree, units = "kg")
#'
#' # A plain mixed model, and the slopes' coefficient of variation
#' pedigree_profile(
#'   weight ~ Time + (Time | Chick), ChickWeight, quantity = list(cv = ~ sqrt(Chick[2, 2]) / Time)
#' )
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
                             groups = NULL, subset = NULL, residual = ~1, weights = NULL,
                             known = NULL, family = stats::gaussian(), proband = NULL,
                             prevalence = NULL) {
  profile_mixed(object, environment(), parent.frame(), match.call(), joint = FALSE)
}

# `frame` holds the arguments of pedigree_profile() or pedigree_correlation(), called from `caller`.
profile_mixed <- function(object, frame, caller, call, joint) {
  control <- check_control(frame$control)
  passed <- c(
    "pedigree", "K", "Kinv", "id", "maternal", "X", "unmatched", "missing_codes", "groups",
    "residual", "known", "family"
  )
  if (!joint) passed <- c(passed, "proband", "prevalence")
  asked <- lapply(stats::setNames(nm = passed), get, frame)
  for (name in c("subset", "weights")) {
    code <- eval(call("substitute", as.name(name)), frame)
    asked[[paste0("find_", name)]] <- column_finder(name, code, frame, object, caller)
  }
  if (!joint && !missing(object) && is_formula_list(object)) {
    abort(
      "argument",
      "A list of formulas is for `pedigree_correlation()`. Use `cbind()` for separate analyses."
    )
  }
  model <- model_of_family(object, frame$data, asked, frame$method, control, joint)
  model$formula <- bare_formula(object)
  found <- quantities_for(model, frame$quantity, frame$units)
  reference <- default_reference(found$model, frame$level, frame$cutoff)
  run_profile(found$model, found$quantities, reference, frame$at, control, call)
}
