# Fits whose rows each put a latent variable in an interval: survreg(), polr() and clm().
#
# The interval runs from `lower` to `upper`, which are in the response or are predictors. The other
# predictors are the `location` and the log `scale`. In `exact` rows, it is a point.

#' @export
as_lik_model.survreg <- function(object, ...) {
  refuse_survival_features(object)
  check_fit(object, "survreg", ...)
  refuse_features(c(`a distribution of your own` = !is.character(object$dist)))
  frame <- fit_frame(object)
  size <- length(object$linear.predictors)
  check_same_rows(nrow(frame), size)
  x <- stats::model.matrix(object, frame)[, !is.na(stats::coef(object)), drop = FALSE]
  strata <- survival_strata(object, frame)
  is_fitted <- nrow(object$var) > length(stats::coef(object))
  scales <- if (is_fitted) log(object$scale) else numeric()
  labels <- paste0("scale", if (length(scales) > 1L) sprintf("[%s]", names(scales)))
  names(scales) <- sprintf("Log(%s)", labels[is_fitted])
  fields <- c(survreg_response(object, frame), list(
    predictors = list(
      location = new_predictor(x, seq_len(ncol(x)), stats::model.offset(frame), min(object$scale)),
      scale = new_predictor(
        outer(strata, seq_along(scales), "=="), ncol(x) + seq_along(scales),
        if (!is_fitted) rep(log(object$scale), size)
      )
    ),
    weights = or_each(object$weights, 1, size),
    derived = stats::setNames(lapply(names(scales), exp_of), labels[is_fitted])
  ))
  search <- if (fields$distribution$name == "t") wide_search else one_optimum
  box <- fit_box(c(estimable(object), scales))
  predictor_model(object, "interval_model", fields, box, search = search)
}

exp_of <- function(name) call("exp", as.name(name))

# The `distribution`, and as `response` the intervals on its scale.
survreg_response <- function(object, frame) {
  law <- survival::survreg.distributions[[object$dist]]
  y <- stats::model.response(frame)
  status <- y[, ncol(y)]
  if (attr(y, "type") == "left") status <- 2 - status
  times <- cbind(y[, 1L], ifelse(status == 3, y[, 2L], y[, 1L]))
  exact <- status == 1
  constant <- ifelse(exact, if (is.null(law$trans)) 0 else log(law$dtrans(y[, 1L])), 0)
  if (!is.null(law$trans)) times <- law$trans(times)
  list(
    distribution = list(name = c(law$dist, object$dist)[[1L]], df = unname(object$parms)),
    response = list(
      lower = replace(times[, 1L], status == 2, -Inf),
      upper = replace(times[, 2L], status == 0, Inf),
      exact = exact, constant = constant
    )
  )
}

# The distribution whose quantile function is each link.
link_distributions <- c(
  logistic = "logistic", logit = "logistic", probit = "gaussian", cloglog = "extreme",
  loglog = "gumbel", cauchit = "cauchy"
)

#' @export
as_lik_model.polr <- function(object, ...) {
  check_fit(object, "polr", ...)
  refuse_features(
    c(`the cauchit link` = object$method == "cauchit"),
    "polr() cuts off its tails. Use ordinal::clm()."
  )
  frame <- fit_frame(object)
  check_same_rows(nrow(frame), length(object$lp))
  level <- match(stats::model.response(frame), object$lev)
  weights <- or_each(stats::model.weights(frame), 1, nrow(frame))
  refuse_features(
    c(`an empty level of the response` = !all(seq_along(object$lev) %in% level[weights > 0])),
    "Use droplevels()."
  )
  design <- stats::model.matrix(object$terms, frame, object$contrasts)
  x <- design[, names(stats::coef(object)), drop = FALSE]
  side <- function(cut) cbind(-x, outer(cut, seq_along(object$zeta), "=="))
  fields <- ordinal_fields(
    side(level - 1L), side(level), level, offset_in(object$terms, frame), weights, object$method
  )
  box <- fit_box(c(stats::coef(object), object$zeta))
  model <- predictor_model(
    object, "interval_model", fields, box,
    search = one_optimum, fitter = unrecorded_bounds(object$call)
  )
  with_aliased(model, setdiff(colnames(design), c("(Intercept)", colnames(x))))
}

#' @export
as_lik_model.clm <- function(object, ...) {
  check_fit(object, "clm", ...)
  refuse_others(object$link, names(link_distributions), "link")
  refuse_features(c("`model = FALSE`" = is.null(object$model)))
  weights <- or_each(stats::model.weights(object$model), 1, nrow(object$model))
  frame <- object$model[weights > 0, , drop = FALSE]
  sides <- stats::model.matrix(object, type = "B")
  fields <- ordinal_fields(
    sides$B2, sides$B1, as.integer(droplevels(frame[[1L]])), offset_in(object$terms, frame),
    weights[weights > 0], object$link
  )
  estimate <- stats::na.omit(stats::coef(object))
  scales <- setdiff(seq_along(estimate), seq_len(ncol(sides$B1)))
  if (!is.null(object$S.terms)) {
    x <- if (length(scales) > 0L) sides$S else frame[0L]
    fields$predictors$scale <- new_predictor(as.matrix(x), scales, offset_in(object$S.terms, frame))
    repeated <- intersect(scales, which(duplicated(names(estimate))))
    names(estimate)[repeated] <- paste0("sca.", names(estimate)[repeated])
  }
  concave <- length(scales) == 0L && object$link != "cauchit"
  search <- if (concave) one_optimum else wide_search
  predictor_model(object, "interval_model", fields, fit_box(c(estimate)), search = search)
}

# clm() puts the outermost thresholds here, which only the Cauchy tail can tell from infinity.
outer_cauchy_threshold <- 1e5

# `lower` and `upper` are the designs of each row's thresholds, less its linear predictor.
ordinal_fields <- function(lower, upper, level, offset, weights, link) {
  far <- if (link == "cauchit") outer_cauchy_threshold else Inf
  columns <- seq_len(ncol(lower))
  list(
    predictors = list(
      lower = new_predictor(lower, columns, ifelse(level == 1L, -far, 0) - offset),
      upper = new_predictor(upper, columns, ifelse(level == max(level), far, 0) - offset)
    ),
    weights = weights, distribution = list(name = link_distributions[[link]])
  )
}

#' @export
row_terms.interval_model <- function(model) {
  distribution <- latent_distribution(model$distribution)
  constants <- c(model$response, list(location = 0, scale = 0, constant = 0))
  exact <- which(as.logical(model$response$exact))
  wide <- setdiff(seq_along(model$weights), exact)
  function(at, order) {
    at <- c(at, constants)
    scale <- exp(at$scale)
    lower <- (at$lower - at$location) / scale
    upper <- (at$upper - at$location) / scale
    value <- numeric(length(lower))
    value[wide] <- log_between(distribution, lower[wide], upper[wide])
    if (order == 0L) {
      if (length(exact) > 0L) value[exact] <- distribution$density(lower[exact]) - at$scale[exact]
      return(value + at$constant)
    }
    # The derivatives in an end and in its logarithm, which are 0 at infinity.
    at_end <- function(z, sign) {
      rows <- wide[is.finite(z[wide])]
      slope <- stretch <- numeric(length(z))
      slope[rows] <- sign * exp(distribution$density(z[rows]) - value[rows])
      stretch[rows] <- slope[rows] * z[rows]
      list(slope = slope, stretch = stretch)
    }
    low <- at_end(lower, -1)
    high <- at_end(upper, 1)
    low$slope[exact] <- distribution$slope(lower[exact])
    low$stretch[exact] <- low$slope[exact] * lower[exact] + 1
    list(
      lower = low$slope / scale, upper = high$slope / scale,
      location = -(low$slope + high$slope) / scale, scale = -(low$stretch + high$stretch)
    )
  }
}

# The log probability of each interval, from the tail in which no digits cancel.
log_between <- function(distribution, lower, upper) {
  right <- which(lower + upper > 0)
  left <- setdiff(seq_along(lower), right)
  more <- less <- rep(NaN, length(lower))
  more[left] <- distribution$below(upper[left])
  less[left] <- distribution$below(lower[left])
  more[right] <- distribution$above(lower[right])
  less[right] <- distribution$above(upper[right])
  replace(more + stats::pexp(more - less, log.p = TRUE), which(more == -Inf), -Inf)
}

# The logarithms of the probabilities `below` and `above` and of the `density`, and its `slope`.
latent_distribution <- function(distribution) {
  df <- if (distribution$name == "cauchy") 1 else distribution$df
  symmetric <- function(p, d, slope, ...) {
    list(
      below = function(z) p(z, ..., log.p = TRUE), above = function(z) p(-z, ..., log.p = TRUE),
      density = function(z) d(z, ..., log = TRUE), slope = slope
    )
  }
  extreme <- list(
    below = function(z) log_gumbel(z, 0L), above = function(z) -exp(z),
    density = function(z) z - exp(z), slope = function(z) -expm1(z)
  )
  mirrored <- function(fn) function(z) fn(-z)
  switch(distribution$name,
    logistic = symmetric(stats::plogis, stats::dlogis, function(z) -tanh(z / 2)),
    gaussian = symmetric(stats::pnorm, stats::dnorm, function(z) -z),
    extreme = extreme,
    gumbel = list(
      below = mirrored(extreme$above), above = mirrored(extreme$below),
      density = mirrored(extreme$density), slope = function(z) expm1(-z)
    ),
    symmetric(stats::pt, stats::dt, function(z) -(df + 1) * z / (df + z^2), df = df)
  )
}
