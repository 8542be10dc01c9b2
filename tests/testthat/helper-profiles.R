chisq <- qchisq(0.95, 1)
z <- sqrt(chisq)
ab <- c(a = 0.3, b = 0.2)
ends_only <- profile_control(starts = 1, points = 0)

# Independent normal parameters, whose confidence region is an ellipse.
normals <- function(mean, sd = 1) function(p) -sum(((p - mean) / sd)^2) / 2

root_of <- function(f, from, to) uniroot(f, c(from, to), tol = 1e-13)$root

ends_of <- function(x) with(tidy(x), c(rbind(conf.low, conf.high)))

# `status` has the first letter of each end's status, in increasing order of the ends.
expect_set <- function(x, ends, status, tolerance = 1e-5) {
  found <- tidy(x)
  initials <- substr(c(rbind(found$low.status, found$high.status)), 1L, 1L)
  testthat::expect_identical(paste(initials, collapse = ""), status)
  rounded <- ends_of(x)
  if (length(rounded) == length(ends)) {
    rounded[ends == 0 & abs(rounded) < 1e-7] <- 0
  }
  expect_close(rounded, ends, tolerance)
}

# Profiles with the default search and with the local one, and stops at any call outside the bounds.
expect_both <- function(
  loglik, quantity, ends, status, start = ab, lower = -Inf, upper = Inf, tolerance = 1e-5
) {
  guarded <- function(p) {
    stopifnot(p >= lower, p <= upper)
    suppressWarnings(loglik(p))
  }
  for (control in list(ends_only, profile_control())) {
    x <- testthat::expect_no_warning(profile_lik(
      guarded, quantity, start, lower, upper, control = control
    ))
    testthat::expect_false("errors" %in% failed_checks(x))
    expect_set(x, ends, status, tolerance)
  }
  invisible(x)
}

failed_checks <- function(x) with(profile_checks(x), check[ok %in% FALSE])

# The shared likelihoods, each with its right answer.
derived_problems <- function() {
  answers <- read.csv(shared_path("problems", "derived.csv"))
  holder <- new.env()
  sys.source(shared_path("problems", "derived.R"), holder)
  Map(
    function(problem, name) {
      rows <- answers[answers$problem == name, ]
      status <- substr(c(rbind(rows$low.status, rows$high.status)), 1L, 1L)
      c(
        problem,
        list(
          ends = c(rbind(rows$lower, rows$upper)), status = paste(status, collapse = ""),
          maximum = rows$loglik[[1L]], minos_calls = rows$minos_calls[[1L]]
        )
      )
    },
    holder$problems, names(holder$problems)
  )
}

profile_problem <- function(problem, control = profile_control()) {
  profile_lik(
    problem$loglik, problem$quantity, problem$start, problem$lower, problem$upper,
    level = problem$level, control = control
  )
}

# The shared regression and ODE problems, as plain log-likelihoods with their right ends.
regression_problems <- function() {
  answers <- read.csv(shared_path("problems", "fits.csv"))
  fits <- source(shared_path("problems", "fits.R"), local = new.env())$value
  Map(
    function(fit, name) {
      rows <- answers[answers$problem == name, ]
      loglik <- function(p) {
        mean <- fit$predict(p, fit$data)
        sd <- if (is.null(fit$sd)) p[["sigma"]] else fit$sd(p, mean, fit$data)
        sum(dnorm(fit$data$y, mean, sd, log = TRUE))
      }
      status <- substr(c(rbind(rows$low.status, rows$high.status)), 1L, 1L)
      c(fit, list(
        loglik = loglik, level = 0.95, ends = c(rbind(rows$lower, rows$upper)),
        status = paste(status, collapse = "")
      ))
    },
    fits, names(fits)
  )
}

# A regression on `shape(p)` times a positive height, with normal errors of unknown size. The
# parameters are the height, those of the shape, and the standard deviation.
scaled_regression <- function(y, shape) {
  function(p) sum(dnorm(y, p[[1L]] * shape(p[-c(1L, length(p))]), p[[length(p)]], log = TRUE))
}

# That log-likelihood at the best positive heights of the columns of `shapes`, and the best error.
concentrated <- function(y, shapes) {
  shapes <- as.matrix(shapes)
  squares <- vapply(c(seq_len(ncol(shapes)), list(TRUE)), function(columns) {
    fit <- .lm.fit(shapes[, columns, drop = FALSE], y)
    if (all(fit$coefficients >= 0)) sum(fit$residuals^2) else sum(y^2)
  }, 0)
  normal_loglik(min(squares), length(y), 0)
}

# The greatest value of a function of a positive number, from every peak on a fine grid.
highest <- function(f, from, to) {
  grid <- exp(seq(log(from), log(to), length.out = 80L))
  values <- vapply(grid, f, 0)
  peaks <- which(values >= c(values[-1L], -Inf) & values > c(-Inf, values[-80L]))
  refine <- function(i) optimize(f, grid[pmin(pmax(i + c(-1L, 1L), 1L), 80L)], maximum = TRUE)
  max(values, vapply(peaks, function(i) refine(i)$objective, 0))
}

# Compares a result with the true profile log-likelihood: at its crossings, along its curve within
# the set, and on which of `values` the set holds.
expect_profile <- function(x, profile, values) {
  deviance <- function(q) 2 * (c(logLik(x)) - vapply(q, profile, 0))
  sets <- tidy(x)
  crossings <- ends_of(x)[c(rbind(sets$low.status, sets$high.status)) == "crossing"]
  testthat::expect_equal(deviance(crossings), rep(chisq, length(crossings)), tolerance = 1e-4)
  curve <- as.data.frame(x)
  curve <- curve[curve$deviance < chisq & curve$value > 0, ]
  testthat::expect_lt(max(abs(curve$deviance - deviance(curve$value))), 1e-3)
  inside <- vapply(values, function(q) any(sets$conf.low <= q & q <= sets$conf.high), NA)
  testthat::expect_identical(inside, deviance(values) < chisq)
}
