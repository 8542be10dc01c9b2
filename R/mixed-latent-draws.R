# Outcomes drawn from a latent model.

# A family is drawn again until its proband has the outcome that brought it in. This many rounds
# suffice for a prevalence of about 1 in 1,000.
most_proband_rounds <- 20000L

# A function that draws the outcomes of all records, at `parameters`.
outcome_sampler <- function(model, parameters, control) {
  family <- family_of(model)
  found <- latent_estimates(model, parameters, control)
  part <- gaussian_part(model, found$entries, 0)
  gaussian <- for_draws(part$model, control)
  size <- nrow(model$y)
  count <- normals_per_draw(gaussian, control)
  draw <- function() {
    normals <- stats::rnorm(count)
    predictors <- found$means + c(drawn_records(gaussian, part$parameters, normals, control))
    as.double(switch(family$name,
      ordinal = findInterval(predictors + stats::rnorm(size), found$thresholds),
      poisson = stats::rpois(size, exp(predictors)),
      binomial = stats::rbinom(size, family$trials, expected_outcomes(model, predictors))
    ))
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

# In the form that the user's response had.
in_form_of_response <- function(y, family) {
  levels <- family$levels
  if (any(family$trials != 1)) {
    cbind(successes = y, failures = family$trials - y)
  } else if (!is.null(levels$prototype)) {
    factor(levels$labels[y + 1], levels(levels$prototype), ordered = is.ordered(levels$prototype))
  } else if (family$name == "ordinal") {
    family$scores[y + 1]
  } else {
    y
  }
}

latent_draws <- function(x, nsim, trait) {
  check_draws_memory(2 * nsim * nrow(x$model$y), x$control$memory)
  draw <- outcome_sampler(x$model, maximum_of(x, one_fit(x, trait)$fits), x$control)
  lapply(seq_len(nsim), function(index) in_form_of_response(draw(), family_of(x$model)))
}
