# 10,000 traits on the wheat matrix: the ends for h2, against eigen(K) and rotating the traits.
# Then four traits against two, on a pedigree.
# Run as: OPENBLAS_NUM_THREADS=1 Rscript bench/traits.R

library(proflik)
source("bench/timing.R")
source("bench/peers.R")

set.seed(1)
count <- 10000
relation <- unname(read_grm(shared("data", "wheat", "wheat")))
parts <- eigen(relation / mean(diag(relation)), symmetric = TRUE)
variances <- 1 + outer(pmax(parts$values, 0) - 1, runif(count, 0, 0.9))
traits <- parts$vectors %*% (sqrt(variances) * rnorm(length(variances)))

ours <- function(threads) {
  control <- profile_control(threads = threads, points = 0)
  pedigree_profile(traits, K = relation, quantity = "h2", control = control)
}
baseline <- seconds(function() crossprod(eigen(relation, symmetric = TRUE)$vectors, traits))
# The peers fit one trait at a time, so their times are scaled up from fewer traits.
runs <- rbind(
  "eigen(K) and rotation" = c(seconds = baseline, genetic = NA),
  "proflik: h2 intervals" = c(seconds(function() ours(1)), coef(ours(1))[1L, "genetic"]),
  "gaston: fits, from 2,000" = run_gaston(relation, traits[, 1:2000]) * c(count / 2000, 1),
  "GEMMA: fits, from 1" = run_gemma(relation, traits[, 1L]) * c(count, 1)
)
show_table(
  "10,000 wheat traits, one thread (at most 10 times the baseline, aim 3)",
  data.frame(job = rownames(runs), runs, ratio = runs[, "seconds"] / baseline)
)
cat("Gain from a second thread:", round(thread_gain(ours), 2), "\n")

# Four traits against two, on one pedigree, with a fifth of the records missing.
set.seed(1)
alike <- function(variance, correlation) variance * (correlation + (1 - correlation) * diag(4))
means <- c(a = 0, b = 0, c = 0, d = 0)
herd <- simulate_pedigree(4600, list(genetic = alike(4, 0.5), residual = alike(6, 0.2)), means, 5)
for (trait in names(means)) herd$records[[trait]][runif(4600) < 0.2] <- NA
jointly <- function(job, formula, quantity = NULL) {
  result <- NULL
  time <- seconds(times = 1L, function() {
    result <<- pedigree_correlation(
      formula, herd$records, herd$pedigree,
      quantity = quantity, control = profile_control(threads = 1)
    )
  })
  data.frame(job, seconds = time, factorisations = glance(result)$evaluations[[1L]])
}
joint <- rbind(
  jointly("two traits, their correlation", cbind(a, b) ~ sex),
  jointly("four traits, one correlation", cbind(a, b, c, d) ~ sex, "rg_a_b"),
  jointly("four traits, all six", cbind(a, b, c, d) ~ sex)
)
joint$ratio <- joint$seconds / joint$seconds[[1L]]
show_table("4,600 animals: intervals with curves (ratio at most 10)", joint)
