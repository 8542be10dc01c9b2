# Runs a program on a copy of the wheat genotypes in the working directory.
run_on_wheat <- function(program, ...) {
  testthat::skip_if(!nzchar(Sys.which(program)), paste(program, "is not installed"))
  file.copy(
    shared_path("data", "wheat", paste0("geno.", c("bed", "bim", "fam"))), ".", copy.mode = FALSE
  )
  testthat::expect_equal(system2(program, c(...), stdout = FALSE, stderr = FALSE), 0L)
}

# The wheat lines' centred allele counts, decoded from the .bed file.
wheat_counts <- function() {
  bytes <- readBin(shared_path("data", "wheat", "geno.bed"), "raw", 1e6)[-(1:3)]
  bits <- matrix(as.integer(rawToBits(bytes)), 2L)
  counts <- matrix(colSums(bits), 600L)[1:599, ]
  rownames(counts) <- utils::read.table(shared_path("data", "wheat", "geno.fam"))[[2L]]
  scale(counts, scale = FALSE)
}

test_that("every matrix that PLINK writes is read", {
  counts <- wheat_counts()
  frequency <- attr(counts, "scaled:center") / 2
  expected <- counts %*% (t(counts) / (2 * frequency * (1 - frequency))) / ncol(counts)
  withr::local_dir(withr::local_tempdir())
  options <- c(
    "grm-bin", "grm-gz", "grm-gz no-gz", "rel", "rel gz", "rel square", "rel square0", "rel bin",
    "rel bin4", "rel triangle bin"
  )
  for (option in options) {
    prefix <- make.names(option)
    run_on_wheat("plink1.9", "--bfile geno --threads 1 --out", prefix, paste0("--make-", option))
    expect_equal(read_grm(prefix), expected, tolerance = 1e-5)
  }
  for (path in c("grm.bin.grm", "grm.bin.grm.bin", "grm.bin.grm.id")) {
    expect_identical(read_grm(path), read_grm("grm.bin"))
  }
  for (path in setdiff(list.files(pattern = "[.](bin|gz|rel|grm)$"), "grm.bin.grm.N.bin")) {
    cut_file(path, file.size(path) / 2)
    expect_refusal(read_grm(path), "file", "truncated|incomplete")
  }
})

test_that("GEMMA's matrix is read with its .fam, and PLINK's phenotypes with it", {
  counts <- wheat_counts()
  wheat <- utils::read.csv(shared_path("data", "wheat", "phenotypes.csv"))
  withr::local_dir(withr::local_tempdir())
  wheat$env1[1:20] <- -9
  utils::write.table(wheat[c(1, 1, 2)], "yield.txt", row.names = FALSE, col.names = FALSE)
  run_on_wheat("plink1.9", "--bfile geno --pheno yield.txt --allow-no-sex --make-bed --out lines")
  run_on_wheat("gemma", "-bfile lines -gk 1 -maf 0 -o lines")
  kinship <- read_grm("output/lines.cXX.txt", "lines.fam")
  expect_equal(kinship, tcrossprod(counts) / ncol(counts), tolerance = 1e-6)
  expect_identical(read_grm("output/lines"), kinship)
  profile <- function(...) flock_profile(..., pedigree = NULL, K = kinship)
  expected <- profile(env1 ~ 1, wheat[-(1:20), ])
  expect_same_answer(profile(PHENO1 ~ 1, read_phenotypes("yield.txt")), expected)
  expect_same_answer(profile(PHENO1 ~ 1, read_phenotypes("lines.fam")), expected, 1e-4)
  expect_refusal(profile(env1 ~ 1, wheat), "missing_code", "20 values of -9")
})

test_that("IDs that repeat across families take the family's name", {
  kinship <- read_grm(file_of(c("1", "0.5 2"), ".rel"), file_of(c("#FID IID", "a 01", "b 01")))
  expect_equal(kinship, matrix(c(1, 0.5, 0.5, 2), 2, dimnames = rep(list(c("a:01", "b:01")), 2)))
})

test_that("a matrix is read as R or a spreadsheet saves it", {
  path <- withr::local_tempfile(fileext = ".csv")
  writers <- list(utils::write.csv, utils::write.csv2, utils::write.table, function(x, path) {
    utils::write.table(x, path, sep = "\t", quote = FALSE)
  })
  for (ids in list(c("30", "007", "12"), c("ewe 1", "Ann", "Nan"))) {
    kinship <- matrix(c(1.02, 0.5, -0.01, 0.5, 1, 0, -0.01, 0, 1.125), 3, dimnames = list(ids, ids))
    for (write in writers) {
      write(kinship[, 3:1], path)
      expect_equal(read_grm(path), kinship)
    }
    utils::write.csv(kinship, path, row.names = FALSE)
    expect_equal(read_grm(path), kinship)
    utils::write.table(kinship, path, col.names = FALSE)
    expect_equal(read_grm(path), kinship)
  }
  two <- file_of(c("f a", "f b"))
  expected <- matrix(c(1, 0.5, 0.5, 1.25), 2, dimnames = rep(list(c("a", "b")), 2))
  utils::write.csv(unname(expected), path)
  expect_equal(read_grm(path, two), expected)
  forms <- list(
    charToRaw("1 0.5\n0.5 1.25"), c("1;0,5", "", "0,5;1,25"), c("\ufeff1,0.5", "0.5,1.25"),
    c("\"1\" \"0.5\"", "\"0.5\" \"1.25\""), c("Kinship", ",a,b", "a,1,0.5", "b,0.5,1.25")
  )
  for (form in forms) expect_equal(read_grm(file_of(form), two), expected)
  expect_refusal(read_grm(file_of(c("1,0.5", "0.5,#REF!")), two), "file", "#REF!")
  expect_refusal(read_grm(file_of(c("1,0.5,0", "0.5,1,0"))), "file", "2 rows of 3 fields")
  expect_refusal(read_grm(file_of(c(",a,b", "a,1,0.5"))), "file", "1 row of 3 fields")
  expect_refusal(read_grm(path, file_of("f a")), "file", "2 rows.*1 ID")
  expect_refusal(read_grm(path, memory = 0), "memory", "2 individuals")
})

test_that("a file that disagrees with its IDs is refused before memory is taken", {
  two <- file_of(c("a a", "b b"))
  many <- file_of(paste("f", 1:2e5))
  binary <- file_of(writeBin(c(1, 0.5, 1), raw(), size = 4, endian = "little"), ".grm.bin")
  expect_equal(c(read_grm(binary, two)), c(1, 0.5, 0.5, 1))
  expect_refusal(read_grm(binary, many), "file", "12 bytes.*200000 IDs")
  expect_refusal(read_grm(binary, two, memory = 0), "memory", "2 individuals")
  expect_refusal(read_grm(binary), "file", "grm.id")
  text <- function(...) file_of(c(...), ".rel", parent.frame())
  expect_refusal(read_grm(text("1", "0.5 1"), many), "file", "8 bytes.*200000 IDs")
  expect_refusal(read_grm(text("1", "0.5 1", "0 0 1"), two), "file", "3 lines.*2 IDs")
  expect_refusal(read_grm(text("1", "0.5"), two), "file", "line 2 has 1 number")
  expect_refusal(read_grm(text("1", "0.5 one"), two), "file", "one")
  expect_refusal(read_grm(text(charToRaw("1\n0.5 1.0")), two), "file", "truncated")
  expect_refusal(
    read_grm(file_of(c("1 1 9 1", "2 2 9 1", "2 1 9 0"), ".grm.gz"), two), "file", "row 2"
  )
  expect_refusal(read_grm(binary, file_of(c("a a", "a a"))), "matrix", "repeated")
  expect_refusal(read_grm(tempfile()), "file", "no such file")
})
