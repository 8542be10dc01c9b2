# Likelihoods that have a supremum and no maximum, against brute force.

for (link in setdiff(names(table_links), "identity")) {
  test_that(paste("tables are right under the link", link), {
    expect_tables_right(link)
  })
}

# Each link's log-probabilities of a death and of none.
log_chances <- list(
  logit = function(eta) plogis(c(eta, -eta), log.p = TRUE),
  probit = function(eta) pnorm(c(eta, -eta), log.p = TRUE),
  cloglog = function(eta) c(log(-expm1(-exp(eta))), -exp(eta))
)
assay_loglik <- function(assay, link) {
  counts <- c(assay$dead, assay$n - assay$dead)
  function(eta) sum((counts * log_chances[[link]](eta))[counts > 0])
}
assay_fit <- function(assay, link = "logit") {
  quiet_glm(cbind(dead, n - dead) ~ dose, binomial(link), assay)
}
assays <- list(
  complete = data.frame(dose = 1:10, dead = rep(0:1, each = 5), n = 1),
  uneven = data.frame(dose = 100 + c(0, 1, 1.5, 4, 4.2, 7, 9), dead = rep(0:1, 4:3), n = 1),
  one_mixed_dose = data.frame(dose = 1:5, dead = c(0, 0, 1, 3, 3), n = 3)
)
supremum <- function(assay) with(assay, sum(dbinom(dead, n, dead / n, TRUE) - lchoose(n, dead)))

test_that("a separated slope is infinite, and its lower end is measured from the supremum", {
  for (assay in assays) {
    for (link in names(log_chances)) {
      loglik <- assay_loglik(assay, link)
      profile <- function(slope) {
        greatest(function(at) loglik(slope * (assay$dose - at)), min(assay$dose), max(assay$dose))
      }
      x <- profile_lik(assay_fit(assay, link), "dose")
      expect_set(x, c(brute_ends(profile, c(0.05, 20), supremum(assay))[[1L]], Inf), "ci")
      expect_identical(tidy(x)$estimate, Inf)
      expect_equal(c(logLik(x)), supremum(assay) + sum(lchoose(assay$n, assay$dead)))
      expect_output(print(x), "dose +Inf")
    }
  }
})

test_that("the LD50 of separated data has finite ends", {
  for (assay in assays) {
    for (link in names(log_chances)) {
      loglik <- assay_loglik(assay, link)
      half <- table_links[[link]](0.5)
      profile <- function(ld50) {
        greatest(function(log_slope) loglik(half + exp(log_slope) * (assay$dose - ld50)), -6, 4)
      }
      x <- profile_lik(assay_fit(assay, link), ~ (half - `(Intercept)`) / dose)
      expect_set(x, brute_ends(profile, range(assay$dose), supremum(assay)), "cc")
    }
  }
})

test_that("with groups, the LD50's set is the gap between two doses", {
  for (dose in list(1:6, 101:106, c(-2, -1, 0, 0.5, 1, 3))) {
    for (n in c(3, 5, 20)) {
      groups <- data.frame(dose, dead = rep(c(0, n), each = 3), n)
      for (link in c("logit", "probit")) {
        ends <- ends_for(assay_fit(groups, link), ~ -`(Intercept)` / dose)
        expect_equal(ends - dose[3:4], c(0, 0), tolerance = 1e-4, ignore_attr = TRUE)
      }
    }
  }
})

test_that("rounding far out on the plateau does not decide the LD50's ends", {
  for (nudge in 1 + 3e-14 * 1:9) {
    for (dose in list(1:6 * nudge, 101:106 * nudge)) {
      groups <- data.frame(dose, dead = rep(c(0, 5), each = 3), n = 5)
      for (link in c("logit", "probit")) {
        ends <- ends_for(assay_fit(groups, link), ~ -`(Intercept)` / dose)
        expect_equal(ends - dose[3:4], c(0, 0), tolerance = 1e-4, ignore_attr = TRUE)
      }
    }
  }
})

test_that("a group without events leaves the other coefficients as they are without it", {
  rows <- data.frame(
    group = gl(3, 4), x = c(0.5, 1, 2, 3), y = c(2, 3, 5, 9, 1, 0, 4, 4, 0, 0, 0, 0)
  )
  terms <- c("group2", "x")
  x <- profile_lik(glm(y ~ group + x, poisson, rows), c(terms, "group3"))
  without <- glm(y ~ group + x, poisson, droplevels(rows[1:8, ]))
  expect_close(confint(x, terms), ends_for(without, terms))
  expect_close(tidy(x)$estimate, c(coef(without)[terms], -Inf))
  expect_identical(tidy(x)$low.status[[3L]], "infinite")
})

test_that("a separated result gives other levels and tests, also once it is saved", {
  x <- unserialize(serialize(profile_lik(assay_fit(assays$complete), "dose"), NULL))
  profile <- function(slope) assay_loglik(assays$complete, "logit")(slope * (1:10 - 5.5))
  expect_close(profile_at(x, c(1, 5))$deviance, -2 * c(profile(1), profile(5)))
  low <- brute_ends(profile, c(0, 20), 0, qchisq(0.8, 1))[[1L]]
  expect_close(confint(x, level = 0.8), c(low, Inf))
  expect_s3_class(autoplot(x), "ggplot")
})

test_that("a negative binomial's size is infinite for counts that vary too little", {
  y <- c(3, 4, 5, 4, 3, 5, 4, 6, 2, 4)
  loglik <- function(mu, size) sum(dnbinom(y, size, mu = mu, log = TRUE))
  top <- sum(dpois(y, mean(y), log = TRUE))
  least <- brute_ends(function(size) loglik(mean(y), size), c(0.1, 1e4), top)[[1L]]
  of_mean <- function(mu) greatest(function(spread) loglik(mu, 1 / spread), 0, 5)
  plain <- function(p) loglik(p[["mu"]], p[["size"]])
  logged <- function(p) loglik(p[["mu"]], exp(p[["log_size"]]))
  results <- list(
    profile_lik(plain, c("mu", "size"), c(mu = 3, size = 2), lower = 0),
    profile_lik(logged, list("mu", ~ exp(log_size)), c(mu = 3, log_size = 0), lower = c(mu = 0))
  )
  for (x in results) {
    expect_set(x, c(brute_ends(of_mean, c(1, 9), top), least, Inf), "ccci")
    expect_close(tidy(x)$estimate, c(mean(y), Inf))
    expect_close(logLik(x), top, 1e-7)
  }
})
