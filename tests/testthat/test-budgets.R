test_that("any budget of calls is kept, gives no wrong end, and is made up by update()", {
  counter <- call_counter()
  problem <- oral_problem()
  problem$quantity <- list(clearance = counter$wrap(problem$quantity), rate = "ka")
  total <- counter$of(whole <- profile_formula(problem, wrap = counter$wrap))
  for (budget in round(c(12, 60, total * c(0.1, 0.4, 0.6, 0.8, 0.95)))) {
    control <- profile_control(max_calls = budget)
    expect_warning(
      spent <- counter$of(x <- profile_formula(problem, control, counter$wrap)),
      class = "proflik_warning_budget"
    )
    expect_lte(spent, budget)
    sets <- tidy(x)
    expect_false(anyNA(sets$estimate))
    expect_identical(is.na(sets$conf.low), sets$low.status == "unresolved")
    expect_true(all(stats::na.omit(ends_of(x)) %in% ends_of(whole)))
    expect_no_error(capture.output(print(x), print(summary(x)), profile_checks(x)))
    expect_no_error(ggplot2::ggplot_build(autoplot(x)))
    rest <- counter$of(done <- update(x, control = profile_control()))
    expect_identical(findings(done), findings(whole))
    expect_lt(spent + rest, total + 30)
  }
})

test_that("a budget of time stops the work, and gives the best point so far", {
  slow <- function(p) {
    Sys.sleep(0.02)
    normals(1:2)(p)
  }
  control <- profile_control(max_seconds = 0.1)
  expect_warning(
    x <- profile_lik(slow, ~a, ab, control = control), class = "proflik_warning_budget"
  )
  expect_identical(tidy(x)$low.status, "unresolved")
  expect_lte(glance(x)$evaluations, 7)
  control <- profile_control(max_seconds = 0)
  x <- suppressWarnings(profile_lik(slow, ~a, ab, control = control))
  expect_identical(coef(x), ab)
  expect_match(printed(x), "The work was stopped")
  expect_no_match(printed(x), "NaN")
  expect_error(profile_calibrate(x), class = "proflik_error_argument")
})

test_that("an interrupt leaves its work in last_profile()", {
  skip_on_os("windows")
  whole <- profile_lik(normals(1:2), start = ab)
  withr::local_options(proflik.test.left = glance(whole)$evaluations - 20)
  loglik <- function(p) {
    options(proflik.test.left = getOption("proflik.test.left") - 1)
    if (getOption("proflik.test.left") == 0) {
      tools::pskill(Sys.getpid(), tools::SIGINT)
      Sys.sleep(5)
    }
    normals(1:2)(p)
  }
  expect_true(tryCatch(profile_lik(loglik, start = ab), interrupt = function(condition) TRUE))
  x <- last_profile()
  expect_identical(tidy(x)[1L, ], tidy(whole)[1L, ])
  expect_false(x$fits$finished)
  expect_identical(tidy(update(x)), tidy(whole))
  expect_error(profile_lik(function(p) stop("raised"), start = ab), "raised")
  expect_error(last_profile(), class = "proflik_error_argument")
})

test_that("errors at far points are counted and quoted, and cost no end", {
  failures <- 0
  fragile <- function(p) {
    if (max(abs(p - 1:2)) > 4) {
      failures <<- failures + 1
      stop("The solver gave up at 100%s.")
    }
    normals(1:2)(p)
  }
  x <- expect_no_warning(profile_lik(fragile, ~a, ab))
  expect_set(x, 1 + c(-z, z), "cc")
  detail <- with(profile_checks(x), detail[check == "errors"])
  expect_match(detail, paste0("^", failures, " calls ended in an error.*gave up at 100%s"))
  expect_equal(profile_at(x, 2)$deviance, 1, tolerance = 1e-6)
  expect_error(profile_at(x, 9), "gave up")
})

test_that("an error that bars the way to an end arrives as itself, and the other end is kept", {
  raised <- errorCondition("no", class = "user_error")
  barred <- function(p) if (p[["a"]] > 2) stop(raised) else normals(1:2)(p)
  expect_error(profile_lik(barred, ~a, ab), class = "user_error")
  sets <- tidy(last_profile())
  expect_equal(sets$conf.low, 1 - z, tolerance = 1e-6)
  expect_identical(sets$high.status, "unresolved")
  # The best value of `b` at the upper end of the sum is beyond the errors.
  aside <- function(p) if (p[["b"]] > 3) stop(raised) else normals(1:2)(p)
  expect_error(profile_lik(aside, ~ a + b, ab), class = "user_error")
})

test_that("a time limit is not stepped back from", {
  on.exit(setTimeLimit())
  busy <- function(p) {
    if (p[["a"]] != ab[["a"]]) for (i in 1:1e7) sqrt(i)
    normals(1:2)(p)
  }
  setTimeLimit(elapsed = 0.2, transient = TRUE)
  expect_error(profile_lik(busy, ~a, ab), "time limit")
})

test_that("progress shows the phase, the calls and the time", {
  bar <- progress_bar(delay = 0)
  expect_message(bar$update("Profiling", 0.5, 1200), "Profiling, 1200 calls, 0:00:0", fixed = TRUE)
})

test_that("a pedigree model keeps to a budget too", {
  set.seed(1)
  herd <- simulate_pedigree(300L)
  herd$records$pen <- sample(20L, nrow(herd$records), replace = TRUE)
  fit <- function(...) {
    pedigree_profile(y ~ (1 | pen), herd$records, herd$pedigree, control = profile_control(...))
  }
  expect_warning(x <- fit(max_calls = 12), class = "proflik_warning_budget")
  expect_lte(glance(x)$evaluations, 12)
  expect_identical(tidy(update(x, control = profile_control())), tidy(fit()))
})

test_that("a budget that runs out after the last end says that the ends are known", {
  whole <- profile_lik(normals(1:2), "a", ab, control = profile_control(trace = TRUE))
  steps <- profile_trace(whole)
  budget <- min(steps$evaluations[steps$phase == "curve"]) + 10
  expect_warning(
    x <- profile_lik(normals(1:2), "a", ab, control = profile_control(max_calls = budget)),
    "after all ends were found", class = "proflik_warning_budget"
  )
  expect_identical(ends_of(x), ends_of(whole))
})
