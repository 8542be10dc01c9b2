# Quantities as Rust takes them, and their values.

# Each is weights, or an element of what a function returns. The elements of a band after the first
# have no function of their own, and so share its calls.
open_quantities <- function(quantities, model, control = profile_control()) {
  opened <- Map(
    open_quantity, unname(quantities), list(model), continues_band(quantities), list(control)
  )
  lapply(opened, function(quantity) {
    fn <- quantity[["function"]]
    if (!is.null(fn)) quantity[["function"]]$tape <- quantity_tape(fn, model, control)
    quantity
  })
}

# What open_function() gives, as a tape that gives R's values, or NULL.
quantity_tape <- function(opened, model, control) {
  is_native <- function(derived) derived$kind %in% c("ratio", "covariance")
  if (!all(vapply(opened$derived, is_native, NA))) {
    return(NULL)
  }
  points <- trial_points(trial_point(model), model)
  points <- do.call(rbind, at_each(points, function(point) seen_at(opened, point)))
  found <- unless_obstacle(checked_tape(opened$fn, points, control))
  if (is.null(found[["obstacle"]])) found
}

open_quantity <- function(quantity, model, is_next = FALSE, control = profile_control()) {
  if (quantity$kind == "ratio") {
    return(quantity)
  }
  if (quantity$kind == "covariance") {
    return(c(quantity, block_shapes(model)))
  }
  if (quantity$kind == "cullis") {
    errors <- call_mixed(rs_open_errors, model, control, effect = quantity$effect)
    return(c(quantity, list(errors = errors)))
  }
  band <- if (is.null(quantity$band)) list(index = 1L, size = 1L) else quantity$band
  opened <- if (!is_next) open_function(quantity, model, control)
  c(band[c("index", "size")], list(`function` = opened))
}

# Rust calls `fn` with the entries of any covariances, the other parameters and the `derived`
# quantities. It calls `quiet` in its place where a standard deviation is 0.
open_function <- function(quantity, model, control = profile_control()) {
  shapes <- block_shapes(model)
  is_observed <- vapply(quantity$derived, function(derived) derived$kind == "observed", NA)
  derived <- replace(as.list(quantity$derived), is_observed, list(ratio_quantity(0)))
  fn <- if (quantity$kind == "observed") {
    observed_function(quantity, model)
  } else {
    on_latent_scale(
      of_reported(with_solutions(quantity, model), model), quantity$derived[is_observed], model
    )
  }
  c(shapes, list(
    fn = fn, quiet = if (any(shapes$sizes > 1L)) function(values) suppressWarnings(fn(values)),
    names = c(extended_names(model), names(derived)), used = attr(fn, "used"),
    derived = lapply(unname(derived), open_quantity, model, control = control)
  ))
}

# `fn`, after the variances are scaled and the `observed` shares are filled in, if need be.
on_latent_scale <- function(fn, observed, model) {
  scale <- entry_scaler(model)
  if (is.null(scale) && length(observed) == 0L) {
    return(fn)
  }
  observed <- lapply(observed, observed_function, model)
  function(values) {
    for (name in names(observed)) values[[name]] <- observed[[name]](values)
    fn(if (is.null(scale)) values else scale(values))
  }
}

# The quantity as a function of the parameters that the profiler moves, for trait number `fit`.
value_function <- function(quantity, model, fit = 1L) {
  opened_function(list(open_quantity(quantity, model)), fit)
}

# The same, with every element of a band.
whole_function <- function(quantity, model, fit = 1L) {
  first <- open_quantity(quantity, model)
  opened <- first[["function"]]
  if (!is.null(opened) && are_reported_as_they_are(opened) && length(opened$derived) == 0L) {
    return(opened$fn)
  }
  first[names(first) == "index"] <- 1L
  size <- max(1L, first[["size"]])
  later <- lapply(seq_len(size)[-1L], function(index) list(index = index, size = size))
  opened_function(c(list(first), later), fit)
}

opened_function <- function(opened, fit) {
  function(parameters) {
    call_rust(rs_quantity_values, quantities = opened, member = fit, point = as.double(parameters))
  }
}

# What a function returns at a point, whatever its shape.
unlimited_value <- function(quantity, model, point) {
  opened <- open_function(quantity, model)
  values <- seen_at(opened, point)
  if (is.null(opened$quiet)) opened$fn(values) else opened$quiet(values)
}

# What such a function is given at a point.
seen_at <- function(opened, point) {
  seen <- if (!are_reported_as_they_are(opened)) {
    call_rust(
      rs_extended_point, sizes = opened$sizes, structures = opened$structures,
      point = as.double(point)
    )
  }
  derived <- if (length(opened$derived) > 0L) opened_function(opened$derived, 1L)(point)
  stats::setNames(c(if (is.null(seen)) as.double(point) else seen, derived), opened$names)
}
