five_values <- c(1.2, 0.3, 2.5, 1.9, 0.8)

normal_mean <- function(loglik = function(p, data) sum(dnorm(data, p[[1L]], p[[2L]], log = TRUE))) {
  profile_lik(loglik, "mu", start = c(mu = 1, sd = 1), lower = c(sd = 0), data = five_values)
}

draw_normal <- function(p, data) rnorm(length(data), p[["mu"]], p[["sd"]])

calibrated <- function(x, ..., seed = 1L) withr::with_seed(seed, profile_calibrate(x, ...))

small_herd <- function(size = 60, ...) withr::with_seed(1L, simulate_pedigree(size, ...))

# Each end is within four of its own Monte Carlo errors of the truth, and those errors are small.
expect_ends_near <- function(x, expected, most_error) {
  sets <- tidy(x)
  errors <- c(sets$low.mcse, sets$high.mcse)
  testthat::expect_lt(max(errors), most_error)
  testthat::expect_true(all(abs(c(sets$conf.low, sets$conf.high) - expected) <= 4 * errors))
}
