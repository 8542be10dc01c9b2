# Reads the named expressions and differential equations among a model's formulas. A `system` has:
#
# definitions              the code of each named expression
# rates, initial, lag, fraction   the code for each state that has one
# events                   each with its `trigger`, the `values` of states, and `at_start`
# observed                 the states that the observations read
# variables                the names on all right sides, other than the responses
# compared                 those of them that `<` and its relatives take for numbers
# uses                     the positions of the parameters that the equations use

state_parts <- c(d = "rates", initial = "initial", lag = "lag", fraction = "fraction")

# Factorising a Jacobian of more states, for each step of each solve, would take hours.
most_states <- 2000L

has_states <- function(model) length(model[["system"]][["rates"]]) > 0L

# Also gives the formulas of the `observations`, in terms of parameters, columns and `.states()`,
# and the function that is the system's `scope`.
read_system <- function(formulas, model, data) {
  kinds <- kinds_of_formula(formulas)
  observations <- formulas[kinds == "observation"]
  if (length(observations) == length(formulas)) {
    return(list(observations = formulas))
  }
  if (length(observations) == 0L) {
    abort("formula", "The model has no observations. Add a formula such as `conc ~ dnorm(cp, s)`.")
  }
  env <- formula_environment(observations[[1L]])
  system <- system_parts(formulas, kinds)
  tables <- data_by_formula(data, observations)
  columns <- unique(c(unlist(lapply(tables, names)), model$random$effects))
  responses <- unlist(lapply(observations, function(formula) all.vars(formula[[2L]])))
  system <- with_one_meaning(system, model, setdiff(columns, responses))
  system <- with_time_column(system, columns)
  known <- c(parameter_symbols(model), columns, defined_names(system))
  lapply(formulas[kinds != "observation"], check_names_known, known, env)
  in_order(system$definitions, names(system$definitions))
  initial_order(system)
  outside <- setdiff(variables_of(formulas), known)
  roots <- row_roots(system, c(row_columns(tables, system, outside, env), model$random$effects))
  system <- with_each_code(system, function(code) for_each_row(code, roots, env))
  sides <- lapply(observations, function(formula) {
    side <- if (length(system$rates) > 0L) for_each_row(formula[[3L]], roots, env)
    written_out(if (is.null(side)) formula[[3L]] else side, system)
  })
  system$observed <- intersect(names(system$rates), unlist(lapply(sides, all.vars)))
  equations <- as.call(c(quote(list), equation_codes(system)))
  system$uses <- positions_used(equations, model)
  observations <- Map(
    function(formula, side) replace(formula, 3L, list(with_states(side, system))),
    observations,
    sides
  )
  all <- as.call(c(quote(list), equations, unname(system$definitions)))
  system$variables <- setdiff(variables_of(c(list(all), sides)), responses)
  scope <- as.function(c(blank_formals(intersect(known, all.vars(all))), all), env)
  system$compared <- compared_names(as.call(c(quote(list), all, sides)))
  model[c("system", "user")] <- list(system, list(system = scope))
  if (has_states(model)) {
    check_rows_apart(model, data, roots)
  }
  list(system = system, observations = observations, scope = scope)
}

# The column `TIME` is the time, which also runs between the rows.
with_time_column <- function(system, columns) {
  name <- columns[tolower(columns) == "time"]
  if (length(system$rates) > 0L && length(name) == 1L && name != "time") {
    system$definitions[[name]] <- quote(time)
  }
  system
}

with_each_code <- function(system, change) {
  parts <- c(state_parts, "definitions")
  system[parts] <- lapply(system[parts], lapply, change)
  system$events <- lapply(system$events, function(event) {
    changed <- list(change(event$trigger), lapply(event$values, change))
    replace(event, c("trigger", "values"), changed)
  })
  system
}

compared_names <- function(code) {
  orders <- c("<", "<=", ">", ">=")
  if (!is.call(code) || !any(orders %in% all.names(code))) {
    return(NULL)
  }
  parts <- as.list(code)[-1L]
  is_of_numbers <- is_call_to(code, orders) && !any(vapply(parts, is.character, NA))
  unique(c(
    if (is_of_numbers) as.character(Filter(is.name, parts)),
    unlist(lapply(Filter(is.call, parts), compared_names), use.names = FALSE)
  ))
}

defined_names <- function(system) {
  c(names(system$definitions), names(system$rates), if (length(system$rates) > 0L) "time")
}

# The left sides of states mean that only beside a `d()` that is no function of the user's.
kinds_of_formula <- function(formulas) {
  heads <- vapply(
    formulas,
    function(formula) {
      is_part <- length(formula) == 3L && is_call_to(formula[[2L]], c(names(state_parts), "when"))
      if (is_part) as.character(formula[[2L]][[1L]]) else "observation"
    },
    ""
  )
  is_named <- nzchar(names_or_blanks(formulas))
  is_derivative <- function(formula) {
    is.null(function_named(quote(d), formula_environment(formula))) || !calls_density(formula)
  }
  if (!any(vapply(formulas[heads == "d"], is_derivative, NA))) {
    heads[] <- "observation"
  }
  replace(heads, lengths(formulas) == 2L & is_named, "definition")
}

calls_density <- function(formula) {
  !is.null(or_null(density_called(formula, formula_environment(formula))))
}

refuse_formula <- function(formula, ...) {
  abort("formula", "In ", listing(substr(deparse1(formula), 1L, 200L), 1L, "`"), ", ", ..., ".")
}

system_parts <- function(formulas, kinds) {
  state_of <- function(formula) {
    left <- formula[[2L]]
    if (length(left) != 2L || !is.name(left[[2L]])) {
      refuse_formula(formula, "the left side must name one state")
    }
    as.character(left[[2L]])
  }
  states <- vapply(formulas[kinds == "d"], state_of, "", USE.NAMES = FALSE)
  if (length(states) > most_states) {
    abort("limit", "The model has ", length(states), " states, and the limit is ", most_states, ".")
  }
  system <- lapply(stats::setNames(names(state_parts), state_parts), function(kind) {
    given <- formulas[kinds == kind]
    names <- vapply(given, state_of, "", USE.NAMES = FALSE)
    for (formula in given[!names %in% states]) {
      refuse_formula(formula, "there is no such state: ", states_listed(states))
    }
    for (formula in given[duplicated(names)]) {
      refuse_formula(formula, "the state has such a formula already")
    }
    stats::setNames(lapply(given, `[[`, 3L), names)
  })
  system$definitions <- lapply(formulas[kinds == "definition"], `[[`, 2L)
  system$events <- unname(lapply(formulas[kinds == "when"], read_event, states))
  system
}

states_listed <- function(states) paste("the states are", listing(states, 12L, "`"))

read_event <- function(formula, states) {
  left <- or_null(match.call(function(trigger, at_start = FALSE) NULL, formula[[2L]]))
  values <- if (is_call_to(formula[[3L]], "list")) as.list(formula[[3L]])[-1L]
  if (is.null(left$trigger) || is.null(names(values)) || !all(names(values) %in% states)) {
    refuse_formula(
      formula,
      "an event must read `when(condition) ~ list(state = value)`, and ",
      states_listed(states)
    )
  }
  list(trigger = left$trigger, values = values, at_start = isTRUE(left$at_start))
}

# A named expression that is a plain number gives way to a parameter or a column of its name.
with_one_meaning <- function(system, model, columns) {
  parameters <- c(model$parameters, names(model$shapes))
  is_default <- vapply(system$definitions, is.numeric, NA)
  system$definitions[is_default & names(system$definitions) %in% c(parameters, columns)] <- NULL
  repeated <- names(system$definitions)[duplicated(names(system$definitions))]
  if (length(repeated) > 0L) {
    abort("formula", "`", repeated[[1L]], "` is defined twice.")
  }
  meanings <- list(
    "a state" = names(system$rates),
    "a named expression" = names(system$definitions),
    "a parameter" = parameters,
    "a column of `data`" = setdiff(columns, "time"),
    "the time" = if (length(system$rates) > 0L) "time"
  )
  used <- unlist(lapply(equation_codes(system), all.vars))
  all <- unlist(meanings)
  check_one_meaning(intersect(all[duplicated(all)], c(defined_names(system), used)), meanings)
  system
}

# The code is evaluated where the first observation was written.
check_names_known <- function(formula, known, env) {
  home <- formula_environment(formula)
  code <- as.call(c(
    quote(list),
    if (is_call_to(formula[[2L]], "when")) formula[[2L]][[2L]],
    formula[[length(formula)]]
  ))
  if (all(all.vars(code) %in% known) && (identical(home, env) || identical(home, baseenv()))) {
    return()
  }
  unknown <- doubtful_names(code, known, home)
  if (length(unknown) > 0L) {
    refuse_formula(
      formula,
      listing(unknown, quote = "`"),
      " is no state, parameter, named expression or column"
    )
  }
  check_not_logical(code, known, home)
  for (name in setdiff(all.names(code), known)) {
    if (!identical(get0(name, home), get0(name, env))) {
      refuse_formula(
        formula,
        "`",
        name,
        "` differs from what it is where the observations were written"
      )
    }
  }
}

# All that the equations of some `states` are made of, with the named expressions that they use.
equation_codes <- function(system, states = names(system$rates)) {
  of_event <- function(event) {
    values <- event$values[names(event$values) %in% states]
    if (length(values) > 0L) c(list(event$trigger), values)
  }
  codes <- c(
    unlist(lapply(system[state_parts], function(part) part[names(part) %in% states]), FALSE),
    unlist(lapply(system$events, of_event), FALSE)
  )
  unname(c(codes, system$definitions[in_order(system$definitions, variables_of(codes))]))
}

variables_of <- function(codes) unique(unlist(lapply(codes, all.vars), use.names = FALSE))

# The names of the `codes` that the `wanted` ones need, each after those that it uses.
in_order <- function(codes, wanted) {
  needs <- lapply(codes, function(code) intersect(all.vars(code), names(codes)))
  wanted <- intersect(wanted, names(codes))
  while (length(more <- setdiff(unlist(needs[wanted]), wanted)) > 0L) {
    wanted <- c(wanted, more)
  }
  ordered <- character()
  while (length(wanted) > 0L) {
    is_ready <- !vapply(needs[wanted], function(names) any(names %in% wanted), NA)
    if (!any(is_ready)) {
      refuse_circle(needs[wanted])
    }
    ordered <- c(ordered, wanted[is_ready])
    wanted <- wanted[!is_ready]
  }
  ordered
}

refuse_circle <- function(needs) {
  path <- names(needs)[[1L]]
  while (!anyDuplicated(path)) {
    path <- c(path, intersect(needs[[path[[length(path)]]]], names(needs))[[1L]])
  }
  circle <- path[match(path[[length(path)]], path):length(path)]
  abort(
    "formula",
    "These definitions form a circle: ",
    paste0("`", circle, "`", collapse = " uses "),
    "."
  )
}

# At the start a state is its initial value, which may use those of others.
initial_order <- function(system) {
  codes <- c(
    with_defaults(system$initial, lapply(system$rates, function(rate) 0)),
    system$definitions
  )
  codes[in_order(codes, names(system$rates))]
}

# `code` with each named expression in its place.
written_out <- function(code, system) {
  values <- list()
  for (name in in_order(system$definitions, all.vars(code))) {
    values[[name]] <- substituted(system$definitions[[name]], values)
    check_code_size(values[[name]])
  }
  code <- substituted(code, values)
  check_code_size(code)
  code
}

# `code` with each state as a column of the solution.
with_states <- function(code, system) {
  column <- function(state) bquote(.states(.par[.(as.double(system$uses))])[, .(state)])
  substituted(code, lapply(stats::setNames(nm = names(system$rates)), column))
}
