rate_fit <- function(events, years) {
  rate <- sum(events) / sum(years)
  loglik <- structure(sum(dpois(events, rate * years, log = TRUE)), df = 1, nobs = length(events))
  list(rate = rate, loglik = loglik, data = data.frame(events, years))
}
fit <- rate_fit(c(2, 0, 3), c(10, 4, 12))

.S3method("as_lik_model", "rate_by_function", function(object, ...) {
  as_lik_model(
    function(p, data) sum(dpois(data$events, p[["rate"]] * data$years, log = TRUE)),
    start = c(rate = object$rate), lower = 0, data = object$data, loglik = object$loglik,
    concave = TRUE
  )
})
.S3method("as_lik_model", "rate_by_formula", function(object, ...) {
  as_lik_model(
    list(events ~ dpois(rate * years)),
    start = c(rate = object$rate), lower = 0, data = object$data, loglik = object$loglik
  )
})
.S3method("as_lik_model", "wrapper", function(object, ...) as_lik_model(object$fit))
.S3method("as_lik_model", "mistaken", function(object, ...) object$loglik)

test_that("a method of another package is profiled, within the user's bounds", {
  excess <- function(rate) 2 * (5 * log(5 / 26 / rate) + 26 * rate - 5) - qchisq(0.95, 1)
  ends <- c(root_of(excess, 0.01, 0.19), root_of(excess, 0.2, 1))
  for (class in c("rate_by_function", "rate_by_formula")) {
    classed <- structure(fit, class = class)
    x <- profile_lik(classed, lower = 0.1, upper = 0.3)
    expect_set(x, c(0.1, 0.3), "bb")
    expect_close(BIC(x), log(3) - 2 * fit$loglik)
    expect_close(ends_for(classed), ends)
    classed$data$events[[1L]] <- 4
    expect_refusal(profile_lik(classed), "stale_fit", "data have changed")
  }
})

test_that("a method may hand on a fit, and must return a model", {
  line <- lm(mpg ~ wt, mtcars)
  wrapped <- structure(list(fit = line), class = "wrapper")
  held <- c(`(Intercept)` = 35)
  expect_close(
    ends_for(wrapped, lower = held, upper = held), confint(lm(mpg - 35 ~ 0 + wt, mtcars))
  )
  expect_output(print(as_lik_model(wrapped)), "`wt`")
  expect_refusal(profile_lik(structure(fit, class = "mistaken")), "argument", "must return")
  expect_refusal(as_lik_model(line, lower = 0), "argument", "lower")
  expect_refusal(as_lik_model(function(p) 0), "start", "`start` is needed")
  expect_refusal(as_lik_model(function(p) 0, c(a = 1), loglik = "high"), "argument", "loglik")
})

test_that("the result of each kind of fit makes new fits in another process", {
  skip_on_cran()
  needed <- c("callr", "survival", "MASS", "nnet", "lme4", "glmmTMB", "maxLik", "fitdistrplus")
  for (package in needed) {
    quietly(skip_if_not_installed(package))
  }
  fits <- local({
    d <- messy_records()
    bent <- function(x, power) x^power
    quietly(list(
      structure(fit, class = "rate_by_function"), lme4::lmer(y ~ x + (1 | g), d),
      lme4::glmer(count ~ x + (1 | g), d, poisson), MASS::polr(grade ~ x, d),
      glmmTMB::glmmTMB(count ~ x + (1 | g), d, glmmTMB::nbinom1), MASS::glm.nb(count ~ x, d),
      survival::coxph(survival::Surv(time, dead) ~ x, d), nnet::multinom(f ~ x, d, trace = FALSE),
      nlme::gls(y ~ z, d, nlme::corAR1(form = ~ 1 | g)), fitdistrplus::fitdist(d$y, "logis"),
      as_lik_model(nlme::nlme(y ~ a + b * z^2, d, a + b ~ 1, a ~ 1 | g, start = c(0, 1))),
      maxLik::maxLik(function(p) dexp(d$time, bent(p, 2), log = TRUE), start = c(root = 0.2))
    ))
  })
  results <- lapply(fits, function(fit) profile_lik(fit, control = ends_only))
  more_work <- function(results) {
    lapply(results, function(x) {
      last <- as.name(utils::tail(proflik::tidy(x)$term, 1L))
      stats::confint(stats::update(x, eval(bquote(~ 2 * .(last))), level = 0.8))
    })
  }
  elsewhere <- callr::r(more_work, list(results))
  expect_close(elsewhere, more_work(results))
})
