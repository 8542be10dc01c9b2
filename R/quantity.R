# A quantity has `units`, and either `fn`, a function of the parameters that the profiler moves, or
# the weights of a ratio, which Rust evaluates by itself. An element of a quantity that returns a
# vector also has `band`: the quantity's `name` and `size`, and the element's `index` and `label`.

most_terms <- 10000L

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
    repeated <- unique(names(quantities)[duplicated(names(quantities))])
    abort(
      "quantity", "Each quantity needs its own name, but these repeat: ", listing(repeated), "."
    )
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
    return(function_quantity(
      formula_function(request, c(names, names(derived))), derived, names, model
    ))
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

# A function that takes the parameters in the order of `names`, and evaluates the formula.
formula_function <- function(formula, names) {
  used <- intersect(names, all.vars(formula))
  unpack <- lapply(used, function(name) {
    bquote(.(as.name(name)) <- .parameters[[.(match(name, names))]])
  })
  fn <- function(.parameters) NULL
  body(fn, environment(formula)) <- as.call(c(quote(`{`), unpack, formula[[2L]]))
  if (!all(all.vars(formula) %in% used)) {
    check_outside_names(fn, names, length(used) > 0L)
  }
  fn
}

# A formula may use the user's variables, but an unknown name is most likely a misspelt parameter.
check_outside_names <- function(fn, names, uses_parameters) {
  outside <- codetools::findGlobals(fn, merge = FALSE)$variables
  unknown <- Filter(function(name) !uses_parameters || !exists(name, environment(fn)), outside)
  if (length(unknown) > 0L) {
    refuse_names(unknown, names)
  }
  # So is the name of a function, such as `sigma` or `beta`, if the formula then fails.
  functions <- Filter(function(name) is.function(get(name, environment(fn))), outside)
  if (length(functions) > 0L) {
    trial <- try(suppressWarnings(fn(rep(0.5, length(names)))), silent = TRUE)
    if (inherits(trial, "try-error")) refuse_names(functions, names)
  }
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

refuse_names <- function(unknown, known) {
  abort(
    "quantity", "The quantity uses ", listing(unknown, quote = "`"),
    ", which the model does not have. ", "It has ", listing(unique(known), 12L, quote = "`"), "."
  )
}

label_units <- function(quantities, units) {
  if (is.null(units)) {
    return(quantities)
  }
  units <- unlist(units)
  where <- if (is.null(names(units))) names(quantities) else names(units)
  if (
    !is.character(units) ||
      !length(units) %in% c(1L, length(where)) ||
      !all(where %in% names(quantities))
  ) {
    abort(
      "argument", "`units` must be text: one label, one for each quantity, or labels named by ",
      "quantity. The quantities are ", listing(names(quantities), 12L), "."
    )
  }
  units <- rep_len(ifelse(nzchar(units), units, NA_character_), length(where))
  quantities[where] <- Map(
    function(quantity, unit) replace(quantity, "units", unit), quantities[where], units
  )
  quantities
}

# One quantity for each element of the value.
split_elements <- function(quantity, name, model) {
  value <- if (is.null(quantity$fn)) 0 else trial_value(quantity$fn, name, model)
  if (length(value) == 1L) {
    return(stats::setNames(list(quantity), name))
  }
  labels <- names(value)
  if (is.null(labels) || anyDuplicated(labels) || !all(nzchar(labels))) {
    labels <- as.character(seq_along(value))
  }
  elements <- lapply(seq_along(value), function(index) {
    band <- list(name = name, index = index, label = labels[[index]], size = length(value))
    list(fn = element_of(quantity$fn, index), units = quantity$units, band = band)
  })
  stats::setNames(elements, paste0(name, "[", labels, "]"))
}

element_of <- function(whole, index) {
  force(list(whole, index))
  function(parameters) whole(parameters)[[index]]
}

trial_value <- function(fn, name, model) {
  point <- model[["start"]]
  if (is.null(point)) {
    point <- pmin(pmax(0.5, model$lower), model$upper)
  }
  value <- withCallingHandlers(
    fn(stats::setNames(point, model$parameters)),
    subscriptOutOfBoundsError = function(error) {
      if (is.character(error$index)) refuse_names(error$index, model$parameters)
    }
  )
  if (
    !(is.numeric(value) || is.logical(value)) || length(value) == 0L || length(value) > most_terms
  ) {
    abort(
      "quantity", "The quantity ", listing(name), " must return from 1 to ", most_terms,
      " numbers, not ", describe_value(value), "."
    )
  }
  value
}
