# Predictions and draws from an nls fit.

#' @export
predict_from.nls_model <- function(model, x, newdata, interval = "none", level = NULL,
                                   afresh = NULL,
                                   se.fit = FALSE, ...) { # nolint: object_name_linter.
  check_no_dots(...)
  asked <- asked_uncertainty(interval, level, se.fit)
  x <- verified(x, character())
  model <- x$model
  if (asked$interval == "prediction" && any(model$weights != 1)) {
    abort(
      "argument", "The scatter of a new observation is not known from weights. Write the model as ",
      "a formula, such as `y ~ dnorm(mean, sd = s * mean)`."
    )
  }
  at <- list(size = length(model$y), rows = seq_along(model$y))
  if (!is.null(newdata)) {
    at <- nls_at_new_rows(x, newdata, afresh)
    model$user$right_side <- as.function(c(formals(model$user$right_side), at$codes), at$scope)
  }
  fitted <- recycled_at(nls_mean_function(model), at$size, at$rows)
  predictions_with(x, fitted, plus_residual(fitted), asked)
}

nls_at_new_rows <- function(x, newdata, afresh) {
  model <- x$model
  code <- body(model$user$right_side)
  rows <- seq_along(model$y)
  fitted <- list(
    scope = environment(model$user$right_side), size = length(rows), observed = rows,
    names = setdiff(seq_len(length(rows) + length(model[["omitted"]])), model[["omitted"]])
  )
  unpack <- function(p) lapply(model$positions, function(positions) unname(p[positions]))
  variables <- setdiff(all.vars(code), names(model$positions))
  formula_at_new_rows(list(code), fitted, variables, newdata, afresh, x, unpack)
}

recycled_at <- function(fn, size, rows) {
  force(fn)
  function(p) rep_len(fn(p), size)[rows]
}

plus_residual <- function(fitted) function(p, residual) fitted(p) + residual

#' @export
model_residuals.nls_model <- function(model, x, ...) model$y - predict_from(model, x, NULL)

#' @export
simulate_from.nls_model <- function(model, x, nsim, ...) {
  check_no_dots(...)
  model <- verified(x, character())$model
  draw <- function(number) replace(resample(model, maximum_of(x))$y, model$weights == 0, NA)
  as_draws(lapply(seq_len(nsim), draw))
}
