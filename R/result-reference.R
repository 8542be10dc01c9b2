# The distribution against which deviances are judged, which gives cutoffs and p-values.
#
# "chisq" and "F" have one cutoff, from `level`; "user" has the one given. An F reference has the
# residual `df`, and `n` if the scale was fitted with the rest, which bends the deviance.
# "exact" and "bootstrap" have `curves`: for each term, what `term_cutoffs()` returns.
new_reference <- function(kind, level, cutoff = NULL, ...) {
  check_number(level, "level", 0, 1, open = TRUE)
  if (kind == "user") {
    check_number(cutoff, "cutoff", 0, 1e6, open = TRUE)
  }
  reference <- structure(
    list(kind = kind, level = level, cutoff = cutoff, ...),
    class = c(paste0(kind, "_reference"), "lik_reference")
  )
  if (kind == "chisq") {
    reference$cutoff <- call_rust(rs_chi_square_cutoff, level = level)
  }
  if (kind == "F") {
    quantile <- stats::qf(level, 1, reference$df)
    n <- reference[["n"]]
    reference$cutoff <- if (is.null(n)) quantile else n * log1p(quantile / reference$df)
  }
  if (kind == "user") {
    reference$level <- 1 - p_values(reference, cutoff)
  }
  reference
}

# The reference that suits a model, unless the user gave a cutoff.
default_reference <- function(model, level, cutoff = NULL) {
  scale <- model[["scale"]]
  kind <- if (!is.null(cutoff)) "user" else if (is.null(scale)) "chisq" else "F"
  new_reference(kind, level, cutoff, df = scale[["df"]], n = scale[["n"]])
}

# One calibrated result can mix methods.
calibration_of <- function(term, reference) {
  if (is.null(reference[["kinds"]])) reference$kind else reference$kinds[[term]]
}

# `cutoffs` lists the distinct cutoffs of a term, each `list(cutoff)` or `list(value, cutoff)`, and
# `chosen` says which of them each trait uses.
term_cutoffs <- function(reference, term) {
  curves <- reference[["curves"]][[term]]
  constant <- list(cutoff = reference$cutoff)
  if (is.null(curves)) list(cutoffs = list(constant), chosen = 1L) else curves
}

# `fit` is one trait, or that of each value.
cutoff_at <- function(reference, value, term, fit = 1L) {
  all <- term_cutoffs(reference, term)
  chosen <- rep_len(all$chosen[pmin(fit, length(all$chosen))], length(value))
  cutoffs <- numeric(length(value))
  for (rows in split(seq_along(value), chosen)) {
    curve <- all$cutoffs[[chosen[[rows[[1L]]]]]]
    cutoffs[rows] <- if (length(curve$cutoff) == 1L) {
      curve$cutoff
    } else {
      stats::approx(curve$value, curve$cutoff, value[rows], rule = 2L)$y
    }
  }
  cutoffs
}

# The p-value of each deviance. A simulated reference also uses `x`, `term`, and the `value` and
# `fit` of each.
p_values <- function(reference, deviance, ...) UseMethod("p_values")

#' @export
p_values.lik_reference <- function(reference, deviance, x = NULL, fit = 1L, ...) {
  deviance <- pmax(as.double(deviance), 0)
  df <- reference[["df"]]
  n <- reference[["n"]]
  p <- if (is.null(df)) {
    call_rust(rs_chi_square_tail, deviance = deviance)
  } else {
    stats::pf(if (is.null(n)) deviance else df * expm1(deviance / n), 1, df, lower.tail = FALSE)
  }
  # The boundaries are the model's, and so the same for every trait.
  if (is.null(x)) p else with_boundary_law(p, deviance, x, ..., fit = fit[1L])
}

# The same kind of reference at another level, for the result `x`.
at_level <- function(reference, level, x) UseMethod("at_level")

#' @export
at_level.lik_reference <- function(reference, level, x) default_reference(x$model, level)
