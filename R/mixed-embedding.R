# Nested fits with random probes. The height of such a likelihood has an error of some units, which
# cancels only within one model. So every fit's maximum is taken as a point of the largest model.

# The log-likelihood of each of the `fits`, which are `picked` by one_fit().
embedded_logliks <- function(fits, picked) {
  largest <- which.max(vapply(fits, function(x) x$model$df, 0))
  x <- verified(fits[[largest]], terms = character())
  model <- without_coefficients(x$model)
  points <- Map(function(smaller, chosen) {
    top <- reported_point(smaller$model, maximum_of(smaller, chosen$fits))
    as_internal(model, rbind(embedded_point(smaller$model, top, model)))
  }, fits, picked)
  call_profiler(
    rs_loglik, model, list(), x$control,
    members = picked[[largest]]$fits, points = as.double(unlist(points))
  )
}

embedded_point <- function(smaller, top, larger) {
  refuse <- function(...) {
    abort(
      "argument", "Fits with random probes are compared within the largest of them, but ", ...,
      ". Test its fixed terms with `anova()` of that fit alone, and its other parameters with ",
      "`profile_at()`, or set `backend = \"dense\"` in `profile_control()`."
    )
  }
  if (has_structures(smaller) || has_structures(larger)) refuse("one has a covariance structure")
  if (!identical(smaller$X, larger$X)) refuse("their fixed effects or records differ")
  point <- stats::setNames(numeric(length(larger$parameters)), entry_names(larger))
  for (index in seq_along(model_terms(smaller))) {
    from <- term_positions(index, smaller)
    weights <- term_weights(model_terms(smaller)[[index]], model_terms(larger))
    if (!isTRUE(all.equal(sum(weights), 1))) {
      refuse("it lacks the term `", term_names(smaller)[[index]], "` as another has it")
    }
    for (part in which(weights > 0)) {
      to <- term_positions(part, larger)
      rows <- match(rownames(from), rownames(to))
      cells <- which(lower.tri(from, diag = TRUE) & !is.na(from))
      to <- to[rows, rows, drop = FALSE][cells]
      if (anyNA(to)) refuse("it lacks a covariance of `", term_names(smaller)[[index]], "`")
      point[to] <- point[to] + weights[[part]] * top[from[cells]]
    }
  }
  point
}

# The share of a term's kernel that each of some `others` is. GCTA's matrix is a mean over markers.
term_weights <- function(term, others) {
  same <- function(other, fields) identical(term[fields], other[fields])
  weights <- vapply(others, function(other) {
    if (!same(other, c("kind", "level", "labels", "weights"))) {
      return(0)
    }
    if (term$kind != "genotypes") {
      return(as.double(identical(term$matrix, other$matrix)))
    }
    markers <- lapply(list(other$matrix, term$matrix), used_markers)
    is_part <- identical(term$matrix$store, other$matrix$store) &&
      identical(term$matrix$rows, other$matrix$rows) &&
      all(markers[[1L]] %in% markers[[2L]])
    is_part * length(markers[[1L]]) / length(markers[[2L]])
  }, 0)
  if (any(weights == 1)) {
    return(as.double(seq_along(weights) == which.max(weights)))
  }
  parts <- lapply(others[weights > 0], function(other) used_markers(other$matrix))
  weights * (anyDuplicated(unlist(parts)) == 0L)
}
