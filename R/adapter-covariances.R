# Models computed in R whose first parameters are covariances. They have the `effects`, `residual`
# and `blocks` of a mixed model, and so its parameters and its names.

# `terms` are as in R/adapter-mixed.R, and `box` is that of the other parameters. `residual` is the
# residual variance, if the model has one.
covariance_model <- function(kind, fields, terms, box, residual = NULL) {
  if (length(terms) == 0L) {
    return(fitted_model(kind, fields, box))
  }
  refuse_patterns(terms)
  refuse_kinship(!all(vapply(terms, function(term) is.null(term$kinship), NA)))
  random <- as_effects(terms, names(box$start))
  effects <- random$effects
  fields$cautions <- c(fields$cautions, random$cautions)
  design <- if (is.null(residual)) lapply(intercept_design, `[`, 0L) else intercept_design
  shape <- list(
    effects = effects, residual = c(new_effect("residual", "residual", NULL, NULL), design),
    joint = FALSE
  )
  blocks <- covariance_blocks(model_terms(shape), NULL, FALSE)
  shape$blocks <- lapply(blocks, stored_block)
  for (block in blocks[block_sizes(blocks) > 1L]) check_origins(effects[[block$term]], block)
  each <- function(field) unlist(lapply(blocks, `[[`, field))
  start <- covariance_start(shape, c(lapply(terms, `[[`, "covariance"), residual))
  taken <- c(each("entries"), each("correlations"))
  check_component_names(c(taken, intersect(names(box$start), taken)))
  box <- fit_box(
    c(stats::setNames(start, each("parameters")), box$start),
    c(each("lower"), box$lower), c(each("upper"), box$upper)
  )
  search <- mixed_search(effects, fields$nobs, c(blocks, if (is.null(residual)) list(NULL)))
  # An approximate likelihood may have two optima in one variance, so every end is refitted. Scans
  # cost several times the rest of the work, and only a weak correlation needs them.
  if (all(block_sizes(blocks) == 1L)) search$rechecks <- 1L
  fitted_model(c(kind, "covariance_model"), c(shape, fields), box, search = search)
}

# How many of the parameters are covariances, for these terms.
count_covariances <- function(terms) {
  sum(unlist(lapply(terms, function(term) choose(tabulate(term$parts) + 1, 2))))
}

#' @export
as_reported.covariance_model <- function(model, internal) as_reported.mixed_model(model, internal)

#' @export
as_internal.covariance_model <- function(model, reported) as_internal.mixed_model(model, reported)

#' @export
parameter_arrays.covariance_model <- function(model) parameter_arrays.mixed_model(model)

#' @export
estimated_in.covariance_model <- function(model) {
  others <- seq_along(model$parameters) > length(entry_names(model)) & model$lower < model$upper
  c(covariance_names(model), model$parameters[others])
}

#' @export
quantities_for.covariance_model <- function(model, quantity, units) {
  builtin <- c(named_quantities(model, NA_character_), derived_quantities(model))
  asked_quantities(model, quantity, builtin, units)
}

# The request for a model of the rows `y` that has these random effects, and no fixed ones.
effects_problem <- function(model, y, control, family) {
  model$residual <- new_effect("residual", "residual", seq_along(y), NULL)
  model[c("y", "X", "coefficients")] <- list(
    cbind(as.double(y)), as_sparse(matrix(0, length(y), 0L)), no_coefficients
  )
  mixed_problem(model, control, list(family))
}

# What Rust needs to lead a search off a singular covariance matrix, with `units` for each block.
covariance_fields <- function(blocks, units) {
  list(sizes = block_sizes(blocks), blocks = lapply(units, function(sizes) list(units = sizes)))
}

# From those of each term's columns, as column_units() gives them.
units_by_block <- function(blocks, units) {
  lapply(blocks, function(block) unname(units[[block$term]][block$columns]))
}

# Each random term's design, as a dense matrix.
term_designs <- function(model) {
  lapply(model$effects, function(effect) {
    unname(as.matrix(if (is.null(effect$design)) rep(1, length(effect$level)) else effect$design))
  })
}

# For each term, the standard deviations at which its columns move a predictor by `unit`.
column_units <- function(model, unit = 1) {
  units <- rep_len(as.list(unit), length(model$effects))
  Map(function(design, unit) unit / sqrt(colMeans(design^2)), term_designs(model), units)
}
