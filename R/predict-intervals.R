# Intervals for predictions, of any model that is computed in R.

# It may be shortened, as in predict.lm().
check_interval <- function(interval) {
  choices <- c("none", "confidence", "prediction")
  found <- if (is.character(interval) && length(interval) == 1L) pmatch(interval, choices)
  check_choice(if (isTRUE(found > 0L)) choices[[found]] else interval, "interval", choices)
}

# `fitted(p)` gives the predictions. `new_value(p, deviate)` gives new observations, and is asked
# for only if they are wanted. `x` must be verified.
predictions_with <- function(x, fitted, new_value, interval, level) {
  fit <- fitted(maximum_of(x))
  if (interval == "none") {
    return(fit)
  }
  # The typical subject of a population stands in for the whole; see R/population-methods.R.
  if (!is.null(x[["whole"]])) {
    return(predictions_with(x$whole, by_names(fitted, x$model$parameters), NULL, interval, level))
  }
  if (!is.null(level)) check_number(level, "level", 0, 1, open = TRUE)
  reference <- plain_reference(x, level)
  value <- fitted
  if (interval == "prediction") {
    last <- length(x$model$parameters) + 1L
    value <- of_last_parameter(new_value, last)
    x <- with_new_deviate(x)
    reference <- for_one_more_row(reference)
  }
  ends <- matrix(NA_real_, length(fit), 2L, dimnames = list(NULL, c("lwr", "upr")))
  rows <- which(is.finite(value(maximum_of(x))))
  if (length(rows) > 0L) ends[rows, ] <- outermost_ends(x, on_elements(value, rows), reference)
  data.frame(fit = fit, ends)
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

outermost_ends <- function(x, fn, reference) {
  quantities <- as_quantities(list(row = fn), x$model$parameters, model = x$model)
  tables <- further_tables(x, quantities, reference)
  report_failures(tables, x$model, names(quantities))
  sets <- tables$sets
  warn_unresolved(sets)
  first <- !duplicated(sets$term)
  cbind(sets$conf.low[first], sets$conf.high[!duplicated(sets$term, fromLast = TRUE)])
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
