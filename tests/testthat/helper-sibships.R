# Seeded samples of sibships with binary or count records, judged by their exact likelihood.

# By how much a deviance may be off. At an end, that is 1.3% of its distance from the estimate.
sibship_tolerance <- 0.1
# Beyond this variance the exact likelihood is not computed.
widest_sibship_variance <- 200

generated_sibships <- function(seed) {
  withr::local_seed(seed)
  pick <- function(choices) choices[[sample.int(length(choices), 1L)]]
  link <- pick(c("log", "log", "probit", "logit", "cloglog"))
  sizes <- sample(2:pick(c(3L, 6L, 12L)), pick(c(30L, 60L)), replace = TRUE)
  sibship <- rep(seq_along(sizes), sizes)
  size <- length(sibship)
  shared <- pick(c(0.5, 0.5, 0.25))
  variance <- pick(c(0.3, 1, 2, 4, 8))
  data <- data.frame(
    id = paste0("i", seq_len(size)), sibship, offset = pick(0:1) * sample(c(-0.5, 0.5), size, TRUE),
    trials = if (link == "log") 1 else pick(c(1, 1, 4, 20))
  )
  effects <- data$offset + sqrt(variance) *
    (sqrt(shared) * rnorm(length(sizes))[sibship] + sqrt(1 - shared) * rnorm(size))
  family <- if (link == "log") poisson() else binomial(link)
  wanted <- pick(if (link == "log") c(0.06, 0.3, 3) else c(0.06, 0.2, 0.5))
  mean <- uniroot(function(at) mean(family$linkinv(at + effects)) - wanted, c(-30, 10))$root
  means <- family$linkinv(mean + effects)
  data$y <- if (link == "log") rpois(size, means) else rbinom(size, data$trials, means)
  dam <- if (shared == 0.5) paste0("d", sibship) else NA
  pedigree <- data.frame(id = data$id, sire = paste0("s", sibship), dam)
  list(data = data, pedigree = pedigree, family = family, shared = shared)
}

# The log-likelihood, maximised over the intercept. Both integrals are sums over fine grids.
sibship_profile <- function(problem, variance) {
  data <- problem$data
  key <- paste(data$y, data$offset)
  kinds <- data[!duplicated(key), ]
  counts <- unclass(table(data$sibship, factor(key, unique(key))))
  z <- seq(-7, 7, by = 0.1)
  apart <- sqrt(max(variance, 1e-4) * (1 - problem$shared))
  between <- sqrt(variance * problem$shared) * z
  step <- min(apart / 2, 0.3, 0.6 / sqrt(max(data$y, data$trials)))
  effects <- seq(min(between) - 7 * apart, max(between) + 7 * apart, by = step)
  weights <- step * dnorm(outer(between, effects, `-`), sd = apart)
  loglik <- function(mean) {
    means <- problem$family$linkinv(outer(effects, mean + kinds$offset, `+`))
    y <- rep(kinds$y, each = length(effects))
    is_count <- problem$family$family == "poisson"
    means[] <- if (is_count) dpois(y, means) else dbinom(y, kinds$trials[[1L]], means)
    logs <- counts %*% t(log(weights %*% means + 1e-300))
    top <- apply(logs, 1L, max)
    sum(top + log(exp(logs - top) %*% prop.table(dnorm(z))))
  }
  optimize(loglik, c(-4, 1.5) * sqrt(1 + variance) + c(-2, 1), maximum = TRUE, tol = 1e-3)$objective
}

# The `verdict` on a sample's set for the genetic variance, and its worst `error` in deviance.
judge_sibships <- function(problem) {
  data <- problem$data
  is_count <- problem$family$family == "poisson"
  formula <- if (is_count) y ~ offset(offset) else cbind(y, trials - y) ~ offset(offset)
  x <- tryCatch(
    suppressWarnings(pedigree_profile(
      formula, data, problem$pedigree, family = problem$family, method = "ML", quantity = "genetic",
      known = if (is_count || any(data$trials > 1)) c(residual = 0), missing_codes = "real",
      control = profile_control(points = 0, threads = 1)
    )),
    proflik_error = function(error) NULL
  )
  if (is.null(x)) {
    return(data.frame(verdict = "refused", error = NA))
  }
  sets <- tidy(x)
  at <- c(sets$estimate[[1L]], min(sets$conf.low), max(sets$conf.high))
  checks <- profile_checks(x)
  if (anyNA(at)) {
    return(data.frame(verdict = "flagged", error = NA))
  }
  reached <- pmin(c(at, c(0.85, 1.15) * at[[1L]] + c(0, 0.02)), widest_sibship_variance)
  logliks <- vapply(reached, sibship_profile, 0, problem = problem)
  deviances <- 2 * (max(logliks) - logliks[1:3])
  # Where the maximum is out of reach, the deviance is the package's own at the widest variance.
  if (at[[1L]] > widest_sibship_variance) {
    deviances <- deviances + profile_at(x, widest_sibship_variance)$deviance * c(0, 1, 0)
  }
  errors <- deviances - c(0, 1, 1) * qchisq(0.95, 1)
  error <- max(ifelse(at > 0 & at < widest_sibship_variance, abs(errors), errors))
  is_flagged <- !all(checks$ok[checks$check != "cutoff"], na.rm = TRUE)
  verdicts <- if (error < sibship_tolerance) {
    c("right", "right, check failed")
  } else {
    c("wrong in silence", "flagged")
  }
  data.frame(verdict = verdicts[[1L + is_flagged]], error)
}
