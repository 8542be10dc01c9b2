# Counts with neighbouring markers correlated, and a trait of heritability `h2`.
small_cohort <- function(people, markers, seed = 1L, h2 = 0.5, missing = 0.02) {
  withr::local_seed(seed)
  frequency <- rep(runif(markers, 0.1, 0.5), each = people)
  counts <- matrix(rbinom(people * markers, 2L, frequency), people)
  copied <- runif(length(counts)) < 0.6 & col(counts) %% 2L == 0L
  counts[copied] <- counts[which(copied) - people]
  genetic <- drop(scale(counts) %*% rnorm(markers, sd = sqrt(h2 / markers)))
  counts[runif(length(counts)) < missing] <- NA
  dimnames(counts) <- list(paste0("p", seq_len(people)), paste0("m", seq_len(markers)))
  records <- data.frame(
    id = rownames(counts), age = runif(people, 40, 70), site = sample(20L, people, TRUE)
  )
  records$y <- 0.02 * records$age + genetic + rnorm(people, sd = sqrt(1 - h2))
  list(counts = counts, g = as_genotypes(counts), records = records)
}

# By the definition.
dense_genomic <- function(counts, method = "gcta") {
  frequency <- colMeans(counts, na.rm = TRUE) / 2
  varies <- which(frequency > 0 & frequency < 1)
  centred <- sweep(counts, 2L, 2 * frequency)[, varies]
  centred[is.na(centred)] <- 0
  variance <- (2 * frequency * (1 - frequency))[varies]
  if (method == "vanraden") {
    return(tcrossprod(centred) / sum(variance))
  }
  centred %*% (t(centred) / variance) / length(variance)
}

# Writes PLINK's three files, and gives their prefix.
plink_files_of <- function(counts, env = parent.frame()) {
  prefix <- file.path(withr::local_tempdir(.local_envir = env), "cohort")
  codes <- matrix(0L, 4L * ceiling(nrow(counts) / 4), ncol(counts))
  codes[seq_len(nrow(counts)), ] <- ifelse(is.na(counts), 1L, c(3L, 2L, 0L)[counts + 1L])
  writeBin(as.raw(c(0x6c, 0x1b, 1, c(1, 4, 16, 64) %*% matrix(codes, 4L))), paste0(prefix, ".bed"))
  writeLines(paste(rownames(counts), rownames(counts), "0 0 0 -9"), paste0(prefix, ".fam"))
  places <- seq_len(ncol(counts))
  writeLines(paste(1, colnames(counts), 0, places, "A", "G", sep = "\t"), paste0(prefix, ".bim"))
  prefix
}

# Eight markers on each chromosome, whose `lengths` are in Mb. The `single` ones have no
# heterozygotes in males.
genome_files <- function(codes, lengths = 1e-4, sex = 0, single = NULL, env = parent.frame()) {
  chromosome <- rep(codes, each = 8L)
  counts <- small_cohort(80L, length(chromosome), missing = 0)$counts
  males <- rep_len(sex, 80L) == 1
  counts[males, chromosome %in% single] <- 2L * (counts[males, chromosome %in% single] > 0L)
  prefix <- plink_files_of(counts, env)
  position <- sprintf("%.0f", rep(rep_len(lengths, length(codes)), each = 8L) * 1e6 * 1:8 / 8)
  writeLines(paste(chromosome, colnames(counts), 0, position, "A G"), paste0(prefix, ".bim"))
  writeLines(paste(0, rownames(counts), 0, 0, sex, -9), paste0(prefix, ".fam"))
  prefix
}

chromosomes_kept <- function(..., chromosomes = "autosomes") {
  unique(read_genotypes(genome_files(...), chromosomes = chromosomes)$markers$chromosome)
}

iterative <- function(...) profile_control(backend = "iterative", ...)

# Each end's distance from the exact one, in units of `mc.error`.
probe_misses <- function(x, exact) {
  ends <- c("conf.low", "conf.high")
  as.matrix(tidy(x)[ends] - tidy(exact)[ends]) / tidy(x)$mc.error
}

expect_within_probe_error <- function(x, exact) {
  testthat::expect_lt(max(abs(probe_misses(x, exact))), 3)
  testthat::expect_lt(max(tidy(x)$mc.error / tidy(x)$std.error), 0.1)
}

# Three diverged populations, with markers in linked blocks, sib pairs and missing calls. The traits
# `y` and `z` are correlated, and differ between batches.
structured_cohort <- function(people, markers, seed = 1L, h2 = 0.5) {
  withr::local_seed(seed)
  population <- rep(sample(3L, people / 2L, TRUE, c(5, 3, 2)), each = 2L)
  block <- ceiling(seq_len(markers) / 5)
  drift <- matrix(rnorm(3L * max(block), sd = 0.4), 3L)
  frequency <- plogis(rep(rnorm(max(block), -0.7, 0.7), each = 3L) + drift)[population, block]
  is_sib <- seq_len(people) %% 2L == 0L & seq_len(people) < people / 3
  haplotypes <- function() {
    linked <- matrix(runif(people * max(block)), people)[, block]
    draws <- ifelse(runif(length(linked)) < 0.75, linked, runif(length(linked)))
    shared <- which(is_sib & matrix(runif(people * max(block)) < 0.5, people)[, block])
    replace(draws, shared, draws[shared - 1L]) < frequency
  }
  counts <- haplotypes() + haplotypes()
  scaled <- replace(scale(counts), is.na(scale(counts)), 0)
  genetic <- scaled %*% matrix(rnorm(2L * markers, sd = sqrt(h2 / markers)), markers)
  counts[runif(length(counts)) < 0.01] <- NA
  dimnames(counts) <- list(paste0("p", seq_len(people)), paste0("m", seq_len(markers)))
  batch <- sample(12L, people, TRUE, 1:12)
  noise <- matrix(rnorm(2L * people, sd = sqrt(1 - h2)), people)
  traits <- (genetic + noise) %*% rbind(c(1, 0.5), c(0, 0.85)) + rnorm(12L, sd = 0.3)[batch]
  records <- data.frame(
    id = rownames(counts), age = runif(people, 40, 70), batch, y = traits[, 1L], z = traits[, 2L]
  )
  list(counts = counts, g = as_genotypes(counts), records = records)
}

in_sets <- function(g, count) split(g, paste0("s", ceiling(count * seq_len(ncol(g)) / ncol(g))))

# The models that cohorts are analysed with, each a function of the cohort and the control.
cohort_models <- local({
  sets <- function(count, quantity) {
    function(cohort, control) {
      pedigree_profile(
        y ~ age, cohort$records, K = in_sets(cohort$g, count), quantity = quantity,
        control = control
      )
    }
  }
  list(
    one = sets(1L, "h2"), two = sets(2L, c("h2", "h2_s1", "h2_s2", "enrichment_s1")),
    many = sets(22L, c("h2", "h2_s1", "h2_s22")),
    traits = function(cohort, control) {
      pedigree_correlation(
        cbind(y, z) ~ age, cohort$records, K = cohort$g, quantity = c("rg", "h2_y", "h2_z"),
        control = control
      )
    },
    batch = function(cohort, control) {
      pedigree_profile(y ~ age + (1 | batch), cohort$records, K = cohort$g, control = control)
    }
  )
})
