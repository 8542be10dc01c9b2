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

test_that("every matrix that PLINK 2 writes is read, or said to be packed", {
  skip_if(!nzchar(Sys.which("plink2")), "plink2 is not installed")
  withr::local_dir(withr::local_tempdir())
  plink2 <- function(...) {
    expect_equal(system2("plink2", c("--threads 1 --memory 640", ...), stdout = FALSE), 0L)
  }
  plink2("--dummy 30 2000 --seed 1 --make-pgen --export A --out made")
  ids <- paste0("p", 1:30)
  writeLines(c("#IID\tSID\tSEX", paste0(ids, "\ts1\t1")), "made.psam")
  counts <- as.matrix(utils::read.delim("made.raw")[-(1:6)])
  counts <- `rownames<-`(counts[, apply(counts, 2L, stats::sd) > 0], ids)
  frequency <- colMeans(counts) / 2
  scaled <- scale(counts, 2 * frequency, sqrt(2 * frequency * (1 - frequency)))
  for (option in c("rel", "rel square", "rel bin", "grm-list", "grm-bin")) {
    plink2("--pfile made --bad-freqs --mac 1 --out", make.names(option), paste0("--make-", option))
    expect_equal(read_grm(make.names(option)), tcrossprod(scaled) / ncol(scaled), tolerance = 1e-5)
  }
  expect_equal(readLines("rel.rel.id", 1L), "#IID\tSID")
  plink2("--pfile made --make-king-table --make-king square --out king")
  expected <- 2 * as.matrix(utils::read.table("king.king"))
  expect_equal(read_grm("king.kin0")[ids, ids], expected, ignore_attr = TRUE, tolerance = 1e-5)
  plink2("--pfile made --bad-freqs --make-rel zs --out packed")
  expect_refusal(read_grm("packed"), "file", "zstd -d")
  plink2("--pfile made --make-just-psam --out people")
  expect_equal(read_phenotypes("people.psam")$IID, ids)
  expect_refusal(read_pedigree("people.psam"), "file", "no parents")
})

test_that("GEMMA's own files give the variances that it reports", {
  wheat <- utils::read.csv(shared_path("data", "wheat", "phenotypes.csv"))
  withr::local_dir(withr::local_tempdir())
  wheat$env1[1:20] <- NA
  utils::write.table(wheat[2:3], "yield.txt", row.names = FALSE, col.names = FALSE)
  run_on_wheat("gemma", "-bfile geno -p yield.txt -gk 1 -maf 0 -o all")
  kinship <- read_grm("output/all.cXX.txt")
  utils::write.table(kinship + 1, "shifted.cXX.txt", row.names = FALSE, col.names = FALSE)
  run_on_wheat("gemma", "-bfile geno -p yield.txt -k shifted.cXX.txt -lmm 1 -maf 0.499 -o fit")
  log <- readLines("output/fit.log.txt")
  reported <- vapply(c("vg", "ve", "pve"), function(name) {
    as.numeric(sub(".*= ", "", grep(paste("^##", name, "estimate"), log, value = TRUE)))
  }, 0)
  fit <- flock_profile(
    PHENO1 ~ 1, read_phenotypes("yield.txt"), NULL, K = read_grm("shifted.cXX.txt")
  )
  expect_close(tidy(fit)$estimate, reported, 1e-4)
})

test_that("matrices of row, column and value are read as each program writes them", {
  withr::local_dir(withr::local_tempdir())
  ids <- c("c", "a", "b")
  expected <- matrix(c(1, 0, 0.5, 0, 1, 0.25, 0.5, 0.25, 1.125), 3, dimnames = list(ids, ids))
  entries <- function(base) {
    paste(c(0, 1, 2, 2, 2) + base, c(0, 1, 0, 1, 2) + base, c(1, 1, 0.5, 0.25, 1.125))
  }
  files <- list(
    gcta.grm.sp = chartr(" ", "\t", entries(0)), gcta.grm.id = paste("f", ids),
    asreml.grm = entries(1), asreml.giv = c("!LDET -0.2 !GROUPSDF 0", entries(1)),
    dense.grm = c("1", "0 1", "0.5 0.25 1.125"), asreml.ped = c("c 0 0", "a 0 0", "b c a"),
    wombat.gin = c("-0.2", entries(1)), wombat.codes = paste(1:3, ids),
    phi2 = c("1 1 .1234567", paste(entries(1), 0)),
    pedindex.out = sprintf("%5d 7%s", 1:3, ids),
    pedindex.cde = c(
      "pedindex.out", " 5 IBDID IBDID I", " 1 BLANK BLANK C", " 1 FAMILY ID FAMID C", " 1 ID ID C"
    ),
    king.kin = c("FID\tID1\tID2\tKinship", "f\tc\tb\t0.25"),
    king.kin0 = c("FID1\tID1\tFID2\tID2\tKinship", "g\ta\tf\tb\t0.125")
  )
  Map(writeLines, files, names(files))
  expect_read <- function(values, wanted = expected) {
    expect_equal(as.matrix(values)[ids, ids], wanted)
  }
  for (path in c("gcta", "gcta.grm.sp", "wombat.gin", "phi2")) expect_read(read_grm(path))
  for (path in c("asreml.grm", "asreml.giv", "dense.grm")) {
    expect_read(read_grm(path, "asreml.ped"))
    expect_read(read_grm(path, ids))
    expect_equal(rownames(read_grm(path)), c("1", "2", "3"))
  }
  expect_read(read_grm("king.kin0"), `diag<-`(expected, 1))
  expect_s4_class(read_grm("gcta"), "sparseMatrix")
  expect_true(attr(read_grm("asreml.giv"), "INVERSE"))
  refused <- function(lines, kind, text) {
    expect_refusal(read_grm(file_of(lines, ".giv"), ids), kind, text)
  }
  refused(entries(1)[1:2], "file", "2 rows.*3 IDs")
  refused(entries(1)[1:4], "matrix", "truncated.*\"b\"")
  refused(entries(0), "file", "2 rows")
  refused(c(entries(1), "1 3 0.4"), "matrix", "two different entries")
  refused(c(entries(1), "3 x 1"), "file", "3 x 1")
  refused(c("!GROUPSDF 2", entries(1)), "file", "`groups`")
})
