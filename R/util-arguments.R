# Checks of simple arguments, shared by the exported functions.

is_single_number <- function(value) is.numeric(value) && length(value) == 1L

check_number <- function(value, name, lower = -Inf, upper = Inf, whole = FALSE, open = FALSE) {
  number <- if (is_single_number(value)) value else NA
  inside <- number >= lower & number <= upper & !(open & number %in% c(lower, upper))
  if (!isTRUE(inside & (!whole | number == round(number)))) {
    abort(
      "argument", "`", name, "` must be one ", if (whole) "whole ", "number ",
      if (open) "strictly ", "between ", lower, " and ", upper, ", not ", describe_value(value), "."
    )
  }
  invisible(value)
}

check_flag <- function(value, name) {
  if (!isTRUE(value) && !isFALSE(value)) {
    abort("argument", "`", name, "` must be TRUE or FALSE, not ", describe_value(value), ".")
  }
  invisible(value)
}

# Like match.arg(), with a classed error.
check_choice <- function(value, name, choices) {
  if (identical(value, choices)) {
    return(choices[[1L]])
  }
  found <- if (is.character(value) && length(value) == 1L) match(tolower(value), tolower(choices))
  if (is.null(found) || is.na(found)) {
    abort(
      "argument", "`", name, "` must be one of ", listing(choices, Inf), ", not ",
      describe_value(value), "."
    )
  }
  choices[[found]]
}

# A misspelt argument must not vanish into `...`.
check_no_dots <- function(...) check_dots_among(character(), ...)

# `.accepted` names the arguments that other code passes to every method of a generic.
check_dots_among <- function(.accepted, ...) {
  given <- c(...names(), character(...length()))[seq_len(...length())]
  refuse_arguments(given[!given %in% .accepted])
}

refuse_arguments <- function(unknown) {
  if (length(unknown) > 0L) {
    named <- setdiff(unknown, c("", NA))
    abort("argument", "Unknown argument: ", if (length(named)) listing(named) else "unnamed", ".")
  }
}

describe_value <- function(value) {
  if (is.atomic(value) && length(value) == 1L && !is.object(value)) {
    return(listing(value, quote = if (is.character(value)) "\"" else ""))
  }
  paste0("an object of class ", class(value)[[1L]], " and length ", length(value))
}

check_values <- function(values, argument) {
  if (!is.numeric(values) || !all(is.finite(values)) || length(values) > 1e5) {
    abort(
      "argument", "`", argument, "` must be at most 100,000 finite numbers, not ",
      describe_value(values), "."
    )
  }
  as.double(values)
}
