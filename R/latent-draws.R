# Outcomes drawn from a latent model.

# A family is drawn again until its proband has the outcome that brought it in. This many rounds
# suffice for a prevalence of about 1 in 1,000.
most_proband_rounds <- 20000L

# A function that draws the outcomes of all records, at `parameters`.
outcome_sampler <- function(model, parameters, control) {
  found <- latent_estimates(model, parameters, control)
  part <- gaussian_part(model, found$entries, 0)
  gaussian <- for_draws(part$model, control)
  size <- nrow(model$y)
  count <- normals_per_draw(gaussian, control)
  draw <- function() {
    normals <- stats::rnorm(count)
    predictors <- found$means + c(drawn_records(gaussian, part$parameters, normals, control))
    as.double(switch(model$family$name,
      ordinal = findInterval(predictors + stats::rnorm(size), found$thresholds),
      poisson = stats::rpois(size, exp(predictors)),
      binomial = stats::rbinom(size, model$trials, expected_outcomes(model, predictors))
    ))
  }
  probands <- which(model$probands > 0L)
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
in_form_of_response <- function(y, model) {
  levels <- model$levels
  if (any(model$trials != 1)) {
    cbind(successes = y, failures = model$trials - y)
  } else if (!is.null(levels$prototype)) {
    factor(levels$labels[y + 1], levels(levels$prototype), ordered = is.ordered(levels$prototype))
  } else if (model$family$name == "ordinal") {
    model$scores[y + 1]
  } else {
    y
  }
}

#' @export
simulate_from.latent_model <- function(model, x, nsim, trait = NULL, ...) {
  check_no_dots(...)
  check_draws_memory(2 * nsim * nrow(model$y), x$control$memory)
  draw <- outcome_sampler(model, maximum_of(x, one_fit(x, trait)$fits), x$control)
  structure(
    as_draws(lapply(seq_len(nsim), function(index) in_form_of_response(draw(), model))),
    row.names = if (anyDuplicated(model$records) > 0L) seq_along(model$records) else model$records
  )
}

simulated_latent_model <- function(sampler, truth, seed) {
  model <- sampler$model
  draw <- outcome_sampler(model, truth, sampler$control)
  set.seed(seed)
  model$y[] <- draw()
  model
}
