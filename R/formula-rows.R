# The rows of one formula of a model of observations. The predictions are evaluated here only where
# the code and the data leave a doubt, since each evaluation may be the solution of an ODE.

# Adds to `output`:
# columns      the variables of the arguments that have a value for each row
# recorded     the first such variable of the response, as `conc` is in `log(conc / dose)`
# removed      rows that the arguments do not see
# y, low, high the response and its limits, on the other rows
# until        the upper ends of intervals, if there are any
# truncation   any limits `from` and `to` of what could be observed
# kept         which of those count in the likelihood. The rest still reach the arguments, as a row
#              that records a dose must
# elementwise  whether the density of row i depends only on element i of each argument
# discrete     whether the response is a count
with_rows <- function(output, scope, model) {
  observed <- read_response(output, scope, model)
  output[names(observed)] <- observed
  output$columns <- row_variables(argument_variables(output, model), NROW(output$y), scope)
  recorded <- row_variables(variables_in(output$response), NROW(output$y), scope)
  output$recorded <- utils::head(Filter(function(name) is.atomic(get(name, scope)), recorded), 1L)
  output$removed <- integer()
  output$kept <- which(stats::complete.cases(output$y))
  output$elementwise <- !is.na(output$standard)
  output$discrete <- output$standard %in% standard_counts
  output <- without_incomplete_rows(output, scope, model)
  if (length(output$kept) == 0L) abort("data", "`", output$label, "` has no observed value.")
  check_names_found(output, scope, model)
  if (is.na(output$standard)) with_form_of_density(output, scope, model) else output
}

standard_counts <- c("dbinom", "dgeom", "dhyper", "dnbinom", "dpois", "dsignrank", "dwilcox")

read_response <- function(output, scope, model) {
  value_of <- function(code) {
    withCallingHandlers(eval(code, scope), error = function(error) {
      doubtful <- doubtful_names(code, NULL, scope)
      if (length(doubtful) > 0L) refuse_doubtful(doubtful, model, error)
    })
  }
  y <- check_response(value_of(output$response), output)
  if (has_states(model)) y <- on_observed_rows(y, scope, output)
  limit <- function(side, none, code = output[[side]]) {
    if (is.null(code)) none else check_limit(value_of(code), y, side, none)
  }
  observed <- list(y = y, low = limit("below", -Inf), high = limit("above", Inf))
  if (!is.null(output[["interval"]])) {
    observed <- interval_response(y, limit("interval", Inf), output)
  }
  check_censoring(observed$y, observed$low, observed$high, output)
  ends <- output[["truncated"]]
  if (!is.null(ends)) {
    observed$truncation <- list(
      from = limit("truncated", -Inf, ends$lower), to = limit("truncated", Inf, ends$upper)
    )
    seen <- observed_ends(observed)
    refuse_rows(seen$from > seen$to, output, "lies outside its limits of truncation")
  }
  observed
}

# An interval that is open at one end is censoring at the other. One that is open at both is
# missing.
interval_response <- function(lower, upper, output) {
  refuse_rows(lower > upper, output, "is above the upper end of its interval")
  is_open <- is.na(lower) | lower == -Inf
  list(
    y = ifelse(is_open, ifelse(upper < Inf, upper, NA), lower),
    until = rep_len(upper, length(lower)), low = ifelse(is_open & upper < Inf, upper, -Inf),
    high = ifelse(!is_open & upper == Inf, lower, Inf)
  )
}

check_censoring <- function(y, low, high, output) {
  refuse_rows(low >= high, output, "has a lower limit that is not below its upper one")
  if (is.numeric(y)) {
    censored <- y <= low & is.finite(low) | y >= high & is.finite(high)
    made_nan <- is.nan(y) & is.call(output$response)
    refuse_rows(is.infinite(y) & !censored | made_nan, output, "is not finite")
  }
}

check_response <- function(y, output) {
  y <- without_integer64(y)
  numbers <- is.logical(y) || is.numeric(y)
  if (numbers) y <- if (NCOL(y) > 1L) unclass(y) + 0 else as.double(y)
  # The user's own density may take a matrix or a factor.
  anything <- is.na(output$standard) & !any(names(left_sides) %in% names(output))
  usable <- numbers & is.null(dim(y)) | anything & is.atomic(y) & length(y) > 0L
  if (!usable) {
    abort(
      "data", "The response `", output$label, "` must be a vector of numbers, not ",
      describe_value(y), ".", if (is.matrix(y)) " Write one formula for each of its columns.",
      if (is.character(y)) " Record a value under a limit as a number, and mark it with below()."
    )
  }
  y
}

check_limit <- function(limit, y, side, none) {
  if (is.logical(limit) && all(is.na(limit))) limit <- as.double(limit)
  if (!is.numeric(limit) || !length(limit) %in% c(1L, length(y))) {
    abort(
      "data", "The limit in `", side, "()` must be one number or one for each of the ", length(y),
      " rows, not ", describe_value(limit), ".",
      if (is.logical(limit)) c(" For a flag, write `ifelse(flag, limit, NA)`.")
    )
  }
  replace(as.double(limit), is.na(limit), none)
}

refuse_rows <- function(wrong, output, problem) {
  rows <- unique((which(wrong) - 1L) %% NROW(wrong) + 1L)
  if (length(rows) > 0L) {
    abort("data", "`", output$label, "` ", problem, " in row ", listing(rows, quote = ""), ".")
  }
}

argument_variables <- function(output, model) {
  variables <- lapply(output$arguments, function(argument) {
    setdiff(variables_in(argument$code), names(argument$earlier))
  })
  setdiff(unlist(variables), parameter_symbols(model))
}

row_variables <- function(variables, size, scope) {
  is_column <- function(name) {
    value <- get0(name, scope)
    (is.atomic(value) || is.data.frame(value)) && NROW(value) == size
  }
  as.character(Filter(is_column, variables))
}

# A missing covariate costs its own row if the arguments can do without it. If it stops them or
# spreads to other rows, the incomplete rows are removed from the data, as in lm().
without_incomplete_rows <- function(output, scope, model) {
  columns <- mget(output$columns, scope, inherits = TRUE)
  if (!any(vapply(columns, anyNA, NA))) {
    return(output)
  }
  incomplete <- which(!do.call(stats::complete.cases, unname(columns)))
  values <- or_null(values_at_start(output, scope, model))
  by_row <- Filter(function(value) is.atomic(value) && NROW(value) == NROW(output$y), values)
  undefined <- unlist(lapply(by_row, function(value) which(!stats::complete.cases(value))))
  undefined <- intersect(undefined, output$kept)
  if (!is.null(values) && all(undefined %in% incomplete)) {
    output$kept <- setdiff(output$kept, undefined)
  } else if (has_states(model)) {
    missing <- names(Filter(anyNA, columns))[[1L]]
    refuse_study_rows(seq_len(NROW(output$y)) %in% incomplete, "`", missing, "` is missing")
  } else if (!all(output$kept %in% incomplete)) {
    others <- seq_len(NROW(output$y))[-incomplete]
    observed <- intersect(c("y", "low", "high", "until", "truncation"), names(output))
    output[observed] <- rapply(
      output[observed], on_rows, how = "replace", rows = others, size = NROW(output$y)
    )
    output$kept <- which(others %in% output$kept)
    output$removed <- incomplete
  }
  output
}

# `value` on some of the `size` rows, if it has an element for each.
on_rows <- function(value, rows, size) {
  if (NROW(value) != size) {
    return(value)
  }
  if (length(dim(value)) == 2L) value[rows, , drop = FALSE] else value[rows]
}

# The scope as the arguments see it.
without_removed_rows <- function(scope, output) {
  if (length(output$removed) == 0L) {
    return(scope)
  }
  size <- NROW(output$y) + length(output$removed)
  names <- c(output$columns, intersect(".subject", names(scope)))
  columns <- lapply(mget(names, scope, inherits = TRUE), on_rows, -output$removed, size)
  list2env(columns, parent = scope)
}

values_at_start <- function(output, scope, model) {
  scope <- without_removed_rows(scope, output)
  arguments_function(list(output), list(scope), model)(model$start)[[1L]]
}

check_names_found <- function(output, scope, model) {
  variables <- lapply(argument_variables(output, model), as.name)
  doubtful <- unlist(lapply(variables, doubtful_names, NULL, scope))
  if (length(doubtful) > 0L) {
    tryCatch(suppressWarnings(values_at_start(output, scope, model)), error = function(error) {
      refuse_doubtful(doubtful, model, error)
    })
  }
}

row_notes <- function(output, name) {
  total <- NROW(output$y) + length(output$removed)
  censored <- lengths(censored_rows(output)[c("below", "above", "within")])
  kinds <- c("below a limit", "above a limit", "to an interval")
  notes <- paste0("Rows of ", name, " censored ", kinds, ": ", censored, ".")
  c(
    if (length(output$kept) < total) {
      paste0("Rows of ", name, " dropped for missing values: ", total - length(output$kept), ".")
    },
    notes[censored > 0L]
  )
}

# Positions among the kept rows. A value on its limit is censored, since that is how most data sets
# record one.
censored_rows <- function(output) {
  rows <- function(compare, limit) {
    if (any(is.finite(limit))) which((compare(output$y, limit) & is.finite(limit))[output$kept])
  }
  found <- list(
    below = rows(`<=`, output$low), above = rows(`>=`, output$high),
    within = rows(`<`, output[["until"]])
  )
  exact <- seq_along(output$kept)
  c(
    found,
    list(exact = if (all(lengths(found) == 0L)) exact else exact[-unlist(found, use.names = FALSE)])
  )
}
