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
  effect[c("kind", "matrix")] <- product_matrix(effect, length(groups), control)
  size <- length(effect$labels)
  rows <- if (effect$kind == "inverse") ncol(effect$matrix$inverse) %/% length(groups) else size
  effect$level <- (effect$level + (group - 1L) * rows) * (effect$level > 0L)
  effect$labels <- family_id(rep(effect$labels, length(groups)), rep(groups, each = size))
  effect$members <- lapply(effect$members, function(member) {
    replace(member, "label", list(call(":", member$label, within$label)))
  })
  effect[!names(effect) %in% c("within", "source")]
}

# A sparse entry takes as much memory as this many dense ones, while its blocks are joined.
product_copies <- 4

# The `kind` and `matrix` of the kernel that has a copy of an effect's for each of `count` groups.
product_matrix <- function(effect, count, control) {
  matrix <- switch(effect$kind,
    inverse = effect$matrix$inverse,
    genotypes = genomic_matrix(effect$matrix, "gcta", control),
    effect$matrix
  )
  if (is.matrix(matrix)) {
    hint <- " It is repeated for each group, so keep only the individuals that you need."
    check_matrix_memory(ceiling(nrow(matrix) * sqrt(product_copies * count)), control$memory, hint)
  }
  blocks <- as_sparse(Matrix::bdiag(rep(list(as_sparse(matrix)), count)))
  if (effect$kind != "inverse") {
    return(list("sparse", blocks))
  }
  # The labels of a tree may share rows.
  shared <- effect$matrix[["rows"]]
  if (!is.null(shared)) shared <- c(outer(shared, (seq_len(count) - 1L) * ncol(matrix), "+"))
  list("inverse", inverted_matrix(blocks, shared))
}
