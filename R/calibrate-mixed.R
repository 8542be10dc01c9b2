# Responses drawn from a mixed model. Only the fixed effects that are parameters are not 0, since no
# deviance depends on the others.

# Up to this many rows, an inverse is drawn from as its matrix would be, so that a seed gives one
# answer for `K` and `Kinv`.
few_inverted_rows <- 500L

# The model with each matrix cut to the rows that have records, in the records' order.
for_draws <- function(model, control) {
  model$effects <- lapply(model$effects, function(effect) {
    rows <- setdiff(effect$level, 0L)
    if (effect$kind == "inverse" && length(effect$labels) <= few_inverted_rows) {
      effect[c("kind", "matrix")] <- list("dense", invert(effect$matrix$inverse, rows, control))
    } else if (effect$kind %in% c("dense", "sparse") &&
                 !identical(rows, seq_along(effect$labels))) {
      effect$matrix <- effect$matrix[rows, rows, drop = FALSE]
    } else {
      return(effect)
    }
    effect$level[] <- match(effect$level, rows, nomatch = 0L)
    replace(effect, "labels", list(effect$labels[rows]))
  })
  model
}

# The normal deviates that one draw takes.
normals_per_draw <- function(model, control) {
  call_mixed(rs_normals_per_draw, model, control, fits = 1L)
}

# A matrix of records by traits for each draw, side by side.
drawn_records <- function(model, parameters, normals, control) {
  y <- call_mixed(
    rs_draw, model, control, parameters = as.double(parameters), normals = normals, fits = 1L
  )
  matrix(y, nrow(model$y))
}

seeded_records <- function(sampler, parameters, seeds) {
  model <- for_draws(sampler$model, sampler$control)
  count <- normals_per_draw(model, sampler$control)
  normals <- vapply(seeds, function(seed) {
    set.seed(seed)
    stats::rnorm(count)
  }, numeric(count))
  drawn_records(model, parameters, normals, sampler$control)
}

# One trait for each seed, with the gaps of the trait numbered `fit`.
simulated_traits_model <- function(sampler, parameters, fit, seeds) {
  model <- sampler$model
  y <- seeded_records(sampler, parameters, seeds)
  y[is.na(model$y[, fit]), ] <- NA
  model$centres <- NULL
  replace(model, c("y", "traits"), list(y, as.character(seq_along(seeds))))
}

simulated_joint_model <- function(sampler, parameters, seed) {
  model <- sampler$model
  seen <- !is.na(model$y)
  model$y[seen] <- seeded_records(sampler, parameters, seed)[seen]
  model
}

simulated_latent_model <- function(sampler, truth, seed) {
  model <- sampler$model
  draw <- outcome_sampler(model, truth, sampler$control)
  set.seed(seed)
  model$y[] <- draw()
  model
}
