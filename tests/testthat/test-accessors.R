# The generics of stats give what they give for the fit, or a classed error.

d <- messy_records()[c("y", "x", "z", "w", "g", "f", "count", "kept")]
of_fit <- function(fit) profile_lik(fit, estimated_in(as_lik_model(fit))[[1L]], control = ends_only)
mixed <- function(formula, ...) pedigree_profile(formula, d, control = ends_only, ...)

test_that("the result of a regression has the fit's sigma, deviance, formula and dropped rows", {
  fits <- list(
    lm(y ~ x + f, d, weights = w - 1), glm(y ~ x, gaussian, d, weights = w),
    nls(y ~ a + b * x, d, ab, weights = w), glm(count ~ x, poisson, d),
    glm(count ~ x, quasipoisson, d, weights = w)
  )
  for (fit in fits) {
    x <- of_fit(fit)
    expect_close(c(deviance(x), df.residual(x)), c(deviance(fit), df.residual(fit)))
    expect_identical(deparse(formula(x)), deparse(formula(fit)))
    expect_identical(na.action(x), na.action(fit))
    expect_identical(variable.names(x), names(coef(fit)))
  }
  for (fit in fits[1:3]) expect_close(sigma(of_fit(fit)), sigma(fit))
  expect_refusal(sigma(x), "argument", "normal errors")
  expect_identical(family(x)$family, "quasipoisson")
  for (fit in list(nlme::gls(y ~ z, d), nlme::gnls(y ~ a + b * z, d, start = ab))) {
    expect_close(sigma(of_fit(fit)), sigma(fit), 1e-5)
  }
})

test_that("mixed models answer as lme4 does, and na.exclude pads", {
  skip_if_not_installed("lme4")
  withr::local_options(na.action = "na.exclude")
  formula <- y ~ x + (1 | g)
  fit <- lme4::lmer(formula, d, FALSE, subset = kept, weights = w)
  results <- list(
    of_fit(fit),
    pedigree_profile(formula, d, method = "ML", subset = kept, weights = w, control = ends_only)
  )
  for (x in results) {
    for (method in c(sigma, deviance, df.residual, fitted, predict, residuals)) {
      expect_equal(method(x), method(fit), tolerance = 1e-4)
    }
    gaps <- is.na(d$x[d$kept])
    expect_equal(weights(x), replace(d$w[d$kept], gaps, NA))
    expect_identical(is.na(simulate(x)$sim_1), gaps)
    expect_identical(rownames(simulate(x)), rownames(d)[d$kept])
    expect_identical(case.names(x), rownames(d)[d$kept])
    expect_length(predict(x, d[5:6, ]), 2L)
    expect_equal(formula(x), formula, ignore_attr = TRUE)
  }
})

test_that("na.exclude pads an nls fit's intervals and each trait's column", {
  fit <- nls(y ~ a + b * x, d[1:8, ], ab, na.action = na.exclude)
  x <- of_fit(fit)
  expect_equal(residuals(x), c(residuals(fit)), tolerance = 1e-6, ignore_attr = TRUE)
  expect_identical(is.na(predict(x, interval = "confidence")$lwr), is.na(d$x[1:8]))
  expect_identical(nrow(simulate(x)), 8L)
  expect_identical(nrow(fitted(mixed(cbind(y, z) ~ x + (1 | g)))), 118L)
  withr::local_options(na.action = na.exclude)
  both <- mixed(cbind(y, z) ~ x + (1 | g))
  expect_identical(unname(is.na(fitted(both)[, "z"])), is.na(d$x))
  expect_identical(is.na(simulate(both)$sim_1[, "z"]), is.na(d$x))
})

test_that("sigma() has a value for each trait, group and formula", {
  x <- mixed(y ~ x + (1 | g), residual = ~f)
  expect_equal(sigma(x)^2, coef(x)[paste0("residual_", levels(d$f))], ignore_attr = TRUE)
  expect_named(sigma(x), levels(d$f))
  x <- mixed(cbind(y, z) ~ x + (1 | g))
  expect_equal(sigma(x)^2, coef(x)[, "residual"])
  formulas <- list(y ~ dnorm(a, s), z ~ dnorm(a, 2 * s))
  x <- profile_lik(formulas, "a", c(a = 0, s = 1), c(s = 0), data = d, control = ends_only)
  expect_equal(sigma(x), c(y = 1, z = 2) * coef(x)[["s"]])
  expect_equal(formula(x), formulas, ignore_attr = TRUE)
  expect_refusal(sigma(update(x, y ~ dnorm(a, s * w))), "argument", "one standard deviation")
})

test_that("no generic of stats reaches a default method or gives a raw error", {
  stats <- mget(getNamespaceExports("stats"), asNamespace("stats"))
  generics <- Filter(function(fn) is.function(fn) && "UseMethod" %in% all.names(body(fn)), stats)
  # These dispatch on a part of a fit, or are other names of a generic.
  others <- c(
    "makepredictcall", "napredict", "naprint", "naresid", "coefficients", "fitted.values", "resid"
  )
  results <- list(
    of_fit(lm(y ~ x, d)), of_fit(nls(y ~ a + b * x, d, ab)), around(ab), mixed(y ~ x + (1 | g)),
    mixed(count ~ x + (1 | g), family = poisson()),
    profile_lik(count ~ dpois(b), start = c(b = 1), lower = 0, data = d)
  )
  for (name in setdiff(intersect(names(generics), c(unlist(refused_generics), "sigma")), others)) {
    expect_refusal(generics[[name]](results[[3L]]), "argument", name)
  }
  for (name in setdiff(names(generics), c(others, unlist(refused_generics), "update"))) {
    for (x in results) {
      value <- tryCatch(generics[[name]](x), proflik_error = function(error) NA)
      expect_true(length(value) > 0L || name == "na.action", label = name)
    }
  }
  expect_refusal(step(results[[1L]]), "argument", "terms")
  expect_identical(labels(results[[1L]]), "(Intercept)")
  expect_identical(getCall(results[[6L]])$lower, 0)
})

test_that("genotypes with fewer markers than people are simulated", {
  calls <- withr::with_seed(1, matrix(rbinom(120 * 40, 2, 0.4), 120, dimnames = list(1:120, NULL)))
  x <- pedigree_profile(
    y ~ 1 + (1 | g), cbind(d, id = 1:120), K = as_genotypes(calls), control = ends_only
  )
  expect_identical(dim(simulate(x, 3)), c(120L, 3L))
})
