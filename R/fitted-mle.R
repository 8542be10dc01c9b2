# Fits of stats4::mle() and bbmle::mle2(). Both keep their fixed parameters, with equal bounds.

#' @export
as_lik_model.mle <- function(object, ..., lower = NULL, upper = NULL) {
  minus_loglik <- object@minuslogl
  estimate <- object@fullcoef
  free <- is.na(object@fixed)
  # An argument is a vector as long as its default.
  sizes <- vapply(formals(minus_loglik), function(default) {
    absent <- identical(as.character(default), "")
    if (absent) 1L else length(eval(default, environment(minus_loglik)))
  }, integer(1L))
  argument <- factor(rep(names(sizes), sizes), names(sizes))

  bound <- function(side, given, none) {
    value <- recorded_bound(object, side, given, none)
    if (!is.list(value)) {
      return(ifelse(free, rep_len(value, length(estimate)), estimate))
    }
    each <- rep(none, length(estimate))
    for (name in names(value)) each[argument == name] <- value[[name]]
    ifelse(free, each, estimate)
  }
  box <- fit_box(
    estimate, bound("lower", lower, -Inf), bound("upper", upper, Inf), ...,
    lower = lower, upper = upper
  )
  mle_model(object, argument, list(), box, object@nobs)
}

# mle() keeps its bounds only as the code that the user typed.
recorded_bound <- function(object, side, given, none) {
  code <- object@call[[side]]
  if (is.null(code)) {
    return(none)
  }
  tryCatch(eval(code, environment(object@minuslogl)), error = function(condition) {
    if (!is.null(given)) {
      return(none)
    }
    abort(
      "argument", "The fit's bound `", side, " = ", deparse1(code), "` can no longer be found. ",
      "Give `", side, "` to profile_lik()."
    )
  })
}

#' @export
as_lik_model.mle2 <- function(object, ...) {
  if (object@optimizer == "constrOptim") {
    abort(
      "argument", "A fit by constrOptim() has constraints that are not bounds. Pass its ",
      "log-likelihood as a function that returns -Inf outside them."
    )
  }
  estimate <- object@fullcoef
  free <- names(object@coef)
  bound <- function(side, none) {
    value <- unlist(object@call[[side]])
    if (is.null(value)) value <- none
    if (all(free %in% names(value))) value <- value[free]
    replace(estimate, free, rep_len(value, length(free)))
  }
  box <- fit_box(estimate, bound("lower", -Inf), bound("upper", Inf), ...)

  minus_loglik <- object@minuslogl
  as_vector <- isTRUE(eval(object@call$vecpar, environment(minus_loglik)))
  argument <- if (!as_vector) factor(names(estimate), names(estimate))
  data <- object@data[names(object@data) %in% names(formals(minus_loglik))]
  mle_model(object, argument, data, box, c(attr(object, "nobs"), NA_integer_)[[1L]])
}

# `argument` says which argument takes each parameter. If it is NULL, the first takes them all.
mle_model <- function(object, argument, data, box, nobs) {
  fields <- list(user = list(minus_loglik = object@minuslogl, data = data), argument = argument)
  model <- fitted_model("mle_model", fields, box, nobs = nobs)
  check_reproduced(likelihood_of(model)$loglik(object@fullcoef), -object@min)
  model
}

#' @export
likelihood_of.mle_model <- function(model) {
  user <- list2env(model$user, parent = baseenv())
  argument <- model$argument
  list(loglik = function(p) {
    parameters <- if (is.null(argument)) list(p) else split(unname(p), argument)
    # Called by name, so that an error does not print the whole function as its call.
    -as.double(do.call("minus_loglik", c(parameters, user$data), envir = user))
  })
}
