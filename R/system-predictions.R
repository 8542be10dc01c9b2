# Expressions of a system in the rows that R/system-new-rows.R adds to its study.

# `code` with what it computes from whole columns, such as `median(wt)`, at its fitted value.
with_summaries_fixed <- function(code, columns, scope, moving) {
  if (!is.call(code) || !any(all.vars(code) %in% names(columns))) {
    return(code)
  }
  value <- if (!any(all.vars(code) %in% moving)) or_null(eval(code, columns, scope))
  if (is.atomic(value) && length(value) > 0L && NROW(value) != length(columns$time)) {
    return(value)
  }
  inner <- which(vapply(as.list(code), is.call, NA))
  replace(code, inner, lapply(as.list(code)[inner], with_summaries_fixed, columns, scope, moving))
}

# The `codes` in a `scope` of `size` rows, of which `rows` are the new ones. The codes and the
# `system` may use its states, and the fitted rows must keep their values at the `point`.
codes_at_new_rows <- function(model, codes, new, point, system = model$system) {
  moving <- c(parameter_symbols(model), setdiff(defined_names(system), "time"))
  home <- environment(model$user$system)
  roots <- row_roots(system, row_columns(list(new$fitted$columns), system))
  fixed <- function(code) {
    with_summaries_fixed(for_each_row(code, roots, home), new$fitted$columns, home, moving)
  }
  codes <- lapply(codes, function(code) {
    fixed(with_states(written_out(for_each_row(code, roots, home), system), system))
  })
  system <- with_each_code(system, fixed)
  system$watched <- fixed(system$watched)
  system$observed <- intersect(names(system$rates), spelt_names(codes))
  scope_of <- function(study) list2env(solved_columns(model, study, system), parent = home)
  at <- list(
    codes = codes,
    scope = scope_of(new$study),
    size = length(new$study$rows$time),
    rows = new$rows
  )
  if (!is.null(point)) {
    check_rows_kept(at, scope_of(new$fitted), length(new$fitted$rows$time), model, point)
  }
  at
}

check_rows_kept <- function(at, fitted, size, model, point) {
  values <- function(scope) {
    lapply(at$codes, function(code) {
      rep_len(step_function(code, list(), scope, model)$fn(point), at$size)[seq_len(size)]
    })
  }
  if (at$size > size && !isTRUE(all.equal(values(fitted), values(at$scope), tolerance = 1e-6))) {
    abort(
      "argument",
      "The new rows change the fitted ones, as they do where a formula ranks or scales a ",
      "column. Compute that in `data`, and give it in `newdata`."
    )
  }
}

# `code` in the new rows, as a function of the parameters by name.
function_at_new_rows <- function(model, code, new, point = NULL, system = model$system) {
  at <- codes_at_new_rows(model, list(code), new, point, system)
  picked <- as.call(list(on_rows, call("+", at$codes[[1L]], numeric(at$size)), at$rows, at$size))
  step_function(picked, list(), at$scope, model)$fn
}

names_part_of_system <- function(name, model) {
  is.character(name) &&
    isTRUE(name %in% setdiff(defined_names(model[["system"]]), c("time", names(model$outputs))))
}

expression_predictions <- function(x, code, newdata, asked) {
  if (asked$interval == "prediction") {
    abort(
      "argument",
      "`",
      deparse1(code),
      "` is not observed, so it has no new observation. Ask for `\"confidence\"`."
    )
  }
  fitted <- function_at_new_rows(x$model, code, new_rows_of(x$model, newdata), maximum_of(x))
  predictions_with(x, fitted, NULL, asked)
}
