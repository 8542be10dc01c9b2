# Quantities that are written as formulas.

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
  outside <- intersect(globals_in(fn), all.vars(body(fn)))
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

refuse_names <- function(unknown, known) {
  abort(
    "quantity", "The quantity uses ", listing(unknown, quote = "`"),
    ", which the model does not have. It has ", listing(unique(known), 12L, quote = "`"), "."
  )
}
