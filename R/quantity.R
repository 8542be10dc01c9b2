# A quantity has `units`, and either `fn`, a function of the parameters that the profiler moves, or
# the weights of a ratio, which Rust evaluates by itself. An element of a quantity that returns a
# vector also has `band`: the quantity's `name` and `size`, and the element's `index` and `label`.

ratio_quantity <- function(numerator, denominator = NULL, units = NA_character_) {
  list(numerator = numerator, denominator = denominator, units = units)
}

# The value at one point, for trait number `fit`.
quantity_value <- function(quantity, parameters, fit = 1L) {
  if (!is.null(quantity$fn)) {
    return(as.double(quantity$fn(parameters)))
  }
  weigh <- function(weights) sum(parameters * if (is.matrix(weights)) weights[, fit] else weights)
  weigh(quantity$numerator) / if (is.null(quantity$denominator)) 1 else weigh(quantity$denominator)
}

# The user's `quantity` as a named list of quantities. `names` are the parameters that formulas and
# functions see, and `builtin` holds quantities that can be asked for by name.
as_quantities <- function(quantity, names, builtin = list(), units = NULL, model = NULL) {
  requests <- if (is.character(quantity) || is.list(quantity)) as.list(quantity) else list(quantity)
  if (length(requests) == 0L) {
    abort("quantity", "`quantity` is empty.")
  }
  given <- if (is.null(names(requests))) character(length(requests)) else names(requests)
  unnamed <- is.na(given) | !nzchar(given)
  given[unnamed] <- vapply(requests[unnamed], default_label, "")
  given[unnamed & given == "quantity"] <- make.unique(given[unnamed & given == "quantity"], "")
  quantities <- lapply(requests, one_quantity, names, builtin, model)
  quantities <- label_units(stats::setNames(quantities, given), units)
  quantities <- do.call(c, unname(Map(split_elements, quantities, given, list(model))))
  if (anyDuplicated(names(quantities))) {
    repeated <- listing(unique(names(quantities)[duplicated(names(quantities))]))
    abort("quantity", "Each quantity needs its own name, but these repeat: ", repeated, ".")
  }
  quantities
}

default_label <- function(request) {
  if (is.character(request) && length(request) == 1L) {
    return(request)
  }
  if (!inherits(request, "formula")) {
    return("quantity")
  }
  expression <- request[[length(request)]]
  if (is.name(expression)) as.character(expression) else deparse1(expression)
}

one_quantity <- function(request, names, builtin, model) {
  if (is.function(request)) {
    return(function_quantity(request, list(), names, model))
  }
  if (inherits(request, "formula") && length(request) == 2L) {
    if (is.name(request[[2L]])) {
      return(named_quantity(as.character(request[[2L]]), names, builtin))
    }
    derived <- builtin[setdiff(intersect(all.vars(request), names(builtin)), names)]
    fn <- formula_function(request, c(names, names(derived)))
    return(function_quantity(fn, derived, names, model))
  }
  if (!is.character(request) || length(request) != 1L) {
    abort(
      "quantity", "A quantity must be a one-sided formula such as `~ k1 / k2`, a function of the ",
      "parameters or a parameter's name, not ", describe_value(request), "."
    )
  }
  named_quantity(request, names, builtin)
}

named_quantity <- function(name, names, builtin) {
  if (!name %in% c(names, names(builtin))) {
    refuse_names(name, c(names, names(builtin)))
  }
  if (name %in% names(builtin)) builtin[[name]] else ratio_quantity(as.double(names == name))
}

function_quantity <- function(fn, derived, names, model) {
  direct <- length(derived) == 0L && identical(names, model$parameters)
  list(fn = if (direct) fn else on_reported(fn, derived, model), units = NA_character_)
}

# Lets a function see the reported parameters, followed by the built-in quantities that it uses.
on_reported <- function(fn, derived, model) {
  varies <- function(quantity) {
    is.matrix(quantity$numerator) && any(quantity$numerator != quantity$numerator[, 1L])
  }
  if (any(vapply(derived, varies, NA))) {
    abort(
      "quantity", "With these traits, write ", listing(names(derived), quote = "`"),
      " out in the components."
    )
  }
  # The function is saved with the result, which must not then hold the data twice.
  model[c("y", "X", "effects", "pedigree")] <- NULL
  force(list(fn, derived))
  function(parameters) {
    fn(c(
      reported_parameters(model, rbind(parameters))[1L, ],
      vapply(derived, quantity_value, 0, parameters)
    ))
  }
}

label_units <- function(quantities, units) {
  if (is.null(units)) {
    return(quantities)
  }
  units <- unlist(units)
  where <- if (is.null(names(units))) names(quantities) else names(units)
  fits <- length(units) %in% c(1L, length(where)) && all(where %in% names(quantities))
  if (!is.character(units) || !fits) {
    abort(
      "argument", "`units` must be text: one label, one for each quantity, or labels named by ",
      "quantity. The quantities are ", listing(names(quantities), 12L), "."
    )
  }
  units <- rep_len(ifelse(nzchar(units), units, NA_character_), length(where))
  quantities[where] <- Map(replace, quantities[where], "units", units)
  quantities
}
