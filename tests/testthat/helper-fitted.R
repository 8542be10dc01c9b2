# The ends of each piece, without curves, as a matrix with one row per piece.
ends_for <- function(object, quantity = NULL, ...) {
  sets <- tidy(profile_lik(object, quantity, ..., control = profile_control(points = 0)))
  unname(as.matrix(sets[c("conf.low", "conf.high")]))
}

# The two values around `estimate`, within `reach` of it, at which `statistic` equals `cutoff`.
crossings <- function(statistic, estimate, reach, cutoff) {
  root <- function(to) {
    uniroot(function(value) statistic(value) - cutoff, sort(c(estimate, to)), tol = 1e-12)$root
  }
  c(root(estimate - reach), root(estimate + reach))
}

central_difference <- function(fn, p, step = 1e-6) {
  sapply(seq_along(p), function(i) {
    shift <- replace(0 * p, i, step * abs(p[[i]]))
    (fn(p + shift) - fn(p - shift)) / (2 * shift[[i]])
  })
}

treated <- Puromycin[Puromycin$state == "treated", ]

tmb_example <- function() TMB::dynlib(file.path(system.file("examples", package = "TMB"), "simple"))

# The normal log-likelihood at the fitted variance, from the residual sum of squares.
normal_loglik <- function(rss, n, log_weights) log_weights / 2 - n / 2 * (log(2 * pi * rss / n) + 1)

# Records with what users' data have: a factor, weights `w`, an offset `o`, rows that `kept` leaves
# out, a missing covariate, and `twice`, which is aliased with `z`.
messy_records <- function(n = 120L, seed = 1L) {
  withr::local_seed(seed)
  d <- data.frame(
    x = rnorm(n), z = runif(n), f = gl(3L, 1L, n, c("a", "b", "c")), o = runif(n, -0.3, 0.3),
    w = sample(3L, n, TRUE), g = factor(sample(12L, n, TRUE)), h = factor(sample(8L, n, TRUE)),
    kept = runif(n) > 0.1
  )
  eta <- 0.5 * d$x + d$z + d$o + rnorm(12L, sd = 0.8)[d$g] + rnorm(8L, sd = 0.5)[d$h]
  d$y <- eta + rnorm(n)
  d$count <- rnbinom(n, 3, mu = exp(eta))
  d$zeros <- d$count * rbinom(n, 1L, 0.7)
  d$hits <- rbinom(n, 5L, plogis(eta - 1))
  d$grade <- cut(eta + rlogis(n), c(-Inf, -0.5, 0.7, 2, Inf), letters[1:4], ordered_result = TRUE)
  d$time <- ceiling(20 * rexp(n, exp(eta / 2)))
  d$dead <- rbinom(n, 1L, 0.8)
  d$twice <- 2 * d$z
  d$x[c(3L, 17L)] <- NA
  d
}

# The profile has the fit's maximum, and the ends of `term` are where `refit(value)`, a fit or a
# log-likelihood with the term held, lies the cutoff below that.
expect_refitted_ends <- function(fit, term, refit, tolerance = 1e-4, model = fit) {
  x <- profile_lik(model, term, control = profile_control(points = 0))
  height <- function(fit) {
    # With a variance at 0, logLik() of some versions of glmmTMB is NA.
    if (inherits(fit, "glmmTMB")) fit <- -fit$fit$objective
    as.double(if (is.numeric(fit)) fit else logLik(fit))
  }
  testthat::expect_lt(abs(height(x) - height(fit)), tolerance)
  deviances <- 2 * (height(fit) - vapply(ends_of(x), function(end) height(refit(end)), 0))
  expect_close(deviances, rep(x$reference$cutoff, 2L), tolerance)
  invisible(x)
}

# The same for the coefficient of `x` in `fitter(formula)`, which is held by an offset.
expect_offset_ends <- function(fitter, formula, term = "x", tolerance = 1e-4) {
  with_terms <- function(terms) update(formula, bquote(. ~ . + .(terms)))
  refit <- function(value) fitter(with_terms(bquote(offset(o + .(value) * x))))
  fit <- fitter(update(formula, . ~ . + x + offset(o)))
  x <- expect_refitted_ends(fit, term, refit, tolerance)
  expect_summary_says(x, "dropped for missing values")
  invisible(x)
}

expect_feature_refused <- function(fit, text) expect_refusal(profile_lik(fit), "argument", text)

# The model's gradient, and any information, are those of its log-likelihood beside the estimate.
expect_derivatives <- function(fit) {
  model <- as_lik_model(fit)
  likelihood <- likelihood_of(model)
  p <- 0.9 * model$start + 0.02
  slopes <- function(fn) unname(central_difference(fn, p, 1e-4))
  gradient <- unname(likelihood$gradient(p))
  testthat::expect_equal(gradient, slopes(likelihood$loglik), tolerance = 1e-5)
  if (!is.null(likelihood$information)) {
    information <- likelihood$information(p)
    testthat::expect_equal(information, -slopes(likelihood$gradient), tolerance = 1e-5)
  }
}

# A quick result of a fit, for the methods that read only its maximum.
result_of <- function(fit) {
  model <- as_lik_model(fit)
  profile_lik(model, utils::tail(estimated_in(model), 1L), control = ends_only)
}

# The same numbers in any shape, by their mean relative difference.
expect_like <- function(actual, expected, tolerance = 1e-4) {
  numbers <- function(values) as.double(unlist(values))
  testthat::expect_equal(numbers(actual), numbers(expected), tolerance = tolerance)
}

quietly <- function(code) suppressMessages(suppressWarnings(code))
