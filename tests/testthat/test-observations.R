d <- data.frame(
  x = 1:8 / 4, y = c(1.1, 0.4, 2.2, 1.9, 3.5, 2.8, 4.4, 5), k = c(0, 1, 1, 3, 2, 6, 5, 9)
)
p <- c(a = 0.5, b = 2, s = 0.7)
line <- 0.5 + 2 * d$x

test_that("each density gives its own log-likelihood, whole and by rows", {
  normal <- function(...) sum(dnorm(d$y, ..., log = TRUE))
  expect_loglik(y ~ dnorm(a + b * x, s), p, d, normal(line, 0.7), "normal")
  expect_loglik(y ~ stats::dnorm(sd = s, a + b * x), p, d, normal(line, 0.7), "normal")
  expect_loglik(y ~ dnorm(a + b * x, mean, log = TRUE), p[1:2], d, normal(line, line), "normal")
  expect_loglik(y ~ dnorm(a + b * x), p[1:2], d, normal(line), "normal")
  expect_loglik(y ~ dnorm(.par[["a"]] + .par[2] * x, x), p[1:2], d, normal(line, d$x), "normal")
  expect_loglik(
    y ~ dgamma(shape = 1 / s, rate = shape / (a + b * x)), p, d,
    sum(dgamma(d$y, 1 / 0.7, 1 / 0.7 / line, log = TRUE)), "density"
  )
  expect_loglik(
    k ~ dnbinom(mu = a + b * x, size = s), p, d,
    sum(dnbinom(d$k, mu = line, size = 0.7, log = TRUE)), "density"
  )
  expect_loglik(
    k > 2 ~ dbinom(1, plogis(a + b * x)), p[1:2], d,
    sum(dbinom(d$k > 2, 1, plogis(line), log = TRUE)), "density"
  )
})

test_that("the sets are those of the same model as a fit or a function", {
  x <- profile_lik(k ~ dpois(exp(a + b * x)), start = ab, data = d)
  expect_close(confint(x), confint(profile_lik(glm(k ~ x, poisson, d))))
  expect_identical(nobs(x), 8L)
  start <- c(ka = 1, CL = 0.03, V = 0.4, s = 0.1)
  loglik <- function(p) {
    mean <- with(as.list(p), 4 / V * absorbed(ka, CL / V, one_subject$time))
    sum(dnorm(one_subject$conc, mean, p[["s"]] * mean, log = TRUE))
  }
  ends <- function(model, ...) {
    ends_of(profile_lik(model, ~ V / CL, start, 1e-4, ..., control = ends_only))
  }
  formula <- conc ~ dnorm(4 / V * absorbed(ka, CL / V, time), s * mean)
  expect_close(ends(formula, data = one_subject), ends(loglik))
})

test_that("formulas add up, on one table or on one each", {
  both <- sum(dnorm(d$y, line, 0.7, log = TRUE), dpois(d$k[1:5], 2 * d$x[1:5], log = TRUE))
  formulas <- list(size = y ~ dnorm(a + b * x, s), count = k ~ dpois(b * x))
  expect_loglik(formulas, p, list(d, d[1:5, ]), both, "density")
  expect_loglik(formulas, p, list(count = d[1:5, ], size = d), both, "density")
  expect_loglik(formulas, p, transform(d, k = replace(k, 6:8, NA)), both, "density")
  named <- list(u$y ~ dnorm(a + b * u$x, s), v$k ~ dpois(b * v$x))
  expect_loglik(named, p, list(v = d[1:5, ], u = d), both, "density")
  expect_refusal(likelihood_for(formulas, p, list(d, d, d)), "argument", "3 tables for 2")
})

test_that("an argument is evaluated again only when a parameter that it uses has changed", {
  calls <- 0
  counted_line <- function(a, b) {
    calls <<- calls + 1
    a + b * d$x
  }
  for (formula in c(y ~ dnorm(counted_line(a, b), s * mean), y ~ dt(s, counted_line(.par[1], b)))) {
    calls <- 0
    likelihood <- likelihood_for(formula, p, d)
    expect_identical(calls, 0)
    for (round in 1:5) {
      base <- p + round
      likelihood$loglik(base)
      for (i in 1:3) likelihood$observations$arguments(replace(base, i, base[[i]] + 0.1))
      likelihood$loglik(base)
      expect_identical(calls, 3 * round)
    }
  }
})

test_that("parameters reached through lists, vectors and text are followed", {
  expected <- sum(dnorm(d$y, line, 0.7, log = TRUE))
  expect_loglik(y ~ dnorm(with(as.list(.par), a + b * x), s), p, d, expected, "normal")
  expect_loglik(y ~ dnorm(get("a") + eval(quote(b)) * x, s), p, d, expected, "normal")
  table <- data.table::data.table(u = d$x)
  in_table <- y ~ dnorm(a + table[, rev(rev(b * u))], s)
  environment(in_table) <- list2env(list(table = table), parent = globalenv())
  expect_loglik(in_table, p, d, expected, "normal")
  design <- Matrix::Matrix(cbind(1, d$x))
  vectors <- likelihood_for(y ~ dnorm(design %*% b, s), list(b = c(0, 0), s = 1), d)
  expect_equal(vectors$loglik(c(b1 = 0.5, b2 = 2, s = 0.7)), expected)
})

test_that("censored rows count by the probability beyond their limit", {
  low <- d$y <= 1.1
  high <- d$y >= 4
  terms <- dnorm(d$y, line, 0.7, log = TRUE)
  terms[low] <- pnorm(1.1, line, 0.7, log.p = TRUE)[low]
  expect_loglik(below(y, 1.1) ~ dnorm(a + b * x, s), p, d, sum(terms), "density")
  terms[high] <- pnorm(4, line, 0.7, FALSE, TRUE)[high]
  expect_loglik(above(below(y, 1.1), 4) ~ dnorm(a + b * x, s), p, d, sum(terms), "density")
  expect_identical(likelihood_for(below(y, 0) ~ dnorm(a + b, s), p, d)$observations$kind, "normal")
  at_least_5 <- log(1 - ppois(4, line))
  counts <- sum(ifelse(d$k >= 5, at_least_5, dpois(d$k, line, log = TRUE)))
  expect_loglik(above(k, 5) ~ dpois(a + b * x), p[1:2], d, counts, "density")
  dcount <- function(x, ...) dpois(x, ...)
  pcount <- function(q, ...) ppois(q, ...)
  expect_loglik(above(k, 5) ~ dcount(a + b * x), p[1:2], d, counts, "density")
})

test_that("a row without a response still reaches the arguments", {
  events <- data.frame(amount = c(2, NA, NA, 3, NA), y = c(NA, 1, 2, NA, 4))
  so_far <- function(amount) cumsum(ifelse(is.na(amount), 0, amount))
  expected <- sum(dnorm(c(1, 2, 4), 0.5 * c(2, 2, 5), log = TRUE))
  expect_loglik(y ~ dnorm(a * so_far(amount)), p[1L], events, expected, "normal")
})

test_that("a row with a missing covariate is dropped, and counted", {
  gaps <- transform(d, x = replace(x, 2L, NA), y = replace(y, 5L, NA))
  expected <- sum(dnorm(d$y, line, 0.7, log = TRUE)[-c(2L, 5L)])
  strict <- function(x) if (anyNA(x)) stop("no NA") else x
  for (mean in expression(a + b * x, a + b * strict(x), a + b * x + 0 * sum(x))) {
    expect_loglik(eval(bquote(y ~ dnorm(.(mean), s))), p, gaps, expected, "normal")
  }
  x <- profile_lik(y ~ dnorm(a + b * x, s), "b", p, c(s = 0), data = gaps, control = ends_only)
  expect_identical(nobs(x), 6L)
  expect_identical(summary(x)$notes, "Rows of y dropped for missing values: 2.")
})

test_that("the user's own density goes by rows only if it can", {
  dlaplace <- function(x, centre, scale, log) dexp(abs(x - centre) * 2, 1 / scale, TRUE)
  expect_loglik(y ~ dlaplace(a + b * x, s), p, d, sum(dlaplace(d$y, line, 0.7)), "density")
  dseries <- function(x, mean, rho, log) -(x - mean - rho * c(0, head(x - mean, -1L)))^2
  expect_loglik(y ~ dseries(a + b * x, s), p, d, sum(dseries(d$y, line, 0.7)), NULL)
  dscalar <- function(x, mean, sd, log) if (sd > 0) dnorm(x, mean, sd, log) else NaN
  expect_loglik(y ~ dscalar(a + b * x, s), p, d, sum(dnorm(d$y, line, 0.7, TRUE)), NULL)
  expect_loglik(k[2:4] ~ dmultinom(prob = .par), p, d, dmultinom(d$k[2:4], NULL, p, TRUE), NULL)
})

test_that("an nls fit gives its weighted residuals", {
  fit <- nls(rate ~ SSmicmen(conc, Vm, K), treated, weights = c(0, 1:11))
  likelihood <- likelihood_of(as_lik_model(fit))
  expect_equal(sum_over_rows(likelihood$observations, coef(fit)), likelihood$loglik(coef(fit)))
  expect_equal(sum(likelihood$observations$arguments(coef(fit))^2), deviance(fit))
})

test_that("a mistake in a formula is named", {
  refuses <- function(formula, kind, text, start = p, data = d) {
    expect_refusal(suppressWarnings(profile_lik(formula, start = start, data = data)), kind, text)
  }
  refuses(y ~ a + b * x, "formula", "density on the right")
  refuses(~ dnorm(a + b, s), "formula", "density on the right")
  refuses(y ~ dnrom(a + b, s), "formula", "no function `dnrom`")
  refuses(y ~ dnorm(y, a + b, s), "formula", "Leave out the response")
  refuses(y ~ dnorm(mu = a + b, sd = s), "formula", "`mean`, `sd`")
  refuses(y ~ dnorm(a + b * x), "formula", "`s`, which no formula uses")
  refuses(y ~ dnorm(a + b * time, s), "formula", "uses `time`")
  refuses(y ~ dnorm(a + b * dose, s), "formula", "uses `dose`")
  refuses(as.formula("y ~ dnorm(F * a + mean(b, na.rm = T), s)"), "formula", "uses `F`")
  refuses(yy ~ dnorm(a + b, s), "formula", "uses `yy`")
  refuses(y ~ dnorm(sd = s * mean, mean = a + b), "formula", "Write `mean` first")
  refuses(y ~ dnorm(a + b * k, s), "formula", "`k` is both", c(p, k = 1))
  refuses(y / a ~ dnorm(b, s), "formula", "data alone")
  refuses(y ~ dnorm(a + b * x[1:4], s), "value", "each of the 8 rows")
  refuses(factor(k) ~ dnorm(a + b, s), "data", "vector of numbers")
  refuses(cbind(k, 9 - k) ~ dbinom(9, a * b * s), "data", "one formula for each")
  refuses(log(k) ~ dnorm(a + b, s), "data", "not finite in row 1.")
  refuses(below(y) ~ dnorm(a + b, s), "formula", "its `limit`")
  refuses(below(y, k > 1) ~ dnorm(a + b, s), "data", "For a flag")
  refuses(k ~ dlnorm(a + b, s), "start", "row 1. The first has k = 0")
  down <- function(x, mean, log) -(x - mean)^2
  refuses(below(y, 1) ~ down(a + b + s), "formula", "distribution function")
})

test_that("a saved result keeps what its formula used", {
  slope <- function(x) stretch * x
  stretch <- 1
  x <- profile_lik(y ~ dnorm(a + b * slope(x), s), "b", p, c(s = 0), data = d, control = ends_only)
  expected <- profile_at(x, 1.5)
  stretch <- 2
  saved <- unserialize(serialize(x, NULL))
  rm(slope)
  expect_equal(profile_at(saved, 1.5), expected)
})

test_that("a call is shared between formulas, and kept when only a factor changes", {
  calls <- 0
  states <- function(b, x) {
    calls <<- calls + 1
    cbind(b * x, exp(b) * x)
  }
  formulas <- list(y ~ dnorm(states(b, x)[, 1] / a, s), k ~ dpois(states(b, x)[, 2]))
  expected <- function(x) {
    sum(dnorm(d$y, 4 * d$x, 0.7, log = TRUE), dpois(d$k, exp(2) * x, log = TRUE))
  }
  loglik <- likelihood_for(formulas, p, d)$loglik
  loglik(p * c(3, 1, 3))
  expect_equal(loglik(p), expected(d$x))
  expect_identical(calls, 1)
  expect_loglik(formulas, p, list(d, transform(d, x = x + 1)), expected(d$x + 1), "density")
})

test_that("update() takes another formula for the model", {
  x <- profile_lik(y ~ dnorm(a + b * x), "b", ab, data = d, control = ends_only)
  expect_close(coef(update(x, k ~ dnorm(a + b * x))), coef(lm(k ~ x, d)))
})
