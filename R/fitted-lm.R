#' @export
as_lik_model.lm <- function(object, ...) {
  if (!class(object)[[1L]] %in% c("lm", "aov")) refuse_fit(object)
  estimate <- estimable(object)
  box <- fit_box(estimate, -Inf, Inf, ...)
  if (is.null(object$qr)) abort("argument", "The fit lacks its QR: refit it with `qr = TRUE`.")
  kept <- seq_along(estimate)
  n <- object$rank + object$df.residual
  likelihood <- linear_likelihood(
    estimate, stats::deviance(object), unname(qr.R(object$qr)[kept, kept, drop = FALSE]), n,
    log_weights = sum(log(as.double(object$weights[object$weights > 0])))
  )
  normal_model(object, likelihood, box, n, search = one_optimum)
}

# The data enter only through the estimate, its residual sum of squares and the triangular `root`
# of X'WX, so the cost of a call does not depend on the number of rows.
linear_likelihood <- function(estimate, rss, root, n, log_weights) {
  # An argument not yet evaluated would carry its caller, and so the whole fit, into the model.
  force(list(estimate, rss, root, n, log_weights))
  gap <- function(p) root %*% (estimate - p)
  rss_at <- function(p) rss + sum(gap(p)^2)
  list(
    loglik = function(p) normal_loglik(rss_at(p), n, log_weights),
    gradient = function(p) n / rss_at(p) * drop(crossprod(root, gap(p))),
    information = function(p) n / rss_at(p) * crossprod(root),
    redraw = function(p) {
      variance <- rss_at(p) / n
      error <- backsolve(root, stats::rnorm(length(p), sd = sqrt(variance)))
      scatter <- variance * stats::rchisq(1L, n - length(p))
      linear_likelihood(p + error, scatter, root, n, log_weights)
    }
  )
}
