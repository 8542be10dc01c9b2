skip_if_not_installed("lme4")
d <- messy_records()
exact <- lme4::glmerControl("bobyqa", tolPwrss = 1e-12, calc.derivs = FALSE)

test_that("glmer ends are those of refits, with weights, offset, subset and missing rows", {
  cases <- list(
    list(cbind(hits, 5 - hits) ~ z + twice + (1 | g) + (1 | h), binomial("cloglog"), 1L),
    list(count ~ (o | g), poisson(), 1L), list(count ~ (1 | g), poisson(), 5L),
    list(I(y > 0.5) ~ (1 | g), binomial("probit"), 7L)
  )
  for (case in cases) {
    fitter <- function(formula) {
      quietly(lme4::glmer(
        formula, d, case[[2L]], exact,
        nAGQ = case[[3L]], subset = kept, weights = w, na.action = na.exclude
      ))
    }
    expect_offset_ends(fitter, case[[1L]], tolerance = 1e-3)
    expect_derivatives(fitter(case[[1L]]))
  }
})

test_that("a glmer fit has the ends of lme4's own profile", {
  skip_on_cran()
  fit <- lme4::glmer(cbind(incidence, size - incidence) ~ 1 + (1 | herd), lme4::cbpp, binomial)
  x <- profile_lik(fit, list(~ sqrt(herd), "(Intercept)"))
  expect_close(confint(x), quietly(confint(fit)), 1e-3)
  expect_equal(AIC(x), AIC(fit), tolerance = 1e-6)
})

test_that("the size of a negative binomial is a parameter only if it was estimated", {
  skip_on_cran()
  skip_if_not_installed("MASS")
  fitter <- function(theta) {
    lme4::glmer(count ~ z + (1 | g), d, MASS::negative.binomial(theta), exact)
  }
  expect_identical(estimated_in(as_lik_model(fitter(2))), c("g", "(Intercept)", "z"))
  fit <- lme4::glmer.nb(count ~ z + (1 | g), d, control = exact)
  expect_refitted_ends(fit, "theta", fitter, 1e-3)
  expect_derivatives(fit)
})

test_that("where a variance may be 0, both signs of its correlation are searched", {
  skip_on_cran()
  withr::local_seed(41)
  small <- data.frame(x = rnorm(40L), g = gl(8L, 5L))
  small$y <- rpois(40L, exp(small$x / 2 + rnorm(8L, sd = 0.5)[small$g]))
  model <- as_lik_model(quietly(lme4::glmer(y ~ x + (x | g), small, poisson)))
  model$search$rechecks <- 0L
  fitter <- function(formula) {
    quietly(lme4::glmer(formula, small, poisson, exact, start = list(theta = c(0.3, -0.2, 0.1))))
  }
  end <- ends_for(model, "x")[[2L]]
  small$held <- end * small$x
  drop <- logLik(fitter(y ~ x + (x | g))) - logLik(fitter(y ~ offset(held) + (x | g)))
  expect_close(2 * drop, qchisq(0.95, 1), 1e-3)
})

test_that("what glmer does not fit by a likelihood is refused by name", {
  fit <- function(formula, ...) quietly(lme4::glmer(formula, d, ...))
  expect_feature_refused(fit(count ~ (1 | g), poisson, nAGQ = 0), "nAGQ = 0")
  expect_feature_refused(fit(time ~ (1 | g), Gamma("log")), "Gamma")
  expect_feature_refused(fit(time ~ (1 | g), poisson("sqrt")), "sqrt")
})

tmb_fit <- function(formula, ..., data = d) {
  quietly(do.call(glmmTMB::glmmTMB, list(formula, data, ...)))
}

test_that("glmmTMB ends are those of refits, with weights, offset and missing rows", {
  skip_on_cran()
  quietly(skip_if_not_installed("glmmTMB"))
  d$share <- (d$hits + 0.5) / 6
  cases <- list(
    glmm_model = list(cbind(hits, 5 - hits) ~ (1 | g), family = binomial("probit")),
    glmm_model = list(zeros ~ (1 | g) + (1 | h), family = glmmTMB::nbinom2, ziformula = ~1),
    glmm_model = list(count ~ diag(z | g), family = glmmTMB::nbinom2, dispformula = ~z),
    glmmtmb_model = list(share ~ (1 | g), family = glmmTMB::beta_family),
    glmmtmb_model = list(y ~ (o | g)), glmmtmb_model = list(y ~ f, dispformula = ~z)
  )
  for (case in seq_along(cases)) {
    fitter <- function(formula) {
      arguments <- c(list(formula, weights = quote(w), data = d[d$kept, ]), cases[[case]][-1L])
      do.call(tmb_fit, arguments, quote = TRUE)
    }
    x <- expect_offset_ends(fitter, cases[[case]][[1L]], tolerance = 1e-3)
    expect_s3_class(x$model, names(cases)[[case]])
    expect_derivatives(x$model)
  }
})

test_that("a glmmTMB fit has the ends of its own profile, on the scales that it prints", {
  skip_on_cran()
  quietly(skip_if_not_installed("glmmTMB"))
  fit <- tmb_fit(time ~ z + (1 | g), family = Gamma("log"))
  x <- profile_lik(fit, list("(Intercept)", "z", ~ log(g) / 2))
  expect_close(confint(x), quietly(confint(fit, method = "profile")), 2e-3)
  expect_close(coef(x)[["dispersion"]], sigma(fit)^2, 1e-4)
  linear <- tmb_fit(y ~ z + (1 | g), REML = TRUE)
  expect_close(ends_for(linear), ends_for(lme4::lmer(y ~ z + (1 | g), d)))
})

test_that("TMB's likelihood and ours agree, also on the bounds of a covariance matrix", {
  skip_on_cran()
  quietly(skip_if_not_installed("glmmTMB"))
  fit <- tmb_fit(count ~ x + (z + o | g) + (1 | h), family = poisson)
  models <- list(as_lik_model(fit), glmmtmb_model(fit, glmmtmb_parts(fit)))
  inside <- c(0.8, 0.5, 0.4, 0.3, -0.2, 0.6, 0.2, 0.5, 0.4)
  bounds <- list(c(), c(`1` = 0), c(`4` = pi / 2), c(`6` = -1), c(`7` = 0))
  for (bound in bounds) {
    p <- replace(inside, as.integer(names(bound)), bound)
    both <- lapply(models, function(model) {
      likelihood <- likelihood_of(model)
      list(likelihood$loglik(p), likelihood$gradient(p))
    })
    expect_lt(abs(both[[1L]][[1L]] - both[[2L]][[1L]]), 1e-4)
    expect_equal(both[[1L]][[2L]], both[[2L]][[2L]], tolerance = 0.005)
  }
})

test_that("counts without extra scatter give the Poisson's ends, by TMB's likelihood too", {
  skip_on_cran()
  quietly(skip_if_not_installed("glmmTMB"))
  d$even <- 2L + d$w
  poisson <- ends_for(glm(even ~ z, poisson, d), "z")
  for (family in c(glmmTMB::nbinom1, glmmTMB::nbinom2)) {
    expect_close(ends_for(tmb_fit(even ~ z, family = family, data = d), "z"), poisson, 1e-4)
  }
})

test_that("what is not covered in a glmmTMB fit is refused by name", {
  skip_on_cran()
  quietly(skip_if_not_installed("glmmTMB"))
  expect_feature_refused(tmb_fit(y ~ toep(0 + f | g)), "toep")
  expect_feature_refused(tmb_fit(count ~ (1 | g), family = poisson, REML = TRUE), "REML")
  expect_feature_refused(tmb_fit(y ~ (1 | g), map = list(theta = factor(NA))), "map")
})

test_that("an end lies on the better of two optima in the variance", {
  quietly(skip_if_not_installed("glmmTMB"))
  # Six of these ten groups have only successes.
  withr::local_seed(408)
  rows <- data.frame(g = sample(10L, 60L, TRUE), h = sample(4L, 60L, TRUE), x = rnorm(60L))
  rows$z <- rbinom(60L, 1L, 0.5)
  effects <- rnorm(40L)[rows$g + 1L]
  rows$o <- log(runif(60L, 0.1, 5))
  rows$y <- rbinom(60L, 3L, -expm1(-exp(1.4 * effects + rows$x + 0.5 + rows$o)))
  fit <- glmmTMB::glmmTMB(cbind(y, 3 - y) ~ x + offset(o) + (1 | g), rows, binomial("cloglog"))
  end <- tidy(profile_lik(fit, "x"))$conf.high
  held <- function(log_sd) {
    nlminb(c(3.2, log_sd), function(free) fit$obj$fn(c(free[[1L]], end, free[[2L]])))$objective
  }
  deviance <- 2 * (min(vapply(c(0.5, 1.15), held, 0)) - fit$fit$objective)
  expect_equal(deviance, qchisq(0.95, 1), tolerance = 1e-3)
})

test_that("the pole that extra zeros give Laplace's approximation is not taken for a maximum", {
  skip_if_not_installed("glmmTMB")
  withr::local_seed(3)
  counts <- data.frame(g = gl(10, sample(c(4, 6, 10), 1L)))
  counts$x <- rnorm(40)
  counts$y <- rpois(40, exp(0.7 + 0.3 * counts$x + rnorm(10)[counts$g])) * rbinom(40, 1, 0.7)
  fit <- glmmTMB::glmmTMB(y ~ x + (1 | g), counts, poisson, ziformula = ~1)
  x <- profile_lik(fit, c("x", "(Intercept)"))
  expect_close(glance(x)$logLik, c(logLik(fit)), 1e-7)
  for (end in confint(x)["x", ]) {
    held <- glmmTMB::glmmTMB(y ~ offset(end * x) + (1 | g), counts, poisson, ziformula = ~1)
    expect_close(2 * c(logLik(fit) - logLik(held)), qchisq(0.95, 1), 1e-4)
  }
  expect_identical(with(profile_checks(x), term[check == "ends" & !ok]), "(Intercept)")
})
