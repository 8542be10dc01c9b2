# Usage: Rscript bench/latent-coverage.R [REPLICATES] [PATTERN]
# The bias of h2 and the coverage of its 95% sets, under the defaults, in the cells that match.
library(proflik)
source("bench/timing.R")
arguments <- commandArgs(TRUE)
replicates <- as.integer(c(arguments, 300L)[[1L]])

profile_h2 <- function(...) {
  pedigree_profile(..., quantity = "h2", control = profile_control(points = 0, threads = 1))
}
probit <- binomial("probit")

# Each of these gives a function that draws and profiles one sample, with the true h2 as `truth`.
binary <- function(h2, prevalence, herd_size = NULL, size = 2400L) {
  structure(truth = h2, function() {
    herd <- simulate_pedigree(size, list(genetic = h2, residual = 1 - h2))
    records <- herd$records
    if (!is.null(herd_size)) {
      records$herd <- factor(sample(rep_len(seq_len(size / herd_size), size)))
      records$y <- records$y + rnorm(size / herd_size, sd = 0.3)[records$herd]
    }
    records$sick <- records$y > qnorm(1 - prevalence)
    formula <- if (is.null(herd_size)) sick ~ 1 else sick ~ herd
    profile_h2(formula, records, herd$pedigree, family = probit)
  })
}

counts <- function(genetic, residual, mean = 3) {
  total <- genetic + residual
  structure(truth = genetic / (total + log1p(1 / mean)), function() {
    herd <- simulate_pedigree(800L, list(genetic = genetic, residual = residual))
    herd$records$count <- rpois(800L, mean * exp(herd$records$y - total / 2))
    profile_h2(count ~ 1, herd$records, herd$pedigree, family = poisson())
  })
}

# Half of the people are cases. Each sample has new effects, in one population's genotypes.
case_control <- function(prevalence, h2 = 0.5, people = 800L, markers = 200L) {
  frequencies <- runif(markers, 0.1, 0.5)
  size <- 0.8 * people / prevalence
  calls <- matrix(rbinom(size * markers, 2L, frequencies), markers)
  standard <- (calls - 2 * frequencies) / sqrt(2 * frequencies * (1 - frequencies))
  structure(truth = h2, function() {
    effects <- rnorm(markers)
    sex <- rbinom(size, 1L, 0.5)
    liability <- drop(effects %*% standard) * sqrt(h2 / sum(effects^2)) +
      rnorm(size, 0.4 * sex, sqrt(1 - h2))
    sick <- liability > quantile(liability, 1 - prevalence)
    id <- c(sample(which(sick), people / 2), sample(which(!sick), people / 2))
    genotypes <- as_genotypes(`rownames<-`(t(calls[, id]), id))
    records <- data.frame(id, sex = sex[id], sick = sick[id])
    profile_h2(sick ~ sex, records, K = genotypes, prevalence = prevalence)
  })
}

cells <- alist(
  `5% affected` = binary(0.3, 0.05), `30% affected` = binary(0.6, 0.3),
  `herds of 10` = binary(0.3, 0.4, 10L, 1200L), `herds of 4` = binary(0.3, 0.4, 4L, 1200L),
  `overdispersed counts` = counts(0.3, 0.4),
  `case-control, 1%` = case_control(0.01), `case-control, 10%` = case_control(0.1)
)
cells <- cells[grep(c(arguments[-1L], "")[[1L]], names(cells))]
for (name in names(cells)) {
  set.seed(nchar(name))
  draw <- eval(cells[[name]])
  sets <- replicate(replicates, {
    x <- draw()
    checks <- profile_checks(x)
    flagged <- !all(checks$ok[checks$check == "approximation"])
    c(tidy(x)$estimate[[1L]], range(confint(x)), flagged)
  })
  h2 <- attr(draw, "truth")
  show_table(name, data.frame(
    h2, bias = mean(sets[1L, ]) - h2, error = sd(sets[1L, ]) / sqrt(replicates),
    covered = mean(sets[2L, ] <= h2 & h2 <= sets[3L, ]), flagged = mean(sets[4L, ])
  ))
}
