# Reading and checking input should take time in proportion to its size.

library(proflik)
source("bench/timing.R")
source(shared("problems", "herd.R"))

checked <- function(object, data, pedigree, matrix) {
  input <- proflik:::mixed_input(object, data, list(pedigree = pedigree, K = matrix, id = "id"))
  proflik:::mixed_model(input, "REML")
}

times_at <- function(size) {
  set.seed(1)
  herd <- simulate_herd(size) # nolint: object_usage_linter.
  herd$records$season <- factor(sample(size / 50, nrow(herd$records), replace = TRUE))
  path <- tempfile(fileext = ".csv")
  on.exit(unlink(path))
  tags <- function(id) ifelse(is.na(id), "0", sprintf("NL%09d", id))
  data.table::fwrite(lapply(herd$pedigree[sample(size), ], tags), path)
  chain <- data.frame(id = size:1, sire = size:1 - 1L, dam = 0L)
  c(
    "fread() alone, as a baseline" = seconds(function() data.table::fread(path, nThread = 1)),
    "read and check a shuffled file" = seconds(
      function() proflik:::as_pedigree(read_pedigree(path))
    ),
    "check one chain of generations" = seconds(function() proflik:::as_pedigree(chain)),
    "build a model" = seconds(function() checked(y ~ year, herd$records, herd$pedigree, NULL)),
    "the same, with n / 50 fixed levels" = seconds(function() {
      checked(y ~ year + season, herd$records, herd$pedigree, NULL)
    })
  )
}

small <- times_at(1e5)
large <- times_at(1e6)
show_table(
  "CPU seconds for a pedigree of n rows",
  data.frame(job = names(small), n_1e5 = small, n_1e6 = large, ratio = large / small)
)

related <- function(size) `dimnames<-`(0.5 + diag(0.5, size), list(1:size, 1:size))
wide <- related(4000)
narrow <- related(599)
traits <- matrix(rnorm(599 * 1e4), 599, dimnames = list(1:599, NULL))
show_table("CPU seconds to build a model from matrices", data.frame(
  job = c("dense K, n = 4,000", "10,000 traits, n = 599"),
  seconds = c(
    seconds(function() checked(wide[, 1] + rnorm(4000), NULL, NULL, wide)),
    seconds(function() checked(traits, NULL, NULL, narrow))
  )
))
