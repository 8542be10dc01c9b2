# Curvature is kept as a dense matrix at each point of a path, which sets this limit.
most_parameters <- 1000L

# A model whose likelihood is a function of its parameters. `kind` has a method of likelihood_of(),
# and may have one of rows_of(). They read the fields in `...`.
function_model <- function(kind, start, lower, upper, ...) {
  box <- checked_box(start, lower, upper)
  classes <- c(kind, "function_model")
  new_model(classes, names(box$start), box$lower, box$upper, ..., start = box$start)
}

checked_box <- function(start, lower, upper) {
  start <- check_start(start)
  lower <- with_values(one_each(-Inf, start), lower, "lower")
  upper <- with_values(one_each(Inf, start), upper, "upper")
  refuse_parameters(names(start)[lower > upper], "`lower` is above `upper`")
  refuse_parameters(names(start)[start < lower | start > upper], "`start` is outside the bounds")
  list(start = start, lower = lower, upper = upper)
}

# A list with the function `loglik` of the named parameters, and optionally `gradient`,
# `information` and `constraints`, which mean `weights %*% parameters >= least`. If the first
# parameters are covariances, it has what covariance_fields() gives.
#
# Where the log-likelihood is a sum over rows, there is also `observations`. Its `arguments(p)` is a
# matrix of `rows` by `columns`, and a row's term depends on that row alone. By its `kind`:
# "density"    `density(matrix)` gives the terms, and evaluates no predictions
# "normal"     the columns are the mean and standard deviation of `y`
# "residuals"  the column has weighted residuals, for concentrated_loglik() with `log_weights`
likelihood_of <- function(model) UseMethod("likelihood_of")

#' @export
open_model.function_model <- function(model, control) {
  opened <- open_rows(list(model), control)
  if (is.null(opened[["obstacle"]])) opened else with_space(c(likelihood_of(model), opened), model)
}

with_space <- function(opened, model) {
  opened <- c(opened, model[c("start", "lower", "upper")], covariance_space(model))
  # See R/adapter-mirrors.R.
  sides <- model[["sides"]]
  if (!is.null(sides)) opened$constraints <- list(weights = sides, least = numeric(nrow(sides)))
  opened
}

check_start <- function(start) {
  if (is.list(start)) start <- unlist(start)
  size <- length(start)
  if (!is.numeric(start) || size == 0L) {
    abort("start", "`start` must be a named numeric vector, not ", describe_value(start), ".")
  }
  if (size > most_parameters) {
    abort("limit", "The model has ", size, " parameters, and the limit is ", most_parameters, ".")
  }
  labels <- if (is.null(names(start))) paste0("p", seq_len(size)) else names(start)
  if (anyNA(labels) || !all(nzchar(labels)) || anyDuplicated(labels)) {
    shown <- listing(labels, 12L)
    abort("start", "Each element of `start` needs its own name. They are ", shown, ".")
  }
  refuse_parameters(labels[!is.finite(start)], "`start` is not finite")
  stats::setNames(as.double(start), labels)
}

refuse_parameters <- function(wrong, problem) {
  if (length(wrong) > 0L) abort("start", problem, " for ", listing(wrong, quote = "`"), ".")
}

# `values` recycled to one for each parameter, under its name.
one_each <- function(values, parameters) {
  stats::setNames(rep_len(as.double(unlist(values)), length(parameters)), names(parameters))
}

# `values` with those that the user has `given`: matched by name, or else recycled over the `free`.
with_values <- function(values, given, argument, free = TRUE) {
  if (is.list(given)) given <- unlist(given)
  if (is.null(given)) {
    return(values)
  }
  refuse <- function(...) abort("argument", "`", argument, "` ", ...)
  if (!is.numeric(given) || anyNA(given)) {
    refuse("must be numbers, with no NA, not ", describe_value(given), ".")
  }
  where <- if (is.null(names(given))) names(values)[free] else names(given)
  if (!all(where %in% names(values)) || anyDuplicated(where)) {
    known <- listing(names(values), 12L)
    refuse("has the names ", listing(where, 12L), ", but each must be one of ", known, ", once.")
  }
  if (!length(given) %in% c(1L, length(where))) {
    refuse("has ", length(given), " values for ", counted(length(where), "parameter"), ".")
  }
  replace(values, where, as.double(given))
}

#' @export
estimated_in.function_model <- function(model) {
  free <- model$lower < model$upper
  model$parameters[free | !any(free)]
}
