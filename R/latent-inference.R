# A latent model's effects, predictions and draws at its estimates.

is_gaussian_mixed <- function(model) {
  inherits(model, "mixed_model") && !inherits(model, "latent_model")
}

# What Rust gives at `parameters`, with all fixed `effects` and the `thresholds`, the first being 0.
latent_estimates <- function(model, parameters, control) {
  found <- call_mixed(rs_latent_estimates, model, control, parameters = as.double(parameters))
  held <- model$coefficients$column
  fitted <- setdiff(seq_len(ncol(model$X)), held)
  found$effects <- numeric(ncol(model$X))
  found$effects[c(fitted, held)] <- c(
    found$coefficients[seq_along(fitted)], parameters[residual_position(model) + seq_along(held)]
  )
  found$thresholds <- c(0, utils::tail(found$coefficients, length(model$scores) - 2L))
  found$means <- as.vector(model$X %*% found$effects) + latent_offsets(model)
  found
}

# The same with every fixed effect fitted, so that each has its `covariance`.
fitted_estimates <- function(model, parameters, control) {
  if (length(model$coefficients$column) > 0L) model <- without_extras(model)
  found <- latent_estimates(model, parameters[seq_along(model$parameters)], control)
  labels <- model$levels$labels
  names <- c(colnames(model$X), paste(labels[-length(labels)], labels[-1L], sep = "|")[-1L])
  names(found$coefficients) <- names
  found$covariance <- matrix(found$covariance, length(names), dimnames = list(names, names))
  found
}

#' @export
fixed_effects.latent_model <- function(model, parameters, trait, control) {
  found <- fitted_estimates(model, parameters, control)
  as_table(list(
    term = as.character(names(found$coefficients)), estimate = unname(found$coefficients),
    std.error = sqrt(diag(found$covariance, names = FALSE))
  ))
}

#' @export
model_vcov.latent_model <- function(model, x, trait, ...) {
  covariance <- fitted_estimates(model, maximum_of(x, one_fit(x, trait)$fits), x$control)$covariance
  (covariance + t(covariance)) / 2
}

# The Gaussian `model` of the linear predictors and its `parameters`, with this `residual` variance.
gaussian_part <- function(model, entries, residual) {
  model <- without_extras(model)
  class(model) <- setdiff(class(model), "latent_model")
  parameters <- converted(model, rbind(c(entries, residual)), reverse = TRUE)
  list(model = model, parameters = parameters)
}

# The result as that of the weighted Gaussian records that give the same random effects. With
# probands, such records would not give the same fixed effects, which are then taken as known.
working_result <- function(x, found = latent_estimates(x$model, maximum_of(x), x$control)) {
  part <- gaussian_part(x$model, found$entries, 1)
  model <- part$model
  model$residual$weights <- found$weights
  model$y[] <- found$working - latent_offsets(model)
  if (any(model$probands > 0L)) {
    model$y[] <- found$working - found$means
    model$X <- model$X[, 0L, drop = FALSE]
  }
  x$model <- model
  x$fits$parameters <- part$parameters
  x
}

# The mean outcome at given linear predictors, or for an ordinal trait each category's probability.
expected_outcomes <- function(model, predictors, thresholds) {
  if (model$family$name != "ordinal") {
    inverse <- list(probit = stats::pnorm, logit = stats::plogis, log = exp)[[model$family$link]]
    return(inverse(predictors))
  }
  above <- stats::pnorm(outer(predictors, thresholds, `-`))
  `colnames<-`(cbind(1, above) - cbind(above, 0), model$levels$labels)
}

#' @export
predict_from.latent_model <- function(model, x, newdata,
                                      re.form = NULL, # nolint: object_name_linter.
                                      allow.new.levels = FALSE, # nolint: object_name_linter.
                                      trait = NULL, type = c("link", "response"), ...) {
  check_no_dots(...)
  type <- check_choice(type, "type", c("link", "response"))
  check_flag(allow.new.levels, "allow.new.levels")
  random <- wants_random(re.form)
  one_fit(x, trait)
  found <- latent_estimates(model, maximum_of(x), x$control)
  working <- working_result(x, found)
  if (is.null(newdata)) {
    means <- list(found$means)
    if (random) means <- with_random_effects(means, working, NULL, model$effects)
    predictors <- by_trait(means, model$records)
  } else {
    # A method's caller is that of its generic, which is predict().
    new <- list(data = newdata, env = parent.frame(2L), allow = allow.new.levels)
    effects <- list(stats::setNames(found$effects, colnames(model$X)))
    predictors <- predict_records(working, NULL, new, random, effects)
  }
  if (type == "link") predictors else expected_outcomes(model, predictors, found$thresholds)
}

#' @export
model_fitted.latent_model <- function(model, x, trait, ...) {
  predict_from(model, x, NULL, trait = trait, type = "response")
}

#' @export
model_residuals.latent_model <- function(model, x, trait, ...) {
  expected <- model_fitted(model, x, trait)
  if (is.matrix(expected)) {
    return(model$scores[model$y[, 1L] + 1] - drop(expected %*% model$scores))
  }
  unname(model$y[, 1L]) / model$trials - expected
}

check_one_family <- function(fits) {
  sampling <- function(x) {
    if (!is_gaussian_mixed(x$model)) list(x$model$family, sum(x$model$probands))
  }
  if (length(unique(lapply(fits, sampling))) > 1L) {
    abort("argument", "The fits must have the same `family` and the same probands.")
  }
}

#' @export
model_anova.latent_model <- function(model, x, trait, fits, ...) {
  if (length(fits) > 1L) {
    return(NextMethod())
  }
  found <- fitted_estimates(model, maximum_of(x, one_fit(x, trait)$fits), x$control)
  terms <- model$fixed[[1L]]$term
  own <- seq_along(terms)
  rows <- split(own, factor(terms, setdiff(terms, "(Intercept)")))
  squares <- if (length(rows) > 0L) {
    (sequential_contrasts(own, found$covariance[own, own, drop = FALSE]) %*% found$effects)^2
  }
  statistic <- vapply(rows, function(term) sum(squares[term]), 0)
  table <- data.frame(
    Df = lengths(rows), Chisq = statistic,
    `Pr(>Chisq)` = stats::pchisq(statistic, lengths(rows), lower.tail = FALSE), check.names = FALSE
  )
  anova_table(table, "Sequential Wald tests")
}
