# What a table does not declare: where its header is, or without one what its columns are.

commonest <- function(counts) which.max(tabulate(counts))

# How many of the individual, the sire and the dam have a column among `cells`.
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
  titles <- seq_len(title_count(rows))
  verdict <- function(at) {
    others <- Filter(function(cells) length(cells) == width, rows[-c(at, titles)])
    cells <- c(character(max(width - length(rows[[at]]), 0L)), rows[[at]])[seq_len(width)]
    is_header(cells, matrix(as.character(unlist(others)), ncol = width, byrow = TRUE))
  }
  # A title can be as wide as the table. The header then has more of the usual names, or fewer gaps.
  rank <- function(at) role_count(rows[[at]], record_columns) * width + filled[[at]]
  first <- wide[[1L]]
  later <- wide[wide > first & wide <= 30L]
  words <- vapply(rows[later], function(cells) all(is.na(as_number(cells))), NA)
  above_data <- cumsum(!words & filled[later] == most) == 0L
  for (at in later[words & above_data]) {
    if (rank(at) > rank(first) && isTRUE(verdict(at))) {
      return(at)
    }
  }
  if (first > 30L) 0L else first * verdict(first)
}

# The header's `cells`, and its place `at` as find_header() gives it. There may `surely` be one.
# Above rows split by tabs, it may have been typed with spaces.
header_in <- function(rows, sep, is_header, surely) {
  at <- find_header(rows, is_header)
  if (sep == "\t" && !isTRUE(at > 0L)) {
    width <- commonest(lengths(c(rows[-1L], rows[length(rows)])))
    above <- match(width, lengths(rows)) - 1L
    typed <- if (above > 0L) split_line(paste(rows[[above]], collapse = " "), " ")
    if (length(typed) == width) {
      rows[[above]] <- typed
      at <- find_header(rows, is_header)
    }
  }
  if (surely) at <- find_header(rows, function(...) TRUE)
  list(at = at, cells = if (isTRUE(at > 0L)) rows[[at]])
}

# How many of the top `rows` of a table with no header are titles, as a spreadsheet saves them:
# words in the first cell alone, which are not spelt like the IDs below and are no one's parent.
title_count <- function(rows) {
  is_lone <- vapply(rows, function(cells) length(cells) > 1L && !any(nzchar(cells[-1L])), NA)
  above <- cumsum(!is_lone) == 0L
  first <- vapply(rows, `[`, "", 1L)
  words <- first[above]
  ids <- first[!above & !is_blank(first)]
  is_unlike <- all(grepl("[0-9]", ids)) & !grepl("[0-9]", words) |
    !any(grepl(" ", ids, fixed = TRUE)) & grepl(" ", words, fixed = TRUE)
  is_title <- is_unlike & !is_blank(words) & !is_amount(words) & !words %in% unlist(rows[!above])
  if (length(ids) > 0L) sum(cumsum(!is_title) == 0L) else 0L
}

# Spaces cut a title such as "Weights 2020" into cells. Its one number is a year, far from the
# numbers below it, and none of its words is a column's usual name.
may_be_dated_title <- function(rows) {
  cells <- rows[[1L]]
  numbers <- as_number(cells)
  at <- which(!is.na(numbers))
  if (length(at) != 1L || !grepl("^(19|20)[0-9]{2}$", cells[[at]]) || role_count(cells) > 0L) {
    return(FALSE)
  }
  below <- as_number(vapply(rows[-1L], `[`, "", at)) / numbers[[at]]
  any(!is.na(below)) && !any(below > 1 / 2 & below < 2, na.rm = TRUE)
}

# These judge a row of `cells` by the matrix of the `others`. NA means unclear.
is_pedigree_header <- function(cells, others) {
  names <- cells[nzchar(cells)]
  first <- utils::head(names, 4L)
  if (role_count(names, record_columns) == 3L) {
    return(TRUE)
  }
  # An ID recurs in another column, or in the row of another individual.
  elsewhere <- vapply(seq_along(first), function(at) first[[at]] %in% others[, -at], NA)
  recurs <- any(elsewhere, first %in% others[others[, 1L] != cells[[1L]], ])
  values <- !is.na(as_number(first)) | is_blank(first) | is_unknown_parent(first)
  if (recurs || any(values) || length(names) < 3L) {
    return(FALSE)
  }
  digits <- function(text) grepl("[0-9]", text)
  ids <- others[, seq_len(min(ncol(others), 3L))]
  ids <- ids[!is_blank(ids) & !is_unknown_parent(ids)]
  unlike <- !any(is.na(as_number(ids))) || all(digits(ids)) && !all(digits(utils::head(names, 3L)))
  if (role_count(names) > 0L || unlike) TRUE else NA
}

is_phenotype_header <- function(cells, others) {
  numeric <- colSums(matrix(is_amount(others), nrow(others), ncol(others))) > nrow(others) / 2
  words <- !is_amount(cells) & !is_blank(cells) & !is_unknown_parent(cells)
  named <- length(columns_named(cells[!cells %in% others], "id")) > 0L
  if (any(named, !any(numeric), words & numeric, !nzchar(cells[[1L]]))) {
    if (all(is_amount(cells) | cells == "NA")) {
      return(FALSE)
    }
    is_unclear <- may_be_faulty_record(cells) || shares_label(cells, others, words)
    return(if (!named && is_unclear) NA else TRUE)
  }
  # A word above IDs that all hold digits, beside names such as 2019 and 2020.
  is_word <- !grepl("[0-9]", cells[[1L]]) && !is_blank(cells[[1L]])
  if (is_word && all(grepl("[0-9]", others[, 1L]))) NA else FALSE
}

# A measurement, beside nothing but numbers and faulty ones such as (0.5) or #DIV/0!.
may_be_faulty_record <- function(cells) {
  any(is_measurement(cells)) && all(is_blank(cells) | grepl("[0-9]|^#|^-?inf$", tolower(cells)))
}

# Whether one of the `words` recurs below it, as a sex does. A repeated header does not count.
shares_label <- function(cells, others, words) {
  others <- others[others[, 1L] != cells[[1L]], , drop = FALSE]
  any(vapply(which(words), function(at) cells[[at]] %in% others[, at], NA))
}

is_matrix_header <- function(cells, others) !nzchar(cells[[1L]]) || !are_entries(cells)

# A row or column of a relationship matrix has fractions, zeros or repeats. Its names do not.
are_entries <- function(cells) {
  any(grepl("^(0$|\\W?[0-9]*[.,][0-9])", cells)) || anyDuplicated(cells) > 0L
}

# Whether cells with no header are laid out as their file's ending says. Any program's pedigree may
# end in .ped, and GEMMA's phenotypes in .pheno.
follows_format <- function(cells, format) {
  if (identical(format, table_formats$merlin)) {
    return(has_sex_fifth(cells) && !may_be_sires(cells[[2L]], cells[[1L]]))
  }
  !is.null(format) && length(cells) >= 3L && (isTRUE(format$status) || !has_no_ids(cells[[1L]]))
}

# The entry of `table_formats` for records whose ending and header declare none.
layout_of <- function(file) {
  if (file$header) {
    return(table_formats$plain)
  }
  # The programs write no commas or semicolons, but their tables are saved with them.
  if (length(file$cells) > 1L && !file$sep %in% c(" ", "\t")) {
    return(table_formats[[if (is_mostly_measured(file$cells[[1L]])) "gemma" else "plain"]])
  }
  spaced_layout(file$cells)
}

spaced_layout <- function(cells) {
  first <- cells[[1L]]
  if (length(cells) == 1L || has_no_ids(first)) {
    return(table_formats$gemma)
  }
  if (length(cells) >= 3L && are_plink_ids(first, cells[[2L]])) {
    return(table_formats$plink)
  }
  # GEMMA's first column may be a status, or an intercept.
  table_formats[[if (all(first %in% 0:2, length(first) > 2L)) "gemma" else "plain"]]
}

# Whether a column holds measurements: numbers, of which some are missing, negative or not whole.
# R writes the ID 100000 as 1e+05, and Python as 100000.0.
has_no_ids <- function(text) {
  odd <- grep("^[0-9]+([.]0)?$|e[+]", text, perl = TRUE, invert = TRUE, value = TRUE)
  length(odd) > 0L && all(odd == "NA" | grepl(plain_number("."), odd, perl = TRUE)) ||
    is_mostly_measured(text)
}

# A few hundred rows tell. A spreadsheet may write the ID 1145 as 1.145 or 1,145.
is_mostly_measured <- function(text) {
  text <- trim_text(utils::head(text, 500L))
  text <- text[!is_blank(text)]
  measured <- is_measurement(text)
  sum(measured) > length(text) / 2 && !all(grepl("^[1-9][0-9]{0,2}[.,][0-9]{3}$", text[measured]))
}

# A number that is negative or not whole, with either decimal mark.
is_measurement <- function(text) is_amount(text) & grepl("^-|[.,][0-9]*[1-9][0-9]*$", text)

# Whether the second column holds individuals, and not a trait or a sex.
are_plink_ids <- function(family, id) {
  distinct <- function(values) anyDuplicated(values) == 0L
  !any(grepl("^-|^NA$|^[0-9]*[.][0-9]+$", id)) &&
    (distinct(id) || !distinct(family) && distinct(family_id(family, id)))
}
