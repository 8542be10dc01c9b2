# The effects of the latest result that was asked for them. A result holds only its covariances, so
# fixef(), ranef(), fitted() and their like would each solve the same equations again.

latest_solution <- new.env()

# Keeping the effects keeps their model in memory, also after the user has removed the result. This
# many numbers take 80 MB.
most_kept_numbers <- 1e7

# The value of `code`, which must follow from the result `x` and the `request`.
solved_once <- function(x, request, code) {
  key <- unclass(x)[c("model", "fits", "control")]
  if (!identical(key, latest_solution$key)) {
    latest_solution$key <- if (is_worth_keeping(x$model)) key
    latest_solution$values <- utils::hashtab()
  }
  values <- latest_solution$values
  if (is.null(latest_solution$key)) {
    return(code)
  }
  if (is.null(utils::gethash(values, request))) utils::sethash(values, request, code)
  utils::gethash(values, request)
}

# Genotypes may lie in a file, which must be read again in case it has changed.
is_worth_keeping <- function(model) {
  numbers <- vapply(model$effects, function(effect) {
    if (effect$kind == "genotypes") {
      return(Inf)
    }
    as.double(utils::object.size(effect$matrix)) / 8 + length(effect$labels) * ncol(model$y)
  }, 0)
  sum(numbers, length(model$y)) <= most_kept_numbers
}
