groups_of <- function(sizes) {
  group <- rep(seq_along(sizes), sizes)
  outer(group, seq_along(sizes), "==") + 0
}

null_draws <- function(x) exact_draws(x, 0, "h2", 1L)[[1L]]

test_that("the null distribution agrees with RLRsim", {
  skip_if_not_installed("RLRsim")
  set.seed(1)
  z <- groups_of(c(2, 3, 3, 5, 8, 9))
  design <- cbind(1, rnorm(30))
  theirs <- list(
    REML = RLRsim::RLRTSim(design, z, sqrt.Sigma = diag(6), nsim = 40000),
    ML = RLRsim::LRTSim(design, z, q = 0, sqrt.Sigma = diag(6), nsim = 40000)
  )
  for (method in names(theirs)) {
    x <- pedigree_profile(rnorm(30), K = tcrossprod(z), X = design, method = method)
    ours <- null_draws(calibrated(x, 20000, term = "h2"))
    for (cut in c(0.01, 0.5, 2, 4)) {
      tail <- mean(theirs[[method]] > cut)
      expect_lt(abs(mean(ours > cut) - tail), 4 * sqrt(tail * (1 - tail) / 13000))
    }
  }
})

test_that("the test of no genetic variance is the F test in a balanced design", {
  set.seed(2)
  z <- groups_of(rep(4, 6))
  y <- c(z %*% (1:6 / 3)) + rnorm(24)
  x <- calibrated(pedigree_profile(y, K = tcrossprod(z), quantity = "h2"), 20000)
  p <- anova(lm(y ~ z[, -1L]))[["Pr(>F)"]][[1L]]
  expect_lt(abs(profile_at(x, 0, "h2")$p.value - p), 4 * sqrt(p * (1 - p) / 20000))
  expect_identical(tidy(x)$calibration, "exact")
})

test_that("exact sets cover at the boundary and near it, with inbreeding and gaps", {
  herd <- small_herd(40, generations = 8)
  relation <- relationship_matrix(herd$pedigree)
  set.seed(3)
  for (h2 in c(0, 0.85)) {
    traits <- crossprod(chol(h2 * relation + diag(1 - h2, 40)), matrix(rnorm(40 * 2500), 40))
    traits[1:10, 1:1000] <- NA
    control <- profile_control(points = 0)
    x <- pedigree_profile(traits, pedigree = herd$pedigree, quantity = "h2", control = control)
    exact <- calibrated(x, 4000)
    expect_length(exact$reference$curves$h2$cutoffs, 2L)
    covered <- with(tidy(exact), sum(conf.low <= h2 & h2 <= conf.high)) / 2500
    expect_lt(abs(covered - 0.95), 0.016)
  }
})

test_that("the ends are where the exact p-value is 5%, at any level", {
  herd <- small_herd(250)
  x <- calibrated(pedigree_profile(y ~ sex, herd$records, herd$pedigree, quantity = "h2"), 5000)
  expect_equal(profile_at(x, c(confint(x)))$p.value, c(0.05, 0.05), tolerance = 0.08)
  expect_equal(profile_at(x, c(confint(x, level = 0.8)))$p.value, c(0.2, 0.2), tolerance = 0.04)
})

test_that("a seed fixes the result whatever the threads, and a saved result answers alike", {
  herd <- small_herd(210)
  run <- function(threads, seed = 1L) {
    control <- profile_control(threads = threads)
    x <- pedigree_profile(y ~ 1, herd$records, herd$pedigree, quantity = "h2", control = control)
    calibrated(x, 1000, seed = seed)
  }
  x <- run(1)
  expect_equal(tidy(run(2)), tidy(x), tolerance = 1e-8)
  expect_false(identical(confint(run(1, seed = 2L)), confint(x)))
  state <- .Random.seed
  expect_identical(profile_at(unserialize(serialize(x, NULL)), 0.2), profile_at(x, 0.2))
  expect_identical(.Random.seed, state)
})

test_that("the Monte Carlo error is the spread of the ends over seeds", {
  herd <- small_herd(60, variances = list(genetic = 0.1, residual = 0.9), litter = 8)
  x <- pedigree_profile(y ~ 1, herd$records, herd$pedigree, quantity = "h2")
  runs <- do.call(rbind, lapply(1:30, function(seed) tidy(calibrated(x, 500, seed = seed))))
  expect_lt(abs(log(sd(runs$conf.high) / mean(runs$high.mcse))), log(1.6))
  expect_identical(unique(runs$low.mcse[runs$low.status == "bound"]), 0)
})

test_that("a trait that failed does not lose the others", {
  herd <- small_herd()
  traits <- cbind(none = NA, good = herd$records$y, constant = 1)
  relation <- unname(relationship_matrix(herd$pedigree))
  x <- suppressWarnings(pedigree_profile(traits, K = relation))
  expect_warning(result <- calibrated(x, 200), class = "proflik_warning_trait")
  expect_identical(tidy(result)$trait, rep("good", 3L))
})
