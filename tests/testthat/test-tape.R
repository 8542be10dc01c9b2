# R's code on a tape, against R itself and against differences.

arity <- function(count, ...) stats::setNames(rep(count, ...length()), c(...))
awkward <- c(0, 1, -1, 2, -2.5, 0.5, 3, 1e-3, 40, Inf, -Inf, NA, NaN)

test_that("each function gives R's value at zeros, infinities and NA", {
  singles <- cbind(awkward)
  # R takes its sines of whole and half turns exactly.
  for (name in one_operand) {
    expect_as_in_r(call(name, quote(p)), singles, least = endsWith(name, "pi") * 1e3)
  }
  pairs <- as.matrix(expand.grid(awkward, awkward))
  two <- c(
    "+", "-", "*", "/", "^", "%%", "%/%", "<", "<=", ">", ">=", "==", "!=", "&", "|", "xor", "pmin",
    "pmax", "min", "max", "prod", "sum", "atan2", "log", "any", "all"
  )
  for (name in two) {
    expect_as_in_r(call(name, quote(p[[1L]]), quote(p[[2L]])), pairs, least = (name == "%%") * 1e3)
  }
})

test_that("random expressions give R's values, with recycling", {
  withr::local_seed(29)
  functions <- c(
    arity(1L, "-", "exp", "log", "sqrt", "abs", "sum", "rev", "cumsum", "!", "max", "is.na"),
    arity(2L, "+", "*", "/", "^", "<", "==", "&", "|", "pmin", "pmax", "c"),
    arity(3L, "ifelse")
  )
  leaves <- c(
    alist(p[[1L]], p[[2L]], p, p[c(2L, 1L, 1L)], p[-1L], p[c(3L, 7L)], p[factor(c(5, 1, 5, 9))]),
    list(0, 1, 2, -1, 0.5, NA, Inf, c(0, 1), c(2, 0, NaN, -1, 1, 4), rep(c(0, 2), 6L))
  )
  for (draw in 1:400) {
    points <- matrix(sample(awkward, 18L, TRUE), 6L)
    expect_as_in_r(random_code(3L, functions, leaves), points, 1e-9, 1e-3)
  }
})

test_that("random expressions have the derivatives that differences show", {
  withr::local_seed(30)
  smooth <- function(x) 1 + x^2
  design <- matrix(runif(18L), 6L)
  functions <- c(
    arity(1L, "sin", "cos", "tanh", "atan", "asinh", "plogis", "pnorm", "dnorm", "mean", "smooth"),
    arity(2L, "+", "-", "*", "atan2", "pmax", "dlogis"),
    arity(1L, "cumsum", "rev")
  )
  functions <- functions[names(functions) != "dlogis"]
  leaves <- alist(
    p[[1L]], p[2L] / p[3L], rep(p, 2L), design %*% p, design[, 1L]^p[[2L]], lgamma(p[[3L]]),
    exp(p)[c(1L, 1L, 1L, 1L, 3L, 3L)],
    ifelse(design[, 2L] > p[[1L]] / 2, log(p[[2L]]), sqrt(p[[3L]]))
  )
  compared <- 0
  for (draw in 1:150) {
    code <- random_code(3L, functions, leaves)
    point <- runif(3L, 0.5, 1.5)
    # The greater of two equal terms has a kink, for all that the tape knows.
    if (!anyNA(on_tape(code, rbind(point))$slopes)) {
      expect_slopes(code, point, 1e-5)
      compared <- compared + 1
    }
  }
  expect_gt(compared, 135)
  for (name in c(
    "tan", "asin", "acos", "sinh", "cosh", "atanh", "expm1", "log1p", "log2", "log10", "gamma",
    "digamma", "trigamma", "factorial"
  )) {
    expect_slopes(call(name, quote(p)), 0.37)
  }
  expect_slopes(
    quote(c(acosh(p[1L]), lbeta(p[1L], p[2L]), lchoose(p[2L], 3), p[2L] %% p[1L])),
    c(1.7, 9.1)
  )
})

test_that("a derivative is 0 at a dose of 0, and is withheld at a kink or a pole", {
  slopes <- function(code, ...) c(on_tape(code, rbind(c(...)))$slopes)
  expect_identical(slopes(quote(1 / (1 + (0 / p[[1L]])^p[[2L]])), 2, 0.5), c(0, 0))
  expect_identical(slopes(quote(1 / (1 + exp(p[[2L]] * (log(0) - log(p[[1L]]))))), 2, -3), c(0, 0))
  for (code in alist(
    abs(p), pmax(-p, 0), sqrt(p)^2, exp(log(p)), 1 / (1 + 2 / p), ifelse(p >= 0, p, 0)
  )) {
    expect_true(is.nan(slopes(code, 0)), label = deparse1(code))
  }
})

laws <- list(
  norm = list(c(-3, 1e4), c(0.01, 2)), lnorm = list(c(-1, 5), c(0.2, 3)),
  logis = list(1, c(0.1, 4)), cauchy = list(-2, c(0.1, 4)), t = list(c(0.4, 3, 250, 1e9)),
  exp = list(c(1e-3, 7)),
  gamma = list(c(0.02, 1, 7.5, 3e4), c(0.3, 20)),
  chisq = list(c(0.5, 3, 900)), weibull = list(c(0.3, 1, 6), c(0.5, 40)),
  beta = list(c(0.05, 2, 4e3), c(0.3, 1, 700)),
  f = list(c(1, 2, 40), c(3, 2e3)), unif = list(-1, c(0.5, 80)), pois = list(c(1e-4, 3, 2e5)),
  binom = list(c(1, 30, 1e6), c(1e-5, 0.4, 0.999)),
  nbinom = list(c(0.1, 4, 3e3), c(1e-3, 0.7)), geom = list(c(1e-4, 0.6))
)
law_call <- function(role, law, count, ...) {
  as.call(c(as.name(paste0(role, law)), lapply(seq_len(count), function(k) bquote(p[[.(k)]])), ...))
}
law_points <- function(law, x) unname(as.matrix(expand.grid(c(list(x), laws[[law]]))))

test_that("densities and distribution functions are R's, far into the tails", {
  x <- c(-1e6, -40, -1, 0, 1e-40, 1e-3, 0.3, 0.999, 1, 2, 7, 30, 900, 3e4, 2e5, 1e9, Inf, -Inf, NA)
  for (law in names(laws)) {
    # R's df() divides infinity by itself, as its dnbinom() does 0 below.
    points <- law_points(law, if (law == "f") setdiff(x, Inf) else x)
    expect_as_in_r(law_call("d", law, ncol(points), log = TRUE), points, 1e-10, 1)
    expect_as_in_r(law_call("d", law, ncol(points)), points, 1e-9, 1e-300)
    for (is_lower in c(TRUE, FALSE)) {
      tail <- function(...) law_call("p", law, ncol(points), lower.tail = is_lower, ...)
      # R's incomplete beta function loses its digits, or underflows, beyond this.
      is_sound <- !law %in% c("binom", "nbinom", "beta", "f") |
        c(in_r(tail(log.p = TRUE), points)) > -600
      expect_as_in_r(tail(log.p = TRUE), points[is_sound %in% c(TRUE, NA), ], 1e-9, 1e-280)
      expect_as_in_r(tail(), points, 1e-9, 1e-280)
    }
  }
  counts <- as.matrix(expand.grid(c(0, 3, 400), c(0, 0.1, 50, 1e4, Inf), c(0, 2, 300)))
  counts <- counts[counts[, 2L] + counts[, 3L] > 0, ]
  expect_as_in_r(quote(dnbinom(p[[1L]], p[[2L]], mu = p[[3L]], log = TRUE)), counts, 1e-10, 1)
  expect_as_in_r(
    quote(pnbinom(p[[1L]], p[[2L]], mu = p[[3L]])),
    counts[counts[, 2L] %in% 50, ], 1e-9
  )
  far <- on_tape(quote(pbinom(3, 1e4, p, log.p = TRUE)), cbind(0.5))$values
  expect_close(
    far,
    lchoose(1e4, 3) - 1e4 * log(2) + log(sum(choose(1e4, 0:3)) / choose(1e4, 3)),
    1e-13
  )
})

test_that("a parameter outside its range gives NaN, and one on its edge what R gives", {
  for (law in names(laws)) {
    edges <- lapply(laws[[law]], function(usual) c(usual[[1L]], -1, NA, if (law != "beta") 0))
    points <- unname(as.matrix(expand.grid(c(list(c(-2, 0, 0.5, 1, 3)), edges))))
    expect_as_in_r(law_call("d", law, ncol(points), log = TRUE), points, 1e-10, 1)
  }
})

test_that("quantile functions are R's", {
  for (law in continuous_laws) {
    points <- law_points(law, c(0, 1e-12, 0.02, 0.4, 0.7, 0.999, 1, 1.5))
    for (is_lower in c(TRUE, FALSE)) {
      code <- law_call("q", law, ncol(points), lower.tail = is_lower)
      # R's qt() bisects to fewer digits below 1 degree of freedom, and qf() subtracts 1.
      is_sound <- !law %in% c("t", "f") | points[, 1L] != 1e-12
      expect_as_in_r(code, points[is_sound, ], 1e-7, 1e-9)
    }
  }
  expect_close(
    on_tape(quote(qnorm(pnorm(p, log.p = TRUE), log.p = TRUE)), cbind(-300))$values,
    -300, 1e-13
  )
})

test_that("the d, p and q functions have derivatives in all their parameters", {
  for (law in names(laws)) {
    is_count <- law %in% counting_laws
    parameters <- switch(
      law, binom = 0.3, nbinom = c(2.5, 0.4), geom = 0.3, unif = c(0.1, 2),
      c(1.3, 2.2)[seq_along(laws[[law]])]
    )
    for (role in c("d", "p", if (!is_count) "q")) {
      code <- law_call(role, law, length(parameters) + !is_count)
      if (is_count) {
        code <- as.call(append(as.list(code), as.list(c(2, if (law == "binom") 9)), 1L))
      }
      expect_slopes(code, c(if (!is_count) 0.6, parameters))
    }
  }
})

test_that("the user's functions may assign, branch, loop and call each other", {
  times <- c(0.5, 2, 9, 14)
  one_dose <- function(t, ka, ke = ka / 3) {
    if (abs(ka - ke) < 1e-3) {
      return(ka * t * exp(-ka * t))
    }
    ifelse(t > 0, ka / (ka - ke) * (exp(-ke * t) - exp(-ka * t)), 0)
  }
  regimen <- function(rates, route = "oral") {
    total <- numeric(length(times))
    for (start in c(0, 8)) {
      total <- total + with(as.list(rates), one_dose(times - start, ka, ke))
    }
    scaled <- function(x) x * rates[["ke"]]
    if (rates[["ka"]] > 1) {
      total <- scaled(total)
    } else {
      total[2L] <- 0
    }
    parts <- list(early = total[1:2], late = total[3:4])
    switch(
      route, iv = stop("no"),
      oral = cbind(parts$early, b = parts[["late"]])[, "b"] + parts$early
    )
  }
  points <- cbind(ka = c(2, 0.5, 0.7, 3), ke = c(0.3, 0.2, 0.7, 3))
  expect_as_in_r(quote(regimen(p)), points)
  expect_slopes(quote(regimen(p)), points[1L, ])
  square <- matrix(1:4, 2L)
  for (code in alist(
    p %*% square, diag(p) %*% t(square), crossprod(p), rowSums(square * p),
    SSlogis(times, 2, p[[1L]], p[[2L]]), p[["ka"]] > 1 && p[["ke"]] < 1, diff(c(p, 1))
  )) {
    expect_as_in_r(code, points)
  }
})

test_that("a name is compiled only if it means R's function", {
  exp <- function(x) 2^x
  log <- function(x) stats::optimize(function(y) (y - x)^2, c(0, 9))$minimum
  grow <- base::exp
  expect_as_in_r(quote(exp(p) + grow(p) + base::log(p)), cbind(c(1, 3)))
  expect_error(on_tape(quote(log(p)), cbind(1)), "optimize", class = "proflik_error_compile")
})

test_that("a branch that the start does not take is right, or is left to R", {
  closure <- function(a, b) {
    top <- 5
    cap <- function(v) pmin(v, top)
    if (a > 1) top <- b
    cap(4 * a)
  }
  default <- function(a, b, top = 2 * b) {
    if (a > 1) {
      b <- 1
      return(top)
    }
    top + a
  }
  named <- function(a, b) (if (a > 1) c(low = a, high = b) else c(high = a, low = b))[["low"]]
  typed <- function(a, b) if (is.numeric(if (a > 1) b > 0 else b)) b else -b
  for (fn in list(closure, default, named, typed)) {
    code <- as.call(c(fn, quote(p[[1L]]), quote(p[[2L]])))
    expect_error(on_tape(code, cbind(0.5, 3)), class = "proflik_error_compile")
  }
})

test_that("what acts, or looks beyond its arguments, is left to R", {
  calls <- 0
  counting <- function(x) {
    calls <<- calls + 1
    x
  }
  guarded <- function(x) if (x < 0) stop("negative") else x
  noisy <- function(x) {
    message("called")
    x
  }
  endless <- function(x) endless(x + 1)
  for (code in alist(
    counting(p), guarded(p), noisy(p), get("p"), (1:3)[p], round(p, 2), dt(p, 3, ncp = 1)
  )) {
    expect_error(on_tape(code, cbind(1)), class = "proflik_error_compile")
  }
  expect_identical(calls, 0)
  expect_type(unless_obstacle(on_tape(quote(endless(p)), cbind(1)))$obstacle, "character")
})

test_that("lchoose() of a negative number is R's", {
  points <- as.matrix(expand.grid(c(7, 2.5, 0, -0.5, -1, -3, -4.2), c(2, 0, 1, 5, -1, -6)))
  expect_as_in_r(quote(lchoose(p[[1L]], p[[2L]])), points, least = 1)
  expect_as_in_r(quote(lchoose(p[[1L]], 0:3)), points, least = 1)
  expect_as_in_r(quote(lchoose(c(-2, 4), p[[2L]])), points, least = 1)
  expect_slopes(quote(lchoose(p, 1:3)), -3)
})
