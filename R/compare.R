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
  terms <- match_terms(x, term)
  x <- verified(x, terms)
  source <- open_model(x$model, x$control)
  reference <- plain_reference(x)
  tables <- lapply(match_fits(x, trait), compare_fit, x, terms, reference, source)
  name_traits(do.call(rbind, tables), x)
}

compare_fit <- function(fit, x, terms, reference, source) {
  top <- maximum_of(x, fit)
  control <- utils::modifyList(x$control, list(starts = 1L, points = 0L))
  sets <- function(quantities, ...) {
    profile_tables(
      x$model, quantities, reference, NULL, control, fit,
      start = top, source = source, ...
    )$sets
  }
  functions <- lapply(x$quantities[terms], value_function, x$model, fit)
  used <- lapply(functions, parameters_used, top, x$model)
  moving <- sort(unique(unlist(used)))
  separate <- if (length(moving) > 0L) sets(as_quantities(names(top)[moving], names(top)))
  slices <- do.call(rbind, lapply(moving, function(index) sets(x$quantities[terms], only = index)))
  rows <- function(term) {
    profile <- x$sets[x$sets$fit == fit & x$sets$term == term, ]
    found <- x$terms[x$terms$fit == fit & x$terms$term == term, ]
    others <- rbind(
      delta_interval(found, reference), hull(slices, term, found$estimate),
      combine_ends(functions[[term]], top, used[[term]], separate)
    )
    data.frame(
      fit = fit, term = term,
      method = c(rep("profile", nrow(profile)), "delta", "slice", "endpoints"),
      conf.low = c(profile$conf.low, others[, 1L]), conf.high = c(profile$conf.high, others[, 2L])
    )
  }
  do.call(rbind, lapply(terms, rows))
}

hull <- function(sets, term, estimate) {
  range(estimate, sets$conf.low[sets$term == term], sets$conf.high[sets$term == term])
}

delta_interval <- function(found, reference) {
  n <- reference[["n"]]
  # A fitted scale bends the deviance; straightened, a linear model gives Student's interval.
  cutoff <- if (is.null(n)) reference$cutoff else n * expm1(reference$cutoff / n)
  found$estimate + c(-1, 1) * if (nzchar(found$flat)) NA else sqrt(cutoff) * found$se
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

combine_ends <- function(value_at, top, used, separate) {
  ends <- lapply(used, function(index) hull(separate, names(top)[[index]], top[[index]]))
  if (anyNA(unlist(ends))) {
    return(c(NA, NA))
  }
  at <- function(values) suppressWarnings(as.double(value_at(replace(top, used, values))))
  corners <- if (length(used) <= 10L) {
    as.matrix(expand.grid(ends))
  } else {
    # Too many corners to try: each parameter takes the end that alone moves the quantity each way.
    alone <- function(k, end) at(replace(top[used], k, ends[[k]][[end]]))
    rising <- vapply(seq_along(used), function(k) isTRUE(alone(k, 2L) > alone(k, 1L)), NA)
    rbind(mapply(`[[`, ends, 1L + rising), mapply(`[[`, ends, 2L - rising))
  }
  range(at(top[used]), if (length(used) > 0L) apply(corners, 1L, at), na.rm = TRUE)
}
