# Matrices with negative eigenvalues, against the dense likelihood wherever V is positive definite.

# Each pair is averaged over the markers at which both have a call, as in PLINK and GCTA.
pairwise_matrix <- function(people, markers, missing) {
  counts <- matrix(stats::rbinom(people * markers, 2, 0.4), people)
  scores <- replace(scale(counts), stats::runif(length(counts)) < missing, NA)
  tcrossprod(replace(scores, is.na(scores), 0)) / tcrossprod(!is.na(scores))
}

thresholded_matrix <- function(people, least) {
  related <- unname(relationship_matrix(simulate_pedigree(people)$pedigree))
  related * (related > least)
}

trait_on <- function(related, h2) {
  axes <- eigen(related, symmetric = TRUE)
  size <- nrow(related)
  drop(axes$vectors %*% (sqrt(h2 * pmax(axes$values, 0) + 1 - h2) * stats::rnorm(size)))
}

where_definite <- function(y, design, covariance, reml = TRUE) {
  tryCatch(dense_fit(y, design, covariance, reml)$loglik, error = function(error) -1e10)
}

test_that("each end of h2 is where the dense likelihood crosses the cutoff", {
  withr::local_seed(1)
  for (case in 1:8) {
    size <- c(120, 260)[[1 + case %% 2]]
    related <- if (case <= 4) pairwise_matrix(size, 100, 0.1) else thresholded_matrix(size, 0.13)
    expect_lt(min(eigen(related, TRUE, TRUE)$values), -0.01)
    y <- trait_on(related, 0.4)
    method <- if (case %% 4 < 2) "REML" else "ML"
    given <- if (case <= 4) I(related) else Matrix::Matrix(related, sparse = TRUE)
    control <- no_curves(backend = if (case > 6) "sparse" else "auto")
    x <- pedigree_profile(y, K = given, quantity = "h2", method = method, control = control)
    loglik <- function(h2) {
      shape <- h2 * related / mean(diag(related)) + diag(1 - h2, size)
      at <- function(total) where_definite(y, matrix(1, size), total * shape, method == "REML")
      stats::optimize(at, c(0.2, 4), maximum = TRUE, tol = 1e-6)$objective
    }
    values <- drop(set_table(x))
    # Under ML a set may also run into the spike where V becomes singular.
    crosses <- c(TRUE, values[[2L]] > 0, method == "REML" || tidy(x)$high.status == "crossing")
    deviances <- 2 * (glance(x)$logLik - vapply(values, loglik, 0))
    expect_lt(max(abs(deviances - c(0, 1, 1) * stats::qchisq(0.95, 1))[crosses]), 1e-3)
    expect_true("indefinite" %in% failed_checks(x))
  }
})

test_that("several terms and traits take an indefinite matrix on every back end", {
  withr::local_seed(2)
  related <- thresholded_matrix(100, 0.13)
  dimnames(related) <- list(1:100, 1:100)
  records <- data.frame(id = rep(1:100, 2), y = trait_on(related, 0.6) + stats::rnorm(200))
  records$u <- records$y + trait_on(related, 0.6) + stats::rnorm(200)
  over_records <- related[records$id, records$id]
  same <- outer(records$id, records$id, "==")
  loglik <- function(v) {
    covariance <- v[[1L]] * over_records + v[[2L]] * same + diag(v[[3L]], 200)
    where_definite(records$y, matrix(1, 200), covariance)
  }
  for (backend in c("auto", "dense", "sparse")) {
    control <- no_curves(backend = backend)
    x <- pedigree_profile(y ~ (1 | id), records, K = related, control = control)
    expect_equal(glance(x)$logLik, loglik(estimates_of(x)))
    end <- tidy(x)$conf.high[[1L]]
    refit <- stats::optim(c(0.7, 1), function(v) -loglik(c(end, v^2)), method = "BFGS")
    expect_equal(2 * (glance(x)$logLik + refit$value), stats::qchisq(0.95, 1), tolerance = 1e-4)
  }
  covariance <- Reduce(`+`, Map(`*`, estimates_of(x), list(over_records, same, diag(200))))
  centred <- records$y - dense_fit(records$y, matrix(1, 200), covariance)$estimate
  predicted <- estimates_of(x)[[1L]] * related[, records$id] %*% solve(covariance, centred)
  expect_equal(breeding_values(x)$estimate, c(predicted))

  once <- records[1:100, ]
  both <- pedigree_correlation(cbind(y, u) ~ 1, once, K = related, control = no_curves())
  entries <- estimates_of(both)
  part <- function(name) matrix(entries[paste0(name, c("_y", "_cov", "_cov", "_u"))], 2L)
  dense <- two_trait_loglik(as.matrix(once[c("y", "u")]), related)
  expect_equal(glance(both)$logLik, dense(part("genetic"), part("residual")))
})

test_that("h2 is calibrated, and what needs a covariance matrix is refused", {
  withr::local_seed(3)
  related <- pairwise_matrix(150, 100, 0.05)
  y <- trait_on(related, 0.4)
  x <- pedigree_profile(y, K = related, quantity = "h2", control = no_curves())
  expect_equal(confint(profile_calibrate(x, draws = 4000)), confint(x), tolerance = 0.05)
  expect_refusal(simulate(x), "indefinite", "simulation")
  binary <- function() pedigree_profile(as.integer(y > 0), K = related, family = binomial())
  expect_refusal(binary(), "indefinite", "Gaussian")
})
