# Quantities of a system: its named expressions, and values, areas and extremes of its solution.
#
# The quantity's function calls `.solved1()`, `.solved2()` and so on. Each of its `solved` says what
# one is: the `name` of the function that the user wrote, the `code` of the expression, the `times`,
# the subject's `id`, and any `level`.

solution_functions <- list(
  at = function(expression, time, id = NULL) NULL,
  auc = function(expression, from, to, id = NULL) NULL,
  time_above = function(expression, level, from, to, id = NULL) NULL
)
solution_functions[c("peak", "peak_time", "trough", "trough_time")] <- solution_functions["auc"]

is_of_system <- function(request, model) {
  if (is.null(model[["system"]])) {
    return(FALSE)
  }
  defined <- setdiff(defined_names(model$system), "time")
  if (inherits(request, "formula") && length(request) == 2L) {
    any(all.vars(request) %in% defined) ||
      has_states(model) &&
        any(all.names(request) %in% setdiff(names(solution_functions), all.vars(request)))
  } else {
    is.character(request) && isTRUE(request %in% defined)
  }
}

system_quantity <- function(request, names, builtin, model) {
  if (is.character(request)) {
    request <- one_sided(as.name(request), environment(model$user$system))
  }
  env <- formula_environment(request)
  solved <- list()
  masked <- function(code) {
    if (has_states(model) && is_call_to(code, names(solution_functions))) {
      solved <<- c(solved, list(read_solved(code, env, typical_model(model))))
      return(call(paste0(".solved", length(solved)), quote(.parameters)))
    }
    inner <- if (is.call(code)) which(vapply(as.list(code), is.call, NA))
    if (length(inner) > 0L) {
      code[inner] <- lapply(as.list(code)[inner], masked)
    }
    code
  }
  typical <- lapply(stats::setNames(nm = model$random$effects), function(effect) 0)
  code <- substituted(written_out(masked(request[[2L]]), model$system), typical)
  by_row <- setdiff(
    intersect(all.vars(code), c(defined_names(model$system), data_names(model))),
    names
  )
  if (length(by_row) > 0L) {
    abort(
      "quantity",
      "The quantity depends on `",
      by_row[[1L]],
      "`, which differs from row to row.",
      if (has_states(model)) " Say when and for whom, as in `at(cp, 24, id = 1)`."
    )
  }
  quantity <- one_quantity(
    one_sided(call("(", code), env),
    names,
    builtin,
    replace(model, "system", list(NULL))
  )
  c(quantity, list(solved = solved))
}

data_names <- function(model) {
  unique(unlist(lapply(
    data_by_formula(model$user$data, formulas_of(model)),
    names
  )))
}

read_solved <- function(call, env, model) {
  name <- as.character(call[[1L]])
  given <- as.list(or_null(match.call(solution_functions[[name]], call)))[-1L]
  needed <- setdiff(names(formals(solution_functions[[name]])), "id")
  refuse <- function(...) abort("quantity", "In ", listing(deparse1(call), 1L, "`"), ", ", ..., ".")
  if (!all(needed %in% names(given))) {
    refuse("the arguments must be ", listing(needed, quote = "`"), " and any `id`")
  }
  known <- c(
    model$parameters,
    names(model$shapes),
    defined_names(model$system),
    data_names(model),
    model$random$effects
  )
  fixed <- given[intersect(names(given), c("time", "from", "to", "id"))]
  if (any(variables_of(fixed) %in% c(model$parameters, names(model$system$definitions)))) {
    refuse("the times cannot depend on the parameters")
  }
  fixed <- lapply(fixed, eval, env)
  times <- unlist(fixed[names(fixed) != "id"], use.names = name == "at")
  if (!are_times_for(name, times) || length(fixed$id) > 1L) {
    refuse("the times must be numbers, `from` before `to`, for one `id`")
  }
  with_values <- function(code) {
    unknown <- c(
      doubtful_names(code, known, env),
      intersect(setdiff(all.names(code), known), names(solution_functions))
    )
    if (length(unknown) > 0L) {
      refuse(listing(unknown, quote = "`"), " is no state, parameter, named expression or column")
    }
    substituted(code, mget(setdiff(variables_in(code), known), env, inherits = TRUE))
  }
  list(
    name = name,
    code = with_values(given$expression),
    times = unname(times),
    id = fixed$id,
    level = if (name == "time_above") with_values(given$level)
  )
}

are_times_for <- function(name, times) {
  is_window <- length(times) == 2L && isTRUE(times[[1L]] < times[[2L]])
  is.numeric(times) && !anyNA(times) && (name == "at" || is_window)
}

with_solutions <- function(quantity, model) {
  fn <- quantity$user$fn
  if (length(quantity[["solved"]]) > 0L) {
    solved <- stats::setNames(
      lapply(quantity$solved, solved_function, typical_model(model)),
      paste0(".solved", seq_along(quantity$solved))
    )
    environment(fn) <- list2env(solved, parent = environment(fn))
  }
  fn
}

# The `id` as the data spell it. Numbers are compared as numbers, since 100000 prints as 1e+05.
subject_named <- function(id, ids) {
  if (is.null(id)) {
    return(ids[1L])
  }
  if (is.null(ids)) {
    abort("quantity", "The quantity asks for `id = ", id, "`, but `data` has no column `id`.")
  }
  found <- match(id_labels(id), id_labels(ids))
  if (is.na(found)) id else ids[found]
}

# An area, and a time above a level, are each one more state. Rust takes the last state for it, and
# keeps it through resets. The end of a window comes before any doses at that time, and its start
# after them.
solved_function <- function(solved, model) {
  system <- model$system
  code <- written_out(solved$code, system)
  id <- subject_named(solved$id, column_named(as_columns(model$user$data), "id"))
  actions <- if (solved$name == "at") "observe" else c("watch", "observe_first")
  new <- new_rows_of(model, list(time = solved$times, id = rep(id, length(solved$times))), actions)
  sign <- if (startsWith(solved$name, "trough")) -1 else 1
  column <- function(label) bquote(.states(.par)[, .(label)])
  if (solved$name %in% c("auc", "time_above")) {
    system$rates$.total <- if (solved$name == "auc") {
      code
    } else {
      call(">", code, written_out(solved$level, system))
    }
    code <- quote(.total)
  } else if (solved$name != "at") {
    system$watched <- call("*", sign, code)
    code <- if (endsWith(solved$name, "time")) {
      column(".extreme_time")
    } else {
      call("*", sign, column(".extreme"))
    }
    new$rows <- new$rows[[2L]]
  }
  system$uses <- seq_along(model$parameters)
  at_rows <- function_at_new_rows(model, code, new, system = system)
  by_name <- by_names(at_rows, model$parameters)
  if (is.null(system$rates$.total)) by_name else function(p) diff(by_name(p))
}
