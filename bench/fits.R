# The shared regression and ODE problems, as plain log-likelihoods: accuracy, calls and time.

library(proflik)
source("bench/timing.R")
source("tests/testthat/helper-profiles.R")
shared_path <- shared

measure <- function(problem, name) {
  time <- system.time(x <- suppressWarnings(profile_problem(problem)))[["user.self"]]
  ends <- ends_of(x)
  error <- if (length(ends) == length(problem$ends)) max(abs(ends / problem$ends - 1)) else NA
  data.frame(name, error, calls = glance(x)$evaluations, seconds = time)
}
problems <- regression_problems()
show_table("At the defaults", do.call(rbind, Map(measure, problems, names(problems))))
