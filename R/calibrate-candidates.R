# The values at which the bootstrap needs a knot: estimates, ends, and for an open side the last
# point of the curve. A knot within `reach` will do. Only a `crossing` is sure to need all the
# draws, and only it has a `height`, the root of its deviance.

candidate_knots <- function(tables) {
  key <- function(table) paste(table$fit, table$term)
  sets <- tables$sets
  owners <- sets[c("fit", "term")]
  estimate <- tables$terms$estimate[match(key(sets), key(tables$terms))]
  traced <- tables$curve[is.finite(tables$curve$value) & tables$curve$converged, ]
  maximum <- tables$fits$loglik[match(traced$fit, tables$fits$fit)]
  traced$height <- sqrt(2 * pmax(maximum - traced$loglik, 0))
  by_set <- function(column) unname(split(column, key(traced))[key(sets)])
  values <- by_set(traced$value)
  heights <- by_set(traced$height)
  width <- abs(sets$high.reached - sets$low.reached)
  side <- function(side, outward) {
    status <- sets[[paste0(side, ".status")]]
    open <- status == "infinite"
    last <- outward * vapply(values, function(tried) max(outward * tried, -Inf), 0)
    value <- ifelse(open, last, sets[[paste0(side, ".reached")]])
    crossing <- status == "crossing"
    shape <- mapply(shape_at_end, value, values, heights)
    # An estimate far out on a plateau says nothing of how fast the profile changes at an end.
    distance <- pmin(
      abs(value - ifelse(is.finite(estimate), estimate, 0)), width,
      ifelse(crossing, 2 * shape["run", ], NA), na.rm = TRUE
    )
    data.frame(
      owners, value, reach = ifelse(open, 0.9, 0.12) * distance, outward, crossing,
      height = ifelse(crossing, shape["height", ], NA)
    )
  }
  centres <- data.frame(
    owners, value = estimate, reach = 1e-3 * ifelse(is.finite(width), width, abs(estimate)),
    outward = 0, crossing = FALSE, height = NA
  )
  candidates <- rbind(side("low", -1), side("high", 1), centres)
  candidates[is.finite(candidates$value), ]
}

# A curve's `height` at an end, and the `run` in which it would lose that, at its steepest.
shape_at_end <- function(end, values, heights) {
  height <- c(heights[which.min(abs(values - end))], NA)[[1L]]
  change <- abs(heights - height) / height
  c(height = height, run = min((abs(values - end) / change)[which(change > 0.1)], Inf))
}
