# Curvature is kept as a dense matrix at each point of a path, which sets this limit.
most_parameters <- 1000L

# A model whose likelihood is an R function of a named vector.
function_model <- function(loglik, start, lower, upper, gradient = NULL, information = NULL, ...) {
  start <- check_start(start)
  lower <- match_bound(lower, start, "lower", -Inf)
  upper <- match_bound(upper, start, "upper", Inf)
  refuse <- function(wrong, problem) {
    if (any(wrong)) abort("start", problem, " for ", listing(names(start)[wrong], quote = "`"), ".")
  }
  refuse(lower > upper, "`lower` is above `upper`")
  refuse(start < lower | start > upper, "`start` is outside the bounds")
  new_model(
    "function_model", names(start), lower, upper, ..., loglik = loglik, gradient = gradient,
    information = information, start = start
  )
}

check_start <- function(start) {
  if (is.list(start)) {
    start <- unlist(start)
  }
  if (!is.numeric(start) || length(start) == 0L) {
    abort("start", "`start` must be a named numeric vector, not ", describe_value(start), ".")
  }
  if (length(start) > most_parameters) {
    abort(
      "limit", "The model has ", length(start), " parameters, and the limit is ", most_parameters,
      "."
    )
  }
  labels <- if (is.null(names(start))) paste0("p", seq_along(start)) else names(start)
  if (anyNA(labels) || !all(nzchar(labels)) || anyDuplicated(labels)) {
    abort(
      "start", "Each element of `start` needs its own name. They are ", listing(labels, 12L), "."
    )
  }
  if (!all(is.finite(start))) {
    abort(
      "start", "`start` is not finite for ", listing(labels[!is.finite(start)], quote = "`"), "."
    )
  }
  stats::setNames(as.double(start), labels)
}

# Bounds with names are matched, and leave the other parameters open. Those without are recycled.
match_bound <- function(bound, start, argument, open) {
  if (is.list(bound)) {
    bound <- unlist(bound)
  }
  if (is.null(bound)) {
    bound <- open
  }
  if (!is.numeric(bound) || anyNA(bound)) {
    abort(
      "argument", "`", argument, "` must be numbers, with no NA, not ", describe_value(bound), "."
    )
  }
  where <- if (is.null(names(bound))) names(start) else names(bound)
  if (!all(where %in% names(start)) || anyDuplicated(where)) {
    abort(
      "argument", "`", argument, "` has the names ", listing(where, 12L),
      ", but each must be one of ", listing(names(start), 12L), ", once."
    )
  }
  if (!length(bound) %in% c(1L, length(where))) {
    abort(
      "argument", "`", argument, "` has ", length(bound), " values for ", length(start),
      " parameters."
    )
  }
  replace(stats::setNames(rep(open, length(start)), names(start)), where, as.double(bound))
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
  model <- function_model(
    NULL, start, lower, upper,
    of_data = list(loglik = loglik, gradient = gradient)
  )
  with_data(model, data)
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
