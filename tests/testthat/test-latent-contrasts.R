# REML beside small fixed levels, under each coding of the same fixed effects.

study <- withr::with_seed(1L, local({
  herd <- simulate_pedigree(400L)
  records <- herd$records
  size <- nrow(records)
  records$herd <- factor(sample(rep_len(1:50, size)))
  records$year <- factor(sample(rep_len(1:12, size)))
  records$sex <- factor(sample(c("F", "M"), size, TRUE))
  records$day <- 2e4 + runif(size, 0, 30)
  records$ill <- records$y + 0.03 * (records$day - 20015) > 0
  list(records = records, pedigree = herd$pedigree)
}))
fit_under <- function(contrasts, formula, quantity = "h2") {
  withr::local_options(contrasts = rep(contrasts, 2L))
  pedigree_profile(
    formula, study$records, study$pedigree,
    family = probit, quantity = quantity, control = no_curves()
  )
}

test_that("h2 and the predictors are the same under all contrasts", {
  for (formula in c(ill ~ herd, ill ~ day + year + herd, ill ~ sex * year)) {
    expected <- fit_under("contr.treatment", formula)
    for (contrasts in c("contr.SAS", "contr.sum", "contr.helmert", "contr.poly")) {
      x <- fit_under(contrasts, formula)
      expect_lt(max(abs(estimate_and_ends(x) - estimate_and_ends(expected))), 1e-4)
      expect_lt(max(abs(predict(x) - predict(expected))), 1e-3)
      expect_close(anova(x)$Chisq, anova(expected)$Chisq, 1e-3)
    }
  }
})

test_that("the levels are found in a design matrix too", {
  expected <- fit_under("contr.treatment", ill ~ herd)
  used <- droplevels(study$records[as.character(expected$model$records), ])
  x <- pedigree_profile(
    used$ill, pedigree = study$pedigree, id = used$id, family = probit, quantity = "h2",
    X = unname(cbind(1, contr.sum(nlevels(used$herd))[used$herd, ])), control = no_curves()
  )
  expect_lt(max(abs(estimate_and_ends(x) - estimate_and_ends(expected))), 1e-4)
})

test_that("the restricted likelihood is the integral over sum-coded effects", {
  withr::local_seed(2L)
  withr::local_options(contrasts = c("contr.sum", "contr.poly"))
  records <- data.frame(herd = factor(rep(1:30, each = 4L)), id = 1:120)
  records$y <- 1 + rpois(120L, exp(1 + rnorm(30L)[records$herd] + rnorm(120L, sd = 0.7)))
  x <- pedigree_profile(y ~ herd + (1 | id), records, family = poisson(), quantity = "id")
  grid <- seq(-12, 12, by = 0.02)
  each <- dnorm(outer(grid, grid, `-`), sd = sqrt(tidy(x)$estimate)) %*%
    t(outer(records$y, exp(grid), dpois))
  over_means <- sum(log(0.02 * rowSums(exp(rowsum(t(log(0.02 * each)), records$herd)))))
  expect_lt(abs(logLik(x) - over_means + determinant(cbind(1, contr.sum(30L)))$modulus), 0.05)
})

test_that("a named coefficient leaves h2 as it is, or is refused", {
  h2_of <- function(x) estimate_and_ends(x)[1L, ]
  expected <- h2_of(fit_under("contr.treatment", ill ~ day + herd))
  named <- fit_under("contr.sum", ill ~ day + herd, c("h2", "day"))
  expect_lt(max(abs(h2_of(named) - expected)), 2e-3)
  expect_lt(max(abs(predict(named) - predict(fit_under("contr.sum", ill ~ day + herd)))), 0.02)
  expect_refusal(fit_under("contr.sum", ill ~ herd, "herd1"), "argument", "contr.treatment")
})

test_that("probands beside many small levels are refused", {
  twins <- twin_pairs(300L, 0.6, 1L)
  records <- transform(twins$records, ill = liability > 0, first = id %% 2L == 1L)
  records <- records[records$pair %in% records$pair[records$first & records$ill], ]
  fit <- function(levels) {
    records$site <- factor(match(records$pair, unique(records$pair)) %% levels)
    records <- records[stats::ave(records$ill, records$site) < 1, ]
    pedigree_profile(
      ill ~ site, records, twins$pedigree,
      family = probit, proband = "first", quantity = "h2", control = no_curves()
    )
  }
  expect_refusal(fit(30L), "proband", "small levels.*Merge")
  expect_no_error(fit(4L))
})
