cohort <- small_cohort(300L, 400L)
kinds <- rep(c("coding", "rest", "other"), c(50L, 250L, 100L))
sets <- split(cohort$g, kinds)
fit_sets <- function(kernels, ..., records = cohort$records, control = no_curves()) {
  pedigree_profile(y ~ age, records, K = kernels, ..., control = control)
}
ends_of <- function(x, terms) confint(x)[terms, , drop = FALSE]

test_that("h2 is the total of the sets in any order, and the shares are those of their matrices", {
  x <- fit_sets(sets)
  terms <- c("h2", paste0("h2_", names(sets)))
  expect_identical(tidy(x)$term, c(names(sets), "residual", terms))
  expect_equal(ends_of(fit_sets(rev(sets)), terms), ends_of(x, terms), tolerance = 1e-5)
  expect_match(printed(x), "h2 = \\(.*coding.*other.*rest\\) /")

  matrices <- lapply(split(seq_along(kinds), kinds), function(j) dense_genomic(cohort$counts[, j]))
  w <- vapply(matrices, function(matrix) mean(diag(matrix)) - mean(matrix), 0)
  parts <- function(p) w * p[names(w)]
  by_hand <- fit_sets(matrices, quantity = list(
    h2 = function(p) sum(parts(p)) / (sum(parts(p)) + p[["residual"]]),
    h2_rest = function(p) parts(p)[["rest"]] / (sum(parts(p)) + p[["residual"]]),
    enrichment_coding = function(p) parts(p)[["coding"]] / sum(parts(p)) / (50 / 400)
  ))
  asked <- c("h2", "h2_rest", "enrichment_coding")
  expect_equal(confint(update(x, quantity = asked)), confint(by_hand), tolerance = 1e-4)
  expect_identical(
    tidy(update(x, quantity = "enrichment"))$term, paste0("enrichment_", names(sets))
  )
})

test_that("a set without effects has a share and an enrichment that end on 0", {
  idle <- as_genotypes(`colnames<-`(small_cohort(300L, 100L, seed = 9L)$counts, NULL))
  x <- fit_sets(list(all = cohort$g, idle = idle), quantity = c("h2_idle", "enrichment_idle"))
  expect_identical(tidy(x)$conf.low, c(0, 0))
  expect_identical(tidy(x)$low.status, c("bound", "bound"))
  expect_length(failed_checks(x), 0L)
})

test_that("where the total may be 0, every enrichment is in the set", {
  records <- transform(cohort$records, y = withr::with_seed(3L, rnorm(300L)))
  halves <- split(cohort$g, kinds == "rest")
  x <- fit_sets(halves, records = records, quantity = c("h2", "enrichment"))
  expect_identical(tidy(x)$conf.low, c(0, 0, 0))
  expect_close(tidy(x)$conf.high[-1L], 400 / c(150, 250))
})

test_that("traits together, traits apart and binary traits have the total too", {
  records <- transform(cohort$records, z = replace(y + sin(seq_along(y)^2), 1:9, NA))
  two <- split(cohort$g, ifelse(kinds == "rest", "b", "a"))
  adds_up <- function(x, ...) {
    estimates <- matrix(tidy(x)$estimate, 3L)
    expect_equal(estimates[1L, ], colSums(estimates[-1L, , drop = FALSE]))
    expect_true(all(estimates > 0))
  }
  terms <- c("h2", "h2_a", "h2_b")
  fit <- function(how, formula, ...) how(formula, records, K = two, ..., control = no_curves())
  adds_up(fit(pedigree_profile, cbind(y, z) ~ age, quantity = terms))
  adds_up(fit(pedigree_correlation, cbind(y, z) ~ age, quantity = paste0(terms, "_z")))
  adds_up(fit(pedigree_profile, I(y > 1) ~ 1, family = binomial("probit"), quantity = terms))
})

test_that("sets that overlap have no enrichment", {
  overlapping <- list(all = cohort$g, coding = sets$coding)
  expect_refusal(fit_sets(overlapping, quantity = "enrichment_coding"), "quantity", "enrichment")
  overlapping$coding <- as_genotypes(cohort$counts[, 1:50])
  x <- fit_sets(overlapping, quantity = "h2_all")
  expect_refusal(autoplot(x, "shares"), "argument", "overlap")
})

test_that("split() takes chromosomes, or each marker's set by place or by name", {
  g <- read_genotypes(genome_files(c("chr2", "chr10", "chr1")))
  expect_named(split(g, "chromosome"), c("chr2", "chr10", "chr1"))
  expect_identical(split(g, "chromosome")$chr10, g[, 9:16])
  expect_identical(split(cohort$g, rev(setNames(kinds, colnames(cohort$g)))), sets)
  expect_named(split(cohort$g, factor(kinds, c("none", unique(kinds)))), unique(kinds))
  expect_refusal(split(cohort$g, kinds[-1L]), "argument", "400 markers")
  expect_refusal(split(cohort$g, replace(kinds, 7L, NA)), "argument", "m7")
  expect_refusal(split(cohort$g, "chromosome"), "argument", "no chromosomes")
  expect_refusal(split(cohort$g, seq_along(kinds)), "argument", "at most 200")
})

test_that("the plot has each share at its set's size", {
  x <- fit_sets(sets)
  shares <- tidy(x)[startsWith(tidy(x)$term, "h2_"), ]
  layers <- ggplot2::ggplot_build(autoplot(x, "shares"))$data
  expect_equal(layers[[1L]]$slope, sum(shares$estimate) / 400)
  expect_equal(layers[[2L]]$x, c(50, 100, 250))
  expect_equal(layers[[2L]]$ymax, shares$conf.high)
})

test_that("rg and breeding values are those of the total, in any order", {
  records <- transform(cohort$records, z = y / 2 + withr::with_seed(1L, rnorm(300L)))
  two <- split(cohort$g, ifelse(kinds == "rest", "b", "a"))
  fit <- function(kernels) {
    pedigree_correlation(cbind(y, z) ~ age, records, K = kernels, control = no_curves())
  }
  x <- fit(two)
  expect_identical(tidy(x)$term, "rg")
  expect_equal(confint(fit(rev(two))), confint(x), tolerance = 1e-4)
  w <- x$model$weights[c("a", "b"), 1L]
  total <- function(entry) sum(w * coef(x)[paste0(c("a_", "b_"), entry)])
  expect_equal(tidy(x)$estimate, total("cov") / sqrt(total("y") * total("z")), tolerance = 1e-6)

  parts <- lapply(names(two), breeding_values, x = x, id = c("p9", "p2"))
  values <- breeding_values(x, id = c("p9", "p2"))
  expect_equal(values$estimate, parts[[1L]]$estimate + parts[[2L]]$estimate)
  expect_identical(values[c("trait", "id")], parts[[1L]][c("trait", "id")])
  expect_refusal(breeding_differences(x), "argument", "Name a set")
})
