# Models with several terms: the whole call on one thread, with default quantities and curves.
# An argument picks the jobs whose names match it.

library(proflik)
source("bench/timing.R")

control <- profile_control(threads = 1)
table_of <- function(study, name) utils::read.csv(shared("data", study, paste0(name, ".csv")))

measure <- function(run, peer = NULL, times = 1L) {
  result <- NULL
  time <- seconds(function() result <<- run(), times)
  peer <- if (is.null(peer)) NA else seconds(peer, times)
  data.frame(factorisations = glance(result)$evaluations, seconds = time, peer, ratio = time / peer)
}

# A marker matrix of 2,000 individuals, with one draw of their values.
genomic <- function(size = 2000, count = 3000) {
  markers <- scale(matrix(stats::rbinom(size * count, 2, 0.3), size)) / sqrt(count)
  list(K = tcrossprod(markers), values = drop(markers %*% stats::rnorm(count)))
}

against_eigen <- function(formula, records, matrices) {
  measure(
    function() pedigree_profile(formula, records, K = matrices, control = control),
    function() eigen(matrices[[1L]], symmetric = TRUE), 2L
  )
}

# lme4 profiles standard deviations, correlations and fixed effects.
against_lme4 <- function(formula, records, quantity) {
  measure(
    function() {
      pedigree_profile(formula, records, quantity = quantity, method = "ML", control = control)
    },
    function() stats::confint(lme4::lmer(formula, records, REML = FALSE), quiet = TRUE), 5L
  )
}

against_gemma <- function(traits) {
  relation <- read_grm(shared("data", "wheat", "wheat.grm.bin"))
  records <- table_of("wheat", "phenotypes")
  y <- as.matrix(records[match(rownames(relation), records$id), traits])
  withr::local_dir(withr::local_tempdir())
  files <- list(k = relation, p = y, g = rbind(c("marker", "A", "T", rep_len(0:2, nrow(y)))))
  Map(utils::write.table, files, names(files), row.names = FALSE, col.names = FALSE, quote = FALSE)
  arguments <- c("-g g -p p -k k -lmm -n", seq_along(traits))
  measure(
    function() pedigree_correlation(unname(y), K = unname(relation), control = control),
    function() system2("gemma", arguments, stdout = FALSE, stderr = FALSE), 3L
  )
}

of_herd <- function(size, variances, groups, formula, ...) {
  herd <- simulate_pedigree(size, variances, generations = 5, mates = 20, groups = groups)
  measure(function() pedigree_profile(formula, herd$records, herd$pedigree, ..., control = control))
}

herd_years <- function(size) {
  of_herd(size, list(genetic = 3, herd = 2, residual = 5), size / 10, y ~ sex + (1 | herd))
}

fixed_levels <- function(size) {
  variances <- list(genetic = 3, herd = 2, residual = 5)
  of_herd(size, variances, 20, y ~ factor(id %/% 5L) + (1 | herd), method = "ML")
}

beside_large <- function(ratio) {
  of_herd(2000, list(genetic = 1, herd = ratio, residual = 1), 30, y ~ (1 | herd), quantity = "h2")
}

jobs <- list(
  milk = function() {
    records <- transform(table_of("milk", "phenotypes"), cow = id)
    formula <- I(milk / 1000) ~ lact + log(dim) + (1 | cow) + (1 | herd)
    pedigree <- table_of("milk", "pedigree")
    measure(function() pedigree_profile(formula, records, pedigree, control = control), times = 3L)
  },
  `K and 500 groups, to eigen(K)` = function() {
    first <- genomic()
    cage <- gl(500, 4)
    records <- data.frame(cage, y = first$values + rnorm(500, sd = 0.7)[cage] + rnorm(2000))
    against_eigen(y ~ (1 | cage), records, list(genetic = first$K))
  },
  `two K, to eigen(K)` = function() {
    first <- genomic()
    second <- genomic()
    records <- data.frame(y = first$values + 0.7 * second$values + rnorm(2000))
    against_eigen(y ~ 1, records, list(first = first$K, second = second$K))
  },
  `sleepstudy, to lme4` = function() {
    against_lme4(Reaction ~ Days + (Days | Subject), lme4::sleepstudy, list(
      ~ sqrt(Subject[1, 1]), "r_Subject", ~ sqrt(Subject[2, 2]), ~ sqrt(residual), "(Intercept)",
      "Days"
    ))
  },
  `Penicillin, to lme4` = function() {
    quantity <- list(~ sqrt(plate), ~ sqrt(sample), ~ sqrt(residual), "(Intercept)")
    against_lme4(diameter ~ (1 | plate) + (1 | sample), lme4::Penicillin, quantity)
  },
  `four wheat traits, to GEMMA` = function() against_gemma(c("env1", "env2", "env4", "env5")),
  `herd-years, 200 on 2,000` = function() herd_years(2000),
  `herd-years, 2,000 on 20,000` = function() herd_years(20000),
  `ten groupings on 5,000` = function() {
    groupings <- stats::setNames(as.list(1:10 / 10), letters[1:10])
    formula <- stats::reformulate(sprintf("(1 | %s)", names(groupings)), "y")
    of_herd(5000, c(genetic = 3, groupings, residual = 5), 20, formula)
  },
  `ML, 1,000 fixed levels` = function() fixed_levels(5000),
  `ML, 4,000 fixed levels` = function() fixed_levels(20000),
  `h2 beside a variance of 1` = function() beside_large(1),
  `h2 beside a variance of 10,000` = function() beside_large(1e4)
)

chosen <- grep(c(commandArgs(TRUE), ".")[[1L]], names(jobs), value = TRUE)
rows <- lapply(chosen, function(job) {
  set.seed(1)
  cbind(job, jobs[[job]]())
})
show_table("CPU seconds", do.call(rbind, rows))
