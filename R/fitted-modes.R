# The conditional modes of scaled random effects, by Newton's method.

# The scaled effects are found to this precision. The determinant's error is of the same order.
mode_tolerance <- 1e-10

# Steps below this that no longer shrink are rounding.
mode_noise <- 1e-7

most_mode_steps <- 100L

# The effects that maximise the rows' log-likelihood less half their squares, or NULL. The search
# sets out from the best of the `starts`.
#
# `rows(effects)` gives a state with that `loglik`. `linearised(state)` adds the design `a` and each
# row's `score` and `weight`. It may restate `loglik`, for comparison with `rows(effects, state)`.
# `improved(state, last)` may offer effects to try before those of the step.
conditional_modes <- function(layout, starts, rows, linearised, improved = function(...) NULL) {
  state_at <- function(effects, ...) {
    state <- rows(effects, ...)
    state$effects <- effects
    state$penalty <- sum(unlist(effects, use.names = FALSE)^2) / 2
    if (is.na(state$loglik)) state$loglik <- -Inf
    state
  }
  states <- lapply(starts, state_at)
  best <- if (length(states) > 1L) which.max(vapply(states, mode_height, 0)) else 1L
  if (is.finite(mode_height(states[[best]]))) {
    climbed(layout, states[[best]], state_at, linearised, improved)
  }
}

climbed <- function(layout, state, state_at, linearised, improved) {
  last <- NULL
  for (iteration in seq_len(most_mode_steps)) {
    state <- with_mode_step(layout, linearised(state))
    if (is_last_step(state$size, last$size)) {
      return(if (is.finite(state$size) && !is.null(state$factor)) state)
    }
    offer <- if (!is.null(last)) improved(state, last)
    last <- state
    state <- after_mode_step(state, offer, state_at)
  }
  NULL
}

is_last_step <- function(size, before) {
  !is.finite(size) || size < mode_tolerance || size < mode_noise && isTRUE(size >= before)
}

mode_height <- function(state) state$loglik - state$penalty

# Adds the `factor` of H, and Newton's `step`. Where H is indefinite, the step still leads up.
with_mode_step <- function(layout, state) {
  factor <- state$factor <- effects_factor(layout, state$a, state$weight)
  if (is.null(factor)) factor <- effects_factor(layout, state$a, pmax(state$weight, 0))
  slopes <- moved_by(effects_cross(layout, state$a, state$score), state$effects, -1)
  state$step <- if (is.null(factor)) NaN else effects_solve(layout, factor, slopes)
  state$size <- max(abs(unlist(state$step, use.names = FALSE)))
  state
}

# The state at the `offer`, or after as much of the step as loses no height.
after_mode_step <- function(state, offer, state_at) {
  least <- mode_height(state) - mode_tolerance * (1 + abs(mode_height(state)))
  trial <- if (!is.null(offer)) state_at(offer, state)
  share <- min(1, longest_mode_step / state$size)
  while (!isTRUE(mode_height(trial) >= least) && share * state$size >= mode_tolerance) {
    trial <- state_at(moved_by(state$effects, state$step, share), state)
    share <- share / 4
  }
  trial
}

# In standard deviations of an effect.
longest_mode_step <- 10

moved_by <- function(effects, step, share) {
  for (term in seq_along(effects)) effects[[term]] <- effects[[term]] + share * step[[term]]
  effects
}
