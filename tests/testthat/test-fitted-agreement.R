quick <- profile_control(points = 0)

expect_same_maximum <- function(fit, term = estimated_in(as_lik_model(fit))[[1L]]) {
  text <- printed(quietly(profile_lik(fit, term, control = quick)))
  testthat::expect_false(grepl("not the fit's", text, fixed = TRUE))
}

# print() gives the log-likelihood and the estimate of `term`, of the `best` fit and of `fit`.
expect_both_maxima <- function(fit, best, term, estimates = coef) {
  text <- printed(profile_lik(fit, term, control = quick))
  pair <- function(pattern) as.double(regmatches(text, regexec(pattern, text))[[1L]][-1L])
  heights <- pair("not the fit's.* reaches (\\S+) against the fit's (\\S+),")
  expect_close(heights, c(logLik(best), logLik(fit)), 1e-5)
  values <- pair(paste(term, "= (\\S+) against ([-0-9.]*[0-9])"))
  expect_close(values, c(estimates(best)[[term]], estimates(fit)[[term]]), 1e-3)
}

test_that("print gives both maxima when a fit has stopped early", {
  gearbox <- function(...) quietly(glm(am ~ wt, binomial, mtcars, ...))
  expect_both_maxima(gearbox(maxit = 1), gearbox(), "wt")
  enzyme <- function(...) {
    quietly(nls(rate ~ Vm * conc / (K + conc), treated, c(Vm = 150, K = 0.2), ...))
  }
  expect_both_maxima(enzyme(control = list(maxiter = 1, warnOnly = TRUE)), enzyme(), "K")
  skip_if_not_installed("lme4")
  sleep <- function(...) {
    control <- lme4::lmerControl(optCtrl = list(...))
    quietly(lme4::lmer(Reaction ~ Days + (1 | Subject), lme4::sleepstudy, control = control))
  }
  variances <- function(fit) unlist(lme4::VarCorr(fit))
  expect_both_maxima(sleep(maxeval = 1), sleep(), "Subject", variances)
})

test_that("print gives both maxima for a fit at a lower optimum or outside the user's bounds", {
  y <- c(-6.1, -5.8, 5.7, 6, 6.2, 6.4)
  minus <- function(centre = 0) -sum(dcauchy(y, centre, log = TRUE))
  from <- function(centre) stats4::mle(minus, list(centre = centre), method = "BFGS")
  text <- printed(profile_lik(from(-6), lower = -10, upper = 10))
  heights <- round(-c(from(6)@min, from(-6)@min), 5L)
  expect_match(text, paste("reaches", heights[[1L]], "against the fit's", heights[[2L]]))
  held <- profile_lik(lm(dist ~ speed, cars), "speed", upper = c(speed = 3))
  expect_match(printed(held), "speed = 3 against 3.932.*bounds exclude")
})

test_that("converged fits, fits on a boundary and separated data raise no alarm", {
  for (seed in 1:3) {
    d <- messy_records(seed = seed)
    expect_same_maximum(lm(y ~ x + z + twice, d, weights = w - 1))
    expect_same_maximum(glm(y ~ x, gaussian, d, weights = w - 1))
    expect_same_maximum(glm(count ~ x, quasipoisson, d))
    expect_same_maximum(glm(time ~ x, Gamma("log"), d))
    expect_same_maximum(quietly(glm(z > 0.5 ~ z + x, binomial, d)), "x")
    expect_same_maximum(quietly(MASS::glm.nb(dead ~ x, d)))
    expect_same_maximum(MASS::polr(grade ~ x, d))
    expect_same_maximum(nlme::lme(z ~ 1, d, ~ 1 | h))
  }
  expect_same_maximum(nnet::multinom(factor(gear) ~ wt + hp + am, mtcars, trace = FALSE))
})

test_that("a glm's own `method` is taken if it maximises the likelihood, and refused if not", {
  ridge <- function(penalty) {
    function(x, y, family, ...) {
      fit <- glm.fit(x, y, family = family, ...)
      for (step in 1:30) {
        mean <- drop(plogis(x %*% fit$coefficients))
        slopes <- crossprod(x, y - mean) - penalty * fit$coefficients
        bends <- crossprod(x, x * mean * (1 - mean)) + diag(penalty, ncol(x))
        fit$coefficients <- fit$coefficients + drop(solve(bends, slopes))
      }
      fit$linear.predictors <- drop(x %*% fit$coefficients)
      fit$deviance <- sum(family$dev.resids(y, mean, 1))
      replace(fit, "aic", fit$deviance + 2 * ncol(x))
    }
  }
  d <- messy_records()
  fit <- function(method) glm(dead ~ x, binomial, d, method = method)
  expect_close(ends_for(fit(ridge(0))), ends_for(fit("glm.fit")))
  for (penalty in c(0.1, 10)) expect_feature_refused(fit(ridge(penalty)), "`method`.*penalty")
  wrapped <- function(...) glm.fit(...)
  expect_same_maximum(quietly(glm(z > 0.5 ~ z, binomial, d, method = wrapped)))
})

test_that("coefficients that are not those of the fit's likelihood are refused", {
  fit <- lm(dist ~ speed, cars)
  fit$coefficients[[2L]] <- 3.5
  expect_refusal(profile_lik(fit), "stale_fit", "not least squares")
  fit <- nlme::lme(distance ~ age, nlme::Orthodont, ~ 1 | Subject)
  fit$coefficients$fixed[["age"]] <- 0.6
  expect_refusal(profile_lik(fit), "stale_fit", "penalty")
})

test_that("a bound that only the optimiser knew is refused", {
  minus <- function(mean = 50) -sum(dnorm(cars$dist, mean, 25, log = TRUE))
  within <- function(least) {
    function(par, fn, ...) optim(par, fn, method = "L-BFGS-B", lower = least, hessian = TRUE)
  }
  expect_feature_refused(stats4::mle(minus, optim = within(48)), "`optim`.*bound")
  expect_same_maximum(stats4::mle(minus, optim = within(0)))
  bounded <- quietly(MASS::polr(Sat ~ Infl, MASS::housing, Freq, upper = c(0.3, 9, 9, 9)))
  expect_feature_refused(bounded, "`upper`")
  skip_if_not_installed("lme4")
  held <- lme4::lmer(
    Reaction ~ Days + (1 | Subject), lme4::sleepstudy,
    start = 0.3, control = lme4::lmerControl(optimizer = NULL)
  )
  expect_feature_refused(held, "`optimizer`")
})

test_that("a glmmTMB fit's map and bounds count, whether or not its call shows them", {
  quietly(skip_if_not_installed("glmmTMB"))
  d <- messy_records()
  fit <- function(...) glmmTMB::glmmTMB(count ~ z + (1 | g), d, poisson, ...)
  mapped <- fit(map = list(theta = factor(NA)))
  mapped$call$map <- NULL
  expect_feature_refused(mapped, "map")
  none <- NULL
  expect_close(ends_for(fit(map = none), "z"), ends_for(fit(), "z"))
  control <- glmmTMB::glmmTMBControl(optArgs = list(upper = c(9, 0, 9)))
  expect_feature_refused(quietly(fit(control = control)), "`control`.*bound")
})

test_that("the bounds of rma and nls are those that the fit used", {
  none <- -Inf
  free <- nls(rate ~ SSmicmen(conc, Vm, K), treated, lower = none)
  expect_close(ends_for(free), ends_for(nls(rate ~ SSmicmen(conc, Vm, K), treated)))
  skip_if_not_installed("metafor")
  d <- messy_records(20L)
  fit <- function(least) metafor::rma(y, z + 0.1, data = d, control = list(tau2.min = least))
  least <- 0.9 * fit(0)$tau2
  expect_close(ends_for(fit(least), "tau2"), c(least, ends_for(fit(0), "tau2")[[2L]]))
  expect_feature_refused(fit(-0.05), "tau2.min")
})

test_that("a class that extends a covered one is refused with the cause", {
  fit <- glm(am ~ wt, binomial, mtcars)
  class(fit) <- c("brglmFit", class(fit))
  expect_feature_refused(fit, "\"brglmFit\" extends \"glm\".*penalty")
})

test_that("a grouping that lme is given twice has uncorrelated effects", {
  d <- as.data.frame(nlme::Orthodont)
  fit <- function(random) nlme::lme(distance ~ age, d, random)
  twice <- fit(list(Subject = ~1, Subject = ~ 0 + age))
  expect_close(ends_for(twice), ends_for(fit(list(Subject = nlme::pdDiag(~age)))))
})

# An lme4 fit whose random terms were changed by `change`.
modular_fit <- function(formula, data, change) {
  parts <- lme4::lFormula(formula, data, REML = FALSE)
  parts$reTrms <- change(parts$reTrms)
  deviance <- do.call(lme4::mkLmerDevfun, parts)
  found <- quietly(lme4::optimizeLmer(deviance))
  lme4::mkMerMod(environment(deviance), found, parts$reTrms, parts$fr, call("lmer", formula))
}

test_that("a kinship in lme4's Z gives the sets of the dense likelihood", {
  skip_if_not_installed("lme4")
  kinship <- kronecker(diag(10), (diag(4) + 1) / 2)
  root <- Matrix::Matrix(chol(kinship), sparse = TRUE)
  in_z <- function(terms) replace(terms, "Zt", list(root %*% terms$Zt))
  for (spread in 0:1) {
    withr::local_seed(2)
    d <- data.frame(id = factor(sample(rep(1:40, 3L))), x = rnorm(120L), noise = rnorm(120L))
    d$y <- d$noise - 0.5 * ave(d$noise, d$id) + spread * drop(rnorm(40L) %*% chol(kinship))[d$id]
    fit <- modular_fit(y ~ 1 + (1 | id), d, in_z)
    refit <- function(variance) {
      optimize(maximum = TRUE, interval = c(0.1, 3), tol = 1e-9, function(residual) {
        white <- t(chol(variance * kinship[d$id, d$id] + diag(residual, 120L)))
        left <- lm.fit(forwardsolve(white, matrix(1, 120L)), forwardsolve(white, d$y))$residuals
        sum(dnorm(left, log = TRUE) - log(diag(white)))
      })$objective
    }
    x <- profile_lik(fit, "id", control = quick)
    expect_close(2 * (logLik(fit) - refit(confint(x)[[2L]])), qchisq(0.95, 1), 1e-4)
    expect_equal(unname(fitted(x)), unname(fitted(fit)), tolerance = 1e-3)
  }
  expect_feature_refused(modular_fit(y ~ 1 + (0 + x | id), d, in_z), "kinship")
  in_root <- function(terms) {
    terms$Lambdat <- methods::as(root, "generalMatrix")
    replace(terms, "Lind", list(rep(1L, length(terms$Lambdat@x))))
  }
  expect_feature_refused(modular_fit(y ~ 1 + (1 | id), d, in_root), "kinship")
  parts <- lme4::glFormula(y > 0 ~ 1 + (1 | id), d, binomial)
  parts$reTrms <- in_z(parts$reTrms)
  deviance <- lme4::updateGlmerDevfun(do.call(lme4::mkGlmerDevfun, parts), parts$reTrms)
  found <- quietly(lme4::optimizeGlmer(deviance, stage = 2))
  binary <- lme4::mkMerMod(environment(deviance), found, parts$reTrms, parts$fr, quote(glmer()))
  expect_feature_refused(binary, "kinship")
})

test_that("lme4's autoscale changes no set, or is refused where lme4 does not undo it", {
  skip_if_not_installed("lme4")
  skip_if_not("autoscale" %in% names(formals(lme4::lmerControl)))
  d <- messy_records()
  linear <- function(formula, autoscale, ...) {
    quietly(lme4::lmer(formula, d, control = lme4::lmerControl(autoscale = autoscale), ...))
  }
  for (reml in c(TRUE, FALSE)) {
    fits <- lapply(c(TRUE, FALSE), linear, formula = y ~ x + z + f + (1 | g), REML = reml)
    expect_close(ends_for(fits[[1L]]), ends_for(fits[[2L]]))
    expect_same_maximum(fits[[1L]])
  }
  counts <- lapply(c(TRUE, FALSE), function(autoscale) {
    control <- lme4::glmerControl(autoscale = autoscale)
    lme4::glmer(count ~ x + z + (1 | g), d, poisson, control = control)
  })
  expect_close(ends_for(counts[[1L]], "z"), ends_for(counts[[2L]], "z"), 1e-4)
  expect_feature_refused(linear(y ~ 0 + x + z + (1 | g), TRUE), "autoscale")
  expect_feature_refused(linear(y ~ x + z + twice + (1 | g), TRUE), "autoscale")
})

test_that("data that are read again have the fitted levels and types, or are refused", {
  for (package in c("MASS", "nnet", "survival")) skip_if_not_installed(package)
  original <- d <- na.omit(messy_records())
  fits <- list(
    glm(dead ~ z + f, binomial, d, model = FALSE),
    MASS::glm.nb(count ~ z + f, d, subset = f != "a", model = FALSE),
    nnet::multinom(dead ~ z + f, d, trace = FALSE),
    survival::coxph(survival::Surv(time, dead) ~ z + f, d)
  )
  for (fit in fits) {
    d <- original
    expected <- confint(profile_lik(fit, control = ends_only))
    d <- transform(original, f = relevel(f, "c"))
    expect_equal(confint(profile_lik(fit, control = ends_only)), expected)
    changes <- list(
      list(f = NULL), list(f = original$g), list(z = as.character(original$z)),
      list(f = factor(original$f, labels = c("a", "c", "b")))
    )
    for (change in changes) {
      d <- utils::modifyList(original, change)
      expect_error(profile_lik(fit), class = "proflik_error_stale_fit")
    }
  }
  d <- original
  fit <- nlme::gls(y ~ z + f, d)
  d$f <- d$g
  expect_error(profile_lik(fit), class = "proflik_error_stale_fit")
})

test_that("rows of weight 0 are not observations of a glm.nb fit", {
  skip_if_not_installed("MASS")
  d <- messy_records()
  expect_equal(nobs(profile_lik(MASS::glm.nb(count ~ z, d, weights = w - 1), "z")), sum(d$w > 1))
})
