# How often the 95% interval for a new observation holds one, in small samples of several densities.
# Each interval's chance is taken from the true distribution. Optional arguments are the number of
# samples, and then the cases.

library(proflik)

x <- 1:6
new <- 5
truth <- function(x) exp(0.5 + 0.2 * x)
start <- c(a = 0.5, b = 0.2, s = 1)

# `draw(mean)` gives responses, and `below(y, mean)` their distribution function.
cases <- list(
  proportional = list(
    formula = y ~ dnorm(exp(a + b * x), s * mean),
    draw = function(m) rnorm(length(m), m, 0.2 * m), below = function(y, m) pnorm(y, m, 0.2 * m)
  ),
  censored = list(
    formula = below(y, 2.6) ~ dlnorm(a + b * x, s),
    draw = function(m) rlnorm(length(m), log(m), 0.2), below = function(y, m) plnorm(y, log(m), 0.2)
  ),
  gamma = list(
    formula = y ~ dgamma(s, s / exp(a + b * x)),
    draw = function(m) rgamma(length(m), 3, 3 / m), below = function(y, m) pgamma(y, 3, 3 / m)
  ),
  weibull = list(
    formula = y ~ dweibull(s, exp(a + b * x)),
    draw = function(m) rweibull(length(m), 2, m), below = function(y, m) pweibull(y, 2, m)
  ),
  logistic = list(
    formula = y ~ dlogis(exp(a + b * x), s),
    draw = function(m) rlogis(length(m), m, 0.2), below = function(y, m) plogis(y, m, 0.2)
  ),
  exponential = list(
    formula = y ~ dexp(exp(-a - b * x)),
    draw = function(m) rexp(length(m), 1 / m), below = function(y, m) pexp(y, 1 / m)
  ),
  negative_binomial = list(
    formula = y ~ dnbinom(mu = 10 * exp(a + b * x), size = s), is_count = TRUE,
    draw = function(m) rnbinom(length(m), 4, mu = 10 * m),
    below = function(y, m) pnbinom(y, 4, mu = 10 * m)
  )
)

chance <- function(case) {
  used <- start[names(start) %in% all.vars(case$formula)]
  fit <- profile_lik(
    case$formula, "b", used, c(a = -Inf, b = -Inf, s = 0)[names(used)],
    data = data.frame(x, y = case$draw(truth(x))),
    control = profile_control(points = 0, threads = 1)
  )
  ends <- predict(fit, data.frame(x = new), interval = "prediction")
  diff(case$below(c(ends$lwr - isTRUE(case$is_count), ends$upr), truth(new)))
}

arguments <- commandArgs(trailingOnly = TRUE)
samples <- as.integer(c(arguments, 120L)[[1L]])
for (name in if (length(arguments) > 1L) arguments[-1L] else names(cases)) {
  set.seed(1)
  found <- stats::na.omit(suppressWarnings(replicate(samples, {
    tryCatch(chance(cases[[name]]), proflik_error = function(error) NA)
  })))
  cat(sprintf(
    "%-18s %.3f (standard error %.3f), %d without an interval\n",
    name, mean(found), sd(found) / sqrt(length(found)), samples - length(found)
  ))
}
