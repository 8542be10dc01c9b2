# Relationship matrices that come as a list with a row for each pair.

# A sparse symmetric matrix from entries of either triangle, or of both. Every diagonal entry must
# be there.
listed_matrix <- function(row, column, value, ids, what) {
  refuse <- function(at, ...) abort("matrix", what, ..., " for ", listing(ids[at]), ".")
  outside <- !c(row, column) %in% seq_along(ids)
  if (any(outside)) {
    abort(
      "matrix", what, " has entries in rows that its ", counted(length(ids), "ID"), " do not reach."
    )
  }
  first <- pmin(row, column)
  second <- pmax(row, column)
  place <- as.double(length(ids)) * first + second
  earlier <- match(place, place)
  clash <- which(value != value[earlier])[1L]
  if (!is.na(clash)) refuse(c(row[[clash]], column[[clash]]), " has two different entries")
  bare <- which(tabulate(row[row == column], length(ids)) == 0L)
  if (length(bare) > 0L) refuse(bare, " may be truncated, as it has no diagonal entry")
  once <- earlier == seq_along(place)
  Matrix::sparseMatrix(
    first[once], second[once],
    x = as.double(value[once]), dims = rep(length(ids), 2L), symmetric = TRUE,
    dimnames = rep(list(as.character(ids)), 2L)
  )
}

# Two IDs and a value, or each ID after its family. A table with fewer rows may be a matrix.
has_pair_shape <- function(rows, columns) columns %in% c(3L, 5L) && rows > columns

# The pairs that are not listed are unrelated. The individuals have the order of the diagonal.
paired_matrix <- function(table, what) {
  value <- table[[length(table)]]
  names <- lapply(table[-length(table)], as_id, paste("the IDs in", what))
  if (!is.numeric(value) || anyNA(names, recursive = TRUE)) {
    abort("matrix", what, " is no square matrix, nor a list with two IDs and a number in each row.")
  }
  side <- matrix(seq_along(names), ncol = 2L)
  id <- as.character(unlist(names[side[nrow(side), ]], use.names = FALSE))
  family <- if (nrow(side) == 2L) unlist(names[side[1L, ]], use.names = FALSE)
  if (repeats_across_families(family, id)) id <- family_id(family, id)
  pairs <- matrix(id, ncol = 2L)
  ids <- unique(c(pairs[pairs[, 1L] == pairs[, 2L], 1L], id))
  dense_if_full(listed_matrix(match(pairs[, 1L], ids), match(pairs[, 2L], ids), value, ids, what))
}

# A list of all pairs is a dense matrix.
dense_if_full <- function(listed, memory = Inf) {
  size <- nrow(listed)
  if (length(listed@x) < size * (size + 1) / 2) {
    return(listed)
  }
  check_matrix_memory(size, memory)
  as.matrix(listed)
}
