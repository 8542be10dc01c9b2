# The terms of mixed models that can be asked for by name, and their units.

# The `model` with the fixed effects that the user's `quantity` names, and the `quantities`.
#' @export
quantities_for.mixed_model <- function(model, quantity, units) {
  if (is_latent(model)) {
    return(latent_quantities(model, quantity, units))
  }
  if (model$joint && identical(sort(names(units)), sort(colnames(model$y)))) {
    units <- unname(units[colnames(model$y)])
  }
  unit <- trait_units(units, joint_traits(model))
  check_residual_terms(quantity, model)
  model <- with_coefficient_search(with_coefficients(model, names_used(quantity)))
  builtin <- c(named_quantities(model, unit), cullis_quantities(model))
  asked_quantities(model, quantity, builtin, if (!is.null(names(units))) units)
}

joint_traits <- function(model) if (model$joint) ncol(model$y) else 1L

# The names in the user's `quantity`. A function may have them as text.
names_used <- function(quantity) {
  if (is.function(quantity)) quantity <- body(quantity)
  if (is.list(quantity) || is.call(quantity)) {
    return(unique(unlist(lapply(as.list(quantity), names_used))))
  }
  if (is.name(quantity) || is.character(quantity)) as.character(quantity)
}

# The user's `quantity`, with its default, and with a matrix's name replaced by those of its
# entries. With several correlations, `rg` and its like stand for all of them, as `enrichment` does
# for that of each set of markers.
spelt_out <- function(quantity, model, builtin) {
  field <- function(blocks, name) {
    intersect(unlist(lapply(blocks, function(block) matrix_names(block)[[name]])), builtin)
  }
  by_term <- split(model$blocks, vapply(model$blocks, `[[`, 0L, "term"))
  if (is.null(quantity)) {
    return(default_quantities(model, builtin))
  }
  groups <- c(
    stats::setNames(lapply(by_term, field, "entries"), term_names(model)[seq_along(by_term)]),
    stats::setNames(
      lapply(by_term, field, "correlations"),
      vapply(by_term, function(blocks) blocks[[1L]]$prefix, "")
    ),
    list(
      enrichment = intersect(set_terms(model, "enrichment"), builtin),
      rg = total_correlation_names(model)
    )
  )
  groups <- groups[lengths(groups) > 0L & !names(groups) %in% builtin]
  if (!is.character(quantity) && !is.list(quantity)) quantity <- list(quantity)
  do.call(c, lapply(seq_along(quantity), function(index) {
    asked <- quantity[[index]]
    if (inherits(asked, "formula") && length(asked) == 2L) asked <- deparse1(asked[[2L]])
    is_group <- is.character(asked) && length(asked) == 1L && asked %in% names(groups)
    if (is_group) as.list(groups[[asked]]) else as.list(quantity[index])
  }))
}

# The names of the `entries` and `correlations` of a block's matrix.
matrix_names <- function(block) {
  if (is_structured(block)) {
    entries <- if (!is.null(block$structure$laws)) block$entries[1L] else block$structure$cells
    list(entries = entries, correlations = block$structure$correlations)
  } else {
    block
  }
}

# For traits analysed together, the first term's correlations. Otherwise all that is estimated.
default_quantities <- function(model, builtin) {
  totals <- intersect(total_correlation_names(model), builtin)
  if (length(totals) > 0L) {
    return(totals)
  }
  blocks <- Filter(function(block) !model$joint || block$term == 1L, model$blocks)
  correlations <- intersect(unlist(lapply(blocks, `[[`, "correlations")), builtin)
  if (model$joint && length(correlations) > 0L) {
    return(correlations)
  }
  all <- c(entry_names(model), correlations, heritability_names(model), "h2_observed")
  all <- intersect(all, builtin)
  held <- model$lower == model$upper
  if (all(held[seq_along(entry_names(model))])) {
    return(all)
  }
  is_variance <- unlist(lapply(model$blocks, function(block) {
    seq_along(block$entries) <= block_sizes(list(block)) | is_structured(block)
  }))
  whole <- unlist(lapply(model$blocks, function(block) {
    if (all(held[block$positions])) c(block$entries, block$correlations)
  }))
  setdiff(
    all,
    c(
      model$parameters[held], entry_names(model)[which(held[seq_along(is_variance)] & is_variance)],
      whole
    )
  )
}

# Each entry of the covariances, each correlation, h2, and the fixed effects that are parameters.
named_quantities <- function(model, units) {
  size <- length(model$parameters)
  pick <- function(index) replace(numeric(size), index, 1)
  cell <- function(index) replace(numeric(size + length(cells)), index, 1)
  cells <- cell_names(model)
  by_block <- Map(function(block, positions) {
    pairs <- entry_pairs(block_sizes(list(block)))
    unit <- block_units(block, model, units)
    entries <- Map(function(index, a, b) {
      label <- product_unit(unit[[a]], unit[[b]])
      if (length(unit) == 1L && is.null(block$structure$origins)) {
        ratio_quantity(pick(index), units = label)
      } else {
        covariance_quantity(cell(index), units = label)
      }
    }, positions, pairs$a[seq_along(positions)], pairs$b[seq_along(positions)])
    correlations <- Map(function(index, a, b) {
      if (length(unit) == 2L && !is_structured(block)) {
        return(ratio_quantity(pick(index)))
      }
      covariance_quantity(cell(index), cell(positions[[a]]), cell(positions[[b]]))
    }, positions[pairs$a < pairs$b], pairs$a[pairs$a < pairs$b], pairs$b[pairs$a < pairs$b])
    names <- matrix_names(block)
    shown <- stats::setNames(c(entries, correlations), c(names$entries, names$correlations))
    others <- stats::setNames(block$positions, block$entries)[!block$entries %in% names(shown)]
    parameter <- function(index, name) {
      units <- parameter_unit(name, unit[[1L]])
      if (is.null(block$structure$standardised)) {
        ratio_quantity(pick(index), units = units)
      } else {
        covariance_quantity(cell(index), units = units)
      }
    }
    c(shown, Map(parameter, others, names(others)))
  }, model$blocks, cell_positions(model))
  coefficients <- setdiff(seq_len(size), seq_along(entry_names(model)))
  coefficients <- lapply(
    stats::setNames(coefficients, model$parameters[coefficients]),
    function(index) {
      ratio_quantity(pick(index))
    }
  )
  all <- c(do.call(c, by_block), share_quantities(model), coefficients)
  all[!names(all) %in% absent_terms(model)]
}

# Cullis's heritability of each term that has one variance and a kernel without parameters.
cullis_quantities <- function(model) {
  is_plain <- function(effect) {
    !model$joint && length(effect$columns) == 1L && effect$kind != "field" &&
      length(effect$labels) > 1L
  }
  plain <- which(vapply(model$effects, is_plain, NA))
  names <- sprintf("cullis_%s", term_names(model)[plain])
  all <- lapply(plain, function(index) list(kind = "cullis", effect = index, units = NA_character_))
  stats::setNames(all, names)[!names %in% extended_names(model)]
}

# The unit of a structure's parameter, which its name tells.
parameter_unit <- function(name, unit) {
  if (grepl("^(specific|var)_", name)) {
    product_unit(unit, unit)
  } else if (grepl("^(loading[0-9]+|sd)_", name)) {
    unit
  } else {
    NA_character_
  }
}

# A slope's unit has that of its covariate too, which is not known.
block_units <- function(block, model, units) {
  design <- model_terms(model)[[block$term]]$design
  plain <- is.null(design) || all(design@x %in% 0:1)
  rep(
    if (plain) units[block$traits] else rep(NA_character_, length(block$traits)),
    each = length(block$columns)
  )
}

# The terms that would need a residual covariance of two traits that no record has together.
absent_terms <- function(model) {
  if (!model$joint) {
    return(NULL)
  }
  seen <- !is.na(model$y)
  pairs <- lapply(entry_pairs(ncol(seen)), `[`, -seq_len(ncol(seen)))
  apart <- crossprod(seen)[cbind(pairs$a, pairs$b)] == 0
  unlist(lapply(c("re", "rp", "residual_cov"), function(prefix) {
    pair_labels(prefix, colnames(seen))[apart]
  }))
}

check_residual_terms <- function(quantity, model) {
  asked <- Filter(Negate(is.function), c(quantity))
  absent <- intersect(names_used(asked), absent_terms(model))
  if (length(absent) > 0L) {
    abort(
      "quantity", "No record has both traits, so there is no residual covariance and no ",
      listing(absent, quote = "`"), "."
    )
  }
}

# A weighted sum of the (co)variances, over the geometric mean of two other such sums if given.
covariance_quantity <- function(top, first = NULL, second = NULL, units = NA_character_) {
  list(kind = "covariance", top = top, first = first, second = second, units = units)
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

#' @export
estimated_in.mixed_model <- function(model) {
  union(if (any(model$lower < model$upper)) covariance_names(model), coefficient_names(model))
}
