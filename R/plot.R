#' @importFrom ggplot2 autoplot aes .data
#' @export
ggplot2::autoplot

#' Plot a profile
#'
#' `autoplot()` returns a ggplot, which takes more layers, scales and themes. `plot()` draws it.
#'
#' | `type` | Shows |
#' |---|---|
#' | `"deviance"` | The deviance curve, the cutoff, the shaded set and the estimate |
#' | `"loglik"` | The same on the scale of the log-likelihood |
#' | `"paths"` | The other parameters along the profile of the first term, marked where on a bound |
#' | `"intervals"` | Each set as a line, with the status of its ends |
#' | `"band"` | The pointwise band of a quantity that returns a vector |
#' | `"shares"` | Each set of markers' share of the variance, against its number of markers |
#' | `"solution"` | The fitted curves of [differential-equations] with their bands, and the data |
#' | `"percentiles"` | A formula's data against the percentiles of data simulated from it |
#' | `"field"` | A field's fitted surface and the residuals, by position, at each site |
#' | `"correlations"` | A heat map of the correlations among a random term's columns or traits |
#'
#' # Curves and intervals
#' The ends of the shaded set are the solved ones, while the curve between fitted points is
#' interpolated. The curve is broken where a fit failed, above 2.5 times the cutoff, and across the
#' gap between two pieces. With `at`, every point that converged is drawn. Curves that the result
#' lacks, as after `profile_control(points = 0)`, are traced for the plot.
#'
#' A calibrated cutoff is drawn as a curve, beside the chi-square line. An open set is shaded to the
#' edge of the panel, or ends in an arrow. A piece is shaded at least 2 mm wide, however narrow it
#' is. With `compare`, a bar that runs far beyond the curve is cut short by an arrow; `type =
#' "intervals"` shows it whole. The slice has a curve only if the term is a parameter.
#'
#' A positive set or path that spans more than a factor of 30 gets a logarithmic axis, unless
#' `compare` adds other methods. Give any layers that you add in the plain values. The paths of a
#' covariance matrix are those of its standard deviations and correlations.
#'
#' A plot holds at most 36 panels. Intervals have an axis each for up to 36 terms, or 12 elements of
#' one vector. More than 60 intervals are drawn in the order of their estimates, without names.
#'
#' # Fields and correlations
#' These two kinds show a mixed model at its estimates; see [covariance-structures]. A field that is
#' a term is shown by its predicted effects, beside the mean residual at each position. A field that
#' is the residual is shown by the fitted values less each site's mean, beside the residuals
#' themselves.
#'
#' The field's first coordinate runs across and its second runs up. A field of one coordinate is
#' drawn as a series, and one of three is refused. All panels share one colour scale, on which 0 is
#' grey, and empty plots are blank. A plot holds the maps of at most 18 sites, among which `site`
#' chooses. The sites of `~ kernel:site`, and the groups of an `lme()` fit, are named after their
#' first records.
#'
#' A heat map of up to 12 columns has the numbers in its cells. A larger one puts the columns that
#' are alike together, unless the term is `ar1()`. A column whose variance is 0 has no correlations,
#' and is blank.
#'
#' @param object,x A `lik_profile`.
#' @param type The kind of plot. The default is the band if there is only a vector quantity, the
#'   deviance for up to 12 sets, or 36 that have their curves, and otherwise the intervals.
#' @param term,trait The terms and traits to show, by name or number. The default is all. For a
#'   solution, the terms are responses, states or named expressions, by default the responses.
#' @param compare For the deviance, log-likelihood and intervals: `TRUE` adds the intervals of
#'   [profile_compare()]. Any of `"delta"`, `"slice"` and `"endpoints"` adds only those.
#' @param along For a band: the position of each element, such as its time. The default is the
#'   vector's names if they are numbers, and otherwise 1, 2, and so on. For a solution: the times.
#'   For percentiles: the name of the column on the horizontal axis, by default `time`.
#' @param parameters For paths: the names of the parameters to show. The default is at most 12 of
#'   them: those that meet a bound, and then those that change most.
#' @param component For a field or correlations: the name of the term, or `"residual"` for its
#'   field. The default is the first that has a field or correlations.
#' @param site For a field: the sites to show, by name or number. The default is all.
#' @param id For a solution: the subjects to show. The default is the first four.
#' @param ... For `plot()`, passed to `autoplot()`, where it must be empty.
#' @return A ggplot. `plot()` returns it invisibly.
#' @references Bates, D. M. and Watts, D. G. (1988). *Nonlinear Regression Analysis and Its
#'   Applications*, chapter 6. Wiley.
#' @examples
#' fit <- nls(rate ~ Vm * conc / (K + conc), Puromycin, c(Vm = 200, K = 0.1))
#' x <- profile_lik(fit, list(efficiency = ~ Vm / K))
#' autoplot(x, compare = "delta")
#' plot(x, "paths")
#'
#' doses <- seq(0, 1, by = 0.05)
#' band <- profile_lik(fit, list(rate = ~ Vm * doses / (K + doses)))
#' autoplot(band, along = doses)
#'
#' set.seed(1)
#' plots <- expand.grid(row = 1:12, col = 1:8)
#' plots$yield <- sin(plots$row / 2) + plots$col / 4 + rnorm(96, sd = 0.6)
#' trial <- pedigree_profile(yield ~ (1 | ar1(col):ar1(row)), plots, quantity = "residual")
#' autoplot(trial, "field")
#' @export
autoplot.lik_profile <- function(object, type = NULL, term = NULL, trait = NULL, compare = FALSE,
                                 along = NULL, parameters = NULL, component = NULL, site = NULL,
                                 id = NULL, ...) {
  check_no_dots(...)
  object <- upgrade(object)
  if (!is.null(type)) {
    type <- check_choice(type, "type", c(set_plots, model_plots, "solution", "percentiles"))
  }
  check_plot_arguments(type, term, component, site)
  if (identical(type, "solution")) {
    return(solution_plot(object, term, along, id))
  }
  if (identical(type, "percentiles")) {
    return(percentiles_plot(object, term, along))
  }
  if (!is.null(id)) abort("argument", "`id` needs `type = \"solution\"`.")
  if (isTRUE(type %in% model_plots)) {
    return(switch(type,
      field = field_plot(object, component, trait, site),
      correlations = correlations_plot(object, component, trait)
    ))
  }
  along_title <- if (is.name(substitute(along))) deparse(substitute(along))
  sets <- described_sets(object)
  terms <- match_terms(object, term)
  sets <- sets[sets$term %in% terms & sets$fit %in% match_fits(object, trait), ]
  if (nrow(sets) == 0L) abort("argument", "`term` and `trait` leave nothing to plot.")
  sets <- sets[order(sets$fit, match(sets$term, terms)), ]
  if (is.null(type)) type <- default_plot(object, sets)
  others <- function() compared_sets(object, sets, compare)
  switch(type,
    deviance = ,
    loglik = curve_plot(object, check_panels(sets), type, others()),
    paths = paths_plot(object, split_sets(sets, 1L)[[1L]], parameters),
    intervals = intervals_plot(object, sets, others()),
    band = band_plot(object, sets, along, along_title),
    shares = shares_plot(object, sets)
  )
}

#' @rdname autoplot.lik_profile
#' @export
plot.lik_profile <- function(x, ...) {
  plot <- autoplot(x, ...)
  print(plot)
  invisible(plot)
}

set_plots <- c("deviance", "loglik", "paths", "intervals", "band", "shares")
model_plots <- c("field", "correlations")

# A choice that the kind of plot would pass over must not seem to have been made.
check_plot_arguments <- function(type, term, component, site) {
  is_of_model <- isTRUE(type %in% model_plots)
  if (is_of_model && !is.null(term)) {
    abort("argument", "`term` chooses among the sets. For this plot, name a term in `component`.")
  }
  if (!is_of_model && !is.null(component)) {
    abort("argument", "`component` needs `type = \"field\"` or `type = \"correlations\"`.")
  }
  if (!identical(type, "field") && !is.null(site)) {
    abort("argument", "`site` needs `type = \"field\"`.")
  }
}

# The number of the term that `component` picks, among those that a plot `takes`.
plotted_term <- function(model, component, takes, what) {
  terms <- if (inherits(model, "mixed_model")) model_terms(model)
  taken <- vapply(seq_along(terms), function(index) takes(terms[[index]], index), NA)
  if (!any(taken)) abort("argument", "This plot needs a mixed model that has ", what, ".")
  component_index(model, component, term_names(model)[taken])
}

default_plot <- function(x, sets) {
  one_trait <- length(unique(sets$fit)) == 1L
  if (one_trait && count_sets(sets) > 1L && !anyNA(band_field(x, sets$term, "name"))) {
    return("band")
  }
  has_curves <- one_trait && all(sets$term %in% x$curve$term)
  if (count_sets(sets) <= most_panels * if (has_curves) 3L else 1L) "deviance" else "intervals"
}
