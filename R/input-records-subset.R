# The `argument` `subset` or `weights`, as a function that finds it in `data`. `expression` is its
# code, and `frame` evaluates it where it was written, which is right if it names no column.
column_finder <- function(argument, expression, frame, object, caller) {
  force(list(argument, expression, caller))
  function(data) {
    outside <- setdiff(all.vars(expression), names(data))
    if (length(outside) == length(all.vars(expression))) {
      return(evaluate_argument(get(argument, frame), argument))
    }
    # Passed on through `...`, it was not written in the caller. lm() looks where the formula was.
    found <- all(vapply(outside, exists, NA, envir = caller))
    env <- if (found || !inherits(object, "formula")) caller else environment(object)
    evaluate_argument(eval(expression, data, env), argument)
  }
}

evaluate_argument <- function(value, argument) {
  tryCatch(value, simpleError = function(error) {
    abort("argument", "Cannot evaluate `", argument, "`: ", conditionMessage(error))
  })
}

# Whether each of the records is chosen; NULL if all are. NA chooses none.
chosen_records <- function(subset, size, names) {
  if (is.null(subset) || isTRUE(subset)) {
    return(NULL)
  }
  rows <- if (is.character(subset)) match(subset, names) else subset
  is_mask <- is.logical(rows) && length(rows) == size
  if (!is_mask && !are_row_choices(rows, size)) {
    abort(
      "argument", "`subset` must be TRUE or FALSE for each of the ", counted(size, "record"),
      ", or their distinct numbers or row names, not ", describe_value(subset), "."
    )
  }
  chosen <- seq_len(size) %in% seq_len(size)[rows]
  if (!any(chosen)) abort("records", "Too few records: `subset` chooses none.")
  chosen
}

# Distinct rows to keep, or negative ones to leave out.
are_row_choices <- function(rows, size) {
  is.numeric(rows) && all(abs(rows) %in% 0:size) &&
    (all(rows <= 0) || all(rows >= 0) && anyDuplicated(rows[rows > 0]) == 0L)
}
