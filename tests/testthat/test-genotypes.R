cohort <- small_cohort(43L, 260L)

test_that("a file gives the counts that were written, for any number of people in its last byte", {
  for (people in 40:43) {
    counts <- cohort$counts[seq_len(people), ]
    prefix <- plink_files_of(counts)
    g <- read_genotypes(prefix)
    expect_equal(as.matrix(g), counts)
    expect_equal(g$markers$frequency, unname(colMeans(counts, na.rm = TRUE)) / 2)
    expect_equal(g$markers$missing, unname(colMeans(is.na(counts))))
    expect_identical(read_genotypes(paste0(prefix, ".bed")), g)
  }
  bim <- paste0(prefix, ".bim")
  writeLines(gsub("\t", ";", readLines(bim)), bim)
  fam <- paste0(prefix, ".fam")
  writeLines(gsub(" ", ",", readLines(fam)), fam)
  expect_identical(read_genotypes(prefix), g)
  expect_output(print(g), "43 individuals at 260 markers")
})

test_that("the matrix follows its definition, for counts, dosages and subsets", {
  counts <- cbind(cohort$counts, same = 2L, empty = NA, rare = c(1L, integer(42L)))
  dosages <- counts * 0.9
  prefix <- plink_files_of(counts)
  stores <- list(read_genotypes(prefix), as_genotypes(counts), as_genotypes(dosages))
  people <- c(40:3, 43)
  for (method in c("vanraden", "gcta")) {
    for (index in 1:3) {
      given <- if (index == 3L) dosages else counts
      g <- stores[[index]]
      expect_equal(genomic_matrix(g, method), dense_genomic(given, method), tolerance = 1e-12)
      expect_equal(
        genomic_matrix(g[people, -(1:9)], method), dense_genomic(given[people, -(1:9)], method),
        tolerance = 1e-12
      )
    }
  }
  expect_identical(genomic_matrix(counts), genomic_matrix(stores[[1L]], "vanraden"))
  expect_output(print(stores[[1L]]), "drop 2 monomorphic markers")
  expect_output(print(stores[[1L]][-1L, ]), "drop 3 monomorphic markers")
})

test_that("the matrix is PLINK's to single precision where no call is missing", {
  skip_if(!nzchar(Sys.which("plink1.9")), "plink1.9 is not installed")
  prefix <- plink_files_of(small_cohort(301L, 700L, missing = 0)$counts)
  options <- c("--bfile", prefix, "--make-grm-bin", "--threads", 1, "--out", prefix)
  expect_equal(system2("plink1.9", options, stdout = FALSE), 0L)
  expect_lt(max(abs(genomic_matrix(read_genotypes(prefix), "gcta") - read_grm(prefix))), 2e-7)
})

test_that("people and markers are chosen by name, number, truth value or frequency", {
  prefix <- plink_files_of(cohort$counts)
  g <- read_genotypes(prefix)
  expected <- cohort$counts[c(5, 2), c(3, 7)]
  expect_equal(as.matrix(g[c("p5", "p2"), c("m3", "m7")]), expected)
  expect_equal(as.matrix(g[c(5, 2), 1:260 %in% c(3, 7), drop = FALSE]), expected)
  expect_equal(as.matrix(read_genotypes(prefix, c("p5", "p2"), c(3, 7))), expected)
  frequency <- colMeans(cohort$counts[1:20, ], na.rm = TRUE) / 2
  common <- names(which(pmin(frequency, 1 - frequency) >= 0.25))
  expect_identical(colnames(read_genotypes(prefix, 1:20, maf = 0.25)), common)
  expect_identical(colnames(as_genotypes(cohort$counts[1:20, ], maf = 0.25)), common)
  for (index in list(c(TRUE, FALSE), 261, NA, c(-1, 2), 1.5, integer(), c(1, 1))) {
    expect_refusal(g[, index], "argument", "index of the markers")
  }
  expect_refusal(g["p99", ], "unmatched", "p99")
  expect_refusal(g[1:3], "argument", "two indices")
})

test_that("what is no count or dosage is refused", {
  expect_refusal(as_genotypes(replace(cohort$counts, 1L, -1L)), "genotypes", "holds -1")
  expect_refusal(as_genotypes(replace(cohort$counts, 1L, 9L)), "genotypes", "holds 9")
  expect_refusal(as_genotypes(cbind(id = "a", m = 1)), "genotypes", "row names")
  expect_refusal(genomic_matrix(matrix(2, 3, 3)), "genotypes", "monomorphic")
  expect_refusal(
    genomic_matrix(cohort$g, control = profile_control(memory = 1e-6)), "memory", "no matrix"
  )
})

test_that("a cut or mismatched file is refused with the cause", {
  damaged <- function(ending, damage) {
    prefix <- plink_files_of(cohort$counts)
    damage(paste0(prefix, ending))
    read_genotypes(prefix)
  }
  edit <- function(change) function(path) writeLines(change(readLines(path)), path)
  set_byte <- function(at) {
    function(path) writeBin(replace(readBin(path, "raw", 1e4), at, raw(1)), path)
  }
  expect_refusal(damaged(".bed", function(path) cut_file(path, 2000)), "file", "truncated")
  expect_refusal(damaged(".bed", set_byte(1L)), "file", "does not begin")
  expect_refusal(damaged(".bed", set_byte(3L)), "file", "by individual")
  expect_refusal(damaged(".bim", edit(function(lines) lines[-1L])), "file", "259 markers")
  expect_refusal(damaged(".bim", unlink), "file", "no file .*bim")
  expect_refusal(damaged(".fam", edit(function(lines) lines[-1L])), "file", "more individuals")
  extra <- edit(function(lines) c(lines, "q q 0 0 0 -9"))
  expect_refusal(damaged(".fam", extra), "file", "fewer individuals")
})

test_that("a parent with the first allele throughout may be last in a cross or among lines", {
  withr::local_seed(1)
  draw <- function(copies, chance) matrix(rbinom(98 * 400, copies, rep(chance, each = 98)), 98)
  progeny <- list(
    lines = 2 * draw(1, 0.5), f2 = draw(2, 0.5), backcross = draw(1, 0.5),
    to_that_parent = 1 + draw(1, 0.5), introgressed = 2 * draw(1, 0.1),
    reference = 2 * draw(1, runif(400, 0.3, 0.95))
  )
  files_of <- function(counts) {
    dimnames(counts) <- list(paste0("p", 1:100), paste0("m", 1:400))
    plink_files_of(counts, parent.frame())
  }
  for (counts in progeny) {
    counts <- rbind(counts, 0, 2)
    expect_equal(unname(as.matrix(read_genotypes(files_of(counts)))), counts)
  }
  for (counts in list(draw(2, 0.3), draw(2, runif(400)), 2 * draw(1, runif(400, 0.05, 0.5)))) {
    expect_refusal(read_genotypes(files_of(rbind(counts, 0, 2))), "file", "fewer individuals")
  }
})

test_that("a .fam file may have each line within quotes", {
  prefix <- plink_files_of(cohort$counts)
  fam <- paste0(prefix, ".fam")
  lines <- readLines(fam)
  for (sep in c(" ", "\t", ",", "\" \"")) {
    writeLines(paste0("\"", gsub(" ", sep, lines), "\""), fam)
    expect_identical(rownames(read_genotypes(prefix)), rownames(cohort$counts))
  }
})

test_that("a .bim file may lack its centimorgans, and nothing else", {
  prefix <- plink_files_of(cohort$counts)
  g <- read_genotypes(prefix)
  bim <- paste0(prefix, ".bim")
  columns <- utils::read.table(bim)
  without <- function(column, sep = " ") {
    writeLines(do.call(paste, c(columns[-column], sep = sep)), bim)
    read_genotypes(prefix)
  }
  for (sep in c(" ", "\t", ",")) expect_identical(without(3L, sep), g)
  expect_refusal(without(6L), "file", "5 columns")
  expect_refusal(without(2:3), "file", "4 columns")
  columns[2L, 4L] <- "1,200"
  expect_refusal(without(3L), "file", "line 2 has \"1,200\" for its position")
})

test_that("a saved result says that its file has changed or moved, and keeps its tables", {
  prefix <- plink_files_of(cohort$counts)
  bed <- paste0(prefix, ".bed")
  x <- pedigree_profile(y ~ 1, cohort$records, K = read_genotypes(prefix))
  saved <- unserialize(serialize(x, NULL))
  expect_equal(profile_at(saved, tidy(x)$estimate[[3L]], "h2")$deviance, 0, tolerance = 1e-6)
  bytes <- readBin(bed, "raw", 1e4)
  writeBin(replace(bytes, 100L, !bytes[[100L]]), bed)
  expect_refusal(profile_at(saved, 0.5, "h2"), "stale_file", "cohort.bed.* changed at marker 9")
  unlink(bed)
  expect_refusal(breeding_values(saved), "stale_file", "has moved")
  expect_identical(tidy(saved), tidy(x))
  expect_match(printed(saved), "h2")
})
