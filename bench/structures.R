# Fields and factor-analytic terms: the whole call on one thread, with curves.
# Usage: OPENBLAS_NUM_THREADS=1 Rscript bench/structures.R [PATTERN of the jobs' names]

library(proflik)
source("bench/timing.R")

control <- profile_control(threads = 1)
trial <- function(name) utils::read.csv(shared("data", "trials", paste0(name, ".csv")))

measure <- function(run, baseline, times = 1L) {
  result <- NULL
  time <- seconds(function() result <<- run(), times)
  factorisations <- glance(result)$evaluations
  data.frame(factorisations, seconds = time, baseline, ratio = time / baseline)
}

nin <- stats::na.omit(trial("nin"))
nin_peer <- local({
  known <- NULL
  function() {
    plots <- cbind(nin, position = glmmTMB::numFactor(nin$row, nin$col), field = factor(1))
    fit <- function() glmmTMB::glmmTMB(yield ~ gen + exp(0 + position | field), plots, REML = TRUE)
    if (is.null(known)) known <<- seconds(fit, 1L)
    known
  }
})

# A trial of uniformity: a field with no lines.
field_of <- function(rows, columns) {
  plots <- expand.grid(row = seq_len(rows), col = seq_len(columns))
  along <- function(values, rho) t(apply(values, 2L, stats::filter, rho, "recursive"))
  plots$yield <- c(along(along(matrix(stats::rnorm(rows * columns), rows), 0.6), 0.4))
  function() pedigree_profile(yield ~ 1, plots, residual = ~ ar1(row):ar1(col), control = control)
}

series_of <- function(lines, sites) {
  plots <- expand.grid(gen = factor(seq_len(lines)), site = factor(seq_len(sites)), block = 1:2)
  loadings <- rbind(stats::runif(sites, 0.5, 1.2), stats::rnorm(sites, sd = 0.5))
  values <- matrix(stats::rnorm(2L * lines), lines) %*% loadings +
    stats::rnorm(lines * sites, sd = 0.5)
  cbind(plots, yield = values[cbind(plots$gen, plots$site)] + stats::rnorm(nrow(plots)))
}

two_factors <- function(plots, correlations) {
  quantity <- sprintf("r_gen_site%d_site%d", seq_len(correlations), seq_len(correlations) + 1L)
  formula <- yield ~ site + fa(0 + site | gen, k = 2)
  function() pedigree_profile(formula, plots, quantity = quantity, control = control)
}

jobs <- list(
  `Matern on nin, to glmmTMB` = function() {
    run <- function() pedigree_profile(yield ~ gen + (1 | matern(row, col)), nin, control = control)
    measure(run, nin_peer())
  },
  `AR1 x AR1 on nin, to glmmTMB` = function() {
    run <- function() {
      pedigree_profile(yield ~ gen, nin, residual = ~ ar1(row):ar1(col), control = control)
    }
    measure(run, nin_peer(), 3L)
  },
  `lupins, to a dense factorisation` = function() {
    lupins <- transform(trial("lupin"), new = 1 * (test > 0), third = 1 * (site == "S3"))
    run <- function() {
      pedigree_profile(
        yield ~ site + site:factor(check) + fa(0 + site:new | gen) + diag(0 + site | col) +
          (0 + third | row),
        lupins, residual = ~ ar1(row):ar1(col) | site, known = c(rho_col_S3 = 0), control = control
      )
    }
    dense <- diag(sum(!is.na(lupins$yield))) + 1
    measure(run, seconds(function() chol(dense)))
  },
  `20,000 plots, to 2,000` = function() measure(field_of(200, 100), seconds(field_of(50, 40))),
  `two factors at 20 sites, to glmmTMB` = function() {
    plots <- series_of(300, 20)
    formula <- yield ~ site + rr(0 + site | gen, d = 2) + diag(0 + site | gen)
    peer <- seconds(function() glmmTMB::glmmTMB(formula, plots, REML = TRUE), 1L)
    measure(two_factors(plots, 10L), peer)
  },
  `two factors at 50 sites` = function() measure(two_factors(series_of(100, 50), 1L), NA)
)

chosen <- grep(c(commandArgs(TRUE), ".")[[1L]], names(jobs), value = TRUE)
rows <- lapply(chosen, function(job) {
  set.seed(1)
  cbind(job, jobs[[job]]())
})
show_table("CPU seconds", do.call(rbind, rows))
