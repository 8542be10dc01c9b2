# The shared derived-quantity problems: our calls against Minuit's, and bbmle and nloptr beside us.
# `Rscript bench/derived.R [pattern]` picks problems by name. The two ODE ones take minutes.

library(proflik)
source("bench/timing.R")
problems <- source(shared("problems", "derived.R"))$value
answers <- read.csv(shared("problems", "derived.csv"))
chosen <- grep(c(commandArgs(TRUE), ".")[[1L]], names(problems), value = TRUE)

ours <- function(problem, control) {
  sets <- tidy(profile_problem(problem, control))
  structure(
    c(rbind(sets$conf.low, sets$conf.high)),
    status = c(rbind(sets$low.status, sets$high.status))
  )
}

negated <- function(problem) {
  function(p) -problem$loglik(stats::setNames(p, names(problem$start)))
}

# SLSQP fits at each value, and uniroot() finds the ends after doubling outward.
with_nloptr <- function(problem) {
  fit <- function(start, constraint = NULL) {
    nloptr::slsqp(
      start, negated(problem), lower = problem$lower, upper = problem$upper, heq = constraint
    )
  }
  quantity <- function(p) problem$quantity(stats::setNames(p, names(problem$start)))
  top <- fit(problem$start)
  estimate <- quantity(top$par)
  excess <- function(q) {
    2 * (fit(top$par, function(p) quantity(p) - q)$value - top$value) - qchisq(problem$level, 1)
  }
  end <- function(side) {
    steps <- estimate + side * 0.02 * max(abs(estimate), 0.01) * 2^(0:20)
    beyond <- Find(function(q) excess(q) > 0, steps)
    if (is.null(beyond)) {
      return(side * Inf)
    }
    uniroot(excess, c(estimate, beyond), tol = 1e-7 * abs(beyond))$root
  }
  c(end(-1), end(1))
}

# bbmle profiles parameters only, so the quantity takes the place of the one that moves it most.
with_bbmle <- function(problem) {
  start <- problem$start
  nudged <- function(i) problem$quantity(replace(start, i, start[[i]] * 1.01 + 1e-9))
  main <- which.max(abs(vapply(seq_along(start), nudged, 0) - problem$quantity(start)))
  objective <- function(u) {
    p <- stats::setNames(u, names(start))
    gap <- function(value) problem$quantity(replace(p, main, value)) - u[[main]]
    around <- start[[main]] + c(-0.1, 0.1) * max(abs(start[[main]]), 1e-6)
    value <- tryCatch(
      uniroot(gap, around, extendInt = "yes", tol = 1e-12)$root, error = function(e) NA
    )
    inside <- isTRUE(value >= problem$lower[[main]] && value <= problem$upper[[main]])
    loglik <- if (inside) problem$loglik(replace(p, main, value)) else NaN
    if (is.finite(loglik)) -loglik else 1e10
  }
  first <- replace(start, main, problem$quantity(start))
  size <- ifelse(first == 0, 1, abs(first))
  # mle2() wants an argument for each parameter, and does best when they are all near 1.
  scaled <- function() objective(unlist(mget(names(start))) * size)
  formals(scaled) <- as.list(first / size)
  fit <- bbmle::mle2(
    scaled, as.list(first / size),
    optimizer = "nlminb", lower = replace(problem$lower, main, -Inf) / size,
    upper = replace(problem$upper, main, Inf) / size
  )
  ends <- bbmle::confint(fit, names(start)[[main]], level = problem$level, quietly = TRUE)
  as.double(ends) * size[[main]]
}

methods <- list(
  local = function(problem) ours(problem, profile_control(starts = 1, points = 0)),
  default = function(problem) ours(problem, profile_control()), bbmle = with_bbmle,
  nloptr = with_nloptr
)

measure <- function(name, method) {
  problem <- problems[[name]]
  answer <- answers[answers$problem == name, ]
  right <- c(rbind(answer$lower, answer$upper))
  calls <- 0
  counted <- problem
  counted$loglik <- function(p) {
    calls <<- calls + 1
    problem$loglik(p)
  }
  ends <- NA
  time <- seconds(times = 1L, function() {
    utils::capture.output(
      ends <<- try(suppressMessages(suppressWarnings(methods[[method]](counted))), TRUE)
    )
  })
  comparable <- is.numeric(ends) && length(ends) == length(right)
  error <- if (comparable) max(ifelse(ends == right, 0, abs(ends / right - 1))) else NA
  status <- attr(ends, "status")
  same_status <- is.null(status) ||
    identical(status, c(rbind(answer$low.status, answer$high.status)))
  tolerance <- if (startsWith(name, "boehm")) 1e-3 else 1e-4
  data.frame(
    problem = name, method, calls,
    per_minuit = calls / answer$minos_calls[[1L]], seconds = time, error,
    right = isTRUE(error < tolerance) && same_status, near = isTRUE(error < 1e-2)
  )
}

# The peers get no ODE problems: each would take them a quarter of an hour or more.
runs <- expand.grid(method = names(methods), name = chosen, stringsAsFactors = FALSE)
runs <- runs[runs$method %in% c("local", "default") | !startsWith(runs$name, "boehm"), ]
results <- do.call(rbind, Map(measure, runs$name, runs$method))
show_table("Each problem", results[names(results) != "near"])
total <- function(method) {
  rows <- results[results$method == method, ]
  data.frame(
    method, problems = nrow(rows), right = sum(rows$right), within_1pc = sum(rows$near),
    per_minuit = exp(mean(log(rows$per_minuit), na.rm = TRUE)),
    median_calls = median(rows$calls), seconds = sum(rows$seconds)
  )
}
show_table("Totals", do.call(rbind, lapply(unique(results$method), total)))
