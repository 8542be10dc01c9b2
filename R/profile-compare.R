#' Compare the profile with other intervals
#'
#' Sets three common shortcuts beside the profile, at the same cutoff.
#'
#' * `"delta"`: the estimate plus or minus a multiple of its standard error. It is symmetric,
#'   ignores bounds, and is `NA` on a plateau. For a parameter it is the Wald interval.
#' * `"slice"`: one parameter moves at a time, with the others held at their estimates, and the
#'   interval is the range that the quantity covers. It is too short when parameters are correlated.
#' * `"endpoints"`: the range of the quantity when the ends of separate intervals for the parameters
#'   are combined. This mistake has no stated coverage, and is usually far too long.
#'
#' @param x A [lik_profile].
#' @param term Which quantities. The default is all.
#' @param trait With several traits, which of them. The default is all.
#' @return A data frame of `term`, `method`, `conf.low` and `conf.high`. The profile has a row for
#'   each piece.
#' @references Meeker, W. Q. and Escobar, L. A. (1995). Teaching about approximate confidence
#'   regions based on maximum likelihood estimation. *The American Statistician* 49, 48-53.
#' @examples
#' fit <- nls(rate ~ SSmicmen(conc, Vm, K), Puromycin, subset = state == "treated")
#' profile_compare(profile_lik(fit, ~ Vm / K))
#' @export
profile_compare <- function(x, term = NULL, trait = NULL) {
  x <- check_finished(upgrade(x))
  terms <- unique(match_terms(x, term))
  fits <- unique(match_fits(x, trait))
  x <- verified(x, terms)
  found <- x$terms[x$terms$fit %in% fits & x$terms$term %in% terms, ]
  found <- found[order(match(found$fit, fits), match(found$term, terms)), ]
  reference <- plain_reference(x)
  others <- c(list(delta = delta_intervals(found, reference)), shortcuts(x, found, reference))
  row <- match(set_keys(x$sets), set_keys(found))
  pieces <- which(!is.na(row))
  ends <- do.call(rbind, c(list(cbind(x$sets$conf.low, x$sets$conf.high)[pieces, ]), others))
  method <- c(rep("profile", length(pieces)), rep(names(others), each = nrow(found)))
  row <- c(row[pieces], rep(seq_len(nrow(found)), length(others)))
  table <- list(
    fit = found$fit[row], term = found$term[row], method = method,
    conf.low = unname(ends[, 1L]), conf.high = unname(ends[, 2L])
  )
  name_traits(lapply(table, `[`, order(row)), x)
}

# The `slice` and `endpoints` intervals, each as a matrix with a row for each of `found`.
shortcuts <- function(x, found, reference) {
  model <- x$model
  fits <- unique(found$fit)
  source <- open_model(model, x$control)
  control <- utils::modifyList(x$control, list(starts = 1L, points = 0L))
  sets <- function(quantities, ...) {
    profile_tables(
      model, quantities, reference, NULL, control, fits,
      start = points_by_fit(x$fits, fits), source = source, ...
    )$sets
  }
  maxima <- x$fits$parameters[match(fits, x$fits$fit), , drop = FALSE]
  fit_rows <- match(found$fit, fits)
  tops <- lapply(fit_rows, function(row) stats::setNames(maxima[row, ], model$parameters))
  functions <- Map(value_function, x$quantities[found$term], list(model), found$fit)
  used <- Map(parameters_used, functions, tops, list(model))
  moving <- sort(unique(unlist(used)))
  quantities <- x$quantities[unique(found$term)]
  slices <- do.call(rbind, lapply(moving, function(index) sets(quantities, only = index)))
  names <- model$parameters
  separate <- if (length(moving) > 0L) sets(as_quantities(names[moving], names))
  each <- list(fit = rep(fits, length(names)), term = rep(names, each = length(fits)))
  ends <- hulls(separate, each, c(maxima))
  combined <- function(value_at, top, used, row) {
    combine_ends(value_at, top, used, ends[row + (used - 1L) * length(fits), , drop = FALSE])
  }
  list(
    slice = hulls(slices, found, found$estimate),
    endpoints = t(mapply(combined, functions, tops, used, fit_rows))
  )
}

# For each `fit` and `term` that is `wanted`, the range of its estimate and its pieces.
hulls <- function(sets, wanted, estimates) {
  key <- factor(set_keys(sets), set_keys(wanted))
  t(mapply(range, estimates, split(as.double(c(sets$conf.low, sets$conf.high)), rep(key, 2L))))
}

delta_intervals <- function(found, reference) {
  n <- reference[["n"]]
  # A fitted scale bends the deviance; straightened, a linear model gives Student's interval.
  cutoff <- if (is.null(n)) reference$cutoff else n * expm1(reference$cutoff / n)
  found$estimate + outer(ifelse(nzchar(found$flat), NA, sqrt(cutoff) * found$se), c(-1, 1))
}

# The positions of the free parameters on which a quantity depends. It is tried off the maximum,
# where a zero may hide a dependence.
parameters_used <- function(value_at, top, model) {
  near <- point_beside(top, model, 1e-3)
  here <- value_at(near)
  matters <- function(index) {
    !identical(value_at(replace(near, index, 2 * near[[index]] - top[[index]])), here)
  }
  Filter(matters, seq_along(top))
}

# `ends` has a row for each parameter that is `used`.
combine_ends <- function(value_at, top, used, ends) {
  if (anyNA(ends)) {
    return(c(NA_real_, NA_real_))
  }
  at <- function(sides) {
    as.double(value_at(replace(top, used, ends[cbind(seq_along(used), 1L + sides)])))
  }
  suppressWarnings({
    corners <- if (length(used) <= most_cornered) {
      lapply(seq_len(2^length(used)), function(corner) bitwAnd(corner, 2^seq_along(used) / 2) > 0L)
    } else {
      # Each parameter takes the end that alone moves the quantity each way.
      alone <- function(k, end) value_at(replace(top, used[[k]], ends[k, end]))
      rising <- vapply(seq_along(used), function(k) isTRUE(alone(k, 2L) > alone(k, 1L)), NA)
      list(rising, !rising)
    }
    range(as.double(value_at(top)), vapply(corners, at, 0), na.rm = TRUE)
  })
}

# More parameters than this have too many corners to try.
most_cornered <- 10L
