# A user's pedigree, checked and sorted:
#
# id, sire, dam  one row per genotype; parents are row numbers, 0 if unknown, and come first
# members  `id` and `row` of every individual, added parents and identical twins too, in the
#          user's order
# groups   NULL, or the genetic groups' `codes`, and for each row the number of the group in place
#          of its `sire` and its `dam`, or 0
# inverse  only from single_step(): the inverse of the rows' relationships
# notes    what was repaired
as_pedigree <- function(pedigree, groups = NULL) {
  if (inherits(pedigree, "single_step")) {
    return(single_step_pedigree(pedigree, groups))
  }
  if (is_tree(pedigree)) abort("pedigree", "This needs a pedigree of parents, not a tree.")
  check_groups(groups)
  given <- pedigree_rows(pedigree_table(pedigree), groups)
  codes <- given$codes
  listed <- without_repeats(given$rows)
  # The parents' rows hold unless individuals were dropped or renamed.
  same <- identical(listed$id, given$links$id)
  rows <- link_parents(listed, if (same) given$links else parent_links(listed))
  members <- seq_along(rows$id)
  if (!is.null(rows$pair)) rows <- with_shared_parents(rows)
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
  group <- function(side) pmax(listed[[side]][order], 0L, na.rm = TRUE)
  list(
    id = rows$id[order], sire = moved(rows$sire), dam = moved(rows$dam),
    members = list(id = rows$id[members], row = position[genotype[members]]),
    groups = if (!is.null(codes)) {
      list(codes = as.character(codes), sire = group("sire_group"), dam = group("dam_group"))
    },
    notes = rows$notes
  )
}

# The `rows` as IDs, with NA for unknown parents; the groups' `codes`; and the table's `links`.
pedigree_rows <- function(table, groups) {
  at <- pedigree_columns(table)
  if (identical(at[["twin"]], at[["id"]])) at[["twin"]] <- NA
  at <- at[!is.na(at)]
  rows <- lapply(at, function(column) as_id(table[[column]], "the pedigree's IDs"))
  sides <- c("sire", "dam")
  rows[setdiff(sides, names(at))] <- list(rep(NA_integer_, nrow(table)))
  rows <- rows[union(c("id", sides), names(rows))]
  links <- parent_links(rows)
  rowless <- links$rowless
  codes <- group_codes(rows, rowless, groups)
  is_unknown <- is_unknown_parent(rowless)
  rows <- with_twins(without_unknown(rows, setdiff(rowless[is_unknown], codes)), table)
  rows <- without_groups(rows, codes)
  nameless <- rows$id %in% if (is.integer(rows$id)) c(NA, 0L) else c(NA, "0", "-")
  refuse_nameless(which(nameless & !(is.na(rows$sire) & is.na(rows$dam))))
  if (all(nameless)) abort("pedigree", "The pedigree has no individuals.")
  if (any(nameless)) rows <- lapply(rows, `[`, !nameless)
  rowless <- rowless[!is_unknown & !rowless %in% codes]
  scope <- family_scope(rows, has_scoping_family(table, at["family"]))
  refuse_unclear_codes(rows, rowless, !is.null(groups), scope != "none")
  rows <- in_families(rows, rowless, scope)
  columns <- names(table)[at[intersect(c("id", sides), names(at))]]
  rows$notes <- c(
    rows$notes,
    if (length(columns) == 3L && !identical(column_key(columns), c("id", sides))) {
      paste0("Pedigree: individual, sire and dam are the columns ", listing(columns), ".")
    },
    if (any(nameless)) paste0("Pedigree: dropped ", counted(sum(nameless), "row"), " with no ID.")
  )
  rows$family <- NULL
  list(rows = rows, codes = codes, links = links)
}

# Sets the parents with these `codes` to NA. 0 and "-" are unknown even with a row.
without_unknown <- function(rows, codes) {
  for (side in c("sire", "dam")) {
    always <- if (is.integer(rows[[side]])) 0L else c("0", "-")
    unknown <- which(rows[[side]] %in% c(codes, always))
    if (length(unknown) > 0L) rows[[side]][unknown] <- NA
  }
  rows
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
    shown <- rows[intersect(c("sire", "dam", "twin"), columns)]
    parents <- function(row) listing(unlist(lapply(shown, `[[`, row)))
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
