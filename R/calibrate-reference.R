# The reference of a calibrated result, which draws again for another level or a p-value.

# All that is needed to make the same draws again. The user's `simulate` is copied like their other
# functions, and `stored` has the log-likelihood of one data set that it drew.
new_recipe <- function(x, draws, simulate) {
  recipe <- list(draws = draws, seed = sample.int(.Machine$integer.max, 1L), generator = RNGkind())
  if (is.null(simulate)) {
    return(recipe)
  }
  recipe$user <- list(simulate = simulate)
  recipe$stored <- or_unknown(trial_draw(recipe, x))
  recipe
}

trial_draw <- function(recipe, x) {
  point <- drop_row(x$stored$points[1L, , drop = FALSE])
  data <- with_generator(recipe$generator, {
    set.seed(recipe$seed)
    recipe$user$simulate(point, x$model$user$data)
  })
  as.double(likelihood_of(with_data(x$model, data))$loglik(point))
}

verified_simulate <- function(recipe, x) {
  # Another process does not see the workspace.
  if (plan_workers() > 0) recipe <- copy_user_part(recipe)
  if (!is.null(recipe[["originals"]]) && isTRUE(is.finite(recipe[["stored"]]))) {
    recipe <- copy_or_original(recipe, with_originals, function(recipe) {
      what <- "`simulate`, judged by the log-likelihood of its data,"
      check_loglik_kept(trial_draw(recipe, x), recipe$stored, what)
    })
  }
  recipe[["user"]]$simulate
}

# A reference whose `curves` also have each cutoff's standard `error`. `kinds` gives each term's
# method.
simulated_reference <- function(x, level, recipe) {
  plain <- default_reference(x$model, level)
  exact <- vapply(x$quantities, has_exact_law, NA, x$model, x$control)
  kinds <- ifelse(exact, "exact", "bootstrap")
  sizes <- vapply(unique(kinds), draw_count, 0, recipe)
  if (min(sizes) < least_draws(level)) {
    abort(
      "argument", "A set at level ", level, " needs `draws` of at least ", least_draws(level), "."
    )
  }
  parts <- list(
    exact = if (any(exact)) exact_cutoffs(x, names(which(exact)), plain, recipe),
    bootstrap = if (!all(exact)) bootstrap_cutoffs(x, names(which(!exact)), plain, recipe)
  )
  reference <- new_reference(
    if (all(exact)) "exact" else "bootstrap", level, plain$cutoff,
    df = plain[["df"]], n = plain[["n"]], kinds = kinds, recipe = recipe, draws = min(sizes),
    curves = c(parts$exact$curves, parts$bootstrap$curves), laws = parts$exact$laws,
    failed = sum(parts$exact$failed, parts$bootstrap$failed),
    notes = c(parts$exact$notes, parts$bootstrap$notes)
  )
  class(reference) <- append(class(reference), "simulated_reference", 1L)
  reference
}

#' @export
at_level.simulated_reference <- function(reference, level, x) {
  simulated_reference(x, level, reference$recipe)
}

#' @export
p_values.simulated_reference <- function(reference, deviance, x, value, term, fit, ...) {
  possible <- which(is.finite(deviance))
  simulator <- if (reference$kinds[[term]] == "exact") exact_draws else bootstrap_draws
  p <- ifelse(is.na(deviance), NA_real_, 0)
  for (rows in split(possible, fit[possible])) {
    drawn <- simulator(x, value[rows], term, fit[[rows[[1L]]]])
    p[rows] <- as.double(Map(simulated_tail, drawn, deviance[rows]))
  }
  p
}
