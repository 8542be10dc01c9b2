# glm() warns of the very fits that these tests are about. Next to a limit it may also fail to
# shorten its step, and is then stopped after one.
quiet_glm <- function(...) {
  call <- `[[<-`(match.call(), 1L, quote(glm))
  caller <- parent.frame()
  fit <- function(call) suppressWarnings(eval(call, caller))
  tryCatch(fit(call), error = function(error) fit(`[[<-`(call, "maxit", 1L)))
}

glm_likelihood_of <- function(fit, ...) likelihood_of(with_box(as_lik_model(fit), ...))

# The greatest value of a function with one peak in an interval, whose ends count too.
greatest <- function(fn, from, to) {
  if (from > to) {
    return(-Inf)
  }
  finite <- function(value) max(fn(value), -.Machine$double.xmax)
  inside <- if (from < to) optimize(finite, c(from, to), maximum = TRUE, tol = 1e-11)$objective
  max(fn(from), fn(to), inside)
}

# The ends within `range` of the set of a `profile` log-likelihood with one peak.
brute_ends <- function(profile, range, top = NULL, cutoff = qchisq(0.95, 1)) {
  finite <- function(value) max(profile(value), -1e10)
  peak <- optimize(finite, range, maximum = TRUE, tol = 1e-11)
  if (is.null(top)) top <- greatest(finite, range[[1L]], range[[2L]])
  excess <- function(value) 2 * (top - finite(value)) - cutoff
  vapply(range, function(edge) {
    if (excess(edge) < 0) edge else uniroot(excess, sort(c(edge, peak$maximum)), tol = 1e-12)$root
  }, 0)
}

# Each row's log-likelihood less the saturated one, or its derivative of `order` 1 or 2.
standard_rows <- function(standard, y, weights) {
  function(eta, order) {
    as.double(Map(function(eta, y, weight) {
      rows <- list(tables = list(glm_table(standard, constant_predictor(1L, 1L), y, weight)))
      row <- likelihood_of(function_model("table_model", eta, NULL, NULL, rows = rows))
      switch(order + 1L, row$loglik(eta), row$gradient(eta), -row$information(eta))
    }, eta, y, weights))
  }
}
