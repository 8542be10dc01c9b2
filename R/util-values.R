# Small helpers for lists, tables and values that may be unknown.

# Adds the `defaults` that a list lacks. In a table, each is a column and is recycled.
with_defaults <- function(holder, defaults) {
  for (name in setdiff(names(defaults), names(holder))) {
    value <- defaults[[name]]
    holder[name] <- list(if (is.data.frame(holder)) rep_len(value, nrow(holder)) else value)
  }
  holder
}

or_unknown <- function(code) tryCatch(suppressWarnings(code), error = function(condition) NA_real_)

or_null <- function(code) tryCatch(suppressWarnings(code), error = no_value)

# Unlike list2DF(), this takes matrix columns.
as_table <- function(columns) {
  structure(columns, class = "data.frame", row.names = .set_row_names(length(columns[[1L]])))
}

drop_row <- function(row) stats::setNames(c(row), colnames(row))

is_text <- function(values) is.character(values) || is.factor(values)

percent <- function(share) paste0(signif(100 * share, 2L), "%")

names_or_blanks <- function(x) c(names(x), character(length(x)))[seq_along(x)]

# as.character() would write a double as 1e+05, and cut a long one to 15 digits.
id_labels <- function(values) {
  labels <- as.character(values)
  whole <- if (is.double(values) && !is.object(values)) which(values == round(values))
  replace(labels, whole, sprintf("%.0f", as.double(values[whole])))
}
