# Writes a user's function out in the formula that calls it, so that its calls can be tried too.

# The call as one expression, or NULL if it is not of a function that can be written out.
inlined <- function(code, rows) {
  if (is_call_to(code, "{")) {
    return(as_one_expression(code, list()))
  }
  fn <- function_named(code[[1L]], rows$scope)
  is_users <- is.function(fn) && !is.primitive(fn) && !isNamespace(environment(fn))
  given <- if (is_users && !"..." %in% names(formals(fn))) or_null(match.call(fn, code))
  if (is.null(given)) {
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

# NULL unless `body` only assigns names and gives a value. `values` has the code of its variables.
as_one_expression <- function(body, values) {
  statements <- if (is_call_to(body, "{")) as.list(body)[-1L] else list(body)
  for (statement in utils::head(statements, -1L)) {
    if (is_call_to(statement, c("<-", "=")) && is.name(statement[[2L]])) {
      values[as.character(statement[[2L]])] <- list(substituted(statement[[3L]], values))
    } else if (!is_call_to(statement, c("stopifnot", "force"))) {
      return(NULL)
    }
  }
  last <- utils::tail(c(list(NULL), statements), 1L)[[1L]]
  substituted(if (is_call_to(last, "return")) as.list(last)[2L][[1L]] else last, values)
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
