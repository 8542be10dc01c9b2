# Formula models with random effects.

phenobarbital_fit <- function(quantity = NULL, ...) {
  rows <- kinetic_data("phenobarbital")
  model <- list(
    d(central) ~ -CL * exp(eta_CL) * wt * cp, cp = ~ central / (V * exp(eta_V) * wt),
    y ~ dnorm(cp, sigma)
  )
  profile_lik(
    model, quantity, c(CL = 0.01, V = 2, sigma = 5), 0, data = cbind(rows, amt = rows$amount),
    random = ~ eta_CL + eta_V || id, ...
  )
}

sleep_fit <- function(quantity, random = ~ a + b | Subject, ...) {
  mean <- if ("b" %in% all.vars(random)) {
    quote(first + a + (slope + b) * Days)
  } else {
    quote(first + a + slope * Days)
  }
  profile_lik(
    stats::as.formula(bquote(Reaction ~ dnorm(.(mean), sigma))),
    quantity, c(first = 200, slope = 0, sigma = 50), c(sigma = 0), data = lme4::sleepstudy,
    random = random, ...
  )
}

test_that("phenobarbital has its sets", {
  skip_on_cran()
  x <- phenobarbital_fit(list(
    "CL", "V", "sd_eta_CL", "sd_eta_V", "sigma", half_life = ~ log(2) * V / CL
  ))
  expect_kinetic_answers(x, "phenobarbital", 1e-2, 1e-2)
  checks <- profile_checks(x)
  expect_true(all(checks$ok[checks$check == "approximation"]))
})

test_that("a model that is linear in its effects is lmer()'s, with its effects and predictions", {
  skip_if_not_installed("lme4")
  fit <- lme4::lmer(Reaction ~ Days + (Days | Subject), lme4::sleepstudy, REML = FALSE)
  x <- sleep_fit(c("slope", "sd_b", "cor_a_b"))
  same <- profile_lik(fit, list("Days", ~ sqrt(Subject_Days), "r_Subject"))
  expect_lt(abs(x$fits$loglik - logLik(fit)), 1e-5)
  expect_identical(glance(x)$df, 6L)
  expect_close(ends_of(x), ends_of(same), 1e-5)
  theirs <- as.data.frame(lme4::ranef(fit))
  expect_equal(
    ranef(x)[c("estimate", "std.error")], theirs[c("condval", "condsd")], tolerance = 1e-3,
    ignore_attr = TRUE
  )
  expect_equal(fitted(x), fitted(fit), tolerance = 1e-5, ignore_attr = TRUE)
  new <- data.frame(Days = c(12, 0), Subject = c("335", "308"))
  expect_equal(predict(x, new), predict(fit, new), tolerance = 1e-4, ignore_attr = TRUE)
  typical <- predict(x, new[1L], re.form = NA, interval = "confidence")
  expect_close(unlist(typical[2L, -1L]), ends_of(profile_lik(fit, "(Intercept)")), 1e-5)
  expect_refusal(predict(x, new[1L]), "argument", "re.form = NA")
  expect_close(sigma(x), sigma(fit), 1e-4)
  expect_close(VarCorr(x)$Subject, lme4::VarCorr(fit)$Subject, 1e-3)
  expect_close(fixef(x), c(lme4::fixef(fit), sigma(fit)), 1e-4)
  expect_close(
    loglik_at(x, c(sd_b = 0, cor_a_b = 0.3)), loglik_at(x, c(sd_b = 0, cor_a_b = -1)), 1e-9
  )
  smaller <- sleep_fit("slope", ~ a | Subject)
  tests <- anova(smaller, x)
  expect_close(tests[2L, "Pr(>Chisq)"], mean(pchisq(tests[2L, "Chisq"], 1:2, lower.tail = FALSE)))
  at_zero <- profile_at(x, 0, "sd_b")
  expect_close(
    c(at_zero$deviance, at_zero$p.value), unlist(tests[2L, c("Chisq", "Pr(>Chisq)")]), 1e-4
  )
})

test_that("a binomial model is glmer()'s with 25 nodes", {
  skip_if_not_installed("lme4")
  fit <- lme4::glmer(
    cbind(incidence, size - incidence) ~ period + (1 | herd),
    lme4::cbpp, binomial, nAGQ = 25
  )
  x <- profile_lik(
    incidence ~ dbinom(size, plogis(b[period] + u)),
    list(~ b[2] - b[1], "sd_u"), list(b = numeric(4L)), data = lme4::cbpp, random = ~ u | herd
  )
  expect_close(ends_of(x), ends_of(profile_lik(fit, list("period2", ~ sqrt(herd)))), 1e-5)
})

theoph_model <- function(random = ~ a + b + c | Subject) {
  curve <- conc ~ dnorm(Dose / (V * exp(c)) * absorbed(ka * exp(a), ke * exp(b), Time), s)
  as_lik_model(curve, c(ka = 1.5, ke = 0.08, V = 0.5, s = 0.7), 0, data = Theoph, random = random)
}

test_that("the gradient is that of the value, for any rule and on the bounds", {
  model <- theoph_model()
  inside <- replace(model$start, 1:6, c(0.6, 0.2, 0.15, 0.3, -0.4, 0.5))
  for (nodes in c(1L, 3L)) {
    likelihood <- likelihood_of(with_rule(model, nodes))
    expect_equal(
      likelihood$gradient(inside),
      c(central_difference(likelihood$loglik, inside, 1e-5)),
      tolerance = 1e-4, ignore_attr = TRUE
    )
  }
  model <- theoph_model(~ a + b + c || Subject)
  for (nodes in c(1L, 3L)) {
    likelihood <- likelihood_of(with_rule(model, nodes))
    at <- function(variance) replace(model$start, 1:3, c(0.4, variance, 0.02))
    slope <- (likelihood$loglik(at(1e-7)) - likelihood$loglik(at(0))) / 1e-7
    expect_close(likelihood$gradient(at(0))[[2L]], slope, 1e-3)
  }
})

test_that("the effects have the covariance that Rust's structure gives their parameters", {
  model <- theoph_model()
  point <- replace(model$start, 1:6, c(0.6, 0.2, 1.5, 0.3, -1.4, 0.5))
  covariance <- crossprod(effects_of(model, point, diag(3L)))
  entries <- call_rust(rs_covariance_entries, sizes = 3L, points = point[1:6], reverse = FALSE)
  expect_close(covariance[do.call(cbind, entry_pairs(3L))], entries, 1e-12)
  reported <- as_reported(model, rbind(point))
  expect_close(reported[4:6], cov2cor(covariance)[c(2L, 3L, 6L)], 1e-12)
  expect_close(as_internal(model, reported), point, 1e-10)
})

test_that("the rule is made finer where the data need that", {
  withr::local_seed(4)
  rows <- data.frame(id = gl(60L, 3L), x = c(-1, 0, 1))
  rows$y <- rbinom(
    180L, 1L,
    plogis(rnorm(60L, sd = 4)[rows$id] + rows$x * (1 + rnorm(60L)[rows$id]))
  )
  x <- profile_lik(
    y ~ dbinom(1, plogis(m + a + (s + b) * x)), "sd_a", c(m = 0, s = 1), c(sd_b = 1), c(sd_b = 1),
    data = rows, random = ~ a + b || id
  )
  expect_gt(x$model$nodes, 5L)
  grid <- expand.grid(a = seq(-6, 6, 0.1), b = seq(-6, 6, 0.5))
  by_grid <- function(p) {
    eta <- outer(rep(1, 180L), p[["m"]] + p[["sd_a"]] * grid$a) + outer(rows$x, p[["s"]] + grid$b)
    sum(log(
      exp(rowsum(plogis((2 * rows$y - 1) * eta, log.p = TRUE), rows$id)) %*%
        (dnorm(grid$a) * dnorm(grid$b) * 0.05)
    ))
  }
  ends <- profile_at(x, c(tidy(x)$estimate, ends_of(x)))
  heights <- apply(`names<-`(ends[c("par.m", "par.s", "value")], c("m", "s", "sd_a")), 1L, by_grid)
  expect_close(2 * (heights[[1L]] - heights[-1L]), rep(qchisq(0.95, 1), 2L), 0.02)
})

test_that("whatever is asked for, the maximum is that of the integral", {
  skip_on_cran()
  withr::local_seed(1)
  rows <- transform(expand.grid(t = 0:1, id = 1:80), g = id %% 2)
  rows$y <- rpois(160L, exp(0.4 * rows$t - 0.5 + (rnorm(80L) * c(1.5, 0.8))[rows$id]))
  grid <- seq(-7, 7, 0.05)
  by_grid <- function(p) {
    eta <- p[[3L]] + p[[4L]] * rows$t + outer(p[2 - rows$g], grid)
    sum(log(exp(rowsum(dpois(rows$y, exp(eta), TRUE) + 0 * eta, rows$id)) %*% dnorm(grid) * 0.05))
  }
  best <- nlminb(c(1, 1, 0, 0), function(p) -by_grid(p))
  for (at in list(NULL, 3)) {
    x <- profile_lik(
      y ~ dpois(exp(m + s * t + a * g + b * (1 - g))), "s", c(m = 0, s = 0), data = rows,
      random = ~ a + b || id, at = at
    )
    expect_close(coef(x), best$par, 2e-3)
    expect_lt(abs(logLik(x) + best$objective), 0.05)
  }
})

test_that("a binary trait's effects have glmer()'s errors", {
  skip_if_not_installed("lme4")
  rows <- transform(lme4::cbpp, herd = factor(herd))
  fit <- lme4::glmer(cbind(incidence, size - incidence) ~ (1 | herd), rows, binomial, nAGQ = 25)
  x <- profile_lik(
    incidence ~ dbinom(size, plogis(m + u)), "m", c(m = 0), data = rows, random = ~ u | herd
  )
  expect_close(ranef(x)$std.error, as.data.frame(lme4::ranef(fit))$condsd, 1e-3)
})

test_that("one quantity's set has the branch on which another effect takes up the spread", {
  skip_on_cran()
  for (seed in c(8L, 23L)) {
    withr::local_seed(seed)
    rows <- expand.grid(x = c(1, 3, 8, 20), id = 1:12)
    rows$y <- (20 + rnorm(12L, 0, 4)[rows$id]) * rows$x /
      (rows$x + 40 * exp(rnorm(12L, 0, 0.8)[rows$id])) + rnorm(48L, 0, 1.2)
    profiled <- function(quantity) {
      profile_lik(
        y ~ dnorm((E + a) * x / (x + K * exp(b)), sigma), quantity, c(E = 20, K = 30, sigma = 1.5),
        0, data = rows, random = ~ a + b || id
      )
    }
    x <- profiled("K")
    expect_close(ends_of(x), c(confint(profiled(NULL), "K")), 5e-3)
    grid <- expand.grid(a = seq(-5, 5, 0.1), b = seq(-5, 5, 0.1))
    by_grid <- function(p) {
      means <- t(outer(p[["E"]] + sqrt(p[["var_a"]]) * grid$a, rows$x)) /
        outer(rows$x, p[["K"]] * exp(sqrt(p[["var_b"]]) * grid$b), `+`)
      logs <- rowsum(dnorm(rows$y - means, 0, p[["sigma"]], TRUE), rows$id)
      sum(log(exp(logs) %*% (dnorm(grid$a) * dnorm(grid$b) * 0.01)))
    }
    end <- x$curve$parameters[match(tidy(x)$conf.high, x$curve$value), ]
    expect_close(2 * (by_grid(maximum_of(x)) - by_grid(end)), qchisq(0.95, 1), 5e-3)
  }
})

test_that("a height that no rule gets right fails a check, and a size may be infinite", {
  skip_on_cran()
  withr::local_seed(3)
  rows <- expand.grid(t = -1:1, id = 1:300)
  rows$y <- pmin(rweibull(900L, 8, exp(0.3 + rnorm(300L)[rows$id] - 0.1 * rows$t)), 1.2)
  x <- profile_lik(
    above(y, 1.2) ~ dweibull(k, exp(m + a + s * t)), "s", c(k = 2, m = 0, s = 0), c(k = 0),
    data = rows, random = ~ a | id, control = ends_only
  )
  p <- as.list(coef(x))
  grid <- seq(-7, 7, 0.005)
  log_hazards <- p$k * (log(rows$y) - outer(p$m + p$s * rows$t, p$sd_a * grid, `+`))
  logs <- (rows$y < 1.2) * (log(p$k / rows$y) + log_hazards) - exp(log_hazards)
  exact <- sum(log(exp(rowsum(logs, rows$id)) %*% dnorm(grid) * 0.005))
  expect_identical("height" %in% profile_checks(x)$check, abs(c(logLik(x)) - exact) > 0.05)
  rows <- transform(rows[1:45, ], y = rep(c(3, 4, 5, 9, 8, 10), length.out = 45L))
  x <- profile_lik(
    y ~ dnbinom(size, mu = exp(m + a)), "size", c(size = 5, m = 1), c(size = 0), data = rows,
    random = ~ a | id
  )
  expect_identical(tidy(x)$conf.high, Inf)
})

test_that("a piece that one pass finds stays in the set", {
  skip_on_cran()
  withr::local_seed(3)
  rows <- expand.grid(t = c(-1, -0.5, 0, 0.5, 1), id = 1:30)
  rows <- transform(rows, x1 = rnorm(150L), x2 = rnorm(30L)[id])
  effects <- rnorm(30L, 0, 0.8)[rows$id] + rnorm(30L, 0, 0.7)[rows$id] * rows$t
  rows$y <- rbinom(150L, 1L, plogis(0.7 * rows$x1 + 1.1 * rows$x2 + effects))
  rows$z <- rnorm(150L)
  x <- profile_lik(
    y ~ dbinom(1, plogis(m + a + b * t + s * (x1 * (1 - w) + x2 * w + 12 * z * w * (1 - w)))),
    "w", c(m = 0, s = 0.5, w = 0.1), c(w = 0), c(w = 1), data = rows, random = ~ a + b || id
  )
  expect_true(all(profile_at(x, 0:1)$inside))
  expect_identical(range(ends_of(x)), c(0, 1))
})

test_that("anchors give a coarse rule a fine one's values and gradients, and a true gradient", {
  model <- theoph_model(~ a + b + c || Subject)
  fine <- likelihood_of(with_rule(model, 7L))
  points <- lapply(c(1, 0.9, 1.15), `*`, replace(model$start, 1:3, c(0.4, 0.02, 0.02)))
  model$anchors <- lapply(points, function(point) {
    list(point = point, value = fine$loglik(point), gradient = fine$gradient(point))
  })
  corrected <- likelihood_of(model)
  for (anchor in model$anchors) {
    expect_lt(abs(corrected$loglik(anchor$point) - anchor$value), 1e-5)
    expect_equal(corrected$gradient(anchor$point), anchor$gradient, tolerance = 1e-4)
  }
  aside <- points[[1L]] * (1 + 0.1 * sin(1:7))
  expect_equal(
    corrected$gradient(aside), c(central_difference(corrected$loglik, aside, 1e-6)),
    tolerance = 1e-4, ignore_attr = TRUE
  )
})

test_that("a spread of 0 is an estimate, and subjects with one observation or none are ordinary", {
  rows <- data.frame(id = c(1, 1, 2, 2, 3, 4), y = c(1, 3, 3, 1, 2, NA))
  x <- profile_lik(y ~ dnorm(m + a, 1), NULL, c(m = 0), data = rows, random = ~ a | id)
  expect_identical(tidy(x)$low.status[[2L]], "bound")
  expect_equal(tidy(x)$estimate, c(2, 0), tolerance = 1e-6)
  expect_close(x$fits$loglik, sum(dnorm(rows$y, 2, log = TRUE), na.rm = TRUE), 1e-9)
  expect_identical(ranef(x)$id, c("1", "2", "3", "4"))
})

test_that("a population simulates, calibrates, plots and is stored", {
  skip_if_not_installed("lme4")
  x <- sleep_fit("sd_a", ~ a | Subject)
  draws <- as.matrix(simulate(x, 200, seed = 1))
  spread <- reported_point(x$model, maximum_of(x))
  expect_close(
    mean(apply(rowsum(draws, lme4::sleepstudy$Subject) / 10, 2L, var)),
    spread[["sd_a"]]^2 + spread[["sigma"]]^2 / 10,
    0.08
  )
  expect_close(ends_of(withr::with_seed(1, profile_calibrate(x, 100))), ends_of(x), 0.2)
  drawn <- ggplot2::ggplot_build(autoplot(x, "percentiles", along = "Days"))$data
  expect_gt(mean(drawn[[1L]]$ymin < drawn[[3L]]$y & drawn[[3L]]$y < drawn[[1L]]$ymax), 0.7)
  stored <- unserialize(serialize(x, NULL))
  expect_close(profile_at(stored, ends_of(x))$deviance, rep(qchisq(0.95, 1), 2L), 1e-5)
  expect_summary_says(stored, "18 subjects")
})

test_that("a subject's states follow its own effects", {
  x <- phenobarbital_fit(
    list(level = ~ at(cp, 2)),
    control = profile_control(starts = 1, points = 0)
  )
  p <- as.list(maximum_of(x))
  level <- function(eta) {
    25 / (p$V * exp(eta[[2L]]) * 1.4) * exp(-2 * p$CL / p$V * exp(eta[[1L]] - eta[[2L]]))
  }
  effects <- ranef(x)
  expect_close(tidy(x)$estimate, level(c(0, 0)), 1e-6)
  expect_close(
    predict(x, data.frame(id = 1, time = 2)), level(effects$estimate[effects$id == "1"]), 1e-9
  )
})

test_that("modes of the effects that the rule leaves out fail its check", {
  is_flagged <- function(...) {
    checks <- profile_checks(suppressWarnings(profile_lik(..., random = ~ a | id)))
    !any(checks$ok[checks$check == "approximation"])
  }
  withr::local_seed(2)
  rows <- data.frame(id = rep(1:10, each = 13L), t = seq(0, 24, 2))
  late <- c(rnorm(9L, 0, 0.7), 8)[rows$id]
  rows$y <- rnorm(130L, 5 * exp(-(rows$t - 10 - late)^2 / 3.38), 0.4)
  peak <- y ~ dnorm(top * exp(-(t - m - a)^2 / (2 * w^2)), s)
  expect_true(is_flagged(peak, "s", c(m = 10, top = 5, w = 1.3, s = 0.4), 0, data = rows))
  rows$y <- rnorm(130L, 3 * cospi((rows$t - 6 - rnorm(10L, 0, 7)[rows$id]) / 12), 0.7)
  wave <- y ~ dnorm(top * cospi((t - 6 - a) / 12), s)
  expect_true(is_flagged(wave, "sd_a", c(top = 2, s = 1), 0, data = rows))
})

test_that("the sets do not depend on a far start, or on how the ids are stored", {
  skip_if_not_installed("lme4")
  rows <- lme4::sleepstudy
  rows$id <- 2024010100000000 + as.integer(rows$Subject)
  x <- profile_lik(
    Reaction ~ dnorm(m + a + b * Days, s), "sd_a", c(m = 250, b = 10, s = 1e6), c(s = 0),
    data = rows, random = ~ a | id
  )
  expect_close(ends_of(x), ends_of(sleep_fit("sd_a", ~ a | Subject)), 1e-5)
  held <- sleep_fit("slope", upper = c(sd_b = 0))
  expect_identical(glance(held)$df, 4L)
})

test_that("wrong effects are refused", {
  rows <- data.frame(id = gl(3L, 2L), y = c(1, 3, 4, 6, 2, 2), w = 1:6)
  fit <- function(formula, random) {
    profile_lik(formula, NULL, c(m = 0), data = rows, random = random)
  }
  expect_refusal(fit(y ~ dnorm(m + a), ~ a + b | id), "formula", "`b`, which no formula uses")
  expect_refusal(fit(y ~ dnorm(m + a), ~ 1 | id), "formula", "name each effect")
  expect_refusal(fit(y ~ dnorm(m + a), ~ a | site), "data", "lacks the column `site`")
  expect_refusal(fit(y ~ dnorm(m + w), ~ w | id), "formula", "`w` is both")
  expect_refusal(fit(y ~ dnorm(m + max(a, 0)), ~ a | id), "formula", "not independent")
  expect_refusal(fit(y ~ dnorm(m + a - mean(a)), ~ a | id), "formula", "not independent")
  expect_refusal(fit(y ~ dnorm(m + a[1]), ~ a | id), "formula", "not independent")
  expect_refusal(fit(y ~ dnorm(m + a + m * rev(a)), ~ a | id), "formula", "not independent")
  expect_refusal(
    fit(y ~ dnorm(m + besselI(a^2, 1)), ~ a | id),
    "formula", "`besselI\\(\\)` prevents"
  )
})
