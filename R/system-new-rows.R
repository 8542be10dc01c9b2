# Expressions of a system at times, and under doses, that its data do not have.
#
# New rows form new subjects beside the fitted ones, so that factors keep their levels. A new subject is
# a copy of a fitted one with the new times among its rows, or has doses of its own.

# The `study` with the new rows, and their positions as `rows`.
new_rows_of <- function(model, newdata, action = "observe") {
  study <- read_study(model$user$data, model)
  size <- length(study$rows$time)
  if (is.null(newdata)) {
    return(list(study = study, rows = seq_len(size), fitted = study))
  }
  given <- as_columns(newdata)
  own_doses <- any(
    column_of_numbers(c(as.vector(column_named(given, "amt")), 0), "amt", "newdata") > 0,
    na.rm = TRUE
  ) ||
    any(column_named(given, "ss") %in% 1)
  new <- new_study(given, model, own_doses)
  new$rows$action[new$rows$action == "observe"] <- rep_len(action, length(new$rows$time))[
    new$rows$action == "observe"
  ]
  like <- fitted_subjects(column_named(given, "id"), length(new$rows$time), study, own_doses)
  copied <- if (!own_doses) which(study$rows$subject %in% like)
  if (!own_doses) {
    if (
      any(
        tapply(study$rows$occasion[copied], study$rows$subject[copied], stats::sd) > 0,
        na.rm = TRUE
      )
    ) {
      abort(
        "argument",
        "A reset sets this subject's clock back, so a time does not say which occasion is meant."
      )
    }
    new$rows$subject <- like
  }
  rows <- Map(c, study$rows, lapply(study$rows, `[`, copied), new$rows[names(study$rows)])
  added <- seq_along(rows$time) > size
  rows$subject[added] <- rows$subject[added] + max(study$rows$subject)
  if (!own_doses) {
    rows$occasion[added] <- 0L
  }
  extended <- list(rows = rows, new = size + length(copied) + seq_along(like), like = like)
  columns <- extended_columns(study, c(seq_len(size), copied), new$columns, extended, model)
  list(study = list(columns = columns, rows = rows), rows = extended$new, fitted = study)
}

# Without doses, the rows may come in any order.
new_study <- function(given, model, own_doses) {
  time <- column_named(given, "time")
  if (length(time) == 0L) {
    abort("argument", "`newdata` needs a column `time`.")
  }
  given$time <- column_of_numbers(time, "time", "newdata")
  refuse_study_rows(is.na(given$time), "`time` is missing", table = "newdata")
  states <- names(model$system$rates)
  rows <- dosing_rows(
    if (own_doses) given else list(time = numeric(length(time))),
    states,
    "newdata"
  )
  list(columns = given, rows = replace(rows, "time", list(given$time)))
}

# For each new row the fitted subject that it stands for, which one with doses of its own may lack.
fitted_subjects <- function(id, count, study, own_doses) {
  ids <- unique(column_named(study$columns, "id"))
  if (length(ids) <= 1L && (is.null(id) || own_doses) || is.null(ids)) {
    return(rep(1L, count))
  }
  like <- if (is.null(id)) rep(NA_integer_, count) else match(as.character(id), as.character(ids))
  if (anyNA(like) && !own_doses) {
    abort(
      "argument",
      "Each new row needs the `id` of a subject whose doses it keeps, or else doses of its ",
      "own in `amt`. The subjects are ",
      listing(ids, 12L),
      "."
    )
  }
  like
}

# `sources` are the fitted rows that the rows before the new ones are.
extended_columns <- function(study, sources, given, extended, model) {
  rows <- extended$rows
  size <- length(study$rows$time)
  sources <- c(sources, rep(NA, length(extended$new)))
  order <- order(rows$subject, rows$occasion, rows$time, rows$action != "observe_first")
  sources <- carried(sources, rows$subject, order)
  is_alone <- is.na(sources[extended$new])
  sources[extended$new][is_alone] <- match(extended$like, study$rows$subject, 1L)[is_alone]
  columns <- lapply(study$columns, on_rows, sources, size)
  for (name in covariates_of(model, study$columns)) {
    if (is.null(given[[name]])) {
      check_constant(name, study, extended$like[is_alone])
    } else {
      columns[[name]] <- with_new_values(columns[[name]], given[[name]], name, extended, order)
    }
  }
  replace(columns, "time", list(rows$time))
}

check_constant <- function(name, study, like) {
  varies <- function(subject) {
    values <- study$columns[[name]][is.na(subject) | study$rows$subject == subject]
    length(unique(values[!is.na(values)])) > 1L
  }
  if (any(vapply(unique(like), varies, NA))) {
    abort("argument", "`newdata` has doses of its own, and so needs the column `", name, "` too.")
  }
}

# A subject for which the new rows bring other values has those throughout.
with_new_values <- function(column, values, name, extended, order) {
  if (is_text(column)) {
    values <- as.character(values)
    unknown <- setdiff(values, c(NA, as.character(column)))
    if (length(unknown) > 0L) {
      abort("argument", "`", name, "` has the new level ", listing(unknown), ".")
    }
  } else {
    values <- column_of_numbers(values, name, "newdata")
  }
  subject <- extended$rows$subject
  differs <- !is.na(values) & !(values == column[extended$new]) %in% TRUE
  is_changed <- subject %in% subject[extended$new][differs]
  column[is_changed] <- NA
  column[extended$new[is_changed[extended$new]]] <- values[is_changed[extended$new]]
  filled <- carried(column, subject, order)
  replace(column, is_changed, filled[is_changed])
}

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

# The `codes` in a `scope` of `size` rows, of which `rows` are the new ones. The codes and the `system`
# may use its states, and the fitted rows must keep their values at the `point`.
codes_at_new_rows <- function(model, codes, new, point, system = model$system) {
  moving <- c(".par", model$parameters, names(model$shapes), setdiff(defined_names(system), "time"))
  home <- environment(model$user$system)
  fixed <- function(code) with_summaries_fixed(code, new$fitted$columns, home, moving)
  codes <- lapply(codes, function(code) fixed(with_states(written_out(code, system), system)))
  system[c(state_parts, "definitions")] <- lapply(
    system[c(state_parts, "definitions")],
    lapply,
    fixed
  )
  system$events <- lapply(system$events, function(event) {
    utils::modifyList(
      event,
      list(trigger = fixed(event$trigger), values = lapply(event$values, fixed))
    )
  })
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

expression_predictions <- function(x, code, newdata, interval, level) {
  if (interval == "prediction") {
    abort(
      "argument",
      "`",
      deparse1(code),
      "` is not observed, so it has no new observation. Ask for `\"confidence\"`."
    )
  }
  fitted <- function_at_new_rows(x$model, code, new_rows_of(x$model, newdata), maximum_of(x))
  predictions_with(x, fitted, NULL, interval, level)
}
