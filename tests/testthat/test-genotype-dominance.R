cohort <- small_cohort(150L, 300L)

# Vitezica, Varona and Legarra (2013), by its table of the three genotypes.
dense_dominance <- function(counts) {
  p <- colMeans(counts, na.rm = TRUE) / 2
  q <- 1 - p
  codes <- rbind(-2 * p^2, 2 * p * q, -2 * q^2)
  w <- replace(counts, TRUE, codes[cbind(c(counts) + 1, c(col(counts)))])
  tcrossprod(replace(w, is.na(w), 0)) / sum((2 * p * q)^2, na.rm = TRUE)
}

test_that("the dominance matrix follows its definition, with gaps and monomorphic markers", {
  counts <- cohort$counts
  counts[, 1:3] <- rep(c(0L, 2L, NA), each = 150L)
  expected <- dense_dominance(counts)
  for (g in list(counts, 2L - counts, read_genotypes(plink_files_of(counts)))) {
    expect_equal(genomic_matrix(g, "dominance"), expected, tolerance = 1e-12)
  }
  chosen <- as_genotypes(counts)[5:90, -7L]
  expect_equal(genomic_matrix(chosen, "dominance"), dense_dominance(counts[5:90, -7L]))
  counts[9L, ] <- NA
  expect_equal(genomic_matrix(counts, "dominance"), dense_dominance(counts[-9L, ]))
})

test_that("in Hardy and Weinberg's proportions it has the mean diagonal 1, and is orthogonal", {
  counts <- as.matrix(expand.grid(rep(0:2, c(9L, 6L, 1L)), c(0, 1, 1, 2)))
  dominance <- genomic_matrix(unname(counts), "dominance")
  expect_equal(mean(diag(dominance)), 1)
  expect_lt(max(abs(dominance %*% cbind(1, counts))), 1e-12)
})

test_that("a model has additive and dominance variances", {
  d <- cohort$records
  is_mixed <- replace(cohort$counts == 1L, is.na(cohort$counts), FALSE)
  d$y <- d$y + withr::with_seed(2, drop(is_mixed %*% rnorm(300L, sd = 0.1)))
  matrices <- list(dense_genomic(cohort$counts), dense_dominance(cohort$counts), diag(150L))
  loglik <- function(variances) {
    dense_fit(d$y, cbind(1, d$age), Reduce(`+`, Map(`*`, matrices, variances)))$loglik
  }
  given <- list(additive = cohort$g, dominance = genomic_matrix(cohort$g, "dominance"))
  x <- pedigree_profile(y ~ age, d, K = given, control = no_curves())
  expect_identical(tidy(x)$term, c("additive", "dominance", "residual", "h2"))
  expect_close(logLik(x), loglik(coef(x)))
  end <- tidy(x)$conf.high[[2L]]
  held <- optim(
    c(0.3, 0.3), function(p) -loglik(c(p[[1L]], end, p[[2L]])), method = "L-BFGS-B", lower = 0
  )
  expect_close(2 * (c(logLik(x)) + held$value), qchisq(0.95, 1), 1e-4)
  named <- pedigree_profile(y ~ age + (1 | dominance(id)), d, K = given, control = no_curves())
  expect_same_answer(named, x)
  expect_identical(breeding_values(x, "dominance")$id, d$id)
})

test_that("genotypes that do not show dominance are refused with the cause", {
  refused <- function(g, text) expect_refusal(genomic_matrix(g, "dominance"), "genotypes", text)
  counts <- cohort$counts
  refused(replace(counts, 1L, 0.7), "holds dosages")
  refused(as_genotypes(2L * counts, ploidy = 4), "ploidy of 4. Polyploids")
  refused(as_genotypes(counts %/% 2L, ploidy = 1), "ploidy of 1.*no heterozygotes")
  lines <- 2L * (counts > 0L)
  refused(lines, "has 0% of those.*inbred lines")
  refused(replace(lines, seq(1L, length(lines), 47L), 1L), "has 5% of those")
  hybrids <- (lines[1:75, ] + lines[76:150, ]) / 2
  expect_equal(genomic_matrix(hybrids, "dominance"), dense_dominance(hybrids))
})
