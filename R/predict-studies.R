# New rows that describe another study than the fitted one. Among the fitted rows they would get the
# fitted doses, in place of their own or beside them.

# at_new_rows(), with the settings that `new` gives. Unless the user `has_chosen` the fitted study,
# rows with doses of their own are refused.
within_study <- function(codes, fitted, newdata, new, has_chosen) {
  for (name in names(fitted$columns)) fitted <- as_set_in(new, name, codes, fitted, newdata)
  at <- at_new_rows(codes, fitted, newdata, new, study_hint)
  if (!has_chosen && has_added_doses(at, fitted)) {
    refuse_study(
      "Some rows of `newdata` act on others, as doses do, and so do the fitted rows. If `newdata` ",
      "adds to the fitted study, set `afresh = FALSE`."
    )
  }
  at
}

# The `fitted` rows, with the new value of the column `name` if the code would not read it in `new`.
as_set_in <- function(new, name, codes, fitted, newdata) {
  setting <- changed_setting(name, fitted, new)
  if (is.null(setting)) {
    return(fitted)
  }
  among <- function(new) or_null(values_at(at_new_rows(codes, fitted, newdata, new), fitted))
  apart <- function(new) values_at(alone(codes, fitted, new, row_count(newdata)), fitted)
  before <- replace(new, name, list(setting$before))
  found <- among(new)
  is_lost <- is_unchanged(found, among(before)) && !is_unchanged(apart(new), apart(before))
  # Code that reads one value for a subject may fail on two. Doses in some rows only are events.
  has_failed <- is.null(found) && setting$is_in_all_rows
  moved <- if (is_lost || has_failed) with_setting(codes, fitted, name, setting)
  if (is_lost && is.null(moved)) {
    refuse_study("The model reads `", name, "` from the fitted rows, so its new values are lost.")
  }
  if (is.null(moved)) fitted else moved
}

study_hint <- " If `newdata` is a study of its own, as with other doses, set `afresh = TRUE`."

refuse_study <- function(...) abort("argument", ..., study_hint)

# What at_new_rows() gives, for the `new` columns without the fitted rows.
alone <- function(codes, fitted, new, size) {
  scope <- list2env(new, parent = fitted$scope)
  list(codes = codes, scope = scope, size = size, rows = seq_len(size))
}

# For each code and point, the values in the rows that `at` predicts. NULL if a code fails.
values_at <- function(at, fitted) {
  value <- function(code, point) on_rows(eval(code, point, at$scope), at$rows, at$size)
  or_null(do.call(c, lapply(at$codes, function(code) lapply(fitted$points, value, code = code))))
}

is_unchanged <- function(now, before) {
  is_same <- function(now, before) {
    now <- unlist(now)
    before <- unlist(before)
    length(now) == length(before) && relative_change(now, before) <= unchanged[["solver"]]
  }
  !is.null(now) && !is.null(before) && isTRUE(or_null(all(mapply(is_same, now, before))))
}

# A setting is a column with one value for the whole study or for each subject, though other rows
# may have 0 or NA. If `new` changes it, this gives the new rows' values `before` that change, and
# the fitted column `after` it, which is NULL unless each subject has one new value.
changed_setting <- function(name, fitted, new) {
  old <- fitted$columns[[name]]
  if (!is.null(dim(old))) {
    return(NULL)
  }
  count <- max(vapply(new[names(fitted$columns)], NROW, 0L))
  both <- Map(stacked, fitted$columns, new[names(fitted$columns)], names(fitted$columns), count)
  column <- both[[name]]
  is_old <- seq_along(column) <= fitted$size
  is_set <- !is.na(column) & (if (is.numeric(old)) column != 0 else TRUE)
  # 0 is a value like any other where no fitted row has it.
  if (all(is_set[is_old] | is.na(old))) is_set <- !is.na(column)
  for (key in c(list(character()), as.list(setdiff(names(both), name)))) {
    subject <- first_alike(both[key], length(column))
    first_among <- function(rows) column[rows][match(subject, subject[rows])]
    before <- first_among(is_old & is_set)
    differs <- (is_set & column != before) %in% TRUE
    if (any(differs[is_old]) || anyDuplicated(subject[is_old]) == 0L) next
    if (!any(differs)) {
      return(NULL)
    }
    wanted <- first_among(!is_old & is_set)
    moves <- is_set & subject %in% subject[differs]
    is_single <- all((column == wanted)[moves & !is_old])
    return(list(
      before = replace(column, differs, before[differs])[!is_old],
      after = if (is_single) replace(column, moves, wanted[moves])[is_old],
      others = which(!subject[is_old] %in% subject[differs]), is_in_all_rows = all(is_set[is_old])
    ))
  }
}

# The `fitted` rows with the new setting. NULL if that moves other subjects, as a mean of it would.
with_setting <- function(codes, fitted, name, setting) {
  if (is.null(setting$after)) {
    return(NULL)
  }
  moved <- fitted
  moved$columns[[name]] <- setting$after
  moved$scope <- list2env(moved$columns[name], parent = fitted$scope)
  of_others <- function(fitted) {
    at <- list(codes = codes, scope = fitted$scope, size = fitted$size, rows = setting$others)
    values_at(at, fitted)
  }
  if (is_unchanged(of_others(moved), of_others(fitted))) moved
}

# Whether a row that `at` predicts feels both the fitted rows and the new ones. A second copy of a
# dose changes what follows it, and that of a time of sampling does not.
has_added_doses <- function(at, fitted) {
  if (identical(at$scope, fitted$scope)) {
    return(FALSE)
  }
  on <- function(rows) {
    columns <- lapply(as.list(at$scope, all.names = TRUE), on_rows, rows, at$size)
    moved <- alone(at$codes, fitted, columns, length(rows))
    values_at(replace(moved, "rows", list(match(at$rows, rows))), fitted)
  }
  found <- values_at(at, fitted)
  moved_on <- function(rows) unlist(Map(moved_numbers, on(rows), found))
  once <- sort(unique(at$rows))
  by_fitted <- or_null(moved_on(once))
  any(by_fitted) && any(or_null(by_fitted & moved_on(sort(c(seq_len(at$size), once)))))
}

# Which of the numbers differ by more than a solver's other steps make.
moved_numbers <- function(now, before) {
  if (!is.numeric(before) || length(now) != length(before)) {
    return(logical(length(before)))
  }
  (abs(now - before) > unchanged[["solver"]] * max(0, abs(before[is.finite(before)]))) %in% TRUE
}
