# The terms of pedigree models that can be asked for by name, and their units.

# Each component, and h2.
variance_quantities <- function(model, unit) {
  components <- stats::setNames(nm = model$parameters)
  own <- lapply(components, function(name) {
    ratio_quantity(as.double(components == name), units = product_unit(unit, unit))
  })
  weights <- drop(unname(model$weights))
  c(own, list(h2 = ratio_quantity(weights * (seq_along(components) == 1L), weights)))
}

# The terms that exist only if some record has both traits.
residual_terms <- c("re", "rp", "residual_cov")

# The correlations, heritabilities and (co)variances of two traits.
correlation_quantities <- function(model, units) {
  size <- length(model$parameters)
  pick <- function(index) replace(numeric(size), index, 1)
  is_correlation <- seq_len(size) %% 3L == 0L
  correlations <- lapply(which(is_correlation), function(index) ratio_quantity(pick(index)))
  names(correlations) <- model$parameters[is_correlation]
  labels <- rep_len(mapply(product_unit, units[c(1L, 2L, 1L)], units[c(1L, 2L, 2L)]), size)
  entries <- Map(covariance_quantity, lapply(seq_len(size), pick), units = labels)
  names(entries) <- covariance_names(model)
  # The weights of each trait's variances, and of the covariances, in the phenotypic ones.
  weights <- cbind(model$weights, sqrt(model$weights[, 1L] * model$weights[, 2L]))
  totals <- lapply(1:3, function(part) c(t(weights)) * (seq_len(size) %% 3L == part %% 3L))
  shares <- lapply(1:2, function(trait) {
    covariance_quantity(totals[[trait]] * pick(trait), totals[[trait]], totals[[trait]])
  })
  names(shares) <- paste0("h2_", colnames(model$y))
  phenotypic <- list(rp = covariance_quantity(totals[[3L]], totals[[1L]], totals[[2L]]))
  terms <- c(correlations, phenotypic, shares, entries)
  if (model$residual_covariance) terms else terms[!names(terms) %in% residual_terms]
}

# A weighted sum of the (co)variances, over the geometric mean of two other such sums if given.
covariance_quantity <- function(top, first = NULL, second = NULL, units = NA_character_) {
  list(kind = "covariance", top = top, first = first, second = second, units = units)
}

covariance_function <- function(quantity) {
  top <- quantity$top
  first <- quantity$first
  second <- quantity$second
  function(parameters) {
    entries <- covariance_entries(rbind(parameters))
    scale <- if (is.null(first)) 1 else sqrt(sum(first * entries)) * sqrt(sum(second * entries))
    sum(top * entries) / scale
  }
}

# The unit of each of `count` traits; NA if `units` is absent or labels the terms instead.
trait_units <- function(units, count) {
  if (is.null(units) || !is.null(names(units))) {
    return(rep(NA_character_, count))
  }
  if (!is.character(units) || !length(units) %in% c(1L, count)) {
    abort("argument", "`units` must be the trait's unit as text, not ", describe_value(units), ".")
  }
  rep_len(units, count)
}

product_unit <- function(first, second) {
  units <- c(first, second)
  if (anyNA(units) || !all(nzchar(units))) {
    return(NA_character_)
  }
  units <- ifelse(grepl("[ /*^0-9]", units), paste0("(", units, ")"), units)
  square <- if (l10n_info()[["UTF-8"]]) "\u00b2" else "^2"
  if (first == second) paste0(units[[1L]], square) else paste(units, collapse = " ")
}

# A formula's unit shows in how it follows the trait's scale: as a variance or a standard deviation.
with_derived_unit <- function(quantity, model, unit) {
  if (quantity$kind == "function") {
    point <- stats::setNames(1 / seq_along(model$parameters), model$parameters)
    value_at <- value_function(quantity, model)
    growth <- suppressWarnings(value_at(4 * point) / value_at(point))
    quantity$units <- c(unit, product_unit(unit, unit))[match(round(growth, 9L), c(2, 4))]
  }
  quantity
}
