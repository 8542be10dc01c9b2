# Predictions and effects of the fits that R/adapter-design.R describes.

has_regression <- function(model) !is.null(model[["regression"]])

#' @export
predict_from.function_model <- function(model, x, newdata, type = c("link", "response"),
                                        interval = "none", level = NULL,
                                        se.fit = FALSE, # nolint: object_name_linter.
                                        re.form = NULL, # nolint: object_name_linter.
                                        allow.new.levels = FALSE, # nolint: object_name_linter.
                                        ...) {
  if (!has_regression(model)) {
    return(NextMethod())
  }
  check_no_dots(...)
  type <- prediction_type(type)
  asked <- asked_uncertainty(interval, level, se.fit)
  if (asked$interval == "prediction" && !has_plain_errors(model)) refuse_new_observation()
  new <- new_records(newdata, allow.new.levels, model)
  effects <- chosen_effects(model, re.form, new)
  if (has_any(effects) && asks_uncertainty(asked)) {
    refuse_random_interval(if (asked$se) "standard error" else "profile interval")
  }
  x <- verified(x, character())
  regression <- model$regression
  names <- names(regression$predictors)
  if (type == "link" && "mean" %in% names) names <- "mean"
  rows <- lapply(stats::setNames(nm = names), predictor_rows, x, new, effects)
  labels <- rownames(if (is.null(new)) model$frame else new$data)
  if (type == "response" && !is.null(regression$lacks_mean)) {
    abort(
      "argument", "The mean of the family ", listing(regression$lacks_mean), " is not the inverse ",
      "link of its predictor. Ask for `type = \"link\"`."
    )
  }
  if (identical(names, "mean") && (type == "link" || is.null(regression$thresholds))) {
    linked_predictions(x, rows$mean, type, asked, labels)
  } else {
    combined_predictions(x, rows, type, asked, labels)
  }
}

has_plain_errors <- function(model) {
  inherits(model, "linear_model") && all(stats::model.weights(model$frame) == 1)
}

# One predictor in the rows wanted: the `weights` of the parameters at `positions`, the `constant`
# that offsets and random effects add, and whether the data determine it.
predictor_rows <- function(name, x, new, effects) {
  model <- x$model
  linear <- model$regression$predictors[[name]]
  found <- if (is.null(new)) {
    list(X = frame_design(linear$recipe, model$frame), offset = linear$offset)
  } else {
    check_offset_in_formula(linear, model$frame)
    new_design(linear$recipe, new)
  }
  weights <- estimated_columns(found$X, linear$positions)
  constant <- replace(rep_len(or_each(found$offset, 0, 1L), nrow(weights)), found$gaps, NA)
  centre <- model$regression$centre
  if (!is.null(centre)) {
    weights <- sweep(as.matrix(weights), 2L, centre$means)
    constant <- constant + centre$constant
  }
  for (index in which(lengths(effects) > 0L)) {
    if (startsWith(model$effects[[index]]$name, "zi~") == (name == "zero")) {
      modes <- rbind(0, fitted_modes(x)[[index]])[c(effects[[index]]$level) + 1L, , drop = FALSE]
      design <- if (is.null(effects[[index]]$design)) 1 else as.matrix(effects[[index]]$design)
      constant <- constant + unname(rowSums(design * modes))
    }
  }
  list(
    weights = weights, positions = linear$positions, constant = constant,
    is_known = function() are_estimable(found$X, regression_part(x, linear))
  )
}

check_offset_in_formula <- function(linear, frame) {
  if (!gives_offset(linear$recipe, frame, linear$offset)) {
    abort(
      "argument", "New rows cannot give the fit's argument `offset`. Write it in the formula, as ",
      "`offset()`, and fit it again."
    )
  }
}

predictor_value <- function(rows, p) as.vector(rows$weights %*% p[rows$positions]) + rows$constant

linked_predictions <- function(x, rows, type, asked, labels) {
  part <- linear_part(x$model, x, NULL)
  fit <- stats::setNames(predictor_value(rows, maximum_of(x)), labels)
  if (!asks_uncertainty(asked)) {
    return(if (type == "link") fit else replace(fit, TRUE, part$link$inverse(fit)))
  }
  table <- linear_uncertainty(x, part, fit, rows$weights, rows$is_known(), asked)
  if (asked$interval == "prediction") {
    # The predictive likelihood of a linear model has Student's interval.
    quantile <- stats::qt((1 + plain_reference(x, asked$level)$level) / 2, x$model$scale$df)
    reach <- quantile * sqrt(table$se.fit^2 + model_sigma(x$model, x)^2)
    table[c("lwr", "upr")] <- list(fit - reach, fit + reach)
  }
  asked_columns(if (type == "link") table else on_response_scale(table, part$link), asked)
}

# Values that depend on several predictors or on thresholds, with a column for each class.
combined_predictions <- function(x, rows, type, asked, labels) {
  regression <- x$model$regression
  rows <- lapply(rows, function(one) replace(one, "weights", list(as.matrix(one$weights))))
  outcomes <- outcome_function(regression, rows, type)
  classes <- if (type == "link") regression$classes[-1L] else regression$classes
  fit <- matrix(outcomes(maximum_of(x)), length(labels), dimnames = list(labels, classes))
  if (!asks_uncertainty(asked)) {
    return(if (is.null(classes)) fit[, 1L] else fit)
  }
  is_known <- Reduce(`&`, lapply(rows, function(one) one$is_known()))
  table <- predictions_with(x, function(p) outcomes(p) * ifelse(is_known, 1, NA), NULL, asked)
  table$fit <- c(fit)
  tables <- lapply(split(table, c(col(fit))), `rownames<-`, labels)
  one_or_list(stats::setNames(tables, classes))
}

outcome_function <- function(regression, rows, type) {
  cuts <- regression$thresholds
  function(p) {
    predictors <- do.call(cbind, lapply(rows, predictor_value, p))
    c(if (type == "link") {
      predictors
    } else if (!is.null(cuts)) {
      class_probabilities(predictors[, 1L], drop(cuts$map %*% p[cuts$columns]), cuts$link)
    } else if (is.null(regression$classes)) {
      link_named(regression$link)$inverse(predictors[, 1L]) *
        (1 - link_named(regression$zero_link)$inverse(predictors[, 2L]))
    } else {
      odds <- exp(cbind(0, predictors) - pmax(apply(predictors, 1L, max), 0))
      odds / rowSums(odds)
    })
  }
}

#' @export
linear_part.function_model <- function(model, x, trait) {
  if (!has_regression(model)) {
    return(NextMethod())
  }
  mean <- model$regression$predictors[["mean"]]
  if (is.null(mean)) {
    abort("argument", "A multinomial model has a predictor for each class. Use the fit itself.")
  }
  regression_part(x, mean)
}

regression_part <- function(x, linear) {
  model <- x$model
  positions <- linear$positions
  names <- model$parameters[positions]
  weights <- or_each(stats::model.weights(model$frame), 1, nrow(model$frame))
  list(
    estimates = stats::setNames(maximum_of(x)[positions], names(positions)),
    parameters = names, link = mean_link(model), recipe = linear$recipe,
    frame = if (all(weights > 0)) model$frame else model$frame[weights > 0, , drop = FALSE],
    covariance = function() {
      if (has_own_covariance(x)) model$regression$covariance[names, names, drop = FALSE]
    },
    profile = function(weights, reference) profiled_sums(x, positions, weights, reference)
  )
}

mean_link <- function(model) {
  if (!inherits(model, "glm_model")) {
    return(link_named(c(model$regression[["link"]], "identity")[[1L]]))
  }
  # A family's name for its link proves nothing; see R/adapter-glm-family.R.
  standard <- c(model$standard$link$name, "own")[[1L]]
  link_named(standard, model$user$family, model$limits)
}

# What the fit itself found holds only at its own maximum.
is_fits_maximum <- function(x) is.null(other_maximum_remark(x, 4L)) && all(x$fits$finished)

has_own_covariance <- function(x) {
  model <- x$model
  is_inside <- (maximum_of(x) > model$lower & maximum_of(x) < model$upper)
  !is.null(model$regression$covariance) && is_fits_maximum(x) &&
    all(is_inside[coefficient_positions(model)])
}

fitted_modes <- function(x) {
  modes <- x$model$regression$modes
  if (length(modes) == 0L || !is_fits_maximum(x)) {
    abort(
      "argument", "The random effects are the fit's own, and ",
      if (length(modes) == 0L) "it gave none" else "the profile's maximum is not the fit's",
      ". Fit it again from `coef()` of this result, or predict with `re.form = NA`."
    )
  }
  modes
}

#' @export
model_fitted.function_model <- function(model, x, ...) {
  if (!has_regression(model)) {
    return(NextMethod())
  }
  predict_from(model, x, NULL, type = if (inherits(model, "cox_model")) "link" else "response")
}

#' @export
model_residuals.function_model <- function(model, x, ...) {
  if (!has_regression(model) || !inherits(model, c("linear_model", "least_squares_model"))) {
    return(NextMethod())
  }
  -model_fitted(model, x) + as.double(model$frame[[1L]])
}

#' @export
model_fixef.function_model <- function(model, x, ...) {
  if (has_regression(model)) {
    return(maximum_of(x)[coefficient_positions(model)])
  }
  if (!inherits(model, "covariance_model")) {
    return(NextMethod())
  }
  linear <- model[["predictors"]][names(model[["predictors"]]) != "size"]
  if (length(linear) == 0L) refuse_unsaved("fixef")
  maximum_of(x)[sort(unique(unlist(lapply(linear, `[[`, "columns"))))]
}

#' @export
model_vcov.function_model <- function(model, x, ...) {
  if (!has_regression(model)) {
    return(NextMethod())
  }
  if (!has_own_covariance(x)) {
    abort(
      "argument", "The covariance matrix of the coefficients is the fit's own, and ",
      if (is.null(model$regression$covariance)) {
        "it kept none. Fit it again with its Hessian, as by `Hess = TRUE`."
      } else {
        "the profile's maximum is not the fit's, or has a coefficient on a bound."
      }
    )
  }
  model$regression$covariance
}

#' @export
model_ranef.covariance_model <- function(model, x, ...) {
  if (!has_regression(model)) refuse_unsaved("ranef")
  tables <- lapply(fitted_modes(x), as.data.frame)
  stats::setNames(tables, term_names(model)[seq_along(tables)])
}

# In a meta-analysis, each study's effect is its residual times the share that tau2 has of it.
#' @export
model_ranef.least_squares_model <- function(model, x, ...) {
  if (!is_meta_analysis(model)) {
    return(NextMethod())
  }
  if (!has_regression(model)) refuse_unsaved("ranef")
  effects <- model_residuals(model, x) * (1 - model$regression$sampling / total_variances(x))
  list(tau2 = data.frame(`(Intercept)` = effects, check.names = FALSE))
}

# Each study's sampling variance plus tau2.
total_variances <- function(x) deviations_function(x$model$variances)(maximum_of(x))^2

is_meta_analysis <- function(model) {
  inherits(model, "least_squares_model") && identical(model$variances[[1L]]$kind, "added")
}
