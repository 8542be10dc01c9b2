# The doses of `newdata` must not give way to the fitted ones in silence.

study <- data.frame(id = rep(1:2, each = 5L), time = c(0, 1, 2, 4, 8), dose = 100)
study$weight <- c(60, 80)[study$id]
study$y <- 10 * exp(-0.2 * study$time) + withr::with_seed(1, rnorm(10L, sd = 0.2))

# The same mean as an nls fit and as a model of observations.
both_fits <- function(mean, data) {
  start <- c(a = 0.1, k = 0.2)
  ends_only <- profile_control(points = 0)
  formula <- eval(bquote(y ~ dnorm(.(mean), s)))
  list(
    profile_lik(nls(eval(bquote(y ~ .(mean))), data, start), "k", control = ends_only),
    profile_lik(formula, "k", c(start, s = 1), 0, data = data, control = ends_only)
  )
}
after <- function(x, dose, time) dose * coef(x)[["a"]] * exp(-coef(x)[["k"]] * time)

by_subject <- function(id, time, dose, a, k) {
  level <- numeric(length(time))
  for (i in unique(id)) level[id == i] <- dose[id == i][[1L]] * a * exp(-k * time[id == i])
  level
}
superposed <- function(time, dose, a, k) {
  vapply(time, function(now) sum((dose * a * exp(-k * (now - time)))[time <= now]), 0)
}

test_that("a dose that is read once takes its new value", {
  means <- alist(
    dose[1] * a * exp(-k * time), unique(dose) * a * exp(-k * time),
    by_subject(id, time, dose, a, k)
  )
  for (x in do.call(c, lapply(means, both_fits, study))) {
    for (time in list(c(1, 3), c(0, 3, 9))) {
      expect_equal(predict(x, data.frame(id = 1, time, dose = 200)), after(x, 200, time))
    }
    expect_equal(predict(x, data.frame(id = 1, time = 3, dose = 0)), 0)
    several <- data.frame(id = 1, time = 3, dose = c(200, 300))
    expect_refusal(predict(x, several), "argument", "afresh = TRUE")
  }
  first_row <- transform(study[1:5, ], dose = dose * (time == 0))
  for (x in both_fits(means[[1L]], first_row)) {
    expect_equal(predict(x, data.frame(time = c(0, 3), dose = c(50, 0))), after(x, 50, c(0, 3)))
    expect_equal(predict(x, data.frame(time = 3, dose = 0)), after(x, 100, 3))
  }
})

test_that("each subject has its setting, and a mean of the subjects stays as fitted", {
  data <- transform(study, dose = dose / id, y = y / id)
  new <- data.frame(id = c(2, 1, 3), time = 3, dose = c(70, 100, 10), weight = c(90, 60, 50))
  for (x in both_fits(quote(by_subject(id, time, dose, a, k) * mean(weight) / weight), data)) {
    expect_equal(predict(x, new), after(x, new$dose, 3) * 70 / new$weight)
  }
})

test_that("another regimen replaces the fitted one or adds to it, as the user says", {
  data <- transform(study[1:5, ], dose = c(0, 100, 0, 0, 0), y = c(0, 10, 8.1, 5.6, 2.4))
  twice <- data.frame(time = 0:7, dose = c(100, 0, 100, numeric(5L)))
  twice$y <- superposed(twice$time, twice$dose, 0.1, 0.2) + c(-0.1, 0.1)
  mean <- quote(superposed(time, dose, a, k))
  for (x in both_fits(mean, data)) {
    later <- data.frame(time = c(10, 12), dose = c(50, 0))
    expect_refusal(predict(x, later), "argument", "afresh = FALSE")
    sooner <- transform(later, time = c(10, 5))
    expect_equal(predict(x, sooner, afresh = FALSE)[[2L]], after(x, 100, 4))
    expect_refusal(predict(x, transform(later, time = 3:4), afresh = FALSE), "argument", "others")
    expect_equal(predict(x, later, afresh = TRUE), after(x, 50, c(0, 2)))
    expect_equal(predict(x, later, afresh = FALSE), after(x, 50, c(0, 2)) + after(x, 100, c(9, 11)))
  }
  for (x in both_fits(mean, twice)) {
    single <- data.frame(time = c(0, 3.5), dose = c(100, 0))
    expect_refusal(predict(x, single), "argument", "afresh = TRUE")
    whole <- data.frame(time = c(0, 2, 3.5), dose = c(100, 100, 0))
    expect_equal(predict(x, whole)[[3L]], sum(after(x, 100, c(3.5, 1.5))))
    expect_equal(predict(x, whole[3L, ]), sum(after(x, 100, c(3.5, 1.5))))
  }
})
