skip_if_not_installed("survival")
Surv <- survival::Surv # nolint: object_name_linter.
strata <- survival::strata
d <- messy_records()

test_that("survreg ends are those of refits, with weights, offset, subset and missing rows", {
  for (dist in c("weibull", "exponential", "lognormal", "loglogistic", "gaussian", "t")) {
    fitter <- function(formula) {
      survival::survreg(formula, d, w, kept, na.exclude, dist = dist, model = TRUE, maxiter = 200)
    }
    formula <- Surv(time, dead) ~ f * z + twice
    expect_offset_ends(fitter, formula)
    expect_derivatives(fitter(formula))
  }
})

test_that("survreg takes left and interval censoring, strata and a fixed scale", {
  d$upper <- ifelse(d$dead == 1, d$time + 2 * (d$z > 0.5), NA)
  d$lower <- ifelse(d$time < 3 & d$dead == 1, NA, d$time)
  for (formula in c(
    Surv(lower, upper, type = "interval2") ~ poly(z, 2) + strata(f),
    Surv(time, dead, type = "left") ~ z
  )) {
    expect_offset_ends(function(formula) survival::survreg(formula, d), formula)
    expect_derivatives(survival::survreg(formula, d))
  }
  fitter <- function(scale = 0) survival::survreg(Surv(time, dead) ~ x, d, scale = scale)
  expect_refitted_ends(fitter(), "scale", fitter)
  expect_named(coef(profile_lik(fitter(), "x")), rownames(vcov(fitter())))
  expect_named(coef(profile_lik(fitter(2), "x")), c("(Intercept)", "x"))
})

test_that("coxph ends are those of refits, with ties, strata and late entry", {
  d$entry <- floor(d$time * d$z)
  for (ties in c("efron", "breslow")) {
    fitter <- function(formula) survival::coxph(formula, d, w, kept, na.exclude, ties = ties)
    for (formula in c(Surv(time, dead) ~ f * z + twice, Surv(entry, time, dead) ~ z + strata(f))) {
      expect_offset_ends(fitter, formula)
      expect_derivatives(fitter(formula))
    }
  }
})

test_that("a matched case-control study is profiled, though its method is exact", {
  coxph <- survival::coxph
  fit <- survival::clogit(case ~ spontaneous + induced + strata(stratum), infert)
  expect_refitted_ends(fit, "induced", function(value) {
    coxph(
      Surv(age, case) ~ spontaneous + offset(value * induced) + strata(stratum), infert,
      ties = "breslow"
    )
  })
})

test_that("a group without events has a hazard ratio down to 0", {
  d$spared <- as.numeric(d$dead == 0 & d$z > 0.5)
  fit <- quietly(survival::coxph(Surv(time, dead) ~ z + spared, d))
  set <- tidy(profile_lik(fit, "spared"))
  expect_identical(c(set$estimate, set$conf.low), c(-Inf, -Inf))
  held <- survival::coxph(Surv(time, dead) ~ z + offset(set$conf.high * spared), d)
  expect_close(2 * (logLik(fit) - logLik(held)), qchisq(0.95, 1))
})

test_that("the partial likelihood keeps its digits when risks differ by hundreds of e-folds", {
  d <- transform(d, time = rank(time, ties.method = "first"))
  d$entry <- floor(d$time * d$z)
  likelihood <- likelihood_of(as_lik_model(survival::coxph(Surv(entry, time, dead) ~ o, d)))
  for (slope in c(-3000, 60, 3000)) {
    terms <- vapply(which(d$dead == 1), function(event) {
      gaps <- slope * (d$o[d$entry < d$time[event] & d$time >= d$time[event]] - d$o[event])
      -max(gaps) - log(sum(exp(gaps - max(gaps))))
    }, 0)
    expect_close(likelihood$loglik(slope), sum(terms), 1e-12)
  }
})

test_that("what a survival fit has beyond its likelihood is refused by name", {
  cox <- function(formula, ...) survival::coxph(formula, d, ...)
  expect_feature_refused(cox(Surv(time, dead) ~ survival::ridge(z, theta = 1)), "penalty")
  expect_feature_refused(cox(Surv(time, dead) ~ z, robust = TRUE), "robust variance")
  expect_feature_refused(cox(Surv(time, dead) ~ z, ties = "exact"), "tied events")
  expect_feature_refused(cox(Surv(time, dead) ~ tt(z), tt = function(x, t, ...) x * t), "tt")
  expect_feature_refused(survival::coxph(Surv(time, f) ~ z, d, id = seq_along(z)), "several states")
  expect_feature_refused(cox(Surv(time, dead) ~ 1), "no parameters")
  expect_feature_refused(survival::survreg(Surv(time, dead) ~ z, d, cluster = g), "robust variance")
  expect_feature_refused(survival::survreg(Surv(time, dead) ~ survival::pspline(z), d), "penalty")
  own <- survival::survreg.distributions$weibull
  expect_feature_refused(survival::survreg(Surv(time, dead) ~ z, d, dist = own), "distribution")
})

test_that("a survival fit whose data have changed or gone is refused", {
  own <- d
  formula <- Surv(time, dead) ~ z
  fits <- list(survival::coxph(formula, own), survival::survreg(formula, own))
  own$z[[5L]] <- 3
  for (fit in fits) expect_refusal(profile_lik(fit), "stale_fit", "data have changed")
  own <- d[-1L, ]
  for (fit in fits) expect_refusal(profile_lik(fit), "stale_fit", "120 rows")
  rm(own)
  for (fit in fits) expect_refusal(profile_lik(fit), "stale_fit", "model = TRUE")
})
