# The functions of base R and stats that a tape knows. Each is known by what it is, not by its name.

known_functions <- new.env(parent = emptyenv())

# For each function its `name`, and how to `trace` a call of it.
tape_functions <- function() {
  if (is.null(known_functions$table)) {
    known_functions$table <- utils::hashtab("address")
    for (kind in kinds_of_function()) {
      for (name in kind$names) {
        known <- list(name = name, trace = kind$trace)
        utils::sethash(
          known_functions$table,
          get(name, if (name == "on_rows") topenv() else asNamespace("stats")),
          known
        )
      }
    }
  }
  known_functions$table
}

continuous_laws <- c(
  "norm", "lnorm", "logis", "cauchy", "t", "exp", "gamma", "chisq", "weibull", "beta", "f", "unif"
)
counting_laws <- c("pois", "binom", "nbinom", "geom")

one_operand <- c(
  "abs", "sign", "floor", "ceiling", "trunc", "round", "sqrt", "exp", "expm1", "log1p", "log2",
  "log10", "sin", "cos", "tan", "sinpi", "cospi", "asin", "acos", "atan", "sinh", "cosh", "tanh",
  "asinh", "acosh", "atanh", "gamma", "lgamma", "digamma", "trigamma", "factorial", "lfactorial",
  "is.na", "is.finite", "!"
)

kinds_of_function <- function() {
  kind <- function(trace, ...) list(trace = trace, names = c(...))
  list(
    kind(
      trace_elementwise, one_operand, "+", "-", "*", "/", "^", "%%", "%/%", "<", "<=", ">", ">=",
      "==", "!=", "&", "|", "log", "atan2", "beta", "lbeta", "lchoose", "ifelse", "pmin", "pmax",
      "pmin.int", "pmax.int"
    ),
    kind(
      trace_distribution,
      outer(c("d", "p"), c(continuous_laws, counting_laws), paste0),
      paste0("q", continuous_laws)
    ),
    kind(
      trace_arrangement,
      joining_functions,
      "[",
      "[[",
      "$",
      "[<-",
      "[[<-",
      "replace", "rep", "rep_len", "rep.int", "rev", "t", "matrix", "array", "diag", "drop",
      "as.double", "as.vector", "as.matrix", "unname", "unlist", "setNames",
      "names<-",
      "dim<-",
      "colnames<-",
      "dimnames<-"
    ),
    kind(
      trace_shape, "length", "dim", "nrow", "ncol", "NROW", "NCOL", "names", "colnames", "rownames",
      "seq_along", "is.null", "is.numeric", "is.matrix"
    ),
    kind(trace_summary, "sum", "cumsum", names(summaries)),
    kind(trace_rewritten, names(rewritten)), kind(trace_rows, "on_rows"),
    kind(trace_product, "%*%"), kind(trace_short_circuit, "&&", "||"),
    kind(trace_list, "list", "as.list"), kind(trace_in_list, "with"),
    kind(trace_closure, "function"),
    kind(trace_statement, setdiff(keywords, "return")),
    kind(trace_operand, "(", "identity", "invisible", "force", "I", "suppressWarnings")
  )
}

trace_operand <- function(name, fn, code, env, tape) trace_code(code[[2L]], env, tape)

# Rust takes lchoose() from gamma functions, which have poles at a negative whole `n`. Apart from
# its sign, choose(n, k) is choose(k - n - 1, k).
reflected_size <- quote(ifelse(n < 0 & !is.na(k), abs(round(k)) - n - 1, n))

trace_elementwise <- function(name, fn, code, env, tape) {
  is_matched <- name %in% c("ifelse", "atan2", "beta", "lbeta", "lchoose") && !is.null(names(code))
  if (is_matched) {
    code <- unname(match.call(fn, code))
  }
  labels <- names(code)[-1L]
  is_usual <- all(labels == "") || name == "log" && identical(labels, c("", "base"))
  if (!is_usual || name %in% one_operand && length(code) != 2L) {
    call_obstacle(code)
  }
  operands <- traced_arguments(code, env, tape)
  value <- result_at_point(fn, operands, code)
  if (!any(vapply(operands, is_varying, NA))) {
    return(value)
  }
  if (name == "lchoose") {
    given <- stats::setNames(operands, c("n", "k"))
    operands[[1L]] <- trace_with(reflected_size, given, baseenv(), tape)
  }
  tests <- switch(name, ifelse = 1L, `!` = , `&` = , `|` = seq_along(operands))
  operands[tests] <- lapply(operands[tests], as_test, tape)
  record(tape, sub(".int", "", name, fixed = TRUE), operands, value)
}

trace_short_circuit <- function(name, fn, code, env, tape) {
  left <- trace_code(code[[2L]], env, tape)
  if (identical(left, name == "||")) {
    return(left)
  }
  both <- list(left = left, right = trace_code(code[[3L]], env, tape))
  trace_with(call(substr(name, 1L, 1L), quote(left), quote(right)), both, baseenv(), tape)
}

# Rust takes every argument in R's order, with the gamma law's scale and not its rate.
trace_distribution <- function(name, fn, code, env, tape) {
  given <- names(match.call(fn, code))
  if ("ncp" %in% given) {
    obstacle("`", name, "()` with `ncp`")
  }
  if (all(c("rate", "scale") %in% given) || all(c("prob", "mu") %in% given)) {
    call_obstacle(code)
  }
  unused <- c("ncp", if (endsWith(name, "gamma")) "rate", if ("mu" %in% given) "prob" else "mu")
  operands <- mget(setdiff(names(formals(fn)), unused), call_frame(fn, code, env, tape))
  flags <- intersect(names(operands), c("log", "lower.tail", "log.p"))
  if (any(vapply(operands[flags], is_varying, NA) | lengths(operands[flags]) != 1L)) {
    call_obstacle(code)
  }
  value <- result_at_point(fn, operands, code)
  record(tape, paste0(name, if ("mu" %in% given) "_mu"), operands, value)
}

trace_shape <- function(name, fn, code, env, tape) {
  result_at_point(fn, traced_arguments(code, env, tape), code)
}

# These halve the values, pair by pair, until one is left.
in_pairs <- function(x, pair) {
  half <- seq_len(length(x) %/% 2L)
  if (length(x) == 1L) {
    x[[1L]]
  } else {
    in_pairs(c(pair(x[half], x[length(half) + half]), x[-c(half, length(half) + half)]), pair)
  }
}

summaries <- alist(
  max = in_pairs(x, pmax), min = in_pairs(x, pmin), prod = in_pairs(x, `*`),
  any = sum(x & !is.na(x)) > 0 | sum(x != 0) > 0,
  all = !any(!x)
)

trace_summary <- function(name, fn, code, env, tape) {
  if (any(nzchar(names(code)))) {
    call_obstacle(code)
  }
  x <- trace_code(replace(code, 1L, list(c)), env, tape)
  if (name %in% names(summaries)) {
    return(trace_with(summaries[[name]], list(x = x), topenv(), tape))
  }
  if (is_varying(x)) record(tape, name, list(x), result_at_point(fn, list(x), code)) else fn(x)
}

# Functions in terms of the others. A call with further arguments is an obstacle.
rewritten <- list(
  mean = function(x) sum(x) / length(x),
  rowSums = function(x) drop(x %*% rep(1, ncol(x))),
  rowMeans = function(x) rowSums(x) / ncol(x),
  colSums = function(x) rowSums(t(x)),
  crossprod = function(x, y = x) t(as.matrix(x)) %*% y,
  diff = function(x) if (is.matrix(x)) stop() else x[-1L] - x[-length(x)],
  xor = function(x, y) (x | y) & !(x & y),
  isTRUE = function(x) length(x) == 1L && !is.numeric(x) && !is.na(x) && x
)

trace_rewritten <- function(name, fn, code, env, tape) {
  if (is.null(or_null(match.call(rewritten[[name]], code)))) {
    call_obstacle(code)
  }
  trace_closure_call(rewritten[[name]], code, env, tape)
}

trace_product <- function(name, fn, code, env, tape) {
  operands <- stats::setNames(traced_arguments(code, env, tape), c("x", "y"))
  value <- result_at_point(fn, unname(operands), code)
  if (!is_varying(operands$x) && is_plain_numbers(operands$x) && ncol(value) == 1L) {
    return(record(tape, name, operands["y"], value, as.double(operands$x)))
  }
  by_columns <- quote({
    x <- matrix(x, rows)
    y <- matrix(y, ncol = columns)
    total <- 0
    for (k in seq_len(ncol(x))) {
      total <- total + x[, k] * rep(y[k, ], each = rows)
    }
    total
  })
  shape <- list(rows = nrow(value), columns = ncol(value))
  varying(
    id = id_of(trace_with(by_columns, c(operands, shape), baseenv(), tape), tape),
    value = value
  )
}

trace_closure <- function(name, fn, code, env, tape) varying(fn = eval(code, env))
