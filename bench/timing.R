# Shared by the benchmarks, which run from the top of the checkout.

shared <- function(...) file.path(Sys.getenv("PROFLIK_SHARED", "../shared"), ...)

# The least time of several runs. CPU time suits one thread, since other load barely moves it.
seconds <- function(run, times = 3L, clock = c("cpu", "wall")) {
  fields <- switch(match.arg(clock),
    cpu = c("user.self", "sys.self", "user.child", "sys.child"), wall = "elapsed"
  )
  min(replicate(times, sum(system.time(run())[fields])))
}

peak_gib <- function() {
  status <- if (file.exists("/proc/self/status")) readLines("/proc/self/status")
  c(as.numeric(gsub("\\D", "", grep("^VmHWM", status, value = TRUE))), NA)[[1L]] / 2^20
}

show_table <- function(title, table) {
  cat("\n", title, "\n", sep = "")
  print(table, digits = 3, row.names = FALSE)
}

# One of the shared derived-quantity problems.
profile_problem <- function(problem, control) {
  given <- problem[c("quantity", "start", "lower", "upper", "level")]
  do.call("profile_lik", c(list(problem$loglik, control = control), given))
}
