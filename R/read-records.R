#' Read pedigrees and phenotypes from files
#'
#' These read tables separated by commas, semicolons, tabs or spaces, plain or gzipped, and PLINK's
#' `.fam` and phenotype files. IDs stay text, so that leading zeros and long numbers survive.
#'
#' A title above the header, empty rows and stray spaces are passed over. A line with too few or too
#' many fields is refused, with its number. Empty cells, `NA`, `.`, `*` and `?` are missing values.
#' A column becomes numeric if all its other values are numbers, unless they are codes: whole
#' numbers with leading zeros, or 2019.1 beside 2019.10. A table may hold up to 2 GiB of text.
#'
#' In a PLINK file -9 is missing, and so is a sex of 0; case and control codes are left as they are.
#' Without a header, its columns are named `FID`, `IID`, then `PAT`, `MAT` and `SEX` in a `.fam`
#' file, then `PHENO1`, `PHENO2` and so on.
#'
#' @param path The file.
#' @param header Whether the file names its columns. `NA` decides from its first rows.
#' @param sep The separator: `","`, `";"`, `"\t"`, `"|"`, or `" "` for any run of spaces and tabs.
#'   `NULL` decides from the file.
#' @param dec The decimal mark, `"."` or `","`. `NULL` decides from the file.
#' @param encoding The file's encoding, as [iconv()] names it.
#' @param plink Whether this is a PLINK file. `NA` says so if it begins with `FID` and `IID`, or has
#'   no header and is laid out like one.
#' @return A data frame. `read_pedigree()` puts `id`, `sire` and `dam` first, with `NA` for unknown
#'   parents, then `family` and `twin` if the file has them, then the other columns. The pedigree
#'   is checked when it is used; see [pedigree_input].
#' @seealso [read_grm()] for relationship matrices.
#' @references Chang, C. C. et al. (2015). Second-generation PLINK: rising to the challenge of
#'   larger and richer datasets. *GigaScience* 4, 7.
#' @examples
#' file <- tempfile(fileext = ".csv")
#' writeLines(c("Animal;Mother;Father;Weight", "007;0;0;41,5", "008;007;0;39,0"), file)
#' read_pedigree(file)
#' read_phenotypes(file)
#' unlink(file)
#' @export
read_pedigree <- function(path, header = NA, sep = NULL, dec = NULL, encoding = "UTF-8") {
  file <- read_cells(path, header, sep, encoding, is_pedigree_header)
  cells <- file$cells
  if (!file$header && has_extension(path, "fam")) names(cells) <- plink_names(path, cells)
  at <- pedigree_columns(cells)
  at <- at[!is.na(at) & !duplicated(at)]
  table <- stats::setNames(
    cbind(cells[at], cells[-at]), make.unique(c(names(at), names(cells)[-at]))
  )
  typed <- function(ids) typed_columns(path, table, ids, file$sep, dec)
  # Numbers in the other columns do not bear on the pedigree, so unclear ones stay text.
  table <- tryCatch(typed(seq_along(at)), proflik_error_file = function(e) typed(seq_along(table)))
  for (side in c("sire", "dam")) table[[side]] <- known_parents(table[[side]], table$id)
  table
}

#' @rdname read_pedigree
#' @export
read_phenotypes <- function(path, header = NA, sep = NULL, dec = NULL, encoding = "UTF-8",
                            plink = NA) {
  if (!identical(plink, NA)) check_flag(plink, "plink")
  file <- read_cells(path, header, sep, encoding, is_phenotype_header)
  cells <- file$cells
  if (is.na(plink)) plink <- is_plink(path, file)
  if (!file$header) {
    names(cells) <- if (plink) plink_names(path, cells) else replace(names(cells), 1L, "id")
  }
  ids <- id_columns(cells)
  table <- typed_columns(path, without_units(cells, ids), ids, file$sep, dec)
  if (plink) {
    numeric <- vapply(table, is.numeric, NA)
    table[numeric] <- Map(function(values, name) {
      replace(values, values %in% c(-9, if (name == "SEX") 0), NA)
    }, table[numeric], names(table)[numeric])
  }
  table
}

# The columns that name individuals. A column of fractions is a trait, whatever its name.
id_columns <- function(cells) {
  named <- record_columns(names(cells), "id")
  unnamed <- names(cells) == "V1"
  others <- c(
    if (length(named) == 0L) intersect(1L, c(columns_named(names(cells), "id"), which(unnamed))),
    record_columns(names(cells), "family"),
    which(is_parent_column(names(cells)))
  )
  has_fractions <- function(text) any(grepl("^-?[0-9]*[.,][0-9]*[1-9][0-9]*$", text, perl = TRUE))
  unique(c(named, others[!vapply(cells[others], has_fractions, NA)]))
}

# A row of units below the header has words, but no ID and no number.
without_units <- function(cells, ids) {
  first <- unlist(cells[1L, ])
  id <- first[[c(ids, 1L)[[1L]]]]
  is_units <- (is_blank(id) || id == "-") && !all(is_blank(first)) && !any(is_amount(first))
  if (is_units && nrow(cells) > 1L) cells[-1L, , drop = FALSE] else cells
}

is_plink <- function(path, file) {
  cells <- file$cells
  if (file$header) {
    return(identical(toupper(names(cells)[1:2]), c("FID", "IID")) || names(cells)[[1L]] == "IID")
  }
  if (length(cells) < 3L || has_extension(path, c("fam", "phe", "phen", "pheno"))) {
    return(length(cells) >= 3L)
  }
  file$sep %in% c(" ", "\t") && are_plink_ids(cells[[1L]], cells[[2L]])
}

# Whether the second column holds individuals, and not a trait or a sex.
are_plink_ids <- function(family, id) {
  distinct <- function(values) anyDuplicated(values) == 0L
  !any(grepl("^-|^[0-9]*[.][0-9]+$", id)) && distinct(family_id(family, id)) &&
    (distinct(id) || !distinct(family))
}

plink_names <- function(path, cells) {
  fixed <- c("FID", "IID", if (has_extension(path, "fam")) c("PAT", "MAT", "SEX"))
  c(fixed, paste0("PHENO", seq_along(cells)))[seq_along(cells)]
}
