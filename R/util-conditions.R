# A message gives the problem, then the offending values, then a hint. Its parts are pasted, never
# formatted, so users' text stays text.

# Raises an error of class `proflik_error_<kind>`. `fields` are stored in the condition.
abort <- function(kind, ..., fields = list()) {
  stop(new_condition(kind, "error", paste0(...), fields))
}

warn <- function(kind, ..., fields = list()) {
  warning(new_condition(kind, "warning", paste0(...), fields))
}

new_condition <- function(kind, severity, message, fields) {
  parent <- paste0("proflik_", severity)
  structure(
    c(list(message = message, call = NULL), fields),
    class = c(paste0(parent, "_", kind), parent, severity, "condition")
  )
}

# The first few values, for a message: `"a", "b" and 3 more`.
listing <- function(values, most = 5L, quote = "\"") {
  shown <- encodeString(as.character(utils::head(values, most)), quote = quote)
  text <- paste(shown, collapse = ", ")
  if (length(values) > most) paste(text, "and", length(values) - most, "more") else text
}

# "1 record", "2 records".
counted <- function(count, noun) {
  paste0(format(count, scientific = FALSE), " ", noun, if (count != 1) "s")
}

# A sentence for summary() about `values`, or nothing if there are none.
note_on <- function(values, before, noun, after = "") {
  if (length(values) > 0L) {
    paste0(before, counted(length(values), noun), after, ": ", listing(values), ".")
  }
}

plain_listing <- function(values, most = 4L) listing(unique(values), most, quote = "")
