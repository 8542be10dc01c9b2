chicks <- transform(as.data.frame(ChickWeight), w = 1 / (1 + Time), base = Time / 3)
growth <- weight ~ poly(Time, 2) + Diet + offset(base) + (Time | Chick)
grow <- function(formula = growth, ..., quantity = "residual") {
  pedigree_profile(formula, chicks, ..., quantity = quantity, control = no_curves())
}

test_that("effects, fitted values and predictions agree with lme4", {
  skip_if_not_installed("lme4")
  x <- grow(weights = w)
  peer <- lme4::lmer(growth, chicks, weights = w, control = lme4::lmerControl("bobyqa"))
  same <- function(actual, expected) expect_equal(actual, expected, tolerance = 1e-4)
  same(c(logLik(x)), c(logLik(peer)))
  same(fixef(x), fixef(peer))
  same(vcov(x), as.matrix(vcov(peer)))
  same(as.matrix(ranef(x)$Chick[levels(chicks$Chick), ]), as.matrix(ranef(peer)$Chick))
  same(fitted(x), fitted(peer))
  same(residuals(x), residuals(peer))
  new <- data.frame(
    Time = c(3, 30, 7), Diet = c("2", "4", "4"), Chick = c("21", "50", "new"), base = 1
  )
  same(predict(x, new, allow.new.levels = TRUE), predict(peer, new, allow.new.levels = TRUE))
  same(predict(x, new[-3L], re.form = NA), predict(peer, new, re.form = NA))
  same(anova(x)$`F value`, anova(peer)$`F value`)
  expect_identical(
    unname(is.na(predict(x, transform(new[1:2, ], Diet = c(NA, "1"))))), c(TRUE, FALSE)
  )
  expect_refusal(predict(x, new), "id", "\"new\"")
  expect_refusal(predict(x, transform(new, Diet = "9")), "covariate", "\"9\"")
})

test_that("new records of a pedigree get their breeding values, their dams' and their groups'", {
  pedigree <- litters$pedigree
  pedigree[1:22, c("sire", "dam")] <- rep(c(-1L, -2L), 11L)
  x <- pedigree_profile(
    y ~ sex + (1 | genetic(id, dam)), litters$records, pedigree, quantity = "rg",
    control = no_curves()
  )
  expect_equal(predict(x, litters$records), fitted(x))
  values <- subset(breeding_values(x), effect == "id" & id %in% 1:2)
  expect_close(
    predict(x, data.frame(id = values$id, sex = "female")), fixef(x)[[1L]] + values$estimate
  )
})

test_that("several traits give a column each", {
  records <- transform(litters$records, z = replace(y + sin(seq_along(y)), 1:10, NA))
  for (fit in c(pedigree_profile, pedigree_correlation)) {
    quantity <- if (identical(fit, pedigree_profile)) "sexmale" else "z:sexmale"
    x <- fit(
      cbind(y, z) ~ sex + (1 | pen), records, litters$pedigree, quantity = quantity,
      control = no_curves()
    )
    expect_equal(unname(fitted(x) + residuals(x)), unname(as.matrix(records[c("y", "z")])))
    expect_equal(predict(x, records[11:20, ]), fitted(x)[11:20, ])
    expect_equal(fixef(x)[, "z"], fixef(x, trait = "z"))
    expect_equal(ranef(x)$genetic$z, breeding_values(x, trait = "z")$estimate)
    last <- utils::tail(tidy(x), 1L)
    expect_close(
      last[c("estimate", "std.error")], c(fixef(x, "z")[[2L]], sqrt(vcov(x, "z")[2L, 2L])), 0.02
    )
    expect_identical(unname(is.na(simulate(x, seed = 1)$sim_1)), unname(is.na(residuals(x))))
  }
})

test_that("draws have the fitted mean and covariance, and follow the seed", {
  x <- litters_profile(quantity = "day", control = no_curves())
  draws <- as.matrix(simulate(x, 4000, seed = 1))
  covariance <- litters_covariance(coef(x)[1:5])
  expect_lt(max(abs(rowMeans(draws) - predict(x, re.form = NA))), 4 * sqrt(max(covariance) / 4000))
  expect_lt(max(abs(cov(t(draws)) - covariance)), 0.1 * max(covariance))
  expect_identical(simulate(x, 2, seed = 3), simulate(x, 2, seed = 3))
})

test_that("the tests of fixed terms are those of a balanced split plot", {
  oats <- as.data.frame(nlme::Oats)
  oats$nitro <- factor(oats$nitro)
  x <- pedigree_profile(
    yield ~ Variety * nitro + (1 | Block / Variety), oats, control = no_curves()
  )
  strata <- summary(aov(yield ~ Variety * nitro + Error(Block / Variety), oats))
  expected <- stats::na.omit(rbind(strata[[2L]][[1L]], strata[[3L]][[1L]]))
  expect_close(anova(x), c(expected$Df, 10, 45, 45, expected$`F value`, expected$`Pr(>F)`), 1e-3)
})

test_that("a variance at 0 is tested against the null distribution at a boundary", {
  tail <- function(deviance, df) pchisq(deviance, df, lower.tail = FALSE)
  quantity <- list(
    "pen", sd = ~ sqrt(pen), share = ~ pen / (genetic + pen), both = ~ pen + genetic,
    log = ~ log(pen)
  )
  run <- function(formula, ...) {
    pedigree_profile(formula, litters$records, litters$pedigree, ..., control = no_curves())
  }
  x <- run(y ~ (1 | pen), quantity = quantity)
  for (term in c("pen", "sd", "share")) {
    tested <- profile_at(x, c(0, 0.5), term)
    expect_close(tested$p.value, tail(tested$deviance, 1) / 2:1)
  }
  with(profile_at(x, 0, "both"), expect_close(p.value, mean(tail(deviance, 1:2))))
  with(profile_at(x, 0, "log"), expect_close(p.value, tail(deviance, 1)))
  expect_close(anova(x, run(y ~ 1))$`Pr(>Chisq)`[[2L]], profile_at(x, 0, "pen")$p.value, 1e-4)

  slopes <- grow(weight ~ Time + (Time | Chick), quantity = c("Chick_Time", "Chick_cov", "r_Chick"))
  table <- anova(slopes, grow(weight ~ Time + (1 | Chick)))
  expect_close(table$`Pr(>Chisq)`[[2L]], mean(tail(table$Chisq[[2L]], 1:2)))
  expect_close(profile_at(slopes, 0, "Chick_Time")$p.value, table$`Pr(>Chisq)`[[2L]], 1e-3)
  with(profile_at(slopes, 0, "Chick_cov"), expect_close(p.value, tail(deviance, 1)))
  with(profile_at(slopes, c(-1, 0), "r_Chick"), expect_close(p.value, tail(deviance, 1) / 2:1))
})

test_that("fixed effects are compared by ML, with the plain chi-square", {
  formulas <- c(weight ~ Time + (1 | Chick), weight ~ Time + Diet + (1 | Chick))
  table <- do.call(anova, lapply(formulas, grow, method = "ML"))
  expect_close(table$`Pr(>Chisq)`[[2L]], pchisq(table$Chisq[[2L]], 3, lower.tail = FALSE))
  expect_refusal(anova(grow(formulas[[1L]]), grow(formulas[[2L]])), "argument", "different fixed")
  expect_refusal(anova(grow(), grow(subset = Time > 0)), "argument", "same response and records")
})

test_that("a model with slopes and a fixed effect is calibrated", {
  x <- grow(weight ~ Time + (Time | Chick), quantity = c("Time", "r_Chick"))
  result <- withr::with_seed(1, profile_calibrate(x, draws = 100))
  expect_lt(max(abs(confint(result) - confint(x)) / apply(confint(x), 1L, diff)), 0.25)
  expect_identical(result$reference$failed, 0L)
})

test_that("other models refuse these methods by name", {
  x <- profile_lik(lm(dist ~ speed, cars))
  for (method in c(ranef, VarCorr, anova)) {
    expect_refusal(method(x), "argument", "needs a mixed model")
  }
  for (method in c(fixef, ranef, vcov, anova, VarCorr)) {
    expect_refusal(method(around(ab)), "argument", "needs a mixed model")
  }
  expect_refusal(residuals(around(ab)), "argument", "works for `pedigree_profile")
  expect_close(tidy(x)$std.error, sqrt(diag(vcov(lm(dist ~ speed, cars)))), 0.03)
})
