#' Fitted models
#'
#' [profile_lik()] takes a fitted model in place of a function. The likelihood, the starting values
#' and the bounds then come from the fit, with its weights, offsets and dropped rows. `start`,
#' `lower` and `upper` replace those of the fit, either all of them or the ones named.
#'
#' | Fit | Parameters | Default cutoff |
#' |---|---|---|
#' | [lm()], [nls()], Gaussian [glm()], `minpack.lm::nlsLM()` | The coefficients | F |
#' | Binomial or Poisson `glm()` | The coefficients | Chi-square |
#' | Any other `glm()` | The coefficients; the dispersion is Pearson's | F |
#' | `MASS::glm.nb()`, `pscl::zeroinfl()` | The coefficients, and `theta` | Chi-square |
#' | `MASS::polr()`, `ordinal::clm()` | The coefficients and thresholds | Chi-square |
#' | `nnet::multinom()` | As in `vcov()`, such as `` `High:age` `` | Chi-square |
#' | `survival::survreg()` | The coefficients, and `` `Log(scale)` `` or `scale` | Chi-square |
#' | `survival::coxph()`, `clogit()` | The coefficients | Chi-square |
#' | `lme4::lmer()`, `glmer()`, `glmer.nb()` | Variances and coefficients | Chi-square |
#' | `ordinal::clmm()` | Variances, thresholds and coefficients | Chi-square |
#' | `nlme::lme()`, `nlme()`, `lme4::nlmer()` | Variances and coefficients | Chi-square |
#' | `glmmTMB::glmmTMB()` | The same, `` `zi~x` ``, `dispersion` or `` `disp~x` `` | Chi-square |
#' | `nlme::gls()`, `gnls()` | The coefficients, `sigma`, `Phi`, `power` and so on | See below |
#' | `metafor::rma()` | The coefficients, and `tau2`, `tau`, `I2` or `H2` | Chi-square |
#' | `metafor::rma.mv()` | Variances and coefficients | Chi-square |
#' | `drc::drm()` | The coefficients; `e[2]` is the second curve's `e` | F; for counts chi-square |
#' | `fitdistrplus::fitdist()` | Those of the density | Chi-square |
#' | `stats4::mle()`, `bbmle::mle2()`, `maxLik::maxLik()` | All; fixed ones are held | Chi-square |
#' | `TMB::MakeADFun()` | The fixed effects; a vector `b` gives `b1`, `b2`, ... | Chi-square |
#'
#' With the F cutoff, a linear model gives exactly the intervals of [confint()], and a ratio of its
#' coefficients gives Fieller's set.
#'
#' The result of a fit with a linear predictor has [predict()][predict.lik_profile] with profile
#' intervals, [augment()][model.frame.lik_profile] and [adjusted-means].
#'
#' The means of a `glm()` stay within the limits of its link, such as 0 and 1 for a risk difference.
#' If the data are separated, the likelihood rises toward an infinite coefficient. A quantity that
#' runs to infinity there has the estimate `Inf` or `-Inf`, while `coef()` keeps the finite point at
#' which the fit stopped.
#'
#' The result holds its own copy of the data, and the fit is not changed. A TMB object has no
#' bounds of its own, so pass those that you gave to the optimiser; its compiled library must be
#' loaded whenever the result is asked for new fits. `stats4::mle()` keeps its bounds as code, so
#' pass them again if you gave them by a variable.
#'
#' # Names in a quantity
#' In a formula, put backticks around names such as `` `(Intercept)` ``. A parameter that is a
#' vector can be indexed, so `b[2]` is `b2`. Under TMB's `map` an element keeps its own number: a
#' held element is its value, and tied elements are the parameter that is named after the first of
#' them.
#'
#' A name that belongs to the model is never taken from your workspace. A quantity is refused if it
#' names an aliased coefficient, a reference level, a random effect of TMB, or what a submodel of
#' `mle2()` predicts. So is `b[2]` where the model has a parameter `b2` but no vector `b`.
#'
#' # Mixed models
#' Variances and correlations are named as in [pedigree_profile()]: `herd` for `(1 | herd)`, and
#' `Subject_Days`, `r_Subject` and the matrix `Subject` for `(Days | Subject)`. Write `~ sqrt(herd)`
#' for a standard deviation. A linear mixed model is profiled by the fit's own method, REML or ML,
#' and has the [mixed-methods]. It takes no `start`, `lower` or `upper`.
#'
#' A `gls()` or `gnls()` fit has the F cutoff if `sigma` is all that it estimates beside the
#' coefficients, and otherwise the chi-square.
#'
#' `nlme()` and `nlmer()` approximate their likelihood. The profile integrates the random effects
#' as for [population-models]. `gls()` and `gnls()` do not quite maximise their likelihood when the
#' variance follows the fitted values, and the profile does. In these cases its estimates differ
#' somewhat from the fit's, and it says so.
#'
#' A kinship that lme4qtl or lme4's modular functions put into the Z of a random intercept is part
#' of a linear mixed model. With lme4's `autoscale`, the coefficients are those of the covariates as
#' they are given.
#'
#' # Correlations in linear mixed models
#'
#' | In the fit | Names |
#' |---|---|
#' | `lme()` with `corAR1()` | `residual` and `Phi` |
#' | `corCAR1()` | `residual` and `range`; its `Phi` is `~ exp(-1 / range)` |
#' | `corExp()` | `residual` and `range` |
#' | `corExp(nugget = TRUE)` | `correlated`, `range`, and `residual` for the nugget's variance |
#' | `corCompSymm()` | `var_within` and `rho_within` |
#' | `glmmTMB()` with `ar1(0 + visit \| id)` | `var_id` and `rho_id` |
#' | `cs(0 + site \| id)` | `sd_id_siteA`, `sd_id_siteB` and `rho_id` |
#' | `rr(0 + site \| id, d = 1)` | `loading1_siteA` and so on, as [`fa()`][covariance-structures] |
#' | That beside `diag(0 + site \| id)` | Also `specific_siteA` and so on, which are otherwise 0 |
#'
#' Beside another term of its grouping, such a term ends in `_1`, as in `rho_id_1`. It may have up
#' to 100 columns, and `corCompSymm()` as many rows in a group. The `glmmTMB()` fit must be
#' Gaussian, without weights or a `dispformula`. Its `hetar1()`, `homcs()` and `homdiag()` are
#' covered too, and so are `ar1()`, `cs()` and `diag()` in an `lmer()` fit of lme4 2.
#'
#' # Multilevel and multivariate meta-analyses
#' An `rma.mv()` fit is a linear mixed model. Its terms are named after their groupings:
#'
#' | `random` | Names |
#' |---|---|
#' | `~ 1 \| study / effect`, with or without `R` | `study` and `` `study:effect` `` |
#' | `~ outcome \| trial`, struct `"ID"` | `` `trial:outcome` `` |
#' | The same, `"DIAG"` or `"UN"` | `trial_A`, `trial_B`, `r_trial` and the matrix `trial` |
#' | The same, `"CS"` or `"AR"` | `var_trial` and `rho_trial` |
#' | The same, `"HCS"` or `"HAR"` | `sd_trial_A`, `sd_trial_B` and `rho_trial` |
#'
#' A grouping's second term ends in `_1`. Variances that the fit held stay held. The sampling
#' covariance `V` is that of `residual`, or unless it is diagonal that of a term `sampling`, and is
#' multiplied by 1. [fitted()] includes the random effects, but not the sampling errors. Under REML,
#' [logLik()] has lme4's constant and not metafor's, which changes no set.
#'
#' # Curves with a mirror image
#' A four-parameter logistic curve is the same with the opposite slope and its two limits exchanged,
#' and a Weibull curve is then another model. So the slope of `SSfpl()`, `SSweibull()` and drc's
#' sigmoid curves keeps its sign if both limits are estimated, and the two terms of `SSbiexp()` keep
#' their order. The same holds for such mirror images of other self-starting curves. The flip-flop
#' of `SSfol()` stays in the set, as do the mirror images of a curve that you write out.
#'
#' # When the maximum is not the fit's
#' A fit may have stopped early, or at a lower optimum. The sets are measured from the highest
#' maximum that is found, and [print()] then gives both log-likelihoods and both estimates.
#'
#' Some packages report another value than the likelihood that they fit. The `logLik()` of a Poisson
#' `drm()` fit has the wrong sign on the log factorials, and that of the profile is the density's.
#' Version 2022.11.16 of ordinal can exchange the links `cloglog` and `loglog` in `clmm()`. The
#' profile takes the link that gives the fit's log-likelihood, and `print()` says so.
#'
#' # What is refused
#' At the fit's estimates, the likelihood must give the fit's own [logLik()]. So a fit whose data
#' have changed is refused. A fit by a `method` or an optimiser of your own may have had a penalty
#' or a bound that it does not record, and is refused unless its estimates maximise the likelihood.
#' Any other class is refused, also one that extends a class above with another likelihood, such as
#' `rlm`, `gam`, `mlm`, `nlrob`, `glmmPQL` or `rma.glmm`. So is each of these, by name:
#'
#' | Fit | Refused |
#' |---|---|
#' | `glm` | A quasi family on completely separated data, which leave no dispersion |
#' | `mle2` | A fit by `constrOptim()` |
#' | `survreg`, `coxph` | Penalties, robust variances, `tt()`, several states |
#' | `glm.nb`, `zeroinfl` | Another link than the log for counts; the log link for zeros |
#' | `polr`, `clm` | `polr()`'s cauchit link or empty levels; links with a parameter |
#' | `clmm` | A negative `nAGQ`; an offset that it misread, as one after the random terms may be |
#' | `multinom` | `decay`, `censored`, `summ` |
#' | `lme` | Other correlations than those above; any correlation beside `varIdent()` |
#' | `lme` | Variance functions other than `varIdent()` and `varFixed()` |
#' | `nlme` | Correlations, REML, one grouping named twice; over 100 effects in an outer group |
#' | `nlmer` | Crossed groupings, weights, an offset |
#' | `lmer`, `glmer` | `autoscale` where `fixef()` does not undo it; any other change to Z |
#' | `glmer` | `nAGQ = 0`; families with a scale; links with a limit, such as the identity |
#' | `glmmTMB` | `map`, priors, REML unless it is linear |
#' | Any mixed model | Covariance structures other than unstructured, diagonal and those above |
#' | `rma` | Estimators other than REML, ML and the common effect; your weights; `tau2.min` < 0 |
#' | `rma.mv` | Other structs than those above; `W`; under UN, a fixed correlation of several |
#' | `drm` | Robust losses, Box-Cox, event times, `separate`, `pshifts` |
#' | `fitdist`, `maxLik` | Methods other than maximum likelihood; constraints |
#'
#' # Fits that do not keep their data
#' `survreg()`, `coxph()` and `multinom()` read their data again, unless fitted with `model = TRUE`.
#' So do `gls()`, `gnls()` and `nlme()`. If those data are out of reach, as after the function that
#' made the fit has returned, use `profile_lik(as_lik_model(fit, data = d))`. Give the further
#' arguments of a `maxLik()` function in the same way.
#'
#' # Limits
#' * In a mixed model with extra zeros, and in a `clmm()` fit with the cauchit link, Laplace's
#'   approximation breaks down at some values of the parameters. An end that meets such values fails
#'   the check `ends`, and the true set may reach further. That is commonest with few groups.
#' * A `glmmTMB()` fit with a `dispformula` may lose digits where a dispersion runs to 0 or
#'   infinity.
#' * `anova()` tests all moderators of an `rma.mv()` fit together.
#'
#' @seealso [as_lik_model()] to add a class.
#' @references
#' Bates, D. M. and Watts, D. G. (1988). *Nonlinear Regression Analysis and Its Applications*,
#' chapter 6. Wiley.
#'
#' Fieller, E. C. (1954). Some problems in interval estimation. *Journal of the Royal Statistical
#' Society B*, 16, 175--185.
#' @examples
#' enzyme <- nls(rate ~ Vm * conc / (K + conc), Puromycin, c(Vm = 200, K = 0.1),
#'   subset = state == "treated"
#' )
#' profile_lik(enzyme, list(efficiency = ~ Vm / K))
#'
#' gearbox <- glm(am ~ wt, binomial, mtcars)
#' profile_lik(gearbox, list(even_odds = ~ -`(Intercept)` / wt), units = "1000 lb")
#'
#' growth <- nlme::lme(distance ~ age, nlme::Orthodont, ~ 1 | Subject)
#' profile_lik(growth, list(icc = ~ Subject / (Subject + residual)))
#' @name fitted-models
NULL

refuse_fit <- function(object) {
  extended <- intersect(.class2(object)[-1L], c(names(fit_packages), extended_classes))
  if (length(extended) > 0L) {
    abort(
      "argument", "The class ", listing(class(object)[[1L]]), " extends ", listing(extended[[1L]]),
      ", and may add a penalty, a prior, a kinship or another likelihood, so it is not one of the ",
      "fits in ?\"fitted-models\". Write its log-likelihood as a function, or see ?as_lik_model.",
      if (inherits(object, "pedigreemm")) " pedigree_profile() fits animal models."
    )
  }
  abort(
    "argument", "`object` must be a log-likelihood function, a formula such as ",
    "`y ~ dnorm(mu, s)`, or one of the fits in ?\"fitted-models\", not ", describe_value(object),
    ". For any other model, write its log-likelihood as a function, or see ?as_lik_model."
  )
}

# A class that only extends one of the `classes` has another likelihood.
check_fit <- function(object, classes, ...) {
  if (!class(object)[[1L]] %in% classes) refuse_fit(object)
  check_no_dots(...)
  # A fit that was read from a file has no methods until its package is loaded.
  for (package in fit_packages[intersect(class(object), names(fit_packages))]) {
    if (!requireNamespace(package, quietly = TRUE)) {
      abort("stale_fit", "This fit needs the package ", package, ", which is not installed.")
    }
  }
}

extended_classes <- c("glm", "lm", "nls", "merMod", "lme", "gls", "maxLik")

fit_packages <- c(
  clm = "ordinal", clmm = "ordinal", coxph = "survival", drc = "drc", fitdist = "fitdistrplus",
  glmmTMB = "glmmTMB", multinom = "nnet", negbin = "MASS", polr = "MASS", rma = "metafor",
  survreg = "survival", zeroinfl = "pscl"
)

# `found` says of each feature, by its name, whether the fit has it.
refuse_features <- function(found, hint = NULL) {
  if (any(found)) {
    feature <- names(found)[found][[1L]]
    abort("argument", "A fit with ", feature, " cannot be profiled.", if (length(hint)) " ", hint)
  }
}

# The same for settings, such as a link, that must be among those `covered`.
refuse_others <- function(values, covered, noun, hint = NULL) {
  found <- stats::setNames(!values %in% covered, sprintf("the %s \"%s\"", noun, values))
  refuse_features(found, hint)
}

# The same kind of model, on data simulated at `parameters`.
resample <- function(model, parameters) {
  model$start <- stats::setNames(as.double(parameters), model$parameters)
  with_drawn_response(model, model$start)
}

with_drawn_response <- function(model, parameters) UseMethod("with_drawn_response")

# The start and bounds of a fit.
fit_box <- function(estimate, lower = -Inf, upper = Inf) {
  if (length(estimate) == 0L) abort("argument", "The fit has no parameters to profile.")
  box_of(estimate, lower, upper)
}

# The same for some of the parameters, which may be none.
box_of <- function(estimate, lower = -Inf, upper = Inf) {
  names(estimate) <- make.unique(as.character(names(estimate)))
  lower <- one_each(lower, estimate)
  upper <- one_each(upper, estimate)
  list(start = pmin(pmax(estimate, lower), upper), lower = lower, upper = upper)
}

# The model of a fit with the user's `start`, `lower` and `upper`, each NULL if not given.
with_box <- function(model, start = NULL, lower = NULL, upper = NULL) UseMethod("with_box")

#' @export
with_box.lik_model <- function(model, start = NULL, lower = NULL, upper = NULL) {
  if (length(c(start, lower, upper)) > 0L) {
    abort(
      "argument", "A linear mixed model takes no `start`, `lower` or `upper`. To hold a variance, ",
      "use `known` in `pedigree_profile()`."
    )
  }
  model
}

#' @export
with_box.function_model <- function(model, start = NULL, lower = NULL, upper = NULL) {
  free <- model$lower < model$upper
  lower <- with_values(model$lower, lower, "lower", free)
  upper <- with_values(model$upper, upper, "upper", free)
  start <- with_values(pmin(pmax(model$start, lower), upper), start, "start", free)
  box <- checked_box(start, lower, upper)
  model[names(box)] <- box
  held <- sum(free) - sum(lower < upper)
  model$df <- model$df - held
  if (!is.null(model[["scale"]][["n"]])) model$scale$df <- model$scale$df + held
  model
}

# `fields` are the data that the `kind` of model needs.
fitted_model <- function(kind, fields, box, ...) {
  do.call(function_model, c(list(kind), box, fields, list(...)), quote = TRUE)
}
