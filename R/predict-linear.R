# Errors and profile intervals of a linear predictor's fixed part, for every model that has one.

# The fixed part of the predictor of one `trait`:
#
# estimates   the coefficients, named by the design's columns
# link        from link_named()
# recipe      how to make the design of new rows, or NULL
# frame       the rows of the model frame that it was fitted to, or NULL
# further     the columns of those rows that the recipe does not give, or NULL
# covariance  a function that gives that of the estimates, or NULL if the model has none
# profile     a function of rows of weights and a reference, whose value is as profiled_rows()
#
# That of a fit also has the coefficients' names as `parameters`. That of a mixed model has their
# `places` among all fixed effects, and the trait's `column`, `fit` and `family`.
linear_part <- function(model, x, trait) UseMethod("linear_part")

#' @export
linear_part.lik_model <- function(model, x, trait) {
  abort(
    "argument", "This model has no linear predictor, or an earlier version did not save it. ",
    "Profile a quantity that returns the values wanted."
  )
}

# `inverse` is exact at an infinite end, where that of make.link() stops short of 0 and 1.
link_named <- function(name, functions = stats::make.link(name), limits = NULL) {
  inverse <- inverse_links[[name]]
  list(
    name = name, inverse = if (is.null(inverse)) functions$linkinv else inverse,
    slope = functions$mu.eta,
    limits = if (is.null(limits)) c(if (name == "sqrt") 0 else -Inf, Inf) else limits
  )
}

# The columns of `design` that have coefficients.
estimated_columns <- function(design, estimates) {
  at <- match(names(estimates), make.unique(as.character(colnames(design))))
  if (anyNA(at)) {
    abort(
      "stale_fit", "The formula no longer gives the columns ", listing(names(estimates)[is.na(at)]),
      " of the fit. Fit and profile it again."
    )
  }
  design[, at, drop = FALSE]
}

# The design that a recipe gives for rows of the model frame, with its aliased columns.
frame_design <- function(recipe, frame) {
  labels <- variable_labels(recipe$terms)
  variables <- Map(as_fitted, frame[frame_names(recipe)], labels, list(recipe$factors))
  recipe_design(recipe, variables, nrow(frame))
}

# Columns that an intercept, thresholds or a baseline hazard stand for. They have no coefficient.
is_absorbed <- function(columns) grepl("^\\(Intercept\\)$|strata\\(", columns)

# The directions in which the coefficients can move without changing the fit, as columns with a row
# for each column of the whole design. NULL if there are none, or if they are not known.
aliased_directions <- function(part) {
  if (is.null(part$frame) || is.null(part$recipe)) {
    return(NULL)
  }
  design <- cbind(frame_design(part$recipe, part$frame), part$further)
  columns <- make.unique(as.character(colnames(design)))
  is_kept <- columns %in% names(part$estimates) | is_absorbed(columns)
  if (all(is_kept)) {
    return(NULL)
  }
  kept <- design[, is_kept, drop = FALSE]
  aliased <- design[, !is_kept, drop = FALSE]
  directions <- diag(length(columns))[, !is_kept, drop = FALSE]
  if (any(is_kept)) {
    directions[is_kept, ] <- -as.matrix(Matrix::qr.coef(Matrix::qr(kept), as.matrix(aliased)))
  }
  `rownames<-`(directions, columns)
}

# The share of its terms that rounding leaves of a sum that should be 0.
estimable_rounding <- 1e-6

# Whether the data determine the value of each row of a whole design.
are_estimable <- function(design, part) {
  directions <- aliased_directions(part)
  if (is.null(directions)) {
    return(rep(TRUE, nrow(design)))
  }
  design <- estimated_columns(design, directions[, 1L])
  sizes <- as.matrix(abs(design) %*% abs(directions))
  rowSums(abs(as.matrix(design %*% directions)) > estimable_rounding * (1 + sizes)) %in% 0
}

# What `asked` wants for the predictors `fit`, which are the `weights` times the coefficients, and a
# constant. Rows that are not `known` have NA.
linear_uncertainty <- function(x, part, fit, weights, known, asked) {
  rows <- which(known & is.finite(fit))
  weights <- weights[rows, , drop = FALSE]
  found <- blank_uncertainty(fit)
  if (asked$interval == "confidence") {
    ends <- distinct_profiles(part, weights, plain_reference(x, asked$level))[, -1L]
    found[rows, -1L] <- ends + fit[rows] - as.vector(weights %*% part$estimates)
  }
  if (asked$se || asked$interval == "prediction") {
    covariance <- part$covariance()
    found[rows, 1L] <- if (is.null(covariance)) {
      curvature_errors(x, distinct_profiles(part, weights, narrow_reference()))
    } else {
      sqrt(pmax(Matrix::rowSums((weights %*% covariance) * weights), 0))
    }
  }
  data.frame(fit = fit, found)
}

# Equal rows share a profile, and a row of zeros needs none.
distinct_profiles <- function(part, weights, reference) {
  weights <- unname(as.matrix(weights))
  keys <- do.call(paste, c(list(character(nrow(weights))), asplit(weights, 2L)))
  first <- which(!duplicated(keys) & rowSums(weights != 0) > 0L)
  if (length(first) > most_terms) {
    abort(
      "limit", "These predictions need ", format_count(length(first)), " profiles, and the limit ",
      "is ", format_count(most_terms), ". Give fewer rows in `newdata`."
    )
  }
  found <- if (length(first) > 0L) part$profile(weights[first, , drop = FALSE], reference)
  rbind(found, numeric(3L))[match(keys, keys[first], length(first) + 1L), , drop = FALSE]
}

# The profiles of weighted sums of the parameters at `positions`.
profiled_sums <- function(x, positions, weights, reference, fit = 1L) {
  quantities <- lapply(seq_len(nrow(weights)), function(row) {
    ratio_quantity(replace(numeric(length(x$model$parameters)), positions, weights[row, ]))
  })
  profiled_rows(x, stats::setNames(quantities, paste("row", seq_along(quantities))), reference, fit)
}

# The same table for the mean. A profile's set follows its quantity through any transformation.
on_response_scale <- function(table, link) {
  inverse <- function(values) replace(values, !is.na(values), link$inverse(values[!is.na(values)]))
  is_allowed <- (table$fit >= link$limits[[1L]] & table$fit <= link$limits[[2L]]) %in% TRUE
  outside <- which(!is_allowed & !is.na(table$fit))
  if (length(outside) > 0L) {
    warn(
      "prediction", "The predictor gives a mean that the family cannot have in row ",
      listing(outside, quote = ""), ", so there is no interval there. The fit does not reach so ",
      "far with this link."
    )
  }
  ends <- lapply(table[c("lwr", "upr")], function(end) {
    inverse(replace(clamped(end, link$limits), !is_allowed, NA))
  })
  known <- !is.na(table$fit)
  if (any(known)) table$se.fit[known] <- table$se.fit[known] * abs(link$slope(table$fit[known]))
  table$fit <- inverse(table$fit)
  # Across a pole of the inverse link, the set is in two pieces, and has no end on either side.
  has_pole <- ((table$fit - ends$lwr) * (table$fit - ends$upr) > 0) %in% TRUE
  table$lwr <- replace(pmin(ends$lwr, ends$upr), has_pole, -Inf)
  table$upr <- replace(pmax(ends$lwr, ends$upr), has_pole, Inf)
  table
}

refuse_new_observation <- function() {
  abort(
    "argument", "`interval = \"prediction\"` needs an unweighted `lm()` or `nls()` fit, or a ",
    "formula such as `y ~ dnorm(mean, sd)`. Ask for `\"confidence\"`."
  )
}

refuse_random_interval <- function(what, hint = "") {
  abort(
    "argument", "A prediction that includes random effects has no ", what, " in this model. Give ",
    "`re.form = NA` for that of the fixed effects.", hint
  )
}
