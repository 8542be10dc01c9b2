# A system's formulas speak of one row, but R evaluates them on whole columns. So a call that is not
# elementwise must be mended or refused, unless it plainly summarises a column, as `mean(wt)` does.
#
# `roots` has an element for each name that differs by rows: a column that it reads, or else `time`.

column_summaries <- c(
  "mean", "median", "sd", "var", "mad", "IQR", "quantile", "weighted.mean", "range", "unique",
  "length", "NROW", "nlevels", "levels"
)

# These summarise one operand, but pool several. Each has what to write for one row.
pooling_functions <- c(
  min = "`pmin()`", max = "`pmax()`", sum = "`+`", prod = "`*`", any = "`|`", all = "`&`"
)
scalar_tests <- c(isTRUE = "the condition alone", isFALSE = "`!`", identical = "`==`")

elementwise_operators <- c(
  "(", "+", "-", "*", "/", "^", "%%", "%/%", "<", "<=", ">", ">=", "==", "!=", "&", "|", "xor",
  "log", "ifelse", "pmin", "pmax"
)

# Each costs a call of the user's function.
most_probed_rows <- 25L

called_name <- function(code) {
  head <- code[[1L]]
  if (is_call_to(head, c("::", ":::"))) {
    head <- head[[3L]]
  }
  if (is.name(head)) as.character(head) else ""
}

inner_calls <- function(code) setdiff(which(vapply(as.list(code), is.call, NA)), 1L)

is_column_summary <- function(code) {
  operands <- as.list(code)[-1L]
  operands[["na.rm"]] <- NULL
  is_single <- length(operands) == 1L && !is_call_to(operands[[1L]], "c")
  name <- called_name(code)
  name %in% column_summaries || name %in% names(pooling_functions) && is_single
}

# Those of `names` that `code` reads outside its summaries.
read_by_row <- function(code, names) {
  names <- intersect(all.vars(code), names)
  if (!is.call(code) || length(names) == 0L) {
    return(names)
  }
  if (is_column_summary(code) || is_call_to(code, "function")) {
    return(character())
  }
  unique(unlist(lapply(as.list(code)[-1L], read_by_row, names), use.names = FALSE))
}

# The names with a value for each row: columns, and those of the variables `outside` the tables.
row_columns <- function(tables, system, outside = character(), env = emptyenv()) {
  unlist(lapply(tables, function(table) {
    size <- max(0L, vapply(table, NROW, 0))
    if (length(system$rates) > 0L) {
      size <- length(column_named(table, "time"))
    }
    table <- c(table, workspace_vectors(outside, size, env))
    names(Filter(function(values) is.null(dim(values)) && length(values) == size, table))
  }))
}

# The vectors among `names` with a value for each row. Beside a single row they are constants.
workspace_vectors <- function(names, size, env) {
  values <- mget(row_variables(names[size > 1L], size, env), env, inherits = TRUE)
  Filter(function(value) is.null(dim(value)), values)
}

row_roots <- function(system, columns) {
  roots <- stats::setNames(nm = as.character(setdiff(columns, defined_names(system))))
  roots[setdiff(defined_names(system), names(system$definitions))] <- "time"
  for (name in in_order(system$definitions, names(system$definitions))) {
    read <- read_by_row(system$definitions[[name]], names(roots))
    if (length(read) > 0L) roots[[name]] <- roots[[read[[1L]]]]
  }
  roots
}

refuse_across_rows <- function(code, advice) {
  refuse_formula(code, "the rows would not each get their own value. ", advice)
}

# `code` as it must be for whole columns.
for_each_row <- function(code, roots, env) {
  pooling <- c(pooling_functions, scalar_tests)
  if (!is.call(code) || !any(c("ifelse", names(pooling)) %in% all.names(code))) {
    return(code)
  }
  name <- called_name(code)
  if (length(read_by_row(code, names(roots))) == 0L) {
    return(code)
  }
  for (k in inner_calls(code)) {
    code[[k]] <- for_each_row(code[[k]], roots, env)
  }
  if (!name %in% c("ifelse", names(pooling)) || !calls_base(code, env)) {
    return(code)
  }
  if (name != "ifelse") {
    refuse_across_rows(code, paste0("Write ", pooling[[name]], " for `", name, "()`"))
  }
  with_test_by_row(code, roots)
}

calls_base <- function(code, env) {
  identical(function_named(code[[1L]], env), get0(called_name(code), baseenv()))
}

# ifelse() has the length of its test, which may be one number beside branches that go by rows.
with_test_by_row <- function(code, roots) {
  matched <- or_null(match.call(ifelse, code))
  if (length(matched) != 4L || length(read_by_row(matched$test, names(roots))) > 0L) {
    return(code)
  }
  root <- as.name(roots[[read_by_row(code, names(roots))[[1L]]]])
  matched$test <- bquote(.(matched$test) | FALSE & is.na(.(root)))
  unname(matched)
}

# Any other function shows what it does only when it is called. The solver knows the states of one
# moment, so the equations cannot summarise those. Other named expressions see them in all rows.
check_rows_apart <- function(model, data, roots) {
  system <- model$system
  moving <- moving_names(system)
  home <- environment(model$user$system)
  delayedAssign("probe", new_row_probe(model, data, roots))
  check <- function(code, is_equation) {
    is_moving <- any(all.vars(code) %in% moving)
    if (!is.call(code) || !is_moving && length(read_by_row(code, names(roots))) == 0L) {
      return()
    }
    lapply(as.list(code)[inner_calls(code)], check, is_equation)
    if (needs_probe(code, home, is_moving, is_equation) && probe(code, is_moving)) {
      refuse_across_rows(
        code,
        "Use elementwise functions such as `pmin()` and `ifelse()`, or compute a column in `data`"
      )
    }
  }
  codes <- equation_codes(system)
  lapply(codes, check, TRUE)
  others <- setdiff(names(system$definitions), variables_of(codes))
  lapply(system$definitions[others], check, FALSE)
}

needs_probe <- function(code, home, is_moving, is_equation) {
  is_known <- called_name(code) %in% c(elementwise_operators, one_operand) && calls_base(code, home)
  !is_known && (is_equation || !is_moving) && !is_call_to(code, c("function", "<-", "="))
}

# Gives a function that says whether a call mixes the rows. A package's function may, for a column:
# `scale(wt)` has a value for each row, and means what it says.
new_row_probe <- function(model, data, roots) {
  columns <- read_study(data, model)$columns
  size <- length(columns$time)
  columns <- lapply(columns, on_rows, rep_len(seq_len(size), max(size, 2L)), size)
  size <- max(size, 2L)
  home <- environment(model$user$system)
  scope <- probe_scope(model, columns, size)
  rows <- unique(round(seq(1, size, length.out = most_probed_rows)))
  function(code, is_moving) {
    whole <- or_null(eval(code, new.env(parent = scope)))
    if (!is.atomic(whole) || length(whole) == 0L) {
      return(FALSE)
    }
    is_users <- is_users_function(function_named(code[[1L]], home))
    if (length(whole) != size || !is_moving && !is_users) {
      return(length(whole) == 1L)
    }
    read <- mget(intersect(all.vars(code), names(roots)), scope, inherits = TRUE)
    differs <- function(row) {
      alone <- or_null(eval(code, lapply(read, on_rows, row, size), scope))
      length(alone) == 1L && !isTRUE(all.equal(as.vector(alone), as.vector(whole[row])))
    }
    any(vapply(rows, differs, NA))
  }
}

is_users_function <- function(fn) {
  !is.null(fn) && !is.primitive(fn) && !isNamespace(environment(fn))
}

# The parameters at the start, and states of each sign and of several sizes.
probe_scope <- function(model, columns, size) {
  system <- model$system
  scope <- list2env(columns, parent = environment(model$user$system))
  scope$.parameters <- model$start
  lapply(unpacking(body(model$user$system), model), eval, scope)
  for (state in names(system$rates)) {
    scope[[state]] <- rep_len(c(0.7, 1e3, 0, -1, 1e-3, 6), size)
  }
  for (name in in_order(system$definitions, names(system$definitions))) {
    scope[[name]] <- or_null(eval(system$definitions[[name]], new.env(parent = scope)))
  }
  scope
}
