# A start for a glm at which the likelihood is not 0.

# The fit's estimate is no start if the user's bounds move it past a limit, or if glm() diverged,
# which its linkinv() hides. Unless the start was `given`, a constant mean is taken if it is better.
glm_start <- function(model, given) {
  likelihood <- likelihood_of(model)
  at_start <- likelihood$loglik(model$start)
  if (given && is.finite(at_start)) {
    return(model$start)
  }
  other <- constant_mean_start(model)
  if (!is.finite(at_start) && !is.null(likelihood$constraints)) {
    other <- inside_constraints(other, likelihood$constraints, model)
    if (!is.finite(likelihood$loglik(other))) {
      abort(
        "start", "No coefficients within `lower` and `upper` give every row a mean that the ",
        "family ", listing(model$user$family$family), " allows."
      )
    }
  }
  if (likelihood$loglik(other) > at_start) other else model$start
}

constant_mean_start <- function(model) {
  mean <- stats::weighted.mean(model$y, model$weights)
  eta <- or_null(model$user$family$linkfun(mean))
  if (!isTRUE(is.finite(eta))) eta <- 0
  p <- qr.coef(qr(model$x), eta - model$offset)
  pmin(pmax(replace(model$start, TRUE, replace(p, is.na(p), 0)), model$lower), model$upper)
}

# The margins that a start tries to keep from the constraints, on which the likelihood may be 0.
start_margins <- 10^-c(1, 3, 6)

# A point within the model's bounds that keeps the widest of those margins, or comes nearest.
inside_constraints <- function(p, constraints, model) {
  weights <- constraints$weights
  for (margin in start_margins) {
    shortfall <- function(p) pmax(drop(constraints$least - weights %*% p) / margin + 1, 0)
    p[] <- stats::nlminb(
      p, function(p) sum(shortfall(p)^2) / 2,
      function(p) -drop(crossprod(weights, shortfall(p))) / margin,
      function(p) crossprod(weights[shortfall(p) > 0, , drop = FALSE]) / margin^2,
      lower = model$lower, upper = model$upper
    )$par
    if (all(shortfall(p) < 1)) break
  }
  p
}
