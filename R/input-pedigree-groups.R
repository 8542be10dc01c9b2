# Genetic groups: codes in a parent's place that say which population an unknown parent came from.

check_groups <- function(groups) {
  is_codes <- is.atomic(groups) && !is.logical(groups) && length(groups) > 0L && !anyNA(groups)
  if (!is.null(groups) && !isFALSE(groups) && !is_codes) {
    abort(
      "argument", "`groups` must list the parent codes that are genetic groups, or be FALSE, not ",
      describe_value(groups), "."
    )
  }
}

# Of the parent `codes` that have no row, the negative ones, if there are several.
negative_groups <- function(codes) {
  codes <- codes[is_negative_code(codes)]
  if (length(codes) > 1L) codes[order(-as.double(codes))]
}

is_negative_code <- function(codes) {
  if (is.integer(codes)) codes < 0L & !is.na(codes) else grepl("^-0*[1-9][0-9]*$", codes)
}

# The groups' codes, as the user lists them or as the pedigree shows them.
group_codes <- function(rows, rowless, groups) {
  if (is.null(groups)) {
    return(negative_groups(rowless))
  }
  if (isFALSE(groups)) {
    return(NULL)
  }
  codes <- unique(as_id(groups, "`groups`"))
  match_ids(codes, unique(c(rows$sire, rows$dam, rows$id)), "codes in `groups`", "the pedigree")
  codes
}

# Moves the groups out of the parents' columns, into `sire_group` and `dam_group`.
without_groups <- function(rows, codes) {
  if (length(codes) == 0L) {
    return(rows)
  }
  # ASReml gives each group a row.
  is_group <- rows$id %in% codes
  is_bred <- !is_unknown_parent(rows$sire[is_group]) | !is_unknown_parent(rows$dam[is_group])
  bred <- rows$id[is_group][is_bred]
  if (length(bred) > 0L) {
    abort(
      "pedigree", "A genetic group has no parents, but the pedigree gives some to ", listing(bred),
      ".",
      fields = id_field(bred)
    )
  }
  rows <- lapply(rows, `[`, !is_group)
  for (side in c("sire", "dam")) {
    group <- match(rows[[side]], codes, 0L)
    rows[[paste0(side, "_group")]] <- group
    rows[[side]][group > 0L] <- NA
  }
  rows
}

# Each row's expected fractions from the groups, as a sparse matrix.
group_fractions <- function(pedigree) {
  groups <- pedigree$groups
  group <- c(groups$sire, groups$dam)
  halves <- Matrix::sparseMatrix(
    rep(seq_along(groups$sire), 2L)[group > 0L], group[group > 0L],
    x = 0.5, dims = c(length(pedigree$sire), length(groups$codes))
  )
  fractions <- as_sparse(Matrix::solve(descent_matrix(pedigree), halves))
  `dimnames<-`(fractions, list(NULL, paste("genetic group", groups$codes)))
}

# The triangular matrix that takes the mean of its parents' values from each row's value.
descent_matrix <- function(pedigree) {
  size <- length(pedigree$sire)
  parents <- c(pedigree$sire, pedigree$dam)
  known <- parents > 0L
  Matrix::sparseMatrix(
    c(seq_len(size), rep(seq_len(size), 2L)[known]), c(seq_len(size), parents[known]),
    x = rep(c(1, -0.5), c(size, sum(known))), dims = c(size, size), triangular = TRUE
  )
}
