# The user's own functions on a tape: their arguments, local variables, branches and loops.

# An obstacle within a package's function goes by that function's name, which is what the user
# wrote.
trace_closure_call <- function(fn, code, env, tape) {
  home <- if (!is.primitive(fn)) environmentName(topenv(environment(fn)))
  is_self_starting <- inherits(fn, "selfStart")
  if (is.null(home) || home %in% c("base", "stats") && !is_self_starting && !is_closure_made(fn)) {
    return(of_constants(fn, code, env, tape))
  }
  run <- function() {
    statements <- if (is_self_starting) until_value(body(fn)) else list(body(fn))
    run_statements(statements, call_frame(fn, code, env, tape), tape)
  }
  is_packaged <- isNamespace(environment(fn)) && home != "proflik"
  if (is_packaged) tryCatch(run(), error = function(error) call_obstacle(code)) else run()
}

# Any of R's functions will do where its arguments prove constant, as `length(x)` is.
of_constants <- function(fn, code, env, tape) {
  arguments <- if (typeof(fn) != "special") {
    tryCatch(traced_arguments(code, env, tape), proflik_error_compile = no_value)
  }
  if (is.null(arguments) || any(vapply(arguments, is_varying, NA))) {
    call_obstacle(code)
  }
  do.call(fn, arguments, quote = TRUE)
}

is_closure_made <- function(fn) !isNamespace(environment(fn))

# A self-starting curve assigns its `.value`, and then goes on to a gradient.
until_value <- function(body) {
  statements <- if (is_call_to(body, "{")) as.list(body)[-1L] else list(body)
  is_value <- function(code) is_call_to(code, "<-") && identical(code[[2L]], quote(.value))
  statements[seq_len(Position(is_value, statements, nomatch = length(statements)))]
}

# As in R, an argument is evaluated when it is first used.
call_frame <- function(fn, code, env, tape) {
  formals <- formals(fn)
  given <- as.list(match.call(fn, code, expand.dots = FALSE, envir = emptyenv()))[-1L]
  frame <- new.env(parent = environment(fn))
  tape$names <- union(tape$names, names(formals))
  promise <- function(name, code, env) {
    force(code)
    force(env)
    delayedAssign(name, trace_code(code, env, tape), assign.env = frame)
  }
  for (name in setdiff(names(formals), "...")) {
    if (name %in% names(given)) {
      promise(name, given[[name]], env)
    } else if (is_empty_argument(formals[[name]])) {
      promise(name, as.call(list(obstacle, "the missing argument `", name, "`")), baseenv())
    } else {
      tape$deferred <- union(tape$deferred, all.names(formals[[name]]))
      promise(name, formals[[name]], frame)
    }
  }
  frame
}

# The value of the last statement, or of the first `return()`.
run_statements <- function(statements, frame, tape) {
  force(frame)
  value <- NULL
  while (length(statements) > 0L) {
    code <- statements[[1L]]
    statements <- statements[-1L]
    keyword <- keyword_of(code, frame)
    if (keyword == "return") {
      return(if (length(code) > 1L) trace_code(code[[2L]], frame, tape))
    }
    inner <- inner_statements(keyword, code, frame, tape)
    if (is_varying(inner) && "return" %in% all.names(code)) {
      return(both_branches(inner, lapply(branches_of(code), c, statements), frame, tape)$value)
    }
    if (is_varying(inner)) {
      value <- merged(both_branches(inner, branches_of(code), frame, tape), inner, frame, tape)
    } else if (is.null(inner)) {
      value <- one_statement(keyword, code, length(statements) == 0L, frame, tape)
    } else {
      statements <- c(inner, statements)
    }
  }
  value
}

keywords <- c("{", "if", "switch", "for", "return", "<-", "=")

keyword_of <- function(code, frame) {
  name <- if (is.call(code) && is.name(code[[1L]])) as.character(code[[1L]]) else ""
  is_base <- name %in% keywords && identical(function_named(code[[1L]], frame), baseenv()[[name]])
  if (is_base) name else ""
}

branches_of <- function(code) list(list(code[[3L]]), list(if (length(code) > 3L) code[[4L]]))

# The statements that one stands for, or NULL, or the test of an `if` that depends on the
# parameters.
inner_statements <- function(keyword, code, frame, tape) {
  switch(
    keyword,
    `{` = if (length(code) > 1L) as.list(code)[-1L] else list(NULL),
    `if` = {
      test <- trace_code(code[[2L]], frame, tape)
      if (is_varying(test)) as_test(test, tape) else branches_of(code)[[if (test) 1L else 2L]]
    },
    switch = {
      cases <- as.list(code)[-(1:2)]
      given <- which(nzchar(vapply(cases, function(case) deparse(case)[[1L]], "")))
      numbered <- replace(cases, given, given)
      case <- do.call(switch, c(list(constant_part(code[[2L]], code, frame, tape)), numbered))
      if (is.null(case)) list(NULL) else unname(cases[case])
    },
    `for` = {
      if (any(c("break", "next") %in% all.names(code))) {
        obstacle("`break` or `next`")
      }
      values <- constant_part(code[[3L]], code, frame, tape)
      if (length(values) > most_traced[["calls"]]) {
        obstacle("the size of the code")
      }
      rounds <- lapply(values, function(value) {
        list(call("<-", code[[2L]], enquote(value)), code[[4L]])
      })
      c(unlist(rounds, FALSE, FALSE), list(NULL))
    }
  )
}

constant_part <- function(part, code, frame, tape) {
  value <- trace_code(part, frame, tape)
  if (is_varying(value)) call_obstacle(code) else value
}

# A call whose value is dropped is there for what it does, which a tape would not do.
one_statement <- function(keyword, code, is_last, frame, tape) {
  if (keyword %in% c("<-", "=")) {
    return(assign_traced(code[[2L]], code[[3L]], frame, tape))
  }
  acts <- is.call(code) && !is_last && !is_call_to(code, c("force", "stopifnot"))
  if (acts || is_call_to(code, c("stop", "warning", "message"))) {
    call_obstacle(code)
  }
  trace_code(code, frame, tape)
}

assign_traced <- function(target, code, frame, tape) {
  while (is.call(target)) {
    setter <- as.name(paste0(deparse1(target[[1L]]), "<-"))
    code <- as.call(c(setter, as.list(target)[-1L], list(value = code)))
    target <- target[[2L]]
  }
  value <- trace_code(code, frame, tape)
  if (is_varying(value)) {
    tape$names <- union(tape$names, as.character(target))
  }
  assign(as.character(target), value, frame)
}

# Each branch has a frame of its own, for what it assigns. Local functions and default arguments,
# whose names are the tape's `deferred` ones, would not see that frame.
both_branches <- function(test, branches, frame, tape) {
  if (length(test[["value"]]) != 1L) {
    obstacle("an `if` of several values")
  }
  frames <- lapply(branches, function(branch) new.env(parent = frame))
  values <- Map(run_statements, branches, frames, list(tape))
  if (any(unlist(lapply(frames, names)) %in% tape$deferred)) {
    obstacle("an `if` that assigns what a local function or a default argument reads")
  }
  outcome <- list2env(list(frames = frames))
  delayedAssign("value", either_value(test, values[[1L]], values[[2L]], tape), assign.env = outcome)
  outcome
}

merged <- function(outcome, test, frame, tape) {
  for (name in unique(unlist(lapply(outcome$frames, names)))) {
    values <- lapply(outcome$frames, function(branch) get0(name, branch))
    tape$names <- union(tape$names, name)
    assign(name, either_or_unusable(either_value(test, values[[1L]], values[[2L]], tape)), frame)
  }
  either_or_unusable(outcome$value)
}

# Branches may differ in what is never used again.
either_or_unusable <- function(code) {
  tryCatch(code, proflik_error_compile = function(error) varying())
}

either_value <- function(test, yes, no, tape) {
  if (identical(yes, no)) {
    return(yes)
  }
  values <- lapply(list(yes, no), value_at_point)
  shape <- function(x) list(length(x), is.logical(x), dim(x), if (length(x) > 1L) attributes(x))
  if (!identical(shape(values[[1L]]), shape(values[[2L]]))) {
    obstacle("an `if` whose branches differ in shape")
  }
  record(tape, "ifelse", list(test, yes, no), values[[if (isTRUE(test[["value"]])) 1L else 2L]])
}

as_test <- function(value, tape) {
  is_number <- is_varying(value) && !is.logical(value[["value"]])
  if (is_number) record(tape, "!=", list(value, 0), value[["value"]] != 0) else value
}

# The same statements within an expression, from which a `return()` would have to jump.
trace_statement <- function(name, fn, code, env, tape) {
  if ("return" %in% all.names(code)) {
    obstacle("`return()` within an expression")
  }
  run_statements(list(replace(code, 1L, list(as.name(name)))), env, tape)
}
