test_that("both back ends give the dense formula, with variances of 0 and a date as a covariate", {
  design <- model.matrix(~ sex + I(day - 20200101), litters$records)
  points <- list(c(1.5, 0.4, 0.8, 0.3, 1.1), c(0, 0.4, 0, 0.3, 2), c(0, 0, 0, 0, 3))
  for (method in c("REML", "ML")) {
    fits <- lapply(c("dense", "sparse"), function(backend) {
      litters_profile(method = method, control = no_curves(backend = backend))
    })
    expect_equal(set_table(fits[[1L]]), set_table(fits[[2L]]), tolerance = 1e-5)
    for (point in lapply(points, stats::setNames, fits[[1L]]$model$parameters)) {
      dense <- dense_fit(litters$records$y, design, litters_covariance(point), method == "REML")
      expect_close(lapply(fits, loglik_at, point), rep(dense$loglik, 2L), 1e-10)
    }
  }
})

test_that("the fit and its fixed effects agree with lme4 when the animals are unrelated", {
  skip_if_not_installed("lme4")
  founders <- data.frame(id = 1:90, sire = NA, dam = NA)
  for (reml in c(TRUE, FALSE)) {
    peer <- lme4::lmer(y ~ sex + generation + (1 | id) + (1 | pen), litters$records, REML = reml)
    x <- pedigree_profile(
      y ~ sex + generation + (1 | pen), litters$records, founders,
      method = if (reml) "REML" else "ML", quantity = "pen", control = no_curves(backend = "sparse")
    )
    expect_close(glance(x)$logLik, c(logLik(peer)), 1e-9)
    expect_close(estimates_of(x), as.data.frame(lme4::VarCorr(peer))$vcov, 1e-3)
    expect_close(summary(x)$fixed_effects[-1L], c(coef(summary(peer))[, 1:2]), 1e-3)
  }
})

test_that("an end of a formula in the components is at the cutoff of a dense profile", {
  x <- pedigree_profile(
    y ~ 1 + (1 | animal), litters$records, litters$pedigree,
    quantity = ~ (genetic + animal) / (genetic + animal + residual), control = no_curves()
  )
  profile <- function(share) {
    loss <- function(p) {
      parts <- c(genetic = share * p[[2L]], animal = share * (1 - p[[2L]]), residual = 1 - share)
      -dense_fit(litters$records$y, cbind(rep(1, 150)), litters_covariance(p[[1L]] * parts))$loglik
    }
    -optim(c(4, 0.5), loss, method = "L-BFGS-B", lower = c(0.1, 0), upper = c(50, 1))$value
  }
  deviances <- 2 * (glance(x)$logLik - vapply(confint(x), profile, 0))
  expect_close(deviances, rep(qchisq(0.95, 1), 2L), 1e-5)
})

test_that("several matrices, dense or sparse, give what the pedigree and a grouping give", {
  records <- litters$records[1:75, ]
  pens <- outer(records$pen, records$pen, "==") + 0
  dimnames(pens) <- list(records$id, records$id)
  expected <- pedigree_profile(y ~ sex + (1 | pen), records, litters$pedigree)
  for (backend in c("dense", "sparse")) {
    for (form in list(identity, function(matrix) Matrix::Matrix(matrix, sparse = TRUE))) {
      matrices <- lapply(list(genetic = litters$A, pen = pens), form)
      x <- pedigree_profile(y ~ sex, records, K = matrices, control = no_curves(backend = backend))
      expect_equal(estimates_of(x), estimates_of(expected), tolerance = 1e-4)
      expect_equal(confint(x, 1:3), confint(expected, 1:3), tolerance = 1e-5)
    }
  }
})

test_that("the residual variance may be exactly 0 on both back ends", {
  herd <- withr::with_seed(2, simulate_pedigree(150, list(genetic = 1, pen = 1, residual = 0)))
  sets <- lapply(c("dense", "sparse"), function(backend) {
    control <- no_curves(backend = backend)
    set_table(pedigree_profile(y ~ 1 + (1 | pen), herd$records, herd$pedigree, control = control))
  })
  expect_identical(unname(sets[[2L]][3L, 1:2]), c(0, 0))
  expect_close(c(sets[[2L]]), c(sets[[1L]]), 1e-5)
})

test_that("under REML the residual may be 0 beside a centred matrix", {
  withr::local_seed(4)
  markers <- scale(matrix(rnorm(30 * 80), 30), scale = FALSE)
  records <- data.frame(y = drop(markers %*% rnorm(80)), pen = gl(5, 6))
  relation <- tcrossprod(markers)
  point <- c(genetic = 1, pen = 0.2, residual = 0)
  # REML is blind to the constant that makes this covariance definite.
  covariance <- relation + 0.2 * outer(records$pen, records$pen, "==") + 1
  expected <- dense_fit(records$y, cbind(rep(1, 30)), covariance)$loglik
  for (backend in c("dense", "sparse")) {
    control <- no_curves(backend = backend)
    x <- pedigree_profile(y ~ (1 | pen), records, K = relation, control = control)
    expect_close(loglik_at(x, point), expected, 1e-8)
    expect_identical(confint(x, "residual")[[1L]], 0)
  }
})

test_that("an effect that is also fixed is left open, and changes no other", {
  for (backend in c("dense", "sparse")) {
    run <- function(formula) {
      control <- profile_control(backend = backend)
      pedigree_profile(formula, litters$records, litters$pedigree, control = control)
    }
    x <- run(y ~ pen + (1 | pen))
    expect_identical(c(confint(x, "pen")), c(0, Inf))
    others <- c("genetic", "residual")
    expect_close(confint(x, others), confint(run(y ~ pen), others))
    expect_identical(tidy(x)$flat, c(FALSE, TRUE, FALSE, TRUE))
  }
})

test_that("traits with their own gaps give what each gives alone, and a bad one loses no other", {
  records <- transform(litters$records, gappy = replace(y, sex == sex[[1L]], NA), flat = 1)
  for (backend in c("dense", "sparse")) {
    run <- function(formula) {
      control <- no_curves(backend = backend)
      pedigree_profile(formula, records, litters$pedigree, quantity = "h2", control = control)
    }
    expect_warning(
      all <- run(cbind(flat, y, gappy) ~ sex + (1 | pen)), "flat",
      class = "proflik_warning_trait"
    )
    alone <- list(run(y ~ sex + (1 | pen)), run(gappy ~ 1 + (1 | pen)))
    expect_close(c(t(set_table(all))), lapply(alone, set_table))
    expect_close(glance(all)$logLik[2:3], lapply(alone, logLik), 1e-9)
    values <- breeding_values(all, trait = "gappy")
    expect_equal(values[-1L], breeding_values(alone[[2L]]), tolerance = 1e-4)
  }
})

test_that("the ML spike of a centred matrix is recorded, and the regular maximum is used", {
  withr::local_seed(5)
  markers <- scale(matrix(rbinom(60 * 90, 2, 0.4), 60), scale = FALSE)
  relation <- tcrossprod(markers) / 45
  records <- data.frame(y = drop(markers %*% rnorm(90, sd = 0.12)) + rnorm(60), pen = gl(6, 10))
  loss <- function(p) {
    covariance <- p[[1L]] * relation + p[[2L]] * outer(records$pen, records$pen, "==")
    -dense_fit(records$y, cbind(rep(1, 60)), covariance + diag(p[[3L]], 60), FALSE)$loglik
  }
  regular <- optim(c(0.5, 0.1, 1), loss, method = "L-BFGS-B", lower = c(0, 0, 0.3))
  for (backend in c("dense", "sparse")) {
    control <- no_curves(backend = backend)
    x <- pedigree_profile(y ~ (1 | pen), records, K = relation, method = "ML", control = control)
    expect_close(glance(x)$logLik, -regular$value, 1e-7)
    expect_setequal(with(profile_checks(x), ok[check == "spike"]), FALSE)
  }
  records$y <- drop(markers %*% rnorm(90))
  expect_error(
    pedigree_profile(y ~ 1 + (1 | pen), records, K = relation, method = "ML"), "REML",
    class = "proflik_error_spike"
  )
})

test_that("a residual level that the fixed effects fit exactly is a spike under ML", {
  withr::local_seed(2)
  records <- data.frame(x = rnorm(90), pen = gl(15, 6), lab = c("u", rep_len(c("a", "b"), 89)))
  records$y <- rnorm(15)[records$pen] + rnorm(90) + 3 * (records$lab == "u")
  loss <- function(p) {
    covariance <- p[[1L]] * same_matrix(records$pen) + diag(p[-1L][factor(records$lab)])
    -dense_fit(records$y, cbind(1, records$x), covariance, FALSE)$loglik
  }
  regular <- nlminb(c(1, 1, 1, 5), loss, lower = 0.1)
  x <- pedigree_profile(y ~ x + (1 | pen), records, residual = ~lab, method = "ML")
  expect_close(glance(x)$logLik, -regular$objective, 1e-7)
  expect_match(with(profile_checks(x), detail[check == "spike" & !ok]), "level of `residual`")
  restricted <- pedigree_profile(y ~ x + (1 | pen), records, residual = ~lab)
  expect_false("spike" %in% profile_checks(restricted)$check)
})

test_that("thousands of fixed levels stay sparse, and a job over the limit is refused", {
  herd <- withr::with_seed(8, simulate_pedigree(12000, generations = 3, mates = 20))
  records <- transform(herd$records, season = factor(id %/% 4L))
  run <- function(memory) {
    control <- no_curves(memory = memory)
    pedigree_profile(y ~ season, records, herd$pedigree, quantity = "h2", control = control)
  }
  # A dense design alone would take 0.27 GiB.
  x <- run(0.05)
  expect_true(confint(x)[[1L]] < 0.4 && 0.4 < confint(x)[[2L]])
  expect_identical(nrow(summary(x)$fixed_effects), 3001L)
  expect_error(run(0.001), "GiB", class = "proflik_error_memory")
})

test_that("a second thread changes no answer", {
  herd <- withr::with_seed(9, simulate_pedigree(450, list(genetic = 1, pen = 1, residual = 1)))
  run <- function(threads) {
    control <- no_curves(backend = "dense", threads = threads, starts = 1)
    set_table(
      pedigree_profile(
        y ~ (1 | pen), herd$records, herd$pedigree,
        quantity = "h2", control = control
      )
    )
  }
  expect_close(run(2), run(1), 1e-8)
})

test_that("an end on a second branch of the profile is found", {
  # Three pens say so little that a lower h2 may come of a large pen variance, or of none.
  variances <- list(genetic = 1, pen = 0.5, residual = 0.01)
  herd <- withr::with_seed(30, simulate_pedigree(60, variances, groups = 3))
  x <- pedigree_profile(y ~ 1 + (1 | pen), herd$records, herd$pedigree, quantity = "h2")
  end <- confint(x)[[1L]]
  genetic <- end * relationship_matrix(herd$pedigree)
  pens <- outer(herd$records$pen, herd$records$pen, "==")
  at_share <- function(share) {
    shape <- genetic + (1 - end) * (share * pens + diag(1 - share, 60))
    loglik <- function(scale) dense_fit(herd$records$y, cbind(rep(1, 60)), scale * shape)$loglik
    optimize(loglik, c(0.1, 10), maximum = TRUE)$objective
  }
  best <- max(vapply(seq(0, 1, 0.02), at_share, 0))
  expect_close(2 * (glance(x)$logLik - best), qchisq(0.95, 1), 1e-3)
})
