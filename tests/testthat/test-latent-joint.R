mixed_families <- list(gaussian(), probit)

test_that("the shared twins have their exact joint sets", {
  answers <- utils::read.csv(shared_path("problems", "structures.csv"))
  answers <- answers[answers[[1L]] == "joint_twins", ][1:4, ]
  twins <- utils::read.csv(Sys.glob(shared_path("data", "trials", "twin*")))
  x <- pedigree_correlation(
    cbind(height, overweight) ~ 1, twins, twins[c("id", "pair", "zygosity")], method = "ML",
    family = mixed_families, quantity = c("rg", "re", "h2_height", "h2_overweight"),
    control = no_curves()
  )
  expect_lt(max(abs(estimate_and_ends(x) - as.matrix(answers[3:5]))), 1e-4)
  expect_lt(abs(logLik(x) - answers[1L, 6L]), 0.01)
})

# Half sibs, with a weight and a disease whose residuals are closely correlated. Some lack each.
half_sibs <- withr::with_seed(1L, local({
  sire <- rep(1:60, each = 10L)
  draw <- function(count, covariance) matrix(rnorm(2L * count), count) %*% chol(covariance)
  genetic <- matrix(c(0.6, 0.1, 0.1, 0.6), 2L)
  values <- draw(60L, genetic / 4)[sire, ] + draw(600L, 0.75 * genetic + 0.1 * diag(2L) + 0.3)
  records <- data.frame(
    id = 1:600, sire, weight = replace(50 + 4 * values[, 1L], sample(600L, 60L), NA),
    ill = replace(values[, 2L] > 0.5, sample(600L, 60L), NA), x = rnorm(600L),
    eggs = rpois(600L, exp(values[, 2L])), grade = findInterval(rowSums(values), c(-1, 1))
  )
  list(records = records, pedigree = data.frame(id = 1:600, sire = 1000L + sire, dam = NA))
}))
fit_half_sibs <- function(formula, family = mixed_families, ...) {
  pedigree_correlation(
    formula, half_sibs$records, half_sibs$pedigree, family = family, control = no_curves(), ...
  )
}

# The sire's two effects are summed over a grid, given which the records are independent.
half_sib_loglik <- function(genetic, residual, means) {
  records <- half_sibs$records
  z <- seq(-4.5, 4.5, by = 0.6)
  nodes <- as.matrix(expand.grid(z, z))
  effects <- nodes %*% chol(genetic / 4 + diag(1e-12, 2L))
  within <- 0.75 * genetic + residual
  gaps <- outer(records$weight - means[[1L]], effects[, 1L], `-`)
  measured <- !is.na(records$weight)
  gaps[!measured, ] <- 0
  slope <- within[1L, 2L] / within[1L, 1L]
  liability <- (rep(means[[2L]] + effects[, 2L], each = 600L) + slope * gaps) /
    sqrt(within[2L, 2L] - measured * slope * within[1L, 2L])
  signs <- ifelse(is.na(records$ill), 0, 2 * records$ill - 1)
  logs <- measured * dnorm(gaps, sd = sqrt(within[1L, 1L]), log = TRUE) +
    abs(signs) * pnorm(signs * liability, log.p = TRUE)
  sum(log(exp(rowsum(logs, records$sire)) %*% prop.table(exp(-rowSums(nodes^2) / 2))))
}

test_that("half sibs with gaps have their exact joint set", {
  x <- fit_half_sibs(cbind(weight, ill) ~ 1, method = "ML")
  covariance <- function(deviations, r) tcrossprod(deviations) * matrix(c(1, r, r, 1), 2L)
  at <- as.list(coef(x))
  start <- with(at, c(
    log(c(genetic_weight, genetic_ill, residual_weight)) / 2,
    atanh(residual_cov / sqrt(residual_weight)), fixef(x)
  ))
  profile <- function(rg) {
    loss <- function(p) {
      residual <- covariance(c(exp(p[[3L]]), 1), tanh(p[[4L]]))
      -half_sib_loglik(covariance(exp(p[1:2]), rg), residual, p[5:6])
    }
    -stats::nlminb(start, loss, control = list(rel.tol = 1e-7))$objective
  }
  # Sixty sires leave the lower end at -1.
  expect_identical(tidy(x)$high.status, "crossing")
  exact <- vapply(estimate_and_ends(x)[-2L], profile, 0)
  expect_lt(abs(exact[[1L]] - logLik(x)), 0.02)
  # A deviance of 0.05 is under 0.005 in the correlation.
  expect_lt(abs(2 * (exact[[1L]] - exact[[2L]]) - qchisq(0.95, 1)), 0.05)
})

test_that("uncorrelated traits of any families have the sum of their own likelihoods", {
  families <- list(weight = gaussian(), ill = probit, eggs = poisson(), grade = "ordinal")
  genetic <- c(weight = 6, ill = 0.8, eggs = 0.4, grade = 1.2)
  residual <- c(weight = 9, ill = 1, eggs = 0.3, grade = 1)
  for (method in c("REML", "ML")) {
    alone <- lapply(stats::setNames(nm = names(families)), function(trait) {
      pedigree_profile(
        reformulate("x", trait), half_sibs$records, half_sibs$pedigree, family = families[[trait]],
        known = c(genetic = genetic[[trait]], residual = residual[residual != 1][trait][[1L]])[
          c(TRUE, residual[[trait]] != 1)
        ],
        method = method, quantity = "genetic"
      )
    })
    x <- fit_half_sibs(
      cbind(weight, ill, eggs, grade) ~ x, rev(families), method = method, quantity = "genetic_ill",
      known = list(genetic = diag(genetic), residual = diag(residual))
    )
    expect_lt(abs(logLik(x) - sum(vapply(alone, logLik, 0))), 0.01)
    for (trait in names(families)) {
      seen <- names(residuals(alone[[trait]]))
      expect_equal(fixef(x, trait = trait), fixef(alone[[trait]]), tolerance = 1e-3)
      expect_equal(residuals(x, trait = trait)[seen], residuals(alone[[trait]]), tolerance = 1e-3)
      values <- breeding_values(x, trait = trait)
      expect_equal(values[-1L], breeding_values(alone[[trait]]), tolerance = 1e-3)
    }
  }
})

test_that("a joint result is drawn from, predicted and saved", {
  x <- fit_half_sibs(cbind(weight, ill) ~ x, quantity = c("re", "h2_observed_ill"))
  expect_match(printed(x), "event is that `ill` is TRUE")
  draws <- do.call(rbind, simulate(x, 50L, seed = 1L))
  given <- as.matrix(half_sibs$records[c("weight", "ill")])
  expect_close(colMeans(draws, na.rm = TRUE), colMeans(given, na.rm = TRUE), 0.06)
  expect_close(cor(draws, use = "complete"), cor(given, use = "complete"), 0.06)
  complete <- stats::complete.cases(given)
  expected <- predict(x, half_sibs$records[complete, ], type = "response")
  expect_equal(expected, fitted(x)[rownames(expected), ])
  expect_identical(rownames(anova(x)), c("weight:x", "ill:x"))
  expect_identical(colnames(vcov(x, trait = "ill")), c("ill:(Intercept)", "ill:x"))
  saved <- unserialize(serialize(x, NULL))
  expect_equal(loglik_at(saved, coef(x)), c(logLik(x)), ignore_attr = TRUE)
})

test_that("what cannot be fitted jointly is refused by name", {
  formula <- cbind(weight, ill) ~ 1
  expect_refusal(fit_half_sibs(formula, list(gaussian(), binomial())), "argument", "probit")
  expect_refusal(fit_half_sibs(formula, rep(list(probit), 3L)), "argument", "one for each")
  expect_refusal(fit_half_sibs(formula, list(a = gaussian(), b = probit)), "argument", "names")
  expect_refusal(fit_half_sibs(formula, residual = ~ x > 0), "argument", "`residual`")
  expect_refusal(fit_half_sibs(formula, known = c(residual_ill = 2)), "argument", "link fixes")
  expect_refusal(fit_half_sibs(cbind(weight, weight > 52) ~ 1), "response", "cut into classes")
  expect_refusal(fit_half_sibs(formula, probit), "response", "0 or 1")
})
