test_that("the simulator follows set.seed()", {
  seeded <- function(seed) withr::with_seed(seed, simulate_pedigree(50))
  expect_identical(seeded(1), seeded(1))
  expect_false(identical(seeded(1), seeded(2)))
})

test_that("breeding values have the covariance G x A, also under heavy inbreeding", {
  genetic <- matrix(c(4, -1.5, -1.5, 1), 2)
  residual <- matrix(c(1, 0.5, 0.5, 2), 2)
  herd <- withr::with_seed(5, simulate_pedigree(
    1000, list(genetic = genetic, residual = residual), c(a = 10, b = -10),
    generations = 25, mates = 10
  ))
  expect_gt(mean(inbreeding(herd$pedigree)), 0.3)
  whitened <- backsolve(
    chol(relationship_matrix(herd$pedigree)), herd$breeding_values, transpose = TRUE
  )
  expect_equal(crossprod(whitened) / 1000, genetic, tolerance = 0.1)
  errors <- herd$records[c("a", "b")] - herd$breeding_values
  expect_equal(colMeans(errors), c(a = 10, b = -10), tolerance = 0.02)
  expect_equal(stats::cov(errors), residual, tolerance = 0.15, ignore_attr = TRUE)
})

test_that("groups and mothers give the effects that their members share", {
  for (name in c("pen", "maternal")) {
    variances <- stats::setNames(list(0, 0, 9), c("genetic", "residual", name))
    records <- withr::with_seed(2, simulate_pedigree(4000, variances, groups = 500))$records
    effects <- tapply(records$y, records[[if (name == "pen") "pen" else "mother"]], unique)
    expect_type(effects, "double")
    expect_equal(stats::var(effects, na.rm = TRUE), 9, tolerance = 0.2)
  }
})

test_that("impossible variances are refused", {
  expect_refusal(simulate_pedigree(variances = list(genetic = 1)), "argument", "residual")
  expect_refusal(
    simulate_pedigree(variances = list(genetic = -1, residual = 1)), "argument", "genetic"
  )
  expect_refusal(
    simulate_pedigree(variances = list(genetic = diag(2), residual = 1)), "argument", "residual"
  )
  expect_refusal(simulate_pedigree(mean = 1:3), "argument", "1 trait")
})
