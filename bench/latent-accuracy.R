# The sets of a binary trait's h2 on a deep, looped pedigree, against importance sampling.
library(proflik)
source("bench/timing.R")
source(shared("problems", "herd.R"))

profile_h2 <- function(y, pedigree, ...) {
  records <- data.frame(id = pedigree$id, y)
  pedigree_profile(y ~ 1, records, pedigree, family = binomial("probit"), method = "ML", ...)
}
liabilities <- function(root, h2) {
  sqrt(h2) * drop(root %*% rnorm(nrow(root))) + sqrt(1 - h2) * rnorm(nrow(root))
}

# A normal's moments where it is positive.
truncated <- function(mean, variance) {
  z <- mean / sqrt(variance)
  ratio <- exp(dnorm(z, log = TRUE) - pnorm(z, log.p = TRUE))
  list(mean = mean + sqrt(variance) * ratio, variance = variance * (1 - ratio * (ratio + z)))
}

# Gaussian factors that stand in for positivity. They only guide the sampler, which any would do.
guide <- function(mean, inverse) {
  precision <- shift <- numeric(length(mean))
  for (sweep in 1:15) {
    covariance <- chol2inv(chol(inverse + diag(precision)))
    centre <- drop(covariance %*% (inverse %*% mean + shift))
    if (sweep == 15L) break
    left <- 1 / diag(covariance) - precision
    pulled <- centre / diag(covariance) - shift
    tilted <- truncated(pulled / left, 1 / left)
    precision <- 0.3 * precision + 0.7 * (1 / tilted$variance - left)
    shift <- 0.3 * shift + 0.7 * (tilted$mean / tilted$variance - pulled)
  }
  list(precision = precision, shift = shift, centre = centre, root = t(chol(covariance)))
}

# An unbiased estimate of the probability that a normal vector is positive, as its log. Each element
# is drawn given those before it and the factors of those after it.
log_orthant <- function(mean, inverse, sites, draws) {
  normals <- values <- matrix(0, draws, length(mean))
  logs <- numeric(draws)
  for (block in split(seq_along(mean), (seq_along(mean) - 1L) %/% 30L)) {
    earlier <- tcrossprod(normals, sites$root[block, ])
    for (k in seq_along(block)) {
      i <- block[[k]]
      deviation <- sites$root[i, i]
      centre <- sites$centre[[i]] + earlier[, k] + drop(normals[, block] %*% sites$root[i, block])
      spread <- (1 / deviation^2 - sites$precision[[i]])^-0.5
      alone <- (centre / deviation^2 - sites$shift[[i]]) * spread^2
      mass <- pnorm(alone / spread)
      values[, i] <- alone - spread * qnorm(runif(draws) * mass)
      normals[, i] <- (values[, i] - centre) / deviation
      logs <- logs - dnorm(values[, i], alone, spread, log = TRUE) + log(mass)
    }
  }
  upper <- chol(inverse)
  standard <- tcrossprod(values - rep(mean, each = draws), upper)
  logs <- logs + sum(log(diag(upper))) + rowSums(dnorm(standard, log = TRUE))
  max(logs) + log(mean(exp(logs - max(logs))))
}

sampled_loglik <- function(y, pedigree, related, h2, runs = 8L) {
  variance <- h2 / (1 - h2)
  held <- profile_h2(y, pedigree, known = c(genetic = variance), quantity = "(Intercept)")
  signs <- 2 * y - 1
  inverse <- solve((variance * related + diag(length(y))) * tcrossprod(signs))
  mean <- signs * tidy(held)$estimate
  sites <- guide(mean, inverse)
  logs <- replicate(runs, log_orthant(mean, inverse, sites, 2000L))
  weights <- exp(logs - max(logs))
  c(value = max(logs) + log(mean(weights)), error = sd(weights) / mean(weights) / sqrt(runs))
}

set.seed(1)
deep <- simulate_herd(600, generations = 12, sires = 8)$pedigree
related <- as.matrix(relationship_matrix(deep))[as.character(deep$id), as.character(deep$id)]
against_sampling <- function(h2, prevalence) {
  y <- as.integer(liabilities(t(chol(related)), h2) > qnorm(1 - prevalence))
  x <- profile_h2(y, deep, quantity = "h2")
  at <- unlist(tidy(x)[c("estimate", "conf.low", "conf.high")])
  loglik_of <- function(share) sampled_loglik(y, deep, related, share)
  exact <- vapply(pmin(at, 0.99), loglik_of, numeric(2L))
  ours <- profile_at(x, pmin(at, 0.99))$loglik
  lacking <- exact["value", ] - ours
  # At an end the log-likelihood falls by the cutoff over the distance from the estimate.
  reach <- (at - at[[1L]]) / qchisq(0.95, 1)
  data.frame(
    truth = h2, prevalence, h2 = at, lacking, error = exact["error", ],
    shift = (lacking - lacking[[1L]]) * reach,
    shift.error = sqrt(exact["error", ]^2 + exact["error", 1L]^2) * abs(reach),
    checked = x$approximation$shift
  )
}
inbreeding <- mean(tail(diag(related), 50L)) - 1
show_table(
  paste("600 animals in 12 generations; the last is inbred by", round(inbreeding, 2L)),
  rbind(against_sampling(0.3, 0.3), against_sampling(0.5, 0.1), against_sampling(0.6, 0.3))
)
