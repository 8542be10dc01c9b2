# Writes R code down as a tape: a list of calls, each of earlier ones, which Rust evaluates.
#
# The code is followed at one point. Whatever does not depend on the parameters is evaluated by R,
# and is an ordinary value. Whatever does is a `varying` one, of one of three kinds:
#
# id, value  the call that gives it, and what R makes of that call at the point
# parts      a list that holds such values
# fn         a function that was made where it can see them
#
# What cannot be written down is an obstacle, and the caller then leaves the whole to R.

# Following so many calls takes about a second, and they may hold so many numbers.
most_traced <- c(calls = 3e4, numbers = 2e8)

new_tape <- function(point, control = profile_control()) {
  if (!control$compile) {
    obstacle("`compile = FALSE`")
  }
  tape <- list2env(list(calls = list(), count = 0L, steps = 0L, numbers = 0, names = character()))
  tape$systems <- list()
  tape$deferred <- character()
  tape$parameters <- record(tape, "parameters", list(), point)
  tape
}

# What Rust reads of a tape, with the call that gives its `result` if it has one.
tape_fields <- function(tape, result = NULL) {
  if (!is.null(result)) {
    result <- id_of(result, tape)
  }
  list(
    calls = tape$calls, systems = tape$systems, parameters = tape$calls[[1L]]$len, result = result
  )
}

# The tape of a function of the parameters.
function_tape <- function(fn, point, control = profile_control()) {
  tape <- new_tape(point, control)
  tape_fields(
    tape,
    trace_with(as.call(c(fn, quote(p))), list(p = tape$parameters), baseenv(), tape)
  )
}

# The same, if it gives R's values at each row of `points`.
checked_tape <- function(fn, points, control = profile_control()) {
  tape <- function_tape(fn, drop_row(points[1L, , drop = FALSE]), control)
  on_tape <- call_rust(rs_tape_values, tape = tape, points = c(t(points)))$values
  check_same_as_r(on_tape, as.double(unlist(at_each(points, fn))))
  tape
}

obstacle <- function(...) abort("compile", ...)

call_obstacle <- function(code) obstacle("`", substr(deparse1(code[[1L]]), 1L, 60L), "()`")

# The value of `code`, or a list with the `obstacle`. R itself then gives any error or warning
# again.
unless_obstacle <- function(code) {
  stepping_over_nan <- function(warning) {
    is_nan <- conditionMessage(warning) == gettext("NaNs produced", domain = "R")
    if (is_nan) invokeRestart("muffleWarning") else obstacle("a warning at the start")
  }
  tryCatch(withCallingHandlers(code, warning = stepping_over_nan), error = function(error) {
    if (is_time_limit(error) || inherits(error, "proflik_error_formula")) {
      stop(error)
    }
    is_named <- inherits(error, "proflik_error_compile")
    list(obstacle = if (is_named) conditionMessage(error) else "an error near the start")
  })
}

varying <- function(...) `class<-`(list(...), "proflik_varying")

is_varying <- function(value) inherits(value, "proflik_varying")

value_at_point <- function(value) if (is_varying(value)) value[["value"]] else value

is_plain_numbers <- function(value) {
  (is.numeric(value) || is.logical(value)) && !isS4(value) && length(value) > 0L
}

record <- function(tape, name, operands, value, numbers = NULL) {
  ids <- vapply(operands, id_of, 0L, tape, USE.NAMES = FALSE)
  if (!is_plain_numbers(value)) {
    obstacle("a value of `", name, "()` that is not numbers")
  }
  tape$numbers <- tape$numbers + length(value)
  if (tape$numbers > most_traced[["numbers"]]) {
    obstacle("the size of the code")
  }
  tape$count <- tape$count + 1L
  tape$calls[[tape$count]] <- list(
    name = name, operands = ids, len = length(value), numbers = numbers
  )
  varying(id = tape$count, value = value)
}

id_of <- function(value, tape) {
  if (is_varying(value) && !is.null(value[["id"]])) {
    return(value[["id"]])
  }
  if (!is_plain_numbers(value)) {
    obstacle("arithmetic on ", describe_value(value))
  }
  record(tape, "data", list(), value, as.double(value))[["id"]]
}

# An environment in front of `parent`, in which the `values` have their names.
frame_of <- function(values, parent, tape) {
  tape$names <- union(tape$names, names(values))
  list2env(values, parent = parent)
}

trace_with <- function(code, values, parent, tape) {
  run_statements(list(code), frame_of(values, parent, tape), tape)
}

# Code that calls one of these depends on more than the values of its names, or acts beyond them.
reaching_outside <- c(
  "<<-",
  "...", "environment", "match.arg", "match.call", "missing", "nargs", "NextMethod", "on.exit",
  "parent.frame", "Recall", "standardGeneric", "substitute", "sys.call",
  "sys.function",
  "UseMethod"
)

is_constant_code <- function(code, env, tape) {
  names <- all.names(code, unique = TRUE)
  outside <- names[names %in% c(reaching_outside, indirect_access)]
  if (length(outside) > 0L) {
    obstacle("`", outside[[1L]], "`")
  }
  if ("function" %in% names) {
    tape$deferred <- union(tape$deferred, names)
  }
  for (name in names[names %in% tape$names]) {
    if (is_varying(get0(name, env))) {
      return(FALSE)
    }
  }
  !"return" %in% names || "function" %in% names
}

trace_code <- function(code, env, tape) {
  if (!is.call(code) || is_constant_code(code, env, tape)) {
    return(eval(code, env))
  }
  tape$steps <- tape$steps + 1L
  if (tape$steps > most_traced[["calls"]]) {
    obstacle("the size of the code")
  }
  fn <- function_called(code, env, tape)
  known <- if (inherits(fn, "proflik_solution")) {
    list(trace = trace_solution)
  } else {
    tape_functions()[[fn]]
  }
  if (is.null(known)) {
    trace_closure_call(fn, code, env, tape)
  } else {
    known$trace(known$name, fn, code, env, tape)
  }
}

# A parameter such as `beta` or `c` does not hide the function of its name.
function_called <- function(code, env, tape) {
  head <- code[[1L]]
  local <- if (is.name(head)) get0(as.character(head), env) else trace_code(head, env, tape)
  fn <- if (is_varying(local)) local[["fn"]] else local
  if (!is.function(fn) && is.name(head)) {
    fn <- function_named(head, env)
  }
  if (is.function(fn)) fn else call_obstacle(code)
}

is_empty_argument <- function(code) is.name(code) && !nzchar(as.character(code))

# The values of a call's arguments. One that is left empty, as in `x[, 2]`, stays so.
traced_arguments <- function(code, env, tape) {
  arguments <- as.list(code)[-1L]
  for (k in seq_along(arguments)) {
    if (!is_empty_argument(arguments[[k]])) {
      arguments[k] <- list(trace_code(arguments[[k]], env, tape))
    }
  }
  arguments
}

# R's own answer, which also gives the result its names and dimensions.
result_at_point <- function(fn, arguments, code) {
  for (k in which(vapply(arguments, is_varying, NA))) {
    if (is.null(arguments[[k]][["id"]])) {
      call_obstacle(code)
    }
    arguments[[k]] <- arguments[[k]][["value"]]
  }
  do.call(fn, arguments)
}

# What R can follow without overflowing its stack, and what it reads in seconds.
most_in_code <- c(depth = 100, parts = 1e5)

# Goes level by level, so that it needs no stack itself.
check_code_size <- function(code) {
  level <- list(code)
  parts <- 0
  for (depth in seq_len(most_in_code[["depth"]])) {
    level <- unlist(lapply(level[vapply(level, is.call, NA)], as.list), FALSE, FALSE)
    parts <- parts + length(level)
    if (length(level) == 0L || parts > most_in_code[["parts"]]) break
  }
  if (length(level) > 0L) {
    abort(
      "limit", "An expression may nest its calls ", most_in_code[["depth"]], " deep and have ",
      format_count(most_in_code[["parts"]]),
      " parts. Write a long sum with `sum()` or `%*%`."
    )
  }
}
