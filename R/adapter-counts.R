# Fits to counts: MASS::glm.nb(), pscl::zeroinfl() and nnet::multinom().

#' @export
as_lik_model.negbin <- function(object, ...) {
  check_fit(object, "negbin", ...)
  refuse_others(object$family$link, "log", "link")
  frame <- fit_frame(object)
  check_same_rows(nrow(frame), length(object$prior.weights))
  x <- stats::model.matrix(object$terms, frame, object$contrasts)
  estimate <- estimable(object)
  mean <- new_predictor(x[, !is.na(stats::coef(object))], seq_along(estimate), object$offset)
  fields <- list(
    predictors = list(mean = mean), response = list(y = stats::model.response(frame)),
    weights = object$prior.weights, nobs = stats::nobs(object)
  )
  slack <- gamma_rounding(object$theta, fields$weights)
  model <- count_model(
    object, fields, estimate, object$theta,
    search = one_optimum, slack = slack, fitter = unrecorded("`method`", !is_glm_fit(object))
  )
  with_one_predictor(model, object, frame, names(estimate), link = "log", offset = object$offset)
}

# What a fit loses by subtracting log gamma functions of a huge size.
gamma_rounding <- function(size, weights) 4 * .Machine$double.eps * sum(weights * abs(lgamma(size)))

#' @export
as_lik_model.zeroinfl <- function(object, ...) {
  check_fit(object, "zeroinfl", ...)
  refuse_others(object$link, c("logit", "probit", "cloglog", "cauchit"), "link")
  refuse_features(c("`model = FALSE`" = is.null(object$model)))
  part <- function(name, before) {
    x <- stats::model.matrix(object, model = name)
    new_predictor(x, before + seq_len(ncol(x)), object$offset[[name]])
  }
  size <- nrow(object$model)
  of_count <- length(object$coefficients$count)
  fields <- list(
    predictors = list(mean = part("count", 0L), zero = part("zero", of_count)),
    response = list(y = round(stats::model.response(object$model))),
    weights = or_each(object$weights, 1, size), zero_link = object$link
  )
  if (object$dist == "geometric") {
    fields$predictors$size <- new_predictor(matrix(0, size, 0L), integer())
  }
  theta <- if (object$dist == "negbin") object$theta
  fitter <- unrecorded_bounds(object$control)
  model <- count_model(object, fields, stats::coef(object), theta, fitter = fitter)
  predictors <- lapply(c(mean = "count", zero = "zero"), function(name) {
    named_predictor(
      model, object$terms[[name]], object$model, object$contrasts[[name]],
      names(object$coefficients[[name]]), object$offset[[name]], paste0(name, "_")
    )
  })
  with_regression(model, object, object$model, predictors, link = "log", zero_link = object$link)
}

count_model <- function(object, fields, coefficients, theta, ...) {
  counts <- with_size(fields, coefficients, theta)
  predictor_model(object, "count_model", counts$fields, counts$box, ...)
}

# The `fields` and the `box`, with the negative binomial's size `theta`, if any, as last parameter.
with_size <- function(fields, coefficients, theta) {
  estimate <- c(coefficients, theta = unname(theta))
  if (!is.null(theta)) {
    fields$logged <- length(estimate)
    fields$predictors$size <- constant_predictor(fields$logged, length(fields$weights))
  }
  lower <- replace(rep(-Inf, length(estimate)), fields$logged, 0)
  list(fields = fields, box = box_of(estimate, lower))
}

# The predictors are the logs of the `mean` and of any `size`, and the link of any extra `zero`.
#' @export
rows_of.count_model <- function(model, tape) {
  predictors <- model$predictors
  # Rust takes the size itself, which is 1 unless it is a parameter.
  if (length(predictors$size) > 0L) {
    predictors$size$offset[] <- length(predictors$size$columns) == 0L
  }
  density <- list(
    kind = "counts", has_size = !is.null(predictors$size), zeros = model[["zero_link"]]
  )
  predictors <- predictors[intersect(c("mean", "size", "zero"), names(predictors))]
  list(tables = list(new_table(density, predictors, model$response$y, model$weights)))
}

#' @export
as_lik_model.multinom <- function(object, ...) {
  check_fit(object, "multinom", ...)
  refuse_features(c(
    "a penalty, `decay`," = any(object$decay != 0), `censored responses` = object$censored,
    "rows merged by `summ`" = !is.null(object$call$summ) && !identical(object$call$summ, 0)
  ))
  frame <- fit_frame(object)
  check_same_rows(nrow(frame), length(object$weights))
  x <- stats::model.matrix(object$terms, frame, object$contrasts)
  # The shares of the classes, as the fit saw them. Of two, it keeps only the second.
  y <- zapsmall(object$fitted.values + object$residuals, 15L)
  offset <- stats::model.offset(frame)
  if (is.matrix(offset)) offset <- offset[, -1L] - offset[, 1L]
  if (ncol(y) == 1L) y <- cbind(1 - y, y)
  coefficients <- rbind(stats::coef(object))
  predictors <- lapply(seq_len(nrow(coefficients)), function(class) {
    class_offset <- if (!is.null(offset)) as.matrix(offset)[, class]
    new_predictor(x, (class - 1L) * ncol(x) + seq_len(ncol(x)), class_offset)
  })
  classes <- if (is.matrix(stats::coef(object))) paste0(rownames(coefficients), ":")
  labels <- paste0(rep(classes, each = ncol(x)), colnames(x))
  fields <- list(
    predictors = stats::setNames(predictors, seq_along(predictors)), response = list(y = y),
    weights = c(object$weights), df = object$edf
  )
  box <- fit_box(stats::setNames(c(t(coefficients)), labels))
  model <- predictor_model(object, "multinomial_model", fields, box, search = one_optimum)
  named <- Map(function(prefix, linear) {
    named_predictor(
      model, object$terms, frame, object$contrasts, colnames(x), linear$offset, prefix
    )
  }, if (is.null(classes)) c(mean = "") else classes, predictors)
  with_regression(
    model, object, frame, named, link = if (is.null(classes)) "logit",
    classes = if (!is.null(classes)) as.character(object$lab),
    covariance = if (!is.null(object$Hessian)) stats::vcov(object)
  )
}

#' @export
rows_of.multinomial_model <- function(model, tape) {
  table <- new_table(list(kind = "multinomial"), model$predictors, model$response$y, model$weights)
  list(tables = list(table))
}
