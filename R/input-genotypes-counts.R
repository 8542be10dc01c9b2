# A user's matrix or table as allele counts: which columns are markers, and how they are coded.

# Gives the `counts`, the people's `id`, the `ploidy`, and `remarks` on what was done to get them.
allele_counts <- function(x, ploidy) {
  x <- people_by_markers(x)
  labels <- label_columns(x, ploidy)
  others <- sort(unique(c(unlist(labels), dominance_columns(colnames(x)))))
  counts <- marker_columns(x, others)
  coding <- coding_of(counts, ploidy)
  column <- function(at) if (length(at) > 0L) x[, at[[1L]]]
  list(
    counts = if (coding$shift == 0) counts else counts + coding$shift, ploidy = coding$ploidy,
    id = if (length(labels$id) == 0L) {
      side_names(rownames(counts), "`x`")
    } else {
      scoped_ids(column(labels$id), column(labels$family), "`x`")
    },
    remarks = if (coding$shift != 0) "The codes -1, 0 and 1 are read as 0, 1 and 2 copies."
  )
}

people_by_markers <- function(x) {
  if (inherits(x, "Matrix")) x <- as.matrix(x)
  if (!is.data.frame(x) && !(is.matrix(x) && is.numeric(x)) || any(dim(x) == 0L)) {
    abort(
      "genotypes", "`x` must be a numeric matrix or a table of people by markers, not ",
      describe_value(x), ".",
      if (is.character(x)) " IDs belong in a matrix's row names. A file needs `read_genotypes()`."
    )
  }
  if (is.data.frame(x)) as.data.frame(x) else x
}

# The columns that describe a person mostly come first, as six do in PLINK's .raw file. Among the
# many after those, only these names are sought.
most_label_columns <- 8L
plink_labels <- c("id", "fid", "iid", "sid", "pat", "mat", "sex", "phenotype", "pheno1")

# The places of the `id`, the `family`, and the `rest` of the columns that are no markers.
label_columns <- function(x, ploidy) {
  names <- as.character(colnames(x))
  sought <- which(seq_along(names) <= most_label_columns | tolower(names) %in% plink_labels)
  names <- names[sought]
  family <- sought[record_columns(names, "family")]
  rest <- sought[is_parent_column(names) | column_key(names) %in% plink_labels[-(1:3)]]
  # No marker has a different whole number for everyone, unless there are very few.
  first <- x[, 1L]
  is_numbered <- is.numeric(first) && nrow(x) > max(ploidy, 2) + 1 && !anyDuplicated(first) &&
    isTRUE(all(first == round(first)) && max(first) > max(ploidy, 2))
  text <- if (is.data.frame(x)) which(vapply(x, is_text, NA, USE.NAMES = FALSE))
  named <- c(
    sought[record_columns(names, "id")], intersect(sought[columns_named(names, "id")], c(1L, text))
  )
  # Letters such as AA and AG repeat, and IDs do not.
  distinct <- Filter(function(at) anyDuplicated(x[, at]) == 0L, intersect(text, c(1L, ncol(x))))
  id <- setdiff(c(named, distinct, if (is_numbered) 1L), c(family, rest))
  # write.csv() puts row names before the IDs.
  list(id = utils::head(id, 1L), family = family, rest = c(rest, intersect(id, 1L)))
}

# PLINK's `--recode AD` follows each marker with whether the call is heterozygous.
dominance_columns <- function(names) which(endsWith(as.character(names), "_HET"))

marker_columns <- function(x, others) {
  if (length(others) == ncol(x)) abort("genotypes", "`x` has no columns of markers.")
  if (length(others) > 0L) {
    x <- `colnames<-`(x[, -others, drop = FALSE], colnames(x)[-others])
  }
  if (is.matrix(x)) {
    return(x)
  }
  empty <- function(values) is.logical(values) && all(is.na(values))
  odd <- which(!vapply(x, function(values) is.numeric(values) || empty(values), NA))
  if (length(odd) > 0L) {
    values <- unique(as.character(x[[odd[[1L]]]]))
    abort(
      "genotypes", "Markers must be numbers, and `x` has ", counted(length(odd), "other column"),
      ": ", listing(names(x)[odd]), ". The first holds ",
      listing(values[order(!is.na(as_number(values)))]), ". Keep one column of distinct IDs, ",
      "and code each marker as copies of one allele, with NA for a missing call."
    )
  }
  counts <- as.matrix(x)
  if (is.logical(counts)) counts + 0L else counts
}

# Homozygotes are not absent by chance where this many are expected.
telling_homozygotes <- 10
# Heterozygotes exceed their expected number by more only if the codes mean something else.
most_heterozygote_excess <- 1.1

# The `ploidy`, and the `shift` that makes the codes counts.
coding_of <- function(counts, ploidy) {
  limits <- suppressWarnings(c(min(counts, na.rm = TRUE), max(counts, na.rm = TRUE)))
  if (limits[[1L]] > limits[[2L]]) abort("genotypes", "`x` has no calls: every value is missing.")
  top <- if (is.null(ploidy)) 2 else ploidy
  is_centred <- all(top == 2, limits == c(-1, 1))
  if (is_centred && lows_are_homozygotes(counts)) {
    return(list(ploidy = 2, shift = 1))
  }
  outside <- limits[limits < 0 | limits > top]
  if (length(outside) > 0L) {
    abort(
      "genotypes", "Genotypes are counts or dosages from 0 to ", top, ", and `x` holds ",
      listing(outside, quote = ""), ". Write a missing call as NA. For polyploids give `ploidy`, ",
      "such as 4. Add 1 to the codes -1, 0 and 1, and take 1 from the codes 1, 2 and 3."
    )
  }
  if (is.null(ploidy) && (limits[[2L]] <= 1 || limits[[1L]] >= 1)) check_homozygotes(counts, limits)
  if (top > 2) check_not_shares(counts, limits, top)
  list(ploidy = top, shift = 0)
}

# Among -1, 0 and 1, the -1 may be a homozygote or a missing call. A homozygote is common just where
# the other calls are mostly 0, and a missing call is not tied to the other calls. In a cross of two
# parents no marker differs in frequency, and there the two homozygotes are equally common.
lows_are_homozygotes <- function(codes) {
  count <- function(code) colSums(codes == code, na.rm = TRUE)
  lows <- count(-1)
  zeros <- count(0)
  highs <- count(1)
  called <- lows + zeros + highs
  known <- zeros + highs > 0
  tie <- suppressWarnings(
    stats::cor((lows / called)[known], (zeros / (zeros + highs))[known], method = "spearman")
  )
  expected <- sum((called - (highs - lows)^2 / called) / 2, na.rm = TRUE)
  has_excess <- sum(zeros) > most_heterozygote_excess * expected
  least_tie <- least_frequency_ties[[1L + has_excess]]
  is_cross <- !has_excess && abs(sum(highs - lows)) < most_imbalance * sum(highs + lows) &&
    findInterval(sum(zeros) / sum(called), doubtful_zeros) != 1L
  sum(zeros) == 0 || is_cross || isTRUE(tie > max(least_tie, chance_errors / sqrt(sum(known))))
}

# Inbred lines with a few heterozygotes exceed the first correlation. An excess of zeros needs the
# second, which one family of full sibs exceeds.
least_frequency_ties <- c(0.2, 0.5)
# Drift and distorted segregation leave the homozygotes of a cross closer than this share.
most_imbalance <- 0.1
# An F2 has more heterozygotes than these shares, and inbred lines have fewer. Between them lie the
# codes 0 and 1 with about a third of the calls missing.
doubtful_zeros <- c(0.2, 0.45)

check_homozygotes <- function(counts, limits) {
  is_low <- limits[[2L]] <= 1
  frequency <- abs(colMeans(counts, na.rm = TRUE) / 2 - !is_low)
  if (nrow(counts) * sum(frequency^2, na.rm = TRUE) > telling_homozygotes) {
    abort(
      "genotypes", "`x` has only values from ", if (is_low) "0 to 1" else "1 to 2", ", so no ",
      "marker has both homozygotes. For inbred lines, haploids or shares of an allele, give ",
      "`ploidy = 1`", if (!is_low) " with `x - 1`", ". If 1 is a heterozygote, as in a backcross, ",
      "give `ploidy = 2`."
    )
  }
}

check_not_shares <- function(counts, limits, ploidy) {
  if (limits[[2L]] <= 1 && any(counts %% 1 > 0, na.rm = TRUE)) {
    abort(
      "genotypes", "`x` holds shares from 0 to 1, and `ploidy` is the count of a homozygote. Give ",
      "`ploidy = 1`, or multiply `x` by ", ploidy, "."
    )
  }
}
