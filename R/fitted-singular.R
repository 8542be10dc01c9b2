# Ways off a singular covariance matrix, for models computed in R.

# A standard deviation below this share of its unit is as good as 0, as is such a cosine.
vanished_share <- 1e-3

# The variance, in units, that is added to measure a slope, and those that are then offered.
escape_probe <- 1e-6
escape_lengths <- 10^-(1:4)

# The likelihood with its `escapes`. At a standard deviation of 0 its correlations have no effect,
# so the point can be stationary though the matrix would gain by growing in some direction.
with_escapes <- function(likelihood, model, units) {
  blocks <- Filter(function(block) length(block$columns) > 1L, model$blocks)
  if (length(blocks) == 0L) {
    return(likelihood)
  }
  likelihood$escapes <- function(p) {
    ways <- lapply(blocks, function(block) {
      best_growth(likelihood$loglik, p, block, units[[block$term]][block$columns])
    })
    slopes <- vapply(ways, function(way) max(way$slope, 0), 0)
    if (max(slopes) == 0) {
      return(rep(NaN * p, length(escape_lengths)))
    }
    vapply(escape_lengths, ways[[which.max(slopes)]]$grown, p)
  }
  likelihood
}

# For a block in which a parameter has lost its effect, the steepest `slope` of the log-likelihood
# in a variance that is added in one direction, and the parameters when so much has `grown`.
best_growth <- function(loglik, p, block, units) {
  size <- length(units)
  own <- p[block$positions]
  angles <- own[-c(seq_len(size), length(own))]
  if (all(c(own[seq_len(size)] / units, cos(angles)) >= vanished_share)) {
    return(NULL)
  }
  pairs <- do.call(cbind, entry_pairs(size))
  covariance <- tcrossprod(block_root(own, size))
  grown <- function(direction, length) {
    entries <- (covariance + length * tcrossprod(direction * units))[pairs]
    found <- call_rust(rs_covariance_entries, sizes = size, points = entries, reverse = TRUE)
    replace(p, block$positions, replace(found, is.na(found), 0))
  }
  height <- loglik(p)
  gains <- apply(pairs, 1L, function(pair) loglik(grown(seq_len(size) %in% pair, escape_probe)))
  gains <- (gains - height) / escape_probe
  if (!all(is.finite(gains))) {
    return(NULL)
  }
  slopes <- diag(0, size)
  slopes[pairs[, 2:1]] <- (gains - gains[pairs[, 1L]] - gains[pairs[, 2L]]) / 2
  diag(slopes) <- gains[seq_len(size)]
  steepest <- eigen(slopes, symmetric = TRUE)
  direction <- steepest$vectors[, 1L]
  list(slope = steepest$values[[1L]], grown = function(length) grown(direction, length))
}
