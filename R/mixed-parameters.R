# The parameters of a mixed model. Each term's covariance matrix is block diagonal, and Rust's
# covariance structures say which parameters a block has. Users see the entries. Any fixed effects
# that the quantities name come last.

# The time of a fit grows as the cube of the parameters' number, and the profiles are more too.
largest_block <- 12L
most_covariances <- 500L

# A matrix with a structure has few parameters, but a name for each of its entries.
largest_structure <- 100L

check_block_size <- function(size, name, limit = largest_block) {
  if (size > limit) {
    is_unstructured <- limit == largest_block
    abort(
      "argument", "`", name, "` would have a", if (is_unstructured) "n unstructured",
      " covariance matrix of ", size, " rows, and the limit is ", limit, ". Use fewer traits or ",
      "columns, or `||`", if (is_unstructured) ", or a structure such as `fa()`", "."
    )
  }
}

# A block has its `term`, and the `columns` of that for each of its `traits`. It has `positions`
# among the parameters, and names for its `entries` there and for its `correlations`, whose `prefix`
# is the term's. It may have a `structure`; see R/mixed-structures.R.
stored_block <- function(block) {
  fields <- c("term", "columns", "traits", "positions", "entries", "correlations", "prefix")
  block[c(fields, if (is_structured(block)) "structure")]
}

no_coefficients <- list(trait = integer(), column = integer())

block_sizes <- function(blocks) {
  vapply(blocks, function(block) length(block$columns) * length(block$traits), 0L)
}

# The row `a` and the column `b` of each entry: the variances, then the covariances by rows.
entry_pairs <- function(size) {
  rows <- seq_len(size)
  list(a = c(rows, rep(rows, size - rows)), b = c(rows, sequence(size - rows, rows + 1L)))
}

# A name for each pair of a term's rows. With only one pair it is the prefix.
pair_labels <- function(
  prefix, labels,
  pairs = lapply(entry_pairs(length(labels)), `[`, -seq_along(labels))
) {
  if (length(labels) == 2L) {
    rep(prefix, length(pairs$a))
  } else {
    sprintf("%s_%s_%s", prefix, labels[pairs$a], labels[pairs$b])
  }
}

term_names <- function(model) vapply(model_terms(model), `[[`, "", "name")

term_traits <- function(term, count) if (is.null(term$traits)) seq_len(count) else term$traits

# The rows of a term's covariance matrix for some traits and columns; NA for a trait that it lacks.
term_rows <- function(term, traits, columns, count) {
  (match(traits, term_traits(term, count)) - 1L) * length(term$columns) + columns
}

# The names of those rows. `traits` names the traits that are analysed together, if any.
term_labels <- function(term, traits) {
  if (is.null(traits)) {
    return(term$columns)
  }
  traits <- traits[term_traits(term, length(traits))]
  if (length(term$columns) == 1L) {
    traits
  } else {
    paste(rep(traits, each = length(term$columns)), term$columns, sep = "_")
  }
}

# The blocks of all terms, each also with the names and bounds of its `parameters`. `seen` says
# which records have each of the traits that are analysed together, and is NULL for one.
covariance_blocks <- function(terms, seen, genetic) {
  blocks <- list()
  count <- 0L
  for (index in seq_along(terms)) {
    term <- terms[[index]]
    prefix <- if (index == length(terms)) {
      "re"
    } else if (index == 1L && genetic) {
      "rg"
    } else {
      paste0("r_", term$name)
    }
    for (columns in unname(split(seq_along(term$parts), term$parts))) {
      block <- c(
        list(term = index, columns = columns, prefix = prefix), block_traits(term, columns, seen)
      )
      for (block in named_blocks(block, term, colnames(seen))) {
        block$positions <- count + seq_along(block$entries)
        count <- count + length(block$entries)
        blocks <- c(blocks, list(block))
      }
      if (count > most_covariances) {
        abort(
          "argument", "The model has more than ", most_covariances,
          " variances and covariances, which is the limit. `", term$name, "` has ",
          counted(length(term$columns), "column"), "."
        )
      }
    }
  }
  with_distinct_names(blocks, terms)
}

# The block with its parameters, or the several blocks that its term's structure makes of it.
named_blocks <- function(block, term, traits) {
  limit <- if (is.null(term$structure)) largest_block else largest_structure
  check_block_size(block_sizes(list(block)), term$name, limit)
  names <- entry_labels(block, term, traits)
  if (!is.null(term$structure)) {
    structured_blocks(block, term, names)
  } else if (!is.null(term$field)) {
    list(field_block(block, term, names$entries))
  } else {
    variances <- utils::head(names$entries, block_sizes(list(block)))
    list(c(block, names, structure_parameters(block, variances, names$correlations)))
  }
}

# A block's `traits`, and for the residual which of them are `together` on some record. Those that
# meet the most others come first, so that the partial correlations of the rest can be left out.
block_traits <- function(term, columns, seen) {
  if (term$kind != "residual" || is.null(seen)) {
    return(list(traits = term_traits(term, max(1L, ncol(seen)))))
  }
  if (!is.null(term$design)) seen <- seen[term$design[, columns] != 0, , drop = FALSE]
  together <- unname(crossprod(seen) > 0)
  traits <- order(-rowSums(together))[seq_len(sum(diag(together)))]
  list(traits = traits, together = together[traits, traits, drop = FALSE])
}

# The names of a block's `entries` and `correlations`.
entry_labels <- function(block, term, traits) {
  labels <- term_labels(term, traits)
  rows <- term_rows(
    term, rep(block$traits, each = length(block$columns)), block$columns, max(1L, length(traits))
  )
  variances <- if (length(labels) == 1L) term$name else paste(term$name, labels[rows], sep = "_")
  within <- lapply(entry_pairs(length(rows)), function(side) rows[side[-seq_along(rows)]])
  pairs <- list(a = pmin(within$a, within$b), b = pmax(within$a, within$b))
  correlations <- pair_labels(block$prefix, labels, pairs)
  covariances <- pair_labels(paste0(term$name, "_cov"), labels, pairs)
  list(entries = c(variances, covariances), correlations = correlations)
}

entry_names <- function(model) unlist(lapply(model[["blocks"]], `[[`, "entries"))

reported_names <- function(model) {
  entries <- entry_names(model)
  replace(model$parameters, seq_along(entries), entries)
}

# A term's covariance matrix, with each entry's position among the extended names, or NA for a 0.
term_positions <- function(index, model) {
  term <- model_terms(model)[[index]]
  labels <- term_labels(term, if (model$joint) colnames(model$y))
  positions <- matrix(NA_integer_, length(labels), length(labels), dimnames = list(labels, labels))
  cells <- cell_positions(model)
  for (k in which(vapply(model$blocks, `[[`, 0L, "term") == index & lengths(cells) > 0L)) {
    block <- model$blocks[[k]]
    rows <- term_rows(
      term, rep(block$traits, each = length(block$columns)), block$columns, joint_traits(model)
    )
    pairs <- lapply(entry_pairs(length(rows)), function(pair) rows[pair])
    positions[rbind(cbind(pairs$a, pairs$b), cbind(pairs$b, pairs$a))] <- cells[[k]]
  }
  positions
}

# The residual variances of one trait's groups are a vector.
#' @export
parameter_arrays.mixed_model <- function(model) {
  terms <- model_terms(model)
  arrays <- lapply(stats::setNames(seq_along(terms), term_names(model)), function(index) {
    positions <- term_positions(index, model)
    if (index == length(terms) && !model$joint) positions <- diag(positions)
    values <- replace(positions, TRUE, 0)
    list(positions = c(positions), values = values)
  })
  Filter(function(array) length(array$values) > 1L, arrays)
}

# Rows of parameters as rows of entries, or the `reverse`.
converted <- function(model, rows, reverse = FALSE) {
  entries <- seq_along(entry_names(model))
  shapes <- block_shapes(model)
  if (!are_reported_as_they_are(shapes) && nrow(rows) > 0L) {
    points <- as.double(t(rows[, entries, drop = FALSE]))
    found <- call_rust(
      rs_covariance_entries,
      sizes = shapes$sizes, structures = shapes$structures, points = points, reverse = reverse
    )
    rows[, entries] <- matrix(replace(found, is.nan(found), NA), nrow(rows), byrow = TRUE)
  }
  rows
}

#' @export
as_reported.mixed_model <- function(model, internal) {
  reported <- `colnames<-`(converted(model, internal), reported_names(model))
  if (has_free_scale(model)) on_link_scale(model, reported) else reported
}

#' @export
as_internal.mixed_model <- function(model, reported) {
  reported <- reported[, reported_names(model), drop = FALSE]
  internal <- converted(model, reported, reverse = TRUE)
  check_semi_definite(model$blocks, reported, converted(model, internal))
  # Rounding must not move a parameter that is held.
  for (index in which(model$lower == model$upper)) {
    near <- abs(internal[, index] - model$lower[[index]]) <=
      entry_rounding * max(1, abs(model$lower[[index]]))
    internal[near, index] <- model$lower[[index]]
  }
  colnames(internal) <- model$parameters
  if (has_free_scale(model)) on_free_scale(model, internal) else internal
}

# The share of their size by which entries may change on the way to parameters and back.
entry_rounding <- 1e-7

# Only an indefinite matrix comes back changed.
check_semi_definite <- function(blocks, given, back) {
  for (block in blocks[block_sizes(blocks) > 1L & !vapply(blocks, is_structured, NA)]) {
    pairs <- lapply(entry_pairs(block_sizes(list(block))), function(pair) block$positions[pair])
    sizes <- sqrt(abs(given[, pairs$a] * given[, pairs$b]))
    if (any(abs(back - given)[, block$positions] > entry_rounding * sizes, na.rm = TRUE)) {
      abort(
        "argument", "Each covariance matrix must be positive semi-definite: no variance below 0, ",
        "and no covariance above what its variances allow."
      )
    }
  }
}

# The names of the fixed effects. With several traits they are as in `vcov()` of a linear model.
coefficient_names <- function(model) {
  names <- lapply(mixed_designs(model), function(design) as.character(colnames(design)))
  if (model$joint) names <- Map(sprintf, "%s:%s", colnames(model$y), names)
  unlist(names, use.names = FALSE)
}

# The model with the fixed effects among `names` as further parameters. Other terms keep their
# names.
with_coefficients <- function(model, names) {
  taken <- c(
    term_names(model), extended_names(model), model$parameters, heritability_names(model),
    unlist(lapply(model$blocks, `[[`, "correlations"))
  )
  all <- coefficient_names(model)
  with_coefficients_at(model, which(all %in% setdiff(names, taken) & !duplicated(all)))
}

# The same for those at some places among all fixed effects.
with_coefficients_at <- function(model, added) {
  widths <- vapply(mixed_designs(model), ncol, 0L)
  model$coefficients <- Map(
    c, model$coefficients, list(rep(seq_along(widths), widths)[added], sequence(widths)[added])
  )
  model$parameters <- make.unique(c(model$parameters, coefficient_names(model)[added]))
  model$lower <- c(model$lower, rep(-Inf, length(added)))
  model$upper <- c(model$upper, rep(Inf, length(added)))
  model
}

# The model with the covariances' parameters alone.
without_coefficients <- function(model) {
  fields <- c("parameters", "lower", "upper")
  model[fields] <- lapply(model[fields], `[`, seq_along(entry_names(model)))
  replace(model, "coefficients", list(no_coefficients))
}
