# Relationship matrices that are given by their inverse.

# A source as as_relationship() gives. A sparse inverse stays one, and is marked `inverted`.
as_inverse <- function(given, what, method, control) {
  if (is_tree(given)) abort("matrix", what, " is a tree. Give it as `pedigree` or `K`.")
  source <- checked_matrix(given, what)
  as_is <- inherits(given, "AsIs")
  refuse_uninverted <- function(why) {
    abort(
      "matrix", what, " looks like a relationship matrix and not its inverse: ", why,
      ". Give it as `K`, or write `Kinv = I(.)` if it is an inverse."
    )
  }
  if (has_zeros(source$entries)) {
    if (!as_is && source$entries$positive > 0 && source$entries$negative == 0) {
      refuse_uninverted("it has no negative entry")
    }
    noise <- inversion_noise * min(source$diagonal)
    source$matrix <- Matrix::drop0(as_sparse(source$matrix), max(noise, 0))
    source$diagonal <- invert(source$matrix, NULL, control)
    return(c(source, list(inverted = TRUE, markers = FALSE)))
  }
  related <- inverted_source(source, control)
  if (as_is) {
    return(c(related, markers = FALSE))
  }
  if (looks_inverted(related, function() source)) {
    refuse_uninverted("its related pairs have positive entries")
  }
  with_kind(related, method, "Kinv")
}

# The source of the dense matrix whose inverse is in `source`. The pseudo-inverse of a centred
# matrix lacks only the direction of the mean, which is added and then taken out again.
inverted_source <- function(source, control) {
  size <- length(source$diagonal)
  check_matrix_memory(size, control$memory)
  scale <- mean(source$diagonal)
  is_pseudo <- max(abs(source$entries$sums)) < centring_noise * scale
  source$matrix <- call_rust(
    rs_invert_dense,
    inverse = as.matrix(source$matrix), size = size, constant = if (is_pseudo) scale / size else 0,
    threads = control$threads, memory = control$memory
  )
  if (is_pseudo) source$matrix <- source$matrix - 1 / (scale * size)
  source$diagonal <- diag(source$matrix, names = FALSE)
  source$entries <- entries_of(source)
  source
}

# The relationships among `rows`, or without them the diagonal.
invert <- function(inverse, rows, control) {
  call_rust(
    rs_invert,
    inverse = compressed_fields(inverse), rows = rows, threads = control$threads,
    memory = control$memory
  )
}

# Stands for the relationship matrix in a model, so that its inverse is never mistaken for it.
# `rows` has each label's row, if labels share rows.
inverted_matrix <- function(inverse, rows = NULL) {
  c(list(inverse = inverse), if (!is.null(rows)) list(rows = rows))
}

# The row of an effect's kernel for each of its labels.
label_rows <- function(effect) {
  rows <- if (effect$kind == "inverse") effect$matrix[["rows"]]
  if (is.null(rows)) seq_along(effect$labels) else rows
}
