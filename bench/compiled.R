# Compiled formulas and fitted regressions, against each peer's own profile. Each time is that of
# the default call for all parameters on one thread, and `gain` is what a second thread does for the
# elapsed time. Arguments name the jobs to run.

library(proflik)
source("bench/timing.R")

hill_data <- function(rows) {
  dose <- rep_len(c(0, 0.03, 0.1, 0.3, 1, 3, 10, 30), rows) * exp(rnorm(rows, sd = 0.1))
  data.frame(dose, y = rnbinom(rows, size = 4, mu = 3 + 40 * dose^1.5 / (1 + dose^1.5)))
}
hill <- y ~ dnbinom(mu = base + top * dose^h / (half^h + dose^h), size = k)
hill_start <- c(base = 2, top = 30, half = 2, h = 1, k = 2)
hill_job <- function(peer) {
  function(rows) {
    data <- hill_data(rows)
    ours <- function(control) profile_lik(hill, NULL, hill_start, 0, data = data, control = control)
    list(ours = ours, peer = peer(data))
  }
}

by_bbmle <- function(data) {
  lower <- hill_start * 1e-6
  function() {
    fit <- bbmle::mle2(hill, as.list(hill_start), "L-BFGS-B", data = data, lower = lower)
    bbmle::profile(fit)
  }
}

tmb_library <- function() {
  path <- file.path(tempdir(), "hill.cpp")
  if (!file.exists(path)) {
    writeLines(
      con = path,
      c(
        "#include <TMB.hpp>",
        "template<class Type> Type objective_function<Type>::operator()() {",
        "DATA_VECTOR(dose); DATA_VECTOR(y); PARAMETER_VECTOR(logs); vector<Type> p = exp(logs);",
        "Type total = 0; for (int i = 0; i < y.size(); i++) { Type mu = p(0);",
        "if (dose(i) > 0) mu += p(1) / (1 + exp(p(3) * (logs(2) - log(dose(i)))));",
        "total -= dnbinom2(y(i), mu, mu + mu * mu / p(4), true); } return total; }"
      )
    )
    TMB::compile(path, "-O2 -w")
    dyn.load(TMB::dynlib(sub("[.]cpp$", "", path)))
  }
  "hill"
}

by_tmb <- function(data) {
  library <- tmb_library()
  function() {
    object <- TMB::MakeADFun(data, list(logs = log(hill_start)), DLL = library, silent = TRUE)
    nlminb(object$par, object$fn, object$gr)
    lapply(seq_along(hill_start), function(k) TMB::tmbprofile(object, k, trace = FALSE))
  }
}

regression_data <- function(rows) {
  data <- data.frame(a = rnorm(rows), b = runif(rows), g = gl(3L, 1L, rows), x = rexp(rows))
  eta <- data$a / 2 - data$b + c(0, 0.5, 1)[data$g]
  data$grade <- cut(eta + rlogis(rows), c(-Inf, -1, 0, 1.5, Inf))
  data$ill <- rbinom(rows, 1L, plogis(eta))
  data$count <- rnbinom(rows, size = 2, mu = exp(1 + eta))
  data$rate <- 1 + 5 * data$x / (0.7 + data$x) + rnorm(rows, sd = 0.3)
  data
}

fitted_job <- function(call) {
  function(rows) {
    fit <- eval(call, list(data = regression_data(rows)), globalenv())
    fit$call$data <- environment(formula(fit))$data
    list(ours = function(control) profile_lik(fit, control = control), peer = function() {
      profile(fit)
    })
  }
}

# The loop fits each draw with and without the constraint, at both ends of the set.
calibration_job <- function(rows, draws = 1000L) {
  fit <- glm(ill ~ a + b + g, binomial, regression_data(rows))
  x <- model.matrix(fit)
  loop <- function(end) {
    held <- function(y) glm.fit(x[, -2L], y, offset = end * x[, 2L], family = binomial())
    chances <- held(fit$y)$fitted.values
    replicate(draws, {
      y <- rbinom(rows, 1L, chances)
      held(y)$deviance - glm.fit(x, y, family = binomial())$deviance
    })
  }
  list(
    ours = function(control) profile_calibrate(profile_lik(fit, "a", control = control), draws),
    peer = function() lapply(confint.default(fit, "a"), loop)
  )
}

loadNamespace("MASS")
jobs <- list(
  bbmle = list(hill_job(by_bbmle), c(80, 4000)),
  tmb = list(hill_job(by_tmb), c(80, 4000)),
  clm = list(fitted_job(quote(ordinal::clm(grade ~ a + b + g, data = data))), c(200, 20000)),
  polr = list(fitted_job(quote(MASS::polr(grade ~ a + b + g, data, Hess = TRUE))), c(200, 5000)),
  glm.nb = list(fitted_job(quote(MASS::glm.nb(count ~ a + b + g, data))), c(200, 20000)),
  glm = list(fitted_job(quote(glm(ill ~ a + b + g, binomial, data))), c(200, 20000)),
  nls = list(
    fitted_job(quote(nls(rate ~ c + v * x / (k + x), data, c(c = 1, v = 4, k = 1)))),
    c(50, 20000)
  ),
  calibrate = list(calibration_job, c(60, 1000))
)
if (length(commandArgs(TRUE)) > 0L) {
  jobs <- jobs[commandArgs(TRUE)]
}

# A quick job is repeated until the clock can time it.
per_run <- function(run, clock = "cpu") {
  quiet <- function() suppressMessages(suppressWarnings(run()))
  first <- seconds(quiet, 1L, clock)
  count <- ceiling(0.1 / max(first, 0.005))
  if (first > 1) {
    first
  } else {
    seconds(
      function() {
        for (k in seq_len(count)) {
          quiet()
        }
      },
      2L, clock
    ) /
      count
  }
}

measure <- function(rows, name) {
  set.seed(29)
  job <- jobs[[name]][[1L]](rows)
  on <- function(threads) function() job$ours(profile_control(threads = threads, progress = FALSE))
  ours <- per_run(on(1L))
  peer <- per_run(job$peer)
  gain <- if (ours > 0.1) ours / per_run(on(2L), "wall") else NA
  data.frame(name, rows, peer, ours, ratio = ours / peer, gain)
}

rows <- lapply(names(jobs), function(name) lapply(jobs[[name]][[2L]], measure, name))
show_table("Seconds", do.call(rbind, unlist(rows, FALSE)))
