# What kind of matrix the user gave, and so what its component counts for in h2.
#
# In a pedigree's matrix 0 means unrelated, and the mean diagonal is the variance. A marker matrix
# has no such zero: a constant in it is absorbed by the mean, and must not count as variance.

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

# Sibs differ by at least this share of their variance, unless they are almost fully inbred.
# Duplicates in a marker matrix differ by no more than what was added to its diagonal.
least_sib_difference <- 0.1
# Sibs are sought among this many pairs with equal sums. Others are equal by chance.
most_sib_trials <- 50L

# Whether two individuals differ, yet have the same relationship to everyone else. Markers never
# show that, and a pedigree does for sibs without offspring.
has_sibs <- function(matrix, diagonal, sums) {
  order <- order(sums)
  noise <- inversion_noise * max(diagonal)
  ties <- which(diff(sums[order]) <= noise)
  pairs <- cbind(order[ties], order[ties + 1L])
  pairs <- pairs[matrix[pairs] < (1 - least_sib_difference) * diagonal[pairs[, 1L]], , drop = FALSE]
  any(vapply(seq_len(min(nrow(pairs), most_sib_trials)), function(trial) {
    pair <- pairs[trial, ]
    all(abs(matrix[-pair, pair[[1L]]] - matrix[-pair, pair[[2L]]]) <= noise)
  }, NA))
}

# A pedigree's entries are sums of halves, quarters and so on, exact in a double for 22 generations.
deepest_halving <- 44

# Whether the entries are such sums, with the diagonal of an inbred pedigree's matrix or kinships.
# Numbers from single precision are such sums too, but fill its 24 binary digits.
has_halves <- function(matrix, diagonal) {
  entries <- c(matrix[, 1L], matrix[, length(diagonal)], diagonal)
  entries <- entries[entries > 0]
  is_whole <- function(values) all(values == round(values))
  digits <- entries / 2^floor(log2(entries))
  is_single <- is_whole(digits * 2^23) && !is_whole(digits * 2^22)
  is_inbred <- function(own) all(own >= 1 & own <= 2) && any(own != own[[1L]])
  (is_inbred(diagonal) || is_inbred(2 * diagonal)) && is_whole(entries * 2^deepest_halving) &&
    !is_single
}

# Rounding leaves a centred matrix's columns with sums below this share of its variance.
centring_noise <- 1e-4

# ML sees any constant. REML beside a mean sees none, which spares a copy, unless the constant makes
# the matrix indefinite or is large enough to cost digits.
needs_centring <- function(constant, variance, size, method) {
  size * abs(constant) > centring_noise * variance &&
    (method == "ML" || constant < 0 || constant > variance)
}

# Adds `markers`, whether the source is a marker matrix, and centres one that needs it.
with_kind <- function(source, method) {
  entries <- source$entries
  size <- length(source$diagonal)
  sums <- entries$sums
  is_pedigree <- has_zeros(entries) || entries$negative == 0 &&
    (has_sibs(source$matrix, source$diagonal, sums) || has_halves(source$matrix, source$diagonal))
  constant <- mean(sums) / size
  variance <- mean(source$diagonal) - constant
  source$markers <- !is_pedigree && variance > inversion_noise * abs(constant)
  if (source$markers && needs_centring(constant, variance, size, method)) {
    shift <- sums / size - constant / 2
    source$matrix <- as.matrix(source$matrix) - tcrossprod(cbind(shift, 1), cbind(1, shift))
    source$diagonal <- diag(source$matrix, names = FALSE)
    source$note <- paste(source$what, "was centred, as a marker matrix. `I()` prevents that.")
    source$entries <- entries_of(source)
  }
  source
}

# Relatives stand out as positive entries in a relationship matrix, and as negative ones in its
# inverse. A pedigree's inverse is also mostly zeros, with more parents than mates.
looks_inverted <- function(source) {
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
  means <- entries$powers / entries$count
  second <- max(means[[2L]] - means[[1L]]^2, 0)
  third <- means[[3L]] - 3 * means[[1L]] * second - means[[1L]]^3
  # One outlier in a centred matrix can skew it, but cannot bring `third` below -1 / size^2.
  third < -second^1.5 && third < -2 / size^2
}

# What each component counts for in a share of the variance. One column, or one for each column of
# `seen`. A matrix counts by its mean diagonal over the records used, less its mean if it is from
# markers, and any other component counts as 1.
share_weights <- function(input, seen) {
  weights <- matrix(1, length(input$components), max(1L, ncol(seen)))
  rownames(weights) <- input$components
  if (is.null(seen)) seen <- matrix(TRUE, length(input$rows))
  # A trait with no records fails later, and alone.
  seen[, colSums(seen) == 0] <- TRUE
  for (effect in Filter(function(effect) !is.null(effect$source), input$effects)) {
    name <- effect$name
    source <- input$matrices[[effect$source]]
    known <- first_levels(effect) > 0L
    level <- first_levels(effect)[known]
    if (mean(source$diagonal[level]) <= 0) {
      abort("matrix", "The diagonal of `", name, "` has only zeros for these records.")
    }
    shares <- matrix(0, length(source$diagonal), ncol(seen))
    shares[unique(level), ] <- rowsum(seen[known, , drop = FALSE] + 0, level, reorder = FALSE)
    shares <- shares / rep(colSums(shares), each = nrow(shares))
    weight <- drop(source$diagonal %*% shares)
    if (source$markers) {
      centred <- weight - mean_entries(source, shares, input$control)
      weight <- ifelse(centred > inversion_noise * weight, centred, weight)
    }
    weights[name, ] <- weight
  }
  weights
}

# The `entries` of the terms' covariances that add up to a record's variance, as a table of their
# `term` and two columns `a` and `b`, and their `weights` in it. The first is h2's numerator. There
# are none unless the model has a genetic term or joint traits, and all records have one variance.
variance_shares <- function(input, seen, joint) {
  weights <- share_weights(input, seen)
  terms <- c(input$effects, list(input$residual))
  own <- lapply(terms, shared_entries, input$pedigree)
  if (!input$genetic && !joint || any(lengths(own) == 0L)) {
    return(list(weights = weights[0L, , drop = FALSE]))
  }
  each <- function(field) unlist(lapply(own, `[[`, field))
  term <- rep(seq_along(own), lengths(lapply(own, `[[`, "a")))
  list(
    entries = list(term = term, a = each("a"), b = each("b")),
    weights = `rownames<-`(weights[term, , drop = FALSE], each("name"))
  )
}

# An individual and its parent are related by a half, so their effects' covariance counts once.
shared_entries <- function(term, pedigree) {
  if (!is.null(term$design)) {
    return(NULL)
  }
  if (length(term$columns) == 1L) {
    return(list(a = 1L, b = 1L, name = term$name))
  }
  is_parent <- function(parents) {
    own <- c(0L, parents)[term$level[, 1L] + 1L]
    mean((own == term$level[, 2L])[term$level[, 2L] > 0L]) > 0.5
  }
  related <- term$kind == "pedigree" && length(term$columns) == 2L &&
    (is_parent(pedigree$dam) || is_parent(pedigree$sire))
  if (related) {
    kept <- seq_len(if (anyDuplicated(term$parts) > 0L) 3L else 2L)
    name <- paste0(term$name, "_", c(term$columns, "cov"))
    list(a = c(1L, 2L, 1L)[kept], b = c(1L, 2L, 2L)[kept], name = name[kept])
  }
}

# The matrix's mean over the pairs of records, for each column of its rows' `shares` in them.
mean_entries <- function(source, shares, control) {
  if (nrow(shares) == length(source$entries$sums) && all(shares == shares[[1L]])) {
    return(sum(source$entries$sums) / nrow(shares)^2)
  }
  if (is_genotypes(source$matrix)) {
    return(colSums(marker_sums(source$matrix, shares, control)^2))
  }
  colSums(shares * as.matrix(source$matrix %*% shares))
}

# `weights` has a row for each component. With several columns their mean is shown.
h2_formula <- function(weights) {
  factors <- signif(rowMeans(weights), 4L)
  terms <- paste0(ifelse(factors == 1, "", paste(factors, "* ")), rownames(weights))
  paste0("h2 = ", terms[[1L]], " / (", paste(terms, collapse = " + "), ")")
}

h2_definition <- function(input, weights) {
  markers <- vapply(input$matrices, `[[`, NA, "markers")
  paste0(
    h2_formula(weights), ".",
    if (any(!markers)) " A matrix counts by its mean diagonal over the records used.",
    if (any(markers)) {
      " A marker matrix counts by its mean diagonal less its mean, over the records used."
    },
    if (!is.null(input$pedigree)) " The pedigree's variance is that of its base population."
  )
}
