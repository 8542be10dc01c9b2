# The litters, with a covariate, weights and a second and third trait.
grown <- withr::with_seed(5, transform(
  litters$records,
  age = runif(150, -1, 1), w = runif(150, 0.5, 2), u = y + rnorm(150), v = rnorm(150) - y / 2
))

grown_profile <- function(formula, ..., data = grown, backend = "auto", fit = pedigree_profile) {
  fit(formula, data, litters$pedigree, ..., control = no_curves(backend = backend, starts = 1))
}

related <- function(first, second = first) {
  padded <- rbind(cbind(litters$A, 0), 0)
  unname(padded[replace(first, is.na(first), 91L), replace(second, is.na(second), 91L)])
}

same_level <- function(group) outer(group, group, "==")

test_that("slopes, a maternal covariance, groups and weights give the dense formula", {
  at <- c(
    genetic_id = 1.5, genetic_mother = 0.6, genetic_cov = -0.4, `pen_(Intercept)` = 0.7,
    pen_age = 0.3, residual_female = 0.8, residual_male = 1.4
  )
  across <- related(grown$id, grown$mother)
  covariance <- 1.5 * related(grown$id) + 0.6 * related(grown$mother) - 0.4 * (across + t(across)) +
    (0.7 + 0.3 * tcrossprod(grown$age)) * same_level(grown$pen) +
    diag(c(0.8, 1.4)[grown$sex] / grown$w)
  for (method in c("REML", "ML")) {
    dense <- dense_fit(grown$y, model.matrix(~sex, grown), covariance, method == "REML")
    for (backend in c("dense", "sparse")) {
      x <- grown_profile(
        y ~ sex + (1 | genetic(id, mother)) + (age || pen),
        residual = ~sex, weights = w, quantity = "pen_age", method = method, backend = backend
      )
      expect_named(coef(x), names(at))
      expect_close(loglik_at(x, at), dense$loglik, 1e-10)
    }
  }
})

test_that("plain mixed models agree with lme4", {
  skip_if_not_installed("lme4")
  cases <- list(
    list(diameter ~ 1 + (1 | plate) + (1 | sample), lme4::Penicillin),
    list(strength ~ 1 + (1 | batch / cask), lme4::Pastes),
    list(Reaction ~ Days + (Days || Subject), lme4::sleepstudy),
    list(Reaction ~ Days + (1 | Subject) + (0 + Days | Subject), lme4::sleepstudy),
    list(Yield ~ 1 + (1 | Batch), lme4::Dyestuff),
    list(score ~ Machine + (0 + Machine | Worker), as.data.frame(nlme::Machines))
  )
  for (case in cases) {
    peer <- lme4::lmer(case[[1L]], case[[2L]], control = lme4::lmerControl("bobyqa"))
    x <- pedigree_profile(case[[1L]], case[[2L]], control = no_curves())
    expect_close(logLik(x), c(logLik(peer)), 1e-8)
    expect_identical(glance(x)$df, as.integer(attr(logLik(peer), "df")))
    expect_close(sort(coef(x)), sort(as.data.frame(lme4::VarCorr(peer))$vcov), 1e-3)
    expect_false(anyNA(confint(x)) || "h2" %in% tidy(x)$term)
  }
})

test_that("an uncentred covariate changes no slope's variance", {
  run <- function(shift) {
    chicks <- transform(ChickWeight, Time = Time + shift)
    x <- pedigree_profile(
      weight ~ Time + (Time | Chick), chicks, quantity = c("Chick_Time", "Time")
    )
    c(set_table(x), logLik(x))
  }
  expect_close(run(2000), run(0), 1e-4)
})

test_that("a kernel may be a matrix or an inverse, and parents may come from the pedigree", {
  expected <- grown_profile(y ~ (age | genetic(id)), quantity = "genetic_age")
  matrix <- function(formula, ...) pedigree_profile(formula, grown, ..., control = no_curves())
  expect_same_answer(
    matrix(y ~ (age | genetic(id)), K = litters$A, quantity = "genetic_age"), expected, 1e-4
  )
  inverse <- list(kin = Matrix::drop0(solve(litters$A), 1e-10))
  expect_same_answer(
    matrix(y ~ (age | kin(id)), Kinv = inverse, quantity = "kin_age"), expected, 1e-4
  )
  apart <- grown_profile(y ~ (1 || genetic(id, dam)))
  expect_same_answer(apart, grown_profile(y ~ 1, maternal = "mother"), 1e-4)
  expect_same_answer(apart, grown_profile(y ~ (1 | genetic(id)) + (1 | genetic(mother))), 1e-4)
})

test_that("h2 counts the covariance of direct and maternal effects once", {
  share <- ~ genetic[1, 1] / (sum(diag(genetic)) + genetic[1, 2] + residual)
  x <- grown_profile(y ~ (1 | genetic(id, mother)), quantity = list("h2", share = share))
  expect_close(set_table(x)[1L, ], set_table(x)[2L, ], 1e-4)
  expect_match(printed(x), "genetic_mother [+] genetic_cov [+] residual")
  expect_refusal(grown_profile(y ~ (age | genetic(id)), quantity = "h2"), "quantity", "`h2`")
})

test_that("dominance has the textbook's matrix", {
  pedigree <- litters$pedigree[grown$id, ]
  expected <- with(
    pedigree, (related(sire) * related(dam) + related(sire, dam) * related(dam, sire)) / 4
  )
  expected[same_level(grown$id)] <- 1
  x <- grown_profile(y ~ (1 | dominance(id)), quantity = "dominance")
  dense <- dense_fit(grown$y, cbind(rep(1, 150)), related(grown$id) + 2 * expected + diag(150))
  expect_close(loglik_at(x, c(genetic = 1, dominance = 2, residual = 1)), dense$loglik, 1e-10)
})

test_that("three traits with gaps and their own effects give the dense formula", {
  records <- grown[1:75, ]
  records$u[1:9] <- records$v[seq(5, 75, 6)] <- records$age[70:72] <- NA
  genetic <- tcrossprod(cbind(c(1, 0.8, -0.5), c(0, 0.6, 0.4)))
  residual <- diag(3) + 0.3
  seen <- which(!is.na(cbind(records$y, records$u + records$age, records$v)), arr.ind = TRUE)
  row <- seen[, 1L]
  trait <- seen[, 2L]
  covariance <- genetic[trait, trait] *
    related(records$id[row]) +
    residual[trait, trait] * same_level(row) +
    0.5 * same_level(records$pen[row]) * tcrossprod(trait == 3L)
  design <- cbind(diag(3)[trait, ], ifelse(trait == 2L, records$age[row], 0))
  dense <- dense_fit(as.matrix(records[c("y", "u", "v")])[seen], design, covariance)
  for (backend in c("dense", "sparse")) {
    x <- grown_profile(
      list(y ~ 1, u ~ age, v ~ (1 | pen)),
      data = records, known = list(genetic = genetic, residual = residual, pen = 0.5),
      quantity = "u:age", backend = backend, fit = pedigree_correlation
    )
    expect_close(logLik(x), dense$loglik, 1e-9)
    expect_close(confint(x), dense$estimate[[4L]] + qnorm(c(0.025, 0.975)) * dense$std.error[[4L]])
  }
})

test_that("the order of three traits changes no correlation", {
  run <- function(formula) tidy(grown_profile(formula, fit = pedigree_correlation))
  first <- run(cbind(y, u, v) ~ 1)
  second <- run(cbind(v, u, y) ~ 1)
  expect_identical(first$term, c("rg_y_u", "rg_y_v", "rg_u_v"))
  numbers <- c("estimate", "conf.low", "conf.high")
  expect_close(first[numbers], second[3:1, numbers], 1e-4)
})

test_that("traits that no record has together have no residual covariance", {
  records <- transform(grown, y = replace(y, sex == "male", NA), u = replace(u, sex != "male", NA))
  run <- function(...) {
    grown_profile(cbind(y, u, v) ~ 1, data = records, ..., fit = pedigree_correlation)
  }
  x <- run(quantity = "re")
  expect_setequal(tidy(x)$term, c("re_y_v", "re_u_v"))
  expect_identical(glance(x)$df, 14L)
  expect_refusal(run(quantity = "re_y_u"), "quantity", "No record has both")
})

test_that("a plain model of two traits has a phenotypic correlation", {
  written <- ~ cov2cor(pen + residual)[1, 2]
  x <- pedigree_correlation(cbind(y, u) ~ (1 | pen), grown, quantity = list("rp", written, ~pen))
  expect_close(set_table(x)[1L, ], set_table(x)[2L, ])
  expect_identical(tidy(x)$term[3:5], c("pen_y", "pen_u", "pen_cov"))
})

test_that("correlations of three traits are found from singular estimates, by name or formula", {
  quantity <- list("rg_y1_y2", "rg_y2_y3", ~ cov2cor(genetic)[1, 2], ~ cov2cor(genetic)[2, 3])
  for (seed in c(7, 13, 18, 39, 50)) {
    herd <- withr::with_seed(seed, {
      genetic <- tcrossprod(matrix(rnorm(3 * sample(2, 1)), 3)) * runif(1, 0.1, 1)
      simulate_pedigree(40, list(genetic = genetic, residual = diag(3)), 0, 2, litter = 4)
    })
    ends <- confint(pedigree_correlation(
      cbind(y1, y2, y3) ~ 1, herd$records, herd$pedigree, quantity = quantity, control = no_curves()
    ))
    expect_close(ends[1:2, ], ends[3:4, ], 1e-3)
    expect_lte(max(abs(ends)), 1 + 1e-12)
  }
})

test_that("known variances reproduce a textbook's BLUP", {
  # Mrode (2014), example 3.1.
  pedigree <- data.frame(
    id = 1:8, sire = c(NA, NA, NA, 1, 3, 1, 4, 3), dam = c(NA, NA, NA, NA, 2, 2, 5, 6)
  )
  calves <- data.frame(id = 4:8, sex = c("M", "F", "F", "M", "M"), gain = c(4.5, 2.9, 3.9, 3.5, 5))
  x <- pedigree_profile(gain ~ 0 + sex, calves, pedigree, known = c(genetic = 20, residual = 40))
  expect_equal(round(fixef(x), 3L), c(sexF = 3.404, sexM = 4.359))
  expected <- c(0.098, -0.019, -0.041, -0.009, -0.186, 0.177, -0.249, 0.183)
  expect_equal(round(breeding_values(x)$estimate, 3L), expected)
  expect_close(set_table(x), rep(c(20, 40, 1 / 3), 3L))
  expect_identical(glance(x)$df, 2L)
})

test_that("a known component gives the profile at that value", {
  x <- grown_profile(y ~ (age | pen), quantity = c("genetic", "r_pen", "pen_age"))
  for (known in list(c(genetic = 2), c(r_pen = 0.5), c(pen_age = 0.4))) {
    held <- grown_profile(y ~ (age | pen), known = known)
    expect_close(logLik(held), profile_at(x, known, names(known))$loglik, 1e-8)
    expect_false(names(known) %in% tidy(held)$term)
  }
})

test_that("faulty terms and arguments are refused with their cause", {
  expect_refusal(grown_profile(y ~ (1 | grm(id))), "formula", "neither a function nor")
  expect_refusal(pedigree_profile(y ~ (1 | genetic(id)), grown), "formula", "needs a `pedigree`")
  expect_refusal(grown_profile(y ~ (0 | pen)), "formula", "no columns")
  expect_refusal(grown_profile(y ~ (0 + factor(id) | pen)), "argument", "limit is 12")
  expect_refusal(grown_profile(y ~ (1 | genetic(id, id))), "formula", "twice")
  expect_refusal(grown_profile(y ~ 1, weights = age), "argument", "not negative")
  expect_refusal(grown_profile(y ~ 1, weights = 1:3), "records", "3 values")
  expect_refusal(grown_profile(y ~ 1, residual = "sex"), "argument", "one-sided formula")
  expect_refusal(grown_profile(y ~ 1, residual = ~age), "argument", "`age` is a numeric")
  expect_refusal(grown_profile(y ~ 1, known = c(gen = 1)), "argument", "`gen`")
  expect_refusal(grown_profile(y ~ 1, residual = ~ factor(age)), "argument", "150 groups")
  expect_refusal(grown_profile(y ~ 1, known = c(genetic = -1)), "argument", "cannot take")
  indefinite <- list(pen = matrix(c(1, 2, 2, 1), 2L))
  expect_refusal(grown_profile(y ~ (age | pen), known = indefinite), "argument", "semi-definite")
  expect_refusal(grown_profile(list(y ~ 1, u ~ 1)), "argument", "pedigree_correlation")
  expect_refusal(
    grown_profile(cbind(y, u, y + u) ~ 1, fit = pedigree_correlation), "response", "a sum of others"
  )
  expect_identical(nobs(grown_profile(y ~ 1, weights = replace(w, 1:2, c(0, NA)))), 148L)
})

test_that("ML with many fixed levels gives the dense formula on the sparse back end", {
  herd <- withr::with_seed(3, simulate_pedigree(500, list(genetic = 1, pen = 1, residual = 1)))
  records <- transform(herd$records, season = factor(id %% 230L))
  run <- function(backend) {
    control <- no_curves(backend = backend, starts = 1)
    x <- pedigree_profile(
      y ~ season + (1 | pen), records, herd$pedigree,
      method = "ML", quantity = "pen", control = control
    )
    c(logLik(x), set_table(x))
  }
  expect_close(run("sparse"), run("dense"), 1e-4)
})

test_that("a variance within the fixed effects stays flat beside a quantity that names them", {
  records <- messy_records()
  x <- pedigree_profile(y ~ z + g + (1 | g), records, quantity = c("g", "(Intercept)", "z"))
  sets <- tidy(x)
  expect_identical(c(sets$conf.low[1:2], sets$conf.high[1:2]), c(0, -Inf, Inf, Inf))
  without <- pedigree_profile(y ~ z + g + (1 | g), records, quantity = "z", known = c(g = 0))
  expect_close(set_table(x)[3L, ], set_table(without))
  held <- pedigree_profile(y ~ z + g + (1 | g), records, quantity = "g2", known = c(g = 3))
  covariance <- 3 * outer(records$g, records$g, "==") + diag(coef(held)[["residual"]], 120L)
  expected <- dense_fit(records$y, model.matrix(~ z + g, records), covariance)
  expect_close(tidy(held)$std.error, expected$std.error[[3L]], 1e-4)
})

test_that("dominance says how inbred the individuals are, and is refused where that matters", {
  # The offspring of 3 and 4, who are full sibs, are inbred by a quarter.
  fit <- function(inbred) {
    sire <- c(NA, NA, 1, 1, rep(c(3, 1), c(inbred, 40L - inbred)))
    pedigree <- data.frame(id = 1:44, sire, dam = sire + 1)
    records <- data.frame(id = 5:44, y = sin(1:40))
    pedigree_profile(y ~ (1 | dominance(id)), records, pedigree, control = no_curves())
  }
  expect_no_match(printed(fit(0L)), "inbreeding")
  expect_match(printed(fit(8L)), "mean inbreeding is 0.05")
  expect_refusal(fit(24L), "pedigree", "mean inbreeding is 0.15")
})
