#' Confidence sets with simulated cutoffs
#'
#' The chi-square cutoff is an approximation, which fails at boundaries and with little data.
#' `profile_calibrate()` inverts the likelihood-ratio test with a cutoff simulated at each value of
#' the quantity.
#'
#' * **Exact**, for `h2` with one pedigree or matrix. The distribution of its deviance depends only
#'   on `h2` and on eigenvalues, so no matrix is factorised for a draw, and traits with the same
#'   records share their cutoffs. `profile_at(x, 0, "h2")` then gives the exact test of no genetic
#'   variance. A pedigree or sparse matrix may have up to 5,000 records; a dense matrix is limited
#'   only by `memory` in [profile_control()].
#' * **Bootstrap**, for everything else: other pedigree quantities, larger models, the
#'   [fitted-models] listed below, [models of observations][observation-models], and functions with
#'   `data` and `simulate`. Data are drawn at the constrained estimate for a value, and refitted
#'   from there and from the optima of `x`. If the first draws show that this misses other optima,
#'   every refit repeats the whole search, which takes much longer. Most draws are made at the ends
#'   of the set.
#'
#' The fits that can be simulated are those of `lm()`, `glm()` without a quasi family, `glm.nb()`,
#' `nls()`, `drm()`, `fitdist()`, `polr()`, `clm()`, `multinom()`, `zeroinfl()`, `survreg()` without
#' interval censoring, and linear mixed models. Others, such as those of `glmer()`, `gls()`,
#' `coxph()` and `rma()`, are refused.
#'
#' [set.seed()] reproduces a run, whatever the number of threads or workers. If a `future` plan is
#' set and future.apply is installed, the refits run on that plan.
#'
#' Later calls of [profile_at()] and `confint(x, level = )` simulate again from the stored seed, and
#' leave your own random numbers alone.
#'
#' # Limits
#' * Refits that fail are left out of the cutoff, and `print()` counts them. If over 1% fail at some
#'   value, a warning says that the cutoff may be biased. If over 90% fail in all, that is an error.
#'   Under ML with a singular `K`, draws without a regular maximum are left out and counted too.
#' * An optimum that matters in only a few percent of the draws may not show in the first ones. The
#'   cutoff is then a little too low.
#' * With discrete data the cutoff jumps. The ends are then resolved to about 3% of their distance
#'   from the estimate, and their Monte Carlo errors are rough.
#'
#' @param x A [lik_profile].
#' @param draws How many draws decide each cutoff. The default is 10,000 for the exact method and
#'   2,000 for the bootstrap.
#' @param simulate For a log-likelihood function with `data`: a function `simulate(p, data)` that
#'   returns new data drawn at the parameters `p`.
#' @param term Which quantities to keep and calibrate. The default is all.
#' @return A [lik_profile]. [tidy()] gains `low.mcse` and `high.mcse`, the Monte Carlo standard
#'   errors of the ends, and [profile_at()] simulates its p-values with the same draws.
#' @references
#' Crainiceanu, C. M. and Ruppert, D. (2004). Likelihood ratio tests in linear mixed models with one
#' variance component. *Journal of the Royal Statistical Society B* 66, 165-185.
#'
#' Chuang, C.-S. and Lai, T. L. (2000). Hybrid resampling methods for confidence intervals.
#' *Statistica Sinica* 10, 1-50.
#' @examples
#' set.seed(1)
#' herd <- simulate_pedigree(80)
#' x <- pedigree_profile(y ~ 1, herd$records, herd$pedigree, quantity = "h2")
#' exact <- profile_calibrate(x, draws = 2000)
#' tidy(exact)
#' profile_at(exact, 0)$p.value
#'
#' waits <- function(p, data) sum(dexp(data, p[["rate"]], log = TRUE))
#' x <- profile_lik(waits, start = c(rate = 1), lower = 0, data = c(0.3, 1.9, 0.7))
#' profile_calibrate(x, draws = 200, simulate = function(p, data) rexp(length(data), p[["rate"]]))
#' @export
profile_calibrate <- function(x, draws = NULL, simulate = NULL, term = NULL) {
  x <- check_finished(upgrade(x))
  if (!is.null(draws)) check_number(draws, "draws", 1, 1e6, whole = TRUE)
  check_simulate(x$model, simulate)
  x$quantities <- x$quantities[unique(match_terms(x, term))]
  x <- verified(x)
  if (is.list(x$at)) x["at"] <- list(x$at[names(x$at) %in% names(x$quantities)])
  if (length(x$at) == 0L) x["at"] <- list(NULL)
  recipe <- new_recipe(x, draws, simulate)
  reference <- simulated_reference(x, x$reference$level, recipe)
  with_monte_carlo_errors(run_profile(x$model, x$quantities, reference, x$at, x$control, x$call))
}

check_simulate <- function(model, simulate) {
  if (inherits(model, c("mixed_model", "regression_model", "predictor_model"))) {
    if (!is.null(simulate)) {
      abort("argument", "This model simulates its own data, so `simulate` must be left out.")
    }
  } else if (inherits(model, "observation_model") && is.null(simulate)) {
    check_drawable(model, " Give a function `simulate(p, data)` that returns new data.")
  } else if (!inherits(model, c("user_model", "observation_model"))) {
    refuse_class_draws(model)
  } else if (is.null(model[["user"]][["data"]]) || !is.function(simulate)) {
    abort(
      "argument", "To calibrate this likelihood, give `profile_lik()` a function ",
      "`object(p, data)` and its `data`, then give `profile_calibrate()` a function ",
      "`simulate(p, data)` that returns new data."
    )
  }
}

# The fits that the models without draws come from.
undrawn_fits <- c(
  cox_model = "`coxph()`", least_squares_model = "`gls()` and `rma()`",
  glmm_model = "`glmer()` and other generalised mixed models", glmmtmb_model = "`glmmTMB()`",
  nonlinear_mixed_model = "nonlinear mixed models", tmb_model = "TMB"
)

refuse_class_draws <- function(model) {
  fits <- c(undrawn_fits[intersect(class(model), names(undrawn_fits))], "this class")[[1L]]
  abort(
    "argument", "Fits of ", fits, " cannot be simulated, so their cutoffs cannot be calibrated. ",
    "`?profile_calibrate` lists the fits that can be."
  )
}

with_monte_carlo_errors <- function(x) {
  x$sets[c("low.mcse", "high.mcse")] <- monte_carlo_errors(verified(x))
  x
}

# How far each end moves when the cutoffs are lowered by their standard errors.
monte_carlo_errors <- function(x) {
  lower <- function(curve) {
    replace(curve, "cutoff", list(pmax(curve$cutoff - curve$error, curve$cutoff / 10)))
  }
  x$reference$curves <- lapply(x$reference$curves, function(term) {
    replace(term, "cutoffs", list(lapply(term$cutoffs, lower)))
  })
  control <- replace(x$control, "points", 0)
  tables <- suppressWarnings(tables_in_chunks(x$model, x$quantities, x$reference, NULL, control))
  moved <- tables$sets
  rows <- split(seq_len(nrow(moved)), paste(moved$fit, moved$term))[paste(x$sets$fit, x$sets$term)]
  lapply(c("low", "high"), function(side) {
    ends <- x$sets[[paste0("conf.", side)]]
    others <- moved[[paste0("conf.", side)]]
    shift <- function(end, rows) c(sort(abs(others[rows] - end)), NA)[[1L]]
    errors <- ifelse(is.na(ends), NA_real_, 0)
    crossing <- x$sets[[paste0(side, ".status")]] == "crossing"
    replace(errors, crossing, as.double(Map(shift, ends[crossing], rows[crossing])))
  })
}
