# A formula may read whole columns, and new rows must not change what it found in them.

d <- withr::with_seed(1, {
  d <- data.frame(x = round(runif(30L, 1, 9), 2L), z = rnorm(30L), site = c("B", "C", "A"))
  transform(d, g = gl(6L, 5L), y = match(site, LETTERS) + 0.3 * x + rnorm(30L, sd = 0.3))
})
d$y <- d$y + rep(c(-1, 1, 0, 2, -2, 0), each = 5L) * (1 + d$x / 5)
new <- data.frame(x = c(4.444, 7.001, 2.5), z = 0:2, site = c("C", "C", "B"), g = c("2", "5", "5"))
centre <- function(values, middle = mean(values)) values - middle
standard <- function(values) {
  spread <- sd(values)
  centre(values) / spread
}
opaque <- function(values) {
  for (i in 1L) values <- values - mean(values)
  values
}
is_high <- function(values) values > median(values)

with_covariate <- function(code, data = d) {
  formula <- eval(bquote(y ~ dnorm(a + b * .(code), s)))
  control <- profile_control(points = 0)
  profile_lik(formula, "b", c(a = 0, b = 1, s = 1), c(s = 0), data = data, control = control)
}

# Each covariate, and what it is in the new rows.
implied <- with(new, list(
  list(quote(x - mean(x)), x - mean(d$x)),
  list(quote(c(scale(x))), (x - mean(d$x)) / sd(d$x)),
  list(quote(x / max(x) - x[1]), x / max(d$x) - d$x[[1L]]),
  list(quote(as.numeric(factor(site))), c(3, 3, 2)),
  list(quote(match(site, unique(site))), c(2, 2, 1)),
  list(quote(poly(x, 2)[, 2]), predict(poly(d$x, 2), x)[, 2L]),
  list(quote(splines::ns(x, 3)[, 1]), predict(splines::ns(d$x, 3), x)[, 1L]),
  list(quote(as.integer(cut(x, 3))), findInterval(x, seq(min(d$x), max(d$x), length.out = 4L))),
  list(quote(ecdf(x)(x)), ecdf(d$x)(x)),
  list(quote(x - tapply(x, site, mean)[site]), x - tapply(d$x, d$site, mean)[site]),
  list(quote(standard(log(x))), (log(x) - mean(log(d$x))) / sd(log(d$x))),
  list(quote(x - ave(x, site)), x - tapply(d$x, d$site, mean)[site]),
  list(quote(base::scale(x, TRUE, FALSE)[, 1L]), x - mean(d$x)),
  list(str2lang("{ middle <- mean(z); middle * x }"), mean(d$z) * x),
  list(quote(is_high(x)), x > median(d$x)),
  list(quote(sapply(seq_along(x), function(i) x[[i]]^2)), x^2),
  list(quote(rep(2, length(x)) * x), 2 * x),
  list(quote(model.matrix(~ x + z)[, 3L]), z)
))

test_that("a formula's rows keep their fitted values, and new rows get the implied ones", {
  for (case in implied) {
    x <- with_covariate(case[[1L]])
    expected <- coef(x)[["a"]] + coef(x)[["b"]] * unname(c(case[[2L]]))
    label <- deparse1(case[[1L]])
    expect_equal(predict(x, new), expected, label = label)
    expect_equal(predict(x, new[2L, ]), expected[[2L]], label = label)
    expect_equal(predict(x, rbind(d[9:8, names(new)], new)), c(fitted(x)[9:8], expected))
  }
})

test_that("what the fit does not imply is refused, and its own rows are still known", {
  codes <- alist(rank(x), cumsum(x), seq_along(x), c(0, diff(x)), opaque(x))
  for (code in codes) {
    x <- with_covariate(code)
    expect_refusal(predict(x, new), "argument", "depends on the others")
    expect_equal(predict(x, d[c(30L, 4L, 4L), ]), fitted(x)[c(30L, 4L, 4L)])
  }
  x <- with_covariate(quote((rank(x) + z)))
  expect_equal(predict(x, transform(d[4:5, ], z = z + 1)), fitted(x)[4:5] + coef(x)[["b"]])
  x <- with_covariate(quote(cumsum(as.numeric(g))))
  expect_equal(predict(x, d[7:8, ]), fitted(x)[7:8])
  expect_refusal(predict(x, data.frame(g = "3")), "argument", "cumsum")
  x <- with_covariate(quote(as.numeric(factor(site))))
  expect_refusal(predict(x, data.frame(site = "D")), "argument", "new level \"D\"")
  hidden <- function() d$x
  x <- with_covariate(as.call(list(hidden)))
  expect_refusal(predict(x, new), "argument", "depends on the others")
  expect_refusal(predict(with_covariate(quote(x)), data.frame(x = "1")), "covariate", "text")
})

test_that("a summary of the rows may depend on the parameters, and intervals follow it", {
  start <- c(a = 1, b = 0.1, s = 1)
  fit <- function(formula) profile_lik(formula, "b", start, c(s = 0), data = d, control = ends_only)
  x <- fit(y ~ dnorm(a * exp(b * x) / mean(exp(b * x)), s * mean / max(mean)))
  at_5 <- update(x, function(p) p[["a"]] * exp(5 * p[["b"]]) / mean(exp(p[["b"]] * d$x)))
  expect_close(predict(x, list(x = 5), "confidence")[-1L], confint(at_5))
  p <- as.list(coef(x))
  expect_close(predict(x, list(x = 5), type = "sd"), p$s * exp(5 * p$b) / max(exp(p$b * d$x)))
  curve <- profile_lik(nls(y ~ a + b * standard(x), d, start[1:2]), "b")
  expected <- predict(lm(y ~ x, d), new, interval = "prediction")
  expect_close(predict(curve, new, interval = "prediction"), expected)
})

test_that("a solver sees new times among the fitted ones, or alone if asked", {
  level <- function(time, dose, k) {
    stopifnot(!is.unsorted(time))
    Reduce(function(now, i) {
      now * exp(-k * diff(time)[i - 1L]) + dose[[i]]
    }, seq_along(time)[-1L], dose[[1L]], accumulate = TRUE)
  }
  records <- data.frame(time = 0:6, dose = c(10, numeric(6L)), y = c(NA, 8, 5, 4.2, 3, 2.4, 1.5))
  formula <- y ~ dnorm(level(time, dose, k), s)
  x <- profile_lik(formula, "k", c(k = 0.3, s = 1), 0, data = records, control = ends_only)
  decay <- function(time) exp(-coef(x)[["k"]] * time)
  expect_equal(predict(x, data.frame(time = c(9, 2.5), dose = 0)), 10 * decay(c(9, 2.5)))
  expect_equal(predict(x, data.frame(time = c(0, 2.5), dose = c(10, 0))), 10 * decay(c(0, 2.5)))
  other <- data.frame(time = c(0, 2.5), dose = c(30, 0))
  expect_refusal(predict(x, other), "argument", "afresh = TRUE")
  expect_equal(predict(x, other, afresh = TRUE), 30 * decay(c(0, 2.5)))
  by_subject <- function(id, time, dose, k) {
    unsplit(Map(level, split(time, id), split(dose, id), k), id)
  }
  records <- rbind(cbind(records, id = "b"), cbind(transform(records, dose = dose / 2), id = "a"))
  formula <- y ~ dnorm(by_subject(id, time, dose, k), s)
  x <- profile_lik(formula, "k", c(k = 0.3, s = 1), 0, data = records, control = ends_only)
  rows <- data.frame(id = c("a", "b", "c", "c"), time = c(0.5, 2.5, 3, 0), dose = c(0, 0, 0, 7))
  expect_equal(predict(x, rows), c(5, 10, 7, 7) * decay(rows$time))
  expect_refusal(predict(x, cbind(other, id = "b")), "argument", "afresh = TRUE")
})

test_that("mixed models predict as if each covariate were a column", {
  skip_if_not_installed("lme4")
  fitters <- list(
    function(formula, data) pedigree_profile(formula, data, quantity = "g", control = ends_only),
    function(formula, data) profile_lik(lme4::lmer(formula, data), "g", control = ends_only)
  )
  for (fitter in fitters) {
    for (case in implied[c(1L, 4L, 8L, 11L)]) {
      data <- transform(d, u = c(eval(case[[1L]], d)))
      x <- fitter(eval(bquote(y ~ I(.(case[[1L]])) + (1 | g))), data)
      expected <- predict(fitter(y ~ u + (1 | g), data), cbind(new, u = case[[2L]]))
      expect_close(predict(x, new), expected)
      expect_equal(predict(x, d[7L, ]), fitted(x)[7L])
    }
  }
})

test_that("random slopes, offsets and groupings keep their fitted meaning", {
  skip_if_not_installed("lme4")
  skip_if_not_installed("glmmTMB")
  d$y[[3L]] <- NA
  formula <- y ~ rank(z) + offset(z / max(z)) + (scale(x) | g) + (1 | cut(x, 4))
  fits <- quietly(list(
    lme4::lmer(y ~ rank(z) + offset(z / max(z)) + (scale(x) | g), d, subset = x > 2),
    glmmTMB::glmmTMB(y ~ centre(x) + diag(standard(x) | g), d),
    nlme::lme(y ~ I(x - mean(x)), d, list(g = nlme::pdDiag(~ I(x / max(x)))), na.action = na.omit)
  ))
  results <- lapply(fits, profile_lik, "residual", control = ends_only)
  results$pedigree <- pedigree_profile(formula, d, quantity = "residual", control = ends_only)
  for (x in results) {
    rows <- names(fitted(x))[c(9L, 2L)]
    expect_equal(predict(x, d[rows, ]), fitted(x)[rows])
    expect_close(predict(x, transform(d[rows, ], x = x + 1e-9)), fitted(x)[rows])
  }
  expect_refusal(predict(results$pedigree, new), "argument", "`rank")
})

test_that("a fit whose data have changed predicts only what goes by rows", {
  skip_if_not_installed("lme4")
  data <- d
  fits <- list(lme4::lmer(y ~ log(x) + (1 | g), data), lme4::lmer(y ~ centre(x) + (1 | g), data))
  data$x <- 2 * data$x
  results <- lapply(fits, profile_lik, "g", control = ends_only)
  expect_close(predict(results[[1L]], new), predict(fits[[1L]], new), 1e-4)
  expect_refusal(predict(results[[2L]], new), "stale_fit", "`centre")
})

test_that("a random term in a model of observations is refused, and a logical OR is not", {
  d <- transform(d, id = as.integer(g), male = as.integer(z > 0), old = x > 5)
  terms <- alist(
    (1 | id), (1 | male), (x || id), (a + b | id), (0 + x | male), (male | site), (x | id),
    exp((1 | g / site)), diag(x | id), (1 | absent), (male || old)
  )
  for (term in terms) {
    expect_refusal(with_covariate(call("+", 0, term), d), "formula", "random term")
  }
  expect_refusal(profile_lik(y ~ x + (1 | g), start = ab, data = d), "formula", "random term")
  for (code in alist(ifelse(x > 7 | z > 1, 1, 0), (male | old), ifelse(id %/% 5 * 2 | old, 1, 0))) {
    expect_close(coef(with_covariate(code, d))[1:2], coef(lm(d$y ~ eval(code, d))))
  }
})

test_that("a new row does not move a quantile that a function takes of its column", {
  steps <- data.frame(x = 1:20, y = 2 * (1:20 > 10) + sin(1:20) / 5)
  guarded <- function(x) {
    if (anyNA(x)) stop("NA")
    x > median(x)
  }
  branching <- function(x, cut = NULL) {
    if (length(x) == 0L) {
      return(x)
    }
    if (is.null(cut)) cut <- median(x)
    high <- numeric(length(x))
    high[x > cut] <- 1
    high
  }
  looping <- function(x) {
    for (i in 1L) middle <- median(x)
    x > middle
  }
  means <- as.vector(tapply(steps$y, steps$x > 10, mean))
  for (helper in list(guarded, branching)) {
    x <- with_covariate(as.call(list(helper, quote(x))), steps)
    expect_close(c(predict(x, list(x = 10.3)), predict(x, list(x = 10.7))), means)
  }
  x <- with_covariate(as.call(list(guarded, quote(x))), steps)
  expect_refusal(predict(x, list(x = NA_real_)), "argument", "fails on them")
  for (code in list(as.call(list(looping, quote(x))), quote(sapply(x, \(v) v > median(x))))) {
    x <- with_covariate(code, steps)
    expect_refusal(predict(x, list(x = 10.7)), "argument", "depends on the others")
    expect_close(predict(x, list(x = 10:11)), means)
  }
})
