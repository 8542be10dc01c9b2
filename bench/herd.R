# Sparse speed: three intervals with curves on a simulated herd, in units of one CHOLMOD
# factorisation of its equations. The sizes may be given as arguments. At a million animals,
# CHOLMOD's ordering takes some minutes.

library(proflik)
source("bench/timing.R")
source(shared("problems", "herd.R"))

profile_herd <- function(herd, threads = 1) {
  control <- profile_control(threads = threads, memory = 6)
  pedigree_profile(y ~ year, herd$records, herd$pedigree, control = control)
}

sizes <- as.numeric(commandArgs(trailingOnly = TRUE))
if (length(sizes) == 0L) sizes <- c(1e5, 1e6)
set.seed(1)
herds <- lapply(sort(sizes), simulate_herd)
invisible(profile_herd(simulate_herd(1000)))

# Ours go first, so that the peak of memory is not CHOLMOD's.
ours <- do.call(rbind, lapply(herds, function(herd) {
  times <- if (nrow(herd$pedigree) > 2e5) 1L else 3L
  result <- NULL
  time <- seconds(function() result <<- profile_herd(herd), times)
  wall <- function(threads) seconds(function() profile_herd(herd, threads), times, "wall")
  data.frame(
    animals = nrow(herd$pedigree), seconds = time, factorisations = glance(result)$evaluations,
    peak_gib = peak_gib(), second_thread = wall(1) / wall(2)
  )
}))
ours$cholmod <- vapply(herds, cholmod_seconds, 0)
ours$ratio <- ours$seconds / ours$cholmod
show_table("One component (ratio at most 100 at 1e5 animals, and 40 at 1e6)", ours)

size <- max(sizes)
line <- function(size) {
  first <- rep(seq(-1L, by = 2L, length.out = size / 2), each = 2L)
  data.frame(id = seq_len(size), sire = pmax(first, 0L), dam = pmax(first + 1L, 0L))
}
shapes <- list(
  "10 generations" = simulate_herd(size)$pedigree,
  "30 generations" = simulate_herd(size, 30)$pedigree,
  "10 generations, half of all animals sires" = simulate_herd(size, 10, size / 20)$pedigree,
  "100,000 generations of sib mating" = line(2e5)
)
show_table("inbreeding(), checks included", data.frame(
  pedigree = names(shapes), animals = vapply(shapes, nrow, 0L),
  seconds = vapply(shapes, function(pedigree) seconds(function() inbreeding(pedigree), 1L), 0)
))
