# Counts the calls of the functions that it wraps, in this process and through copies of them.
call_counter <- function() {
  option <- paste0("proflik.test.", basename(tempfile()))
  add <- function(count) options(stats::setNames(list(getOption(option, 0) + count), option))
  list(
    wrap = function(fn) {
      force(fn)
      function(...) {
        add(1)
        fn(...)
      }
    },
    # The calls that `code` makes.
    of = function(code) {
      before <- getOption(option, 0)
      force(code)
      getOption(option, 0) - before
    }
  )
}

# A shared regression problem in the formula form. `wrap` sees every call of its predictions.
profile_formula <- function(problem, control = profile_control(), wrap = identity,
                            quantity = problem$quantity) {
  predict <- wrap(problem$predict)
  rows <- problem$data
  spread <- if (is.null(problem$sd)) function(p, mean, data) p[["sigma"]] else problem$sd
  model <- y ~ dnorm(mean = predict(.par, rows), sd = spread(.par, mean, rows))
  environment(model) <- list2env(list(predict = predict, rows = rows, spread = spread))
  profile_lik(
    model, quantity, problem$start, problem$lower, problem$upper, data = rows, control = control
  )
}

# A dose by mouth in one compartment, with seeded errors.
oral_curve <- function(p, time) {
  height <- 100 / p[["V"]] * p[["ka"]] / (p[["ka"]] - p[["k"]])
  height * (exp(-p[["k"]] * time) - exp(-p[["ka"]] * time))
}

oral_problem <- function(seed = 1L) {
  time <- c(0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24)
  errors <- withr::with_seed(seed, rnorm(length(time), 0, 0.12))
  data <- data.frame(time, y = oral_curve(c(V = 30, ka = 1.3, k = 0.12), time) + errors)
  # A worker has the package, and not the helpers that the tests add to it.
  curve <- oral_curve
  predict <- function(p, data) curve(p, data$time)
  list(
    data = data, predict = predict, start = c(V = 20, ka = 1, k = 0.2, sigma = 0.3), lower = 1e-3,
    upper = Inf, quantity = function(p) p[["V"]] * p[["k"]], level = 0.95,
    loglik = function(p) sum(dnorm(data$y, predict(p, data), p[["sigma"]], log = TRUE))
  )
}

# What a result says, without the functions and the call that it came from.
findings <- function(x) {
  unclass(x)[c("fits", "terms", "sets", "curve", "optima", "seeds", "caveats")]
}
