# Predictions for records that were not fitted. `new` has their `data`, whether to `allow` new
# levels, the model's `inputs` and `frame`, and the `env` in which the formula finds the rest.

# NULL for the fitted records.
new_records <- function(newdata, allow, model) {
  check_flag(allow, "allow.new.levels")
  if (!is.null(newdata)) {
    list(
      data = records_table(newdata), env = records_scope(model), allow = allow,
      inputs = model[["inputs"]], frame = model[["frame"]]
    )
  }
}

# Without copies, only the functions of attached packages are found.
records_scope <- function(model) {
  scope <- attr(model[["inputs"]], "scope")
  if (is.null(scope)) parent.env(globalenv()) else scope
}

check_has_columns <- function(names, new) {
  absent <- setdiff(names, names(new$data))
  if (length(absent) > 0L) abort("formula", "`newdata` needs the column `", absent[[1L]], "`.")
}

# `effects` are from chosen_effects().
predict_records <- function(x, trait, new, effects, coefficients = coefficients_of(x, trait)) {
  means <- Map(function(coefficients, column) {
    fixed <- new_fixed(x$model, column, new)
    replace(linear_predictor(fixed$X, coefficients) + fixed$offset, fixed$gaps, NA)
  }, coefficients, pick_traits(x, trait)$columns)
  by_trait(with_random_effects(means, x, trait, effects), rownames(new$data))
}

# What new_design() gives for one trait, with the fractions of any genetic groups.
new_fixed <- function(model, column, new) {
  fixed <- new_design(model$fixed[[if (model$joint) column else 1L]]$recipe, new)
  if (!is.null(model$pedigree$groups)) {
    individuals <- new_levels(model$effects[[1L]], model, new)[, 1L]
    fixed$X <- cbind(fixed$X, fractions_at(model$pedigree, individuals))
  }
  fixed
}

# The design `X` that a recipe gives for new records, with their `offset` and `gaps`.
new_design <- function(recipe, new) {
  if (is.null(recipe)) {
    abort(
      "argument", "`newdata` needs a model whose formula gives all its columns and its offset, ",
      "fitted by this version."
    )
  }
  terms <- `environment<-`(recipe$terms, new$env)
  text <- intersect(names(Filter(is.character, new$data)), all.vars(terms))
  new$data[text] <- lapply(new$data[text], clean_text)
  codes <- as.list(attr(terms, "predvars"))[-1L]
  codes <- Map(in_new_records, codes, list(new), frame_names(recipe))
  attr(terms, "predvars") <- as.call(c(quote(list), codes))
  frame <- evaluate_term(stats::model.frame(terms, new$data, na.action = stats::na.pass))
  variables <- Map(as_fitted, frame, names(frame), list(recipe$factors))
  offset <- stats::model.offset(frame)
  size <- nrow(new$data)
  list(
    X = recipe_design(recipe, variables, size), offset = if (is.null(offset)) 0 else offset,
    gaps = Reduce(`|`, lapply(frame, Negate(stats::complete.cases)), logical(size))
  )
}

# A recipe has `names` for its columns if the fit's are not those of model.matrix().
recipe_design <- function(recipe, variables, size) {
  design <- sparse_design(recipe$terms, variables, size)$X
  if (is.null(recipe[["names"]])) design else `colnames<-`(design, recipe$names)
}

# A variable of the formula, or if it is a call its values in the new records. `name` is its column
# of the model frame.
in_new_records <- function(code, new, name = deparse1(code)) {
  if (is.name(code)) check_has_columns(as.character(code), new)
  if (!is.call(code)) {
    return(code)
  }
  if (is.null(new$inputs)) {
    return(checked_by_row(code, new))
  }
  columns <- as.list(new$inputs)[intersect(all.vars(code), names(new$inputs))]
  check_has_columns(names(columns), new)
  check_variable_kept(code, name, new)
  if (length(columns) == 0L || nrow(new$data) == 0L) {
    return(code)
  }
  fitted <- rows_of_records(columns, attr(new$inputs, "row.names"), new$env)
  at <- at_new_rows(list(code), fitted, new$data, as_columns(new$data))
  on_rows(evaluate_term(eval(at$codes[[1L]], at$scope)), at$rows, at$size)
}

# The model frame has the values that the copies must still give.
check_variable_kept <- function(code, name, new) {
  is_stored <- name %in% names(new$frame) && all(rownames(new$frame) %in% rownames(new$inputs))
  if (is_stored && !gives_fitted_values(code, name, new$frame, new$inputs, relative_tolerance)) {
    refuse_changed(paste(listing(name, 1L, "`"), "no longer gives the values that were fitted"))
  }
}

rows_of_records <- function(columns, names, env) {
  list(
    columns = columns, size = length(names), names = names, observed = seq_along(names),
    scope = list2env(columns, parent = env), points = list(list())
  )
}

# Without the fitted columns, code can be used only if it takes nothing from the workspace, and if
# other rows do not change its values.
checked_by_row <- function(code, new) {
  check_self_contained(code, new)
  if (nrow(new$data) == 0L) {
    return(code)
  }
  columns <- as_columns(new$data[intersect(all.vars(code), names(new$data))])
  size <- nrow(new$data)
  alone <- evaluate_term(eval(code, columns, new$env))
  around <- lapply(columns, function(values) {
    values <- on_rows(values, c(1L, seq_len(size), size), size)
    if (is.numeric(values) && is.null(dim(values))) {
      values[c(1L, size + 2L)] <- c(-2, 3) * max(abs(values), 1, na.rm = TRUE)
    } else if (is.character(values)) {
      values[[1L]] <- ""
    } else if (is.factor(values)) {
      values <- factor(values, union("", levels(values)))
    }
    values
  })
  now <- or_null(list(eval(code, around, new$env)))
  if (change_in(now, list(alone), c(Inf, seq_len(size), Inf)) > unchanged[["rounding"]]) {
    abort(
      "stale_fit", listing(deparse1(code), 1L, "`"), " depends on all the rows that were fitted, ",
      "which this result does not hold. Fit and profile it again, with its data at hand."
    )
  }
  code
}

check_self_contained <- function(code, new) {
  variables <- all.vars(code)
  # A name such as `pi` or `T` may be R's own, unless the code has no other.
  if (length(variables) > 1L) variables <- setdiff(variables, base_constants)
  functions <- setdiff(all.names(code), all.vars(code))
  is_found <- vapply(functions, exists, NA, new$env) | "::" %in% functions
  lacking <- c(setdiff(variables, names(new$data)), functions[!is_found])
  if (length(lacking) > 0L) {
    abort(
      "stale_fit", listing(deparse1(code), 1L, "`"), " needs `", lacking[[1L]], "`, which is not ",
      "in `newdata`. The result has no copy, as the fit's data or workspace had changed when it ",
      "was profiled, or an earlier version saved it. Give that column, or fit and profile it again."
    )
  }
}

base_constants <- c("pi", "T", "F")

# A grouping whose calls are replaced by their values.
new_grouping <- function(label, new) {
  if (!is_call_to(label, ":")) {
    return(in_new_records(label, new))
  }
  as.call(c(label[[1L]], lapply(as.list(label)[-1L], new_grouping, new)))
}

# A variable with the levels and contrasts that it had in the fit.
as_fitted <- function(values, name, factors) {
  fitted <- factors[[name]]
  if (is.null(fitted)) {
    if (is_text(values)) {
      abort("covariate", "`", name, "` was fitted as numbers, but is text in `newdata`.")
    }
    return(without_integer64(values))
  }
  values <- as.character(values)
  unknown <- setdiff(values, c(levels(fitted), NA))
  if (length(unknown) > 0L) {
    abort(
      "covariate", "`", name, "` has levels in `newdata` that were not fitted: ", listing(unknown),
      "."
    )
  }
  `attributes<-`(match(values, levels(fitted)), attributes(unname(fitted)))
}

new_effect_at <- function(effect, model, new) {
  designs <- lapply(effect$recipes, new_design, new)
  level <- new_levels(effect, model, new)
  level[Reduce(`|`, lapply(designs, `[[`, "gaps"), FALSE), ] <- NA
  list(level = level, design = do.call(cbind, lapply(designs, `[[`, "X")))
}

new_ids <- function(label, effect, new) {
  if (is.null(label)) {
    rownames(new$data)
  } else if (effect$kind == "field") {
    check_has_columns(setdiff(all.vars(label), attr(new$inputs, "constants")), new)
    position_ids(read_field(label, new$data, new$env))
  } else {
    group_labels(new_grouping(label, new), new$data, new$env)
  }
}

# Records by members.
new_levels <- function(effect, model, new) {
  known <- effect_members(effect, model)
  levels <- lapply(effect$members, function(member) {
    ids <- new_ids(member$label, effect, new)
    if (member$optional && is.null(member$parent)) {
      ids <- known_parents(replace(ids, ids %in% model$pedigree$groups$codes, NA), known$id)
    }
    level <- known$row[match(ids, known$id)]
    absent <- is.na(level) & (!is.na(ids) | !member$optional)
    if (any(absent) && !new$allow) {
      abort(
        "id", "`", effect$name, "` has no level ", listing(unique(ids[absent])),
        ". Set `allow.new.levels = TRUE` to give these the effect 0."
      )
    }
    if (!is.null(member$parent)) level <- model$pedigree[[member$parent]][level]
    replace(level, is.na(level), 0L)
  })
  do.call(cbind, levels)
}
