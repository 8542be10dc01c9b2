# A delimited file as a data frame of text. fread() splits the fields. Where the table begins is
# decided here, because fread() skips irregular lines at the top in silence.

# Gives `cells`, `sep`, and `header`: whether the file named its columns. `is_header` judges a row,
# given the matrix of the other rows at the top. The `least` first columns stay even if empty.
read_cells <- function(path, header, sep, lines, is_header, least = 1L) {
  if (!identical(header, NA)) check_flag(header, "header")
  if (!is.null(sep)) sep <- check_choice(sep, "sep", separators)
  lines <- without_comments(lines)
  # Fewer lines do where each holds thousands of traits.
  sampled <- min(200, 5 + 2e5 %/% max(nchar(utils::head(lines$text, 5L), "bytes")))
  # Files from two sources may have been joined, so some lines come from further down.
  further <- round(seq(1, length(lines$text), length.out = sampled %/% 4))
  looked <- union(seq_len(min(sampled, length(lines$text))), further)
  if (is.null(sep)) sep <- find_separator(lines$text[looked])
  written <- lines
  if (sep == " ") lines$text <- gsub("\t", " ", lines$text, fixed = TRUE)
  padded <- which(sep != "\t" & endsWith(lines$text, "\t"))
  lines$text[padded] <- trimws(lines$text[padded], "right")
  top <- split_each(utils::head(lines$text, sampled), sep)
  names <- if (!isFALSE(header)) header_in(top, sep, is_header, isTRUE(header))
  at <- if (is.null(names)) 0L else names$at
  check_first_line(path, top, lines$numbers[[1L]], at, header, sep)
  # Files that were joined repeat their header.
  body <- lines_from(lines, rows_above(top, at) + 1L)
  again <- which(body$text == lines$text[at])
  if (length(again) > 0L) body <- lapply(body, `[`, -again)
  if (length(body$text) == 0L) refuse_file(path, "it has a header but no rows.")
  cells <- split_lines(path, body, sep)
  if (at > 0L) {
    rows <- written$text[match(body$numbers, written$numbers)]
    check_row_ends(path, cells, names$cells, written$text[[at]], rows, sep)
    # Between commas, a field too many is more likely a decimal comma than a row name.
    row_names <- sep != "," || startsWith(body$text[[1L]], "\"")
    cells <- with_names(path, cells, names$cells, lines$numbers[[at]], row_names)
  }
  list(cells = without_margins(path, cells, body, at > 0L, least), sep = sep, header = at > 0L)
}

check_first_line <- function(path, top, number, at, header, sep) {
  if (is.na(at) || all(is.na(header), sep == " ", at <= 1L) && may_be_dated_title(top)) {
    refuse_file(
      path, "line ", number, " (", listing(top[[1L]]), ") could be column names or data. Set ",
      "`header` to TRUE or FALSE, or put # before it if it is a title."
    )
  }
}

# How many of the `top` rows are no records, where the header is `at`.
rows_above <- function(top, at) if (at > 0L) at else title_count(top)

separators <- c("\t", ";", ",", "|", " ")

# A comment begins with #, and within the table with a space after that. #12 is an ID, #DIV/0! is a
# spreadsheet's cell, and PLINK 2 and others begin their header with # too.
without_comments <- function(lines) {
  comment <- "^(#(?![0-9]|N/A|[A-Z/0]+[!?])|\"?sep=.\"?$)"
  top <- grepl(comment, utils::head(lines$text, 1000L), perl = TRUE)
  first <- match(FALSE, top, 1L)
  words <- function(at) strsplit(trimws(sub("^#", "", lines$text[at])), "[ \t,;|]+")[[1L]]
  if (first > 1L && length(words(first - 1L)) == length(words(first)) &&
    role_count(words(first - 1L), record_columns) > role_count(words(first), record_columns)) {
    first <- first - 1L
    lines$text[[first]] <- sub("^#\\s*", "", lines$text[[first]])
  }
  comments <- which(startsWith(lines$text, "# "))
  comments <- comments[comments > first & !grepl("^# +[0-9]", lines$text[comments])]
  if (length(comments) > 0L) lines <- lapply(lines, `[`, -comments)
  lines_from(lines, first)
}

split_line <- function(line, sep) split_each(line, sep)[[1L]]

# The fields of a few lines, each by itself.
split_each <- function(lines, sep) {
  rows <- suppressWarnings(lapply(lines, function(line) {
    scan(
      text = line, what = "", sep = sub(" ", "", sep), quote = "\"", na.strings = character(),
      strip.white = TRUE, quiet = TRUE
    )
  }))
  row <- factor(rep(seq_along(rows), lengths(rows)), seq_along(rows))
  unname(split(trim_text(as.character(unlist(rows))), row))
}

# NA for a line that ends within quotes.
count_fields <- function(lines, sep, quote = "\"") {
  connection <- textConnection(lines)
  on.exit(close(connection))
  suppressWarnings(utils::count.fields(connection, sub(" ", "", sep), quote, comment.char = ""))
}

# The separator that cuts the most lines into the same number of fields.
find_separator <- function(lines) {
  lines <- gsub("\"[^\"]*(\"|$)", "text", lines, perl = TRUE)
  # Tabs that only end the lines separate nothing.
  if (!any(grepl("\t\\s*\\S", lines, perl = TRUE))) lines <- trimws(lines, "right")
  agreement <- vapply(separators, function(sep) {
    counts <- count_fields(lines, sep, "")
    if (any(counts > 1L)) mean(counts == commonest(counts[counts > 1L])) else -1
  }, 0)
  if (agreement[[" "]] == 1 && all(agreement[c(";", ",", "|")] < 0.5) && is_mixed(lines)) {
    return(" ")
  }
  # Otherwise spaces also occur within fields, so they must do clearly better than the rest.
  separators[[which.max(agreement - (separators == " ") / 10)]]
}

# Programs take any mix of spaces and tabs. That shows in rows that mix them in different ways, or
# in several numbers or usual names between two tabs.
is_mixed <- function(lines) {
  roles <- function(sep) role_count(split_line(lines[[1L]], sep), record_columns)
  length(unique(gsub("[^ \t]", "", lines[-1L]))) > 1L || roles(" ") > roles("\t") ||
    any(grepl("(^|\t)[-.0-9]+( +[-.0-9]+)+(\t|$)", lines))
}

split_lines <- function(path, lines, sep) {
  troubled <- FALSE
  cells <- withCallingHandlers(
    tryCatch(
      data.table::fread(
        text = paste(c(lines$text, ""), collapse = "\n"), sep = sep, header = FALSE,
        skip = 0L, colClasses = "character", na.strings = NULL, encoding = "UTF-8",
        data.table = FALSE, showProgress = FALSE, nThread = 1L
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
  # fread() leaves a quote within a quoted field doubled.
  if (any(grepl("\"\"", lines$text, fixed = TRUE, useBytes = TRUE))) {
    cells[] <- lapply(cells, gsub, pattern = "\"\"", replacement = "\"", fixed = TRUE)
  }
  cells
}

# Every line must be in the table. A quoted field may span several.
check_fields <- function(path, lines, sep, cells) {
  counts <- count_fields(lines$text, sep)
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

# Rows that end in a separator, under a header that does not, are also what write.table() makes of
# row names and an empty last column. Each name would then belong one column further on.
check_row_ends <- function(path, cells, names, header, rows, sep) {
  # A space at the end makes no field, and is so common that it counts only with quotes.
  has_spare_field <- if (sep == " ") {
    length(names) == length(cells) && !grepl("\\s$", header) &&
      all(endsWith(rows, "\t") | startsWith(rows, "\"") & endsWith(rows, " "))
  } else {
    length(names) == length(cells) - 1L && !any(nzchar(cells[[length(cells)]]))
  }
  if (has_spare_field && length(names) > 1L && may_be_row_names(cells, names[[1L]])) {
    refuse_file(
      path, "its rows end in a separator and its header does not, so the first column may be ",
      listing(names[[1L]]), ", or row names before an empty ", listing(names[[length(names)]]),
      ". Write it with `row.names = FALSE`, or remove the separators at the ends."
    )
  }
}

may_be_row_names <- function(cells, first_name) {
  is_id <- function(text) !any(is_blank(text), grepl("^-?[0-9]*[.,][0-9]+$", text))
  first <- cells[[1L]]
  if (anyDuplicated(first) > 0L || !is_id(first)) {
    return(FALSE)
  }
  if (length(record_columns(first_name, "id")) == 0L) {
    return(TRUE)
  }
  # Beside a column of IDs, row names are R's numbers or those IDs again.
  second <- cells[[2L]]
  identical(first, second) || all(grepl("^[1-9][0-9]*$", first)) && is_id(second) &&
    !"0" %in% second
}

with_names <- function(path, cells, names, line, row_names) {
  while (length(names) > length(cells) && !nzchar(names[[length(names)]])) {
    names <- names[-length(names)]
  }
  if (length(names) == length(cells) - 1L) {
    # Either each row ends in a separator, or write.table() has put row names first.
    if (!any(nzchar(cells[[length(cells)]]))) {
      names <- c(names, "")
    } else if (row_names && anyDuplicated(cells[[1L]]) == 0L) {
      names <- c("", names)
    }
  }
  if (length(names) != length(cells)) {
    refuse_file(
      path, "the header in line ", line, " has ", counted(length(names), "name"),
      ", but the rows have ", counted(length(cells), "field"), "."
    )
  }
  stats::setNames(cells, ifelse(nzchar(names), names, names(cells)))
}

# Programs end each line with a separator, and spreadsheets add empty columns and a row of totals.
# Without a `header` a column is known by its place, so empty ones go only from the end.
without_margins <- function(path, cells, lines, header, least) {
  empty <- names(cells) == paste0("V", seq_along(cells)) & seq_along(cells) > least
  empty[empty] <- !vapply(cells[empty], function(column) any(nzchar(column)), NA)
  if (!header) empty[seq_len(max(which(!empty)))] <- FALSE
  if (any(empty)) cells[which(empty)] <- NULL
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
