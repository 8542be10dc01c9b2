# Telling the user of the bootstrap's failed refits.

check_refits <- function(knots) {
  failed <- is.na(unlist(knots$drawn))
  if (length(failed) > 0L && mean(failed) > 0.9) {
    problem <- first_problem(knots)
    if (!is.null(problem) && !inherits(problem, "proflik_error")) stop(problem)
    abort("calibration", refit_summary(knots), " Check that the simulated data suit the model.")
  }
}

report_refits <- function(knots) {
  note <- refit_summary(knots)
  rates <- vapply(knots$drawn, function(drawn) sum(is.na(drawn)) / max(length(drawn), 1), 0)
  if (any(rates > 0.01)) {
    worst <- which.max(rates)
    warn(
      "refits", note, " The share was ", round(100 * rates[[worst]], 1), "% at ",
      listing(knots$term[[worst]]), " = ", signif(knots$value[[worst]], 4L),
      ". The cutoffs come from the other refits, and may be biased."
    )
  }
  note
}

refit_summary <- function(knots) {
  failed <- is.na(unlist(knots$drawn))
  problem <- first_problem(knots)
  paste0(
    sum(failed), " of ", length(failed), " bootstrap refits failed.",
    if (any(knots$unconverged > 0L)) {
      paste0(
        " In ", sum(knots$unconverged), " others the likelihood was still rising, as it does ",
        "toward a maximum at infinity, and the deviance reached was used."
      )
    },
    if (!is.null(problem)) paste0(" One said: ", listing(conditionMessage(problem)), ".")
  )
}

first_problem <- function(knots) Find(Negate(is.null), knots$problem)
