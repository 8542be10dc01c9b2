# Matches records to the individuals of a pedigree or matrix, which is the `source`.

pedigree_source <- function(pedigree) {
  list(labels = pedigree$members$id, what = "the pedigree", group_codes = pedigree$groups$codes)
}

has_labels <- function(source) !is.null(source$labels)

# The rows of a pedigree or a tree are in no order that records would share.
needs_ids <- function(source) is.null(source$matrix) || is_tree_source(source)

# V1, V2 ... count as a matrix's names only if the records use them.
without_placeholders <- function(source, id) {
  if (are_placeholders(source$labels) && !any(source$labels %in% id)) source$labels <- NULL
  source
}

# Each record's row of a pedigree or matrix, as `level`.
link_records <- function(records, kept, source, unmatched) {
  if (has_labels(source) && !is.null(records$id)) {
    ids <- spelt_as(records$id, records$family, source)
    link <- link_ids(ids, kept, source, "records' IDs", unmatched)
    if (isTRUE(records$scoped)) check_families(records, kept & !is.na(link$level), ids, source)
    return(c(link, list(ids = ids, by_family = !identical(ids, records$id))))
  }
  # GEMMA's phenotypes have no IDs, and are in the order of its matrix.
  may_have_ids <- !all(grepl("^PHENO[0-9]+$", records$columns))
  if (needs_ids(source) || has_labels(source) && may_have_ids) {
    hint <- if (is.null(records$columns)) {
      "Name the response's values or rows by ID."
    } else {
      paste0("Set `id` to one of the columns ", listing(records$columns, 20L), ".")
    }
    abort("id", "The records have no IDs to match with ", source$what, ". ", hint)
  }
  # Genotypes may have left some out for their missing calls.
  has_row <- if (is.null(source$kept)) rep(TRUE, nrow(source$matrix)) else source$kept
  if (length(has_row) != length(kept)) {
    abort(
      "matrix", source$what, " has ", counted(length(has_row), "row"), " for ",
      counted(length(kept), "record"), ". Without names on both sides it needs exactly one ",
      "row per record. Give ", if (has_labels(source)) "the records names" else "it dimnames",
      " to match by ID."
    )
  }
  list(
    level = replace(cumsum(has_row), !has_row, NA),
    notes = paste0("Records are matched to ", source$what, " by position, for want of names.")
  )
}

# The records' IDs with or without their family, as the source has them.
spelt_as <- function(id, family, source) {
  full <- if (!is.null(family)) family_id(family, id)
  if (!any(full %in% source$labels)) {
    return(id)
  }
  ifelse(id %in% source$labels & !full %in% source$labels, id, full)
}

# A spreadsheet may have saved 1145 as 1.145 on one side only. Such records must not be dropped, or
# made founders, as if they were strangers.
refuse_grouped_ids <- function(absent, source, subject) {
  has_points <- function(ids) is.character(ids) && any(grepl(".", ids, fixed = TRUE))
  if (has_points(absent) == has_points(source$labels)) {
    return(invisible())
  }
  rows <- match(without_points(absent), without_points(source$labels), 0L)
  if (any(rows > 0L)) {
    abort(
      "unmatched", "The ", subject, " ", listing(absent[rows > 0L]), " are not in ", source$what,
      ", but ", listing(source$labels[rows]), " are. If the points separate thousands, remove ",
      "them with `gsub(\".\", \"\", id, fixed = TRUE)`. Otherwise rename or remove these records.",
      fields = id_field(absent[rows > 0L])
    )
  }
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
  kept <- without_uncalled(kept, ids, source)
  level <- match(ids, source$labels)
  lost <- kept & is.na(level)
  if (!any(lost)) {
    return(list(level = level))
  }
  absent <- unique(ids[lost])
  refuse_grouped_ids(absent, source, subject)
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
  where <- paste0(" of the ", subject, " not in ", source$what)
  if (unmatched == "drop") {
    before <- paste0("Dropped ", counted(sum(lost), "record"), " for ")
    return(list(level = level, notes = note_on(absent, before, "ID", where)))
  }
  list(
    level = match(ids, c(source$labels, absent)), added = absent,
    notes = note_on(absent, "Added as unrelated founders ", "ID", where)
  )
}

# Each record's other `member`, such as its dam, as a row of the source's labels, or 0 if unknown.
link_partners <- function(member, records, kept, source, unmatched) {
  ids <- replace(member$ids, member$ids %in% source$group_codes, NA)
  ids <- spelt_as(known_parents(ids, source$labels), records$family, source)
  link <- link_ids(ids, kept & !is.na(ids), source, paste0(member$noun, "s' IDs"), unmatched)
  link$level[is.na(ids)] <- 0L
  c(link, list(by_family = any(ids != member$ids, na.rm = TRUE)))
}

unknown_partners_note <- function(member, level, effect) {
  unknown <- sum(level == 0L)
  if (unknown == length(level)) {
    abort("records", "No record has a known ", member$noun, " in `", member$name, "`.")
  }
  if (unknown > 0L) {
    paste0(
      "No ", effect, " effect is fitted to ", counted(unknown, "record"), " with an unknown ",
      member$noun, "."
    )
  }
}

with_founders <- function(pedigree, ids) {
  if (length(ids) == 0L) {
    return(pedigree)
  }
  pedigree$members <- Map(c, pedigree$members, list(ids, length(pedigree$id) + seq_along(ids)))
  if (!is.null(pedigree[["inverse"]])) {
    pedigree$inverse <- as_sparse(Matrix::bdiag(pedigree$inverse, Matrix::Diagonal(length(ids))))
  }
  parts <- c("id", "sire", "dam")
  pedigree[parts] <- Map(c, pedigree[parts], list(ids, integer(length(ids)), integer(length(ids))))
  pedigree
}
