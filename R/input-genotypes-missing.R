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

# Fewer missing calls than this share are usual on a chip, and hardly move h2.
few_missing_calls <- 0.03

imputation_remark <- function(genotypes) {
  share <- mean(genotypes$markers$missing[minor_frequencies(genotypes) > 0])
  if (isTRUE(share > few_missing_calls)) {
    paste0(
      percent(share), " of the calls are missing, and each counts as its marker's mean. That can ",
      "move h2 either way by up to about that share",
      if (isTRUE(genotypes$vetted)) ", or more if the call rates are uneven",
      ", so it is better to impute them first."
    )
  }
}

# The genotypes that a matrix is made of.
called_genotypes <- function(genotypes, control) {
  used <- minor_frequencies(genotypes) > 0
  varying <- if (any(used)) genotypes[, used] else genotypes
  rates <- 1 - missing_by_person(varying)
  if (any(rates == 0)) {
    return(called_genotypes(without_people(genotypes, rates == 0, "without calls"), control))
  }
  if (any(used) && any(rates < 1) && !isTRUE(genotypes$vetted)) {
    # It takes a genomic matrix, which most panels pass both checks without.
    delayedAssign("pair_variance", relationship_variance(varying, control))
    check_even_calls(varying, rates, pair_variance, control)
    check_mean_imputation(varying, pair_variance)
  }
  genotypes
}

check_even_calls <- function(genotypes, rates, pair_variance, control) {
  check_failed_samples(genotypes, rates)
  if (length(rates) > 2L) {
    check_batches(genotypes, rates, control)
    check_rate_spread(genotypes, rates, pair_variance)
  }
}

refuse_uneven <- function(...) {
  abort(
    "genotypes", "The call rates are uneven, as from merged chips, batches or failed samples: ",
    ..., ". Impute the calls, or give `missing` to `read_genotypes()` or `as_genotypes()`: ",
    "`c(markers = 0.1)` keeps the markers that nearly all have, and `c(people = 0.1)` the people ",
    "who have nearly all. Everyone within a limit for `people` is used, however uneven."
  )
}

# With less than this share of the median call rate, a sample has failed or is from a smaller chip.
least_relative_call_rate <- 0.5
# So many standard errors allow for the extremes of chance.
chance_errors <- 5

check_failed_samples <- function(genotypes, rates) {
  usual <- stats::median(rates)
  chance <- chance_errors * sqrt(usual * (1 - usual) / ncol(genotypes))
  low <- which(rates < least_relative_call_rate * usual - chance)
  if (length(low) > 0L) {
    who <- if (is.null(genotypes$id)) low else genotypes$id[low]
    refuse_uneven(
      "the median is ", percent(usual), " of the calls, but ", counted(length(low), "individual"),
      if (length(low) == 1L) " has" else " have", " at most ", percent(max(rates[low])), " (",
      listing(who), ")"
    )
  }
}

# Pairs are judged in a sample, so that the checks stay linear in the size of the cohort.
sampled_people <- 500L
sampled_markers <- 2000L

# Steps of the golden ratio follow no period in a file's order, and draw no random numbers.
spread_sample <- function(size, most) {
  sort(utils::head(order((seq_len(size) * (sqrt(5) - 1) / 2) %% 1), most))
}

# Pairs' shared calls vary by this much more than their call rates explain where half the people
# lack the same third of the markers.
most_batching <- 0.1

check_batches <- function(genotypes, rates, control) {
  if (1 - mean(rates) <= few_missing_calls) {
    return(invisible())
  }
  rows <- spread_sample(nrow(genotypes), sampled_people)
  calls <- as.matrix(genotypes[rows, spread_sample(ncol(genotypes), sampled_markers)])
  shared <- shared_calls(!is.na(calls), control)
  totals <- rowSums(shared) - diag(shared)
  pairs <- lower.tri(shared)
  expected <- outer(totals, totals)[pairs]
  expected <- expected * sum(shared[pairs]) / sum(expected)
  excess <- (shared[pairs] - expected)^2 - expected * (1 - expected) / ncol(calls)
  # Few people give few pairs, whose scatter is itself uncertain.
  chance <- chance_errors * stats::sd(excess) * sqrt(length(excess))
  if (isTRUE(sum(excess) - chance > most_batching^2 * sum(expected^2))) {
    refuse_uneven("groups of individuals lack calls at the same markers")
  }
}

# The share of the markers at which both of each pair are `called`.
shared_calls <- function(called, control) {
  markers <- ncol(called)
  fields <- list(
    dosages = called + 0, stored_people = nrow(called), people = seq_len(nrow(called)),
    markers = seq_len(markers), centres = numeric(markers), scales = rep(markers^-0.5, markers)
  )
  call_genotypes(rs_genomic_matrix, fields, fields$people, control)
}

# The share of h2 by which missing calls may move it. Few studies have a standard error that small.
most_attenuation <- 0.1

# The diagonal follows the call rates, but people's variances do not. The likelihood weighs that
# evidence for an h2 of 0 against the relationships, each by its sum of squares.
check_rate_spread <- function(genotypes, rates, pair_variance) {
  others <- length(rates) - 1L
  chance <- mean(rates) * (1 - mean(rates)) / ncol(genotypes) *
    stats::qchisq(stats::pnorm(chance_errors), others) / others
  uneven <- max(stats::var(rates) - chance, 0) / mean(rates)^2
  attenuation <- function(variance) uneven / (uneven + others * variance)
  # Relationships vary least among unrelated people at independent markers.
  if (attenuation(1 / ncol(genotypes)) <= most_attenuation) {
    return(invisible())
  }
  lost <- attenuation(pair_variance)
  if (lost > most_attenuation) {
    refuse_uneven(
      "they run from ", percent(min(rates)), " to ", percent(max(rates)), ", which would lower h2 ",
      "by roughly ", percent(lost), " of itself"
    )
  }
}

# Between pairs, over the square of the mean diagonal.
relationship_variance <- function(genotypes, control) {
  rows <- spread_sample(nrow(genotypes), sampled_people)
  related <- call_genotypes(rs_genomic_matrix, panel_fields(genotypes), rows, control)
  stats::var(related[lower.tri(related)]) / mean(diag(related))^2
}

# The factor by which evenly missing calls multiply h2: the slope of the complete relationships on
# those that are left. Those shrink with the call rate, and gain noise from which calls they have.
imputation_bias <- function(genotypes, pair_variance) {
  rates <- 1 - genotypes$markers$missing
  rate <- mean(rates)
  noise <- mean(rates^2 * (1 - rates^2)) / (length(rates) * rate^2)
  signal <- 1 - noise / pair_variance
  # Relationships vary least among unrelated people at independent markers, where this is the rate.
  max(signal * rate / mean(rates^2), rate)
}

check_mean_imputation <- function(genotypes, pair_variance) {
  share <- mean(genotypes$markers$missing)
  if (share / (1 - share) <= most_attenuation) {
    return(invisible())
  }
  bias <- imputation_bias(genotypes, pair_variance) - 1
  if (isTRUE(abs(bias) > most_attenuation)) {
    abort(
      "genotypes", percent(share), " of the calls are missing. Counting each as its marker's mean ",
      "would ", if (bias > 0) "raise" else "lower", " h2 by roughly ", percent(abs(bias)), " of ",
      "itself. Impute the calls, or give `missing` to `read_genotypes()` or `as_genotypes()`: ",
      "`c(markers = 0.1)` keeps the markers that nearly all have, and `c(people = 1)` accepts the ",
      "bias."
    )
  }
}
