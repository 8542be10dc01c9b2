# MERLIN and QTDT name the columns of a .ped file in a .dat file beside it, one item to a line.

# The `names` and `types` of the columns after the first five; NULL if there is no such file.
merlin_columns <- function(path, encoding) {
  stem <- sub("[.][^.]*([.]gz)?$", "", path, ignore.case = TRUE)
  beside <- Find(is_file, paste0(stem, c(".dat", ".dat.gz")))
  if (is.null(beside)) {
    return(NULL)
  }
  lines <- trimws(read_lines(beside, encoding)$text)
  # WOMBAT and ASReml keep their records in such a file.
  if (!all(grepl("^([ACEMTZ]|S[0-9]*)(\\s|$)", lines, ignore.case = TRUE))) {
    return(NULL)
  }
  type <- toupper(substr(lines, 1L, 1L))
  # A marker has two alleles, S3 skips three columns, and E ends the list.
  skipped <- as_number(sub("^.([0-9]*).*", "\\1", lines))
  width <- ifelse(type == "M", 2L, pmax(skipped, 1L, na.rm = TRUE)) * (cumsum(type == "E") == 0L)
  names <- ifelse(type == "S", "skipped", sub("^\\S+\\s*", "", lines))
  list(names = make.unique(rep(names, width)), types = rep(type, width), path = beside)
}

# Alleles may be joined by a slash, and the word "end" may close the file.
merlin_lines <- function(lines, described) {
  if (!is.null(described)) {
    lines$text <- gsub("(?<=\\s)(\\w+)/\\s*(\\w+)(?=\\s|$)", "\\1 \\2", lines$text, perl = TRUE)
  }
  last <- length(lines$text)
  ended <- last > 1L && tolower(trimws(lines$text[[last]])) == "end"
  if (ended) lapply(lines, `[`, -last) else lines
}

with_merlin_names <- function(path, cells, described) {
  if (length(cells) != 5L + length(described$names)) {
    refuse_file(
      path, "it has ", counted(length(cells), "field"), ", but ", listing(described$path),
      " describes ", 5L + length(described$names), "."
    )
  }
  names(cells) <- c(linkage_columns, described$names)
  for (at in 5L + which(described$types == "A")) cells[[at]][cells[[at]] == "0"] <- "NA"
  at <- 5L + match("Z", described$types)
  if (!is.na(at)) {
    # Within a sibship, odd numbers label identical twins and even ones the others.
    code <- replace(cells[[at]], cells[[at]] %in% c("0", "x", "X"), NA)
    number <- as_number(code)
    cells[[at]] <- ifelse(is.na(number), code, c("DZ", "MZ")[number %% 2 + 1])
    names(cells)[[at]] <- "zygosity"
    cells$twin <- family_id(paste(cells$FID, cells$PAT, cells$MAT, sep = ":"), code)
  }
  cells
}
