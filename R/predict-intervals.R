# Errors and intervals for predictions that are any function of the parameters.

# It may be shortened, as in predict.lm().
check_interval <- function(interval) {
  choices <- c("none", "confidence", "prediction")
  found <- if (is.character(interval) && length(interval) == 1L) pmatch(interval, choices)
  check_choice(if (isTRUE(found > 0L)) choices[[found]] else interval, "interval", choices)
}

# What the user's arguments ask for beside the predictions.
asked_uncertainty <- function(interval, level, se) {
  if (!is.null(level)) check_number(level, "level", 0, 1, open = TRUE)
  list(interval = check_interval(interval), level = level, se = check_flag(se, "se.fit"))
}

asks_uncertainty <- function(asked) asked$se || asked$interval != "none"

blank_uncertainty <- function(fit) {
  matrix(NA_real_, length(fit), 3L, dimnames = list(NULL, c("se.fit", "lwr", "upr")))
}

asked_columns <- function(table, asked) {
  table[c("fit", if (asked$se) "se.fit", if (asked$interval != "none") c("lwr", "upr"))]
}

# `fitted(p)` gives the predictions. `new_value(p, deviate)` gives new observations, and is asked
# for only if they are wanted. `x` must be verified. A formula gives its `output`.
predictions_with <- function(x, fitted, new_value, asked, output = NULL) {
  fit <- fitted(maximum_of(x))
  if (!asks_uncertainty(asked)) {
    return(fit)
  }
  # The typical subject of a population stands in for the whole; see R/population-methods.R.
  if (!is.null(x[["whole"]])) {
    return(predictions_with(x$whole, by_names(fitted, x$model$parameters), NULL, asked))
  }
  reference <- plain_reference(x, asked$level)
  found <- blank_uncertainty(fit)
  if (asked$se) found[, 1L] <- curvature_errors(x, profiled_values(x, fitted, narrow_reference()))
  if (asked$interval == "confidence") found[, -1L] <- profiled_values(x, fitted, reference)[, -1L]
  if (asked$interval == "prediction") {
    found[, -1L] <- new_observation_ends(x, new_value, reference, output)
  }
  asked_columns(data.frame(fit = fit, found), asked)
}

# Rows are profiled together, at the highest of their cutoffs, if those differ by less than this.
shared_cutoffs <- 0.01

new_observation_ends <- function(x, new_value, reference, output) {
  value <- of_last_parameter(new_value, length(x$model$parameters) + 1L)
  widened <- with_new_deviate(x)
  if (is.null(output) || reference$kind != "chisq") {
    return(profiled_values(widened, value, for_one_more_row(reference))[, -1L])
  }
  cutoffs <- new_observation_cutoffs(x, output, new_value, reference$level)
  ends <- matrix(NA_real_, length(cutoffs), 2L)
  for (rows in split(seq_along(cutoffs), log(cutoffs / min(cutoffs)) %/% shared_cutoffs)) {
    shared <- new_reference("user", reference$level, max(cutoffs[rows]))
    ends[rows, ] <- profiled_values(widened, value, shared, rows)[rows, -1L]
  }
  ends
}

by_names <- function(fn, names) {
  force(fn)
  force(names)
  function(p) fn(p[names])
}

of_last_parameter <- function(fn, last) {
  force(fn)
  function(p) fn(p[-last], p[[last]])
}

on_elements <- function(fn, rows) {
  force(fn)
  force(rows)
  function(p) stats::setNames(fn(p)[rows], rows)
}

# As profiled_rows(), for each element of what `fn` returns, or for those in `rows`.
profiled_values <- function(x, fn, reference, rows = NULL) {
  is_finite <- is.finite(fn(maximum_of(x)))
  if (!is.null(rows)) is_finite[-rows] <- FALSE
  found <- matrix(NA_real_, length(is_finite), 3L)
  if (any(is_finite)) {
    row <- on_elements(fn, which(is_finite))
    quantities <- as_quantities(list(row = row), x$model$parameters, model = x$model)
    found[is_finite, ] <- profiled_rows(x, quantities, reference)
  }
  found
}

# For each quantity, its estimate and its lowest and highest ends.
profiled_rows <- function(x, quantities, reference, fit = 1L) {
  tables <- further_tables(x, quantities, reference, fit = fit)
  report_failures(tables, x$model, names(quantities))
  sets <- tables$sets
  warn_unresolved(sets)
  cbind(
    tables$terms$estimate, sets$conf.low[!duplicated(sets$term)],
    sets$conf.high[!duplicated(sets$term, fromLast = TRUE)]
  )
}

# Within a tenth of a standard error of its top, a profile is a parabola to about 1e-4. The
# profiler's own errors rest on the curvature that steers it, which may be off by some percent.
narrow_cutoff <- 0.01

narrow_reference <- function() new_reference("user", 0.5, narrow_cutoff)

# So narrow a set is lopsided by more than this share only at a bound or on a plateau.
most_lopsided <- 0.25

# The delta method's standard errors, from what profiled_rows() gives at the narrow reference. Where
# the scale was fitted with the rest, they allow for its degrees of freedom, as those of lm() do.
curvature_errors <- function(x, narrow) {
  scale <- x$model[["scale"]]
  widening <- if (is.null(scale[["n"]])) 1 else scale$n / scale$df
  reach <- (narrow[, 3L] - narrow[, 2L]) / 2
  shift <- abs((narrow[, 3L] + narrow[, 2L]) / 2 - narrow[, 1L])
  is_parabola <- is.finite(reach) & (reach == 0 | shift <= most_lopsided * reach)
  ifelse(is_parabola, reach * sqrt(widening / narrow_cutoff), NA_real_)
}

# Beyond this many standard deviations a normal probability rounds to 1.
largest_deviate <- 8

# The result, with one more parameter: the deviate of a new observation, which is 0 at any optimum.
with_new_deviate <- function(x) {
  model <- x$model
  limit <- if (is.null(model[["scale"]])) largest_deviate else Inf
  name <- utils::tail(make.unique(c(model$parameters, "deviate")), 1L)
  model$parameters <- c(model$parameters, name)
  model$start[[name]] <- 0
  model$lower[[name]] <- -limit
  model$upper[[name]] <- limit
  if (!is.null(model[["sides"]])) model$sides <- cbind(model$sides, 0)
  x$model <- structure(model, class = c("with_deviate", class(model)))
  widened <- function(points) cbind(points, numeric(nrow(points)))
  x$fits$parameters <- widened(x$fits$parameters)
  x$seeds$parameters <- widened(x$seeds$parameters)
  points <- intersect(c("optima", "starts", "witnesses"), names(x[["search"]]))
  if (length(points) > 0L) x$search[points] <- lapply(x$search[points], widened)
  x
}

# Where the variance is refitted, the deviate is one more residual, with no degree of freedom.
for_one_more_row <- function(reference) {
  if (is.null(reference[["n"]])) {
    return(reference)
  }
  new_reference("F", reference$level, df = reference$df, n = reference$n + 1)
}

without_deviate <- function(model) inner_model(model, length(model$parameters))

#' @export
rows_of.with_deviate <- function(model, tape) {
  last <- length(model$parameters)
  tape$parameters <- trace_with(bquote(p[-.(last)]), list(p = tape$parameters), baseenv(), tape)
  rows <- rows_of(without_deviate(model), tape)
  normal <- list(link = list(name = "power", exponent = 1), variance = list(name = "constant"))
  rows$tables <- list(glm_table(normal, constant_predictor(last, 1L), 0, 1))
  if (is.null(rows[["squares"]])) {
    rows$constant <- stats::dnorm(0, log = TRUE)
  } else {
    rows$squares <- rows$squares + 1
  }
  rows
}

#' @export
likelihood_of.with_deviate <- function(model) {
  last <- length(model$parameters)
  base <- likelihood_of(without_deviate(model))
  rows <- if (!is.null(base$observations)) with_deviate_row(base$observations, last)
  loglik <- if (identical(rows$kind, "residuals")) {
    function(p) concentrated_loglik(sum(rows$arguments(p)^2), rows$rows, rows$log_weights)
  } else {
    function(p) base$loglik(p[-last]) + stats::dnorm(p[[last]], log = TRUE)
  }
  list(loglik = loglik, observations = rows)
}

# The deviate is the mean of one more row, in which 0 was observed.
with_deviate_row <- function(base, last) {
  size <- base$rows
  rest <- rep(1, base$columns - 1L)
  utils::modifyList(base, list(
    rows = size + 1L, y = if (base$kind == "normal") c(base$y, 0),
    arguments = function(p) rbind(base$arguments(p[-last]), c(p[[last]], rest)),
    density = if (base$kind == "density") {
      function(arguments) {
        deviate <- arguments[[size + 1L, 1L]]
        c(base$density(arguments[-size - 1L, , drop = FALSE]), stats::dnorm(deviate, log = TRUE))
      }
    }
  ))
}
