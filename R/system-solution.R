# The solution of a system, as a function of the parameters that R can call and a tape can hold.

solved_columns <- function(model, study, system = model$system) {
  c(study$columns, list(.rows = study$rows, .states = solution_function(model, study, system)))
}

# It takes some of the parameters by name, and gives a matrix with a column for each state that is
# needed. With a `watched` expression it also has `.extreme` and `.extreme_time`.
solution_function <- function(model, study, system) {
  problem <- list(model = model, study = study, system = needed_part(system))
  labels <- solution_labels(problem$system)
  opened <- NULL
  solve <- function(p) {
    if (is.null(opened)) {
      opened <<- open_solution(solve, model$start)
    }
    given <- intersect(names(p), model$parameters)
    values <- call_rust(rs_run_tape, opened = opened, point = replace(model$start, given, p[given]))
    matrix(values, length(study$rows$time), length(labels), dimnames = list(NULL, labels))
  }
  solve <- structure(solve, class = "proflik_solution", problem = problem)
  solve
}

solution_labels <- function(system) {
  c(names(system$rates), if (!is.null(system$watched)) c(".extreme", ".extreme_time"))
}

open_solution <- function(solve, point) {
  opened <- unless_obstacle(list(
    tape = call_rust(rs_open_tape, tape = function_tape(solve, point))
  ))
  if (!is.null(opened[["obstacle"]])) {
    abort(
      "formula",
      "The differential equations cannot be compiled, because of ",
      opened$obstacle,
      ". ?\"compiled-models\" lists what they may use. Write `ifelse()` for `if`."
    )
  }
  opened$tape
}

# Without the states that those `observed` do not depend on.
needed_part <- function(system) {
  all <- names(system$rates)
  states <- character()
  wanted <- intersect(
    all,
    c(system$observed, all.vars(system$watched), all[length(system$observed) == 0L][1L])
  )
  while (length(wanted) > length(states)) {
    states <- wanted
    wanted <- intersect(all, c(states, variables_of(equation_codes(system, states))))
  }
  system[state_parts] <- lapply(system[state_parts], function(part) part[names(part) %in% states])
  events <- lapply(system$events, function(event) {
    replace(event, "values", list(event$values[names(event$values) %in% states]))
  })
  replace(system, "events", list(Filter(function(event) length(event$values) > 0L, events)))
}

# All calls of one solution on a tape share it.
trace_solution <- function(name, fn, code, env, tape) {
  if (is.null(tape$solutions)) {
    tape$solutions <- utils::hashtab("address")
  }
  if (is.null(tape$solutions[[fn]])) {
    problem <- attr(fn, "problem")
    p <- trace_code(code[[2L]], env, tape)
    given <- intersect(names(value_at_point(p)), problem$model$parameters)
    whole <- bquote(replace(.(problem$model$start), .(given), p[.(given)]))
    tape$solutions[[fn]] <- traced_system(
      problem,
      trace_with(whole, list(p = p), baseenv(), tape),
      tape
    )
  }
  tape$solutions[[fn]]
}

traced_system <- function(problem, parameters, tape) {
  system <- problem$system
  size <- length(problem$study$rows$time)
  states <- names(system$rates)
  input <- function(name) record(tape, "state", list(), rep(1, size))
  inputs <- lapply(stats::setNames(nm = c(solution_labels(system), "time")), input)
  codes <- c(equation_codes(system), system$watched)
  scope <- list2env(problem$study$columns, parent = environment(problem$model$user$system))
  outer <- frame_of(c(list(.parameters = parameters), tape$effects), scope, tape)
  run_statements(unpacking(as.call(c(quote(list), codes)), problem$model), outer, tape)
  with_named <- function(values, named) {
    frame <- frame_of(values, outer, tape)
    run_statements(
      unname(Map(function(name, code) call("<-", as.name(name), code), names(named), named)),
      frame,
      tape
    )
    function(code) checked_id(run_statements(list(code), frame, tape), code, size, tape)
  }
  moving <- with_named(
    inputs,
    system$definitions[in_order(system$definitions, variables_of(codes))]
  )
  at_start <- with_named(list(time = pmin(problem$study$rows$time, 0)), initial_order(system))
  of_doses <- function(codes, default) {
    codes <- with_defaults(codes, lapply(system$rates, function(rate) default))[states]
    lapply(codes, check_fixed_in_time, system)
    vapply(codes, moving, 0L)
  }
  ids <- vapply(inputs, `[[`, 0L, "id")
  tape$systems <- c(
    tape$systems,
    list(list(
      time = ids[["time"]],
      states = ids[states],
      rates = vapply(system$rates, moving, 0L),
      initial = vapply(lapply(states, as.name), at_start, 0L),
      lag = of_doses(system$lag, 0),
      fraction = of_doses(system$fraction, 1),
      events = lapply(system$events, function(event) {
        list(
          trigger = moving(bquote(.(event$trigger) & TRUE)),
          states = match(names(event$values), states),
          values = vapply(event$values, moving, 0L),
          at_start = event$at_start
        )
      }),
      watched = if (!is.null(system$watched)) {
        c(moving(system$watched), ids[c(".extreme", ".extreme_time")])
      },
      has_changes = has_changing_covariates(problem$study, problem$model, codes),
      records = records_of(problem$study$rows, states)
    ))
  )
  labels <- solution_labels(system)
  record(tape, "c", inputs[labels], matrix(1, size, length(labels), dimnames = list(NULL, labels)))
}

checked_id <- function(value, code, size, tape) {
  if (!length(value_at_point(value)) %in% c(1L, size)) {
    refuse_formula(code, "the value must be one number, or one for each of the ", size, " rows")
  }
  id_of(value, tape)
}

check_fixed_in_time <- function(code, system) {
  named <- system$definitions[in_order(system$definitions, all.vars(code))]
  moving <- intersect(variables_of(c(list(code), named)), c("time", names(system$rates)))
  if (length(moving) > 0L) {
    refuse_formula(code, "a lag or a fraction cannot depend on `", moving[[1L]], "`")
  }
}
