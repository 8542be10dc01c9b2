# Genotypes are plain data, and a model stores them as they are:
#
# store      a .bed file's `path`, its bytes as `packed`, or `dosages`; and its `stored_people`
# rows, columns  the places in the store of the people and markers chosen
# id         the people's IDs, or NULL
# markers    a row for each marker chosen; ?genotypes has its columns
# checksums  of each chosen marker's bytes in the file

#' Genotypes
#'
#' `read_genotypes()` opens PLINK's binary files, and `as_genotypes()` takes a matrix. Give the
#' result to [pedigree_profile()] as `K`, or to [genomic_matrix()].
#'
#' The calls stay in the `.bed` file. Each use reads those that it needs, at two bits a call, and
#' checks that they have not changed. A saved result therefore needs the file, at the same path, for
#' new fits and predictions. Its tables and plots do not.
#'
#' Allele frequencies are those of the people chosen, and a missing call counts as the mean. Markers
#' that are monomorphic in those people keep their place, so that an index from the `.bim` file
#' fits, but no matrix or model uses them. Every chromosome is used; see the examples.
#'
#' @param path The `.bed` file, with or without its ending. The `.bim` and `.fam` files lie beside
#'   it. For `.pgen` or VCF files, first run `plink2 --make-bed`.
#' @param people,markers,i,j Those to keep, by name, number or a logical vector. The default is all.
#' @param maf Markers with a lower minor allele frequency are removed.
#' @param encoding That of the `.bim` and `.fam` files.
#' @param x For `as_genotypes()`, a matrix of people by markers, with IDs as its row names. It holds
#'   counts of an allele or dosages, from 0 to 2, and `NA` where missing. Otherwise, genotypes.
#' @param drop Ignored: the result is always genotypes.
#' @param ... Must be empty.
#' @return Genotypes, with [dim()], [dimnames()], `[` and [as.matrix()]. `$markers` is a data frame
#'   of each `marker`, its `frequency` and its share of `missing` calls. From a file it also has
#'   `chromosome`, `position`, the `allele` that is counted, which is the `.bim` file's first, and
#'   the `other`.
#' @seealso [marker_effects()], and `vignette("genotypes")`.
#' @examples
#' set.seed(1)
#' counts <- matrix(rbinom(200 * 500, 2, 0.3), 200, dimnames = list(paste0("p", 1:200), NULL))
#' g <- as_genotypes(counts, maf = 0.01)
#' g[1:100, g$markers$missing < 0.05]
#' \dontrun{
#' g <- read_genotypes("cohort")
#' autosomal <- g[, g$markers$chromosome %in% 1:22]
#' }
#' @name genotypes
NULL

#' @rdname genotypes
#' @export
as_genotypes <- function(x, maf = 0) {
  check_number(maf, "maf", 0, 0.5)
  if (is_genotypes(x)) {
    return(with_least_frequency(x, maf))
  }
  counts <- count_matrix(x)
  packed <- call_rust(
    rs_pack_genotypes, counts = counts, people = nrow(counts), markers = ncol(counts)
  )
  store <- if (is.null(packed)) list(dosages = counts) else list(packed = packed)
  names <- if (is.null(colnames(counts))) seq_len(ncol(counts)) else colnames(counts)
  genotypes <- new_genotypes(
    store, nrow(counts), side_names(rownames(counts), "`x`"), list(marker = as.character(names))
  )
  with_least_frequency(tallied(genotypes), maf)
}

count_matrix <- function(x) {
  if (is.data.frame(x) || inherits(x, "Matrix")) x <- as.matrix(x)
  if (!is.matrix(x) || !is.numeric(x) || length(x) == 0L) {
    abort(
      "genotypes", "`x` must be a numeric matrix of people by markers, not ", describe_value(x),
      ".", if (is.character(x)) " IDs belong in its row names. A file needs `read_genotypes()`."
    )
  }
  limits <- c(min(x, 0, na.rm = TRUE), max(x, 2, na.rm = TRUE))
  if (any(limits != c(0, 2))) {
    abort(
      "genotypes", "Genotypes are counts or dosages from 0 to 2, and `x` holds ",
      listing(limits[limits != c(0, 2)], quote = ""), ". Write a missing call as NA, and add 1 to ",
      "the codes -1, 0 and 1."
    )
  }
  x
}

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
  genotypes$markers$frequency <- ifelse(seen > 0, tally$sums / (2 * seen), NA_real_)
  genotypes$markers$missing <- tally$missing / nrow(genotypes)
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
  genotypes[, kept]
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
      if (!is.null(x$store$path)) paste0(", in ", listing(x$store$path))
    ),
    paste0(signif(100 * mean(x$markers$missing), 2L), "% of the calls are missing."),
    if (monomorphic > 0L) paste0("Matrices and models drop ", monomorphic_count(x), ".")
  ))
  invisible(x)
}

monomorphic_count <- function(genotypes) {
  counted(sum(minor_frequencies(genotypes) == 0), "monomorphic marker")
}
