# A sample of the generated mixed models. bench/generated-mixed.R runs thousands.

seeds <- split(1:100, generated_kind(1:100))

for (kind in names(seeds)) {
  test_that(paste("a plain search confirms generated models of the kind", kind), {
    skip_on_cran()
    if (kind == "glmer") skip_if_not_installed("lme4")
    if (kind == "glmmTMB") skip_if_not_installed("glmmTMB")
    for (seed in head(seeds[[kind]], 3L)) {
      report <- judge_generated(generated_model(seed))
      expect(
        startsWith(report$verdict, "right"),
        sprintf("Seed %d is %s. %s", seed, report$verdict, report$details)
      )
    }
  })
}

test_that("a plain search confirms the hard cases among thousands", {
  skip_on_cran()
  hard <- c(
    `a covariance passes 0 where the fit leaves a bound` = 501352,
    `a coefficient grows with the liability's variance` = 501005,
    `a count's slope has a second branch` = 500016, `two traits have a second branch` = 500791,
    `a correlation of -1 hides a higher maximum at 1` = 900812,
    `a fixed effect has a second branch without a residual` = 1000961
  )
  for (name in names(hard)) {
    expect_match(judge_generated(generated_model(hard[[name]]))$verdict, "^right", label = name)
  }
})

test_that("the sample holds every kind", {
  expect_setequal(names(seeds), names(generated_shares))
})

test_that("the search refutes sets that are too short or too long", {
  for (kind in c("slopes", "traits-2", "poisson-groups")) {
    model <- generated_model(seeds[[kind]][[1L]])
    fixed <- if (kind == "traits-2") "a:x" else "x"
    model$quantities <- setNames(list(list(type = "fixed")), fixed)
    for (cutoff in chisq + c(-0.03, 0.03)) {
      result <- model$profile(quantity = fixed, cutoff = cutoff, control = ends_only)
      expect_match(refutations(model, result), "lower end .* upper end")
    }
  }
})

test_that("the search refutes a fit that is not the maximum", {
  model <- generated_model(seeds$crossed[[1L]])
  model$known <- NULL
  held <- model$profile(quantity = "x", known = c(h = 50), control = ends_only)
  expect_match(refutations(model, held)[["maximum"]], "a fit is better")
})
