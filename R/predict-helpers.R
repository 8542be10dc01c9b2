# Writes a user's function out in the formula that calls it, so that its calls can be tried too.

# The call as one expression, or NULL if it is not of a function that can be written out.
inlined <- function(code, rows) {
  if (is_call_to(code, "{")) {
    return(as_one_expression(code, list()))
  }
  fn <- function_named(code[[1L]], rows$scope)
  is_plain <- is_users_function(fn) && !"..." %in% names(formals(fn))
  given <- if (is_plain) or_null(match.call(fn, code))
  if (is.null(given) || stops_on_rows(fn, code, rows)) {
    return(NULL)
  }
  values <- variables_of_helper(fn)
  values[names(given)[-1L]] <- as.list(given)[-1L]
  defaults <- formals(fn)[setdiff(names(formals(fn)), names(given))]
  for (name in names(defaults)[nzchar(vapply(defaults, deparse1, ""))]) {
    values[name] <- list(substituted(defaults[[name]], values))
  }
  as_one_expression(body(fn), values)
}

# NULL unless `body` only checks, assigns, branches and gives a value. `values` has the code of its
# variables.
as_one_expression <- function(body, values) from_statements(list(body), values, most_branches)

# Each `if` doubles the code that follows it.
most_branches <- 4L

from_statements <- function(statements, values, branches) {
  statement <- utils::head(c(statements, list(NULL)), 1L)[[1L]]
  after <- statements[-1L]
  if (is_call_to(statement, c("{", "return"))) {
    rest <- c(as.list(statement)[-1L], if (is_call_to(statement, "{")) after)
    return(from_statements(rest, values, branches))
  }
  is_idle <- length(after) > 0L && is_check(statement)
  if (is_call_to(statement, "if") && !is_idle) {
    return(from_branches(statement, after, values, branches))
  }
  if (length(after) == 0L) {
    return(substituted(statement, values))
  }
  assigned <- as_assignment(statement)
  if (!is.null(assigned)) values[assigned$name] <- list(substituted(assigned$value, values))
  if (is_idle || !is.null(assigned)) from_statements(after, values, branches)
}

# Whether the function's own `stop()` may be what rejects the new rows.
stops_on_rows <- function(fn, code, rows) {
  "stop" %in% all.names(body(fn)) && is.null(values_of(code, rows$scope, rows))
}

# A statement that changes no value.
is_check <- function(statement) {
  if (is_call_to(statement, c("if", "{"))) {
    parts <- as.list(statement)[-seq_len(1L + is_call_to(statement, "if"))]
    return(all(vapply(parts, is_check, NA)))
  }
  is_call_to(statement, c("stop", "stopifnot", "warning", "message", "force"))
}

# An `if` whose branches each go on with the statements `after` it.
from_branches <- function(statement, after, values, branches) {
  ways <- if (branches > 0L) {
    lapply(list(as.list(statement)[3L], as.list(statement)[-(1:3)]), function(way) {
      from_statements(c(way, after), values, branches - 1L)
    })
  }
  if (length(ways) > 0L && !any(vapply(ways, is.null, NA))) {
    as.call(c(quote(`if`), list(substituted(statement[[2L]], values)), ways))
  }
}

# The `name` and its new `value`, also for `x[i] <- 0`. NULL for any other statement.
as_assignment <- function(statement) {
  target <- if (is_call_to(statement, c("<-", "="))) statement[[2L]]
  if (is.name(target)) {
    list(name = as.character(target), value = statement[[3L]])
  } else if (is_call_to(target, "[") && is.name(target[[2L]])) {
    value <- as.call(c(quote(`[<-`), as.list(target)[-1L], list(value = statement[[3L]])))
    list(name = as.character(target[[2L]]), value = value)
  }
}

# The variables that `fn` takes from outside, whose names may mean something else in the formula.
variables_of_helper <- function(fn) {
  names <- unique(c(all.vars(body(fn)), unlist(lapply(formals(fn), all.vars))))
  values <- lapply(stats::setNames(nm = names), get0, environment(fn))
  Filter(function(value) !is.null(value) && !is.language(value), values)
}

# `code` with `values` in place of its variables. Unlike substitute(), this leaves the names of
# functions alone, as in `mean / mean(x)`.
substituted <- function(code, values) {
  if (is.name(code) && as.character(code) %in% names(values)) {
    return(values[[as.character(code)]])
  }
  if (!is.call(code) || is_call_to(code, c("::", ":::"))) {
    return(code)
  }
  if (is_call_to(code, "function")) values <- values[setdiff(names(values), names(code[[2L]]))]
  for (i in places_naming(code, names(values))) code[i] <- list(substituted(code[[i]], values))
  code
}

# The parts of a call that may use the `variables`. A function's name and the `a` of `x$a` do not.
places_naming <- function(code, variables) {
  places <- which(vapply(as.list(code), function(part) any(all.names(part) %in% variables), NA))
  setdiff(places, c(if (is.name(code[[1L]])) 1L, if (is_call_to(code, c("$", "@"))) 3L))
}
