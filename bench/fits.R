# The shared regression and ODE problems: accuracy, and calls of the predictions against a
# Levenberg-Marquardt profile made by hand. Name problems as arguments to run only those.

library(proflik)
source("bench/timing.R")
for (helper in c("profiles", "calls")) source(paste0("tests/testthat/helper-", helper, ".R"))
shared_path <- shared

problems <- regression_problems()
if (length(commandArgs(TRUE)) > 0L) problems <- problems[commandArgs(TRUE)]
answers <- read.csv(shared("problems", "fits.csv"))
counter <- call_counter()

measure <- function(problem, name, form, control) {
  problem$loglik <- counter$wrap(problem$loglik)
  run <- function() {
    if (form == "formula") {
      return(profile_formula(problem, control, counter$wrap))
    }
    profile_problem(problem, control)
  }
  time <- system.time(calls <- counter$of(x <- suppressWarnings(run())))[["user.self"]]
  errors <- vapply(ends_of(x), function(end) min(abs(end / problem$ends - 1)), 0)
  second <- counter$of(suppressWarnings(update(x, level = 0.9)))
  data.frame(
    name, all_pieces = length(errors) == length(problem$ends), error = max(errors), calls,
    against_lm = calls / answers$lm_calls[match(name, answers$problem)],
    second_level = second / calls, seconds = time
  )
}

# The share of a formula's calls that each part of the default search takes.
shares <- function(problem) {
  steps <- profile_trace(suppressWarnings(profile_formula(problem, profile_control(trace = TRUE))))
  calls <- tapply(diff(c(0, steps$evaluations)), steps$phase, sum)
  data.frame(phase = names(calls), share = c(calls) / sum(calls))
}
parts <- do.call(rbind, lapply(problems, shares))
parts <- aggregate(share ~ phase, parts, function(share) sum(share) / length(problems))
show_table("Mean share of the calls", parts[order(-parts$share), ])

for (form in c("formula", "function")) {
  for (setting in c("local", "defaults")) {
    control <- if (setting == "local") ends_only else profile_control()
    table <- do.call(rbind, Map(measure, problems, names(problems), form, list(control)))
    show_table(paste0("As a ", form, ", ", setting), table)
    cat("Geometric mean against lm_calls:", exp(mean(log(table$against_lm), na.rm = TRUE)), "\n")
  }
}
