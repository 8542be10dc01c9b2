# Predictions of a mixed model, with the random effects that `re.form` chooses, and their errors.

#' @export
predict_from.mixed_model <- function(model, x, newdata,
                                     re.form = NULL, # nolint: object_name_linter.
                                     allow.new.levels = FALSE, # nolint: object_name_linter.
                                     trait = NULL, type = c("link", "response"),
                                     interval = "none", level = NULL,
                                     se.fit = FALSE, ...) { # nolint: object_name_linter.
  check_no_dots(...)
  type <- prediction_type(type)
  asked <- asked_uncertainty(interval, level, se.fit)
  new <- new_records(newdata, allow.new.levels, model)
  if (!asks_uncertainty(asked)) {
    # The effects are chosen last, so that an unknown fixed level is the first thing refused.
    return(mixed_predictions(x, trait, new, chosen_effects(model, re.form, new), type))
  }
  effects <- chosen_effects(model, re.form, new)
  if (asked$interval == "prediction") refuse_new_observation()
  if (has_any(effects) && asked$interval != "none") {
    refuse_random_interval("profile interval", " `se.fit = TRUE` gives its error of prediction.")
  }
  columns <- pick_traits(x, trait)$columns
  tables <- lapply(columns, trait_uncertainty, x, new, effects, type, asked)
  one_or_list(stats::setNames(tables, trait_names(model)[columns]))
}

mixed_predictions <- function(x, trait, new, effects, type) {
  if (is_latent(x$model)) {
    latent_predictions(x, trait, new, effects, type)
  } else if (is.null(new)) {
    by_trait(with_offsets(fitted_means(x, trait, effects), x, trait), x$model$records)
  } else {
    predict_records(x, trait, new, effects)
  }
}

wants_random <- function(form) {
  if (!is.null(form) && !wants_none(form)) {
    abort("argument", "`re.form` must be NULL for all random effects, or NA for none.")
  }
  is.null(form)
}

wants_none <- function(form) {
  is_formula <- inherits(form, "formula")
  identical(form, NA) || is_formula && (identical(form[[2L]], 0) || identical(form[[2L]], NA))
}

has_any <- function(effects) any(lengths(effects) > 0L)

# For each random term, its `level` and `design` in the rows wanted, or NULL if it is left out.
chosen_effects <- function(model, form, new) {
  effects <- predicted_effects(model)
  Map(function(effect, columns) {
    if (!any(columns)) {
      return(NULL)
    }
    rows <- if (is.null(new)) effect else new_effect_at(effect, model, new)
    design <- rows$design
    if (!all(columns)) design <- design %*% Matrix::Diagonal(x = as.double(columns))
    list(level = rows$level, design = design)
  }, effects, chosen_columns(effects, form))
}

chosen_columns <- function(effects, form) {
  chosen <- lapply(effects, function(effect) rep(is.null(form), length(effect$columns)))
  if (is.null(form) || wants_none(form)) {
    return(chosen)
  }
  if (!inherits(form, "formula") || length(form) != 2L) {
    refuse_re_form(describe_value(form), effects)
  }
  for (code in operands_of(form[[2L]], c("+", "("))) {
    chosen <- with_term_chosen(chosen, code, effects)
  }
  chosen
}

# `code` is a bar, or the name of a term.
with_term_chosen <- function(chosen, code, effects) {
  is_bar <- is_call_to(code, c("|", "||"))
  for (group in if (is_bar) nested_groups(code[[3L]]) else list(code)) {
    index <- Position(function(effect) is_term_of(effect, group, is_bar), effects)
    columns <- if (!is.na(index) && is_bar) bar_columns(code[[2L]], effects[[index]]) else TRUE
    if (is.na(index) || is.null(columns)) refuse_re_form(listing(deparse1(code), 1L, "`"), effects)
    chosen[[index]] <- chosen[[index]] | columns
  }
  chosen
}

refuse_re_form <- function(given, effects) {
  abort(
    "argument", "`re.form` must be NULL, NA, or a one-sided formula of the model's random terms ",
    "such as `~ (1 | g)`, not ", given, ". The terms are ",
    listing(vapply(effects, `[[`, "", "name"), 12L, "`"), "."
  )
}

# lme4 writes `a / b` as `b:a`, so the order of a grouping's parts does not count.
is_term_of <- function(effect, group, is_bar) {
  parts <- function(text) sort(strsplit(gsub("[`()]", "", text), ":", fixed = TRUE)[[1L]])
  has_parts <- function(name) identical(parts(name), parts(deparse1(group)))
  is_renamed <- is_bar && startsWith(effect$name, "var_") && has_parts(substring(effect$name, 5L))
  is_kernel <- is_bar && effect$kind != "identity" && is.call(group) &&
    identical(deparse1(group[[1L]]), effect$name)
  has_parts(effect$name) || is_renamed || is_kernel
}

# Which of a term's columns the left side of a bar gives, or NULL if it has others.
bar_columns <- function(side, effect) {
  wanted_by <- function(terms) c("(Intercept)"[attr(terms, "intercept")], labels(terms))
  wanted <- wanted_by(stats::terms(one_sided(side, baseenv())))
  own <- unlist(lapply(effect$recipes, function(recipe) {
    if (!is.null(recipe)) wanted_by(recipe$terms)
  }))
  if (setequal(wanted, if (is.null(effect$design)) "(Intercept)" else own)) {
    return(TRUE)
  }
  if (length(effect$members) == 1L && all(wanted %in% effect$columns)) effect$columns %in% wanted
}

trait_uncertainty <- function(column, x, new, effects, type, asked) {
  model <- x$model
  part <- linear_part(model, x, column)
  family <- family_of(model, if (model$joint) column else 1L)
  if (type == "response" && family$name == "ordinal") {
    abort(
      "argument", "The probabilities of an ordinal trait depend on its thresholds, which are not ",
      "profiled. Ask for `type = \"link\"`, which is the liability."
    )
  }
  fit <- mixed_predictions(x, column, new, effects, "link")
  design <- if (is.null(new)) padded_design(model, column) else new_fixed(model, column, new)$X
  known <- if (is.null(new)) TRUE else are_estimable(design, part)
  weights <- estimated_columns(design, part$estimates)
  table <- if (has_any(effects)) {
    rows <- which(known & is.finite(fit) & have_levels(effects, model))
    errors <- replace(NA * fit, rows, prediction_errors(x, column, weights, effects, rows))
    data.frame(fit = fit, se.fit = errors, lwr = NA_real_, upr = NA_real_)
  } else {
    linear_uncertainty(x, part, fit, weights, known, asked)
  }
  asked_columns(if (type == "link") table else on_response_scale(table, part$link), asked)
}

# A trait's design with a row for every record, also those that lack the trait.
padded_design <- function(model, column) {
  if (!model$joint) {
    return(model$X)
  }
  model$X[[column]][pmax(cumsum(!is.na(model$y[, column])), 1L), , drop = FALSE]
}

# Whether each row is at levels that the model has. An unknown parent or partner has no effect.
have_levels <- function(effects, model) {
  is_fitted <- function(rows, effect) {
    is_needed <- !vapply(effect$members, function(member) isTRUE(member$optional), NA)
    if (is.null(rows)) TRUE else rowSums(as.matrix(rows$level)[, is_needed, drop = FALSE] == 0) == 0
  }
  Reduce(`&`, Map(is_fitted, effects, predicted_effects(model)))
}

#' @export
linear_part.mixed_model <- function(model, x, trait) {
  picked <- pick_traits(x, trait)
  if (length(picked$columns) != 1L) abort("argument", "`trait` must pick one trait.")
  column <- picked$columns
  own <- if (model$joint) column else 1L
  design <- mixed_designs(model)[[own]]
  estimates <- coefficients_of(x, column)[[1L]]
  estimates <- estimates[names(estimates) %in% colnames(design)]
  seen <- !is.na(model$y[, column])
  before <- sum(vapply(mixed_designs(model), ncol, 0L)[seq_len(own - 1L)])
  places <- before + match(names(estimates), colnames(design))
  family <- family_of(model, own)
  list(
    estimates = estimates, places = places, fit = picked$fits, column = column, family = family,
    link = link_named(family$link), recipe = model$fixed[[own]]$recipe,
    frame = if (!is.null(model[["frame"]])) model$frame[seen, , drop = FALSE],
    further = if (!is.null(model$pedigree$groups)) {
      fractions_at(model$pedigree, first_levels(model$effects[[1L]])[seen])
    },
    covariance = function() {
      model_vcov(model, x, column)[seq_along(estimates), seq_along(estimates), drop = FALSE]
    },
    profile = function(weights, reference) {
      do.call(rbind, lapply(rows_in_batches(weights), function(rows) {
        profiled_effects(x, places, weights[rows, , drop = FALSE], reference, picked$fits)
      }))
    }
  )
}

# A profile's time grows as the cube of its parameters, so rows that bring more fixed effects than
# this are left to another.
most_profiled_effects <- 20L

rows_in_batches <- function(weights) {
  batch <- integer(nrow(weights))
  used <- logical(ncol(weights))
  for (row in seq_along(batch)) {
    wider <- used | weights[row, ] != 0
    is_full <- sum(wider) > max(most_profiled_effects, sum(used))
    batch[[row]] <- is_full
    used <- if (is_full) weights[row, ] != 0 else wider
  }
  split(seq_along(batch), cumsum(batch))
}

# `places` are those of the weights' columns among all fixed effects.
profiled_effects <- function(x, places, weights, reference, fit) {
  used <- colSums(weights != 0) > 0L
  model <- if (is_latent(x$model)) without_extras(x$model) else without_coefficients(x$model)
  positions <- length(model$parameters) + seq_len(sum(used))
  model$centres <- NULL
  x$model <- with_coefficient_search(with_coefficients_at(model, places[used]))
  profiled_sums(x, positions, weights[, used, drop = FALSE], reference, fit)
}

# Each row that is predicted adds a fixed effect, and those have a dense covariance matrix.
most_added_records <- 500L

# The share of the largest variance that stands in for a residual variance of 0, at which two
# records of one individual would have no density.
least_residual_share <- 1e-8

# The standard errors of prediction in some `rows`. A further record with a fixed effect of its own
# changes no estimate, and that effect's variance is the record's error of prediction plus its
# residual variance. A last record that has no other effects gives the latter.
prediction_errors <- function(x, column, weights, effects, rows) {
  if (!is.null(x$model$residual$field) || any(family_of(x$model)$probands > 0L)) {
    refuse_random_interval("standard error", " `breeding_values()` gives those of the effects.")
  }
  if (is_latent(x$model)) x <- working_result(x)
  model <- without_coefficients(x$model)
  model$centres <- NULL
  top <- maximum_of(x, if (model$joint) 1L else column)[seq_along(model$parameters)]
  if (!model$joint) {
    residuals <- stats::na.omit(diag(term_positions(length(model_terms(model)), model)))
    top[residuals] <- pmax(top[residuals], least_residual_share * max(top))
    model$y <- model$y[, column, drop = FALSE]
    column <- 1L
  }
  unlist(lapply(split(rows, (seq_along(rows) - 1L) %/% most_added_records), function(rows) {
    larger <- with_added_records(model, column, weights, effects, rows)
    found <- call_mixed(rs_fixed_effects, larger, x$control, parameters = as.double(top))[[column]]
    added <- ncol(weights) + seq_len(length(rows) + 1L)
    variances <- found$variance[match(added, found$column)]
    sqrt(pmax(variances[seq_along(rows)] - variances[[length(added)]], 0))
  }), use.names = FALSE)
}

# Their residuals are like that of the trait's first record.
with_added_records <- function(model, column, weights, effects, rows) {
  count <- length(rows) + 1L
  size <- nrow(model$y)
  appended <- function(fitted, added) {
    if (!is.null(added)) added <- added[rows, , drop = FALSE]
    as_sparse(rbind(fitted, added, as_sparse(matrix(0, count - NROW(added), ncol(fitted)))))
  }
  model$effects <- Map(function(effect, added) {
    level <- as.matrix(effect$level)
    new_level <- if (!is.null(added)) as.matrix(added$level)[rows, , drop = FALSE]
    effect$level <- rbind(level, new_level, matrix(0L, count - NROW(new_level), ncol(level)))
    if (!is.null(effect$design)) effect$design <- appended(effect$design, added$design)
    effect
  }, model$effects, effects[seq_along(model$effects)])
  alike <- c(seq_len(size), rep(which(!is.na(model$y[, column]))[[1L]], count))
  model$residual$level <- seq_along(alike)
  model$residual$weights <- model$residual$weights[alike]
  if (!is.null(model$residual$design)) {
    model$residual$design <- model$residual$design[alike, , drop = FALSE]
  }
  model$y <- model$y[alike, , drop = FALSE]
  model$y[-seq_len(size), -column] <- NA
  fixed <- mixed_designs(model)[[column]][, as.character(colnames(weights)), drop = FALSE]
  own <- Matrix::sparseMatrix(nrow(fixed) + seq_len(count), seq_len(count), x = 1)
  design <- as_sparse(cbind(appended(fixed, weights), own))
  if (model$joint) model$X[[column]] <- design else model$X <- design
  model
}
