# The run of a profile, from a model and its quantities to the result.

run_profile <- function(model, quantities, reference, at, control, call, earlier = list()) {
  asked <- list(
    format = result_format, call = call, model = model, quantities = quantities,
    reference = reference, at = at, control = control
  )
  # The check of an approximation needs the ends' parameters, which the least curve has.
  needs_curve <- is_approximate(model) && control$points == 0 && is.null(at)
  if (needs_curve) control$points <- 1
  run <- function(model, control, earlier, kept = identity) {
    tables <- keeping_unfinished(asked, function(on_stop) {
      stopped <- function(tables) on_stop(kept(tables))
      tables_in_chunks(model, quantities, reference, at, control, earlier, stopped)
    })
    report_failures(tables, model, names(quantities))
    kept(tables)
  }
  if (chooses_rule(model)) {
    found <- profile_by_rule(asked, run, control, sum(earlier$spent))
    asked$model$nodes <- found$nodes
    tables <- found$tables
  } else {
    tables <- run(model, control, earlier)
    ends <- ends_of_curves(model, tables, reference, at)
    tables$approximation <- approximation_errors(model, ends, control)
  }
  report_doubts(tables, model)
  if (needs_curve) tables$curve <- tables$curve[0L, ]
  new_result(asked, tables)
}
