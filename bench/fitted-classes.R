# glmer and glmmTMB fits, against the time of their packages' own profile intervals. `ends` is
# `profile_control(points = 0)`, and `curves` the default call. Arguments name the jobs to run.

library(proflik)
library(lme4)
library(glmmTMB)
source("bench/timing.R")

set.seed(19)
trial <- data.frame(x = rnorm(5000L), site = gl(250L, 20L))
trial$y <- rbinom(5000L, 1L, plogis(trial$x / 2 + rnorm(250L)[trial$site]))

jobs <- list(
  cbpp = list(cbind(incidence, size - incidence) ~ period + (1 | herd), cbpp, binomial),
  slopes = list(y ~ trt + period + (period | subject), MASS::epil, poisson),
  crossed = list(count ~ mined + (1 | site) + (1 | spp), Salamanders, poisson),
  large = list(y ~ x + (1 | site), trial, binomial),
  nbinom2 = list(count ~ mined + (1 | site), Salamanders, nbinom2),
  nbinom1 = list(count ~ mined + (1 | site), Salamanders, nbinom1)
)
if (length(commandArgs(TRUE)) > 0L) jobs <- jobs[commandArgs(TRUE)]

measure <- function(job, name, fitter) {
  fit <- do.call(fitter, job)
  # By default lme4's profile stops if it finds a deviance 1e-9 below the fit's. Its confint() can
  # fail after that, so the profile alone is timed.
  asked <- c(list(fit), if (fitter == "glmer") list(devtol = 1e-3))
  peer <- seconds(function() suppressWarnings(do.call(profile, asked)), 1L)
  ends <- seconds(function() profile_lik(fit, control = profile_control(points = 0)), 2L)
  curves <- seconds(function() profile_lik(fit), 1L)
  data.frame(name, peer, ends, curves, ends_ratio = ends / peer, curves_ratio = curves / peer)
}

for (fitter in c("glmer", "glmmTMB")) {
  fitter_jobs <- jobs[fitter == "glmmTMB" | !startsWith(names(jobs), "nbinom")]
  show_table(fitter, do.call(rbind, Map(measure, fitter_jobs, names(fitter_jobs), fitter)))
}
