# The IDs of a matrix's rows, from a file of their own.

# NULL if there is no such file, and the format can do without.
find_grm_ids <- function(path, format) {
  if (is.null(format$ids)) {
    return(NULL)
  }
  prefix <- sub(ending_pattern(format), "\\1", path, ignore.case = TRUE)
  # GEMMA writes into a folder below its input.
  if (basename(dirname(path)) == "output") {
    prefix <- c(prefix, file.path(dirname(dirname(path)), basename(prefix)))
  }
  endings <- c(format$ids, toupper(format$ids), sub("id$", "ID", format$ids))
  candidates <- c(outer(prefix, endings, paste0))
  if (!any(is_file(candidates)) && is.null(format$unnamed)) {
    refuse_file(
      path, "its IDs should be in ", listing(candidates[[1L]]), ". Give their file as `fam`."
    )
  }
  Find(is_file, candidates)
}

# `fam` holds the IDs, or names their file.
grm_ids <- function(fam, format, encoding) {
  if (is.null(fam) || length(fam) > 1L) {
    return(side_names(fam, "`fam`"))
  }
  lines <- read_lines(check_file(fam, "fam"), encoding)
  lines$text <- gsub("\t", " ", lines$text, fixed = TRUE)
  # ASReml numbers the rows of its pedigree.
  is_pedigree <- identical(format$unnamed, "numbers") && !has_extension(fam, c("fam", "id")) &&
    grepl("[^ ,;][ ,;]+[^ ,;]+[ ,;]+[^ ,;]", rev(lines$text)[[1L]])
  columns <- if (endsWith(fam, "pedindex.out")) {
    solar_ids(fam, lines, encoding)
  } else if (is_pedigree) {
    read_pedigree(fam, encoding = encoding)["id"]
  } else {
    plink_ids(fam, lines)
  }
  scoped_ids(columns$id, columns$family, listing(fam))
}

# The ID is the second field, or the only one. PLINK 2 names its columns, and may omit FID.
plink_ids <- function(path, lines) {
  header <- grep("^#?[FI]ID(\\s|$)", utils::head(lines$text, 1000L))[1L]
  names <- if (!is.na(header)) column_key(split_line(lines$text[[header]], " "))
  if (!is.na(header)) lines <- lines_from(lines, header + 1L)
  if (length(lines$text) == 0L) refuse_file(path, "it has a header but no rows.")
  cells <- plink_cells(path, lines)
  id_column <- match("iid", names, min(length(cells), 2L))
  list(id = cells[[id_column]], family = if (id_column > 1L) cells[[1L]])
}

# Names may hold commas, so those separate only where they give the `fields` of a .fam or .bim.
plink_cells <- function(path, lines, fields = 6L) {
  lines$text <- gsub("\t", " ", lines$text, fixed = TRUE)
  # A spreadsheet that holds each line in one cell saves it within quotes.
  if (all(grepl("^\"[^\"]*\"$", lines$text))) {
    lines$text <- gsub("\"", "", lines$text, fixed = TRUE)
  }
  gives_all <- function(sep) length(split_line(lines$text[[1L]], sep)) %in% fields
  split_lines(path, lines, c(Find(gives_all, separators, right = TRUE), " ")[[1L]])
}

# pedindex.out has fixed widths, which pedindex.cde lists. The family may touch the ID.
solar_ids <- function(path, lines, encoding) {
  code <- sub("out$", "cde", path)
  if (!is_file(code)) {
    return(list(id = sub(".* ", "", trimws(lines$text))))
  }
  fields <- strsplit(trimws(read_lines(code, encoding)$text[-1L]), "\\s+")
  widths <- as_number(vapply(fields, `[`, "", 1L))
  names <- vapply(fields, function(words) rev(words)[2L], "")
  if (anyNA(widths) || !"ID" %in% names) refuse_file(code, "it does not give the place of the ID.")
  ends <- cumsum(widths)
  fields <- c(id = match("ID", names), family = match("FAMID", names))
  lapply(fields[!is.na(fields)], function(at) {
    substring(lines$text, ends[[at]] - widths[[at]] + 1L, ends[[at]])
  })
}
