# TMB's example is a linear mixed model. In a paired design, the contrast depends only on the
# differences within pairs.
paired_model <- function(beta = c(0, 0), ..., fixed = ~group) {
  testthat::skip_if_not_installed("TMB")
  testthat::skip_if_not(file.exists(tmb_example()), "TMB's example is not compiled")
  if (!"simple" %in% names(getLoadedDLLs())) dyn.load(tmb_example())
  design <- function(formula) {
    methods::as(Matrix::sparse.model.matrix(formula, sleep), "TsparseMatrix")
  }
  object <- TMB::MakeADFun(
    list(x = sleep$extra, B = design(~ 0 + ID), A = design(fixed)),
    list(u = numeric(10), beta = beta, logsdu = 0, logsd0 = 0), ...,
    random = "u", DLL = "simple", silent = TRUE
  )
  nlminb(object$par, object$fn, object$gr)
  object
}

differences <- diff(sleep$extra, lag = 10)
paired <- function(level = 0.95) {
  variance <- mean((differences - mean(differences))^2)
  mean(differences) + c(-1, 1) * sqrt(variance * expm1(qchisq(level, 1) / 10))
}
of_tmb <- function(...) profile_lik(..., control = profile_control(starts = 1, points = 0))

test_that("a TMB object is profiled with its random effects integrated out, and left unchanged", {
  object <- paired_model()
  object$fn(object$par)
  before <- mget(c("last.par", "last.par.best", "value.best"), object$env)
  x <- of_tmb(object, "beta2")
  expect_close(confint(x), paired(), 1e-4)
  expect_identical(mget(names(before), object$env), before)
  restored <- unserialize(serialize(x, NULL))
  expect_close(profile_at(restored, paired(), "beta2")$p.value, c(0.05, 0.05), 1e-3)
})

test_that("under a map, an element keeps its own number", {
  # The columns are the intercept, a covariate that is held at 0, and the contrast.
  with_map <- function(map) {
    paired_model(numeric(3), map = list(beta = map), fixed = ~ seq_along(extra) + group)
  }
  for (map in list(factor(c(1, NA, 2)), factor(c(2, NA, 1)))) {
    x <- of_tmb(with_map(map), list("beta3", ~ beta[3] + beta[2], ~ beta3 + beta2))
    expect_setequal(names(coef(x)), c("beta1", "beta3", "logsdu", "logsd0"))
    expect_close(t(confint(x)), rep(paired(), 3), 1e-4)
  }
  alone <- paired_model(c(0.75, 0), map = list(beta = factor(c(NA, 1)), logsdu = factor(NA)))
  x <- of_tmb(alone, list("beta2", ~ beta1 + beta2 + logsdu))
  expect_named(coef(x), c("beta2", "logsd0"))
  expect_close(confint(x)[2, ], confint(x)[1, ] + 0.75)
  tied <- of_tmb(paired_model(map = list(beta = factor(c(1, 1)))), c("beta1", "beta2"))
  expect_close(confint(tied)[2, ], confint(tied)[1, ])
})

test_that("a random effect is not taken from the workspace", {
  u <- u1 <- 1
  for (quantity in c(~ beta1 + u[1], ~ beta1 + u1)) {
    expect_refusal(of_tmb(paired_model(), quantity), "quantity", "random")
  }
})

test_that("a TMB object whose data have changed is refused, and an earlier result stands", {
  object <- paired_model()
  x <- of_tmb(object, "beta2")
  object$env$data$x <- 2 * sleep$extra
  expect_refusal(of_tmb(object, "beta2"), "stale_fit", "data have changed")
  object$retape()
  nlminb(object$par, object$fn, object$gr)
  expect_close(confint(of_tmb(object, "beta2")), 2 * paired(), 1e-4)
  expect_close(confint(x, level = 0.8), paired(0.8), 1e-4)
})

test_that("a result asks for its TMB library", {
  skip_if_not_installed("callr")
  x <- of_tmb(paired_model(), "beta2")
  said <- callr::r(function(x) {
    library(proflik)
    list(confint(x), tryCatch(confint(x, level = 0.8), proflik_error_stale_fit = conditionMessage))
  }, list(x))
  expect_close(said[[1L]], paired(), 1e-4)
  expect_match(said[[2L]], "library \"simple\" is not loaded")
})
