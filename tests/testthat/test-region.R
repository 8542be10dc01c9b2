joint <- qchisq(0.95, 2)

# The area on the left of the boundary.
area_of <- function(region) {
  following <- next_point(region)
  x <- region[[2L]] - region[[2L]][[1L]]
  y <- region[[3L]] - region[[3L]][[1L]]
  sum(x * y[following] - y * x[following]) / 2
}

# `deviance` is the true profile deviance, of vectors of the two terms.
expect_region <- function(region, deviance, pieces, area = NULL, cutoff = joint) {
  crossing <- region[region$status == "crossing", ]
  testthat::expect_gt(nrow(crossing), 10L)
  testthat::expect_lt(max(abs(deviance(crossing[[2L]], crossing[[3L]]) / cutoff - 1)), 1e-4)
  testthat::expect_identical(unique(region$piece), seq_len(pieces))
  if (!is.null(area)) expect_close(area_of(region), area, 5e-3)
}

region_of <- function(loglik, terms = c("a", "b"), start = ab, ...) {
  x <- profile_lik(loglik, "a", start, ..., control = profile_control(points = 0))
  testthat::expect_no_warning(profile_region(x, terms))
}

test_that("a linear model's region is its exact ellipse, however thin", {
  for (formula in c(mpg ~ wt + hp, mpg ~ I(wt + 1e4) + hp)) {
    fit <- lm(formula, mtcars)
    region <- profile_region(profile_lik(fit), 1:2, level = 0.9)
    expect_named(region, c("piece", names(coef(fit))[1:2], "status"))
    covariance <- vcov(fit)[1:2, 1:2]
    cutoff <- 2 * qf(0.9, 2, 29)
    statistic <- function(a, b) colSums(solve(t(chol(covariance)), rbind(a, b) - coef(fit)[1:2])^2)
    expect_region(region, statistic, 1L, pi * cutoff * sqrt(det(covariance)), cutoff)
    expect_close(range(region[[3L]]), coef(fit)[[2L]] + c(-1, 1) * sqrt(cutoff * covariance[2, 2]))
  }
})

test_that("a sheared and bent ellipse keeps its area", {
  withr::local_seed(1)
  for (case in 1:12) {
    size <- exp(rnorm(2, sd = 2))
    bend <- rnorm(3) * c(3, 3, 0.5)
    deviance <- function(a, b) {
      u <- a / size[[1L]]
      u^2 + (b / size[[2L]] - bend[[1L]] * u - bend[[2L]] * u^2 - bend[[3L]] * sin(3 * u))^2
    }
    loglik <- function(p) -(deviance(p[[1L]], p[[2L]]) + (p[[3L]] - p[[1L]] / size[[1L]])^2) / 2
    region <- region_of(loglik, start = c(ab * size, c = 1))
    expect_region(region, deviance, 1L, pi * joint * prod(size))
  }
})

test_that("separate pieces, holes and overlapping optima are traced", {
  mirrored <- function(a, b) (abs(a) - 5)^2 + b^2
  region <- region_of(function(p) -mirrored(p[[1L]], p[[2L]]) / 2)
  expect_region(region, mirrored, 2L, 2 * pi * joint)
  ring <- function(a, b) (sqrt(a^2 + b^2) - 5)^2
  region <- region_of(function(p) -ring(p[[1L]], p[[2L]]) / 2)
  expect_region(region, ring, 2L, 20 * pi * sqrt(joint))
  cross <- function(a, b, c) {
    pmin(9 * a^2 + b^2 + (c[[1L]] - 3)^2, a^2 + 9 * b^2 + (c[[2L]] + 3)^2)
  }
  loglik <- function(p) -cross(p[[1L]], p[[2L]], p[c(3L, 3L)]) / 2
  region <- region_of(loglik, start = c(ab, c = 1), lower = -8, upper = 8)
  deviance <- function(a, b) cross(a, b, c(3, -3))
  expect_region(region, deviance, 1L, (2 * pi - 4 * atan(1 / 3)) * joint / 3)
})

test_that("the boundary follows the better of two optima in the other parameters", {
  dose <- rep(c(0.1, 0.3, 1, 3, 10), 2)
  effect <- c(-0.47, 2.12, -0.30, 2.12, 5.92, -2.78, -0.54, 0.57, 2.01, 5.33)
  hill <- function(top, slope, half) top / (1 + (half / dose)^slope)
  x <- profile_lik(
    effect ~ dnorm(hill(top, slope, half), 1), c("top", "slope"),
    c(top = 10, slope = 1, half = 3), c(0, 0.2, 0), c(slope = 8)
  )
  deviance <- Vectorize(function(top, slope) {
    loglik <- function(half) sum(dnorm(effect, hill(top, slope, half), log = TRUE))
    2 * (c(logLik(x)) - highest(loglik, 0.1, 1e4))
  })
  expect_region(expect_no_warning(profile_region(x)), deviance, 1L)
})

test_that("a bound closes the region, along an axis or across it", {
  half <- region_of(normals(0), lower = c(a = 0))
  expect_region(half, function(a, b) a^2 + b^2, 1L, pi * joint / 2)
  expect_identical(half$a[half$status == "bound"], 0)
  quarter <- region_of(normals(0), list(sum = ~ a + b, gap = ~ a - b), lower = 0)
  expect_region(quarter, function(sum, gap) (sum^2 + gap^2) / 2, 1L, pi * joint / 2)
  with(quarter[quarter$status == "bound", ], expect_lt(max(abs(sum - abs(gap))), 1e-3))
})

test_that("an open side is marked, and has no outline", {
  x <- profile_lik(normals(c(4, 1)), list(ratio = ~ a / b, ~a), ab)
  region <- profile_region(x)
  expect_region(region, function(ratio, a) (a - 4)^2 + (a / ratio - 1)^2, 2L)
  expect_setequal(region$ratio[region$status == "open"], range(region$ratio))
  plot <- autoplot(region)
  outline <- layers_of(plot, "GeomPath")[[1L]]
  along_side <- diff(outline$x) == 0 & diff(outline$group) == 0
  expect_false(any(along_side & outline$x[-1L] %in% range(region$ratio)))
  expect_match(plot$labels$caption, "goes on where it has no outline")
})

test_that("a ridge is followed over decades, on logarithmic axes", {
  loglik <- function(p) -log(p[["a"]] / p[["b"]])^2 * 50
  region <- region_of(loglik, lower = c(0, 1e-4), upper = c(Inf, 1))
  expect_region(region, function(a, b) 100 * log(a / b)^2, 1L)
  expect_setequal(region$b[region$status == "bound"], c(1e-4, 1))
  expect_equal(range(layers_of(autoplot(region), "GeomPolygon")[[1L]]$y), c(-4, 0))
})

test_that("variance components have a region too", {
  herd <- small_herd()
  x <- pedigree_profile(y ~ 1, herd$records, herd$pedigree)
  deviance <- function(a, b) 2 * (c(logLik(x)) - loglik_at(x, cbind(genetic = a, residual = b)))
  expect_region(profile_region(x, c("genetic", "residual")), deviance, 1L)
})

test_that("terms without a joint region are refused", {
  x <- profile_lik(normals(1:3), start = c(ab, c = 0), lower = c(c = 0), upper = c(c = 0))
  expect_refusal(profile_region(x, "a"), "argument", "two different terms")
  expect_refusal(profile_region(x, c("a", "a")), "argument", "two different terms")
  expect_refusal(profile_region(x, c("a", "z")), "argument", "no term \"z\"")
  expect_refusal(profile_region(x, c("a", "c")), "quantity", "only one value")
  expect_refusal(profile_region(x, list(~a, ~ exp(a))), "quantity", "cannot vary apart")
  expect_refusal(profile_region(x, level = 95), "argument", "level")
})

test_that("a region steps back from errors, and keeps to a budget", {
  failing_beyond <- function(limit) {
    profile_lik(function(p) if (sum(p) > limit) stop("too stiff") else normals(0)(p), start = ab)
  }
  expect_region(profile_region(failing_beyond(3.465)), function(a, b) a^2 + b^2, 1L, pi * joint)
  cut <- failing_beyond(3.3)
  expect_error(profile_region(cut), "too stiff")
  x <- profile_lik(normals(0), start = ab, control = profile_control(starts = 1, max_calls = 450))
  expect_refusal(profile_region(x), "budget", "before the region was closed")
})
