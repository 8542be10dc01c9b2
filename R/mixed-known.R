# The argument `known`, which holds parameters at given values.

with_known <- function(model, known) {
  if (length(known) == 0L) {
    return(model)
  }
  names <- names(known)
  is_numbers <- function(value) is.numeric(value) && length(value) > 0L && all(is.finite(value))
  if (is.null(names) || anyDuplicated(names) > 0L || !all(vapply(known, is_numbers, NA))) {
    abort(
      "argument", "`known` must be finite numbers with distinct names, such as ",
      "`c(genetic = 20, residual = 40)`, or a named list that may hold matrices."
    )
  }
  model$blocks <- lapply(model$blocks, with_known_origins, known)
  model <- with_free_signs(model, known)
  for (name in names) {
    held <- known_parameters(model, name, known[[name]])
    at <- held$positions
    if (any(held$values < model$lower[at] | held$values > model$upper[at])) {
      abort("argument", "`known` gives `", name, "` a value that it cannot take.")
    }
    model$lower[at] <- model$upper[at] <- held$values
  }
  model$notes <- c(
    model$notes, paste0("Held at known values: ", listing(names, 12L, quote = ""), ".")
  )
  model
}

# The `positions` and `values` of the parameters that a term, a variance or a correlation decides.
known_parameters <- function(model, name, value) {
  arrays <- parameter_arrays(model)
  if (name %in% names(arrays)) {
    if (any(arrays[[name]]$positions > length(model$parameters), na.rm = TRUE)) {
      blocks <- Filter(function(block) term_names(model)[[block$term]] == name, model$blocks)
      abort(
        "argument", "`", name, "` has a structure, so `known` must name its parameters: ",
        listing(unlist(lapply(blocks, `[[`, "entries")), 20L, "`"), "."
      )
    }
    return(known_matrix(model, name, arrays[[name]], value))
  }
  direct <- match(name, model$parameters)
  deviation <- match(paste0("sd_", name), model$parameters)
  if (is.na(direct) && is.na(deviation)) {
    allowed <- sub(
      "^sd_", "", grep("^(angle|partial)_r", model$parameters, value = TRUE, invert = TRUE)
    )
    abort(
      "argument", "`known` names ", listing(name, quote = "`"), ", which is not among ",
      listing(unique(c(term_names(model), allowed)), 20L, "`"), "."
    )
  }
  if (length(value) != 1L) abort("argument", "`known` must give one number for `", name, "`.")
  if (is.na(direct)) {
    list(positions = deviation, values = sign(c(value)) * sqrt(abs(c(value))))
  } else {
    list(positions = direct, values = c(value))
  }
}

known_matrix <- function(model, name, array, value) {
  shape <- array$values
  labels <- rownames(as.matrix(shape))
  given <- rownames(as.matrix(value))
  fits <- length(value) == length(shape) && NROW(value) == NROW(shape) &&
    (!is.matrix(shape) || isSymmetric(unname(value)))
  if (fits && setequal(given, labels)) {
    order <- match(labels, given)
    value <- if (is.matrix(shape)) value[order, order] else value[order]
  }
  used <- !is.na(array$positions)
  if (!fits || any(value[!used] != 0)) {
    form <- if (is.matrix(shape)) {
      "a symmetric matrix, with 0 where the term has no covariance,"
    } else {
      "a vector"
    }
    abort(
      "argument", "`known` must give `", name, "` as ", form, " for ", listing(labels, 12L),
      ". Use a list."
    )
  }
  entries <- matrix(0, 1L, length(model$parameters), dimnames = list(NULL, reported_names(model)))
  entries[array$positions[used]] <- value[used]
  free <- setdiff(array$positions[used], which(model$lower == model$upper))
  list(positions = free, values = as_internal(model, entries)[free])
}
