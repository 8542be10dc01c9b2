shared_table <- function(study, table) {
  utils::read.csv(shared_path("data", study, paste0(table, ".csv")))
}

no_curves <- function(...) profile_control(points = 0, ...)

set_table <- function(x) as.matrix(tidy(x)[c("estimate", "conf.low", "conf.high")])

# Generalised least squares by the textbook's dense formulas.
dense_fit <- function(y, design, covariance, reml = TRUE) {
  root <- chol(covariance)
  whitened <- qr(backsolve(root, design, transpose = TRUE))
  response <- backsolve(root, y, transpose = TRUE)
  log_det <- 2 * sum(log(diag(root))) + reml * 2 * sum(log(abs(diag(qr.R(whitened)))))
  freedom <- length(y) - reml * ncol(design)
  list(
    loglik = -(freedom * log(2 * pi) + log_det + sum(qr.resid(whitened, response)^2)) / 2,
    estimate = qr.coef(whitened, response), std.error = sqrt(diag(chol2inv(qr.R(whitened))))
  )
}

# The log-likelihood of two traits with an intercept each, as a function of G and R.
two_trait_loglik <- function(y, relationship, reml = TRUE) {
  seen <- which(!is.na(y), arr.ind = TRUE)
  trait <- seen[, 2L]
  related <- relationship[seen[, 1L], seen[, 1L]]
  same <- outer(seen[, 1L], seen[, 1L], "==")
  function(genetic, residual) {
    covariance <- genetic[trait, trait] * related + residual[trait, trait] * same
    dense_fit(y[seen], diag(2L)[trait, ], covariance, reml)$loglik
  }
}

covariance_matrix <- function(first, second, correlation) {
  outer(c(first, second), c(first, second)) * matrix(c(1, correlation, correlation, 1), 2L)
}

# Each animal has two records, in pens, and a dam that may be unknown.
litters <- withr::with_seed(21, {
  herd <- simulate_pedigree(90, list(genetic = 2, maternal = 1, pen = 1, residual = 1), groups = 7)
  records <- herd$records[rep(16:90, 2L), ]
  records$y <- records$y + rnorm(150)
  records$day <- 20200101 + sample(60, 150, replace = TRUE)
  records$animal <- records$id
  list(pedigree = herd$pedigree, records = records, A = relationship_matrix(herd$pedigree))
})

litters_profile <- function(...) {
  formula <- y ~ sex + day + (1 | pen) + (1 | animal)
  pedigree_profile(formula, litters$records, litters$pedigree, maternal = "mother", ...)
}

litters_covariance <- function(variances) {
  records <- litters$records
  mother <- replace(records$mother, is.na(records$mother), 91L)
  padded <- rbind(cbind(litters$A, 0), 0)
  same <- function(group) outer(group, group, "==")
  matrices <- list(
    genetic = litters$A[records$id, records$id], maternal = padded[mother, mother],
    pen = same(records$pen), animal = same(records$id), residual = diag(nrow(records))
  )
  Reduce(`+`, Map(`*`, matrices[names(variances)], variances))
}

# The variance components at the maximum.
estimates_of <- function(x) drop(as_reported(x$model, x$fits$parameters))

study_profile <- function(study, formula, id = "animal", ...) {
  records <- shared_table(study, "phenotypes")
  records$cow <- records[["id"]]
  pedigree_profile(formula, records, shared_table(study, "pedigree"), id = id, ...)
}

expect_reference <- function(x, case, file = "pedigree.csv") {
  answers <- utils::read.csv(shared_path("problems", file))
  answers <- answers[answers$case == case, ]
  testthat::expect_setequal(tidy(x)$term, answers$term)
  rows <- match(answers$term, tidy(x)$term)
  expect_close(c(set_table(x)[rows, ]), answers[c("estimate", "lower", "upper")], 1e-4)
  testthat::expect_equal(glance(x)$logLik, answers$loglik[[1L]], tolerance = 1e-8)
  testthat::expect_identical(nobs(x), answers$n[[1L]])
  # A maximum on a bound makes the chi-square cutoff doubtful, and the checks say so.
  checks <- profile_checks(x)
  testthat::expect_true(all(
    checks$ok | checks$check == "cutoff" & any(tidy(x)$boundary), na.rm = TRUE
  ))
}
