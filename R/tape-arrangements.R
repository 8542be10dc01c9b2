# Functions that only pick and arrange elements. R applies each to the elements' positions, so
# names, factors, matrices and negative indices all mean on a tape what they mean in R.

# All arguments of these are elements. Of the others, the first and any `value` are.
joining_functions <- c("c", "cbind", "rbind")

trace_arrangement <- function(name, fn, code, env, tape) {
  if (name == "$") {
    code[[3L]] <- as.character(code[[3L]])
  }
  arguments <- traced_arguments(code, env, tape)
  if (name %in% c("cbind", "rbind")) {
    names(arguments) <- names_as_bound(code)
  }
  varies <- vapply(arguments, is_varying, NA)
  if (!any(varies)) {
    return(do.call(fn, arguments))
  }
  if (varies[[1L]] && !is.null(arguments[[1L]][["parts"]])) {
    return(of_parts(name, fn, arguments, code, tape))
  }
  holds <- name %in% joining_functions | seq_along(arguments) == 1L
  if (name %in% c("[<-", "[[<-", "replace")) {
    holds[[length(holds)]] <- TRUE
  }
  if (any(varies & !holds)) {
    obstacle("an index or a size that depends on the parameters")
  }
  holds <- which(holds)[lengths(lapply(arguments[holds], value_at_point)) > 0L]
  value <- result_at_point(fn, arguments, code)
  if (length(value) == 0L) value else arranged(fn, arguments, holds, value, tape)
}

# A name that is given as an argument becomes that of its column.
names_as_bound <- function(code) {
  parts <- as.list(code)[-1L]
  given <- names_or_blanks(parts)
  ifelse(nzchar(given) | !vapply(parts, is.name, NA), given, as.character(parts))
}

arranged <- function(fn, arguments, holds, value, tape) {
  pool <- unname(arguments[holds])
  size <- 0
  for (k in holds) {
    elements <- value_at_point(arguments[[k]])
    arguments[[k]] <- `attributes<-`(size + seq_along(elements), attributes(elements))
    size <- size + length(elements)
  }
  positions <- as.double(do.call(fn, arguments))
  # R fills in NA beyond the end of a vector, and 0 off a diagonal.
  if (anyNA(positions) || any(positions == 0)) {
    positions <- ifelse(is.na(positions), size + 1, ifelse(positions == 0, size + 2, positions))
    pool <- c(pool, list(c(NA, 0)))
    size <- size + 2
  }
  whole <- if (length(pool) > 1L) record(tape, "c", pool, seq_len(size)) else pool[[1L]]
  record(tape, "gather", list(whole), value, positions)
}

as_parts <- function(parts) {
  if (any(vapply(parts, is_varying, NA))) varying(parts = parts) else parts
}

of_parts <- function(name, fn, arguments, code, tape) {
  if (!name %in% c("[[", "$", "[", "unlist") || any(vapply(arguments[-1L], is_varying, NA))) {
    call_obstacle(code)
  }
  parts <- arguments[[1L]][["parts"]]
  if (name == "unlist") {
    return(trace_arrangement("c", c, as.call(c(c, parts)), baseenv(), tape))
  }
  picked <- do.call(fn, c(list(parts), arguments[-1L]))
  if (name == "[") as_parts(picked) else picked
}

trace_list <- function(name, fn, code, env, tape) {
  arguments <- traced_arguments(code, env, tape)
  if (name == "list") {
    return(as_parts(arguments))
  }
  whole <- arguments[[1L]]
  if (!is_varying(whole) || is.null(whole[["id"]])) {
    return(if (is_varying(whole)) whole else do.call(fn, arguments))
  }
  element <- function(value, position) {
    record(tape, "gather", list(whole), value, as.double(position))
  }
  varying(parts = Map(element, as.list(whole[["value"]]), seq_along(whole[["value"]])))
}

trace_in_list <- function(name, fn, code, env, tape) {
  code <- match.call(fn, code)
  data <- trace_code(code$data, env, tape)
  if (is_varying(data)) {
    data <- data[["parts"]]
  }
  if (!is.list(data)) {
    call_obstacle(code)
  }
  trace_with(code$expr, as.list(data)[nzchar(names(data))], env, tape)
}

# What goes row by row is then computed, and solved for, in those rows alone.
trace_rows <- function(name, fn, code, env, tape) {
  given <- traced_arguments(code, env, tape)
  value <- value_at_point(given[[1L]])
  is_column <- is_varying(given[[1L]]) && NCOL(value) == 1L && length(value) == given[[3L]]
  if (!is_column || anyNA(given[[2L]])) {
    return(trace_closure_call(fn, as.call(c(fn, given)), baseenv(), tape))
  }
  positions <- as.double(seq_along(value)[given[[2L]]])
  record(tape, "rows", given[1L], result_at_point(fn, given, code), positions)
}
