heights <- c(4.1, 5.3, 3.8, 6.0, 5.1, 4.4, 5.6)
minus_loglik <- function(mu = 5, sigma = 1) -sum(dnorm(heights, mu, sigma, log = TRUE))

# The chi-square interval for a normal mean, with the standard deviation fitted or known.
mean_interval <- function(sigma = NULL, y = heights) {
  cutoff <- qchisq(0.95, 1) / length(y)
  variance <- if (is.null(sigma)) mean((y - mean(y))^2) * expm1(cutoff) else sigma^2 * cutoff
  mean(y) + c(-1, 1) * sqrt(variance)
}

test_that("an mle fit keeps its bounds and its fixed parameters", {
  fit <- stats4::mle(minus_loglik, lower = c(-Inf, 0.01), nobs = 7L)
  x <- profile_lik(fit, "mu")
  expect_close(confint(x), mean_interval())
  expect_equal(nobs(x), 7)
  bounded <- stats4::mle(minus_loglik, lower = list(sigma = 0.01, mu = 4.5))
  expect_close(ends_for(bounded, "mu"), c(4.5, mean_interval()[[2]]))
  fixed <- stats4::mle(minus_loglik, fixed = list(sigma = 2))
  expect_close(ends_for(fixed, ~ mu / sigma, lower = 0), mean_interval(2) / 2)
})

test_that("an mle fit may have a vector argument", {
  fit <- stats4::mle(function(b = c(5, 0)) minus_loglik(b[1], exp(b[2])))
  expect_close(ends_for(fit, "b1"), mean_interval())
})

test_that("bounds that an mle fit no longer has are asked for", {
  fit <- (function(least) stats4::mle(minus_loglik, lower = least))(c(0, 0.01))
  expect_error(profile_lik(fit), "lower = least", class = "proflik_error_argument")
  expect_close(ends_for(fit, "mu", lower = c(0, 0.01)), mean_interval())
})

test_that("an mle2 fit keeps its data, fixed parameters and bounds in any order", {
  skip_if_not_installed("bbmle")
  with_data <- function(mu, sigma, y) -sum(dnorm(y, mu, sigma, log = TRUE))
  fit <- function(...) bbmle::mle2(with_data, data = list(y = heights), method = "L-BFGS-B", ...)
  bounded <- fit(start = list(sigma = 1, mu = 5), lower = c(sigma = 0.01, mu = 4.5))
  expect_close(ends_for(bounded, "mu"), c(4.5, mean_interval()[[2]]))
  expect_close(ends_for(fit(start = list(mu = 5), fixed = list(sigma = 2)), "mu"), mean_interval(2))
})

test_that("an mle2 fit may take one vector with parnames", {
  skip_if_not_installed("bbmle")
  of_vector <- function(p) minus_loglik(p[[2]], exp(p[[1]]))
  bbmle::parnames(of_vector) <- c("log_sigma", "mu")
  expect_close(ends_for(bbmle::mle2(of_vector, c(log_sigma = 0, mu = 5)), "mu"), mean_interval())
  fixed <- bbmle::mle2(of_vector, c(mu = 5), fixed = c(log_sigma = log(2)))
  expect_close(ends_for(fixed, "mu"), mean_interval(2))
})

test_that("an mle2 formula with submodels gives the glm's intervals", {
  skip_if_not_installed("bbmle")
  fit <- bbmle::mle2(
    breaks ~ dpois(exp(eta)), list(eta = 3),
    parameters = list(eta ~ wool), data = warpbreaks
  )
  expect_close(ends_for(fit), ends_for(glm(breaks ~ wool, poisson, warpbreaks)))
})

test_that("a TMB object is profiled with its random effects integrated out, and left unchanged", {
  skip_if_not_installed("TMB")
  library <- TMB::dynlib(file.path(system.file("examples", package = "TMB"), "simple"))
  skip_if_not(file.exists(library), "TMB's example is not compiled")
  dyn.load(library)
  design <- function(formula) {
    methods::as(Matrix::sparse.model.matrix(formula, sleep), "TsparseMatrix")
  }
  object <- TMB::MakeADFun(
    list(x = sleep$extra, B = design(~ 0 + ID), A = design(~group)),
    list(u = numeric(10), beta = c(0, 0), logsdu = 0, logsd0 = 0),
    random = "u", DLL = "simple", silent = TRUE
  )
  nlminb(object$par, object$fn, object$gr)
  before <- object$env$last.par
  x <- profile_lik(object, "beta2", control = profile_control(starts = 1, points = 0))
  # In a paired design, the contrast depends only on the differences within pairs.
  paired <- mean_interval(y = diff(sleep$extra, lag = 10))
  expect_close(confint(x), paired, 1e-4)
  expect_identical(object$env$last.par, before)
  restored <- unserialize(serialize(x, NULL))
  expect_close(profile_at(restored, paired, "beta2")$p.value, c(0.05, 0.05), 1e-3)
})
