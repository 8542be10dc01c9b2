# Normal models with structured variances and correlations: gls(), gnls() and metafor::rma().
#
# y            the response, as a column
# X            the design of a linear mean; a nonlinear one has what nonlinear_fields() gives
# variances    see R/adapter-structures.R
# correlation  one of nlme's structures, whose parameters are at `correlated`
# constant     what the log-likelihood has besides

#' @export
as_lik_model.rma <- function(object, ...) {
  check_fit(object, "rma.uni", ...)
  is_common <- object$method %in% c("FE", "EE", "CE")
  is_fitted <- !is_common && !object$tau2.fix
  if (is_fitted) refuse_others(object$method, c("REML", "ML"), "estimator", "Use REML or ML.")
  refuse_features(c(`weights of your own` = !is.null(object$weights) || !object$weighted))
  least <- c(if (is_fitted) object$control$tau2.min, 0)[[1L]]
  refuse_features(c("a negative `tau2.min`" = least < 0))
  x <- as_sparse(unname(object$X))
  method <- if (object$method == "REML") "REML" else "ML"
  tau2 <- quote(tau2)
  fields <- list(
    y = cbind(as.double(object$yi)), X = x, constant = rma_constant(object),
    variances = list(single_term("added", c(tau2 = object$tau2), is_fitted, as.double(object$vi))),
    notes = left_out_notes(which(!object$not.na)),
    cautions = rma_test_caution(object),
    derived = if (is_fitted) {
      list(
        tau = call("sqrt", tau2), I2 = bquote(100 * .(tau2) / (.(tau2) + .(object$vt))),
        H2 = bquote(1 + .(tau2) / .(object$vt))
      )
    }
  )
  model <- least_squares_model(fields, stats::coef(object), method, stats::logLik(object))
  frame <- meta_frame(object)
  coefficients <- names(stats::coef(object))
  mean <- list(
    recipe = meta_recipe(object, frame),
    positions = stats::setNames(seq_along(coefficients), coefficients)
  )
  # Another test than "z" scales the fit's covariance, and has no part in the likelihood.
  model <- with_regression(
    model, object, frame, list(mean = mean), sampling = as.double(object$vi), inputs = NULL,
    covariance = if (object$test == "z") stats::vcov(object)
  )
  if (least > 0) with_box(model, lower = c(tau2 = least)) else model
}

least_squares_model <- function(fields, coefficients, method, loglik) {
  variances <- placed_variances(fields$variances, length(coefficients))
  fields$variances <- variances$terms
  correlation <- correlation_box(fields$correlation)
  box <- joined_boxes(fit_box(coefficients), variances$box, correlation)
  fields$correlated <- length(box$start) - rev(seq_along(correlation$start)) + 1L
  if (depends_on_fitted(fields$variances)) {
    refuse_features(
      c(`REML and a variance that follows the fitted values` = method == "REML"), "Refit it by ML."
    )
    fields$cautions <- paste(
      "The fit held its variances while it moved the mean. These estimates maximise its",
      "likelihood, and so differ from its own."
    )
  }
  n <- length(fields$y)
  df <- n - length(coefficients)
  # With only the scale to estimate, the cutoff is that of a linear model.
  if (identical(names(c(variances$box$start, correlation$start)), "sigma")) {
    fields$scale <- list(df = df, n = if (method == "REML") df else n)
    if (!is.null(fields$X)) fields$search <- one_optimum
  }
  reproducing(fitted_model("least_squares_model", fields, box, method = method, nobs = n), loglik)
}

# nlme's unconstrained values are infinite on a bound, and give its limit at these, past which
# they would underflow or round to 1.
unconstrained_range <- c(-700, 35)

# A function that gives uncorrelated rows of variance 1 as `Xy`, and the log of that map's
# determinant as `logLik`, or NULL if the parameters give no such map.
whitener <- function(model) {
  structure <- model$correlation
  unconstrained <- correlation_box(structure)$unconstrained
  function(rows, deviations, p) {
    white <- list(Xy = rows / deviations, logLik = -sum(log(rep_len(deviations, nrow(rows)))))
    values <- if (!is.null(unconstrained)) suppressWarnings(unconstrained(p[model$correlated]))
    if (anyNA(values) || !all(is.finite(white$Xy), is.finite(white$logLik))) {
      return(NULL)
    }
    if (!is.null(values)) structure[] <- clamped(values, unconstrained_range)
    if (!is.null(structure)) white <- nlme::recalc(structure, white)
    if (all(is.finite(white$Xy), is.finite(white$logLik))) white
  }
}

normal_loglik_of <- function(rss, n) -(rss + n * log(2 * pi)) / 2

#' @export
likelihood_of.least_squares_model <- function(model) {
  # `$` is slow on a list with a class, since it looks for a method.
  model <- unclass(model)
  whiten <- whitener(model)
  if (!is.null(model$X) && !depends_on_fitted(model$variances)) {
    return(linear_least_squares(model, whiten))
  }
  mean_at <- least_squares_mean(model)
  deviations <- deviations_function(model$variances)
  n <- length(model$y)
  arguments <- function(p) {
    mean <- mean_at(p)
    cbind(mean, deviations(p, mean), deparse.level = 0L)
  }
  list(
    loglik = function(p) {
      rows <- arguments(p)
      white <- whiten(model$y - rows[, 1L], rows[, 2L], p)
      if (is.null(white)) -Inf else white$logLik + normal_loglik_of(sum(white$Xy^2), n)
    },
    observations = if (is.null(model$correlation)) {
      list(kind = "normal", y = c(model$y), rows = n, columns = 2L, arguments = arguments)
    }
  )
}

least_squares_mean <- function(model) {
  if (is.null(model$X)) {
    right_side <- nonlinear_mean(model)
    return(function(p) as.double(right_side(predictors_at(model, p))))
  }
  x <- unname(as.matrix(model$X))
  function(p) drop(x %*% p[seq_len(ncol(x))])
}

# The user's right side as a function of the list of its parameters in each row.
nonlinear_mean <- function(model) {
  arguments <- lapply(names(model$predictors), function(name) call("[[", quote(at), name))
  code <- as.call(c(quote(right_side), arguments))
  as.function(c(blank_formals("at"), code), list2env(model$user, parent = baseenv()))
}

# The data are reduced to a triangular factor, so the coefficients move at no cost. Under REML the
# criterion is that of a mixed model's fixed effects.
linear_least_squares <- function(model, whiten) {
  rows <- unname(cbind(as.matrix(model$X), model$y))
  fixed <- seq_len(ncol(model$X))
  others <- setdiff(seq_along(model$parameters), fixed)
  deviations <- deviations_function(model$variances)
  reduced <- memoised(uses = others, capacity = length(others) + 1L, function(p) {
    white <- whiten(rows, deviations(p), p)
    if (is.null(white)) {
      return(list(root = 0 * rows[1L, , drop = FALSE], height = -Inf))
    }
    root <- qr.R(qr(white$Xy, tol = 0))
    restricted <- if (model$method == "REML") sum(log(2 * pi) / 2 - log(abs(diag(root)[fixed])))
    list(root = root, height = sum(white$logLik, restricted, model$constant))
  })
  list(loglik = function(p) {
    at <- reduced(p)
    at$height + normal_loglik_of(sum((at$root %*% c(-p[fixed], 1))^2), nrow(rows))
  })
}
