#' @export
as_lik_model.nls <- function(object, ...) {
  check_fit(object, "nls", ...)
  estimate <- stats::coef(object)
  # The algorithms that use bounds put their values in the call.
  bound <- function(side, none) {
    value <- object$call[[side]]
    if (length(value) == 0L || is.language(value)) none else value
  }
  box <- fit_box(estimate, bound("lower", -Inf), bound("upper", Inf))
  fields <- nls_right_side(object)
  check_reproduced(nls_mean_function(fields)(estimate), object$m$fitted())

  rows <- length(object$m$resid())
  fields$y <- rep_len(as.double(object$m$lhs()), rows)
  fields$weights <- rep_len(if (is.null(object$weights)) 1 else as.double(object$weights), rows)
  used <- fields$weights[fields$weights > 0]
  model <- normal_model(object, "nls_model", fields, box, length(used))
  loglik <- concentrated_loglik(object$m$deviance(), length(used), sum(log(used)))
  on_self_starting_sides(reproducing(model, loglik), function(model) {
    nls_mean_function(replace(model, "linear", list(NULL)))
  })
}

# The formula's right side as a function of the parameters. The fit's own would alter the fit.
nls_right_side <- function(object) {
  # Each parameter's positions among the coefficients, of which an indexed one has several.
  positions <- environment(object$m$getPars)$ind
  arguments <- blank_formals(names(positions))
  right_side <- as.function(c(arguments, stats::formula(object)[[3L]]), object$m$getEnv())
  linear <- if (inherits(object$m, "nlsModel.plinear")) -unlist(positions)
  list(user = list(right_side = right_side), positions = positions, linear = linear)
}

# With the algorithm "plinear", the right side gives columns that the `linear` coefficients combine.
nls_mean_function <- function(model) {
  arguments <- lapply(model$positions, function(position) bquote(p[.(position)]))
  value <- as.call(c(model$user$right_side, arguments))
  if (!is.null(model$linear)) value <- bquote(as.matrix(.(value)) %*% p[.(model$linear)])
  code <- bquote({
    names(p) <- NULL
    as.double(.(value))
  })
  as.function(c(blank_formals("p"), code), baseenv())
}

#' @export
parameter_arrays.nls_model <- function(model) {
  linear <- if (!is.null(model$linear)) list(.lin = seq_along(model$parameters)[model$linear])
  arrays_at(c(model$positions, linear, model[["curve"]]))
}

nls_rss <- function(mean, y, weights) sum((weights * (y - mean)^2)[weights > 0])

#' @export
likelihood_of.nls_model <- function(model) {
  mean_at <- nls_mean_function(model)
  y <- model$y
  kept <- which(model$weights > 0)
  roots <- sqrt(model$weights[kept])
  n <- length(kept)
  log_weights <- log_weights_of(model)
  residuals <- function(p) `dim<-`(roots * (y - mean_at(p))[kept], c(n, 1L))
  list(
    loglik = function(p) concentrated_loglik(sum(residuals(p)^2), n, log_weights),
    observations = list(
      kind = "residuals", rows = n, columns = 1L, arguments = residuals, log_weights = log_weights
    )
  )
}

#' @export
rows_of.nls_model <- function(model, tape) {
  kept <- which(model$weights > 0)
  code <- bquote(rep_len(.(nls_mean_function(model))(p), .(length(model$y)))[.(kept)])
  mean <- trace_with(code, list(p = tape$parameters), baseenv(), tape)
  squares <- bquote(.(-model$weights[kept] / 2) * (.(model$y[kept]) - mean)^2)
  formula <- traced_formula(squares, list(mean = mean), tape)
  total <- list(squares = length(kept), log_weights = log_weights_of(model))
  c(tape_fields(tape), list(formulas = list(formula)), total)
}

#' @export
with_drawn_response.nls_model <- function(model, parameters) {
  mean <- nls_mean_function(model)(parameters)
  variance <- nls_rss(mean, model$y, model$weights) / model$nobs
  model$y <- mean + stats::rnorm(length(model$y)) * sqrt(variance / model$weights)
  model
}
