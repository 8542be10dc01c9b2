# The interval and curve of a genetic correlation, on a dense matrix and on a large pedigree.

library(proflik)
source("bench/timing.R")

variances <- list(genetic = matrix(c(4, 2, 2, 4), 2L), residual = matrix(c(6, 1, 1, 6), 2L))
control <- profile_control(threads = 1)

measure <- function(job, records, ..., times = 3L) {
  result <- NULL
  run <- function(...) {
    result <<- pedigree_correlation(cbind(a, b) ~ 1, records, ..., control = control)
  }
  time <- seconds(function() run(...), times)
  data.frame(
    job = job, seconds = time, factorisations = glance(result)$evaluations,
    tidy(result)[c("estimate", "conf.low", "conf.high")]
  )
}

set.seed(1)
size <- 2000
markers <- scale(matrix(rbinom(size * 3000, 2, 0.3), size)) / sqrt(3000)
draw <- function(rows, covariance) matrix(rnorm(2 * rows), rows) %*% chol(covariance)
traits <- markers %*% draw(3000, variances$genetic) + draw(size, variances$residual)
relation <- tcrossprod(markers)
dense <- measure("dense K, 2,000", data.frame(a = traits[, 1L], b = traits[, 2L]), K = relation)
dense$eigen <- seconds(function() eigen(relation, symmetric = TRUE))
dense$ratio <- dense$seconds / dense$eigen
show_table("Complete records (ratio at most 1.5)", dense)

herd <- simulate_pedigree(1e5, variances, c(a = 0, b = 0), 10, litter = 2, mates = 100)
herd$records$b[sample(1e5, 2e4)] <- NA
show_table(
  "A fifth of one trait missing",
  measure("pedigree, 100,000", herd$records, herd$pedigree, times = 1L)
)
