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
  expect_feature_refused(cox(Surv(time, dead) ~ tt(z), tt = function(x, t, ...) x * t), "tt")
  expect_feature_refused(survival::coxph(Surv(time, f) ~ z, d, id = seq_along(z)), "several states")
  expect_feature_refused(cox(Surv(time, dead) ~ 1), "no parameters")
  expect_feature_refused(survival::survreg(Surv(time, dead) ~ z, d, cluster = g), "robust variance")
  expect_feature_refused(survival::survreg(Surv(time, dead) ~ survival::pspline(z), d), "penalty")
  weibull <- survival::survreg.distributions$weibull
  expect_feature_refused(survival::survreg(Surv(time, dead) ~ z, d, dist = weibull), "distribution")
})

test_that("a survival fit whose data have changed or gone is refused", {
  changed <- d
  formula <- Surv(time, dead) ~ z
  fits <- list(survival::coxph(formula, changed), survival::survreg(formula, changed))
  changed$z[[5L]] <- 3
  for (fit in fits) expect_refusal(profile_lik(fit), "stale_fit", "data have changed")
  changed <- d[-1L, ]
  for (fit in fits) expect_refusal(profile_lik(fit), "stale_fit", "120 rows")
  rm(changed)
  for (fit in fits) expect_refusal(profile_lik(fit), "stale_fit", "model = TRUE")
})

# Cox's exact partial likelihood, over every subset of each risk set.
enumerated_loglik <- function(eta, entry, time, dead, stratum) {
  sets <- unique(data.frame(time, stratum)[dead == 1, ])
  sum(unlist(Map(function(at, within) {
    rows <- which(stratum == within & entry < at & time >= at)
    events <- rows[time[rows] == at & dead[rows] == 1]
    sums <- combn(length(rows), length(events), function(subset) sum(eta[rows[subset]]))
    sum(eta[events]) - max(sums) - log(sum(exp(sums - max(sums))))
  }, sets$time, sets$stratum)))
}

test_that("exact ties give the sum over all subsets, also hundreds of e-folds out", {
  for (seed in 1:8) {
    d <- withr::with_seed(seed, data.frame(
      x = rnorm(30L), z = runif(30L), o = runif(30L), f = gl(3L, 10L), time = sample(4L, 30L, TRUE),
      dead = rbinom(30L, 1L, 0.7), late = runif(30L) * seed %% 2L
    ))
    d$entry <- floor(d$time * d$late)
    fit <- survival::coxph(Surv(entry, time, dead) ~ x + z + offset(o) + strata(f), d)
    likelihood <- likelihood_of(replace(as_lik_model(fit), "ties", "exact"))
    loglik <- function(p) with(d, enumerated_loglik(p[1] * x + p[2] * z + o, entry, time, dead, f))
    for (p in list(c(0.01, 0.01), c(0.7, -1), c(-90, 20), c(2000, 1))) {
      expect_close(likelihood$loglik(p), loglik(p), 1e-11)
      expect_close(likelihood$gradient(p), central_difference(loglik, p, 1e-6), 1e-4)
    }
  }
})

test_that("ends with exact ties are those of refits", {
  fitter <- function(formula) survival::coxph(formula, d, subset = kept, ties = "exact")
  expect_offset_ends(fitter, Surv(time, dead) ~ z + twice + strata(f))
  d$entry <- floor(d$time * d$z)
  late <- function(formula) survival::coxph(formula, d, ties = "exact", model = TRUE)
  fit <- late(Surv(entry, time, dead) ~ z + x + strata(f))
  for (end in confint(profile_lik(fit, "x"))) {
    held <- late(Surv(entry, time, dead) ~ z + offset(end * x) + strata(f))
    expect_close(2 * (fit$loglik[[2L]] - held$loglik[[2L]]), qchisq(0.95, 1), 1e-4)
  }
  coxph <- survival::coxph
  fit <- survival::clogit(case ~ spontaneous + induced + strata(education), infert)
  expect_refitted_ends(fit, "induced", function(value) {
    survival::clogit(case ~ spontaneous + offset(value * induced) + strata(education), infert)
  })
})

test_that("a tie of thousands has the noncentral hypergeometric likelihood", {
  exposed <- rep(c(1, 0, 1, 0), c(700, 500, 800, 1000))
  dead <- rep(1:0, c(1200, 1800))
  model <- as_lik_model(survival::coxph(Surv(rep(1, 3000), dead) ~ exposed))
  likelihood <- likelihood_of(replace(model, "ties", "exact"))
  overflowed <- quietly(survival::coxph(Surv(rep(1, 3000), dead) ~ exposed, ties = "exact"))
  expect_feature_refused(overflowed, "overflow")
  for (slope in c(0.5, -40, 700)) {
    terms <- lchoose(1500, 0:1200) + lchoose(1500, 1200:0) + slope * 0:1200
    shares <- exp(terms - max(terms))
    expect_close(likelihood$loglik(slope), 700 * slope - max(terms) - log(sum(shares)), 1e-11)
    expect_close(likelihood$gradient(slope), 700 - weighted.mean(0:1200, shares), 1e-9)
  }
})

test_that("a row that only its cluster or ID drops is left out", {
  d$g[[1L]] <- NA
  expected <- confint(profile_lik(survival::coxph(Surv(time, dead) ~ z, d[-1L, ])))
  clustered <- quietly(survival::coxph(Surv(time, dead) ~ z, d, cluster = g, robust = FALSE))
  expect_close(confint(profile_lik(clustered)), expected)
  named <- survival::coxph(Surv(time, dead) ~ z, d, id = g, robust = FALSE)
  expect_close(confint(profile_lik(named)), expected)
})

test_that("completely separated data have the end of the sums written out", {
  skip_if_not_installed("survival")
  d <- data.frame(time = 1:30, x = withr::with_seed(7, sort(rnorm(30L))))
  fit <- quietly(survival::coxph(survival::Surv(time) ~ x, d, iter.max = 28L))
  expect_gt(max(abs(fit$linear.predictors)), 700)
  loglik <- function(b) -sum(vapply(1:30, function(i) log(sum(exp(b * (d$x[i:30] - d$x[i])))), 0))
  end <- uniroot(function(b) -2 * loglik(b) - qchisq(0.95, 1), c(-1e5, -1), tol = 1e-9)$root
  expect_equal(c(confint(profile_lik(fit))), c(-Inf, end), tolerance = 1e-4)
  d$x <- rev(d$x)
  expect_error(profile_lik(fit), class = "proflik_error_stale_fit")
})
