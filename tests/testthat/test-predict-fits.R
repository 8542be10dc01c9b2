# Predictions and effects of fits with a linear predictor, against the fits' own methods.

d <- messy_records()
d$ill <- as.integer(d$hits > 2L)
new <- d[c(1L, 5L, 9L, 30L), ]

test_that("a linear model has the errors and both intervals of predict.lm()", {
  fit <- lm(log(time) ~ poly(z, 2) + I(o - mean(o)) + f * x + offset(o), d,
    contrasts = list(f = "contr.sum"), subset = kept, na.action = na.exclude
  )
  x <- result_of(fit)
  expect_equal(predict(x), predict(fit), tolerance = 1e-6)
  expect_equal(residuals(x), residuals(fit), tolerance = 1e-6)
  expect_equal(vcov(x), vcov(fit))
  expect_equal(fixef(x), coef(fit), tolerance = 1e-6)
  expect_equal(model.frame(x), model.frame(fit), ignore_attr = "terms")
  # predict.lm() would take the mean of the new rows.
  expect_like(predict(x, new), fitted(fit)[rownames(new)])
  fit <- update(fit, . ~ . - I(o - mean(o)))
  for (interval in c("confidence", "prediction")) {
    own <- predict(fit, new, se.fit = TRUE, interval = interval, level = 0.9)
    ours <- predict(result_of(fit), new, se.fit = TRUE, interval = interval, level = 0.9)
    expect_like(ours, list(own$fit[, 1L], own$se.fit, own$fit[, -1L]), 1e-6)
  }
  expect_identical(rownames(ours), rownames(new))
  weighted <- update(fit, weights = w - 1)
  expect_like(
    predict(result_of(weighted), new, interval = "conf"), predict(weighted, new, interval = "conf")
  )
  expect_refusal(predict(result_of(weighted), interval = "prediction"), "argument", "unweighted")
})

test_that("a glm has its own errors, and profile intervals on either scale", {
  for (family in list(poisson(), quasipoisson(), Gamma())) {
    fit <- glm(time ~ z + f, family, d, weights = w)
    x <- result_of(fit)
    for (type in c("link", "response")) {
      expect_like(predict(x, new, type = type, se.fit = TRUE), predict(fit, new, type, TRUE)[1:2])
    }
    expect_like(fitted(x), fitted(fit))
    at <- data.frame(z = 0.7, f = "a")
    ends <- quietly(confint(update(fit, . ~ I(z - 0.7) + f), 1L, pchisq(x$reference$cutoff, 1)))
    expect_like(predict(x, at, interval = "confidence")[-1L], ends, 2e-3)
    on_mean <- predict(x, at, type = "response", interval = "confidence")
    expect_like(on_mean[-1L], sort(family$linkinv(ends)), 2e-3)
  }
  x <- result_of(glm(count ~ z, poisson, d, offset = o))
  expect_like(fitted(x), fitted(glm(count ~ z + offset(o), poisson, d)))
  x <- result_of(do.call(glm, list(count ~ z, poisson, d, offset = d$o)))
  expect_refusal(predict(x, new), "argument", "`offset`")
})

test_that("a row that aliased columns leave open has no error or interval", {
  fit <- lm(y ~ z + twice, d)
  rows <- data.frame(z = c(1, 1, NA), twice = c(2, 3, 1))
  found <- predict(result_of(fit), rows, se.fit = TRUE, interval = "confidence")
  expect_like(found[1L, -2L], predict(lm(y ~ z, d), rows[1L, ], interval = "confidence"))
  expect_true(all(is.na(found[-1L, -1L])))
})

test_that("fits of MASS, nnet, pscl, ordinal and nlme predict as they do themselves", {
  for (package in c("MASS", "nnet", "pscl", "ordinal")) skip_if_not_installed(package)
  fit <- MASS::glm.nb(count ~ x + f + offset(o), d)
  own <- predict(fit, new, se.fit = TRUE)
  expect_like(predict(result_of(fit), new, se.fit = TRUE), own[1:2], 1e-3)
  fit <- pscl::zeroinfl(zeros ~ x + offset(o) | z, d)
  expect_like(predict(result_of(fit), new, type = "response"), predict(fit, new), 1e-3)
  fit <- nnet::multinom(grade ~ z, d, trace = FALSE, reltol = 1e-14)
  expect_equal(fitted(result_of(fit)), fitted(fit), tolerance = 1e-4)
  fit <- nnet::multinom(ill ~ z, d, trace = FALSE, reltol = 1e-14)
  expect_like(fitted(result_of(fit)), fitted(fit))
  fit <- MASS::polr(grade ~ z + f, d, method = "cloglog")
  x <- result_of(fit)
  expect_equal(predict(x, new, type = "response"), predict(fit, new, "probs"), tolerance = 1e-3)
  expect_refusal(vcov(x), "argument", "Hess = TRUE")
  expect_like(
    predict(x, data.frame(z = 1:0, f = "a"), se.fit = TRUE)$se.fit,
    c(sqrt(vcov(update(fit, Hess = TRUE))[["z", "z"]]), 0), 1e-3
  )
  fit <- ordinal::clm(grade ~ z + f, data = d, threshold = "equidistant")
  own <- predict(fit, new[c("z", "f")], se.fit = TRUE)
  ours <- predict(result_of(fit), new, type = "response", se.fit = TRUE)
  expect_like(lapply(ours, `[[`, "fit"), own$fit)
  expect_like(lapply(ours, `[[`, "se.fit"), own$se.fit, 1e-3)
  expect_refusal(predict(result_of(update(fit, scale = ~f))), "argument", "does not predict")
  fit <- nlme::gls(y ~ log(z) + f, d, nlme::corCompSymm(form = ~ 1 | g))
  expect_like(predict(result_of(fit), new), predict(fit, new))
  expect_like(residuals(result_of(fit)), residuals(fit))
})

test_that("the interval of a class's probability is the profile of that quantity", {
  skip_if_not_installed("MASS")
  fit <- MASS::polr(grade ~ z, d)
  found <- predict(result_of(fit), data.frame(z = 0.5), type = "response", interval = "confidence")
  expect_named(found, levels(d$grade))
  expect_like(found$b[-1L], ends_for(fit, ~ plogis(`b|c` - z / 2) - plogis(`a|b` - z / 2)))
})

test_that("survival fits and meta-analyses predict as they do themselves", {
  for (package in c("survival", "metafor")) skip_if_not_installed(package)
  strata <- survival::strata
  meta_predictions <- function(fit) unclass(predict(fit, 0.2))[c("pred", "se")]
  d$step <- factor(d$w, 1:4, ordered = TRUE)
  new <- d[rownames(new), ]
  fit <- survival::coxph(survival::Surv(time, dead) ~ x + step + strata(f), d)
  x <- result_of(fit)
  own <- predict(fit, new, se.fit = TRUE, reference = "sample")
  expect_like(predict(x, new[c("x", "step")], se.fit = TRUE), own)
  expect_like(predict(x, type = "response"), exp(fit$linear.predictors))
  expect_match(printed(x), paste(fit$nevent, "events"))
  fit <- survival::survreg(survival::Surv(time, dead) ~ x + strata(f), d)
  own <- predict(fit, new, se.fit = TRUE)
  expect_like(predict(result_of(fit), new, type = "response", se.fit = TRUE), own)
  fit <- metafor::rma(y, z + 0.2, mods = ~o, data = d[1:30, ], control = list(threshold = 1e-10))
  x <- result_of(fit)
  expect_like(predict(x, data.frame(o = 0.2), se.fit = TRUE), meta_predictions(fit))
  expect_like(ranef(x), ranef(fit)$pred)
  expect_like(VarCorr(x), fit$tau2)
  fit <- metafor::rma.mv(y, z + 0.2, mods = ~o, random = ~ 1 | g, data = d)
  ours <- predict(result_of(fit), data.frame(o = 0.2), re.form = NA, se.fit = TRUE)
  expect_like(ours, meta_predictions(fit))
})

test_that("generalised mixed fits have their effects, covariances and predictions", {
  for (package in c("lme4", "glmmTMB", "ordinal")) skip_if_not_installed(package)
  fit <- lme4::glmer(count ~ x + offset(o) + (1 | g) + (1 | h), d, poisson)
  x <- result_of(fit)
  expect_like(fixef(x), fixef(fit), 1e-3)
  expect_equal(ranef(x), lapply(ranef(fit, condVar = FALSE), identity))
  expect_like(VarCorr(x), VarCorr(fit), 2e-3)
  expect_like(fitted(x), fitted(fit), 1e-3)
  for (form in list(NULL, NA, ~ (1 | h))) {
    expect_like(predict(x, new, re.form = form), predict(fit, new, re.form = form), 1e-3)
  }
  found <- predict(x, data.frame(x = 0, o = 1), re.form = NA, interval = "conf", type = "response")
  expect_like(found[-1L], exp(1 + ends_for(fit, "(Intercept)")))
  expect_refusal(predict(x, new, se.fit = TRUE), "argument", "re.form = NA")
  fits <- list(
    glmmTMB::glmmTMB(zeros ~ x + f + (1 | g), d, poisson, ~z),
    glmmTMB::glmmTMB(count ~ x + offset(o) + (1 | g), d, glmmTMB::nbinom1)
  )
  for (fit in fits) {
    x <- result_of(fit)
    expect_like(fixef(x), fixef(fit)[c("cond", "zi")], 1e-3)
    expect_like(ranef(x), ranef(fit)$cond)
    expect_like(predict(x, new, type = "response"), predict(fit, new, type = "response"), 1e-3)
    own <- predict(fit, new, re.form = NA, se.fit = TRUE)
    expect_like(predict(x, new, re.form = NA, se.fit = TRUE), own, 1e-3)
  }
  fit <- ordinal::clmm(grade ~ z + (1 | g), d)
  x <- result_of(fit)
  expect_like(fixef(x), coef(fit), 1e-3)
  expect_like(ranef(x), ranef(fit))
  expect_like(fitted(x)[cbind(seq_len(nrow(d)), d$grade)], fitted(fit), 1e-3)
  expect_like(predict(x, new), predict(x)[rownames(new)])
})

test_that("what the fit found itself is not used at another maximum", {
  fit <- glm(count ~ z, poisson, d)
  x <- profile_lik(fit, "z", lower = c(z = 0), upper = c(z = 0), control = ends_only)
  expect_refusal(vcov(x), "argument", "not the fit's")
  held <- predict(glm(count ~ 1, poisson, d), new, se.fit = TRUE)
  expect_like(predict(x, new, se.fit = TRUE), held[1:2], 1e-3)
})

test_that("a formula and an nls fit have the delta method's errors", {
  own <- predict(lm(y ~ z, d), new, se.fit = TRUE)
  x <- result_of(nls(y ~ a + b * z, d, c(a = 0, b = 1)))
  expect_like(predict(x, new, se.fit = TRUE), own[1:2], 1e-3)
  expect_like(predict(x, new, se.fit = TRUE, interval = "prediction")$se.fit, own$se.fit, 1e-3)
  expect_equal(model.frame(x), d[c("y", "z")])
  x <- profile_lik(count ~ dpois(exp(a + b * z)), "b", c(a = 0, b = 0), data = d)
  own <- predict(glm(count ~ z, poisson, d), new, "response", TRUE)
  expect_like(predict(x, new, se.fit = TRUE), own[1:2], 1e-3)
  expect_equal(model.frame(x), d[c("count", "z")])
  expect_like(augment(x)$.fitted, fitted(x))
})

test_that("a variance at 0 is tested by the boundary's law in every class", {
  for (package in c("lme4", "glmmTMB", "metafor", "ordinal")) skip_if_not_installed(package)
  results <- list(
    profile_lik(lme4::glmer(count ~ z + (1 | h), d, poisson), "h", control = ends_only),
    profile_lik(glmmTMB::glmmTMB(count ~ (1 | g), d, glmmTMB::nbinom1), "g", control = ends_only),
    profile_lik(ordinal::clmm(grade ~ z + (1 | g), d), ~ sqrt(g), control = ends_only),
    profile_lik(metafor::rma(y, z + 0.5, data = d[1:30, ]), "I2", control = ends_only),
    profile_lik(y ~ dnorm(0, sqrt(1.5 + v)), "v", c(v = 1), 0, 50, data = d, control = ends_only)
  )
  for (x in results) {
    tests <- profile_at(x, c(0, 0.01))
    expect_gt(tests$deviance[[1L]], 0.1)
    expect_equal(tests$p.value / pchisq(tests$deviance, 1, lower.tail = FALSE), c(0.5, 1))
  }
})
