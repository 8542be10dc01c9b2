test_that("the shared problems give every piece in the formula form", {
  problems <- regression_problems()
  for (problem in problems[names(problems) != "boehm"]) {
    expect_set(profile_formula(problem), problem$ends, problem$status, 1e-5)
  }
})

test_that("a Jacobian finds the ends that differences do, in far fewer calls", {
  counter <- call_counter()
  calls <- vapply(1:8, function(seed) {
    problem <- oral_problem(seed)
    problem$loglik <- counter$wrap(problem$loglik)
    by_jacobian <- counter$of(x <- profile_formula(problem, ends_only, counter$wrap))
    by_differences <- counter$of(plain <- profile_problem(problem, ends_only))
    expect_equal(ends_of(x), ends_of(plain), tolerance = 1e-6)
    by_jacobian / by_differences
  }, 0)
  expect_lt(mean(calls), 0.5)
})

test_that("other densities agree with their log-likelihoods", {
  set.seed(3)
  data <- data.frame(x = seq(0.2, 4, length.out = 40L))
  data$count <- rnbinom(40L, size = 3, mu = 30 * data$x / (1 + data$x))
  data$level <- 5 * data$x / (1 + data$x) + 0.3 * rt(40L, 3)
  data$level[data$level < 2] <- 0
  scaled_t <- function(x, centre, scale, log = TRUE) {
    dt((x - centre) / scale, 3, log = TRUE) - base::log(scale)
  }
  agree <- function(formula, rows) {
    loglik <- function(p) sum(rows(p[["top"]] * data$x / (p[["half"]] + data$x), p[["s"]]))
    start <- c(top = 10, half = 2, s = 1)
    x <- profile_lik(formula, ~ top / half, start, lower = 0, data = data)
    plain <- suppressWarnings(profile_lik(loglik, ~ top / half, start, lower = 0))
    expect_equal(ends_of(x), ends_of(plain), tolerance = 1e-6)
    expect_lt(glance(x)$evaluations, glance(plain)$evaluations)
  }
  agree(
    count ~ dnbinom(mu = top * x / (half + x), size = s),
    function(mean, s) dnbinom(data$count, mu = mean, size = s, log = TRUE)
  )
  agree(level ~ scaled_t(top * x / (half + x), s), function(mean, s) scaled_t(data$level, mean, s))
  agree(below(level, 2) ~ dnorm(top * x / (half + x), s), function(mean, s) {
    ifelse(data$level < 2, pnorm(2, mean, s, log.p = TRUE), dnorm(data$level, mean, s, log = TRUE))
  })
})

test_that("a start on a saddle, where the Jacobian is singular, is left", {
  set.seed(4)
  data <- data.frame(t = 0:24 / 2)
  data$y <- exp(-data$t) + exp(-0.2 * data$t) + rnorm(25L, 0, 0.02)
  fit <- function(start) {
    profile_lik(
      y ~ dnorm(exp(-a * t) + exp(-b * t), s), ~ a + b, start, lower = 0, data = data,
      control = ends_only
    )
  }
  apart <- fit(c(a = 1, b = 0.2, s = 0.1))
  expect_equal(ends_of(fit(c(a = 0.5, b = 0.5, s = 0.1))), ends_of(apart), tolerance = 1e-6)
})

test_that("a solver's noise in the predictions costs no more than its own size", {
  exact <- ends_of(profile_formula(oral_problem(), ends_only))
  for (digits in c(6L, 8L, 10L)) {
    rounded <- function(fn) function(...) signif(fn(...), digits)
    x <- expect_no_warning(profile_formula(oral_problem(), ends_only, rounded))
    expect_equal(ends_of(x), exact, tolerance = max(1e-6, 10^(2L - digits)))
  }
})

test_that("a ridge that a solver's error tilts is still flat", {
  problem <- oral_problem()
  tilted <- y ~ dnorm(share * oral_curve(.par, time) * (1 + 1e-5 * log(share) * time / 24), sigma)
  x <- profile_lik(
    tilted, "share", c(share = 0.8, problem$start), 1e-3, c(1, rep(Inf, 4L)), data = problem$data
  )
  expect_set(x, c(1e-3, 1), "bb")
  expect_true(tidy(x)$flat)
})

test_that("the delta interval of an nls fit is the one that its vcov() gives", {
  fit <- nls(rate ~ SSmicmen(conc, Vm, K), Puromycin, subset = state == "treated")
  compared <- profile_compare(profile_lik(fit, "K"))
  delta <- unlist(compared[compared$method == "delta", c("conf.low", "conf.high")])
  wald <- coef(fit)[["K"]] + qt(c(0.025, 0.975), df.residual(fit)) * sqrt(vcov(fit)[["K", "K"]])
  expect_close(delta, wald, 1e-4)
})
