# Tests of values that lie on a boundary of the parameters.

# Below this a deviance is 0 to the precision of the fits.
zero_deviance <- 1e-6

# Where `lost` parameters are held, of which one is on its bound, the deviance is an equal mixture
# of chi-squares with `lost` - 1 and `lost` degrees of freedom (Self and Liang 1987; Stram and Lee
# 1994). With more on bounds, that tail is an upper limit (Kodde and Palm 1986).
boundary_tail <- function(deviance, lost) {
  tail <- function(df) stats::pchisq(deviance, df, lower.tail = FALSE)
  ifelse(deviance < zero_deviance, 1, (tail(lost - 1) + tail(lost)) / 2)
}

# `p` are the p-values that hold inside the bounds. Where they come from the F distribution, the
# chi-square quantile of each stands for its deviance.
with_boundary_law <- function(p, deviance, x, value, term, fit) {
  if (!is.null(x$model[["scale"]])) deviance <- stats::qchisq(p, 1, lower.tail = FALSE)
  value_at <- value_function(x$quantities[[term]], x$model, fit)
  for (boundary in boundary_values(value_at, x$model, maximum_of(x, fit))) {
    on <- abs(value - boundary$value) <= boundary_rounding * abs(value)
    p[on] <- boundary_tail(deviance[on], boundary$lost)
  }
  p
}

boundary_rounding <- 1e-12

# The values that a quantity takes wherever some parameters are on a bound, and not inside: each a
# `value`, and how many parameters are then `lost`.
boundary_values <- function(value_at, model, top) {
  free <- model$lower < model$upper
  insides <- lapply(c(0.1, 0.2), function(share) {
    point_beside(top, model, share * (1 + 1 / seq_along(top)))
  })
  at <- function(positions, bound) {
    vapply(
      insides, function(point) or_unknown(as.double(value_at(replace(point, positions, bound)))), 0
    )
  }
  inside <- at(integer(), numeric())
  bounded <- which(free & is.finite(model$lower))
  limited <- which(free & is.finite(model$upper))
  moves <- function(index) !identical(at(index, model$lower[[index]]), inside)
  variances <- Filter(moves, setdiff(bounded, limited))
  tried <- c(
    list(list(variances, model$lower[variances])),
    lapply(bounded, function(index) list(index, model$lower[[index]])),
    lapply(limited, function(index) list(index, model$upper[[index]]))
  )
  found <- lapply(tried, function(trial) {
    values <- at(trial[[1L]], trial[[2L]])
    same <- function(a, b) isTRUE(abs(a - b) <= boundary_rounding * abs(a))
    if (same(values[[1L]], values[[2L]]) && !same(values[[1L]], inside[[1L]])) {
      list(value = values[[1L]], lost = lost_parameters(trial[[1L]], model))
    }
  })
  # A covariance is 0 with either variance, but also inside.
  signed <- intersect(limited, which(model$lower < 0 & model$upper > 0))
  opposite <- pmin(pmax(-insides[[1L]], model$lower / 2), model$upper / 2)[signed]
  is_extreme <- function(boundary) {
    mirrored <- or_unknown(as.double(value_at(replace(insides[[1L]], signed, opposite))))
    !is.null(boundary) && isTRUE((mirrored - boundary$value) * (inside[[1L]] - boundary$value) > 0)
  }
  Filter(is_extreme, found)
}

# A standard deviation of 0 takes its correlations with it.
lost_parameters <- function(positions, model) {
  with_correlations <- lapply(c(model$blocks, model$random$blocks), function(block) {
    if (is_structured(block)) {
      # Its first parameter is its only variance, or else one of several.
      is_gone <- isTRUE(block$structure$homogeneous) && block$positions[[1L]] %in% positions
      return(if (is_gone) block$positions)
    }
    pairs <- lapply(entry_pairs(block_sizes(list(block))), function(pair) block$positions[pair])
    block$positions[pairs$a %in% positions | pairs$b %in% positions]
  })
  sum((model$lower < model$upper)[union(positions, unlist(with_correlations))])
}
