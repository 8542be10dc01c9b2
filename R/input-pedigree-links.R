# From parents' IDs to row numbers, in an order with parents first.

# Where the sires and then the dams are `at` among the `id`, or 0, and the `rowless` ones.
parent_links <- function(rows) {
  parents <- c(rows$sire, rows$dam)
  at <- match(parents, rows$id, 0L)
  rowless <- unique(parents[at == 0L])
  list(id = rows$id, at = at, rowless = rowless[!is.na(rowless)])
}

# Turns parents into row numbers, adding a row for each that has none.
link_parents <- function(rows, found) {
  parents <- c(rows$sire, rows$dam)
  links <- found$at
  absent <- which(links == 0L & !is.na(parents))
  added <- unique(parents[absent])
  refuse_misspelt_parents(added, rows$id)
  links[absent] <- length(rows$id) + match(parents[absent], added)
  sire <- c(links[seq_along(rows$id)], integer(length(added)))
  dam <- c(links[-seq_along(rows$id)], integer(length(added)))
  id <- c(rows$id, added)
  looped <- id[sire == seq_along(id) | dam == seq_along(id)]
  if (length(looped) > 0L) {
    abort(
      "own_parent", "In the pedigree, an individual is its own parent: ", listing(looped), ".",
      fields = id_field(looped)
    )
  }
  both <- tabulate(sire, length(id)) > 0L & tabulate(dam, length(id)) > 0L
  notes <- c(
    rows$notes,
    note_on(added, "Pedigree: added ", "parent", " with no row as founders"),
    note_on(id[both], "Pedigree: ", "individual", " used as both sire and dam"),
    note_on(id[sire == dam & sire > 0L], "Pedigree: ", "individual", " from selfing")
  )
  list(
    id = id, sire = sire, dam = dam, twin = rows$twin[seq_along(id)],
    pair = rows$pair[seq_along(id)], notes = notes
  )
}

# read.csv() drops the zeros of "007" in a column of numbers and keeps them in a column of text.
# Adding "7" as a founder would then cut the pedigree in silence.
refuse_misspelt_parents <- function(added, id) {
  if (length(added) == 0L || is.integer(c(added, id))) {
    return(invisible())
  }
  spellings <- gsub("^0+|[.]0+$|\\h|[.](?=[0-9]{3})", "", loosely_spelt(c(added, id)), perl = TRUE)
  twin <- match(spellings[seq_along(added)], spellings[-seq_along(added)])
  found <- which(!is.na(twin))
  if (length(found) > 0L) {
    abort(
      "pedigree", "The parents ", listing(added[found]), " have no row in the pedigree, but ",
      listing(id[twin[found]]), " do. Spell each ID one way (`read_pedigree()` keeps leading ",
      "zeros), or give these parents rows of their own if they are other individuals.",
      fields = id_field(added[found])
    )
  }
}

parents_first <- function(rows) {
  sorted <- call_rust(rs_pedigree_order, sire = rows$sire, dam = rows$dam)
  if (length(sorted$cycle) > 0L) {
    cycle <- as.character(rows$id[sorted$cycle])
    shown <- c(utils::head(cycle, 20L), if (length(cycle) > 20L) "...", cycle[[1L]])
    abort(
      "loop", "The pedigree has a loop, a cycle in which an individual is its own ancestor: ",
      paste(encodeString(shown), collapse = " -> "), ".",
      fields = id_field(cycle)
    )
  }
  sorted$order
}
