# Residuals of formula models, and what mixed fits say of themselves.

d <- messy_records()

test_that("a formula's residuals are lm()'s, and NA where the value is not known", {
  fit <- lm(y ~ x, d, na.action = na.exclude)
  line <- function(formula, start = c(a = 0, b = 0, s = 1)) {
    profile_lik(formula, "b", start = start, lower = c(s = 0), data = d, control = ends_only)
  }
  x <- line(y ~ dnorm(a + b * x, s))
  expect_like(residuals(x), residuals(fit))
  expect_like(augment(x)$.resid, residuals(fit))
  x <- line(below(y, 0) ~ dnorm(a + b * x, s))
  expect_like(residuals(x), ifelse(d$y > 0, d$y - coef(x)[["a"]] - coef(x)[["b"]] * d$x, NA))
  x <- line(list(y ~ dnorm(a + b * x, s), count ~ dpois(rate)), c(a = 0, b = 0, s = 1, rate = 2))
  expect_like(residuals(x), list(residuals(fit), d$count - mean(d$count, na.rm = TRUE)))
  expect_like(augment(x, output = 2L)$.resid, d$count - mean(d$count, na.rm = TRUE))
  dmine <- function(x, precision, centre, log) dnorm(x, centre, 1 / precision, log)
  expect_refusal(residuals(line(y ~ dmine(s, a + b * x))), "argument", "mean or quantile")
})

test_that("a population has lme4's residuals and table of covariances", {
  skip_if_not_installed("lme4")
  sleep <- lme4::sleepstudy[order(lme4::sleepstudy$Reaction), ]
  fit <- lme4::lmer(Reaction ~ Days + (Days || Subject), sleep, REML = FALSE)
  x <- profile_lik(
    Reaction ~ dnorm(level + a + (slope + b) * Days, s), "slope", data = sleep, control = ends_only,
    start = c(level = 250, slope = 10, s = 25, sd_a = 25, sd_b = 6), lower = 0,
    random = ~ a + b || Subject
  )
  expect_like(residuals(x), residuals(fit), 1e-3)
  expect_like(augment(x)$.resid, residuals(fit), 1e-3)
  expect_like(augment(x, re.form = NA)$.resid, sleep$Reaction - predict(fit, re.form = NA), 1e-3)
  expect_refusal(vcov(x), "argument", "needs a linear predictor")
  own <- as.data.frame(VarCorr(fit))
  expect_like(as.data.frame(VarCorr(x))$vcov, own$vcov[1:2], 1e-3)
  own$grp[[2L]] <- "Subject"
  expect_equal(as.data.frame(VarCorr(result_of(fit))), own, tolerance = 1e-3)
  expect_no_match(printed(VarCorr(x)), "correlations")
})

test_that("dose records have no residual, and a binomial curve has those of its proportions", {
  records <- data.frame(time = 0:4, amt = c(10, 0, 0, 0, 0), conc = c(NA, 6, 3.9, 2.1, 1.4))
  x <- profile_lik(
    list(d(body) ~ -k * body, conc ~ dnorm(body, s)), "k",
    start = c(k = 0.5, s = 0.2), lower = 0, data = records, control = ends_only
  )
  expect_like(residuals(x), records$conc - 10 * exp(-coef(x)[["k"]] * records$time), 1e-3)
  model <- as_lik_model(hits ~ dbinom(hits + w, plogis(a)), c(a = 0), data = d)
  # As the adapter of drm() marks it.
  model$fitted_type <- "prob"
  x <- profile_lik(model, control = ends_only)
  expect_like(residuals(x), with(d, hits / (hits + w) - sum(hits) / sum(hits + w)), 1e-3)
})

test_that("a glmer() fit has its family, and an impossible mean has a warning", {
  skip_if_not_installed("lme4")
  x <- result_of(lme4::glmer(hits > 2 ~ x + (1 | g), d, binomial("probit")))
  expect_identical(family(x)[c("family", "link")], list(family = "binomial", link = "probit"))
  expect_refusal(residuals(x), "argument", "on the fit itself")
  x <- result_of(glm(mpg ~ wt, Gamma, mtcars))
  expect_warning(
    found <- predict(x, data.frame(wt = c(3, -1)), type = "response", interval = "confidence"),
    "in row 2,", class = "proflik_warning_prediction"
  )
  expect_identical(is.na(found$lwr), c(FALSE, TRUE))
})
