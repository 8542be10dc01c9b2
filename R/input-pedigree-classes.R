# The pedigree as a data frame, whatever class it came in.
pedigree_table <- function(pedigree) {
  if (is.data.frame(pedigree)) {
    return(pedigree)
  }
  if (is.list(pedigree) && inherits(pedigree, c("pedigree", "pedigreeList"))) {
    return(kinship2_table(unclass(pedigree)))
  }
  if (NCOL(pedigree) == NROW(pedigree) && NCOL(pedigree) > 6L) {
    abort("pedigree", "`pedigree` is a square matrix. Give a relationship matrix as `K`.")
  }
  is_columns <- is.list(pedigree) && length(unique(lengths(pedigree))) == 1L
  if (is.matrix(pedigree) || is_columns) {
    return(as.data.frame(pedigree))
  }
  abort(
    "pedigree", "`pedigree` must be a data frame of individual, sire and dam, not ",
    describe_value(pedigree), ". Use `read_pedigree()` for a file."
  )
}

# kinship2 stores parents as row numbers, and identical twins as pairs of rows with code 1.
kinship2_table <- function(pedigree) {
  parent <- function(rows) pedigree$id[replace(rows, rows == 0, NA)]
  table <- data.frame(
    id = pedigree$id, sire = parent(pedigree$findex), dam = parent(pedigree$mindex)
  )
  table$family <- pedigree$famid
  pairs <- as.data.frame(pedigree$relation)
  pairs <- pairs[pairs$code %in% c("1", "MZ twin"), , drop = FALSE]
  set <- seq_len(nrow(table))
  for (pair in seq_len(nrow(pairs))) {
    set[set == set[[pairs$indx2[[pair]]]]] <- set[[pairs$indx1[[pair]]]]
  }
  if (nrow(pairs) > 0L) table$twin <- paste("set", set)
  table
}
