# The run of a profile, from a model and its quantities to the result.

run_profile <- function(model, quantities, reference, at, control, call, earlier = list()) {
  asked <- list(
    format = result_format, call = call, model = model, quantities = quantities,
    reference = reference, at = at, control = control
  )
  tables <- keeping_unfinished(asked, function(on_stop) {
    tables_in_chunks(model, quantities, reference, at, control, earlier, on_stop)
  })
  report_failures(tables, model, names(quantities))
  report_doubts(tables, model)
  tables$approximation <- approximation_errors(model, tables, reference, at, control)
  new_result(asked, tables)
}
