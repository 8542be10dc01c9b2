# Genotypes: from the file to the set of h2 with its curve, against BOLT-REML's fit, and the matrix
# against PLINK 2's. Each side has one thread. The arguments choose among the jobs "matrix",
# "small", "sets" and "large"; BOLT takes an hour on the last. Simulated cohorts are kept in the
# folder that PROFLIK_COHORTS names, if it names one.

library(proflik)
source("bench/timing.R")
problems <- new.env()
source(shared("problems", "cohort.R"), problems)
Sys.setenv(OPENBLAS_NUM_THREADS = 1, OMP_NUM_THREADS = 1)

jobs <- commandArgs(trailingOnly = TRUE)
if (length(jobs) == 0L) jobs <- c("large", "small", "sets", "matrix")

cohort <- function(people, markers) {
  prefix <- file.path(Sys.getenv("PROFLIK_COHORTS", tempdir()), sprintf("c%.0f", people))
  saved <- paste0(prefix, ".rds")
  if (!file.exists(saved)) saveRDS(problems$simulate_cohort(prefix, people, markers), saved)
  list(prefix = prefix, records = readRDS(saved), people = people, markers = markers)
}

run_peer <- function(program, ...) {
  log <- tempfile()
  time <- seconds(function() stopifnot(system2(program, shQuote(c(...)), log, log) == 0L), 1L)
  list(seconds = time, log = readLines(log))
}

# `sets` names each marker's component.
bolt_reml <- function(cohort, sets = NULL) {
  files <- c(records = tempfile(), sets = tempfile())
  write.table(
    data.frame(FID = cohort$records$id, IID = cohort$records$id, cohort$records[c("age", "y")]),
    files[["records"]], quote = FALSE, row.names = FALSE
  )
  writeLines(paste0("m", seq_along(sets), " ", sets), files[["sets"]])
  fit <- run_peer(
    "bolt", "--reml", "--bfile", cohort$prefix,
    "--phenoFile", files[["records"]], "--phenoCol", "y",
    "--covarFile", files[["records"]], "--qCovarCol", "age", "--numThreads", "1",
    if (!is.null(sets)) c("--modelSnps", files[["sets"]])
  )
  line <- grep("h2g (1,1)", fit$log, fixed = TRUE, value = TRUE)[[1L]]
  list(seconds = fit$seconds, h2 = as.numeric(sub(".*: *([^ ]+) .*", "\\1", line)))
}

profile_cohort <- function(cohort, threads, sets = NULL) {
  g <- read_genotypes(cohort$prefix)
  if (!is.null(sets)) g <- lapply(split(seq_along(sets), sets), function(markers) g[, markers])
  pedigree_profile(
    y ~ age, cohort$records, K = g, quantity = "h2", control = profile_control(threads = threads)
  )
}

against_bolt <- function(title, cohort, sets = NULL) {
  x <- NULL
  ours <- seconds(function() x <<- profile_cohort(cohort, 1, sets), 1L)
  peak <- peak_gib()
  bolt <- bolt_reml(cohort, sets)
  show_table(title, data.frame(
    seconds = ours, bolt = bolt$seconds, ratio = ours / bolt$seconds, peak_gib = peak,
    file_gib = file.size(paste0(cohort$prefix, ".bed")) / 2^30,
    glance(x)[c("probes", "evaluations")], bolt_h2 = bolt$h2,
    tidy(x)[c("estimate", "conf.low", "conf.high", "mc.error", "std.error")]
  ))
}

# This goes first, so that the peak of memory is its own.
if ("large" %in% jobs) {
  against_bolt("100,000 people, 50,000 markers (ratio at most 0.5)", cohort(1e5, 5e4))
}

if ("small" %in% jobs) {
  small <- cohort(2e4, 2e4)
  against_bolt("20,000 people, 20,000 markers (ratio at most 0.5)", small)
  fit <- glance(profile_cohort(small, 2))
  wall <- function(threads) seconds(function() profile_cohort(small, threads), 2L, "wall")
  alone <- wall(1)
  # A step multiplies each probe and the trait by the genotypes twice.
  operations <- 4 * small$people * small$markers * (fit$probes + 1) * fit$evaluations
  show_table("The same, by the clock", data.frame(
    billion_operations_a_second = operations / alone / 1e9, second_thread = alone / wall(2)
  ))
}

if ("sets" %in% jobs) {
  against_bolt("The same, in two sets", cohort(2e4, 2e4), rep(c("a", "b"), c(5e3, 1.5e4)))
}

if ("matrix" %in% jobs) {
  prefix <- cohort(5e3, 2e4)$prefix
  form <- function(threads) {
    function() genomic_matrix(read_genotypes(prefix), "gcta", profile_control(threads = threads))
  }
  ours <- seconds(form(1), 2L)
  plink <- run_peer(
    "plink2", "--bfile", prefix, "--make-grm-bin", "--threads", "1", "--out", tempfile()
  )$seconds
  show_table("The matrix of 5,000 people, 20,000 markers (ratio at most 1)", data.frame(
    seconds = ours, plink2 = plink, ratio = ours / plink,
    billion_operations_a_second = 5e3^2 * 2e4 / ours / 1e9,
    second_thread = seconds(form(1), 2L, "wall") / seconds(form(2), 2L, "wall")
  ))
}
