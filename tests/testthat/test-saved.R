# Each file in fixtures/ is a list of results saved by a release, with what each gave then. They
# are never rewritten.

# Uses a saved list as a user would, and returns what it gives now.
use_saved <- function(path) {
  library(proflik)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  lapply(readRDS(path), function(saved) {
    x <- saved$result
    print(autoplot(x))
    list(
      printed = utils::capture.output(print(summary(x))), tidy = tidy(x),
      at = profile_at(x, saved$at$value, saved$at$term[[1L]])
    )
  })
}

expect_opens <- function(path, tolerances = NULL) {
  saved <- readRDS(path)
  now <- callr::r(use_saved, list(path))
  for (name in names(saved)) {
    term <- saved[[name]]$at$term[[1L]]
    testthat::expect_match(now[[name]]$printed, term, fixed = TRUE, all = FALSE)
    testthat::expect_equal(now[[name]]$tidy[names(saved[[name]]$tidy)], saved[[name]]$tidy)
    tolerance <- c(tolerances[[name]], 1e-5)[[1L]]
    testthat::expect_equal(
      now[[name]]$at$deviance, saved[[name]]$at$deviance, tolerance = tolerance
    )
  }
}

test_that("results of format 1 open in a new process", {
  skip_if_not_installed("callr")
  path <- normalizePath(test_path("fixtures", "format-1.rds"))
  expect_true(all(vapply(readRDS(path), function(saved) saved$result$format, 0L) == 1L))
  expect_opens(path)
})

test_that("a glm of format 1 keeps its family's deviance where the exact one differs", {
  skip_if_not_installed("callr")
  # Quasi fits of separated data, and of zeros under the variance mu^2.
  expect_opens(normalizePath(test_path("fixtures", "quasi-format-1.rds")))
})

test_that("fits by quadrature and nlme() fits of format 6 keep their likelihoods", {
  skip_if_not_installed("callr")
  path <- normalizePath(test_path("fixtures", "quadrature-format-6.rds"))
  # That variance followed the fitted values in another way than it now does.
  expect_opens(path, c(glmer = 1e-5, nlme = 1e-5, spreading = 1e-3))
})

# What a result gives, by every way that makes new fits. This runs in a new process.
# `refitted` has what the new results of some cases are already known to give.
exercise <- function(path, group, cases, refitted) {
  library(proflik)
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  definitions <- new.env(parent = globalenv())
  sys.source(cases, definitions)
  definitions$prepare_group(group)
  refit <- function(x, saved, name) {
    simulate <- if (startsWith(name, "data")) definitions$draw_waits
    term <- saved$at$term[[1L]]
    set.seed(1)
    list(
      glance = glance(x)[1:4], checks = names(profile_checks(x)), top = loglik_at(x, coef(x)),
      compared = profile_compare(x, term, saved$trait),
      calibrated = tryCatch(
        confint(suppressWarnings(profile_calibrate(x, 20, simulate, term))),
        proflik_error = conditionMessage
      )
    )
  }
  use <- function(saved, name) {
    x <- saved$result
    c(refit(x, saved, name), list(
      printed = utils::capture.output(print(summary(x))), tidy = tidy(x), plot = class(plot(x)),
      at = profile_at(x, saved$at$value, saved$at$term[[1L]], saved$trait),
      narrower = confint(x, level = 0.8)
    ))
  }
  all <- readRDS(path)
  used <- Map(use, all, names(all))
  # Only now does the workspace get what the saved results were made from.
  sys.source(cases, globalenv())
  fresh <- lapply(definitions$saved_cases[[group]][names(all)], eval, globalenv())
  # An older latent result keeps its tables, but its new fits take today's approximation.
  is_superseded <- vapply(all, function(saved) {
    saved$result$format < 4L && !is.null(saved$result[["approximation"]])
  }, NA)
  renewed <- Map(function(x, saved, is_superseded) {
    if (is_superseded) {
      at <- profile_at(x, saved$at$value, saved$at$term[[1L]])
      list(at = at, narrower = confint(x, level = 0.8))
    }
  }, fresh, all, is_superseded)
  unknown <- setdiff(names(all), names(refitted))
  refitted[unknown] <- Map(refit, fresh[unknown], all[unknown], unknown)
  Map(list, saved = used, fresh = refitted[names(all)], renewed = renewed)
}

cannot_simulate <- c(
  "parameter", "formula", "own_function", "primitive", "band", "quasi", "mle", "given",
  "negative_binomial", "paired", "glmer", "gls", "cox", "case_control", "intervals", "nlme",
  "spreading"
)

# A result keeps its standard errors, which format 1 took from a glm's expected information, and
# from the observed information of an nls fit.
other_information <- c("gamma", "gaussian", "negative_binomial", "nls", "plinear")

# That stored end misses its cutoff by more than the tolerance, so the root beside it stands in.
with_solved_lower_end <- function(saved) {
  excess <- function(value) profile_at(saved$result, value)$deviance - qchisq(0.8, 1)
  root <- uniroot(excess, saved$narrower[[1L]] * (1 + c(-1e-4, 1e-4)), tol = 1e-10)$root
  replace(saved$narrower, 1L, root)
}

expect_as_saved <- function(now, saved, name) {
  same <- function(actual, expected, tolerance = 1e-5) {
    testthat::expect_equal(actual, expected, tolerance = tolerance, label = name)
  }
  testthat::expect_match(now$saved$printed, saved$at$term[[1L]], fixed = TRUE, all = FALSE)
  same(now$saved$tidy[names(saved$tidy)], saved$tidy, 1e-12)
  saved[names(now$renewed)] <- now$renewed
  same(now$saved$at$deviance, saved$at$deviance, 1e-4)
  # Where a bootstrap draws is not part of the format, so its ends agree only as 40 draws can.
  narrower <- if (name == "restricted") with_solved_lower_end(saved) else saved$narrower
  same(now$saved$narrower, narrower, if (grepl("bootstrap", name)) 0.1 else 1e-5)
  testthat::expect_true("ggplot" %in% now$saved$plot)
  for (part in c("checks", "top")) same(now$saved[[part]], now$fresh[[part]])
  same(now$saved$calibrated, now$fresh$calibrated, 0.02)
  same(is.character(now$saved$calibrated), name %in% cannot_simulate)
  if (!is.null(now$renewed)) {
    return(same(now$saved$glance$logLik, saved$result$fits$loglik, 1e-12))
  }
  same(now$saved$glance, now$fresh$glance)
  shortcuts <- now$saved$compared$method != "profile"
  if (name %in% other_information) {
    delta <- now$saved$compared$method == "delta"
    found <- now$saved$compared[delta, ]
    terms <- saved$result$terms[match(found$term, saved$result$terms$term), ]
    same(cbind(found$conf.low, found$conf.high), delta_intervals(terms, saved$result$reference))
    shortcuts <- shortcuts & !delta
  }
  same(now$saved$compared[shortcuts, ], now$fresh$compared[shortcuts, ], 1e-3)
}

# All formats of a group are compared with the same new results.
refitted <- new.env()

for (file in list.files(test_path("fixtures"), "^format-[0-9]+-")) {
  test_that(paste("each result in", file, "works in a new process as a new one does"), {
    skip_on_cran()
    skip_if_not_installed("callr")
    group <- gsub(".*-|[.]rds", "", file)
    if (group %in% c("mass", "tmb")) group <- toupper(group)
    if (!group %in% c("latent", "families", "terms", "structures", "compiled")) {
      skip_if_not_installed(sub("quadrature", "lme4", group))
    }
    if (group == "TMB") skip_if_not(file.exists(tmb_example()), "TMB's example is not compiled")
    paths <- normalizePath(test_path("fixtures", c(file, "cases.R")))
    saved <- readRDS(paths[[1L]])
    now <- callr::r(exercise, list(paths[[1L]], group, paths[[2L]], as.list(refitted[[group]])))
    refitted[[group]] <- lapply(now, `[[`, "fresh")
    for (name in names(saved)) expect_as_saved(now[[name]], saved[[name]], name)
  })
}

# Whether saving `x` would save code of this package.
holds_our_code <- function(x) {
  found <- FALSE
  serialize(x, NULL, refhook = function(env) {
    found <<- found || is.environment(env) && identical(parent.env(env), asNamespace("proflik"))
    NULL
  })
  found
}

test_that("no result holds a function of this package", {
  definitions <- new.env(parent = globalenv())
  sys.source(test_path("fixtures", "cases.R"), definitions)
  for (case in definitions$saved_cases$base) expect_false(holds_our_code(eval(case, definitions)))
  expect_true(holds_our_code(readRDS(test_path("fixtures", "format-1-base.rds"))$lm$result))
})

test_that("the private functions that format 1 calls are gone", {
  called <- c(
    "reported_parameters", "quantity_value", "covariances", "normal_loglik", "linear_likelihood",
    "glm_likelihood", "nls_likelihood", "draw_response", "known_dispersion", "refit_dispersion"
  )
  expect_identical(intersect(called, names(asNamespace("proflik"))), character())
})

test_that("a result of a later format is refused by name", {
  x <- profile_lik(lm(dist ~ speed, cars))
  x$format <- 99L
  for (method in c(print, summary, tidy, glance, confint, coef, autoplot, profile_checks, update)) {
    expect_error(method(x), "format 99", class = "proflik_error_format")
  }
})

test_that("a result takes what its function needs from the workspace along with it", {
  skip_if_not_installed("callr")
  path <- withr::local_tempfile(fileext = ".rds")
  callr::r(function(path) {
    evalq(envir = globalenv(), {
      counts <- c(12, 5)
      dose <- 3
      poisson <- function(rates) sum(dpois(counts, rates, log = TRUE))
      loglik <- function(p) poisson(p)
      x <- proflik::profile_lik(loglik, ~ dose * a / b, c(a = 1, b = 1), lower = 0)
    })
    x <- globalenv()$x
    saved <- list(result = x, tidy = proflik::tidy(x), at = proflik::profile_at(x, c(3, 20)))
    saveRDS(list(workspace = saved), path)
  }, list(path))
  expect_opens(path)
})
