# A knot is a value of one trait's term at which the bootstrap simulates data. It is a row with the
# `truth` that the data are drawn from, the `size` that it is to reach, and the deviances `drawn`.

# The first draws are a trial, in which each is refitted by both of the sampler's searches.
most_trial_draws <- 60

new_knots <- function(fit, term, value, size, reach = 0) {
  columns <- list(
    fit = fit, term = term, value = value, size = size, reach = reach, deviance = NA_real_,
    cutoff = NA_real_, error = NA_real_, atom = NA, truth = list(NULL), drawn = list(NULL),
    problem = list(NULL), unconverged = 0L, missed = 0L
  )
  list2DF(lapply(columns, rep_len, length(value)))
}

# Brings each knot up to its `size`. Of the sampler's two searches, the costly one is kept only if
# it changes a deviance in the trial.
fill_knots <- function(knots, sampler, x, source, stage) {
  knots <- find_truths(knots, x, source)
  stage <- if (x$control$progress) stage
  searches <- sampler$searches
  if (length(searches) > 1L && all(lengths(knots$drawn) == 0L)) {
    trial <- min(most_trial_draws, length(sampler$seeds) / 6)
    sizes <- pmin(knots$size, ceiling(trial / nrow(knots)))
    knots <- add_draws(knots, sizes, searches, sampler, stage)
  }
  add_draws(knots, knots$size, searches[1L + any(knots$missed > 0L)], sampler, stage)
}

# The constrained estimate at each new knot. A knot that has none gets no draws.
find_truths <- function(knots, x, source) {
  for (i in which(lengths(knots$truth) == 0L)) {
    point <- constrained_fits(x, knots$value[[i]], knots$term[[i]], knots$fit[[i]], source)
    knots$truth[[i]] <- point$parameters[1L, ]
    knots$deviance[[i]] <- curve_columns(x, point)$deviance
  }
  knots$size[!vapply(knots$truth, function(truth) all(is.finite(truth)), NA)] <- 0
  knots
}

# Draw number i uses the same random numbers at every knot, so the cutoffs of neighbouring knots
# differ by little noise.
add_draws <- function(knots, sizes, searches, sampler, stage) {
  jobs <- list()
  for (i in which(lengths(knots$drawn) < sizes)) {
    numbers <- seq(length(knots$drawn[[i]]) + 1L, sizes[[i]])
    job <- c(lapply(knots[c("fit", "term", "value", "truth")], `[[`, i), knot = i)
    chunks <- split_evenly(numbers, ceiling(length(numbers) / sampler$chunk))
    jobs <- c(jobs, lapply(chunks, function(chunk) c(job, list(numbers = chunk))))
  }
  results <- warn_once(map_on_plan(jobs, refit_draws, sampler, searches, stage = stage))
  for (j in seq_along(jobs)) {
    i <- jobs[[j]]$knot
    result <- results[[j]]
    knots$drawn[[i]] <- c(knots$drawn[[i]], result$deviances)
    knots$unconverged[[i]] <- knots$unconverged[[i]] + result$unconverged
    knots$missed[[i]] <- knots$missed[[i]] + result$missed
    if (!is.null(result$problem)) knots$problem[[i]] <- result$problem
  }
  knots
}
