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
      location = new_predictor(x, seq_len(ncol(x)), stats::model.offset(frame)),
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
  with_one_predictor(
    predictor_model(object, "interval_model", fields, box, search = search), object, frame,
    names(estimable(object)), terms = without_strata(object$terms),
    link = if (!is.null(survival::survreg.distributions[[object$dist]]$trans)) "log"
  )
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
  offset <- offset_in(object$terms, frame)
  fields <- ordinal_fields(side(level - 1L), side(level), level, offset, weights, object$method)
  cuts <- seq_along(object$zeta)
  fields <- with_thresholds(fields, level, offset, diag(length(cuts)), ncol(x) + cuts)
  box <- fit_box(c(stats::coef(object), object$zeta))
  model <- predictor_model(
    object, "interval_model", fields, box,
    search = one_optimum, fitter = unrecorded_bounds(object$call)
  )
  model <- with_one_predictor(
    model, object, frame, colnames(x), offset = offset, classes = object$lev,
    thresholds = ordinal_thresholds(model, names(object$zeta), object$method),
    covariance = if (!is.null(object$Hessian)) stats::vcov(object)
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
  level <- as.integer(droplevels(frame[[1L]]))
  offset <- offset_in(object$terms, frame)
  fields <- ordinal_fields(sides$B2, sides$B1, level, offset, weights[weights > 0], object$link)
  nominal <- if (is.null(object$nom.terms)) {
    matrix(1, nrow(frame))
  } else {
    stats::model.matrix(object)$NOM[weights > 0, , drop = FALSE]
  }
  if (identical(object$control$sign.nominal, "negative")) {
    nominal[, -1L] <- -nominal[, -1L]
  }
  fields <- with_thresholds(fields, level, offset, object$tJac, seq_along(object$alpha), nominal)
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
  model <- predictor_model(object, "interval_model", fields, fit_box(c(estimate)), search = search)
  with_clm_predictor(model, object, object$model, object$link)
}

# With effects on the scale or on each threshold, no one predictor gives a row's distribution.
with_clm_predictor <- function(model, object, frame, link, ...) {
  is_shifted <- is.null(object$nom.terms) && is.null(object$S.terms) &&
    !identical(object$control$sign.location, "positive")
  if (!is_shifted) {
    return(replace(model, "frame", list(bare_frame(frame))))
  }
  with_one_predictor(
    model, object, frame, names(stats::na.omit(object$beta)), ...,
    offset = offset_in(object$terms, frame), classes = object$y.levels,
    thresholds = ordinal_thresholds(model, names(object$alpha), link, object$tJac)
  )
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

# The `fields`, with what it takes to give a row another level. `map` gives the thresholds from
# their parameters, of which the `columns` hold one set for each column of `nominal`.
with_thresholds <- function(
  fields, level, offset, map, columns, nominal = cbind(rep(1, length(level)))
) {
  drawable <- c(fields, list(thresholds = list(map = unname(map), columns = columns)))
  drawable$response <- list(offset = offset, nominal = unname(nominal))
  rebuilt <- or_null(threshold_predictor(drawable, level)$x[level <= nrow(map), , drop = FALSE])
  is_right <- isTRUE(all.equal(
    rebuilt,
    fields$predictors$upper$x[level <= nrow(map), , drop = FALSE]
  ))
  if (is_right) drawable else fields
}

# Each row's threshold of the number `cut`, less its linear predictor.
threshold_predictor <- function(model, cut) {
  map <- rbind(0, model$thresholds$map, 0)
  nominal <- model$response$nominal
  linear <- model$predictors$upper
  linear$x[, model$thresholds$columns] <- map[cut + 1L, rep(seq_len(ncol(map)), ncol(nominal))] *
    nominal[, rep(seq_len(ncol(nominal)), each = ncol(map))]
  far <- if (model$distribution$name == "cauchy") outer_cauchy_threshold else Inf
  linear$offset <- c(-far, numeric(nrow(map) - 2L), far)[cut + 1L] - model$response$offset
  linear
}

#' @export
rows_of.interval_model <- function(model, tape) {
  fixed <- with_defaults(as.list(model[["response"]]), list(location = 0, scale = 0, exact = FALSE))
  predictors <- lapply(c("lower", "upper", "location", "scale"), function(name) {
    if (is.null(model$predictors[[name]])) {
      fixed_predictor(fixed[[name]], model)
    } else {
      model$predictors[[name]]
    }
  })
  density <- c(list(kind = "intervals"), model$distribution)
  table <- new_table(
    density, predictors, rep_len(fixed$exact, length(model$weights)), model$weights
  )
  list(tables = list(table), constant = sum(model$weights * fixed[["constant"]]))
}
