enzyme <- Puromycin
enzyme$conc[[4L]] <- NA

test_that("an nlsLM fit has the ends of nls, with weights, subset, missing rows and bounds", {
  skip_if_not_installed("minpack.lm")
  fit <- minpack.lm::nlsLM(
    rate ~ Vm * conc / (K + conc), enzyme, list(Vm = 200, K = 0.1),
    weights = 1 / rate, subset = state == "treated", lower = c(0, 0.05)
  )
  peer <- nls(
    rate ~ Vm * conc / (K + conc), enzyme, list(Vm = 200, K = 0.1),
    weights = 1 / rate, subset = state == "treated", lower = c(0, 0.05), algorithm = "port"
  )
  expect_close(ends_for(fit), ends_for(peer))
  expect_identical(ends_for(fit)[2L, 1L], 0.05)
  free <- minpack.lm::nlsLM(rate ~ Vm * conc / (K + conc), treated, list(Vm = 200, K = 0.1))
  expect_refitted_ends(free, "K", function(value) lm(rate ~ 0 + I(conc / (value + conc)), treated))
})

test_that("fitdist ends are those of refits, with weights and fixed parameters", {
  skip_if_not_installed("fitdistrplus")
  y <- treated$rate / 100
  fitter <- function(...) {
    exact <- list(reltol = 1e-14)
    quietly(fitdistrplus::fitdist(y, "gamma", ..., weights = rep(1:3, 4L), control = exact))
  }
  refit <- function(value) fitter(start = list(rate = value), fix.arg = list(shape = value))
  expect_refitted_ends(fitter(start = list(shape = 8, rate = 6)), "shape", refit)
  expect_named(coef(profile_lik(refit(8))), "rate")
  bounded <- fitdistrplus::fitdist(y, "norm", lower = c(1.3, 0.1))
  expect_identical(ends_for(bounded)[1L, 1L], 1.3)
  expect_feature_refused(fitdistrplus::fitdist(y, "gamma", "mme"), "mme")
  thinned <- fitdistrplus::fitdist(y, "norm", keepdata = FALSE, keepdata.nb = 5)
  expect_feature_refused(thinned, "keepdata")
})

test_that("fitdist may have a density of the user's that gives no logarithm", {
  skip_if_not_installed("fitdistrplus")
  densities <- list(dwait = function(x, mean) exp(-x / mean) / mean)
  attach(densities, name = "densities")
  withr::defer(detach("densities"))
  fit <- quietly(fitdistrplus::fitdist(cars$dist, "wait", start = list(mean = 40)))
  expect_close(ends_for(fit), ends_for(fitdistrplus::fitdist(cars$dist, "exp"), ~ 1 / rate))
})

test_that("maxLik ends are those of the closed form, with its further arguments", {
  skip_if_not_installed("maxLik")
  terms <- function(p, y, w = 1) w * dnorm(y, p[[1L]], exp(p[[2L]]), log = TRUE)
  y <- treated$rate / 100
  fitter <- function(...) maxLik::maxLik(terms, start = c(mu = 1, log_sd = 0), y = y, ...)
  expect_refusal(profile_lik(fitter()), "stale_fit", "as_lik_model\\(fit, x = x\\)")
  expect_refusal(as_lik_model(fitter(w = 2), y = y), "stale_fit", "log-likelihood")
  reach <- sqrt(mean((y - mean(y))^2) * expm1(qchisq(0.95, 1) / 24))
  weighted <- as_lik_model(fitter(w = 2), y = y, w = 2)
  expect_close(ends_for(weighted, "mu"), mean(y) + c(-1, 1) * reach)
  for (method in c("NR", "BFGS")) {
    held <- as_lik_model(fitter(fixed = "log_sd", method = method), y = y)
    expect_close(ends_for(held), mean(y) + qnorm(c(0.025, 0.975)) / sqrt(12))
  }
  limits <- list(ineqA = rbind(c(1, 0)), ineqB = 0)
  expect_feature_refused(fitter(constraints = limits), "constraints")
})

# Debian has no drc, so it is not among the packages that a check needs. See docs/building.md.
drc_function <- function(name) getExportedValue("drc", name)

# drm() sets these options and leaves them.
drm <- function(...) {
  withr::local_options(options()[c("warn", "na.action")])
  quietly(eval.parent(`[[<-`(sys.call(), 1L, drc_function("drm"))))
}

test_that("a drm fit has the ends of nls, with curves, weights, subset and missing rows", {
  quietly(skip_if_not_installed("drc"))
  fit <- drm(
    rate ~ conc, state, list(~1, ~ state - 1, ~1), 1 / sqrt(rate), enzyme,
    fct = drc_function("LL.3")()
  )
  peer <- nls(
    rate ~ d[state] / (1 + (conc / e)^b), enzyme, list(b = -1, d = c(200, 160), e = 0.06),
    weights = 1 / rate
  )
  x <- profile_lik(fit, list("e:(Intercept)", ~ d[1] / d[2]))
  expect_close(confint(x), ends_for(peer, list("e", ~ d[1] / d[2])), 1e-4)
  expect_named(coef(x), names(coef(fit)))
  expect_close(logLik(x), logLik(fit))
  one <- drm(rate ~ conc, data = enzyme, subset = state == "treated", fct = drc_function("MM.2")())
  peer <- nls(rate ~ SSmicmen(conc, Vm, K), na.omit(enzyme), subset = state == "treated")
  x <- profile_lik(one)
  expect_close(confint(x), ends_for(peer), 1e-4)
  expect_close(predict(x, data.frame(conc = 0.3)), predict(peer, data.frame(conc = 0.3)))
})

test_that("a logistic curve keeps its direction, so its limits are not exchanged", {
  quietly(skip_if_not_installed("drc"))
  d <- DNase[DNase$Run == 1, ]
  fit <- drm(density ~ conc, data = d, fct = drc_function("LL.4")())
  peer <- nls(density ~ SSfpl(log(conc), A, B, xmid, scal), d)
  terms <- list(~ -1 / scal, "A", "B", ~ exp(xmid))
  expect_close(ends_for(fit), ends_for(peer, terms, lower = c(scal = 0)), 1e-4)
})

test_that("a Weibull or log-normal curve is the one that was fitted, under any names", {
  quietly(skip_if_not_installed("drc"))
  d <- drc_function("ryegrass")
  shares <- list(
    W1.4 = function(z) exp(-exp(z)), W2.4 = function(z) -expm1(-exp(-z)),
    LN.4 = function(z) pnorm(-z)
  )
  for (name in names(shares)) {
    curve <- drc_function(name)(names = c("slope", "low", "high", "middle"))
    share <- shares[[name]]
    written <- nls(
      rootl ~ low + (high - low) * share(exp(steepness) * log(conc / exp(middle))), d,
      c(steepness = 0.7, low = 0.5, high = 8, middle = 1)
    )
    fit <- drm(rootl ~ conc, data = d, fct = curve)
    terms <- c("low", "high")
    expect_close(ends_for(fit, terms), ends_for(written, terms), 1e-4)
  }
  trend <- drm(rootl ~ conc, data = d, fct = drc_function("W1.3")())
  expect_identical(as_lik_model(trend)$lower[[1L]], -Inf)
})

test_that("drm fits to proportions and counts have the ends of the same models written out", {
  quietly(skip_if_not_installed("drc"))
  d <- data.frame(dose = 2^(0:6), total = c(20, 19, 21, 20, 18, 20, 22))
  d$dead <- c(1, 3, 6, 11, 12, 18, 21)
  curve <- drc_function("LL.2")()
  fit <- drm(dead / total ~ dose, weights = total, data = d, fct = curve, type = "binomial")
  peer <- glm(cbind(dead, total - dead) ~ log(dose), binomial, d)
  expect_close(ends_for(fit, "e"), ends_for(peer, ~ exp(-`(Intercept)` / `log(dose)`)))
  fit <- drm(dead ~ dose, weights = total, data = d, fct = drc_function("MM.2")(), type = "Poisson")
  peer <- profile_lik(
    dead ~ dpois(total * a * dose / (e + dose)), "e", c(a = 1, e = 8), 0, data = d
  )
  expect_close(ends_for(fit, "e"), confint(peer))
})

test_that("what a drm fit has beyond its likelihood is refused by name", {
  quietly(skip_if_not_installed("drc"))
  curve <- drc_function("MM.2")()
  expect_feature_refused(drm(rate ~ conc, data = treated, fct = curve, robust = "median"), "robust")
  expect_feature_refused(drm(rate ~ conc, data = treated, fct = curve, bcVal = 0.5), "Box-Cox")
  apart <- drm(rate ~ conc, state, data = Puromycin, fct = curve, separate = TRUE)
  expect_feature_refused(apart, "separate")
})

test_that("a drm fit predicts as drc does, from the dose and the name of the curve", {
  quietly(skip_if_not_installed("drc"))
  d <- data.frame(dose = 2^(0:6), strain = rep(c("wild", "bred"), each = 7L), total = 20:33)
  d$dead <- c(1, 3, 6, 11, 12, 18, 21, 1, 1, 4, 7, 15, 22, 30)
  new <- data.frame(dose = c(3, 10), strain = c("bred", "wild"))
  curve <- drc_function("LL.2")()
  fits <- list(
    drm(dead / total ~ dose, strain, data = d, fct = curve),
    drm(dead / total ~ dose, strain, weights = total, data = d, fct = curve, type = "binomial")
  )
  for (fit in fits) {
    x <- profile_lik(fit, "e:wild", control = ends_only)
    expect_close(fitted(x), fitted(fit), 1e-3)
    expect_close(predict(x, new), predict(fit, new), 1e-3)
    expect_refusal(predict(x, transform(new, strain = "other")), "argument", "new level")
  }
  expect_refusal(predict(x, new, interval = "prediction"), "argument", "`total`")
  counts <- predict(x, cbind(new, total = 50), interval = "prediction")
  expect_equal(counts$fit, 50 * predict(x, new))
})

test_that("the columns of a drm fit may be named like its parameters", {
  quietly(skip_if_not_installed("drc"))
  d <- data.frame(e = 2^(0:6), b = gl(2L, 7L), size = 20:33)
  d$dead <- c(1, 3, 6, 11, 12, 18, 21, 1, 1, 4, 7, 15, 22, 30)
  curve <- drc_function("LL.2")()
  fit <- drm(dead / size ~ e, b, weights = size, data = d, fct = curve, type = "binomial")
  first <- glm(cbind(dead, size - dead) ~ log(e), binomial, d, subset = b == 1)
  expect_close(ends_for(fit, ~ e[1]), ends_for(first, ~ exp(-`(Intercept)` / `log(e)`)))
})

test_that("a fitdist fit has no formula", {
  skip_if_not_installed("fitdistrplus")
  x <- profile_lik(fitdistrplus::fitdist(cars$dist, "norm"), control = ends_only)
  expect_refusal(formula(x), "argument", "has none")
})
