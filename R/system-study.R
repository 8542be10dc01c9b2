# The table of a model with differential equations, in NONMEM's layout. A `study` has the `columns`
# that formulas see, and as `rows` a table of what each row does:
#
# subject, occasion   numbers; an occasion begins where a reset sets the clock back
# time, amt, rate, dur, ii, addl, ss, evid, mdv   as given, or 0
# state               the name of the one that a dose enters
# action              one of `record_actions`

# In the order that src/rust/src/rows/system.rs has.
record_actions <- c("observe", "observe_first", "dose", "reset", "watch")

dosing_columns <- c("amt", "rate", "dur", "ii", "addl", "ss", "evid", "mdv")

# Each costs a restart of the solver in every call of the likelihood.
most_additional_doses <- 1e5

column_named <- function(columns, name) {
  found <- which(tolower(names(columns)) == name)
  if (length(found) > 1L && !name %in% names(columns)) {
    abort(
      "data",
      "The columns ",
      listing(names(columns)[found], quote = "`"),
      " could each be `",
      name,
      "`."
    )
  }
  if (length(found) > 0L) columns[[if (name %in% names(columns)) name else found]]
}

refuse_study_rows <- function(wrong, ..., table = "data") {
  rows <- which(wrong)
  if (length(rows) > 0L) {
    abort("data", "In row ", listing(rows, quote = ""), " of `", table, "`, ", ..., ".")
  }
}

# NONMEM's files have a dot for an empty cell.
column_of_numbers <- function(values, name, table) {
  if (is_text(values)) {
    text <- trimws(as.character(values))
    values <- suppressWarnings(as.double(text))
    refuse_study_rows(
      is.na(values) & !text %in% c(NA, ".", "", "NA"),
      "`",
      name,
      "` is not a number",
      table = table
    )
  }
  if (!is.numeric(values) && !is.logical(values)) {
    abort(
      "data",
      "`",
      name,
      "` must be plain numbers, in the model's units, not ",
      describe_value(values),
      "."
    )
  }
  as.double(values)
}

# A dot or a blank is missing, and has made text of a column that may hold numbers.
without_dots <- function(values) {
  if (!is_text(values) || !is.null(dim(values))) {
    return(values)
  }
  text <- trimws(as.character(values))
  is_empty <- text %in% c(".", "")
  if (!any(is_empty)) {
    return(values)
  }
  numbers <- suppressWarnings(as.double(text))
  if (all(!is.na(numbers) | is_empty | text %in% c(NA, "NA"))) {
    return(numbers)
  }
  values[is_empty] <- NA
  if (is.factor(values)) factor(values, setdiff(levels(values), c(".", ""))) else values
}

read_study <- function(data, model, table = "data") {
  columns <- if (!has_table_for_each(data, list(y ~ 1))) as_columns(data)
  time <- column_named(columns, "time")
  if (length(time) == 0L) {
    abort(
      "data",
      "Differential equations need `",
      table,
      "` to be one table, with a column `time`."
    )
  }
  columns$time <- column_of_numbers(time, "time", table)
  dotted <- setdiff(names(columns), model$random$id)
  columns[dotted] <- lapply(columns[dotted], without_dots)
  for (name in intersect(model$system$compared, names(Filter(is.character, columns)))) {
    columns[[name]] <- column_of_numbers(columns[[name]], name, table)
  }
  rows <- dosing_rows(columns, names(model$system$rates), table)
  columns <- with_effect_columns(list(columns), model)[[1L]]
  check_effects_span_subjects(columns$.subject, rows$subject, model)
  if (!any(rows$action == "dose")) {
    check_no_stray_doses(columns, model)
  }
  if (table == "data") columns <- c(columns, workspace_columns(model, columns))
  covariates <- covariates_of(model, columns)
  columns[covariates] <- lapply(columns[covariates], carried, rows$subject, order(rows$subject))
  for (name in covariates_in_equations(model, columns)) {
    check_covariate_given(columns[[name]], name, table)
  }
  list(columns = columns, rows = rows)
}

# A vector of the workspace with a value for each row is a covariate, which new rows must extend.
workspace_columns <- function(model, columns) {
  taken <- c(names(columns), parameter_symbols(model), defined_names(model$system))
  names <- setdiff(model$system$variables, taken)
  names <- names[!tolower(names) %in% c(dosing_columns, "id", "cmt", "time")]
  workspace_vectors(names, length(columns$time), environment(model$user$system))
}

check_covariate_given <- function(values, name, table) {
  problem <- paste0("`", name, "` is missing, as in all of that subject's rows")
  refuse_study_rows(is.na(values), problem, table = table)
}

covariates_in_equations <- function(model, columns) {
  intersect(covariates_of(model, columns), variables_of(equation_codes(model$system)))
}

# A dosing column as numbers, which are missing if there is no such column.
given_numbers <- function(columns, name, table = "data") {
  values <- column_named(columns, name)
  if (is.null(values)) NA_real_ else column_of_numbers(values, name, table)
}

# The columns that the right sides of the formulas read.
covariates_of <- function(model, columns) {
  names <- setdiff(intersect(model$system$variables, names(columns)), defined_names(model$system))
  Filter(
    function(name) is.null(dim(columns[[name]])) && length(columns[[name]]) == length(columns$time),
    names
  )
}

check_no_stray_doses <- function(columns, model) {
  stray <- grep("^(dose|amount)s?([._].*)?$", names(columns), ignore.case = TRUE, value = TRUE)
  stray <- setdiff(stray, all.vars(body(model$user$system)))
  if (
    length(stray) > 0L &&
      length(model$system$initial) == 0L &&
      is.null(column_named(columns, "amt"))
  ) {
    abort(
      "data",
      "No equation uses the column `",
      stray[[1L]],
      "`. If it holds the doses, name it `amt`."
    )
  }
}

# Each missing value is the last one before it in `order`, or else its subject's first.
carried <- function(values, subject, order) {
  for (rows in list(order, rev(order))[rep(anyNA(values), 2L)]) {
    is_kept <- !is.na(values[rows]) | !duplicated(subject[rows])
    values[rows] <- values[rows[cummax(seq_along(rows) * is_kept)]]
  }
  values
}

dosing_rows <- function(columns, states, table) {
  refuse <- function(wrong, ...) refuse_study_rows(wrong, ..., table = table)
  time <- columns$time
  rows <- lapply(stats::setNames(nm = dosing_columns), function(name) {
    values <- column_named(columns, name)
    values <- if (is.null(values)) 0 * seq_along(time) else column_of_numbers(values, name, table)
    refuse(values < 0 | is.infinite(values), "`", name, "` is negative or infinite")
    replace(values, is.na(values), 0)
  })
  id <- column_named(columns, "id")
  refuse(is.na(time) | time == -Inf, "`time` is missing")
  refuse(is.na(without_dots(id)), "`id` is missing")
  refuse(
    rows$evid %in% c(1, 4) & rows$ss == 0 & is.na(given_numbers(columns, "amt", table)),
    "`evid` marks a dose, but no column `amt` gives its amount"
  )
  is_dose <- rows$amt > 0 | rows$ss > 0
  check_doses(rows, is_dose, time, !is.null(column_named(columns, "evid")), refuse)
  rows$subject <- if (is.null(id)) rep(1L, length(time)) else match(id, unique(id))
  order <- order(rows$subject)
  goes_back <- logical(length(time))
  goes_back[order] <- duplicated(rows$subject[order]) &
    time[order] < c(-Inf, time[order])[seq_along(time)]
  refuse(
    goes_back & rows$evid < 3,
    "`time` is before that of the subject's row above. Sort the rows by time"
  )
  rows$occasion[order] <- cumsum(goes_back[order])
  c(
    rows,
    list(
      time = time,
      state = dosed_states(column_named(columns, "cmt"), is_dose, states, refuse),
      action = ifelse(is_dose, "dose", "observe")
    )
  )
}

check_doses <- function(rows, is_dose, time, has_evid, refuse) {
  refuse(!rows$evid %in% 0:4, "`evid` is not one of 0 to 4")
  refuse(has_evid & is_dose & !rows$evid %in% c(1, 4), "a dose has an `evid` other than 1 or 4")
  refuse(!rows$ss %in% 0:1, "`ss` is neither 0 nor 1")
  refuse(!rows$mdv %in% 0:1, "`mdv` is neither 0 nor 1")
  refuse(is_dose & time == Inf, "a dose has no finite `time`")
  refuse(
    rows$addl != round(rows$addl) | rows$addl > most_additional_doses,
    "`addl` is not a count up to ",
    format_count(most_additional_doses)
  )
  refuse(
    rows$amt > 0 & rows$ii == 0 & (rows$addl > 0 | rows$ss > 0),
    "a dose with `addl` or `ss` has no interval `ii`"
  )
  disagree <- abs(rows$rate * rows$dur - rows$amt) > 1e-3 * rows$amt
  refuse(is_dose & rows$rate > 0 & rows$dur > 0 & disagree, "`rate` times `dur` is not `amt`")
}

dosed_states <- function(cmt, is_dose, states, refuse) {
  given <- trimws(as.character(c(as.vector(cmt), rep(NA, length(is_dose)))[seq_along(is_dose)]))
  given[!is_dose | given %in% c(NA, ".", "", "0")] <- "1"
  state <- ifelse(given %in% states, given, states[match(given, seq_along(states))])
  refuse(
    is.na(state),
    "the dose enters ",
    listing(unique(given[is.na(state)]), quote = "`"),
    ", but ",
    states_listed(states)
  )
  state
}

# A dose's row often has 0 for its response. Any other value there is an observation only if `mdv`
# says so.
on_observed_rows <- function(y, scope, output) {
  rows <- scope$.rows
  if (NROW(y) != length(rows$time)) {
    abort(
      "data",
      "`",
      output$label,
      "` must have a value for each of the ",
      length(rows$time),
      " rows."
    )
  }
  recorded <- row_variables(variables_in(output$response), NROW(y), scope)
  is_zero <- Reduce(`|`, lapply(mget(recorded, scope, inherits = TRUE), `%in%`, 0), FALSE)
  is_dose <- rows$action == "dose"
  is_left_out <- rows$mdv == 1 | rows$evid > 0 | is_dose & is_zero
  is_unmarked <- is_dose & is.na(given_numbers(as.list(scope), "mdv"))
  refuse_study_rows(
    is_unmarked & !is_left_out & stats::complete.cases(y),
    "a dose also has a value of `",
    output$label,
    "`. Give an observation its own row, or mark those that are none by `mdv = 1`"
  )
  is_left_out <- is_left_out | is_unmarked
  replace(y, rep_len(is_left_out, length(y)), NA)
}

# The rows in the order in which they happen, as Rust takes them. A reset is a record of its own.
records_of <- function(rows, states) {
  order <- record_order(rows)
  order <- rep(order, 1L + (rows$evid[order] >= 3))
  records <- lapply(rows, `[`, order)
  is_idle <- !records$state %in% states
  records$action[is_idle & records$action == "dose" & records$ss == 0] <- "observe"
  records$action[duplicated(order, fromLast = TRUE)] <- "reset"
  for (name in c("amt", "rate", "dur")) {
    records[[name]][is_idle] <- 0
  }
  records$state <- match(records$state, states, 1L)
  records$action <- match(records$action, record_actions)
  c(records, list(row = order))
}

has_changing_covariates <- function(study, model, codes) {
  first <- match(study$rows$subject, study$rows$subject)
  read <- study$columns[setdiff(
    intersect(variables_of(codes), names(study$columns)),
    defined_names(model$system)
  )]
  outside <- setdiff(
    variables_of(codes),
    c(names(study$columns), defined_names(model$system), model$parameters)
  )
  read <- c(
    read,
    mget(outside, environment(model$user$system), ifnotfound = list(NULL), inherits = TRUE)
  )
  changes <- function(values) {
    !is.function(values) &&
      !identical(unname(on_rows(values, first, length(first))), unname(values))
  }
  any(study$rows$time < 0) ||
    any(vapply(read, function(values) is.list(values) || changes(values), NA))
}

record_order <- function(rows) {
  order(rows$subject, rows$occasion, rows$time, rows$action != "observe_first")
}
