# What kind of matrix the user gave: a pedigree's, in which 0 means unrelated, or a marker matrix;
# the relationships themselves, or their inverse.

# Inverting a matrix leaves this share of its diagonal where there should be zeros.
inversion_noise <- 1e-9

# The columns' `sums`, and of the pairs' correlations the `count`, how many are `positive`,
# `negative` and `zero`, and the sums of their first three `powers`. Also a dense matrix's `worst`
# entry, from the same pass.
entries_of <- function(source) {
  matrix <- source$matrix
  entries <- call_rust(
    rs_matrix_summary,
    matrix = if (is.matrix(matrix)) list(values = matrix) else compressed_fields(matrix),
    diagonal = source$diagonal, noise = inversion_noise
  )
  count <- choose(nrow(matrix), 2)
  c(entries, list(count = count, zero = count - entries$positive - entries$negative))
}

# Whether each individual has, on average, a 0 for some other.
has_zeros <- function(entries) 2 * entries$zero >= length(entries$sums)

# A diagonal that was written with two decimals is still known to this much.
diagonal_rounding <- 0.005

# Whether the entries show a marker matrix: TRUE, FALSE, or NA where they fit both kinds.
is_from_markers <- function(source) {
  entries <- source$entries
  if (has_zeros(entries) || entries$negative > 0) {
    return(!has_zeros(entries))
  }
  means <- entries$powers / max(entries$count, 1)
  # In one sibship all pairs are alike, and without their constant only a residual would be left.
  if (means[[2L]] - means[[1L]]^2 < inversion_noise) {
    return(FALSE)
  }
  if (fits_pedigree(source$diagonal, entries$sums, means[[1L]])) NA else TRUE
}

# A pedigree's diagonal is 1 + F, or half of that for kinships. `shared` is the pairs' mean
# correlation.
fits_pedigree <- function(diagonal, sums, shared) {
  near <- function(low, high) {
    all(diagonal > low - diagonal_rounding & diagonal < high + diagonal_rounding)
  }
  # Without inbreeding only identical twins share more than a half. By state, the average pair does.
  if (near(1, 1)) {
    return(shared <= 0.5)
  }
  is_even <- function(values) diff(range(values)) < centring_noise * mean(diagonal)
  is_centred_and_shifted <- is_even(sums) && !is_even(diagonal)
  !is_centred_and_shifted && (near(1, 2) || near(0.5, 1))
}

# Adds `markers`, whether the source is a marker matrix, and centres one that needs it.
with_kind <- function(source, method, argument = "K") {
  source$markers <- is_from_markers(source)
  if (is.na(source$markers)) {
    abort(
      "matrix", "All pairs are related in ", source$what, ", so it could come from a pedigree or ",
      "from markers, and h2 differs between the two. For a pedigree's matrix or a kernel, write `",
      argument, " = I(.)`. For a marker matrix, write `K = K - mean(K)`."
    )
  }
  source$kind <- paste0(
    source$what, " is taken as ",
    if (source$markers) "a marker matrix." else "a pedigree's matrix, in which 0 means unrelated."
  )
  if (source$markers && needs_centring(source, method)) double_centred(source) else source
}

# Rounding leaves a centred matrix's columns with sums below this share of its variance.
centring_noise <- 1e-4

# ML sees any constant. REML beside a mean sees none, which spares a copy, unless the constant is
# too small for the matrix to be semi-definite or large enough to cost digits.
needs_centring <- function(source, method) {
  sums <- source$entries$sums
  constant <- mean(sums) / length(sums)
  variance <- mean(source$diagonal) - constant
  noise <- centring_noise * variance
  max(abs(sums)) > noise && (method == "ML" || mean(sums) < noise || constant > variance)
}

double_centred <- function(source) {
  means <- source$entries$sums / length(source$diagonal)
  shift <- means - mean(means) / 2
  source$matrix <- as.matrix(source$matrix) - tcrossprod(cbind(shift, 1), cbind(1, shift))
  source$diagonal <- diag(source$matrix, names = FALSE)
  source$note <- paste(source$what, "was centred, as a marker matrix. `I()` prevents that.")
  source$entries <- entries_of(source)
  source
}

# `advice` says where an inverse goes.
refuse_inverse <- function(given, source, advice, control) {
  marked <- is_marked_inverse(given)
  inverse <- function() tryCatch(inverted_source(source, control), proflik_error = function(e) NULL)
  if (marked || looks_inverted(source, inverse)) {
    abort(
      "matrix", source$what, " looks like an inverse: ",
      if (marked) "it has the attribute INVERSE" else "its related pairs have negative entries",
      ". ", advice
    )
  }
}

is_marked_inverse <- function(given) isTRUE(attr(given, "INVERSE"))

# Relatives stand out as positive entries in a relationship matrix, and as negative ones in its
# inverse. A pedigree's inverse is also mostly zeros, with more parents than mates. `find_inverse`
# gives the source's inverse, or NULL if it has none.
looks_inverted <- function(source, find_inverse) {
  source <- without_constant(source)
  entries <- source$entries
  size <- length(source$diagonal)
  if (entries$negative == 0) {
    return(FALSE)
  }
  if (entries$zero > entries$count / 2) {
    # Blocks that are each centred have negative entries too, and sum to 0.
    if (abs(sum(entries$sums)) < sum(source$diagonal) / size^2) {
      return(FALSE)
    }
    if (entries$negative > entries$positive) {
      return(TRUE)
    }
  }
  skew <- skew_of(entries)
  # One outlier in a centred matrix can skew it, but cannot bring `third` below -1 / size^2.
  if (skew$skewness < -1 && skew$third < -2 / size^2) {
    return(TRUE)
  }
  # Large families and few markers leave an inverse only a slight skew, so the other side decides.
  skew$errors < -doubtful_skew && shows_relatives(find_inverse())
}

# Skews in standard errors. Chance seldom gives the first, so few matrices are inverted to be
# judged. Markers of unrelated people do not give the second, in the matrix or in its inverse.
doubtful_skew <- 3
relatives_skew <- 10

shows_relatives <- function(source) {
  !is.null(source) && skew_of(without_constant(source)$entries)$errors > relatives_skew
}

# The inverse of a centred matrix with a ridge holds a constant, which may hide every negative
# entry. Its columns have equal sums.
without_constant <- function(source) {
  entries <- source$entries
  sums <- entries$sums
  is_hiding <- entries$negative == 0 && diff(range(sums)) < centring_noise * mean(sums)
  is_shifted <- !has_zeros(entries) && (is_hiding || needs_centring(source, "REML"))
  if (is_shifted) double_centred(source) else source
}

# Of the pairs' correlations: the `third` central moment, and the `skewness`, also in `errors` of
# that of as many independent normal values.
skew_of <- function(entries) {
  means <- entries$powers / entries$count
  second <- max(means[[2L]] - means[[1L]]^2, 0)
  third <- means[[3L]] - 3 * means[[1L]] * second - means[[1L]]^3
  skewness <- if (second > inversion_noise) third / second^1.5 else 0
  list(third = third, skewness = skewness, errors = skewness * sqrt(entries$count / 6))
}
