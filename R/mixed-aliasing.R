# Fixed effects of full rank: columns that are combinations of the others are found and dropped.

# Up to this many columns, the later of two aliased columns is the one dropped, as in lm().
widest_in_order <- 500L

aliased_columns <- function(design) {
  size <- ncol(design)
  counts <- diff(design@p)
  raw <- sqrt(Matrix::colSums(design^2))
  if (size <= 1L) {
    return(raw == 0)
  }
  # Taking the rare levels of a large factor first keeps the factorisation sparse.
  rare <- size > widest_in_order & counts < nrow(design) / 50
  order <- order(ifelse(rare, counts, Inf))
  gram <- Matrix::crossprod(centred(design)[, order, drop = FALSE])
  norms <- sqrt(Matrix::diag(gram))
  scale <- Matrix::Diagonal(x = ifelse(norms > 1e-10 * raw[order], 1 / norms, 0))
  gram <- Matrix::forceSymmetric(scale %*% gram %*% scale)
  # With a small ridge, an aliased column's pivot is proportional to the ridge, however large its
  # coefficients on the other columns, and any other pivot hardly moves. The ridge must exceed the
  # rounding of sums over all records.
  ridge <- max(1e-12, nrow(design) * .Machine$double.eps / 2)
  replace(logical(size), order, pivots(gram, 10 * ridge) > 2 * pivots(gram, ridge))
}

pivots <- function(gram, ridge) {
  factor <- Matrix::Cholesky(gram, perm = FALSE, LDL = FALSE, super = NA, Imult = ridge)
  Matrix::diag(methods::as(factor, "sparseMatrix"))^2
}

# Beside an intercept, a covariate such as a date counts by its spread and not by its size.
centred <- function(design) {
  full <- diff(design@p) == nrow(design)
  if (!full[[1L]] || stats::var(design[, 1L]) > 0) {
    return(design)
  }
  means <- replace(Matrix::colMeans(design) * full, 1L, 0)
  design@x <- design@x - rep(means, diff(design@p))
  design
}

# The fixed effects of the records in `rows`: `X` of full rank, `offset` and `notes`.
full_rank_design <- function(records, rows, components) {
  check_enough_records(length(rows), 0L, components)
  fixed <- records$design(rows)
  design <- Matrix::drop0(fixed$X)
  infinite <- c(
    colnames(design)[!is.finite(Matrix::colSums(design))],
    if (!all(is.finite(fixed$offset))) "offset"
  )
  if (length(infinite) > 0L) {
    abort("covariate", "The fixed effects have infinite values in ", listing(infinite), ".")
  }
  aliased <- aliased_columns(design)
  notes <- note_on(colnames(design)[aliased], "Dropped ", "aliased fixed effect")
  design <- design[, !aliased, drop = FALSE]
  check_enough_records(length(rows), ncol(design), components)
  if (isTRUE(fixed$given) && !any(aliased_columns(cbind(1, design)))) {
    lacking <- "`X` has no intercept, so the model has none. Use `cbind(1, X)` to fit a mean."
    warn("intercept", lacking)
    notes <- c(notes, lacking)
  }
  list(X = design, offset = fixed$offset, notes = notes)
}

check_enough_records <- function(count, effects, components) {
  if (count - effects < components) {
    abort(
      "records", "Too few records: ", count, " can be used, for ",
      if (effects > 0L) paste(counted(effects, "fixed effect"), "and "),
      counted(components, "variance component"), "."
    )
  }
}
