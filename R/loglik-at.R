#' @rdname profile_at
#' @order 2
#' @export
loglik_at <- function(x, parameters, trait = NULL) {
  x <- verified(upgrade(x), terms = character())
  given <- as_points(parameters, colnames(as_reported(x$model, x$fits$parameters)))
  source <- open_model(x$model, x$control)
  fits <- match_fits(x, trait)
  values <- unlist(lapply(fits, function(fit) {
    call_profiler(
      rs_loglik, x$model, list(), x$control,
      members = fit, points = complete_points(given, maximum_of(x, fit), x$model), source = source
    )
  }))
  if (length(fits) == 1L) {
    return(values)
  }
  matrix(values, nrow(given), length(fits), dimnames = list(NULL, x$model$traits[fits]))
}

# The user's parameters as a matrix with a row for each point.
as_points <- function(parameters, known) {
  given <- if (is.null(dim(parameters))) rbind(unlist(parameters)) else as.matrix(parameters)
  if (is.null(colnames(given)) && identical(ncol(given), length(known))) {
    colnames(given) <- known
  }
  names <- colnames(given)
  named <- !is.null(names) && all(names %in% known) && !anyDuplicated(names)
  if (!is.numeric(given) || !all(is.finite(given)) || !named) {
    abort(
      "argument", "`parameters` must be finite numbers named among ", listing(known, 12L, "`"), "."
    )
  }
  given
}

# The points as the profiler takes them, one after another. What is not given stays at `top`.
complete_points <- function(given, top, model) {
  reported <- as_reported(model, rbind(top))[rep(1L, nrow(given)), , drop = FALSE]
  reported[, colnames(given)] <- given
  points <- t(as_internal(model, reported))
  outside <- rowSums(is.na(points) | points < model$lower | points > model$upper) > 0
  if (any(outside)) {
    names <- listing(model$parameters[outside], quote = "`")
    abort("argument", "`parameters` is outside the bounds for ", names, ".")
  }
  as.double(points)
}
