# Differential equations with doses, against closed forms and other solvers.

# The values of `code` in the model's rows as a function of the parameters, and their exact slopes.
solution_for <- function(formulas, start, rows, code) {
  rows$y <- ifelse(seq_len(nrow(rows)) == nrow(rows), 0, NA)
  observation <- stats::as.formula(bquote(y ~ dnorm(.(code), 1)), parent.frame())
  model <- as_lik_model(c(formulas, observation), start, data = rows)
  fn <- function_at_new_rows(model, code, new_rows_of(model, NULL))
  tape <- function_tape(fn, start)
  found <- call_rust(rs_tape_values, tape = tape, points = as.double(start), slopes = TRUE)
  list(at = fn, slopes = matrix(found$slopes, ncol = length(start), byrow = TRUE))
}

expect_solution <- function(formulas, start, rows, code, expected, tolerance = 1e-8) {
  solution <- solution_for(formulas, start, rows, code)
  size <- max(abs(expected(start)))
  testthat::expect_lt(max(abs(solution$at(start) - expected(start))) / size, tolerance)
  slopes <- central_difference(expected, start, 1e-6)
  testthat::expect_lt(max(abs(solution$slopes - slopes) %*% abs(start)) / size, 1e-5)
}

# The second formula for `central` is the same, but not linear for all that the solver can tell.
oral_forms <- lapply(alist(ke * central, ke * central * exp(0 * central)), function(elimination) {
  list(
    d(gut) ~ -ka * gut,
    stats::as.formula(bquote(d(central) ~ ka * gut - .(elimination))),
    lag(gut) ~ tlag,
    fraction(gut) ~ share,
    fraction(central) ~ share^2
  )
})

# By superposition, from each dose's own curve. A steady state is 300 earlier doses.
superposed <- function(rows, p) {
  curve <- function(t, is_oral, integrated) {
    decay <- function(k) {
      if (integrated) -expm1(-k * pmax(t, 0)) / k else (t >= 0) * exp(-k * pmax(t, 0))
    }
    if (is_oral) {
      p[["ka"]] / (p[["ka"]] - p[["ke"]]) * (decay(p[["ke"]]) - decay(p[["ka"]]))
    } else {
      decay(p[["ke"]])
    }
  }
  total <- numeric(nrow(rows))
  for (k in seq_len(nrow(rows))) {
    row <- rows[k, ]
    later <- k:nrow(rows)
    if (row$evid >= 3 || row$ss == 1) {
      total[later] <- 0
    }
    if (row$amt == 0) {
      next
    }
    is_oral <- row$cmt == "gut"
    amount <- row$amt * p[["share"]]^(2 - is_oral)
    span <- if (row$rate > 0) amount / row$rate else row$dur
    for (start in row$time + is_oral * p[["tlag"]] + row$ii * (-300 * row$ss):row$addl) {
      t <- rows$time[later] - start
      added <- if (span > 0) {
        (curve(t, is_oral, TRUE) - curve(t - span, is_oral, TRUE)) / span
      } else {
        curve(t, is_oral, FALSE)
      }
      total[later] <- total[later] + amount * added
    }
  }
  total
}

random_dosing <- function(count = 14L) {
  is_dose <- c(TRUE, runif(count - 2L) < 0.4, FALSE)
  pick <- function(...) is_dose * sample(c(...), count, TRUE)
  rows <- data.frame(
    time = cumsum(sample(c(0, 0.5, 2, 7), count, TRUE)),
    amt = pick(10, 45),
    ii = pick(4, 12),
    addl = pick(0, 0, 3),
    ss = pick(0, 0, 0, 1),
    cmt = sample(c("gut", "central"), count, TRUE),
    rate = pick(0, 0, 7),
    evid = pick(1, 1, 1, 4)
  )
  rows$dur <- (rows$rate == 0) * pick(0, 1.25)
  rows
}

test_that("random dosing tables give the closed form and its derivatives, by both methods", {
  withr::local_seed(30)
  for (draw in 1:12) {
    rows <- random_dosing()
    p <- c(
      ka = exp(rnorm(1L)),
      ke = runif(1L, 0.05, 0.3),
      tlag = runif(1L, 0.1, 5),
      share = runif(1L, 0.4, 1)
    )
    for (form in oral_forms) {
      expect_solution(form, p, rows, quote(central), function(p) superposed(rows, p))
    }
  }
})

test_that("random dosing tables agree with rxode2", {
  skip_if_not_installed("rxode2")
  withr::local_seed(31)
  rxode2 <- asNamespace("rxode2")
  model <- rxode2$rxode2(
    "d/dt(gut) = -ka * gut; d/dt(central) = ka * gut - ke * central / (1 + central / 9)"
  )
  p <- c(ka = 0.9, ke = 3)
  for (draw in 1:5) {
    rows <- transform(
      random_dosing(),
      time = time + seq_along(time) / 7,
      ss = 0,
      evid = pmin(evid, 1)
    )
    rows$ii <- rows$ii * (rows$addl > 0)
    ours <- solution_for(
      list(d(gut) ~ -ka * gut, d(central) ~ ka * gut - ke * central / (1 + central / 9)),
      p,
      rows,
      quote(central)
    )
    theirs <- rxode2$rxSolve(model, p, rows, rtol = 1e-11, atol = 1e-13)
    expect_equal(ours$at(p)[rows$amt == 0], theirs$central, tolerance = 1e-7)
  }
})

test_that("equal rates, very fast ones and a far tail keep their digits", {
  rows <- data.frame(time = c(0, 1e-3, 1, 30, 200), amt = c(1, 0, 0, 0, 0))
  chain <- list(d(a) ~ -k * a, d(b) ~ k * (a - b), d(c) ~ k * (b - c))
  solution <- solution_for(chain, c(k = 1), rows, quote(c))
  expect_close(solution$at(c(k = 1))[-1L], dgamma(rows$time[-1L], 3), 1e-12)
  quick <- solution_for(
    list(d(a) ~ -ka * a, d(b) ~ ka * a - ke * b),
    c(ka = 1, ke = 1),
    rows,
    quote(b)
  )
  expect_close(quick$at(c(ka = 1e8, ke = 0.01))[-1L], absorbed(1e8, 0.01, rows$time[-1L]), 1e-12)
})

test_that("switches, events and changing covariates have the right derivatives", {
  rows <- data.frame(time = c(0.4, 1.7, 3, 5.5, 9), w = c(1, 1, 2, NA, 1))
  t <- rows$time
  zero_order <- list(d(a) ~ ifelse(time < span, 1 / span, 0) - k * a)
  expect_solution(zero_order, c(span = 2.2, k = 0.3), rows, quote(a), function(p) {
    -expm1(-p[["k"]] * pmin(t, p[["span"]])) / prod(p) * exp(-p[["k"]] * pmax(t - p[["span"]], 0))
  })
  emptying <- list(d(a) ~ -k * (a > 0), initial(a) ~ full, d(b) ~ a + (time %% 2 < 1))
  expect_solution(emptying, c(k = 0.7, full = 3), rows, quote(b), function(p) {
    until <- pmin(t, p[["full"]] / p[["k"]])
    p[["full"]] * until - p[["k"]] * until^2 / 2 + t %/% 2 + pmin(t %% 2, 1)
  })
  refilled <- list(d(a) ~ -k * a, initial(a) ~ 1, when(a < low) ~ list(a = a / low))
  expect_solution(refilled, c(k = 0.4, low = 0.45), rows, quote(a), function(p) {
    exp(-p[["k"]] * (t %% (-log(p[["low"]]) / p[["k"]])))
  })
  weighed <- list(d(a) ~ -k * w^b * a, initial(a) ~ 5)
  expect_solution(weighed, c(k = 0.2, b = 0.75), rows, quote(a), function(p) {
    5 * exp(-p[["k"]] * (pmin(t, 3) + 2^p[["b"]] * pmax(t - 3, 0)))
  })
})

test_that("a stiff system, and a long chain, agree with deSolve", {
  skip_if_not_installed("deSolve")
  rows <- data.frame(time = 10^(-3:4))
  robertson <- list(
    d(a) ~ v * b * c - u * a,
    d(c) ~ w * b^2,
    d(b) ~ u * a - v * b * c - w * b^2,
    initial(a) ~ 1
  )
  p <- c(u = 0.04, v = 1e4, w = 3e7)
  rates <- function(t, y, p) {
    list(
      c(-1, 1, 0) * (p[[1L]] * y[1L] - p[[2L]] * y[2L] * y[3L]) + c(0, -1, 1) * p[[3L]] * y[2L]^2
    )
  }
  expected <- deSolve::radau(c(1, 0, 0), c(0, rows$time), rates, p, rtol = 1e-12, atol = 1e-20)
  expect_close(solution_for(robertson, p, rows, quote(b))$at(p), expected[-1L, 3L], 1e-8)
  states <- lapply(paste0("s", 1:60), as.name)
  chain <- Map(
    function(to, from) stats::as.formula(bquote(d(.(to)) ~ k * (.(from) - .(to)))),
    states,
    c(0, states[-60L])
  )
  rows <- data.frame(time = c(0, 20, 30, 45), amt = c(1, 0, 0, 0))
  expect_solution(chain, c(k = 2), rows, quote(s60), function(p) dgamma(rows$time * p[["k"]], 60))
})

test_that("a solution that blows up or chatters is an undefined point, and prints nothing", {
  rows <- data.frame(time = c(0.5, 3))
  blowing <- solution_for(list(d(a) ~ k * a^2, initial(a) ~ 1), c(k = 0.1), rows, quote(a))
  expect_silent(values <- blowing$at(c(k = 1)))
  expect_equal(values, c(2, NaN), tolerance = 1e-8)
  chattering <- solution_for(
    list(d(a) ~ ifelse(a > 0, -k, k), initial(a) ~ 1),
    c(k = 0.1),
    rows,
    quote(a)
  )
  expect_equal(chattering$at(c(k = 1)), c(0.5, NaN))
})

test_that("the shared systems give their sets", {
  skip_on_cran()
  for (name in c("nimotuzumab", "warfarin", "influenza")) {
    x <- do.call(profile_lik, get(paste0(name, "_problem"))())
    expect_true(glance(x)$compiled)
    expect_kinetic_answers(x, name, 1e-5)
  }
})

two_subjects <- data.frame(
  ID = rep(c("a", "b"), each = 6L),
  TIME = c(0, 1, 2, 6, 13, 20),
  AMT = c(100, 0, 0, 0, 0, 0),
  ADDL = c(1, 0, 0, 0, 0, 0),
  II = 12,
  wt = rep(c(60, 90), each = 6L),
  DV = c(0, 6.9, 8.1, 6, 9.6, 6.5, 0, 4.2, 5.8, 3.9, 6.8, 4.1)
)
oral_model <- list(
  d(gut) ~ -ka * gut,
  d(central) ~ ka * gut - ke * central,
  cp = ~ central / volume,
  volume = ~ V * wt / mean(wt),
  half_life = ~ log(2) / ke,
  DV ~ dnorm(cp, s)
)
oral_fit <- function(quantity = "half_life", data = two_subjects, model = oral_model) {
  profile_lik(
    model,
    quantity,
    c(ka = 1.5, ke = 0.1, V = 12, s = 0.5),
    0,
    data = data,
    control = ends_only
  )
}

test_that("quantities on the solution give the sets of their closed forms", {
  top <- quote(log(ka / ke) / (ka - ke))
  curve <- function(t, wt = 60) bquote(100 / (V * .(wt) / 75) * absorbed(ka, ke, .(t)))
  pairs <- list(
    c(quote(at(cp, 5, id = "b")), curve(5, 90)),
    c(quote(peak_time(cp, 0, 12)), top),
    c(quote(peak(cp, 0, 12)), curve(top)),
    c(quote(trough(cp, 6, 12)), curve(12)),
    c(quote(auc(cp, 0, Inf)), quote(200 / (ke * V * 0.8))),
    c(quote(half_life), quote(log(2) / ke)),
    c(quote(auc(gut, 12, 13)), quote(100 * (1 + exp(-12 * ka)) * -expm1(-ka) / ka)),
    c(quote(time_above(gut, 20 * s, 0, 12)), quote(log(5 / s) / ka)),
    c(quote(ke * trough_time(cp, 6, 20)), quote(12 * ke))
  )
  ends <- function(k) {
    ends_of(oral_fit(lapply(pairs, function(pair) one_sided(pair[[k]], environment()))))
  }
  expect_close(ends(1L), ends(2L), 1e-6)
})

test_that("predictions keep each subject's doses, or take those of the new rows", {
  x <- oral_fit()
  p <- as.list(maximum_of(x))
  single <- function(t, wt) (t >= 0) * 100 / (p$V * wt / 75) * absorbed(p$ka, p$ke, t)
  new <- data.frame(id = c("b", "a", "b"), time = c(30, 4, 12.5))
  expect_close(
    predict(x, new),
    single(new$time, c(90, 60, 90)) + single(new$time - 12, c(90, 60, 90)),
    1e-9
  )
  expect_close(predict(x, data.frame(id = "a", time = 4, wt = 120)), single(4, 120), 1e-9)
  regimen <- data.frame(time = c(0, 15), amt = c(50, 0), wt = 70)
  expect_close(predict(x, regimen, output = "gut"), 50 * exp(-p$ka * c(0, 15)), 1e-9)
  band <- predict(x, new[2L, ], interval = "confidence", output = "cp")
  expect_close(unlist(band[-1L]), ends_of(oral_fit(~ at(cp, 4))), 1e-5)
  wider <- predict(x, new[2L, ], interval = "prediction")
  expect_true(wider$lwr < band$lwr && wider$upr > band$upr)
  expect_refusal(predict(x, new["time"]), "argument", "needs the `id`")
  expect_refusal(predict(x, regimen[1:2]), "argument", "needs the column `wt`")
  expect_identical(is.na(simulate(x, seed = 1)$sim_1), two_subjects$AMT > 0)
  drawn <- ggplot2::ggplot_build(autoplot(x, "solution", c("DV", "gut"), along = c(1, 5, 14)))$data
  expect_identical(vapply(drawn, nrow, 0L), c(12L, 12L, 10L))
  stored <- unserialize(serialize(oral_fit(~ peak(cp, 0, 12)), NULL))
  expect_close(profile_at(stored, ends_of(stored))$deviance, rep(qchisq(0.95, 1), 2L), 1e-5)
})

test_that("a wrong table or formula is refused, with its row or its text", {
  changed <- function(...) oral_fit(data = transform(two_subjects, ...))
  expect_refusal(changed(CMT = "depot"), "data", "row 1, 7 .*`depot`, but the states are")
  expect_refusal(changed(TIME = replace(TIME, 4L, 0.5)), "data", "row 4 .*before")
  expect_refusal(changed(AMT = replace(AMT, 7L, -1)), "data", "row 7 .*negative")
  expect_refusal(changed(II = 0), "data", "no interval")
  expect_refusal(changed(DV = replace(DV, 1L, 2)), "data", "row 1 .*also has a value")
  expect_refusal(changed(wt = replace(wt, 7:12, NA)), "data", "`wt` is missing")
  expect_refusal(changed(dose = AMT, AMT = NULL), "data", "name it `amt`")
  with_more <- function(...) oral_fit(model = c(oral_model, list(...)))
  expect_refusal(with_more(a = ~ b + 1, b = ~ 2 * a), "formula", "`a` uses `b` uses `a`")
  expect_refusal(with_more(lag(gut) ~ tlag), "formula", "`lag\\(gut\\) ~ tlag`, `tlag` is no")
  expect_refusal(with_more(initial(depot) ~ 1), "formula", "no such state")
  expect_refusal(with_more(ke = ~ ka / 2), "formula", "both a named expression and a parameter")
  expect_refusal(with_more(lag(gut) ~ central), "formula", "cannot depend on `central`")
  expect_refusal(with_more(fraction(gut) ~ besselI(ka, 1)), "formula", "because of `besselI")
  expect_refusal(
    oral_fit(model = replace(oral_model, 1L, list(d(gut) ~ -ka * max(gut, 0)))),
    "formula",
    "pmax"
  )
  expect_refusal(oral_fit(~ 2 * cp), "quantity", "Say when")
  expect_refusal(oral_fit(~ peak(cp, 5, 1)), "quantity", "`from` before `to`")
})

test_that("named expressions serve a model without states too", {
  named <- list(
    ke = ~ CL / V,
    curve = ~ absorbed(ka, ke, time) * dose / V,
    dose = ~4,
    conc ~ dnorm(curve, s)
  )
  fit <- function(model, quantity) {
    profile_lik(
      model,
      quantity,
      c(CL = 0.02, V = 0.4, ka = 2, s = 1),
      0,
      data = one_subject,
      control = ends_only
    )
  }
  expect_equal(
    ends_of(fit(named, "ke")),
    ends_of(fit(conc ~ dnorm(absorbed(ka, CL / V, time) * 4 / V, s), ~ CL / V)),
    tolerance = 1e-6
  )
})

two_weights <- data.frame(
  ID = rep(1:2, each = 3L),
  TIME = c(0, 2, 4),
  AMT = c(10, 0, 0),
  WT = rep(c(50, 100), each = 3L),
  DV = c(NA, 9, 8)
)

decay_model <- function(rate, rows = two_weights, ...) {
  formulas <- lapply(c(bquote(d(A) ~ .(rate)), quote(DV ~ dnorm(A, 1))), eval, parent.frame())
  as_lik_model(c(formulas, list(...)), c(k = 0.05), data = rows)
}

amounts_in <- function(model, newdata = NULL, code = quote(A)) {
  function_at_new_rows(model, code, new_rows_of(model, newdata), model$start)(model$start)
}

test_that("the time runs between the rows however its column is spelt", {
  model <- decay_model(quote(-k * TIME * A))
  expect_close(amounts_in(model), 10 * exp(-0.025 * two_weights$TIME^2), 1e-8)
  expect_close(amounts_in(model, list(id = 1, time = 3), quote(A * TIME)), 30 * exp(-0.225), 1e-8)
})

test_that("zeros beside doses, dots and blanks are no values", {
  loglik <- function(...) loglik_at(decay_model(quote(-k * A), transform(two_weights, ...)))
  right <- 2 * sum(dnorm(9:8, 10 * exp(-0.05 * c(2, 4)), log = TRUE))
  expect_close(loglik(DV = c(0, 9, 8), MDV = 0), right, 1e-10)
  expect_close(loglik(DV = c(0, 9, 8), MDV = c(NA, 0, 0)), right, 1e-10)
  expect_close(loglik(DV = c(".", "9", "8")), right, 1e-10)
  expect_close(loglik(DV = c(10, 9, 8), MDV = 0), right + 2 * dnorm(0, log = TRUE), 1e-10)
  expect_refusal(loglik(DV = c(10, 9, 8), MDV = c(NA, 0, 0)), "data", "also has a value")
  expect_refusal(loglik(ID = c("1", ".", ".")), "data", "`id` is missing")
  expect_refusal(loglik(AMT = NULL, EVID = c(1, 0, 0)), "data", "row 1, 4 .*`amt`")
  amounts <- function(test, values) {
    amounts_in(decay_model(bquote(-k * (1 + .(test)) * A), transform(two_weights, WT = values)))
  }
  right <- 10 * exp(-0.05 * two_weights$ID * two_weights$TIME)
  dotted <- c("50", ".", "", "100", " .", ".")
  for (values in list(dotted, factor(dotted), as.character(two_weights$WT))) {
    expect_close(amounts(quote(WT > 80), values), right, 1e-10)
  }
  expect_close(amounts(quote(WT == "high"), c("low", ".", "", "high", ".", "")), right, 1e-10)
  expect_refusal(amounts(quote(WT > 80), "heavy"), "data", "`WT` is not a number")
})

test_that("a call gives each row its own value, or is refused", {
  decayed <- function(factor) 10 * exp(-0.05 * factor * two_weights$TIME)
  weights <- two_weights$WT
  capped <- function(w) pmin(w, 80)
  pairs <- list(
    list(quote(-ifelse(k > 0, k * A, 0)), 1),
    list(quote(-ifelse(no = 0, test = k > 0, yes = k * WT / 70) * A), weights / 70),
    list(quote(-k * ifelse(mean(WT) > 0, WT / max(WT), 0) * A), weights / 100),
    list(quote(-k * capped(WT) / median(WT[AMT > 0]) * A), pmin(weights, 80) / 75),
    list(quote(-k * cbind(1, WT)[, 2] / 70 * A), weights / 70),
    list(quote(-k * c(1, 3)[ID] * A), c(1, 3)[two_weights$ID])
  )
  for (pair in pairs) {
    expect_close(amounts_in(decay_model(pair[[1L]])), decayed(pair[[2L]]), 1e-8)
  }
  named <- decay_model(quote(-ke * A), ke = ~ ifelse(k > 0, k * size, 0), size = ~ WT / 70)
  expect_close(amounts_in(named), decayed(weights / 70), 1e-8)
  expect_close(amounts_in(named, code = quote(ifelse(k > 0, A, 0))), decayed(weights / 70), 1e-8)
  pooled <- function(w) min(w, 80)
  mixed <- function(w) w * min(w, 80)
  factors <- alist(
    min(WT, 80), base::max(c(WT, 80)), isTRUE(A > 0), sum(WT, 1), WT[1], pooled(WT), mixed(WT),
    A[1], length(A), any(A > 0), mean(time), rev(A), mixed(A)
  )
  for (factor in factors) {
    expect_refusal(decay_model(bquote(-k * .(factor) * A)), "formula", "their own value")
  }
  expect_refusal(decay_model(quote(-ke * A), ke = ~ k * min(WT, 80)), "formula", "`pmin\\(\\)`")
})

test_that("predictions use all that the new rows say, or refuse it", {
  model <- decay_model(quote(-k * WT / usual * A), usual = ~50)
  at <- function(...) amounts_in(model, data.frame(...))
  grid <- expand.grid(time = c(1, 4), WT = c(50, 200), id = 2:1)
  expect_close(at(grid), 10 * exp(-1e-3 * grid$WT * grid$time), 1e-10)
  expect_close(at(id = 1, time = 4, wt = 200), 10 * exp(-0.8), 1e-10)
  expect_close(at(id = 1, time = c(0, 1, 4), WT = c(50, 200, NA))[[3L]], 10 * exp(-0.65), 1e-10)
  expect_identical(at(id = 1, time = c(0, 4), amt = 0, evid = 1:0), c(0, 0))
  expect_identical(at(id = 9, time = c(0, 4), amt = 0, WT = 70), c(0, 0))
  expect_refusal(at(id = 1, time = c(1, 1, 4), WT = 1:3), "argument", "several values of `WT`")
  expect_refusal(at(time = c(0, 1, 1), amt = c(5, 0, 0), WT = 1:3), "argument", "several values")
  expect_refusal(at(id = 1, time = c(0, 4), amt = 0), "argument", "placebo")
  expect_refusal(at(id = 1, time = c(2, 4), evid = c(3, 0)), "argument", "`evid` but no dose")
  expect_refusal(at(id = 9, time = c(0, 4), amt = c(5, 0), WT = NA), "data", "`WT` is missing")
  expect_refusal(at(id = 1, time = c(-5, 5)), "argument", "-5 is before")
  expect_refusal(at(id = 1, time = 5, usual = 70), "argument", "constant of the model")
  rows <- data.frame(time = 1:2, dose = 100, DV = 90)
  grid <- expand.grid(time = c(1, 4), dose = c(50, 200))
  started <- decay_model(quote(-k * A), rows, initial(A) ~ dose)
  expect_close(amounts_in(started, grid), grid$dose * exp(-0.05 * grid$time), 1e-10)
  apart <- list(id = 1:2, time = c(1, 4), dose = c(50, 200))
  expect_close(amounts_in(started, apart), apart$dose * exp(-0.05 * apart$time), 1e-10)
})

test_that("a vector of the workspace with a value for each row is read as a column is", {
  mass <- two_weights$WT
  limits <- c(2, 3)
  pooled <- function(w) min(w, 80)
  for (factor in alist(min(mass, 80), pooled(mass), mass[1])) {
    expect_refusal(decay_model(bquote(-k * .(factor) * A)), "formula", "their own value")
  }
  rate <- quote(-k * ifelse(k > 0, pmin(mass, 80), 0) / median(mass) * min(limits, 4) * A)
  expected <- 10 * exp(-0.05 * pmin(mass, 80) / 75 * 2 * two_weights$TIME)
  model <- decay_model(rate)
  expect_close(amounts_in(model), expected, 1e-8)
  at <- function(...) amounts_in(model, data.frame(id = 2, time = 1:3, ...))
  expect_close(at(), 10 * exp(-0.05 * 80 / 75 * 2 * 1:3), 1e-8)
  expect_close(at(mass = 60), 10 * exp(-0.05 * 60 / 75 * 2 * 1:3), 1e-8)
})
