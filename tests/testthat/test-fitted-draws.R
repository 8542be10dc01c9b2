# Data that fitted models draw for the bootstrap. At the parameters that made them, their score has
# mean 0, and the variance that their information gives.

expect_true_draws <- function(fit, draws = 300L) {
  withr::local_seed(1)
  model <- as_lik_model(fit)
  drawn <- replicate(draws, likelihood_of(resample(model, model$start)), FALSE)
  scores <- vapply(drawn, function(one) one$gradient(model$start), model$start)
  information <- rowMeans(vapply(
    drawn,
    function(one) diag(one$information(model$start)),
    model$start
  ))
  testthat::expect_lt(max(abs(rowMeans(scores)) / sqrt(information / draws)), 4)
  testthat::expect_lt(max(abs(log(apply(scores, 1L, stats::var) / information))), 0.4)
}

test_that("models of counts and categories draw from their own laws", {
  for (package in c("MASS", "nnet", "ordinal", "pscl")) {
    skip_if_not_installed(package)
  }
  housing <- MASS::housing
  expect_true_draws(MASS::glm.nb(Days ~ Sex + Eth, MASS::quine))
  expect_true_draws(pscl::zeroinfl(
    art ~ fem | ment, pscl::bioChemists, dist = "negbin", link = "probit"
  ))
  expect_true_draws(nnet::multinom(Sat ~ Infl, housing, Freq, trace = FALSE))
  expect_true_draws(MASS::polr(Sat ~ Infl + Cont, housing, Freq, method = "cloglog"))
  expect_true_draws(ordinal::clm(Sat ~ Infl, ~Type, ~Cont, housing, Freq, link = "loglog"))
  expect_true_draws(ordinal::clm(rating ~ temp, data = ordinal::wine, threshold = "equidistant"))
})

test_that("survival times are drawn with the censoring that the data had", {
  skip_if_not_installed("survival")
  lung <- survival::lung
  fit <- survival::survreg(survival::Surv(time, status) ~ sex, lung)
  expect_true_draws(fit)
  model <- as_lik_model(fit)
  events <- withr::with_seed(1, replicate(100L, mean(resample(model, model$start)$response$exact)))
  expect_close(mean(events), mean(lung$status == 2), 0.05)
  tobit <- survival::Surv(durable, durable > 0, type = "left") ~ age
  model <- as_lik_model(survival::survreg(tobit, survival::tobin, dist = "gaussian"))
  drawn <- withr::with_seed(1, resample(model, model$start))$response
  expect_true(all(ifelse(drawn$exact, drawn$lower > 0, drawn$upper == 0)))
})

test_that("they calibrate, or say why they cannot", {
  for (package in c("MASS", "survival")) {
    skip_if_not_installed(package)
  }
  x <- profile_lik(MASS::polr(Sat ~ Cont, MASS::housing, Freq), "ContHigh")
  expect_equal(ends_of(withr::with_seed(1, profile_calibrate(x, 300))), ends_of(x), tolerance = 0.2)
  weighted <- quietly(MASS::polr(Sat ~ Cont, MASS::housing, Freq / 7))
  expect_refusal(
    profile_calibrate(profile_lik(weighted), 100),
    "argument", "weights are not counts"
  )
  visits <- survival::survreg(survival::Surv(1:6, c(3, 3, 5, 9, 6, 8), type = "interval2") ~ 1)
  expect_refusal(profile_calibrate(profile_lik(visits), 100), "argument", "censored to an interval")
})

test_that("a fit that cannot be simulated is refused by its class", {
  for (package in c("lme4", "nlme", "survival", "metafor")) quietly(skip_if_not_installed(package))
  fits <- list(
    glmer = lme4::glmer(cbind(incidence, size - incidence) ~ (1 | herd), lme4::cbpp, binomial),
    gls = nlme::gls(breaks ~ wool, warpbreaks),
    coxph = survival::coxph(survival::Surv(time, status) ~ sex, survival::lung),
    rma = metafor::rma(c(0.1, 0.5, 0.3, 0.9), c(0.1, 0.1, 0.2, 0.1))
  )
  for (name in names(fits)) {
    x <- profile_lik(fits[[name]], control = ends_only)
    message <- paste0("`", name, "[(][)]`.* cannot be simulated")
    expect_refusal(profile_calibrate(x), "argument", message)
    expect_refusal(profile_calibrate(x, simulate = function(p, data) data), "argument", message)
  }
})
