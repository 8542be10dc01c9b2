# One costly profile on several workers. They only make calls ahead of time, and hand them back, so
# the result does not depend on them. `share()` in src/rust/model/src/watch.rs has the scheme.

# The function that Rust calls for each stretch of jobs, or NULL if there are no workers to use.
# Workers would spend calls that a budget of them could not count.
dispatcher <- function(model, quantities, control, request) {
  workers <- if (is.finite(control$max_calls)) 0 else plan_workers()
  if (workers < 2) {
    return(NULL)
  }
  control <- worker_control(control)
  asked <- NULL
  function(stretch, calls) {
    if (workers == 0) {
      return(list())
    }
    if (is.null(asked)) asked <<- for_other_process(model, quantities, model$start)
    request$calls <- calls
    turns <- lapply(seq_len(workers), function(worker) list(worker, stretch, workers))
    replies <- future.apply::future_lapply(
      turns, calls_on_worker, asked, control, request, future.globals = FALSE, future.seed = NULL
    )
    failed <- Find(function(reply) inherits(reply, "error"), replies)
    if (is.null(failed)) {
      return(replies)
    }
    workers <<- 0
    warn("workers", "The workers are not used, since one failed: ", conditionMessage(failed))
    list()
  }
}

calls_on_worker <- function(turn, asked, control, request) {
  errors <- new_error_log()
  more <- list(turn = stats::setNames(turn, c("worker", "stretch", "workers")), errors = errors)
  tryCatch(error = identity, {
    asked <- verified(asked)
    run <- function(...) call_profiler(rs_profile, asked$model, asked$quantities, control, ...)
    logging_errors(errors, do.call(run, c(request, more)))$calls
  })
}
