test_that("named sex chromosomes and organelles are left out, however they are spelt", {
  autosomes <- c("chr1", "Chr02", "3", "1A", "7D", "2L", "0", "Un", "scaffold_23", "LG24", "chr25")
  others <- c(
    "X", "chrX", "ChrY", "XY", "PAR1", "par2", "MT", "chrM", "Z", "chrW", "Pt", "chloroplast",
    "chrX_KI270880v1_alt"
  )
  codes <- c(autosomes, others)
  expect_identical(chromosomes_kept(codes), autosomes)
  expect_identical(chromosomes_kept(codes, chromosomes = "all"), codes)
  expect_identical(chromosomes_kept(codes, chromosomes = c(1:2, "x")), c(
    "chr1", "Chr02", "X", "chrX", "chrX_KI270880v1_alt"
  ))
  for (stem in c("BTA", "SSC", "CHI", "LG_")) {
    expect_identical(chromosomes_kept(paste0(stem, c(1:11, "X", "Y", "MT"))), paste0(stem, 1:11))
  }
  roman <- as.character(utils::as.roman(1:16))
  expect_identical(chromosomes_kept(c(roman, "Mito")), roman)
  expect_identical(chromosomes_kept(c(roman[1:5], "X", "MtDNA")), roman[1:5])
  expect_refusal(chromosomes_kept("X"), "genotypes", "chromosomes = \"all\"")
  expect_refusal(chromosomes_kept(1, chromosomes = TRUE), "argument", "chromosomes")
})

test_that("a numbered X is found from its length or from the males' calls", {
  last_of <- function(...) max(as.numeric(chromosomes_kept(...)))
  falling <- function(count, first, last) seq(first, last, length.out = count)
  expect_equal(last_of(1:26, c(falling(22, 249, 48), 155, 59, 155, 0.016)), 22)
  expect_equal(last_of(c(1:22, 24:25), c(falling(22, 249, 48), 59, 155)), 22)
  expect_equal(last_of(1:26, falling(26, 275, 44)), 26)
  expect_equal(last_of(1:27, c(falling(26, 275, 44), 135)), 26)
  expect_equal(last_of(1:30, c(falling(29, 158, 51), 139)), 29)
  expect_equal(last_of(1:19, c(falling(18, 274, 56), 126)), 18)
  expect_equal(last_of(1:21, 700), 21)
  expect_equal(last_of(1:23, sex = 1:2, single = 23), 22)
  expect_equal(last_of(1:20, sex = 1:2, single = 20), 19)
  expect_equal(last_of(1:26, sex = 1:2), 26)
})

test_that("without evidence, the numbers decide only where they can", {
  for (count in c(22, 29, 31, 38)) expect_length(chromosomes_kept(seq_len(count)), count)
  expect_length(chromosomes_kept(c(1:26, "X")), 26L)
  expect_length(chromosomes_kept(c(1:23, 26)), 22L)
  expect_identical(chromosomes_kept(c("1.0", "23.0")), "1.0")
  expect_refusal(chromosomes_kept(1:26), "genotypes", "whether 23 is X.*1:22.*all")
  # The Nile tilapia has no linkage group 21.
  expect_refusal(chromosomes_kept(c(1:20, 22:23)), "genotypes", "whether 23 is X")
  expect_refusal(chromosomes_kept(1:30, sex = 2), "genotypes", "whether 27 or 30 is X.*1:29")
  expect_length(chromosomes_kept(1:30, chromosomes = 1:29), 29L)
})

test_that("the matrix is PLINK's, and what it leaves out is printed", {
  prefix <- genome_files(c(0:3, "X", "MT"), c(1, 1, -1, 1, 1, 1))
  g <- read_genotypes(prefix)
  said <- "16 markers not on autosomes \\(X, MT\\).*8 markers with a negative position"
  expect_match(printed(g), said)
  expect_match(printed(pedigree_profile(y ~ 1, small_cohort(80L, 9L)$records, K = g)), said)
  expect_identical(colnames(read_genotypes(prefix, markers = c(17, 25, 33))), "m25")
  skip_if(!nzchar(Sys.which("plink1.9")), "plink1.9 is not installed")
  options <- c("--bfile", prefix, "--make-grm-bin", "--threads", 1, "--out", prefix)
  expect_equal(system2("plink1.9", options, stdout = FALSE), 0L)
  expect_lt(max(abs(genomic_matrix(g, "gcta") - read_grm(prefix))), 1e-6)
})

test_that("the males' calls show an X of any number or name, and no more than it", {
  accessions <- paste0("NC_0373", 28:33, ".1")
  for (case in list(list(1:7, 7L), list(1:4, 1L), list(accessions, accessions[[3L]]))) {
    kept <- function(...) chromosomes_kept(case[[1L]], sex = c(1, 1, 1, 2), ...)
    expect_identical(kept(single = case[[2L]]), as.character(setdiff(case[[1L]], case[[2L]])))
    expect_identical(kept(), as.character(case[[1L]]))
  }
})

test_that("a .raw file whose males lack heterozygotes in a run of markers is refused", {
  counts <- small_cohort(120L, 200L, missing = 0)$counts
  sex <- rep_len(1:2, 120L)
  raw_of <- function(counts) {
    people <- paste(0, rownames(counts), 0, 0, sex, -9, apply(counts, 1L, paste, collapse = " "))
    header <- paste(c("FID IID PAT MAT SEX PHENOTYPE", colnames(counts)), collapse = " ")
    c(header, people)
  }
  expect_identical(ncol(read_genotypes(file_of(raw_of(counts), ".raw"))), 200L)
  counts[sex == 1L, 166:200] <- 2L * (counts[sex == 1L, 166:200] > 0L)
  path <- file_of(raw_of(counts), ".raw")
  expect_refusal(read_genotypes(path), "genotypes", "between numbers 171 and 200.*sex chromosome")
  expect_identical(ncol(read_genotypes(path, markers = 1:165)), 165L)
  expect_identical(ncol(read_genotypes(path, chromosomes = "all")), 200L)
})
