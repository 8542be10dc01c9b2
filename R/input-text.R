# Text as people type it: stray spaces, blanks and near misses.

# What tables hold in place of a value, in lower case.
blank_codes <- c("", ".", "*", "?", "n/a", "#n/a", "<na>", "\\n")

is_blank <- function(text) is.na(text) | text %in% c("NA", "NaN", blank_codes, toupper(blank_codes))

# Bytes that are not valid text become escapes such as "<e9>", the same wherever they occur.
trim_text <- function(text) {
  text <- iconv(enc2utf8(text), "UTF-8", "UTF-8", sub = "byte")
  # East Asian keyboards type digits and letters at full width, and print has its own minus.
  text <- gsub("\u2212", "-", text, fixed = TRUE)
  trimws(chartr("\uff01-\uff5e", "!-~", text), whitespace = "[\\h\\v]")
}

# Text without its case, for finding near misses. macOS may store an accent apart from its letter;
# where it has, accented letters are left out too.
loosely_spelt <- function(text) {
  apart <- "[a-z][\u0300-\u036f]+"
  text <- tolower(text)
  if (any(grepl(apart, text, perl = TRUE))) {
    text <- gsub(paste0(apart, "|[\u00c0-\u024f]"), "", text, perl = TRUE)
  }
  text
}

as_number <- function(text) {
  if (is.numeric(text)) as.double(text) else suppressWarnings(as.double(as.character(text)))
}

# fread() and databases give long whole numbers as integer64. Without its methods loaded, R takes
# their bits for those of tiny doubles.
with_methods <- function(values) {
  if (inherits(values, "integer64") && !requireNamespace("bit64", quietly = TRUE)) {
    abort("argument", "A column of class integer64 needs the package bit64. Install it.")
  }
  values
}

without_integer64 <- function(values) {
  if (!inherits(values, "integer64")) {
    return(values)
  }
  numbers <- suppressWarnings(as.double(with_methods(values)))
  `attributes<-`(numbers, attributes(unclass(values)))
}
