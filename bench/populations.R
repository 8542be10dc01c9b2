# Population models on one thread. With no argument it gives their times. With a number, it judges
# so many simulated sparse studies by a finer rule. PROFLIK_NLMIXR2 may give the Rscript of an R
# that has nlmixr2est.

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

infants <- with(read.csv(shared("data", "kinetics", "phenobarbital.csv")), {
  data.frame(id, time, wt, amt = replace(amount, is.na(amount), 0), dv = y)
})

adults <- with(Theoph, rbind(
  data.frame(id = as.integer(Subject), time = 0, amt = Dose, dv = NA)[!duplicated(Subject), ],
  data.frame(id = as.integer(Subject), time = Time, amt = 0, dv = conc)
))
adults <- adults[order(adults$id), ]

# Michaelis and Menten's elimination after one bolus, from its implicit solution.
saturable_study <- function(subjects, times = c(0.5, 1, 2, 4, 8, 12, 16, 24)) {
  do.call(rbind, lapply(seq_len(subjects), function(id) {
    dose <- 100 * 2^(id %% 3L)
    volume <- 20 * exp(rnorm(1L, sd = 0.2))
    rate <- 15 * exp(rnorm(1L, sd = 0.3)) / volume
    level_at <- function(time) {
      left <- function(log) dose / volume - exp(log) + 4 * (log(dose / volume) - log) - rate * time
      exp(uniroot(left, c(-50, 10), tol = 1e-10)$root)
    }
    levels <- vapply(times, level_at, 0) * (1 + rnorm(length(times), sd = 0.15))
    data.frame(id, time = c(0, times), amt = c(dose, 0 * times), dv = c(NA, levels))
  }))
}

# The first word of each name is that of a model in bench/populations-peer.R.
jobs <- list(
  phenobarbital = list(
    list(
      d(central) ~ -CL * exp(c) * wt * cp, cp = ~ central / (V * exp(v) * wt), dv ~ dnorm(cp, sigma)
    ),
    start = c(CL = 0.01, V = 2, sigma = 5), data = infants, random = ~ c + v || id
  ),
  theophylline = list(
    list(
      d(gut) ~ -ka * exp(a) * gut, d(central) ~ ka * exp(a) * gut - CL * exp(c) * cp,
      cp = ~ central / (V * exp(v)), dv ~ dnorm(cp, sigma)
    ),
    start = c(ka = 1.5, CL = 0.04, V = 0.5, sigma = 0.7), data = adults, random = ~ a + c + v || id
  ),
  `theophylline in closed form` = list(
    conc ~ dnorm(Dose / (V * exp(v)) * oral(Time, ka * exp(a), CL / V * exp(c - v)), sigma),
    start = c(ka = 1.5, CL = 0.04, V = 0.5, sigma = 0.7), data = Theoph,
    random = ~ a + c + v || Subject
  ),
  saturable = list(
    list(
      d(central) ~ -Vm * exp(m) * cp / (Km + cp), cp = ~ central / (V * exp(v)),
      dv ~ dnorm(cp, sigma * cp)
    ),
    start = c(Vm = 10, Km = 3, V = 15, sigma = 0.3), random = ~ m + v || id,
    data = withr::with_seed(31, saturable_study(100L))
  )
)

profile_job <- function(job) do.call("profile_lik", c(job, list(lower = 0, control = control)))

by_nlmixr2 <- function(name) {
  program <- Sys.getenv("PROFLIK_NLMIXR2")
  if (!nzchar(program)) {
    return(NA)
  }
  path <- tempfile(fileext = ".csv")
  write.csv(jobs[[name]]$data, path, row.names = FALSE)
  printed <- system2(program, c("bench/populations-peer.R", name, path), TRUE, env = "R_LIBS=")
  scan(text = utils::tail(printed, 1L), quiet = TRUE)[[1L]]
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
  ours <- mapply(
    function(job, times) seconds(function() profile_job(job), times),
    jobs, c(3, 3, 3, 1)
  )
  ours <- c(ours, ours[["phenobarbital"]], of_size(1000L))
  peer <- c(vapply(sub(" .*", "", names(jobs)), by_nlmixr2, 0), seconds(by_nlme), of_size(100L))
  job <- c(
    paste0(names(jobs), ", against nlmixr2's fit"), "phenobarbital, against nlme's fit",
    "1,000 subjects, against 100"
  )
  show_table("Seconds", data.frame(job, ours, peer, ratio = ours / peer))
}

# How far 25 nodes for each effect would move the ends, as a share of the set's width.
judge <- function(seed) {
  set.seed(seed)
  x <- suppressWarnings(profile_study(sparse_study(30L), c("CL", "sd_c")))
  sets <- tidy(x)
  finer <- private$in_rust(private$with_rule(x$model, 25L))$loglik
  move <- function(k) {
    ends <- unlist(sets[k, c("estimate", "conf.low", "conf.high")])
    curve <- x$curve[x$curve$term == sets$term[[k]], ]
    rows <- vapply(ends, function(end) which.min(abs(curve$value - end)), 0L)
    heights <- finer(t(curve$parameters[rows, ]))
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
