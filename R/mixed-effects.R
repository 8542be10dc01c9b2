# Links records to the levels of the random terms. Gives `rows`, the records that can be used, with
# their `effects`, the `pedigree`, the `matrices`, the records' `ids` and `notes`.
link_effects <- function(records, pedigree, matrices, maternal, unmatched) {
  matrices <- lapply(matrices, without_placeholders, records$id)
  terms <- all_terms(records, !is.null(pedigree), names(matrices), maternal)
  is_by_id <- function(term) {
    uses_id <- any(vapply(term$members, function(member) is.null(member$ids), NA))
    uses_id && (is.null(matrices[[term$source]]) || has_labels(matrices[[term$source]]))
  }
  through <- !vapply(terms, function(term) is.null(term$source), NA)
  usable <- usable_records(records, needs_id = any(vapply(terms[through], is_by_id, NA)))
  linked <- list(kept = usable$kept, pedigree = pedigree, matrices = matrices)
  for (index in which(through)) {
    for (member in seq_along(terms[[index]]$members)) {
      linked <- link_member(
        linked, terms[[index]]$members[[member]], terms[[index]]$source, records, unmatched
      )
      terms[[index]]$members[[member]][c("level", "by_family")] <- linked[c("level", "by_family")]
    }
  }
  rows <- which(linked$kept)
  by_family <- any(unlist(lapply(terms[through], function(term) term$members[[1L]]$by_family)))
  effects <- lapply(terms, function(term) {
    levels <- if (!is.null(term$field)) {
      field_levels(term, rows)
    } else if (is.null(term$source)) {
      group_levels(term, records, rows, by_family, maternal)
    } else {
      kernel_levels(term, records, rows, linked)
    }
    if (!is.null(term$within)) {
      levels$within <- list(label = term$within$label, ids = term$within$ids[rows])
    }
    c(levels, term_design(term, rows))
  })
  notes <- c(usable$notes, unique(linked$notes), unlist(lapply(effects, `[[`, "notes")))
  list(
    rows = rows, effects = lapply(effects, function(effect) effect[names(effect) != "notes"]),
    pedigree = linked$pedigree, matrices = linked$matrices, ids = linked$ids[rows], notes = notes
  )
}

# Adds to what is `linked` one member's `level` in each record, as a row of the pedigree or matrix.
link_member <- function(linked, member, name, records, unmatched) {
  matrix <- linked$matrices[[name]]
  source <- if (is.null(matrix)) pedigree_source(linked$pedigree) else matrix
  link <- if (is.null(member$ids)) {
    link_records(records, linked$kept, source, unmatched)
  } else if (!has_labels(source)) {
    abort("matrix", source$what, " needs dimnames, to be matched with `", member$name, "`.")
  } else if (member$optional) {
    link_partners(member, records, linked$kept, source, unmatched)
  } else {
    link_records(replace(records, "id", list(member$ids)), linked$kept, source, unmatched)
  }
  level <- link$level
  if (is.null(matrix)) {
    linked$pedigree <- with_founders(linked$pedigree, link$added)
    level <- c(0L, linked$pedigree$members$row)[level + 1L]
  } else {
    linked$matrices[[name]] <- with_unrelated(matrix, link$added)
    level <- source_rows(linked$matrices[[name]], level)
  }
  if (!is.null(member$parent)) {
    if (!is.null(matrix)) refuse_column("genetic()", member$name, records$columns)
    level <- linked$pedigree[[member$parent]][level]
    link$notes <- c(
      link$notes,
      c(
        dam = "Mothers are the dams of the pedigree.",
        sire = "Fathers are the sires of the pedigree."
      )[[member$parent]]
    )
  }
  if (is.null(linked$ids) && !member$optional) linked$ids <- link$ids
  linked$notes <- c(linked$notes, link$notes)
  replace(
    linked, c("kept", "level", "by_family"),
    list(linked$kept & !is.na(level), level, isTRUE(link$by_family))
  )
}

# An effect is a random term as it is stored:
#
# name, kind  the kind is "identity", "pedigree", "dense", "sparse", "inverse", "genotypes" or
#             "field"
# level       each record's row of the kernel, or 0; one column for each member
# labels, matrix  of the kernel's rows; `source` names the user's matrix, if it is one
# design      records by columns, or NULL for an intercept
# columns     the names of the design's columns for each member in turn
# parts       a number for each of those; columns with different numbers are uncorrelated
# structure, field  if it has them; see R/mixed-structures.R and R/mixed-fields.R
# traits      the numbers of the traits that it acts on, or NULL for all
# members, recipes  how to find the levels and the design of new records
new_effect <- function(name, kind, level, labels, matrix = NULL, ...) {
  list(name = name, kind = kind, level = level, labels = as.character(labels), matrix = matrix, ...)
}

first_levels <- function(effect) if (is.matrix(effect$level)) effect$level[, 1L] else effect$level

kernel_levels <- function(term, records, rows, linked) {
  levels <- lapply(term$members, function(member) member$level[rows])
  notes <- Map(function(member, level) {
    effect <- if (member$noun == "mother") "maternal" else paste0("`", member$name, "`")
    if (member$optional) unknown_partners_note(member, level, effect)
  }, term$members, levels)
  members <- lapply(term$members, function(member) {
    id_name <- if (length(records$id_columns) > 0L) as.name(records$id_columns[[1L]])
    label <- if (is.null(member$ids)) id_name else member$label
    list(
      label = within_family(label, records, member$by_family), optional = member$optional,
      parent = member$parent
    )
  })
  effect <- function(...) {
    level <- if (length(levels) == 1L) levels[[1L]] else do.call(cbind, unname(levels))
    new_effect(term$name, level = level, ..., members = members, notes = unlist(notes))
  }
  source <- linked$matrices[[term$source]]
  if (is.null(source)) {
    return(effect(if (term$source == "dominance") "dominance" else "pedigree", linked$pedigree$id))
  }
  labels <- if (has_labels(source)) source$labels else position_labels(records, source$kept)
  if (isTRUE(source$inverted)) {
    matrix <- inverted_matrix(source$matrix, source[["rows"]])
    return(effect("inverse", labels, matrix, source = term$source))
  }
  kind <- if (is.matrix(source$matrix)) "dense" else "sparse"
  if (is_genotypes(source$matrix)) kind <- "genotypes"
  effect(kind, labels, source$matrix, source = term$source)
}

within_family <- function(label, records, by_family) {
  named <- by_family && !is.null(label) && !is.null(records$family_column)
  if (named) call(":", as.name(records$family_column), label) else label
}

group_levels <- function(term, records, rows, by_family, maternal) {
  member <- term$members[[1L]]
  # (1 | id) and (1 | mother) name individuals too, and so take the family.
  by_family <- by_family &&
    (term$name %in% c(records$id_columns[1L], maternal) || is_parent_column(term$name))
  values <- (if (by_family) family_id(records$family, member$ids) else member$ids)[rows]
  labels <- unique(values)
  members <- list(list(label = within_family(member$label, records, by_family), optional = FALSE))
  new_effect(term$name, "identity", match(values, labels), labels, members = members)
}

# Up to this mean inbreeding, the formula that ignores it overstates the dominance variance by under
# a tenth of itself. Beyond that, the homozygotes' own variance and covariance are needed.
most_dominance_inbreeding <- 0.1

# Refuses too much inbreeding among these `rows` of the pedigree, and gives a caution of less.
judge_inbreeding <- function(pedigree, rows) {
  inbred <- call_rust(rs_inbreeding, sire = pedigree$sire, dam = pedigree$dam)[rows]
  found <- paste0(
    "`dominance()` takes the individuals as not inbred, and their mean inbreeding is ",
    signif(mean(inbred), 2L), "."
  )
  if (isTRUE(mean(inbred) > most_dominance_inbreeding)) {
    abort(
      "pedigree", found, " Above ", most_dominance_inbreeding, " that biases the variances. Leave ",
      "the term out, choose the less inbred with `subset`, or give a dominance matrix in `K`."
    )
  }
  if (any(inbred > 0)) {
    paste(found, "For inbreeding depression, fit their `inbreeding()` as a covariate.")
  }
}

# A dominance effect, with its matrix among the individuals that have records.
with_dominance <- function(effect, pedigree, control) {
  if (effect$kind != "dominance") {
    return(effect)
  }
  rows <- setdiff(effect$level, 0L)
  effect$caution <- judge_inbreeding(pedigree, rows)
  above <- call_rust(
    rs_dominance,
    sire = pedigree$sire, dam = pedigree$dam, rows = rows, threads = control$threads,
    memory = control$memory, progress = control$progress
  )
  diagonal <- seq_along(rows)
  effect$matrix <- Matrix::sparseMatrix(
    c(above$i, above$j, diagonal), c(above$j, above$i, diagonal),
    x = c(above$x, above$x, rep(1, length(diagonal)))
  )
  effect$level[] <- match(effect$level, rows, nomatch = 0L)
  replace(effect, c("kind", "labels"), list("sparse", effect$labels[rows]))
}

# `kept` says which of the records have a row, if some have none.
position_labels <- function(records, kept) {
  id <- records$id
  distinct <- !is.null(id) && !anyNA(id) && anyDuplicated(id) == 0L
  labels <- if (distinct) id else seq_len(nrow(records$y))
  if (is.null(kept)) labels else labels[kept]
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
  chosen <- if (is.null(records$chosen)) rep(TRUE, nrow(y)) else records$chosen
  gaps <- Filter(any, lapply(gaps, `&`, chosen))
  dropped <- Reduce(`|`, gaps, logical(nrow(y)))
  causes <- listing(paste0(names(gaps), ": ", vapply(gaps, sum, 0L)), 10L, quote = "")
  if (all(dropped[chosen])) {
    abort("records", "Too few records: every one has a missing value (", causes, ").")
  }
  share <- paste(sum(dropped), "of", counted(sum(chosen), "record"))
  note <- paste0("Dropped ", share, " for missing values (", causes, ").")
  choice <- paste0("`subset` chooses ", sum(chosen), " of ", counted(nrow(y), "record"), ".")
  list(kept = chosen & !dropped, notes = c(if (!all(chosen)) choice, if (any(dropped)) note))
}
