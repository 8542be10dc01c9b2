# The rows for times, and doses, that the data of a system do not have.
#
# New rows form new subjects beside the fitted ones, so that factors keep their levels. A new
# subject is a copy of a fitted one with the new times among its rows, or has doses of its own.

# The `study` with the new rows, and their positions as `rows`.
new_rows_of <- function(model, newdata, action = "observe") {
  study <- read_study(model$user$data, model)
  size <- length(study$rows$time)
  if (is.null(newdata)) {
    return(list(study = study, rows = seq_len(size), fitted = study))
  }
  new <- new_study(as_columns(newdata), study, model)
  is_observed <- new$rows$action == "observe"
  new$rows$action[is_observed] <- rep_len(action, length(is_observed))[is_observed]
  copies <- if (!new$has_doses) {
    split(seq_len(size), study$rows$subject)[new$like[!duplicated(new$rows$subject)]]
  }
  copied <- unlist(copies, use.names = FALSE)
  rows <- Map(c, study$rows, lapply(study$rows, `[`, copied), new$rows[names(study$rows)])
  added <- seq_along(rows$time) > size
  rows$subject[added] <- max(study$rows$subject) +
    c(rep(seq_along(copies), lengths(copies)), new$rows$subject)
  if (!new$has_doses) {
    rows$occasion[added] <- 0L
  }
  new$positions <- size + length(copied) + seq_along(new$like)
  columns <- extended_columns(study, c(seq_len(size), copied), new, rows, model)
  list(study = list(columns = columns, rows = rows), rows = new$positions, fitted = study)
}

# The new `rows`, the `covariates` that they give, the fitted subject that each is `like`, whether
# the study `has_doses`, and the covariates that form a `grid`. Without doses, any order will do.
new_study <- function(given, study, model) {
  time <- column_named(given, "time")
  if (length(time) == 0L) {
    abort("argument", "`newdata` needs a column `time`.")
  }
  given$time <- column_of_numbers(time, "time", "newdata")
  refuse_study_rows(is.na(given$time), "`time` is missing", table = "newdata")
  new <- list(has_doses = has_own_doses(given, study))
  dosing <- if (new$has_doses) given else list(time = numeric(length(time)))
  new$rows <- dosing_rows(dosing, names(model$system$rates), "newdata")
  new$rows$time <- given$time
  new$like <- fitted_subjects(column_named(given, "id"), length(time), study, new$has_doses)
  new$covariates <- new_covariates(given, study, model)
  solved <- new$covariates[names(new$covariates) %in% covariates_in_equations(model, study$columns)]
  if (new$has_doses) {
    check_own_covariates(solved, new$rows)
    return(new)
  }
  check_times_placed(new, study)
  with_grid_subjects(new, solved, column_named(given, "id"))
}

# Amounts that are all 0 may be a placebo, or the rows of the data that are no doses.
has_own_doses <- function(given, study) {
  number <- function(name) given_numbers(given, name, "newdata")
  if (any(number("amt") != 0, number("ss") != 0, number("evid") %in% c(1, 4), na.rm = TRUE)) {
    return(TRUE)
  }
  like <- fitted_subjects(column_named(given, "id"), length(given$time), study, TRUE)
  is_dosed <- any(study$rows$action == "dose" & study$rows$subject %in% like)
  has_zeros <- any(number("amt") %in% 0)
  has_resets <- !all(number("evid") %in% c(NA, 0, 2))
  if (is_dosed && (has_zeros || has_resets)) {
    column <- if (has_zeros) "amt" else "evid"
    abort(
      "argument",
      "`newdata` has `", column, "` but no dose. To keep the subject's fitted doses, leave `",
      column, "` out. Otherwise give all its doses: a placebo is a row with `evid = 1, amt = 0`."
    )
  }
  has_resets || has_zeros && anyNA(like)
}

check_times_placed <- function(new, study) {
  of_subject <- function(values, summary) tapply(values, study$rows$subject, summary)[new$like]
  if (any(of_subject(study$rows$occasion, max) > of_subject(study$rows$occasion, min))) {
    abort(
      "argument",
      "A reset sets this subject's clock back, so a time does not say which occasion is meant."
    )
  }
  start <- pmin(of_subject(study$rows$time, min), 0)
  early <- which(new$rows$time < start)
  if (length(early) > 0L) {
    abort(
      "argument",
      "The time ", new$rows$time[[early[[1L]]]], " is before its subject starts, at ",
      start[[early[[1L]]]], ". Ask for later times, or begin the subject's rows in `data` earlier."
    )
  }
}

# By the fitted names, which `newdata` may spell in another case.
new_covariates <- function(given, study, model) {
  others <- setdiff(names(given), setdiff(names(study$columns), "time"))
  constants <- intersect(others, names(Filter(is.numeric, model$system$definitions)))
  if (length(constants) > 0L) {
    abort(
      "argument",
      "`newdata` has ", listing(constants, quote = "`"), ", which is a constant of the model. ",
      "To vary it, make it a column of `data` too."
    )
  }
  others <- setdiff(others, c(model$parameters, defined_names(model$system)))
  found <- lapply(stats::setNames(nm = covariates_of(model, study$columns)), function(name) {
    values <- given[[name]]
    if (is.null(values)) {
      values <- column_named(given[others], tolower(name))
    }
    if (!is.null(values)) as_fitted_column(values, study$columns[[name]], name)
  })
  lapply(Filter(Negate(is.null), found), rep_len, length(given$time))
}

as_fitted_column <- function(values, column, name) {
  if (!is_text(column)) {
    return(column_of_numbers(values, name, "newdata"))
  }
  values <- as.character(values)
  values[trimws(values) %in% c(".", "")] <- NA
  unknown <- setdiff(values, c(NA, as.character(column)))
  if (length(unknown) > 0L) {
    abort("argument", "`", name, "` has the new level ", listing(unknown), ".")
  }
  values
}

# Numbers the distinct combinations of some `columns`, in the order in which they appear.
combination_of <- function(columns) {
  keys <- do.call(paste, unname(lapply(columns, function(values) match(values, values))))
  match(keys, unique(keys))
}

# The names of the `covariates` that have two values at one of the `moments`.
conflicting_names <- function(covariates, moments) {
  names(Filter(
    function(values) {
      is_new <- !is.na(values) & !duplicated(combination_of(list(moments, values)))
      anyDuplicated(moments[is_new], incomparables = NA) > 0L
    },
    covariates
  ))
}

refuse_conflict <- function(names) {
  abort(
    "argument",
    "`newdata` gives one subject several values of ", listing(names, quote = "`"),
    " at one time. Predict for each value in turn, or give each its own `id` and doses."
  )
}

check_own_covariates <- function(covariates, rows) {
  for (name in names(covariates)) {
    filled <- carried(covariates[[name]], rows$subject, order(rows$subject))
    check_covariate_given(filled, name, "newdata")
  }
  moments <- combination_of(rows[c("subject", "occasion", "time")])
  moments[rows$action != "observe" | rows$evid > 0] <- NA
  conflicts <- conflicting_names(covariates, moments)
  if (length(conflicts) > 0L) refuse_conflict(conflicts)
}

# In a grid of times by covariates, each combination of those is a subject. Where they do not share
# their times, the rows may as well mean a covariate that changes.
with_grid_subjects <- function(new, covariates, id) {
  named <- combination_of(list(new$like, id))
  moments <- combination_of(list(named, new$rows$time))
  new$grid <- conflicting_names(covariates, moments)
  subject <- combination_of(c(list(named), covariates[new$grid]))
  distinct <- function(values, by) stats::ave(values, by, FUN = function(v) length(unique(v)))
  if (any(distinct(moments, subject) != distinct(moments, named))) {
    refuse_conflict(new$grid)
  }
  new$rows$subject <- subject
  new
}

# For each new row the fitted subject that it stands for, which one with doses of its own may lack.
fitted_subjects <- function(id, count, study, own_doses) {
  ids <- unique(column_named(study$columns, "id"))
  if (length(ids) <= 1L && (is.null(id) || own_doses) || is.null(ids)) {
    return(rep(1L, count))
  }
  like <- if (is.null(id)) rep(NA_integer_, count) else match(id_labels(id), id_labels(ids))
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
extended_columns <- function(study, sources, new, rows, model) {
  size <- length(study$rows$time)
  sources <- c(sources, rep(NA, length(new$positions)))
  order <- record_order(rows)
  sources <- carried(sources, rows$subject, order)
  is_alone <- is.na(sources[new$positions])
  sources[new$positions][is_alone] <- match(new$like, study$rows$subject, 1L)[is_alone]
  columns <- lapply(study$columns, on_rows, sources, size)
  for (name in covariates_of(model, study$columns)) {
    if (is.null(new$covariates[[name]])) {
      check_constant(name, study, new$like[is_alone])
    } else {
      columns[[name]] <- with_new_values(columns[[name]], name, new, rows$subject, order)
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
with_new_values <- function(column, name, new, subject, order) {
  values <- new$covariates[[name]]
  is_kept <- !name %in% new$grid & (values == column[new$positions]) %in% TRUE
  differs <- new$has_doses | !is.na(values) & !is_kept
  is_changed <- subject %in% subject[new$positions][differs]
  column[is_changed] <- NA
  column[new$positions[is_changed[new$positions]]] <- values[is_changed[new$positions]]
  filled <- carried(column, subject, order)
  replace(column, is_changed, filled[is_changed])
}
