# Half are cases, of a disease that 2% have and whose liability has a heritability of 0.5.
sampled <- withr::with_seed(1L, local({
  calls <- matrix(rbinom(2e4 * 120, 2L, 0.3), 2e4, dimnames = list(1:2e4, NULL))
  sex <- rbinom(2e4, 1L, 0.5)
  effects <- rnorm(120L)
  liability <- drop(scale(calls) %*% effects) * sqrt(0.5 / sum(effects^2)) +
    rnorm(2e4, 0.4 * sex, sqrt(0.5))
  sick <- liability > quantile(liability, 0.98)
  id <- c(sample(which(sick), 300L), sample(which(!sick), 300L))
  records <- data.frame(id, sex = sex[id], sick = sick[id])
  list(records = records, genotypes = as_genotypes(calls[id, ]))
}))
fit_sampled <- function(formula, related = sampled$genotypes, ...) {
  pedigree_profile(formula, sampled$records, K = related, prevalence = 0.02, ...)
}

test_that("h2 is that of the regression of all pairs, with or without covariates", {
  related <- as.matrix(genomic_matrix(sampled$genotypes, "gcta"))
  sick <- sampled$records$sick
  for (formula in c(sick ~ 1, sick ~ sex)) {
    # Each sex's share of cases gives its prevalence, through the odds of being sampled.
    cases <- stats::fitted(stats::glm(formula, binomial(), sampled$records))
    prevalence <- plogis(qlogis(cases) + qlogis(0.02))
    spread <- sqrt(cases * (1 - cases))
    slopes <- dnorm(qnorm(prevalence)) * spread / (prevalence * (1 - prevalence))
    pairs <- upper.tri(related)
    expected <- (tcrossprod(slopes) * related)[pairs]
    right <- sum(expected * tcrossprod((sick - cases) / spread)[pairs]) / sum(expected^2)
    x <- fit_sampled(formula, quantity = "h2")
    expect_lt(abs(tidy(x)$estimate - right), 0.01)
    expect_true(confint(x)[[1L]] < 0.5 && 0.5 < confint(x)[[2L]])
    formed <- fit_sampled(formula, related, quantity = "h2")
    expect_close(estimate_and_ends(formed), estimate_and_ends(x), 1e-4)
    threshold <- qnorm(prevalence[sampled$records$sex == 0][[1L]])
    expect_close(fixef(x)[[1L]] * sqrt(1 - tidy(x)$estimate), threshold)
  }
})

test_that("a case-control result has its scales, and no likelihood to compare", {
  x <- fit_sampled(sick ~ sex, quantity = c("h2", "h2_observed"))
  sets <- estimate_and_ends(x)
  expect_close(sets[2L, ], sets[1L, ] * dnorm(qnorm(0.02))^2 * 0.25 / (0.02 * 0.98)^2)
  expect_match(printed(x), "liability scale")
  values <- breeding_values(x)
  expect_gt(cor(values$estimate[match(sampled$records$id, values$id)], sampled$records$sick), 0.4)
  expect_true(is.na(glance(x)$logLik))
  expect_refusal(anova(x, x), "argument", "no likelihood")
  expect_refusal(simulate(x), "argument", "cannot be simulated")
})

test_that("close relatives and models that the pairs cannot tell are refused", {
  twins <- twin_pairs(200L, 0.6, 1L)
  expect_refusal(
    pedigree_profile(liability > 1 ~ 1, twins$records, twins$pedigree, prevalence = 0.1),
    "relatives", "distant relatives.*`proband`"
  )
  expect_refusal(fit_sampled(sick ~ (1 | sex)), "relatives", "fixed effects")
  expect_refusal(fit_sampled(sick ~ 0 + sex), "formula", "intercept")
  expect_refusal(fit_sampled(sick ~ 1, family = binomial("logit")), "argument", "probit")
})

test_that("many small levels of noise leave h2 as it is", {
  h2 <- function(formula) tidy(fit_sampled(formula, quantity = "h2"))$estimate
  withr::local_seed(1L)
  beside <- replicate(8L, {
    batch <- factor(sample(rep(1:100, 6L)))
    h2(sick ~ batch)
  })
  expect_lt(abs(mean(beside) - h2(sick ~ 1)), 0.04)
})

test_that("one pair of sibs is found among too many people to examine each", {
  withr::local_seed(2L)
  calls <- matrix(rbinom(1200 * 3000, 2L, 0.3), 1200L, dimnames = list(1:1200, NULL))
  records <- data.frame(id = 1:1200, sick = c(TRUE, FALSE))
  fit <- function(calls) {
    pedigree_profile(sick ~ 1, records, K = as_genotypes(calls), prevalence = 0.1, quantity = "h2")
  }
  expect_no_error(fit(calls))
  calls[1007L, 1:1500] <- calls[38L, 1:1500]
  expect_refusal(fit(calls), "relatives", "records (38 and 1007|1007 and 38)")
})
