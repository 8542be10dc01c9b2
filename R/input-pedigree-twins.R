# Identical twins and clones are one genotype. Adds `genotype`, the row that stands for each
# individual, and redirects parents to those rows.
merge_twins <- function(rows) {
  row <- seq_along(rows$id)
  label <- rows$twin
  marked <- which(!is.na(label))
  originals <- named_originals(rows, label, marked)
  set <- replace(row, marked, if (is.null(originals)) match(label, label)[marked] else originals)
  # Two twins may name each other.
  set <- ifelse(set[set] == row, pmin(set, row), set)
  # A copy may name another copy. Doubling the step reaches the original of any chain.
  for (step in seq_len(ceiling(log2(length(set) + 1)))) set <- set[set]
  # The member with the most known parents stands for its set.
  ranked <- order(-(rows$sire > 0L) - (rows$dam > 0L), set != row)
  genotype <- ranked[match(set, set[ranked])]
  rows[c("sire", "dam")] <- lapply(rows[c("sire", "dam")], function(parent) {
    c(0L, genotype)[parent + 1L]
  })
  agrees <- function(parent) {
    parent == 0L | parent == rows$sire[genotype] | parent == rows$dam[genotype]
  }
  selfed <- rows$sire == rows$dam & rows$sire > 0L
  descends <- (rows$sire[genotype] == genotype | rows$dam[genotype] == genotype) & genotype != row
  clash <- which(!agrees(rows$sire) | !agrees(rows$dam) | selfed & !selfed[genotype] | descends)
  if (length(clash) > 0L) {
    ids <- rows$id[c(genotype[[clash[[1L]]]], clash[[1L]])]
    abort(
      "conflict", "The pedigree's twin or clone column marks ", listing(ids), " as identical, but ",
      "their parents differ. Give each set of identical individuals a label of its own, or rename ",
      "the column if it means something else.",
      fields = id_field(ids)
    )
  }
  copies <- rows$id[genotype != row]
  rows$genotype <- genotype
  rows$notes <- c(
    rows$notes, note_on(copies, "Pedigree: ", "individual", " identical to a twin or clone")
  )
  rows
}

# The column holds either labels of sets or the ID of each copy's original. Gives the originals'
# rows in the second case. Sets numbered 1, 2, 3 ... may look like IDs by chance.
named_originals <- function(rows, label, marked) {
  original <- match(label[marked], rows$id)
  if (anyNA(original)) {
    return(NULL)
  }
  founder <- rows$sire[marked] == 0L & rows$dam[marked] == 0L
  same <- rows$sire[marked] == rows$sire[original] & rows$dam[marked] == rows$dam[original]
  sizes <- table(label[marked])
  in_other_set <- any(label[original] != label[marked], na.rm = TRUE)
  numbered <- all(sizes > 1L) && (in_other_set || setequal(names(sizes), seq_along(sizes)))
  if (all(founder | same) && !(numbered && all(founder))) original
}
