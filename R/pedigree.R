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
  if (!is.null(rows$twin)) rows$twin <- twin_labels(rows$twin, table)
  nameless <- rows$id %in% if (is.integer(rows$id)) c(NA, 0L) else c(NA, "0", "-")
  refuse_nameless(which(nameless & !(is.na(rows$sire) & is.na(rows$dam))))
  if (all(nameless)) abort("pedigree", "The pedigree has no individuals.")
  if (any(nameless)) rows <- lapply(rows, `[`, !nameless)
  columns <- names(table)[at[1:3]]
  notes <- c(
    if (!identical(column_key(columns), c("id", "sire", "dam"))) {
      paste0("Pedigree: individual, sire and dam are the columns ", listing(columns), ".")
    },
    if (any(nameless)) paste0("Pedigree: dropped ", counted(sum(nameless), "row"), " with no ID.")
  )
  if (repeats_across_families(rows$family, rows$id)) {
    rows <- within_families(rows, column_key(names(table)[[at[["family"]]]]))
    notes <- c(notes, "Pedigree: IDs repeat across families, so individuals are named family:ID.")
  }
  rows$family <- NULL
  c(rows, list(notes = notes))
}

# Names everyone family:ID, and seeks parents in their offspring's family, as PLINK does.
within_families <- function(rows, column) {
  parts <- setdiff(names(rows), "family")
  named <- lapply(rows[parts], family_id, family = rows$family)
  # Plant breeders number seedlings within families too, but list the parents elsewhere.
  parents <- c(named$sire, named$dam)
  strays <- c(rows$sire, rows$dam)[!is.na(parents) & !parents %in% named$id]
  single <- !rows$id %in% rows$id[duplicated(rows$id)] & !named$id %in% parents
  elsewhere <- intersect(strays, rows$id[single])
  if (length(elsewhere) > 0L && !column %in% c("fid", "famid")) {
    abort(
      "pedigree", "IDs repeat across families, so parents are sought in their offspring's family, ",
      "but ", listing(elsewhere), " are listed only in another. Give everyone an ID of their own, ",
      "or give these parents rows in their offspring's family if they are other individuals.",
      fields = id_field(elsewhere)
    )
  }
  named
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
