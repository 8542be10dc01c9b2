# The likelihood of a glm as the profiler gets it, against densities and differences.

trial <- data.frame(
  x = 1:8, n = c(5, 9, 4, 7, 6, 8, 5, 9), dead = c(1, 2, 0, 3, 3, 5, 5, 6), w = c(1, 2, 1, 3),
  count = c(2, 0, 3, 6, 4, 9, 7, 12), size = c(2.1, 1.4, 3.2, 2.6, 4.4, 3.1, 5.9, 4.8),
  shift = c(0.002, 0.001)
)
trial_fit <- function(family) {
  is_share <- family$variance(1) == 0
  is_count <- grepl("poisson|Negative|Tweedie", family$family)
  trial$y <- if (is_share) trial$dead / trial$n else if (is_count) trial$count else trial$size
  trial$w <- if (is_share) trial$n else trial$w
  start <- c(family$linkfun(mean(trial$y)), 0)
  quiet_glm(y ~ x + offset(shift), family, trial, weights = trial$w, start = start)
}
with_links <- function(family, links) lapply(links, function(link) family(link))
powers <- list("log", "identity", make.link("sqrt"), make.link("inverse"), power(1 / 3))
standard <- c(
  with_links(binomial, c(powers, "logit", "probit", "cauchit", "cloglog")),
  unlist(lapply(c(poisson, Gamma, gaussian, inverse.gaussian), with_links, powers), FALSE),
  list(inverse.gaussian(), quasibinomial("probit"), quasi("log", "mu^2"), quasi("sqrt", "mu"))
)

expect_exact <- function(family) {
  fit <- trial_fit(family)
  model <- as_lik_model(fit)
  label <- paste(family$family, family$link)
  testthat::expect_false(is.null(model$standard), label = label)
  likelihood <- likelihood_of(model)
  deviance_at <- function(p) {
    mu <- family$linkinv(p[[1L]] + p[[2L]] * trial$x + trial$shift)
    sum(family$dev.resids(fit$y, mu, fit$prior.weights))
  }
  p <- 0.7 * coef(fit) + 0.3 * c(family$linkfun(mean(fit$y)), 0)
  fall <- 2 * (likelihood$loglik(coef(fit)) - likelihood$loglik(p))
  score <- central_difference(likelihood$loglik, p)
  curvature <- -central_difference(likelihood$gradient, p)
  if (family$family == "gaussian") {
    expect_close(fall, 8 * log(deviance_at(p) / deviance(fit)), 1e-9)
    # The information is that at the fitted variance.
    curvature <- curvature + 2 / 8 * tcrossprod(score)
  } else {
    expect_close(fall * model$dispersion, deviance_at(p) - deviance(fit), 1e-9)
  }
  expect_close(likelihood$gradient(p), score)
  expect_close(likelihood$information(p), curvature)
}

test_that("each family and link gives its deviance, score and observed information", {
  for (family in standard) expect_exact(family)
  skip_if_not_installed("MASS")
  for (link in c("log", "identity", "sqrt")) expect_exact(MASS::negative.binomial(1 / 3, link))
})

test_that("a likelihood that is taken for concave is so", {
  concave <- Filter(function(family) is_concave(standard_family(family)), standard)
  expect_gt(length(concave), 12L)
  for (family in concave) {
    grid <- expand.grid(y = c(0.001, 0.5, 0.999), mu = c(0.001, 0.02, 0.5, 0.999))
    rows <- standard_rows(standard_family(family), grid$y, rep(1, 12))
    expect_lte(max(rows(family$linkfun(grid$mu), 2L)), 0)
  }
})

test_that("the tails of a link keep their digits", {
  one_row <- function(link, y) standard_rows(standard_family(binomial(link)), y, 1)
  all_orders <- function(rows, eta) vapply(0:2, function(order) rows(eta, order), 0)
  tiny <- exp(-100)
  expect_close(all_orders(one_row("logit", 1), 100), c(-tiny, tiny, -tiny), 1e-13)
  expect_close(all_orders(one_row("logit", 0), 100), c(-100, -1, -tiny), 1e-13)
  expect_close(all_orders(one_row("log", 0), -100), -c(tiny, tiny, tiny), 1e-13)
  expect_close(all_orders(one_row("cloglog", 1), log(100)), c(-1, 100, -9900) * tiny, 1e-12)
  expect_close(all_orders(one_row("cloglog", 1), -1e4)[1:2], c(-1e4, 1), 1e-13)
  expect_close(all_orders(one_row("cauchit", 1), 1e20), c(-1e-20, 1e-40, -2e-60) / pi, 1e-13)
  expect_close(all_orders(one_row("probit", 1), 20), c(-pnorm(-20), c(1, -20) * dnorm(20)), 1e-13)
  expect_close(all_orders(one_row("probit", 0), 1e8), c(-5e15, -1e8, -1), 1e-13)
  for (eta in c(-29, -31)) {
    slope <- function(eta) dnorm(eta) / pnorm(eta)
    expected <- c(slope(eta), central_difference(slope, eta, 1e-4))
    expect_close(all_orders(one_row("probit", 1), eta)[2:3], expected, 1e-9)
  }
  for (link in c("logit", "probit", "cauchit", "cloglog")) {
    for (y in 0:1) expect_equal(all_orders(one_row(link, y), (2 * y - 1) * 1e300), numeric(3))
  }
})

test_that("a huge size gives the Poisson likelihood, and huge counts lose no digits", {
  skip_if_not_installed("MASS")
  for (size in c(1e12, 1e20, 1e200)) {
    rows <- standard_rows(standard_family(MASS::negative.binomial(size)), c(0, 3), c(1, 1))
    expect_close(rows(log(c(2, 5)), 0L), c(-2, 3 * log(5 / 3) - 2), 1e-10)
    expect_close(c(rows(log(c(2, 5)), 1L), rows(log(c(2, 5)), 2L)), c(-2, -2, -2, -5), 1e-10)
  }
  rows <- standard_rows(standard_family(poisson("identity")), 1e14, 1)
  expect_close(rows(1e14 + 1e7, 0L), -0.5, 1e-6)
})

test_that("a family is read from its functions, not from its names", {
  floored <- binomial()
  floored$linkfun <- function(mu) qlogis(pmax(mu - 0.1, 1e-9) / 0.9)
  floored$linkinv <- function(eta) 0.1 + 0.9 * plogis(eta)
  floored$mu.eta <- function(eta) 0.9 * dlogis(eta)
  fit <- trial_fit(floored)
  density <- function(p) {
    sum(dbinom(trial$dead, trial$n, floored$linkinv(p[[1]] + p[[2]] * trial$x + trial$shift), TRUE))
  }
  expect_close(ends_for(fit), ends_for(density, start = coef(fit)))
  expect_null(glm_likelihood_of(fit)$constraints)
  doubled <- poisson()
  doubled$dev.resids <- function(...) 2 * poisson()$dev.resids(...)
  for (family in list(doubled, gaussian(make.link("logit")))) expect_null(standard_family(family))
})

test_that("each link has its limits", {
  limits <- function(...) unlist(lapply(list(...), link_limits))
  expect_equal(limits(binomial("identity"), quasi("identity", "mu(1-mu)")), c(0, 1, 0, 1))
  expect_equal(limits(binomial("log"), binomial(make.link("inverse"))), c(-Inf, 0, 1, Inf))
  positive <- list(
    poisson("identity"), poisson("sqrt"), Gamma(), Gamma("identity"), inverse.gaussian(),
    inverse.gaussian("identity"), gaussian(make.link("sqrt")), quasipoisson(power(1 / 3))
  )
  for (family in positive) expect_equal(link_limits(family), c(0, Inf))
  free <- list(binomial(), binomial("cloglog"), poisson(), gaussian(), gaussian("inverse"))
  for (family in free) expect_equal(link_limits(family), c(-Inf, Inf))
})

test_that("on a limit, and a rounding error past it, a cell has its one-sided derivatives", {
  arm <- 0:1
  cases <- list(
    list(binomial("identity"), c(0, 0.3), c(0, 0.2), -1, score = -10, information = 10),
    list(binomial("identity"), c(1, 0.3), c(1, -0.5), 1, score = 10, information = 10),
    list(binomial("log"), c(1, 0.3), c(0, -1), 1, score = 10, information = 0),
    list(poisson("identity"), c(0, 3), c(0, 2), -1, score = -10, information = 0),
    list(poisson("sqrt"), c(0, 3), c(0, 2), -1, score = 0, information = 20)
  )
  for (case in cases) {
    family <- case[[1L]]
    y <- case[[2L]]
    fit <- quiet_glm(y ~ arm, family, weights = c(10, 10), start = c(family$linkfun(0.5), 0))
    likelihood <- glm_likelihood_of(fit)
    mu <- family$linkinv(sum(case[[3L]]))
    other <- if (family$family == "poisson") 10 * dpois(3, mu, TRUE) else dbinom(3, 10, mu, TRUE)
    for (past in c(0, 1e-12)) {
      p <- case[[3L]] + c(past * case[[4L]], 0)
      expect_close(likelihood$loglik(p), other, 1e-9)
      # Only the first cell moves along this direction.
      along <- c(1, -1)
      expect_equal(sum(along * likelihood$gradient(p)), case$score)
      expect_equal(drop(along %*% likelihood$information(p) %*% along), case$information)
    }
    expect_identical(likelihood$loglik(case[[3L]] + c(1e-8 * case[[4L]], 0)), -Inf)
  }
  likelihood <- glm_likelihood_of(glm(size ~ x, inverse.gaussian, transform(trial, x = 8 - x)))
  expect_true(all(is.finite(unlist(lapply(likelihood[1:3], do.call, list(c(0, 0.1)))))))
})

test_that("the constraints hold exactly where every row has an allowed mean", {
  withr::local_seed(1)
  rows <- data.frame(
    group = gl(3, 20), x = round(runif(60), 1), z = runif(60), y = rbinom(60, 1, 0.5),
    shift = sample(c(0, 0.1), 60, TRUE), w = rep(c(1, 1, 0), 20)
  )
  formulas <- c(y ~ 1, y ~ group, y ~ group * x, y ~ x + z, y ~ 0 + x + offset(shift + 0.3),
                y ~ group + offset(z / 5), y ~ group + x + offset(shift))
  for (formula in formulas) {
    design <- model.matrix(formula, rows)
    start <- 0.4 * (colnames(design) == "(Intercept)")
    fit <- quiet_glm(formula, binomial("identity"), rows, weights = w, start = start)
    constraints <- glm_likelihood_of(fit)$constraints
    expect_identical(anyDuplicated(constraints$weights), 0L)
    points <- start + matrix(rnorm(300 * length(start), sd = 0.3), length(start))
    mu <- design %*% points + if (is.null(fit$offset)) 0 else fit$offset
    allowed <- colSums(mu < 0 | mu > 1) == 0
    expect_setequal(allowed, c(TRUE, FALSE))
    expect_identical(colSums(constraints$weights %*% points < constraints$least) == 0, allowed)
  }
})

test_that("factors with one covariate give two constraints a group, in the response's units", {
  rows <- data.frame(group = gl(4, 500), x = sin(1:2000), y = 1e-9 * (2 + cos(1:2000)))
  fit <- glm(y ~ group + x, Gamma("identity"), rows)
  weights <- glm_likelihood_of(fit)$constraints$weights
  expect_close(weights %*% coef(fit), rep(1, 8), 0.05)
})

test_that("the start has a likelihood, whatever the bounds", {
  rows <- data.frame(year = 2000 + 0:7, y = c(0, 1, 1, 3, 2, 6, 5, 9))
  fit <- quiet_glm(y ~ year, poisson("identity"), rows, start = c(3, 0))
  boxes <- list(
    list(upper = c(year = 0.5)), list(upper = c(year = -2)), list(start = c(year = 0)),
    list(lower = c(year = -3), upper = c(year = -3)), list(upper = c("(Intercept)" = -1e4))
  )
  for (box in boxes) {
    model <- do.call(with_box, c(list(as_lik_model(fit)), box))
    expect_true(is.finite(likelihood_of(model)$loglik(model$start)))
    expect_true(all(model$start >= model$lower & model$start <= model$upper))
  }
  expect_refusal(profile_lik(fit, upper = -1), "start", "No coefficients within")
})

test_that("a fit that diverged is profiled from a sound start", {
  fit <- quiet_glm(cbind(dead, n - dead) ~ x, binomial("cloglog"), trial, start = c(20, -9))
  expect_gt(max(abs(coef(fit))), 1e10)
  expect_close(ends_for(fit), ends_for(update(fit, start = NULL)))
})
