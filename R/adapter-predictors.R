# Models in which each row's log-likelihood depends on a few linear predictors.
#
# predictors  a named list of new_predictor()
# response    what else each row needs, as vectors or matrices
# weights     what multiplies each row's log-likelihood
# logged      the positions of parameters whose logarithms enter the predictors

# `x` multiplies the parameters at `columns`. `unit` is a change that matters to a row.
new_predictor <- function(x, columns, offset = NULL, unit = 1) {
  x <- unname(as.matrix(x)) + 0
  list(x = x, columns = columns, offset = or_each(offset, 0, nrow(x)), unit = unit)
}

# A predictor that is one parameter in every row.
constant_predictor <- function(column, size) new_predictor(rep(1, size), column)

# The predictors of parameters that so many others come `before`.
shifted_predictors <- function(predictors, before) {
  lapply(predictors, function(linear) replace(linear, "columns", list(before + linear$columns)))
}

# A function of the named list of predictors. At `order` 0 it gives the rows' log-likelihoods, and
# at 1 a named list of their derivatives in each predictor.
row_terms <- function(model) UseMethod("row_terms")

# Rows without weight are left out, since their terms may be infinite.
weighted_rows <- function(fields) {
  kept <- fields$weights > 0
  pick <- function(values) {
    unname(if (is.matrix(values)) values[kept, , drop = FALSE] else values[kept])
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

# The gradient in the parameters, from the rows' derivatives in the predictors.
chained_gradient <- function(model, p, slopes) {
  gradient <- numeric(length(p))
  for (name in names(model$predictors)) {
    linear <- model$predictors[[name]]
    gradient[linear$columns] <- gradient[linear$columns] + drop(crossprod(linear$x, slopes[[name]]))
  }
  gradient / parameter_scales(model, p)
}

parameter_scales <- function(model, p) replace(rep(1, length(p)), model$logged, p[model$logged])

# In a central difference of this step, rounding and truncation are both about 1e-10.
predictor_step <- 1e-5

# The derivatives of each vector in the list that `fn` gives, in the predictor `name`.
row_slopes <- function(fn, at, name, unit = 1) {
  step <- predictor_step * unit
  moved <- function(by) fn(replace(at, name, list(at[[name]] + by)))
  Map(function(up, down) (up - down) / (2 * step), moved(step), moved(-step))
}

#' @export
likelihood_of.predictor_model <- function(model) {
  rows <- row_terms(model)
  # `$` is slow on a list with a class, since it looks for a method.
  model <- unclass(model)
  scores <- function(at) lapply(rows(at, 1L), `*`, model$weights)
  gradient <- function(p) chained_gradient(model, p, scores(predictors_at(model, p)))
  list(
    loglik = function(p) {
      if (any(p[model$logged] <= 0)) {
        return(-Inf)
      }
      sum(model$weights * rows(predictors_at(model, p), 0L))
    },
    gradient = gradient,
    information = function(p) {
      scales <- parameter_scales(model, p)
      information <- predictor_information(model, scores, p) / tcrossprod(scales)
      for (k in model$logged) information[k, k] <- information[k, k] + gradient(p)[[k]] / p[[k]]
      information
    }
  )
}

predictor_information <- function(model, scores, p) {
  at <- predictors_at(model, p)
  information <- matrix(0, length(p), length(p))
  predictors <- Filter(function(predictor) length(predictor$columns) > 0L, model$predictors)
  for (first in seq_along(predictors)) {
    a <- predictors[[first]]
    bends <- row_slopes(scores, at, names(predictors)[[first]], a$unit)[names(predictors)]
    for (second in seq_len(first)) {
      b <- predictors[[second]]
      # The transpose is added at the end.
      block <- crossprod(a$x, b$x * bends[[second]]) / if (first == second) 2 else 1
      information[a$columns, b$columns] <- information[a$columns, b$columns] - block
    }
  }
  information + t(information)
}
