# Missing calls: the user's limits on them, and what matrices and models do about the rest.

check_missing_limits <- function(missing) {
  if (is.null(missing)) {
    return(NULL)
  }
  limits <- if (is.list(missing)) unlist(missing) else missing
  is_named <- length(limits) > 0L && length(intersect(names(limits), c("people", "markers"))) ==
    length(limits)
  if (!is.numeric(limits) || !is_named || !isTRUE(all(limits >= 0 & limits <= 1))) {
    abort(
      "argument", "`missing` must name the largest share of missing calls, from 0 to 1, for ",
      "people, markers or both, as in `c(people = 0.1, markers = 0.1)`."
    )
  }
  as.list(limits)
}

# People go first and then markers, as with PLINK's --mind and --geno.
with_most_missing <- function(genotypes, limits) {
  if (is.null(limits)) {
    return(genotypes)
  }
  above <- function(shares, limit, noun) {
    over <- shares > limit
    if (all(over)) {
      abort(
        "genotypes", "Every ", noun, " lacks more than ", percent(limit), " of the calls, and the ",
        "best lacks ", percent(min(shares)), ". Raise that limit in `missing`."
      )
    }
    over
  }
  why <- function(limit) paste("with over", percent(limit), "of the calls missing")
  shares <- missing_by_person(genotypes)
  genotypes <- without_people(genotypes, shares == 1, "without calls")
  if (!is.null(limits$people)) {
    over <- above(shares[shares < 1], limits$people, "individual")
    genotypes <- without_people(genotypes, over, why(limits$people))
    genotypes$vetted <- TRUE
  }
  if (!is.null(limits$markers)) {
    over <- above(genotypes$markers$missing, limits$markers, "marker")
    genotypes <- without_markers(genotypes, over, why(limits$markers))
  }
  genotypes
}

percent <- function(share) paste0(signif(100 * share, 2L), "%")

missing_by_person <- function(genotypes) {
  if (all(genotypes$markers$missing == 0)) {
    return(numeric(nrow(genotypes)))
  }
  tally_of(genotypes)$gaps / ncol(genotypes)
}

# Their records are then dropped, where those of anyone else who is absent are an error.
without_people <- function(genotypes, out, why) {
  if (!any(out)) {
    return(genotypes)
  }
  if (all(out)) abort("genotypes", "No individual has any calls.")
  kept <- genotypes[!out, ]
  was_kept <- if (is.null(genotypes$kept)) rep(TRUE, length(out)) else genotypes$kept
  kept$kept <- replace(was_kept, was_kept, !out)
  kept$dropped <- c(genotypes$dropped, genotypes$id[out])
  who <- if (is.null(genotypes$id)) which(was_kept)[out] else genotypes$id[out]
  kept$remarks <- c(kept$remarks, note_on(who, "Left out ", "individual", paste0(" ", why)))
  kept
}

# Counting a missing call as the mean changes h2 by at most about this share of itself, or else the
# matrix is made pair by pair.
most_imputation_bias <- 0.03
# Linkage leaves a genome with no more independent markers than this.
most_independent_markers <- 1e5
# With less than this share of the best call rate, a sample has failed or is from a smaller chip.
least_relative_call_rate <- 0.5

# The `genotypes` that a matrix is made of, and whether it must be made `by_pairs`.
called_genotypes <- function(genotypes) {
  varying <- function(genotypes) {
    used <- minor_frequencies(genotypes) > 0
    if (any(used)) genotypes[, used] else genotypes
  }
  shares <- missing_by_person(varying(genotypes))
  if (any(shares == 1)) {
    return(called_genotypes(without_people(genotypes, shares == 1, "without calls")))
  }
  markers <- max(sum(minor_frequencies(genotypes) > 0), 1)
  check_call_rates(genotypes, 1 - shares, markers)
  # The mean shrinks all relationships by the share that is missing. It also makes the diagonal
  # uneven, which the likelihood weighs against entries off it that have a variance of 1 / markers.
  independent <- min(markers, most_independent_markers)
  uneven <- mean((shares - mean(shares))^2) * independent / length(shares)
  list(genotypes = genotypes, by_pairs = mean(shares) + uneven > most_imputation_bias)
}

check_call_rates <- function(genotypes, rates, markers) {
  # Five standard errors allow for the extremes of chance.
  chance <- 5 * sqrt(mean(rates) * (1 - mean(rates)) / markers)
  low <- which(rates < least_relative_call_rate * max(rates) - chance)
  if (length(low) > 0L) {
    who <- if (is.null(genotypes$id)) low else genotypes$id[low]
    refuse_uneven(
      genotypes, "the best has ", percent(max(rates)), " of the calls, but ",
      counted(length(low), "individual"), if (length(low) == 1L) " has" else " have", " at most ",
      percent(max(rates[low])), " (", listing(who), ")"
    )
  }
}

refuse_uneven <- function(genotypes, ...) {
  if (!isTRUE(genotypes$vetted)) {
    abort(
      "genotypes", "The call rates are uneven, as from merged chips, batches or failed samples: ",
      ..., ". Give `missing` to `read_genotypes()` or `as_genotypes()`: `c(markers = 0.1)` keeps ",
      "the markers that nearly all have, `c(people = 0.1)` the people who have nearly all, and ",
      "`c(people = 1)` keeps both, and relates each pair by the calls that it shares."
    )
  }
}

# Pairs' shared calls vary by this much more than their call rates explain where half the people
# lack the same third of the markers.
most_batching <- 0.1
# The sums, the shared calls, and an eigendecomposition.
pairwise_copies <- 6

# The `matrix`, and the `factors` that src/rust/mixed/src/genotypes/pairs.rs describes.
pairwise_matrix <- function(genotypes, control, method = "gcta") {
  size <- 8 * pairwise_copies * nrow(genotypes)^2 / 2^30
  if (size > control$memory) {
    abort(
      "memory", "Too many calls are missing (", percent(mean(genotypes$markers$missing)), "), or ",
      "too unevenly, to count each as the mean. Relating ", counted(nrow(genotypes), "individual"),
      " pair by pair takes ", signif(size, 3), " GiB, and `memory` allows ", control$memory,
      ". Raise it, impute the calls, or drop the worst people and markers with `missing`."
    )
  }
  fields <- panel_fields(genotypes, method)
  variances <- fields$scales^2 * fields$centres * (ploidy_of(genotypes) - fields$centres)
  rows <- seq_len(nrow(genotypes))
  pairs <- call_genotypes(
    rs_pairwise_matrix, fields, rows, control,
    shares = variances / sum(variances)
  )
  if (pairs$batching > most_batching) {
    refuse_uneven(genotypes, "groups of individuals lack calls at the same markers")
  }
  pairs
}
