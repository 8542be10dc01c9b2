# The fit, set and curve of a binary trait's h2, against the same call on the trait as Gaussian, and
# against glmmTMB and MCMCglmm. PEER_RSCRIPT may name another Rscript that has MCMCglmm.
library(proflik)
source("bench/timing.R")
source(shared("problems", "herd.R"))

set.seed(1)
herd <- simulate_herd(1e5)
herd$records$y <- as.integer(herd$records$y > 11)
birds <- na.omit(read.csv(shared("data", "gryphon", "phenotypes.csv"))[c("animal", "sex", "bwt")])
birds$y <- as.integer(birds$bwt > quantile(birds$bwt, 0.7))
birds$id <- birds$animal
gryphon <- list(records = birds, pedigree = read.csv(shared("data", "gryphon", "pedigree.csv")))

profile_h2 <- function(formula, study, family, ...) {
  pedigree_profile(
    formula, study$records, study$pedigree, id = "id", quantity = "h2", family = family,
    control = profile_control(threads = 1), ...
  )
}
against_gaussian <- function(name, formula, study, times) {
  families <- list(gaussian = gaussian(), probit = binomial("probit"), logit = binomial("logit"))
  taken <- vapply(families, function(family) {
    seconds(function() profile_h2(formula, study, family), times)
  }, 0)
  data.frame(name, t(taken), ratio = t(taken[-1L] / taken[[1L]]))
}
speeds <- rbind(
  against_gaussian("gryphon", y ~ factor(sex), gryphon, 9L),
  against_gaussian("herd of 100,000", y ~ year, herd, 2L)
)
show_table("Seconds, and ratios to the Gaussian call", speeds)

ours <- tidy(profile_h2(y ~ factor(sex), gryphon, binomial("probit"), method = "ML"))
peers <- data.frame(
  peer = "proflik", ours[c("estimate", "conf.low", "conf.high")], seconds = speeds$probit[[1L]]
)

# The time is scaled to 1,000 effective samples. The prior is de Villemereuil's chi-square.
chain <- quote({
  files <- commandArgs(TRUE)
  study <- readRDS(files[[1L]])
  study$records$animal <- factor(study$records$animal)
  prior <- list(
    R = list(V = 1, fix = 1), G = list(G1 = list(V = 1, nu = 1000, alpha.mu = 0, alpha.V = 1))
  )
  set.seed(1)
  taken <- system.time(fit <- MCMCglmm::MCMCglmm(
    y ~ factor(sex), ~animal, family = "threshold", data = study$records, prior = prior,
    pedigree = study$pedigree[1:3], nitt = 42000, burnin = 2000, verbose = FALSE
  ))[["user.self"]]
  h2 <- fit$VCV[, 1L] / (fit$VCV[, 1L] + 1)
  taken <- taken * 1000 / coda::effectiveSize(h2)
  saveRDS(c(quantile(h2, c(0.5, 0.025, 0.975)), taken), files[[1L]])
})
files <- tempfile(fileext = c(".R", ".rds"))
writeLines(deparse(chain), files[[1L]])
saveRDS(gryphon, files[[2L]])
rscript <- Sys.getenv("PEER_RSCRIPT", "Rscript")
inherited <- c("R_HOME", "R_LIBS", "R_LIBS_SITE", "LD_LIBRARY_PATH")
unset <- if (rscript != "Rscript") paste0(inherited, "=")
if (system2(rscript, files, env = unset) == 0L) {
  peers[nrow(peers) + 1L, ] <- c(list("MCMCglmm"), as.list(readRDS(files[[2L]])))
}
show_table("h2 of the gryphons", cbind(peers, ratio = peers$seconds / peers$seconds[[1L]]))

# glmmTMB takes no pedigree, so its design is replaced by a root of the relationship matrix.
against_laplace <- function(name, study) {
  ids <- as.character(study$records$id)
  root <- Matrix::drop0(t(chol(as.matrix(relationship_matrix(study$pedigree))[ids, ids])))
  ours <- system.time(x <- profile_h2(y ~ factor(sex), study, binomial("probit"), method = "ML"))
  theirs <- system.time({
    model <- glmmTMB::glmmTMB(
      y ~ factor(sex) + (1 | id), study$records, binomial("probit"), doFit = FALSE
    )
    model$data.tmb$Z <- methods::as(root, "generalMatrix")
    fit <- glmmTMB::fitTMB(model)$fit
  })
  data.frame(
    name, peer = c("proflik", "glmmTMB"), h2 = c(tidy(x)$estimate, plogis(2 * fit$par[["theta"]])),
    seconds = c(ours[["user.self"]], theirs[["user.self"]])
  )
}
if (requireNamespace("glmmTMB", quietly = TRUE)) {
  families <- lapply(c(records = "phenotypes.csv", pedigree = "pedigree.csv"), function(file) {
    read.csv(shared("data", "families", file))
  })
  show_table(
    "The Laplace approximation. The families' exact h2 is 0.567",
    rbind(against_laplace("600 families", families), against_laplace("gryphon", gryphon))
  )
}
