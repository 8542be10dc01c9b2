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

test_that("the matrix of pairs follows its definition", {
  gappy <- with_gaps(counts[, rep(1:40, 10)], seq(0.2, 0.5, length.out = 150))
  frequency <- colMeans(gappy, na.rm = TRUE) / 2
  for (method in c("gcta", "vanraden")) {
    weight <- if (method == "gcta") rep(1 / 400, 400) else proportions(frequency * (1 - frequency))
    shared <- (!is.na(gappy)) %*% (weight * t(!is.na(gappy)))
    means <- dense_genomic(gappy, method) / shared
    typical <- mean(diag(means))
    error <- tcrossprod(diag(means)) * (1 / shared - 1) * sum(weight^2)
    apart <- means + typical / 149
    signal <- stats::weighted.mean((apart^2 - error)[lower.tri(means)], shared[lower.tri(means)]^2)
    shrunk <- `diag<-`(apart * signal / (signal + error) - typical / 149, diag(means))
    parts <- eigen(scale(t(scale(shrunk, scale = FALSE)), scale = FALSE), symmetric = TRUE)
    values <- proportions(pmax(parts$values, 0)) * sum(parts$values)
    expected <- parts$vectors %*% (values * t(parts$vectors))
    expect_equal(unname(genomic_matrix(gappy, method)), expected, tolerance = 1e-8)
  }
})

test_that("evenly missing calls leave h2 nearly unbiased, with linkage or without", {
  # The h2 that maximises the expected REML likelihood, where it is truly 0.5.
  limit <- function(kernel, truth) {
    contrasts <- qr.Q(qr(rep(1, nrow(kernel))), complete = TRUE)[, -1L]
    parts <- eigen(crossprod(contrasts, kernel %*% contrasts) / mean(diag(kernel)), TRUE)
    basis <- contrasts %*% parts$vectors
    squares <- (colSums(basis * (truth %*% basis)) / mean(diag(truth)) + 1) / 2
    deviance <- function(h2) {
      variances <- h2 * parts$values + 1 - h2
      sum(log(variances)) + length(squares) * log(sum(squares / variances))
    }
    stats::optimize(deviance, c(0, 0.99))$minimum
  }
  for (complete in list(counts, counts[, rep(1:100, 20)])) {
    for (share in list(0.2, 0.5, seq(0.1, 0.5, length.out = 150))) {
      kernel <- genomic_matrix(with_gaps(complete, share), "gcta")
      expect_lt(abs(limit(kernel, dense_genomic(complete)) - 0.5), 0.06)
    }
  }
})

test_that("every use of sequenced genotypes has the one matrix", {
  g <- as_genotypes(with_gaps(counts, 0.3))
  for (markers in list(1:400, 1:60)) {
    x <- fit_to(g[, markers], records[-(1:10), ])
    expected <- fit_to(genomic_matrix(g[, markers], "gcta"), records[-(1:10), ])
    expect_same_answer(x, expected)
    expect_equal(breeding_values(x), breeding_values(expected), tolerance = 1e-5)
  }
  x <- fit_to(g)
  expect_match(printed(x), "30% of the calls are missing, so each pair")
  expect_within_probe_error(pedigree_profile(y ~ 1, records, K = g, control = iterative()), x)
  sums <- scale(counts, scale = FALSE) %*% marker_effects(x)$estimate
  expect_gt(stats::cor(sums, breeding_values(x)$estimate), 0.9)
  both <- pedigree_profile(cbind(y, age) ~ 1, records, K = g, control = no_curves())
  expect_equal(marker_effects(both)$estimate[1:400], marker_effects(x)$estimate, tolerance = 1e-4)
  pedigree <- data.frame(id = records$id, sire = paste0("s", 1:15), dam = NA)
  expect_equal(
    relationship_matrix(single_step(pedigree, g)),
    relationship_matrix(single_step(pedigree, genomic_matrix(g)))
  )
  expect_refusal(fit_to(g[-1L, ], unmatched = "founder"), "unmatched", "cannot be added")
  expect_refusal(
    genomic_matrix(g, control = profile_control(memory = 5e-4)), "memory", "impute the calls"
  )
})
