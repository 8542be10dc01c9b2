cohort <- small_cohort(150L, 400L, missing = 0)
counts <- cohort$counts
records <- cohort$records

with_gaps <- function(counts, share, seed = 1L) {
  replace(counts, withr::with_seed(seed, runif(length(counts))) < share, NA)
}
fit_to <- function(kernel, data = records, ...) {
  pedigree_profile(y ~ 1, data, K = kernel, control = profile_control(points = 0), ...)
}

test_that("people without calls leave the fit with their records, and it says so", {
  blank <- replace(counts, row(counts) %in% c(2, 9:20), NA)
  called <- which(!is.na(blank[, 1L]))
  expected <- fit_to(dense_genomic(counts[called, ]), records[called, ])
  kernels <- list(
    as_genotypes(blank), read_genotypes(plink_files_of(blank), missing = c(markers = 0)),
    as_genotypes(unname(blank)), as_genotypes(unname(blank), missing = c(people = 0.1)),
    as_genotypes(cbind(blank, other = 0:2))[, 1:400]
  )
  for (g in kernels) {
    x <- fit_to(g)
    expect_same_answer(x, expected, 1e-4)
    expect_match(printed(x), "Left out 13 individuals without calls.*records")
    expect_equal(breeding_values(x), breeding_values(expected), tolerance = 1e-4)
  }
  sets <- list(a = kernels[[1L]][, 1:200], b = kernels[[1L]][, 201:400])
  expect_match(printed(fit_to(sets)), "`K$a`, `K$b`: Left out 13", fixed = TRUE)
  expect_output(print(kernels[[1L]]), "drop 13 individuals without calls")
  expect_equal(genomic_matrix(blank), dense_genomic(counts[called, ], "vanraden"))
  expect_refusal(genomic_matrix(unname(blank)), "genotypes", "without IDs")
  expect_refusal(fit_to(kernels[[1L]], records[9:20, ]), "records", "lacks calls")
  expect_refusal(fit_to(kernels[[1L]][-1L, ]), "unmatched", "\"p1\"")
  pedigree <- data.frame(id = records$id, sire = paste0("s", 1:15), dam = NA)
  joint <- single_step(pedigree, kernels[[1L]])
  expect_equal(
    relationship_matrix(joint),
    relationship_matrix(single_step(pedigree, as_genotypes(counts[called, ])))
  )
  expect_match(printed(pedigree_profile(y ~ 1, records, joint)), "count as not genotyped")
})

test_that("merged chips and failed samples are refused until `missing` chooses", {
  small <- 1:150 %% 2L == 0L
  for (absent in list(101:400, 221:400)) {
    merged <- counts
    merged[small, absent] <- NA
    expect_refusal(fit_to(as_genotypes(merged)), "genotypes", "call rates are uneven.*markers = ")
    expect_refusal(genomic_matrix(merged), "genotypes", "call rates are uneven")
    expect_same_answer(
      fit_to(as_genotypes(merged, missing = c(markers = 0.1))),
      fit_to(dense_genomic(counts[, -absent])), 1e-4
    )
    expect_same_answer(
      fit_to(as_genotypes(merged, missing = c(people = 0.1, markers = 0.1))),
      fit_to(dense_genomic(counts[!small, ]), records[!small, ]), 1e-4
    )
    expect_identical(nobs(fit_to(as_genotypes(merged, missing = c(people = 1)))), 150L)
  }
  apart <- replace(counts, small[row(counts)] == (col(counts) > 200L), NA)
  expect_refusal(genomic_matrix(apart), "genotypes", "same markers")
  expect_true(all(is.finite(genomic_matrix(as_genotypes(apart, missing = c(people = 1))))))
  expect_refusal(genomic_matrix(with_gaps(counts, 0.8 * (1:150 == 7))), "genotypes", "\"p7\"")
})

test_that("`missing` removes what PLINK's --mind and --geno do", {
  gappy <- with_gaps(counts, outer(seq(0, 0.4, length.out = 150), seq(0, 1, length.out = 400)))
  prefix <- plink_files_of(gappy)
  g <- read_genotypes(prefix, missing = c(markers = 0.08, people = 0.1))
  people <- gappy[rowMeans(is.na(gappy)) <= 0.1, ]
  expect_equal(as.matrix(g), people[, colMeans(is.na(people)) <= 0.08])
  expect_match(printed(g), "individuals with over 10% .* markers with over 8%")
  for (bad in list(0.1, c(people = 10), c(person = 0.1), c(people = NA), "a", list())) {
    expect_refusal(as_genotypes(gappy, missing = bad), "argument", "`missing`")
  }
  expect_refusal(
    as_genotypes(with_gaps(counts, 0.5), missing = c(people = 0.1)), "genotypes", "Every individual"
  )
  skip_if(!nzchar(Sys.which("plink1.9")), "plink1.9 is not installed")
  options <- c("--mind 0.1 --geno 0.08 --make-bed --bfile", prefix, "--out", paste0(prefix, 2))
  expect_equal(system2("plink1.9", options, stdout = FALSE), 0L)
  expect_identical(dimnames(read_genotypes(paste0(prefix, 2))), dimnames(g))
})

test_that("evenly missing calls count as the mean on every route, and print() says so", {
  gappy <- with_gaps(counts, 0.3)
  g <- as_genotypes(gappy, missing = c(people = 1))
  expect_equal(genomic_matrix(g), dense_genomic(gappy, "vanraden"))
  for (markers in list(1:400, 1:60)) {
    expect_same_answer(fit_to(g[, markers]), fit_to(dense_genomic(gappy[, markers])), 1e-4)
  }
  x <- fit_to(g)
  expect_match(printed(x), "30% of the calls are missing, .* mean.* either way .* impute")
  expect_no_match(printed(fit_to(as_genotypes(with_gaps(counts, 0.02)))), "calls are missing")
  expect_within_probe_error(pedigree_profile(y ~ 1, records, K = g, control = iterative()), x)
  centred <- replace(scale(gappy, scale = FALSE), is.na(gappy), 0)
  sums <- as.vector(centred %*% marker_effects(x)$estimate)
  expect_equal(sums, breeding_values(x)$estimate, tolerance = 1e-6)
})

check_evenness <- function(g, control = profile_control()) {
  check_even_calls(g, 1 - missing_by_person(g), relationship_variance(g, control), control)
}

test_that("chance variation in call rates is not refused", {
  cases <- expand.grid(people = c(4, 20, 150), markers = c(100, 5000), share = c(0.05, 0.3, 0.6))
  for (case in seq_len(nrow(cases))) {
    complete <- counts[seq_len(cases$people[[case]]), rep_len(1:400, cases$markers[[case]])]
    g <- as_genotypes(with_gaps(complete, cases$share[[case]], case))
    expect_no_error(check_evenness(g))
  }
})

test_that("varying depth is refused only where the relationships cannot outweigh it", {
  shares <- seq(0.05, 0.4, length.out = 150)
  linked <- as_genotypes(with_gaps(counts[, rep(1:400, 20)], shares))
  expect_no_error(check_evenness(linked))
  unlinked <- small_cohort(150L, 8000L, missing = 0)$counts
  expect_refusal(genomic_matrix(with_gaps(unlinked, shares)), "genotypes", "uneven.*would lower h2")
})

test_that("chips that alternate in a large cohort are found from a sample", {
  merged <- counts[rep(1:150, 7), rep(1:400, 10)]
  merged[row(merged) %% 2L == col(merged) %% 2L] <- NA
  expect_refusal(genomic_matrix(unname(merged)), "genotypes", "same markers")
})

test_that("evenly missing calls are refused where they would move h2 by over a tenth", {
  withr::local_seed(1L)
  independent <- function(markers) matrix(rbinom(200L * markers, 2L, 0.3), 200L)
  # The maximum of the expected restricted likelihood, where the complete markers explain a half.
  expected_h2 <- function(gappy, complete) {
    contrasts <- qr.Q(qr(rep(1, 200L)), complete = TRUE)[, -1L]
    unit <- function(kernel) crossprod(contrasts, kernel %*% contrasts) / mean(diag(kernel))
    parts <- eigen(unit(dense_genomic(gappy)), TRUE)
    squares <- colSums(parts$vectors * unit(dense_genomic(complete)) %*% parts$vectors) + 1
    deviance <- function(h2) {
      variances <- h2 * parts$values + 1 - h2
      sum(log(variances)) + 199 * log(sum(squares / variances))
    }
    optimize(deviance, c(0, 0.95))$minimum
  }
  panels <- list(
    lower = independent(800L), raise = independent(150L)[, rep(1:150, 20L)],
    neither = independent(400L)[, rep(1:400, 2L)]
  )
  for (effect in names(panels)) {
    gappy <- with_gaps(panels[[effect]], 0.2, seed = 2L)
    panel <- as_genotypes(gappy)
    bias <- imputation_bias(panel, relationship_variance(panel, profile_control()))
    expect_lt(abs(0.5 * bias - expected_h2(gappy, panels[[effect]])), 0.03)
    if (effect == "neither") {
      expect_no_error(genomic_matrix(gappy))
    } else {
      expect_refusal(genomic_matrix(gappy), "genotypes", paste("would", effect, "h2"))
    }
  }
})
