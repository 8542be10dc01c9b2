# Outcomes drawn from a latent model.

# A family is drawn again until its proband has the outcome that brought it in. This many rounds
# suffice for a prevalence of about 1 in 1,000.
most_proband_rounds <- 20000L

# A function that draws the outcomes at `parameters`, as the model's `y` has them.
outcome_sampler <- function(model, parameters, control) {
  if (is_case_control(model)) {
    abort("argument", "A case-control sample cannot be simulated: the outcomes chose its people.")
  }
  family <- family_of(model)
  found <- latent_estimates(model, parameters, control)
  entries <- reported_point(model, parameters)[seq_along(entry_names(model))]
  part <- gaussian_part(model, if (lacks_scale(model)) c(found$entries, 0) else entries)
  gaussian <- for_draws(part$model, control)
  count <- normals_per_draw(gaussian, control)
  draw <- function() {
    y <- found$means + drawn_records(gaussian, part$parameters, stats::rnorm(count), control)
    y[is.na(model$y)] <- NA
    for (trait in which(are_latent(model$families))) {
      seen <- !is.na(model$y[, trait])
      y[seen, trait] <- drawn_outcomes(
        family_of(model, trait), y[seen, trait], found$thresholds[[trait]], model$joint
      )
    }
    y
  }
  probands <- which(family$probands > 0L)
  function() {
    y <- draw()
    for (round in seq_len(most_proband_rounds)) {
      again <- found$families %in% found$families[probands[y[probands] != model$y[probands]]]
      if (!any(again)) {
        return(y)
      }
      y[again] <- draw()[again]
    }
    abort("proband", "The probands' outcomes are too rare under the model to be drawn.")
  }
}

# Beside other traits, the `predictors` of a liability are drawn with its residual.
drawn_outcomes <- function(family, predictors, thresholds, joint) {
  size <- length(predictors)
  if (family$name == "poisson") {
    stats::rpois(size, exp(predictors))
  } else if (joint || family$name == "ordinal") {
    findInterval(predictors + if (joint) 0 else stats::rnorm(size), thresholds)
  } else {
    stats::rbinom(size, family$trials, expected_outcomes(family, predictors))
  }
}

# In the form that the user's response had.
in_form_of_response <- function(y, family) {
  levels <- family$levels
  if (any(family$trials != 1, na.rm = TRUE)) {
    cbind(successes = y, failures = family$trials - y)
  } else if (!is.null(levels$prototype)) {
    factor(levels$labels[y + 1], levels(levels$prototype), ordered = is.ordered(levels$prototype))
  } else if (family$name == "ordinal") {
    family$scores[y + 1]
  } else {
    y
  }
}

# Several traits are a matrix of numbers, in which a category is its score.
latent_draws <- function(x, nsim, trait) {
  model <- x$model
  columns <- pick_traits(x, trait)$columns
  check_draws_memory(2 * nsim * length(model$y), x$control$memory)
  draw <- outcome_sampler(model, maximum_of(x), x$control)
  offsets <- with_offsets(as.list(0 * columns), x, trait)
  lapply(seq_len(nsim), function(index) {
    y <- draw()
    drawn <- Map(function(column, offset) {
      family <- family_of(model, column)
      if (length(columns) > 1L) family$levels <- NULL
      values <- y[, column]
      if (family$name == "gaussian") values + offset else in_form_of_response(values, family)
    }, stats::setNames(columns, trait_names(model)[columns]), offsets)
    if (length(columns) == 1L) drawn[[1L]] else by_trait(drawn, NULL)
  })
}
