# Cutoffs and p-values from simulated deviances. NA marks a draw whose fit failed.

# Deviances closer than this are equal, within the precision of the fits.
deviance_tie <- 1e-5

draw_count <- function(kind, recipe) {
  if (is.null(recipe$draws)) c(exact = 10000, bootstrap = 2000)[[kind]] else recipe$draws
}

# With fewer draws, no deviance could be rejected at this level.
least_draws <- function(level) ceiling(level / (1 - level) - 1e-9)

# The Monte Carlo test counts the data as one more draw, which makes its size exact.
simulated_tail <- function(drawn, deviance) {
  drawn <- drawn[!is.na(drawn)]
  if (length(drawn) == 0L) {
    return(NA_real_)
  }
  (1 + sum(drawn >= deviance - deviance_tie)) / (1 + length(drawn))
}

# That test's `cutoff`, its standard `error`, and whether it falls on an `atom` of a discrete
# distribution. One at 0 does not count, since a bound or a plateau gives that to any data. They are
# NA if too few fits worked.
simulated_cutoff <- function(drawn, level) {
  sorted <- sort(drawn)
  count <- length(sorted)
  if (count < least_draws(level) || count < length(drawn) / 10) {
    return(c(cutoff = NA, error = NA, atom = NA))
  }
  rank <- ceiling(level * (count + 1) - 1e-9)
  quantile <- sorted[[rank]]
  atom <- sum(abs(sorted - quantile) <= deviance_tie) > max(4, count * (1 - level) / 4)
  at_zero <- quantile <= deviance_tie
  # Data on an atom are accepted, so the cutoff must lie clear above it.
  if (atom) {
    quantile <- (quantile + c(sorted[sorted > quantile + deviance_tie], 1.5 * quantile)[[1L]]) / 2
  }
  spread <- sqrt(count * level * (1 - level))
  around <- pmin(pmax(rank + c(-1, 1) * ceiling(2 * spread), 1), count)
  error <- spread * diff(sorted[around]) / max(diff(around), 1)
  c(cutoff = max(quantile, 100 * deviance_tie), error = error, atom = atom && !at_zero)
}

# A cutoff curve through the values whose cutoffs are known, or else the `plain` cutoff.
cutoff_curve <- function(value, cutoff, error, plain) {
  known <- which(!is.na(cutoff))
  if (length(known) == 0L) {
    return(list(cutoff = plain$cutoff, error = 0))
  }
  known <- known[order(value[known])]
  list(value = value[known], cutoff = unname(cutoff[known]), error = unname(error[known]))
}
