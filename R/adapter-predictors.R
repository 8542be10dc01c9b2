# Models in which each row's log-likelihood depends on a few linear predictors.
#
# predictors  a named list of new_predictor()
# response    what else each row needs, as vectors or matrices
# weights     what multiplies each row's log-likelihood
# logged      the positions of parameters whose logarithms enter the predictors

# `x` multiplies the parameters at `columns`.
new_predictor <- function(x, columns, offset = NULL) {
  x <- unname(as.matrix(x)) + 0
  list(x = x, columns = columns, offset = or_each(offset, 0, nrow(x)))
}

# A predictor that is one parameter in every row.
constant_predictor <- function(column, size) new_predictor(rep(1, size), column)

# The predictors of parameters that so many others come `before`.
shifted_predictors <- function(predictors, before) {
  lapply(predictors, function(linear) replace(linear, "columns", list(before + linear$columns)))
}

# Rows without weight are left out, since their terms may be infinite.
weighted_rows <- function(fields) with_rows_picked(fields, fields$weights > 0)

with_rows_picked <- function(fields, rows) {
  pick <- function(values) {
    unname(if (is.matrix(values)) values[rows, , drop = FALSE] else values[rows])
  }
  fields$predictors <- lapply(fields$predictors, function(predictor) {
    replace(predictor, c("x", "offset"), lapply(predictor[c("x", "offset")], pick))
  })
  fields$response <- lapply(fields$response, pick)
  fields$weights <- pick(fields$weights)
  fields
}

predictor_model <- function(object, kind, fields, box, slack = 0, fitter = NULL, ...) {
  loglik <- stats::logLik(object)
  fields <- weighted_rows(fields)
  fields$nobs <- c(fields[["nobs"]], attr(loglik, "nobs"), length(fields$weights))[[1L]]
  model <- described_model(object, c(kind, "predictor_model"), fields, box, ...)
  reproducing(model, loglik, slack, fitter)
}

predictors_at <- function(model, p) {
  p[model$logged] <- log(p[model$logged])
  lapply(model$predictors, function(linear) drop(linear$x %*% p[linear$columns]) + linear$offset)
}

# A predictor that no parameter moves.
fixed_predictor <- function(values, model) {
  size <- length(model$weights)
  new_predictor(matrix(0, size, 0L), integer(), rep_len(values, size))
}

#' @export
likelihood_of.predictor_model <- function(model) in_rust(model)
