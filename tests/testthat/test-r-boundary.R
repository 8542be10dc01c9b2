bowl <- normals(1:2)

# A log-likelihood that does something else on its tenth call.
on_tenth_call <- function(action) {
  calls <- 0
  function(p) {
    calls <<- calls + 1
    if (calls == 10) {
      action()
    }
    bowl(p)
  }
}

test_that("an error in the user's function arrives as itself", {
  raised <- errorCondition("95% did %s", class = "user_error", detail = 7)
  calls <- 0
  worn_out <- function(p) if ((calls <<- calls + 1) >= 10) stop(raised) else bowl(p)
  expect_identical(tryCatch(profile_lik(worn_out, ~a, ab), error = identity), raised)
  at_once <- function(p) stop(raised)
  expect_identical(tryCatch(profile_lik(at_once, ~a, ab), error = identity), raised)
  quantity <- function(p) if (p[["a"]] > 2) stop(raised) else p[["a"]]
  expect_error(profile_lik(bowl, quantity, ab), class = "user_error")
  expect_error(profile_lik(bowl, ~a, ab, gradient = function(p) stop(raised)), class = "user_error")
  expect_set(profile_lik(bowl, ~a, ab), 1 + c(-z, z), "cc")
})

test_that("a fit that ends in the user's error lets go of the function's data", {
  freed <- 0
  count <- function(env) freed <<- freed + 1
  failing <- function() {
    reg.finalizer(environment(), count)
    function(p) if (p[[1L]] == 1) 0 else stop("raised")
  }
  try(profile_lik(failing(), start = c(a = 1)), silent = TRUE)
  tryCatch(profile_lik(bowl, failing(), c(a = 1, b = 1)), error = function(error) NULL)
  # R holds on to the context of its latest error.
  try(stop("another"), silent = TRUE)
  gc()
  expect_identical(freed, 2)
})

test_that("each distinct warning arrives once, and the run goes on", {
  noisy <- function(p) {
    warning(warningCondition("careful", class = "user_warning"))
    bowl(p)
  }
  seen <- 0
  x <- withCallingHandlers(profile_lik(noisy, ~a, ab), user_warning = function(warning) {
    seen <<- seen + 1
    invokeRestart("muffleWarning")
  })
  expect_identical(seen, 1)
  expect_set(x, 1 + c(-z, z), "cc")
})

test_that("an interrupt in the user's function arrives as an interrupt", {
  skip_on_os("windows")
  interrupt <- function() {
    tools::pskill(Sys.getpid(), tools::SIGINT)
    Sys.sleep(5)
  }
  caught <- tryCatch(profile_lik(on_tenth_call(interrupt), ~a, ab), interrupt = function(c) {
    "stopped"
  })
  expect_identical(caught, "stopped")
})

test_that("a long loop in Rust can be interrupted", {
  skip_on_cran()
  skip_if_not_installed("callr")
  ready <- withr::local_tempfile()
  worker <- callr::r_bg(
    function(ready) {
      traits <- matrix(rnorm(30 * 2e4), 30)
      relationships <- I(0.5 + diag(30) / 2 + outer(1:30 %% 5, 1:30 %% 5, "=="))
      control <- proflik::profile_control(points = 2000, threads = 1)
      proflik::pedigree_profile(traits[, 1], K = relationships)
      file.create(ready)
      tryCatch(
        proflik::pedigree_profile(traits, K = relationships, control = control),
        interrupt = function(condition) "stopped"
      )
    },
    list(ready)
  )
  withr::defer(worker$kill())
  while (worker$is_alive() && !file.exists(ready)) {
    Sys.sleep(0.1)
  }
  Sys.sleep(1)
  worker$interrupt()
  worker$wait(60000)
  expect_identical(worker$get_result(), "stopped")
})

test_that("a panic is a classed R error", {
  expect_error(call_rust(rs_chi_square_cutoff), "bad field", class = "proflik_error_internal")
})

test_that("a profile may run inside another's function, and fail there", {
  inner <- function(p) {
    try(profile_lik(on_tenth_call(stop), ~a, ab, control = ends_only), silent = TRUE)
    -(coef(profile_lik(normals(p), ~a, c(a = 0), control = ends_only))[[1]] - 2)^2 / 2
  }
  expect_set(profile_lik(inner, ~a, c(a = 1), control = ends_only), 2 + c(-z, z), "cc")
})

test_that("the function may keep its arguments", {
  kept <- list()
  keeping <- function(p) {
    kept[[length(kept) + 1L]] <<- p
    bowl(p)
  }
  x <- profile_lik(keeping, ~a, ab, control = ends_only)
  expect_identical(kept[[1]], ab)
  expect_equal(glance(x)$evaluations, length(kept))
})

test_that("the bridge survives gctorture()", {
  skip_on_cran()
  model <- user_model(function(p) -p[[1]]^2 / 2, c(a = 1), -Inf, Inf)
  request <- list(
    source = open_model(model), names = "a",
    quantities = list(open_quantity(function_quantity(function(p) 2L * p, list()), model)),
    threads = 1,
    starts = 1, rechecks = 0, scans = FALSE, points = 3, trace = FALSE, max_calls = Inf,
    deadline = Inf, errors = new_error_log(),
    terms = list(list(cutoffs = list(list(cutoff = 4)), chosen = 1L, follows = FALSE))
  )
  failing <- modifyList(request, list(source = list(loglik = function(p) stop("raised"))))
  # Compiling under torture would take minutes.
  level <- compiler::enableJIT(0)
  withr::defer(compiler::enableJIT(level))
  withr::defer(gctorture(FALSE))
  gctorture(TRUE)
  reply <- do.call(call_rust, c(list(rs_profile), request))$tables
  message <- tryCatch(
    do.call(call_rust, c(list(rs_profile), failing)), error = conditionMessage
  )
  gctorture(FALSE)
  expect_close(c(reply$pieces$low$value, reply$pieces$high$value), c(-4, 4))
  expect_identical(message, "raised")
})

test_that("fitting is deterministic and leaves the random seed alone", {
  withr::local_seed(1)
  seed <- .Random.seed
  first <- profile_lik(bowl, ~ a / b, ab)
  expect_identical(.Random.seed, seed)
  expect_identical(as.data.frame(profile_lik(bowl, ~ a / b, ab)), as.data.frame(first))
})
