# The covariances, frames, errors of prediction and adjusted means of mixed models.

d <- messy_records()
new <- d[c(1L, 5L, 9L, 30L), ]
mixed <- function(formula, ..., data = d) pedigree_profile(formula, data, control = ends_only, ...)

# Henderson's error variance of `wanted` fixed effects plus a random part, which has the
# `covariances` with the records and its own `variances`.
dense_errors <- function(design, total, wanted, covariances, variances) {
  weights <- t(solve(total, t(covariances)))
  left <- wanted - weights %*% design
  fixed <- solve(crossprod(design, solve(total, design)))
  sqrt(variances - rowSums(weights * covariances) + rowSums(left %*% fixed * left))
}

test_that("VarCorr(), model.frame() and re.form answer as lme4 does", {
  skip_if_not_installed("lme4")
  formula <- I(y + z * as.integer(g)) ~ x + f + offset(o) + (z | g) + (1 | h)
  fit <- lme4::lmer(formula, d, weights = w, control = lme4::lmerControl("bobyqa"))
  results <- list(
    profile_lik(fit, "h", control = ends_only),
    pedigree_profile(formula, d, weights = w, quantity = "h", control = ends_only)
  )
  for (x in results) {
    own <- as.data.frame(VarCorr(fit))
    expect_like(as.data.frame(VarCorr(x))[4:5], own[4:5], 1e-3)
    expect_identical(as.data.frame(VarCorr(x))$var2, own$var2)
    expect_equal(c(model.frame(x)[names(fit@frame)]), c(fit@frame), ignore_attr = TRUE)
    expect_identical(rownames(model.frame(x)), rownames(fit@frame))
    for (form in list(~ (1 | h), ~ (z | g), ~ (1 | g) + (1 | h), ~ (0 + z | g), ~0)) {
      expect_like(predict(x, new, re.form = form), predict(fit, new, re.form = form), 1e-3)
    }
    expect_identical(predict(x, re.form = ~ g + h), predict(x))
    expect_like(predict(x, new[c("x", "f", "o", "h")], re.form = ~h), predict(x, new, re.form = ~h))
    expect_refusal(predict(x, re.form = ~ (x | g)), "argument", "x \\| g")
  }
  expect_match(printed(VarCorr(x)), "g +\\(Intercept\\).*z .*residual")
  expect_match(printed(x), "h is a variance")
  expect_no_match(printed(update(x, quantity = list(h = ~ sqrt(h)))), "variance")
})

test_that("re.form reads a nested grouping as the model's formula does", {
  nested <- expand.grid(repeats = 1:2, c = factor(1:2), b = factor(1:2), a = factor(1:5))
  nested$y <- with(nested, as.integer(a) + sin(rep(1:10, each = 4L)) + cos(rep(1:20, each = 2L)))
  nested$y <- nested$y + sin(1:40) / 4
  x <- mixed(y ~ (1 | a / (b / c)), quantity = "a", data = nested)
  expect_identical(predict(x, re.form = ~ (1 | a / (b / c))), predict(x))
  expect_identical(predict(x, re.form = ~ (1 | (a / b))), predict(x, re.form = ~ a + a:b))
})

test_that("the fixed part has its errors, and the profile interval of a coefficient", {
  x <- mixed(y ~ z + twice + f + (1 | g))
  rows <- data.frame(z = 0.7, twice = c(1.4, 1.4, 0), f = "a")
  found <- predict(x, rows, re.form = NA, se.fit = TRUE, interval = "confidence")
  moved <- mixed(y ~ I(z - 0.7) + f + (1 | g), quantity = "(Intercept)")
  expected <- c(fixef(moved)[[1L]], sqrt(vcov(moved)[[1L]]), ends_of(moved))
  expect_like(found[1:2, ], rep(expected, each = 2L))
  expect_true(all(is.na(found[3L, -1L])))
  expect_refusal(predict(x, new, interval = "confidence"), "argument", "re.form = NA")
  withr::local_options(na.action = "na.exclude")
  apart <- predict(mixed(cbind(y, z) ~ x + (1 | g)), re.form = NA, se.fit = TRUE)
  expect_equal(apart$z, predict(mixed(z ~ x + (1 | g)), re.form = NA, se.fit = TRUE))
  expect_identical(is.na(apart$y$fit), is.na(d$x))
})

test_that("many fixed effects are profiled in batches", {
  d$line <- gl(30L, 4L)
  x <- mixed(y ~ 0 + line + (1 | h), data = d, quantity = c("line2", "line29"))
  found <- predict(x, data.frame(line = levels(d$line)), re.form = NA, interval = "confidence")
  expect_like(t(found[c(2L, 29L), -1L]), ends_of(x))
})

test_that("a latent trait has intervals on either scale", {
  d$ill <- as.integer(d$hits > 1L)
  x <- mixed(ill ~ z + (1 | g), data = d, family = binomial("probit"), quantity = "(Intercept)")
  at <- data.frame(z = 0)
  link <- predict(x, at, re.form = NA, se.fit = TRUE, interval = "confidence")
  expect_like(link, c(fixef(x)[[1L]], sqrt(vcov(x)[[1L]]), ends_of(x)), 1e-3)
  mean <- predict(x, at, re.form = NA, interval = "confidence", type = "response")
  expect_like(mean, pnorm(unlist(link[-2L])))
  expect_like(VarCorr(x), coef(x)[c("g", "residual")])
  skip_if_not_installed("glmmTMB")
  own <- predict(glmmTMB::glmmTMB(ill ~ z + (1 | g), d, binomial("probit")), new, se.fit = TRUE)
  # The two approximations differ, and glmmTMB's allows for the error of the variance too.
  expect_like(predict(x, new, se.fit = TRUE)$se.fit, own$se.fit, 0.1)
})

test_that("errors of prediction are Henderson's, also for animals without records", {
  herd <- withr::with_seed(2, simulate_pedigree(90, list(genetic = 3, pen = 2, residual = 2)))
  all <- transform(herd$records, w = rep_len(1:3, 90L), z = sin(1:90))
  records <- all[1:80, ]
  x <- pedigree_profile(
    y ~ z + (1 | pen), records, herd$pedigree, weights = w, residual = ~sex, control = ends_only,
    known = c(genetic = 3, pen = 2)
  )
  rows <- all[all$pen %in% records$pen, ]
  related <- relationship_matrix(herd$pedigree)
  between <- function(a, b, pen = 2) {
    3 * related[as.character(a$id), as.character(b$id)] + pen * outer(a$pen, b$pen, "==")
  }
  total <- between(records, records) + diag(sigma(x)[as.character(records$sex)]^2 / records$w)
  for (pen in c(2, 0)) {
    expected <- dense_errors(
      cbind(1, records$z), total, cbind(1, rows$z), between(rows, records, pen),
      diag(between(rows, rows, pen))
    )
    found <- predict(x, rows, se.fit = TRUE, re.form = if (pen == 0) ~genetic)
    expect_like(found$se.fit, expected, 1e-6)
  }
  expect_like(predict(x, se.fit = TRUE), predict(x, records, se.fit = TRUE), 1e-6)
  stranger <- transform(records[1L, ], pen = "new")
  expect_true(is.na(predict(x, stranger, se.fit = TRUE, allow.new.levels = TRUE)$se.fit))
})

test_that("a model without fixed effects has the errors of its random ones", {
  x <- mixed(y ~ 0 + (1 | g))
  expect_like(predict(x, se.fit = TRUE)$se.fit, sqrt(breeding_values(x, id = levels(d$g))$pev[d$g]))
})

test_that("traits that are analysed together have their matrices and errors", {
  d$v <- replace(d$y / 2 + cos(1:120) + as.integer(d$g) %% 3L, 1:20, NA)
  x <- pedigree_correlation(cbind(y, v) ~ z + (1 | g), d, control = ends_only)
  matrices <- VarCorr(x)
  expect_like(matrices$g[1L, ], coef(x)[c("g_y", "g_cov")])
  seen <- !is.na(c(d$y, d$v))
  genetic <- kronecker(matrices$g, outer(d$g, d$g, "=="))
  total <- (genetic + kronecker(matrices$residual, diag(120L)))[seen, seen]
  design <- kronecker(diag(2L), cbind(1, d$z))
  expected <- dense_errors(design[seen, ], total, design, genetic[, seen], diag(genetic))
  expect_like(lapply(predict(x, d, se.fit = TRUE), `[[`, "se.fit"), expected, 1e-6)
  found <- predict(x, data.frame(z = 0), re.form = NA, interval = "confidence", trait = "v")
  expect_like(found[-1L], ends_of(update(x, quantity = "v:(Intercept)")))
  added <- augment(x)
  expect_like(added$.resid_v, d$v - added$.fitted_v)
})

test_that("new rows have the contrasts of the fit, whatever the options are now", {
  skip_if_not_installed("glmmTMB")
  results <- withr::with_options(list(contrasts = c("contr.sum", "contr.poly")), list(
    mixed(y ~ f + (1 | g)), result_of(glmmTMB::glmmTMB(y ~ f + (1 | g), d))
  ))
  counts <- withr::with_options(
    list(contrasts = c("contr.sum", "contr.poly")), glmmTMB::glmmTMB(zeros ~ f, d, poisson, ~f)
  )
  expected <- fitted(counts)[as.integer(rownames(new))]
  withr::local_options(contrasts = c("contr.helmert", "contr.poly"))
  for (x in results) expect_like(predict(x, new), fitted(x)[rownames(new)])
  expect_like(predict(result_of(counts), new, type = "response"), expected, 1e-3)
})

test_that("effects that are kept are those of their own result and trait", {
  x <- mixed(cbind(y, z) ~ x + (1 | g) + (1 | h))
  shifted <- mixed(cbind(y, z) ~ x + (1 | g) + (1 | h), data = transform(d, y = y + 1))
  for (turn in 1:2) {
    expect_like(fixef(shifted, "y") - fixef(x, "y"), c(1, 0))
    expect_like(fitted(x, "z"), fitted(x)[, "z"])
    expect_like(ranef(x, "y")$h, breeding_values(x, "h", "y", levels(d$h))$estimate)
  }
})

test_that("augment() matches the rows of the data, as broom does", {
  skip_if_not_installed("broom")
  fit <- lm(y ~ x + log(z), d, na.action = na.exclude)
  x <- profile_lik(fit, "x", control = ends_only)
  columns <- c("y", ".fitted", ".lower", ".upper", ".se.fit", ".resid")
  own <- broom::augment(update(fit, na.action = na.omit), se_fit = TRUE, interval = "confidence")
  expect_like(augment(x, se_fit = TRUE, interval = "confidence")[columns], own[columns])
  expect_like(augment(x, d[120:1, ])$.fitted, rev(fitted(fit)))
  expect_like(augment(x, newdata = new)$.fitted, predict(fit, new))
  expect_refusal(augment(x, `rownames<-`(d[120:1, ], NULL)), "argument", "fitted rows")
  x <- mixed(y ~ x + (1 | g))
  expect_like(augment(x)$.resid, residuals(x))
  expect_null(augment(x, re.form = NA)$.resid)
  x <- mixed(grade ~ z + (1 | g), family = "ordinal")
  expect_named(augment(x), c("grade", "z", "g", ".fitted"))
})

test_that("emmeans gives the means that it gives for the fit", {
  for (package in c("emmeans", "lme4", "MASS", "survival")) skip_if_not_installed(package)
  d$side <- factor(d$z > 0.5)
  d <- d[d$f != "c" | d$z > 0.5, ]
  table_of <- function(object, ...) {
    means <- quietly(emmeans::emmeans(object, ~f, ...))
    c(summary(means, type = "response")[2:3], summary(pairs(means))[2:3])
  }
  fits <- list(
    lm(log(time) ~ f * side + poly(z, 2) + x, d, weights = w, contrasts = list(f = "contr.sum")),
    glm(count ~ f + log(z) + offset(o), poisson, d),
    lme4::lmer(sqrt(time) ~ f + x + (1 | g), d), nlme::lme(y ~ f + log(z), d, ~ 1 | g),
    lme4::glmer(cbind(hits, 5 - hits) ~ f + x + (1 | g), d, binomial),
    MASS::polr(grade ~ f + z, d, Hess = TRUE),
    survival::survreg(survival::Surv(time, dead) ~ f + z, d)
  )
  for (fit in fits) {
    x <- result_of(fit)
    expect_like(table_of(x), table_of(fit, data = d, lmer.df = "asymptotic"), 2e-3)
  }
  x <- mixed(cbind(y, log(time)) ~ f * side + log(z) + (1 | g), data = d)
  fit <- quietly(lme4::lmer(log(time) ~ f * side + log(z) + (1 | g), d))
  expect_like(table_of(x, trait = 2L), table_of(fit, data = d, lmer.df = "asymptotic"), 1e-3)
  expect_error(emmeans::emmeans(x, ~f), "one trait")
})

test_that("adjusted means of a split plot have the degrees of freedom of its strata", {
  skip_if_not_installed("emmeans")
  x <- mixed(yield ~ Variety + nitro + (1 | Block / Variety), data = nlme::Oats)
  expect_like(summary(pairs(emmeans::emmeans(x, "Variety")))$df, rep(10, 3L), 1e-3)
})

test_that("the methods work on saved results, whichever package is attached last", {
  for (package in c("callr", "lme4", "broom", "emmeans")) skip_if_not_installed(package)
  fit <- lme4::glmer(count ~ f + log(z) + (1 | g), d, poisson)
  results <- list(mixed(y ~ f + log(z) + (1 | g)), profile_lik(fit, "g", control = ends_only))
  use <- function(x) {
    means <- summary(emmeans::emmeans(x, "f"))$emmean
    list(VarCorr(x), fixef(x), ranef(x), augment(x), predict(x, se.fit = TRUE, re.form = NA), means)
  }
  expected <- lapply(results, use)
  path <- withr::local_tempfile()
  saveRDS(results, path)
  found <- callr::r(function(path, code) {
    use <- eval(code, globalenv())
    packages <- c("proflik", "broom", "nlme", "lme4")
    lapply(c(packages, "proflik"), function(package) {
      if (paste0("package:", package) %in% search()) {
        detach(paste0("package:", package), character.only = TRUE)
      }
      library(package, character.only = TRUE)
      lapply(readRDS(path), use)
    })
  }, list(path, call("function", formals(use), body(use))))
  for (each in found) expect_equal(each, expected)
})
