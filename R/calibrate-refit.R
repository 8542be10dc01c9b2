# The bootstrap's draws. A sampler is all that a worker needs to simulate data and refit them.
# Each draw has its own seed, so it is the same wherever and in whatever order it is made.

new_sampler <- function(x, recipe) {
  model <- x$model
  batched <- is_gaussian_mixed(model) && !model$joint
  is_compiled <- identical(x$fits$obstacle, "") && !inherits(model, c("mixed_model", "glmm_model"))
  # The draws of a chunk share a decomposition or a call into Rust, within a limit of memory.
  fitting <- function(numbers, most) min(max(5e6 %/% numbers, 4), most)
  chunk <- if (batched) fitting(nrow(model$y), 2000) else 25
  if (is_compiled) chunk <- fitting(4 * model$nobs * length(model$start), 250)
  list(
    model = model, quantities = x$quantities, control = worker_control(x$control),
    simulate = verified_simulate(recipe, x), generator = recipe$generator,
    is_compiled = is_compiled,
    searches = refit_searches(x), stored = x$stored, process = Sys.getpid(),
    seeds = with_generator(recipe$generator, {
      set.seed(recipe$seed)
      sample.int(.Machine$integer.max, draw_count("bootstrap", recipe))
    }),
    chunk = chunk, batched = batched
  )
}

# Where a refit starts besides the truth: at the points in `others`, and at the `starts` of a
# search. A mixed model knows where to look. Any other has a quick search, from the optima of `x`,
# and a full one, which repeats what was done for the data.
refit_searches <- function(x) {
  model <- x$model
  if (inherits(model, "mixed_model")) {
    return(list(list(starts = model$search$starts, others = NULL)))
  }
  optima <- if (nrow(x$optima) > 0L) c(maximum_of(x), t(utils::head(x$optima$parameters, 4L)))
  starts <- search_effort(model, x$control)$starts
  list(
    quick = list(starts = 1L, others = optima),
    full = list(starts = starts, others = c(optima, model$start))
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

# The `deviances` of the draws `job$numbers` at one knot, by the last of the `searches`. It counts
# those that the first search `missed` and those left `unconverged`, and gives a `problem` that one
# of them met.
refit_draws <- function(job, sampler, searches) {
  if (Sys.getpid() != sampler$process) {
    sampler <- verified(sampler, job$term)
  }
  quantity <- lapply(sampler$quantities[[job$term]], function(field) {
    if (is.matrix(field)) field[, job$fit] else field
  })
  problem <- NULL
  # For each search and each of the `count` data sets that the source holds.
  refit <- function(model, count, source = open_model(model, sampler$control)) {
    do.call(
      rbind,
      lapply(searches, function(search) {
        tryCatch(
          refit_deviances(model, quantity, job, search, sampler, source),
          error = function(error) {
            problem <<- error
            rep(NA_real_, count)
          }
        )
      })
    )
  }
  # Each trait has its own draws, so that their Monte Carlo errors do not all point one way.
  seeds <- (sampler$seeds[job$numbers] + (job$fit - 1)) %% .Machine$integer.max
  signed <- with_generator(
    sampler$generator,
    if (sampler$batched) {
      refit(simulated_traits_model(sampler, job$truth, job$fit, seeds), length(seeds))
    } else {
      models <- lapply(seeds, simulated_model, sampler = sampler, truth = job$truth)
      # Draws that Rust computes go to it together, where threads share them.
      together <- if (sampler$is_compiled) open_rows(models, sampler$control, is_checked = FALSE)
      if (is.null(together[["rows"]])) {
        do.call(cbind, lapply(models, refit, 1L))
      } else {
        refit(models[[1L]], length(seeds), together)
      }
    }
  )
  kept <- signed[length(searches), ]
  list(
    deviances = abs(kept),
    missed = sum(abs(abs(kept) - abs(signed[1L, ])) > 0.05, na.rm = TRUE),
    unconverged = sum(kept < 0, na.rm = TRUE), problem = problem
  )
}

# For each data set in the model, the deviance at the job's value, or NA where the constrained fit
# failed. A minus sign marks a lower bound: the free fit did not converge.
refit_deviances <- function(model, quantity, job, search, sampler, source) {
  deviances <- call_stepping_back(
    function(deviances) !anyNA(deviances),
    rs_null_deviances, model, list(quantity), sampler$control,
    truth = as.double(job$truth), value = job$value, starts = search$starts,
    others = as.double(search$others), source = source
  )
  replace(deviances, is.nan(deviances), NA)
}

simulated_model <- function(sampler, truth, seed) {
  model <- sampler$model
  if (is_latent(model)) {
    return(simulated_latent_model(sampler, truth, seed))
  }
  if (inherits(model, "mixed_model")) {
    return(simulated_joint_model(sampler, truth, seed))
  }
  set.seed(seed)
  if (is.null(sampler$simulate)) {
    return(resample(model, truth))
  }
  data <- sampler$simulate(truth, model$user$data)
  if (is.null(data)) abort("argument", "`simulate` must return the new data, not NULL.")
  with_data(model, data)
}
