# The generics of stats, for a result.

#' @rdname lik_profile
#' @export
confint.lik_profile <- function(object, parm = NULL, level = NULL, ...) {
  check_no_dots(...)
  object <- upgrade(object)
  terms <- match_terms(object, parm)
  if (!is_at_level(object, level)) object <- at_other_level(object, level, terms)
  sets <- object$sets[object$sets$term %in% terms, ]
  sets <- sets[order(sets$fit, match(sets$term, terms)), ]
  tails <- (1 + c(-1, 1) * object$reference$level) / 2
  traits <- object$model$traits
  rows <- if (is.null(traits)) sets$term else paste0(traits[sets$fit], ":", sets$term)
  labels <- paste(format(100 * tails, trim = TRUE, scientific = FALSE, digits = 3), "%")
  matrix(c(sets$conf.low, sets$conf.high), ncol = 2L, dimnames = list(rows, labels))
}

is_at_level <- function(x, level) {
  is.null(level) || isTRUE(all.equal(level, x$reference$level, tolerance = 1e-12))
}

at_other_level <- function(x, level, terms = names(x$quantities)) {
  x$quantities <- x$quantities[unique(terms)]
  x <- verified(x)
  control <- replace(x$control, "points", 0)
  reference <- at_level(x$reference, level, x)
  run_profile(x$model, x$quantities, reference, NULL, control, x$call, earlier_work(x))
}

#' @rdname lik_profile
#' @export
coef.lik_profile <- function(object, ...) {
  check_dots_among("complete", ...)
  object <- upgrade(object)
  estimates <- as_reported(object$model, object$fits$parameters)
  if (is.null(object$model$traits)) {
    return(stats::setNames(estimates[1L, ], colnames(estimates)))
  }
  rownames(estimates) <- object$model$traits[object$fits$fit]
  estimates
}

#' @rdname lik_profile
#' @export
logLik.lik_profile <- function(object, ...) {
  check_no_dots(...)
  fits <- glance(object)
  values <- stats::setNames(fits$logLik, fits[["trait"]])
  structure(values, df = fits$df, nobs = fits$nobs, class = "logLik")
}

#' @rdname lik_profile
#' @importFrom stats nobs
#' @export
nobs.lik_profile <- function(object, ...) {
  check_dots_among("use.fallback", ...)
  model <- upgrade(object)$model
  stats::setNames(rep_len(model$nobs, max(1L, length(model$traits))), model$traits)
}
