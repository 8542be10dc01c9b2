# A quantity is plain data, with `units` and one of these `kind`s:
#
# "ratio"       the weights `numerator` and `denominator`, which Rust evaluates by itself
# "covariance"  weights of a mixed model's (co)variances; see covariance_quantity()
# "cullis"      Cullis's heritability of the term numbered `effect`
# "observed"    a latent trait's share that is no ratio; see R/mixed-latent-scales.R
# "function"    the user's `user$fn`, of the reported parameters followed by the built-in quantities
#               listed in `derived`; it may call on `solved` values (R/system-quantities.R)
#
# An element of a quantity that returns a vector also has `band`: the quantity's `name` and `size`,
# and the element's `index` and `label`.

ratio_quantity <- function(numerator, denominator = NULL, units = NA_character_) {
  list(kind = "ratio", numerator = numerator, denominator = denominator, units = units)
}

# The user's `quantity` as a named list of quantities. `names` are the parameters that formulas and
# functions see, and `builtin` holds quantities that can be asked for by name.
as_quantities <- function(quantity, names, builtin = list(), units = NULL, model = NULL) {
  requests <- if (is.character(quantity) || is.list(quantity)) as.list(quantity) else list(quantity)
  if (length(requests) == 0L) {
    abort("quantity", "`quantity` is empty.")
  }
  lapply(requests, check_code_size)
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
  if (is_of_system(request, model)) {
    return(system_quantity(request, names, builtin, model))
  }
  if (is.function(request)) {
    return(function_quantity(request, list()))
  }
  if (is.character(request) && length(request) == 1L) {
    return(named_quantity(request, names, builtin, model))
  }
  if (!inherits(request, "formula") || length(request) != 2L) {
    abort(
      "quantity", "A quantity must be a one-sided formula such as `~ k1 / k2`, a function of the ",
      "parameters or a parameter's name, not ", describe_value(request), "."
    )
  }
  if (is.name(request[[2L]])) {
    return(named_quantity(as.character(request[[2L]]), names, builtin, model))
  }
  derived <- builtin[setdiff(intersect(all.vars(request), names(builtin)), names)]
  function_quantity(formula_function(request, c(names, names(derived)), model), derived)
}

named_quantity <- function(name, names, builtin, model) {
  if (name %in% names(builtin)) {
    return(builtin[[name]])
  }
  if (name %in% names) {
    return(ratio_quantity(as.double(names == name)))
  }
  code <- if (length(arrays_named(name, model)) > 0L) as.name(name) else combination_in(name, names)
  if (is.null(code)) refuse_names(name, c(names, names(builtin)))
  formula <- stats::as.formula(call("~", code), baseenv())
  function_quantity(formula_function(formula, names, model), list())
}

function_quantity <- function(fn, derived) {
  varies <- function(quantity) {
    is.matrix(quantity$numerator) && any(quantity$numerator != quantity$numerator[, 1L])
  }
  if (any(vapply(derived, varies, NA))) {
    abort(
      "quantity", "With these traits, write ", listing(names(derived), quote = "`"),
      " out in the components."
    )
  }
  list(kind = "function", user = list(fn = fn), derived = derived, units = NA_character_)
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

# The model that a user's `quantity` needs, and the quantities that it means.
quantities_for <- function(model, quantity, units) UseMethod("quantities_for")

#' @export
quantities_for.function_model <- function(model, quantity, units) {
  quantities <- as_quantities(quantity, model$parameters, derived_quantities(model), units, model)
  list(model = model, quantities = quantities)
}

asked_quantities <- function(model, quantity, builtin, units) {
  quantity <- spelt_out(quantity, model, names(builtin))
  quantities <- as_quantities(quantity, extended_names(model), builtin, units, model)
  list(model = model, quantities = quantities)
}
