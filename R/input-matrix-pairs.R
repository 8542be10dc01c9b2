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

# The places of a list's IDs and then its value, or NULL if the table is no list. Names such as ID1
# and ID2 find them in any order, and among other columns.
pair_columns <- function(table) {
  keys <- pair_keys(names(table))
  ids <- match(c(if (all(c("fid1", "fid2") %in% keys)) c("fid1", "fid2"), "id1", "id2"), keys)
  others <- setdiff(seq_along(table), ids)
  if (length(others) > 1L) others <- others[keys[others] %in% pair_value_names]
  # The members of a square matrix may be called id1 and id2 too.
  if (!anyNA(ids) && length(others) == 1L && nrow(table) > length(table)) {
    return(c(t(matrix(ids, 2L)), others))
  }
  if (has_pair_shape(nrow(table), length(table))) seq_along(table)
}

pair_value_names <- c("value", "relationship", "relatedness", "kinship", "grm")

# The pairs that are not listed are unrelated. The individuals have the order of the diagonal.
paired_matrix <- function(table, what) {
  value <- table[[length(table)]]
  names <- lapply(table[-length(table)], as_id, paste("the IDs in", what))
  number <- if (is.numeric(value)) value else as_number(as.character(value))
  faulty <- which(Reduce(`|`, lapply(names, is.na), !is.finite(number)))
  if (!is.numeric(value) || length(faulty) > 0L) {
    row <- vapply(table[c(faulty, 1L)[[1L]], ], as.character, "")
    abort(
      "matrix", what, " is no square matrix, nor a list with two IDs and a number in each row: ",
      "one row holds ", listing(row), "."
    )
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

# PLINK 2 and KING write IID1 where others write ID1.
pair_keys <- function(names) sub("^iid", "id", column_key(names))
