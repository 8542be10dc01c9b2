# The numbers of a relationship matrix. What programs write is read a row at a time. The `count` of
# individuals is then known from their IDs, and `mismatch()` refuses a file that does not fit it.

read_binary_grm <- function(path, count, memory, mismatch) {
  # GCTA writes a triangle in single precision. PLINK's .rel.bin has either shape and precision.
  layouts <- expand.grid(bytes = c(4L, 8L), square = c(FALSE, TRUE))
  if (!grepl("[.]rel[.]bin$", path, ignore.case = TRUE)) layouts <- layouts[1L, ]
  sizes <- layouts$bytes * ifelse(layouts$square, count^2, count * (count + 1) / 2)
  layout <- layouts[match(file.size(path), sizes), ]
  if (is.na(layout$bytes)) mismatch("it has ", counted(file.size(path), "byte"))
  check_matrix_memory(count, memory)
  connection <- reading(path, file(path, "rb", raw = TRUE))
  on.exit(close(connection))
  from_rows(count, layout$square, function(row, length) {
    values <- readBin(connection, "double", length, layout$bytes, endian = "little")
    # Half of a file in double precision has the size of a whole one in single.
    if (any(abs(values) > 1e15, na.rm = TRUE)) mismatch("its numbers are garbled")
    values
  })
}

# A `count` of 0 leaves it to the file.
read_text_grm <- function(path, format, count, memory, mismatch) {
  if (count == 0L) count <- length(field_counts(path))
  # A number takes at least two bytes, and gzip shrinks no file more than 1,032 times.
  if (file.size(path) * 1032 < count^2) mismatch("it has ", counted(file.size(path), "byte"))
  check_matrix_memory(count, memory)
  ends <- map_chunks(path, function(chunk) chunk[[length(chunk)]])
  fields <- field_counts(path)
  is_list <- !is.null(format$fields)
  square <- !is_list && all(fields == count)
  expected <- if (is_list) 4L else if (square) count else seq_len(count)
  if (length(fields) != if (is_list) count * (count + 1) / 2 else count) {
    mismatch("it has ", counted(length(fields), "line"))
  }
  if (any(fields != expected)) {
    line <- which(fields != if (fields[[1L]] == count) count else expected)[[1L]]
    mismatch("line ", line, " has ", counted(fields[[line]], "number"))
  }
  if (format$layout != "bare") check_last_line_end(path, ends[[length(ends)]])
  with_file(path, "rt", function(connection) {
    from_rows(count, square, function(row, length) {
      values <- scan(connection, n = length * if (is_list) 4L else 1L, quote = "", quiet = TRUE)
      if (is_list) listed_row(values, row, path) else values
    })
  })
}

# Each line of a .grm file has the row, the column, the number of markers and the value.
listed_row <- function(values, row, path) {
  dim(values) <- c(4L, row)
  if (!isTRUE(all(values[1L, ] == row & values[2L, ] == seq_len(row)))) {
    refuse_file(path, "the entries of row ", row, " are missing or out of order.")
  }
  values[4L, ]
}

# Fills the matrix in place from its rows, which come whole or up to the diagonal.
from_rows <- function(count, square, next_row) {
  values <- matrix(0, count, count)
  upper <- FALSE
  for (row in seq_len(count)) {
    entries <- next_row(row, if (square) count else row)
    values[seq_along(entries), row] <- entries
    upper <- upper || !isTRUE(all(entries[-seq_len(row)] == 0))
  }
  # PLINK's "square0" has zeros above the diagonal. A full square stays as it was written.
  if (!upper) for (row in seq_len(count)) values[row, seq_len(row)] <- values[seq_len(row), row]
  values
}

# Programs end every line, so without that end the last number may have been cut.
check_last_line_end <- function(path, byte) {
  if (!byte %in% charToRaw("\r\n\t ")) {
    refuse_file(path, "it may be truncated, as it has no last line end. Add one if it is whole.")
  }
}

field_counts <- function(path) {
  with_file(path, "rt", function(connection) {
    utils::count.fields(connection, quote = "", comment.char = "")
  })
}

top_lines <- function(path, count) {
  with_file(path, "rt", function(connection) {
    readLines(connection, count, warn = FALSE, skipNul = TRUE)
  })
}

top_fields <- function(path, count) {
  strsplit(sub("^[ \t]+", "", top_lines(path, count), useBytes = TRUE), "[ \t]+", useBytes = TRUE)
}

# Whether the file begins with a square or triangle of bare numbers.
is_bare_matrix <- function(path) {
  cells <- top_fields(path, 6L)
  widths <- lengths(cells)
  if (all(widths == widths[1L]) && has_pair_shape(length(cells), widths[1L])) {
    return(FALSE)
  }
  cells <- utils::head(cells, 2L)
  widths <- lengths(cells)
  numbers <- paste0(plain_number("."), "|^-?nan?$")
  length(cells) > 0L && (widths[[1L]] <= 1L || all(widths == widths[[1L]])) &&
    all(grepl(numbers, unlist(cells), ignore.case = TRUE, useBytes = TRUE))
}

# A matrix as R or a spreadsheet saves it, in the form that labelled_matrix() gives.
read_matrix_table <- function(path, memory, encoding) {
  file <- read_cells(path, NA, NULL, read_lines(path, encoding), is_matrix_header)
  columns <- pair_columns(file$cells)
  if (!is.null(columns)) {
    table <- typed_columns(path, file$cells[columns], seq_along(columns[-1L]), file$sep, NULL)
    values <- paired_matrix(table, listing(path))
    return(list(matrix = values, labels = rownames(values), paired = TRUE))
  }
  check_matrix_memory(nrow(file$cells), memory)
  # A table that has lost its last row is as wide as one with row names.
  has_corner <- file$header && names(file$cells)[[1L]] == "V1"
  is_wide <- length(file$cells) == nrow(file$cells) + 1L
  ids <- if (is_wide && (has_corner || !are_entries(file$cells[[1L]]))) 1L
  table <- typed_columns(path, file$cells, ids, file$sep, NULL)
  if (length(table) - length(ids) != nrow(table)) {
    shape <- paste(counted(nrow(table), "row"), "of", counted(length(table), "field"))
    refuse_file(path, "it has ", shape, ", so it is truncated or is no square matrix.")
  }
  text <- unlist(Filter(is.character, table[setdiff(seq_along(table), ids)]), use.names = FALSE)
  if (length(text) > 0L) {
    word <- text[[which.max(!is.na(text) & !is_amount(text))]]
    refuse_file(path, "a matrix must hold numbers, not ", listing(word), ".")
  }
  source <- labelled_matrix(table, listing(path))
  if (is.null(ids) && are_placeholders(source$labels)) source$labels <- NULL
  source
}
