cohort <- small_cohort(300L, 400L)
recorded <- cohort$records[-(1:30), ]

test_that("few people or few markers give the answer of their matrix", {
  repeated <- rbind(recorded, transform(recorded[1:50, ], y = rev(y)))
  for (markers in list(1:400, 1:40)) {
    g <- cohort$g[, markers]
    for (method in c("REML", "ML")) {
      fit <- function(kernel) {
        pedigree_profile(y ~ age, repeated, K = kernel, method = method, control = no_curves())
      }
      x <- fit(g)
      expect_same_answer(x, fit(dense_genomic(cohort$counts[, markers])), 1e-4)
      expect_null(tidy(x)$mc.error)
    }
  }
})

test_that("many traits and exact calibration work from the markers' side", {
  traits <- cbind(a = recorded$y, b = replace(recorded$age, 1:9, NA), c = rev(recorded$y))
  rownames(traits) <- recorded$id
  fits <- lapply(list(cohort$g[, 1:40], dense_genomic(cohort$counts[, 1:40])), function(kernel) {
    pedigree_profile(traits, K = kernel, quantity = "h2", control = no_curves())
  })
  expect_same_answer(fits[[1L]], fits[[2L]], 1e-4)
  expect_close(set_table(calibrated(fits[[1L]])), set_table(calibrated(fits[[2L]])), 1e-3)
})

test_that("every back end predicts those without records, and the markers add up to that", {
  exact <- pedigree_profile(y ~ age, recorded, K = dense_genomic(cohort$counts))
  known <- as.list(coef(exact))
  centred <- scale(cohort$counts, scale = FALSE)
  centred[is.na(centred)] <- 0
  for (backend in c("auto", "iterative")) {
    x <- pedigree_profile(
      y ~ age, recorded, K = cohort$g, known = known, quantity = "age",
      control = no_curves(backend = backend)
    )
    values <- breeding_values(x)
    expect_equal(values, breeding_values(exact), tolerance = 1e-6)
    expect_equal(breeding_values(x, id = c("p9", "p2")), values[c(9, 2), ], ignore_attr = TRUE)
    expect_equal(unname(drop(centred %*% marker_effects(x)$estimate)), values$estimate)
    expect_equal(vcov(x), vcov(exact), tolerance = 1e-5)
    expect_equal(fitted(x), fitted(exact), tolerance = 1e-6)
  }
  expect_refusal(marker_effects(exact), "argument", "genotypes")
})

test_that("draws through genotypes have their matrix as covariance", {
  x <- pedigree_profile(y ~ 1, cohort$records[1:60, ], K = cohort$g, control = iterative())
  model <- for_draws(x$model, x$control)
  units <- drawn_records(model, c(2, 0.5), c(diag(normals_per_draw(model, x$control))), x$control)
  expected <- 2 * dense_genomic(cohort$counts)[1:60, 1:60] + diag(0.5, 60L)
  expect_equal(tcrossprod(units), expected, ignore_attr = TRUE)
})

test_that("sets of markers, binary traits and traits together are as with their matrices", {
  sets <- list(first = 1:150, rest = 151:400)
  recorded$high <- recorded$y > stats::median(recorded$y)
  recorded$z <- recorded$y + rev(recorded$y)
  fits <- function(kernels) {
    list(
      pedigree_profile(
        y ~ age + (1 | site), recorded, K = kernels, control = no_curves(),
        quantity = c("first", "rest", "site", "residual", "c2")
      ),
      pedigree_profile(
        high ~ 1, recorded, K = kernels$rest, family = binomial("probit"), quantity = "h2",
        control = no_curves()
      ),
      pedigree_correlation(cbind(y, z) ~ 1, recorded, K = kernels$rest, control = no_curves())
    )
  }
  Map(
    expect_same_answer, fits(lapply(sets, function(markers) cohort$g[, markers])),
    fits(lapply(sets, function(markers) dense_genomic(cohort$counts[, markers]))), 1e-4
  )
})

test_that("dropped markers are counted, and people without genotypes are not made up", {
  g <- as_genotypes(cbind(cohort$counts, same = 0L))
  expect_summary_says(pedigree_profile(y ~ 1, recorded, K = g), "without 1 monomorphic marker")
  fit <- function(...) pedigree_profile(y ~ 1, recorded, K = g[-300L, ], ...)
  expect_refusal(fit(), "unmatched", "p300")
  expect_refusal(fit(unmatched = "founder"), "unmatched", "cannot be added to genotypes")
  expect_identical(nobs(fit(unmatched = "drop")), 269L)
})
