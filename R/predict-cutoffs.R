# The cutoff for a new observation of a formula, which allows for the error of its estimated spread
# as Student's t does. docs/observations.md has the formulas.

# Differences move a quantile by about this many standard deviations.
quantile_step <- 1e-3

# With more rows than this the cutoff is chi-square's to rounding.
most_effective_rows <- 1e9

# With fewer degrees of freedom than this, the data say nothing of the spread.
least_spread_df <- 0.05

# A cutoff for each element of `new_value(p, deviate)`, the new observations of the `output`.
new_observation_cutoffs <- function(x, output, new_value, level) {
  plain <- stats::qchisq(level, 1)
  size <- length(new_value(maximum_of(x), 0))
  # The spread of such a count follows from its mean.
  if (output$discrete && sum(varies(output)) < 2L) {
    return(rep(plain, size))
  }
  seen <- observed_quantiles(x$model, maximum_of(x))
  slopes <- deviate_slopes(function(p, z) c(new_value(p, z), seen$at(p, z)), x)
  of_fitted <- lapply(slopes, function(slope) slope[-seq_len(size), , drop = FALSE])
  rows <- effective_rows(of_fitted, seen$weights, slopes$spread[seq_len(size), , drop = FALSE])
  if (any(rows$df < least_spread_df)) {
    abort(
      "argument", "The data leave no degrees of freedom for the scatter of `", output$label,
      "` in row ", listing(which(rows$df < least_spread_df), quote = ""), ", so a new ",
      "observation has no interval."
    )
  }
  cutoffs <- rows$n * log1p(stats::qf(level, 1, rows$df) / rows$df)
  ifelse(rows$n < most_effective_rows, cutoffs, plain)
}

# The rows that count in the likelihood: their quantiles `at(p, deviate)`, and their `weights`. A
# censored row tells the less, the surer it was to lie in its range.
observed_quantiles <- function(model, best) {
  parts <- Map(function(output, scope) {
    if (is.null(output$family$quantile) || is.matrix(output$y)) {
      return(NULL)
    }
    arguments <- arguments_function(list(output), list(scope), model)
    weights <- rep(1, length(output$kept))
    censored <- setdiff(seq_along(weights), censored_rows(output)$exact)
    if (length(censored) > 0L) {
      chances <- log_densities(output, scope, kept_values(output, arguments(best)[[1L]]))
      weights[censored] <- -expm1(chances[censored])
    }
    counts <- which(weights > 0)
    list(weights = weights[counts], at = with_arguments(
      new_observation(output, scope), arguments, output$kept[counts], NROW(output$y),
      output$elementwise
    ))
  }, unname(model$outputs), argument_scopes(model))
  parts <- Filter(Negate(is.null), parts)
  list(
    at = function(p, deviate) unlist(lapply(parts, function(part) part$at(p, deviate))),
    weights = unlist(lapply(parts, `[[`, "weights"))
  )
}

# How each free parameter of `x` moves the `location` and the log `spread` of each row, on the scale
# on which the row is a standard normal deviate. `quantiles(p, deviate)` gives the rows.
deviate_slopes <- function(quantiles, x) {
  best <- maximum_of(x)
  at <- function(p, shift = 0) c(quantiles(p, shift - 1), quantiles(p, shift + 1))
  per_deviate <- (at(best, quantile_step) - at(best, -quantile_step)) / (2 * quantile_step)
  slope_in <- function(k) {
    widest <- max(abs(best[[k]]), 1) * quantile_step
    step <- if (best[[k]] == 0) widest else abs(best[[k]]) * quantile_step
    repeat {
      ends <- clamped(best[[k]] + c(-step, step), c(x$model$lower[[k]], x$model$upper[[k]]))
      moved <- (at(replace(best, k, ends[[2L]])) - at(replace(best, k, ends[[1L]]))) / per_deviate
      moved[!is.finite(moved)] <- 0
      # A share of an estimate that is nearly 0 moves nothing but rounding.
      if (step >= widest || max(abs(moved)) > quantile_step^2) break
      step <- min(step / quantile_step, widest)
    }
    moved / diff(ends)
  }
  free <- which(x$model$lower < x$model$upper & is.finite(best))
  slopes <- vapply(free, slope_in, numeric(length(per_deviate)))
  is_low <- seq_along(per_deviate) <= length(per_deviate) / 2
  low <- slopes[is_low, , drop = FALSE]
  high <- slopes[!is_low, , drop = FALSE]
  list(location = (high + low) / 2, spread = (high - low) / 2)
}

# For each row of the slopes of a `new` spread, the size `n` and the degrees of freedom `df` of a
# linear model that knows its spread as well.
effective_rows <- function(slopes, weights, new) {
  roots <- sqrt(weights)
  design <- qr(rbind(slopes$location * roots, sqrt(2) * slopes$spread * roots))
  kept <- seq_len(design$rank)
  if (design$rank == 0L) {
    return(list(n = rep(Inf, nrow(new)), df = rep(Inf, nrow(new))))
  }
  basis <- qr.Q(design)[, kept, drop = FALSE]
  leverages <- rowSums(basis[seq_along(roots), , drop = FALSE]^2) / roots
  of_spread <- sqrt(2) * basis[-seq_along(roots), , drop = FALSE]
  asked <- t(new[, design$pivot[kept], drop = FALSE])
  asked <- backsolve(qr.R(design), asked, design$rank, transpose = TRUE)
  n <- 1 / colSums(asked * (crossprod(of_spread) %*% asked))
  list(n = n, df = n * (1 - drop(crossprod(leverages, of_spread) %*% asked)))
}
