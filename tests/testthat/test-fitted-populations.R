# Fits of nlme() and nlmer().

skip_if_not_installed("nlme")

theoph_nlme <- function(...) {
  nlme::nlme(
    conc ~ SSfol(Dose, Time, lKe, lKa, lCl), Theoph, lKe + lKa + lCl ~ 1,
    nlme::pdDiag(lKa + lCl ~ 1), start = c(-2.4, 0.4, -3.2), ...
  )
}

# By the trapezoidal rule over both effects. `spread` gives the deviations from the means.
theoph_by_grid <- function(p, spread = function(mean) sqrt(p[["residual"]])) {
  grid <- expand.grid(a = seq(-5, 5, 0.05), c = seq(-5, 5, 0.05))
  rates <- p[["lKa"]] + sqrt(p[["Subject_lKa"]]) * grid$a
  clearances <- p[["lCl"]] + sqrt(p[["Subject_lCl"]]) * grid$c
  logs <- t(mapply(
    dose = Theoph$Dose, time = Theoph$Time, y = Theoph$conc,
    function(dose, time, y) {
      mean <- dose *
        exp(p[["lKe"]] + rates - clearances) *
        (exp(-exp(p[["lKe"]]) * time) - exp(-exp(rates) * time)) /
        (exp(rates) - exp(p[["lKe"]]))
      dnorm(y, mean, spread(mean), log = TRUE)
    }
  ))
  sum(log(exp(rowsum(logs, Theoph$Subject)) %*% (dnorm(grid$a) * dnorm(grid$c) * 0.05^2)))
}

expect_grid_ends <- function(x, by_grid) {
  fits <- profile_at(x, c(tidy(x)$estimate, ends_of(x)))
  points <- fits[startsWith(names(fits), "par.")]
  heights <- apply(stats::setNames(points, substring(names(points), 5L)), 1L, by_grid)
  expect_lt(abs(heights[[1L]] - logLik(x)), 0.02)
  expect_close(2 * (heights[[1L]] - heights[-1L]), rep(qchisq(0.95, 1), 2L), 0.02)
}

test_that("an nlme fit has the ends of its integrated likelihood, and one node is nlme's own", {
  fit <- theoph_nlme()
  x <- profile_lik(fit, "lKe", control = ends_only)
  expect_grid_ends(x, theoph_by_grid)
  one_node <- likelihood_of(with_rule(x$model, 1L))$loglik(x$model$start)
  expect_lt(abs(one_node - logLik(fit)), 1e-3)
  expect_feature_refused(theoph_nlme(method = "REML"), "REML")
  expect_feature_refused(theoph_nlme(correlation = nlme::corAR1()), "corAR1")
})

test_that("a variance that follows the fitted values follows each subject's effects", {
  skip_on_cran()
  x <- profile_lik(
    theoph_nlme(weights = nlme::varExp()), "lKe", control = ends_only
  )
  expect_grid_ends(x, function(p) {
    theoph_by_grid(p, function(mean) sqrt(p[["residual"]]) * exp(p[["expon"]] * mean))
  })
})

test_that("a curve that R must compute, under naPattern, is the same model as its equations", {
  skip_on_cran()
  phenoModel <- nlme::phenoModel # nolint: object_name_linter.
  rows <- as.data.frame(nlme::Phenobarb)
  fit <- nlme::nlme(
    conc ~ phenoModel(Subject, time, dose, lCl, lV), rows, lCl + lV ~ 1,
    nlme::pdDiag(lCl + lV ~ 1), ~Subject, c(-5, 0), subset = Wt > 0.8, na.action = NULL,
    naPattern = ~ !is.na(conc)
  )
  x <- profile_lik(fit, c("lCl", "Subject_lV"), control = ends_only)
  rows <- transform(rows[rows$Wt > 0.8, ], id = Subject, amt = dose)
  same <- profile_lik(
    list(d(body) ~ -exp(lCl + c - lV - v) * body, conc ~ dnorm(body / exp(lV + v), sigma)),
    list("lCl", ~ sd_v^2), c(lCl = -5, lV = 0, sigma = 3), c(sigma = 0),
    data = rows[c("id", "time", "amt", "conc")], random = ~ c + v || id, control = ends_only
  )
  expect_identical(nobs(x), nobs(same))
  expect_close(ends_of(x), ends_of(same), 2e-3)
})

test_that("an nlmer fit is the same model as nlme's", {
  skip_if_not_installed("lme4")
  start <- c(Asym = 200, xmid = 725, scal = 350)
  curve <- circumference ~ SSlogis(age, Asym, xmid, scal)
  fit <- lme4::nlmer(
    circumference ~ SSlogis(age, Asym, xmid, scal) ~ Asym | Tree, Orange, start = start
  )
  same <- nlme::nlme(curve, Orange, Asym + xmid + scal ~ 1, Asym ~ 1, start = start)
  expect_close(ends_for(fit, c("Asym", "Tree")), ends_for(same, c("Asym", "Tree")), 1e-5)
  fit <- lme4::nlmer(
    conc ~ SSfol(Dose, Time, lKe, lKa, lCl) ~ (lKa | Subject) + (lCl | Subject), Theoph,
    start = c(lKe = -2.4, lKa = 0.4, lCl = -3.2)
  )
  expect_close(ends_for(fit, "lKe"), ends_for(theoph_nlme(), "lKe"), 2e-3)
})

test_that("correlated effects of a linear curve are lme()'s", {
  rows <- nlme::Orthodont
  fit <- nlme::nlme(distance ~ a + b * age, rows, a + b ~ 1, a + b ~ 1, start = c(17, 0.6))
  linear <- nlme::lme(distance ~ age, rows, ~age, method = "ML")
  expect_close(ends_for(fit, c("b", "Subject_b")), ends_for(linear, c("age", "Subject_age")), 1e-4)
  x <- profile_lik(fit, "b", control = ends_only)
  expect_close(fixef(x), nlme::fixef(linear), 1e-5)
  effects <- as.matrix(nlme::ranef(linear))
  expect_equal(
    as.matrix(ranef(x)$Subject)[rownames(effects), ], effects, tolerance = 1e-3, ignore_attr = TRUE
  )
})
