# A link's limits, as linear constraints on the coefficients: `weights %*% p >= least`.

# NULL if the link has no limit. As in glm(), a row of zero weight must have an allowed mean too.
glm_constraints <- function(model) {
  sides <- which(is.finite(model$limits))
  if (length(sides) == 0L) {
    return(NULL)
  }
  x <- rbind(model$x, model$unweighted$x)
  offset <- c(model$offset, model$unweighted$offset)
  rows <- outer_rows(x, offset)
  inward <- c(1, -1) / model$predictor_unit
  design_group <- if (any(offset != 0)) row_groups(x[rows, , drop = FALSE]) else rows
  binding <- lapply(sides, function(side) {
    # Of rows that differ only in their offset, the one nearest the limit binds.
    nearest_first <- order(inward[[side]] * offset[rows])
    rows[nearest_first[!duplicated(design_group[nearest_first])]]
  })
  side <- rep(sides, lengths(binding))
  rows <- unlist(binding)
  if (length(rows) > 0L) {
    least <- model$limits[side] - offset[rows]
    list(weights = inward[side] * x[rows, , drop = FALSE], least = inward[side] * least)
  }
}

# Enough to tell a covariate from a factor. A poor choice only leaves more constraints.
rows_to_judge <- 1000L

# The rows that can reach a limit first. Of those that differ in one column only, the two extremes
# enclose the rest, so factors with one covariate give few rows however many there are.
outer_rows <- function(x, offset) {
  columns <- cbind(x, offset)
  some <- columns[seq(1, nrow(x), length.out = min(nrow(x), rows_to_judge)), , drop = FALSE]
  varied <- which.max(apply(some, 2L, function(column) length(unique(column))))
  group <- row_groups(columns[, -varied, drop = FALSE])
  sorted <- order(group, columns[, varied])
  first <- sorted[!duplicated(group[sorted])]
  last <- sorted[!duplicated(group[sorted], fromLast = TRUE)]
  rows <- c(first, last[columns[last, varied] > columns[first, varied]])
  rows[rowSums(x[rows, , drop = FALSE] != 0) > 0L]
}

# A number for each row, which equal rows share.
row_groups <- function(x) {
  columns <- lapply(seq_len(ncol(x)), function(column) x[, column])
  data.table::frankv(columns, ties.method = "dense")
}

# A link whose only limit is 0 gives the linear predictor the response's units, or a power of them.
# The constraints are stated in its typical size, so that their rounding means the same in any.
predictor_unit <- function(model) {
  if (!identical(model$limits, c(0, Inf))) {
    return(1)
  }
  typical <- model$user$family$linkfun(stats::weighted.mean(abs(model$y), model$weights))
  if (isTRUE(typical > 0 && is.finite(typical))) typical else 1
}

# A point may lie outside a constraint by this share of the terms in its row, and count as on it.
constraint_rounding <- 1e-10

is_feasible <- function(p, constraints) {
  slack <- constraints$weights %*% p - constraints$least
  isTRUE(all(slack >= 0)) ||
    isTRUE(all(slack >= -constraint_rounding * (1 + abs(constraints$weights) %*% abs(p))))
}

clamped <- function(values, limits) pmin.int(pmax.int(values, limits[[1L]]), limits[[2L]])
