trial <- function(name) read.csv(shared_path("data", "trials", paste0(name, ".csv")))

# `terms` gives the package's quantity for each of the reference's terms that differs.
expect_reference <- function(case, profile, terms = list()) {
  rows <- read.csv(shared_path("problems", "structures.csv"))
  rows <- rows[rows$case == case, ]
  quantities <- utils::modifyList(as.list(setNames(nm = rows$term)), terms)[rows$term]
  has_ends <- !is.na(rows$lower)
  x <- profile(quantities[has_ends], no_curves())
  expect_close(c(logLik(x)), rows$loglik[[1L]], 1e-7)
  found <- as.matrix(tidy(x)[c("estimate", "conf.low", "conf.high")])
  expected <- as.matrix(rows[has_ends, c("estimate", "lower", "upper")])
  expect_lt(max(abs(found / expected - 1)), 1e-4)
  others <- quantities_for(x$model, quantities, NULL)$quantities[!has_ends]
  estimates <- vapply(others, function(one) value_function(one, x$model)(maximum_of(x)), 0)
  expect_true(all(abs(estimates - rows$estimate[!has_ends]) <= 1e-4 * rows$estimate[!has_ends]))
}

standardised <- function(sites, column, variance) {
  loadings <- sprintf("`loading1_%s` / sqrt(`%s_%s`)", column, variance, column)
  c(
    setNames(lapply(loadings, reformulate), paste0("loading_", sites)),
    setNames(as.list(paste0(variance, "_", column)), paste0("genetic_", sites))
  )
}

test_that("separable residuals match the references, on both back ends", {
  for (backend in c("dense", "sparse")) {
    profile <- function(formula, data) {
      function(quantity, control) {
        control$backend <- backend
        pedigree_profile(
          formula, data, residual = ~ ar1(row):ar1(col), quantity = quantity, control = control
        )
      }
    }
    expect_reference("ar1_nin", profile(yield ~ gen, trial("nin")))
    expect_reference(
      "ar1_slatehall78", profile(yield ~ gen + row + (1 | row) + (1 | col), trial("slatehall78"))
    )
  }
})

test_that("one factor through a pedigree matches the reference", {
  sites <- c("pc95", "pc96", "pv95", "pv96", "ri96")
  terms <- standardised(sites, paste0("env", sites), "genetic")
  terms$rg_pc95_ri96 <- ~ cov2cor(genetic)[1, 5]
  expect_reference("fa1_butron", terms = terms, function(quantity, control) {
    pedigree_profile(
      yield ~ env + fa(0 + env | genetic(gen), k = 1), trial("butron"), trial("butron_pedigree"),
      quantity = quantity, control = control
    )
  })
})

test_that("a factor beside a field at each site matches the reference", {
  lupins <- transform(trial("lupin"), new = 1 * (test > 0), third = 1 * (site == "S3"))
  sites <- paste0("S", 1:3)
  terms <- c(
    standardised(sites, paste0("site", sites, ":new"), "gen"),
    setNames(as.list(paste0("col_site", sites)), paste0("col_", sites)),
    row_S3 = "row", rg_S1_S3 = ~ cov2cor(gen)[1, 3]
  )
  expect_reference("fa1_ar1_lupin", terms = terms, function(quantity, control) {
    pedigree_profile(
      yield ~ site + site:factor(check) + fa(0 + site:new | gen) + diag(0 + site | col) +
        (0 + third | row),
      lupins, residual = ~ ar1(row):ar1(col) | site, known = c(rho_col_S3 = 0),
      quantity = quantity, control = control
    )
  })
})

test_that("a plain search finds no fault in a generated model of each structure", {
  seeds <- seq_len(sum(structure_shares))
  # Two fields of long reach, one that is nearly constant, and a factor with a narrow way up from 0.
  hard <- c(5012L, 5184L, 5226L, 5266L)
  for (seed in c(seeds[!duplicated(generated_kind(seeds, structure_shares))], hard)) {
    report <- judge_generated(generated_structure(seed))
    expect_match(report$verdict, "^right", info = paste(seed, report$details))
  }
})

series <- function(lines = 30, loadings = c(1, 0.8, -0.9, 0.6)) {
  sites <- factor(LETTERS[seq_along(loadings)])
  plots <- expand.grid(rep = 1:2, site = sites, gen = factor(1:lines))
  values <- outer(rnorm(lines), loadings) + rnorm(lines * length(loadings), sd = 0.5)
  plots$y <- values[cbind(plots$gen, plots$site)] + rnorm(nrow(plots), sd = 0.7)
  plots
}

test_that("cs() and ar1() are glmmTMB's structures", {
  skip_if_not_installed("glmmTMB")
  withr::local_seed(1)
  plots <- series(loadings = c(1, 0.8, 0.9, 0.6))
  for (formula in c(y ~ site + cs(0 + site | gen), y ~ site + ar1(0 + site | gen))) {
    fit <- glmmTMB::glmmTMB(formula, plots)
    x <- pedigree_profile(formula, plots, method = "ML", quantity = "r_gen_siteA_siteC")
    expect_close(c(logLik(x)), c(logLik(fit)), 1e-7)
    expect_close(tidy(x)$estimate, cov2cor(glmmTMB::VarCorr(fit)$cond$gen)[1, 3], 1e-4)
    expect_equal(as.matrix(ranef(x)$gen), as.matrix(ranef(fit)$cond$gen), tolerance = 1e-4)
  }
})

test_that("a factor's sets do not depend on the order of the sites, and are in one piece", {
  withr::local_seed(2)
  plots <- series(loadings = c(0, 0.8, -1.2, 0.6))
  asked <- c("loading1_siteA", "loading1_siteB", "loading1_siteC", "specific_siteC")
  sets <- function(data) {
    tidy(pedigree_profile(y ~ site + fa(0 + site | gen), data, quantity = asked))
  }
  first <- sets(plots)
  expect_identical(first$term, asked)
  expect_true(first$conf.low[[1L]] < 0 && first$conf.high[[1L]] > 0 && first$conf.high[[2L]] < 0)
  second <- sets(transform(plots, site = factor(site, c("D", "B", "A", "C"))))
  expect_close(second$conf.low, first$conf.low, 1e-5)
  expect_close(second$conf.high, first$conf.high, 1e-5)
})

test_that("predictions of a factor-analytic term are those of its whole matrix", {
  withr::local_seed(3)
  plots <- series()[-(1:5), ]
  for (backend in c("dense", "sparse")) {
    x <- pedigree_profile(
      y ~ site + fa(0 + site | gen), plots, quantity = "residual",
      control = no_curves(backend = backend)
    )
    estimates <- coef(x)
    whole <- unname(tcrossprod(estimates[1:4]) + diag(estimates[5:8]))
    known <- list(gen = whole, residual = estimates[["residual"]])
    same <- pedigree_profile(y ~ site + (0 + site | gen), plots, known = known, quantity = "siteB")
    expect_close(c(logLik(x)), c(logLik(same)), 1e-8)
    expect_equal(breeding_values(x), breeding_values(same), tolerance = 1e-6)
    expect_close(predict(x, plots[1:9, ]), fitted(same)[1:9], 1e-6)
  }
})

test_that("Cullis's heritability of a balanced trial is that of a line's mean", {
  withr::local_seed(4)
  plots <- data.frame(gen = gl(15, 3), y = rep(rnorm(15), each = 3) + rnorm(45))
  quantity <- list("cullis_gen", mean = ~ gen / (gen + residual / 3))
  sets <- confint(pedigree_profile(y ~ (1 | gen), plots, quantity = quantity))
  expect_close(sets[1L, ], sets[2L, ], 1e-5)
})

test_that("Cullis's heritability in a field follows the dense formula, for related lines too", {
  withr::local_seed(5)
  pedigree <- draw_pedigree(24L, TRUE)
  plots <- expand.grid(row = 1:9, col = 1:6)
  plots$gen <- sample(pedigree$table$id[7:24], 54L, TRUE)
  plots$y <- rnorm(24)[match(plots$gen, pedigree$table$id)] + sin(plots$row) + rnorm(54, sd = 0.5)
  x <- pedigree_profile(
    y ~ (1 | genetic(gen)), plots, pedigree$table, residual = ~ ar1(row):ar1(col),
    quantity = "cullis_genetic", control = no_curves()
  )
  p <- coef(x)
  lines <- unique(plots$gen)
  prior <- p[["genetic"]] * pedigree$additive[lines, lines]
  with_records <- prior[plots$gen, ]
  inverse <- solve(
    prior[plots$gen, plots$gen] + p[["residual"]] * serial_matrix(p[["rho_row"]], plots$row) *
      serial_matrix(p[["rho_col"]], plots$col)
  )
  projection <- inverse - tcrossprod(rowSums(inverse)) / sum(inverse)
  errors <- prior - crossprod(with_records, projection %*% with_records)
  differences <- (outer(diag(errors), diag(errors), "+") - 2 * errors)[lower.tri(errors)]
  expect_close(tidy(x)$estimate, 1 - mean(differences) / (2 * p[["genetic"]]), 1e-4)
})

test_that("draws from a field have its covariance, with weights and empty plots", {
  withr::local_seed(6)
  plots <- expand.grid(row = c(1, 2, 4), col = 1:3)[-5L, ]
  plots[c("y", "w")] <- list(rnorm(8), rep(c(1, 4), 4L))
  x <- pedigree_profile(
    y ~ 1, plots, residual = ~ ar1(row):ar1(col), weights = w, quantity = "(Intercept)",
    known = c(residual = 2, rho_row = -0.6, rho_col = 0.5)
  )
  expected <- 2 * serial_matrix(-0.6, plots$row) * serial_matrix(0.5, plots$col) /
    sqrt(tcrossprod(plots$w))
  expect_close(c(logLik(x)), dense_fit(plots$y, cbind(rep(1, 8)), expected, TRUE)$loglik, 1e-8)
  expect_lt(max(abs(cov(t(simulate(x, 20000))) - expected)), 0.07)
})

test_that("a relationship within sites is the same through every kind of kernel", {
  withr::local_seed(7)
  pedigree <- draw_pedigree(24L, TRUE)
  plots <- transform(series(24), gen = paste0("a", gen))[-(1:7), ]
  plots$cell <- paste(plots$gen, plots$site)
  cells <- plots[!duplicated(plots$cell), ]
  product <- pedigree$additive[cells$gen, cells$gen] * same_matrix(cells$site)
  dimnames(product) <- list(cells$cell, cells$cell)
  profile <- function(formula, ...) {
    pedigree_profile(formula, plots, ..., quantity = "residual", control = no_curves())
  }
  written_out <- profile(y ~ site + (1 | genetic(cell)), K = product)
  untested <- data.frame(gen = "a1", site = c("A", "B"))
  by_column <- profile(y ~ site + diag(0 + site | genetic(gen), hom = TRUE), K = pedigree$additive)
  sources <- list(pedigree = pedigree$table, K = pedigree$additive, Kinv = solve(pedigree$additive))
  for (name in names(sources)) {
    x <- do.call(profile, c(y ~ site + (1 | genetic(gen):site), sources[name]))
    expect_named(coef(x), c("genetic:site", "residual"))
    expect_close(confint(x), confint(written_out), 1e-6)
    expect_close(predict(x, plots[1:9, ]), fitted(written_out)[1:9], 1e-5)
    expect_close(predict(x, untested), predict(by_column, untested), 1e-4)
  }
})

test_that("what cannot be fitted is refused with its cause", {
  withr::local_seed(8)
  plots <- transform(series(8), row = rep(1:8, each = 8), col = 1:8, z = rnorm(64))
  refused <- function(formula, message, class, ...) {
    class <- paste0("proflik_error_", class)
    expect_error(pedigree_profile(formula, plots, ...), message, class = class)
  }
  refused(y ~ 1, "both at the position", "records", residual = ~ ar1(row):ar1(rep))
  refused(y ~ (1 | ar1(row / 2)), "whole numbers", "covariate")
  refused(y ~ (1 | ar1(site)), "finite numbers", "covariate")
  refused(y ~ (1 | ar1(row):gen), "constant within each group", "formula")
  refused(y ~ fa(0 + site | gen, k = 2), "4 columns allow at most 1", "formula")
  refused(y ~ fa(site | gen), "no intercept", "formula")
  refused(y ~ fa(0 + site | gen, d = 1), "only its term and `k`", "formula")
  refused(y ~ rr(0 + site | gen), "is not fitted", "formula")
  refused(y ~ ar1(0 + as.character(col + 5) | gen), "order of time", "formula")
  refused(y ~ ar1(0 + month.abb[col] | gen), "order of time", "formula")
  refused(y ~ ar1(0 + site | gen), "no usable record at", "formula", subset = plots$site != "B")
  refused(y ~ (1 | matern(row, col, 1.5)), "is no kernel", "formula")
  refused(y ~ 1, "takes no offset", "formula", residual = ~ loglinear(z + offset(row)))
  refused(I(y > 0) ~ cs(0 + site | gen), "Gaussian traits only", "formula", family = binomial())
  refused(y ~ fa(0 + site | gen), "name its parameters", "argument", known = list(gen = diag(4)))
  refused(y ~ 1, "one-sided formula", "argument", residual = ~ site + ar1(row))
  expect_error(
    pedigree_correlation(cbind(y, z) ~ (1 | ar1(row)), plots), "one trait at a time",
    class = "proflik_error_formula"
  )
})

test_that("a series that is a random walk has no upper end, on both back ends", {
  withr::local_seed(9)
  walk <- data.frame(t = 1:100, y = cumsum(rnorm(100, 0.3)) + rnorm(100))
  steps <- diff(diag(100))
  loss <- function(p) {
    covariance <- p[[1L]] * diag(99) + p[[2L]] * tcrossprod(steps)
    sum(determinant(covariance)$modulus, diff(walk$y) * solve(covariance, diff(walk$y)))
  }
  limit <- optim(c(1, 1), loss, method = "L-BFGS-B", lower = 0.01)
  for (backend in c("dense", "sparse")) {
    x <- pedigree_profile(y ~ (1 | ar1(t)), walk, control = no_curves(backend = backend))
    expect_identical(tidy(x)$conf.high[1:2], c(Inf, 1))
    end <- tidy(x)$conf.high[[3L]]
    held <- optimize(function(step) loss(c(step, end)), c(0.01, 5))
    expect_close(held$objective - limit$value, qchisq(0.95, 1), 1e-3)
  }
})

test_that("a log-linear variance does not depend on its covariate's origin", {
  withr::local_seed(10)
  records <- data.frame(g = gl(12, 5), year = sample(1990:2020, 60, TRUE))
  records$y <- rnorm(12)[records$g] + rnorm(60) * exp(0.05 * (records$year - 2005))
  profile <- function(origin, quantity, ...) {
    shifted <- transform(records, year = year - origin)
    pedigree_profile(y ~ (1 | g), shifted, residual = ~ loglinear(year), quantity = quantity, ...)
  }
  centred <- profile(2005, c("g", "residual_year", "residual"))
  for (backend in c("dense", "sparse")) {
    at_2005 <- list("g", "residual_year", ~ residual * exp(2005 * residual_year))
    x <- profile(0, at_2005, control = no_curves(backend = backend))
    expect_close(unname(confint(x)), unname(confint(centred)), 1e-5)
    expect_close(loglik_at(x, coef(x)), c(logLik(centred)), 1e-8)
  }
  held <- profile(2005, "g", known = coef(centred)["residual"])
  expect_close(c(logLik(held)), c(logLik(centred)), 1e-8)
})

test_that("a correlation with a site of no variance reaches as far as the other allows", {
  withr::local_seed(11)
  plots <- series(14, c(1, -0.8, 0.6, 0))
  plots$y[plots$site == "D"] <- rnorm(28, sd = 0.7)
  x <- pedigree_profile(y ~ site + fa(0 + site | gen), plots, quantity = "r_gen_siteC_siteD")
  # With no variance at D, only the part of C that the factor explains limits the correlation.
  without <- pedigree_profile(
    y ~ site + fa(0 + site | gen), plots, known = c(loading1_siteD = 0, specific_siteD = 0),
    quantity = ~ abs(loading1_siteC) / sqrt(gen_siteC)
  )
  lost <- 2 * c(logLik(x) - logLik(without))
  reach <- confint(update(without, cutoff = qchisq(0.95, 1) - lost))[[2L]]
  expect_true(all(abs(confint(x)) >= reach - 1e-4))
  expect_lt(glance(x)$evaluations, 5000)
})

test_that("Cullis's heritability does not depend on the scale of a matrix", {
  withr::local_seed(12)
  related <- draw_pedigree(24L, TRUE)$additive
  plots <- transform(series(24, c(1, 1)), gen = paste0("a", gen))
  sets <- lapply(c(1, 10), function(scale) {
    formula <- y ~ (1 | genetic(gen))
    confint(pedigree_profile(formula, plots, K = scale * related, quantity = "cullis_genetic"))
  })
  expect_close(sets[[1L]], sets[[2L]], 1e-5)
})

test_that("anova() tests structures only where the test has a known law", {
  withr::local_seed(13)
  plots <- transform(series(12), row = rep(1:12, each = 8), col = 1:8)
  fit <- function(term, ...) {
    pedigree_profile(reformulate(c("site", term), "y"), plots, quantity = "residual", ...)
  }
  is_tested <- function(...) !is.na(anova(...)$`Pr(>Chisq)`[[2L]])
  diagonal <- fit("diag(0 + site | gen)")
  common <- fit("cs(0 + site | gen)")
  expect_true(is_tested(diagonal, common))
  expect_true(is_tested(common, fit("us(0 + site | gen)")))
  expect_true(is_tested(diagonal, fit("diag(0 + site | gen)", residual = ~ ar1(row):ar1(col))))
  expect_false(is_tested(fit("ar1(0 + site | gen)"), common))
  expect_false(is_tested(diagonal, fit("fa(0 + site | gen)")))
  expect_false(is_tested(diagonal, fit(c("diag(0 + site | gen)", "(1 | ar1(row))"))))
})

test_that("a series has the same sets in days and in seconds, on both back ends", {
  withr::local_seed(14)
  days <- sort(sample(900, 90))
  y <- drop(rnorm(90) %*% chol(serial_matrix(0.98, days))) + rnorm(90, sd = 0.3)
  sets <- function(time, backend) {
    profile <- function(...) {
      control <- no_curves(backend = backend)
      x <- pedigree_profile(..., data.frame(y, time), quantity = "residual", control = control)
      c(logLik(x), confint(x))
    }
    c(profile(y ~ (1 | ar1(time))), profile(y ~ 1, residual = ~ ar1(time)))
  }
  for (backend in c("dense", "sparse")) {
    expect_equal(sets(days * 86400, backend), sets(days, "dense"), tolerance = 1e-5)
  }
})
