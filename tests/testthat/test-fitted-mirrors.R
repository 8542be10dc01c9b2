assay <- as.data.frame(DNase[DNase$Run == 1, ])

# The same curve as SSfpl(), in parameters that have no mirror image.
one_way <- nls(
  density ~ A + (B - A) * plogis((log(conc) - xmid) / exp(spread)), assay,
  c(A = 0, B = 2, xmid = 1, spread = 0)
)

test_that("a self-starting logistic curve keeps its limits apart, in nls, nlsLM and gnls", {
  expected <- ends_for(one_way, list("A", "B", "xmid", ~ exp(spread)))
  formula <- density ~ SSfpl(log(conc), A, B, xmid, scal)
  expect_close(ends_for(nls(formula, assay)), expected)
  expect_close(ends_for(nlme::gnls(formula, assay))[1:4, ], expected, 1e-4)
  turned <- nls(formula, assay, c(A = 2, B = 0, xmid = 1, scal = -1))
  expect_close(ends_for(turned, c("B", "A")), expected[1:2, ])
  start <- c(A = 0, B = 2, xmid = 1, slope = 1)
  by_slope <- nls(density ~ stats::SSfpl(log(conc), A, B, xmid, 1 / slope), assay, start)
  expect_close(ends_for(by_slope, "A"), expected[1L, ])
  skip_if_not_installed("minpack.lm")
  expect_close(ends_for(minpack.lm::nlsLM(formula, assay)), expected)
})

test_that("the mirror image of a user's own self-starting curve is found", {
  curve <- selfStart(
    function(x, middle, width, left, right) left + (right - left) * plogis((x - middle) / width),
    no_value, c("middle", "width", "left", "right")
  )
  start <- c(middle = 1, width = 1, left = 0, right = 2)
  fit <- nls(density ~ curve(log(conc), middle, width, left, right), assay, start)
  expect_close(ends_for(fit, c("left", "right")), ends_for(one_way, c("A", "B")))
})

test_that("each group's curve keeps its side, whatever the contrasts", {
  d <- droplevels(as.data.frame(DNase[DNase$Run %in% 1:2, ]))
  d$Run <- factor(as.character(d$Run))
  fit <- nlme::gnls(
    density ~ SSfpl(log(conc), A, B, xmid, scal), d, A + B + xmid + scal ~ Run,
    c(0, 0, 2.4, 0, 1.4, 0, 1, 0)
  )
  plain <- nls(
    density ~ A[Run] + (B[Run] - A[Run]) * plogis((log(conc) - xmid[Run]) / exp(spread[Run])), d,
    list(A = c(0, 0), B = c(2, 2), xmid = c(1, 1), spread = c(0, 0))
  )
  expect_close(ends_for(fit, "A.Run2"), ends_for(plain, ~ A[2] - A[1]), 1e-3)
  mixed <- nlme::nlme(
    density ~ SSfpl(log(conc), A, B, xmid, scal), DNase, A + B + xmid + scal ~ 1, B ~ 1,
    start = c(0, 2.4, 1.4, 1)
  )
  expect_identical(as_lik_model(mixed)$lower[["scal"]], 0)
})

test_that("the terms of SSbiexp() keep their order", {
  withr::local_seed(2)
  d <- data.frame(time = c(0.25, 0.5, 0.75, 1, 1.25, 2:6, 8))
  for (draw in 1:4) {
    d$y <- 2 * exp(-1.8 * d$time) + 0.5 * exp(-0.25 * d$time) + rnorm(11L, sd = 0.03)
    fit <- nls(y ~ SSbiexp(time, A1, lrc1, A2, lrc2), d)
    start <- c(coef(fit)[-2L], gap = coef(fit)[[2L]] - coef(fit)[[4L]])
    ordered <- nls(y ~ A1 * exp(-exp(lrc2 + gap) * time) + A2 * exp(-exp(lrc2) * time), d, start)
    expected <- ends_for(ordered, list("A1", ~ lrc2 + gap, "A2", "lrc2"), lower = c(gap = 0))
    expect_close(ends_for(fit), expected, 1e-4)
  }
  x <- profile_lik(fit, "A1")
  expect_summary_says(x, "mirror image")
  band <- function(x) predict(x, data.frame(time = 1), interval = "prediction")
  expect_close(band(x), band(profile_lik(ordered, "A1", lower = c(gap = 0))), 1e-4)
})

test_that("a curve without a mirror image is left free, and so is the flip-flop", {
  is_free <- function(fit) {
    model <- as_lik_model(fit)
    is.null(model$sides) && all(is.infinite(c(model$lower, model$upper)))
  }
  expect_true(is_free(nls(density ~ SSlogis(log(conc), A, xmid, scal), assay)))
  from_zero <- nls(density ~ SSfpl(log(conc), 0, B, xmid, s), assay, c(B = 2, xmid = 1, s = 1))
  expect_true(is_free(from_zero))
  expect_true(is_free(nls(conc ~ SSfol(Dose, Time, lKe, lKa, lCl), Theoph, subset = Subject == 1)))
  chick <- subset(ChickWeight, Chick == 6 & Time > 0)
  expect_false(is_free(nls(weight ~ SSweibull(Time, Asym, Drop, lrc, pwr), chick)))
})
