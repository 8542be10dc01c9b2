speeds <- data.frame(speed = c(5, 15, NA, 40))
line <- lm(dist ~ speed, cars)
on_cars <- function(formula, start, data = cars, ...) {
  profile_lik(formula, "b", start, ..., data = data, control = ends_only)
}

test_that("a linear nls fit gives the intervals of predict.lm()", {
  x <- profile_lik(nls(dist ~ a + b * speed, cars, ab), "b")
  expect_equal(predict(x), unname(fitted(line)), tolerance = 1e-6)
  for (interval in c("confidence", "prediction")) {
    expected <- predict(line, speeds, interval = interval, level = 0.9)
    found <- predict(x, speeds, interval = interval, level = 0.9)
    expect_equal(as.matrix(found), expected, tolerance = 1e-6, ignore_attr = TRUE)
  }
})

test_that("with a known scatter, a new observation has the exact normal interval", {
  known <- predict(line, speeds, se.fit = TRUE, scale = 0.5)
  half <- z * sqrt(known$se.fit^2 + 0.5^2)
  expected <- cbind(known$fit, known$fit - half, known$fit + half)
  normal <- predict(on_cars(dist ~ dnorm(a + b * speed, 0.5), ab), speeds, "pred")
  expect_equal(as.matrix(normal), expected, tolerance = 1e-6, ignore_attr = TRUE)
  skewed <- on_cars(exp(dist / 50) ~ dlnorm((a + b * speed) / 50, 0.01), ab)
  found <- predict(skewed, speeds, interval = "prediction", type = "median")
  expect_equal(as.matrix(found), exp(expected / 50), tolerance = 1e-6, ignore_attr = TRUE)
  expect_equal(predict(skewed, speeds), found$fit * exp(0.01^2 / 2))
  expect_equal(predict(skewed, speeds, type = "meanlog"), log(found$fit))
})

test_that("a count's interval holds the quantiles of every plausible mean", {
  counts <- data.frame(k = c(3, 7, 4), hours = c(1, 2, 1))
  x <- on_cars(k ~ dpois(b * hours), c(b = 1), counts, 0)
  hours <- c(0.01, 1, 30)
  rates <- seq(1, 8, by = 1e-3)
  room <- chisq - 2 * (14 * log(3.5 / rates) - 4 * (3.5 - rates))
  ends <- vapply(hours, function(hours) {
    range(qpois(pnorm(outer(sqrt(room[room > 0]), c(-1, 1))), hours * rates[room > 0]))
  }, numeric(2L))
  found <- predict(x, data.frame(hours), interval = "prediction")
  expect_equal(rbind(found$lwr, found$upr), ends)
})

test_that("each mean is that of its density", {
  arguments <- list(
    dbeta = 2:3, dbinom = c(5, 0.3), dchisq = 3, dexp = 2, dgamma = 2:3, dgeom = 0.3,
    dhyper = c(5, 7, 4), dlnorm = c(1, 0.5), dlogis = 2:3, dnbinom = c(2, 0.4), dnorm = 2:3,
    dpois = 3, dunif = 2:3, dweibull = 2:3
  )
  for (name in names(standard_means)) {
    quantiles <- do.call(sub("d", "q", name), c(list(ppoints(1e4)), arguments[[name]]))
    expect_close(do.call(standard_means[[name]], as.list(arguments[[name]])), mean(quantiles), 1e-3)
  }
})

test_that("new rows take the model's levels and its constant columns", {
  data <- transform(warpbreaks, scale = 2)
  x <- profile_lik(breaks ~ dpois(scale * b[tension]), "b1", list(b = 1:3), 0, data = data)
  means <- tapply(data$breaks, data$tension, mean)
  expect_close(predict(x, data.frame(tension = c("H", "M"))), means[c("H", "M")])
  expect_refusal(predict(x, data.frame(tension = "X")), "argument", "new level \"X\"")
  expect_refusal(predict(x, data.frame(wool = "A")), "argument", "needs the column `tension`")
  expect_refusal(predict(x, intervl = "none"), "argument", "intervl")
  expect_refusal(predict(around(ab)), "argument", "does not predict")
})

test_that("draws follow each formula, with its limits and its missing rows", {
  data <- data.frame(y = c(1, NA, 3, 0.2, 2), k = c(1, 0, 2, 4, 3))
  formulas <- list(below(y, 0.5) ~ dnorm(a, 1), count = k ~ dpois(b))
  x <- on_cars(formulas, ab, data, c(b = 0))
  withr::local_seed(1)
  before <- .Random.seed
  drawn <- simulate(x, 2000, seed = 2)
  expect_identical(.Random.seed, before)
  expect_identical(simulate(x, 2000, seed = 2, output = "count")$sim_9, drawn$count$sim_9)
  expect_named(drawn, c("y", "count"))
  y <- as.matrix(drawn$y)
  expect_identical(which(is.na(y[, 1L])), 2L)
  expect_close(mean(y == 0.5, na.rm = TRUE), pnorm(0.5, coef(x)[["a"]]), 0.08)
  expect_close(mean(as.matrix(drawn$count)), 2, 0.03)
  expect_named(predict(x), c("y", "count"))
  expect_close(predict(x, data.frame(row = 1:2), output = 2), c(2, 2))
  fit <- nls(dist ~ a + b * speed, cars, ab)
  errors <- as.matrix(simulate(profile_lik(fit, "b"), 200)) - fitted(fit)
  expect_close(mean(errors^2), deviance(fit) / 50, 0.05)
})

test_that("a formula with an estimated scatter gives Student's interval", {
  few <- data.frame(x = 1:5, y = c(1.1, 1.9, 3.3, 3.8, 5.2))
  new <- data.frame(x = c(3, NA, 9))
  interval <- function(fit, ...) as.matrix(predict(fit, new, interval = "prediction", ...))
  expect_student <- function(formula, start, expected, data = few, ...) {
    found <- interval(on_cars(formula, start, data, c(s = 0)), ...)
    expect_equal(found, expected, tolerance = 1e-5, ignore_attr = TRUE)
  }
  start <- c(ab, s = 1)
  straight <- y ~ dnorm(a + b * x, s)
  expect_student(straight, start, interval(lm(y ~ x, few)))
  three <- few[1:3, ]
  expect_student(straight, start, interval(lm(y ~ x, three), level = 0.8), three, level = 0.8)
  level <- transform(few, y = y - fitted(lm(y ~ x, few)))
  expect_student(straight, start, interval(lm(y ~ x, level)), level)
  weighted <- interval(lm(y ~ x, few, weights = 1 / x), weights = 1 / new$x)
  expect_student(y ~ dnorm(a + b * x, sqrt(s * x)), start, weighted)
  logged <- exp(interval(lm(log(y) ~ 0 + x, few)))
  expect_student(y ~ dlnorm(b * x, s), start[-1L], logged, type = "median")
  # A limit that a value was sure to be under adds nothing.
  censored <- rbind(few, data.frame(x = -500, y = 0))
  expect_student(below(y, 0) ~ dnorm(a + b * x, s), start, interval(lm(y ~ x, few)), censored)
})

test_that("each group with a scatter of its own has its own degrees of freedom", {
  plants <- droplevels(PlantGrowth[c(1:3, 11:20), ])
  x <- profile_lik(
    weight ~ dnorm(m[group], s[group]), "m1", list(m = c(5, 5), s = c(1, 1)), 0,
    data = plants, control = ends_only
  )
  expected <- lapply(split(plants, plants$group), function(rows) {
    predict(lm(weight ~ 1, rows), rows[1L, ], interval = "prediction")
  })
  found <- predict(x, data.frame(group = levels(plants$group)), interval = "prediction")
  expect_close(as.matrix(found), do.call(rbind, expected), 1e-5)
})

test_that("a count's quantile is found however far out it lies", {
  means <- c(3, 99900, 100001, 2e6, 1e12, NA)
  for (share in c(0.01, 0.5, 0.9)) {
    expect_identical(count_quantile(share, qpois, ppois, lambda = means), qpois(share, means))
  }
  # With so large a mean the count is a gamma variable.
  far <- count_quantile(0.65, qnbinom, pnbinom, size = 0.02, mu = 1e39)
  expect_equal(far, qgamma(0.65, 0.02, 0.02 / 1e39))
})
