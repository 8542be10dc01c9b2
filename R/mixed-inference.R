# A mixed model's effects, fitted values and draws at its estimates.

# For each trait that the user's `trait` picks, its named coefficients.
coefficients_of <- function(x, trait) {
  solved_once(x, list("fixed", trait), solved_coefficients(x, trait))
}

solved_coefficients <- function(x, trait) {
  picked <- pick_traits(x, trait)
  tables <- lapply(picked$fits, function(fit) {
    fixed_effects(x$model, maximum_of(x, fit), fit, x$control)
  })
  if (x$model$joint) {
    tables <- split(tables[[1L]], factor(tables[[1L]]$trait, colnames(x$model$y)))[picked$columns]
  }
  named <- lapply(tables, function(table) stats::setNames(table$estimate, table$term))
  stats::setNames(named, trait_names(x$model)[picked$columns])
}

effects_of_term <- function(x, index, trait) {
  solved_once(x, list(index, trait), predictions_of(x, index, trait))
}

# A vector for one trait, and otherwise a matrix with a column for each.
by_trait <- function(columns, rows) {
  if (length(columns) == 1L) {
    return(stats::setNames(as.double(columns[[1L]]), rows))
  }
  matrix(unlist(columns), ncol = length(columns), dimnames = list(rows, names(columns)))
}

#' @export
model_fixef.mixed_model <- function(model, x, trait, ...) {
  all <- coefficients_of(x, trait)
  terms <- unique(unlist(lapply(all, names)))
  by_trait(lapply(all, `[`, terms), terms)
}

one_fit <- function(x, trait) {
  picked <- pick_traits(x, trait)
  if (length(picked$fits) != 1L) abort("argument", "`trait` must pick one trait.")
  picked
}

#' @export
model_vcov.mixed_model <- function(model, x, trait, ...) {
  picked <- one_fit(x, trait)
  if (is_latent(model)) {
    return(latent_covariance(x, picked))
  }
  names <- coefficient_names(model)
  covariance <- call_mixed(
    rs_fixed_covariance, model, x$control,
    parameters = as.double(maximum_of(x, picked$fits)), fits = picked$fits
  )
  covariance <- matrix(covariance, length(names), length(names), dimnames = list(names, names))
  owners <- if (model$joint) rep(seq_along(model$X), vapply(model$X, ncol, 0L)) else picked$columns
  kept <- which(diag(covariance) != 0 & owners %in% picked$columns)
  (covariance + t(covariance))[kept, kept, drop = FALSE] / 2
}

#' @export
model_ranef.mixed_model <- function(model, x, trait, ...) {
  tables <- lapply(seq_along(predicted_effects(model)), function(index) {
    effect <- model$effects[[index]]
    members <- effect_members(effect, model)
    if (effect$kind == "identity") members <- lapply(members, `[`, level_order(members$id))
    predictions <- effects_of_term(x, index, trait)
    labels <- effect$columns[vapply(predictions, `[[`, 0L, "column")]
    if (!is.null(names(predictions))) {
      labels <- paste0(names(predictions), if (length(effect$columns) > 1L) paste0("_", labels))
    }
    columns <- lapply(predictions, function(prediction) prediction$estimate[members$row])
    data.frame(stats::setNames(columns, labels), row.names = members$id, check.names = FALSE)
  })
  stats::setNames(tables, term_names(model)[seq_along(tables)])
}

# The order that factor() would give, had numbers not become text.
level_order <- function(labels) {
  numbers <- as_number(labels)
  order(if (anyNA(numbers)) labels else numbers)
}

# Records by the traits picked, without any offset. A trait that is analysed together with others
# has fixed effects only on its own records, and NA elsewhere.
fitted_means <- function(x, trait, effects, all_coefficients = coefficients_of(x, trait)) {
  model <- x$model
  columns <- pick_traits(x, trait)$columns
  means <- Map(function(coefficients, column) {
    design <- mixed_designs(model)[[if (model$joint) column else 1L]]
    rows <- if (model$joint) !is.na(model$y[, column]) else TRUE
    replace(rep(NA_real_, nrow(model$y)), rows, linear_predictor(design, coefficients))
  }, all_coefficients, columns)
  with_random_effects(means, x, trait, effects)
}

linear_predictor <- function(design, coefficients) {
  if (!identical(names(coefficients), colnames(design))) {
    design <- estimated_columns(design, coefficients)
  }
  as.vector(design %*% coefficients)
}

# Adds the predicted effects to each trait's `means`, at the levels and designs of `effects`.
# A term that is NULL there is left out.
with_random_effects <- function(means, x, trait, effects) {
  columns <- pick_traits(x, trait)$columns
  for (index in which(lengths(effects) > 0L)) {
    design <- effects[[index]]$design
    width <- max(ncol(design), 1L)
    for (prediction in effects_of_term(x, index, trait)) {
      level <- as.matrix(effects[[index]]$level)[, (prediction$column - 1L) %/% width + 1L]
      values <- if (is.null(design)) 1 else design[, (prediction$column - 1L) %% width + 1L]
      at <- match(prediction$trait, columns)
      means[[at]] <- means[[at]] + values * c(0, prediction$estimate)[level + 1L]
    }
  }
  means
}

with_offsets <- function(means, x, trait) {
  offset <- x$model$offset
  if (identical(offset, NA_real_)) {
    abort("format", "This saved result did not keep its offset. Fit it again.")
  }
  offset_of <- function(column) {
    if (is.null(offset)) {
      0
    } else if (is.matrix(offset)) {
      offset[, column]
    } else {
      offset
    }
  }
  Map(function(mean, column) mean + offset_of(column), means, pick_traits(x, trait)$columns)
}

#' @export
model_fitted.mixed_model <- function(model, x, trait, ...) {
  mixed_predictions(x, trait, NULL, predicted_effects(model), "response")
}

#' @export
model_residuals.mixed_model <- function(model, x, trait, ...) {
  if (is_latent(model)) {
    return(latent_residuals(x, trait))
  }
  left <- function(mean, column) model$y[, column] - mean
  means <- fitted_means(x, trait, predicted_effects(model))
  by_trait(Map(left, means, pick_traits(x, trait)$columns), model$records)
}

#' @export
simulate_from.mixed_model <- function(model, x, nsim, trait = NULL, ...) {
  check_no_dots(...)
  draws <- if (is_latent(model)) latent_draws(x, nsim, trait) else gaussian_draws(x, nsim, trait)
  structure(
    as_draws(draws),
    row.names = if (anyDuplicated(model$records) > 0L) seq_along(model$records) else model$records
  )
}

gaussian_draws <- function(x, nsim, trait) {
  model <- x$model
  picked <- pick_traits(x, trait)
  count <- normals_per_draw(model, x$control) * nsim
  check_draws_memory(count + 3 * nsim * nrow(model$y) * length(picked$columns), x$control$memory)
  means <- with_offsets(fitted_means(x, trait, NULL), x, trait)
  means <- Map(
    function(mean, column) replace(mean, is.na(model$y[, column]), NA), means, picked$columns
  )
  deviations <- lapply(picked$fits, function(fit) {
    parameters <- replace(maximum_of(x, fit), -seq_along(entry_names(model)), 0)
    drawn_records(model, parameters, stats::rnorm(count), x$control)
  })
  lapply(seq_len(nsim), function(draw) {
    deviation_of <- function(place) {
      if (model$joint) {
        deviations[[1L]][, (draw - 1L) * ncol(model$y) + picked$columns[[place]]]
      } else {
        deviations[[place]][, draw]
      }
    }
    by_trait(Map(function(mean, place) mean + deviation_of(place), means, seq_along(means)), NULL)
  })
}

check_draws_memory <- function(doubles, memory) {
  size <- 8 * doubles / 2^30
  if (size > memory) {
    abort(
      "memory", "These draws take ", signif(size, 3), " GiB, and `memory` allows ", memory,
      ". Lower `nsim`."
    )
  }
}
