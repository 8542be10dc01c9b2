# Files, plain or compressed, as bytes and lines.

# R's strings and fread()'s text hold no more than this.
largest_table <- 2^31 - 1

check_file <- function(path, name = "path") {
  if (!is.character(path) || length(path) != 1L || is.na(path)) {
    abort("argument", "`", name, "` must be the name of one file, not ", describe_value(path), ".")
  }
  invisible(path)
}

is_file <- function(path) file.exists(path) & !dir.exists(path)

has_extension <- function(path, extensions) {
  tolower(sub(".*[.]", "", sub("[.]gz$", "", basename(path), ignore.case = TRUE))) %in% extensions
}

refuse_file <- function(path, ...) abort("file", "Cannot read ", listing(path), ": ", ...)

check_is_file <- function(path) {
  check_file(path)
  if (!is_file(path)) refuse_file(path, "there is no such file.")
}

# R and fread() report damage in warnings and go on. Here it ends the reading.
reading <- function(path, value) {
  failed <- function(condition) refuse_file(path, conditionMessage(condition))
  tryCatch(value, simpleError = failed, simpleWarning = failed)
}

# Calls `use` with a connection that decompresses the file if need be.
with_file <- function(path, mode, use) {
  check_is_file(path)
  if (starts_with_bytes(path, c(0x28, 0xb5, 0x2f, 0xfd))) {
    refuse_file(
      path, "it is compressed with Zstandard (.zst). Unpack it with `zstd -d` or ",
      "`plink2 --zst-decompress`."
    )
  }
  connection <- reading(path, gzfile(path, mode))
  on.exit(close(connection))
  reading(path, use(connection))
}

starts_with_bytes <- function(path, bytes) {
  connection <- reading(path, file(path, "rb", raw = TRUE))
  on.exit(close(connection))
  identical(readBin(connection, "raw", length(bytes)), as.raw(bytes))
}

# Gives `each()` of every chunk of the file, in a list.
map_chunks <- function(path, each, limit = Inf) {
  with_file(path, "rb", function(connection) {
    results <- list()
    total <- 0
    while (length(chunk <- readBin(connection, "raw", 2^22)) > 0L) {
      total <- total + length(chunk)
      if (total > limit) {
        refuse_file(path, "it holds more than 2 GiB of text, the limit for a table.")
      }
      results[[length(results) + 1L]] <- each(chunk)
    }
    check_gzip_end(path, total)
    if (total == 0) refuse_file(path, "it is empty.")
    results
  })
}

# gzfile() stops in silence where a file was cut. A whole one ends with the size of its last part.
check_gzip_end <- function(path, total) {
  if (!starts_with_bytes(path, c(0x1f, 0x8b))) {
    return(invisible())
  }
  connection <- file(path, "rb", raw = TRUE)
  on.exit(close(connection))
  seek(connection, max(file.size(path) - 4, 0))
  if (sum(as.integer(readBin(connection, "raw", 4L)) * 256^(0:3)) > total) {
    refuse_file(path, "the compressed file is truncated.")
  }
}

# The `text` of the lines that hold something, and their `numbers` in the file.
read_lines <- function(path, encoding) {
  bytes <- unlist(map_chunks(path, identity, largest_table))
  bytes <- as.raw(reading(path, iconv(list(bytes), encoding, "UTF-8", toRaw = TRUE))[[1L]])
  connection <- rawConnection(bytes)
  on.exit(close(connection))
  lines <- readLines(connection, warn = FALSE, encoding = "UTF-8", skipNul = TRUE)
  if (length(lines) == 0L || !all(validUTF8(lines))) {
    refuse_file(
      path, "it is not text in ", encoding, ". Save a spreadsheet as \"CSV UTF-8\", or give the ",
      "file's `encoding`, such as \"windows-1252\" or \"UTF-16\"."
    )
  }
  lines[[1L]] <- sub("^\ufeff", "", lines[[1L]])
  # An empty row may keep its separators, and a pasted table its Markdown fence.
  numbers <- grep("^[ \t,;|\"]*$|^```", lines, perl = TRUE, useBytes = TRUE, invert = TRUE)
  if (length(numbers) == 0L) refuse_file(path, "it is empty.")
  list(text = lines[numbers], numbers = numbers)
}

lines_from <- function(lines, first) {
  if (first == 1L) lines else lapply(lines, `[`, -seq_len(first - 1L))
}
