# Turns the arguments of the densities into the statements of one function of `.parameters`. The
# profiler calls that tens of thousands of times, so all that can be decided is decided here.

# `statements` assign the arguments that depend on the parameters. For each formula, `values` has
# the code of every argument: the name so assigned, or its constant value.
compile_arguments <- function(outputs, scopes, model) {
  statements <- list()
  compile <- function(output, scope) {
    values <- list()
    for (i in seq_along(output$arguments)) {
      argument <- output$arguments[[i]]
      check <- argument_check(output, i)
      inputs <- stats::setNames(values[argument$earlier], names(argument$earlier))
      code <- argument_code(argument, inputs, check, scope, model)
      if (length(argument$uses) == 0L) {
        values[[i]] <- enquote(eval(code, list(.parameters = model$start)))
      } else {
        values[[i]] <- as.name(paste0(".value", length(statements)))
        statements[[length(statements) + 1L]] <<- call("<-", values[[i]], code)
      }
    }
    stats::setNames(values, names(output$arguments))
  }
  values <- Map(compile, outputs, scopes)
  list(statements = statements, values = values)
}

compiled_function <- function(compiled, result) {
  code <- as.call(c(quote(`{`), compiled$statements, result))
  as.function(c(blank_formals(".parameters"), code), topenv())
}

# A function of the parameters that gives the list of one formula's arguments.
arguments_function <- function(output, scope, model) {
  compiled <- compile_arguments(list(output), list(scope), model)
  compiled_function(compiled, as.call(c(quote(list), compiled$values[[1L]])))
}

argument_code <- function(argument, inputs, check, scope, model) {
  position <- if (is.name(argument$code)) match(as.character(argument$code), model$parameters)
  if (isTRUE(position > 0L)) {
    return(bquote(.parameters[[.(position)]]))
  }
  code <- as.call(c(quote(`{`), unpacking(argument$code, model), list(argument$code)))
  fn <- as.function(c(blank_formals(c(".parameters", names(inputs))), code), scope)
  # The base of a Jacobian must outlast a change to each parameter in turn.
  fn <- memoised(fn, argument$uses, check, length(model$parameters) + 1L)
  as.call(c(fn, quote(.parameters), unname(inputs)))
}

# Statements that give `code` the parameters that it names.
unpacking <- function(code, model) {
  positions <- stats::setNames(seq_along(model$parameters), model$parameters)
  arrays <- parameter_arrays(model)
  arrays <- arrays[setdiff(names(arrays), model$parameters)]
  named <- function(all) if (reaches_any_name(code)) all else all[names(all) %in% all.vars(code)]
  values <- c(
    lapply(named(positions), function(position) bquote(.parameters[[.(position)]])),
    lapply(named(arrays), array_code), named(list(.par = quote(.parameters)))
  )
  unname(Map(function(name, value) call("<-", as.name(name), value), names(values), values))
}

# `fn`, which is not called again for any of the last `capacity` values of the parameters that it
# `uses`. Two tables take turns, so that old values go without an account of their order.
memoised <- function(fn, uses, check, capacity) {
  force(fn)
  force(uses)
  force(check)
  force(capacity)
  recent <- utils::hashtab()
  older <- utils::hashtab()
  count <- 0L
  function(parameters, ...) {
    key <- parameters[uses]
    value <- gethash(recent, key)
    if (is.null(value)) {
      value <- gethash(older, key)
      if (is.null(value)) value <- check(fn(parameters, ...))
      if (count == capacity) {
        older <<- recent
        recent <<- hashtab()
        count <<- 0L
      }
      sethash(recent, key, value)
      count <<- count + 1L
    }
    value
  }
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
