#' Read a genomic relationship matrix
#'
#' | Program | Matrix | IDs |
#' |---|---|---|
#' | GCTA, PLINK | `.grm.bin`, `.grm.gz`, `.grm` | `.grm.id` |
#' | PLINK | `.rel`, `.rel.gz`, `.rel.bin`; a triangle or a square | `.rel.id` |
#' | GEMMA | `.cXX.txt`, `.sXX.txt` | `.fam` |
#' | R, a spreadsheet | Any square table of numbers | Its row or column names, or else `.fam` |
#'
#' The size of a program's file is checked against the number of IDs before the matrix is made. A
#' table may be saved in any way that [read_phenotypes()] accepts, and is slower to read.
#'
#' @param path The matrix's file, or its name without the ending. The endings are then tried in the
#'   order above.
#' @param fam The file of IDs, for a matrix without names. For GEMMA's this is the `.fam` file that
#'   it was computed from; the default is one with the matrix's prefix, beside it or beside its
#'   `output` folder.
#' @param memory The largest matrix to read, in GiB.
#' @param encoding The encoding of the IDs' file or the table, as [iconv()] names it.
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
read_grm <- function(path, fam = NULL, memory = 8, encoding = "UTF-8") {
  check_number(memory, "memory", 0, Inf)
  path <- find_grm(check_file(path))
  is_table <- !has_program_ending(path) && !is_bare_matrix(path)
  table <- if (is_table) read_matrix_table(path, memory, encoding)
  # write.csv() numbers the rows of a matrix that has no names.
  numbered <- identical(table$labels, as.character(seq_along(table$labels)))
  if (!is.null(table$labels) && (is.null(fam) || !numbered)) {
    return(`dimnames<-`(table$matrix, list(table$labels, table$labels)))
  }
  fam <- if (is.null(fam)) find_grm_ids(path) else check_file(fam, "fam")
  ids <- read_grm_ids(fam, encoding)
  mismatch <- function(...) {
    refuse_file(
      path, ..., ", which does not fit the ", counted(length(ids), "ID"), " in ", listing(fam),
      ". The file is truncated, or the two do not belong together."
    )
  }
  if (is_table && nrow(table$matrix) != length(ids)) {
    mismatch("it has ", counted(nrow(table$matrix), "row"))
  }
  read <- if (has_extension(path, "bin")) read_binary_grm else read_text_grm
  values <- if (is_table) table$matrix else read(path, length(ids), memory, mismatch)
  dimnames(values) <- list(ids, ids)
  values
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

read_grm_ids <- function(path, encoding) {
  lines <- read_lines(path, encoding)
  lines <- lines_from(lines, 1L + grepl("^#?[FI]ID(\\s|$)", lines$text[[1L]]))
  if (length(lines$text) == 0L) refuse_file(path, "it has a header but no rows.")
  lines$text <- gsub("\t", " ", lines$text, fixed = TRUE)
  cells <- split_lines(path, lines, " ")
  ids <- as_id(cells[[min(length(cells), 2L)]], paste("the IDs in", listing(path)))
  family <- if (length(cells) > 1L) as_id(cells[[1L]], "the families")
  if (repeats_across_families(family, ids)) ids <- family_id(family, ids)
  side_names(ids, listing(path))
}
