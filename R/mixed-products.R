# A relationship times a grouping, as in genetic(gen):site: related within each group, and
# independent between the groups. Its kernel is block diagonal.

# The factor of a term's grouping that is a relationship, or NULL.
related_factor <- function(group, kernels) {
  Find(function(factor) is_call_to(factor, kernels), product_factors(group))
}

# The other factors as one grouping, or NULL.
related_within <- function(group, kernels) {
  factors <- product_factors(group)
  others <- factors[-Position(function(factor) is_call_to(factor, kernels), factors)]
  if (any(vapply(others, is_call_to, NA, c(kernels, axis_laws)))) {
    abort(
      "formula", "In `", deparse1(group), "` a relationship can be multiplied only by groupings. ",
      "For a serial correlation, write `ar1(0 + year | genetic(id))` with `year` as a factor."
    )
  }
  as_product(others)
}

# An effect whose records lie `within` groups, with a level for each individual in each group.
with_product_kernel <- function(effect, pedigree, control) {
  within <- effect[["within"]]
  if (is.null(within)) {
    return(effect)
  }
  groups <- unique(within$ids)
  group <- match(within$ids, groups)
  effect <- as_inverse_effect(effect, pedigree)
  if (effect$kind == "pedigree") {
    effect <- as_inverse_effect(effect, list(inverse = pedigree_inverse(pedigree, control)))
  }
  level <- as.matrix(effect$level)
  # Leaving a level out of an inverse would change the relationships of the rest.
  rows <- lapply(seq_along(groups), function(index) {
    if (effect$kind == "inverse") {
      seq_len(ncol(effect$matrix$inverse))
    } else {
      setdiff(level[group == index, ], 0L)
    }
  })
  keys <- unlist(rows) * as.double(length(groups)) + rep(seq_along(groups), lengths(rows))
  effect$level[] <- match(level * as.double(length(groups)) + group, keys, nomatch = 0L)
  named <- if (effect$kind == "inverse") rep(list(seq_along(effect$labels)), length(rows)) else rows
  effect$labels <- family_id(effect$labels[unlist(named)], rep(groups, lengths(named)))
  effect$members <- lapply(effect$members, function(member) {
    replace(member, "label", list(call(":", member$label, within$label)))
  })
  effect[c("kind", "matrix")] <- product_matrix(effect, rows, control)
  effect[!names(effect) %in% c("within", "source")]
}

# The `kind` and `matrix` of the kernel that has these `rows` of an effect's in each group.
product_matrix <- function(effect, rows, control) {
  matrix <- switch(effect$kind,
    inverse = effect$matrix$inverse,
    genotypes = genomic_matrix(effect$matrix, "gcta", control),
    effect$matrix
  )
  blocks <- as_sparse(Matrix::bdiag(lapply(rows, function(rows) matrix[rows, rows, drop = FALSE])))
  if (effect$kind != "inverse") {
    return(list("sparse", blocks))
  }
  # The labels of a tree may share rows.
  shared <- effect$matrix[["rows"]]
  if (!is.null(shared)) shared <- c(outer(shared, (seq_along(rows) - 1L) * ncol(matrix), "+"))
  list("inverse", inverted_matrix(blocks, shared))
}
