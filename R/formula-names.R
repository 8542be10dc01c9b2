# What each name in a density's arguments stands for, and so which parameters each depends on.

with_dependencies <- function(codes, table, model, env) {
  arguments <- list()
  parameters <- parameter_symbols(model)
  for (i in seq_along(codes)) {
    code <- codes[[i]]
    before <- codes[seq_len(i - 1L)]
    # `sd = sd` gives that name no second meaning.
    renames <- nzchar(names(before)) & vapply(before, deparse1, "") != names(before)
    meanings <- list(
      "a parameter" = parameters, "a column of `data`" = names(table),
      "an earlier argument" = names(before)[renames]
    )
    check_one_meaning(variables_in(code), meanings)
    check_not_logical(code, unlist(meanings), env)
    check_order(code, setdiff(names(codes)[-seq_len(i)], unlist(meanings)), env)
    earlier <- which(renames & (names(before) %in% all.vars(code) | reaches_any_name(code)))
    inherited <- unlist(lapply(arguments[earlier], `[[`, "uses"))
    uses <- sort(unique(c(positions_used(code, model), inherited)))
    earlier <- stats::setNames(earlier, names(before)[earlier])
    arguments[[i]] <- list(code = code, uses = as.integer(uses), earlier = earlier)
  }
  stats::setNames(arguments, names(codes))
}

# Unlike all.vars(), this leaves out the `a` of `x$a`, and the code's own local variables.
variables_in <- function(code) {
  intersect(all.vars(code), names_in_code(as.function(list(code), baseenv()))$globals)
}

reaches_any_name <- function(code) any(all.names(code) %in% c(indirect_access, "environment"))

check_one_meaning <- function(variables, meanings) {
  for (name in variables) {
    held <- names(meanings)[vapply(meanings, function(names) name %in% names, NA)]
    if (length(held) > 1L) {
      abort("formula", "`", name, "` is both ", held[[1L]], " and ", held[[2L]], ". Rename one.")
    }
  }
}

# A bioavailability `F` or a temperature `T` that was left out of `start` would count as 0 or 1.
check_not_logical <- function(code, known, env) {
  if (is.name(code)) {
    name <- as.character(code)
    if (name %in% setdiff(c("F", "T"), known) && is.logical(get(name, env))) {
      abort(
        "formula", "The formula uses `", name, "`, which is neither a parameter nor a column of ",
        "`data`. If it stands for ", get(name, env), ", write that."
      )
    }
  } else if (is.call(code) && !deparse1(code[[1L]]) %in% c("$", "with", "function")) {
    parts <- as.list(code)[-1L]
    is_flag <- !names_or_blanks(parts) %in% c("", "F", "T")
    lapply(parts[!is_flag | vapply(parts, is.call, NA)], check_not_logical, known, env)
  }
}

check_order <- function(code, later, env) {
  for (name in intersect(variables_in(code), later)) {
    if (!exists(name, env) || is.function(get(name, env))) {
      abort(
        "formula", "`", deparse1(code), "` uses `", name, "`, but an argument sees only those ",
        "before it. Write `", name, "` first."
      )
    }
  }
}

# The positions of the parameters on which the value of `code` can depend.
positions_used <- function(code, model) {
  if (reaches_any_name(code)) {
    return(seq_along(model$parameters))
  }
  variables <- all.vars(code)
  arrays <- formula_arrays(model)
  c(
    which(model$parameters %in% variables), elements_of_par(code, model$parameters),
    unlist(lapply(arrays[intersect(names(arrays), variables)], `[[`, "positions"))
  )
}

# `.par` is every parameter, but `.par[1:3]` and `.par[["ka"]]` are only those.
elements_of_par <- function(code, parameters) {
  if (!".par" %in% all.vars(code)) {
    return(integer())
  }
  every <- stats::setNames(seq_along(parameters), parameters)
  if (is.name(code)) {
    return(every)
  }
  if (identical(code[[min(2L, length(code))]], quote(.par)) &&
    all(all.names(code[-2L]) %in% c("[", "[[", "c", ":", "-", "("))) {
    picked <- if (deparse1(code[[1L]]) %in% c("[", "[[")) or_null(eval(code, list(.par = every)))
    return(if (is.null(picked) || anyNA(picked)) every else picked)
  }
  unlist(lapply(as.list(code), elements_of_par, parameters))
}

# Names that are unknown, or that only a package's function answers to, as `sigma` and `time` do.
doubtful_names <- function(code, known, scope) {
  Filter(function(name) {
    value <- get0(name, scope)
    !exists(name, scope) || is.primitive(value) ||
      is.function(value) && isNamespace(environment(value))
  }, setdiff(variables_in(code), known))
}

refuse_doubtful <- function(names, model, error) {
  abort(
    "formula", "The formula uses ", listing(names, quote = "`"), ", which is neither a parameter ",
    "nor a column of `data`. The parameters are ", listing(model$parameters, 12L, "`"),
    ".\nIt stopped with: ", conditionMessage(error), fields = list(parent = error)
  )
}

# The names by which a formula reads the parameters.
parameter_symbols <- function(model) c(".par", model$parameters, names(model$shapes))
