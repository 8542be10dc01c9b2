#' @export
as_lik_model.glm <- function(object, ...) {
  check_fit(object, "glm", ...)
  if (is.null(object$y)) abort("argument", "The fit lacks its response: refit it with `y = TRUE`.")
  if (is.null(object[["x"]])) {
    object$model <- fit_frame(object)
    check_same_rows(nrow(object$model), length(object$linear.predictors))
  }
  object <- without_false_aliasing(object)
  model <- glm_model(object, fit_box(estimable(object)))
  model$predictor_unit <- predictor_unit(model)
  # A package's own family takes nothing from the workspace, and so needs no copy.
  is_packaged <- function(part) !is.function(part) || isNamespace(topenv(environment(part)))
  if (!is.null(model$standard) && all(vapply(object$family, is_packaged, NA))) {
    model$originals <- list()
  }
  if (is_concave(model$standard)) {
    model$search <- one_optimum
  }
  loglik <- glm_height(model, object$deviance)
  fitter <- unrecorded("`method`", !is_glm_fit(object), noticed_gains[["newton"]])
  # glm.fit()'s deviance follows from the linear predictors, which were checked, but it is too small
  # where the fit diverged, since linkinv() cuts off the tails.
  height <- if (is.null(fitter)) loglik else likelihood_of(model)$loglik(model$start)
  model <- reproducing(model, loglik, fitter = fitter, height = height)
  if (is.null(object[["model"]])) {
    return(model)
  }
  with_one_predictor(model, object, object$model, model$parameters, offset = object$offset)
}

# glm() takes any function as its `method`, and the fit's class stays the same.
is_glm_fit <- function(object) {
  identical(object$method, "glm.fit") || identical(object$method, stats::glm.fit)
}

glm_height <- function(model, deviance, log_weights = sum(log(model$weights))) {
  if (is.null(model$dispersion)) {
    return(concentrated_loglik(deviance, model$nobs, log_weights))
  }
  model$constant - deviance / (2 * model$dispersion)
}

#' @export
with_box.glm_model <- function(model, start = NULL, lower = NULL, upper = NULL) {
  model <- NextMethod()
  model$start <- glm_start(model, given = !is.null(start))
  model
}

# Under separation glm() may drop a column because the working weights of its rows have vanished.
# Such a coefficient belongs to the model, and the fit has it at 0.
without_false_aliasing <- function(object) {
  dropped <- is.na(stats::coef(object))
  if (!any(dropped)) {
    return(object)
  }
  columns <- order(dropped)
  design <- qr(stats::model.matrix(object)[object$prior.weights > 0, columns, drop = FALSE])
  restored <- intersect(columns[design$pivot[seq_len(design$rank)]], which(dropped))
  object$coefficients[restored] <- 0
  object$df.residual <- object$df.residual - length(restored)
  object
}

# `dispersion` is NULL for the Gaussian family, whose variance is fitted at each point.
glm_model <- function(object, box) {
  family <- object$family
  fields <- c(glm_data(object), family_fields(family), list(dispersion = NULL, constant = 0))
  n <- length(fields$y)
  if (family$family == "gaussian") {
    return(normal_model(object, "glm_model", fields, box, n))
  }
  known <- fixed_dispersion(family)
  if (is.na(known)) check_residual_variation(object, object$df.residual, is_separated(object))
  fields$dispersion <- if (is.na(known)) pearson_dispersion(object) else known
  # The constant makes the maximum logLik()'s. A quasi-likelihood has none.
  constant <- as.double(stats::logLik(object)) + object$deviance / (2 * fields$dispersion)
  if (is.finite(constant)) fields$constant <- constant
  fields <- c(fields, list(nobs = n, df = glm_df(family, box), has_loglik = is.finite(constant)))
  if (!is.na(known)) {
    return(regression_model(object, "glm_model", fields, box))
  }
  regression_model(
    object, "glm_model", fields, box,
    method = "quasi-likelihood", scale = list(df = object$df.residual),
    notes = paste0("Pearson's dispersion is ", signif(fields$dispersion, 4L), ".")
  )
}

# The rows that have weight, and as `unweighted` the design of the others.
glm_data <- function(object) {
  x <- stats::model.matrix(object)[, !is.na(stats::coef(object)), drop = FALSE]
  offset <- rep_len(if (is.null(object$offset)) 0 else object$offset, nrow(x))
  check_reproduced(x %*% estimable(object) + offset, object$linear.predictors)
  used <- object$prior.weights > 0
  list(
    x = unname(x[used, , drop = FALSE]), y = unname(object$y[used]), offset = offset[used],
    weights = unname(object$prior.weights[used]), user = list(family = object$family),
    unweighted = list(x = unname(x[!used, , drop = FALSE]), offset = offset[!used])
  )
}

# A dispersion counts as in logLik(). From R 4.3, a family marks one that is estimated with NA.
glm_df <- function(family, box) {
  is_estimated <- anyNA(family[["dispersion"]]) ||
    family$family %in% c("gaussian", "Gamma", "inverse.gaussian")
  sum(box$lower < box$upper) + is_estimated
}

# glm() stops about this far short of a deviance of 0 that only infinite coefficients reach.
separated_deviance <- 1e-4

# Whether the fit is perfect in the limit. Its residuals then show only where glm() stopped.
is_separated <- function(fit) {
  total <- sum(fit$prior.weights * abs(fit$y))
  any(fit$family$variance(fit$y) == 0) &&
    (total == 0 || fit$deviance < separated_deviance * min(total, 1))
}

is_quasi <- function(family) startsWith(family$family, "quasi")

fixed_dispersion <- function(family) {
  if (family$family %in% c("binomial", "poisson")) 1 else c(family$dispersion, NA_real_)[[1L]]
}

pearson_dispersion <- function(fit) {
  squares <- (fit$y - fit$fitted.values)^2 / fit$family$variance(fit$fitted.values)
  sum((fit$prior.weights * squares)[fit$prior.weights > 0]) / fit$df.residual
}
