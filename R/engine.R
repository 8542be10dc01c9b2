# The calls into the profiler, which every kind of model shares.

call_profiler <- function(entry, model, quantities, control, ...,
                          source = open_model(model, control),
                          opened = open_quantities(quantities, model, control)) {
  warn_once(call_rust(
    entry,
    source = source, names = model$parameters, threads = control$threads,
    quantities = opened, ..., progress = control$progress
  ))
}

# Of a budget, this many calls are kept for setting a model up and for its stored values.
reserved_calls <- 8

# The tables of a result, for the traits numbered in `members`. `earlier` is from earlier_work().
# If the work ends in an error or an interrupt, `on_stop` is given the tables so far. `...` goes to
# Rust.
profile_tables <- function(model, quantities, reference, at, control,
                           members = seq_len(max(1L, length(model$traits))), ...,
                           earlier = list(), on_stop = identity, deadline = deadline_of(control),
                           source = warn_once(open_model(model, control))) {
  effort <- utils::modifyList(search_effort(model, control), as.list(earlier$effort))
  request <- c(effort, list(
    terms = term_requests(quantities, reference, at), members = as.integer(members),
    points = control$points, trace = control$trace, known = earlier$known,
    max_calls = sum(earlier$spent, max(control$max_calls - reserved_calls, 1)),
    deadline = deadline
  ))
  errors <- new_error_log()
  opened <- open_quantities(quantities, model, control)
  read <- function(reply) {
    tables <- read_tables(reply$tables, model, names(quantities), members)
    tables$fits$obstacle <- rep(c(source[["obstacle"]], "")[[1L]], nrow(tables$fits))
    if (inherits(model, "function_model")) {
      tables$search <- read_search(reply$tables, model)
      is_stopped <- length(reply$calls) > 0L
      tables$resume <- if (is_stopped) list(calls = reply$calls, known = earlier$known)
    }
    with_errors(tables, errors)
  }
  run <- function(...) {
    call_profiler(rs_profile, model, quantities, control, ..., source = source, opened = opened)
  }
  more <- list(
    calls = earlier$calls, errors = errors, on_jump = function(reply) on_stop(read(reply)),
    dispatch = if (!is.null(source[["obstacle"]])) dispatcher(model, quantities, control, request)
  )
  tables <- read(logging_errors(errors, do.call(run, c(request, more, list(...)))))
  if (is_blocked(tables, errors, names(quantities))) {
    on_stop(tables)
    stop(errors$last)
  }
  tables
}

# The `parameters` in some `rows` of a result's table, with the `fit` of each, as Rust takes them.
points_by_fit <- function(table, fits, rows = TRUE) {
  rows <- rows & table$fit %in% fits
  list(fit = as.integer(table$fit[rows]), parameters = c(t(table$parameters[rows, , drop = FALSE])))
}

term_requests <- function(quantities, reference, at) {
  request <- function(term, values, is_long, follows) {
    if (is.null(values) && is_long) values <- numeric()
    c(term_cutoffs(reference, term), list(at = values, follows = follows))
  }
  terms <- names(quantities)
  unname(Map(
    request, terms, match_at(at, terms), in_long_band(quantities), follows_neighbour(quantities)
  ))
}

search_effort <- function(model, control) {
  starts <- if (is.null(control$starts)) model$search$starts else control$starts
  rechecks <- if (starts > 1L) model$search$rechecks else 0L
  list(starts = starts, rechecks = rechecks, scans = rechecks > 1L)
}

match_at <- function(at, terms) {
  if (is.list(at) && (is.null(names(at)) || !all(names(at) %in% terms))) {
    abort(
      "argument", "A list in `at` must be named by term. The terms are ", listing(terms, 12L), "."
    )
  }
  lapply(terms, function(term) {
    values <- if (is.list(at)) at[[term]] else at
    if (!is.null(values)) sort(unique(check_values(values, "at")))
  })
}
