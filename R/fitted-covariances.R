# Models computed in R whose first parameters are covariances. They have the `effects`, `residual`
# and `blocks` of a mixed model, and so its parameters and its names.

# `terms` are as in R/fitted-mixed.R, and `box` is that of the other parameters. `residual` is the
# residual variance, if the model has one, and `concave` says that the rows' log-likelihoods are.
covariance_model <- function(kind, fields, terms, box, residual = NULL, concave = FALSE) {
  if (length(terms) == 0L) {
    return(fitted_model(kind, fields, box))
  }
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
  shape$blocks <- lapply(blocks, `[`, block_fields)
  each <- function(field) unlist(lapply(blocks, `[[`, field))
  start <- covariance_start(shape, c(lapply(terms, `[[`, "covariance"), residual))
  taken <- c(each("entries"), each("correlations"))
  check_component_names(c(taken, intersect(names(box$start), taken)))
  box <- fit_box(
    c(stats::setNames(start, each("parameters")), box$start),
    c(each("lower"), box$lower), c(each("upper"), box$upper)
  )
  search <- mixed_search(effects, fields$nobs, c(blocks, if (is.null(residual)) list(NULL)))
  # Scans cost several times the rest of the work, and only a weak correlation needs them.
  if (all(block_sizes(blocks) == 1L)) search$rechecks <- min(search$rechecks, 1L)
  if (!concave) search$rechecks <- max(search$rechecks, 1L)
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
reporter.covariance_model <- function(model) reporter.mixed_model(model)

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
  quantity <- spelt_out(quantity, model, names(builtin))
  quantities <- as_quantities(quantity, reported_names(model), builtin, units, model)
  list(model = model, quantities = quantities)
}

# The lower triangular root of a block from its parameters, which may be complex.
block_root <- function(own, size) {
  if (size == 1L) {
    return(sqrt(own))
  }
  pairs <- own[-seq_len(size)]
  last <- length(pairs)
  sines <- cosines <- diag(size)
  sines[lower.tri(sines)] <- c(sin(pairs[-last]), pairs[[last]])
  cosines[lower.tri(sines)] <- c(cos(pairs[-last]), sqrt((1 - pairs[[last]]) * (1 + pairs[[last]])))
  left <- own[seq_len(size)]
  for (column in seq_len(size)) {
    sines[, column] <- sines[, column] * left
    left <- left * cosines[, column]
  }
  sines
}

# A function of the parameters that gives the root of each random term's covariance matrix.
term_roots <- function(model) {
  blocks <- Filter(function(block) block$term <= length(model$effects), model$blocks)
  empty <- lapply(model$effects, function(effect) 0 * diag(length(effect$columns)))
  function(p) {
    roots <- empty
    for (block in blocks) {
      own <- block$columns
      roots[[block$term]][own, own] <- block_root(p[block$positions], length(own))
    }
    roots
  }
}

# The derivatives of `fn` in the parameters at `positions`, as columns. An imaginary step loses no
# digits, however near a bound the point is.
complex_slopes <- function(fn, p, positions) {
  step <- 1e-100
  slope <- function(k) Im(unlist(fn(replace(p, k, p[[k]] + step * 1i)), use.names = FALSE)) / step
  matrix(unlist(lapply(positions, slope)), ncol = length(positions))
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
