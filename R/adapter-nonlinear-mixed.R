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
  problem <- effects_problem(model, c(model$y), profile_control(threads = 1L))
  opened <- call_rust(rs_open_linearised, problem = problem)
  columns_at <- nonlinear_columns(model)
  residual <- length(entry_names(model))
  count <- length(model$y) * (2L + length(unlist(model$enters)))
  # Each search for the modes starts from the last, or from the fit's if those are better.
  fitted <- last <- as.double(unlist(model$modes))
  loglik <- function(p) {
    found <- suppressWarnings(call_rust(
      rs_linearised_loglik,
      model = opened, parameters = as.double(p), starts = c(fitted, last), count = count,
      columns = columns_at(p, sqrt(p[[residual]]))
    ))
    if (is.null(found)) {
      return(if (p[[residual]] == 0) -Inf else NaN)
    }
    last <<- found$modes
    found$loglik
  }
  units <- lapply(model$enters, function(names) typical_sizes(model)[names])
  c(list(loglik = loglik), covariance_fields(model, column_units(model, units)))
}

# For given parameters, the function of the random effects that Rust linearises. It gives the
# records' means, their standard deviations, and the means' slopes along each column of each term.
nonlinear_columns <- function(model) {
  enters <- unlist(model$enters, use.names = FALSE)
  varied <- stats::setNames(nm = unique(enters))
  mean_at <- nonlinear_mean(model)
  slope_at <- nonlinear_slopes(model, varied)
  design <- do.call(cbind, term_designs(model))
  levels <- rep(lapply(model$effects, `[[`, "level"), lengths(model$enters))
  counts <- vapply(levels, max, 0L)
  places <- unlist(Map(`+`, levels, cumsum(counts) - counts))
  model <- unclass(model)
  function(p, sigma) {
    fixed <- predictors_at(model, p)
    function(effects) {
      parts <- design * effects[places]
      at <- fixed
      for (k in seq_along(enters)) at[[enters[[k]]]] <- at[[enters[[k]]]] + parts[, k]
      value <- mean_at(at)
      mean <- as.double(value)
      slopes <- lapply(varied, function(name) slope_at(at, value, name))
      deviations <- rep_len(sigma * row_deviations(model$variances, p, mean), length(mean))
      cbind(mean, deviations, design * unlist(slopes[enters], use.names = FALSE), deparse.level = 0)
    }
  }
}

# In a central difference of this step, rounding and truncation are both about 1e-10.
predictor_step <- 1e-5

# Differences are right to 1e-10, and a gradient that is further off than this is another's.
same_slopes <- 1e-6

# A function for the derivative of the mean, which has the `value`, in one of the parameters that
# vary. That is its attribute `gradient` if that is right at the fit, as for a selfStart model.
nonlinear_slopes <- function(model, varied) {
  mean_at <- nonlinear_mean(model)
  fixed <- predictors_at(model, model$start)
  sizes <- typical_sizes(model)
  differenced <- function(at, value, name) {
    step <- predictor_step * sizes[[name]]
    moved <- function(by) as.double(mean_at(replace(at, name, list(at[[name]] + by))))
    (moved(step) - moved(-step)) / (2 * step)
  }
  given <- function(at, value, name) attr(value, "gradient")[, name]
  is_right <- function(name) {
    slopes <- or_null(given(fixed, mean_at(fixed), name))
    isTRUE(all.equal(differenced(fixed, NULL, name), as.double(slopes), same_slopes))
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
