# Twin studies label every pair, add its zygosity, and often list no parents.

pair_names <- c("pair", "pairid", "pairno", "twinpair", "twinpairid")

# "MZ", "DZ", "" for one who is no twin, or NA. Registries add the sexes, as in MZF and DOS.
as_zygosity <- function(values) {
  distinct <- unique(as.character(values))
  text <- tolower(trim_text(distinct))
  kind <- rep(NA_character_, length(text))
  kind[grepl("^(mz|mono|ident)", text)] <- "MZ"
  kind[grepl("^(dz|di|dos|os|ssdz|frat)", text)] <- "DZ"
  kind[is_no_twin(text) | is_blank(text)] <- ""
  kind[match(as.character(values), distinct)]
}

is_no_twin <- function(labels) {
  is_unknown_parent(labels) | grepl("^(no|false|single(ton)?|no[nt].?twin)$", tolower(labels))
}

# The column of zygosities, by its name or else by its values; NA if there is none.
zygosity_column <- function(table) {
  named <- grep("^zyg", column_key(names(table)))
  shown <- vapply(table, function(values) {
    top <- if (is_text(values)) toupper(utils::head(values, 1000L))
    is_code <- grepl("^[MD]Z[MFOS]{0,2}$", top)
    any(is_code) && mean(is_code[!is_blank(top) & !is_no_twin(top)]) > 0.5
  }, NA)
  c(intersect(named, which(shown)), named, which(shown))[1L]
}

# Sets `twin`, which labels those who are identical, and `pair`, which labels those born together.
with_twins <- function(rows, table) {
  if (!is.null(rows$twin)) rows$twin[is_no_twin(rows$twin)] <- NA
  column <- zygosity_column(table)
  if (is.na(column)) {
    return(rows)
  }
  zygosity <- as_zygosity(table[[column]])
  labels <- lapply(table[column_key(names(table)) %in% pair_names], as_id, "the pairs' labels")
  labels <- lapply(c(labels, rows["twin"[!is.null(rows$twin)]]), function(label) {
    replace(label, is_no_twin(label), NA)
  })
  has_parents <- !all(is.na(rows$sire), is.na(rows$dam))
  # The zygosity of a transgene is another matter.
  if (length(labels) == 0L && has_parents && !any(zygosity %in% c("MZ", "DZ"))) {
    return(rows)
  }
  paired <- if (length(labels) > 0L) !is.na(labels[[1L]]) else TRUE
  unclear <- paired & (is.na(zygosity) | zygosity == "" & !has_parents & length(labels) > 0L)
  pair <- twin_sets(rows, labels, zygosity %in% c("MZ", "DZ") | unclear)
  unclear <- unclear & (is.na(zygosity) | pair %in% pair[duplicated(pair, incomparables = NA)])
  if (any(unclear)) {
    found <- unique(table[[column]][unclear])
    abort("pedigree", "The twins' zygosity must be MZ or DZ, not ", listing(found), ".")
  }
  if (is.null(pair)) {
    abort(
      "pedigree", "The pedigree gives zygosities, but does not show who is whose twin. Give each ",
      "twin a row, and each pair a label of its own in a column `twin`."
    )
  }
  is_identical <- zygosity %in% "MZ"
  lone <- is_identical & pair %in% pair[!is_identical & !is.na(pair)] &
    !pair %in% pair[is_identical][duplicated(pair[is_identical])]
  if (any(lone)) {
    abort(
      "conflict", "The zygosity of ", listing(rows$id[lone]), " is MZ, but their twins' is not.",
      fields = id_field(rows$id[lone])
    )
  }
  rows$pair <- pair
  rows$twin <- ifelse(zygosity == "MZ" & !is.na(pair), paste("pair", pair), NA)
  rows
}

# No more have been born alive at once. A larger set shows that a column numbers the twins within
# their pair, or the pairs within their family.
largest_birth <- 9L

# Numbers the sets of `twins`, by the first description of them that gives sets of a possible size.
twin_sets <- function(rows, labels, twins) {
  joined <- function(first, second) {
    if (!is.null(first)) replace(family_id(first, second), is.na(first), NA)
  }
  in_family <- function(label) joined(rows$family, label)
  scoped <- repeats_across_families(rows$family, rows$id)
  labels <- lapply(labels, function(label) {
    spelt <- if (scoped) in_family else identity
    pointed_pairs(spelt(label), spelt(rows$id))
  })
  parents <- joined(rows$sire, rows$dam)
  candidates <- c(labels, lapply(labels, in_family), list(in_family(parents), parents, rows$family))
  for (label in Filter(length, candidates)) {
    set <- match(replace(label, !twins, NA), label, incomparables = NA)
    if (max(tabulate(set)) %in% 2:largest_birth) {
      return(set)
    }
  }
  if (sum(twins) < 2L) rep(NA_integer_, length(twins))
}

# A column that holds the ID of each one's co-twin, as labels of pairs.
pointed_pairs <- function(label, id) {
  marked <- which(!is.na(label))
  other <- match(label[marked], id)
  if (anyNA(other) || anyDuplicated(other) > 0L) {
    return(label)
  }
  replace(label, c(marked, other), id[pmin(marked, other)])
}

# Twins share their parents. Where neither lists one, it gets a row with no ID.
with_shared_parents <- function(rows) {
  pair <- rows$pair
  pair[!pair %in% pair[duplicated(pair)]] <- NA
  added <- 0L
  for (side in c("sire", "dam")) {
    parent <- rows[[side]]
    lacking <- which(parent == 0L & !is.na(pair))
    known <- which(parent > 0L)
    shared <- parent[known][match(pair[lacking], pair[known])]
    sets <- pair[lacking][is.na(shared)]
    shared[is.na(shared)] <- length(rows$id) + added + match(sets, unique(sets))
    rows[[side]][lacking] <- shared
    added <- added + length(unique(sets))
  }
  rows[c("sire", "dam")] <- lapply(rows[c("sire", "dam")], c, integer(added))
  rows[c("id", "twin")] <- lapply(rows[c("id", "twin")], c, rep(NA, added))
  if (added > 0L) {
    rows$notes <- c(rows$notes, "Pedigree: twins with no listed parents are taken as full sibs.")
  }
  rows
}
