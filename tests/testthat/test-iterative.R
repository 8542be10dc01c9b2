cohort <- small_cohort(600L, 300L)

test_that("over 20 cohorts the ends are within three errors of the exact ones", {
  skip_on_cran()
  misses <- vapply(1:20, function(seed) {
    cohort <- small_cohort(
      500L + 20L * seed, c(300L, 1200L)[[1L + seed %% 2L]], seed, 0.3 + seed / 50
    )
    fit <- function(backend) {
      pedigree_profile(
        y ~ age, cohort$records, K = cohort$g, method = if (seed %% 3L == 0L) "ML" else "REML",
        control = no_curves(backend = backend)
      )
    }
    x <- fit("iterative")
    exact <- fit("dense")
    expect_within_probe_error(x, exact)
    expect_lt(abs(logLik(x) - logLik(exact)), 3 * glance(x)$mc.error)
    probe_misses(x, exact)[3L, 2L]
  }, 0)
  # The errors are not overstated either.
  expect_gt(sqrt(mean(misses^2)), 0.5)
})

test_that("the result is always the same, and later work sees the same likelihood", {
  fit <- function(...) pedigree_profile(y ~ age, cohort$records, K = cohort$g, ...)
  seed <- withr::with_seed(1L, {
    x <- fit(control = iterative(threads = 1))
    .Random.seed
  })
  expect_identical(seed, withr::with_seed(1L, .Random.seed))
  expect_identical(tidy(fit(control = iterative(threads = 2))), tidy(x))
  expect_length(failed_checks(x), 0L)
  expect_true("probes" %in% profile_checks(x)$check)
  expect_match(printed(x), "random probes.*mc.error")
  ends <- unlist(tidy(x)[3L, c("conf.low", "conf.high")])
  expect_close(profile_at(x, ends, "h2")$deviance, rep(qchisq(0.95, 1), 2L))
  expect_equal(loglik_at(x, coef(x)), c(logLik(x)))
  expect_equal(logLik(update(x, control = no_curves())), logLik(x))

  exact <- update(x, control = no_curves(backend = "dense"))
  expect_identical(tidy(exact), tidy(fit(control = no_curves(backend = "dense"))))
  far <- c(0, 0.1, 0.9, 0.99)
  expect_close(profile_at(x, far, "h2")$deviance, profile_at(exact, far, "h2")$deviance, 0.05)
  expect_refusal(AIC(x, exact), "argument", "random probes")
})

test_that("a maximum on either boundary is found", {
  records <- transform(cohort$records, y = sin(seq_along(y)^2))
  wide <- small_cohort(300L, 2000L, h2 = 1)
  fits <- function(backend) {
    control <- no_curves(backend = backend)
    rbind(
      tidy(pedigree_profile(y ~ 1, records, K = cohort$g, quantity = "h2", control = control)),
      tidy(pedigree_profile(y ~ age, wide$records, K = wide$g, quantity = "h2", control = control))
    )
  }
  found <- fits("iterative")
  exact <- fits("dense")
  expect_identical(c(found$conf.low[[1L]], found$conf.high[[2L]]), c(0, 1))
  ends <- c("conf.low", "conf.high")
  expect_lt(max(abs(found[ends] - exact[ends]) / found$mc.error), 3)
})

test_that("many traits share the probes, with their own records, and one may fail alone", {
  y <- cohort$records$y
  traits <- cbind(a = y, b = replace(y, 1:50, NA), constant = 1, d = y + rev(y))
  rownames(traits) <- cohort$records$id
  fit <- function(backend) {
    control <- no_curves(backend = backend)
    suppressWarnings(pedigree_profile(traits, K = cohort$g, quantity = "h2", control = control))
  }
  x <- fit("iterative")
  expect_identical(tidy(x)$trait, c("a", "b", "d"))
  expect_within_probe_error(x, fit("dense"))
})

test_that("several sets, groups, weights and fixed effects take few evaluations", {
  skip_on_cran()
  records <- transform(cohort$records, y = y + sin(site^2) / 2, weight = 0.5 + site %% 3L)
  fit <- function(backend) {
    pedigree_profile(
      y ~ age + (1 | site), records, K = list(a = cohort$g[, 1:120], b = cohort$g[, 121:300]),
      weights = weight, quantity = c("a", "h2", "age"), control = profile_control(backend = backend)
    )
  }
  x <- fit("iterative")
  expect_within_probe_error(x, fit("dense"))
  expect_length(failed_checks(x), 0L)
  expect_lte(glance(x)$evaluations, 25)
  at_end <- function() profile_at(x, tidy(x)$conf.low[[2L]], "h2")$deviance
  expect_equal(at_end(), 3.84, tolerance = 0.01)
  # The dense fit had taken the place of the kept likelihood, so that was made again.
  expect_equal(loglik_at(x, coef(x)), c(logLik(x)), tolerance = 1e-5)
})

test_that("later work takes no new centre, and is right far from it", {
  skip_on_cran()
  fit <- function(backend) cohort_models$two(cohort, no_curves(backend = backend))
  exact <- fit("dense")
  x <- fit("iterative")
  kept <- latest_model$batch
  expect_equal(loglik_at(x, coef(x)), c(logLik(x)))
  far <- c(0, 0.1, 0.9, 0.97)
  found <- profile_at(x, far, "h2")$deviance
  expect_identical(latest_model$batch, kept)
  expect_close(found, profile_at(exact, far, "h2")$deviance, 0.05)
  expect_null(latest_model$batch)
})

test_that("with linkage, structure and relatives, the ends are within three errors", {
  skip_on_cran()
  cohort <- structured_cohort(500L, 660L)
  for (model in cohort_models[c("one", "two", "traits", "batch")]) {
    x <- model(cohort, no_curves(backend = "iterative"))
    expect_within_probe_error(x, model(cohort, no_curves(backend = "dense")))
    expect_length(failed_checks(x), 0L)
  }
})

test_that("anova() tests nested fits on the probes of the largest", {
  skip_on_cran()
  records <- transform(cohort$records, y = y + sin(site^2) / 4)
  halves <- split(cohort$g, rep(c("a", "b"), c(120L, 180L)))
  fits <- function(backend) {
    fit <- function(formula, kernel, quantity = "h2") {
      control <- no_curves(backend = backend)
      pedigree_profile(formula, records, K = kernel, quantity = quantity, control = control)
    }
    list(fit(y ~ age, cohort$g), fit(y ~ age, halves), fit(y ~ age + (1 | site), halves, "age"))
  }
  x <- fits("iterative")
  exact <- do.call(anova, fits("dense"))$Chisq[-1L]
  # Three errors of the root of a deviance, as at an end.
  expect_lt(max(abs(sqrt(do.call(anova, x)$Chisq[-1L]) - sqrt(exact))), 0.3)
  other <- function(formula, kernel) pedigree_profile(formula, records, K = kernel, method = "ML")
  ml <- pedigree_profile(y ~ age, records, K = halves, method = "ML", control = iterative())
  expect_refusal(anova(other(y ~ 1, cohort$g), ml), "argument", "fixed effects")
  expect_refusal(anova(other(y ~ age, cohort$g[, 1:200]), ml), "argument", "lacks the term")
})

test_that("sets that were not checked in time are withdrawn", {
  expect_warning(
    x <- cohort_models$many(cohort, iterative(max_seconds = 0.05)), class = "proflik_warning_budget"
  )
  expect_true(all(is.na(confint(x))))
})

test_that("traits together, on different scales, have their correlation", {
  skip_on_cran()
  herd <- small_herd(400, list(genetic = rbind(c(1, 0.4), c(0.4, 1)), residual = diag(2)))
  records <- herd$records
  records$y2 <- replace(1000 * records$y2, 1:30, NA)
  fit <- function(backend) {
    pedigree_correlation(
      cbind(y1, y2) ~ sex, records, herd$pedigree, control = no_curves(backend = backend)
    )
  }
  expect_within_probe_error(fit("iterative"), fit("sparse"))
})

test_that("a pedigree whose factor does not fit takes the iterative back end", {
  skip_on_cran()
  withr::local_seed(1L)
  size <- 2500L
  born <- rep(size * 0:4, each = size)
  parent <- function(first) c(integer(size), born + first + sample(size / 2, length(born), TRUE))
  pedigree <- data.frame(id = seq_len(6L * size), sire = parent(0L), dam = parent(size / 2))
  value <- rnorm(nrow(pedigree), sd = sqrt(0.5))
  for (young in split(size + seq_along(born), born)) {
    value[young] <- value[young] + (value[pedigree$sire[young]] + value[pedigree$dam[young]]) / 2
  }
  records <- data.frame(id = pedigree$id, y = value + rnorm(length(value)))[-(1:10000), ]
  fit <- function(...) pedigree_profile(y ~ 1, records, pedigree, control = no_curves(...))
  expect_refusal(fit(memory = 0.025, backend = "sparse"), "memory", "GiB")
  x <- fit(memory = 0.025)
  exact <- fit()
  expect_null(tidy(exact)$mc.error)
  expect_within_probe_error(x, exact)
  values <- breeding_values(x)
  expect_true(all(is.na(values$pev)))
  expect_equal(values$estimate, breeding_values(exact)$estimate, tolerance = 0.01)
  expect_equal(breeding_values(x, id = 9000), breeding_values(exact, id = 9000), tolerance = 0.01)
})

test_that("what the iterative back end cannot take is refused", {
  records <- transform(cohort$records, high = y > 1)
  expect_refusal(
    pedigree_profile(high ~ 1, records, K = cohort$g, family = binomial(), control = iterative()),
    "argument", "Gaussian"
  )
  bent <- dense_genomic(cohort$counts) - diag(0.2, 600L)
  expect_refusal(
    pedigree_profile(y ~ 1, records, K = I(bent), control = iterative()), "indefinite", "eigenvalue"
  )
})

test_that("probes that are added after a check are checked too", {
  skip_on_cran()
  # A cross has a few large eigenvalues, and its estimate of 0 puts the centre far from the end.
  withr::local_seed(7L)
  line <- function() 2L * (cumsum(c(runif(1L) < 0.5, runif(199L) < 0.02)) %% 2L)
  g <- as_genotypes(t(replicate(500L, line())), ploidy = 2)
  y <- rnorm(500L)
  fit <- function(backend) {
    control <- no_curves(backend = backend)
    pedigree_profile(y, K = in_sets(g, 2L), quantity = c("h2", "h2_s1"), control = control)
  }
  expect_lt(max(abs(probe_misses(fit("iterative"), fit("dense")))), 3)
})

test_that("widely spread weights take the exact route", {
  skip_on_cran()
  cohort <- small_cohort(1500L, 300L)
  records <- transform(cohort$records, weight = exp(7 * sin(seq_along(y))))
  x <- pedigree_profile(
    y ~ 1, records, K = in_sets(cohort$g, 2L), weights = weight, quantity = "h2",
    control = no_curves()
  )
  expect_null(tidy(x)$mc.error)
})

test_that("a result of format 4 keeps its route, and takes its maximum as the centre", {
  skip_on_cran()
  as_format_4 <- function(x) {
    x$model[c("centres", "sets", "was_exact")] <- NULL
    replace(x, "format", 4L)
  }
  at_end <- function(x) profile_at(as_format_4(x), tidy(x)$conf.low[[1L]], "h2")$deviance
  exact <- cohort_models$two(small_cohort(1500L, 300L), no_curves(backend = "dense"))
  exact$control$backend <- "auto"
  expect_equal(at_end(exact), qchisq(0.95, 1), tolerance = 1e-4)
  x <- cohort_models$two(cohort, no_curves(backend = "iterative"))
  expect_equal(upgrade(as_format_4(x))$model$centres, rbind(unname(coef(x))))
  # A tenth of a standard error, which the probes' error may reach.
  expect_lt(abs(sqrt(at_end(x)) - qnorm(0.975)), 0.1)
})
