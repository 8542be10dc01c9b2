# Whether a likelihood-ratio test between two models has a known law. They must be nested, and no
# parameter may be undetermined under the smaller.

# Why there is no test, or NA. Each model has its compared_fit() as `fit`.
obstacle_to_test <- function(smaller, larger) {
  if (!has_regular_test(smaller, larger)) {
    return("the structures are not nested, or the smaller leaves a parameter undetermined")
  }
  fits <- list(smaller$fit, larger$fit)
  is_in_order <- isTRUE(all.equal(fits[[1L]]$response, fits[[2L]]$response))
  if (is_in_order) fits[[1L]]$order <- fits[[2L]]$order
  part <- if (!do.call(are_means_nested, fits)) {
    "fixed effects"
  } else if (!do.call(are_covariances_nested, fits)) {
    "random terms, weights or `known` values"
  }
  if (is.null(part)) {
    return(NA)
  }
  paste0(
    "the fits are not nested in their ", part,
    if (!is_in_order && anyDuplicated(smaller$fit$response) > 0L) {
      ", unless only the order of their records hides it"
    }
  )
}

# One likelihood of a result, by its observations, which are those of each trait in turn. They have
# the `response`, the `offset` and the `design`, and an `order` that other fits of them share.
# `shapes` has the estimates of its kernels' parameters.
compared_fit <- function(x, picked) {
  model <- x$model
  columns <- if (model$joint) seq_len(ncol(model$y)) else picked$fits
  seen <- !is.na(model$y[, columns, drop = FALSE])
  given <- if (is.numeric(model$offset) && !anyNA(model$offset)) model$offset else 0
  offset <- matrix(given, nrow(seen), ncol(seen))
  is_taken_off <- !are_latent(model$families)[col(seen)]
  response <- (model$y[, columns] + offset * is_taken_off)[seen]
  traits <- if (model$joint) colnames(model$y) else ""
  model <- without_extras(model)
  shapes <- kernel_shapes(model)
  list(
    model = model, control = x$control, fits = picked$fits, response = as.double(response),
    shapes = stats::setNames(maximum_of(x, picked$fits)[shapes], entry_names(model)[shapes]),
    offset = offset[seen],
    design = if (model$joint) Matrix::bdiag(model$X) else model$X[seen[, 1L], , drop = FALSE],
    order = order(
      traits[col(seen)[seen]], signif(response, 10L), as.character(model$records)[row(seen)[seen]]
    )
  )
}

are_means_nested <- function(smaller, larger) {
  own <- larger$design[larger$order, , drop = FALSE]
  shift <- smaller$offset[smaller$order] - larger$offset[larger$order]
  both <- cbind(own, smaller$design[smaller$order, , drop = FALSE], shift)
  rank <- function(design) sum(!aliased_columns(as_sparse(design), larger$control))
  rank(both) == rank(own)
}

# Matrices that were stored in few digits are sums of their parts only to about this share.
nesting_tolerance <- 1e-3

# Whether the smaller's covariance matrices at many points are affine combinations of the larger's.
# A matrix is known by its product with an irregular vector.
are_covariances_nested <- function(smaller, larger) {
  inner <- covariance_products(smaller, spanning_points(smaller$model, smaller$shapes))
  outer <- covariance_products(larger, spanning_points(larger$model, smaller$shapes))
  changes <- cbind(inner[, 1L] - outer[, 1L], inner[, -1L] - inner[, 1L])
  left <- qr.resid(qr(outer[, -1L] - outer[, 1L], tol = nesting_tolerance^3), changes)
  lengths <- colSums(changes^2)
  lengths[[1L]] <- sum(inner[, 1L]^2, outer[, 1L]^2)
  all(colSums(left^2) <= nesting_tolerance^2 * lengths)
}

# The positions of the parameters of ar1(), matern() and loglinear().
kernel_shapes <- function(model) {
  unlist(lapply(model$blocks, function(block) {
    utils::tail(block$positions, length(block$structure$laws))
  }))
}

# Numbers between 0 and 1 that follow no pattern of a design, and draw no random numbers.
irregular <- function(count) (1e4 * sin(seq_len(count))) %% 1

# Parameters by points: no free variance, each alone, and a mixture for each cell of the blocks. The
# kernels' parameters are these `shapes`, or else 0, at which records are independent.
spanning_points <- function(model, shapes) {
  lower <- model$lower
  upper <- model$upper
  at <- kernel_shapes(model)
  given <- shapes[entry_names(model)[at]]
  lower[at] <- upper[at] <- pmin(pmax(replace(given, is.na(given), 0), lower[at]), upper[at])
  sizes <- block_sizes(model$blocks)
  count <- sum(sizes * (sizes + 1L) / 2L)
  mixtures <- matrix(irregular(length(lower) * count), length(lower))
  steps <- cbind(0, diag(length(lower))[, is.infinite(upper), drop = FALSE], mixtures)
  origin <- pmin(pmax(lower, 0), upper)
  origin + pmin(upper - origin, 1) * steps
}

# Observations in their shared order, by points.
covariance_products <- function(fit, points) {
  vector <- replace(fit$response, fit$order, irregular(length(fit$order)) - 0.5)
  products <- call_mixed(
    rs_covariance_products, fit$model, fit$control,
    parameters = as.double(points), vector = vector, fits = fit$fits
  )
  matrix(products, length(vector))[fit$order, , drop = FALSE]
}

# As far as the structures of their blocks tell.
has_regular_test <- function(smaller, larger) {
  small <- block_kinds(smaller)
  large <- block_kinds(larger)
  key <- function(blocks) paste(blocks$term, blocks$kind, blocks$factors)
  shape <- function(blocks) paste(blocks$term, blocks$rows)
  gains_axes <- small$term == "residual" & startsWith(large$kind[[nrow(large)]], small$kind)
  is_freed <- small$rows > 1L & shape(small) %in% shape(large)[large$kind == ""]
  is_kept <- small$kind == "" | key(small) %in% key(large) | gains_axes | is_freed
  is_determined <- large$kind == "" | key(large) %in% key(small) |
    large$term %in% small$term & large$factors == 0L
  all(is_kept, is_determined)
}

# A row for each block. The `kind` of an unstructured one is empty.
block_kinds <- function(model) {
  blocks <- Filter(function(block) !isTRUE(block$structure$is_specific), model$blocks)
  kind_of <- function(block) paste(c(block$structure$kind, block$structure$laws), collapse = " ")
  data.frame(
    term = term_names(model)[vapply(blocks, `[[`, 0L, "term")], kind = vapply(blocks, kind_of, ""),
    factors = vapply(blocks, function(block) length(block$structure$anchors), 0L),
    rows = block_sizes(blocks)
  )
}
