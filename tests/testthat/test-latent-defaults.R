test_that("generated sibships have their exact sets", {
  for (seed in 1:6) expect_identical(judge_sibships(generated_sibships(seed))$verdict, "right")
})

test_that("rare counts in sibships have their exact set", {
  withr::local_seed(18L)
  sibship <- rep(1:60, each = 8L)
  y <- rpois(480L, exp(-2.3 * sqrt(5) + (rnorm(60L)[sibship] + rnorm(480L)) * sqrt(2)))
  problem <- list(
    data = data.frame(id = paste0("i", 1:480), sibship, y, offset = 0, trials = 1),
    family = poisson(), shared = 0.5
  )
  problem$pedigree <- data.frame(problem$data[1L], sire = sibship, dam = 100L + sibship)
  expect_lt(judge_sibships(problem)$error, 0.01)
})

test_that("a count's variance has no cap", {
  records <- data.frame(y = c(0, 0, 0, 0, 0, 0, 250, 3, 40, 900), g = factor(1:10))
  x <- by_ml(y ~ (1 | g), records, family = poisson(), quantity = "g")
  # From a sum over a fine grid of the linear predictor.
  expect_close(tidy(x)$conf.high, 259.9, 1e-3)
  expect_identical(tidy(x)$high.status, "crossing")
})

test_that("huge counts give the Gaussian fit of their logs, by either method", {
  herd <- latent_herd(300L)
  records <- transform(herd$records, count = round(1e8 * exp(y + x)))
  for (method in c("REML", "ML")) {
    fit <- function(formula, ...) {
      pedigree_profile(formula, records, herd$pedigree, method = method, quantity = "h2", ...)
    }
    counts <- fit(count ~ x, family = poisson())
    logs <- fit(log(count) ~ x)
    expect_close(estimate_and_ends(counts), estimate_and_ends(logs), 2e-3)
    expect_lt(abs(logLik(counts) + sum(log(records$count)) - logLik(logs)), 0.01)
  }
})

test_that("overdispersion is not taken for genetic variance", {
  herd <- latent_herd(600L)
  withr::local_seed(1L)
  records <- transform(herd$records, record = seq_along(id), count = rnbinom(600L, 2, mu = 10))
  records$hits <- rbinom(600L, 12L, plogis(rnorm(600L)))
  fit <- function(formula, ...) pedigree_profile(formula, records, herd$pedigree, ...)
  counts <- fit(count ~ 1, family = poisson(), quantity = "h2")
  expect_lt(tidy(counts)$conf.high, 0.25)
  by_term <- fit(count ~ (1 | record), family = poisson(), quantity = "h2")
  expect_lt(max(abs(estimate_and_ends(by_term) - estimate_and_ends(counts))), 0.002)
  expect_summary_says(by_term, "stands for `residual`")
  totals <- tidy(fit(cbind(hits, 12 - hits) ~ 1, family = binomial()))
  terms <- as.list(stats::setNames(totals$estimate, totals$term))
  expect_equal(terms$h2, terms$genetic / (terms$genetic + terms$residual + pi^2 / 3))
  expect_gt(totals$conf.low[totals$term == "residual"], 0.5)
})

test_that("REML is the integral over the fixed effects, for one and for many small levels", {
  withr::local_seed(2L)
  grid <- seq(-12, 12, by = 0.02)
  records <- data.frame(herd = factor(rep(1:30, each = 4L)), id = 1:120)
  records$y <- rpois(120L, exp(1.5 + rnorm(30L)[records$herd] + rnorm(120L, sd = 0.7)))
  records <- droplevels(records[stats::ave(records$y, records$herd) > 0, ])
  exact <- function(groups, variance) {
    each <- dnorm(outer(grid, grid, `-`), sd = sqrt(variance)) %*%
      t(outer(records$y, exp(grid), dpois))
    sum(log(0.02 * rowSums(exp(rowsum(t(log(0.02 * each)), groups)))))
  }
  for (formula in c(y ~ (1 | id), y ~ herd + (1 | id))) {
    x <- pedigree_profile(formula, records, family = poisson(), quantity = "id")
    groups <- if (length(fixef(x)) > 1L) records$herd else 0 * records$id
    logliks <- vapply(estimate_and_ends(x), exact, 0, groups = groups)
    expect_lt(abs(logLik(x) - logliks[[1L]]), 0.05)
    expect_lt(max(abs(2 * (logliks[[1L]] - logliks[-1L]) - qchisq(0.95, 1))), 0.05)
  }
})

test_that("small herds do not inflate h2, however they are coded", {
  withr::local_seed(1L)
  herd <- simulate_pedigree(1600L, list(genetic = 0.3, residual = 0.7))
  records <- transform(herd$records, herd = factor(sample(rep(1:400, 4L))))
  records$sick <- records$y + rnorm(400L, sd = 0.3)[records$herd] > 0.3
  fit <- function(formula, ...) {
    pedigree_profile(formula, records, herd$pedigree, family = probit, quantity = "h2", ...)
  }
  x <- fit(sick ~ herd)
  expect_true(confint(x)[[1L]] < 0.3 && 0.3 < confint(x)[[2L]])
  expect_gt(tidy(fit(sick ~ herd, method = "ML"))$estimate, tidy(x)$estimate + 0.15)
  expect_lt(max(abs(estimate_and_ends(fit(sick ~ 0 + herd)) - estimate_and_ends(x))), 0.003)
  expect_gt(cor(fitted(x), x$model$y[, 1L]), 0.5)
})

test_that("beside small levels, REML of many categories is near that of the liability", {
  withr::local_seed(3L)
  records <- data.frame(g = rep(1:100, each = 4L), pen = factor(sample(rep(1:40, 10L))))
  records$liability <- rnorm(100L)[records$g] + rnorm(400L)
  records$grade <- cut(records$liability, quantile(records$liability, 0:20 / 20), FALSE, TRUE)
  fit <- function(formula, ...) {
    tidy(pedigree_profile(formula, records, quantity = ~ g / residual, ...))$estimate
  }
  expect_close(fit(grade ~ pen + (1 | g), family = "ordinal"), fit(liability ~ pen + (1 | g)), 0.06)
})

test_that("under REML, totals are their single trials with an effect for each record", {
  herd <- latent_herd(200L)
  withr::local_seed(4L)
  records <- transform(herd$records, pen = factor(id %% 20L), record = id)
  trials <- records[rep(1:200, 2L), ]
  trials$hit <- rbinom(400L, 1L, plogis(rep(records$y + rnorm(200L), 2L)))
  records$hits <- c(rowsum(trials$hit, trials$record))
  fit <- function(formula, data) {
    estimate_and_ends(pedigree_profile(
      formula, data, herd$pedigree, family = binomial(), quantity = "genetic", control = no_curves()
    ))
  }
  totals <- fit(cbind(hits, 2 - hits) ~ pen, records)
  expect_lt(max(abs(totals - fit(hit ~ pen + (1 | record), trials))), 0.05 * totals[[3L]])
})

test_that("a dose that separates some outcomes leaves the variances of the rest", {
  herd <- latent_herd(300L)
  records <- transform(herd$records, dose = sick * (id %% 4L == 0L) * exp(2 * x))
  for (family in list(probit, binomial())) {
    fit <- function(formula, data, ...) {
      pedigree_profile(formula, data, herd$pedigree, family = family, quantity = "h2", ...)
    }
    rest <- estimate_and_ends(fit(sick ~ 1, records[records$dose == 0, ], method = "ML"))
    expect_close(estimate_and_ends(fit(sick ~ dose, records, method = "ML")), rest, 0.01)
    expect_lt(max(abs(estimate_and_ends(fit(sick ~ dose, records)) - rest)), 0.05)
  }
})

test_that("under REML, a term that the fixed effects absorb changes nothing", {
  herd <- latent_herd(300L)
  records <- transform(herd$records, pen = factor(id %% 5L), again = factor(id %% 5L))
  fit <- function(variance) {
    logLik(pedigree_profile(
      sick ~ pen + (1 | again), records, herd$pedigree, family = probit,
      known = c(genetic = 0.5, again = variance), quantity = "genetic"
    ))
  }
  expect_lt(abs(fit(0) - fit(1)), 0.02)
})

test_that("naming a fixed effect leaves the restricted likelihood as it is", {
  herd <- latent_herd(300L)
  fit <- function(...) pedigree_profile(sick ~ x, herd$records, herd$pedigree, family = probit, ...)
  plain <- fit(quantity = "genetic")
  named <- fit(quantity = c("genetic", "x"), control = no_curves())
  expect_lt(abs(logLik(named) - logLik(plain)), 1e-3)
  expect_close(estimate_and_ends(named)[1L, ], estimate_and_ends(plain), 2e-3)
  expect_close(tidy(named)$estimate[[2L]], fixef(plain)[["x"]], 2e-3)
})

test_that("the surrogate agrees with points that are computed, and takes few sweeps", {
  herd <- latent_herd()
  records <- transform(herd$records, pen = id %% 25L, year = id %/% 50L)
  x <- pedigree_profile(sick ~ x + (1 | pen) + (1 | year), records, herd$pedigree, family = probit)
  curve <- x$curve[is.finite(x$curve$loglik) & x$curve$parameters[, "residual"] > 0.01, ]
  curve <- curve[seq(1L, nrow(curve), by = 7L), ]
  exact <- loglik_at(x, as_reported(x$model, curve$parameters))
  expect_lt(max(abs(exact - curve$loglik)), 0.005)
  expect_lt(glance(x)$evaluations, 900)
})

test_that("the check runs without a curve, and finds what the approximation lacks", {
  # Rows cross columns, so that no set of relatives has one common factor.
  cells <- expand.grid(row = 1:3, column = 1:3, field = 1:40)
  groups <- lapply(cells[1:2], function(line) line + 3L * cells$field)
  related <- Reduce(`+`, lapply(groups, function(group) outer(group, group, `==`))) / 2
  fit <- function(spread) {
    withr::local_seed(2L)
    y <- spread * (rnorm(200L)[groups$row] + rnorm(200L)[groups$column]) + rnorm(360L) > 0
    x <- pedigree_profile(y, K = related, family = probit, quantity = "h2", control = no_curves())
    expect_identical(nrow(x$curve), 0L)
    checks <- profile_checks(x)
    checks[checks$check == "approximation", ]
  }
  expect_true(fit(0.5)$ok)
  strong <- fit(10)
  expect_false(strong$ok)
  expect_match(strong$detail, "may move an end")
})

test_that("c2 is the share of the family's term", {
  twins <- twin_pairs(300L, 0.5, 1L)
  records <- transform(twins$records, clinic = pair %% 7L)
  fit <- function(formula, ...) pedigree_profile(formula, records, twins$pedigree, ...)
  written <- list(c2 = ~ pair / (genetic + pair + clinic + residual))
  formula <- liability ~ (1 | pair) + (1 | clinic)
  sets <- estimate_and_ends(fit(formula, quantity = c(named = "c2", written)))
  expect_equal(sets[1L, ], sets[2L, ], tolerance = 1e-4)
  expect_refusal(fit(liability ~ 1, quantity = "c2"), "quantity", "c2")
})
