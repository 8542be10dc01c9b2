d <- messy_records()

test_that("lmer ends are those of refits, with weights, offset, subset and missing rows", {
  skip_if_not_installed("lme4")
  fitter <- function(formula) {
    quietly(lme4::lmer(formula, d, FALSE, subset = kept, weights = w, na.action = na.exclude))
  }
  x <- expect_offset_ends(fitter, y ~ f * z + twice + (z || g) + (1 | h))
  expect_refusal(update(x, ~ x / twice), "quantity", "aliased")
  expect_refusal(profile_lik(fitter(y ~ (1 | g)), lower = 0), "argument", "takes no")
})

test_that("an lmer fit has lme4's intervals and names", {
  skip_if_not_installed("lme4")
  fit <- lme4::lmer(strength ~ 1 + (1 | batch / cask), lme4::Pastes, REML = FALSE)
  x <- profile_lik(fit)
  expect_identical(tidy(x)$term, c("cask:batch", "batch", "residual", "(Intercept)"))
  expect_close(confint(x), quietly(confint(fit))^c(2, 2, 2, 1), 1e-3)
})

test_that("an lmer fit by REML is the mixed model of its formula, with its predictions", {
  skip_if_not_installed("lme4")
  formula <- y ~ poly(z, 2) + f + (o | g)
  fit <- quietly(lme4::lmer(formula, d, contrasts = list(f = "contr.sum")))
  x <- profile_lik(fit, list("g_(Intercept)", ~ f1 / sqrt(residual)))
  expect_identical(glance(x)$method, "REML")
  expect_equal(AIC(x), AIC(fit), tolerance = 1e-6)
  contrasts(d$f) <- contr.sum(3L)
  direct <- pedigree_profile(formula, d, quantity = list("g_(Intercept)", ~ f1 / sqrt(residual)))
  expect_close(confint(x), confint(direct))
  new <- data.frame(z = c(0.1, 0.7), f = c("c", "a"), o = 0.2, g = c("3", "11"))
  expect_close(predict(x, new), predict(fit, new), 1e-3)
})

test_that("a coefficient keeps its name beside a grouping of that name", {
  skip_if_not_installed("lme4")
  d$year <- as.numeric(d$g)
  x <- profile_lik(lme4::lmer(y ~ year + (1 | year), d))
  expect_identical(tidy(x)$term, c("var_year", "residual", "(Intercept)", "year"))
  expect_close(confint(x), ends_for(lme4::lmer(y ~ year + (1 | g), d)))
  expect_match(printed(x), "`var_year` the random term")
})

test_that("lme ends are those of refits, with weights, subset and missing rows", {
  randoms <- list(
    ~ 1 | g / f, list(g = nlme::pdDiag(~o)), list(g = nlme::pdBlocked(c(~1, ~ o - 1)))
  )
  weights <- list(~ I(1 / w), nlme::varIdent(form = ~ 1 | f * dead), NULL)
  for (case in seq_along(randoms)) {
    fitter <- function(formula, value = 0) {
      d$y <- d$y - value * d$x
      nlme::lme(
        formula, d, randoms[[case]],
        weights = weights[[case]], subset = kept, method = "ML", na.action = na.exclude
      )
    }
    expect_refitted_ends(fitter(y ~ f * z + x), "x", function(value) fitter(y ~ f * z, value))
  }
})

test_that("an lme fit by REML is the mixed model of its formula", {
  fit <- nlme::lme(distance ~ age, nlme::Orthodont, ~ age | Subject)
  terms <- c("Subject_age", "residual", "age")
  x <- profile_lik(fit, terms)
  direct <- pedigree_profile(distance ~ age + (age | Subject), nlme::Orthodont, quantity = terms)
  expect_close(confint(x), confint(direct), 1e-4)
  new <- data.frame(age = 9, Subject = c("M01", "F03"))
  expect_close(predict(x, new), predict(fit, new), 1e-4)
})

test_that("what our mixed model lacks is refused by name", {
  fit <- function(...) nlme::lme(y ~ z, d, ...)
  expect_feature_refused(fit(~ 1 | g, nlme::corARMA(q = 1)), "corARMA")
  expect_feature_refused(fit(~ 1 | g, weights = nlme::varExp(form = ~z)), "varExp")
  expect_feature_refused(fit(list(g = nlme::pdCompSymm(~ f - 1))), "pdCompSymm")
  expect_feature_refused(fit(list(g = nlme::pdIdent(~ f - 1))), "pdIdent")
  expect_feature_refused(fit(~ 1 | g, control = list(sigma = 1)), "fixed `sigma`")
  held <- nlme::varIdent(form = ~ 1 | f, fixed = c(b = 2))
  expect_feature_refused(fit(~ 1 | g, weights = held), "fixed ratios")
})
