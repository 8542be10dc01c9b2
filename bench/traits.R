# 10,000 traits on the wheat matrix: the ends for h2, against eigen(K) and rotating the traits.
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
