# Rust's columns as the data frames that R/result.R describes.

read_tables <- function(reply, model, term_names, members) {
  as_matrix <- function(values) parameter_matrix(values, model)
  fits <- reply$fits[names(reply$fits) != "noise"]
  fits$fit <- members[fits$fit]
  fits[c("probes", "mc.error")] <- list(reply$probes$count, sqrt(reply$probes$variance))
  fits$centre <- as_matrix(reply$probes$centres)
  terms <- reply$terms
  terms$fit <- members[terms$fit]
  terms$term <- term_names[terms$term]
  terms$estimate[is.nan(terms$estimate)] <- NA
  key <- function(rows) list(fit = terms$fit[rows], term = terms$term[rows])
  end <- function(side) {
    found <- reply$pieces[[side]]
    columns <- list(
      replace(found$value, found$status == "unresolved", NA), found$status, found$active,
      found$limiting, found$value, found$basis, found$met_nan, found$last_value,
      found$last_deviance, found$probe_error
    )
    suffixes <- c(
      ".status", ".active", ".limiting", ".reached", ".basis", ".nan", ".last", ".deviance",
      ".mc.error"
    )
    stats::setNames(columns, c(paste0("conf.", side), paste0(side, suffixes)))
  }
  list(
    fits = with_parameters(fits, as_matrix(reply$estimates)),
    terms = as_table(terms),
    sets = as_table(c(key(reply$pieces$row), end("low"), end("high"))),
    curve = curve_table(key(reply$curve$row), reply$curve$points, model),
    seeds = with_parameters(key(reply$seeds$row), as_matrix(reply$seeds$parameters)),
    optima = with_parameters(
      list(fit = fits$fit[reply$optima$row], loglik = reply$optima$loglik),
      as_matrix(reply$optima$parameters)
    ),
    caveats = as_table(c(
      list(fit = fits$fit[reply$caveats$row]), reply$caveats[c("check", "detail")]
    )),
    trace = trace_table(fits$fit[reply$trace$row], term_names[reply$trace$term], reply$trace),
    failures = as_table(list(fit = members[reply$failures$fit], error = reply$failures$error))
  )
}

# What the search for optima found, as R/result.R describes it. NULL if it has not got that far.
read_search <- function(reply, model) {
  if (length(reply$search$loglik) > 0L) {
    points <- lapply(reply$search[c("optima", "starts", "witnesses")], parameter_matrix, model)
    c(reply$search["loglik"], points, list(tried = reply$fits$starts, noise = reply$fits$noise))
  }
}

parameter_matrix <- function(rows, model) {
  rows[is.nan(rows)] <- NA
  names <- model$parameters
  matrix(rows, ncol = length(names), byrow = TRUE, dimnames = list(NULL, names))
}

# Constrained fits as rows of a curve. `key` gives the `fit` and `term` of each.
curve_table <- function(key, points, model) {
  columns <- c(key, points[c("value", "loglik", "converged")])
  with_parameters(columns, parameter_matrix(points$parameters, model))
}

with_parameters <- function(columns, parameters) as_table(c(columns, list(parameters = parameters)))
