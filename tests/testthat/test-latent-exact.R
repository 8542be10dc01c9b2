test_that("every exact answer of the shared problems is met", {
  answers <- utils::read.csv(shared_path("problems", "liability.csv"))
  check <- function(case, study, formula, quantity = "h2", family = probit, ...) {
    x <- by_ml(
      formula, shared_table(study, "phenotypes"), shared_table(study, "pedigree"),
      quantity = quantity, family = family, ...
    )
    right <- answers[answers$case == case, ]
    found <- estimate_and_ends(x)
    expect_lt(max(abs(found - as.matrix(right[c("estimate", "lower", "upper")]))), 0.003)
    expect_lt(abs(logLik(x) - right$loglik[[1L]]), 0.03)
    checks <- profile_checks(x)
    expect_true(all(checks$ok[checks$check %in% c("approximation", "converged")]))
  }
  check("twins_ae", "twins", y ~ sex)
  check("twins_ace", "twins", y ~ sex + (1 | family), c("h2", "c2"))
  check("families_binary", "families", y ~ sex)
  check("families_binary", "families", y ~ sex, control = profile_control(backend = "sparse"))
  check("families_rare", "families_rare", y ~ sex)
  check("families_ordinal", "families", y_ordinal ~ sex, family = "ordinal")
  check("families_count", "families", y_count ~ sex, "genetic", poisson(), known = no_residual)
  check("families_proband", "families_proband", y ~ 1, proband = "proband")
  check("families_proband_ignored", "families_proband", y ~ 1)
  check("sires_binary", "sires_binary", y ~ 1)
})

test_that("twins have their exact profile, in two categories or four", {
  twins <- twin_pairs(1500L, 0.8, 1L)
  for (cuts in list(1.3, c(-0.5, 0.4, 1.3))) {
    twins$records$y <- findInterval(twins$records$liability, cuts) + 1L
    x <- by_ml(y ~ 1, twins$records, twins$pedigree, family = "ordinal", quantity = "h2")
    profile <- function(h2) {
      loss <- function(at) -twin_loglik(twins$records, twins$records$y, h2, at)
      -stats::optim(cuts, loss, method = "BFGS", control = list(parscale = 0.03 + 0 * cuts))$value
    }
    exact <- vapply(estimate_and_ends(x), profile, 0)
    expect_lt(abs(exact[[1L]] - logLik(x)), 0.02)
    expect_lt(max(abs(2 * (exact[[1L]] - exact[-1L]) - qchisq(0.95, 1))), 0.03)
  }
})

test_that("the set of h2 on the observed scale is its profile set", {
  twins <- twin_pairs(1500L, 0.6, 2L)
  twins$records$y <- twins$records$liability > 1.2
  x <- by_ml(
    y ~ 1, twins$records, twins$pedigree, family = probit, quantity = "h2_observed"
  )
  profile <- function(observed) {
    at <- function(cut) {
      h2 <- observed * pnorm(cut) * pnorm(-cut) / dnorm(cut)^2
      twin_loglik(twins$records, twins$records$y + 1L, h2, cut)
    }
    optimize(at, c(1.05, 1.35), maximum = TRUE)$objective
  }
  exact <- vapply(estimate_and_ends(x), profile, 0)
  expect_lt(max(abs(2 * (exact[[1L]] - exact[-1L]) - qchisq(0.95, 1))), 0.1)
})

test_that("each link agrees with quadrature over groups", {
  withr::local_seed(3L)
  records <- data.frame(group = rep(1:150, each = 3L), x = rnorm(450L), n = rep(1:5, 90L))
  predictors <- 0.4 * records$x - 0.5 + rnorm(150L)[records$group]
  records$one <- rbinom(450L, 1L, plogis(predictors))
  records$some <- rbinom(450L, records$n, plogis(predictors))
  records$count <- rpois(450L, records$n * exp(predictors))
  check <- function(formula, family, density, known = no_residual) {
    x <- by_ml(formula, records, family = family, known = known)
    loss <- function(p) {
      -grouped_loglik(density, p[[1L]] + p[[2L]] * records$x, records$group, p[[3L]])
    }
    exact <- stats::optim(c(fixef(x), tidy(x)$estimate), loss, method = "BFGS", hessian = TRUE)
    expect_lt(abs(logLik(x) + exact$value), 0.03)
    expect_lt(max(abs(c(fixef(x), tidy(x)$estimate) - exact$par)), 0.01)
    expect_close(sqrt(diag(vcov(x))), sqrt(diag(solve(exact$hessian[1:2, 1:2]))), 0.05)
  }
  with(records, {
    single <- one ~ x + (1 | group)
    check(single, binomial, function(at) dbinom(one, 1L, plogis(at), log = TRUE), NULL)
    cloglog <- binomial("cloglog")
    check(single, cloglog, function(at) dbinom(one, 1L, cloglog$linkinv(at), log = TRUE), NULL)
    trials <- cbind(some, n - some) ~ x + (1 | group)
    check(trials, binomial(), function(at) dbinom(some, n, plogis(at), log = TRUE))
    check(trials, probit, function(at) dbinom(some, n, pnorm(at), log = TRUE))
    check(
      count ~ x + offset(log(n)) + (1 | group), "poisson",
      function(at) dpois(count, n * exp(at), log = TRUE)
    )
  })
})

test_that("many repeated records are exact, however alike", {
  withr::local_seed(8L)
  records <- data.frame(group = rep(1:60, each = 20L))
  liability <- 3 * rnorm(60L)[records$group] + rnorm(1200L)
  for (cuts in list(2, c(1, 3))) {
    y <- findInterval(liability, cuts) + 1L
    x <- by_ml(y ~ (1 | group), records, family = "ordinal")
    loss <- function(p) {
      ends <- c(-Inf, 0, p[-(1:2)], Inf)
      density <- function(at) log(pnorm(ends[y + 1L] - at) - pnorm(ends[y] - at))
      -grouped_loglik(density, rep(p[[2L]], 1200L), records$group, p[[1L]])
    }
    ours <- c(tidy(x)$estimate, fixef(x))
    exact <- stats::optim(ours, loss, method = "BFGS")
    expect_lt(abs(logLik(x) + exact$value), 0.01)
    expect_close(ours, exact$par, 0.01)
  }
})

test_that("litters are right, though each member has an effect of its own", {
  withr::local_seed(9L)
  records <- data.frame(litter = rep(1:50, each = 8L), id = 1:400, x = rnorm(400L))
  liability <- 2 * rnorm(50L)[records$litter] + records$x + rnorm(400L)
  records$y <- findInterval(liability, c(1, 2.5))
  fit <- function(formula, ...) {
    by_ml(formula, records, family = "ordinal", control = no_curves(), ...)
  }
  plain <- fit(y ~ x + (1 | litter))
  with_individual <- fit(y ~ x + (1 | litter) + (1 | id), known = c(id = 0.5))
  expect_close(estimate_and_ends(with_individual) / 1.5, estimate_and_ends(plain), 0.01)
  expect_close(fixef(with_individual) / sqrt(1.5), fixef(plain), 0.01)
})

test_that("without variance the model is glm's, and so is a fixed effect's profile", {
  herd <- latent_herd()
  for (family in list(probit, binomial(), binomial("cloglog"), poisson())) {
    x <- by_ml(
      sick ~ x + offset(x^2 / 5), herd$records, herd$pedigree, family = family,
      known = c(genetic = 0, if (family$family == "poisson") no_residual), quantity = "x"
    )
    fit <- glm(sick ~ x + offset(x^2 / 5), family, herd$records, epsilon = 1e-12)
    expect_equal(c(logLik(x)), c(logLik(fit)), tolerance = 1e-7)
    expect_equal(attr(logLik(x), "df"), 2)
    expect_close(fixef(x), coef(fit), 1e-4)
    expect_close(ends_of(x), ends_of(profile_lik(fit, "x")), 1e-4)
  }
})

test_that("a pedigree, its matrix and its inverse agree, on either back end", {
  herd <- latent_herd(300L)
  related <- as.matrix(relationship_matrix(herd$pedigree))
  fit <- function(...) {
    estimate_and_ends(
      pedigree_profile(score ~ x, herd$records, family = "ordinal", quantity = "genetic", ...)
    )
  }
  sparse <- fit(pedigree = herd$pedigree, control = profile_control(backend = "sparse"))
  dense <- fit(pedigree = herd$pedigree, control = profile_control(backend = "dense"))
  expect_close(dense, sparse, 0.002)
  expect_close(fit(K = related / 2) / 2, sparse, 0.002)
  expect_close(fit(Kinv = Matrix::drop0(solve(related), 1e-9)), sparse, 0.002)
})

test_that("the back ends agree on a covariance matrix of slopes", {
  herd <- latent_herd(200L)
  at <- function(backend) {
    pedigree_profile(
      sick ~ x + (1 + x | genetic(id)), herd$records, herd$pedigree, family = probit,
      known = list(genetic = matrix(c(0.6, 0.2, 0.2, 0.3), 2L)),
      control = no_curves(backend = backend)
    )
  }
  expect_lt(abs(logLik(at("dense")) - logLik(at("sparse"))), 0.005)
})

test_that("the grid agrees with points that are computed, and takes few sweeps", {
  herd <- latent_herd()
  fit <- function(...) pedigree_profile(sick ~ x, herd$records, herd$pedigree, family = probit, ...)
  x <- fit(quantity = "genetic")
  exact <- vapply(ends_of(x), function(end) c(logLik(fit(known = c(genetic = end)))), 0)
  expect_lt(max(abs(2 * (logLik(x) - exact) - qchisq(0.95, 1))), 1e-4)
  expect_lt(glance(x)$evaluations, 150)
})

test_that("h2 may be 1", {
  twins <- twin_pairs(200L, 1, 4L)
  twins$records$y <- twins$records$liability > 0.5
  x <- pedigree_profile(y ~ 1, twins$records, twins$pedigree, family = probit)
  sets <- tidy(x)
  expect_identical(sets$estimate[1:2], c(Inf, 1))
  expect_identical(sets$conf.high[1:2], c(Inf, 1))
  expect_identical(sets$high.status[[2L]], "bound")
  expect_identical(coef(x)[c("genetic", "residual")], c(genetic = Inf, residual = 1))
  expect_gt(cor(breeding_values(x)$estimate[1:400], twins$records$liability), 0.7)
})

test_that("the logistic law's density at a quantile is right for any share", {
  for (share in c(0.01, 0.4, 0.6, 0.99)) {
    scale <- sqrt(3 * share) / pi
    over <- function(law, at) {
      integrate(function(z) dnorm(z) * law(at, sqrt(1 - share) * z, scale), -9, 9, rel.tol = 1e-10)
    }
    found <- threshold_densities("logit", over(plogis, -2)$value, share)
    expect_close(found, over(dlogis, -2)$value, 1e-6)
  }
})

test_that("a set of a model with slopes goes on past a standard deviation of 0", {
  for (seed in c(1, 3, 8, 13)) {
    withr::local_seed(seed)
    d <- data.frame(x = stats::rnorm(40), g = gl(8, 5))
    d$y <- stats::rpois(40, exp(d$x / 2 + stats::rnorm(8, sd = 0.5)[d$g]))
    x <- by_ml(
      y ~ x + (x | g), d, family = poisson(), known = no_residual, quantity = "x",
      control = no_curves()
    )
    # A free Cholesky factor does not stall where the matrix is singular.
    deviance <- function(root, slope) {
      entries <- c(root[[1L]]^2, sum(root[2:3]^2), root[[1L]] * root[[2L]])
      2 * (c(logLik(x)) - loglik_at(x, replace(coef(x), -4L, c(entries, slope))))
    }
    for (end in confint(x)) {
      searches <- lapply(c(-0.4, 0.4), function(sign) {
        stats::optim(c(0.4, sign, 0.1), deviance, slope = end, control = list(reltol = 1e-5))$value
      })
      expect_equal(min(unlist(searches)), stats::qchisq(0.95, 1), tolerance = 2e-3)
    }
  }
})
