# Predictions and draws from an nls fit.

#' @export
predict_from.nls_model <- function(model, x, newdata, interval = "none", level = NULL, ...) {
  check_no_dots(...)
  interval <- check_interval(interval)
  x <- verified(x, character())
  model <- x$model
  if (interval == "prediction" && any(model$weights != 1)) {
    abort(
      "argument", "The scatter of a new observation is not known from weights. Write the model as ",
      "a formula, such as `y ~ dnorm(mean, sd = s * mean)`."
    )
  }
  size <- length(model$y)
  if (!is.null(newdata)) {
    scope <- environment(model$user$right_side)
    variables <- setdiff(all.vars(body(model$user$right_side)), names(model$positions))
    columns <- row_variables(variables, model, scope)
    environment(model$user$right_side) <- with_new_rows(scope, newdata, columns)
    size <- row_count(newdata)
  }
  fitted <- recycled_to(nls_mean_function(model), size)
  predictions_with(x, fitted, plus_residual(fitted), interval, level)
}

recycled_to <- function(fn, size) {
  force(fn)
  function(p) rep_len(fn(p), size)
}

plus_residual <- function(fitted) function(p, residual) fitted(p) + residual

#' @export
simulate_from.nls_model <- function(model, x, nsim, ...) {
  check_no_dots(...)
  model <- verified(x, character())$model
  draw <- function(number) replace(resample(model, maximum_of(x))$y, model$weights == 0, NA)
  as_draws(lapply(seq_len(nsim), draw))
}
