# The likelihood of a glm. Rust has the standard families, and R calls the functions of any other.

glm_table <- function(standard, linear, y, weights, limits = c(-Inf, Inf), unit = 1) {
  new_table(
    c(standard, list(kind = "family", limits = limits, unit = unit)),
    list(linear), y, weights
  )
}

#' @export
rows_of.glm_model <- function(model, tape) {
  if (is.null(model$standard)) obstacle("the functions of its family")
  linear <- list(x = model$x, columns = seq_len(ncol(model$x)), offset = model$offset)
  table <- glm_table(
    model$standard, linear, model$y, model$weights, model$limits, predictor_unit(model)
  )
  total <- if (is.null(model$dispersion)) {
    list(squares = model$nobs, log_weights = sum(log(model$weights)))
  } else {
    unclass(model)[c("constant", "dispersion")]
  }
  c(list(tables = list(table), constraints = glm_constraints(model)), total)
}

#' @export
likelihood_of.glm_model <- function(model) {
  if (is.null(model$standard)) likelihood_of_family(unclass(model)) else in_rust(model)
}

# A family's own functions are not defined on a limit, so they are called this far inside, as a
# share of the linear predictor's size.
inside_limit <- 1e-12

# The information is the expected one, which is infinite on a limit.
likelihood_of_family <- function(model) {
  family <- unclass(model$user$family)
  constraints <- glm_constraints(model)
  log_weights <- sum(log(model$weights))
  at <- function(p) {
    eta <- drop(model$x %*% p) + model$offset
    margin <- inside_limit * if (any(eta != 0)) max(abs(eta)) else 1
    eta <- clamped(eta, model$limits + c(margin, -margin))
    mu <- allowed_mean(family, eta)
    deviance <- if (is.null(mu)) NaN else sum(family$dev.resids(model$y, mu, model$weights))
    list(eta = eta, mu = mu, deviance = deviance)
  }
  # The score and the information, which differ in what multiplies the design.
  weighted <- function(p, factor) {
    here <- at(p)
    dispersion <- if (is.null(model$dispersion)) here$deviance / model$nobs else model$dispersion
    slope <- family$mu.eta(here$eta)
    weights <- if (is.null(here$mu)) {
      NaN * slope
    } else {
      model$weights * slope / family$variance(here$mu)
    }
    drop(crossprod(model$x, factor(slope, c(here$mu, NaN)[seq_along(slope)]) * weights)) /
      dispersion
  }
  list(
    loglik = function(p) {
      deviance <- if (is.null(constraints) || is_feasible(p, constraints)) at(p)$deviance else NaN
      if (is.na(deviance)) -Inf else glm_height(model, deviance, log_weights)
    },
    gradient = function(p) weighted(p, function(slope, mu) model$y - mu),
    information = if (all(is.infinite(model$limits))) {
      function(p) weighted(p, function(slope, mu) model$x * slope)
    },
    constraints = constraints
  )
}
