# Usage: Rscript bench/generated-mixed.R FIRST_SEED COUNT [PATTERN] [structures]
# Profiles generated mixed models, and has a plain search judge each maximum and end. With a
# pattern, seeds of other kinds are passed over, so a seed always means the same model. The last
# word picks the models with covariance structures and fields.
library(proflik)
source("tests/testthat/helper-generated-models.R")
source("tests/testthat/helper-generated-structures.R")
source("tests/testthat/helper-generated-oracle.R")

has_structures <- "structures" %in% commandArgs(TRUE)
shares <- if (has_structures) structure_shares else generated_shares
generate <- if (has_structures) generated_structure else generated_model
arguments <- commandArgs(TRUE)[commandArgs(TRUE) != "structures"]
numbers <- suppressWarnings(as.integer(arguments[1:2]))
if (anyNA(numbers) || numbers[[2L]] < 1L) stop("Give the first seed and the number of models.")
kinds <- grep(c(arguments[-(1:2)], "")[[1L]], names(shares), value = TRUE)
if (length(kinds) == 0L) stop("The kinds are ", toString(names(shares)), ".")
seeds <- seq(numbers[[1L]], length.out = numbers[[2L]] * sum(shares))
seeds <- head(seeds[generated_kind(seeds, shares) %in% kinds], numbers[[2L]])

# One error must not cost a long run its table. It counts as not right.
not_judged <- function(error) {
  data.frame(verdict = "not judged", details = conditionMessage(error), package = NA)
}
reports <- NULL
for (seed in seeds) {
  kind <- generated_kind(seed, shares)
  time <- system.time(gcFirst = FALSE, {
    report <- tryCatch(judge_generated(generate(seed)), error = not_judged)
  })
  if (!startsWith(report$verdict, "right")) {
    cat(sprintf("%d %s, %s. %s\n", seed, kind, report$verdict, gsub("\n", " ", report$details)))
  }
  reports <- rbind(reports, cbind(report, kind, total = sum(time[1:2])))
}

reports$verdict <- factor(reports$verdict, union(generated_verdicts, reports$verdict))
summarise <- function(reports) {
  seconds <- colMeans(reports[c("package", "total")], na.rm = TRUE)
  c(table(reports$verdict), setNames(round(seconds, 2L), c("package, s", "with search, s")))
}
options(width = 140L)
print(t(sapply(c(split(reports, reports$kind), list(all = reports)), summarise)))
count <- nrow(reports)
share <- mean(grepl("^right", reports$verdict))
silent <- sum(reports$verdict == "wrong in silence")
cat(sprintf("Of %d, %.1f%% are right and %d wrong in silence.\n", count, 100 * share, silent))
quit(status = as.integer(silent > 0L || share < 0.99))
