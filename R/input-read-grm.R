#' Read a relationship matrix or its inverse
#'
#' | Program | Matrix | IDs |
#' |---|---|---|
#' | GCTA, PLINK | `.grm.bin`, `.grm.gz`, `.grm`, `.grm.sp` | `.grm.id` |
#' | PLINK | `.rel`, `.rel.gz`, `.rel.bin`; a triangle or a square | `.rel.id` |
#' | GEMMA | `.cXX.txt`, `.sXX.txt` | `.fam`, or none |
#' | ASReml | `.grm`, and the inverse `.giv` | `fam`, or the rows' numbers |
#' | WOMBAT | the inverse `.gin` | `.codes` |
#' | SOLAR | `phi2`, `phi2.gz` | `pedindex.out` |
#' | KING, PLINK 2 | `.kin0`, with the `.kin` beside it | in the file, and `fam` |
#' | GEMMA, others | Rows of two IDs (or `FID` and `IID` twice) and a value | in the file |
#' | R, a spreadsheet | Any square table of numbers | Its row or column names, or else `.fam` |
#'
#' The size of a program's file is checked against the number of IDs before the matrix is made. A
#' table may be saved in any way that [read_phenotypes()] accepts, and is slower to read. A `.zst`
#' file must be unpacked first. A program's text file must end with a line end, since a number that
#' was cut short would look whole.
#'
#' A list of pairs may have its columns in any order, and other columns, if it names them `ID1`,
#' `ID2` and `value`. With `fam`, it may hold the numbers of rows in place of IDs.
#'
#' KING's kinships are doubled, and the diagonal is set to 1. Give `fam` to include those who are in
#' no listed pair. An inverse has the attribute `INVERSE`, as in ASReml-R, and goes to
#' [pedigree_profile()] as `Kinv`.
#'
#' @param path The matrix's file, or its name without the ending.
#' @param fam For a matrix without names, the IDs of its rows, or their file: a list of IDs, a
#'   `.fam` file, or for ASReml the pedigree. GEMMA's default is a `.fam` file with the matrix's
#'   prefix, beside it or beside its `output` folder.
#' @param memory The largest dense matrix to make, in GiB.
#' @param encoding The encoding of the IDs' file or the table, as [iconv()] names it.
#' @return A symmetric matrix with the individuals' IDs as dimnames. It is sparse if the file leaves
#'   out some pairs. Where IDs repeat across families, the names are `family:ID`, and
#'   [pedigree_profile()] matches records by both.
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
read_grm <- function(path, fam = NULL, memory = 8, encoding = "UTF-8") {
  check_number(memory, "memory", 0, Inf)
  path <- find_grm(check_file(path))
  format <- matrix_format(path)
  table <- if (format$layout == "table") read_matrix_table(path, memory, encoding)
  if (isTRUE(table$paired) && !is.null(fam)) {
    return(with_rows_named(table$matrix, grm_ids(fam, format, encoding), path))
  }
  # write.csv() numbers the rows of a matrix that has no names.
  numbered <- identical(table$labels, as.character(seq_along(table$labels)))
  if (!is.null(table$labels) && (is.null(fam) || !numbered)) {
    return(`dimnames<-`(table$matrix, list(table$labels, table$labels)))
  }
  if (is.null(fam)) fam <- find_grm_ids(path, format)
  read_unnamed_matrix(path, format, table$matrix, fam, memory, encoding)
}

# A list of pairs may hold the numbers of rows among `ids`, from 0 or 1 and in any order.
with_rows_named <- function(values, ids, path) {
  labels <- rownames(values)
  rows <- match(seq_along(labels) - "0" %in% labels, labels)
  if (anyNA(rows) || identical(labels[rows], as.character(ids))) {
    return(values)
  }
  if (all(labels %in% ids)) {
    refuse_file(
      path, "its numbers may be IDs in `fam`, or rows of it. Leave out `fam` if they are IDs. If ",
      "they are rows, give the file the ending .grm."
    )
  }
  if (length(rows) != length(ids)) {
    refuse_mismatch(path, ids, ids, "it has ", counted(length(rows), "row"))
  }
  `dimnames<-`(values[rows, rows, drop = FALSE], rep(list(as.character(ids)), 2L))
}

# `table` holds the numbers, if they have been read as one.
read_unnamed_matrix <- function(path, format, table, fam, memory, encoding) {
  ids <- grm_ids(fam, format, encoding)
  mismatch <- function(...) refuse_mismatch(path, ids, fam, ...)
  values <- switch(format$layout,
    table = table,
    binary = read_binary_grm(path, length(ids), memory, mismatch),
    list = read_listed(path, format, ids, memory, mismatch),
    pairs = read_king(path, ids, memory, encoding),
    read_text_grm(path, format, length(ids), memory, mismatch)
  )
  if (identical(format$unnamed, "numbers") && is.null(ids)) ids <- seq_len(nrow(values))
  if (!is.null(ids)) {
    if (nrow(values) != length(ids)) mismatch("it has ", counted(nrow(values), "row"))
    dimnames(values) <- rep(list(as.character(ids)), 2L)
  }
  if (isTRUE(format$inverse)) attr(values, "INVERSE") <- TRUE # nolint: object_name_linter.
  values
}

refuse_mismatch <- function(path, ids, fam, ...) {
  if (is.null(ids)) refuse_file(path, ..., ", so it is truncated or is no square matrix.")
  refuse_file(
    path, ..., ", which does not fit the ", counted(length(ids), "ID"), " in ",
    if (length(fam) > 1L) "`fam`" else listing(fam),
    ". The file is truncated, or the two do not belong together."
  )
}

grm_endings <- c(
  ".grm.bin", ".grm.gz", ".grm", ".rel", ".rel.gz", ".rel.bin", ".cXX.txt", ".sXX.txt", ".grm.sp",
  ".giv", ".gin", ".kin0", ".kin"
)

find_grm <- function(path) {
  if (grepl("[.]grm[.]N[.]bin$", path)) {
    refuse_file(path, "it counts markers. Read the .grm.bin file.")
  }
  stem <- sub("([.](grm|rel))[.]id$", "\\1", path)
  candidates <- c(stem, paste0(stem, c(grm_endings, ".bin", ".gz", ".txt", ".sp")))
  found <- Find(is_file, c(candidates, paste0(candidates, ".zst")))
  if (is.null(found)) {
    refuse_file(
      path, "there is no such file, nor one that ends in ", listing(grm_endings, Inf), "."
    )
  }
  found
}
