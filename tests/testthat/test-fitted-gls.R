d <- messy_records()
d$visit <- ave(d$z, d$g, FUN = seq_along)

test_that("a gls fit with nothing but a scale has the intervals of a linear model", {
  for (method in c("REML", "ML")) {
    fit <- nlme::gls(
      y ~ x + f, d,
      weights = ~ I(1 / w), subset = kept, method = method, na.action = na.exclude
    )
    expect_close(ends_for(fit)[1:4, ], confint(lm(y ~ x + f, d, kept, w)))
  }
})

test_that("gls ends are those of refits, for each variance function and correlation", {
  cases <- list(
    list(nlme::corAR1(form = ~ 1 | g), nlme::varIdent(form = ~ 1 | f, fixed = c(b = 1.2))),
    list(nlme::corCompSymm(form = ~ 1 | g), nlme::varPower(form = ~ z | f)),
    list(
      nlme::corCAR1(form = ~ I(visit + z) | g),
      nlme::varConstPower(fixed = list(power = 2), form = ~z)
    ),
    list(
      nlme::corARMA(form = ~ 1 | g, p = 2),
      nlme::varComb(nlme::varExp(form = ~o), nlme::varFixed(~w))
    ),
    list(nlme::corARMA(form = ~ 1 | g, q = 2), NULL),
    list(nlme::corExp(c(1, 0.5), ~ visit | g, nugget = TRUE), NULL),
    list(nlme::corSpher(3, ~ visit | g), NULL)
  )
  for (case in cases) {
    fitter <- function(formula, value = 0) {
      d$y <- d$y - value * d$x
      nlme::gls(formula, d, case[[1L]], case[[2L]], kept, "ML", na.exclude)
    }
    model <- as_lik_model(fitter(y ~ poly(z, 2) + x), data = d)
    model$search$starts <- 1L
    refit <- function(value) fitter(y ~ poly(z, 2), value)
    expect_refitted_ends(fitter(y ~ poly(z, 2) + x), "x", refit, model = model)
  }
})

test_that("a correlation by REML has the ends of refits, and the names that the fit prints", {
  fitter <- function(...) nlme::gls(y ~ z, d, nlme::corAR1(..., form = ~ 1 | g))
  x <- expect_refitted_ends(fitter(), "Phi", function(value) fitter(value, fixed = TRUE))
  expect_named(coef(x), c("(Intercept)", "z", "sigma", "Phi"))
  other <- profile_lik(nlme::gls(y ~ z, d), "z")
  expect_equal(AIC(x, other)$AIC, c(AIC(fitter()), AIC(nlme::gls(y ~ z, d))))
  general <- nlme::gls(distance ~ age, nlme::Orthodont, nlme::corSymm(form = ~ 1 | Subject))
  coefs <- coef(profile_lik(general, "age", control = ends_only))
  correlations <- nlme::corMatrix(general$modelStruct$corStruct)[[1L]]
  expect_close(coefs["cor(2,4)"], correlations[2L, 4L], 1e-4)
})

test_that("compound symmetry by REML gives a slope the ends that a random intercept does", {
  fit <- nlme::gls(y ~ z, d, nlme::corCompSymm(form = ~ 1 | g))
  expect_close(ends_for(fit, "z"), ends_for(nlme::lme(y ~ z, d, ~ 1 | g), "z"))
})

enzyme <- Puromycin
enzyme$conc[[4L]] <- NA

test_that("gnls ends are those of refits, with weights, subset and missing rows", {
  fitter <- function(model, ...) {
    nlme::gnls(
      model, enzyme, ...,
      correlation = nlme::corAR1(form = ~ 1 | state), weights = nlme::varPower(form = ~conc),
      subset = rate > 50, na.action = na.omit, control = list(tolerance = 1e-8, nlsTol = 1e-4)
    )
  }
  curve <- rate ~ Vm * conc / (K + conc)
  fit <- fitter(curve, list(Vm ~ state, K ~ 1), c(200, -40, 0.06))
  fit$call$model <- curve
  refit <- function(value) {
    fitter(eval(bquote(rate ~ Vm * conc / (.(value) + conc))), Vm ~ state, c(200, -40))
  }
  expect_refitted_ends(fit, "K", refit, 1e-3)
  plain <- nlme::gnls(rate ~ SSmicmen(conc, Vm, K), treated)
  expect_close(ends_for(plain)[1:2, ], ends_for(nls(rate ~ SSmicmen(conc, Vm, K), treated)))
})

test_that("a variance that follows the mean gives the full likelihood, and says so", {
  start <- c(a = 0.6, b = 1.5)
  fit <- nlme::gnls(dist ~ a * speed^b, cars, start = start, weights = nlme::varPower())
  x <- profile_lik(fit, "b")
  direct <- profile_lik(
    dist ~ dnorm(mean = a * speed^b, sd = sigma * abs(mean)^power), "b", coef(x),
    lower = c(sigma = 0), data = cars
  )
  expect_close(confint(x), confint(direct))
  expect_match(printed(x), "differ from its own")
  expect_feature_refused(nlme::gls(dist ~ speed, cars, weights = nlme::varPower()), "REML")
  level <- nlme::varExp(form = ~ sqrt(abs(fitted(.))))
  expect_feature_refused(nlme::gls(dist ~ speed, cars, weights = level), "variance covariate")
})

test_that("data that a fit did not keep are found, asked for, or seen to have changed", {
  fit_to <- function(records) nlme::gnls(rate ~ SSmicmen(conc, Vm, K), records)
  fit <- fit_to(treated)
  expect_refusal(profile_lik(fit), "stale_fit", "as_lik_model\\(fit, data = d\\)")
  inside <- function(records) ends_for(nlme::gnls(rate ~ SSmicmen(conc, Vm, K), records), "K")
  expect_close(ends_for(as_lik_model(fit, data = treated), "K"), inside(treated))
  changed <- transform(treated, conc = rev(conc))
  expect_refusal(as_lik_model(fit, data = changed), "stale_fit", "data have changed")
  expect_refusal(as_lik_model(fit, data = treated[-1L, ]), "stale_fit", "has changed")
})

test_that("a linear nlme fit has the ends of lme, with weights, subset and missing rows", {
  weights <- nlme::varIdent(form = ~ 1 | dead)
  linear <- nlme::lme(
    y ~ f + x, d, ~ 1 | g / f,
    weights = weights, subset = kept, method = "ML", na.action = na.omit
  )
  fit <- nlme::nlme(
    y ~ a + b * x, d, list(a ~ f, b ~ 1), a ~ 1 | g / f,
    start = c(0, 0, 0, 1), weights = weights, subset = kept, na.action = na.omit
  )
  x <- profile_lik(fit, c("g", "b"), control = ends_only)
  expect_close(confint(x), ends_for(linear, c("g", "x")), 1e-4)
})

test_that("rma ends are those of its own profile and of refits", {
  skip_if_not_installed("metafor")
  d <- transform(d[1:40, ], v = 0.3 / w)
  fitter <- function(..., y = d$y) quietly(metafor::rma(y, d$v, ..., subset = d$kept))
  for (method in c("REML", "ML")) {
    fit <- fitter(mods = ~ d$x + d$f, method = method)
    peer <- confint(fit, type = "PL", control = list(tol = 1e-10))$random[, -1L]
    expect_close(ends_for(fit, c("tau2", "tau", "I2", "H2")), peer, 1e-4)
  }
  x <- expect_refitted_ends(fit, "d$x", function(value) {
    fitter(mods = ~ d$f, method = "ML", y = d$y - value * d$x)
  })
  expect_summary_says(x, "dropped for missing values")
  for (held in list(fitter(method = "FE"), fitter(tau2 = 0.4))) {
    expect_close(ends_for(held), c(held$ci.lb, held$ci.ub))
  }
  expect_match(printed(profile_lik(fitter(test = "knha"))), "knha")
  expect_feature_refused(fitter(method = "DL"), "DL")
  expect_feature_refused(fitter(weights = d$w), "weights")
  expect_feature_refused(metafor::robust(fitter(), d$g), "robust.rma")
})
