cohort <- small_cohort(60L, 120L, missing = 0.01)
counts <- cohort$counts

raw_table <- data.frame(
  FID = "f", IID = rownames(counts), PAT = 0, MAT = 0, SEX = 1:2, PHENOTYPE = 2:1, counts,
  row.names = NULL
)

test_that("a table's IDs and other labels are not taken for markers", {
  id <- rownames(counts)
  tables <- list(
    as.data.frame(counts), data.frame(ID = id, counts, row.names = NULL), raw_table,
    data.frame(taxa = factor(id), counts, row.names = NULL), data.frame(counts, who = id),
    data.table::data.table(line = id, counts), raw_table[-1L], raw_table[c(7:126, 1:6)],
    data.frame(X = 1:60, id = id, counts), cbind(raw_table, m1_HET = 1)
  )
  if (requireNamespace("tibble", quietly = TRUE)) tables$tibble <- tibble::tibble(raw_table)
  for (table in tables) expect_equal(as.matrix(as_genotypes(table)), counts)
  numbered <- `rownames<-`(counts, 100000L + 0:59)
  for (table in list(data.frame(tag = 1e5 + 0:59, counts), cbind(ID = 1e5 + 0:59, counts))) {
    expect_equal(as.matrix(as_genotypes(table)), numbered)
  }
  within <- transform(raw_table, FID = rep(1:30, each = 2), IID = 1:2)
  expect_identical(rownames(as_genotypes(within))[2:3], c("1:2", "2:1"))
  expect_refusal(as_genotypes(data.frame(id, m1 = "AG", counts)), "genotypes", "\"m1\".*\"AG\"")
  expect_refusal(as_genotypes(data.frame(id = "a", counts)), "matrix", "repeated")
  expect_refusal(as_genotypes(data.frame(id)), "genotypes", "no columns of markers")
  expect_refusal(as_genotypes(counts * NA), "genotypes", "no calls")
})

test_that("a .raw file gives its counts, and keeps its IDs as text", {
  path <- withr::local_tempfile(fileext = ".raw")
  raw_table$IID <- rownames(counts) <- sprintf("%03d", 1:60)
  for (sep in c(" ", "\t", ",")) {
    utils::write.table(raw_table, path, sep = sep, quote = sep == ",", row.names = FALSE)
    expect_equal(as.matrix(read_genotypes(path)), counts)
  }
  utils::write.table(raw_table, path, sep = ";", na = "\"n/a\"", row.names = FALSE)
  expect_equal(as.matrix(read_genotypes(path, 3:9, c("m2", "m5"))), counts[3:9, c(2, 5)])
  expect_refusal(read_genotypes(path, chromosomes = 1:22), "argument", "no chromosomes")
  cut_file(path, file.size(path) - 40)
  expect_refusal(read_genotypes(path), "file", "line 61")
})

test_that("PLINK's own .raw files give the matrix of their .bed", {
  skip_if(!nzchar(Sys.which("plink1.9")), "plink1.9 is not installed")
  prefix <- plink_files_of(counts)
  for (kind in c("A", "AD")) {
    system2("plink1.9", c("--bfile", prefix, "--recode", kind, "--out", prefix), stdout = FALSE)
    expect_equal(genomic_matrix(read_genotypes(paste0(prefix, ".raw"))), genomic_matrix(counts))
  }
})

test_that("inbred lines give one h2 in every coding, and unclear codes are refused", {
  lines <- 2 * (counts > 0)
  h2 <- function(kernel) tidy(pedigree_profile(y ~ 1, cohort$records, K = kernel, quantity = "h2"))
  expected <- h2(dense_genomic(lines))[c("estimate", "conf.low", "conf.high")]
  codings <- list(
    as_genotypes(lines / 2, ploidy = 1), as_genotypes(1 - lines / 2, ploidy = 1),
    as_genotypes(lines - 1)
  )
  for (g in codings) expect_equal(h2(g)[names(expected)], expected, tolerance = 1e-5)
  expect_equal(as.matrix(as_genotypes(counts - 1)), counts)
  expect_output(print(as_genotypes(counts - 1)), "-1, 0 and 1 are read as")
  for (codes in list(lines / 2, lines / 2 + 1, counts / 2)) {
    expect_refusal(as_genotypes(codes), "genotypes", "inbred lines.*ploidy = 1")
  }
  expect_refusal(as_genotypes(replace(lines / 2, is.na(lines), -1)), "genotypes", "holds -1")
  withr::local_seed(3)
  common <- matrix(rbinom(150L * 400L, 1L, rep(runif(400L, 0.2, 1), each = 150L)), 150L)
  common[runif(length(common)) < 0.05] <- -1
  expect_refusal(as_genotypes(common), "genotypes", "holds -1")
  expect_equal(as.matrix(as_genotypes(lines / 2, ploidy = 2)), lines / 2)
  expect_equal(genomic_matrix(diag(60), "gcta"), dense_genomic(diag(60)))
})

test_that("polyploids are centred and scaled by their ploidy, on every route", {
  withr::local_seed(2)
  dosages <- counts + rbinom(length(counts), 2L, 0.4)
  expect_refusal(as_genotypes(dosages), "genotypes", "ploidy")
  expect_refusal(as_genotypes(dosages / 4, ploidy = 4), "genotypes", "shares")
  expect_refusal(as_genotypes(dosages, ploidy = 3), "genotypes", "from 0 to 3")
  for (markers in list(1:120, 1:20)) {
    g <- as_genotypes(dosages, ploidy = 4)[, markers]
    expected <- 2 * dense_genomic(dosages[, markers] / 2)
    expect_equal(genomic_matrix(g, "gcta"), expected)
    x <- pedigree_profile(y ~ 1, cohort$records, K = g, control = no_curves())
    expect_same_answer(x, pedigree_profile(y ~ 1, cohort$records, K = expected), 1e-4)
    centred <- sweep(dosages[, markers], 2L, 4 * g$markers$frequency)
    sums <- replace(centred, is.na(centred), 0) %*% marker_effects(x)$estimate
    expect_equal(c(sums), breeding_values(x)$estimate)
  }
})

test_that("the codes -1, 0 and 1 are read in a few large families", {
  withr::local_seed(4)
  frequency <- rep(runif(300L, 0.1, 0.9), each = 2L)
  strand <- function() matrix(rbinom(600L, 1L, frequency), 2L)[rep(1:2, 50L), ]
  gamete <- function() ifelse(matrix(runif(30000L) < 0.5, 100L), strand(), strand())
  sibs <- gamete() + gamete()
  expect_equal(unname(as.matrix(as_genotypes(sibs - 1))), sibs)
})

test_that("-1 for a missing call among inbred lines is never read as a homozygote", {
  withr::local_seed(7)
  draw <- function(ploidy, frequency) matrix(rbinom(3e4, ploidy, rep(frequency, each = 100L)), 100L)
  for (frequency in list(runif(300L, 0.5, 0.95), runif(300L, 0.05, 0.95), rep(0.5, 300L))) {
    for (rate in c(0.02, 0.1, 0.33)) {
      lines <- replace(draw(1L, frequency), runif(3e4) < rate, -1L)
      expect_refusal(as_genotypes(lines), "genotypes", "missing call as NA")
    }
    counts <- draw(2L, frequency)
    expect_equal(unname(as.matrix(as_genotypes(counts - 1L))), counts)
  }
})
