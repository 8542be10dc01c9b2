# Links records to the levels of the random effects. Gives `rows`, the records that can be used,
# with their `effects`, the `pedigree`, each effect's `diagonals` over those records (NULL where it
# counts as 1) and `notes`.
link_effects <- function(records, pedigree, matrices, maternal, unmatched) {
  usable <- usable_records(records, needs_id = !is.null(pedigree) || any(has_labels(matrices)))
  kept <- usable$kept
  notes <- usable$notes
  sources <- c(if (!is.null(pedigree)) list(genetic = pedigree_source(pedigree)), matrices)
  links <- list()
  for (name in names(sources)) {
    link <- link_records(records, kept, sources[[name]], unmatched)
    if (length(link$added) > 0L && name == "genetic" && !is.null(pedigree)) {
      pedigree <- with_founders(pedigree, link$added)
    } else if (length(link$added) > 0L) {
      matrices[[name]] <- with_unrelated(matrices[[name]], link$added)
    }
    kept <- kept & !is.na(link$level)
    notes <- c(notes, link$note)
    links[[name]] <- link
  }
  effects <- list()
  if (!is.null(pedigree)) {
    levels <- list(genetic = pedigree$members$row[links$genetic$level])
    if (!is.null(maternal)) {
      mothers <- link_mothers(records, kept, pedigree, levels$genetic, maternal, unmatched)
      pedigree <- with_founders(pedigree, mothers$added)
      levels$maternal <- mothers$level
      kept <- kept & !is.na(mothers$level)
      notes <- c(notes, mothers$notes)
    }
    effects <- Map(new_effect, names(levels), "pedigree", levels, list(pedigree$id))
  }
  supplied <- Map(function(name, source) {
    kind <- if (is.matrix(source$matrix)) "dense" else "sparse"
    labels <- if (is.null(source$labels)) position_labels(records) else source$labels
    new_effect(name, kind, links[[name]]$level, labels, source$matrix)
  }, names(matrices), matrices)
  rows <- which(kept)
  effects <- lapply(c(effects, supplied), function(effect) {
    replace(effect, "level", list(effect$level[rows]))
  })
  # The direct genetic effects come first, as h2 is the share of the first.
  effects <- effects[order(vapply(effects, is_maternal, NA))]
  groups <- records$groups
  if (any(unlist(lapply(links, `[[`, "by_family")))) {
    # (1 | id) and (1 | mother) name individuals too, and so take the family.
    own <- names(groups) %in% c(records$id_columns[[1L]], maternal) | is_parent_column(names(groups))
    groups[own] <- lapply(groups[own], family_id, family = records$family)
  }
  groups <- Map(group_effect, names(groups), lapply(groups, `[`, rows))
  list(
    rows = rows, effects = unname(c(effects, groups)), pedigree = pedigree, notes = notes,
    diagonals = Map(function(source, effect) source$diagonal[effect$level[rows]], matrices, supplied)
  )
}

new_effect <- function(name, kind, level, labels, matrix = NULL) {
  list(name = name, kind = kind, level = level, labels = labels, matrix = matrix)
}

is_maternal <- function(effect) effect$kind == "pedigree" && effect$name == "maternal"

group_effect <- function(name, values) {
  labels <- unique(values)
  new_effect(name, "identity", match(values, labels), labels)
}

has_labels <- function(matrices) vapply(matrices, function(source) !is.null(source$labels), NA)

pedigree_source <- function(pedigree) list(labels = pedigree$members$id, what = "the pedigree")

position_labels <- function(records) {
  id <- records$id
  distinct <- !is.null(id) && !anyNA(id) && anyDuplicated(id) == 0L
  if (distinct) id else as.character(seq_len(nrow(records$y)))
}

usable_records <- function(records, needs_id) {
  y <- records$y
  gaps <- c(
    if (anyNA(y)) {
      name <- if (ncol(y) == 1L) colnames(y) else "every trait"
      stats::setNames(list(rowSums(is.na(y)) == ncol(y)), name)
    },
    records$gaps, if (needs_id && !is.null(records$id)) list(ID = is.na(records$id))
  )
  gaps <- Filter(any, gaps)
  dropped <- Reduce(`|`, gaps, logical(nrow(y)))
  causes <- listing(paste0(names(gaps), ": ", vapply(gaps, sum, 0L)), 10L, quote = "")
  if (all(dropped)) {
    abort("records", "Too few records: every one has a missing value (", causes, ").")
  }
  list(kept = !dropped, notes = if (any(dropped)) {
    paste0(
      "Dropped ", sum(dropped), " of ", counted(nrow(y), "record"), " for missing values (", causes, ")."
    )
  })
}

# Each record's row of a pedigree or matrix, as `level`.
link_records <- function(records, kept, source, unmatched) {
  if (!is.null(source$labels) && !is.null(records$id)) {
    ids <- spelt_as(records$id, records$family, source)
    link <- link_ids(ids, kept, source, "records' IDs", unmatched)
    if (isTRUE(records$scoped)) check_families(records, kept & !is.na(link$level), ids, source)
    return(c(link, list(by_family = !identical(ids, records$id))))
  }
  if (is.null(source$matrix) || (!is.null(source$labels) && !is.null(records$columns))) {
    abort(
      "id", "The records have no IDs to match with ", source$what, ". ",
      if (is.null(records$columns)) "Name the response's values or rows by ID." else
        paste0("Set `id` to one of the columns ", listing(records$columns, 20L), ".")
    )
  }
  if (nrow(source$matrix) != length(kept)) {
    abort(
      "matrix", source$what, " has ", counted(nrow(source$matrix), "row"), " for ",
      counted(length(kept), "record"), ". Without names on both sides it needs exactly one row per ",
      "record. Give ", if (is.null(source$labels)) "it dimnames" else "the records names",
      " to match by ID."
    )
  }
  list(
    level = seq_along(kept),
    note = paste0("Records are matched to ", source$what, " by position, for want of names.")
  )
}

# The records' IDs with or without their family, as the source has them.
spelt_as <- function(id, family, source) {
  full <- if (!is.null(family)) family_id(family, id)
  if (any(full %in% source$labels)) full else id
}

# Two records of one ID in different families are different individuals.
check_families <- function(records, kept, ids, source) {
  family <- records$family[kept]
  ids <- ids[kept]
  if (repeats_across_families(family, ids)) {
    shared <- unique(ids[which(family != family[match(ids, ids)])])
    abort(
      "id", "The records' IDs ", listing(shared), " each occur in several families, but ",
      source$what, " does not tell families apart. Name its individuals family:ID, or remove the ",
      "records' family column if these are the same individuals."
    )
  }
}

link_ids <- function(ids, kept, source, subject, unmatched) {
  level <- match(ids, source$labels)
  lost <- kept & is.na(level)
  if (!any(lost)) {
    return(list(level = level))
  }
  if (unmatched == "error" || all(lost[kept])) {
    match_ids(ids[kept], source$labels, subject, source$what, if (!all(lost[kept])) {
      paste(
        " Correct them, or set `unmatched = \"founder\"` to add them as unrelated founders or",
        "`unmatched = \"drop\"` to drop their records."
      )
    } else if (all(grepl(":", source$labels, fixed = TRUE))) {
      " For IDs within families, name both columns, as in `id = c(\"family\", \"id\")`."
    })
  }
  absent <- unique(ids[lost])
  where <- paste0(" of the ", subject, " not in ", source$what)
  if (unmatched == "drop") {
    before <- paste0("Dropped ", counted(sum(lost), "record"), " for ")
    return(list(level = level, note = note_on(absent, before, "ID", where)))
  }
  list(
    level = match(ids, c(source$labels, absent)), added = absent,
    note = note_on(absent, "Added as unrelated founders ", "ID", where)
  )
}

# Each record's dam as a row of the pedigree, from the records or else from the pedigree itself.
link_mothers <- function(records, kept, pedigree, own_row, maternal, unmatched) {
  if (is.null(records$mother)) {
    if (length(columns_named(maternal, "dam")) == 0L) refuse_column("maternal", maternal, records$columns)
    link <- list(level = pedigree$dam[own_row], note = "Mothers are the dams of the pedigree.")
  } else {
    source <- pedigree_source(pedigree)
    ids <- spelt_as(known_parents(records$mother, source$labels), records$family, source)
    link <- link_ids(ids, kept & !is.na(ids), source, "mothers' IDs", unmatched)
    rows <- with_founders(pedigree, link$added)$members$row
    link$level <- replace(rows[link$level], is.na(ids), 0L)
  }
  unknown <- sum(link$level[kept] == 0L, na.rm = TRUE)
  if (unknown == sum(kept)) abort("records", "No record has a known mother in `", maternal, "`.")
  list(level = link$level, added = link$added, notes = c(link$note, if (unknown > 0L) {
    paste0("No maternal effect is fitted to ", counted(unknown, "record"), " with an unknown mother.")
  }))
}

with_founders <- function(pedigree, ids) {
  pedigree$members <- Map(c, pedigree$members, list(ids, length(pedigree$id) + seq_along(ids)))
  parts <- c("id", "sire", "dam")
  pedigree[parts] <- Map(c, pedigree[parts], list(ids, integer(length(ids)), integer(length(ids))))
  pedigree
}
