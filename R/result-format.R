# The words and numbers that print(), summary() and the plots share.

# The rows of tidy(), with the rest of what the result knows of each piece.
described_sets <- function(x) {
  sets <- tidy(x)
  cbind(sets, x$sets[setdiff(names(x$sets), names(sets))])
}

# What the pieces of one set have in common.
set_keys <- function(sets) paste(sets$fit, sets$term)

count_sets <- function(sets) length(unique(set_keys(sets)))

# The pieces of each set, as a list of tables. Only the first `most` sets are split off.
split_sets <- function(sets, most = Inf) {
  key <- set_keys(sets)
  number <- match(key, unique(key))
  unname(split(sets[number <= most, ], number[number <= most]))
}

# A field of each term's `band`, as text; NA for a term that is not part of a vector.
band_field <- function(x, terms, field) {
  as_text <- function(quantity) as.character(c(quantity$band[[field]], NA)[[1L]])
  vapply(x$quantities[terms], as_text, "", USE.NAMES = FALSE)
}

# Values with enough digits to tell apart the ends of a narrow set that lies far from zero.
format_within <- function(values, pieces, digits) {
  size <- pmax(abs(pieces$conf.low), abs(pieces$conf.high))
  needed <- ceiling(log10(size / (pieces$conf.high - pieces$conf.low))) + 1
  digits <- min(max(digits, needed[is.finite(needed)]), 15L)
  vapply(values, format, "", digits = digits, scientific = 2L)
}

format_estimate <- function(pieces, digits) {
  estimate <- pieces$estimate[[1L]]
  is_one_of_many <- pieces$flat[[1L]] && !is.infinite(estimate)
  paste0(format_within(estimate, pieces, digits), if (is_one_of_many) " (flat)")
}

format_ends <- function(pieces, side, digits) {
  status <- pieces[[paste0(side, ".status")]]
  text <- format_within(pieces[[paste0("conf.", side)]], pieces, digits)
  text[status == "bound"] <- paste(text[status == "bound"], "(bound)")
  replace(text, status == "unresolved", "unresolved")
}

format_set <- function(pieces, digits) {
  ends <- lapply(c("low", "high"), format_ends, pieces = pieces, digits = digits)
  paste(ends[[1L]], "to", ends[[2L]], collapse = " and ")
}

format_level <- function(reference) paste0(format(100 * reference$level, digits = 4L), "%")

format_count <- function(count) format(count, big.mark = ",", scientific = FALSE, trim = TRUE)

reference_name <- function(reference) {
  switch(reference$kind,
    chisq = "chi-square",
    F = paste0("F, ", format_count(reference$df), " df"),
    user = "as given",
    paste(unique(reference$kinds), collapse = " and ")
  )
}

is_calibrated <- function(reference) !is.null(reference[["curves"]])

describe_cutoff <- function(reference) {
  if (!is_calibrated(reference)) {
    return(paste0(format(reference$cutoff, digits = 4L), " (", reference_name(reference), ")"))
  }
  kinds <- unique(reference$kinds)
  draws <- format_count(vapply(kinds, draw_count, 0, reference$recipe))
  paste0("simulated at each value (", paste0(kinds, ", ", draws, " draws", collapse = "; "), ")")
}

# The names in lists that were joined by commas. A name such as `poly(x, 2)1` holds one itself.
named_in <- function(joined, names) {
  padded <- paste0(",", unique(joined), ",")
  Filter(function(name) any(grepl(paste0(",", name, ","), padded, fixed = TRUE)), names)
}

# A table of text, aligned, and a line that counts the rest of its `total` rows.
table_lines <- function(table, total = nrow(table), rest = "") {
  columns <- Map(function(name, values) format(c(name, encodeString(values))), names(table), table)
  lines <- trimws(do.call(paste, c("", unname(columns), sep = "  ")), "right")
  hidden <- total - nrow(table)
  c(lines, if (hidden > 0L) paste0("  ... and ", format_count(hidden), " more", rest))
}

bullet_lines <- function(sentences) {
  strwrap(sprintf("- %s", sentences), width = min(getOption("width"), 100L), exdent = 2L)
}
