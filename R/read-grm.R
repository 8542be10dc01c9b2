#' Read a genomic relationship matrix
#'
#' | Program | Matrix | IDs |
#' |---|---|---|
#' | GCTA, PLINK | `.grm.bin`, `.grm.gz`, `.grm` | `.grm.id` |
#' | PLINK | `.rel`, `.rel.gz`, `.rel.bin`; a triangle or a square | `.rel.id` |
#' | GEMMA | `.cXX.txt`, `.sXX.txt`, or any square table of numbers | `.fam` |
#'
#' The file's size is checked against the number of IDs before the matrix is made.
#'
#' @param path The matrix's file, or its name without the ending. The endings are then tried in the
#'   order above.
#' @param fam The file of IDs. For GEMMA's matrix this is the `.fam` file that it was computed from;
#'   the default is one with the matrix's prefix, beside it or beside its `output` folder.
#' @param memory The largest matrix to read, in GiB.
#' @return A symmetric matrix with the individuals' IDs as dimnames. Where IDs repeat across
#'   families, the names are `family:ID`, and [pedigree_profile()] matches records by both.
#' @references Yang, J., Lee, S. H., Goddard, M. E. and Visscher, P. M. (2011). GCTA: a tool for
#'   genome-wide complex trait analysis. *American Journal of Human Genetics* 88, 76-82.
#'
#'   Zhou, X. and Stephens, M. (2012). Genome-wide efficient mixed-model analysis for association
#'   studies. *Nature Genetics* 44, 821-824.
#' @examples
#' prefix <- tempfile()
#' writeLines(c("1.02", "0.48 0.97"), paste0(prefix, ".rel"))
#' writeLines(c("north a", "north b"), paste0(prefix, ".rel.id"))
#' read_grm(prefix)
#' unlink(paste0(prefix, c(".rel", ".rel.id")))
#' @export
read_grm <- function(path, fam = NULL, memory = 8) {
  check_number(memory, "memory", 0, Inf)
  path <- find_grm(check_file(path))
  fam <- if (is.null(fam)) find_grm_ids(path) else check_file(fam, "fam")
  ids <- read_grm_ids(fam)
  mismatch <- function(...) {
    refuse_file(
      path, ..., ", which does not fit the ", counted(length(ids), "ID"), " in ", listing(fam),
      ". The file is truncated, or the two do not belong together."
    )
  }
  read <- if (has_extension(path, "bin")) read_binary_grm else read_text_grm
  `dimnames<-`(read(path, length(ids), memory, mismatch), list(ids, ids))
}

grm_endings <- c(
  ".grm.bin", ".grm.gz", ".grm", ".rel", ".rel.gz", ".rel.bin", ".cXX.txt", ".sXX.txt"
)

find_grm <- function(path) {
  if (grepl("[.]grm[.]N[.]bin$", path)) {
    refuse_file(path, "it counts markers. Read the .grm.bin file.")
  }
  stem <- sub("([.](grm|rel))[.]id$", "\\1", path)
  candidates <- c(stem, paste0(stem, c(grm_endings, ".bin", ".gz", ".txt")))
  found <- candidates[is_file(candidates)]
  if (length(found) == 0L) {
    refuse_file(
      path, "there is no such file, nor one that ends in ", listing(grm_endings, Inf), "."
    )
  }
  found[[1L]]
}

find_grm_ids <- function(path) {
  stem <- sub("[.](bin|gz)$", "", path, ignore.case = TRUE)
  prefix <- sub("([.][cs]XX)?[.][^./]*$", "", stem)
  candidates <- if (has_extension(stem, c("grm", "rel"))) {
    paste0(stem, c(".id", ".ID"))
  } else {
    above <- if (basename(dirname(prefix)) == "output") dirname(dirname(prefix))
    paste0(c(prefix, file.path(above, basename(prefix))), ".fam")
  }
  if (!any(is_file(candidates))) {
    refuse_file(
      path, "its IDs should be in ", listing(candidates[[1L]]), ". Give their file as `fam`."
    )
  }
  candidates[is_file(candidates)][[1L]]
}

read_grm_ids <- function(path) {
  lines <- read_lines(path)
  lines <- lines_from(lines, 1L + grepl("^#?[FI]ID(\\s|$)", lines$text[[1L]]))
  if (length(lines$text) == 0L) refuse_file(path, "it has a header but no rows.")
  lines$text <- gsub("\t", " ", lines$text, fixed = TRUE)
  cells <- split_lines(path, lines, " ")
  ids <- as_id(cells[[min(length(cells), 2L)]], paste("the IDs in", listing(path)))
  family <- if (length(cells) > 1L) as_id(cells[[1L]], "the families")
  if (repeats_across_families(family, ids)) ids <- family_id(family, ids)
  side_names(ids, listing(path))
}

read_binary_grm <- function(path, count, memory, mismatch) {
  # GCTA writes a triangle in single precision. PLINK's .rel.bin has either shape and precision.
  layouts <- expand.grid(bytes = c(4L, 8L), square = c(FALSE, TRUE))
  if (!grepl("[.]rel[.]bin$", path, ignore.case = TRUE)) layouts <- layouts[1L, ]
  sizes <- layouts$bytes * ifelse(layouts$square, count^2, count * (count + 1) / 2)
  layout <- layouts[match(file.size(path), sizes), ]
  if (is.na(layout$bytes)) mismatch("it has ", counted(file.size(path), "byte"))
  check_matrix_memory(count, memory)
  connection <- reading(path, file(path, "rb", raw = TRUE))
  on.exit(close(connection))
  from_rows(count, layout$square, function(row, length) {
    values <- readBin(connection, "double", length, layout$bytes, endian = "little")
    # Half of a file in double precision has the size of a whole one in single.
    if (any(abs(values) > 1e15, na.rm = TRUE)) mismatch("its numbers are garbled")
    values
  })
}

read_text_grm <- function(path, count, memory, mismatch) {
  # A number takes at least two bytes, and gzip shrinks no file more than 1,032 times.
  if (file.size(path) * 1032 < count^2) mismatch("it has ", counted(file.size(path), "byte"))
  check_matrix_memory(count, memory)
  ends <- map_chunks(path, function(chunk) chunk[[length(chunk)]])
  fields <- with_file(path, "rt", function(connection) {
    utils::count.fields(connection, quote = "", comment.char = "")
  })
  is_list <- has_extension(path, "grm")
  square <- !is_list && all(fields == count)
  expected <- if (is_list) 4L else if (square) count else seq_len(count)
  if (length(fields) != if (is_list) count * (count + 1) / 2 else count) {
    mismatch("it has ", counted(length(fields), "line"))
  }
  if (any(fields != expected)) {
    line <- which(fields != if (fields[[1L]] == count) count else expected)[[1L]]
    mismatch("line ", line, " has ", counted(fields[[line]], "number"))
  }
  if (!ends[[length(ends)]] %in% charToRaw("\r\n\t ")) {
    refuse_file(
      path, "its last line has no line end, so it may be truncated. Add one if it is whole."
    )
  }
  with_file(path, "rt", function(connection) {
    from_rows(count, square, function(row, length) {
      values <- scan(connection, n = length * if (is_list) 4L else 1L, quote = "", quiet = TRUE)
      if (is_list) listed_row(values, row, path) else values
    })
  })
}

# Each line of a .grm file has the row, the column, the number of markers and the value.
listed_row <- function(values, row, path) {
  dim(values) <- c(4L, row)
  if (!isTRUE(all(values[1L, ] == row & values[2L, ] == seq_len(row)))) {
    refuse_file(path, "the entries of row ", row, " are missing or out of order.")
  }
  values[4L, ]
}

# Fills the matrix in place from its rows, which come whole or up to the diagonal.
from_rows <- function(count, square, next_row) {
  values <- matrix(0, count, count)
  upper <- FALSE
  for (row in seq_len(count)) {
    entries <- next_row(row, if (square) count else row)
    values[seq_along(entries), row] <- entries
    upper <- upper || !isTRUE(all(entries[-seq_len(row)] == 0))
  }
  # PLINK's "square0" has zeros above the diagonal. A full square stays as it was written.
  if (!upper) for (row in seq_len(count)) values[row, seq_len(row)] <- values[seq_len(row), row]
  values
}
