# Work on the user's `future` plan, if one is set, and otherwise in this process.

plan_workers <- function() {
  planned <- isNamespaceLoaded("future") && !inherits(future::plan(), "uniprocess") &&
    requireNamespace("future.apply", quietly = TRUE)
  if (planned) min(future::nbrOfWorkers(), 256) else 0
}

# Workers show no progress, and share the threads among them.
worker_control <- function(control) {
  threads <- max(control$threads %/% max(plan_workers(), 1), 1)
  replace(control, c("progress", "threads"), list(FALSE, threads))
}

split_evenly <- function(values, parts) {
  unname(split(values, ceiling(seq_along(values) * parts / length(values))))
}

# A budget of time is a time of day, which means the same in Rust and in other processes.
deadline_of <- function(control) as.double(Sys.time()) + control$max_seconds

optional_bar <- function(wanted) progress_bar(delay = if (wanted) 2 else Inf)

# Like lapply(), with a progress bar if `stage` names it. `fn` must set any seeds itself.
map_on_plan <- function(jobs, fn, ..., stage = NULL) {
  bar <- optional_bar(!is.null(stage))
  on.exit(bar$close())
  workers <- plan_workers()
  results <- list()
  slice <- max(workers, 1)
  while (length(results) < length(jobs)) {
    bar$update(stage, length(results) / length(jobs))
    next_jobs <- jobs[seq(length(results) + 1L, min(length(results) + slice, length(jobs)))]
    began <- proc.time()[["elapsed"]]
    results <- c(results, if (workers == 0) {
      lapply(next_jobs, fn, ...)
    } else {
      future.apply::future_lapply(next_jobs, fn, ..., future.globals = FALSE, future.seed = NULL)
    })
    # A slice must outlast the cost of sending it, and yet let the bar move.
    if (proc.time()[["elapsed"]] - began < if (workers == 0) 0.1 else 3) slice <- 3 * slice
  }
  results
}

# profile_tables(), with the traits shared among the workers.
tables_in_chunks <- function(model, quantities, reference, at, control, earlier = list(),
                             on_stop = identity) {
  count <- length(model$traits)
  workers <- if (count > 1L) plan_workers() else 0
  if (workers == 0) {
    return(profile_tables(
      model, quantities, reference, at, control, earlier = earlier, on_stop = on_stop
    ))
  }
  chunks <- split_evenly(seq_len(count), workers * ceiling(count / (5000 * workers)))
  parts <- map_on_plan(
    chunks, tables_on_worker,
    asked = for_other_process(model, quantities, 1 / seq_along(model$parameters)),
    reference = reference, at = at, control = worker_control(control),
    deadline = deadline_of(control),
    stage = if (control$progress) "Traits"
  )
  do.call(Map, c(list(function(...) `rownames<-`(rbind(...), NULL)), parts))
}

tables_on_worker <- function(members, asked, control, ...) {
  asked <- verified(asked)
  profile_tables(asked$model, asked$quantities, ..., control = control, members = members)
}

# Another process does not see the workspace, so it gets copies, which verified() checks at `point`.
for_other_process <- function(model, quantities, point) {
  points <- matrix(point, 1L, dimnames = list(NULL, model$parameters))
  stored <- list(
    points = points, quantities = user_quantities_at(quantities, model, points, or_unknown),
    loglik = if (inherits(model, "function_model")) likelihood_of(model)$loglik(drop_row(points))
  )
  with_copies(list(model = model, quantities = quantities, stored = stored))
}
