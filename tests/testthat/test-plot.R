test_that("the deviance plot has the curve, the cutoff, the set, the estimate and the units", {
  plot <- autoplot(around(c(rate = 5), units = "1/h"))
  lines <- layers_of(plot, "GeomPath")
  expect_close(unique(lines[[1]]$y), qchisq(0.95, 1))
  expect_equal(lines[[2]]$y, (lines[[2]]$x - 5)^2, tolerance = 1e-5)
  expect_close(layers_of(plot, "GeomRect")[[1]][c("xmin", "xmax")], qnorm(c(0.025, 0.975), 5))
  expect_close(layers_of(plot, "GeomPoint")[[1]]$x, 5)
  expect_equal(plot$labels$x, "rate (1/h)")
})

test_that("the log-likelihood plot peaks at the maximum, with a curve traced if there is none", {
  x <- profile_lik(lm(dist ~ speed, cars), "speed", control = profile_control(points = 0))
  lines <- layers_of(autoplot(x, "loglik"), "GeomPath")
  expect_close(max(lines[[2]]$y, na.rm = TRUE), logLik(x))
  expect_gt(nrow(lines[[2]]), 100)
})

test_that("each piece is shaded, and an open set reaches the edge", {
  x <- two_rays()
  expect_close(layers_of(autoplot(x), "GeomRect")[[1]][c("xmin", "xmax")], confint(x))
  bars <- layers_of(autoplot(x, "intervals"), "GeomSegment")
  expect_equal(vapply(bars, nrow, 0L), c(2, 1, 1))
})

test_that("a piece that is too narrow for its axis is still drawn", {
  wells <- function(p) max(-((p[["a"]] - c(-50, 50)) / c(0.01, 3))^2 / 2)
  x <- profile_lik(wells, start = c(a = -50), lower = -60, upper = 60)
  expect_close(layers_of(autoplot(x), "GeomLinerange")[[1]]$x, c(-50, 50))
  expect_close(layers_of(autoplot(x, "intervals"), "GeomPoint")[[1]]$x, c(confint(x)))
})

test_that("a panel's title says which ends are bounds", {
  titles <- ggplot2::ggplot_build(autoplot(four_siblings()))$layout$layout$panel
  expect_match(as.character(titles[[3]]), "[0 (bound), 1 (bound)]", fixed = TRUE)
})

test_that("the line is broken where the curve is not known", {
  curve <- smooth_curve(1:5, c(1, 4, NA, 4, 1))
  expect_equal(is.na(curve$y), curve$value > 2 & curve$value < 4)
  wells <- function(p) max(-(p[["a"]] - c(-50, 50))^2 / 2)
  x <- profile_lik(wells, start = c(a = 49), lower = -60, upper = 60)
  drawn <- stats::na.omit(layers_of(autoplot(x), "GeomPath")[[2]][c("x", "y")])
  expect_equal(range(sign(drawn$x)), c(-1, 1))
  expect_equal(drawn$y, (abs(drawn$x) - 50)^2, tolerance = 0.01)
})

test_that("a path is marked where it lies on a bound", {
  marks <- layers_of(autoplot(four_siblings(method = "ML"), "paths"), "GeomPoint")[[1]]
  expect_equal(unique(marks$y), 0)
  expect_true(min(marks$x) >= 0.625 - 1e-6 && min(marks$x) < 0.8)
})

test_that("the overlay draws the intervals of profile_compare()", {
  x <- profile_lik(lm(dist ~ speed, cars), "speed")
  for (type in c("deviance", "loglik", "intervals")) {
    bars <- layers_of(autoplot(x, type, compare = TRUE), "GeomSegment")[[1]]
    expect_close(bars[c("x", "xend")], profile_compare(x)[c("conf.low", "conf.high")])
  }
})

test_that("a vector quantity is drawn as a band", {
  speeds <- c(5, 10, 25)
  fit <- lm(dist ~ speed, cars)
  x <- profile_lik(fit, list(dist = ~ `(Intercept)` + speed * speeds))
  ribbon <- layers_of(autoplot(x, along = speeds), "GeomRibbon")[[1]]
  expected <- predict(fit, list(speed = speeds), interval = "confidence")[, -1]
  expect_close(ribbon[c("x", "ymin", "ymax")], c(speeds, expected))
  expect_error(autoplot(x, along = 1:2), "3 elements", class = "proflik_error_argument")
})

test_that("many traits are drawn as intervals, and any one of them as a curve", {
  x <- many_traits(100)
  expect_equal(nrow(layers_of(autoplot(x), "GeomPoint")[[1]]), 100)
  expect_close(layers_of(autoplot(x, trait = 7), "GeomRect")[[1]]$xmax, tidy(x)$conf.high[[7]])
  expect_error(autoplot(x, "deviance"), class = "proflik_error_limit")
})

test_that("every type draws a constant quantity, and bad arguments are refused", {
  x <- around(c(a = 1), list(constant = ~ 0 * a))
  for (type in c("deviance", "loglik", "paths", "intervals")) {
    expect_equal(utils::tail(layers_of(autoplot(x, type), "GeomPoint"), 1)[[1]]$x, 0)
  }
  wrong <- list(list("pie"), list("band"), list(term = "b"), list(compare = "x"), list(colour = 1))
  for (bad in wrong) {
    expect_error(do.call(autoplot, c(list(x), bad)), class = "proflik_error_argument")
  }
  withr::local_pdf(NULL)
  expect_s3_class(expect_invisible(plot(x, "paths")), "ggplot")
})

test_that("a calibrated cutoff is a curve beside the chi-square line", {
  x <- withr::with_seed(1, profile_calibrate(four_siblings(method = "ML"), 500, term = "h2"))
  lines <- layers_of(autoplot(x), "GeomPath")[[1]]
  lines <- split(lines, lines$group)
  expect_equal(lines[[1]]$y, cutoff_at(x$reference, lines[[1]]$x, "h2"))
  expect_gt(sd(lines[[1]]$y), 0)
  expect_close(unique(lines[[2]]$y), qchisq(0.95, 1))
})

test_that("an element of a long band has a curve of its own", {
  x <- profile_lik(normals(1:2), list(line = ~ a + b * 1:20), ab)
  points <- plotted_points(x, described_sets(x)[3L, ])
  shown <- !is.na(points$deviance)
  expect_gt(sum(shown), 10)
  expect_equal(points$deviance[shown], (points$value[shown] - 7)^2 / 10, tolerance = 1e-6)
})

test_that("only the panels that span decades have logarithmic axes", {
  loglik <- function(p) -(log10(p[["wide"]])^2 + (p[["narrow"]] - 5)^2) / 2
  x <- profile_lik(loglik, start = c(wide = 1, narrow = 1), lower = 0)
  shaded <- layers_of(autoplot(x), "GeomRect")[[1]]
  expect_close(shaded[c("xmin", "xmax")], c(-z, 5 - z, z, 5 + z))
  bars <- layers_of(autoplot(x, "intervals"), "GeomSegment")[[1]]
  expect_close(bars[c("x", "xend")], c(-z, 5 - z, z, 5 + z))
  axes <- ggplot2::ggplot_build(autoplot(x))$layout$panel_params
  expect_true(all(c("0.1", "10") %in% axes[[1]]$x$get_labels()))
  marked <- autoplot(x) + ggplot2::geom_vline(xintercept = 4)
  expect_close(layers_of(marked, "GeomVline")[[1]]$xintercept, c(log10(4), 4))
  paths <- layers_of(autoplot(update(x, ~ wide * narrow), "paths"), "GeomPath")[[1]]
  expect_lt(min(paths$y[paths$PANEL == 1], na.rm = TRUE), -1.5)
  expect_gt(min(paths$y[paths$PANEL == 2], na.rm = TRUE), 4)
})

test_that("each of 30 parameters has an axis of its own", {
  sizes <- setNames(10^(1:30 %% 7), paste0("p", 1:30))
  x <- profile_lik(normals(sizes, sizes / 10), start = sizes, control = ends_only)
  bars <- layers_of(autoplot(x), "GeomSegment")[[1]]
  expect_identical(as.integer(bars$PANEL), 1:30)
  expect_match(printed(x), "p30 ")
  expect_match(printed(x, rows = 4), "and 26 more")
})
