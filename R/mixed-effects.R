# Links records to the levels of the random effects. Gives `rows`, the records that can be used,
# with their `effects`, the `pedigree`, the `matrices`, the records' `ids` and `notes`.
link_effects <- function(records, pedigree, matrices, maternal, unmatched) {
  matrices <- lapply(matrices, without_placeholders, records$id)
  sources <- c(if (!is.null(pedigree)) list(genetic = pedigree_source(pedigree)), matrices)
  usable <- usable_records(records, needs_id = any(vapply(sources, has_labels, NA)))
  kept <- usable$kept
  links <- list()
  for (name in names(sources)) {
    links[[name]] <- link_records(records, kept, sources[[name]], unmatched)
    kept <- kept & !is.na(links[[name]]$level)
  }
  added <- lapply(links, `[[`, "added")
  matrices <- Map(with_unrelated, matrices, added[names(matrices)])
  levels <- lapply(links, `[[`, "level")
  if (!is.null(pedigree)) {
    pedigree <- with_founders(pedigree, added$genetic)
    levels$genetic <- pedigree$members$row[levels$genetic]
  }
  if (!is.null(maternal)) {
    links$maternal <- link_mothers(records, kept, pedigree, levels$genetic, maternal, unmatched)
    pedigree <- with_founders(pedigree, links$maternal$added)
    levels$maternal <- links$maternal$level
    kept <- kept & !is.na(levels$maternal)
  }
  rows <- which(kept)
  levels <- lapply(levels, `[`, rows)
  effects <- Map(function(name, level) {
    source <- matrices[[name]]
    if (is.null(source)) {
      return(new_effect(name, "pedigree", level, pedigree$id))
    }
    labels <- if (has_labels(source)) source$labels else position_labels(records)
    if (isTRUE(source$inverted)) {
      return(new_effect(name, "inverse", level, labels, inverted_matrix(source$matrix)))
    }
    kind <- if (is.matrix(source$matrix)) "dense" else "sparse"
    new_effect(name, kind, level, labels, source$matrix)
  }, names(levels), levels)
  by_family <- any(unlist(lapply(links, `[[`, "by_family")))
  list(
    rows = rows, effects = unname(c(effects, group_effects(records, rows, by_family, maternal))),
    pedigree = pedigree, matrices = matrices, ids = links[[1L]]$ids[rows],
    notes = c(usable$notes, unname(unlist(lapply(links, `[[`, "notes"))))
  )
}

new_effect <- function(name, kind, level, labels, matrix = NULL) {
  list(name = name, kind = kind, level = level, labels = as.character(labels), matrix = matrix)
}

group_effects <- function(records, rows, by_family, maternal) {
  groups <- records$groups
  if (by_family) {
    # (1 | id) and (1 | mother) name individuals too, and so take the family.
    individuals <- c(records$id_columns[[1L]], maternal)
    own <- names(groups) %in% individuals | is_parent_column(names(groups))
    groups[own] <- lapply(groups[own], family_id, family = records$family)
  }
  Map(function(name, values) {
    labels <- unique(values[rows])
    new_effect(name, "identity", match(values[rows], labels), labels)
  }, names(groups), groups)
}

position_labels <- function(records) {
  id <- records$id
  distinct <- !is.null(id) && !anyNA(id) && anyDuplicated(id) == 0L
  if (distinct) id else seq_len(nrow(records$y))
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
