# A latent model's effects, predictions and draws at its estimates.

# What Rust gives at `parameters`, with all fixed `effects` and the `thresholds`, the first being 0.
latent_estimates <- function(model, parameters, control) {
  found <- call_mixed(rs_latent_estimates, model, control, parameters = as.double(parameters))
  held <- model$coefficients$column
  fitted <- setdiff(seq_len(ncol(model$X)), held)
  found$effects <- numeric(ncol(model$X))
  found$effects[c(fitted, held)] <- c(
    found$coefficients[seq_along(fitted)], parameters[residual_position(model) + seq_along(held)]
  )
  found$thresholds <- c(0, utils::tail(found$coefficients, length(family_of(model)$scores) - 2L))
  found$means <- as.vector(model$X %*% found$effects) + latent_offsets(model)
  found
}

# The same with every fixed effect fitted, so that each has its `covariance`.
fitted_estimates <- function(model, parameters, control) {
  if (length(model$coefficients$column) > 0L) model <- without_extras(model)
  found <- latent_estimates(model, parameters[seq_along(model$parameters)], control)
  labels <- family_of(model)$levels$labels
  names <- c(colnames(model$X), paste(labels[-length(labels)], labels[-1L], sep = "|")[-1L])
  names(found$coefficients) <- names
  found$covariance <- matrix(found$covariance, length(names), dimnames = list(names, names))
  found
}

latent_fixed_effects <- function(model, parameters, control) {
  found <- fitted_estimates(model, parameters, control)
  as_table(list(
    term = as.character(names(found$coefficients)), estimate = unname(found$coefficients),
    std.error = sqrt(diag(found$covariance, names = FALSE))
  ))
}

# The Gaussian `model` of the linear predictors and its `parameters`, with this `residual` variance.
gaussian_part <- function(model, entries, residual) {
  model <- without_extras(model)
  model$families <- list(gaussian_family)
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
  if (any(family_of(x$model)$probands > 0L)) {
    model$y[] <- found$working - found$means
    model$X <- model$X[, 0L, drop = FALSE]
  }
  x$model <- model
  x$fits$parameters <- part$parameters
  x
}

# The mean outcome at given linear predictors, or for an ordinal trait each category's probability.
expected_outcomes <- function(model, predictors, thresholds) {
  family <- family_of(model)
  if (family$name != "ordinal") {
    inverse <- list(probit = stats::pnorm, logit = stats::plogis, log = exp)[[family$link]]
    return(inverse(predictors))
  }
  above <- stats::pnorm(outer(predictors, thresholds, `-`))
  `colnames<-`(cbind(1, above) - cbind(above, 0), family$levels$labels)
}

prediction_type <- function(type = c("link", "response"), ...) {
  check_no_dots(...)
  check_choice(type, "type", c("link", "response"))
}

# `new` is as predict_records() takes it, or NULL for the fitted records.
latent_predictions <- function(x, trait, new, random, type) {
  model <- x$model
  one_fit(x, trait)
  found <- latent_estimates(model, maximum_of(x), x$control)
  working <- working_result(x, found)
  if (is.null(new)) {
    means <- list(found$means)
    if (random) means <- with_random_effects(means, working, NULL, model$effects)
    predictors <- by_trait(means, model$records)
  } else {
    effects <- list(stats::setNames(found$effects, colnames(model$X)))
    predictors <- predict_records(working, NULL, new, random, effects)
  }
  if (type == "link") predictors else expected_outcomes(model, predictors, found$thresholds)
}

latent_residuals <- function(model, expected) {
  family <- family_of(model)
  if (is.matrix(expected)) {
    return(family$scores[model$y[, 1L] + 1] - drop(expected %*% family$scores))
  }
  unname(model$y[, 1L]) / family$trials - expected
}

latent_wald_tests <- function(x, trait) {
  model <- x$model
  found <- fitted_estimates(model, maximum_of(x, one_fit(x, trait)$fits), x$control)
  terms <- model$fixed[[1L]]$term
  fixed <- seq_along(terms)
  rows <- split(fixed, factor(terms, setdiff(terms, "(Intercept)")))
  squares <- if (length(rows) > 0L) {
    (sequential_contrasts(fixed, found$covariance[fixed, fixed, drop = FALSE]) %*% found$effects)^2
  }
  statistic <- vapply(rows, function(term) sum(squares[term]), 0)
  table <- data.frame(
    Df = lengths(rows), Chisq = statistic,
    `Pr(>Chisq)` = stats::pchisq(statistic, lengths(rows), lower.tail = FALSE), check.names = FALSE
  )
  anova_table(table, "Sequential Wald tests")
}
