# Shuffled visits with gaps, of subjects within clinics, whose errors are correlated in time.
d <- withr::with_seed(4, {
  d <- data.frame(
    g = gl(24L, 7L), clinic = gl(8L, 21L), visit = rep(1:7, 24L), x = rnorm(168L),
    o = runif(168L), v = runif(168L, 1, 2)
  )
  d$when <- (d$visit + runif(168L, -0.4, 0.4)) / 10
  serial <- c(replicate(24L, arima.sim(list(ar = 0.6), 7L)))
  d$y <- 0.4 * d$x + rnorm(8L)[d$clinic] + rnorm(24L)[d$g] + serial + rnorm(168L, sd = 0.4)
  d$x[c(3L, 17L)] <- NA
  transform(d, f = factor(visit))[sample(168L, 150L), ]
})

lme_of <- function(correlation, fixed = y ~ x, random = ~ 1 | g, method = "ML", data = d, ...) {
  do.call(nlme::lme, list(
    fixed, data, random, correlation, method = method, na.action = na.omit, ...
  ))
}

expect_lme_ends <- function(correlation, ...) {
  refit <- function(value) lme_of(correlation, y ~ 1, data = na.omit(moved(value)), ...)
  moved <- function(value) replace(d, "y", d$y - value * d$x)
  expect_refitted_ends(lme_of(correlation, ...), "x", refit)
}

test_that("the ends of a coefficient are those of lme's refits, under each correlation", {
  structures <- list(
    nlme::corAR1(), nlme::corAR1(form = ~visit), nlme::corAR1(-0.3, ~ I(2 * visit), fixed = TRUE),
    nlme::corCAR1(0.01, ~when), nlme::corExp(form = ~when), nlme::corExp(form = ~ when + o),
    nlme::corExp(c(0.2, 0.2), ~when, nugget = TRUE), nlme::corCompSymm(-0.1, fixed = TRUE)
  )
  for (structure in structures) {
    expect_lme_ends(structure)
    expect_lme_ends(structure, weights = nlme::varFixed(~v))
  }
  expect_lme_ends(nlme::corAR1(form = ~visit), random = ~ 1 | clinic / g)
  expect_lme_ends(nlme::corAR1(form = ~ 1 | clinic / g), random = ~ 1 | clinic)
})

test_that("the ends of a correlation are those of lme's refits", {
  expect_held <- function(term, structure, form, ..., given = identity) {
    fitter <- function(correlation) lme_of(correlation, method = "REML", ...)
    held <- function(value) fitter(structure(given(value), form, fixed = TRUE))
    expect_refitted_ends(fitter(structure(form = form)), term, held)
  }
  expect_held("Phi", nlme::corAR1, ~visit)
  expect_held("range", nlme::corExp, ~when)
  expect_held("range", nlme::corCAR1, ~when, given = function(range) exp(-1 / range))
  expect_held("rho_within", nlme::corCompSymm, ~ 1 | clinic / g, random = ~ 1 | clinic)
})

test_that("correlated errors are in no prediction, and count in the degrees of freedom", {
  structures <- list(
    nlme::corAR1(form = ~visit), nlme::corExp(c(0.2, 0.2), ~when, nugget = TRUE),
    nlme::corCompSymm(0.2, fixed = TRUE)
  )
  new <- data.frame(x = 1:2, g = c("3", "8"))
  for (structure in structures) {
    fit <- lme_of(structure)
    x <- profile_lik(fit, "x", control = no_curves())
    expect_equal(fitted(x), c(fitted(fit)), tolerance = 1e-4, ignore_attr = TRUE)
    expect_close(predict(x, new), predict(fit, new), 1e-3)
    expect_named(ranef(x), "g")
    expect_close(AIC(x), AIC(fit))
    expect_identical(dim(simulate(x, 2L)), c(nobs(fit), 2L))
  }
})

test_that("a coefficient keeps its name beside a correlation's", {
  fit <- lme_of(nlme::corExp(form = ~when), y ~ range, data = transform(d, range = x))
  terms <- tidy(profile_lik(fit, control = no_curves()))$term
  expect_identical(terms, c("g", "residual", "cor_range", "(Intercept)", "range"))
})

test_that("other correlations of lme are refused by name", {
  refused <- function(text, ...) expect_feature_refused(lme_of(...), text)
  refused("corGaus", nlme::corGaus(form = ~when))
  refused("corARMA", nlme::corARMA(p = 2L))
  refused("manhattan", nlme::corExp(form = ~ when + o, metric = "manhattan"))
  refused("fixed nugget", nlme::corExp(c(0.2, 0.2), ~when, nugget = TRUE, fixed = TRUE))
  refused("varIdent", nlme::corAR1(), weights = nlme::varIdent(form = ~ 1 | clinic))
  refused("not whole numbers", nlme::corAR1(form = ~ I(1.5 * visit)))
})

test_that("the ends of glmmTMB's ar1 and cs are those of refits", {
  skip_on_cran()
  quietly(skip_if_not_installed("glmmTMB"))
  d$third <- factor((d$visit + 2L) %/% 3L)
  fitter <- function(formula, ...) quietly(do.call(glmmTMB::glmmTMB, list(formula, d, ...)))
  formulas <- c(y ~ ar1(0 + f | g), y ~ cs(0 + third | g), y ~ (1 | clinic) + ar1(0 + f | g))
  for (formula in formulas) {
    expect_s3_class(expect_offset_ends(fitter, formula)$model, "mixed_model")
  }
  formula <- y ~ x + ar1(0 + f | g)
  held <- function(rho) {
    start <- list(theta = c(0, rho / sqrt(1 - rho^2)))
    fitter(formula, REML = TRUE, start = start, map = list(theta = factor(c(1, NA))))
  }
  fit <- fitter(formula, REML = TRUE)
  x <- expect_refitted_ends(fit, "rho_g", held)
  direct <- pedigree_profile(formula, d, quantity = "rho_g", control = no_curves())
  expect_close(ends_of(x), ends_of(direct), 1e-5)
  expect_close(predict(x, na.omit(d)[1:5, ]), predict(fit, na.omit(d)[1:5, ]), 1e-3)
  both <- as_lik_model(fitter(y ~ x + ar1(0 + f | g) + (1 | g)))
  expect_setequal(both$parameters, c("var_g_1", "rho_g_1", "g", "residual"))
  expect_feature_refused(fitter(y > 0 ~ ar1(0 + f | g), family = binomial), "ar1.*Gaussian")
  expect_feature_refused(fitter(y ~ cs(0 + third | g), dispformula = ~o), "cs.*Gaussian")
})

test_that("glmmTMB's rr is a factor-analytic term, with or without a diag beside it", {
  skip_on_cran()
  quietly(skip_if_not_installed("glmmTMB"))
  d <- withr::with_seed(2, {
    d <- expand.grid(rep = 1:2, site = factor(LETTERS[1:6]), g = gl(30L, 1L))
    values <- matrix(rnorm(60L), 30L) %*% rbind(c(0.3, 1, 0.8, -0.9, 1, 1), c(1, 0, -1, 1, 0.5, 1))
    values <- values + rnorm(180L, sd = 0.6)
    d$y <- values[cbind(d$g, d$site)] + rnorm(360L, sd = 0.6)
    transform(d, x = c(rnorm(359L), NA), o = runif(360L))
  })
  fitter <- function(formula, ...) quietly(do.call(glmmTMB::glmmTMB, list(formula, d, ...)))
  formulas <- c(
    y ~ rr(0 + site | g, d = 2), y ~ rr(site | g, d = 1) + (1 | g),
    y ~ diag(0 + site | g) + rr(0 + site | g, d = 2)
  )
  for (formula in formulas) {
    expect_s3_class(expect_offset_ends(fitter, formula)$model, "mixed_model")
  }
  fit <- fitter(y ~ x + rr(0 + site | g, d = 2) + diag(0 + site | g), REML = TRUE)
  quantity <- c("r_g_siteB_siteD", "specific_siteC")
  x <- profile_lik(fit, quantity = quantity, control = no_curves())
  formula <- y ~ x + fa(0 + site | g, k = 2)
  direct <- pedigree_profile(formula, d, quantity = quantity, control = no_curves())
  expect_close(ends_of(x), ends_of(direct), 1e-4)
  expect_summary_says(direct, "No other optimum")
  expect_close(predict(x, d[1:12, ]), predict(fit, d[1:12, ]), 1e-3)
  expect_feature_refused(fitter(y > 0 ~ rr(0 + site | g, d = 1), family = binomial), "rr.*Gaussian")
})

test_that("the structures of lme4 2 give the ends of refits, and the sets of our own formula", {
  skip_on_cran()
  skip_if_not_installed("lme4", "2.0.0")
  d$third <- factor((d$visit + 2L) %/% 3L)
  fitter <- function(formula, ...) quietly(do.call(lme4::lmer, list(formula, d, FALSE, ...)))
  formulas <- c(
    y ~ ar1(0 + third | g), y ~ ar1(0 + third | g, hom = FALSE), y ~ cs(0 + third | g),
    y ~ cs(0 + third | g, hom = TRUE), y ~ (1 | clinic) + diag(0 + third | g, hom = TRUE)
  )
  for (formula in formulas) {
    expect_offset_ends(fitter, formula)
    direct <- pedigree_profile(formula, d, method = "ML", control = no_curves())
    x <- profile_lik(fitter(formula), quantity = rownames(confint(direct)), control = no_curves())
    expect_close(ends_of(x), ends_of(direct), 1e-4)
  }
  binary <- quietly(lme4::glmer(y > 0 ~ ar1(0 + third | g), d, binomial))
  expect_feature_refused(binary, "ar1.*linear mixed model")
})
