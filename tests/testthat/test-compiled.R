# Compiled models, against the same models in R.

hill_counts <- function(rows, seed = 1) {
  withr::local_seed(seed)
  dose <- c(0, exp(runif(rows - 1L, -3, 3)))
  data.frame(dose, count = rnbinom(rows, size = 4, mu = 3 + 40 * dose^1.5 / (1 + dose^1.5)))
}
hill <- count ~ dnbinom(mu = base + top * dose^h / (half^h + dose^h), size = k)
hill_start <- c(base = 1, top = 20, half = 2, h = 1, k = 1)

test_that("the shared problems give the same sets both ways", {
  problems <- regression_problems()
  for (problem in problems[names(problems) != "boehm"]) {
    for (control in list(profile_control(points = 0), uncompiled(points = 0))) {
      expect_set(profile_formula(problem, control), problem$ends, problem$status, 1e-5)
    }
  }
})

test_that("formulas of every form give the same sets both ways", {
  counts <- hill_counts(60L)
  expect_same_both_ways(hill, list(~ half * 9^(1 / h), "k"), hill_start, 0, data = counts)
  plants <- transform(PlantGrowth, weight = replace(weight, 3L, NA), limit = 4.3)
  expect_same_both_ways(
    below(weight, limit) ~ dlnorm(log(m[group]), s),
    list(~ m[3] / m[1], ~ max(m)), list(m = c(5, 5, 5), s = 1), 0, data = plants
  )
  design <- cbind(1, mtcars$wt)
  expect_same_both_ways(
    list(am ~ dbinom(1, plogis(design %*% b)), mpg ~ dgamma(shape, scale = mu * wt^b[2] / shape)),
    "b", list(b = c(1, -1), mu = 50, shape = 5), c(-Inf, -Inf, 0, 0), data = mtcars
  )
  dmixed <- function(x, share, mean, log = FALSE) {
    base::log(share * dnorm(x, 2, 0.3) + (1 - share) * dnorm(x, mean, 0.4))
  }
  expect_same_both_ways(
    eruptions ~ dmixed(w, m), NULL, c(w = 0.5, m = 4), 0, c(1, 9), data = faithful
  )
  dserial <- function(x, rho, s, log = TRUE) {
    dnorm(x[-1L] - 2.4, rho * (x[-length(x)] - 2.4), s, log = TRUE)
  }
  expect_same_both_ways(
    y ~ dserial(rho, s), NULL, c(rho = 0, s = 1), c(-1, 0), data = list(y = c(lh))
  )
  enzyme <- nls(rate ~ SSmicmen(conc, Vm, K), Puromycin, weights = rep(0:2, length.out = 23L))
  expect_same_both_ways(enzyme, list(~ Vm / K))
})

test_that("a start on a kink or a pole, and an estimate on a bound, do no harm", {
  lagged <- conc ~ dnorm(a * absorbed(ka, ke, pmax(time - lag, 0)), s)
  start <- c(a = 10, ka = 2, ke = 0.1, lag = one_subject$time[[1L]], s = 1)
  expect_same_both_ways(lagged, "lag", start, 0, data = one_subject)
  level <- data.frame(x = 1:8, y = c(5.2, 4.9, 5.1, 4.8, 5, 5.1, 4.7, 5))
  x <- expect_same_both_ways(
    y ~ dnorm(top / (1 + K / x), s), "K", c(top = 4, K = 0, s = 1), 0, data = level
  )
  expect_identical(tidy(x)$low.status, "bound")
})

test_that("glance() and summary() say what kept a model in R", {
  fit <- function(formula) {
    profile_lik(formula, "m", c(m = 1), 0, data = list(y = c(1, 3)), control = ends_only)
  }
  expect_true(glance(fit(y ~ dpois(m)))$compiled)
  x <- fit(y ~ dpois(besselI(m, 1)))
  expect_false(glance(x)$compiled)
  expect_summary_says(x, "because of `besselI\\(\\)`")
  expect_true(glance(profile_lik(glm(am ~ wt, binomial, mtcars), "wt"))$compiled)
})

test_that("a tape that R does not confirm is not used", {
  drifting <- local({
    calls <- 0
    function() calls <<- calls + 1
  })
  twice <- function(m) m + 0.1 * (drifting() > 1)
  model <- observation_model(y ~ dnorm(twice(m), 1), c(m = 1), NULL, NULL, list(y = 1:3))
  expect_identical(open_model(model, profile_control())$obstacle, "a value that R does not confirm")
})

test_that("an absurd expression is refused, and a long sum works", {
  chain <- function(count) {
    Reduce(function(sum, k) call("+", sum, quote(m)), seq_len(count - 1L), quote(m))
  }
  fit <- function(mean, quantity = "m") {
    formula <- stats::as.formula(bquote(y ~ dnorm(.(mean), 1)))
    profile_lik(formula, quantity, c(m = 0), data = list(y = 1:3), control = ends_only)
  }
  expect_close(tidy(fit(chain(80L)))$estimate, 2 / 80)
  expect_refusal(fit(chain(4000L)), "limit", "nest its calls")
  expect_refusal(fit(quote(m), one_sided(chain(4000L), baseenv())), "limit", "nest its calls")
  doubled <- Reduce(function(code, k) call("+", code, code), 1:18, quote(m))
  expect_refusal(
    fit(one_sided(quote(m), baseenv())[[2L]], one_sided(doubled, baseenv())),
    "limit", "parts"
  )
})

test_that("threads give the digits of one thread", {
  counts <- hill_counts(3000L)
  tables <- c("fits", "sets", "curve", "terms")
  on <- function(threads, ...) {
    unclass(profile_lik(..., control = profile_control(threads = threads)))[tables]
  }
  for (quantity in list(NULL, ~ half * 9^(1 / h))) {
    expect_identical(
      on(3, hill, quantity, hill_start, 0, data = counts),
      on(1, hill, quantity, hill_start, 0, data = counts)
    )
  }
  calibrated <- function(threads) {
    x <- profile_lik(
      glm(am ~ wt, binomial, mtcars), "wt", control = profile_control(threads = threads)
    )
    withr::with_seed(1, suppressWarnings(profile_calibrate(x, 100)))$sets
  }
  expect_identical(calibrated(2), calibrated(1))
})
