# Collinear columns in a random term. If a combination c of a block's columns is 0 in every record,
# or under REML is absorbed by the fixed effects, then adding any multiple of cc' to the block
# leaves the likelihood as it is. The sets have no ends, on a ridge that the profiler cannot follow.
#
# Where c is one column, the ridge is a parameter's axis, and the profiler finds it flat. So it does
# between uncorrelated blocks, as in `(1 | g) + (0 + f || g)`. Those models are fitted.

check_random_columns <- function(model) {
  for (block in model$blocks) {
    is_held <- all(model$lower[block$positions] == model$upper[block$positions])
    if (length(block$columns) < 2L || is_held) next
    effect <- model$effects[[block$term]]
    columns <- scattered_columns(effect)[, block$columns, drop = FALSE]
    seen <- !is.na(model$y)
    # Traits that are analysed apart may be many, and mostly have the same records.
    traits <- if (model$joint) block$traits else which(!duplicated(asplit(seen, 2L)))
    for (trait in traits) {
      rows <- seen[, trait]
      check_columns_apart(
        columns[rows, , drop = FALSE], integrated_effects(model, trait, rows), effect$name,
        if (ncol(seen) > 1L) paste0(" for `", colnames(model$y)[[trait]], "`")
      )
    }
    check_origins(effect, block)
  }
}

# A slope and an intercept have a correlation within the square of this ratio of -1, which then has
# too few digits left.
least_spread <- 1e-4

check_origins <- function(effect, block) {
  if (is.null(effect$design)) {
    return(invisible())
  }
  design <- effect$design[, unique((block$columns - 1L) %% ncol(effect$design) + 1L), drop = FALSE]
  spreads <- vapply(seq_len(ncol(design)), function(column) {
    values <- design[, column][design[, column] != 0]
    stats::sd(values) / abs(mean(values))
  }, 0)
  far <- which(spreads > 0 & spreads < least_spread)
  if (length(far) > 0L && ncol(design) > 1L) {
    abort(
      "covariate", "In the random term `", effect$name, "`, the mean of ",
      listing(colnames(design)[far], quote = "`"), " is over ", format_count(1 / least_spread),
      " times its spread, so its covariances would lose their digits. Subtract a constant from it."
    )
  }
}

# The fixed effects that REML integrates out, over one trait's `rows`.
integrated_effects <- function(model, trait, rows) {
  if (model$method == "REML") {
    if (model$joint) model$X[[trait]] else model$X[rows, , drop = FALSE]
  }
}

# The term's columns, each times an arbitrary value for each level. What holds for these holds for
# any effects of the levels, and so for any kernel.
scattered_columns <- function(effect) {
  level <- as.matrix(effect$level)
  design <- if (is.null(effect$design)) as_sparse(matrix(1, nrow(level))) else effect$design
  values <- (level > 0L) * (2 + sin(sqrt(2) * level^2))
  columns <- lapply(seq_len(ncol(level)), function(member) design * values[, member])
  `colnames<-`(Matrix::drop0(do.call(cbind, columns)), effect$columns)
}

check_columns_apart <- function(columns, fixed, name, whose) {
  # A trait with no more records than this has its own error.
  if (nrow(columns) <= ncol(columns) + max(ncol(fixed), 0L)) {
    return(invisible())
  }
  rank_of <- function(at, beside = fixed) {
    design <- cbind(beside, columns[, at, drop = FALSE])
    if (ncol(design) == 0L) 0L else sum(!aliased_columns(design))
  }
  at <- seq_len(ncol(columns))
  rank <- rank_of(at)
  if (rank == length(at) + max(ncol(fixed), 0L)) {
    return(invisible())
  }
  least <- rank_of(integer())
  at <- Filter(function(column) rank_of(column) > least, at)
  involved <- Filter(function(column) rank_of(setdiff(at, column)) == rank, at)
  if (length(involved) == 0L) {
    return(invisible())
  }
  cause <- if (rank_of(involved, NULL) < length(involved)) {
    c("are collinear", "Remove one of them; a constant column repeats the intercept.")
  } else {
    c("together repeat a fixed effect", "Remove that effect, or one of the columns.")
  }
  abort(
    "formula", "In the random term `", name, "`, the columns ",
    listing(colnames(columns)[involved], largest_block, "`"), " ", cause[[1L]],
    " in the records used", whose, ", so their covariances are not determined. ", cause[[2L]]
  )
}
