# Time per call of a cheap likelihood, everything included, against optim() on the same function.

library(proflik)
source("bench/timing.R")
problems <- source(shared("problems", "derived.R"))$value

microseconds_per_call <- function(loglik, run, repeats) {
  calls <- 0
  run(function(p) {
    calls <<- calls + 1
    loglik(p)
  })
  time <- seconds(function() for (i in seq_len(repeats)) run(loglik), times = 5L)
  1e6 * time / (repeats * calls)
}

measure <- function(name) {
  problem <- problems[[name]]
  profile <- function(control) {
    function(f) profile_problem(replace(problem, "loglik", list(f)), control)
  }
  optimise <- function(f) suppressWarnings(optim(problem$start, f, control = list(fnscale = -1)))
  optim <- microseconds_per_call(problem$loglik, optimise, 200L)
  default <- microseconds_per_call(problem$loglik, profile(profile_control()), 20L)
  local <- microseconds_per_call(problem$loglik, profile(profile_control(1, 0)), 100L)
  data.frame(
    problem = name, optim, default, ratio = default / optim, local, local_ratio = local / optim
  )
}

cheap <- c("puromycin_ratio", "beetle_ld50", "theoph_cmax", "gev_rl100")
show_table("Microseconds per call", do.call(rbind, lapply(cheap, measure)))
