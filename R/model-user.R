# The model of a user's function, which is called with its `data` if it has any.

user_model <- function(loglik, start, lower, upper, gradient = NULL, data = NULL) {
  if (!is.null(gradient) && !is.function(gradient)) {
    abort("argument", "`gradient` must be a function, not ", describe_value(gradient), ".")
  }
  user <- list(loglik = loglik, gradient = gradient)
  model <- function_model("user_model", start, lower, upper, user = user)
  model$shapes <- start_shapes(start)
  with_data(model, data)
}

# The elements of `start`, if that is a list.
start_shapes <- function(start) {
  if (is.list(start) && all(vapply(start, is.numeric, NA))) as.list(start)
}

arrays_of_shapes <- function(shapes) {
  Map(function(values, last) {
    list(positions = last - length(values) + seq_along(values), values = values)
  }, shapes, cumsum(lengths(shapes)))
}

#' @export
parameter_arrays.user_model <- function(model) arrays_of_shapes(model[["shapes"]])

# The same model on other data.
with_data <- function(model, data) UseMethod("with_data")

#' @export
with_data.user_model <- function(model, data) {
  model$user$data <- data
  model$nobs <- if (is.data.frame(data)) nrow(data) else NA_integer_
  model
}

#' @export
likelihood_of.user_model <- function(model) {
  data <- model$user[["data"]]
  bind <- function(fn) {
    if (is.null(fn) || is.null(data)) fn else function(parameters) fn(parameters, data)
  }
  list(loglik = bind(model$user$loglik), gradient = matched_by_name(bind(model$user$gradient)))
}

# A gradient that names every parameter may do so in any order.
matched_by_name <- function(gradient) {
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
