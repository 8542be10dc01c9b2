test_that("a term between groups has their degrees of freedom beside any number of levels", {
  withr::local_seed(3L)
  plots <- expand.grid(entry = factor(1:310), group = factor(1:6))
  plots$treated <- as.integer(plots$group) %% 2L
  plots$y <- c(1, 0, 1.4, 0.6, 0.5, -0.6)[plots$group] + rnorm(nrow(plots))
  x <- pedigree_profile(y ~ entry + treated + (1 | group), plots, control = no_curves())
  means <- stats::aggregate(y ~ group + treated, plots, mean)
  expected <- t.test(y ~ treated, means, var.equal = TRUE)
  expect_close(anova(x)$DenDF, c(309 * 5, 4), 1e-4)
  expect_close(anova(x)["treated", "Pr(>F)"], expected$p.value, 1e-4)
  skip_if_not_installed("emmeans")
  expect_close(summary(pairs(emmeans::emmeans(x, "treated")))$df, 4, 1e-4)
})

herd <- withr::with_seed(1L, local({
  herd <- simulate_pedigree(150L)
  size <- nrow(herd$records)
  herd$records <- transform(
    herd$records, a = rnorm(size), b = rnorm(size), w = runif(size, 1, 2),
    pen = sample(15L, size, TRUE), day = sample(10L, size, TRUE), f = gl(3L, 1L, size)
  )
  herd
}))
fit_ml <- function(formula, ..., data = herd$records) {
  pedigree_profile(formula, data, ..., method = "ML", quantity = "residual", control = no_curves())
}
expect_tested <- function(...) expect_false(is.na(anova(...)$`Pr(>Chisq)`[[2L]]))
expect_untested <- function(smaller, larger, why) {
  table <- anova(smaller, larger)
  expect_true(is.na(table$`Pr(>Chisq)`[[2L]]))
  expect_match(attr(table, "heading"), paste("not nested in their", why))
}

test_that("fits are tested only if their fixed effects are nested", {
  line <- fit_ml(y ~ a + (1 | pen))
  expect_tested(line, fit_ml(y ~ poly(a, 2) + (1 | pen)))
  expect_tested(line, fit_ml(y ~ I(a + b) + b + (1 | pen), data = herd$records[150:1, ]))
  expect_tested(fit_ml(y ~ offset(a) + (1 | pen)), line)
  expect_untested(fit_ml(y ~ offset(b) + (1 | pen)), line, "fixed")
  expect_untested(line, fit_ml(y ~ b + w + (1 | pen)), "fixed")
  binary <- function(formula) fit_ml(formula, family = probit)
  expect_tested(binary(y > 0 ~ offset(a) + (1 | pen)), binary(y > 0 ~ a + (1 | pen)))
  expect_untested(binary(y > 0 ~ a + (1 | pen)), binary(y > 0 ~ f + (1 | pen)), "fixed")
})

test_that("fits are tested only if their covariance matrices are nested", {
  pens <- fit_ml(y ~ (1 | pen))
  expect_tested(pens, fit_ml(y ~ (a | pen)))
  expect_tested(fit_ml(y ~ (a | pen)), fit_ml(y ~ (I(1e4 * a) | pen) + (1 | day)))
  expect_untested(fit_ml(y ~ (a | pen)), fit_ml(y ~ f + (a || pen)), "random")
  expect_tested(pens, fit_ml(y ~ (1 | pen), residual = ~f))
  expect_tested(pens, fit_ml(y ~ (1 | pen), residual = ~ loglinear(w)))
  expect_tested(pens, fit_ml(y ~ (1 | pen), residual = ~ matern(a, b)))
  expect_tested(pens, fit_ml(y ~ (1 | pen), herd$pedigree))
  expect_tested(fit_ml(y ~ (1 | pen / f)), fit_ml(y ~ (0 + f | pen)))
  expect_tested(fit_ml(y ~ (1 | pen), known = c(pen = 0.3)), pens)
  related <- I(as.matrix(relationship_matrix(herd$pedigree)))
  expect_tested(fit_ml(y ~ 1, K = related), fit_ml(y ~ (1 | pen), herd$pedigree))
  expect_untested(pens, fit_ml(y ~ (1 | day), herd$pedigree), "random")
  expect_untested(pens, fit_ml(y ~ a + (0 + a | pen)), "random")
  expect_untested(pens, fit_ml(y ~ a + (1 | pen), weights = w), "random")
  expect_untested(pens, fit_ml(y ~ f + (1 | pen), known = c(pen = 0.3)), "random")
  expect_untested(fit_ml(y ~ (1 | pen) + (1 | day)), fit_ml(y ~ f + (1 | pen)), "random")
})

test_that("a set of markers is nested in its parts, and traits in their joint models", {
  cohort <- small_cohort(100L, 200L)
  of <- function(kernel) fit_ml(y ~ 1, K = kernel, data = cohort$records)
  parts <- of(list(a = cohort$g[, 1:60], b = cohort$g[, 61:200]))
  expect_tested(of(cohort$g), parts)
  expect_untested(of(cohort$g[, 1:100]), parts, "random")
  records <- transform(herd$records, z = replace(y + b, 1:9, NA))
  both <- function(formula) {
    pedigree_correlation(formula, records, herd$pedigree, method = "ML", control = no_curves())
  }
  line <- both(cbind(y, z) ~ a)
  expect_tested(line, both(cbind(z, y) ~ a + f))
  expect_untested(line, both(cbind(y, z) ~ f), "fixed")
})
