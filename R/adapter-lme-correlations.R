# The correlation structure of an lme() fit, as the residual of a linear mixed model.

lme_correlations <- c("corAR1", "corCAR1", "corCompSymm", "corExp")

# The class, by the name that the user knows. nlme makes a corAR1() with gaps a corARMA().
correlation_kind <- function(structure) {
  is_first_order <- inherits(structure, "corARMA") && attr(structure, "p") == 1L &&
    attr(structure, "q") == 0L
  if (is_first_order) "corAR1" else class(structure)[[1L]]
}

# `parts` are as linear_mixed_model() takes them, for independent residuals.
with_lme_correlation <- function(parts, structure, data) {
  if (is.null(structure)) {
    return(parts)
  }
  refuse_features(c(`both a correlation and varIdent()` = !is.null(parts$strata)))
  formula <- stats::formula(structure)
  column <- function(code) eval(code, data, attr(data, "env"))
  groups <- lapply(lapply(nlme::getGroupsFormula(formula, asList = TRUE), `[[`, 2L), column)
  groups <- factor(first_alike(groups, nrow(data)))
  places <- stats::ave(seq_along(groups), groups, FUN = seq_along)
  is_fixed <- isTRUE(attr(structure, "fixed"))
  values <- fitted_correlations(structure)
  kind <- correlation_kind(structure)
  if (kind == "corCompSymm") {
    return(with_symmetric_errors(parts, groups, places, values, is_fixed))
  }
  codes <- as.list(attr(stats::terms(nlme::getCovariateFormula(formula)), "variables"))[-1L]
  columns <- if (length(codes) > 0L) lapply(codes, column) else list(places)
  columns <- do.call(cbind, lapply(columns, as.double))
  field <- list(
    axes = list(correlation_axis(structure, columns, colnames(parts$x))), columns = columns,
    patches = as.integer(groups)
  )
  # Where all lags are even the sign has no effect, and the model keeps the positive one.
  if (all((columns - columns[match(groups, groups), ]) %% 2 == 0)) values <- abs(values)
  if (kind == "corCAR1") {
    values <- -1 / log(values)
    parts$cautions <- paste0("The fit's Phi is exp(-1 / ", field$axes[[1L]]$name, ").")
  }
  if (length(values) > 1L) {
    refuse_features(c(`a fixed nugget` = is_fixed))
    return(with_nugget(parts, field, values[[1L]], values[[2L]]))
  }
  parts$known <- if (is_fixed) stats::setNames(values, field$axes[[1L]]$name)
  c(parts, list(field = field, shape = values))
}

# nlme gives no coefficients of a structure that it held.
fitted_correlations <- function(structure) {
  unname(stats::coef(`attr<-`(structure, "fixed", FALSE), unconstrained = FALSE))
}

# In continuous time the parameter is the range. A correlation at one unit may be 1e-50 and matter.
correlation_axis <- function(structure, columns, coefficients) {
  is_discrete <- correlation_kind(structure) == "corAR1"
  refuse_features(
    c(`corAR1() at times that are not whole numbers` = is_discrete && any(columns %% 1 != 0)),
    "nlme cuts off their fractions. Use corCAR1()."
  )
  if (ncol(columns) > 1L) refuse_others(attr(structure, "metric"), "euclidean", "metric")
  name <- if (is_discrete) "Phi" else "range"
  list(
    law = if (is_discrete) "ar1" else "matern", width = ncol(columns), nu = 0.5,
    name = if (name %in% coefficients) paste0("cor_", name) else name
  )
}

# A term of the records' own errors, whose `columns` are divided by the roots of their weights.
error_term <- function(name, level, columns, parts, start, ...) {
  list(
    name = name, level = level, design = columns / sqrt(parts$weights), start = start,
    parts = rep(1L, ncol(columns)), is_error = TRUE, ...
  )
}

with_nugget <- function(parts, field, range, nugget) {
  rows <- seq_along(field$patches)
  term <- error_term(
    "correlated", factor(rows), cbind(`(Intercept)` = rep(1, length(rows))), parts,
    c(parts$residual * (1 - nugget), range), field = field
  )
  replace(parts, c("terms", "residual", "cautions"), list(
    c(parts$terms, list(term)), parts$residual * nugget,
    "The fit's residual variance is correlated + residual, and its nugget is the latter's share."
  ))
}

# A negative correlation is no random intercept, so each place in a group is a column.
with_symmetric_errors <- function(parts, groups, places, correlation, is_fixed) {
  term <- error_term(
    "within", groups, outer(places, stats::setNames(nm = seq_len(max(places))), "=="), parts,
    c(parts$residual, correlation), structure = list(kind = "cs", homogeneous = TRUE)
  )
  replace(parts, c("terms", "residual", "known", "cautions"), list(
    c(parts$terms, list(term)), 0, c(residual = 0, rho_within = if (is_fixed) correlation),
    "The fit's residual variance is var_within, and its Rho is rho_within."
  ))
}
