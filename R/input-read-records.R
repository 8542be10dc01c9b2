#' Read pedigrees and phenotypes from files
#'
#' These read tables separated by commas, semicolons, tabs or spaces, plain or gzipped, and the
#' files of PLINK, MERLIN, GEMMA and WOMBAT. IDs stay text, so that leading zeros and long numbers
#' survive.
#'
#' A title above the header, empty rows, stray spaces and a separator at the end of each line are
#' passed over. A line with too few or too many fields is refused, with its number.
#' Empty cells, `NA`, `.`, `*` and `?` are missing values.
#' A column becomes numeric if all its other values are numbers, unless they are codes: whole
#' numbers with leading zeros, or 2019.1 beside 2019.10. A table may hold up to 2 GiB of text.
#'
#' `read_phenotypes()` reads dates such as 2020-03-31, 31.3.2020 and 31 March 2020 as `Date`, or
#' with a time of day as `POSIXct` in UTC. Labels of plots may be spelt like 3/31/20, 2020-3-1 or
#' 20200331, so these are dates only in a column whose name holds `date`, `born`, `birth` or `dob`.
#' The first two are also dates if `date_order` is given and fits no other column. Dates that do not
#' show which is the day and which the month stay text, with a warning.
#'
#' @section Files without a header:
#' | File | Columns | Also missing |
#' |---|---|---|
#' | PLINK's `.fam`, `.psam` | `FID`, `IID`, `PAT`, `MAT`, `SEX`, `PHENO1` ... | -9 |
#' | MERLIN's `.ped` | the same, with the names in its `.dat` file | -9, x, -99.999 |
#' | PLINK's `.phe`, `.phen`, `.pheno` | `FID`, `IID`, `PHENO1` ... | -9 |
#' | GEMMA's, which has no IDs | `PHENO1` ... | |
#' | Any other, such as WOMBAT's | `id`, `V2` ..., or `columns` | |
#'
#' A sex of 0 is missing in PLINK's and MERLIN's files. In their pedigree files so is 0 in a
#' phenotype that is otherwise 1 for a control and 2 for a case.
#'
#' @section Limits:
#' * A table with no header and no known ending has no IDs if its first column holds measurements.
#'   It is taken for PLINK's if its second column could hold the IDs, and otherwise its first column
#'   is the ID. `columns` overrides that.
#' * Above a table with no header, a title with a word for each column cannot be told from a header.
#'   A title in the first cell alone is read as a record with no values if it is spelt like the IDs.
#'   A `#` before a title makes it a comment.
#' * A plain file that was cut short at the end of a line, or within its last field, cannot be told
#'   from a whole one, since many programs leave out the last line end. A gzipped file that was cut
#'   is refused.
#' * Months must be named in English. A label that is spelt as a full date, such as 2019-10-12, is
#'   read as a date.
#' * A negative number in brackets, such as `(1.5)`, stays text.
#' * The ID `1.145` keeps its point. The exception is a file with semicolons or decimal commas whose
#'   IDs are all numbers, some without a point: there the point separates thousands.
#'
#' @param path The file.
#' @param header Whether the file names its columns. `NA` decides from its first rows.
#' @param sep The separator: `","`, `";"`, `"\t"`, `"|"`, or `" "` for any run of spaces and tabs.
#'   `NULL` decides from the file.
#' @param dec The decimal mark, `"."` or `","`. `NULL` decides from the file.
#' @param encoding The file's encoding, as [iconv()] names it.
#' @param plink Whether this is a PLINK file. `NA` says so if it begins with `FID` and `IID`, or has
#'   no header and is laid out like one.
#' @param columns Names for the first columns, in place of the file's or the default ones.
#' @param date_order The order of day, month and year where dates do not show it: `"dmy"`, `"mdy"`
#'   or `"ymd"`.
#' @param latest_year The latest year that two digits can stand for. With `NULL` it is this year,
#'   but a column stays text, with a warning, if a year in it could be one of the next ten.
#' @return A data frame. `read_pedigree()` puts `id`, `sire` and `dam` first, with `NA` for unknown
#'   parents, then `family` and `twin` if the file has them, then the other columns. Codes of
#'   genetic groups are kept. The pedigree is checked when it is used; see [pedigree_input].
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
read_pedigree <- function(path, header = NA, sep = NULL, dec = NULL, encoding = "UTF-8",
                          columns = NULL) {
  file <- read_records(path, header, sep, encoding, columns, is_pedigree_header, least = 3L)
  cells <- named_cells(file, if (identical(file$format$columns, linkage_columns)) file$format)
  if (has_extension(path, "psam") && !all(c("pat", "mat") %in% column_key(names(cells)))) {
    refuse_file(path, "it lists no parents, as it has no columns PAT and MAT.")
  }
  at <- pedigree_columns(cells)
  at <- at[!is.na(at) & !duplicated(at)]
  table <- stats::setNames(
    cbind(cells[at], cells[-at]), make.unique(c(names(at), names(cells)[-at]))
  )
  ids <- seq_along(at)
  # Only under this name does a family count as part of the ID.
  if (has_scoping_family(cells, at["family"])) {
    table$FID <- table$family
    ids <- c(ids, length(table))
  }
  typed <- function(ids) typed_columns(path, table, ids, file$sep, dec)
  # Numbers in the other columns do not bear on the pedigree, so unclear ones stay text.
  table <- tryCatch(typed(ids), proflik_error_file = function(e) typed(seq_along(table)))
  table[setdiff(c("sire", "dam"), names(at))] <- NA_character_
  rowless <- parent_links(table)$rowless
  unknown <- rowless[is_unknown_parent(rowless)]
  table <- without_unknown(table, setdiff(unknown, negative_groups(unknown)))
  table[union(c("id", "sire", "dam"), names(table))]
}

#' @rdname read_pedigree
#' @export
read_phenotypes <- function(path, header = NA, sep = NULL, dec = NULL, encoding = "UTF-8",
                            plink = NA, columns = NULL, date_order = NULL, latest_year = NULL) {
  if (!identical(plink, NA)) check_flag(plink, "plink")
  if (!is.null(date_order)) date_order <- check_choice(date_order, "date_order", date_orders)
  if (!is.null(latest_year)) {
    check_number(latest_year, "latest_year", min(record_years), max(record_years), whole = TRUE)
  }
  file <- read_records(path, header, sep, encoding, columns, is_phenotype_header)
  format <- if (is.null(file$format)) layout_of(file) else file$format
  if (isTRUE(plink == is.null(format$missing))) {
    format <- if (plink) table_formats$plink else table_formats$plain
  }
  cells <- named_cells(file, format)
  ids <- id_columns(cells)
  table <- as.list(typed_columns(path, without_units(cells, ids), ids, file$sep, dec))
  measured <- setdiff(seq_along(table), ids)
  table[measured] <- without_format_codes(table[measured], format)
  table[measured] <- with_dates(table[measured], date_order, latest_year)
  list2DF(table)
}

# What read_cells() gives, with the `format` that the file's ending or header declares, if any.
read_records <- function(path, header, sep, encoding, columns, is_header, least = 1L) {
  format <- table_format(check_file(path))
  is_merlin <- identical(format, table_formats$merlin)
  lines <- read_lines(path, encoding)
  described <- if (is_merlin) merlin_columns(path, encoding)
  if (is_merlin) lines <- merlin_lines(lines, described)
  file <- read_cells(path, header, sep, lines, header_rule(format, is_header), least)
  if (!file$header && !is.null(described)) {
    file[c("cells", "header")] <- list(with_merlin_names(path, file$cells, described), TRUE)
    format$status <- FALSE
  }
  if (!file$header && follows_format(file$cells, format)) file$format <- format
  if (!is.null(columns)) file <- with_columns(file, columns)
  if (file$header && has_plink_names(names(file$cells))) {
    file$format <- if (is.null(format)) table_formats$plink else format
  }
  file
}

with_columns <- function(file, columns) {
  count <- length(file$cells)
  if (!is.character(columns) || anyNA(columns) || length(columns) > count) {
    abort(
      "argument", "`columns` must be names for up to the file's ", counted(count, "column"), "."
    )
  }
  if (!is.null(file$format)) names(file$cells) <- format_names(file$format, count)
  names(file$cells)[seq_along(columns)] <- columns
  replace(file, "header", TRUE)
}

# The file's cells, with the format's names if it has no header, and NA for the format's words.
named_cells <- function(file, format) {
  cells <- file$cells
  if (!file$header && !is.null(format)) names(cells) <- format_names(format, length(cells))
  words <- format$missing[!is_amount(format$missing)]
  if (length(words) > 0L) {
    cells[-(1:2)] <- lapply(cells[-(1:2)], function(text) replace(text, text %in% words, "NA"))
  }
  cells
}

without_format_codes <- function(columns, format) {
  if (is.null(format$missing)) {
    return(columns)
  }
  codes <- stats::na.omit(as_number(format$missing))
  numeric <- vapply(columns, is.numeric, NA)
  names <- names(columns)[numeric]
  replace(columns, numeric, Map(function(values, is_sex, may_be_status) {
    values[values %in% codes] <- NA
    is_status <- may_be_status && setequal(values[which(values != 0)], 1:2)
    if (is_sex || is_status) replace(values, which(values == 0), NA) else values
  }, columns[numeric], names == "SEX", isTRUE(format$status) & is_status_name(names)))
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
