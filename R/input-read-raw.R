# PLINK's .raw file: a header, and a line of allele counts for each person.

# Gives the `genotypes`, and the people's `sex` if the file has it.
# Millions of counts are too many to pass through text, as the cells of other tables do.
read_raw <- function(path, encoding) {
  lines <- read_lines(path, encoding)
  top <- utils::head(lines$text, 100L)
  header <- grep("\\bIID\\b", top, ignore.case = TRUE, perl = TRUE)[1L]
  if (is.na(header)) refuse_file(path, "it has no header with a column IID.")
  lines <- lines_from(lines, header)
  if (length(lines$text) == 1L) refuse_file(path, "it has a header but no rows.")
  sep <- separators[[which.max(lengths(lapply(separators, split_line, line = top[[header]])))]]
  if (sep %in% c(" ", "\t")) {
    sep <- " "
    lines$text <- gsub("\t", " ", lines$text, fixed = TRUE)
  }
  names <- split_line(lines$text[[1L]], sep)
  lines <- lines_from(lines, 2L)
  labels <- which(column_key(names) %in% c("fid", "iid"))
  cells <- reading(path, suppressWarnings(data.table::fread(
    text = c(lines$text, ""), sep = sep, header = FALSE, skip = 0L, dec = ".",
    colClasses = list(character = labels), encoding = "UTF-8", data.table = FALSE,
    showProgress = FALSE, nThread = 1L
  )))
  if (nrow(cells) != length(lines$text)) check_fields(path, lines, sep, cells)
  cells <- with_names(path, cells, names, lines$numbers[[1L]] - 1L, FALSE)
  # A separator at the end of each line gives a column without a name.
  cells <- cells[which(nzchar(names))]
  text <- setdiff(which(vapply(cells, is.character, NA)), labels)
  if (length(text) > 0L) cells[text] <- typed_columns(path, cells[text], integer(), sep, NULL)
  genotypes <- tryCatch(as_genotypes(cells, ploidy = 2), proflik_error_genotypes = function(error) {
    refuse_file(path, gsub("`x`", "the file", conditionMessage(error), fixed = TRUE))
  })
  genotypes$remarks <- "A .raw file names no chromosomes, so all count as autosomes."
  sex <- match("sex", tolower(names(cells)))
  list(genotypes = genotypes, sex = if (!is.na(sex)) cells[[sex]])
}
