# The log densities of one formula's kept rows, from the values of its arguments on those rows.

family_member <- function(output, role, scope) function_named(output$family[[role]], scope)

# Code for the log densities. `values` is the code of each argument.
density_code <- function(output, scope, values) {
  size <- length(output$kept)
  kept <- function(value) on_rows(value, output$kept, NROW(output$y))
  call_of <- function(role, at, values, ...) {
    # R's own functions are called by name, which their warnings then show.
    fn <- if (is.na(output$standard)) family_member(output, role, scope) else output$family[[role]]
    as.call(c(list(fn, at), values, list(...)))
  }
  rows <- censored_rows(output)
  if (length(rows$exact) == size) {
    return(call_of("density", kept(output$y), values, log = TRUE))
  }
  part <- function(rows, role, at, ...) {
    if (length(rows) > 0L) {
      picked <- lapply(values, function(value) call("on_rows", value, rows, size))
      call_of(role, rep_len(kept(at), size)[rows], picked, ...)
    }
  }
  # A count that is at least its limit exceeds the count before that.
  high <- if (output$discrete) ceiling(output$high) - 1 else output$high
  parts <- call(
    "c", part(rows$below, "distribution", output$low, log.p = TRUE),
    part(rows$above, "distribution", high, lower.tail = FALSE, log.p = TRUE),
    part(rows$exact, "density", output$y, log = TRUE)
  )
  call("[", parts, order(c(rows$below, rows$above, rows$exact)))
}

log_densities <- function(output, scope, values) {
  eval(density_code(output, scope, lapply(values, enquote)), topenv())
}

kept_values <- function(output, values) lapply(values, on_rows, output$kept, NROW(output$y))

# The user's own density may be that of a whole series, or take a vector of weights. One trial at
# the start shows whether it can be used row by row.
with_form_of_density <- function(output, scope, model) {
  values <- kept_values(output, suppressWarnings(values_at_start(output, scope, model)))
  output$discrete <- isTRUE(or_null(is_count(output, scope, values)))
  densities <- suppressWarnings(log_densities(output, scope, values))
  if (!is.numeric(densities) || length(densities) == 0L) {
    abort(
      "value", "`", deparse1(output$family$density), "` must return log densities, not ",
      describe_value(densities), "."
    )
  }
  output$elementwise <- isTRUE(or_null(is_elementwise(output, scope, values, densities)))
  output
}

is_count <- function(output, scope, values) {
  y <- output$y[output$kept]
  distribution <- family_member(output, "distribution", scope)
  at <- function(y) do.call(distribution, c(list(y), values), quote = TRUE)
  all(y == round(y)) && identical(at(y + 0.25), at(y + 0.75))
}

# A share of an argument that changes any density that reads it, and seldom leaves its range.
probe_change <- 1e-3

is_elementwise <- function(output, scope, values, densities) {
  size <- length(output$kept)
  varying <- which(varies(output))
  fits <- function(value) is.numeric(value) && length(value) %in% c(1L, size)
  if (length(densities) != size || !all(vapply(values[varying], fits, NA))) {
    return(FALSE)
  }
  values[varying] <- lapply(values[varying], rep_len, size)
  unchanged <- function(moved) {
    values[varying] <- lapply(values[varying], function(value) {
      value + moved * probe_change * ifelse(value == 0, 1, -value)
    })
    now <- log_densities(output, scope, values)
    length(now) == size && all(now[!moved] == densities[!moved])
  }
  # Any two rows differ in some binary digit of their numbers, so each is moved without the other.
  digits <- lapply(2^(0:floor(log2(size))), function(bit) bitwAnd(seq_len(size), bit) > 0L)
  all(is.finite(densities)) && all(vapply(c(digits, lapply(digits, `!`)), unchanged, NA))
}

varies <- function(output) lengths(lapply(output$arguments, `[[`, "uses")) > 0L
