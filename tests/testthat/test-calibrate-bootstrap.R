test_that("a normal mean gets Student's interval, from a function or a fit", {
  student <- t.test(five_values)
  x <- calibrated(normal_mean(), 2000, draw_normal)
  expect_ends_near(x, student$conf.int, 0.07)
  expect_identical(tidy(x)$calibration, "bootstrap")
  expect_lt(abs(profile_at(x, 0)$p.value - student$p.value), 0.014)
  expect_ends_near(calibrated(profile_lik(lm(five_values ~ 1)), 2000), student$conf.int, 0.07)
})

test_that("a bounded mean and Poisson counts get the sets of Feldman and Cousins", {
  loglik <- function(p, data) dnorm(data, p[["mu"]], log = TRUE)
  x <- profile_lik(loglik, start = c(mu = 1), lower = 0, data = 1.8)
  bounded <- calibrated(x, 3000, function(p, data) rnorm(1L, p[["mu"]]))
  # Near 0 the test is one-sided, so 0 is excluded although the chi-square set holds it.
  expect_identical(tidy(x)$conf.low, 0)
  expect_ends_near(bounded, 1.8 + c(-qnorm(0.95), qnorm(0.975)), 0.06)

  # The exact inversion, by summing the probabilities of the counts with a greater deviance.
  tail <- function(mean, count) {
    deviance <- function(k) dpois(k, k, log = TRUE) - dpois(k, mean, log = TRUE)
    sum(dpois(0:60, mean)[deviance(0:60) >= deviance(count)])
  }
  means <- seq(0.01, 12, by = 0.01)
  loglik <- function(p, data) dpois(data, p[["mean"]], log = TRUE)
  for (count in c(0, 3)) {
    x <- profile_lik(loglik, start = c(mean = 1), lower = 0, data = count)
    ends <- confint(calibrated(x, 2000, function(p, data) rpois(1L, p[["mean"]])))
    # The simulated tail is within 3 standard errors, 0.015, of the true one.
    last_above <- function(size) max(means[vapply(means, tail, 0, count) > size])
    expect_gt(max(ends), last_above(0.065))
    expect_lt(max(ends), last_above(0.035))
  }
})

test_that("glm and nls fits are calibrated near their large-sample sets", {
  fits <- list(
    glm(breaks ~ wool, poisson, warpbreaks),
    nls(rate ~ Vm * conc / (K + conc), Puromycin, start = c(Vm = 200, K = 0.05))
  )
  for (fit in fits) {
    x <- profile_lik(fit, names(coef(fit))[[1L]])
    expect_ends_near(calibrated(x, 400), c(confint(x)), diff(c(confint(x))) / 20)
  }
})

test_that("draws whose maximum is at infinity are not lost", {
  fit <- nls(demand ~ A * (1 - exp(-k * Time)), BOD, start = c(A = 20, k = 0.5))
  x <- profile_lik(fit, ~ A * k, control = profile_control(starts = 1))
  expect_lte(calibrated(x, 100)$reference$failed, 1)
})

test_that("with the estimate on a plateau, each end still gets draws close to it", {
  demand <- c(16.03, 13.91, 10.93, 17.85, 15.36, 19.76)
  fitted <- function(p) -p[[1L]] * expm1(-p[[2L]] * BOD$Time)
  loglik <- function(p, data) -3 * log(sum((data - fitted(p))^2))
  draw <- function(p, data) rnorm(6L, fitted(p), sqrt(mean((data - fitted(p))^2)))
  x <- profile_lik(loglik, ~ A * k, c(A = 19, k = 0.53), 0, data = demand, control = ends_only)
  result <- expect_no_warning(calibrated(x, 199, draw))
  knots <- result$reference$curves[[1L]]$cutoffs[[1L]]$value
  expect_gt(min(knots, confint(result)), 0)
  expect_lt(min(abs(knots / confint(result)[[1L]] - 1)), 0.3)
  expect_equal(simulated_cutoff(numeric(199), 0.95)[["atom"]], 0)
})

test_that("the bootstrap of h2 agrees with the exact method, and terms may mix methods", {
  herd <- small_herd(90, litter = 6)
  quantity <- list("h2", share = ~ genetic / (genetic + residual))
  x <- pedigree_profile(y ~ sex, herd$records, herd$pedigree, quantity = quantity)
  sets <- tidy(calibrated(x, 2000))
  expect_identical(sets$calibration, c("exact", "bootstrap"))
  expect_lte(abs(diff(sets$conf.low)), 4 * sqrt(sum(sets$low.mcse^2)))
  expect_lte(abs(diff(sets$conf.high)), 4 * sqrt(sum(sets$high.mcse^2)))
})

test_that("simulated responses have the model's covariance", {
  herd <- small_herd(12, generations = 4, groups = 3)
  records <- transform(herd$records[c(3:12, 9:12), ], pen = rep_len(1:3, 14L), y = sin(1:14))
  singular <- `dimnames<-`(tcrossprod(cbind(cos(1:12), 1:12 %% 2)), list(1:12, 1:12))
  banded <- Matrix::Matrix(toeplitz(c(1, 0.4, numeric(10))), sparse = TRUE)
  dimnames(banded) <- dimnames(singular)
  matrices <- list(singular = singular, banded = banded)
  input <- mixed_input(
    y ~ (1 | pen), records, list(pedigree = herd$pedigree, K = matrices, id = "id")
  )
  sampler <- list(model = mixed_model(input, "REML"), control = profile_control())
  alone <- function(index) seeded_records(sampler, diag(5L)[, index], 1:10000)
  effects <- withr::with_preserve_seed(lapply(1:5, alone))
  id <- as.character(records$id)
  expected <- list(
    genetic = relationship_matrix(herd$pedigree)[id, id], singular = singular[id, id],
    banded = as.matrix(banded)[id, id], pen = outer(records$pen, records$pen, "=="),
    residual = diag(14)
  )
  for (i in seq_along(effects)) {
    expect_lt(max(abs(tcrossprod(effects[[i]]) / 10000 - expected[[input$components[[i]]]])), 0.09)
  }
})

test_that("a genetic correlation and a model with several components are calibrated", {
  variances <- list(genetic = diag(2) + 1, residual = diag(2), pen = diag(2) / 2)
  herd <- small_herd(150, variances = variances, litter = 6)
  herd$records$y2[1:15] <- NA
  plain <- list(
    pedigree_correlation(cbind(y1, y2) ~ 1, herd$records, herd$pedigree),
    pedigree_profile(y1 ~ (1 | pen), herd$records, herd$pedigree, quantity = "h2")
  )
  for (x in plain) {
    result <- calibrated(x, 100)
    expect_lt(max(abs(confint(result) - confint(x))), 0.25 * diff(c(confint(x))))
    expect_lte(result$reference$failed, 3)
  }
})

test_that("failed refits are counted and reported", {
  spoilt <- 0L
  counter <- environment()
  sometimes <- function(p, data) {
    if (runif(1L) > 0.1) {
      return(draw_normal(p, data))
    }
    counter$spoilt <- counter$spoilt + 1L
    NaN
  }
  expect_warning(x <- calibrated(normal_mean(), 200, sometimes), class = "proflik_warning_refits")
  expect_gt(spoilt, 0L)
  expect_equal(x$reference$failed, spoilt)
  expect_match(printed(x), paste(spoilt, "of [0-9]+ bootstrap refits failed"))
  expect_refusal(calibrated(normal_mean(), 100, function(p, data) NaN), "calibration", "failed")
})

test_that("an error in the user's functions arrives as itself", {
  fail <- function() stop(errorCondition("no", class = "user_error"))
  expect_error(calibrated(normal_mean(), 100, function(p, data) fail()), class = "user_error")
  picky <- normal_mean(function(p, data) {
    if (length(data) != 5L) fail()
    sum(dnorm(data, p[[1L]], p[[2L]], log = TRUE))
  })
  expect_error(calibrated(picky, 100, function(p, data) rnorm(3L)), class = "user_error")
})

test_that("bad arguments are refused", {
  expect_refusal(profile_calibrate(normal_mean()), "argument", "simulate")
  expect_refusal(profile_calibrate(around(c(a = 1)), simulate = draw_normal), "argument", "data")
  expect_refusal(profile_calibrate(four_siblings(), simulate = draw_normal), "argument", "its own")
  expect_refusal(profile_calibrate(four_siblings(), 10), "argument", "at least 19")
  expect_refusal(profile_calibrate(four_siblings(), 1e9), "argument", "draws")
  expect_refusal(profile_calibrate(four_siblings(), term = "h3"), "argument", "h3")
})

test_that("multisession workers give the results of one process", {
  skip_on_cran()
  skip_if_not_installed("future.apply")
  herd <- small_herd()
  traits <- cbind(a = herd$records$y, flat = 1, b = rev(herd$records$y), c = sin(1:60))
  relation <- unname(relationship_matrix(herd$pedigree))
  folder <- withr::local_tempdir()
  signed <- function(p, data) {
    file.create(file.path(folder, Sys.getpid()))
    rnorm(5L, p[["mu"]], p[["sd"]])
  }
  run <- function() {
    many <- suppressWarnings(pedigree_profile(traits, K = relation, quantity = c("genetic", "h2")))
    list(
      many = many[c("fits", "sets", "curve", "failures")],
      pedigree = tidy(suppressWarnings(calibrated(many, 100))),
      mean = tidy(calibrated(normal_mean(), 100, signed))
    )
  }
  alone <- run()
  before <- future::plan("multisession", workers = 2L)
  withr::defer(future::plan(before))
  expect_identical(run(), alone)
  expect_length(list.files(folder), 3L)
})
