# Logarithmic axes, for a whole plot or for some of its panels.

# On a linear axis, the lowest tenth of a wider range than this is too narrow to read.
widest_linear_ratio <- 30

spans_decades <- function(values) {
  values <- values[!is.na(values) & values < Inf]
  length(values) > 0L && min(values) > 0 && max(values) > widest_linear_ratio * min(values)
}

# Whether a set's own axis is logarithmic. `drawn` are its curve's values, which show how far an
# open side is followed.
has_log_axis <- function(pieces, drawn = NULL) {
  ends <- c(pieces$low.reached, pieces$high.reached, pieces$estimate)
  spans_decades(c(ends, if (Inf %in% ends) drawn[drawn > 0]))
}

# A small panel has room for two labels.
are_small <- function(panels) panels > 6L

position_scale <- function(axis, log, small = FALSE, ...) {
  # A scale that says nothing would only draw a message when the user adds their own.
  if (!log && !small && ...length() == 0L) {
    return(NULL)
  }
  labels <- function(breaks) vapply(breaks, format, "", scientific = 2L)
  scale <- getExportedValue("ggplot2", paste0("scale_", axis, if (log) "_log10" else "_continuous"))
  breaks <- if (small) function(limits) two_breaks(limits, log) else ggplot2::waiver()
  scale(breaks = breaks, labels = if (log || small) labels else ggplot2::waiver(), ...)
}

# The roundest two values that are well apart, and clear of the neighbouring panels.
two_breaks <- function(limits, log) {
  if (!all(is.finite(limits))) {
    return(numeric())
  }
  on_axis <- if (log) log10 else identity
  for (count in 2:12) {
    values <- grDevices::axisTicks(on_axis(limits), log, nint = count)
    shares <- (on_axis(values) - on_axis(limits[[1L]])) / diff(on_axis(limits))
    clear <- which(shares >= 0.04 & shares <= 0.96)
    if (length(clear) > 1L && diff(range(shares[clear])) > 0.45) {
      return(range(values[clear]))
    }
  }
  signif(mean(limits), 3L)
}

# Panels in which `axis` is logarithmic where `log` says so. `...` goes to facet_wrap().
panels_with_axes <- function(axis, log, ..., small = are_small(length(log))) {
  facet <- ggplot2::facet_wrap("panel", ...)
  if (all(log) || !any(log)) {
    return(list(position_scale(axis, any(log), small), facet))
  }
  list(position_scale(axis, FALSE, small), with_log_panels(facet, axis, which(log), small))
}

# ggplot2 transforms the data of all panels alike, before they are told apart. So the `chosen` ones
# are transformed here, as they train their scales and as they are handed on to be drawn.
with_log_panels <- function(facet, axis, chosen, small) {
  transformed <- function(data) {
    rows <- as.integer(data[["PANEL"]]) %in% chosen
    for (name in intersect(paste0(axis, c("", "min", "max", "end", "intercept")), names(data))) {
      finite <- rows & data[[name]] > -Inf & !is.na(data[[name]])
      data[[name]][finite] <- log10(pmax(data[[name]][finite], 0))
    }
    data
  }
  ggplot2::ggproto(
    NULL, facet,
    init_scales = function(layout, x_scale = NULL, y_scale = NULL, params) {
      scales <- facet$init_scales(layout, x_scale, y_scale, params)
      uncensored <- function(panel) position_scale(axis, TRUE, small, oob = function(x, ...) x)
      if (!is.null(scales[[axis]])) scales[[axis]][chosen] <- lapply(chosen, uncensored)
      scales
    },
    train_scales = function(x_scales, y_scales, layout, data, params) {
      facet$train_scales(x_scales, y_scales, layout, lapply(data, transformed), params)
    },
    finish_data = function(data, layout, x_scales, y_scales, params) transformed(data)
  )
}
