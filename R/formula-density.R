# The log densities of one formula's kept rows, from the values of its arguments on those rows.

family_member <- function(output, role, scope) function_named(output$family[[role]], scope)

# Code for the log densities. `values` is the code of each argument.
density_code <- function(output, scope, values) {
  size <- length(output$kept)
  kept <- function(value) on_rows(value, output$kept, NROW(output$y))
  call_of <- function(role, at, rows, ...) {
    # R's own functions are called by name, which their warnings then show.
    fn <- if (is.na(output$standard)) family_member(output, role, scope) else output$family[[role]]
    is_whole <- length(rows) == size
    picked <- if (is_whole) {
      values
    } else {
      lapply(values, function(value) call("on_rows", value, rows, size))
    }
    as.call(c(list(fn, if (is_whole) at else at[rows]), picked, list(...)))
  }
  # For the `rows` in which the response lies between two ends, with each part's rows.
  chances <- function(ends, rows) {
    ends <- lapply(ends, function(end) rep_len(kept(end), size))
    # A count that is at least its limit exceeds the count before that.
    if (output$discrete) ends$from <- ceiling(ends$from) - 1
    tail <- function(end, rows, is_lower) {
      call_of("distribution", ends[[end]], rows, lower.tail = is_lower, log.p = TRUE)
    }
    kinds <- split(
      rows,
      ifelse(ends$from[rows] == -Inf, "below", ifelse(ends$to[rows] == Inf, "above", "between"))
    )
    Map(
      function(kind, rows) {
        list(
          rows = rows,
          code = switch(
            kind, below = tail("to", rows, TRUE), above = tail("from", rows, FALSE),
            between = as.call(c(
              quote(log_between),
              Map(
                tail, c("from", "to"), list(rows), rep(c(TRUE, FALSE), each = 2L), USE.NAMES = FALSE
              )
            ))
          )
        )
      },
      names(kinds), kinds
    )
  }
  exact <- censored_rows(output)$exact
  points <- if (length(exact) > 0L) {
    list(list(rows = exact, code = call_of("density", kept(output$y), exact, log = TRUE)))
  }
  censored <- if (length(exact) < size) {
    chances(observed_ends(output), setdiff(seq_len(size), exact))
  }
  code <- in_row_order(c(points, censored))
  truncation <- output[["truncation"]]
  if (is.null(truncation)) {
    code
  } else {
    call("-", code, in_row_order(chances(truncation, seq_len(size))))
  }
}

in_row_order <- function(parts) {
  codes <- unname(lapply(parts, `[[`, "code"))
  rows <- unlist(lapply(parts, `[[`, "rows"), use.names = FALSE)
  if (length(parts) == 1L) codes[[1L]] else call("[", as.call(c(quote(c), codes)), order(rows))
}

# From the log probabilities below and above each end, in the tail where no digits cancel.
log_between <- function(below_from, below_to, above_from, above_to) {
  ifelse(
    above_from < below_to, above_from + log(-expm1(above_to - above_from)),
    ifelse(below_to == -Inf, -Inf, below_to + log(-expm1(below_from - below_to)))
  )
}

# Where the response of a censored row lies.
observed_ends <- function(output) {
  is_below <- output$y <= output$low
  is_above <- output$y >= output$high
  until <- if (is.null(output[["until"]])) output$y else output$until
  limits <- with_defaults(as.list(output[["truncation"]]), list(from = -Inf, to = Inf))
  list(
    from = pmax(ifelse(is_below, -Inf, ifelse(is_above, output$high, output$y)), limits$from),
    to = pmin(ifelse(is_above, Inf, ifelse(is_below, output$low, until)), limits$to)
  )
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
