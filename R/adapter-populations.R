# Fits of nlme::nlme() and lme4::nlmer(), as populations. The fields are those of a covariance model
# and of nonlinear_fields(), and:
#
# kept       the rows that have a response; the curve is computed on all
# variances  the terms beside the residual's, on the kept rows
# enters     for each term, the curve's argument that each of its columns adds to
# sizes      the typical size of each of those arguments

# A subject has the effects of all its inner groups. The work grows with the cube of their number.
most_nested_effects <- 100L

# Both fitters stop their search for the modes early, and take their determinant there.
nonlinear_slack <- 0.05

#' @export
as_lik_model.nlme <- function(object, data = NULL, ...) {
  check_fit(object, "nlme", ...)
  refuse_others(class(object$modelStruct$corStruct)[[1L]], "NULL", "correlation structure")
  refuse_features(c(REML = object$method == "REML"), "Refit it by ML.")
  refuse_features(
    c(`one grouping named twice` = anyDuplicated(names(object$modelStruct$reStruct)) > 0L),
    "Use pdDiag() or pdBlocked()."
  )
  formula <- nonlinear_formula(object)
  is_patterned <- !is.null(object$call$naPattern)
  nesting <- if (is_patterned || length(object$groups) > 1L) names(object$groups)
  used <- c(formula, lapply(nesting, str2lang), if (is_patterned) nlme_formulas(object))
  data <- nlme_rows(object, data, used, names(object$plist))
  observed <- attr(data, "observed")
  groups <- lapply(lapply(nesting, str2lang), eval, data, attr(data, "env"))
  if (is_patterned) object$groups <- groupings_of_all(groups, object$groups)
  # The fit's designs have the rows in the order of their groups.
  sorted <- do.call(order, unname(lapply(c(object$groups[1L], groups), as.factor)))
  data <- reordered(data, sorted)
  object$groups <- object$groups[sorted, , drop = FALSE]
  fields <- nonlinear_fields(formula, data, lapply(object$plist, `[[`, "fixed"), object$map$fmap)
  fields$kept <- which(rownames(data) %in% observed)
  fields$y <- fields$y[fields$kept, , drop = FALSE]
  fields$variances <- variance_terms(object$modelStruct$varStruct, reordered(data, fields$kept))
  fields$notes <- left_out_notes(object$na.action)
  terms <- nlme_terms(object, function(pd) list(columns = nlme::Names(pd)))
  fitted <- object$fitted[match(rownames(data)[fields$kept], observed), ncol(object$fitted)]
  model <- nonlinear_mixed_model(object, fields, lapply(terms, with_nlme_design, object), fitted)
  if (!has_fixed_sigma(object)) {
    return(model)
  }
  with_box(model, NULL, model$start["residual"], model$start["residual"])
}

# Those of the fixed and the random effects, whose variables decide which rows were dropped.
nlme_formulas <- function(object) {
  from_call <- function(env) or_null(eval(object$call$fixed, env))
  fixed <- Find(Negate(is.null), lapply(calling_frames(), from_call))
  unlist(list(fixed, stats::formula(object$modelStruct$reStruct)))
}

# The groupings of all rows, labelled and ordered as nlme has those of the rows that were `fitted`.
groupings_of_all <- function(groups, fitted) {
  labels <- lapply(seq_along(groups), function(depth) do.call(paste, c(groups[1:depth], sep = "/")))
  labels[[1L]] <- as.factor(groups[[1L]])
  as_table(stats::setNames(labels, names(fitted)))
}

# A term with its `design`, and the argument that each column `enters`.
with_nlme_design <- function(term, object) {
  positions <- lapply(object$map$rmapRel[[term$name]], unlist)
  size <- length(term$level)
  term$design <- matrix(0, size, length(term$columns), dimnames = list(NULL, term$columns))
  term$enters <- character(length(term$columns))
  for (name in names(positions)) {
    designs <- object$plist[[name]]$random[[term$name]]
    if (!is.list(designs)) designs <- list(designs)
    columns <- lapply(designs, function(x) if (isTRUE(x)) rep(1, size) else x)
    term$design[, positions[[name]]] <- do.call(cbind, columns)
    term$enters[positions[[name]]] <- name
  }
  term
}

# nlmer() stacks its designs, with one copy of the rows for each argument of the curve.
#' @export
as_lik_model.nlmerMod <- function(object, ...) {
  check_fit(object, "nlmerMod", ...)
  get <- function(name) lme4::getME(object, name)
  response <- object@resp
  refuse_features(c(weights = any(response$weights != 1), `an offset` = any(response$offset != 0)))
  arguments <- response$pnames
  size <- length(response$y)
  argument <- rep(arguments, each = size)
  groups <- get("flist")[attr(get("flist"), "assign")]
  designs <- split(get("Ztlist"), rep(seq_along(groups), lengths(get("cnms"))))
  terms <- Map(nlmer_term, names(groups), groups, lme4::VarCorr(object), designs, list(argument))
  terms <- unname(split(terms, match(names(groups), names(groups))))
  with_enters <- function(same) {
    replace(joined_terms(same)[[1L]], "enters", list(unname(unlist(lapply(same, `[[`, "enters")))))
  }
  x <- get("X")
  predictors <- lapply(stats::setNames(nm = arguments), function(name) {
    new_predictor(x[argument == name, , drop = FALSE], seq_len(ncol(x)))
  })
  scope <- list2env(as.list(response$nlenv, all.names = TRUE), parent = parent.env(response$nlenv))
  fields <- list(
    y = cbind(as.double(response$y)), predictors = predictors, kept = seq_len(size),
    user = list(right_side = as.function(c(blank_formals(arguments), response$nlmod[[2L]]), scope)),
    notes = left_out_notes(attr(stats::model.frame(object), "na.action"))
  )
  nonlinear_mixed_model(object, fields, lapply(terms, with_enters), NULL)
}

# `z` has each column's transposed design, whose rows belong to the curve's `argument` of each.
nlmer_term <- function(name, level, covariance, z, argument) {
  stacked <- vapply(z, Matrix::colSums, numeric(length(argument)))
  used <- rowsum(abs(stacked), argument) > 0
  refuse_features(c(`an effect on several of the curve's arguments` = any(colSums(used) != 1L)))
  design <- rowsum(stacked, data.table::rowid(argument))
  list(
    name = name, label = or_null(str2lang(name)), level = level[seq_len(nrow(design))],
    design = `dimnames<-`(design, list(NULL, colnames(covariance))), parts = rep(1L, ncol(design)),
    enters = rownames(used)[row(used)[used]], covariance = matrix(covariance, ncol(design))
  )
}

nonlinear_mixed_model <- function(object, fields, terms, fitted) {
  coefficients <- nlme::fixef(object)
  before <- count_covariances(terms) + 1L
  variances <- placed_variances(fields$variances, before + length(coefficients))
  fields$variances <- variances$terms
  fields$predictors <- shifted_predictors(fields$predictors, before)
  fields$enters <- lapply(terms, `[[`, "enters")
  fields$nobs <- length(fields$y)
  fields$nodes <- 1L
  fields$cautions <- paste(
    "The fit approximated its likelihood. These estimates maximise the likelihood itself, and so",
    "differ a little from the fit's."
  )
  box <- joined_boxes(fit_box(coefficients), variances$box)
  model <- covariance_model("nonlinear_mixed_model", fields, terms, box, stats::sigma(object)^2)
  model$sizes <- typical_sizes(model)
  count <- effect_layout(model)$count
  if (count > most_nested_effects) {
    abort(
      "limit", "An outer group has ", count, " random effects with those of its inner groups, ",
      "and the limit is ", most_nested_effects, "."
    )
  }
  check_linearised(model, stats::logLik(object), fitted)
  check_subjects_apart(model)
  on_self_starting_sides(with_rule(model, first_rule(model)), least_squares_mean)
}

# Both fitters' likelihood is that of one node, with any variances held at the `fitted` values.
check_linearised <- function(model, loglik, fitted) {
  model$variances <- lapply(model$variances, function(term) {
    if (is.null(term$covariate)) replace(term, "covariate", list(unname(fitted))) else term
  })
  check_same_loglik(likelihood_of(model)$loglik(model$start), as.double(loglik), nonlinear_slack)
}

# An argument's mean size at the start, with the spread of its effects.
typical_sizes <- function(model) {
  layout <- grouped_layout(model, column_units(model))
  design <- do.call(cbind, term_designs(model))
  spreads <- sqrt(colSums(effects_of(model, model$start, diag(ncol(design)), layout)^2))
  moves <- spreads * colMeans(abs(design))
  fixed <- predictors_at(model, model$start)
  vapply(names(fixed), function(name) {
    size <- mean(abs(fixed[[name]]), na.rm = TRUE) + sum(moves[unlist(model$enters) == name])
    if (size > 0) size else 1
  }, 0)
}

#' @export
effect_layout.nonlinear_mixed_model <- function(model) {
  units <- lapply(model$enters, function(names) model$sizes[names])
  grouped_layout(model, column_units(model, units))
}

#' @export
open_model.nonlinear_mixed_model <- function(model, control) open_integrated(model)

#' @export
likelihood_of.nonlinear_mixed_model <- function(model) in_rust(model)[c("loglik", "gradient")]

#' @export
rows_of.nonlinear_mixed_model <- function(model, tape) {
  layout <- effect_layout(model)
  at <- lapply(model$predictors, function(linear) {
    traced_on(tape, bquote(drop(.(linear$x) %*% .parameters[.(linear$columns)]) + .(linear$offset)))
  })
  effects <- row_effects(model, layout, tape)
  for (column in seq_along(effects)) {
    name <- unlist(model$enters)[[column]]
    at[[name]] <- traced_on(tape, quote(a + b), a = at[[name]], b = effects[[column]])
  }
  curve <- traced_curve(model, at, tape)
  mean <- traced_on(tape, bquote(all[.(model$kept)]), all = curve$values)
  sigma <- bquote(sqrt(.parameters[[.(length(entry_names(model)))]]))
  deviations <- bquote(.(sigma) * .(deviations_function(model$variances))(.parameters, fitted))
  formula <- traced_formula(
    bquote(stats::dnorm(.(c(model$y)), mean, sd, log = TRUE)),
    list(mean = mean, sd = traced_on(tape, deviations, fitted = mean)), tape, TRUE
  )
  c(tape_fields(tape), list(
    formulas = list(replace(formula, "subjects", list(layout$subject[model$kept]))),
    integration = integration_of(model, layout), outside = curve$outside
  ))
}

# The curve's `values` on the tape, where its arguments are `at`. One that cannot be compiled, such
# as nlme's phenoModel(), is called as the function `outside`.
traced_curve <- function(model, at, tape) {
  curve <- model$user$right_side
  size <- length(model$effects[[1L]]$level)
  of_stacked <- function(stacked) {
    arguments <- split(stacked, rep(factor(names(at), names(at)), each = size))
    rep_len(as.double(do.call(curve, arguments)), size)
  }
  start <- lapply(at, value_at_point)
  as_called <- as.call(c(curve, lapply(names(at), as.name)))
  is_compiled <- is.null(unless_obstacle(check_curve(as_called, start))[["obstacle"]])
  if (is_compiled) {
    return(list(values = trace_with(as_called, at, baseenv(), tape)))
  }
  values <- record(tape, "outside", at, of_stacked(unlist(start)), unname(model$sizes))
  list(values = values, outside = function(stacked) suppressWarnings(of_stacked(stacked)))
}

# Whether the tape of the curve gives what R gives, where each of its arguments is scaled.
check_curve <- function(code, arguments) {
  scaled <- lapply(seq_along(arguments), function(k) bquote(.(arguments[[k]]) * p[[.(k)]]))
  fn <- as.function(c(blank_formals("p"), as.call(c(code[[1L]], scaled))), baseenv())
  points <- rbind(1, 1 + 0.05 * sin(seq_along(arguments)))
  checked_tape(fn, points)
}

#' @export
model_fixef.nonlinear_mixed_model <- function(model, x, ...) {
  maximum_of(x)[sort(unique(unlist(lapply(model$predictors, `[[`, "columns"))))]
}

#' @export
model_ranef.nonlinear_mixed_model <- function(model, x, ...) {
  model <- verified(x, character())$model
  layout <- effect_layout(model)
  modes <- t(matrix(subject_modes(model, maximum_of(x))$modes, layout$count))
  standard <- do.call(rbind, lapply(layout$places, function(places) c(modes)[places]))
  by_row <- effects_of(model, maximum_of(x), standard, layout)
  term <- rep(seq_along(model$enters), lengths(model$enters))
  tables <- Map(function(effect, index) {
    values <- by_row[match(seq_along(effect$labels), effect$level), term == index, drop = FALSE]
    as.data.frame(`dimnames<-`(values, list(effect$labels, effect$columns)))
  }, model$effects, seq_along(model$effects))
  stats::setNames(tables, term_names(model)[seq_along(tables)])
}
