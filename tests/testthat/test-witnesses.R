# Regions that are far from an ellipsoid. Each end is held against a plain search at its value.

# `best` is the greatest log-likelihood at a value, by a search that owes nothing to the profiler.
expect_on_cutoff <- function(x, end, best) {
  expect_equal(2 * (c(logLik(x)) - best(end)), chisq, tolerance = 1e-4)
}

by_optim <- function(loglik, start) {
  control <- list(fnscale = -1, reltol = 1e-12)
  function(last) optim(start, function(z) loglik(c(z, last)), control = control)$value
}

test_that("a detection rate leaves the plateau on which the occupancy is fitted", {
  for (seed in c(48, 32, 58)) {
    withr::local_seed(seed)
    sites <- sample(c(20, 60), 1L)
    visits <- sample(2:4, 1L)
    covariate <- rnorm(sites)
    y <- rbinom(sites, visits, runif(1L, 0.15, 0.5)) * rbinom(sites, 1L, plogis(0.5 + covariate))
    loglik <- function(p) {
      present <- plogis(p[[1L]] + p[[2L]] * covariate)
      sum(log(present * dbinom(y, visits, p[[3L]]) + (1 - present) * (y == 0)))
    }
    x <- profile_lik(loglik, "p", c(a = 0, b = 0, p = 0.5), c(p = 0), c(p = 1))
    expect_on_cutoff(x, max(ends_of(x)), by_optim(loglik, c(0, 1)))
    expect_equal(profile_at(x, max(ends_of(x)))$deviance, chisq, tolerance = 1e-4)
  }
})

test_that("so does the rate of a cure model", {
  for (seed in c(29, 30)) {
    withr::local_seed(seed)
    covariate <- rnorm(40L)
    time <- ifelse(runif(40L) < plogis(0.7 + covariate), rexp(40L), Inf)
    censored_at <- runif(40L, 0, 3)
    event <- time < censored_at
    time <- pmin(time, censored_at)
    loglik <- function(p) {
      ill <- plogis(p[[1L]] + p[[2L]] * covariate)
      survival <- exp(-p[[3L]] * time)
      sum(log(ifelse(event, ill * p[[3L]] * survival, 1 - ill + ill * survival)))
    }
    x <- profile_lik(loglik, "rate", c(a = 0, b = 0, rate = 1), c(rate = 0))
    expect_on_cutoff(x, max(ends_of(x)), by_optim(loglik, c(1, 1)))
  }
})

test_that("so does the intercept of a zero-inflated fit", {
  skip_if_not_installed("pscl")
  # A nudge changes only the rounding, which steers the fits that run out on the plateau.
  cases <- data.frame(seed = c(58, 20, 20, 20, 20), nudge = 1 + 1e-13 * c(0, 0, 1, 2, 4))
  for (case in split(cases, seq_len(nrow(cases)))) {
    withr::local_seed(case$seed)
    n <- sample(c(40, 100, 200), 1L)
    d <- data.frame(x = rnorm(n), z = rnorm(n))
    d$y <- rnbinom(n, mu = exp(sample(0:1, 1L) + 0.5 * d$x), size = 2) *
      rbinom(n, 1L, plogis(1.5 + 0.7 * d$z))
    d$z <- d$z * case$nudge
    fit <- suppressWarnings(pscl::zeroinfl(y ~ x | z, d, dist = "negbin"))
    x <- profile_lik(fit, "count_(Intercept)")
    expect_on_cutoff(x, max(ends_of(x)), function(intercept) {
      d$known <- intercept
      c(logLik(pscl::zeroinfl(y ~ 0 + x + offset(known) | z, d, dist = "negbin")))
    })
  }
})

test_that("the slope of a broken stick is bounded over every position of the knot", {
  for (seed in c(16, 27)) {
    withr::local_seed(seed)
    n <- sample(c(15, 40), 1L)
    at <- sort(runif(n, 0, 10))
    y <- 1 + 0.2 * at + sample(c(0.3, 1), 1L) * pmax(0, at - 6) + rnorm(n, sd = 0.6)
    loglik <- function(p) {
      sum(dnorm(y, p[[1L]] + p[[2L]] * at + p[[3L]] * pmax(0, at - p[[4L]]), p[[5L]], log = TRUE))
    }
    knots <- c(at[2:(n - 1L)], seq(at[[2L]], at[[n - 1L]], length.out = 2000L))
    best <- function(slope) {
      squares <- function(k) sum(.lm.fit(cbind(1, pmax(0, at - k)), y - slope * at)$residuals^2)
      -n / 2 * (log(2 * pi * min(vapply(knots, squares, 0)) / n) + 1)
    }
    start <- c(a = 1, b = 0, c = 0.5, k = 5, s = 1)
    x <- profile_lik(loglik, "b", start, c(k = at[[2L]], s = 0), c(k = at[[n - 1L]]))
    for (end in range(ends_of(x))) expect_on_cutoff(x, end, best)
  }
})

test_that("the jump at a change point is bounded over every split of the rows", {
  for (seed in c(4, 10, 16, 40, 57)) {
    withr::local_seed(seed)
    d <- data.frame(x = runif(24L, 0, 10))
    d$y <- 1.5 * (d$x > 5) + rnorm(24L)
    splits <- sort(d$x)[3:21]
    fits <- lapply(splits, function(split) lm(y ~ I(x > split), d))
    squares <- vapply(fits, deviance, 0)
    room <- min(squares) * exp(chisq / 24) - squares
    jumps <- vapply(fits, function(fit) coef(fit)[[2L]], 0)[room > 0]
    reach <- sqrt((room * (1 / 3:21 + 1 / 21:3))[room > 0])
    x <- profile_lik(
      y ~ dnorm(a + b * (x > c), s), "b", c(a = 0, b = 1, c = 5, s = 1),
      c(c = splits[[1L]], s = 0), c(c = sort(d$x)[[22L]] - 1e-9), data = d
    )
    expect_close(range(ends_of(x)), range(jumps - reach, jumps + reach))
  }
})

test_that("the rounding in a difference of lgamma() is not taken for a gain", {
  for (catches in list(c(9, 10, 12, 5), c(14, 10, 11, 2), c(13, 7, 8, 4))) {
    n <- sum(catches)
    ends <- function(log_orders) {
      loglik <- function(p) {
        misses <- 4 * p[[1L]] - sum(cumsum(catches))
        log_orders(p[[1L]]) + n * log(p[[2L]]) + misses * log1p(-p[[2L]])
      }
      ends_of(profile_lik(loglik, "N", c(N = 2 * n, p = 0.2), c(n, 0), c(Inf, 1)))
    }
    expect_equal(
      ends(function(size) lgamma(size + 1) - lgamma(size - n + 1)),
      ends(function(size) sum(log(size + 1 - seq_len(n)))), tolerance = 1e-5
    )
  }
})

test_that("a quantity that is flat at the estimate reaches the values that it takes elsewhere", {
  # Warfarin in one subject (O'Reilly et al. 1963, 1968).
  d <- data.frame(
    time = c(0.5, 1, 2, 3, 6, 9, 12, 24, 36, 48, 72),
    y = c(0, 1.9, 3.3, 6.6, 9.1, 10.8, 8.6, 5.6, 4, 2.7, 0.8)
  )
  level <- function(time, lag, ka, clearance, volume) {
    since <- pmax(time - lag, 0)
    ke <- clearance / volume
    100 / volume * ka / (ka - ke) * (exp(-ke * since) - exp(-ka * since))
  }
  x <- profile_lik(
    y ~ dnorm(level(time, lag, ka, clearance, volume), s),
    list(early = ~ level(0.375, lag, ka, clearance, volume)),
    c(lag = 0.7, ka = 0.4, clearance = 0.25, volume = 8, s = 0.5),
    c(0, 0.1, 0.01, 2, 0.01), c(3, 10, 2, 50, 10), data = d
  )
  # From optim(), with the lag solved for and `s` concentrated out.
  expect_set(x, c(0, 0.3444817), "bc")
  band <- predict(x, data.frame(time = c(0.3, 0.45, 0.5)), interval = "confidence")
  expect_close(band$upr, c(0.1059677, 0.5798823, 0.7351718))
})

test_that("the ends in a poorly identified model are the same on any scale", {
  skip_on_cran()
  script <- parse(shared_path("problems", "faults", "core-scale.R"))
  fault <- new.env(parent = globalenv())
  for (line in script) if (identical(line[[1L]], quote(`<-`))) eval(line, fault)
  right <- c(0.263809, -0.4171115)
  expect_close(c(confint(fault$a)[1L, 2L], confint(fault$a)[2L, 1L]), right)
  expect_close(c(10^confint(fault$b)[1L, 2L], confint(fault$b)[2L, 1L]), right)

  # From this start the search meets other corners of the loose rates first.
  spreads <- rep(c(0.3, 0.03, 0.05, 0.2), c(8L, 1L, 1L, 4L))
  fault$moved <- fault$to(fault$start) + withr::with_seed(1L, rnorm(14L)) * spreads
  again <- with(fault, profile_lik(
    y ~ dnorm(means(from(.par[1:10])), 10^c(cv1, cv2, cv3, cv4)[output] * mean), "alpha_cer",
    pmin(pmax(moved, to(lower)), to(upper)), to(lower), to(upper), data = d
  ))
  expect_close(confint(again)[[1L]], right[[2L]])
})
