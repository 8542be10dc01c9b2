counts <- small_cohort(41L, 30L)$counts

# Has PLINK 2 convert a VCF file of the `counts`, and gives the stem of its files.
pgen_files_of <- function(counts, chromosomes = 1, dosages = FALSE,
                          calls = c("0/0", "0/1", "1/1"), alleles = "A", env = parent.frame()) {
  testthat::skip_if_not_installed("pgenlibr")
  testthat::skip_if(!nzchar(Sys.which("plink2")), "needs plink2")
  stem <- file.path(withr::local_tempdir(.local_envir = env), "cohort")
  calls <- if (dosages) as.character(counts) else calls[counts + 1L]
  calls <- matrix(replace(calls, is.na(calls), "."), nrow(counts))
  fixed <- paste(
    chromosomes, seq_len(ncol(counts)), colnames(counts), "G", alleles, ".", ".", "NOTE=a,\"b",
    if (dosages) "DS" else "GT", sep = "\t"
  )
  columns <- c("#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
  writeLines(c(
    "##fileformat=VCFv4.2", "##FORMAT=<ID=DS,Number=1,Type=Float,Description=\"Dosage\">",
    "##INFO=<ID=NOTE,Number=.,Type=String,Description=\"Any text\">",
    paste(c(columns, rownames(counts)), collapse = "\t"),
    paste(fixed, apply(calls, 2L, paste, collapse = "\t"), sep = "\t")
  ), paste0(stem, ".vcf"))
  input <- c("--vcf", paste0(stem, ".vcf"), if (dosages) "dosage=DS")
  system2("plink2", shQuote(c(input, "--make-pgen", "--out", stem)), FALSE, FALSE)
  stem
}

test_that("a .pgen file gives its calls, packed, on the autosomes", {
  stem <- pgen_files_of(counts, rep(c("1", "2", "MT"), each = 10L))
  g <- read_genotypes(stem)
  expect_equal(as.matrix(g), counts[, 1:20])
  expect_identical(read_genotypes(paste0(stem, ".pgen")), g)
  expect_length(g$store$packed, 11L * 30L)
  expect_identical(unlist(g$markers[12L, 1:5], use.names = FALSE), c("m12", "2", "12", "A", "G"))
  chosen <- read_genotypes(stem, people = c("p9", "p2"), chromosomes = 2)
  expect_equal(as.matrix(chosen), counts[c(9L, 2L), 11:20])
})

test_that("several ALT alleles count as one", {
  stem <- pgen_files_of(counts, calls = c("0/0", "0/2", "1/2"), alleles = "A,T")
  expect_equal(as.matrix(read_genotypes(stem)), counts)
})

test_that("a .pgen file gives its dosages", {
  dosages <- round(0.9 * counts + 0.1 * sin(seq_along(counts))^2, 3L)
  g <- read_genotypes(pgen_files_of(dosages, dosages = TRUE))
  expect_equal(as.matrix(g), dosages, tolerance = 1e-4)
  expect_equal(genomic_matrix(g, "gcta"), dense_genomic(dosages), tolerance = 1e-4)
})

test_that("files that do not belong with a .pgen file are refused", {
  for (ending in c(".psam", ".pvar")) {
    stem <- pgen_files_of(counts)
    writeLines(head(readLines(paste0(stem, ending)), -1L), paste0(stem, ending))
    expect_refusal(read_genotypes(stem), "file", "cohort.pgen")
    unlink(paste0(stem, ending))
    expect_refusal(read_genotypes(stem), "file", "--make-pgen")
  }
})

test_that("calls are packed in chunks, until one has a dosage", {
  many <- matrix(rep_len(c(0, 1, 2, NA, 1), 2049L * 2100L), 2049L)
  store <- function(all) pgen_store(function(markers) all[, markers], 2049L, 2100L, "file")
  expect_identical(store(many)$packed, as_genotypes(many)$store$packed)
  many[length(many)] <- 0.5
  expect_identical(store(many), list(dosages = many))
})

test_that("other formats get the command that converts them", {
  expect_refusal(read_genotypes("cohort.vcf.gz"), "file", "plink2 --vcf FILE --make-pgen")
  expect_refusal(read_genotypes("cohort.BGEN"), "file", "plink2 --bgen FILE")
})
