# Predictions for levels whose covariance with the records is `with_records`.
dense_predictions <- function(y, design, covariance, with_records, variances) {
  inverse <- solve(covariance)
  weighted <- inverse %*% design
  projection <- inverse - weighted %*% solve(crossprod(design, weighted), t(weighted))
  pev <- variances - rowSums((with_records %*% projection) * with_records)
  data.frame(
    estimate = drop(with_records %*% projection %*% y), pev = pev,
    reliability = 1 - pev / variances, row.names = NULL
  )
}

test_that("every animal is predicted as by the dense formulas, with records or without", {
  records <- litters$records
  design <- model.matrix(~ sex + I(day - 20200101), records)
  for (backend in c("dense", "sparse")) {
    x <- litters_profile(quantity = "h2", control = no_curves(backend = backend))
    variances <- estimates_of(x)
    covariance <- litters_covariance(variances)
    for (component in c("genetic", "maternal")) {
      source <- if (component == "genetic") records$id else records$mother
      related <- variances[[component]] * litters$A
      with_records <- replace(related[, source], is.na(related[, source]), 0)
      values <- breeding_values(x, component)
      expect_identical(values$id, as.character(1:90))
      expected <- dense_predictions(records$y, design, covariance, with_records, diag(related))
      expect_equal(values[-1L], expected)
    }
    fixed <- summary(x)$fixed_effects
    expect_identical(fixed$term[c(1L, 3L)], c("(Intercept)", "day"))
    dense <- dense_fit(records$y, design, covariance)
    expect_close(fixed[-1L, -1L], c(dense$estimate[-1L], dense$std.error[-1L]), 1e-7)
  }
})

test_that("a pedigree in any order and its matrix, dense or sparse, give the same values", {
  values <- function(...) {
    table <- breeding_values(pedigree_profile(y ~ sex, litters$records, ..., control = no_curves()))
    `rownames<-`(table[order(as.integer(table$id)), ], NULL)
  }
  expected <- values(litters$pedigree)
  expect_equal(values(litters$pedigree[90:1, ]), expected, tolerance = 1e-6)
  expect_equal(values(K = litters$A[90:1, 90:1]), expected, tolerance = 1e-6)
  expect_equal(values(K = Matrix::Matrix(litters$A / 2, sparse = TRUE)), expected, tolerance = 1e-6)
})

test_that("fully inbred lines and their crosses are predicted as by the dense formulas", {
  # Four lines are selfed for 40 generations, and then crossed in pairs.
  selfed <- c(rep(NA, 4L), 1:156)
  mates <- rep(160, 6L)
  pedigree <- data.frame(id = 1:166, sire = c(selfed, 157:159, 157:159), dam = c(selfed, mates))
  relation <- relationship_matrix(pedigree)
  records <- data.frame(id = c(1:8, 100:165))
  records$y <- withr::with_seed(1, rnorm(4, sd = 2)[records$id %% 4 + 1] + rnorm(74))
  for (backend in c("dense", "sparse")) {
    x <- pedigree_profile(y ~ 1, records, pedigree, control = no_curves(backend = backend))
    related <- coef(x)[["genetic"]] * relation
    covariance <- related[records$id, records$id] + diag(coef(x)[["residual"]], 74)
    expected <- dense_predictions(
      records$y, cbind(rep(1, 74)), covariance, related[, records$id], diag(related)
    )
    expect_equal(breeding_values(x)[-1L], expected, tolerance = 1e-6)
  }
})

test_that("without genetic variance nothing is predicted", {
  values <- breeding_values(four_siblings(method = "ML"))
  expect_identical(unlist(values[-1L], use.names = FALSE), numeric(12))
})

test_that("what cannot be predicted is refused by name", {
  expect_refusal(breeding_values(around(c(a = 1))), "argument", "pedigree_profile")
  expect_refusal(breeding_values(four_siblings(), "residual"), "argument", "genetic")
})

test_that("many traits on one matrix are predicted as each is alone", {
  seen <- 11:90
  y <- withr::with_seed(1, crossprod(chol(litters$A), matrix(rnorm(1080), 90)))[seen, ]
  y <- y + withr::with_seed(2, rnorm(960) * rep(0:11 / 4, each = 80))
  y[1:7, 7:12] <- NA
  dimnames(y) <- list(seen, letters[1:12])
  x <- pedigree_profile(y, K = as.matrix(litters$A), quantity = "h2", control = no_curves())
  alone <- lapply(letters[12:1], function(trait) breeding_values(x, trait = trait))
  expect_equal(breeding_values(x, trait = 12:1), do.call(rbind, alone), tolerance = 1e-6)
})
