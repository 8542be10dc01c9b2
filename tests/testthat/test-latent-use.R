herd <- latent_herd()
fit_latent <- function(formula, family = probit, records = herd$records, ...) {
  pedigree_profile(formula, records, herd$pedigree, family = family, ...)
}

test_that("a binary response may be numbers, logical, a factor, text or counts", {
  expected <- estimate_and_ends(fit_latent(sick ~ x))
  forms <- list(
    sick == 1 ~ x, factor(sick, 0:2, c("well", "ill", "unused")) ~ x, c("no", "yes")[sick + 1] ~ x,
    cbind(sick, 1 - sick) ~ x
  )
  for (form in forms) expect_equal(estimate_and_ends(fit_latent(form)), expected)
  expect_equal(estimate_and_ends(fit_latent(sick ~ x, "ordinal")), expected)
  records <- transform(herd$records, n = 4, hits = pmin(count, 4))
  expect_equal(
    tidy(pedigree_profile(hits / n ~ 1, records, herd$pedigree, family = probit, weights = n)),
    tidy(fit_latent(cbind(hits, n - hits) ~ 1, records = records))
  )
})

test_that("the terms follow their definitions", {
  terms <- function(x) as.list(stats::setNames(tidy(x)$estimate, tidy(x)$term))
  logit <- terms(fit_latent(sick ~ 1, binomial()))
  expect_equal(logit$h2, logit$genetic / (logit$genetic + pi^2 / 3))
  x <- fit_latent(sick ~ 1)
  cut <- fixef(x)[[1L]] / sqrt(1 + terms(x)$genetic)
  expect_close(terms(x)$h2_observed, terms(x)$h2 * dnorm(cut)^2 / (pnorm(cut) * pnorm(-cut)), 0.005)
  x <- fit_latent(count ~ 1, poisson())
  genetic <- terms(x)$genetic
  variance <- genetic + terms(x)$residual
  mean <- exp(fixef(x)[[1L]] + variance / 2)
  expect_close(terms(x)$h2, genetic / (variance + log1p(1 / mean)), 0.005)
  expect_close(terms(x)$h2_observed, genetic / (expm1(variance) + 1 / mean), 0.005)
  expect_output(print(x), "log(1 + 1 / mean)", fixed = TRUE)
})

test_that("a level with no cases and an empty category leave the likelihood as it is", {
  records <- herd$records
  records$pen <- ifelse(records$sick == 0L & records$id %% 5L == 0L, "a", c("b", "c"))
  x <- fit_latent(sick ~ pen, records = records)
  expect_equal(tidy(x), tidy(fit_latent(sick ~ pen, records = records[records$pen != "a", ])))
  expect_output(print(x), "Some levels of `pen`")
  crossed <- transform(records, pen = ifelse(sex == "male", pen, c("a", "b", "c")))
  expect_lt(nobs(fit_latent(sick ~ pen * sex, records = crossed)), nrow(records))
  expect_equal(
    tidy(fit_latent(factor(score, c(0:2, 9L, 3:4)) ~ x, "ordinal")),
    tidy(fit_latent(score ~ x, "ordinal"))
  )
})

test_that("what cannot be fitted is refused by name", {
  refused <- function(code, kind, text) {
    expect_error(code, text, class = paste0("proflik_error_", kind))
  }
  refused(fit_latent(0 * sick ~ 1), "response", "one class")
  refused(fit_latent(0 * count ~ 1, poisson()), "response", "one class")
  refused(fit_latent(sick + 1 ~ 1), "response", "must be 0 or 1")
  refused(fit_latent(factor(score) ~ 1), "response", "ordinal")
  refused(fit_latent(y ~ 1, poisson()), "response", "whole numbers")
  refused(fit_latent(y ~ 1, "ordinal"), "response", "limit is 30")
  refused(fit_latent(cbind(count, score) ~ 1, poisson()), "response", "one trait at a time")
  refused(fit_latent(sick ~ factor(score > 3 | sick == 1)), "separation", "perfectly")
  refused(fit_latent(sick ~ I(sick + pnorm(x) / 2)), "separation", "separates")
  refused(fit_latent(score ~ 0 + x, "ordinal"), "formula", "intercept")
  refused(fit_latent(sick ~ 1, binomial("cauchit")), "argument", "cauchit")
  refused(fit_latent(sick ~ 1, list(probit, probit)), "argument", "pedigree_correlation")
  refused(fit_latent(sick ~ 1, residual = ~sex), "argument", "`residual`")
  refused(fit_latent(sick ~ 1, known = c(residual = 2)), "argument", "link fixes")
  refused(fit_latent(count ~ 1, poisson(), weights = rep(2, 500L)), "argument", "offset")
  refused(fit_latent(count ~ 1, poisson(), proband = "sick"), "argument", "binary")
  refused(fit_latent(sick ~ 1, proband = "absent"), "argument", "column")
  refused(fit_latent(sick ~ 1, proband = "score"), "proband", "TRUE or 1")
  refused(fit_latent(sick ~ 1, proband = "sick"), "proband", "are related")
  refused(fit_latent(sick ~ 1, proband = "sick", prevalence = 0.1), "argument", "not both")
  refused(fit_latent(sick ~ 1, prevalence = 5), "argument", "between 0 and 1")
  refused(anova(fit_latent(sick ~ x, gaussian()), fit_latent(sick ~ 1)), "argument", "`family`")
})

test_that("breeding values are the posterior means and variances", {
  records <- data.frame(id = 1:300, y = rep(c(1, 0, 0), 100L))
  pedigree <- data.frame(id = 1:301, sire = c(rep(NA, 300L), 1L), dam = NA)
  x <- by_ml(y ~ 1, records, pedigree, family = probit, known = c(genetic = 2))
  cut <- qnorm(1 / 3)
  ratio <- dnorm(cut) / c(1 / 3, -2 / 3)
  values <- breeding_values(x)
  expect_close(values$estimate[c(1L, 2L, 301L)], 2 / sqrt(3) * c(ratio, ratio[[1L]] / 2), 1e-4)
  expect_close(values$pev[1:2], 2 - 4 / 3 * ratio * (ratio + cut), 0.01)
})

test_that("predictions and draws are on the scales that they claim", {
  x <- fit_latent(count ~ x + offset(x^2 / 10), poisson(), quantity = "genetic")
  fixed <- drop(cbind(1, herd$records$x) %*% fixef(x)) + herd$records$x^2 / 10
  values <- breeding_values(x)
  expect_close(predict(x, re.form = NA), fixed)
  expect_close(predict(x), fixed + values$estimate[match(herd$records$id, values$id)])
  expect_equal(predict(x, herd$records, type = "response"), fitted(x))
  expect_equal(unname(residuals(x) + fitted(x)), herd$records$count)
  draws <- as.matrix(simulate(x, 200L, seed = 1L))
  expect_close(mean(draws), mean(exp(fixed + sum(coef(x)[c("genetic", "residual")]) / 2)), 0.03)

  x <- fit_latent(ordered(score, labels = letters[1:4]) ~ x, "ordinal")
  expect_named(fixef(x), c("(Intercept)", "x", "b|c", "c|d"))
  expect_equal(unname(rowSums(fitted(x))), rep(1, 500L))
  draws <- simulate(x, 100L, seed = 1L)
  expect_s3_class(draws$sim_1, "ordered")
  expect_close(prop.table(table(unlist(draws))), prop.table(table(herd$records$score)), 0.1)
  expect_equal(anova(x)$Chisq, fixef(x)[["x"]]^2 / vcov(x)["x", "x"])
})

test_that("twins found through a proband have their conditional likelihood", {
  twins <- twin_pairs(6000L, 0.6, 5L)
  records <- transform(twins$records, y = liability > 1.3, first = id %% 2L == 1L)
  records <- records[records$pair %in% records$pair[records$first & records$y], ]
  x <- by_ml(y ~ 1, records, twins$pedigree, family = probit, proband = "first", quantity = "h2")
  loss <- function(p) {
    nrow(records) / 2 * pnorm(-p[[2L]], log.p = TRUE) -
      twin_loglik(records, records$y + 1L, p[[1L]], p[[2L]])
  }
  exact <- stats::optim(c(0.6, 1.3), loss, method = "L-BFGS-B", lower = 0.1, upper = c(0.9, 2))
  expect_lt(abs(tidy(x)$estimate - exact$par[[1L]]), 0.003)
  expect_lt(abs(logLik(x) + exact$value), 0.02)
  draws <- simulate(x, 10L, seed = 1L)
  expect_true(all(draws[records$first, ] == 1))
  expect_close(mean(unlist(draws[!records$first, ])), mean(records$y[!records$first]), 0.08)
  expect_true(all(breeding_values(x)$estimate[records$id[records$y]] > 0))
})

test_that("a result is calibrated, updated and saved", {
  twins <- twin_pairs(400L, 0.5, 6L)
  twins$records$y <- twins$records$liability > 0.5
  x <- pedigree_profile(y ~ 1, twins$records, twins$pedigree, family = probit)
  withr::local_seed(1L)
  calibrated <- profile_calibrate(x, draws = 100, term = "h2")
  expect_lt(max(abs(ends_of(calibrated) - ends_of(x)[3:4])), 0.05)
  saved <- unserialize(serialize(x, NULL))
  expect_equal(ends_of(update(saved, quantity = "h2")), ends_of(x)[3:4], tolerance = 1e-5)
  expect_equal(loglik_at(saved, coef(x)), c(logLik(x)), ignore_attr = TRUE)
})
