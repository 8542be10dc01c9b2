skip_if_not_installed("metafor")

d <- transform(messy_records(72L), v = z / 2 + 0.1, row = 1:72, two = gl(2L, 1L, 72L, c("p", "q")))
d$y <- d$y + withr::with_seed(2, rnorm(36L))[interaction(d$g, d$f)]
# Sampling errors that are correlated within each group.
shared <- sqrt(tcrossprod(d$v)) * (0.5 * outer(d$g, d$g, "==") + diag(0.5, 72L))
related <- `dimnames<-`(2 * 0.7^abs(outer(12:1, 12:1, "-")), list(12:1, 12:1))

meta_of <- function(random, ..., y = d$y, v = d$v, mods = ~ x + z + twice, data = d) {
  arguments <- list(y, v, mods = mods, random = random, data = data, subset = data$kept, ...)
  control <- list(rel.tol = 1e-9)
  quietly(do.call(metafor::rma.mv, c(Filter(length, arguments), list(control = control))))
}

# A fit's log-likelihood with the constant of a mixed model.
height_of <- function(fit) c(logLik(fit)) - (fit$method == "REML") * log(det(crossprod(fit$X))) / 2

# `held` gives the arguments that hold the term at a value.
expect_meta_ends <- function(term, held, ...) {
  fit <- meta_of(...)
  refit <- function(value) height_of(do.call(meta_of, c(list(...), held(value))))
  x <- profile_lik(fit, term, control = no_curves())
  expect_close(logLik(x), height_of(fit), 1e-6)
  testthat::expect_equal(attr(logLik(x), "df"), fit$parms)
  ends <- ends_of(x)[!ends_of(x) %in% c(-1, 0, 1)]
  testthat::expect_gt(length(ends), 0L)
  deviances <- 2 * (height_of(fit) - vapply(ends, refit, 0))
  expect_close(deviances, rep(qchisq(0.95, 1), length(ends)), 1e-4)
  invisible(x)
}

test_that("rma.mv ends are those of refits, with independent or correlated sampling errors", {
  for (v in list(d$v, shared, replace(d$v, 5L, 0))) {
    for (method in c("REML", "ML")) {
      inner <- function(value) list(sigma2 = c(NA, value))
      x <- expect_meta_ends("g:row", inner, ~ 1 | g / row, v = v, method = method)
    }
    moved <- function(value) list(y = d$y - value * d$x, mods = ~z)
    expect_meta_ends("x", moved, ~ 1 | g / row, v = v, method = "ML")
  }
  expect_summary_says(x, "dropped for missing values: 1.*Aliased.*\"twice")
  fit <- meta_of(list(~ 1 | g, ~ 1 | h), v = shared, sparse = TRUE)
  own <- confint(fit, sigma2 = 1, control = list(tol = 1e-9))$random[1L, -1L]
  expect_close(ends_for(fit, "g"), own, 1e-4)
})

test_that("rma.mv keeps its matrices R, as it scaled them", {
  twice <- transform(d, kin = g)
  for (scale in c("cor", "none")) {
    expect_meta_ends(
      "kin", function(value) list(sigma2 = c(NA, value)), list(~ 1 | row, ~ 1 | kin),
      R = list(kin = related), Rscale = scale, data = twice, sparse = scale == "none"
    )
  }
})

test_that("the structs ID, DIAG and UN are those of rma.mv", {
  expect_meta_ends("g:f", function(value) list(tau2 = value), ~ f | g, struct = "ID")
  second <- function(value) list(tau2 = c(NA, value, NA))
  expect_meta_ends("g_b", second, ~ f | g, struct = "DIAG", v = shared)
  expect_meta_ends("g_b", second, ~ f | g, struct = "UN")
  expect_meta_ends("r_g", function(value) list(rho = value), ~ two | g, struct = "UN", v = shared)
  expect_meta_ends(
    "g_1_q", function(value) list(gamma2 = c(NA, value)), list(~ 1 | g, ~ f | h, ~ two | g),
    struct = c("ID", "DIAG")
  )
  lacking <- replace(d$y, d$f == "a", NA)
  expect_meta_ends("g_b", second, ~ f | g, struct = "DIAG", y = lacking)
})

test_that("the structs CS, HCS, AR and HAR are those of rma.mv", {
  for (struct in c("CS", "HCS", "AR", "HAR")) {
    expect_meta_ends("rho_g", function(value) list(rho = value), ~ f | g, struct = struct)
  }
  expect_meta_ends("var_g", function(value) list(tau2 = value), ~ f | g, rho = 0.3, v = shared)
  expect_meta_ends(
    "rho_g", function(value) list(rho = value), ~ f | g, struct = "HAR", tau2 = c(NA, 2, NA)
  )
  expect_meta_ends("rho_g", function(value) list(rho = value), ~ f | g, struct = "AR", tau2 = 2)
})

test_that("what rma.mv held stays held", {
  first <- function(value) list(sigma2 = c(value, 0.3))
  fit <- meta_of(~ 1 | g / row, sigma2 = c(NA, 0.3))
  x <- profile_lik(fit, control = no_curves())
  expect_identical(tidy(x)$term, c("g", "intrcpt", "x", "z"))
  end <- do.call(meta_of, c(list(~ 1 | g / row), first(tidy(x)$conf.high[[1L]])))
  expect_close(2 * (logLik(fit) - logLik(end)), qchisq(0.95, 1), 1e-4)
  one <- function(value) list(tau2 = c(value, NA))
  expect_meta_ends("g_p", one, ~ two | g, struct = "UN", rho = -0.4)
  common <- meta_of(NULL, v = shared)
  expect_close(ends_for(common), cbind(common$ci.lb, common$ci.ub))
})

test_that("one level for each row is the model of rma()", {
  single <- quietly(metafor::rma(y, v, mods = ~ x + z, data = d, subset = kept))
  expect_close(ends_for(meta_of(~ 1 | row), c("row", "x")), ends_for(single, c("tau2", "x")), 1e-5)
})

test_that("sampling errors are in the draws of an rma.mv result, and not in its predictions", {
  fit <- meta_of(~ 1 | g, v = shared, test = "t")
  x <- profile_lik(fit, "g", control = no_curves())
  expect_match(printed(x), "has no part")
  effects <- metafor::ranef(fit)$g$intrcpt
  expect_named(ranef(x), "g")
  expect_close(ranef(x)$g[[1L]], effects, 1e-4)
  expect_close(fitted(x), fitted(fit) + effects[fit$mf.s[[1L]]], 1e-4)
  expect_close(vcov(x), vcov(fit), 1e-4)
  expect_close(anova(x)$`F value`, fit$QM, 1e-4)
  spread <- sqrt((tcrossprod(diag(fit$M)) + fit$M^2) / 4000)
  expect_lt(max(abs(cov(t(simulate(x, 4000, seed = 1))) - fit$M) / spread), 5)
})

test_that("what else rma.mv fits is refused by name", {
  expect_feature_refused(meta_of(~ z | g, struct = "GEN"), "struct \"GEN\"")
  expect_feature_refused(meta_of(~ f | g, y = replace(d$y, d$f == "a", NA)), "without rows")
  expect_feature_refused(meta_of(list(~ f | g, ~ w | h), struct = c("ID", "CAR")), "\"CAR\"")
  expect_feature_refused(meta_of(~ 1 | g, W = d$w), "weights of your own")
  expect_feature_refused(meta_of(~ f | g, struct = "UN", rho = c(0, NA, NA)), "fixed correlation")
  expect_feature_refused(meta_of(~ 1 | g, outlist = "minimal"), "outlist")
  changed <- meta_of(~ 1 | g)
  changed$yi <- rev(changed$yi)
  expect_refusal(profile_lik(changed), "stale_fit", "log-likelihood")
})
