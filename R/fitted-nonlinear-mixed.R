# Nonlinear mixed models, by the likelihood of the model that is linear about the conditional modes
# (Lindstrom and Bates 1990). The fields are those of nonlinear_fields() and of a covariance model,
# the `variances` beside the residual's, and for each term the parameter that each column `enters`
# and the fit's `modes`.

nonlinear_mixed_model <- function(object, fields, terms) {
  coefficients <- nlme::fixef(object)
  before <- count_covariances(terms) + 1L
  variances <- placed_variances(fields$variances, before + length(coefficients))
  fields$variances <- variances$terms
  fields$predictors <- shifted_predictors(fields$predictors, before)
  fields$enters <- lapply(terms, `[[`, "enters")
  fields$modes <- lapply(terms, `[[`, "modes")
  fields$nobs <- length(fields$y)
  fields$notes <- left_out_notes(object$na.action)
  fields$cautions <- paste(
    "The likelihood is nlme's approximation. These estimates maximise it, and so differ a little",
    "from the fit's."
  )
  box <- joined_boxes(fit_box(coefficients), variances$box)
  model <- covariance_model("nonlinear_mixed_model", fields, terms, box, object$sigma^2)
  if (has_fixed_sigma(object)) {
    held <- model$start["residual"]
    model <- with_box(model, NULL, held, held)
  }
  model
}

#' @export
likelihood_of.nonlinear_mixed_model <- function(model) {
  roots_at <- term_roots(model)
  designs <- term_designs(model)
  varied <- stats::setNames(nm = unique(unlist(model$enters)))
  residual <- length(entry_names(model))
  nonlinear <- list(
    model = unclass(model), layout = effects_layout(model$effects), mean = nonlinear_mean(model),
    slopes = nonlinear_slopes(model, varied)
  )
  nonlinear$improved <- secant_modes(nonlinear$layout)
  # Each search for the modes starts from the last, or from the fit's if those are better.
  starts <- list(Map(scaled_modes, model$modes, roots_at(model$start)))
  likelihood <- list(loglik = function(p) {
    # For each parameter that varies, the design of the scaled effects in it.
    roots <- roots_at(p)
    entering <- lapply(varied, function(name) {
      Map(function(z, root, enters) z %*% (root * (enters == name)), designs, roots, model$enters)
    })
    state <- suppressWarnings(nonlinear_modes(nonlinear, p, sqrt(p[[residual]]), entering, starts))
    if (is.null(state)) {
      return(if (p[[residual]] == 0) -Inf else NaN)
    }
    starts[[2L]] <<- state$effects
    mode_height(state) - state$factor$log_det / 2
  })
  units <- lapply(model$enters, function(names) typical_sizes(model)[names])
  with_escapes(likelihood, model, column_units(model, units))
}

# As in nlme(), the variances are held during each step.
nonlinear_modes <- function(nonlinear, p, sigma, entering, starts) {
  model <- nonlinear$model
  y <- c(model$y)
  fixed <- predictors_at(model, p)
  deviations_at <- function(mean) sigma * row_deviations(model$variances, p, mean)
  height <- function(mean, deviations) sum(stats::dnorm(y, mean, deviations, log = TRUE))
  rows <- function(effects, from = NULL) {
    at <- fixed
    for (name in names(entering)) {
      at[[name]] <- at[[name]] + effects_times(nonlinear$layout, entering[[name]], effects)
    }
    value <- nonlinear$mean(at)
    mean <- as.double(value)
    deviations <- if (is.null(from)) deviations_at(mean) else from$deviations
    list(at = at, value = value, mean = mean, loglik = height(mean, deviations))
  }
  linearised <- function(state) {
    state$a <- lapply(entering[[1L]], `*`, 0)
    for (name in names(entering)) {
      state$a <- moved_by(state$a, entering[[name]], nonlinear$slopes(state$at, state$value, name))
    }
    state$deviations <- deviations_at(state$mean)
    state$loglik <- height(state$mean, state$deviations)
    state$weight <- 1 / state$deviations^2
    state$score <- (y - state$mean) * state$weight
    state
  }
  conditional_modes(nonlinear$layout, starts, rows, linearised, nonlinear$improved)
}

# A secant step is at most this many times the plain one, and at least its reciprocal.
most_secant_stretch <- 10

# Steps on the linear model overshoot where residuals are large, and converge slowly. Anderson's
# secant step mends that. The outermost groups are independent, so each has its own.
secant_modes <- function(layout) {
  first_rows <- lapply(layout$levels, function(level) match(seq_len(max(level)), level))
  outermost <- lapply(first_rows, function(rows) layout$levels[[1L]][rows])
  sums <- summer(unlist(outermost))
  products <- function(a, b) c(sums(unlist(lapply(Map(`*`, a, b), row_sums))))
  function(state, last) {
    change <- moved_by(state$step, last$step, -1)
    moved <- moved_by(state$effects, last$effects, -1)
    stretch <- -products(moved, change) / products(change, change)
    back <- products(state$step, change) / products(change, change)
    back[!(stretch > 1 / most_secant_stretch & stretch < most_secant_stretch) %in% TRUE] <- 0
    Map(
      function(effects, step, moved, change, group) effects + step - back[group] * (moved + change),
      state$effects, state$step, moved, change, outermost
    )
  }
}

# Differences are right to 1e-10, and a gradient that is further off than this is another's.
same_slopes <- 1e-6

# A function for the derivative of the mean, which has the `value`, in one of the parameters that
# vary. That is its attribute `gradient` if that is right at the fit, as for a selfStart model.
nonlinear_slopes <- function(model, varied) {
  mean_at <- nonlinear_mean(model)
  fixed <- predictors_at(model, model$start)
  sizes <- typical_sizes(model)
  differenced <- function(at, value, name) {
    row_slopes(function(at) list(as.double(mean_at(at))), at, name, sizes[[name]])[[1L]]
  }
  given <- function(at, value, name) attr(value, "gradient")[, name]
  is_right <- function(name) {
    own <- or_null(given(fixed, mean_at(fixed), name))
    isTRUE(all.equal(differenced(fixed, NULL, name), as.double(own), same_slopes))
  }
  if (all(vapply(varied, is_right, NA))) given else differenced
}

# The size of each parameter that varies, at the fit.
typical_sizes <- function(model) {
  fixed <- predictors_at(model, model$start)
  vapply(unique(unlist(model$enters)), function(name) {
    modes <- unlist(Map(function(modes, enters) modes[, enters == name], model$modes, model$enters))
    size <- mean(abs(fixed[[name]])) + mean(abs(modes))
    if (size > 0) size else 1
  }, 0)
}

scaled_modes <- function(modes, root) {
  scaled <- or_null(t(forwardsolve(as.matrix(root), t(modes))))
  unname(if (is.null(scaled) || !all(is.finite(scaled))) 0 * modes else scaled)
}
