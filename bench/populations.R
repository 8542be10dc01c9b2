# Population models on one thread. With no argument it gives their times. With a number, it judges
# so many simulated sparse studies by a finer rule.

library(proflik)
source("bench/timing.R")

private <- asNamespace("proflik")
control <- profile_control(threads = 1L, progress = FALSE)

oral <- function(time, ka, ke) ka / (ka - ke) * (exp(-ke * time) - exp(-ka * time))
by_mouth <- y ~ dlnorm(
  log(100 / (V * exp(v)) * oral(time, ka * exp(a), CL / V * exp(c - v))), sigma
)
truth <- c(ka = 1.5, CL = 2, V = 20, sigma = 0.15)
spreads <- c(sd_a = 0.4, sd_c = 0.3, sd_v = 0.2)

# Each subject has an early, a middle and a late sample.
sparse_study <- function(subjects) {
  rows <- data.frame(id = gl(subjects, 3L), time = runif(3L * subjects, c(0.2, 2, 8), c(2, 8, 24)))
  own <- lapply(1:3, function(k) truth[[k]] * exp(rnorm(subjects, sd = spreads[[k]]))[rows$id])
  mean <- 100 / own[[3L]] * oral(rows$time, own[[1L]], own[[2L]] / own[[3L]])
  cbind(rows, y = rlnorm(nrow(rows), log(mean), truth[["sigma"]]))
}

profile_study <- function(rows, quantity = NULL) {
  profile_lik(
    by_mouth, quantity, c(ka = 1, CL = 1, V = 10, sigma = 0.3),
    c(ka = 0.5, CL = 0, V = 5, sigma = 0), data = rows, random = ~ a + c + v || id,
    control = control
  )
}

phenobarbital <- function() {
  rows <- read.csv(shared("data", "kinetics", "phenobarbital.csv"))
  model <- list(
    d(central) ~ -CL * exp(c) * wt * cp, cp = ~ central / (V * exp(v) * wt), y ~ dnorm(cp, sigma)
  )
  profile_lik(
    model, NULL, c(CL = 0.01, V = 2, sigma = 5), 0,
    data = cbind(rows, amt = rows$amount), random = ~ c + v || id, control = control
  )
}

by_nlme <- function() {
  nlme::nlme(
    conc ~ phenoModel(Subject, time, dose, lCl, lV), nlme::Phenobarb, lCl + lV ~ 1,
    nlme::pdDiag(lCl + lV ~ 1), start = c(-5, 0), na.action = NULL, naPattern = ~ !is.na(conc)
  )
}

show_times <- function() {
  library(nlme)
  set.seed(31)
  of_size <- function(subjects) {
    rows <- sparse_study(subjects)
    seconds(function() profile_study(rows), 1L)
  }
  ours <- c(seconds(phenobarbital, 1L), of_size(1000L))
  peer <- c(seconds(by_nlme), of_size(100L))
  job <- c("phenobarbital, against nlme's fit", "1,000 subjects, against 100")
  show_table("Seconds", data.frame(job, ours, peer, ratio = ours / peer))
}

# How far 21 nodes for each effect would move the ends, as a share of the set's width.
judge <- function(seed) {
  set.seed(seed)
  x <- suppressWarnings(profile_study(sparse_study(30L), c("CL", "sd_c")))
  sets <- tidy(x)
  finer <- private$in_rust(private$with_rule(x$model, 21L))$loglik
  move <- function(k) {
    ends <- unlist(sets[k, c("estimate", "conf.low", "conf.high")])
    fits <- profile_at(x, ends, sets$term[[k]])
    points <- fits[startsWith(names(fits), "par.")]
    points <- as.matrix(stats::setNames(points, substring(names(points), 5L)))
    heights <- finer(t(private$as_internal(x$model, points)))
    is_crossing <- unlist(sets[k, c("low.status", "high.status")]) == "crossing"
    shares <- sqrt(2 * pmax(heights[[1L]] - heights[-1L], 0) / qchisq(0.95, 1)) - 1
    max(0, abs(shares * (ends[-1L] - ends[[1L]]))[is_crossing]) / diff(ends[-1L])
  }
  checks <- profile_checks(x)
  is_flagged <- !all(checks$ok[checks$check != "cutoff"])
  true <- c(truth, spreads)[sets$term]
  covered <- tapply(sets$conf.low <= true & true <= sets$conf.high, sets$term, any)
  moved <- if (is_flagged) NA else max(vapply(seq_len(nrow(sets)), move, 0))
  c(seed = seed, flagged = is_flagged, moved = moved, covered)
}

show_studies <- function(count) {
  studies <- as.data.frame(do.call(rbind, lapply(seq_len(count), judge)))
  moved <- stats::na.omit(studies$moved)
  show_table("Sparse studies of 30 subjects, with their coverage", data.frame(
    count, flagged = sum(studies$flagged), silent = sum(moved > 0.01), most_moved = max(moved),
    as.list(colMeans(studies[c("CL", "sd_c")]))
  ))
}

count <- as.integer(commandArgs(TRUE))
if (length(count) == 0L) show_times() else show_studies(count)
