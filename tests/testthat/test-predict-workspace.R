# New rows and adjusted means take nothing from the workspace as it is later.

d <- messy_records()
d <- d[stats::complete.cases(d), ]
new <- d[c(1L, 5L, 9L), ]

means_of <- function(object, ...) {
  table <- as.data.frame(summary(suppressMessages(emmeans::emmeans(object, "f", ...))))
  table[match("SE", names(table)) - 1:0]
}

test_that("a formula's constants and functions are those of the fit, also after saving", {
  skip_if_not_installed("lme4")
  skip_if_not_installed("emmeans")
  knot <- 0.3
  degree <- 2
  bend <- function(values) pmax(values - knot, 0)
  fixed <- y ~ f + bend(z) + poly(o, degree)
  mixed <- y ~ f + bend(z) + poly(o, degree) + (1 | g)
  fits <- list(lm(fixed, d), glm(fixed, gaussian, d), quietly(lme4::lmer(mixed, d)))
  results <- c(lapply(fits, result_of), list(quietly(pedigree_profile(mixed, d))))
  fits <- fits[c(1L, 1L, 3L, 3L)]
  expected <- lapply(fits, function(fit) fitted(fit)[c(1L, 5L, 9L)])
  means <- lapply(fits, means_of, lmer.df = "asymptotic", data = d, params = "degree")
  saved <- serialize(results, NULL)
  knot <- -1
  degree <- 3
  bend <- sqrt
  for (all in list(results, unserialize(saved))) {
    for (i in seq_along(all)) {
      expect_like(predict(all[[i]], cbind(new, knot = 5)), expected[[i]], 1e-3)
      expect_like(means_of(all[[i]]), means[[i]], 1e-3)
    }
  }
})

test_that("random slopes, groupings, offsets and the response keep their constants", {
  skip_if_not_installed("emmeans")
  unit <- 2
  x <- quietly(pedigree_profile(y ~ z + (0 + I(z - unit) | g) + (1 | I(o > unit / 10)), d))
  rates <- result_of(glm(count ~ f + offset(o / unit), poisson, d))
  shifted <- result_of(lm(log(time + unit) ~ f, d))
  unit <- 7
  expect_like(predict(x, new), fitted(x)[c(1L, 5L, 9L)])
  fit <- glm(count ~ f + offset(o / 2), poisson, d)
  expect_like(means_of(rates)[[1L]], predict(fit, data.frame(f = levels(d$f), o = mean(d$o))))
  expect_like(
    means_of(shifted, type = "response"), means_of(lm(log(time + 2) ~ f, d), type = "response")
  )
})

test_that("what changed before the profile, or cannot be copied, is refused", {
  knot <- 0.3
  fit <- lm(y ~ pmax(z - knot, 0), d)
  knot <- 1
  expect_refusal(predict(result_of(fit), new), "stale_fit", "`knot`")
  old <- options(proflik.test.knot = 0.3)
  on.exit(options(old))
  bend <- function(values) pmax(values - getOption("proflik.test.knot"), 0)
  x <- result_of(lm(y ~ bend(z), d))
  expect_like(predict(x, new), predict(fit, transform(new, z = z + 0.7)))
  options(proflik.test.knot = 1)
  expect_refusal(predict(x, new), "stale_fit", "no longer gives")
})

test_that("a column that `newdata` lacks is never taken from the workspace", {
  z <- o <- g <- 1
  x <- quietly(pedigree_profile(y ~ z + exp(o) + (1 | g), d))
  for (name in c("z", "o", "g")) {
    expect_refusal(predict(x, new[1L, names(new) != name]), "formula", paste0("column `", name))
  }
  x <- result_of(glm(count ~ z, poisson, d, offset = o))
  expect_refusal(predict(x, new[1L, "o", drop = FALSE]), "formula", "column `z`")
  expect_refusal(predict(x, new[1L, "z", drop = FALSE]), "formula", "column `o`")
})

test_that("the argument `offset` is computed for new rows and for adjusted means", {
  skip_if_not_installed("lme4")
  skip_if_not_installed("emmeans")
  fits <- list(
    glm(count ~ f, poisson, d, offset = log(time)), lm(y ~ f + offset(z), d, offset = o),
    glm(count ~ 1, poisson, d, offset = o), MASS::glm.nb(count ~ f + offset(o), d)
  )
  later <- transform(new, time = 2 * time, o = o + 1)
  for (fit in fits) expect_like(predict(result_of(fit), later), predict(fit, later))
  x <- result_of(fits[[1L]])
  rates <- means_of(fits[[1L]], offset = 0)
  expect_like(means_of(x, offset = 0), rates)
  expect_like(means_of(x)[[1L]], rates[[1L]] + log(mean(d$time)))
  expect_like(means_of(x, at = list(time = 10))[[1L]], rates[[1L]] + log(10))
  mixed <- quietly(list(
    lme4::lmer(y ~ f + (1 | g), d, offset = o),
    lme4::glmer(count ~ f + (1 | g), d, poisson, offset = o)
  ))
  for (fit in mixed) {
    x <- result_of(fit)
    expect_like(predict(x, later), predict(fit)[rownames(new)] + 1, 1e-3)
    expect_like(means_of(x, offset = 0), means_of(fit, offset = 0, lmer.df = "asymptotic"), 1e-3)
  }
})

test_that("adjusted means undo scale(), and refuse a mode that they do not have", {
  skip_if_not_installed("emmeans")
  skip_if_not_installed("pscl")
  x <- result_of(lm(scale(y) ~ f, d, subset = z > -1))
  expect_like(means_of(x, type = "response"), means_of(lm(y ~ f, d, subset = z > -1)))
  x <- quietly(pedigree_profile(scale(y) ~ f + (1 | g), d, subset = z > -1))
  plain <- quietly(pedigree_profile(y ~ f + (1 | g), d, subset = z > -1))
  expect_like(means_of(x, type = "response"), means_of(plain), 1e-3)
  fit <- MASS::polr(cut(y, 3) ~ f, d, Hess = TRUE)
  x <- result_of(fit)
  expect_like(means_of(x, mode = "latent"), means_of(fit), 1e-3)
  expect_refusal(means_of(x, mode = "prob"), "argument", "latent scale")
  fit <- pscl::zeroinfl(zeros ~ f | z, d)
  x <- result_of(fit)
  counts <- lapply(list(x, fit), means_of, mode = "count", lin.pred = TRUE, data = d)
  expect_like(counts[[1L]], counts[[2L]], 1e-3)
  expect_refusal(means_of(x, mode = "response"), "argument", "`mode`")
})
