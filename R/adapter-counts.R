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
  count_model(
    object, fields, estimate, object$theta,
    search = one_optimum, slack = slack, fitter = unrecorded("`method`", !is_glm_fit(object))
  )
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
  count_model(object, fields, stats::coef(object), theta, fitter = fitter)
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
row_terms.count_model <- function(model) {
  y <- model$response$y
  counts <- if (is.null(model$predictors$size)) poisson_terms(y) else negative_binomial_terms(y)
  if (is.null(model$predictors$zero)) counts else zero_inflated(counts, y == 0, model$zero_link)
}

poisson_terms <- function(y) {
  constant <- -lgamma(y + 1)
  function(at, order) {
    mean <- exp(at$mean)
    switch(order + 1L, constant + y * at$mean - mean, list(mean = y - mean))
  }
}

# No term grows with the size, so a huge one gives the Poisson's values.
negative_binomial_terms <- function(y) {
  positive <- which(y > 0)
  counts <- unique(y[positive])
  index <- match(y[positive], counts)
  # A function of the count and the size that is 0 at a count of 0. Mostly there is one size.
  of_counts <- function(fn, size) {
    is_constant <- isTRUE(all(size == size[[1L]]))
    values <- if (is_constant) fn(counts, size[[1L]])[index] else fn(y[positive], size[positive])
    replace(numeric(length(y)), positive, values)
  }
  function(at, order) {
    size <- exp(at$size)
    log_odds <- at$mean - at$size
    if (order == 0L) {
      ways <- of_counts(function(y, size) -lbeta(y, size) - log(y), size)
      return(ways + y * log_odds - (y + size) * log_one_plus_exp(log_odds))
    }
    slope <- y / (1 + exp(log_odds)) - size / (1 + exp(-log_odds))
    gain <- of_counts(digamma_gain, size) - log_one_plus_exp(log_odds)
    list(mean = slope, size = size * gain - slope)
  }
}

log_one_plus_exp <- function(x) pmax.int(x, 0) + log1p(exp(-abs(x)))

# Above this, three terms of the asymptotic series lose less than a difference of digammas does.
large_size <- 1e3

digamma_gain <- function(y, size) {
  total <- y + size
  series <- log1p(y / size) + y / (2 * size * total) + y * (size + total) / (12 * (size * total)^2)
  ifelse(rep_len(size > large_size, length(y)), series, digamma(total) - digamma(size))
}

zero_inflated <- function(counts, is_zero, link) {
  link <- link_functions(list(name = link))
  zeros <- which(is_zero)
  function(at, order) {
    links <- list(
      count = lapply(0:order, link$log_complement, eta = at$zero),
      extra = lapply(0:order, link$log_mean, eta = at$zero[zeros])
    )
    counted <- links$count[[1L]] + counts(at, 0L)
    extra <- links$extra[[1L]]
    log_odds <- counted[zeros] - extra
    if (order == 0L) {
      return(replace(counted, zeros, pmax.int(counted[zeros], extra) + log1p(exp(-abs(log_odds)))))
    }
    share <- replace(rep(1, length(counted)), zeros, 1 / (1 + exp(-log_odds)))
    # A part without a share has no say, though its own slope may be infinite.
    shared <- function(slope) replace(slope * share, which(share == 0), 0)
    zero <- shared(links$count[[2L]])
    zero[zeros] <- zero[zeros] + links$extra[[2L]] / (1 + exp(log_odds))
    c(lapply(counts(at, 1L), shared), list(zero = zero))
  }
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
  predictor_model(object, "multinomial_model", fields, box, search = one_optimum)
}

#' @export
row_terms.multinomial_model <- function(model) {
  y <- model$response$y
  rows <- seq_len(nrow(y))
  function(at, order) {
    eta <- matrix(c(numeric(nrow(y)), unlist(at, use.names = FALSE)), nrow(y))
    top <- cbind(rows, max.col(eta, "first"))
    eta <- eta - eta[top]
    # Without the likeliest class, the sum keeps its digits under separation.
    others <- rowSums(replace(exp(eta), top, 0))
    if (order == 0L) {
      return(rowSums(y * eta) - log1p(others))
    }
    slopes <- y - exp(eta) / (1 + others)
    slopes[top] <- y[top] - 1 + others / (1 + others)
    stats::setNames(lapply(seq_along(at), function(class) slopes[, class + 1L]), names(at))
  }
}
