# The reference of a calibrated result, which draws again for another level or a p-value.

# A reference whose `curves` also have each cutoff's standard `error`. `kinds` gives each term's
# method, and `recipe` is all that is needed to make the same draws again.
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
  possible <- is.finite(deviance)
  simulator <- if (reference$kinds[[term]] == "exact") exact_draws else bootstrap_draws
  drawn <- if (any(possible)) simulator(x, value[possible], term, fit)
  p <- ifelse(is.na(deviance), NA_real_, 0)
  replace(p, possible, as.double(Map(simulated_tail, drawn, deviance[possible])))
}
