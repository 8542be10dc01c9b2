# Predictions for records that were not fitted. `new` has their `data`, the `env` in which to find
# functions, and whether to `allow` new levels.

predict_records <- function(x, trait, new, random, coefficients = coefficients_of(x, trait)) {
  model <- x$model
  new$data <- records_table(new$data)
  if (is.null(model$fixed[[1L]]$recipe)) {
    abort("argument", "`newdata` needs a model that was fitted from a formula, by this version.")
  }
  fractions <- if (!is.null(model$pedigree$groups)) {
    fractions_at(model$pedigree, new_levels(model$effects[[1L]], model, new)[, 1L])
  }
  means <- Map(function(coefficients, column) {
    fixed <- new_design(model$fixed[[if (model$joint) column else 1L]]$recipe, new)
    mean <- linear_predictor(cbind(fixed$X, fractions), coefficients) + fixed$offset
    replace(mean, fixed$gaps, NA)
  }, coefficients, pick_traits(x, trait)$columns)
  if (random) {
    means <- with_random_effects(means, x, trait, lapply(model$effects, new_effect_at, model, new))
  }
  by_trait(means, rownames(new$data))
}

# The design `X` that a recipe gives for new records, with their `offset` and `gaps`.
new_design <- function(recipe, new) {
  terms <- `environment<-`(recipe$terms, new$env)
  data <- new$data
  text <- intersect(names(Filter(is.character, data)), all.vars(terms))
  data[text] <- lapply(data[text], clean_text)
  frame <- evaluate_term(stats::model.frame(terms, data, na.action = stats::na.pass))
  variables <- Map(as_fitted, frame, names(frame), list(recipe$factors))
  offset <- stats::model.offset(frame)
  list(
    X = sparse_design(terms, variables, nrow(data))$X, offset = if (is.null(offset)) 0 else offset,
    gaps = Reduce(`|`, lapply(frame, Negate(stats::complete.cases)), logical(nrow(data)))
  )
}

# A variable with the levels and contrasts that it had in the fit.
as_fitted <- function(values, name, factors) {
  fitted <- factors[[name]]
  if (is.null(fitted)) {
    if (is.character(values) || is.factor(values)) {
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

# Records by members.
new_levels <- function(effect, model, new) {
  known <- effect_members(effect, model)
  levels <- lapply(effect$members, function(member) {
    data <- new$data
    ids <- if (is.null(member$label)) rownames(data) else group_labels(member$label, data, new$env)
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
