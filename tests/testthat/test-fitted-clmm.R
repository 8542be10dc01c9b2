skip_if_not_installed("ordinal")

d <- messy_records(200L)
d$w[c(5L, 40L)] <- 0L

# With its default `gradTol`, its determinant is too rough for a comparison.
clmm_of <- function(formula, ..., data = d, tolerance = 1e-9) {
  arguments <- list(formula, data, weights = quote(w), subset = quote(kept), gradTol = tolerance)
  quietly(do.call(ordinal::clmm, c(arguments, Hess = FALSE, list(...))))
}

# As expect_offset_ends(), with the offset first, where clmm() finds it.
expect_clmm_ends <- function(terms, ...) {
  fitter <- function(first) clmm_of(reformulate(c(first, terms), "grade"), ...)
  refit <- function(value) fitter(sprintf("offset(o + %.17g * x)", value))
  expect_refitted_ends(fitter("offset(o) + x"), "x", refit)
}

test_that("clmm ends are those of refits, under each link", {
  for (link in c("logit", "probit", "cloglog", "loglog", "cauchit")) {
    x <- expect_clmm_ends("z + twice + f + (1 | g)", link = link)
    expect_summary_says(x, "dropped for missing values.*Aliased.*twice")
    expect_derivatives(clmm_of(grade ~ x + (1 | g), link = link, tolerance = 1e-4))
  }
})

test_that("a clmm fit of the other extreme link than it names is profiled as it was fitted", {
  for (link in c("cloglog", "loglog")) {
    by_matrix <- expect_clmm_ends("(1 | g)", link = link, useMatrix = TRUE)
    expect_no_match(printed(by_matrix), "was asked for")
    fit <- clmm_of(grade ~ offset(o) + x + (1 | g), link = link)
    x <- profile_lik(fit, "x", control = no_curves())
    expect_close(logLik(x), logLik(fit), 1e-6)
    is_other <- abs(c(logLik(x)) - c(logLik(by_matrix))) > 0.01
    expect_identical(grepl("was asked for", printed(x)), is_other)
  }
})

test_that("clmm keeps its quadrature and the structure of its thresholds", {
  expect_clmm_ends("z + (1 | g)", nAGQ = 7L)
  expect_derivatives(clmm_of(grade ~ x + (1 | g), nAGQ = 3L, link = "cloglog"))
  for (threshold in c("symmetric", "symmetric2", "equidistant")) {
    expect_clmm_ends("(1 | g)", threshold = threshold)
  }
})

test_that("clmm may have crossed and nested terms, and slopes", {
  for (terms in c("(1 | h) + (1 | g)", "(1 | h / f)", "(1 | h) + (z | g)")) expect_clmm_ends(terms)
  fit <- clmm_of(grade ~ x + (1 | h) + (1 | g) + (0 + x | g))
  expect_derivatives(fit)
  x <- profile_lik(fit, control = no_curves())
  expect_setequal(tidy(x)$term, c("g_(Intercept)", "g_x", "h", "a|b", "b|c", "c|d", "x"))
  expect_close(coef(x)[names(coef(fit))], coef(fit), 1e-3)
  expect_equal(c(AIC(x), nobs(x)), c(AIC(fit), nobs(fit)), tolerance = 1e-6)
})

test_that("the ends of a variance and of a threshold are those of the integral written out", {
  wine <- ordinal::wine
  fit <- ordinal::clmm(rating ~ temp + (1 | judge), wine, nAGQ = 30L)
  level <- as.integer(wine$rating)
  nodes <- seq(-8, 8, 0.1)
  loglik <- function(p) {
    eta <- outer(p[[5L]] * (wine$temp == "warm"), p[[6L]] * nodes, "+")
    cuts <- c(-Inf, p[1:4], Inf)
    rows <- log(pmax(plogis(cuts[level + 1L] - eta) - plogis(cuts[level] - eta), 1e-300))
    sum(log(exp(rowsum(rows, wine$judge)) %*% dnorm(nodes) * 0.1))
  }
  held <- function(at, value) {
    start <- c(coef(fit), 1)
    objective <- function(p) -loglik(append(p, value, at - 1L))
    -nlminb(start[-at], objective, control = list(rel.tol = 1e-12))$objective
  }
  expect_refitted_ends(fit, "judge", function(value) held(6L, sqrt(value)))
  expect_refitted_ends(fit, "2|3", function(value) held(2L, value))
})

test_that("a clmm variance may be 0, and two categories are a binary trait", {
  flat <- transform(d, g = gl(4L, 1L, 200L), w = 1L)
  sets <- tidy(profile_lik(clmm_of(grade ~ x + (1 | g), data = flat), "g", control = no_curves()))
  expect_identical(sets$conf.low, 0)
  skip_if_not_installed("lme4")
  d$high <- factor(d$grade > "b")
  ordered <- ordinal::clmm(high ~ x + (1 | g), d, nAGQ = 9L)
  binary <- lme4::glmer(high ~ x + (1 | g), d, binomial, nAGQ = 9L)
  expect_close(ends_for(ordered, c("g", "x")), ends_for(binary, c("g", "x")), 1e-5)
})

test_that("a clmm result makes new fits after it is saved", {
  x <- profile_lik(clmm_of(grade ~ x + (1 | g)), list(icc = ~ g / (g + pi^2 / 3)))
  again <- unserialize(serialize(x, NULL))
  expect_close(profile_at(again, ends_of(x))$deviance, rep(qchisq(0.95, 1), 2L), 1e-4)
})

test_that("what clmm does otherwise is refused by name", {
  expect_feature_refused(clmm_of(grade ~ x + (1 | g), nAGQ = -5L), "negative `nAGQ`")
  expect_feature_refused(clmm_of(grade ~ x + (1 | g), model = FALSE), "model = FALSE")
  misread <- clmm_of(grade ~ (0 + z | g) + offset(o))
  if (!identical(model.offset(misread$model), misread$model[["offset(o)"]])) {
    expect_feature_refused(misread, "offset before the random terms")
  }
  changed <- clmm_of(grade ~ x + (1 | g))
  changed$model$x <- rev(changed$model$x)
  expect_refusal(profile_lik(changed), "stale_fit", "log-likelihood")
})
