#' The relationship matrix of genotypes
#'
#' With counts x and allele frequencies p, `"vanraden"` is the sum over markers of
#' (x - 2p)(x - 2p)', divided by that of 2p(1 - p). `"gcta"` is the mean over markers of
#' (x - 2p)(x - 2p)' / 2p(1 - p). With another ploidy, that stands in place of 2. Monomorphic
#' markers are dropped, and so are individuals without any call.
#'
#' `"dominance"` is the matrix of dominance deviations of Vitezica et al. (2013). With q = 1 - p, it
#' codes 0, 1 and 2 copies as -2p^2, 2pq and -2q^2, and divides the sum of their products by that of
#' (2pq)^2. Give it beside the additive matrix, as in the example; `h2` is the share of the first in
#' the list. The two are orthogonal under random mating only. Dosages and other ploidies than 2 are
#' refused, and so are inbred lines, with under a fifth of the heterozygotes of random mating.
#' For directional dominance, add each individual's heterozygosity as a covariate.
#'
#' A missing call's term is 0, its mean, as in GEMMA and rrBLUP. PLINK and GCTA instead average
#' each pair over the markers that both have. Uneven call rates are refused; see [genotypes].
#'
#' Where the number of markers times the square of that of people exceeds 1e11, the entries off the
#' diagonal have single precision, as in GCTA's files.
#'
#' @param x [Genotypes][genotypes], or a matrix that [as_genotypes()] takes.
#' @param method `"vanraden"`, `"gcta"` or `"dominance"`.
#' @param control Its `threads`, `memory` and `progress` are used.
#' @return A matrix with the IDs as its dimnames.
#' @references VanRaden, P. M. (2008). Efficient methods to compute genomic predictions. *Journal of
#'   Dairy Science* 91, 4414-4423.
#'
#'   Vitezica, Z. G., Varona, L. and Legarra, A. (2013). On the additive and dominant variance and
#'   covariance of individuals within the genomic selection scope. *Genetics* 195, 1223-1230.
#'
#'   Yang, J., Lee, S. H., Goddard, M. E. and Visscher, P. M. (2011). GCTA: a tool for genome-wide
#'   complex trait analysis. *American Journal of Human Genetics* 88, 76-82.
#' @examples
#' counts <- rbind(a = c(0, 1, 2, 1), b = c(0, 1, 2, 2), c = c(2, NA, 0, 0))
#' genomic_matrix(as_genotypes(counts))
#'
#' set.seed(1)
#' counts <- matrix(rbinom(200 * 100, 2, 0.4), 200, dimnames = list(paste0("p", 1:200), NULL))
#' y <- drop(counts %*% rnorm(100, sd = 0.1) + (counts == 1) %*% rnorm(100, sd = 0.1)) + rnorm(200)
#' K <- list(additive = genomic_matrix(counts), dominance = genomic_matrix(counts, "dominance"))
#' pedigree_profile(y, K = K)
#' @export
genomic_matrix <- function(x, method = c("vanraden", "gcta", "dominance"),
                           control = profile_control()) {
  method <- check_choice(method, "method", c("vanraden", "gcta", "dominance"))
  given <- as_genotypes(x)
  genotypes <- called_genotypes(given, check_control(control))
  if (is.null(given$id) && nrow(genotypes) < nrow(given)) {
    abort(
      "genotypes", "Some individuals have no calls, and without IDs the matrix would not show ",
      "which it lacks. Give `x` row names, or remove those rows."
    )
  }
  hint <- if (method != "dominance") " For a Gaussian trait, `K = genotypes` needs no matrix."
  check_matrix_memory(nrow(genotypes), control$memory, hint)
  if (method == "dominance") check_dominance(genotypes, control)
  rows <- seq_len(nrow(genotypes))
  matrix <- call_genotypes(rs_genomic_matrix, panel_fields(genotypes, method), rows, control)
  if (!is.null(genotypes$id)) dimnames(matrix) <- list(genotypes$id, genotypes$id)
  matrix
}

# Without heterozygotes, the dominance codes are a linear function of the counts. Lines that were
# selfed three times or more have less than this share of those that random mating would give.
least_heterozygosity <- 0.2

check_dominance <- function(genotypes, control) {
  refuse <- function(...) abort("genotypes", "The dominance matrix needs ", ...)
  if (ploidy_of(genotypes) != 2) {
    refuse(
      "diploids, and `x` has a ploidy of ", ploidy_of(genotypes), ". ",
      if (ploidy_of(genotypes) == 1) "Haploids and inbred lines have no heterozygotes." else
        "Polyploids have several kinds of heterozygote: make their matrix yourself."
    )
  }
  if (!is.null(genotypes$store$dosages)) {
    refuse(
      "calls, and `x` holds dosages, which do not say who is heterozygous. Round those that are ",
      "nearly whole, and write NA for the others."
    )
  }
  share <- heterozygosity(genotypes, control)
  if (share < least_heterozygosity) {
    refuse(
      "heterozygotes, and `x` has ", round(100 * share), "% of those that random mating would ",
      "give. In inbred lines it would only repeat the additive matrix. For hybrids, give their ",
      "own genotypes: each is the mean of its two parents' counts."
    )
  }
}

# The heterozygotes, as a share of those under random mating: 1 - F. A marker's counts have the
# variance 2pq (1 + F), so the diagonal of VanRaden's matrix gives that.
heterozygosity <- function(genotypes, control) {
  fields <- panel_fields(genotypes, "vanraden")
  diagonal <- call_genotypes(rs_genomic_diagonal, fields, seq_len(nrow(genotypes)), control)
  minor <- minor_frequencies(genotypes)
  called <- stats::weighted.mean(1 - genotypes$markers$missing, minor * (1 - minor))
  2 - mean(diagonal) / called
}

call_genotypes <- function(entry, fields, rows, control, ...) {
  call_rust(
    entry,
    genotypes = fields, rows = rows, ..., threads = control$threads, memory = control$memory,
    progress = control$progress
  )
}

# Genotypes as Rust takes them. With a `method`, they have only the markers that it uses, with the
# `centres` and `scales` that make its matrix WW'.
panel_fields <- function(genotypes, method = "gcta") {
  used <- if (is.null(method)) TRUE else minor_frequencies(genotypes) > 0
  if (!any(used)) abort("genotypes", "Every marker is monomorphic in these individuals.")
  frequency <- if (is.null(method)) numeric() else genotypes$markers$frequency[used]
  variance <- ploidy_of(genotypes) * frequency * (1 - frequency)
  if (identical(method, "vanraden")) variance[] <- mean(variance)
  if (identical(method, "dominance")) variance[] <- mean(variance^2)
  c(genotypes$store, list(
    people = genotypes$rows, markers = genotypes$columns[used],
    checksums = genotypes$checksums[used], centres = ploidy_of(genotypes) * frequency,
    scales = 1 / sqrt(length(variance) * variance)
  ), if (identical(method, "dominance")) list(dominance = TRUE))
}

# W' times each column of `vectors`, whose rows are the people. Those with only zeros are not read.
marker_sums <- function(genotypes, vectors, control) {
  rows <- union(which(rowSums(vectors != 0) > 0), 1L)
  sums <- call_genotypes(
    rs_marker_sums, panel_fields(genotypes), rows, control, vectors = vectors[rows, , drop = FALSE]
  )
  matrix(sums, ncol = ncol(vectors))
}
