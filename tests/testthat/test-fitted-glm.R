# The interval for the coefficient of `x`, by refitting with that term as an offset.
refitted_interval <- function(fit, x, cutoff) {
  design <- model.matrix(fit)
  summary <- summary(fit)
  statistic <- function(value) {
    held <- glm.fit(
      design[, colnames(design) != x, drop = FALSE], fit$y, fit$prior.weights,
      mustart = fitted(fit), family = family(fit), control = list(epsilon = 1e-13, maxit = 100),
      offset = value * design[, x] + if (is.null(fit$offset)) 0 else fit$offset
    )
    (held$deviance - deviance(fit)) / summary$dispersion
  }
  crossings(statistic, coef(fit)[[x]], 3.5 * summary$coefficients[x, 2], cutoff)
}

doses <- data.frame(
  dose = 0:7, dead = c(1, 3, 4, 11, 10, 17, 16, 0), n = c(20, 21, 19, 24, 18, 22, 19, 0)
)
tight <- list(epsilon = 1e-13, maxit = 100)

test_that("binomial and Poisson fits use the chi-square cutoff, weights and offsets", {
  fits <- list(
    glm(cbind(dead, n - dead) ~ dose, binomial, doses),
    glm(dead / n ~ dose, binomial("cloglog"), doses[-8, ], weights = n),
    glm(dead ~ dose + offset(log(n)), poisson, doses[-8, ], weights = rep(1:2, length.out = 7))
  )
  for (fit in fits) {
    x <- profile_lik(fit, "dose")
    expect_close(confint(x), refitted_interval(fit, "dose", qchisq(0.95, 1)))
    expect_equal(tidy(x)$calibration, "chisq")
    expect_close(logLik(x), logLik(fit), 1e-7)
    expect_equal(nobs(x), nobs(fit))
  }
})

test_that("a logistic fit agrees with MASS, to the accuracy of its spline", {
  skip_if_not_installed("MASS")
  fit <- glm(factor(am) ~ wt + hp, binomial, mtcars)
  expect_close(ends_for(fit), suppressWarnings(suppressMessages(confint(fit))), 2e-3)
})

test_that("an estimated dispersion brings the F cutoff", {
  for (family in list(quasipoisson(), Gamma("log"), inverse.gaussian("log"), gaussian("log"))) {
    fit <- glm(dist ~ speed, family, cars, weights = rep(1:2, 25), control = tight)
    x <- profile_lik(fit, "speed")
    expect_close(confint(x), refitted_interval(fit, "speed", qf(0.95, 1, 48)))
    expect_equal(tidy(x)$calibration, "F")
  }
  expect_close(ends_for(glm(dist ~ speed, data = cars)), confint(lm(dist ~ speed, cars)), 1e-6)
})

test_that("separated data give a set that is open above", {
  fit <- suppressWarnings(glm(y ~ x - 1, binomial, list(x = c(-2, -1, 1, 2), y = c(0, 0, 1, 1))))
  loglik <- function(b) 2 * sum(plogis(b * 1:2, log.p = TRUE))
  low <- uniroot(function(b) -2 * loglik(b) - qchisq(0.95, 1), c(0, 5), tol = 1e-12)$root
  expect_close(ends_for(fit), c(low, Inf), 1e-4)
})

test_that("with a canonical link, the information is vcov()'s inverse", {
  for (family in list(poisson(), Gamma(), inverse.gaussian(), quasipoisson())) {
    fit <- glm(dist ~ speed, family, cars, weights = rep(1:2, 25), control = tight)
    model <- likelihood_of(as_lik_model(fit))
    expect_close(solve(model$information(coef(fit))), vcov(fit))
  }
})

test_that("simulated responses have the family's mean and variance", {
  withr::local_seed(3)
  for (family in list(gaussian(), binomial(), poisson(), Gamma(), inverse.gaussian())) {
    dispersion <- if (is.na(fixed_dispersion(family))) 2 else 1
    y <- simulate_response(family, rep(0.4, 1e5), rep(3, 1e5), dispersion)
    expect_close(c(mean(y), var(y)), c(0.4, dispersion * family$variance(0.4) / 3), 0.04)
  }
})

test_that("the score of resampled data has mean zero where they were drawn", {
  withr::local_seed(4)
  for (family in list(poisson(), Gamma("log"), gaussian("log"))) {
    model <- as_lik_model(glm(dist ~ speed, family, cars))
    scores <- replicate(200, likelihood_of(resample(model, c(2, 0.11)))$gradient(c(2, 0.11))[[2]])
    expect_gt(t.test(scores)$p.value, 0.001)
  }
  quasi <- as_lik_model(glm(dist ~ speed, quasipoisson, cars))
  expect_error(resample(quasi, c(2, 0.1)), "quasipoisson", class = "proflik_error_argument")
})

test_that("a fit whose data have changed since is refused", {
  speed <- cars$speed
  fit <- glm(cars$dist ~ speed, poisson, model = FALSE)
  speed <- rev(speed)
  expect_error(profile_lik(fit), class = "proflik_error_stale_fit")
})

test_that("a saved result holds its design and its model frame once", {
  size <- function(n) {
    x <- sin(seq_len(n))
    fit <- glm(rep(0:1, n / 2) ~ x, binomial)
    model <- profile_lik(fit, control = profile_control(points = 0))$model
    lengths(lapply(split(unclass(model), names(model) == "frame"), serialize, NULL))
  }
  growth <- size(20000) - size(10000)
  # Two columns of the design, the response, the weights and the offset.
  expect_lt(growth[["FALSE"]], 1.1 * 5 * 8 * 10000)
  # The model frame has an integer and a double.
  expect_lte(growth[["TRUE"]], 12 * 10000)
})

test_that("logLik() and AIC() are those of the fit, and NA for a quasi family", {
  skip_if_not_installed("MASS")
  families <- list(
    poisson(), Gamma("log"), inverse.gaussian("log"), gaussian("log"), MASS::negative.binomial(2),
    quasipoisson(), quasi("log", "mu^2")
  )
  for (family in families) {
    fit <- glm(carb ~ wt, family, mtcars, control = tight)
    x <- profile_lik(fit, "wt")
    expect_equal(attr(logLik(x), "df"), attr(logLik(fit), "df"))
    expect_equal(c(glance(x)$logLik, AIC(x), BIC(x)), c(logLik(fit), AIC(fit), BIC(fit)))
  }
})

test_that("a dispersion is not estimated from separated data", {
  x <- 1:10
  fits <- list(
    quiet_glm(x > 5 ~ x, quasibinomial), quiet_glm(pmin(pmax(x / 2 - 2, 0), 1) ~ x, quasibinomial),
    quiet_glm(0 * x ~ x, quasipoisson), quiet_glm(3 * (x == 10) ~ x, quasipoisson)
  )
  for (fit in fits) expect_refusal(profile_lik(fit), "argument", "fits the data perfectly")
})

test_that("a column that glm() drops only because of separation is kept", {
  arms <- data.frame(arm = 0:1, twice = c(0, 2), y = c(1, 7), n = c(1, 12))
  fit <- quiet_glm(cbind(y, n - y) ~ arm + twice, binomial("cauchit"), arms, start = numeric(3))
  skip_if_not(is.na(coef(fit)[["arm"]]), "glm() kept the column")
  right <- right_table_sets(list(y0 = 1, n0 = 1, y1 = 7, n1 = 12), "cauchit")
  expect_close(ends_for(fit), right[c("conf.low", "conf.high")])
})
