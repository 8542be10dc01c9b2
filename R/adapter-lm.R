#' @export
as_lik_model.lm <- function(object, ...) {
  check_fit(object, c("lm", "aov"), ...)
  estimate <- estimable(object)
  box <- fit_box(estimate)
  if (is.null(object$qr)) abort("argument", "The fit lacks its QR: refit it with `qr = TRUE`.")
  kept <- seq_along(estimate)
  n <- object$rank + object$df.residual
  # The data enter only through the estimate, its residual sum of squares and the triangular `root`
  # of X'WX, so the cost of a call does not depend on the number of rows.
  fields <- list(
    estimate = estimate, rss = stats::deviance(object),
    root = unname(qr.R(object$qr)[kept, kept, drop = FALSE]),
    log_weights = sum(log(as.double(object$weights[object$weights > 0])))
  )
  check_reproduced(
    fields$root %*% estimate, object$effects[kept], "Its coefficients are not least squares."
  )
  model <- normal_model(object, "linear_model", fields, box, n, search = one_optimum)
  model <- reproducing(model, concentrated_loglik(fields$rss, n, fields$log_weights))
  # The likelihood needs no data, so a fit that has lost them is still profiled.
  frame <- or_null(fit_frame(object))
  if (is.null(object[["model"]]) && !is_fitted_frame(object, frame)) {
    return(model)
  }
  with_one_predictor(model, object, frame, names(estimate), covariance = stats::vcov(object, FALSE))
}

# Whether a model frame that was read again still gives the fit's values.
is_fitted_frame <- function(object, frame) {
  coefficients <- stats::coef(object)
  values <- or_null({
    design <- stats::model.matrix(object$terms, frame, object$contrasts)
    mean <- design %*% replace(coefficients, is.na(coefficients), 0)
    c(mean + or_each(stats::model.offset(frame), 0, nrow(frame)), stats::model.response(frame))
  })
  fitted <- c(object$fitted.values, object$fitted.values + object$residuals)
  isTRUE(all.equal(as.double(fitted), as.double(values)))
}

#' @export
likelihood_of.linear_model <- function(model) {
  # `$` is slow on a list with a class, since it looks for a method.
  model <- unclass(model)
  root <- model$root
  n <- model$nobs
  gap <- function(p) root %*% (model$estimate - p)
  rss_at <- function(p) model$rss + sum(gap(p)^2)
  list(
    loglik = function(p) concentrated_loglik(rss_at(p), n, model$log_weights),
    gradient = function(p) n / rss_at(p) * drop(crossprod(root, gap(p))),
    information = function(p) n / rss_at(p) * crossprod(root)
  )
}

#' @export
with_drawn_response.linear_model <- function(model, parameters) {
  size <- length(parameters)
  variance <- (model$rss + sum((model$root %*% (model$estimate - parameters))^2)) / model$nobs
  model$estimate <- parameters + backsolve(model$root, stats::rnorm(size, sd = sqrt(variance)))
  model$rss <- variance * stats::rchisq(1L, model$nobs - size)
  model
}
