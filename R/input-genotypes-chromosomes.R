# Which of a file's markers are on autosomes. As in PLINK's matrix, unplaced markers and those on
# scaffolds count as such.

check_chromosomes <- function(chromosomes) {
  is_codes <- is.character(chromosomes) || is.numeric(chromosomes) || is.factor(chromosomes)
  if (!is_codes || length(chromosomes) == 0L || anyNA(chromosomes)) {
    abort(
      "argument", "`chromosomes` must be \"autosomes\", \"all\", or codes such as `1:22`, not ",
      describe_value(chromosomes), "."
    )
  }
  chromosome_key(chromosomes)
}

# "Chr01" and "1" have one key, and so do "chrX" and "chrX_KI270880v1_alt".
chromosome_key <- function(codes) {
  keys <- sub("^(chromosome|chrom|chr|ch)[-_.]?(?!loro)", "", tolower(trimws(codes)), perl = TRUE)
  keys <- sub("^([0-9]+|[xyzw])_.*(random|alt|fix|unloc.*)$", "\\1", keys)
  # The human reference's accessions.
  keys <- sub("^nc_0000([0-2][0-9])([.][0-9]+)?$", "\\1", sub("^nc_012920.*", "mt", keys))
  numbered <- grepl("^[0-9]+([.]0+|([.][0-9]+)?e[+][0-9]+)?$", keys)
  replace(keys, numbered, sprintf("%.0f", as_number(keys[numbered])))
}

# Sex chromosomes, their pseudoautosomal regions, mitochondria and plastids.
other_than_autosomes <- paste0(
  "^([xyzw][12]?|xy|zw|(x_?)?(non_?)?par[12]?|par_?[xy]|[xy]_?(non_?)?par[12]?|",
  "m|mt(dna)?|mito.*|pt|pltd|cp|plastid|chloroplast)$"
)

# `whole` has all the file's people and markers, which are the evidence. `find_sex` gives their sex.
on_chromosomes <- function(genotypes, wanted, whole, find_sex) {
  codes <- unique(whole$markers$chromosome)
  keys <- chromosome_key(codes)
  out <- if (identical(wanted, "all")) {
    FALSE
  } else if (identical(wanted, "autosomes")) {
    are_not_autosomes(keys, match(whole$markers$chromosome, codes), whole, find_sex)
  } else {
    !keys %in% wanted
  }
  off <- genotypes$markers$chromosome %in% codes[out]
  left <- listing(unique(genotypes$markers$chromosome[off]), 8L, quote = "")
  if (all(off)) {
    abort(
      "genotypes", "No marker is on ", if (identical(wanted, "autosomes")) "an autosome" else
        "the `chromosomes` asked for", ": they are on ", left, ". Set `chromosomes = \"all\"` to ",
      "use them."
    )
  }
  why <- if (identical(wanted, "autosomes")) "not on autosomes" else "on other chromosomes"
  genotypes <- without_markers(genotypes, off, paste0(why, " (", left, ")"))
  without_markers(genotypes, (genotypes$markers$position < 0) %in% TRUE, "with a negative position")
}

# For each of the `keys`. `place` is each marker's among them.
are_not_autosomes <- function(keys, place, whole, find_sex) {
  keys <- without_stems(keys)
  named <- grepl(other_than_autosomes, keys)
  # Among Roman numerals, X is the tenth.
  if (any(c("ix", "xi") %in% keys)) named[keys == "x"] <- FALSE
  numbers <- as_number(ifelse(grepl("^[0-9]+$", keys), keys, NA))
  has_named_x <- any(c("x", "z") %in% keys[named])
  shown <- single_by_calls(replace(place, named[place], NA), whole, find_sex())[seq_along(keys)]
  x <- numbered_x(numbers[place], whole, shown[place], has_named_x)
  # Unplaced markers are a mixture.
  named | (numbers >= x | shown & keys != "0") %in% TRUE
}

# Beside BTA1 and BTA2, or LG1 and LG2, the X is called BTAX or LGX.
without_stems <- function(keys) {
  for (stem in unique(sub("[0-9]+$", "", grep("^[^0-9]+0*[12]$", keys, value = TRUE)))) {
    rest <- substring(keys, nchar(stem) + 1L)
    is_named <- startsWith(keys, stem) & grepl(other_than_autosomes, rest)
    keys[is_named] <- rest[is_named]
  }
  keys
}

# PLINK numbers X, Y, XY and MT after the last autosome.
codes_after_x <- 3L
# Pigs have 18 autosomes. Species with fewer have no such custom, so only their calls show an X.
least_numbered_x <- 19L
# X in people, sheep, cattle, horses and dogs; and the last autosome in chickens and the last three.
usual_x <- c(23L, 27L, 30L, 32L, 39L)
usual_last_autosome <- c(28L, 29L, 31L, 38L)

# The number that stands for X, or Inf. `number` is each marker's chromosome, or NA, and
# `by_calls` is single_by_calls() of that chromosome.
numbered_x <- function(number, whole, by_calls, has_named_x) {
  present <- sort(unique(number[which(number > 0)]))
  last <- max(present, 0)
  could_be <- function(x) x[x >= max(last - codes_after_x, least_numbered_x) & x <= last]
  verdicts <- x_verdicts(could_be(present), present, number, whole, by_calls)
  # A file that names X has no number for it.
  may_be <- !has_named_x && !last %in% usual_last_autosome
  usual <- if (may_be) setdiff(could_be(usual_x), could_be(present)[verdicts %in% FALSE])
  # A species with 23 to 26 autosomes would have the last ones, and most of the others.
  if (23L %in% usual && (!all(23:last %in% present) || length(present) < last / 2)) {
    return(23L)
  }
  shown <- could_be(present)[which(verdicts)]
  if (length(shown) == 0L && length(usual) > 0L) {
    abort(
      "genotypes", "The chromosomes are numbered up to ", last, ", and neither the positions nor ",
      "the sexes show whether ", paste(usual, collapse = " or "), " is X. Give the autosomes, as ",
      "in `chromosomes = 1:", max(usual) - 1L, "`, or set `chromosomes = \"all\"`."
    )
  }
  min(shown, Inf)
}

# For each candidate, TRUE for X, FALSE for an autosome, or NA.
x_verdicts <- function(candidates, present, number, whole, by_calls) {
  if (length(candidates) == 0L) {
    return(logical())
  }
  lengths <- tapply(whole$markers$position, factor(match(number, present)), max)
  verdicts <- vapply(candidates, x_by_length, NA, present, lengths)
  open <- is.na(verdicts)
  if (any(open) && !any(verdicts, na.rm = TRUE)) {
    verdicts[open] <- by_calls[match(candidates[open], number)]
  }
  verdicts
}

# In base pairs, from a bird's Z to the longest X of a mammal.
x_lengths <- c(7e7, 2e8)
# Autosomes are numbered from long to short, so X is at least this much longer than the last three.
least_x_ratio <- 1.5
# An autosome near the end is shorter than the first by this factor, and exceeds none of the last
# three by it.
autosome_ratio <- 1.2
# Where the first chromosome is shorter than this, the positions are not those of a whole genome.
least_first_length <- 1e7

x_by_length <- function(candidate, present, lengths) {
  span <- lengths[[match(candidate, present)]]
  before <- lengths[present %in% (candidate - 1:3)]
  if (anyNA(c(span, before, lengths[[1L]])) || length(before) == 0L) {
    return(NA)
  }
  is_x <- all(span >= x_lengths[[1L]], span <= x_lengths[[2L]], span > least_x_ratio * before)
  is_autosome <- lengths[[1L]] > max(least_first_length, autosome_ratio * span) &&
    span < max(x_lengths[[1L]], autosome_ratio * before)
  if (is_x || is_autosome) is_x else NA
}

# This many people of each sex, at this many markers, show how heterozygous they are.
sampled_calls <- 300L
# With one X, only errors and the pseudoautosomal region leave heterozygous calls: under this share
# of those expected. It takes this many expected to tell.
most_hemizygous_share <- 0.25
telling_heterozygotes <- 50

# Of the sets with the most markers, this many are judged.
most_judged_sets <- 200L

# For each numbered `set` of markers: TRUE if one sex lacks heterozygotes there and has them
# elsewhere, FALSE if males have them, and otherwise NA.
single_by_calls <- function(set, whole, sex) {
  verdicts <- rep(NA, max(set, 0L, na.rm = TRUE))
  sexes <- lapply(c(male = "1", female = "2"), function(code) which(sex == code))
  members <- split(seq_along(set), factor(set, seq_along(verdicts)))
  judged <- utils::head(order(-lengths(members)), min(sum(lengths(members) > 0L), most_judged_sets))
  if (length(judged) < 2L || all(lengths(sexes) == 0L)) {
    return(verdicts)
  }
  shares <- lapply(sexes, heterozygous_shares, whole, members[judged])
  lacks <- lapply(shares, `<`, most_hemizygous_share)
  replace(verdicts, judged, lacks$male | lacks$female %in% TRUE)
}

# For each set of markers, these people's heterozygotes as a share of what the other sets suggest.
heterozygous_shares <- function(people, whole, sets) {
  if (length(people) == 0L) {
    return(rep(NA, length(sets)))
  }
  found <- vapply(sets, function(set) unlist(heterozygotes(whole, people, set)), numeric(2L))
  elsewhere <- rowSums(found) - found
  usual <- elsewhere[1L, ] / elsewhere[2L, ]
  expected <- found[2L, ] * usual
  # What inbred lines have left of their heterozygotes lies on a few chromosomes.
  is_telling <- usual >= least_heterozygosity & expected >= telling_heterozygotes
  ifelse(is_telling, found[1L, ] / expected, NA)
}

# A file without chromosomes is judged in runs of at least this many markers.
least_run <- 10L

# Refuses the `chosen` markers of a file without chromosomes, if some of them are on X.
check_unplaced <- function(chosen, whole, sex) {
  run <- ceiling(seq_len(ncol(whole)) / max(least_run, ceiling(ncol(whole) / most_judged_sets)))
  run[-chosen$columns] <- NA
  single <- which(single_by_calls(run, whole, sex)[run])
  if (length(single) > 0L) {
    abort(
      "genotypes", "The file names no chromosomes, but one sex lacks heterozygotes at about ",
      counted(length(single), "marker"), " between numbers ", min(single), " and ", max(single),
      ", as on a sex chromosome. Choose the autosomes' `markers`, write the file with `plink ",
      "--autosome`, or set `chromosomes = \"all\"`."
    )
  }
}

# How many are `seen` in a sample of these calls, and how many random mating would give.
heterozygotes <- function(genotypes, people, markers) {
  spread <- function(all) all[spread_sample(length(all), sampled_calls)]
  sample <- genotypes[spread(people), spread(markers)]
  frequency <- sample$markers$frequency
  called <- nrow(sample) * (1 - sample$markers$missing)
  list(
    seen = sum(as.matrix(sample) == 1, na.rm = TRUE),
    expected = sum(2 * called * frequency * (1 - frequency), na.rm = TRUE)
  )
}
