# Rewrites code so that it gives new rows the values that the fit implies. No function is known by
# its name: each call is tried on the `rows` that R/predict-rows.R joins, and must leave the fitted
# rows their values.

# Changes in those values, as shares of their range: what rounding makes, and what a solver's other
# steps may. A new row's value is then as good.
unchanged <- c(rounding = 1e-10, solver = 1e-4)

# How many of the user's functions are looked into, one within another.
deepest_helper <- 4L

# A list with the `code`, and as `culprit` the innermost call that cannot be known, if any.
held_code <- function(code, rows) {
  found <- held_call(code, rows, deepest_helper)
  # Few calls fail this dearer test, so it is made of each only if the whole code fails it.
  if (is.null(found$culprit) && follows_quantile(found$code, code, rows)) {
    found <- held_call(code, replace(rows, "tests_quantiles", TRUE), deepest_helper)
  }
  # Such code has taken a column from somewhere that new rows do not reach.
  if (!reads_columns(code, rows) && is_by_row(values_of(code, rows$fitted$scope, rows), rows)) {
    found$culprit <- code
  }
  found
}

held_call <- function(code, rows, depth) {
  readable <- is.call(code) && !is_call_to(code, c("function", "~")) && reads_columns(code, rows)
  fitted <- if (readable) values_of(code, rows$fitted$scope, rows)
  if (is.null(fitted)) {
    return(list(code = code))
  }
  if (is_summary(code, fitted, rows)) {
    return(list(code = on_fitted_rows(code, rows)))
  }
  inner <- with_held_arguments(code, fitted[[1L]], rows, depth)
  if (!is_by_row(fitted, rows)) {
    return(inner)
  }
  best <- least_changing(code, fitted, rows, list(
    function() if (depth > 0L) held_call(inlined(code, rows), rows, depth - 1L)$code,
    function() or_null(with_fitted_settings(inner$code, fitted[[1L]], rows)),
    function() inner$code,
    function() code,
    function() looked_up(code, fitted, rows)
  ))
  if (is.null(best)) {
    return(list(code = code, culprit = c(inner$culprit, code)[[1L]]))
  }
  list(code = best)
}

# R's own way to keep the centre of scale() or the knots of a spline. It needs the plain name of the
# function, and those of its arguments.
with_fitted_settings <- function(code, value, rows) {
  head <- code[[1L]]
  if (!is.null(attributes(value))) code <- match.call(function_named(head, rows$scope), code)
  if (is_call_to(head, "::")) code[[1L]] <- head[[3L]]
  replace(stats::makepredictcall(value, code), 1L, list(head))
}

reads_columns <- function(code, rows) {
  any(all.names(code) %in% names(rows$columns)) || reaches_any_name(code)
}

columns_read <- function(code, rows) {
  all <- names(rows$columns)
  if (reaches_any_name(code)) all else intersect(all, all.names(code))
}

# A list of the values at each point, or NULL if the code fails.
values_of <- function(code, scope, rows) {
  points <- rows$fitted$points
  if (length(parameters_in(code, rows)) == 0L) points <- points[1L]
  or_null(lapply(points, function(point) eval(code, point, scope)))
}

parameters_in <- function(code, rows) {
  all <- names(rows$fitted$points[[1L]])
  if (reaches_any_name(code)) all else intersect(all, all.names(code))
}

is_by_row <- function(values, rows) {
  value <- values[[1L]]
  (is.atomic(value) || is.data.frame(value)) && NROW(value) == rows$fitted$size && NROW(value) > 1L
}

# Whether the value keeps its size when rows are added, as mean(x), x[1] and levels(f) do.
is_summary <- function(code, fitted, rows) {
  now <- values_of(code, rows$scope, rows)
  size <- function(values) length(unlist(values[[1L]], use.names = FALSE))
  if (is.null(now)) !is_by_row(fitted, rows) else size(now) == size(fitted)
}

# Code for the value that `code` has on the fitted rows, at whatever parameters it is given.
on_fitted_rows <- function(code, rows) {
  parameters <- parameters_in(code, rows)
  fn <- as.function(c(blank_formals(parameters), code), rows$fitted$scope)
  as.call(c(fn, lapply(parameters, as.name)))
}

with_held_arguments <- function(code, value, rows, depth) {
  culprit <- NULL
  for (i in places_naming(code, c(names(rows$columns), indirect_access))) {
    held <- held_call(code[[i]], rows, depth)
    if (is.numeric(value)) held$code <- with_fitted_levels(held$code, code[[i]], rows)
    code[[i]] <- held$code
    culprit <- c(culprit, held$culprit)
  }
  list(code = code, culprit = culprit[[1L]])
}

# Numbers may be made from a factor's codes, and a new level has none.
with_fitted_levels <- function(held, code, rows) {
  fitted <- values_of(code, rows$fitted$scope, rows)
  if (!is.factor(fitted[[1L]]) || !is_by_row(fitted, rows)) {
    return(held)
  }
  now <- values_of(held, rows$scope, rows)[[1L]]
  like <- fitted[[1L]][0L]
  if (!is.finite(change_in(list(now), fitted[1L], rows$sources))) {
    return(held)
  }
  in_levels(now, like, deparse1(code))
  as.call(list(in_levels, held, like, deparse1(code)))
}

# The first code from the `makers` that changes no fitted value, or else the nearest, or NULL.
least_changing <- function(original, fitted, rows, makers) {
  best <- NULL
  least <- Inf
  tried <- list(NULL)
  for (make in makers) {
    code <- make()
    if (any(vapply(tried, identical, NA, code))) next
    tried <- c(tried, list(code))
    change <- change_by(code, original, fitted, rows)
    if (change <= unchanged[["rounding"]]) {
      return(code)
    }
    if (change < least) {
      best <- code
      least <- change
    }
  }
  if (least <= unchanged[["solver"]]) best
}

# How far `code`, which stands for the `original`, is from keeping the `fitted` values.
change_by <- function(code, original, fitted, rows) {
  if (isTRUE(rows[["tests_quantiles"]]) && follows_quantile(code, original, rows)) {
    return(Inf)
  }
  now <- values_of(code, rows$scope, rows)
  change <- change_in(now, fitted, rows$sources)
  # Other code may reach the new rows that this leaves without a value.
  has_gaps <- is.finite(change) && anyNA(on_rows(now[[1L]], !rows$is_fitted, length(rows$sources)))
  if (has_gaps) max(change, unchanged[["solver"]]) else change
}

# New rows may move a quantile of a column without moving it past a fitted row. Many copies of the
# lowest row move it further, and so do those of the highest. Only one of the two may be a dose.
follows_quantile <- function(code, original, rows) {
  now <- if (reads_columns(original, rows)) values_of(code, rows$scope, rows)
  size <- length(rows$sources)
  if (NROW(now[[1L]]) != size) {
    return(FALSE)
  }
  is_moved_by <- function(row) {
    picked <- sort(c(seq_len(size), rep(row, size)))
    columns <- lapply(as.list(rows$scope, all.names = TRUE), on_rows, picked, size)
    moved <- values_of(code, list2env(columns, parent = rows$fitted$scope), rows)
    change_in(moved, now, picked) > unchanged[["solver"]]
  }
  observed <- rev(which(rows$sources %in% rows$fitted$observed))
  is_moved_in <- function(column) {
    keys <- data.table::frankv(column[observed], na.last = "keep", ties.method = "dense")
    ends <- observed[c(which.max(keys), which.min(keys))]
    length(ends) == 2L && is_moved_by(ends[[1L]]) && is_moved_by(ends[[2L]])
  }
  any(vapply(Filter(is.atomic, rows$columns[columns_read(original, rows)]), is_moved_in, NA))
}

# The largest change from the `fitted` values, in the rows whose `sources` are fitted rows.
change_in <- function(now, fitted, sources) {
  if (is.null(now)) {
    return(Inf)
  }
  max(unlist(Map(function(now, fitted) {
    if (NROW(now) != length(sources) || NCOL(now) != NCOL(fitted)) {
      return(Inf)
    }
    old <- which(sources <= NROW(fitted))
    plain <- function(values) as.vector(if (is.data.frame(values)) as.matrix(values) else values)
    now <- plain(on_rows(now, old, length(sources)))
    relative_change(now, plain(on_rows(fitted, sources[old], NROW(fitted))))
  }, now, fitted)))
}

relative_change <- function(now, fitted) {
  differs <- !(now == fitted) %in% TRUE & !(is.na(now) & is.na(fitted))
  if (!any(differs)) {
    return(0)
  }
  if (!is.numeric(now) || !is.numeric(fitted) || !all(is.finite(now[differs] - fitted[differs]))) {
    return(Inf)
  }
  limits <- range(fitted, finite = TRUE)
  # Values that hardly differ are measured by their size.
  max(abs(now - fitted)[differs]) / max(diff(limits), unchanged[["solver"]] * abs(limits))
}

# Code that takes each row's value from a fitted row with the same inputs, as for rank(x), or of the
# same group, as for ave(x, site). NULL if there is none, or if the order of the rows matters too.
looked_up <- function(code, fitted, rows) {
  used <- columns_read(code, rows)
  size <- rows$fitted$size
  alike_in <- function(names) {
    first <- first_alike(rows$columns[names], length(rows$sources))
    rows$sources[rows$is_fitted][match(first, first[rows$is_fitted])]
  }
  same <- alike_in(used)
  # A group shows that its value ignores an input only if that input varies within it.
  is_grouping <- function(group) {
    varied <- group[rows$is_fitted & same != group]
    values <- lapply(fitted, on_rows, group, size)
    !anyNA(group) && all(group[is.na(same)] %in% varied) &&
      change_in(values, fitted, rows$sources) <= unchanged[["rounding"]]
  }
  groups <- if (anyNA(same) && length(used) > 1L) lapply(lapply(used, setdiff, x = used), alike_in)
  alike <- if (anyNA(same)) Find(is_grouping, groups) else same
  if (is.null(alike)) {
    return(NULL)
  }
  reversed <- list2env(lapply(rows$fitted$columns, on_rows, size:1, size), parent = rows$scope)
  if (change_in(values_of(code, reversed, rows), fitted, size:1) <= unchanged[["rounding"]]) {
    as.call(list(on_rows, on_fitted_rows(code, rows), call("[", alike, quote(.places)), size))
  }
}
