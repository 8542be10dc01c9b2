# A user's pedigree, checked and sorted:
#
# id, sire, dam  one row per genotype; parents are row numbers, 0 if unknown, and come first
# members  `id` and `row` of every individual, added parents and identical twins too, in the
#          user's order
# notes    what was repaired
as_pedigree <- function(pedigree) {
  rows <- pedigree_rows(pedigree_table(pedigree))
  rows <- without_repeats(rows)
  rows <- link_parents(rows)
  # A loop is named in the user's terms before twins are merged.
  order <- parents_first(rows)
  genotype <- seq_along(rows$id)
  if (!is.null(rows$twin)) {
    rows <- merge_twins(rows)
    genotype <- rows$genotype
    order <- parents_first(rows)
    order <- order[genotype[order] == order]
  }
  position <- integer(length(rows$id))
  position[order] <- seq_along(order)
  moved <- function(parent) c(0L, position)[parent[order] + 1L]
  list(
    id = rows$id[order], sire = moved(rows$sire), dam = moved(rows$dam),
    members = list(id = rows$id, row = position[genotype]), notes = rows$notes
  )
}

# The columns as IDs, with NA for unknown parents.
pedigree_rows <- function(table) {
  at <- pedigree_columns(table)
  if (identical(at[["twin"]], at[["id"]])) at[["twin"]] <- NA
  at <- at[!is.na(at)]
  rows <- lapply(at, function(column) as_id(table[[column]], "the pedigree's IDs"))
  for (side in c("sire", "dam")) rows[[side]] <- known_parents(rows[[side]], rows$id)
  nameless <- rows$id %in% if (is.integer(rows$id)) c(NA, 0L) else c(NA, "0", "-")
  refuse_nameless(which(nameless & !(is.na(rows$sire) & is.na(rows$dam))))
  if (all(nameless)) abort("pedigree", "The pedigree has no individuals.")
  if (any(nameless)) rows <- lapply(rows, `[`, !nameless)
  notes <- c(
    if (!identical(column_key(names(table)[at[1:3]]), c("id", "sire", "dam"))) {
      paste0(
        "Pedigree: individual, sire and dam are the columns ", listing(names(table)[at[1:3]]), "."
      )
    },
    if (any(nameless)) paste0("Pedigree: dropped ", counted(sum(nameless), "row"), " with no ID.")
  )
  if (repeats_across_families(rows$family, rows$id)) {
    rows[1:3] <- lapply(rows[1:3], family_id, family = rows$family)
    if (!is.null(rows$twin)) rows$twin <- family_id(rows$family, known_parents(rows$twin, NULL))
    notes <- c(notes, "Pedigree: IDs repeat across families, so individuals are named family:ID.")
  }
  rows$family <- NULL
  c(rows, list(notes = notes))
}

# A code for an unknown parent, other than 0, is an ordinary ID if it has a row of its own.
known_parents <- function(parent, id) {
  distinct <- unique(parent)
  codes <- distinct[is_unknown_parent(distinct) & !is.na(distinct)]
  if (length(codes) == 0L) {
    return(parent)
  }
  codes <- codes[codes %in% c("0", "-") | !codes %in% id[id %in% codes]]
  replace(parent, parent %in% codes, NA)
}

refuse_nameless <- function(rows) {
  if (length(rows) > 0L) {
    abort(
      "pedigree", "The pedigree has parents but no individual in row ", listing(rows, quote = ""),
      ". An ID cannot be blank or 0, which mean \"unknown\"."
    )
  }
}

without_repeats <- function(rows) {
  if (anyDuplicated(rows$id) == 0L) {
    return(rows)
  }
  first <- match(rows$id, rows$id)
  columns <- setdiff(names(rows), "notes")
  differs <- Reduce(`|`, lapply(rows[columns], function(column) {
    code <- match(column, column)
    code != code[first]
  }))
  if (any(differs)) {
    row <- which(differs)[[1L]]
    parents <- function(row) listing(unlist(lapply(rows[columns[-1L]], `[[`, row)))
    ids <- unique(rows$id[differs])
    abort(
      "conflict", "The pedigree has conflicting rows for ", listing(ids), ". ",
      listing(rows$id[[row]]), " has parents ", parents(first[[row]]), " in one row and ",
      parents(row), " in another.",
      fields = id_field(ids)
    )
  }
  again <- first != seq_along(first)
  rows$notes <- c(rows$notes, note_on(rows$id[again], "Pedigree: dropped ", "repeated row"))
  rows[columns] <- lapply(rows[columns], `[`, !again)
  rows
}

# Turns parents into row numbers, adding a row for each that has none.
link_parents <- function(rows) {
  parents <- c(rows$sire, rows$dam)
  links <- match(parents, rows$id, 0L)
  absent <- which(links == 0L & !is.na(parents))
  added <- unique(parents[absent])
  refuse_misspelt_parents(added, rows$id)
  links[absent] <- length(rows$id) + match(parents[absent], added)
  sire <- c(links[seq_along(rows$id)], integer(length(added)))
  dam <- c(links[-seq_along(rows$id)], integer(length(added)))
  id <- c(rows$id, added)
  own <- id[sire == seq_along(id) | dam == seq_along(id)]
  if (length(own) > 0L) {
    abort(
      "own_parent", "In the pedigree, an individual is its own parent: ", listing(own), ".",
      fields = id_field(own)
    )
  }
  both <- tabulate(sire, length(id)) > 0L & tabulate(dam, length(id)) > 0L
  notes <- c(
    rows$notes,
    note_on(added, "Pedigree: added ", "parent", " with no row as founders"),
    note_on(id[both], "Pedigree: ", "individual", " used as both sire and dam"),
    note_on(id[sire == dam & sire > 0L], "Pedigree: ", "individual", " from selfing")
  )
  list(id = id, sire = sire, dam = dam, twin = rows$twin[seq_along(id)], notes = notes)
}

# read.csv() drops the zeros of "007" in a column of numbers and keeps them in a column of text.
# Adding "7" as a founder would then cut the pedigree in silence.
refuse_misspelt_parents <- function(added, id) {
  if (length(added) == 0L || is.integer(c(added, id))) {
    return(invisible())
  }
  loose <- function(text) {
    accented <- "[a-z][\u0300-\u036f]+|[\u00c0-\u024f]"
    gsub(paste0("^0+|[.]0+$|\\h|[.](?=[0-9]{3})|", accented), "", tolower(text), perl = TRUE)
  }
  twin <- match(loose(added), loose(id))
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
  sorted <- call_rust(wrap__rs_pedigree_order, sire = rows$sire, dam = rows$dam)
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
