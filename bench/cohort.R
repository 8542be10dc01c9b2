# Genotypes: from the file to the sets with their curves, against BOLT-REML's fit, and the matrix
# against PLINK 2's. Each side has one thread. The arguments choose among the jobs "matrix",
# "small", "models", "later", "large" and "large-sets"; BOLT takes an hour on "large". With "alone",
# BOLT is left out. Simulated cohorts are kept in the folder that PROFLIK_COHORTS names, if any.

library(proflik)
source("bench/timing.R")
problems <- new.env()
source(shared("problems", "cohort.R"), problems)
Sys.setenv(OPENBLAS_NUM_THREADS = 1, OMP_NUM_THREADS = 1)

jobs <- commandArgs(trailingOnly = TRUE)
if (all(jobs == "alone")) jobs <- c(jobs, "large", "small", "models", "later", "matrix")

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

# A job has its `traits`, and perhaps `sets`, which names each marker's component, or a `grouping`.
bolt_reml <- function(cohort, traits = "y", sets = NULL, grouping = NULL) {
  if ("alone" %in% jobs || !is.null(grouping)) {
    return(NA)
  }
  files <- c(records = tempfile(), sets = tempfile())
  records <- cohort$records
  write.table(
    data.frame(FID = records$id, IID = records$id, records[c("age", traits)]), files[["records"]],
    quote = FALSE, row.names = FALSE
  )
  writeLines(paste0("m", seq_along(sets), " ", sets), files[["sets"]])
  run_peer(
    "bolt", "--reml", "--bfile", cohort$prefix,
    "--phenoFile", files[["records"]], rbind("--phenoCol", traits),
    "--covarFile", files[["records"]], "--qCovarCol", "age", "--numThreads", "1",
    if (!is.null(sets)) c("--modelSnps", files[["sets"]])
  )$seconds
}

profile_cohort <- function(cohort, threads, traits = "y", sets = NULL, grouping = NULL) {
  g <- read_genotypes(cohort$prefix)
  control <- profile_control(threads = threads)
  if (length(traits) > 1L) {
    return(pedigree_correlation(
      cbind(y, z) ~ age, cohort$records, K = g, quantity = c("rg", "h2_y", "h2_z"),
      control = control
    ))
  }
  pedigree_profile(
    reformulate(c("age", grouping), traits), cohort$records,
    K = if (is.null(sets)) g else split(g, sets),
    quantity = c("h2", sprintf("h2_%s", unique(sets))), control = control
  )
}

against_bolt <- function(cohort, ...) {
  x <- NULL
  ours <- seconds(function() x <<- profile_cohort(cohort, 1, ...), 1L)
  peak <- peak_gib()
  bolt <- bolt_reml(cohort, ...)
  data.frame(
    seconds = ours, bolt = bolt, ratio = ours / bolt, peak_gib = peak,
    file_gib = file.size(paste0(cohort$prefix, ".bed")) / 2^30,
    glance(x)[c("probes", "evaluations")],
    tidy(x)[1L, c("term", "estimate", "conf.low", "conf.high", "mc.error", "std.error")]
  )
}

chromosomes <- function(cohort) {
  paste0("chr", ceiling(22 * seq_len(cohort$markers) / cohort$markers))
}

# A second trait `z` that shares some of the first's causes, and the first with 50 batches' effects.
with_more_traits <- function(cohort) {
  set.seed(1)
  counts <- as.matrix(read_genotypes(cohort$prefix, markers = seq(1, cohort$markers, 10)))
  counts <- replace(scale(counts), is.na(counts), 0)
  genetic <- drop(counts %*% rnorm(ncol(counts), sd = sqrt(0.3 / ncol(counts))))
  records <- cohort$records
  records$z <- 0.4 * records$y + genetic + rnorm(cohort$people, sd = 0.7)
  records$batch <- sample(50L, cohort$people, TRUE)
  records$batched <- records$y + rnorm(50L, sd = 0.2)[records$batch]
  replace(cohort, "records", list(records))
}

# This goes first, so that the peak of memory is its own.
if ("large" %in% jobs) {
  show_table("100,000 people, 50,000 markers (ratio at most 0.5)", against_bolt(cohort(1e5, 5e4)))
}

if ("large-sets" %in% jobs) {
  large <- cohort(1e5, 5e4)
  show_table("The same cohort in 22 sets", against_bolt(large, sets = chromosomes(large)))
}

if ("small" %in% jobs) {
  small <- cohort(2e4, 2e4)
  show_table("20,000 people, 20,000 markers (ratio at most 0.5)", against_bolt(small))
  fit <- glance(profile_cohort(small, 2))
  wall <- function(threads) seconds(function() profile_cohort(small, threads), 2L, "wall")
  alone <- wall(1)
  # A step multiplies each probe and the trait by the genotypes twice.
  operations <- 4 * small$people * small$markers * (fit$probes + 1) * fit$evaluations
  show_table("The same, by the clock", data.frame(
    billion_operations_a_second = operations / alone / 1e9, second_thread = alone / wall(2)
  ))
}

if ("models" %in% jobs) {
  small <- with_more_traits(cohort(2e4, 2e4))
  models <- list(
    `Two sets (at most 5 times one set)` = list(sets = rep(c("a", "b"), c(5e3, 1.5e4))),
    `One set and 50 batches (at most 4)` = list(traits = "batched", grouping = "(1 | batch)"),
    `Two traits (at most 6)` = list(traits = c("y", "z")),
    `22 sets (at most 12)` = list(sets = chromosomes(small))
  )
  for (title in names(models)) {
    one_set <- seconds(function() profile_cohort(small, 1), 1L)
    found <- do.call(against_bolt, c(list(small), models[[title]]))
    show_table(title, cbind(times_one_set = found$seconds / one_set, found))
  }
}

# Predictions are in single precision at this size. With a seventh of the markers, they can be set
# against the exact ones.
if ("later" %in% jobs) {
  small <- cohort(2e4, 2e4)
  x <- NULL
  time <- function(run) seconds(run, 1L)
  show_table("Seconds of later work on two sets", data.frame(
    fit = time(function() x <<- profile_cohort(small, 1, sets = rep(c("a", "b"), c(5e3, 1.5e4)))),
    profile_at = time(function() profile_at(x, 0.41, "h2")),
    level = time(function() confint(x, level = 0.9)),
    predictions = time(function() breeding_values(x))
  ))
  g <- read_genotypes(small$prefix, markers = seq(1, 2e4, 7))
  x <- pedigree_profile(y ~ age, small$records, K = g, control = profile_control(threads = 1))
  counts <- sweep(as.matrix(g), 2L, 2 * g$markers$frequency)
  spread <- sqrt(2 * g$markers$frequency * (1 - g$markers$frequency) * ncol(g))
  design <- cbind(1, small$records$age, t(t(replace(counts, is.na(counts), 0)) / spread))
  ridge <- c(0, 0, rep(coef(x)[["residual"]] / coef(x)[["genetic"]], ncol(g)))
  effects <- solve(crossprod(design) + diag(ridge), crossprod(design, small$records$y))
  exact <- drop(design[, -(1:2)] %*% effects[-(1:2)])
  show_table("Predictions against ridge regression in double precision", data.frame(
    error_in_sd = max(abs(breeding_values(x)$estimate - exact)) / sd(exact)
  ))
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
