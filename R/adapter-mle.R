# Fits of stats4::mle() and bbmle::mle2(). Both keep their fixed parameters, with equal bounds.

#' @export
as_lik_model.mle <- function(object, ...) {
  check_no_dots(...)
  estimate <- object@fullcoef
  free <- is.na(object@fixed)
  argument <- mle_arguments(object@minuslogl, length(estimate))
  none <- c(lower = -Inf, upper = Inf)
  recorded <- Map(recorded_bound, names(none), none, list(object))
  bound <- function(side) {
    value <- recorded[[side]]
    each <- rep_len(if (is.numeric(value)) value else none[[side]], length(estimate))
    if (is.list(value)) for (name in names(value)) each[argument == name] <- value[[name]]
    ifelse(free, each, estimate)
  }
  box <- fit_box(estimate, bound("lower"), bound("upper"))
  unread <- vapply(as.list(object@call)[names(Filter(is.null, recorded))], deparse1, "")
  fitter <- unrecorded("`optim`", !is.null(object@call[["optim"]]) && length(unread) == 0L)
  model <- mle_model(object, argument, list(), box, fitter, nobs = object@nobs)
  replace(model, "unread", list(unread))
}

#' @export
with_box.mle_model <- function(model, start = NULL, lower = NULL, upper = NULL) {
  given <- c(lower = !is.null(lower), upper = !is.null(upper))
  for (side in setdiff(names(model$unread), names(which(given)))) {
    abort(
      "argument", "mle() kept the code `", side, " = ", model$unread[[side]], "` and not its ",
      "value, which may have changed since. Give `", side, "` to profile_lik()."
    )
  }
  model$unread <- NULL
  # The bounds that mle() took have an element for each fixed parameter too.
  free <- model$lower < model$upper
  of_free <- function(given) {
    whole <- is.numeric(given) && length(given) == length(free) && is.null(names(given))
    if (whole) given[free] else given
  }
  with_box.function_model(model, start, of_free(lower), of_free(upper))
}

# The argument that takes each of `count` parameters. An argument is as long as its default.
mle_arguments <- function(minus_loglik, count) {
  defaults <- formals(minus_loglik)
  size <- function(default) {
    single <- length(defaults) == count || identical(as.character(default), "")
    if (single) 1L else length(tryCatch(eval(default, environment(minus_loglik)), error = no_value))
  }
  sizes <- if (length(defaults) == 1L) count else vapply(defaults, size, 0L)
  check_reproduced(sum(sizes), count)
  factor(rep(names(defaults), sizes), names(defaults))
}

# mle() keeps its bounds only as the code that the user typed. Nothing shows whether a variable in
# that code still has the value that it had then, so only constants are read.
recorded_bound <- function(side, none, object) {
  code <- object@call[[side]]
  value <- if (is.null(code)) none else constant_value(code, environment(object@minuslogl))
  if (is.numeric(unlist(value))) value
}

# The value of code that uses only base R, or NULL. Users give names such as `pi` and `T` values of
# their own, which `env` then sees.
constant_value <- function(code, env) {
  is_base <- function(name) identical(get0(name, env), get0(name, baseenv()))
  if (all(vapply(all.vars(code), is_base, NA))) tryCatch(eval(code, baseenv()), error = no_value)
}

#' @export
as_lik_model.mle2 <- function(object, ...) {
  check_no_dots(...)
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
  box <- fit_box(estimate, bound("lower", -Inf), bound("upper", Inf))

  arguments <- names(formals(object@minuslogl))
  # `vecpar` is kept as code, which says what it was only if it is a constant.
  as_vector <- isTRUE(object@call$vecpar) || !all(names(estimate) %in% arguments)
  mle_model(
    object, if (!as_vector) factor(names(estimate), names(estimate)),
    object@data[names(object@data) %in% arguments], box,
    unrecorded("`optimfun`", object@optimizer == "user"),
    nobs = c(attr(object, "nobs"), NA_integer_)[[1L]],
    # In a fit by formula, what a submodel predicts differs from row to row.
    reserved = if (nzchar(object@formula)) as.character(environment(object@minuslogl)$vars)
  )
}

# `argument` says which argument takes each parameter. If it is NULL, the first takes them all.
mle_model <- function(object, argument, data, box, fitter = NULL, ...) {
  fields <- list(user = list(minus_loglik = object@minuslogl, data = data), argument = argument)
  model <- fitted_model("mle_model", fields, box, ...)
  height <- likelihood_of(model)$loglik(object@fullcoef)
  check_reproduced(height, -object@min)
  estimates <- stats::setNames(object@fullcoef, model$parameters)
  reproducing(model, height, fitter = fitter, estimates = estimates, height = height)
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

#' @export
parameter_arrays.mle_model <- function(model) {
  argument <- model$argument
  if (is.null(argument)) argument <- names(formals(model$user$minus_loglik))[[1L]]
  arrays_at(split(seq_along(model$parameters), argument))
}
