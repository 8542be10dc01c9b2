layer_of <- function(plot, layer) plot$data[plot$data$layer == layer, ]

test_that("a residual field has a pair of panels for each site, without its empty plots", {
  withr::local_seed(1)
  plots <- trial_series(loadings = c(1, 1))[sample(72L, 68L), ]
  plots$y[[3L]] <- NA
  x <- estimated(y ~ site + (1 | gen), plots, residual = ~ ar1(col):ar1(row) | site)
  plots <- plots[-3L, ]
  plot <- autoplot(x, "field")
  shown <- layer_of(plot, "Residuals")
  expect_equal(shown[c("site", "x", "y")], plots[c("site", "col", "row")], ignore_attr = TRUE)
  expect_equal(shown$value, unname(residuals(x)))
  expect_equal(layer_of(plot, "Fitted")$value, unname(fitted(x) - ave(fitted(x), plots$site)))
  expect_identical(unlist(plot$labels[c("x", "y")]), c(x = "col", y = "row"))
  tiles <- layers_of(plot, "GeomTile")[[1L]]
  expect_equal(c(table(tiles$PANEL)), rep(c(table(plots$site)), each = 2L), ignore_attr = TRUE)
  expect_identical(levels(autoplot(x, "field", site = "B")$data$site), "B")
  expect_identical(autoplot(x, "field", site = 2)$data, autoplot(x, "field", site = "B")$data)
  expect_error(autoplot(x, "field", site = "C"), "among", class = "proflik_error_argument")

  shared <- estimated(y ~ site, plots, residual = ~ ar1(col):ar1(row):site)
  sites <- layer_of(autoplot(shared, "field"), "Residuals")$site
  expect_identical(as.integer(sites), match(plots$site, unique(plots$site)))
})

test_that("a field that is a term shows its predictions, and the mean residual at each position", {
  withr::local_seed(2)
  plots <- trial_series(loadings = c(1, 1))[-5L, ]
  x <- estimated(y ~ site + (1 | gen) + (1 | ar1(col):ar1(row):site), plots)
  surface <- layer_of(autoplot(x, "field"), "Field")
  values <- breeding_values(x, "ar1(col):ar1(row):site")
  expect_identical(paste(surface$x, surface$y, surface$site, sep = ":"), values$id)
  expect_equal(surface$value, values$estimate)

  x <- estimated(y ~ site + (1 | ar1(row)), plots)
  plot <- autoplot(x, "field")
  expect_equal(layer_of(plot, "Residuals")$value, unname(c(tapply(residuals(x), plots$row, mean))))
  expect_equal(layers_of(plot, "GeomLine")[[1L]]$y, breeding_values(x)$estimate)
  expect_error(autoplot(x, "field", site = 1), "no sites", class = "proflik_error_argument")
})

test_that("Matern positions are points if they are scattered, and tiles on a grid", {
  withr::local_seed(3)
  points <- data.frame(east = runif(40), north = runif(40))
  points$y <- sin(4 * points$east) + rnorm(40, sd = 0.3)
  x <- pedigree_profile(
    y ~ 1, points, residual = ~ matern(east, north, nu = 0.5), quantity = "(Intercept)"
  )
  plot <- autoplot(x, "field")
  expect_equal(layers_of(plot, "GeomPoint")[[1L]]$x, rep(points$east, 2L))
  expect_identical(unlist(plot$labels[c("x", "y")]), c(x = "east", y = "north"))
  x <- estimated(y ~ (1 | matern(1.2 * col, 4.3 * row)), trial_series(loadings = 1))
  tiles <- layers_of(autoplot(x, "field"), "GeomTile")[[1L]]
  expect_equal(c(tiles$xmax - tiles$xmin, tiles$ymax - tiles$ymin), rep(c(1.2, 4.3), each = 72L))
})

test_that("many series share their panels, and many maps are refused", {
  withr::local_seed(4)
  plots <- expand.grid(row = 1:3, col = 1:2, site = factor(1:19))
  plots$y <- rnorm(114)
  series <- autoplot(estimated(y ~ 1, plots, residual = ~ ar1(row):site:factor(col)), "field")
  expect_identical(nlevels(layers_of(series, "GeomPoint")[[1L]]$PANEL), 2L)
  x <- estimated(y ~ 1, plots, residual = ~ ar1(row):ar1(col):site)
  expect_error(autoplot(x, "field"), "at most 18 sites", class = "proflik_error_limit")
  some <- layers_of(autoplot(x, "field", site = 1:7), "GeomTile")[[1L]]
  expect_identical(nlevels(some$PANEL), 14L)
  x <- estimated(y ~ 1, plots, residual = ~ ar1(row):ar1(col):ar1(site))
  expect_error(autoplot(x, "field"), "two coordinates", class = "proflik_error_limit")
})

test_that("the groups of an lme fit's correlation are its sites, with a nugget or without", {
  for (nugget in c(FALSE, TRUE)) {
    correlation <- nlme::corExp(form = ~ Time | Mare, nugget = nugget)
    fit <- nlme::lme(follicles ~ Time, nlme::Ovary, ~ 1 | Mare, correlation)
    plot <- autoplot(profile_lik(fit, "Time", control = no_curves()), "field")
    shown <- layer_of(plot, "Residuals")
    expect_equal(shown$x, nlme::Ovary$Time)
    expect_identical(as.integer(shown$site), match(nlme::Ovary$Mare, unique(nlme::Ovary$Mare)))
    expect_identical(nlevels(layers_of(plot, "GeomPoint")[[1L]]$PANEL), 22L)
  }
})

heat_map <- function(plot) with(plot$data, tapply(correlation, list(row, column), identity))

test_that("a heat map has a term's correlations, under any structure", {
  withr::local_seed(5)
  plots <- trial_series(30L)
  for (wrapper in c("fa", "us", "cs", "ar1")) {
    formula <- reformulate(c("site", "(1 | row)", paste0(wrapper, "(0 + site | gen)")), "y")
    x <- estimated(formula, plots)
    plot <- autoplot(x, "correlations")
    expected <- tidy(update(x, quantity = "r_gen_siteB_siteD"))$estimate
    found <- heat_map(plot)
    expect_close(c(found["siteB", "siteD"], found["siteD", "siteB"]), rep(expected, 2L), 1e-4)
    expect_identical(nrow(layers_of(plot, "GeomText")[[1L]]), 16L)
  }
  x <- pedigree_correlation(cbind(y, z = y + rnorm(240)) ~ (1 | gen), plots, control = no_curves())
  expect_close(heat_map(autoplot(x, "correlations"))["y", "z"], tidy(x)$estimate)
})

test_that("a large heat map puts like columns together, and a variance of 0 is blank", {
  withr::local_seed(6)
  x <- estimated(y ~ site + fa(0 + site | gen), trial_series(24L, rep(c(2, -2), 7L)))
  plot <- autoplot(x, "correlations")
  expect_length(rle(heat_map(plot)["siteA", ] > 0)$lengths, 2L)
  expect_length(layers_of(plot, "GeomText"), 0L)

  known <- list(gen = rbind(c(1, 0.5, 0), c(0.5, 1, 0), 0))
  x <- estimated(y ~ (0 + site | gen), trial_series(loadings = c(1, 1, 0)), known = known)
  plot <- autoplot(x, "correlations")
  expect_equal(unname(heat_map(plot)["siteA", ]), c(1, 0.5, NA))
  expect_identical(nrow(layers_of(plot, "GeomText")[[1L]]), 4L)
})

test_that("a model without a field or correlations is refused, as are stray arguments", {
  withr::local_seed(7)
  plots <- trial_series()
  refused <- function(message, ...) {
    expect_error(autoplot(...), message, class = "proflik_error_argument")
  }
  results <- list(
    around(c(a = 1)), estimated(y ~ diag(0 + site | gen), plots),
    estimated(y ~ diag(0 + site | gen, hom = TRUE), plots, residual = ~ loglinear(row))
  )
  for (x in results) {
    refused("that has a field", x, "field")
    refused("that has a random term with correlations", x, "correlations")
  }
  x <- estimated(y ~ cs(0 + site | gen) + (1 | ar1(row)), plots)
  refused("must be one of \"ar1\\(row\\)\"", x, "field", component = "gen")
  refused("in `component`", x, "correlations", term = "gen")
  refused("`component` needs", x, component = "gen")
  refused("`site` needs", x, "correlations", site = "A")
  x <- pedigree_profile(cbind(y, z = y^2) ~ (1 | ar1(row)), plots, quantity = "residual")
  refused("one trait", x, "field")
  surface <- layer_of(autoplot(x, "field", trait = "z"), "Field")
  expect_equal(surface$value, breeding_values(x, trait = "z")$estimate)
})
