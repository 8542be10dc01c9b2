# Quantities that are written as formulas.

# A function that takes the parameters in the order of `names`, and evaluates the formula. Its
# attribute `used` has the positions that it reads.
formula_function <- function(formula, names, model) {
  used <- intersect(names, all.vars(formula))
  takes_all <- ".parameters" %in% all.vars(formula)
  arrays <- arrays_named(setdiff(all.vars(formula), names), model)
  values <- c(
    lapply(match(used, names), function(position) bquote(.parameters[[.(position)]])),
    lapply(arrays, array_code)
  )
  unpacked <- c(used, names(arrays))
  unpack <- Map(function(name, value) call("<-", as.name(name), value), unpacked, values)
  fn <- function(.parameters) NULL
  body(fn, environment(formula)) <- as.call(c(quote(`{`), unname(unpack), formula[[2L]]))
  if (!all(all.vars(formula) %in% unpacked)) {
    check_outside_names(fn, names, length(unpacked) > 0L || takes_all)
  }
  elements <- lapply(names(arrays), function(name) elements_read(formula, name, arrays[[name]]))
  positions <- c(match(used, names), unlist(elements, use.names = FALSE))
  is_known <- !takes_all && !reaches_any_name(formula)
  structure(fn, used = if (is_known) as.integer(positions[!is.na(positions)]))
}

# The positions of an array's elements that `code` reads. `G[1, 2]` is one, and `G[i, 2]` any.
elements_read <- function(code, name, array) {
  if (!is.recursive(code)) {
    return(if (identical(code, as.name(name))) array$positions)
  }
  is_literal <- is_call_to(code, c("[", "[[")) && identical(code[[2L]], as.name(name)) &&
    all(vapply(as.list(code)[-(1:2)], is.atomic, NA))
  if (!is_literal) {
    return(unlist(lapply(as.list(code), elements_read, name, array)))
  }
  code[[2L]] <- replace(array$values, TRUE, array$positions)
  tryCatch(eval(code, baseenv()), error = function(error) array$positions)
}

# The model's arrays among the `wanted` names. A name of the model's is never left to be found in
# the workspace.
arrays_named <- function(wanted, model) {
  reserved <- intersect(wanted, model$reserved)
  if (length(reserved) > 0L) {
    abort(
      "quantity", "The quantity uses ", listing(reserved, quote = "`"), ", which the model does ",
      "not estimate as a parameter: it is aliased, a reference level, random or given by a ",
      "submodel. The parameters are ", listing(model$parameters, 12L, quote = "`"), "."
    )
  }
  arrays <- if (length(wanted) > 0L) parameter_arrays(model)
  arrays[intersect(wanted, names(arrays))]
}

array_code <- function(array) {
  free <- which(!is.na(array$positions))
  bquote(`[<-`(.(array$values), .(free), .parameters[.(array$positions[free])]))
}

# A formula may use the user's variables, but an unknown name is most likely a misspelt parameter.
check_outside_names <- function(fn, names, uses_parameters) {
  outside <- intersect(names_in_code(fn)$globals, all.vars(body(fn)))
  unknown <- Filter(function(name) !uses_parameters || !exists(name, environment(fn)), outside)
  if (length(unknown) > 0L) {
    refuse_names(unknown, names)
  }
  check_indexed_names(body(fn), outside, names)
  # So is the name of a function, such as `sigma` or `beta`, if the formula then fails.
  functions <- Filter(function(name) is.function(get(name, environment(fn))), outside)
  if (length(functions) > 0L) {
    trial <- try(suppressWarnings(fn(rep(0.5, length(names)))), silent = TRUE)
    if (inherits(trial, "try-error")) refuse_names(functions, names)
  }
}

# c(b = c(0, 0)) and a matrix in a linear model give the names `b1` and `b2`, and leave no sign that
# they were a vector. `b[2]` may then mean either the parameter or the user's variable.
check_indexed_names <- function(code, outside, names) {
  if (!is.call(code)) {
    return()
  }
  indexes <- length(code) == 3L && is.name(code[[1L]]) && as.character(code[[1L]]) %in% c("[", "[[")
  if (indexes && is.name(code[[2L]]) && is.numeric(code[[3L]])) {
    vector <- as.character(code[[2L]])
    element <- paste0(vector, code[[3L]])
    if (vector %in% outside && element %in% names) {
      abort(
        "quantity", "The quantity uses `", deparse1(code), "`, which would come from the ",
        "workspace. Write `", element, "` for the parameter, or give the variable another name."
      )
    }
  }
  lapply(as.list(code), check_indexed_names, outside, names)
}

refuse_names <- function(unknown, known) {
  abort(
    "quantity", "The quantity uses ", listing(unknown, quote = "`"),
    ", which the model does not have. It has ", listing(unique(known), 12L, quote = "`"), "."
  )
}

# The values that a fit prints beside its parameters, as quantities.
derived_quantities <- function(model) {
  derived <- model[["derived"]]
  lapply(derived[setdiff(names(derived), model$parameters)], function(code) {
    formula <- one_sided(code, baseenv())
    function_quantity(formula_function(formula, visible_parameters(model), model), list())
  })
}

visible_parameters <- function(model) names(reported_point(model, model$start))
