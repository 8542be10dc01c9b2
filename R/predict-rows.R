# The rows on which code is evaluated to predict new ones. Code may read whole columns, as mean()
# and a solver do. So the new rows are put among the fitted rows, whose values must not change.

# The columns of `newdata` that stand for the fitted `columns`. Only a constant one may be left out.
new_columns <- function(newdata, columns) {
  new <- as_columns(newdata)
  for (name in setdiff(names(columns), names(new))) {
    known <- unique(stats::na.omit(columns[[name]]))
    if (!is.null(dim(known)) || length(known) != 1L) {
      abort("argument", "`newdata` needs the column `", name, "`.")
    }
    new[[name]] <- rep(known, row_count(newdata))
  }
  # Factors are often used by their codes.
  for (name in names(Filter(is.factor, columns))) {
    new[[name]] <- in_levels(new[[name]], columns[[name]], name)
  }
  new
}

row_count <- function(newdata) {
  size <- nrow(newdata)
  if (is.null(size)) size <- max(0L, vapply(as_columns(newdata), NROW, 0L))
  if (size == 0L) abort("argument", "`newdata` has no rows.")
  size
}

in_levels <- function(values, like, name) {
  unknown <- setdiff(as.character(values), c(levels(like), NA))
  if (length(unknown) > 0L) {
    abort("argument", "`", name, "` in `newdata` has the new level ", listing(unknown), ".")
  }
  `attributes<-`(match(as.character(values), levels(like)), attributes(unname(like)))
}

# `fitted` describes the model's rows: their `columns`, `size` and `names`, the `scope` in which
# code finds them, the rows that are `observed`, and two `points`, each a list of the parameters.
#
# Gives the `codes` as they apply to `newdata`, with the `scope` to evaluate them in, which has
# `size` rows, and the `rows` of those that are the new ones. `new` has the columns of `newdata`.
at_new_rows <- function(codes, fitted, newdata, new, hint = "") {
  count <- row_count(newdata)
  both <- Map(stacked, fitted$columns, new[names(fitted$columns)], names(fitted$columns), count)
  rows <- fitted_rows_of(both, fitted, count, rownames(newdata))
  if (all(rows <= fitted$size)) {
    return(list(codes = codes, scope = fitted$scope, size = fitted$size, rows = rows))
  }
  # A copy of a fitted row gets another value from code that counts or accumulates the rows.
  copies <- fitted$observed[ceiling(length(fitted$observed) * c(0.5, 1))]
  sources <- c(seq_len(fitted$size), rows[rows > fitted$size], copies)
  columns_at <- function(rows) lapply(both, on_rows, rows, fitted$size + count)
  sources <- sources[row_order(columns_at(sources), fitted$size, length(sources))]
  joined <- joined_rows(fitted, columns_at(sources), sources)
  codes <- lapply(codes, function(code) {
    held <- held_code(code, joined)
    if (is.null(held$culprit)) held$code else refuse_new_rows(held$culprit, hint)
  })
  list(codes = codes, scope = joined$scope, size = length(sources), rows = match(rows, sources))
}

# `sources` has the number of each fitted row among the `columns`, and a higher one for a new row.
# Values that are looked up follow their rows by `.places`.
joined_rows <- function(fitted, columns, sources) {
  list(
    fitted = fitted, columns = columns, sources = sources, is_fitted = sources <= fitted$size,
    scope = list2env(c(columns, list(.places = seq_along(sources))), parent = fitted$scope)
  )
}

refuse_new_rows <- function(code, hint) {
  abort(
    "argument", "The fitted model does not say what ", listing(deparse1(code), 1L, "`"), " is in ",
    "the rows of `newdata`: it fails on them, or its value in one row depends on the others. ",
    "Make it a column of the data, and fit again.", hint
  )
}

# A fitted column with `count` new values below it.
stacked <- function(old, new, name, count) {
  if (is_text(new) && (is.numeric(old) || is.logical(old))) {
    abort("covariate", "`", name, "` was fitted as numbers, but is text in `newdata`.")
  }
  size <- NROW(old)
  both <- on_rows(old, c(seq_len(size), rep(1L, count)), size)
  if (is_text(old) || is.factor(new)) new <- as.character(new)
  if (is.factor(old)) levels(both) <- union(levels(old), stats::na.omit(new))
  both <- or_null(with_last_rows(both, size + seq_len(count), new))
  if (is.null(both)) {
    abort("argument", "`", name, "` in `newdata` is not like the column that was fitted.")
  }
  both
}

with_last_rows <- function(values, rows, new) {
  if (NROW(new) == 1L) new <- on_rows(new, rep(1L, length(rows)), 1L)
  stopifnot(NROW(new) == length(rows), NCOL(new) == NCOL(values), is.list(new) == is.list(values))
  if (is.data.frame(values)) new <- new[names(values)]
  if (length(dim(values)) == 2L) values[rows, ] <- new else values[rows] <- new
  values
}

# For each row, the first that has the same values in all `columns`.
first_alike <- function(columns, size) {
  plain <- function(column) {
    if (length(dim(column)) == 2L) as.list(as.data.frame(column)) else list(column)
  }
  Reduce(function(first, values) {
    pairs <- first * as.double(size) + match(values, values)
    match(pairs, pairs)
  }, do.call(c, lapply(columns, plain)), rep(1L, size))
}

# For each new row among `both`, the fitted row that it is, or else its own place. Among fitted rows
# with the same values, only its name can tell.
fitted_rows_of <- function(both, fitted, count, names) {
  first <- first_alike(both, fitted$size + count)
  places <- fitted$size + seq_len(count)
  if (length(both) == 0L) {
    return(places)
  }
  is_single <- tabulate(first[-places], length(first))[first[places]] == 1L
  named <- match(names, fitted$names)[seq_len(count)]
  ifelse((first[named] == first[places]) %in% TRUE, named, ifelse(is_single, first[places], places))
}

# A solver needs its times in order, perhaps within subjects. So the `count` rows of `columns` are
# sorted by the keys that best explain the order of the first `size`, which were fitted.
row_order <- function(columns, size, count) {
  old <- seq_len(size)
  varies <- function(values) is.null(dim(values)) && length(unique(values[old])) > 1L
  columns <- Filter(varies, columns)
  times <- Filter(function(values) !is.character(values) && !is.factor(values), columns)
  times <- lapply(times, xtfrm)
  subjects <- c(list(numeric(count)), subject_keys(columns, old))
  pairs <- lapply(subjects, function(id) lapply(unname(times), list, id))
  keys <- lapply(unlist(pairs, recursive = FALSE), rev)
  keys <- Filter(function(key) !is.unsorted(do.call(order, lapply(key, `[`, old))), keys)
  distinct <- vapply(keys, function(key) sum(first_alike(lapply(key, `[`, old), size) == old), 0L)
  if (length(keys) == 0L) seq_len(count) else do.call(order, keys[[which.max(distinct)]])
}

# A key for each column whose equal values are together in the `old` rows, the finest first.
subject_keys <- function(columns, old) {
  in_order <- function(key) isFALSE(is.unsorted(key[old]))
  keys <- lapply(columns, function(id) if (is.numeric(id) && in_order(id)) id else match(id, id))
  keys <- Filter(function(key) in_order(key) && anyDuplicated(key[old]) > 0L, keys)
  keys[order(-vapply(keys, function(key) length(unique(key[old])), 0L))]
}

# at_new_rows() for a model computed in R. The `fitted` columns are found by the names of the
# `variables`, and `unpack()` makes the points from parameters of the result `x`.
formula_at_new_rows <- function(codes, fitted, variables, newdata, afresh, x, unpack) {
  if (any(vapply(codes, reaches_any_name, NA))) variables <- union(variables, names(newdata))
  variables <- row_variables(variables, fitted$size, fitted$scope)
  fitted$columns <- mget(variables, fitted$scope, inherits = TRUE)
  new <- new_columns(newdata, fitted$columns)
  if (!is.null(afresh) && check_flag(afresh, "afresh")) {
    return(alone(codes, fitted, new, row_count(newdata)))
  }
  # At the maximum alone, a coefficient of 0 could hide what the code does.
  best <- maximum_of(x)
  fitted$points <- lapply(list(best, point_beside(best, x$model, 0.05)), unpack)
  within_study(codes, fitted, newdata, new, has_chosen = !is.null(afresh))
}
