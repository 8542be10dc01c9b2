sample_of_five <- data.frame(y = five_values)
mean_of_five <- function(formula, data = sample_of_five) {
  profile_lik(formula, "mu", c(mu = 1, s = 1), c(s = 0), data = data, control = ends_only)
}

test_that("the calibrated set of a normal mean is Student's", {
  x <- calibrated(mean_of_five(y ~ dnorm(mu, s)), 400)
  expect_ends_near(x, c(t.test(five_values)$conf.int), 0.2)
})

test_that("a model that cannot draw its data takes `simulate`", {
  dbell <- function(x, centre, width, log) dnorm(x, centre, width, log)
  custom <- mean_of_five(y ~ dbell(mu, s))
  expect_refusal(profile_calibrate(custom), "argument", "`dbell` has no generator")
  lagged <- mean_of_five(y ~ dnorm(mu + c(0, y[-5]), s))
  expect_refusal(profile_calibrate(lagged), "argument", "uses the response `y`")
  given <- calibrated(custom, 40, function(p, data) data.frame(y = rnorm(5, p[["mu"]], p[["s"]])))
  rbell <- function(n, centre, width) rnorm(n, centre, width)
  expect_close(ends_of(given), ends_of(calibrated(mean_of_five(y ~ dbell(mu, s)), 40)))
})
