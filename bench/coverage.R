# Coverage and mean width of Wald, chi-square and calibrated 95% sets.
# Run as: OPENBLAS_NUM_THREADS=1 Rscript bench/coverage.R [exact] [genetic] [bod]
# With no argument it runs all three studies and redraws docs/coverage.png.

library(proflik)
source("bench/timing.R")

quick <- profile_control(points = 0, starts = 1)
set.seed(1)
pedigree <- simulate_pedigree(60, generations = 3, litter = 5)$pedigree

# For each data set and method: whether the set holds the truth, and its length within `range`.
judge <- function(plain, calibrated, truth, range) {
  of_sets <- function(sets, fit) {
    lengths <- pmin(sets$conf.high, range[[2L]]) - pmax(sets$conf.low, range[[1L]])
    holds <- (sets$conf.low <= truth[fit] & truth[fit] <= sets$conf.high) %in% TRUE
    data.frame(truth = truth[unique(fit)], rowsum(cbind(holds, lengths), fit))
  }
  reach <- qnorm(0.975) * plain$terms$se
  wald <- list(conf.low = plain$terms$estimate - reach, conf.high = plain$terms$estimate + reach)
  rbind(
    data.frame(method = "Wald", of_sets(wald, plain$terms$fit)),
    data.frame(method = "chi-square", of_sets(plain$sets, plain$sets$fit)),
    data.frame(method = "calibrated", of_sets(calibrated$sets, calibrated$sets$fit))
  )
}

# The mean width is over the sets that are bounded.
summarise <- function(study, outcomes) {
  outcomes$method <- factor(outcomes$method, unique(outcomes$method))
  rows <- lapply(split(outcomes, outcomes[c("method", "truth")]), function(part) {
    bounded <- is.finite(part$lengths)
    data.frame(
      study, part[1L, c("truth", "method")],
      sets = nrow(part), coverage = 100 * mean(part$holds), width = mean(part$lengths[bounded]),
      unbounded = sum(!bounded)
    )
  })
  do.call(rbind, rows)
}

# A total variance of 1, of which each of `truth` is genetic.
draw_traits <- function(relation, truth) {
  parts <- eigen(relation, symmetric = TRUE)
  variances <- 1 + outer(pmax(parts$values, 0) - 1, truth)
  traits <- parts$vectors %*% (sqrt(variances) * rnorm(length(variances)))
  `rownames<-`(traits, rownames(relation))
}

mixed_study <- function(study, relation, term, truth, draws, ...) {
  plain <- pedigree_profile(draw_traits(relation, truth), ..., quantity = term, control = quick)
  range <- c(0, if (term == "h2") 1 else Inf)
  summarise(study, judge(plain, profile_calibrate(plain, draws), truth, range))
}

exact_study <- function() {
  truth <- rep(c(0, 0.1, 0.3, 0.6, 0.9), each = 4000)
  lines <- sample(599, 150)
  wheat <- read_grm(shared("data", "wheat", "wheat"))[lines, lines]
  family <- relationship_matrix(pedigree)
  rbind(
    mixed_study("h2, pedigree of 60", family, "h2", truth, 40000, pedigree = pedigree),
    mixed_study("h2, 150 wheat lines", wheat / mean(diag(wheat)), "h2", truth, 40000, K = wheat)
  )
}

genetic_study <- function() {
  truth <- rep(c(0, 0.3, 0.8), each = 1000)
  family <- relationship_matrix(pedigree)
  study <- "genetic variance, pedigree of 60"
  mixed_study(study, family, "genetic", truth, 399, pedigree = pedigree)
}

# The model of nls(demand ~ A * (1 - exp(-k * Time)), BOD), as a function that is quicker to call.
bod_study <- function() {
  real <- nls(demand ~ A * (1 - exp(-k * Time)), BOD, c(A = 20, k = 0.5))
  times <- BOD$Time
  curve <- function(p) -p[[1L]] * expm1(-p[[2L]] * times)
  loglik <- function(p, data) -3 * log(sum((data + p[[1L]] * expm1(-p[[2L]] * times))^2))
  simulate <- function(p, data) rnorm(6, curve(p), sqrt(mean((data - curve(p))^2)))
  one_set <- function(index) {
    data <- rnorm(6, curve(coef(real)), sigma(real))
    plain <- profile_lik(loglik, ~ A * k, coef(real), lower = 0, data = data, control = quick)
    judge(plain, profile_calibrate(plain, 199, simulate), prod(coef(real)), c(0, Inf))
  }
  summarise("initial rate, BOD", do.call(rbind, lapply(1:1000, one_set)))
}

draw_coverage <- function(table) {
  table$truth <- factor(signif(table$truth, 3))
  columns <- lapply(c(x = "truth", y = "coverage", colour = "method", group = "method"), as.name)
  ggplot2::ggplot(table, do.call(ggplot2::aes, columns)) +
    ggplot2::geom_hline(yintercept = 95, colour = "grey50") +
    ggplot2::geom_line(data = table[table$study != "initial rate, BOD", ]) +
    ggplot2::geom_point() +
    ggplot2::facet_wrap(~ factor(study, unique(study)), ncol = 2, scales = "free_x") +
    ggplot2::scale_colour_manual(values = c("#E69F00", "#0072B2", "black")) +
    ggplot2::labs(x = "True value", y = "Coverage (%)", colour = NULL) +
    ggplot2::theme_bw()
}

studies <- list(exact = exact_study, genetic = genetic_study, bod = bod_study)
chosen <- commandArgs(trailingOnly = TRUE)
tables <- lapply(if (length(chosen) > 0L) chosen else names(studies), function(name) {
  set.seed(2)
  table <- studies[[name]]()
  show_table(name, table)
  table
})
if (length(chosen) == 0L) {
  figure <- draw_coverage(do.call(rbind, tables))
  ggplot2::ggsave("docs/coverage.png", figure, width = 7, height = 5, dpi = 110)
}
