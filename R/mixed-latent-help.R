#' Binary, ordinal and count traits
#'
#' With a `family`, [pedigree_profile()] fits a generalised mixed model. It takes the random terms,
#' pedigrees and matrices that a Gaussian trait does. [pedigree_correlation()] analyses such traits
#' together, and with Gaussian ones.
#'
#' | `family` | Response | Variance of the link |
#' |---|---|---|
#' | `binomial("probit")` | see below | 1 |
#' | `binomial("logit")` | see below | pi^2 / 3 |
#' | `binomial("cloglog")` | see below | pi^2 / 6 |
#' | `"ordinal"` (probit) | numbers, or an ordered factor | 1 |
#' | `poisson()` | counts, with any `offset()` | none |
#'
#' For a binary or ordinal record, `residual` is the variance of the link. A count, or a binomial
#' total above 1, has a normal effect of its own on the latent scale, and `residual` is the variance
#' of that. Without it, overdispersion would pass for genetic variance. `known = c(residual = 0)`
#' leaves it out, and a term with a level for each record takes its place.
#'
#' A binomial response is 0 or 1, logical, a factor whose second level is the event,
#' `cbind(successes, failures)`, or a proportion with its trials as `weights`. PLINK's status has 1
#' for a control, 2 for a case, and 0 or -9 for neither. It is read so beside a column `IID` or
#' `FID`, or under a name such as `PHENO1`.
#'
#' An ordinal trait has at most 30 categories. Its first threshold is 0, and the others follow the
#' fixed effects in `fixef()`.
#'
#' The alphabet never picks the event or orders the categories. Text, and an unordered factor whose
#' levels are alphabetical, are refused unless the labels state their order, as numbers do. Of no
#' and yes, control and case, unaffected and affected, healthy and sick, or alive and dead, the
#' second is the event. Otherwise write `sex == "F"`, or use [ordered()]. `print()` shows the event
#' or the order.
#'
#' @section Scales:
#' Variances, fixed effects and breeding values are on the scale of the link.
#'
#' * `h2` is the genetic share of the liability's variance, without that of the fixed effects. It
#'   may be 1, where `genetic` is `Inf`. For totals the sum also has the variance of the link, and
#'   for counts it has log(1 + 1 / mean).
#' * `h2_observed` is the additive share on the data's scale, for one trial or one record whose mean
#'   is that of the records used. For the probit it is `h2` times z^2 / (p (1 - p)), with the
#'   prevalence p and the normal density z at its threshold. A factor's categories score 1, 2, 3 and
#'   so on. The set allows for the uncertainty of the mean, which joins the parameters as
#'   `logit_mean`, `logit_above_1` and so on, or `log_mean`.
#'
#' For twins, mark the identical ones in the pedigree. Then `y ~ sex` is the AE model,
#' `y ~ sex + (1 | pair)` is ACE, with `c2`, and `y ~ sex + (1 | dominance(id))` is ADE.
#'
#' @section REML and ML:
#' `method = "REML"` integrates the fixed effects and the thresholds out, under a flat prior. `"ML"`
#' maximises over them, which overstates h2 beside many small fixed levels such as herds. Use ML to
#' compare fits that differ in their fixed effects.
#'
#' The records of a fixed level with no cases, or only cases, say nothing of the variances. They are
#' left out, and so is an empty category. The limit is 2,000 fixed effects.
#'
#' @section Several traits:
#' In [pedigree_correlation()], each trait may be Gaussian, `binomial("probit")` with one trial,
#' `"ordinal"` or `poisson()`. A record may lack any of them. The correlations are those of the
#' latent scale, and each trait has its own terms, such as `h2_ill` and `h2_observed_ill`.
#' `weights`, `residual` groups, `proband` and `prevalence` do not apply.
#'
#' @section Selected samples:
#' `proband` names a logical column. Each family's likelihood is then divided by the probability of
#' its proband's record, and the prevalence is estimated. That is right where each family was found
#' through one member. Families must be unrelated, with at most one proband each.
#'
#' `prevalence` is for cases and controls who are only distantly related. h2 then comes from the
#' likelihood of all pairs of people, given that they were sampled, as in PCGC regression (Golan et
#' al. 2014; Weissbrod et al. 2018). It refers to the population's liability, given the covariates,
#' and `h2_observed` to the sample's 0/1 records (Lee et al. 2011). [Genotypes][genotypes] are used
#' without forming their matrix. Relatives of the second degree or closer are refused. There is no
#' `method`, `logLik()` or `simulate()`.
#' The chance of being sampled must depend on the outcome alone, and not on a covariate too.
#'
#' @section Accuracy:
#' The likelihood comes from expectation propagation, corrected for each pair and each group of
#' close relatives. It is exact for twins, and for repeated records of unrelated individuals. The
#' check `approximation` of [profile_checks()] finds by importance sampling how far the rest may
#' move each end, and fails beyond a tenth of the end's distance from the estimate.
#'
#' @section Methods:
#' [breeding_values()] and `ranef()` give posterior means. `predict()` gives the linear predictor,
#' or with `type = "response"` the mean at that value, which for an ordinal trait is a probability
#' for each category. `fitted()` and `residuals()` are on the data's scale. `simulate()` and
#' [profile_calibrate()] draw new random effects, and keep the probands' outcomes. `anova()` of one
#' fit gives Wald's chi-square tests.
#'
#' @section Limits:
#' * Beside very small fixed levels, such as herds of ten binary records or fewer, the sets of h2
#'   cover the true value less often than their level says, and no check fails.
#' * REML refuses a liability beside ten or more small fixed levels, with under 20 records for each,
#'   if there is a `proband` or if `quantity` names a coefficient that depends on all those levels.
#' * The standard errors of fixed effects take the variances as known. Name an effect in `quantity`
#'   to get its profile set.
#' * A covariate that separates only some of the outcomes gets a huge coefficient, as in [glm()],
#'   and the variances are still right. One that separates all of them is an error.
#' * The check `approximation` is not run when the values in `at` lie far from the ends.
#' * `residual` groups are not available for these traits.
#'
#' @references
#' Dempster, E. R. and Lerner, I. M. (1950). Heritability of threshold characters. *Genetics* 35,
#' 212-236.
#'
#' Golan, D., Lander, E. S. and Rosset, S. (2014). Measuring missing heritability: inferring the
#' contribution of common variants. *PNAS* 111, E5272-E5281.
#'
#' Lee, S. H., Wray, N. R., Goddard, M. E. and Visscher, P. M. (2011). Estimating missing
#' heritability for disease from genome-wide association studies. *American Journal of Human
#' Genetics* 88, 294-305.
#'
#' Weissbrod, O., Flint, J. and Rosset, S. (2018). Estimating SNP-based heritability and genetic
#' correlation in case-control studies directly and with summary statistics. *American Journal of
#' Human Genetics* 103, 89-99.
#' @examples
#' set.seed(1)
#' herd <- simulate_pedigree(1000, list(genetic = 0.4, residual = 0.6))
#' herd$records$sick <- herd$records$y > 0.8
#' x <- pedigree_profile(sick ~ sex, herd$records, herd$pedigree, family = binomial("probit"))
#' x
#' head(breeding_values(x))
#' @name latent-traits
NULL
