# The equations H = I + A'WA of scaled random effects, for Laplace's approximation.
#
# A is a list with a matrix for each term, of rows by the term's columns, and W is diagonal. Effects
# are lists of matrices too, of levels by columns. The term with the most effects is block diagonal
# in H, and is eliminated in all its levels at once. The others are left as one matrix.

# Above this many multiplications in the elimination, sparse matrices repay their overhead.
most_dense_work <- 4e7

# The same for the cells of a matrix that sums over groups.
most_dense_cells <- 2e4

# What does not change with the parameters: the `levels` of each term's rows, its `counts` of levels
# and `widths`, the term that goes `first`, and for the `rest` their `index` and `patterns`.
effects_layout <- function(effects, dense_work = most_dense_work) {
  levels <- lapply(effects, `[[`, "level")
  counts <- vapply(levels, max, 0L)
  widths <- vapply(effects, function(effect) length(effect$columns), 0L)
  first <- which.max(counts * widths)
  layout <- list(levels = levels, counts = counts, widths = widths, first = first)
  layout$identity <- lapply(seq_len(widths[[first]]), function(k) {
    (col(matrix(0, counts[[first]], widths[[first]])) == k) + 0
  })
  layout$sums <- lapply(levels, summer)
  layout$rest <- seq_along(effects)[-first]
  if (length(layout$rest) == 0L) {
    return(layout)
  }
  # For each column of the other terms, the place of each row's effect among theirs.
  column_terms <- rep(layout$rest, widths[-first])
  before <- cumsum(counts[column_terms]) - counts[column_terms]
  layout$index <- do.call(cbind, Map(`+`, levels[column_terms], before))
  size <- sum(counts[column_terms])
  sparse <- as.double(counts[[first]] * widths[[first]] + size) * size^2 > dense_work
  columns <- seq_along(column_terms)
  layout$pairs <- list(a = rep(columns, length(columns)), b = rep(columns, each = length(columns)))
  layout$between <- cell_pattern(levels[[first]], layout$index, c(counts[[first]], size), sparse)
  layout$within <- cell_pattern(
    layout$index[, layout$pairs$a], layout$index[, layout$pairs$b], c(size, size), sparse
  )
  layout
}

# A function that sums the rows of a matrix within each of the groups 1, 2, ...
summer <- function(group) {
  members <- Matrix::sparseMatrix(seq_along(group), group, x = 1)
  count <- ncol(members)
  if (length(members) <= most_dense_cells) {
    members <- t(as.matrix(members))
    return(function(values) members %*% values)
  }
  # The method is looked up once, since that takes longer than most of the sums do.
  product <- methods::selectMethod(Matrix::crossprod, c("dgCMatrix", "matrix"))
  function(values) {
    if (is.null(dim(values))) dim(values) <- c(length(values), 1L)
    `dim<-`(product(members, values)@x, c(count, ncol(values)))
  }
}

# Functions that add values into the cells at `rows` and `columns`, and that read those cells.
cell_pattern <- function(rows, columns, dims, sparse) {
  cells <- c(rows + as.double(dims[[1L]]) * (columns - 1L))
  used <- sort(unique(cells))
  sums <- summer(match(cells, used))
  if (!sparse) {
    empty <- matrix(0, dims[[1L]], dims[[2L]])
    return(list(
      fill = function(values) `[<-`(empty, used, sums(c(values))), read = function(x) x[cells]
    ))
  }
  at <- arrayInd(used, dims)
  empty <- Matrix::sparseMatrix(at[, 1L], at[, 2L], x = 1, dims = dims)
  list(
    fill = function(values) `attr<-`(empty, "x", c(sums(c(values)))),
    read = function(x) {
      x <- as_sparse(x)
      stored <- x@i + 1 + as.double(nrow(x)) * rep(seq_len(ncol(x)) - 1L, diff(x@p))
      place <- findInterval(cells, stored) + 1L
      c(0, x@x)[place] * (c(0, stored)[place] == cells)
    }
  )
}

row_sums <- function(x) {
  if (isS4(x)) {
    return(Matrix::rowSums(x))
  }
  size <- dim(x)
  if (size[[2L]] == 1L) c(x) else .rowSums(x, size[[1L]], size[[2L]])
}

no_effects <- function(layout) Map(matrix, 0, layout$counts, layout$widths)

# Each row's effects, for each term.
effects_by_row <- function(layout, effects) {
  for (term in seq_along(effects)) {
    effects[[term]] <- effects[[term]][layout$levels[[term]], , drop = FALSE]
  }
  effects
}

# A u.
effects_times <- function(layout, a, effects) {
  total <- 0
  for (term in seq_along(a)) {
    total <- total + row_sums(a[[term]] * effects[[term]][layout$levels[[term]], ])
  }
  total
}

# A' times the rows' `values`.
effects_cross <- function(layout, a, values) {
  for (term in seq_along(a)) a[[term]] <- layout$sums[[term]](a[[term]] * values)
  a
}

# The first term's blocks as T D T' with T unit lower triangular, by making its `columns` orthogonal
# in each level. Gives those, the `pivots` D, and the rows of the `inverse` of T.
first_term_factor <- function(layout, a, weights) {
  level <- layout$levels[[layout$first]]
  sums <- layout$sums[[layout$first]]
  inverse <- layout$identity
  if (length(inverse) == 1L) {
    return(list(columns = a, pivots = 1 + sums(a * a * weights), inverse = inverse))
  }
  pivots <- inverse[[1L]]
  for (k in seq_along(inverse)) {
    later <- k:length(inverse)
    products <- sums(a[, later, drop = FALSE] * (weights * a[, k]))
    pivots[, k] <- products[, 1L] + row_sums(inverse[[k]]^2)
    for (j in later[-1L]) {
      multiple <- (products[, j - k + 1L] + row_sums(inverse[[j]] * inverse[[k]])) / pivots[, k]
      a[, j] <- a[, j] - multiple[level] * a[, k]
      inverse[[j]] <- inverse[[j]] - multiple * inverse[[k]]
    }
  }
  list(columns = a, pivots = pivots, inverse = inverse)
}

# The factor of H with its `log_det`, or NULL if H is not positive definite.
effects_factor <- function(layout, a, weights) {
  factor <- first_term_factor(layout, a[[layout$first]], weights)
  if (!isTRUE(all(factor$pivots > 0 & factor$pivots < Inf))) {
    return(NULL)
  }
  factor$log_det <- sum(log(factor$pivots))
  if (length(layout$rest) == 0L) {
    return(factor)
  }
  rest <- factor$rest <- do.call(cbind, a[layout$rest])
  left <- layout$within$fill(weights * rest[, layout$pairs$a] * rest[, layout$pairs$b])
  for (k in seq_len(ncol(factor$pivots))) {
    between <- layout$between$fill(weights * factor$columns[, k] * rest)
    factor$multiples[[k]] <- between / factor$pivots[, k]
    left <- left - Matrix::crossprod(between, factor$multiples[[k]])
  }
  remainder <- or_null(if (is.matrix(left)) dense_remainder(left) else sparse_remainder(left))
  if (is.null(remainder)) {
    return(NULL)
  }
  factor$log_det <- factor$log_det + remainder$log_det
  c(factor, remainder[c("solve", "invert")])
}

# What is left of H, which is I + `left`.
dense_remainder <- function(left) {
  root <- chol(left + diag(nrow(left)))
  list(
    log_det = 2 * sum(log(diag(root))), invert = function() chol2inv(root),
    solve = function(right) backsolve(root, backsolve(root, right, transpose = TRUE))
  )
}

sparse_remainder <- function(left) {
  stop_if_warned <- function(warning) stop(conditionMessage(warning))
  root <- withCallingHandlers(
    Matrix::Cholesky(Matrix::forceSymmetric(left), LDL = FALSE, Imult = 1), warning = stop_if_warned
  )
  list(
    log_det = 2 * sum(log(Matrix::diag(methods::as(root, "CsparseMatrix")))),
    invert = function() Matrix::solve(root, as_sparse(Matrix::Diagonal(nrow(left)))),
    solve = function(right) as.vector(Matrix::solve(root, right))
  )
}

# The solution of H u = `right`.
effects_solve <- function(layout, factor, right) {
  if (identical(layout$widths, 1L)) {
    return(list(right[[1L]] / factor$pivots))
  }
  columns <- seq_along(factor$inverse)
  own <- right[[layout$first]]
  for (k in columns) own[, k] <- row_sums(factor$inverse[[k]] * right[[layout$first]])
  solved <- own / factor$pivots
  if (length(layout$rest) > 0L) {
    rest <- unlist(right[layout$rest])
    for (k in columns) rest <- rest - as.vector(own[, k] %*% factor$multiples[[k]])
    rest <- factor$solve(rest)
    for (k in columns) solved[, k] <- solved[, k] - as.vector(factor$multiples[[k]] %*% rest)
    right[layout$rest] <- in_shapes_of(rest, right[layout$rest])
  }
  right[[layout$first]] <- 0
  for (k in columns) {
    right[[layout$first]] <- right[[layout$first]] + factor$inverse[[k]] * solved[, k]
  }
  right
}

in_shapes_of <- function(values, shapes) {
  used <- 0L
  for (index in seq_along(shapes)) {
    shapes[[index]][] <- values[used + seq_along(shapes[[index]])]
    used <- used + length(shapes[[index]])
  }
  shapes
}

# The entries of A H^-1 where A has its own, in the shape of `a`.
effects_influence <- function(layout, factor, a) {
  level <- layout$levels[[layout$first]]
  columns <- seq_along(factor$inverse)
  own <- factor$columns / factor$pivots[level, , drop = FALSE]
  if (length(layout$rest) > 0L) {
    inverse <- factor$invert()
    cells <- matrix(layout$within$read(inverse), nrow(own)) * factor$rest[, layout$pairs$b]
    rest <- row_sums(matrix(cells, length(factor$rest)))
    for (k in columns) {
      spread <- factor$multiples[[k]] %*% inverse
      between <- layout$between$read(spread)
      rest <- rest - between * factor$columns[, k]
      own[, k] <- own[, k] - row_sums(between * factor$rest)
      for (j in columns) {
        own[, j] <- own[, j] + row_sums(spread * factor$multiples[[j]])[level] * factor$columns[, k]
      }
    }
    a[layout$rest] <- in_shapes_of(rest, a[layout$rest])
  }
  a[[layout$first]] <- 0
  for (k in columns) {
    a[[layout$first]] <- a[[layout$first]] + factor$inverse[[k]][level, , drop = FALSE] * own[, k]
  }
  a
}
