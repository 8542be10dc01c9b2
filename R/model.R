# What the profiler's R side knows of a model. A model is plain data, stored in the result.
#
# parameters  names of the parameters that the profiler moves
# lower, upper  their bounds
# method      "ML", "REML" or "quasi-likelihood"
# nobs, df    for logLik(), one value or one per trait; nobs is NA if unknown
# has_loglik  FALSE for a quasi-likelihood, whose height means nothing
# reserved    names that belong to the model but have no value, such as aliased coefficients
# derived     optionally, the code of other values that a fit prints, by their names
# traits      names of the separate analyses, or NULL for one
# notes       sentences for summary(): what was dropped, repaired or assumed
# search      defaults for the search: `starts`, and `rechecks`, the number of refits of each end
#             from other starting values; above 1, level sets are also scanned
# user        the user's own functions and their data, if any; R/result-stored-values.R copies them
#
# A model holds no function of this package: its class says which of them read it.
new_model <- function(class, parameters, lower, upper, method = "ML", nobs = NA_integer_,
                      df = sum(lower < upper), traits = NULL, notes = character(),
                      search = wide_search, has_loglik = TRUE,
                      reserved = character(), ...) {
  structure(
    list(
      parameters = parameters, lower = lower, upper = upper, method = method, nobs = nobs, df = df,
      traits = traits, notes = notes, search = search, has_loglik = has_loglik,
      reserved = reserved, ...
    ),
    class = c(class, "lik_model")
  )
}

# The model as Rust takes it: a pointer to a `batch` of mixed models or to `rows`, or else the
# closures of an R function, with the `obstacle` to doing without them.
open_model <- function(model, control) UseMethod("open_model")

# The parameters that users see, from those that the profiler moves, and back. Both take and return
# a matrix with one named column per parameter.
as_reported <- function(model, internal) UseMethod("as_reported")

#' @export
as_reported.lik_model <- function(model, internal) internal

as_internal <- function(model, reported) UseMethod("as_internal")

#' @export
as_internal.lik_model <- function(model, reported) reported

# as_reported() of one point.
reported_point <- function(model, point) {
  drop_row(as_reported(model, matrix(point, 1L, dimnames = list(NULL, model$parameters))))
}

# Names that stand in a formula for several parameters, or for one under another name. Each has the
# `positions` of its elements among the parameters, and `values`, whose shape it takes and which
# count where the position is NA.
parameter_arrays <- function(model) UseMethod("parameter_arrays")

#' @export
parameter_arrays.lik_model <- function(model) list()

arrays_at <- function(positions) {
  lapply(positions, function(indices) list(positions = indices, values = numeric(length(indices))))
}

# A data frame of fixed effects at `parameters` (`term`, `estimate`, `std.error`), or NULL.
fixed_effects <- function(model, parameters, trait, control) UseMethod("fixed_effects")

#' @export
fixed_effects.lik_model <- function(model, parameters, trait, control) NULL

# The names of what a model estimates, which are the default quantities.
estimated_in <- function(model) UseMethod("estimated_in")

# What a model's first class wraps, which lacks the parameters at these positions.
inner_model <- function(model, added) {
  each <- c("parameters", "start", "lower", "upper")
  model[each] <- lapply(model[each], `[`, -added)
  structure(model, class = class(model)[-1L])
}
