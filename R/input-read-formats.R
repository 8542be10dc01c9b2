# The files of known programs, as their manuals give them. A file's ending picks its entry.

linkage_columns <- c("FID", "IID", "PAT", "MAT", "SEX")

# columns  the names of the first columns in a file with no header; PHENO1 and so on follow
# number   the field that is a number or a code in a record, and a name in a header
# missing  what stands for a missing value, besides the usual blanks
# status   whether a phenotype of 0, 1 and 2 is surely a disease status, with 0 for unknown
table_formats <- list(
  plink_samples = list(
    endings = c("fam", "tfam", "psam"), columns = linkage_columns, number = 5L, missing = "-9",
    status = TRUE
  ),
  merlin = list(
    endings = c("ped", "pre"), columns = linkage_columns, number = 5L,
    missing = c("-9", "x", "X", "-99.999"), status = TRUE
  ),
  plink = list(
    endings = c("phe", "phen", "pheno"), columns = c("FID", "IID"), number = 3L, missing = "-9"
  ),
  gemma = list(columns = character()),
  plain = list()
)

# ending    a pattern for the end of the file's name
# layout    "binary" or "text" rows, a "list" of row, column and value, or KING's named "pairs"
# ids       what replaces the ending in the name of the IDs' file
# unnamed   the rows' names where there is no such file: their "numbers", or "none"
# fields    the numbers in a line, if that is fixed
# base      the number of a list's first row
# skip      the lines of numbers that come before a list
# checksum  whether a list may begin with a checksum, as a second entry for its first row
# inverse   whether it holds the inverse
matrix_formats <- list(
  gcta_binary = list(ending = "grm[.]bin", layout = "binary", ids = "grm.id"),
  gcta_text = list(ending = "grm", layout = "text", ids = "grm.id", fields = 4L),
  gcta_sparse = list(ending = "grm[.]sp", layout = "list", ids = "grm.id", fields = 3L, base = 0L),
  plink_binary = list(ending = "rel[.]bin", layout = "binary", ids = "rel.id"),
  plink_text = list(ending = "rel", layout = "text", ids = "rel.id"),
  gemma = list(ending = "[cs]XX[.]txt", layout = "text", ids = "fam", unnamed = "none"),
  asreml = list(
    ending = "grm", layout = "list", ids = "grm.id", unnamed = "numbers", fields = 3L, base = 1L
  ),
  asreml_inverse = list(
    ending = "giv", layout = "list", ids = c("giv.id", "grm.id"), unnamed = "numbers", fields = 3L,
    base = 1L, inverse = TRUE
  ),
  solar = list(
    ending = "phi2", layout = "list", ids = "pedindex.out", fields = 3:4, base = 1L, checksum = TRUE
  ),
  wombat = list(
    ending = "gin", layout = "list", ids = "codes", fields = 3L, base = 1L, skip = 1L,
    inverse = TRUE
  ),
  king = list(ending = "kin0?", layout = "pairs"),
  other_binary = list(ending = "bin", layout = "binary", ids = "fam"),
  other = list(ending = "[^./]*", layout = "table", ids = "fam")
)

ending_pattern <- function(format) paste0("(^|[./])", format$ending, "([.]gz)?$")

matrix_format <- function(path) {
  fits <- Filter(function(format) grepl(ending_pattern(format), path, TRUE), matrix_formats)
  # GCTA and ASReml share an ending. ASReml's dense form is a triangle.
  widths <- if (any(c("asreml", "asreml_inverse") %in% names(fits))) lengths(top_fields(path, 2L))
  if (!is.null(widths) && !identical(rev(widths)[1L], 4L)) fits$gcta_text <- NULL
  format <- fits[[1L]]
  if (identical(widths, 1:2)) format[c("layout", "fields")] <- list("text", NULL)
  if (format$layout == "table" && is_bare_matrix(path)) format$layout <- "bare"
  format
}

# NULL for a table whose ending is no known program's.
table_format <- function(path) {
  Find(function(format) has_extension(path, format$endings), table_formats)
}

# Where the `others` follow the format, one field tells a header from a record.
header_rule <- function(format, otherwise) {
  function(cells, others) {
    at <- format$number
    is_value <- function(text) is_amount(text) | is_blank(text) | is_sex_code(text)
    if (is.null(at) || length(cells) < at || !all(is_value(others[, at]))) {
      return(otherwise(cells, others))
    }
    has_plink_names(cells) || !is_value(cells[[at]])
  }
}

has_plink_names <- function(names) {
  first <- column_key(names[1:2])
  identical(first, c("fid", "iid")) || first[[1L]] == "iid"
}

format_names <- function(format, count) {
  if (is.null(format$columns)) {
    return(c("id", paste0("V", seq_len(count))[-1L]))
  }
  c(format$columns, paste0("PHENO", seq_len(count)))[seq_len(count)]
}
