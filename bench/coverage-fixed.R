# Coverage of a fixed effect's 95% set, beside the Wald interval and Satterthwaite's F test.

library(proflik)
source("bench/timing.R")

quick <- profile_control(points = 0, starts = 1)
draws <- 2000

# `draw()` gives records in which `x` has no effect.
coverage <- function(study, draw, formula, ...) {
  holds <- sapply(seq_len(draws), function(index) {
    records <- draw()
    fits <- lapply(c(REML = "REML", ML = "ML"), function(method) {
      pedigree_profile(formula, records, ..., quantity = "x", method = method, control = quick)
    })
    found <- tidy(fits$REML)
    c(
      vapply(fits, function(fit) prod(confint(fit)) <= 0, NA),
      Wald = abs(found$estimate) <= qnorm(0.975) * found$std.error,
      `F` = anova(fits$REML)[["Pr(>F)"]] >= 0.05
    )
  })
  data.frame(study, as.list(100 * rowMeans(holds)))
}

set.seed(1)
herd <- simulate_pedigree(200)
root <- chol(0.4 * relationship_matrix(herd$pedigree) + diag(0.6, 200))
animals <- function() transform(herd$records, x = generation, y = drop(rnorm(200) %*% root))

treated_pens <- function(count) {
  pen <- gl(count, 6)
  function() data.frame(pen, x = as.integer(pen) %% 2L, y = rnorm(count)[pen] + rnorm(6 * count))
}

show_table(paste("Percent of", draws, "data sets"), rbind(
  coverage("trend over generations, 200 animals", animals, y ~ x, herd$pedigree),
  coverage("treatment of 30 pens", treated_pens(30), y ~ x + (1 | pen)),
  coverage("treatment of 8 pens", treated_pens(8), y ~ x + (1 | pen))
))
