pair <- withr::with_seed(8, simulate_pedigree(
  200, list(genetic = matrix(c(4, 2, 2, 3), 2), residual = matrix(c(3, -1, -1, 2), 2)),
  c(a = 5, b = 0)
))

correlate <- function(object = cbind(a, b) ~ 1, data = pair$records, pedigree = pair$pedigree,
                      ...) {
  pedigree_correlation(object, data, pedigree, ..., control = profile_control(points = 0))
}

test_that("each term is its function of the covariance matrices", {
  terms <- c("genetic_a", "genetic_cov", "genetic_b", "residual_a", "residual_cov", "residual_b")
  fit <- correlate(quantity = c(terms, "rg", "re", "rp", "h2_a", "h2_b"), units = c("kg", "cm"))
  estimates <- stats::setNames(tidy(fit)$estimate, tidy(fit)$term)
  genetic <- matrix(estimates[terms[c(1, 2, 2, 3)]], 2)
  residual <- matrix(estimates[terms[c(4, 5, 5, 6)]], 2)
  correlations <- lapply(
    list(genetic, residual, genetic + residual), function(x) stats::cov2cor(x)[1, 2]
  )
  expect_close(estimates[7:11], c(correlations, diag(genetic) / diag(genetic + residual)))
  expect_equal(substr(tidy(fit)$units[c(1:3, 7)], 1, 2), c("kg", "kg", "cm", NA))
  expect_equal(tidy(fit)$units[[2L]], "kg cm")
  expect_close(loglik_at(fit, estimates[terms]), glance(fit)$logLik, 1e-9)
  expect_refusal(loglik_at(fit, replace(estimates[terms], 2, 50)), "argument", "semi-definite")
  expect_equal(nobs(fit), 400)
})

test_that("formulas see the covariances and the named terms", {
  written <- ~ genetic_cov / sqrt(genetic_a * genetic_b)
  ends <- tidy(correlate(quantity = list("rg", written = written, z = ~ atanh(rg / 2))))
  ends <- as.matrix(ends[c("estimate", "conf.low", "conf.high")])
  expect_close(ends[2L, ], ends[1L, ], 1e-4)
  expect_close(ends[3L, ], atanh(ends[1L, ] / 2), 1e-4)
})

test_that("shares do not depend on the scale of a matrix", {
  kinship <- relationship_matrix(pair$pedigree)
  shares <- function(matrix) {
    correlate(pedigree = NULL, K = matrix, quantity = c("rg", "rp", "h2_b"))
  }
  expect_same_answer(shares(kinship / 2), shares(kinship), 1e-4)
})

test_that("traits in different sexes have no residual covariance, and each its own fixed effects", {
  apart <- transform(
    pair$records, a = ifelse(sex == "male", a, NA), b = ifelse(sex == "male", NA, b)
  )
  fit <- correlate(cbind(a, b) ~ sex, apart)
  expect_same_answer(fit, correlate(data = apart))
  expect_summary_says(fit, "a: Dropped 1 aliased.*residual covariance is left out")
  expect_equal(glance(fit)$df, 7)
  expect_refusal(
    correlate(data = apart, quantity = ~ rg - re), "quantity", "No record has both.*`re`"
  )
})

test_that("a correlation needs two usable traits", {
  expect_refusal(correlate(a ~ 1), "response", "two different traits")
  expect_refusal(correlate(cbind(a, 3 - 2 * a) ~ 1), "response", "one trait on two scales")
  expect_refusal(correlate(cbind(a, a) ~ 1), "response", "two different traits")
  expect_refusal(correlate(data = transform(pair$records, b = 1)), "response", "`b` is constant")
  expect_refusal(
    correlate(data = transform(pair$records, b = NA)), "records", "\"b\" has no values"
  )
})
