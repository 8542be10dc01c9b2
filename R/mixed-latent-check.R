# The check of an approximate likelihood, on the user's own records.

# An end may be off by this share of its distance from the estimate, which is a fifth of a standard
# error and costs a 95% set half a point of coverage.
tolerated_shift <- 0.1

# Values and deviances that differ by less than this share count as the same end.
least_apart <- 0.01

# An end's deviance is far nearer the cutoff than this share, and few other points' are.
on_cutoff <- 1e-4

is_approximate <- function(model) {
  chooses_rule(model) || is_latent(model) && !is_case_control(model)
}

# On each side of each term, the curve's points on the cutoff, or else the nearest: their `term`,
# `distance` from the estimate, and `deviance` as a parabola with its slope would have it. The
# `points` begin with the maximum. NULL for an exact model.
ends_of_curves <- function(model, tables, reference, at) {
  if (!is_approximate(model) || !isTRUE(tables$fits$finished)) {
    return(NULL)
  }
  curve <- tables$curve
  cutoff <- stats::qchisq(reference$level, 1)
  deviance <- 2 * (tables$fits$loglik - curve$loglik)
  distance <- curve$value - tables$terms$estimate[match(curve$term, tables$terms$term)]
  usable <- which(is.finite(deviance) & distance != 0 & is.finite(rowSums(curve$parameters)))
  # Values that the user chose may lie far from any end.
  if (!is.null(at)) usable <- usable[abs(log2(pmax(deviance[usable], 0) / cutoff)) < 1]
  if (length(usable) == 0L) {
    return(NULL)
  }
  sides <- split(usable, list(curve$term[usable], distance[usable] > 0), drop = TRUE)
  rows <- lapply(sides, function(side) {
    misses <- abs(deviance[side] / cutoff - 1)
    side[misses == min(misses) | misses < on_cutoff]
  })
  sides <- rep(sides, lengths(rows))
  rows <- unlist(rows, use.names = FALSE)
  # The root of the deviance is nearly straight, so the nearest point gives its slope.
  flatness <- mapply(function(side, row) {
    others <- side[which(abs(distance[side] / distance[[row]] - 1) > least_apart)]
    if (length(others) == 0L || abs(deviance[[row]] / cutoff - 1) > least_apart) {
      return(1)
    }
    pair <- c(row, others[which.min(abs(distance[others] - distance[[row]]))])
    abs(diff(sqrt(pmax(deviance[pair], 0) / cutoff)) / diff(distance[pair]) * distance[[row]])
  }, sides, rows)
  list(
    term = curve$term[rows], distance = abs(distance[rows]),
    deviance = pmax(deviance[rows], cutoff) * pmin(flatness, 1),
    points = rbind(tables$fits$parameters, curve$parameters[rows, , drop = FALSE])
  )
}

# For each term: the `shift` of an end, were the likelihood exact, and that as a `share` of the
# end's distance from the estimate. It is the worse of the two sides.
approximation_errors <- function(model, ends, control) {
  if (!is.null(ends)) {
    end_shifts(ends, call_mixed(rs_latent_errors, model, control, points = c(t(ends$points))))
  }
}

end_shifts <- function(ends, errors) {
  # The log-likelihood falls at an end by its deviance over its distance.
  share <- replace(errors / ends$deviance, is.na(errors), Inf)
  worst <- order(-share)[!duplicated(ends$term[order(-share)])]
  as_table(list(
    term = ends$term[worst], share = share[worst], shift = (share * ends$distance)[worst]
  ))
}

judge_approximation <- function(facts, x) {
  found <- x[["approximation"]]
  if (!is_approximate(x$model)) {
    return(NULL)
  }
  rows <- match(facts$term, found$term)
  share <- as.double(found$share)[rows]
  effect <- paste0(
    "The approximation of the likelihood may move an end by about ",
    signif(as.double(found$shift)[rows], 1L), ", ", signif(100 * share, 1L),
    "% of its distance from the estimate."
  )
  advice <- if (chooses_rule(x$model)) {
    "No rule serves these data. A subject's effects may have several modes or long tails."
  } else {
    "`profile_calibrate()` allows for that."
  }
  verdict(
    share <= if (chooses_rule(x$model)) tolerated_by_rule else tolerated_shift,
    effect, paste(effect, advice),
    "The curve has no point near an end."
  )
}
