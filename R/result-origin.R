# What a model remembers of the call that made it, for the methods of stats.
#
# formula  the formula as a call, or a list of them; absent if there was none
# omitted  the rows dropped, as na.omit() or na.exclude() marks them; absent if that is not known
# frame    the model frame; absent if there was none
# inputs   the columns that the formula transforms, in all rows of the data. Its attribute `scope`
#          has copies of the formula's functions, and of the variables named by `constants`

with_origin <- function(model, object) {
  formula <- or_null(stats::formula(object))
  if (!is.null(model[["formula"]]) || !inherits(formula, "formula")) {
    return(model)
  }
  model$formula <- bare_formula(formula)
  # These two drop rows by their own means.
  if (!inherits(object, c("drc", "rma"))) {
    frames <- if (isS4(object)) list(attr(object, "frame")) else object[c("frame", "model")]
    marks <- c(list(stats::na.action(object)), lapply(frames, attr, "na.action"), list(integer()))
    model$omitted <- Find(Negate(is.null), marks)
  }
  model
}

# An environment would bring the workspace into a saved result.
bare_formula <- function(object) {
  if (inherits(object, "formula")) {
    as.call(as.list(unclass(object)))
  } else if (is_formula_list(object)) {
    lapply(object, bare_formula)
  }
}

bare_frame <- function(frame) {
  terms <- attr(frame, "terms")
  if (!is.null(terms)) environment(terms) <- baseenv()
  attributes(frame) <- list(
    names = names(frame), class = "data.frame", row.names = .row_names_info(frame, 0L),
    terms = terms, na.action = attr(frame, "na.action")
  )
  frame
}

# The model frame of the `rows` used, or NULL. A fit's records bring it whole.
frame_of_records <- function(records, rows) {
  if (is.null(records[["variables"]])) {
    return(records[["frame"]])
  }
  size <- nrow(records$y)
  columns <- c(records$variables, list(`(weights)` = records$weights))
  columns <- Filter(function(values) NROW(values) == size, columns)
  frame <- columns_as_frame(columns, size, records$names)
  if (length(rows) == size) {
    return(frame)
  }
  used <- frame[rows, , drop = FALSE]
  # Adjusted means need these to undo scale().
  for (name in names(Filter(is.matrix, frame))) {
    for (key in scaling_keys) attr(used[[name]], key) <- attr(frame[[name]], key)
  }
  used
}

scaling_keys <- c(center = "scaled:center", scale = "scaled:scale")

# The chosen `records` that are not among the `rows` used, as `options(na.action)` would mark them.
omitted_records <- function(records, rows) {
  chosen <- if (is.null(records$chosen)) seq_len(nrow(records$y)) else which(records$chosen)
  if (length(rows) == length(chosen)) {
    return(integer())
  }
  omitted <- which(!chosen %in% rows)
  names(omitted) <- if (is.null(records$names)) chosen[omitted] else records$names[chosen[omitted]]
  action <- getOption("na.action")
  pads <- identical(action, "na.exclude") || identical(action, stats::na.exclude)
  structure(omitted, class = if (pads) "exclude" else "omit")
}

# `values` for the rows that were fitted, with NA in those that `na.exclude` dropped.
padded <- function(values, model) {
  omitted <- model[["omitted"]]
  if (!inherits(omitted, "exclude")) {
    return(values)
  }
  if (is.list(values) && !is.data.frame(values)) {
    return(lapply(values, padded, model))
  }
  if (!is.data.frame(values)) {
    return(stats::naresid(omitted, values))
  }
  rows <- stats::naresid(omitted, stats::setNames(seq_len(nrow(values)), rownames(values)))
  is_named <- (inherits(model, "mixed_model") || has_regression(model)) &&
    anyDuplicated(names(rows)) == 0L
  `rownames<-`(values[rows, , drop = FALSE], if (is_named) names(rows))
}

# The model's `inputs`, or NULL if its `formulas` only name columns. `kernels` may stand around a
# grouping, and transform nothing.
transformed_inputs <- function(formulas, data, env, size, kernels = character()) {
  operators <- c(
    "+", "-", "*", ":", "/", "^", "(", "|", "||", kernels, names(structure_options), axis_laws
  )
  sides <- lapply(formulas, function(formula) formula[[length(formula)]])
  calls <- Filter(is.call, unlist(lapply(sides, operands_of, operators)))
  variables <- setdiff(all_variables(formulas), ".")
  scope <- list2env(as_columns(as.list(data)[intersect(variables, names(data))]), parent = env)
  by_row <- row_variables(variables, size, scope)
  constants <- setdiff(variables, by_row)
  if (length(calls) + length(constants) == 0L) {
    return(NULL)
  }
  structure(
    mget(by_row[by_row %in% all_variables(calls)], scope, inherits = TRUE), class = "data.frame",
    row.names = if (is.data.frame(data)) attr(data, "row.names") else seq_len(size),
    constants = constants,
    scope = snapshot_scope(c(calls, lapply(constants, as.name)), by_row, scope)
  )
}

# The same for a fit that keeps only its model frame. They must still give that frame, since the
# data and the workspace may have changed after the fit.
inputs_of_fit <- function(object, frame = stats::model.frame(object)) {
  formula <- stats::formula(object)
  env <- formula_environment(formula)
  variables <- as.list(attr(attr(frame, "terms"), "variables"))[-1L]
  names(variables) <- names(frame)[seq_along(variables)]
  variables[["(offset)"]] <- offset_argument(object, frame)
  calls <- Filter(is.call, variables[-1L])
  is_number <- function(name) is_single_number(get0(name, env))
  if (length(calls) == 0L && !any(vapply(all.vars(variables[[1L]]), is_number, NA))) {
    return(NULL)
  }
  formulas <- c(list(formula), lapply(unname(calls), function(code) call("~", code)))
  read_from <- function(data, size) {
    inputs <- transformed_inputs(formulas, data, env, size)
    for (name in names(calls)) stopifnot(gives_fitted_values(calls[[name]], name, frame, inputs))
    inputs
  }
  data <- or_null(eval(stats::getCall(object)$data, env))
  found <- or_null(read_from(data, NROW(eval(formula[[2L]], data, env))))
  if (is.null(found)) or_null(read_from(frame, nrow(frame))) else found
}

# Whether `code`, run on the inputs and their copies, gives the column `name` of the model frame.
gives_fitted_values <- function(code, name, frame, inputs, allowed = unchanged[["rounding"]]) {
  rows <- match(rownames(frame), rownames(inputs))
  now <- or_null(list(on_rows(eval(code, inputs, attr(inputs, "scope")), rows, nrow(inputs))))
  change_in(now, frame[name], seq_along(rows)) <= allowed
}

# A fit's argument `offset` as a term of its formula, or NULL.
offset_argument <- function(object, frame) {
  code <- if (!is.null(frame[["(offset)"]])) stats::getCall(object)[["offset"]]
  if (is.language(code)) call("offset", code)
}
