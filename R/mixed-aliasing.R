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
  columns <- centred(design)[, order, drop = FALSE]
  gram <- Matrix::crossprod(columns)
  norms <- sqrt(Matrix::diag(gram))
  scale <- Matrix::Diagonal(x = ifelse(norms > 1e-10 * raw[order], 1 / norms, 0))
  gram <- Matrix::forceSymmetric(scale %*% gram %*% scale)
  # With a small ridge, an aliased column's pivot is proportional to the ridge, however large its
  # coefficients on the other columns, and any other pivot hardly moves. The ridge must exceed the
  # rounding of sums over all records.
  ridge <- max(1e-12, nrow(design) * .Machine$double.eps / 2)
  aliased <- pivots(gram, 10 * ridge) > 2 * pivots(gram, ridge)
  # Cross-products lose half the digits, so a covariate such as a squared year gets a second look.
  # A factor's level, whose entries are all alike, is never so near to others without being aliased.
  doubtful <- which(aliased & Matrix::diag(scale) > 0)
  varies <- function(j) diff(range(design@x[design@p[[j]] + seq_len(counts[[j]])])) > 0
  doubtful <- doubtful[vapply(order[doubtful], varies, NA)]
  if (length(doubtful) > 0L) {
    least <- least_own_share * (raw[order] / norms)[doubtful]
    columns <- columns %*% scale
    kept <- columns[, !aliased, drop = FALSE]
    aliased[doubtful] <- are_spanned(columns[, doubtful, drop = FALSE], kept, least)
  }
  replace(logical(size), order, aliased)
}

# lm() keeps a column with 1e-7 of its length outside the earlier ones. Later ones count here too,
# so the limit is lower.
least_own_share <- 1e-8
# Each solution of the normal equations gains at least four digits.
refinements <- 3L

# Whether each candidate lies within `least` of the span of the `kept` columns and of the candidates
# before it.
are_spanned <- function(candidates, kept, least) {
  factor <- Matrix::Cholesky(Matrix::crossprod(kept), perm = FALSE, super = NA)
  own <- matrix(0, nrow(kept), 0L)
  spanned <- rep(TRUE, ncol(candidates))
  for (index in seq_along(spanned)) {
    rest <- candidates[, index]
    for (round in seq_len(refinements)) {
      rest <- rest - as.vector(kept %*% Matrix::solve(factor, Matrix::crossprod(kept, rest)))
      rest <- rest - drop(own %*% crossprod(own, rest))
      length <- sqrt(sum(rest^2))
      if (length <= least[[index]]) break
    }
    spanned[[index]] <- length <= least[[index]]
    if (!spanned[[index]]) own <- cbind(own, rest / length)
  }
  spanned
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

# The fixed effects of the records that are `used`: `X` of full rank, the names of the `aliased`
# columns, `notes`, and the `offset`, `term` and `recipe` of the records' design.
full_rank_design <- function(input, used, trait = 1L) {
  rows <- input$rows[used]
  components <- input$unknowns
  check_enough_records(length(rows), 0L, components)
  fixed <- input$records$design(rows, trait)
  design <- Matrix::drop0(fixed$X)
  infinite <- c(
    colnames(design)[!is.finite(Matrix::colSums(design))],
    if (!all(is.finite(fixed$offset))) "offset"
  )
  if (length(infinite) > 0L) {
    abort("covariate", "The fixed effects have infinite values in ", listing(infinite), ".")
  }
  if (!is.null(input$fractions)) {
    fractions <- input$fractions[rep_len(used, length(input$rows)), , drop = FALSE]
    design <- cbind(design, group_design(fractions, has_mean(design)))
  }
  aliased <- aliased_columns(design)
  names <- colnames(design)[aliased]
  term <- c(fixed$term, rep("genetic groups", ncol(design) - length(fixed$term)))[!aliased]
  design <- design[, !aliased, drop = FALSE]
  notes <- NULL
  check_enough_records(length(rows), ncol(design), components)
  if (isTRUE(fixed$given) && !has_mean(design)) {
    lacking <- "`X` has no intercept, so the model has none. Use `cbind(1, X)` to fit a mean."
    warn("intercept", lacking)
    notes <- lacking
  }
  list(
    X = design, aliased = names, offset = fixed$offset, notes = notes, term = term,
    recipe = fixed$recipe
  )
}

has_mean <- function(design) {
  "(Intercept)" %in% colnames(design) ||
    sum(aliased_columns(cbind(1, design))) > sum(aliased_columns(design))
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
