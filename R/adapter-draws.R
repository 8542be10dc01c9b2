# New responses for the models of R/adapter-predictors.R, for the bootstrap.

refuse_draws <- function(...) abort("argument", "The model cannot simulate its data: ", ..., ".")

observation_counts <- function(model) {
  if (!agree(model$weights, round(model$weights))) {
    refuse_draws("its weights are not counts")
  }
  round(model$weights)
}

# A weight counts observations, and each gets a draw of its own.
one_row_each <- function(model) {
  if (any(model$weights != 1)) {
    model <- with_rows_picked(model, rep(seq_along(model$weights), observation_counts(model)))
  }
  replace(model, "weights", list(rep(1, length(model$weights))))
}

# By the name of a distribution, or of the link that is its quantile function.
draw_latent <- function(name, count, df = NULL) {
  switch(
    name, gaussian = , probit = stats::rnorm(count), logistic = , logit = stats::rlogis(count),
    cauchy = , cauchit = stats::rcauchy(count), extreme = , cloglog = log(stats::rexp(count)),
    gumbel = -log(stats::rexp(count)), t = stats::rt(count, df)
  )
}

#' @export
with_drawn_response.count_model <- function(model, parameters) {
  model <- one_row_each(model)
  at <- predictors_at(model, parameters)
  size <- length(model$weights)
  y <- if (is.null(at$size)) {
    stats::rpois(size, exp(at$mean))
  } else {
    stats::rnbinom(size, exp(at$size), mu = exp(at$mean))
  }
  if (!is.null(at$zero)) {
    y[draw_latent(model$zero_link, size) < at$zero] <- 0
  }
  replace(model, "response", list(list(y = y)))
}

# Class by class, each from the observations that are left.
#' @export
with_drawn_response.multinomial_model <- function(model, parameters) {
  logits <- cbind(0, do.call(cbind, predictors_at(model, parameters)))
  odds <- exp(logits - logits[cbind(seq_len(nrow(logits)), max.col(logits, "first"))])
  left <- totals <- observation_counts(model)
  for (class in seq_len(ncol(odds))) {
    rest <- rowSums(odds[, class:ncol(odds), drop = FALSE])
    drawn <- stats::rbinom(length(left), left, ifelse(rest > 0, odds[, class] / rest, 0))
    model$response$y[, class] <- drawn / totals
    left <- left - drawn
  }
  model
}

#' @export
with_drawn_response.interval_model <- function(model, parameters) {
  model <- one_row_each(model)
  at <- with_defaults(predictors_at(model, parameters), list(scale = 0))
  law <- model$distribution
  noise <- exp(at$scale) * draw_latent(law$name, length(model$weights), law$df)
  if (is.null(at$location)) {
    with_drawn_levels(model, parameters, noise)
  } else {
    with_drawn_times(model, at$location + noise)
  }
}

with_drawn_levels <- function(model, parameters, noise) {
  if (is.null(model[["thresholds"]])) {
    refuse_draws(
      "it does not hold the design of its thresholds. Profile a fit without aliased ones again"
    )
  }
  level <- rep(1L, length(noise))
  for (cut in seq_len(nrow(model$thresholds$map))) {
    threshold <- threshold_predictor(model, rep(cut, length(noise)))
    level <- level +
      (noise > drop(threshold$x %*% parameters[threshold$columns]) + threshold$offset)
  }
  model$predictors[c("lower", "upper")] <- lapply(
    list(level - 1L, level), threshold_predictor, model = model
  )
  model
}

with_drawn_times <- function(model, times) {
  seen <- model$response
  is_open <- cbind(is.infinite(seen$lower), is.infinite(seen$upper))
  if (any(!seen$exact & rowSums(is_open) == 0L)) {
    refuse_draws("a time that is censored to an interval does not tell when else it was inspected")
  }
  recorded <- ifelse(is_open[, 1L], seen$upper, seen$lower)
  first <- -censoring_times(-recorded, is_open[, 1L])
  last <- censoring_times(recorded, is_open[, 2L])
  model$response <- list(
    lower = ifelse(times <= first, -Inf, pmin(times, last)),
    upper = ifelse(times <= first, first, ifelse(times > last, Inf, times)),
    exact = times > first & times <= last, constant = 0 * times
  )
  model
}

# A censored row keeps its time. Any other gets one from Kaplan and Meier's estimate of the
# censoring law, given that it was not censored before its own time (Davison and Hinkley 1997,
# section 3.5).
censoring_times <- function(time, is_censored) {
  steps <- sort(unique(time[is_censored]))
  leaving <- tabulate(match(time[is_censored], steps), length(steps))
  staying <- length(time) - findInterval(steps, sort(time))
  survival <- cumprod(staying / (staying + leaving))
  reached <- c(1, survival)[findInterval(time, steps, left.open = TRUE) + 1L]
  passed <- findInterval(-reached * stats::runif(length(time)), -survival)
  ifelse(is_censored, time, c(steps, Inf)[passed + 1L])
}
