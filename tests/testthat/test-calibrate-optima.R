test_that("a refit finds a distant optimum, whether or not the data show one", {
  # The mean lies on a narrow parabola, so simulated data are often nearer its other arm.
  squares <- function(t, data) (data[[1L]] - t^2)^2 + (data[[2L]] - 0.3 * t)^2
  draw <- function(p, data) rnorm(2L, c(p[[1L]]^2, 0.3 * p[[1L]]))
  grid <- seq(-5, 5, by = 0.001)
  for (data in list(c(9, 0.9), c(9, 4))) {
    x <- profile_lik(function(p, data) -squares(p[[1L]], data) / 2, start = c(t = 3), data = data)
    expect_identical(nrow(x$optima), as.integer(data[[2L]] < 1))
    x$reference$recipe <- replace(new_recipe(x, 120, draw), "seed", 1L)
    expected <- vapply(new_sampler(x, x$reference$recipe)$seeds, function(seed) {
      drawn <- withr::with_seed(seed, draw(2.7))
      squares(2.7, drawn) - min(squares(grid, drawn))
    }, 0)
    expect_lt(max(abs(bootstrap_draws(x, 2.7, "t", 1L)[[1L]] - expected)), 1e-4)
  }
})

test_that("the refits of a model with one matrix find the higher of two maxima", {
  withr::local_seed(3)
  relation <- tcrossprod(matrix(rnorm(8 * 9), 8))
  x <- pedigree_profile(rnorm(8), K = relation, quantity = "h2")
  sampler <- new_sampler(x, list(draws = 300, seed = 1L, generator = RNGkind()))
  for (h2 in c(0.02, 0.98)) {
    truth <- c(h2 / mean(diag(relation)), 1 - h2)
    job <- list(fit = 1L, term = "h2", value = h2, truth = truth, numbers = 1:300)
    traits <- simulated_traits_model(sampler, truth, 1L, sampler$seeds)$y
    fitted <- pedigree_profile(traits, K = relation, quantity = "h2", at = h2)
    found <- refit_draws(job, sampler, sampler$searches)$deviances
    expect_lt(max(abs(found - as.data.frame(fitted)$deviance)), 1e-4)
  }
})
