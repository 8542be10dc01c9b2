# Usage: Rscript bench/latent-sibships.R FIRST_SEED COUNT
# Sets for the genetic variance of binary and count traits in sibships, against exact integration.
library(proflik)
source("tests/testthat/helper-sibships.R")

numbers <- suppressWarnings(as.integer(commandArgs(TRUE)[1:2]))
if (anyNA(numbers)) stop("Give the first seed and the number of samples.")
reports <- do.call(rbind, lapply(seq(numbers[[1L]], length.out = numbers[[2L]]), function(seed) {
  report <- judge_sibships(generated_sibships(seed))
  if (report$verdict != "right") cat(seed, report$verdict, signif(report$error, 2L), "\n")
  report
}))
print(table(reports$verdict))
print(quantile(reports$error, c(0.5, 0.9, 0.99, 1), na.rm = TRUE), digits = 2L)
is_short <- mean(startsWith(reports$verdict, "right")) < 0.95
quit(status = as.integer(is_short || any(reports$verdict == "wrong in silence")))
