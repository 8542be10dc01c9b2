# Bands against one point, and two workers against none, on a dose by mouth.

library(proflik)
source("bench/timing.R")
for (helper in c("profiles", "calls")) source(paste0("tests/testthat/helper-", helper, ".R"))

band <- function(size, setting) {
  times <- seq(12, 0.5, length.out = size)
  control <- if (setting == "local") ends_only else profile_control(points = 0)
  curve <- function(p) oral_curve(p, times)
  run <- function() profile_formula(oral_problem(), control, quantity = curve)
  x <- run()
  data.frame(
    setting, size, calls = sum(glance(x)[c("evaluations", "quantity.evaluations")]),
    seconds = seconds(run), megabytes = length(serialize(x, NULL)) / 1e6
  )
}
sizes <- c(1L, 50L, 300L, 3000L)
show_table("Bands", do.call(rbind, Map(band, sizes, rep(c("local", "defaults"), each = 4L))))

costly <- function(fn) {
  force(fn)
  function(...) {
    Sys.sleep(0.01)
    fn(...)
  }
}
plain <- replace(oral_problem(), "loglik", list(costly(oral_problem()$loglik)))
jobs <- list(
  `formula, one quantity` = function() profile_formula(oral_problem(), wrap = costly),
  `formula, every parameter` = function() {
    profile_formula(oral_problem(), wrap = costly, quantity = NULL)
  },
  `function, one quantity` = function() profile_problem(plain)
)
clock <- function() vapply(jobs, seconds, 0, times = 1L, clock = "wall")
alone <- clock()
future::plan("multisession", workers = 2L)
invisible(future.apply::future_lapply(1:2, function(worker) loadNamespace("proflik")))
together <- clock()
gains <- data.frame(job = names(jobs), alone, together, gain = alone / together)
show_table("Workers, at 10 ms a call", gains)
