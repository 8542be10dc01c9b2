# Relationship matrices that are given by their inverse.

# A source as as_relationship() gives. A sparse inverse stays one, and is marked `inverted`.
as_inverse <- function(given, what, method, control) {
  source <- checked_matrix(given, what)
  as_is <- inherits(given, "AsIs")
  refuse_uninverted <- function(why) {
    abort(
      "matrix", what, " looks like a relationship matrix and not its inverse: ", why,
      ". Give it as `K`, or write `Kinv = I(.)` if it is an inverse."
    )
  }
  entries <- source$entries
  if (!as_is && entries$positive > 0 && entries$negative == 0) {
    refuse_uninverted("it has no negative entry")
  }
  if (has_zeros(entries)) {
    noise <- inversion_noise * min(source$diagonal)
    source$matrix <- Matrix::drop0(as_sparse(source$matrix), max(noise, 0))
    source$diagonal <- invert(source$matrix, NULL, control)
    return(c(source, list(inverted = TRUE, markers = FALSE)))
  }
  check_matrix_memory(nrow(source$matrix), control$memory)
  factor <- tryCatch(chol(as.matrix(source$matrix)), error = function(error) {
    abort("indefinite", what, " is not positive definite, so it is no inverse. Is it `K`?")
  })
  source$matrix <- chol2inv(factor)
  source$diagonal <- diag(source$matrix, names = FALSE)
  if (as_is) {
    return(c(source, markers = FALSE))
  }
  source$entries <- entries_of(source)
  source <- with_kind(source, method)
  if (looks_inverted(source)) refuse_uninverted("its related pairs have positive entries")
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
inverted_matrix <- function(inverse) list(inverse = inverse)
