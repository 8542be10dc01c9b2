# In a formula, a name of the model's is never taken from the workspace.

test_that("an indexed parameter of an nls fit is the vector of its coefficients", {
  top <- half <- c(1, 1)
  starts <- list(top = c(200, 160), half = c(0.05, 0.05))
  fit <- nls(rate ~ top[state] * conc / (half[state] + conc), Puromycin, starts)
  expect_close(ends_for(fit, list(~ top[2] / half2, ~ top[2] / half[2])), {
    ends_for(fit, ~ top2 / half2)[c(1, 1), ]
  })
  expect_close(ends_for(fit, "half"), ends_for(fit, c("half1", "half2")))
  expect_identical(tidy(profile_lik(fit, ~top))$term, c("top[1]", "top[2]"))
  .lin <- c(1, 1)
  linear <- nls(rate ~ cbind(1, conc / (K + conc)), treated, c(K = 0.1), algorithm = "plinear")
  expect_close(ends_for(linear, ~ sum(.lin)), ends_for(linear, ~ .lin1 + .lin2))
})

test_that("so is a vector argument of mle(), and an element of a list of starting values", {
  b <- c(100, 100)
  fit <- stats4::mle(function(a = 0, b = c(0, 0)) sum((c(a, b) - 1:3)^2) / 2)
  expect_close(ends_for(fit, ~ a + b[2]), 4 + sqrt(2) * c(-z, z))
  loglik <- function(p) -sum((p - 1:7)^2) / 2
  start <- list(a = 0, b = c(low = 0, high = 0), m = diag(2))
  ends <- ends_for(loglik, list(~ a + b[["high"]], ~ m[1, 2]), start = start)
  expect_close(t(ends), c(4 + sqrt(2) * c(-z, z), 6 + c(-z, z)))
})

test_that("an aliased coefficient is refused", {
  twice <- 2
  cars <- transform(mtcars, twice = 2 * wt)
  for (fit in list(lm(mpg ~ wt + twice, cars), glm(am ~ wt + twice, binomial, cars))) {
    for (quantity in list(~ wt + twice, ~twice, "twice")) {
      expect_refusal(profile_lik(fit, quantity), "quantity", "`twice`.*aliased")
    }
  }
})

test_that("what a submodel of mle2() predicts is refused", {
  skip_if_not_installed("bbmle")
  eta <- 1
  fit <- bbmle::mle2(
    breaks ~ dpois(exp(eta)), list(eta = 3),
    parameters = list(eta ~ wool), data = warpbreaks
  )
  expect_refusal(profile_lik(fit, ~ eta + eta.woolB), "quantity", "`eta`.*submodel")
})

test_that("a factor's reference level is refused", {
  wool <- transform(warpbreaks, strain = tolower(tension))
  strainh <- 1
  for (fit in list(lm(breaks ~ strain, wool), glm(breaks ~ strain, poisson, wool))) {
    expect_refusal(profile_lik(fit, ~ strainm - strainh), "quantity", "`strainh`.*reference level")
  }
})

test_that("an element that could be a parameter or the user's variable is refused", {
  b <- c(1, 1, 5)
  start <- c(a = 0, b = c(0, 0))
  expect_refusal(profile_lik(normals(1:3), ~ a + b[2], start), "quantity", "Write `b2`")
  expect_close(ends_for(normals(1:3), ~ a + b[3] + cbind(b)[1, ], start = start), 7 + c(-z, z))
  columns <- unname(as.matrix(mtcars[c("wt", "hp")]))
  fit <- lm(mtcars$mpg ~ columns)
  expect_refusal(profile_lik(fit, ~ columns1 / columns[[2]]), "quantity", "Write `columns2`")
})

test_that("a formula is called only when what it reads has moved, and gives the same set", {
  skip_if_not_installed("lme4")
  profile <- function(quantity) {
    pedigree_profile(
      Reaction ~ Days + (Days | Subject), lme4::sleepstudy, quantity = list(q = quantity),
      control = uncompiled(points = 0)
    )
  }
  whole <- profile(function(p) sqrt(p[["Subject_Days"]] / p[["Subject_(Intercept)"]]))
  formulas <- list(
    ~ sqrt(Subject[2, 2] / Subject[1, 1]), ~ sqrt(Subject["Days", "Days"] / Subject[[1]]),
    ~ sqrt(Subject[2, 2] / Subject[1, ][[1]]), ~ sqrt(Subject[2, 2] / get("Subject")[1, 1]),
    ~ sapply(1, function(i, all = Subject) sqrt(Subject[2, 2] / all[1, 1]))
  )
  results <- lapply(formulas, profile)
  for (x in results) expect_equal(confint(x), confint(whole), tolerance = 1e-6)
  expect_lt(glance(results[[1L]])$quantity.evaluations, glance(whole)$quantity.evaluations)
})
