# Pedigrees whose IDs hold only within a family.

# A column with one of these names is part of the ID. One merely called "family" may be a brood.
scoping_names <- c("fid", "famid")

# So is a family that was found by its position, as in a .fam file.
has_scoping_family <- function(table, at) {
  key <- column_key(names(table)[at])
  !is.na(at) && (key %in% scoping_names || length(columns_named(key, "family")) == 0L)
}

# Whose IDs hold only within a family: "none", the "founders" without a row, "all", or "perhaps all"
# where IDs repeat across families that may be mere labels.
family_scope <- function(rows, is_scoping) {
  if (repeats_across_families(rows$family, rows$id)) {
    return(if (is_scoping) "all" else "perhaps all")
  }
  # Where everyone is a family of one, as many PLINK files have it, families say nothing.
  if (is_scoping && !isTRUE(all(rows$family == rows$id))) "founders" else "none"
}

in_families <- function(rows, rowless, scope) {
  switch(scope,
    none = rows,
    founders = founders_by_family(rows, rowless),
    within_families(rows, scope == "all")
  )
}

# A parent without a row belongs to its offspring's family. One whose ID is in several families is
# several individuals, each named family:ID.
founders_by_family <- function(rows, rowless) {
  parents <- c(rows$sire, rows$dam)
  family <- rep(rows$family, 2L)
  in_several <- parents[which(family != family[match(parents, parents)])]
  shared <- parents %in% intersect(rowless, in_several)
  if (any(shared)) {
    parents[shared] <- family_id(family[shared], parents[shared])
    rows[c("sire", "dam")] <- split(parents, rep(1:2, each = length(rows$id)))
    rows$notes <- "Pedigree: a parent with no row is another individual in each family."
  }
  rows
}

# Names everyone family:ID, and seeks parents in their offspring's family, as PLINK does.
within_families <- function(rows, is_scoping) {
  parts <- intersect(c("id", "sire", "dam", "twin"), names(rows))
  named <- replace(rows, parts, lapply(rows[parts], family_id, family = rows$family))
  # Plant breeders number seedlings within families too, but list the parents elsewhere.
  parents <- c(named$sire, named$dam)
  strays <- c(rows$sire, rows$dam)[!is.na(parents) & !parents %in% named$id]
  single <- !rows$id %in% rows$id[duplicated(rows$id)] & !named$id %in% parents
  elsewhere <- intersect(strays, rows$id[single])
  if (length(elsewhere) > 0L && !is_scoping) {
    abort(
      "pedigree", "IDs repeat across families, so parents are sought in their offspring's family, ",
      "but ", listing(elsewhere), " are listed only in another. Give everyone an ID of their own, ",
      "or give these parents rows in their offspring's family if they are other individuals.",
      fields = id_field(elsewhere)
    )
  }
  c(named, notes = "Pedigree: IDs repeat across families, so individuals are named family:ID.")
}
