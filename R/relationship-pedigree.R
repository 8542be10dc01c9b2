#' Relationships and inbreeding from a pedigree
#'
#' `relationship_matrix()` gives the additive relationship matrix A, which is twice the kinship
#' matrix. `inbreeding()` gives its diagonal minus one, without forming A. For a tree,
#' `relationship_matrix()` gives the matrix of `ape::vcv()`, and `id` may name nodes too.
#'
#' @param pedigree A data frame of individual, sire and dam. See [pedigree_input] for its forms.
#' @param id The individuals wanted, in this order. The default is everyone, in the order of the
#'   pedigree's rows, followed by parents that have no row.
#' @param memory The largest matrix to make, in GiB.
#' @param groups The parent codes that are genetic groups, as in [pedigree_profile()]. Here they are
#'   unknown parents.
#' @return A matrix with dimnames, or a named vector.
#' @references Colleau, J.-J. (2002). An indirect approach to the extensive calculation of
#'   relationship coefficients. *Genetics Selection Evolution* 34, 409-421.
#' @examples
#' pedigree <- data.frame(
#'   id = c("son", "daughter", "inbred"),
#'   sire = c("father", "father", "son"),
#'   dam = c("mother", "mother", "daughter")
#' )
#' relationship_matrix(pedigree)
#' inbreeding(pedigree)
#' @export
relationship_matrix <- function(pedigree, id = NULL, memory = 8, groups = NULL) {
  check_number(memory, "memory", 0, Inf)
  asked <- with_tree_apart(list(pedigree = pedigree, groups = groups))
  pedigree <- if (is_tree(pedigree)) tree_members(asked$tree, id) else as_pedigree(pedigree, groups)
  members <- pedigree$members
  id <- if (is.null(id)) members$id else as_id(id, "`id`")
  rows <- members$row[match_ids(id, members$id, "IDs asked for", "the pedigree")]
  check_matrix_memory(
    length(rows), memory,
    " Choose individuals with `id`. `pedigree_profile()` takes the pedigree and needs no matrix."
  )
  `dimnames<-`(pedigree_matrix(pedigree, rows, profile_control(memory = memory)), list(id, id))
}

# What relationship_matrix() needs of a tree. Its nodes are given only if `id` names them.
tree_members <- function(tree, id) {
  source <- tree_source(tree)
  listed <- if (is.null(id)) seq_len(source$tips) else TRUE
  members <- list(id = source$labels[listed], row = source$rows[listed])
  list(members = members, inverse = source$matrix)
}

pedigree_matrix <- function(pedigree, rows, control) {
  if (!is.null(pedigree[["inverse"]])) {
    return(invert(pedigree$inverse, rows, control))
  }
  call_rust(rs_relationship, sire = pedigree$sire, dam = pedigree$dam, rows = rows)
}

#' @rdname relationship_matrix
#' @export
inbreeding <- function(pedigree, groups = NULL) {
  pedigree <- as_pedigree(pedigree, groups)
  values <- if (is.null(pedigree[["inverse"]])) {
    call_rust(rs_inbreeding, sire = pedigree$sire, dam = pedigree$dam)
  } else {
    invert(pedigree$inverse, NULL, profile_control()) - 1
  }
  stats::setNames(values[pedigree$members$row], pedigree$members$id)
}

# Each individual's variance around its parents' mean, as a share of the genetic variance.
mendelian_variances <- function(sire, dam) {
  # An unknown parent counts as inbred by -1.
  inbred <- c(-1, call_rust(rs_inbreeding, sire = sire, dam = dam))
  0.5 - (inbred[sire + 1L] + inbred[dam + 1L]) / 4
}
