# A delimited file as a data frame of text. fread() splits the fields. Where the table begins is
# decided here, because fread() skips irregular lines at the top in silence.

# Gives `cells`, `sep`, and `header`: whether the file named its columns. `is_header` judges a row,
# given the columns below it.
read_cells <- function(path, header, sep, encoding, is_header) {
  if (!identical(header, NA)) check_flag(header, "header")
  if (!is.null(sep)) sep <- check_choice(sep, "sep", separators)
  lines <- read_lines(path, encoding)
  # Comments above the table go, but PLINK 2 begins its header with #.
  top <- utils::head(lines$text, 1000L)
  preamble <- grepl("^(#(?![FI]ID\\s)|\"?sep=.\"?$)", top, perl = TRUE) & !is_commented_header(top)
  lines <- lines_from(lines, match(FALSE, preamble, 1L))
  lines$text[[1L]] <- sub("^#\\s*", "", lines$text[[1L]])
  if (is.null(sep)) sep <- find_separator(path, utils::head(lines$text, 200L))
  if (sep == " ") lines$text <- gsub("\t", " ", lines$text, fixed = TRUE)
  top <- lapply(utils::head(lines$text, 200L), split_line, sep)
  if (isTRUE(header)) is_header <- function(...) TRUE
  at <- if (isFALSE(header)) 0L else find_header(top, is_header)
  if (is.na(at)) {
    refuse_file(
      path, "line ", lines$numbers[[1L]], " (", listing(top[[1L]]), ") could be column names or ",
      "data. Set `header` to TRUE or FALSE."
    )
  }
  # Files that were joined repeat their header.
  body <- lines_from(lines, at + 1L)
  if (at > 0L) body <- lapply(body, `[`, body$text != lines$text[[at]])
  if (length(body$text) == 0L) refuse_file(path, "it has a header but no rows.")
  cells <- split_lines(path, body, sep)
  if (at > 0L) cells <- with_names(path, cells, top[[at]], lines$numbers[[at]])
  list(cells = without_margins(path, cells, body), sep = sep, header = at > 0L)
}

separators <- c("\t", ";", ",", "|", " ")

lines_from <- function(lines, first) {
  if (first == 1L) lines else lapply(lines, `[`, -seq_len(first - 1L))
}

# The last comment above the table is its header if it names the individual and both parents.
is_commented_header <- function(lines) {
  first <- match(FALSE, startsWith(lines, "#"), 1L) - 1L
  words <- unlist(strsplit(sub("^#\\s*", "", lines[first]), "[ \t,;|]+"))
  below <- strsplit(trimws(lines[[first + 1L]]), "[ \t,;|]+")[[1L]]
  named <- length(columns_named(words, "id")) > 0L && length(words) == length(below)
  seq_along(lines) == first & named & role_count(below) == 0L
}

split_line <- function(line, sep) {
  trim_text(suppressWarnings(scan(
    text = line, what = "", sep = sub(" ", "", sep), quote = "\"", na.strings = character(),
    strip.white = TRUE, quiet = TRUE
  )))
}

commonest <- function(counts) which.max(tabulate(counts))

# The separator that cuts the most lines into the same number of fields.
find_separator <- function(path, lines) {
  # PLINK takes any mix of spaces and tabs.
  is_fam <- has_extension(path, "fam") && !any(grepl("[,;]", lines))
  if (is_fam || grepl("^FID +IID\\s", lines[[1L]])) {
    return(" ")
  }
  agreement <- vapply(separators, function(sep) {
    counts <- lengths(lapply(lines, split_line, sep))
    # Spaces also occur within fields, so they must do clearly better than the rest.
    share <- mean(counts == commonest(counts)) - (sep == " ") / 10
    if (commonest(counts) > 1L) share else -1
  }, 0)
  separators[[which.max(agreement)]]
}

has_extension <- function(path, extensions) {
  tolower(sub(".*[.]", "", sub("[.]gz$", "", basename(path), ignore.case = TRUE))) %in% extensions
}

role_count <- function(cells, named = columns_named) {
  sum(vapply(c("id", "sire", "dam"), function(role) length(named(cells, role)) > 0L, NA))
}

# The header's place among the top rows: 0 if there is none, NA if that is unclear. Titles above it
# are passed over.
find_header <- function(rows, is_header) {
  # Rows further down outvote a title.
  width <- commonest(rep(lengths(rows), pmin(seq_along(rows), 10L)))
  filled <- vapply(rows, function(cells) sum(nzchar(cells)), 0L)
  most <- max(filled[lengths(rows) == width])
  wide <- which(filled >= max(most - 1L, min(most, 2L)) & abs(lengths(rows) - width) <= 1L)
  verdict <- function(at) {
    below <- Filter(function(cells) length(cells) == width, rows[-seq_len(at)])
    cells <- c(character(max(width - length(rows[[at]]), 0L)), rows[[at]])[seq_len(width)]
    is_header(cells, matrix(as.character(unlist(below)), ncol = width, byrow = TRUE))
  }
  # A title can be as wide as the table. The header then has more of the usual names, or fewer gaps.
  rank <- function(at) role_count(rows[[at]], record_columns) * width + filled[[at]]
  first <- wide[[1L]]
  for (at in wide[wide > first & wide <= 30L]) {
    words <- all(is.na(as_number(rows[[at]])))
    if (words && rank(at) > rank(first) && isTRUE(verdict(at))) {
      return(at)
    }
    if (!words && filled[[at]] == most) break
  }
  first * verdict(first)
}

split_lines <- function(path, lines, sep) {
  troubled <- FALSE
  cells <- withCallingHandlers(
    tryCatch(
      data.table::fread(
        text = paste0(paste(lines$text, collapse = "\n"), "\n"), sep = sep, header = FALSE,
        skip = 0L,
        colClasses = "character", na.strings = NULL, encoding = "UTF-8", data.table = FALSE,
        showProgress = FALSE, nThread = 1L
      ),
      simpleError = function(error) refuse_file(path, conditionMessage(error))
    ),
    warning = function(warning) {
      troubled <<- TRUE
      invokeRestart("muffleWarning")
    }
  )
  if (troubled || nrow(cells) != length(lines$text) || ncol(cells) == 1L) {
    check_fields(path, lines, sep, cells)
  }
  cells
}

# Every line must be in the table. A quoted field may span several.
check_fields <- function(path, lines, sep, cells) {
  connection <- textConnection(lines$text)
  on.exit(close(connection))
  counts <- suppressWarnings(
    utils::count.fields(connection, sub(" ", "", sep), quote = "\"", comment.char = "")
  )
  if (identical(dim(cells), c(sum(!is.na(counts)), unique(counts[!is.na(counts)])))) {
    return(invisible())
  }
  width <- commonest(counts)
  odd <- min(which(!counts %in% width), length(lines$text))
  refuse_file(
    path, "line ", lines$numbers[[odd]], " (", listing(strtrim(lines$text[[odd]], 60L)), ") has ",
    if (is.na(counts[[odd]])) "an unclosed quote" else counted(counts[[odd]], "field"),
    ", where other lines have ", counted(width, "field"), ". Write NA for a missing value, and ",
    "check that the file is not truncated."
  )
}

with_names <- function(path, cells, names, line) {
  while (length(names) > length(cells) && !nzchar(names[[length(names)]])) {
    names <- names[-length(names)]
  }
  if (length(names) == length(cells) - 1L) {
    # Either each row ends in a separator, or write.table() has put row names first.
    names <- if (any(nzchar(cells[[length(cells)]]))) c("", names) else c(names, "")
    if (!nzchar(names[[1L]]) && anyDuplicated(cells[[1L]]) > 0L) names <- names[-1L]
  }
  if (length(names) != length(cells)) {
    refuse_file(
      path, "the header in line ", line, " has ", counted(length(names), "name"),
      ", but the rows have ",
      counted(length(cells), "field"), "."
    )
  }
  stats::setNames(cells, ifelse(nzchar(names), names, names(cells)))
}

# Spreadsheets add empty columns, a row of units and a row of totals.
without_margins <- function(path, cells, lines) {
  unnamed <- which(names(cells) == paste0("V", seq_along(cells)) & seq_along(cells) > 3L)
  empty <- unnamed[!vapply(cells[unnamed], function(column) any(nzchar(column)), NA)]
  if (length(empty) > 0L) cells[empty] <- NULL
  last <- unlist(cells[nrow(cells), seq_len(min(length(cells), 3L))])
  label <- last[nzchar(last)][1L]
  if (grepl("^(grand )?(totals?|sum|mean|average):?$", label, ignore.case = TRUE)) {
    refuse_file(
      path, "line ", max(lines$numbers), " (", listing(label), ") is a summary and not a record. ",
      "Remove it."
    )
  }
  cells
}
