# The bootstrap's draws. A sampler is all that a worker needs to simulate data and refit them.
# Each draw has its own seed, so it is the same wherever and in whatever order it is made.

new_sampler <- function(x, recipe) {
  model <- x$model
  mixed <- inherits(model, "mixed_model")
  batched <- mixed && !inherits(model, "two_trait_model")
  list(
    model = model, quantities = x$quantities, control = replace(x$control, "progress", FALSE),
    simulate = recipe$simulate, generator = recipe$generator,
    seeds = with_generator(recipe$generator, {
      set.seed(recipe$seed)
      sample.int(.Machine$integer.max, draw_count("bootstrap", recipe))
    }),
    roots = if (mixed) lapply(model$effects, effect_root, model$pedigree),
    # The responses of one chunk share a decomposition, so such chunks are large.
    chunk = if (batched) min(max(5e6 %/% nrow(model$y), 4), 2000) else 25, batched = batched
  )
}

# Runs code that sets seeds, and leaves the user's generator as it was.
with_generator <- function(generator, code) {
  kinds <- RNGkind()
  state <- globalenv()[[".Random.seed"]]
  select <- function(kinds) suppressWarnings(do.call(RNGkind, as.list(kinds)))
  on.exit({
    select(kinds)
    rm(".Random.seed", envir = globalenv())
    if (!is.null(state)) assign(".Random.seed", state, envir = globalenv())
  })
  select(generator)
  code
}

# The `deviances` of the draws `job$numbers` at one knot, and a `problem` that one of them met.
# As in null_deviances(), a minus sign marks a lower bound.
refit_draws <- function(job, sampler) {
  quantity <- lapply(sampler$quantities[[job$term]], function(field) {
    if (is.matrix(field)) field[, job$fit] else field
  })
  problem <- NULL
  refit <- function(model) {
    force(model)
    tryCatch(
      null_deviances(model, quantity, job$value, job$truth, sampler$control),
      error = function(error) {
        problem <<- error
        rep(NA_real_, max(1L, length(model$traits)))
      }
    )
  }
  # Each trait has its own draws, so that their Monte Carlo errors do not all point one way.
  seeds <- (sampler$seeds[job$numbers] + (job$fit - 1)) %% .Machine$integer.max
  deviances <- with_generator(sampler$generator, if (sampler$batched) {
    refit(simulated_traits_model(sampler, job$truth, job$fit, seeds))
  } else {
    vapply(seeds, function(seed) refit(simulated_model(sampler, job$truth, seed)), 0)
  })
  list(deviances = deviances, problem = problem)
}

simulated_model <- function(sampler, truth, seed) {
  model <- sampler$model
  if (inherits(model, "two_trait_model")) {
    return(simulated_pair_model(sampler, truth, seed))
  }
  set.seed(seed)
  if (inherits(model, "regression_model")) {
    return(resample(model, truth))
  }
  data <- sampler$simulate(truth, model$data)
  if (is.null(data)) abort("argument", "`simulate` must return the new data, not NULL.")
  with_data(model, data)
}
