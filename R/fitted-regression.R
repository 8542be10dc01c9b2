# What lm, glm and nls fits share.

# A concave likelihood has one optimum, so there is no other to search for.
one_optimum <- list(starts = 1L, rechecks = 2L)

# The normal log-likelihood with the variance fitted, from the weighted residual sum of squares.
concentrated_loglik <- function(rss, n, log_weights) {
  (log_weights - n * (log(2 * pi * rss / n) + 1)) / 2
}

regression_model <- function(object, kind, fields, box, notes = NULL, ...) {
  fitted_model(
    c(kind, "regression_model"), fields, box,
    notes = c(fit_notes(object), notes), reserved = c(aliased_in(object), levels_left_out(object)),
    ...
  )
}

# A model with normal errors of unknown variance, whose cutoff is therefore the F one.
normal_model <- function(object, kind, fields, box, n, ...) {
  free <- sum(box$lower < box$upper)
  check_residual_variation(object, n - free)
  regression_model(
    object, kind, fields, box,
    nobs = n, df = free + 1L, scale = list(df = n - free, n = n), ...
  )
}

check_residual_variation <- function(object, df, perfect = FALSE) {
  # Residuals of a perfect fit are rounding errors, not zeros.
  size <- function(values) max(abs(values), na.rm = TRUE)
  residuals <- stats::residuals(object, type = "response")
  rounding <- 100 * .Machine$double.eps * size(stats::fitted(object))
  if (perfect || df < 1L || size(residuals) <= rounding) {
    abort(
      "argument", "The model fits the data perfectly, so the size of the errors cannot be ",
      "estimated. It needs more observations than parameters, and some scatter."
    )
  }
}

aliased_in <- function(object) as.character(names(which(is.na(stats::coef(object)))))

# The names that a factor's levels would have as coefficients. A reference level has none.
levels_left_out <- function(object) {
  levels <- object[["xlevels"]]
  setdiff(unlist(Map(paste0, names(levels), levels), use.names = FALSE), names(stats::coef(object)))
}

fit_notes <- function(object) {
  dropped <- length(object$na.action)
  aliased <- aliased_in(object)
  as.character(c(
    if (dropped > 0L) paste0("Rows dropped for missing values: ", dropped, "."),
    if (length(aliased) > 0L) paste0("Aliased coefficients left out: ", listing(aliased), ".")
  ))
}

# The coefficients that are not aliased. Two terms can give one name, as factor `a` with level `b`
# and a variable `ab` do.
estimable <- function(object) {
  coefficients <- stats::coef(object, complete = FALSE)
  stats::setNames(coefficients, make.unique(as.character(names(coefficients))))
}
