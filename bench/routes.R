# The default route for genotypes against the faster of the exact and the iterative one, over a grid
# of sizes and models, on one thread. A route that is still running at the limit is stopped.

library(proflik)
source("bench/timing.R")
source("tests/testthat/helper-genotypes.R")

limit <- 20
backends <- c("auto", "dense", "iterative")
sizes <- data.frame(
  people = c(500L, 1000L, 1500L, 2500L, 4000L, 5000L),
  markers = c(2000L, 10000L, 1000L, 5000L, 600L, 3000L)
)

time_route <- function(backend, model, cohort) {
  control <- profile_control(backend = backend, threads = 1, max_seconds = limit, progress = FALSE)
  # Another matrix takes the place of the one that was formed last.
  pedigree_profile(cohort$records$y[1:20], K = as_genotypes(unname(cohort$counts[1:20, 1:50])))
  seconds(function() suppressWarnings(model(cohort, control)), 1L)
}

rows <- lapply(seq_len(nrow(sizes)), function(size) {
  cohort <- small_cohort(sizes$people[[size]], sizes$markers[[size]], missing = 0.005)
  cohort$records <- transform(cohort$records, batch = site, z = y / 2 + sin(seq_along(y)^2))
  times <- t(vapply(cohort_models, function(model) {
    vapply(backends, time_route, 0, model, cohort)
  }, numeric(length(backends))))
  data.frame(sizes[size, ], model = names(cohort_models), times, row.names = NULL)
})
table <- do.call(rbind, rows)
table$ratio <- table$auto / pmin(table$dense, table$iterative)
show_table("CPU seconds (ratio at most 1.5)", table)
