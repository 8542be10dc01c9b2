#' The relationship matrix of genotypes
#'
#' With counts x and allele frequencies p, `"vanraden"` is the sum over markers of
#' (x - 2p)(x - 2p)', divided by that of 2p(1 - p). `"gcta"` is the mean over markers of
#' (x - 2p)(x - 2p)' / 2p(1 - p). With another ploidy, that stands in place of 2. Monomorphic
#' markers are dropped, and so are individuals without any call.
#'
#' A missing call is 2p, so its term is 0, as in GEMMA and rrBLUP. PLINK and GCTA instead average
#' each pair over the markers that both have. Uneven call rates are refused; see [genotypes].
#'
#' Where the number of markers times the square of that of people exceeds 1e11, the entries off the
#' diagonal have single precision, as in GCTA's files.
#'
#' @param x [Genotypes][genotypes], or a matrix that [as_genotypes()] takes.
#' @param method `"vanraden"` or `"gcta"`.
#' @param control Its `threads`, `memory` and `progress` are used.
#' @return A matrix with the IDs as its dimnames.
#' @references VanRaden, P. M. (2008). Efficient methods to compute genomic predictions. *Journal of
#'   Dairy Science* 91, 4414-4423.
#'
#'   Yang, J., Lee, S. H., Goddard, M. E. and Visscher, P. M. (2011). GCTA: a tool for genome-wide
#'   complex trait analysis. *American Journal of Human Genetics* 88, 76-82.
#' @examples
#' counts <- rbind(a = c(0, 1, 2, 1), b = c(0, 1, 2, 2), c = c(2, NA, 0, 0))
#' genomic_matrix(as_genotypes(counts))
#' @export
genomic_matrix <- function(x, method = c("vanraden", "gcta"), control = profile_control()) {
  method <- check_choice(method, "method", c("vanraden", "gcta"))
  given <- as_genotypes(x)
  genotypes <- called_genotypes(given, check_control(control))
  if (is.null(given$id) && nrow(genotypes) < nrow(given)) {
    abort(
      "genotypes", "Some individuals have no calls, and without IDs the matrix would not show ",
      "which it lacks. Give `x` row names, or remove those rows."
    )
  }
  hint <- " For a Gaussian trait, `K = genotypes` needs no matrix."
  check_matrix_memory(nrow(genotypes), control$memory, hint)
  rows <- seq_len(nrow(genotypes))
  matrix <- call_genotypes(rs_genomic_matrix, panel_fields(genotypes, method), rows, control)
  if (!is.null(genotypes$id)) dimnames(matrix) <- list(genotypes$id, genotypes$id)
  matrix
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
  c(genotypes$store, list(
    people = genotypes$rows, markers = genotypes$columns[used],
    checksums = genotypes$checksums[used], centres = ploidy_of(genotypes) * frequency,
    scales = 1 / sqrt(length(variance) * variance)
  ))
}

# W' times each column of `vectors`, whose rows are the people. Those with only zeros are not read.
marker_sums <- function(genotypes, vectors, control) {
  rows <- union(which(rowSums(vectors != 0) > 0), 1L)
  sums <- call_genotypes(
    rs_marker_sums, panel_fields(genotypes), rows, control, vectors = vectors[rows, , drop = FALSE]
  )
  matrix(sums, ncol = ncol(vectors))
}
