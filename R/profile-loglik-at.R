#' @rdname profile_at
#' @order 2
#' @export
loglik_at <- function(x, parameters = NULL, trait = NULL) {
  x <- if (inherits(x, "function_model")) at_its_start(x) else verified(upgrade(x), character())
  if (is.null(parameters)) parameters <- as_reported(x$model, x$fits$parameters[1L, , drop = FALSE])
  given <- as_points(parameters, colnames(as_reported(x$model, x$fits$parameters)))
  fits <- match_fits(x, trait)
  tops <- x$fits$parameters[match(fits, x$fits$fit), , drop = FALSE]
  values <- call_profiler(
    rs_loglik, x$model, list(), x$control,
    members = fits, points = complete_points(given, tops, x$model)
  )
  if (length(fits) == 1L) {
    return(values)
  }
  matrix(values, nrow(given), length(fits), dimnames = list(NULL, x$model$traits[fits]))
}

# What loglik_at() reads of a result, for a model that has not been profiled.
at_its_start <- function(model) {
  fits <- with_parameters(list(fit = 1L), rbind(model$start))
  list(model = model, fits = fits, control = profile_control(progress = FALSE))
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

# The points as the profiler takes them, for each row of `tops` in turn. What is not given stays at
# that maximum.
complete_points <- function(given, tops, model) {
  reported <- as_reported(model, tops)[rep(seq_len(nrow(tops)), each = nrow(given)), , drop = FALSE]
  reported[, colnames(given)] <- given[rep(seq_len(nrow(given)), nrow(tops)), ]
  points <- t(as_internal(model, reported))
  outside <- rowSums(is.na(points) | points < model$lower | points > model$upper) > 0
  if (any(outside)) {
    names <- listing(model$parameters[outside], quote = "`")
    abort("argument", "`parameters` is outside the bounds for ", names, ".")
  }
  as.double(points)
}
