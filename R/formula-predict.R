# Predictions and draws from a model of observations.

#' @export
predict_from.observation_model <- function(model, x, newdata, interval = "none", level = NULL,
                                           type = NULL, output = NULL, afresh = NULL,
                                           se.fit = FALSE, ...) { # nolint: object_name_linter.
  check_no_dots(...)
  asked <- asked_uncertainty(interval, level, se.fit)
  x <- verified(x, character())
  named <- Find(function(name) names_part_of_system(name, model), list(output, type))
  if (!is.null(named)) {
    return(expression_predictions(x, as.name(named), newdata, asked))
  }
  chosen <- match_outputs(model, output)
  # A new observation is on the scale of the density, and so is the value beside it.
  if (is.null(type) && asked$interval != "prediction") type <- model[["fitted_type"]]
  tables <- if (!is.null(newdata)) {
    data_by_formula(newdata, lapply(model$outputs[chosen], `[[`, "formula"), identity)
  }
  one_or_list(Map(function(index, table) {
    output_predictions(x, index, table, afresh, asked, type)
  }, chosen, if (is.null(tables)) list(NULL) else tables))
}

#' @export
simulate_from.observation_model <- function(model, x, nsim, output = NULL, ...) {
  check_no_dots(...)
  chosen <- match_outputs(model, output)
  check_drawable(model)
  drawn <- drawn_responses(verified(x, character())$model, maximum_of(x), nsim)
  one_or_list(Map(function(draws, output) {
    as_draws(lapply(draws, on_rows, with_removed_rows(output), NROW(output$y)))
  }, drawn[chosen], model$outputs[chosen]))
}

match_outputs <- function(model, output) {
  all <- stats::setNames(seq_along(model$outputs), names(model$outputs))
  if (is.null(output)) {
    return(all)
  }
  if (length(output) != 1L || !output %in% if (is.numeric(output)) all else names(all)) {
    abort("argument", "`output` must pick one of ", listing(names(all), 12L), ".")
  }
  all[output]
}

one_or_list <- function(values) if (length(values) == 1L) values[[1L]] else values

# For each row of the data, its place among those that the arguments see, or NA.
with_removed_rows <- function(output) {
  all <- seq_len(NROW(output$y) + length(output$removed))
  match(all, setdiff(all, output$removed))
}

output_predictions <- function(x, index, newdata, afresh, asked, type) {
  output <- x$model$outputs[[index]]
  scope <- argument_scopes(x$model)[[index]]
  if (has_states(x$model) && asked$interval != "prediction") {
    return(expression_predictions(x, fitted_code(output, scope, type), newdata, asked))
  }
  at <- list(scope = scope, size = NROW(output$y), rows = with_removed_rows(output))
  if (!is.null(newdata)) {
    # One argument needs only its own columns, as a probability needs no number of trials.
    is_argument <- asked$interval != "prediction" && isTRUE(type %in% names(output$arguments))
    at <- output_at_new_rows(x, index, scope, newdata, afresh, if (is_argument) type)
    output$arguments <- Map(function(argument, code) {
      replace(argument, c("code", "earlier"), list(code, integer()))
    }, output$arguments, at$codes)
    output$y <- numeric(at$size)
  }
  arguments <- arguments_function(list(output), list(at$scope), x$model)
  of_arguments <- function(fn) with_arguments(fn, arguments, at$rows, at$size, output$elementwise)
  found <- predictions_with(
    x, of_arguments(fitted_value(output, scope, type)),
    of_arguments(new_observation(output, scope)), asked, output
  )
  if (asked$interval == "prediction" && output$discrete) {
    found[c("lwr", "upr")] <- ceiling(found[c("lwr", "upr")]) + 0
  }
  found
}

output_at_new_rows <- function(x, index, scope, newdata, afresh, only = NULL) {
  model <- x$model
  output <- model$outputs[[index]]
  codes <- whole_codes(output)
  if (has_states(model)) {
    return(codes_at_new_rows(model, codes, new_rows_of(model, newdata), maximum_of(x)))
  }
  columns <- output$columns
  if (!is.null(only)) {
    codes[names(output$arguments) != only] <- list(NA_real_)
    used <- unlist(lapply(codes, all.names))
    if (!any(vapply(codes, reaches_any_name, NA))) columns <- intersect(columns, used)
  }
  formulas <- formulas_of(model)
  names <- data_by_formula(model$user[["data"]], formulas, rownames)[[index]]
  if (is.null(names)) names <- seq_along(with_removed_rows(output))
  fitted <- list(
    scope = scope, size = NROW(output$y), observed = output$kept,
    names = names[!is.na(with_removed_rows(output))]
  )
  parameters <- unique(c(".par", model$parameters, names(formula_arrays(model))))
  listed <- as.call(c(quote(list), lapply(stats::setNames(nm = parameters), as.name)))
  unpack <- step_function(listed, list(), scope, model)$fn
  formula_at_new_rows(codes, fitted, columns, newdata, afresh, x, unpack)
}

# Each argument's code, without the others.
whole_codes <- function(output) {
  codes <- list()
  for (argument in output$arguments) {
    earlier <- stats::setNames(codes[argument$earlier], names(argument$earlier))
    codes <- c(codes, list(with_earlier_arguments(argument$code, earlier)))
  }
  stats::setNames(codes, names(output$arguments))
}

# Code that holds the `earlier` arguments that it uses, as `sd` may use `mean`.
with_earlier_arguments <- function(code, earlier) {
  is_plain <- !reaches_any_name(code) && !any(c("<-", "=") %in% all.names(code))
  if (is_plain || length(earlier) == 0L) {
    return(substituted(code, earlier))
  }
  as.call(c(call("function", blank_formals(names(earlier)), code), earlier))
}

# `fn` takes the density's arguments, after whatever follows the parameters.
with_arguments <- function(fn, arguments, rows, size, elementwise) {
  force(fn)
  force(arguments)
  function(p, ...) {
    values <- arguments(p)[[1L]]
    if (elementwise) values <- lapply(values, on_rows, rows, size)
    # Where the search takes a density out of its range, NaN says all.
    value <- suppressWarnings(do.call(fn, c(list(...), values), quote = TRUE))
    if (!elementwise) {
      return(rep_len(value, size)[rows])
    }
    replace(rep_len(value, length(rows)), is.na(rows), NA)
  }
}

# The means of R's densities, from their own arguments.
standard_means <- list(
  dbeta = function(shape1, shape2) shape1 / (shape1 + shape2),
  dbinom = function(size, prob) size * prob,
  dchisq = function(df, ncp = 0) df + ncp,
  dexp = function(rate = 1) 1 / rate,
  dgamma = function(shape, rate = 1, scale = 1 / rate) shape * scale,
  dgeom = function(prob) (1 - prob) / prob,
  dhyper = function(m, n, k) k * m / (m + n),
  dlnorm = function(meanlog = 0, sdlog = 1) exp(meanlog + sdlog^2 / 2),
  dlogis = function(location = 0, scale = 1) location,
  dnbinom = function(size, prob, mu = size * (1 - prob) / prob) mu,
  dnorm = function(mean = 0, sd = 1) mean,
  dpois = function(lambda) lambda,
  dunif = function(min = 0, max = 1) (min + max) / 2,
  dweibull = function(shape, scale = 1) scale * gamma(1 + 1 / shape)
)

fitted_value <- function(output, scope, type) {
  inputs <- lapply(seq_along(output$arguments), function(k) bquote(...elt(.(k))))
  code <- fitted_code(output, scope, type, stats::setNames(inputs, names(output$arguments)))
  as.function(c(blank_formals("..."), code), baseenv())
}

# From the `codes` of the arguments.
fitted_code <- function(output, scope, type, codes = whole_codes(output)) {
  arguments <- setdiff(names(output$arguments), "")
  mean <- standard_means[[output$standard]]
  has_mean <- !is.null(mean) && all(arguments %in% names(formals(mean)))
  types <- unique(c("mean"[has_mean], "median"[!is.null(output$family$quantile)], arguments))
  type <- check_choice(if (is.null(type)) types else type, "type", types)
  if (type %in% arguments) {
    return(codes[[type]])
  }
  as.call(c(
    if (type == "mean") mean else list(family_member(output, "quantile", scope), 0.5),
    codes
  ))
}

# A function of a normal deviate and the density's arguments. For a count it rises through each
# step, so that it has a slope to follow, and the count is its value rounded up.
new_observation <- function(output, scope) {
  if (is.null(output$family$quantile)) {
    abort(
      "argument", "A prediction interval needs the quantile function of `",
      deparse1(output$family$density), "`, named with `q` for its `d`."
    )
  }
  quantile <- family_member(output, "quantile", scope)
  if (!output$discrete) {
    return(function(deviate, ...) quantile(stats::pnorm(deviate), ...))
  }
  distribution <- family_member(output, "distribution", scope)
  function(deviate, ...) {
    share <- stats::pnorm(deviate)
    count <- count_quantile(share, quantile, distribution, ...)
    upto <- distribution(count, ...)
    count - (upto - share) / (upto - distribution(count - 1, ...))
  }
}

# R may walk to the quantile of a skewed count one by one, so any above this is found by bisection.
most_walked_counts <- 1e5

# Bisections of the log count that reach from there to the largest double, and to rounding.
count_bisections <- 64L

count_quantile <- function(.share, .quantile, .distribution, ...) {
  is_far <- (.distribution(most_walked_counts, ...) < .share) %in% TRUE
  counts <- .quantile(ifelse(is_far, 0, .share), ...)
  if (!any(is_far)) {
    return(counts)
  }
  low <- most_walked_counts
  high <- .Machine$double.xmax
  for (step in seq_len(count_bisections)) {
    middle <- floor(sqrt(low) * sqrt(high) + 0.5)
    is_below <- (.distribution(middle, ...) < .share) %in% TRUE
    low <- ifelse(is_below, middle, low)
    high <- ifelse(is_below, high, middle)
  }
  ifelse(is_far, high, counts)
}
