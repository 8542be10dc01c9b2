# The variance functions and correlation structures of nlme, on the scales that it prints.

# A row's standard deviation is the product of terms. Each has a `kind`, each row's `group` and
# `covariate` (NULL for the fitted value), and `values`: a matrix of its coefficients by groups, of
# which those that are `free` are the parameters at `positions`.
variance_kinds <- list(
  varIdent = list(lower = 0, deviation = function(v, ratio) ratio),
  varFixed = list(lower = numeric(), deviation = function(v) sqrt(abs(v))),
  varPower = list(lower = -Inf, deviation = function(v, power) abs(v)^power),
  varExp = list(lower = -Inf, deviation = function(v, expon) exp(expon * v)),
  varConstPower = list(lower = c(0, -Inf), deviation = function(v, a, power) a + abs(v)^power),
  varConstProp = list(lower = c(0, 0), deviation = function(v, a, b) sqrt(a^2 + (b * v)^2)),
  added = list(lower = 0, deviation = function(v, variance) sqrt(v + variance))
)

single_term <- function(kind, value, free, covariate = 1) {
  list(
    kind = kind, group = 1L, covariate = covariate, values = matrix(value), free = free,
    labels = names(value)[free]
  )
}

sigma_term <- function(sigma, free) single_term("varIdent", c(sigma = unname(sigma)), free)

as_variance_list <- function(structure) {
  if (inherits(structure, "varComb")) {
    return(unclass(structure))
  }
  if (!is.null(structure)) list(structure)
}

variance_terms <- function(structure, data) {
  # A varIdent() with one group has nothing to estimate.
  is_empty <- function(part) inherits(part, "varIdent") && is.null(attr(part, "groupNames"))
  structures <- Filter(Negate(is_empty), as_variance_list(structure))
  terms <- lapply(structures, variance_term, data)
  prefix <- function(term, name) replace(term, "labels", list(sprintf("%s.%s", name, term$labels)))
  unname(if (inherits(structure, "varComb")) Map(prefix, terms, names(terms)) else terms)
}

variance_term <- function(structure, data) {
  kind <- class(structure)[[1L]]
  refuse_others(kind, names(variance_kinds), "variance function")
  formula <- stats::formula(structure)
  code <- nlme::getCovariateFormula(formula)[[2L]]
  on_fitted <- identical(code, quote(fitted(.)))
  refuse_features(stats::setNames(
    !on_fitted && "." %in% all.vars(code), paste0("the variance covariate `", deparse1(code), "`")
  ))
  groups <- attr(structure, "groupNames")
  strata <- lapply(nlme::getGroupsFormula(formula, asList = TRUE), `[[`, 2L)
  strata <- unlist(lapply(unname(strata), crossed_variables))
  strata <- lapply(strata, eval, data, attr(data, "env"))
  values <- if (kind != "varFixed") stats::coef(structure, unconstrained = FALSE, allCoef = TRUE)
  values <- matrix(as.double(values), length(variance_kinds[[kind]]$lower), max(length(groups), 1L))
  colnames(values) <- groups
  free <- c(if (kind == "varIdent") FALSE, !as.logical(attr(structure, "whichFix")))
  # nlme names the coefficients row by row.
  labels <- t(values)
  labels[t(array(free, dim(values)))] <- names(stats::coef(structure, unconstrained = FALSE))
  list(
    kind = kind, covariate = if (!on_fitted) as.double(eval(code, data, attr(data, "env"))),
    group = if (length(groups) > 1L) match(do.call(paste, c(strata, sep = "*")), groups) else 1L,
    values = values, free = free, labels = t(labels)[free]
  )
}

crossed_variables <- function(code) {
  if (is_call_to(code, "*")) unlist(lapply(as.list(code)[-1L], crossed_variables)) else list(code)
}

# The terms with their `positions` after so many parameters, and the `box` of their own.
placed_variances <- function(terms, before) {
  counts <- vapply(terms, function(term) sum(term$free), 0L)
  each <- function(fn) unlist(lapply(terms, function(term) fn(term)[term$free]))
  start <- as.double(each(function(term) term$values))
  names(start) <- unlist(lapply(terms, `[[`, "labels"))
  lower <- each(function(term) rep(variance_kinds[[term$kind]]$lower, ncol(term$values)))
  place <- function(term, count, last) {
    c(term, list(positions = before + last - count + seq_len(count)))
  }
  list(
    terms = Map(place, terms, counts, cumsum(counts)),
    box = list(start = start, lower = lower, upper = rep(Inf, length(start)))
  )
}

joined_boxes <- function(...) {
  each <- function(field) unlist(lapply(list(...), `[[`, field))
  box_of(each("start"), each("lower"), each("upper"))
}

# The code of each row's standard deviation, in the parameters `p` and the values `fitted`.
row_deviation_code <- function(terms) {
  factors <- lapply(terms, function(term) {
    values <- call("replace", c(term$values), term$free, bquote(p[.(term$positions)]))
    if (!any(term$free)) values <- c(term$values)
    count <- nrow(term$values)
    coefficients <- lapply(seq_len(count), function(k) {
      call("[", values, k + count * (term$group - 1L))
    })
    covariate <- if (is.null(term$covariate)) quote(fitted) else term$covariate
    as.call(c(variance_kinds[[term$kind]]$deviation, list(covariate), coefficients))
  })
  combined("*", factors, 1)
}

deviations_function <- function(terms) {
  as.function(c(blank_formals(c("p", "fitted")), row_deviation_code(terms)), baseenv())
}

depends_on_fitted <- function(terms) any(vapply(terms, function(term) is.null(term$covariate), NA))

spatial_kinds <- c("corExp", "corGaus", "corLin", "corRatio", "corSpher")

# The structure without the frame of its formula, and without the factor, which is computed afresh.
plain_correlation <- function(structure) {
  if (!is.null(structure)) {
    covered <- c("corAR1", "corCAR1", "corARMA", "corCompSymm", "corSymm", spatial_kinds)
    refuse_others(class(structure)[[1L]], covered, "correlation structure")
    environment(attr(structure, "formula")) <- baseenv()
    `attr<-`(structure, "factor", NULL)
  }
}

# The box of a structure's parameters, and the function that gives their `unconstrained` values.
correlation_box <- function(structure) {
  if (length(stats::coef(structure)) == 0L) {
    return(NULL)
  }
  start <- stats::coef(structure, unconstrained = FALSE)
  kind <- class(structure)[[1L]]
  within <- function(lower, upper, unconstrained = function(r) log((r - lower) / (upper - r))) {
    c(fit_box(start, lower, upper), list(unconstrained = unconstrained))
  }
  if (kind %in% spatial_kinds) {
    least <- if (kind %in% c("corLin", "corSpher")) attr(structure, "minD") else 0
    present <- seq_along(start)
    return(within(c(least, 0)[present], c(Inf, 1)[present], function(r) {
      c(log(r[[1L]] - least), stats::qlogis(r[-1L]))
    }))
  }
  if (kind == "corARMA") {
    is_ar <- seq_along(start) <= attr(structure, "p")
    # Only the last coefficient of each kind is a partial autocorrelation.
    limits <- ifelse(duplicated(is_ar, fromLast = TRUE), Inf, 1)
    return(within(-limits, limits, function(r) {
      2 * atanh(c(partial_autocorrelations(r[is_ar], 1), partial_autocorrelations(r[!is_ar], -1)))
    }))
  }
  if (kind == "corSymm") {
    size <- attr(structure, "maxCov")
    pairs <- entry_pairs(size)
    names(start) <- sprintf("cor(%d,%d)", pairs$a, pairs$b)[-seq_len(size)]
    return(within(-1, 1, function(r) spherical_angles(r, size)))
  }
  within(switch(kind, corAR1 = -1, corCAR1 = 0, corCompSymm = attr(structure, "inf")), 1)
}

# The Durbin-Levinson recursion, backwards. `sign` is -1 for a moving average.
partial_autocorrelations <- function(coefficients, sign) {
  for (k in rev(seq_along(coefficients))) {
    before <- seq_len(k - 1L)
    last <- coefficients[[k]]
    mirrored <- sign * last * coefficients[rev(before)]
    coefficients[before] <- (coefficients[before] + mirrored) / (1 - last^2)
  }
  coefficients
}

# The logits of the angles, as shares of pi, of each column of the correlations' triangular root.
spherical_angles <- function(correlations, size) {
  matrix <- diag(size)
  matrix[lower.tri(matrix)] <- correlations
  root <- or_null(chol(t(matrix)))
  if (is.null(root)) {
    return(NaN)
  }
  left <- apply(root^2, 2L, function(column) sqrt(rev(cumsum(rev(column)))))
  stats::qlogis(acos(root / left)[upper.tri(root)] / pi)
}
