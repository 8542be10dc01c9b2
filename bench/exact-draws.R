# 10,000 exact draws at one value against RLRsim's 10,000 null draws, decomposition included.
# Run as: OPENBLAS_NUM_THREADS=1 Rscript bench/exact-draws.R

library(proflik)
source("bench/timing.R")

set.seed(1)
control <- profile_control(threads = 1)
wheat <- unname(read_grm(shared("data", "wheat", "wheat")))
matrices <- list(
  "10 groups of 5" = diag(10) %x% matrix(1, 5, 5),
  "20 groups of 3 to 22" = outer(rep(1:20, 3:22), rep(1:20, 3:22), "==") + 0,
  "pedigree of 100" = unname(relationship_matrix(simulate_pedigree(100)$pedigree)),
  "150 wheat lines" = wheat[1:150, 1:150],
  "599 wheat lines" = wheat
)

compare <- function(relation) {
  size <- nrow(relation)
  # RLRsim needs a root with at most n - 1 columns, and REML is the same for the centred matrix.
  centring <- diag(size) - 1 / size
  parts <- eigen(centring %*% relation %*% centring, symmetric = TRUE)
  kept <- parts$values > 1e-6
  root <- parts$vectors[, kept] %*% diag(sqrt(parts$values[kept]))
  model <- pedigree_profile(rnorm(size), K = relation, quantity = "h2")$model
  ours <- function() {
    law <- proflik:::exact_laws(model, control)[[1L]]
    proflik:::law_deviances(law, 0, list(draws = 10000, seed = 1L), control)[[1L]]
  }
  theirs <- function() {
    RLRsim::RLRTSim(matrix(1, size), root, sqrt.Sigma = diag(sum(kept)), nsim = 10000)
  }
  times <- c(seconds(ours), seconds(theirs))
  data.frame(
    proflik = times[[1L]], RLRsim = times[[2L]], ratio = times[[1L]] / times[[2L]],
    cutoff = quantile(ours(), 0.95), RLRsim_cutoff = quantile(theirs(), 0.95)
  )
}
show_table(
  "Seconds for 10,000 null draws, one thread (the ratio must be at most 1)",
  data.frame(matrix = names(matrices), do.call(rbind, lapply(matrices, compare)))
)
