# The calls into the profiler, which every kind of model shares.

# A band of more elements than this is drawn as a band, so its elements need no curves.
most_curves_in_band <- 12L

call_profiler <- function(entry, model, quantities, control, ...,
                          source = open_model(model, control)) {
  warn_once(call_rust(
    entry,
    source = source, names = model$parameters,
    quantities = lapply(unname(quantities), open_quantity, model),
    threads = control$threads, ..., progress = control$progress
  ))
}

# The tables of a result, for the traits numbered in `members`. `...` goes to Rust.
profile_tables <- function(model, quantities, reference, at, control,
                           members = seq_len(max(1L, length(model$traits))), ...) {
  request <- function(term, values) {
    in_long_band <- isTRUE(quantities[[term]]$band$size > most_curves_in_band)
    if (is.null(values) && in_long_band) values <- numeric()
    c(term_cutoffs(reference, names(quantities)[[term]]), list(at = values))
  }
  terms <- Map(request, seq_along(quantities), match_at(at, names(quantities)))
  effort <- search_effort(model, control)
  reply <- call_profiler(
    rs_profile, model, quantities, control,
    terms = terms, members = as.integer(members), points = control$points,
    starts = effort$starts, rechecks = effort$rechecks, scans = effort$scans,
    trace = control$trace, ...
  )
  read_tables(reply, model, names(quantities), members)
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
