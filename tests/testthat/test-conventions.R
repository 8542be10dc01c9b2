# What users of stats and broom expect of a method.

line <- lm(mpg ~ wt, mtcars)
x <- profile_lik(line)
ends <- c("conf.low", "conf.high")

test_that("tidy() takes broom's arguments", {
  expect_close(tidy(x, conf.int = TRUE, conf.level = 0.8)[ends], confint(line, level = 0.8))
  expect_identical(tidy(x, TRUE, 0.95), tidy(x))
  expect_identical(tidy(x, conf.int = FALSE), tidy(x))
  odds <- tidy(x, conf.level = 0.5, exponentiate = TRUE)
  expect_close(odds[c("estimate", ends)], exp(c(coef(line), confint(line, level = 0.5))))
  expect_refusal(tidy(x, conf.level = 95), "argument", "conf.level")
  expect_refusal(tidy(x, exponentiate = "yes"), "argument", "exponentiate")
})

test_that("tidy() carries Monte Carlo errors to another level and scale", {
  result <- calibrated(normal_mean(), 200, draw_normal)
  sets <- tidy(result, conf.level = 0.8)
  expect_close(sets[ends], confint(result, level = 0.8))
  expect_named(sets, names(tidy(result)))
  scaled <- tidy(result, conf.level = 0.8, exponentiate = TRUE)
  expect_close(scaled$high.mcse, sets$high.mcse * exp(sets$conf.high))
})

test_that("every method refuses an argument that it does not know", {
  methods <- c(
    print, summary, tidy, glance, as.data.frame, confint, coef, logLik, nobs, AIC, BIC, update,
    autoplot, plot
  )
  for (method in methods) expect_refusal(method(x, levle = 0.9), "argument", "levle")
  expect_refusal(print(summary(x), levle = 0.9), "argument", "levle")
  expect_refusal(update(x, levle = NULL), "argument", "levle")
  expect_refusal(tidy(x, level = 0.9), "argument", "level")
  expect_refusal(confint(x, conf.level = 0.9), "argument", "conf.level")
  expect_refusal(glance(x, 1), "argument", "unnamed")
})

test_that("the arguments that R itself passes on are accepted", {
  expect_identical(data.frame(x, check.names = FALSE), as.data.frame(x))
  expect_identical(as.data.frame(x, stringsAsFactors = FALSE), as.data.frame(x))
  expect_output(print(list(x), quote = FALSE, digits = 3), "profile-likelihood")
  expect_identical(coef(x, complete = FALSE), coef(x))
  expect_identical(nobs(x, use.fallback = TRUE), 32L)
})

test_that("AIC() and BIC() of several results are those of the fits", {
  wider <- lm(mpg ~ wt + hp, mtcars)
  y <- profile_lik(wider, "hp")
  expect_equal(AIC(x, y, k = 3), AIC(line, wider, k = 3), ignore_attr = "row.names")
  expect_equal(BIC(x, wider), BIC(line, wider), ignore_attr = "row.names")
  expect_identical(rownames(AIC(x, y)), c("x", "y"))
})

test_that("REML fits are compared only if their fixed effects are the same", {
  herd <- small_herd()
  records <- transform(herd$records, age = 2e4 + sin(1:60), pen = factor(1:60 %% 4), z = cos(1:60))
  fit <- function(formula, data = records, ...) {
    pedigree_profile(formula, data, herd$pedigree, quantity = "h2", control = ends_only, ...)
  }
  base <- fit(y ~ sex + age)
  alike <- list(
    fit(y ~ sex + age + (1 | pen)), fit(y ~ age + sex, records[60:1, ]),
    fit(y ~ I(age - 2e4) + relevel(factor(sex), 2))
  )
  for (other in alike) expect_equal(AIC(base, other)$AIC, c(AIC(base), AIC(other)))
  unlike <- list(fit(y ~ sex), fit(y ~ sex + z), fit(y ~ sex + I(age / 365)))
  for (other in unlike) {
    expect_refusal(AIC(base, other), "argument", "different fixed effects")
    expect_refusal(BIC(base, base, other), "argument", "different fixed effects")
  }
  ml <- fit(y ~ sex + age, method = "ML")
  expect_refusal(AIC(ml, base), "argument", "REML and ML")
  expect_refusal(AIC(base, lm(y ~ sex + age, records)), "argument", "REML and ML")
  expect_identical(AIC(ml, fit(y ~ 1, method = "ML"))$df, c(5, 3))
  pair <- function(formula) {
    records$z[1:5] <- NA
    pedigree_correlation(formula, records, herd$pedigree, control = ends_only)
  }
  both <- pair(cbind(y, z) ~ 1)
  expect_equal(AIC(both, pair(cbind(y, z) ~ 1))$AIC, rep(AIC(both), 2))
  expect_refusal(AIC(both, pair(cbind(y, z) ~ sex)), "argument", "different fixed effects")
})

test_that("no name is defined in two places", {
  files <- list.files(test_path("..", "..", "R"), "[.]R$", full.names = TRUE)
  skip_if(length(files) == 0L, "the sources are not here")
  assigned <- function(code) if (identical(code[[1L]], quote(`<-`))) deparse1(code[[2L]])
  names <- unlist(lapply(files, function(file) lapply(Filter(is.call, parse(file)), assigned)))
  expect_identical(names[duplicated(names)], character())
})
