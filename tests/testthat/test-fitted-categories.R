d <- messy_records()

test_that("polr ends are those of refits and of its own profile", {
  skip_if_not_installed("MASS")
  for (method in c("logistic", "probit", "loglog", "cloglog")) {
    fitter <- function(formula) {
      quietly(MASS::polr(
        formula, d, w,
        subset = kept, na.action = na.exclude, method = method, control = list(reltol = 1e-14)
      ))
    }
    x <- expect_offset_ends(fitter, grade ~ f * z + twice)
    expect_derivatives(fitter(grade ~ z))
  }
  expect_refusal(update(x, ~ x / twice), "quantity", "aliased")
  fit <- MASS::polr(grade ~ x + f, d, Hess = TRUE)
  expect_close(ends_for(fit)[1:3, ], quietly(confint(fit)), 1e-3)
  expect_named(coef(profile_lik(fit, "x")), rownames(vcov(fit)))
  expect_feature_refused(MASS::polr(grade ~ x, d, method = "cauchit"), "cauchit")
  expect_feature_refused(MASS::polr(grade ~ x, d, subset = grade != "d"), "empty level")
})

test_that("clm ends are those of refits and of its own profile", {
  skip_if_not_installed("ordinal")
  d$w[1:4] <- 0
  variants <- list(
    list(link = "cauchit"), list(link = "loglog", threshold = "equidistant"),
    list(scale = ~ z + offset(o^2)), list(nominal = ~ I(z > 0.5), link = "probit")
  )
  for (variant in variants) {
    fitter <- function(formula) {
      common <- list(formula, data = d, weights = quote(w), subset = quote(kept))
      do.call(ordinal::clm, c(common, variant))
    }
    expect_offset_ends(fitter, grade ~ f + z + twice)
    expect_derivatives(fitter(grade ~ z))
  }
  fit <- ordinal::clm(grade ~ x + f, scale = ~x, data = d)
  peer <- confint(fit)
  expect_close(ends_for(fit, rownames(peer)), peer, 1e-3)
  flexible <- quietly(ordinal::clm(grade ~ x, data = d, link = "log-gamma"))
  expect_feature_refused(flexible, "log-gamma")
})

test_that("multinom ends are those of refits, for several classes, counts and two classes", {
  skip_if_not_installed("nnet")
  fitter <- function(formula) {
    nnet::multinom(formula, d, w, kept, na.exclude, trace = FALSE, reltol = 1e-14, maxit = 1000)
  }
  expect_offset_ends(fitter, I(y > 0.5) ~ f * z)
  # With x in the offset of both other classes, their slopes are held, and one is maximised over.
  held <- function(b, c) fitter(f ~ z + offset(cbind(o, b * x, c * x)))
  fit <- fitter(f ~ z + x + offset(cbind(o, 0, 0)))
  x <- expect_refitted_ends(fit, "c:x", function(value) {
    optimize(function(b) logLik(held(b, value)), c(-2, 2), maximum = TRUE, tol = 1e-4)$objective
  })
  expect_named(coef(x), paste0(rep(c("b", "c"), each = 3L), ":", c("(Intercept)", "z", "x")))
  expect_derivatives(fit)
  counts <- fitter(cbind(5 - hits, hits) ~ x)
  binomial <- glm(cbind(hits, 5 - hits) ~ x, binomial, d, w, kept)
  expect_close(ends_for(counts), ends_for(binomial))
  expect_feature_refused(nnet::multinom(f ~ x, d, decay = 0.1, trace = FALSE), "decay")
  censored <- nnet::multinom(cbind(1, dead, kept) ~ x, d, censored = TRUE, trace = FALSE)
  expect_feature_refused(censored, "censored")
})

test_that("glm.nb ends are those of refits, and with theta held those of its own profile", {
  skip_if_not_installed("MASS")
  fitter <- function(formula) MASS::glm.nb(formula, d, w, kept, na.exclude)
  expect_offset_ends(fitter, count ~ f * z + twice)
  fit <- MASS::glm.nb(count ~ x + f, d)
  expect_derivatives(fit)
  expect_refitted_ends(fit, "theta", function(theta) {
    glm(count ~ x + f, MASS::negative.binomial(theta), d)
  })
  held <- c(theta = fit$theta)
  expect_close(ends_for(fit, lower = held, upper = held), quietly(confint(fit)), 1e-3)
  expect_feature_refused(quietly(MASS::glm.nb(count ~ f, d, link = sqrt)), "sqrt")
})

test_that("counts without extra scatter leave theta without an upper end", {
  skip_if_not_installed("MASS")
  d$even <- 2L + d$w
  x <- profile_lik(quietly(MASS::glm.nb(even ~ z, d)), c("z", "theta"))
  expect_identical(tidy(x)$conf.high[[2L]], Inf)
  expect_close(confint(x)[1L, ], ends_for(glm(even ~ z, poisson, d), "z"))
})

test_that("zeroinfl ends are those of refits", {
  skip_if_not_installed("pscl")
  links <- c(poisson = "cloglog", negbin = "logit", geometric = "probit")
  d$zeros <- (d$zeros + 8 * d$w) * (d$zeros > 0)
  for (dist in names(links)) {
    fitter <- function(formula, data) {
      formula[[3L]] <- call("|", formula[[3L]], quote(I(z > 0.5) + offset(-o)))
      pscl::zeroinfl(
        formula, data, kept, na.exclude, w,
        dist = dist, link = links[[dist]], reltol = 1e-14
      )
    }
    # Its gradient in theta leaves the weights out, so the refits repeat the rows instead.
    repeated <- transform(d[rep(seq_len(nrow(d)), d$w), ], w = 1)
    fit <- fitter(zeros ~ f + x + offset(o), d)
    refit <- function(value) fitter(zeros ~ f + offset(o + value * x), repeated)
    expect_refitted_ends(fitter(zeros ~ f + x + offset(o), repeated), "count_x", refit, model = fit)
    expect_derivatives(fit)
  }
  logged <- quietly(pscl::zeroinfl(zeros ~ z | 1, d, link = "log"))
  expect_feature_refused(logged, "link \"log\"")
})
