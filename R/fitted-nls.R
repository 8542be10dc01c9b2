#' @export
as_lik_model.nls <- function(object, ...) {
  estimate <- stats::coef(object)
  bound <- function(side, none) if (is.null(object$call[[side]])) none else object$call[[side]]
  box <- fit_box(estimate, bound("lower", -Inf), bound("upper", Inf), ...)
  mean_at <- nls_mean(object)
  check_reproduced(mean_at(estimate), object$m$fitted())

  rows <- length(object$m$resid())
  weights <- rep_len(if (is.null(object$weights)) 1 else as.double(object$weights), rows)
  likelihood <- nls_likelihood(mean_at, rep_len(as.double(object$m$lhs()), rows), weights)
  normal_model(object, likelihood, box, sum(weights > 0))
}

# The fitted values as a function of all coefficients. The fit's own function would alter the fit.
nls_mean <- function(object) {
  # Each parameter's positions among the coefficients, of which an indexed one has several.
  positions <- environment(object$m$getPars)$ind
  # R's notation for arguments without defaults.
  arguments <- lapply(positions, function(position) quote(expr = )) # nolint: spaces_inside_linter.
  right_side <- as.function(c(arguments, stats::formula(object)[[3L]]), object$m$getEnv())
  linear <- if (inherits(object$m, "nlsModel.plinear")) -unlist(positions)
  mean_function(snapshot(right_side), positions, linear)
}

# With the algorithm "plinear", the right side gives columns that the `linear` coefficients combine.
mean_function <- function(right_side, positions, linear) {
  force(list(right_side, positions, linear))
  function(p) {
    p <- unname(p)
    value <- do.call(right_side, lapply(positions, function(position) p[position]))
    as.double(if (is.null(linear)) value else as.matrix(value) %*% p[linear])
  }
}

nls_likelihood <- function(mean_at, y, weights) {
  force(list(mean_at, y))
  used <- weights > 0
  n <- sum(used)
  log_weights <- sum(log(weights[used]))
  rss_at <- function(p) sum((weights * (y - mean_at(p))^2)[used])
  list(
    loglik = function(p) normal_loglik(rss_at(p), n, log_weights),
    redraw = function(p) {
      error <- stats::rnorm(length(y)) * sqrt(rss_at(p) / (n * weights))
      nls_likelihood(mean_at, mean_at(p) + error, weights)
    }
  )
}
