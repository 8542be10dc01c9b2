# Turns the arguments of the densities into the statements of one function of `.parameters`. The
# profiler calls that tens of thousands of times, so all that can be decided is decided here.

# `statements` assign all that depends on the parameters. For each formula, `values` has the code of
# every argument: a name so assigned, or its constant value.
compile_arguments <- function(outputs, scopes, model) {
  program <- list2env(list(model = model, statements = list(), calls = utils::hashtab()))
  compile <- function(output, scope) {
    steps <- list()
    for (i in seq_along(output$arguments)) {
      argument <- output$arguments[[i]]
      inputs <- stats::setNames(steps[argument$earlier], names(argument$earlier))
      steps[[i]] <- argument_step(program, argument$code, inputs, scope, argument_check(output, i))
    }
    stats::setNames(lapply(steps, `[[`, "value"), names(output$arguments))
  }
  values <- Map(compile, outputs, scopes)
  list(statements = program$statements, values = values)
}

compiled_function <- function(compiled, result) {
  code <- as.call(c(quote(`{`), compiled$statements, result))
  as.function(c(blank_formals(".parameters"), code), topenv())
}

# A function of the parameters that gives, for each formula, the list of its arguments.
arguments_function <- function(outputs, scopes, model) {
  compiled <- compile_arguments(outputs, scopes, model)
  as_list <- function(codes) as.call(c(quote(list), codes))
  compiled_function(compiled, as_list(lapply(compiled$values, as_list)))
}

# A step has the code of its `value`, and the positions of the parameters that it `uses`.
add_step <- function(program, code, uses) {
  if (length(uses) == 0L) {
    return(list(value = enquote(eval(code, list(.parameters = program$model$start))), uses = uses))
  }
  name <- as.name(paste0(".value", length(program$statements)))
  program$statements <- c(program$statements, call("<-", name, code))
  list(value = name, uses = uses)
}

# Functions that cost little, and evaluate all their arguments where they are written.
arithmetic <- c(
  "(", "+", "-", "*", "/", "^", "[", "[[", "$", ":", "c", "exp", "expm1", "log", "log1p", "log2",
  "log10", "sqrt", "abs", "pmax", "pmin"
)

# Any other call may be costly, and becomes a step of its own. So `amounts(ka, ke)[, 2] / V` is not
# solved again for another `V`, nor for a second formula that takes `amounts(ka, ke)[, 3]`.
argument_step <- function(program, code, inputs, scope, check) {
  position <- if (is.name(code)) match(as.character(code), program$model$parameters)
  if (isTRUE(position > 0L)) {
    return(add_step(program, bquote(.parameters[[.(position)]]), position))
  }
  as_input <- function(code) {
    step <- call_step(program, code, inputs, scope)
    name <- paste0(".call", length(inputs))
    inputs[[name]] <<- step
    as.name(name)
  }
  without_calls <- function(code) {
    if (!is_arithmetic(code[[1L]], scope)) {
      return(as_input(code))
    }
    inner <- which(vapply(as.list(code), is.call, NA))
    # A data.table evaluates its subscripts among its own columns, so they stay in place.
    subscripts <- if (identical(code[[1L]], quote(`[`))) inner[inner > 2L]
    inner <- setdiff(inner, subscripts)
    code <- replace(code, inner, lapply(as.list(code)[inner], without_calls))
    kept <- as.expression(as.list(code)[subscripts])
    if (all(all.names(kept) %in% c(arithmetic, all.vars(kept)))) code else as_input(code)
  }
  if (is.call(code)) code <- without_calls(code)
  step <- step_function(code, inputs, scope, program$model)
  add_step(program, as.call(list(check, as.call(c(step$fn, step$arguments)))), step$uses)
}

is_arithmetic <- function(head, scope) {
  is.name(head) && as.character(head) %in% arithmetic &&
    identical(function_named(head, scope), function_named(head, baseenv()))
}

call_step <- function(program, code, inputs, scope) {
  step <- step_function(code, inputs, scope, program$model)
  seen <- if (reaches_any_name(code)) scope else lapply(unique(all.names(code)), value_in, scope)
  key <- list(code, step$arguments, seen)
  if (is.null(program$calls[[key]])) {
    # The base of a Jacobian must outlast a change to each parameter in turn.
    fn <- memoised(step$fn, step$uses, length(program$model$parameters) + 1L)
    program$calls[[key]] <- add_step(program, as.call(c(fn, step$arguments)), step$uses)
  }
  program$calls[[key]]
}

# `code` as a function in its `scope`, with the `arguments` that it is to be called with.
step_function <- function(code, inputs, scope, model) {
  inputs <- inputs[names(inputs) %in% all.vars(code) | reaches_any_name(code)]
  body <- as.call(c(quote(`{`), unpacking(code, model), list(code)))
  list(
    fn = as.function(c(blank_formals(c(".parameters", names(inputs))), body), scope),
    arguments = c(quote(.parameters), unname(lapply(inputs, `[[`, "value"))),
    uses = unique(c(positions_used(code, model), unlist(lapply(inputs, `[[`, "uses"))))
  )
}

# Statements that give `code` the parameters that it names.
unpacking <- function(code, model) {
  positions <- stats::setNames(seq_along(model$parameters), model$parameters)
  arrays <- formula_arrays(model)
  arrays <- arrays[setdiff(names(arrays), model$parameters)]
  named <- function(all) if (reaches_any_name(code)) all else all[names(all) %in% all.vars(code)]
  values <- c(
    lapply(named(positions), function(position) bquote(.parameters[[.(position)]])),
    lapply(named(arrays), array_code), named(list(.par = quote(.parameters)))
  )
  unname(Map(function(name, value) call("<-", as.name(name), value), names(values), values))
}

# R would recycle an argument of the wrong length in silence. Only the user knows what their own
# density takes, beyond the arguments that were found to go with the rows.
argument_check <- function(output, index) {
  if (!output$elementwise || is.na(output$standard) && !varies(output)[[index]]) {
    return(identity)
  }
  row_check(NROW(output$y), names(output$arguments)[[index]], output$label)
}

row_check <- function(size, name, label) {
  force(size)
  force(name)
  function(value) {
    if (is.object(value) || !is.numeric(value)) value <- as_numbers(value)
    if (is.numeric(value) && (length(value) == size || length(value) == 1L)) {
      return(value)
    }
    abort(
      "value", "In the formula for `", label, "`, `", name, "` must be one number or one for each ",
      "of the ", size, " rows, not ", describe_value(value), "."
    )
  }
}

# Such as NA from a solver that failed, or a product of sparse matrices.
as_numbers <- function(value) {
  if (inherits(value, "Matrix") || is.data.frame(value)) value <- as.matrix(value)
  if (is.numeric(value) || is.logical(value)) as.double(value) else value
}
