#' What the data determine, where the parameters are confounded
#'
#' Where the likelihood is flat along a ridge, the parameters on it have no estimates of their own,
#' but some products and ratios of them do. After an oral dose these are `CL/F` and `V/F`.
#' `profile_identifiable()` follows the ridge, finds the combinations that stay constant along it,
#' and profiles each. It reports those whose own profile is not flat.
#'
#' Every parameter of the model is examined, whichever quantities `x` holds. Sums and differences
#' are sought among the flat parameters that are in no product, as for parameters on a log scale.
#' Other forms, such as `a + b * c`, are not sought.
#'
#' Parameters that are only weakly determined are not flat, and give no combination;
#' [profile_region()] shows how they trade off. A weight or a power that is not a short decimal is
#' rounded to 1e-4. On a ridge without an end, such a combination may then drift and be left out.
#'
#' Any product of the combinations is determined too, such as `CL/V`. Among the equivalent lists,
#' the one given divides by a parameter called `F`, or else by a fraction, or else by the last one.
#'
#' @param x A result of [profile_lik()].
#' @return A data frame with a row for each piece of each combination's confidence set, at the level
#'   of `x` and with a cutoff that is not simulated. It has no rows if there is no combination.
#' * `combination`: text such as `"CL/F"`, which [profile_lik()] takes as a quantity.
#' * `parameters`: those in the combination, joined by commas.
#' * `estimate`, `conf.low`, `conf.high`, `low.status`, `high.status`: as in [tidy.lik_profile()].
#' @references Raue, A. and others (2009). Structural and practical identifiability analysis of
#'   partially observed dynamical models by exploiting the profile likelihood. *Bioinformatics* 25,
#'   1923-1929.
#' @examples
#' subject <- Indometh[Indometh$Subject == 1 & Indometh$time >= 2, ]
#' x <- profile_lik(
#'   conc ~ dlnorm(log(25 * F / V) - CL / V * time, sdlog), "CL",
#'   start = c(CL = 10, V = 50, F = 0.5, sdlog = 0.2), lower = 0.01, upper = c(F = 1),
#'   data = subject
#' )
#' x
#' profile_identifiable(x)
#' @export
profile_identifiable <- function(x) {
  x <- check_finished(upgrade(x))
  if (!inherits(x$model, "function_model")) {
    abort("argument", "`x` cannot come from a pedigree model, nor from a linear mixed fit.")
  }
  x <- verified(x, character())
  warn_once({
    ridge <- ridge_points(x)
    combinations <- if (NCOL(ridge) > 1L) constant_combinations(ridge, maximum_of(x), x$model)
    confirmed_sets(x, combinations)
  })
}

# The sets at this cutoff are little more than the flat tops, and are found in few steps.
ridge_cutoff <- 0.05

# Each parameter is held at these multiples of its estimate: near enough for the fits to be easy,
# and far enough to show that a ridge is curved. It goes at most these shares of the way to the
# ends of its set, which lie a little beyond the ridge.
ridge_factors <- c(1 / 2, 1 / 1.2, 1.2, 2)
ridge_shares <- c(0.7, 0.2, 0.2, 0.7)

# A point is on a ridge if it has less than this share of the deviance that a parabola would give
# it. That leaves room for the ripples of an ODE solver at its usual tolerance.
ridge_depth <- 0.4

# A smaller deviance is within the accuracy of a fit.
least_deviance <- 1e-5

# A matrix of points that fit as well as the maximum, with a column for each flat parameter. The
# fits are local, since another optimum, such as a flip-flop, has a ridge of its own.
ridge_points <- function(x) {
  model <- x$model
  top <- maximum_of(x)
  local_tables <- function(parameters, at = NULL) {
    quantities <- as_quantities(parameters, model$parameters, model = model)
    control <- replace(x$control, c("starts", "points", "trace"), list(1L, 0L, FALSE))
    reference <- default_reference(model, x$reference$level, ridge_cutoff)
    profile_tables(model, quantities, reference, at, control, start = points_by_fit(x$fits, 1L))
  }
  free <- model$parameters[model$lower < model$upper]
  if (length(free) < 2L) {
    return(NULL)
  }
  sets <- local_tables(free)$sets
  at <- lapply(stats::setNames(nm = free), function(name) {
    values_along_ridge(top[[name]], sets[sets$term == name, ])
  })
  curve <- local_tables(free, at)$curve
  curve <- curve[curve$value != top[curve$term], ]
  shares <- ridge_shares[as.integer(Map(match, curve$value, at[curve$term]))]
  deviance <- abs(2 * (x$fits$loglik - curve$loglik))
  low <- which(deviance < ridge_depth * ridge_cutoff * shares^2)
  # Noise lifts most points alike, but the end of a short ridge lifts only a few.
  low <- low[deviance[low] < max(least_deviance, 10 * stats::median(deviance[low]))]
  curve$parameters[low, unique(curve$term[low]), drop = FALSE]
}

values_along_ridge <- function(value, sets) {
  ends <- range(value, sets$low.reached, sets$high.reached, na.rm = TRUE)
  changes <- (ridge_factors - 1) * if (ends[[1L]] < 0 || value == 0) max(abs(value), 1) else value
  room <- abs(ends - value)[1L + (changes > 0)]
  value + sign(changes) * pmin(abs(changes), ridge_shares * room)
}

confirmed_sets <- function(x, combinations) {
  text <- vapply(combinations, deparse1, "", backtick = TRUE)
  sets <- data.frame(
    term = character(), estimate = numeric(), conf.low = numeric(), conf.high = numeric(),
    low.status = character(), high.status = character()
  )
  if (length(combinations) > 0L) {
    quantities <- as_quantities(text, x$model$parameters, model = x$model)
    tables <- further_tables(x, quantities, plain_reference(x))
    terms <- tables$terms[match(tables$sets$term, tables$terms$term), ]
    sets <- cbind(tables$sets, estimate = terms$estimate)[!nzchar(terms$flat), names(sets)]
    warn_unresolved(sets)
  }
  parameters <- vapply(combinations, function(code) paste(all.vars(code), collapse = ","), "")
  named <- list(combination = sets$term, parameters = parameters[match(sets$term, text)])
  list2DF(c(named, sets[-1L]))
}
