#' Single-step relationships from a pedigree and genotypes
#'
#' Joins a pedigree with the genomic relationships of some of its members, so that records of the
#' genotyped and the others are analysed together. Use the result wherever a pedigree goes. It keeps
#' the sparse inverse of the joint matrix H, with a dense block for the genotyped.
#'
#' Among the genotyped, H is (1 - `blend`) G + `blend` A22, where A22 holds their relationships by
#' the pedigree. The genetic variance is that of the pedigree's base population.
#' [relationship_matrix()] and [inbreeding()] give H and its diagonal less one.
#'
#' Making the inverse takes the memory of eight matrices of the genotyped, so the default `memory`
#' allows about 11,000 of them.
#'
#' @inheritParams relationship_matrix
#' @param G The genomic relationship matrix, with IDs of the pedigree as its dimnames. Or
#'   [genotypes], whose `"vanraden"` matrix is then used. An inverse must have the attribute
#'   `INVERSE`, as those from [read_grm()] have.
#' @param blend The pedigree's share, from 0 to 1. A centred `G` is singular, and needs some.
#' @param tune Whether `G` is first shifted and scaled to the mean and the mean diagonal of A22.
#' @param control Its `threads`, `memory` and `progress` are used.
#' @return An object of class `single_step`.
#' @references Aguilar, I., Misztal, I., Johnson, D. L., Legarra, A., Tsuruta, S. and Lawlor, T. J.
#'   (2010). A unified approach to utilize phenotypic, full pedigree, and genomic information for
#'   genetic evaluation of Holstein final score. *Journal of Dairy Science* 93, 743-752.
#'
#'   Christensen, O. F., Madsen, P., Nielsen, B., Ostersen, T. and Su, G. (2012). Single-step
#'   methods for genomic evaluation in pigs. *Animal* 6, 1565-1571.
#' @examples
#' pedigree <- data.frame(id = c("a", "b", "c"), sire = "s", dam = "d")
#' G <- matrix(c(1, 0.7, 0.7, 1), 2, dimnames = list(c("a", "b"), c("a", "b")))
#' relationship_matrix(single_step(pedigree, G, tune = FALSE))
#' @export
single_step <- function(pedigree, G, blend = 0.05, tune = TRUE, # nolint: object_name_linter.
                        groups = NULL, control = profile_control()) {
  check_number(blend, "blend", 0, 1)
  check_flag(tune, "tune")
  check_control(control)
  if (inherits(pedigree, "single_step")) abort("argument", "`pedigree` already has genotypes.")
  pedigree <- as_pedigree(pedigree, groups)
  genomic <- genomic_source(G, control)
  pedigree$inverse <- pedigree_inverse(
    pedigree, control,
    rows = genotyped_rows(genomic$labels, pedigree), genomic = as.matrix(genomic$matrix),
    blend = blend, tune = tune
  )
  description <- paste0(
    "Single-step relationships: ", length(genomic$labels), " of ",
    counted(length(pedigree$members$id), "individual"), " are genotyped. G is ",
    if (tune) "tuned, and ", "blended with ", 100 * blend, "% of the pedigree's."
  )
  pedigree$notes <- c(pedigree$notes, description)
  if (is_genotypes(G)) {
    fate <- "Those individuals count as not genotyped."
    pedigree$remarks <- genotype_remarks(called_genotypes(G, control), fate)
  }
  structure(list(pedigree = pedigree, description = description), class = "single_step")
}

# The inverse of a pedigree's relationships, which `...` may join with genomic ones.
pedigree_inverse <- function(pedigree, control, ...) {
  inverse <- call_rust(
    rs_pedigree_inverse,
    sire = pedigree$sire, dam = pedigree$dam, ..., threads = control$threads,
    memory = control$memory, progress = control$progress
  )
  methods::new(
    "dgCMatrix",
    i = inverse$rows, p = c(0L, cumsum(inverse$sizes)), x = inverse$values,
    Dim = rep(length(pedigree$id), 2L)
  )
}

genomic_source <- function(given, control) {
  if (is_genotypes(given)) {
    return(checked_matrix(genomic_matrix(given, control = control), "`G`"))
  }
  source <- checked_matrix(given, "`G`")
  if (is_marked_inverse(given)) {
    return(inverted_source(source, control))
  }
  if (!inherits(given, "AsIs")) {
    advice <- "If it is one, write `structure(G, INVERSE = TRUE)`. If it is not, write `I(G)`."
    refuse_inverse(given, source, advice, control)
  }
  source
}

genotyped_rows <- function(ids, pedigree) {
  if (is.null(ids)) abort("matrix", "`G` needs dimnames, to be matched with the pedigree.")
  members <- pedigree$members
  hint <- " Add them to it, with unknown parents if need be, or leave them out of `G`."
  rows <- members$row[match_ids(ids, members$id, "genotyped individuals", "the pedigree", hint)]
  if (anyDuplicated(rows) > 0L) {
    abort(
      "matrix", "`G` has identical twins, who share one genotype: ",
      listing(ids[rows %in% rows[duplicated(rows)]]), ". Keep one of each pair in it."
    )
  }
  rows
}

#' @method print single_step
#' @export
print.single_step <- function(x, ...) {
  writeLines(strwrap(c(x$description, x$pedigree$remarks)))
  invisible(x)
}

single_step_pedigree <- function(given, groups) {
  if (!is.null(groups)) abort("argument", "With `single_step()`, give `groups` to that function.")
  given$pedigree
}

# An effect through a single-step pedigree is one through H's inverse.
as_inverse_effect <- function(effect, pedigree) {
  if (effect$kind != "pedigree" || is.null(pedigree[["inverse"]])) {
    return(effect)
  }
  replace(effect, c("kind", "matrix"), list("inverse", inverted_matrix(pedigree$inverse)))
}
