# What the fits of regressions share.

# A concave likelihood has one optimum, so there is no other to search for.
one_optimum <- list(starts = 1L, rechecks = 2L)

# The search that any other function gets.
wide_search <- list(starts = 16L, rechecks = 2L)

# The normal log-likelihood with the variance fitted, from the weighted residual sum of squares.
concentrated_loglik <- function(rss, n, log_weights) {
  (log_weights - n * (log(2 * pi * rss / n) + 1)) / 2
}

# The weights' part in that log-likelihood, unless the model states another.
log_weights_of <- function(model) {
  stated <- model[["log_weights"]]
  if (is.null(stated)) sum(log(model$weights[model$weights > 0])) else stated
}

regression_model <- function(object, kind, fields, box, notes = NULL, ...) {
  described_model(object, c(kind, "regression_model"), fields, box, notes, ...)
}

# A model that says which of the fit's rows and coefficients were left out.
described_model <- function(object, kind, fields, box, notes = NULL, ...) {
  model <- fitted_model(
    kind, fields, box,
    notes = c(fit_notes(object), notes), reserved = c(aliased_in(object), levels_left_out(object)),
    ...
  )
  with_origin(model, object)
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

# For a fit that drops aliased columns without a trace in its coefficients.
with_aliased <- function(model, aliased) {
  model$notes <- c(model$notes, left_out_notes(NULL, aliased))
  model$reserved <- union(model$reserved, aliased)
  model
}

fit_notes <- function(object) left_out_notes(object$na.action, aliased_in(object))

left_out_notes <- function(rows, aliased = NULL) {
  dropped <- length(rows)
  as.character(c(
    if (dropped > 0L) paste0("Rows dropped for missing values: ", dropped, "."),
    if (length(aliased) > 0L) paste0("Aliased coefficients left out: ", listing(aliased), ".")
  ))
}

# The coefficients that are not aliased. Two terms can give one name, as factor `a` with level `b`
# and a variable `ab` do.
estimable <- function(object) {
  coefficients <- c(numeric(), stats::coef(object))
  coefficients <- coefficients[!is.na(coefficients)]
  stats::setNames(coefficients, make.unique(as.character(names(coefficients))))
}

# The model frame that a fit kept, or else the one that its call gives now.
fit_frame <- function(object) {
  if (is.data.frame(object[["model"]])) {
    return(object[["model"]])
  }
  # A row is dropped too if any of these is missing in it.
  columns <- c("weights", "offset", "etastart", "mustart", "id", "cluster")
  passed <- as.list(object$call)
  passed <- passed[names(passed) %in% c("data", "subset", "na.action", columns)]
  # With the fitted levels and types, the design has the fitted columns.
  code <- c(quote(stats::model.frame), formula = object$terms, passed, xlev = list(object$xlevels))
  from_workspace(hint = "Refit it with `model = TRUE`.", {
    frame <- suppressWarnings(eval(as.call(code), environment(object$terms)))
    stats::.checkMFClasses(attr(object$terms, "dataClasses"), frame)
    frame
  })
}

# Runs `code`, which reads a fit's data from where they were.
from_workspace <- function(code, hint) {
  tryCatch(code, error = function(error) {
    if (inherits(error, "proflik_error")) stop(error)
    abort(
      "stale_fit", "The fit did not keep its data, and they cannot be read again: ",
      conditionMessage(error), "\n", hint
    )
  })
}

# What shows that rows have come or gone, before anything is computed from them.
check_same_rows <- function(now, fitted) {
  if (now != fitted) {
    abort("stale_fit", "The fit has ", counted(fitted, "row"), ", but its data now give ", now, ".")
  }
}

# The sum of the offsets in `terms`, from a frame that may hold those of other formulas too.
offset_in <- function(terms, frame, columns = variable_labels(terms)) {
  Reduce(`+`, frame[columns[attr(terms, "offset")]], numeric(nrow(frame)))
}

# `values`, or `default` for each of `size` rows if the fit has none.
or_each <- function(values, default, size) {
  if (is.null(values)) rep(default, size) else as.double(values)
}
