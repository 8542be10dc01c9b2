plots <- withr::with_seed(3, {
  plots <- data.frame(id = 1:120, g = gl(20, 6), f = gl(2, 1, 120), z = runif(120), one = 0.7)
  transform(plots, y = rnorm(20)[g] + z * rnorm(20)[g] + rnorm(120), u = rnorm(120), same = id)
})

plots_model <- function(formula, data = plots, joint = FALSE, method = "REML", ...) {
  asked <- list(id = "id", ...)
  model_of_family(formula, data, asked, method, profile_control(), joint)
}

test_that("collinear columns of a random term are refused by name", {
  refused <- function(text, ...) expect_refusal(plots_model(...), "formula", text)
  refused("`[(]Intercept[)]`, `one` are collinear", y ~ (one + z | g))
  refused("`z`, `I[(]2 [*] z[)]` are collinear", y ~ (z + I(2 * z) | g))
  refused("`f2`, `copyb`", y ~ (f + copy | g), transform(plots, copy = letters[f]))
  refused("`f1`", y ~ (f | g), transform(plots, y = replace(y, f == 2, NA)))
  refused("`genetic`.*`one`", y ~ (one | genetic(id)), pedigree = flock$pedigree)
  refused("`genetic`.*`one`", y ~ (one | genetic(id)), K = flock$K)
  refused("`id`, `same`", y ~ (1 | genetic(id, same)), K = flock$K)
  refused("`one`", y > 0 ~ (one | g), method = "ML", family = binomial())
  one_sex <- transform(plots, u = replace(u, f == 1, NA))
  for (joint in c(FALSE, TRUE)) refused("for `u`", cbind(y, u) ~ (f | g), one_sex, joint)
  refused("`f1`, `f2` together repeat a fixed effect", y ~ g + (0 + f | g))
  skip_if_not_installed("lme4")
  fit <- suppressWarnings(suppressMessages(lme4::lmer(y ~ (one | g), plots)))
  expect_refusal(profile_lik(fit), "formula", "`one` are collinear")
})

test_that("columns whose ridge the profiler follows, or that are held, are fitted", {
  expect_no_error(plots_model(y ~ (1 | g) + (0 + f || g)))
  expect_no_error(plots_model(y ~ g + (0 + f | g), method = "ML"))
  expect_no_error(plots_model(y ~ (year + I(year^2) | g), transform(plots, year = 2010 + id %% 6)))
  expect_no_error(plots_model(y ~ (f | g), transform(plots, f = factor(f, 1:3))))
  expect_no_error(plots_model(y ~ (one | g), known = list(g = diag(2))))
  ends <- function(formula, term) {
    unname(c(confint(pedigree_profile(formula, plots, quantity = term, control = no_curves()))))
  }
  expect_close(ends(y ~ (one || g), "g_one"), c(0, ends(y ~ (1 | g), "g")[[2L]] / 0.7^2), 1e-4)
  expect_identical(ends(y ~ g + (z | g), "g_cov"), c(-Inf, Inf))
})

test_that("a random design is refused exactly when its rank falls short", {
  withr::local_seed(8)
  for (case in 1:20) {
    size <- sample(2:4, 1L)
    rank <- sample(size, 1L)
    data <- plots
    data$Z <- matrix(rnorm(120 * rank), 120) %*% matrix(rnorm(rank * size), rank) %*%
      diag(10^runif(size, -3, 3))
    found <- tryCatch(plots_model(y ~ (0 + Z | g), data), proflik_error_formula = identity)
    expect_identical(inherits(found, "error"), qr(data$Z)$rank < size)
  }
})

test_that("a slope on a covariate far from 0 is right, or else refused", {
  withr::local_seed(3)
  records <- data.frame(g = gl(8, 6), day = sample(-3:3, 48, TRUE))
  records$y <- rnorm(8)[records$g] * (1 + records$day / 3) + rnorm(8)[records$g] + rnorm(48)
  sets <- function(origin, formula = y ~ day + (day | g)) {
    shifted <- transform(records, day = day + origin)
    confint(pedigree_profile(formula, shifted, quantity = c("g_day", "residual")))
  }
  expect_close(sets(15000), sets(0), 1e-4)
  expect_error(sets(2460000), "Subtract a constant", class = "proflik_error_covariate")
})
