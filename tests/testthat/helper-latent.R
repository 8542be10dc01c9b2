# Binary, ordinal and count traits, and their exact likelihoods where those are cheap.

probit <- binomial("probit")

# The exact answers are those of maximum likelihood, and have no residual for counts or totals.
by_ml <- function(...) pedigree_profile(..., method = "ML")
no_residual <- c(residual = 0)

# Pairs of twins, identical and fraternal by turns, with a standard liability.
twin_pairs <- function(pairs, h2, seed) {
  withr::local_seed(seed)
  pair <- rep(seq_len(pairs), each = 2L)
  identical <- pair %% 2L == 0L
  shared <- h2 * ifelse(identical, 1, 0.5)
  liability <- sqrt(shared) * rnorm(pairs)[pair] + sqrt(1 - shared) * rnorm(2L * pairs)
  id <- seq_along(pair)
  list(
    records = data.frame(id, pair, identical, liability),
    pedigree = data.frame(
      id, sire = paste0("s", pair), dam = paste0("d", pair), twin = ifelse(identical, pair, NA)
    )
  )
}

# The log-likelihood of the twins' categories, counted from 1, by an integral over what they share.
twin_loglik <- function(records, category, h2, thresholds) {
  first <- c(TRUE, FALSE)
  cells <- as.data.frame(table(
    a = category[first], b = category[!first], identical = records$identical[first]
  ))
  ends <- c(-Inf, thresholds, Inf)
  probability <- function(a, b, identical) {
    shared <- h2 * if (identical) 1 else 0.5
    within <- function(k, z) {
      below <- function(end) pnorm(end, sqrt(shared) * z, sqrt(1 - shared))
      below(ends[[k + 1L]]) - below(ends[[k]])
    }
    integrate(function(z) dnorm(z) * within(a, z) * within(b, z), -9, 9, rel.tol = 1e-10)$value
  }
  sum(cells$Freq * log(mapply(
    probability, strtoi(cells$a), strtoi(cells$b), cells$identical == "TRUE"
  )))
}

# The log-likelihood of groups that each share one normal effect.
grouped_loglik <- function(density, means, group, variance) {
  z <- seq(-8, 8, by = 0.05)
  logs <- rowsum(vapply(z, function(node) density(means + sqrt(variance) * node), means), group)
  sum(log(exp(logs) %*% prop.table(dnorm(z))))
}

latent_herd <- function(size = 500L, seed = 1L) {
  withr::local_seed(seed)
  herd <- simulate_pedigree(size, list(genetic = 0.5, residual = 0.5))
  records <- herd$records
  records$x <- rnorm(nrow(records))
  liability <- records$y - mean(records$y) + 0.3 * records$x
  records$sick <- as.integer(liability > 0.5)
  records$score <- findInterval(liability, c(-0.5, 0.3, 1)) + 1L
  records$count <- rpois(nrow(records), exp(0.7 * liability))
  list(records = records, pedigree = herd$pedigree)
}

estimate_and_ends <- function(x) unname(as.matrix(tidy(x)[c("estimate", "conf.low", "conf.high")]))
