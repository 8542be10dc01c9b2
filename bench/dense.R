# A dense genomic matrix of 4,000 individuals: three intervals with curves, against eigen(K).
# Run as: OPENBLAS_NUM_THREADS=1 Rscript bench/dense.R

library(proflik)
source("bench/timing.R")
source("bench/peers.R")

set.seed(1)
size <- 4000
markers <- 6000
genotypes <- scale(matrix(rbinom(size * markers, 2, 0.3), size)) / sqrt(markers)
relation <- tcrossprod(genotypes)
y <- c(genotypes %*% rnorm(markers, sd = sqrt(0.4))) + rnorm(size, sd = sqrt(0.6))

ours <- function(threads) {
  pedigree_profile(y, K = relation, control = profile_control(threads = threads))
}
baseline <- seconds(function() eigen(relation, symmetric = TRUE), 1L)
runs <- rbind(
  "eigen(K)" = c(seconds = baseline, genetic = NA),
  "proflik: intervals and curves" = c(seconds(function() ours(1)), coef(ours(1))[["genetic"]]),
  "gaston: the fit alone" = run_gaston(relation, cbind(y)),
  "GEMMA: the fit alone" = run_gemma(relation, y)
)
show_table(
  "Dense K, n = 4,000, one thread (at most 0.5 of eigen(K), aim 0.25)",
  data.frame(job = rownames(runs), runs, ratio = runs[, "seconds"] / baseline)
)
cat("Gain from a second thread:", round(thread_gain(ours), 2), "\n")
