# Whether a model is the one that was fitted. Every class of fit ends in `reproducing()`.
#
# 1. At the fit's estimates, coefficients included, the model must give the fit's log-likelihood.
# 2. If the fit was open to a penalty or a bound that it does not record, its score must be 0.
# 3. The model keeps what the fit found, and print() says when the profile's maximum is another.

# A fit that reads its data from the workspace gives other values once they have changed.
check_reproduced <- function(now, fitted,
                             cause = "Data or functions that it uses have changed: fit it again.") {
  if (!isTRUE(all.equal(as.double(fitted), as.double(now), tolerance = 1e-6))) {
    abort("stale_fit", "The model no longer gives the values that it was fitted with. ", cause)
  }
}

# The model, if it gives the fit's `loglik` at the fit's `estimates`. A fit whose own value is the
# end of an iteration needs some `slack`. `fitter` is what unrecorded() gives, or NULL.
reproducing <- function(model, loglik, slack = 0, fitter = NULL, estimates = model$start,
                        height = likelihood_of(model)$loglik(estimates)) {
  loglik <- as.double(loglik)
  check_same_loglik(height, loglik, slack)
  model$as_fitted <- list(
    estimates = reported_point(model, estimates), loglik = loglik, error = abs(height - loglik)
  )
  if (!is.null(fitter)) check_score(model, fitter)
  model
}

# What another order of summation changes in a log-likelihood, and that as a share of its size.
same_loglik <- c(absolute = 1e-6, relative = 1e-9)

check_same_loglik <- function(height, loglik, slack = 0) {
  if (!isTRUE(abs(height - loglik) <= slack + sum(same_loglik * c(1, abs(loglik))))) {
    abort(
      "stale_fit", "The fit has the log-likelihood ", signif(loglik, 10L), ", but its data and ",
      "estimates give ", signif(height, 10L), ". If the data have changed, fit it again. ",
      "Otherwise it has not converged, or has a penalty or another feature that is not covered."
    )
  }
}

# The gains in log-likelihood that show another maximum than the fit's. A gain of z^2 / 2 moves no
# estimate by more than z standard errors.
#
# newton   Newton's method ends far closer than this, so even a weak penalty shows
# inside   a tenth of a standard error; general optimisers often stop a little short
# edge     a fit only creeps toward a maximum that is on a bound or at infinity
noticed_gains <- c(newton = 1e-5, inside = 0.005, edge = 0.05)

# A `setting` through which a fit may have had a penalty or a bound, if it `is_used`.
unrecorded <- function(setting, is_used, gain = noticed_gains[["edge"]]) {
  if (is_used) list(setting = setting, gain = gain)
}

# The `...` of many fitters go to optim().
unrecorded_bounds <- function(arguments) {
  unrecorded("`lower` or `upper`", any(c("lower", "upper") %in% names(arguments)))
}

# The score is measured by what the profiler gains from the fit's estimates. That has no units, and
# is 0 on a bound and under separation too.
check_score <- function(model, fitter) {
  control <- profile_control(starts = 1L, points = 0L, progress = FALSE)
  model <- with_box(model)
  first <- quantities_for(model, estimated_in(model)[[1L]], NULL)
  near <- default_reference(model, 0.95, cutoff = fitter$gain)
  top <- profile_tables(first$model, first$quantities, near, NULL, control)$fits
  if (isTRUE(gain_over_fit(model, top$loglik) > fitter$gain)) {
    abort(
      "argument", "The fit's estimates do not maximise its likelihood. ",
      both_maxima(first$model, top, 4L), " Its ", fitter$setting, " may have added a penalty or ",
      "a bound, or stopped early. Refit it without that, or write its criterion as a function."
    )
  }
}

# How far `loglik` is above or below the fit's, beyond the error of the fit's own value.
gain_over_fit <- function(model, loglik) {
  gain <- loglik - model$as_fitted$loglik
  sign(gain) * pmax(abs(gain) - model$as_fitted$error, 0)
}

other_maximum_remark <- function(x, digits) {
  if (is.null(x$model[["as_fitted"]]) || !all(x$fits$finished)) {
    return(NULL)
  }
  gain <- gain_over_fit(x$model, x$fits$loglik)
  is_slight <- isTRUE(gain > 0 && gain <= noticed_gains[["edge"]])
  if (isTRUE(abs(gain) > noticed_gains[["inside"]]) && !(is_slight && is_at_edge(x, gain))) {
    cause <- if (gain > 0) {
      "The fit may have stopped early or at another optimum, or had a bound or a penalty"
    } else {
      "The bounds exclude the fit's estimates, or the search missed them"
    }
    paste0(
      "This maximum is not the fit's. ", both_maxima(x$model, x$fits, digits, x$terms$term), " ",
      cause, ". The sets are measured from this maximum."
    )
  }
}

# Whether the maximum is on a bound or at infinity. The terms asked for need not show separation.
# But as far past an ordinary maximum as the fit is short of it, the whole `gain` is lost again.
is_at_edge <- function(x, gain) {
  if (nzchar(x$fits$active) || any(nzchar(x$terms$flat))) {
    return(TRUE)
  }
  if (!inherits(x$model, c("glm_model", "predictor_model", "cox_model"))) {
    return(FALSE)
  }
  beyond <- 2 * maximum_of(x) - x$model$as_fitted$estimates
  isTRUE(x$fits$loglik - or_unknown(likelihood_of(x$model)$loglik(beyond)) < gain / 2)
}

# The log-likelihoods and estimates of the fit and of `top`, a row of a result's `fits`. The `terms`
# come first, and then the parameters that differ most.
both_maxima <- function(model, top, digits, terms = NULL) {
  here <- drop_row(as_reported(model, top$parameters))
  here <- here[names(here) %in% names(model$as_fitted$estimates)]
  fitted <- model$as_fitted$estimates[names(here)]
  shown <- order(!names(here) %in% terms, -abs(here - fitted) / (abs(here) + abs(fitted)))
  numbers <- function(values) vapply(values, format, "", digits = digits)
  pairs <- paste(names(here), "=", numbers(here), "against", numbers(fitted))[shown]
  heights <- vapply(round(c(top$loglik, model$as_fitted$loglik), 5L), format, "", digits = 12L)
  paste0(
    "The ", if (model$has_loglik) "log-likelihood" else "log quasi-likelihood", " reaches ",
    heights[[1L]], " against the fit's ", heights[[2L]], ", with ", plain_listing(pairs, 6L), "."
  )
}
