# Curvature is kept as a dense matrix at each point of a path, which sets this limit.
most_parameters <- 1000L

# A model whose likelihood is an R function of a named vector.
function_model <- function(loglik, start, lower, upper, gradient = NULL, information = NULL, ...) {
  start <- check_start(start)
  lower <- with_values(one_each(-Inf, start), lower, "lower")
  upper <- with_values(one_each(Inf, start), upper, "upper")
  refuse_parameters(names(start)[lower > upper], "`lower` is above `upper`")
  refuse_parameters(names(start)[start < lower | start > upper], "`start` is outside the bounds")
  new_model(
    "function_model", names(start), lower, upper, ..., loglik = loglik, gradient = gradient,
    information = information, start = start
  )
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
open_model.function_model <- function(model, control) {
  model[intersect(c("loglik", "gradient", "information", "start", "lower", "upper"), names(model))]
}

# The model of a user's function. With `data`, it keeps what a bootstrap needs to swap them.
user_model <- function(loglik, start, lower, upper, gradient, data) {
  if (!is.null(gradient) && !is.function(gradient)) {
    abort("argument", "`gradient` must be a function, not ", describe_value(gradient), ".")
  }
  if (is.null(data)) {
    return(function_model(loglik, start, lower, upper, in_order(gradient)))
  }
  of_data <- list(loglik = loglik, gradient = gradient)
  with_data(function_model(NULL, start, lower, upper, of_data = of_data), data)
}

# The same user's model on other data.
with_data <- function(model, data) {
  bind <- function(fn) if (!is.null(fn)) bind_data(fn, data)
  model$loglik <- bind(model$of_data$loglik)
  model$gradient <- in_order(bind(model$of_data$gradient))
  model$data <- data
  model$nobs <- if (is.data.frame(data)) nrow(data) else NA_integer_
  model
}

bind_data <- function(fn, data) {
  force(list(fn, data))
  function(parameters) fn(parameters, data)
}

# A gradient that names every parameter is matched by name.
in_order <- function(gradient) {
  if (is.null(gradient)) {
    return(NULL)
  }
  function(parameters) {
    slopes <- gradient(parameters)
    if (is.null(names(slopes)) || identical(names(slopes), names(parameters))) {
      return(slopes)
    }
    if (setequal(names(slopes), names(parameters))) slopes[names(parameters)] else slopes
  }
}
