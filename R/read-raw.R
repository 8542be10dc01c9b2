# PLINK's .raw file: a header, and a line of allele counts for each person.

# Millions of counts are too many to pass through text, as the cells of other tables do.
read_raw <- function(path, encoding) {
  lines <- read_lines(path, encoding)
  top <- utils::head(lines$text, 100L)
  header <- grep("^\\W*(FID\\W+)?IID\\W", top, ignore.case = TRUE, perl = TRUE)[1L]
  if (is.na(header)) refuse_file(path, "it has no header that begins with FID and IID.")
  lines <- lines_from(lines, header)
  if (length(lines$text) == 1L) refuse_file(path, "it has a header but no rows.")
  sep <- find_separator(substr(lines$text[[1L]], 1L, 200L))
  if (sep %in% c(" ", "\t")) {
    sep <- " "
    lines$text <- gsub("\t", " ", lines$text, fixed = TRUE)
  }
  names <- split_line(lines$text[[1L]], sep)
  lines <- lines_from(lines, 2L)
  labels <- which(column_key(utils::head(names, 2L)) %in% c("fid", "iid"))
  cells <- reading(path, suppressWarnings(data.table::fread(
    text = c(lines$text, ""), sep = sep, header = FALSE, skip = 0L, dec = ".",
    colClasses = list(character = labels), encoding = "UTF-8", data.table = FALSE,
    showProgress = FALSE, nThread = 1L
  )))
  if (nrow(cells) != length(lines$text)) check_fields(path, lines, sep, cells)
  cells <- with_names(path, cells, names, lines$numbers[[1L]] - 1L, FALSE)
  # A separator at the end of each line gives a column without a name.
  genotypes <- as_genotypes(cells[which(nzchar(names))], ploidy = 2)
  genotypes$remarks <- "A .raw file names no chromosomes, so all count as autosomes."
  genotypes
}
