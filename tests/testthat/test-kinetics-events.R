# Resets, steady states, brief events and vanishing states, against closed forms and deSolve.

# A quantity of the solution, as a function of the parameters.
quantity_for <- function(formulas, request, rows, start) {
  rows$y <- ifelse(seq_len(nrow(rows)) == nrow(rows), 0, NA)
  model <- as_lik_model(c(formulas, y ~ dnorm(A + 0 * k, 1)), start, data = rows)
  solved_function(read_solved(request[[2L]], environment(request), model), model)
}

value_of <- function(formulas, request, rows = undosed, start = c(k = 0.1)) {
  unname(quantity_for(formulas, request, rows, start)(start))
}

expect_value <- function(formulas, request, expected, ..., tolerance = 1e-7) {
  value <- value_of(formulas, request, ...)
  testthat::expect_equal(value, expected, tolerance = tolerance, label = deparse1(request))
}

expect_exact_slopes <- function(formulas, request, rows, start) {
  fn <- quantity_for(formulas, request, rows, start)
  tape <- function_tape(fn, start)
  found <- call_rust(rs_tape_values, tape = tape, points = as.double(start), slopes = TRUE)
  difference <- function(j) {
    step <- 1e-5 * start * (seq_along(start) == j)
    (fn(start + step) - fn(start - step)) / (2 * step[[j]])
  }
  expected <- vapply(seq_along(start), difference, 0)
  testthat::expect_equal(as.double(found$slopes), as.double(expected), tolerance = 1e-5)
}

undosed <- data.frame(time = c(1, 5))
bolus <- data.frame(time = c(0, 4), amt = c(100, 0))
decay <- list(d(A) ~ -k * A)
area <- function(amount, span) amount / 0.1 * -expm1(-0.1 * span)

test_that("a window goes on through a steady-state dose and through a reset", {
  rows <- data.frame(time = c(0, 24, 30), amt = c(100, 100, 0), ss = c(0, 1, 0), ii = 12)
  reset <- transform(rows, ss = 0, evid = c(1, 4, 0))
  for (case in list(list(rows, 100 / -expm1(-1.2)), list(reset, 100))) {
    top <- case[[2L]]
    expect_value(decay, ~ auc(A, 12, 30), area(100, 24) - area(100, 12) + area(top, 6), case[[1L]])
    expect_value(decay, ~ auc(A, 24, 36), area(top, 12), case[[1L]])
    expect_value(decay, ~ time_above(A, 50, 0, 48), 10 * log(2 * top / 50), case[[1L]])
    expect_value(decay, ~ trough(A, 0, 30), 100 * exp(-2.4), case[[1L]])
    expect_value(decay, ~ trough(A, 24, 30), top * exp(-0.6), case[[1L]])
    expect_value(decay, ~ peak(A, 1, 30), top, case[[1L]])
    expect_exact_slopes(decay, ~ auc(A, 12, 30), case[[1L]], c(k = 0.1))
  }
  emptied <- data.frame(time = c(0, 24, 30), amt = c(100, 0, 0), evid = c(1, 3, 0))
  expect_value(list(d(A) ~ 1 - k * A), ~ trough(A, 1, 30), 0, emptied)
})

test_that("an event has happened at its own time, and one at a given time happens", {
  for (moment in c(0.3, 1, 3, 7, 24)) {
    for (test in c(">=", "==")) {
      event <- eval(bquote(when(.(call(test, quote(time), moment))) ~ list(A = A + 100)))
      model <- c(decay, initial(A) ~ 10, event)
      after <- 100 + 10 * exp(-0.1 * moment)
      expect_value(model, ~ at(A, moment + 0:1), after * exp(-0.1 * 0:1))
      expect_value(model, ~ at(A, moment + 2), after * exp(-0.2))
      expect_value(model, ~ peak(A, 0, moment), 10)
    }
  }
  expect_value(c(decay, when(time > 3) ~ list(A = 100)), ~ at(A, 3), 0)
  moved <- c(decay, when(time == moment) ~ list(A = 100))
  expect_exact_slopes(moved, ~ at(A, 5), undosed, c(k = 0.1, moment = 2.7))
  flagged <- c(decay, d(B) ~ 0, when(time > 2) ~ list(B = 1), when(B == 1) ~ list(A = 100))
  expect_value(flagged, ~ at(A, 5), 100 * exp(-0.3))
  for (event in list(when(time %% 2 == 0) ~ list(A = 1), when(A == 5) ~ list(A = 1))) {
    expect_refusal(value_of(c(decay, event), ~ at(A, 5)), "formula", "Write an inequality")
  }
})

test_that("a steady state waits for lagged doses, and comes from the past", {
  rows <- data.frame(time = c(0, 1), amt = c(100, 0), ss = c(1, 0), ii = 8)
  for (delay in c(3, 15, 17, 100)) {
    expected <- 100 * exp(-0.1 * ((2 - delay) %% 8)) / -expm1(-0.8)
    lagged <- list(lag(A) ~ tlag)
    start <- c(k = 0.1, tlag = delay)
    expect_value(c(decay, lagged), ~ at(A, 2), expected, rows, start)
    expect_value(c(d(A) ~ -k * (1 + (time > 6)) * A, lagged), ~ at(A, 2), expected, rows, start)
  }
  induced <- list(d(A) ~ -k * (1 + (time > 6)) * A)
  expect_value(induced, ~ at(A, 0), 100 / -expm1(-0.8), rows)
  later <- transform(rows, time = time + 8)
  expect_value(induced, ~ at(A, 8), 100 + 100 / -expm1(-0.8) * exp(-1), later)
  expect_exact_slopes(induced, ~ at(A, 9), later, c(k = 0.1))
  for (interval in c(0, 12)) {
    endless <- data.frame(time = c(0, 12), amt = 0, rate = c(2, 0), ii = interval, ss = c(1, 0))
    expect_value(decay, ~ at(A, 12), 20 * exp(-1.2), endless)
    expect_value(induced, ~ at(A, 12), 20 * exp(-1.8), endless)
  }
})

test_that("the end of time comes after late switches, events and pulses", {
  expect_value(list(d(A) ~ ifelse(time > 24, 2, 1) - k * A, initial(A) ~ 1 / k), ~ at(A, Inf), 20)
  late <- c(decay, when(time >= 1000) ~ list(A = A + 100))
  expect_value(late, ~ auc(A, 0, Inf), 1000)
  expect_value(late, ~ peak(A, 0, Inf), 100)
  expect_value(list(d(A) ~ 100 * (time > 24 & time < 25) - k * A), ~ auc(A, 0, Inf), 1000)
  expect_value(list(d(A) ~ dnorm(time, 500, 1) - k * A), ~ auc(A, 0, Inf), 10)
  expect_value(decay, ~ auc(A * time, 0, Inf), 1e4, bolus)
  daily <- (500 * -expm1(-2.4) + exp(-2.4) * area(100, 12)) / -expm1(-3.6)
  expect_value(list(d(A) ~ -k * (1 + (time %% 24 < 12)) * A), ~ auc(A, 0, Inf), daily, bolus)
  expect_value(list(d(A) ~ (floor(time / 24) == 7) - k * A), ~ auc(A, 0, Inf), 240)
})

test_that("no step passes over a pulse, a wave or a brief excursion", {
  for (width in c(1, 0.01)) {
    pulse <- list(d(A) ~ dnorm(time, 80, sd) - k * A)
    start <- c(k = 0.1, sd = width)
    expect_value(pulse, ~ at(A, 100), exp(-2 + (0.1 * width)^2 / 2), undosed, start)
  }
  spike <- list(d(A) ~ 1 + 2^(-1e4 * (time - 80)^2))
  expect_value(spike, ~ at(A, 500), 500 + sqrt(pi / log(2)) / 100)
  expect_value(list(d(A) ~ sin(time)^1000), ~ at(A, 10 * pi), 10 * pi * dbinom(500, 1000, 0.5))
  expect_value(list(d(age) ~ 1, d(A) ~ 1 + dnorm(age, 80, 0.5)), ~ at(A, 500), 501)
  box <- list(d(A) ~ ifelse((time - 50)^2 < 1, 10, 0) - k * A)
  expect_value(box, ~ at(A, 60), area(10, 2) * exp(-0.9))
  waving <- function(t) 100 * exp(-0.1 * t) * (1 + 0.5 * sin(2 * pi * t))
  top <- optimize(waving, c(0, 0.5), maximum = TRUE, tol = 1e-10)$objective
  expect_value(decay, ~ peak(A * (1 + 0.5 * sin(2 * pi * time)), 0, 24), top, bolus)
  expect_value(decay, ~ time_above(A + 2 * cos(2 * pi * (time - 15) / 24), 1, 0, 168), 56)
  curve <- function(t) 100 * absorbed(1, 0.1, t)
  summit <- log(10) / 0.9
  for (level in c(0.9995, 0.999999) * curve(summit)) {
    cross <- function(range) uniroot(function(t) curve(t) - level, range, tol = 1e-13)$root
    expect_value(
      list(d(G) ~ -G, d(A) ~ G - k * A),
      ~ time_above(A, level, 0, 24),
      cross(c(summit, 24)) - cross(c(0, summit)),
      bolus,
      tolerance = 1e-4
    )
  }
})

test_that("a state keeps its digits far below its peak, and does not pass through 0", {
  tail <- uniroot(function(z) 10 * (log(100) - z) + 100 - exp(z) - 1000, c(-99, 0), tol = 1e-12)
  expect_equal(log(value_of(list(d(A) ~ -10 * A / (10 + A)), ~ at(A, 100), bolus)), tail$root)
  for (km in 10^-c(3, 5, 8, 14)) {
    saturated <- list(d(A) ~ -5 * A / (k + A))
    expect_identical(value_of(saturated, ~ at(A, 50), bolus, c(k = km)), 0)
  }
  dissolving <- list(d(A) ~ -k * A^(2 / 3), d(B) ~ k * A^(2 / 3) - 0.1 * B)
  expect_value(dissolving, ~ at(A, c(10, 50)), c((100^(1 / 3) - 10 / 3)^3, 0), bolus, c(k = 1))
  expect_exact_slopes(dissolving, ~ at(B, 20), bolus, c(k = 1))
  weibull <- list(d(A) ~ -k * time^(k - 1) * A, d(B) ~ k * time^(k - 1) * A)
  expect_value(weibull, ~ at(B, c(0.5, 10)), -100 * expm1(-c(0.5, 10)^0.6), bolus, c(k = 0.6))
  expect_exact_slopes(weibull, ~ at(B, 2), bolus, c(k = 0.6))

  skip_if_not_installed("deSolve")
  solved <- function(y, end, rate) {
    rates <- function(t, y, p) list(rate(t, y))
    deSolve::lsoda(y, c(0, end), rates, NULL, rtol = 1e-12, atol = 1e-12)[[2L, 2L]]
  }
  regrowing <- list(d(A) ~ -k * A, d(N) ~ N * (1 - N / 1e9) - 5 * A / (A + 10) * N)
  logged <- solved(log(1e6), 120, function(t, y) 1 - exp(y) / 1e9 - 5 / (1 + 0.1 * exp(0.1 * t)))
  expect_value(c(regrowing, initial(N) ~ 1e6), ~ at(N, 120), exp(logged), bolus)
  hill <- list(d(A) ~ -k * A, d(R) ~ 10 / (1 + (A / 5)^h) - 0.01 * R)
  for (h in c(0.5, 1.7)) {
    expected <- solved(0, 168, function(t, y) 10 / (1 + (20 * exp(-5 * t))^h) - 0.01 * y)
    expect_value(hill, ~ at(R, 168), expected, bolus, c(k = 5, h = h))
    expect_exact_slopes(hill, ~ at(R, 168), bolus, c(k = 5, h = h))
  }
})

test_that("a quantity's `id` must be in the data, and may be a large number", {
  expect_refusal(value_of(decay, ~ at(A, 1, id = 2), bolus), "quantity", "no column `id`")
  rows <- data.frame(id = rep(c(1L, 100000L), each = 2L), time = 0:1, amt = c(1, 0, 2, 0))
  expect_value(decay, ~ at(A, 1, id = 100000), 2 * exp(-0.1), rows)
})

test_that("a product that nothing consumes keeps what a pre-equilibration gave it", {
  rows <- data.frame(time = c(0, 1), ss = c(1, 0))
  for (flux in alist(k * A, k * A / (1 + A))) {
    formulas <- c(
      lapply(list(bquote(d(A) ~ -.(flux)), bquote(d(B) ~ .(flux))), eval),
      initial(A) ~ 10
    )
    expect_value(formulas, ~ at(B, 1), 10, rows)
  }
})
