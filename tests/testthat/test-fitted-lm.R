test_that("a linear model gives confint(), with weights, an offset, gaps and an alias", {
  cars <- transform(mtcars, twice = 2 * wt, w = c(0, 0, seq(0.5, 2, length.out = 30)))
  cars$hp[c(5, 9)] <- NA
  fit <- lm(
    mpg ~ wt + twice + hp + factor(cyl) + offset(qsec / 10), cars,
    weights = w, na.action = na.exclude
  )
  x <- profile_lik(fit, level = 0.9)
  expect_equal(tidy(x)$term, setdiff(names(coef(fit)), "twice"))
  expect_close(confint(x), na.omit(confint(fit, level = 0.9)), 1e-6)
  expect_equal(unique(tidy(x)$calibration), "F")
  expect_close(logLik(x), logLik(fit), 1e-9)
  expect_equal(AIC(logLik(x)), AIC(fit))
  expect_equal(nobs(x), 28)
  expect_match(x$model$notes, "missing values: 2", all = FALSE)
  expect_match(x$model$notes, "twice", all = FALSE)
})

test_that("random linear models of any scale give confint()", {
  withr::local_seed(1)
  for (case in 1:8) {
    p <- sample(4, 1)
    n <- p + sample(2:20, 1)
    x <- sweep(matrix(rnorm(n * p, 3), n), 2, 10^runif(p, -5, 5), "*")
    fit <- lm(I(10^runif(1, -5, 5) * rnorm(n)) ~ x, weights = rexp(n))
    expect_close(ends_for(fit), confint(fit), 1e-5)
  }
})

test_that("a prediction gives predict()'s band", {
  fit <- lm(dist ~ speed, cars)
  speeds <- c(5, 15, 30)
  expect_close(
    ends_for(fit, ~ `(Intercept)` + speed * speeds),
    predict(fit, list(speed = speeds), interval = "confidence")[, -1], 1e-6
  )
})

test_that("a ratio of coefficients gives Fieller's set, also when that is two rays", {
  fieller <- function(fit) {
    form <- tcrossprod(coef(fit)) - qf(0.95, 1, df.residual(fit)) * vcov(fit)
    sort(Re(polyroot(c(form[1, 1], -2 * form[1, 2], form[2, 2]))))
  }
  clear <- lm(dist ~ speed, cars)
  expect_close(ends_for(clear, ~ `(Intercept)` / speed), fieller(clear))
  weak <- lm(y ~ x, list(y = c(5.1, 4.6, 5.5, 4.9, 5.6, 5.2), x = -2:3))
  expect_close(t(ends_for(weak, ~ `(Intercept)` / x)), c(-Inf, fieller(weak), Inf))
})

test_that("a coefficient held by its bounds leaves the smaller model", {
  x <- ends_for(lm(mpg ~ wt + hp, mtcars), "wt", lower = c(hp = 0), upper = c(hp = 0))
  expect_close(x, confint(lm(mpg ~ wt, mtcars), "wt"), 1e-6)
})

test_that("only the model frame grows with the rows, and nothing with the caller's variables", {
  size <- function(n) {
    x <- seq_len(n)
    model <- as_lik_model(lm(sin(x) ~ x))
    lengths(lapply(split(unclass(model), names(model) == "frame"), serialize, NULL))
  }
  growth <- size(1e5) - size(10)
  expect_lt(growth[["FALSE"]], 1e5)
  expect_lte(growth[["TRUE"]], 12 * 1e5)
})

test_that("resampled linear models give deviances with the exact distribution", {
  withr::local_seed(2)
  model <- as_lik_model(lm(mpg ~ wt, mtcars[1:6, ]))
  truth <- c(30, -3)
  deviances <- replicate(2000, {
    drawn <- likelihood_of(resample(model, truth))
    best <- truth + solve(drawn$information(truth), drawn$gradient(truth))
    2 * (drawn$loglik(best) - drawn$loglik(truth))
  })
  expect_gt(ks.test(expm1(deviances / 6) * 4 / 2, "pf", 2, 4)$p.value, 0.01)
})

test_that("fits with another likelihood, or with no scatter, are refused", {
  refused <- function(object, text, ...) expect_refusal(profile_lik(object, ...), "argument", text)
  refused(lm(cbind(mpg, hp) ~ wt, mtcars), "mlm")
  refused(lm(mpg ~ wt, mtcars[1:2, ]), "perfectly")
  refused(lm(I(0.1 * wt + 3) ~ wt, mtcars), "perfectly")
  refused(lm(mpg ~ 0, mtcars), "no parameters")
  refused(lm(mpg ~ wt, mtcars, qr = FALSE), "qr = TRUE")
  refused(lm(mpg ~ wt, mtcars), "wt", lower = c(weight = 0))
  refused(mtcars, "data.frame")
  skip_if_not_installed("MASS")
  refused(MASS::rlm(mpg ~ wt, mtcars), "rlm")
})
