# Scripts that define `loglik`, for the mean `m` of the data `y`, in the many ways that users do.
# Each runs at the top level of a new process, in a loop over two data sets.

# A copy of each of these holds all that it needs.
copied <- alist(
  plain = loglik <- function(p) -sum((y - p[["m"]])^2) / 2,
  assigns_globally = {
    centre <- 0
    loglik <- function(p) {
      assign("centre", p[["m"]], globalenv())
      -sum((y - centre)^2) / 2
    }
  },
  unpacks_globally = {
    squares <- function() sum((y - m)^2)
    loglik <- function(p) {
      list2env(as.list(p), .GlobalEnv)
      -squares() / 2
    }
  },
  shares_across_frames = {
    centre <- 0
    move <- function(to) centre <<- to
    loglik <- local(function(p) {
      move(p[["m"]])
      -sum((y - centre)^2) / 2
    })
  },
  gets_by_text = loglik <- function(p) -sum((get("y") - p[["m"]])^2) / 2,
  gets_by_variable = {
    name <- "y"
    loglik <- function(p) -sum((get(name, envir = globalenv()) - p[["m"]])^2) / 2
  },
  reads_the_workspace = loglik <- function(p) -sum((.GlobalEnv$y - p[["m"]])^2) / 2,
  calls_by_text = {
    squares <- function(m) sum((y - m)^2)
    loglik <- function(p) -do.call("squares", list(p[["m"]])) / 2
  },
  applies_by_text = {
    squares <- function(m) sum((y - m)^2)
    loglik <- function(p) -sapply(p, "squares") / 2
  },
  evaluates = {
    errors <- quote(y - m)
    loglik <- function(p) -sum(eval(errors, as.list(p))^2) / 2
  },
  parses = {
    errors <- "y - m"
    loglik <- function(p) -sum(eval(parse(text = errors), as.list(p))^2) / 2
  },
  may_assign = loglik <- function(p) {
    if (p[["m"]] > 1e300) y <- 0
    -sum((y - p[["m"]])^2) / 2
  },
  listed = {
    parts <- list(inner = list(squares = function(m) sum((y - m)^2)))
    loglik <- function(p) -parts$inner$squares(p[["m"]]) / 2
  },
  in_formula = {
    response <- y ~ 1
    loglik <- function(p) -sum((model.frame(response)[[1L]] - p[["m"]])^2) / 2
  },
  in_attribute = {
    marked <- structure(1, squares = function(m) sum((y - m)^2))
    loglik <- function(p) -attr(marked, "squares")(p[["m"]]) / 2
  },
  in_s4_slot = {
    slotted <- methods::setClass("slotted", list(squares = "function"))
    held <- slotted(squares = function(m) sum((y - m)^2))
    loglik <- function(p) -held@squares(p[["m"]]) / 2
  },
  in_environment = {
    if (!exists("state")) state <- new.env()
    state$self <- state
    state$y <- y
    loglik <- function(p) -sum((state$self$y - p[["m"]])^2) / 2
  },
  in_data_table = {
    if (!exists("table_of_y")) table_of_y <- data.table::data.table(y = numeric(5))
    data.table::set(table_of_y, 1:5, "y", y)
    loglik <- function(p) -sum((table_of_y$y - p[["m"]])^2) / 2
  },
  in_r6_object = {
    if (!exists("object")) {
      methods <- list(y = NULL, squares = function(m) sum((self$y - m)^2))
      object <- R6::R6Class(public = methods, lock_objects = FALSE)$new()
    }
    object$y <- y
    loglik <- function(p) -object$squares(p[["m"]]) / 2
  },
  active = {
    makeActiveBinding("current", function() y, environment())
    loglik <- function(p) -sum((current - p[["m"]])^2) / 2
  },
  forwards_dots = {
    wrap <- function(...) function(p) (function(p, f, by) f(p) / by)(p, ...)
    loglik <- wrap(function(p) sum((y - p[["m"]])^2), by = -2)
  },
  vectorised = {
    square <- Vectorize(function(i, m) (y[[i]] - m)^2)
    loglik <- function(p) -sum(square(1:5, p[["m"]])) / 2
  },
  s3_method = {
    misfit <- function(x) UseMethod("misfit")
    misfit.centre <- function(x) sum((y - unclass(x))^2) # nolint: object_name_linter.
    loglik <- function(p) -misfit(structure(p[["m"]], class = "centre")) / 2
  },
  s3_operator = {
    Ops.centre <- function(e1, e2) sum((y - unclass(e1))^2) / e2
    loglik <- function(p) structure(p[["m"]], class = "centre") / -2
  },
  s4_of_a_package = {
    library(Matrix)
    loglik <- function(p) -2.5 * mean(Matrix(y - p[["m"]])^2) - det(Diagonal(5))
  },
  attached = {
    attach(list(scores = y), warn.conflicts = FALSE)
    loglik <- function(p) -sum((scores - p[["m"]])^2) / 2
  },
  masked_later = {
    if (y[[1L]] == 11) dnorm <- function(x, ...) stats::dnorm(x, ...) + 1
    loglik <- function(p) sum(dnorm(y, p[["m"]], log = TRUE))
  }
)

# These need the workspace as it was.
not_copied <- alist(
  assigns_by_position = loglik <- function(p) {
    assign("centre", p[["m"]], pos = 1)
    -sum((y - centre)^2) / 2
  },
  computes_a_name = loglik <- function(p) -sum((get(tolower("Y")) - p[["m"]])^2) / 2,
  reads_an_option = {
    options(y = y)
    loglik <- function(p) -sum((getOption("y") - p[["m"]])^2) / 2
  },
  defines_s4_method = {
    methods::setGeneric("squares_of", function(m) standardGeneric("squares_of"))
    methods::setMethod("squares_of", "numeric", function(m) sum((y - m)^2))
    loglik <- function(p) -squares_of(p[["m"]]) / 2
  },
  reference_class = {
    holder <- methods::setRefClass("holder", list(values = "numeric"))
    if (!exists("box") || is.function(box)) box <- holder$new()
    box$values <- y
    loglik <- function(p) -sum((box$values - p[["m"]])^2) / 2
  }
)

narrower <- function(x) {
  tryCatch(c(stats::confint(x, level = 0.8)), proflik_error_stale_fit = function(error) "refused")
}
environment(narrower) <- baseenv()

run_scripts <- function(scripts, narrower, path) {
  library(proflik)
  loop <- function(script) {
    rm(list = ls(globalenv()), envir = globalenv())
    lapply(list(1:5, 11:15), function(y) {
      assign("y", as.double(y), globalenv())
      eval(script, globalenv())
      profile_lik(globalenv()$loglik, start = c(m = 0))
    })
  }
  saved <- list()
  found <- lapply(scripts, function(script) {
    results <- loop(script)
    saved[[length(saved) + 1L]] <<- results[[1L]]
    lapply(results, narrower)
  })
  saveRDS(stats::setNames(saved, names(scripts)), path)
  found
}

test_that("a result answers for its own data, or refuses", {
  skip_if_not_installed("callr")
  path <- withr::local_tempfile()
  found <- callr::r(run_scripts, list(c(copied, not_copied), narrower, path))
  reopened <- callr::r(function(path, narrower) {
    library(proflik)
    lapply(readRDS(path), narrower)
  }, list(path, narrower))
  right <- 3 + c(-1, 1) * qnorm(0.9) / sqrt(5)
  for (name in names(found)) {
    expect_equal(found[[name]][[2L]], right + 10, tolerance = 1e-6, label = name)
    first <- if (name %in% names(copied)) right else "refused"
    expect_equal(found[[name]][[1L]], first, tolerance = 1e-6, label = name)
    expect_equal(reopened[[name]], first, tolerance = 1e-6, label = name)
  }
})

from_option <- function(p, data) -sum((data - getOption("shift") - p[[1L]])^2) / 2

test_that("every way to a new fit is refused, with the cause, and the tables stand", {
  withr::local_options(shift = 0)
  draw <- function(p, data) rnorm(2L, p[[1L]])
  x <- profile_lik(from_option, start = c(m = 0), data = 1:2, control = ends_only)
  options(shift = 1)
  attempts <- alist(
    confint(x, level = 0.8), tidy(x, conf.level = 0.8), profile_at(x, 1), loglik_at(x, 1),
    profile_compare(x), profile_calibrate(x, 20, draw), autoplot(x)
  )
  for (attempt in attempts) {
    expect_refusal(eval(attempt), "stale_fit", "log-likelihood now gives -1.25 where it gave -0.25")
  }
  expect_close(confint(x), 1.5 + c(-z, z) / sqrt(2))
  options(shift = "none")
  expect_refusal(profile_at(x, 1), "stale_fit", "no longer run: non-numeric")
  options(shift = 0)
  expect_close(profile_at(x, 0.5)$deviance, 2)
})

test_that("a change that leaves the maximum as it was is found", {
  for (control in list(ends_only, profile_control())) {
    withr::local_options(spread = 1)
    x <- profile_lik(function(p) -p^2 / getOption("spread"), start = c(m = 0), control = control)
    options(spread = 2)
    expect_refusal(confint(x, level = 0.8), "stale_fit", "log-likelihood")
  }
})

test_that("quantities, gradients and simulators are checked too", {
  withr::local_options(dose = 1, slope = 1, spread = 1)
  quantities <- list("a", ~ getOption("dose") * (a - 1), band = ~ a * c(1, getOption("dose")))
  x <- profile_lik(normals(1:2), quantities, ab)
  slopes <- function(p) (1:2 - p) * getOption("slope")
  sloped <- profile_lik(normals(1:2), "a", ab, gradient = slopes)
  drawn <- calibrated(normal_mean(), 40, function(p, data) rnorm(5, p[[1L]], getOption("spread")))
  options(dose = 2, slope = 2, spread = 2)
  expect_refusal(confint(x, 2, 0.8), "stale_fit", "quantity .*dose")
  expect_refusal(confint(x, "band", 0.8), "stale_fit", "quantity \"band.2.\"")
  expect_close(confint(x, "a", 0.5), 1 + qnorm(c(0.25, 0.75)))
  expect_refusal(profile_at(sloped, 1), "stale_fit", "gradient")
  expect_refusal(confint(drawn, level = 0.8), "stale_fit", "`simulate`")
})

test_that("an environment is copied, whether the function names it or takes it as `data`", {
  state <- list2env(list(centre = 1))
  named <- profile_lik(function(p) -(p[[1]] - state$centre)^2, ~a, c(a = 0))
  given <- profile_lik(function(p, data) -(p[[1]] - data$centre)^2, ~a, c(a = 0), data = state)
  state$centre <- 5
  for (x in list(named, given)) expect_close(profile_at(x, 4)$deviance, 18)
})

test_that("what is nested too deeply to copy does not cost the result", {
  chain <- NULL
  for (link in 1:5000) chain <- list2env(list(value = 1, rest = chain))
  x <- profile_lik(function(p) -(p[[1]] - chain$value)^2 / 2, start = c(a = 0))
  expect_close(profile_at(x, 3)$deviance, 4)
})

test_that("workers get what a quantity needs, and check what they cannot be given", {
  skip_on_cran()
  skip_if_not_installed("future.apply")
  skip_if_not_installed("callr")
  found <- callr::r(function() {
    evalq(envir = globalenv(), {
      library(proflik)
      future::plan("multisession", workers = 2L)
      options(shift = 1)
      dose <- 3
      loglik <- function(p, data) -sum((data - getOption("shift", 0) - p[[1L]])^2) / 2
      x <- profile_lik(loglik, start = c(m = 0), data = 1:2)
      traits <- cbind(a = sin(1:20), b = cos(1:20))
      relation <- (outer(1:20 %% 4, 1:20 %% 4, "==") + diag(20)) / 2
      tripled <- list("residual", ~ dose * residual)
      found <- list(
        refusal = tryCatch(profile_calibrate(x, 20, function(p, data) rnorm(2L)), error = class),
        sets = confint(pedigree_profile(traits, K = relation, quantity = tripled))
      )
      future::plan("sequential")
      found
    })
  })
  expect_identical(found$refusal[[1L]], "proflik_error_stale_fit")
  expect_close(found$sets[c(2, 4), ], 3 * found$sets[c(1, 3), ])
})
