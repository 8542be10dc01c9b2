# The default call on latent models of several variances, against its nearest Gaussian or Laplace
# fit, on one thread. With the argument "cohort", also a case-control sample of 20,000 people.
library(proflik)
source("bench/timing.R")
one_thread <- profile_control(threads = 1)
probit <- binomial("probit")
row <- function(job, ours, other, times = 3L) {
  taken <- c(seconds(ours, min(times, 2L)), seconds(other, times))
  data.frame(job, ours = taken[[1L]], other = taken[[2L]], ratio = taken[[1L]] / taken[[2L]])
}

birds <- read.csv(shared("data", "gryphon", "phenotypes.csv"))
birds <- na.omit(birds[c("animal", "mother", "byear", "sex", "bwt", "tarsus")])
birds <- transform(birds, id = animal, heavy = bwt > quantile(bwt, 0.7), sex = factor(sex))
ancestry <- read.csv(shared("data", "gryphon", "pedigree.csv"))
of_birds <- function(fit, formula, ...) {
  function() fit(formula, birds, ancestry, ..., control = one_thread)
}

twins <- read.csv(Sys.glob(shared("data", "trials", "twin*")))
of_twins <- function(formula, ...) {
  pairs <- twins[c("id", "pair", "zygosity")]
  function() pedigree_correlation(formula, twins, pairs, ..., control = one_thread)
}

# A binary trait of 47 species at 38 sites.
set.seed(1)
depth <- as.matrix(cophenetic(hclust(dist(runif(47L)), "average")))
tree <- `dimnames<-`(1 - depth / max(depth), rep(list(paste0("s", 1:47)), 2L))
plots <- expand.grid(sp = rownames(tree), site = 1:38)
by_species <- 0.5 * drop(rnorm(47L) %*% chol(tree)) + rnorm(47L, sd = 1.4)
plots$present <- rbinom(
  nrow(plots), 1L, plogis(by_species[plots$sp] + rnorm(38L, sd = 0.2)[plots$site] - 2)
)

both <- list(gaussian(), probit)
speeds <- rbind(
  row(
    "three variances, gryphons",
    of_birds(pedigree_profile, heavy ~ sex + (1 | mother) + (1 | byear), family = probit),
    of_birds(pedigree_profile, bwt ~ sex + (1 | mother) + (1 | byear))
  ),
  row("phylogeny, against glmer without it", function() {
    pedigree_profile(
      present ~ (1 | sp) + (1 | site) + (1 | phy(sp)), plots, K = list(phy = tree), id = "sp",
      family = binomial, control = one_thread
    )
  }, function() suppressMessages(lme4::glmer(present ~ (1 | sp) + (1 | site), plots, binomial))),
  row(
    "Gaussian with binary, twins", of_twins(cbind(height, overweight) ~ 1, family = both),
    of_twins(cbind(height, weight) ~ 1)
  ),
  row(
    "Gaussian with binary, gryphons",
    of_birds(pedigree_correlation, cbind(tarsus, heavy) ~ sex, family = both),
    of_birds(pedigree_correlation, cbind(tarsus, bwt) ~ sex)
  )
)

if ("cohort" %in% commandArgs(TRUE)) {
  problems <- new.env()
  source(shared("problems", "cohort.R"), problems)
  prefix <- tempfile()
  people <- problems$simulate_cohort(prefix, 2e4, 2e4)
  people$sick <- people$y > median(people$y)
  of_people <- function(formula, ...) {
    function() {
      pedigree_profile(formula, people, K = read_genotypes(prefix), ..., control = one_thread)
    }
  }
  speeds <- rbind(speeds, row(
    "case-control, 20,000 by 20,000", of_people(sick ~ age, prevalence = 0.1),
    of_people(y ~ age), 1L
  ))
}
show_table("CPU seconds", speeds)
