# The overlay of profile_compare() on a curve.

# The rows of profile_compare() for the methods asked for, or NULL.
compared_sets <- function(x, sets, compare) {
  if (isFALSE(compare)) {
    return(NULL)
  }
  methods <- setdiff(names(method_colours), "profile")
  if (!isTRUE(compare)) methods <- vapply(compare, check_choice, "", "compare", methods)
  table <- profile_compare(x, unique(sets$term), unique(sets$fit))
  table$fit <- if (is.null(table[["trait"]])) 1L else match(table$trait, x$model$traits)
  table$method <- factor(table$method, intersect(names(method_colours), c("profile", methods)))
  table[!is.na(table$method), ]
}

# Each method's interval as a bar under the curve, and the curves that two of them stand for.
comparison <- function(x, pieces, others, span) {
  cutoff <- if (is_calibrated(x$reference)) uncalibrated(x)$cutoff else x$reference$cutoff
  # An interval that is far too wide must not squeeze the curve out of sight.
  room <- span + c(-0.25, 0.25) * diff(span)
  bars <- data.frame(
    method = others$method, y = -cutoff / 8 * as.integer(others$method),
    from = pmax(others$conf.low, room[[1L]]), to = pmin(others$conf.high, room[[2L]]),
    open_low = others$conf.low < room[[1L]], open_high = others$conf.high > room[[2L]]
  )
  reach <- range(span, bars$from, bars$to, finite = TRUE)
  values <- seq(reach[[1L]], reach[[2L]], length.out = 151L)
  delta <- others[others$method == "delta", ]
  width <- c(delta$conf.high - delta$conf.low, NA)[[1L]]
  parabola <- cutoff * (2 * (values - pieces$estimate[[1L]]) / width)^2
  slice <- rep(NA_real_, length(values))
  if ("slice" %in% others$method) slice <- slice_deviance(x, pieces, values)
  curves <- data.frame(
    method = factor(rep(c("delta", "slice"), each = length(values)), levels(others$method)),
    value = values, y = c(parabola, slice)
  )
  curves$y[curves$y > highest_shown * cutoff] <- NA
  list(bars = bars, curves = curves[!is.na(curves$method), ])
}

overlay <- function(curves, bars) {
  list(
    ggplot2::geom_path(
      aes(.data$value, .data$y, colour = .data$method), curves,
      linewidth = 0.4, na.rm = TRUE, show.legend = FALSE
    ),
    bar_layers(bars)
  )
}

# Only a parameter has one slice: a derived quantity can be moved by any of its parameters.
slice_deviance <- function(x, pieces, values) {
  fit <- pieces$fit[[1L]]
  term <- pieces$term[[1L]]
  deviance <- rep(NA_real_, length(values))
  reported <- colnames(as_reported(x$model, rbind(maximum_of(x, fit))))
  if (term %in% intersect(x$model$parameters, reported) && x$quantities[[term]]$kind == "ratio") {
    position <- match(term, x$model$parameters)
    legal <- values >= x$model$lower[[position]] & values <= x$model$upper[[position]]
    heights <- loglik_at(x, matrix(values[legal], dimnames = list(NULL, term)), fit)
    deviance[legal] <- 2 * (x$fits$loglik[x$fits$fit == fit] - heights)
  }
  deviance
}

uncalibrated <- function(x) default_reference(x$model, x$reference$level)
