# The ends of each piece, without curves, as a matrix with one row per piece.
ends_for <- function(object, quantity = NULL, ...) {
  sets <- tidy(profile_lik(object, quantity, ..., control = profile_control(points = 0)))
  unname(as.matrix(sets[c("conf.low", "conf.high")]))
}

# The two values around `estimate`, within `reach` of it, at which `statistic` equals `cutoff`.
crossings <- function(statistic, estimate, reach, cutoff) {
  root <- function(to) {
    uniroot(function(value) statistic(value) - cutoff, sort(c(estimate, to)), tol = 1e-12)$root
  }
  c(root(estimate - reach), root(estimate + reach))
}

central_difference <- function(fn, p, step = 1e-6) {
  sapply(seq_along(p), function(i) {
    shift <- replace(0 * p, i, step * abs(p[[i]]))
    (fn(p + shift) - fn(p - shift)) / (2 * shift[[i]])
  })
}

treated <- Puromycin[Puromycin$state == "treated", ]

tmb_example <- function() TMB::dynlib(file.path(system.file("examples", package = "TMB"), "simple"))

# The normal log-likelihood at the fitted variance, from the residual sum of squares.
normal_loglik <- function(rss, n, log_weights) log_weights / 2 - n / 2 * (log(2 * pi * rss / n) + 1)
