# Genotypes are plain data, and a model stores them as they are:
#
# store      a .bed file's `path`, its bytes as `packed`, or `dosages`; and its `stored_people`
# rows, columns  the places in the store of the people and markers chosen
# id         the people's IDs, or NULL
# markers    a row for each marker chosen; ?genotypes has its columns
# checksums  of each chosen marker's bytes in the file
#
# These are absent where they do not apply:
#
# ploidy     if it is not 2
# remarks    sentences on what was left out or recoded, which print() shows
# uncalled   how many people had no call when the calls were last counted
# dropped    the IDs of those left out for their missing calls
# kept       whether each of the people as given was not, for records that are matched by position
# vetted     TRUE if the user has set a limit on people's missing calls

#' Genotypes
#'
#' `read_genotypes()` opens PLINK's binary files or its `.raw` file, and `as_genotypes()` takes a
#' matrix or a table. Give the result to [pedigree_profile()] as `K`, or to [genomic_matrix()].
#' Printing the genotypes, or a result from them, says what was left out.
#'
#' The calls stay in the `.bed` file. Each use reads those that it needs, at two bits a call, and
#' checks that they have not changed. A saved result therefore needs the file, at the same path, for
#' new fits and predictions. Its tables and plots do not.
#'
#' A `.pgen` file is read into memory: at two bits a call, or eight bytes if it has dosages. The ALT
#' allele is counted, and several ALT alleles count as one.
#'
#' Allele frequencies are those of the people chosen. Markers that are monomorphic in those people
#' keep their place, and so do people without any call, but no matrix or model uses them.
#'
#' @section Missing calls:
#' A missing call counts as its marker's mean. That can move h2 either way, by up to about the share
#' of calls that are missing, so it is better to impute first where many are. A result says so if
#' over 3% are missing. Matrices and models refuse genotypes whose h2 would move by over a tenth of
#' itself, unless `missing` has a limit for `people`.
#'
#' They also refuse uneven calls: where someone has under half the median call rate, where
#' groups lack the same markers, as on merged chips, or where the call rates differ enough to lower
#' h2 by over a tenth of itself. Choose with `missing`. A limit for `markers` alone keeps the
#' markers that the chips share. With a limit for `people`, all who are within it are used, however
#' uneven. A model drops the records of those who were left out.
#'
#' Shallow sequencing also calls some heterozygotes as homozygotes. That error is not modelled.
#'
#' @section Chromosomes:
#' `"autosomes"` leaves out X, Y, Z, W, pseudoautosomal regions, mitochondria and plastids, in any
#' letter case and with or without `chr`. It keeps unplaced markers and scaffolds, as PLINK's matrix
#' does. Markers with a negative position are always left out.
#'
#' PLINK numbers X after the last autosome: 23 in people, 30 in cattle. One of the last four numbers
#' is taken for X if it is far longer than those before it, or if one sex in the `.fam` file lacks
#' heterozygotes there. Where the files leave that open, as with 1 to 26 and neither real positions
#' nor sexes, you are asked to give the autosomes.
#'
#' A chromosome of any other number or name is left out too if one sex lacks heterozygotes there. A
#' `.raw` file names no chromosomes, and is refused if its `SEX` shows a run of such markers.
#' Without sexes, or among inbred lines, such an X is not recognised: give `chromosomes` or
#' `markers`.
#'
#' @param path The `.bed` file, with or without its ending. The `.bim` and `.fam` files lie beside
#'   it. Or likewise a `.pgen` file, which needs the package pgenlibr, or a `.raw` file. For a VCF
#'   or BGEN file, the error gives the command that converts it.
#' @param people,markers,i,j Those to keep, by name, number or a logical vector. The default is all.
#'   `people` and `markers` count the lines of the files, before anything is left out.
#' @param maf Markers with a lower minor allele frequency are removed, after those with too many
#'   missing calls.
#' @param encoding That of the `.bim`, `.fam` or `.raw` file.
#' @param missing The largest share of missing calls for `people`, `markers` or both, as in
#'   `c(people = 0.1, markers = 0.1)`. People are removed first, as in PLINK.
#' @param chromosomes `"autosomes"`, `"all"`, or the codes of those to keep, such as `1:29`.
#' @param x For `as_genotypes()`, a matrix or table of people by markers. The IDs are its row names,
#'   its first column, or a column named like `id`; the other leading columns of a `.raw` file are
#'   passed over. It holds counts of an allele or dosages, from 0 to `ploidy`, or the codes -1, 0
#'   and 1, and `NA` where missing. Otherwise, genotypes.
#' @param ploidy The count of a homozygote: 4 for tetraploids, and 1 for inbred lines coded 0 and 1.
#'   The default is 2, and refuses codes that suggest another.
#' @param f For `split()`: `"chromosome"`, or the set of each marker, in their order or named by
#'   them. A model takes up to 200 sets.
#' @param drop Ignored: the result is always genotypes, and no set is empty.
#' @param ... Must be empty.
#' @return Genotypes, with [dim()], [dimnames()], `[` and [as.matrix()]. `$markers` is a data frame
#'   of each `marker`, its `frequency` and its share of `missing` calls. From a file it also has
#'   `chromosome`, `position`, the `allele` that is counted, which is the `.bim` file's first, and
#'   the `other`. `split()` gives a named list of genotypes, for `K`. Chromosomes are named as in
#'   `chr1`.
#' @seealso [marker_effects()], and `vignette("genotypes")`.
#' @examples
#' set.seed(1)
#' counts <- matrix(rbinom(200 * 500, 2, 0.3), 200, dimnames = list(paste0("p", 1:200), NULL))
#' g <- as_genotypes(counts, maf = 0.01)
#' g[1:100, g$markers$missing < 0.05]
#' \dontrun{
#' g <- read_genotypes("cohort", maf = 0.01, missing = c(people = 0.1, markers = 0.1))
#' }
#' @name genotypes
NULL

#' @rdname genotypes
#' @export
as_genotypes <- function(x, maf = 0, missing = NULL, ploidy = NULL) {
  check_number(maf, "maf", 0, 0.5)
  limits <- check_missing_limits(missing)
  if (!is.null(ploidy)) check_number(ploidy, "ploidy", 1, 100, whole = TRUE)
  if (!is_genotypes(x)) {
    x <- stored_counts(allele_counts(x, ploidy))
  } else if (!is.null(ploidy) && ploidy != ploidy_of(x)) {
    abort("argument", "`x` already holds genotypes, with a `ploidy` of ", ploidy_of(x), ".")
  }
  with_least_frequency(with_most_missing(x, limits), maf)
}

stored_counts <- function(given) {
  counts <- given$counts
  packed <- call_rust(
    rs_pack_genotypes, counts = counts, people = nrow(counts), markers = ncol(counts)
  )
  if (is.null(packed) && !is.double(counts)) storage.mode(counts) <- "double"
  store <- if (is.null(packed)) list(dosages = counts) else list(packed = packed)
  names <- if (is.null(colnames(counts))) seq_len(ncol(counts)) else colnames(counts)
  genotypes <- new_genotypes(store, nrow(counts), given$id, list(marker = as.character(names)))
  genotypes$ploidy <- if (given$ploidy != 2) given$ploidy
  genotypes$remarks <- given$remarks
  tallied(genotypes)
}

ploidy_of <- function(genotypes) if (is.null(genotypes$ploidy)) 2 else genotypes$ploidy

new_genotypes <- function(store, people, id, markers) {
  structure(
    list(
      store = c(store, list(stored_people = people)), rows = seq_len(people),
      columns = seq_along(markers$marker), id = id, markers = list2DF(markers)
    ),
    class = "proflik_genotypes"
  )
}

is_genotypes <- function(x) inherits(x, "proflik_genotypes")

tally_of <- function(genotypes) {
  call_rust(rs_tally_genotypes, genotypes = panel_fields(genotypes, NULL))
}

# With the frequencies in its own people.
tallied <- function(genotypes, tally = tally_of(genotypes)) {
  seen <- nrow(genotypes) - tally$missing
  alleles <- ploidy_of(genotypes) * seen
  genotypes$markers$frequency <- ifelse(seen > 0, tally$sums / alleles, NA_real_)
  genotypes$markers$missing <- tally$missing / nrow(genotypes)
  uncalled <- sum(tally$gaps == ncol(genotypes))
  genotypes$uncalled <- if (uncalled > 0L) uncalled
  genotypes
}

minor_frequencies <- function(genotypes) {
  frequency <- genotypes$markers$frequency
  replace(pmin(frequency, 1 - frequency), is.na(frequency), 0)
}

with_least_frequency <- function(genotypes, maf) {
  # 1 - 0.95 is a little more than 0.05, and 1 - 0.9 a little less than 0.1.
  kept <- minor_frequencies(genotypes) >= maf - .Machine$double.eps
  if (!any(kept)) abort("genotypes", "No marker has a minor allele frequency of ", maf, " or more.")
  without_markers(genotypes, !kept, paste("with a minor allele frequency below", maf))
}

without_markers <- function(genotypes, out, why) {
  if (!any(out)) {
    return(genotypes)
  }
  if (all(out)) abort("genotypes", "There are only markers ", why, ".")
  remark <- paste0("Left out ", counted(sum(out), "marker"), " ", why, ".")
  genotypes$remarks <- c(genotypes$remarks, remark)
  genotypes[, !out]
}

#' @rdname genotypes
#' @export
`[.proflik_genotypes` <- function(x, i, j, drop = FALSE) {
  if (nargs() + missing(drop) != 4L) {
    abort("argument", "Genotypes take two indices, as in `g[people, markers]`.")
  }
  chosen_genotypes(x, if (!missing(i)) list(i), if (!missing(j)) list(j))
}

# `people` and `markers` each hold an index, or nothing for all.
chosen_genotypes <- function(x, people, markers) {
  if (length(markers) > 0L) {
    columns <- chosen_places(markers[[1L]], x$markers$marker, ncol(x), "marker")
    x$columns <- x$columns[columns]
    x$checksums <- x$checksums[columns]
    x$markers <- `rownames<-`(x$markers[columns, , drop = FALSE], NULL)
  }
  if (length(people) > 0L) {
    rows <- chosen_places(people[[1L]], x$id, nrow(x), "individual")
    x$rows <- x$rows[rows]
    x["id"] <- list(x$id[rows])
    x$kept <- NULL
    x <- tallied(x)
  }
  x
}

chosen_places <- function(index, names, count, noun) {
  refuse <- function(...) abort("argument", "The index of the ", noun, "s ", ...)
  if (is.factor(index)) index <- as.character(index)
  if (is.character(index)) {
    ids <- if (noun == "marker") index else as_id(index, "the IDs")
    places <- match_ids(ids, names, paste0(noun, "s asked for"), "the genotypes")
    shared <- intersect(ids, names[duplicated(names)])
    if (length(shared) > 0L) refuse("has names that several share: ", listing(shared), ".")
  } else if (is.logical(index) && length(index) == count && !anyNA(index)) {
    places <- which(index, useNames = FALSE)
  } else if (are_places(index, count)) {
    places <- seq_len(count)[index]
  } else {
    refuse("must hold names, numbers up to ", count, ", or ", count, " values of TRUE or FALSE.")
  }
  if (length(places) == 0L) refuse("chooses none.")
  if (anyDuplicated(places) > 0L) refuse("chooses some twice.")
  places
}

are_places <- function(index, count) {
  is.numeric(index) && all(abs(index) %in% seq_len(count)) && length(unique(sign(index))) <= 1L
}

#' @export
dim.proflik_genotypes <- function(x) c(length(x$rows), length(x$columns))

#' @export
dimnames.proflik_genotypes <- function(x) list(x$id, x$markers$marker)

#' @rdname genotypes
#' @method as.matrix proflik_genotypes
#' @export
as.matrix.proflik_genotypes <- function(x, ...) {
  check_no_dots(...)
  control <- profile_control()
  if (8 * prod(dim(x)) > control$memory * 2^30) {
    abort("memory", "These counts take more than ", control$memory, " GiB. Choose some with `[`.")
  }
  # Rust gives 0 for a missing call, so the counts are first moved off it.
  moved <- list(centres = rep(-1, ncol(x)), scales = rep(1, ncol(x)))
  fields <- utils::modifyList(panel_fields(x, NULL), moved)
  counts <- call_genotypes(rs_genotype_entries, fields, seq_len(nrow(x)), control) - 1
  `dimnames<-`(replace(counts, counts < 0, NA), dimnames(x))
}

#' @rdname genotypes
#' @method print proflik_genotypes
#' @export
print.proflik_genotypes <- function(x, ...) {
  monomorphic <- sum(minor_frequencies(x) == 0)
  writeLines(c(
    paste0(
      if (is.null(x$store$dosages)) "Genotypes" else "Dosages", " of ",
      counted(nrow(x), "individual"), " at ", counted(ncol(x), "marker"),
      if (!is.null(x$ploidy)) paste(", of ploidy", x$ploidy),
      if (!is.null(x$store$path)) paste0(", in ", listing(x$store$path))
    ),
    paste(percent(mean(x$markers$missing)), "of the calls are missing."), x$remarks,
    if (!is.null(x$uncalled)) {
      paste("Matrices and models drop", counted(x$uncalled, "individual"), "without calls.")
    },
    if (monomorphic > 0L) paste0("Matrices and models drop ", monomorphic_count(x), ".")
  ))
  invisible(x)
}

monomorphic_count <- function(genotypes) {
  counted(sum(minor_frequencies(genotypes) == 0), "monomorphic marker")
}
