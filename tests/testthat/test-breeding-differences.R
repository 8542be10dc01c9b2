# `prior` is the covariance of the levels compared, and `across` theirs with the records.
expect_differences <- function(found, prior, across, covariance, design, y, tolerance = 1e-6) {
  inverse <- solve(covariance)
  weighted <- inverse %*% design
  projection <- inverse - weighted %*% solve(crossprod(design, weighted), t(weighted))
  contrasts <- outer(found$id1, rownames(prior), "==") - outer(found$id2, rownames(prior), "==")
  errors <- contrasts %*% (prior - across %*% projection %*% t(across)) %*% t(contrasts)
  estimates <- c(contrasts %*% across %*% projection %*% y)
  testthat::expect_equal(found$estimate, estimates, tolerance = tolerance)
  testthat::expect_equal(found$std.error, sqrt(diag(errors)), tolerance = tolerance)
}

test_that("differences in a pedigree follow the dense formula, on every back end", {
  withr::local_seed(1)
  pedigree <- draw_pedigree(24L, TRUE)
  plots <- trial_series(loadings = c(1, 1))[-(1:5), ]
  prior <- 0.8 * pedigree$additive
  covariance <- prior[plots$gen, plots$gen] + diag(0.5, nrow(plots))
  profile <- function(...) {
    estimated(y ~ site + (1 | genetic(gen)), plots, ..., known = c(genetic = 0.8, residual = 0.5))
  }
  results <- list(
    profile(pedigree$table, backend = "dense"), profile(pedigree$table, backend = "sparse"),
    profile(pedigree$table, backend = "iterative"), profile(K = pedigree$additive),
    profile(Kinv = solve(pedigree$additive))
  )
  for (x in results) {
    found <- breeding_differences(x)
    expect_named(found, c("id1", "id2", "estimate", "std.error"))
    expect_identical(rbind(found$id1, found$id2), combn(breeding_values(x)$id, 2L))
    expect_differences(
      found, prior, prior[, plots$gen], covariance, model.matrix(~site, plots), plots$y, 1e-5
    )
  }
  chosen <- breeding_differences(results[[2L]], id = c("a24", "a2", "a9"))
  expect_identical(paste(chosen$id1, chosen$id2), c("a24 a2", "a24 a9", "a2 a9"))
  expect_differences(
    chosen, prior, prior[, plots$gen], covariance, model.matrix(~site, plots), plots$y
  )
})

test_that("differences beside a field, and within one, follow the dense formula", {
  withr::local_seed(2)
  plots <- trial_series(30L, 1)[-c(3L, 17L), ]
  ones <- cbind(rep(1, nrow(plots)))
  lines <- `dimnames<-`(diag(30L), rep(list(paste0("a", 1:30)), 2L))
  field_of <- function(p) {
    serial_matrix(p[["rho_row"]], plots$row) * serial_matrix(p[["rho_col"]], plots$col)
  }
  for (backend in c("dense", "sparse")) {
    x <- estimated(y ~ (1 | gen), plots, residual = ~ ar1(row):ar1(col), backend = backend)
    p <- coef(x)
    prior <- p[["gen"]] * lines
    covariance <- prior[plots$gen, plots$gen] + p[["residual"]] * field_of(p)
    found <- breeding_differences(x)
    expect_differences(found, prior, prior[, plots$gen], covariance, ones, plots$y, 1e-4)
    cullis <- tidy(update(x, quantity = "cullis_gen"))$estimate
    expect_close(1 - mean(found$std.error^2) / (2 * p[["gen"]]), cullis, 1e-4)

    x <- estimated(y ~ (1 | gen) + (1 | ar1(row):ar1(col)), plots, backend = backend)
    p <- coef(x)
    prior <- p[["ar1(row):ar1(col)"]] * field_of(p)
    rownames(prior) <- paste0(plots$row, ":", plots$col)
    covariance <- prior + p[["gen"]] * same_matrix(plots$gen) + diag(p[["residual"]], nrow(plots))
    found <- breeding_differences(x, "ar1(row):ar1(col)", id = rownames(prior)[c(1, 2, 9, 40)])
    expect_differences(found, prior, prior, covariance, ones, plots$y, 1e-4)
  }
})

test_that("each column of a factor-analytic term follows the dense formula", {
  withr::local_seed(3)
  # With four columns, these lines are more than one chunk of the solves.
  plots <- trial_series(66L)
  plots <- plots[plots$gen != "a1" | plots$site != "B", ]
  lines <- `dimnames<-`(diag(66L), rep(list(paste0("a", 1:66)), 2L))
  for (backend in c("dense", "sparse")) {
    x <- estimated(y ~ site + fa(0 + site | gen), plots, backend = backend)
    p <- unname(coef(x))
    sites <- tcrossprod(p[1:4]) + diag(p[5:8])
    covariance <- sites[plots$site, plots$site] * same_matrix(plots$gen) +
      diag(p[[9L]], nrow(plots))
    found <- breeding_differences(x)
    expect_identical(found$effect, rep(paste0("site", LETTERS[1:4]), each = choose(66L, 2L)))
    for (k in 1:4) {
      rows <- found[found$effect == paste0("site", LETTERS[[k]]), ]
      across <- sweep(lines[, plots$gen], 2L, sites[k, plots$site], "*")
      expect_differences(
        rows[c(seq(1L, 2145L, by = 16L), 2140:2145), ], sites[k, k] * lines, across, covariance,
        model.matrix(~site, plots), plots$y
      )
    }
  }
})

test_that("differences are those of the breeding values, for several traits and a binary one", {
  withr::local_seed(4)
  plots <- transform(trial_series(loadings = c(1, 1, 1)), z = y + rnorm(108))
  quick <- function(profile, ...) profile(..., data = plots, control = no_curves())
  results <- list(
    quick(pedigree_profile, cbind(y, z) ~ (1 | gen), quantity = "gen"),
    quick(pedigree_correlation, cbind(y, z) ~ (1 | gen)),
    quick(pedigree_profile, I(y > 0) ~ (1 | gen), family = binomial("probit"), quantity = "gen"),
    quick(pedigree_profile, y ~ site + diag(0 + site | gen), quantity = "residual")
  )
  for (x in results) {
    values <- breeding_values(x, id = c("a5", "a2"))
    first <- values[values$id == "a5", ]
    second <- values[values$id == "a2", ]
    found <- breeding_differences(x, id = c("a5", "a2"))
    expect_identical(found[["trait"]], first[["trait"]])
    expect_identical(found[["effect"]], first[["effect"]])
    expect_close(found$estimate, first$estimate - second$estimate, 1e-6)
    expect_true(all(found$std.error > 0 & found$std.error^2 < first$pev + second$pev))
  }
  for (x in results[1:2]) {
    both <- breeding_differences(x)
    second <- breeding_differences(x, trait = "z")
    expect_equal(second, both[both$trait == "z", ], ignore_attr = TRUE)
  }
})

test_that("genotypes give the differences of their matrix, for people without records too", {
  withr::local_seed(6)
  counts <- matrix(rbinom(40 * 80, 2, 0.4), 40, dimnames = list(1:40, NULL))
  people <- data.frame(id = 1:30, y = c(counts[1:30, ] %*% rnorm(80, sd = 0.2)) + rnorm(30))
  differences <- function(kernel, ...) {
    x <- estimated(y ~ 1, people, K = kernel, known = c(genetic = 1, residual = 1), ...)
    breeding_differences(x, id = c(3, 38, 12))
  }
  expected <- differences(genomic_matrix(counts, "gcta"))
  for (backend in c("auto", "iterative")) {
    expect_equal(differences(as_genotypes(counts), backend = backend), expected, tolerance = 1e-5)
  }
})

test_that("a variance of 0 gives differences and errors of 0", {
  plots <- data.frame(gen = gl(4, 2), y = c(1, 4, 2, 3, 0, 5, 3, 2))
  found <- breeding_differences(estimated(y ~ (1 | gen), plots))
  expect_identical(c(found$estimate, found$std.error), numeric(12L))
})

test_that("what cannot be compared is refused with its cause", {
  withr::local_seed(5)
  plots <- data.frame(gen = gl(3163L, 2L), y = rnorm(6326L))
  x <- estimated(y ~ (1 | gen), plots)
  refused <- function(message, class, ...) {
    expect_error(breeding_differences(...), message, class = paste0("proflik_error_", class))
  }
  refused("5,000,703 pairs, and the limit is 5,000,000", "limit", x)
  refused("two levels", "argument", x, id = 1)
  refused("more than once", "argument", x, id = c(1, 2, 1))
  refused("`component`", "argument", x, "site")
  refused("pedigree_profile", "argument", around(c(a = 1)))
  expect_error(breeding_differences(x, id = c("1", "none")), "none", class = "proflik_error")

  pedigree <- draw_pedigree(24L, TRUE)$table
  pedigree[1:8, c("sire", "dam")] <- rep(c("early", "late"), each = 4L)
  grouped <- estimated(
    y ~ (1 | genetic(gen)) + (1 | row), trial_series(), pedigree, groups = c("early", "late")
  )
  refused("genetic groups", "argument", grouped)
  expect_identical(nrow(breeding_differences(grouped, "row")), 15L)
})
