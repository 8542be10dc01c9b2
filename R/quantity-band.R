# Quantities that return a vector.

most_terms <- 10000L

# One quantity for each element of the value.
split_elements <- function(quantity, name, model) {
  value <- if (quantity$kind == "function") trial_value(quantity, name, model) else 0
  if (length(value) == 1L) {
    return(stats::setNames(list(quantity), name))
  }
  labels <- names(value)
  if (is.null(labels) || anyDuplicated(labels) || !all(nzchar(labels))) {
    labels <- as.character(seq_along(value))
  }
  elements <- lapply(seq_along(value), function(index) {
    band <- list(name = name, index = index, label = labels[[index]], size = length(value))
    c(quantity, list(band = band))
  })
  stats::setNames(elements, paste0(name, "[", labels, "]"))
}

trial_point <- function(model) {
  point <- model[["start"]]
  if (is.null(point)) point <- pmin(pmax(0.5, model$lower), model$upper)
  stats::setNames(point, model$parameters)
}

trial_value <- function(quantity, name, model) {
  point <- trial_point(model)
  value <- withCallingHandlers(
    unlimited_value(quantity, model, point),
    subscriptOutOfBoundsError = function(error) {
      if (is.character(error$index)) refuse_names(error$index, names(reported_point(model, point)))
    }
  )
  numbers <- is.numeric(value) || is.logical(value)
  if (!numbers || length(value) == 0L || length(value) > most_terms) {
    abort(
      "quantity", "The quantity ", listing(name), " must return from 1 to ", most_terms,
      " numbers, not ", describe_value(value), "."
    )
  }
  value
}

band_names <- function(quantities) {
  vapply(quantities, function(quantity) c(quantity$band$name, "")[[1L]], "", USE.NAMES = FALSE)
}

# Whether each quantity is an element of the same band as the one before.
continues_band <- function(quantities) {
  bands <- band_names(quantities)
  nzchar(bands) & bands == c("", bands)[seq_along(bands)]
}

# A band of more elements than this is drawn as a band, so its elements need no curves.
most_curves_in_band <- 12L

in_long_band <- function(quantities) {
  is_long <- function(quantity) {
    isTRUE(quantity$band$size > most_curves_in_band) && is.null(quantity$band$has_curve)
  }
  vapply(quantities, is_long, NA, USE.NAMES = FALSE)
}

# A long band is done in at most this many stretches, of at least this length. The first element of
# each is profiled and rechecked on its own, and each of the others sets out from the one before.
band_stretches <- 4L
shortest_stretch <- 25L

follows_neighbour <- function(quantities) {
  follows <- continues_band(quantities) & in_long_band(quantities)
  band <- cumsum(!follows)
  position <- sequence(tabulate(band)) - 1L
  stretch <- pmax(ceiling(tabulate(band)[band] / band_stretches), shortest_stretch)
  follows & position %% stretch > 0
}
