# Fits of survival::coxph(), by the partial likelihood. That package's own overflows where a
# coefficient runs to infinity.

#' @export
as_lik_model.coxph <- function(object, ...) {
  refuse_features(c(
    `several states` = inherits(object, "coxphms"),
    `a tt() term` = !is.null(attr(object$terms, "specials")$tt)
  ))
  refuse_survival_features(object)
  check_fit(object, c("coxph", "clogit", "coxph.null"), ...)
  refuse_features(
    c(`a likelihood that is not finite` = !all(is.finite(object$loglik))),
    "survival's exact sums overflow in a set with hundreds of events, so it found no estimate."
  )
  frame <- fit_frame(object)
  check_same_rows(nrow(frame), object$n)
  y <- object[["y"]]
  if (is.null(y)) y <- survival::aeqSurv(stats::model.response(frame))
  strata <- survival_strata(object, frame)
  x <- stats::model.matrix(object, frame)
  offset <- or_each(stats::model.offset(frame), 0, nrow(x))
  object <- with_runaway_coefficients(object, x, offset)
  box <- fit_box(estimable(object))
  x <- x[, !is.na(stats::coef(object)), drop = FALSE]
  fields <- list(
    x = unname(x), y = unname(unclass(y)[, seq_len(ncol(y))]), strata = strata,
    offset = offset, weights = or_each(object$weights, 1, nrow(x)), ties = object$method
  )
  model <- described_model(
    object, "cox_model", fields, box,
    nobs = object$nevent, search = one_optimum
  )
  # The fit measures its predictors from those at the means of the columns.
  means <- object$means[!is.na(stats::coef(object))]
  centred <- drop(x %*% model$start) - sum(means * model$start) + offset
  model <- with_one_predictor(
    model, object, frame, model$parameters, terms = without_strata(object$terms), link = "log",
    centre = list(means = means, constant = mean(object$linear.predictors - centred))
  )
  if (max(abs(object$linear.predictors)) < overflowing_predictor) {
    return(reproducing(model, stats::logLik(object)))
  }
  # The fit's last log-likelihood is then wrong, but its predictors and its first one are right.
  loglik <- likelihood_of(model)$loglik
  if (is.null(object$call$init)) check_same_loglik(loglik(0 * model$start), object$loglik[[1L]])
  eta <- drop(model$x %*% model$start) + model$offset
  check_reproduced(eta - mean(eta), object$linear.predictors - mean(object$linear.predictors))
  reproducing(model, loglik(model$start))
}

# Under separation the predictors run far out. Past this, a risk's square overflows.
overflowing_predictor <- log(.Machine$double.xmax) / 2

# coxph() also reports NA for a coefficient whose information vanished on its way to infinity.
# Unlike an aliased one, that has a part in the linear predictors.
with_runaway_coefficients <- function(object, x, offset) {
  dropped <- is.na(stats::coef(object))
  if (!any(dropped)) {
    return(object)
  }
  kept <- drop(x[, !dropped, drop = FALSE] %*% estimable(object))
  rest <- object$linear.predictors - offset - kept
  found <- stats::lm.fit(cbind(1, x[, dropped, drop = FALSE]), rest)$coefficients[-1L]
  part <- abs(found) * apply(x[, dropped, drop = FALSE], 2L, stats::sd)
  object$coefficients[dropped] <- ifelse(part > least_runaway_part, found, NA)
  object
}

# The spread of a column's part in the predictors, below which it is rounding.
least_runaway_part <- 1e-3

# With exact ties and start-stop data, coxph() gives the class in place of the method.
is_classless_cox <- function(object) {
  is.list(object) && identical(class(object), "list") && identical(object[["method"]], "coxph")
}

refuse_survival_features <- function(object) {
  refuse_features(c(
    `a penalty or a frailty` = inherits(object, c("coxph.penal", "survreg.penal"))
  ))
  refuse_features(
    c(`a robust variance, as from clusters or fractional weights,` = !is.null(object$naive.var)),
    "The likelihood takes the rows as independent. If they are, refit with `robust = FALSE`."
  )
}

# The number of each row's stratum.
survival_strata <- function(object, frame) {
  terms <- survival::untangle.specials(object$terms, "strata")$vars
  if (length(terms) == 0L) {
    return(rep(1L, nrow(frame)))
  }
  as.integer(if (length(terms) == 1L) frame[[terms]] else survival::strata(frame[terms]))
}

# The risk sets, numbered by stratum and then by time. A row is at risk in those from `first` to
# `last`. Each of the `events` has its `set`, and the `share` of the set's events that Efron's
# method takes to have gone before it.
risk_sets <- function(model) {
  y <- model$y
  ends <- y[, ncol(y) - 1L]
  times <- sort(unique(ends))
  place <- function(time) model$strata * (length(times) + 1) + findInterval(time, times)
  events <- which(y[, ncol(y)] == 1)
  events <- events[order(place(ends)[events])]
  places <- unique(place(ends)[events])
  set <- match(place(ends)[events], places)
  ties <- tabulate(set)
  list(
    first = findInterval(place(if (ncol(y) == 3L) y[, 1L] else -Inf), places) + 1L,
    last = findInterval(place(ends), places), events = events, set = set,
    share = if (model$ties == "efron") (sequence(ties) - 1) / ties[set] else 0 * set,
    weight = stats::ave(model$weights[events], set)
  )
}

# A function that sums the rows' values over each risk set, as rows enter and leave.
risk_summer <- function(sets) {
  rows <- which(sets$first <= sets$last)
  # Later sets are smaller, so they come first and take on no rounding from the others.
  steps <- c(-sets$last[rows], 0.5 - sets$first[rows])
  sorted <- order(steps)
  signs <- rep(c(1, -1), each = length(rows))[sorted]
  rows <- rep(rows, 2L)[sorted]
  reached <- findInterval(-seq_len(max(sets$set)), steps[sorted])
  function(values) cumsum(signs * values[rows])[reached]
}

# A set with less than this share of the largest risk is summed again without the larger sets, whose
# rounding would otherwise reach 1e-12 of its own sum.
least_risk_share <- 1e-4

# The partial log-likelihood, and each row's weighted residual.
partial_likelihood <- function(eta, weights, sets, risk_sums) {
  events <- sets$events
  set <- sets$set
  has_ties <- max(set) < length(set)
  by_set <- function(values) if (has_ties) c(rowsum(values, set, reorder = FALSE)) else values
  over_sets_at_risk <- function(values) {
    total <- cumsum(c(0, values))
    total[sets$last + 1L] - total[sets$first]
  }
  pending <- rep(TRUE, max(set))
  loglik <- 0
  residuals <- replace(numeric(length(eta)), events, weights[events])
  while (any(pending)) {
    at_risk <- over_sets_at_risk(pending) > 0
    relative <- eta - max(eta[at_risk])
    risk <- replace(weights * exp(relative), !at_risk, 0)
    sums <- risk_sums(risk)
    ready <- pending & sums >= least_risk_share * max(sums[pending])
    left <- sums[set] - sets$share * by_set(risk[events])[set]
    due <- ready[set]
    loglik <- loglik + sum((weights * relative)[events[due]] - sets$weight[due] * log(left[due]))
    hazard <- replace(sets$weight / left, !due, 0)
    residuals <- residuals - risk * over_sets_at_risk(by_set(hazard))
    residuals[events] <- residuals[events] + risk[events] * by_set(sets$share * hazard)[set]
    pending <- pending & !ready
  }
  list(loglik = loglik, residuals = residuals)
}

#' @export
likelihood_of.cox_model <- function(model) {
  # `$` is slow on a list with a class, since it looks for a method.
  model <- unclass(model)
  sets <- risk_sets(model)
  # The columns' levels do not enter the likelihood, and would cost digits.
  x <- sweep(model$x, 2L, apply(model$x, 2L, stats::median))
  from_predictors <- if (model$ties == "exact" && anyDuplicated(sets$set) > 0L) {
    exact_likelihood(x, sets)
  } else {
    approximate_likelihood(x, model$weights, sets)
  }
  at <- memoised(uses = TRUE, capacity = 1L, function(p) {
    eta <- drop(x %*% p) + model$offset
    if (all(is.finite(eta))) from_predictors(eta) else list(loglik = NaN, gradient = NaN * p)
  })
  list(loglik = function(p) at(p)$loglik, gradient = function(p) at(p)$gradient)
}

# This and the next give a function of the linear predictors, with the `loglik` and its `gradient`.
# Without ties, Efron's and Breslow's methods are exact.
approximate_likelihood <- function(x, weights, sets) {
  risk_sums <- risk_summer(sets)
  function(eta) {
    found <- partial_likelihood(eta, weights, sets, risk_sums)
    list(loglik = found$loglik, gradient = drop(crossprod(x, found$residuals)))
  }
}

# The chance that just these rows have the events, given how many each set has. It has no weights.
exact_likelihood <- function(x, sets) {
  covariates <- t(x)
  events <- tabulate(sets$set)
  observed <- colSums(x[sets$events, , drop = FALSE])
  function(eta) {
    denominators <- call_rust(
      rs_tied_denominators,
      first = sets$first, last = sets$last, events = events, predictors = eta,
      covariates = covariates
    )
    list(
      loglik = sum(eta[sets$events]) - denominators$log, gradient = observed - denominators$gradient
    )
  }
}
