# A latent model's effects and predictions at its estimates.

# What Rust gives at `parameters`. Each coefficient has its `term` and `trait`. For each trait there
# are the fixed `effects`, and the `thresholds`, the first being 0. `means` is records by traits.
latent_estimates <- function(model, parameters, control) {
  found <- call_mixed(rs_latent_estimates, model, control, parameters = as.double(parameters))
  traits <- seq_along(model$families)
  columns <- lapply(mixed_designs(model), function(design) as.character(colnames(design)))
  cuts <- lapply(model$families, function(family) {
    labels <- family$levels$labels
    paste(labels[-length(labels)], labels[-1L], sep = "|")[-1L]
  })
  found$term <- unlist(c(columns, cuts))
  found$trait <- rep(c(traits, traits), lengths(c(columns, cuts)))
  by_trait <- split(stats::setNames(found$coefficients, found$term), factor(found$trait, traits))
  found$effects <- unname(Map(utils::head, by_trait, lengths(columns)))
  found$thresholds <- unname(Map(c, 0, Map(utils::tail, by_trait, lengths(cuts))))
  found$means <- latent_offsets(model)
  found$means[!is.na(model$y)] <- found$means[!is.na(model$y)] +
    unlist(Map(function(x, b) as.vector(x %*% b), mixed_designs(model), found$effects))
  found
}

# The same with every fixed effect fitted, so that each has its `covariance`.
fitted_estimates <- function(model, parameters, control) {
  if (length(model$coefficients$column) > 0L) model <- without_extras(model)
  found <- latent_estimates(model, parameters[seq_along(model$parameters)], control)
  names <- if (model$joint) paste0(colnames(model$y)[found$trait], ":", found$term) else found$term
  found$covariance <- matrix(found$covariance, length(names), dimnames = list(names, names))
  found
}

latent_fixed_effects <- function(model, parameters, control) {
  found <- fitted_estimates(model, parameters, control)
  columns <- list(
    term = found$term, estimate = found$coefficients,
    std.error = sqrt(diag(found$covariance, names = FALSE))
  )
  tables <- lapply(seq_along(model$families), function(trait) {
    lapply(columns, `[`, found$trait == trait)
  })
  stack_traits(stats::setNames(tables, trait_names(model)))
}

latent_covariance <- function(x, picked) {
  found <- fitted_estimates(x$model, maximum_of(x, picked$fits), x$control)
  kept <- found$trait %in% picked$columns
  (found$covariance + t(found$covariance))[kept, kept, drop = FALSE] / 2
}

inverse_links <- list(
  identity = identity, log = exp, probit = stats::pnorm, logit = stats::plogis,
  cloglog = function(predictors) -expm1(-exp(predictors)),
  loglog = function(predictors) exp(-exp(-predictors)), cauchit = stats::pcauchy
)

# A row for each predictor, and a column for each of the classes that the thresholds divide.
class_probabilities <- function(predictors, thresholds, link) {
  below <- inverse_links[[link]](outer(-predictors, unname(thresholds), `+`))
  cbind(below, 1) - cbind(0, below)
}

# The mean outcome at given linear predictors, or for an ordinal trait each category's probability.
expected_outcomes <- function(family, predictors, thresholds) {
  if (family$name != "ordinal") {
    return(inverse_links[[family$link]](predictors))
  }
  `colnames<-`(class_probabilities(predictors, thresholds, "probit"), family$levels$labels)
}

expected_scores <- function(expected, family) {
  if (family$name == "ordinal") drop(expected %*% family$scores) else expected
}

prediction_type <- function(type) check_choice(type, "type", c("link", "response"))

# `new` is as predict_records() takes it, or NULL for the fitted records. Beside other traits, an
# ordinal one has its mean score.
latent_predictions <- function(x, trait, new, effects, type) {
  model <- x$model
  columns <- pick_traits(x, trait)$columns
  found <- latent_estimates(model, maximum_of(x), x$control)
  working <- working_result(x, found)
  fixed <- stats::setNames(found$effects, trait_names(model))[columns]
  if (is.null(new)) {
    means <- with_offsets(fitted_means(x, trait, NULL, fixed), x, trait)
    means <- with_random_effects(means, working, trait, effects)
    predictors <- by_trait(means, model$records)
  } else {
    predictors <- predict_records(working, trait, new, effects, fixed)
  }
  if (type == "link") {
    return(predictors)
  }
  if (length(columns) == 1L) {
    return(expected_outcomes(family_of(model, columns), predictors, found$thresholds[[columns]]))
  }
  for (place in seq_along(columns)) {
    family <- family_of(model, columns[[place]])
    expected <- expected_outcomes(family, predictors[, place], found$thresholds[[columns[[place]]]])
    predictors[, place] <- expected_scores(expected, family)
  }
  predictors
}

latent_residuals <- function(x, trait) {
  model <- x$model
  columns <- pick_traits(x, trait)$columns
  observed <- Map(function(family, column, offset) {
    y <- unname(model$y[, column])
    switch(family$name, gaussian = y + offset, ordinal = family$scores[y + 1], y / family$trials)
  }, model$families[columns], columns, with_offsets(as.list(0 * columns), x, trait))
  expected <- model_fitted(model, x, trait)
  if (length(columns) == 1L) expected <- expected_scores(expected, family_of(model, columns))
  -expected + unlist(observed)
}

latent_wald_tests <- function(x, trait) {
  model <- x$model
  picked <- one_fit(x, trait)
  found <- fitted_estimates(model, maximum_of(x, picked$fits), x$control)
  tests <- lapply(picked$columns, function(column) {
    terms <- model$fixed[[column]]$term
    fixed <- which(found$trait == column)[seq_along(terms)]
    rows <- split(seq_along(terms), factor(terms, setdiff(terms, "(Intercept)")))
    squares <- if (length(rows) > 0L) {
      covariance <- found$covariance[fixed, fixed, drop = FALSE]
      (sequential_contrasts(seq_along(terms), covariance) %*% found$coefficients[fixed])^2
    }
    if (model$joint) names(rows) <- sprintf("%s:%s", colnames(model$y)[[column]], names(rows))
    data.frame(Df = lengths(rows), Chisq = vapply(rows, function(term) sum(squares[term]), 0))
  })
  table <- do.call(rbind, tests)
  table$`Pr(>Chisq)` <- stats::pchisq(table$Chisq, table$Df, lower.tail = FALSE)
  anova_table(table, "Sequential Wald tests")
}
