# A population's standard deviations and correlations, as users see them in place of its first
# parameters.

reported_terms <- function(model) c(names(model$random$reported), typical_model(model)$parameters)

#' @export
as_reported.population_model <- function(model, internal) {
  columns <- stats::setNames(
    lapply(seq_along(model$parameters), function(k) internal[, k]),
    model$parameters
  )
  internal[, seq_len(covariance_count(model))] <- unlist(lapply(
    model$random$reported, eval, columns, baseenv()
  ))
  `colnames<-`(internal, reported_terms(model))
}

#' @export
as_internal.population_model <- function(model, reported) {
  internal <- reported <- reported[, reported_terms(model), drop = FALSE]
  for (block in model$random$blocks) {
    size <- length(block$columns)
    deviations <- block$positions[seq_len(size)]
    standard <- t(replace(reported, col(reported) %in% deviations, 1)[,
      block$positions, drop = FALSE
    ])
    convert <- function(points, reverse) {
      call_rust(rs_covariance_entries, sizes = size, points = as.double(points), reverse = reverse)
    }
    found <- convert(standard, TRUE)
    if (any(abs(convert(found, FALSE) - standard) > entry_rounding)) {
      abort("argument", "No covariance matrix has these correlations.")
    }
    internal[, block$positions] <- matrix(found, nrow(reported), byrow = TRUE)
    internal[, deviations] <- reported[, deviations] *
      if (size == 1L) abs(reported[, deviations]) else 1
  }
  `colnames<-`(internal, model$parameters)
}

#' @export
estimated_in.population_model <- function(model) {
  order <- order(seq_along(model$parameters) <= covariance_count(model))
  reported_terms(model)[order][(model$lower < model$upper)[order]]
}

#' @export
parameter_arrays.population_model <- function(model) {
  lapply(parameter_arrays(typical_model(model)), function(array) {
    replace(array, "positions", list(array$positions + covariance_count(model)))
  })
}

#' @export
quantities_for.population_model <- function(model, quantity, units) {
  names <- reported_terms(model)
  computed <- stats::setNames(nm = setdiff(names, model$parameters))
  builtin <- lapply(computed, function(name) {
    function_quantity(formula_function(one_sided(as.name(name), baseenv()), names, model), list())
  })
  list(model = model, quantities = as_quantities(quantity, names, builtin, units, model))
}

# `fn` of what users see, as a function of the parameters.
of_reported <- function(fn, model) {
  if (!is_population(model)) {
    return(fn)
  }
  terms <- as.call(c(
    quote(c), model$random$reported,
    bquote(.parameters[-seq_len(.(covariance_count(model)))])
  ))
  code <- as.call(c(quote(`{`), unpacking(terms, model), as.call(c(fn, terms))))
  as.function(c(blank_formals(".parameters"), code), baseenv())
}

#' @export
with_box.population_model <- function(model, start = NULL, lower = NULL, upper = NULL) {
  given <- lapply(list(start, lower, upper), function(values) {
    values <- unlist(values)
    if (is.null(names(values)) && !is.null(values)) {
      return(with_values(typical_model(model)$start, values, "start, lower or upper"))
    }
    is_of_effects <- names(values) %in% names(model$random$reported)
    c(in_parameters(values[is_of_effects], model), values[!is_of_effects])
  })
  with_box.function_model(model, given[[1L]], given[[2L]], given[[3L]])
}
