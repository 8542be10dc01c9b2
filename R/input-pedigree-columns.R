# Which column of a table is which.

# The usual names of each role, best first, as column_key() spells them.
sure_names <- list(
  id = c("id", "iid", "animal", "individual", "ind", "indiv", "self"),
  sire = c("sire", "father", "dad", "pat", "fatid"),
  dam = c("dam", "mother", "mum", "mom", "mat", "motid"),
  family = c("fid", "famid", "family", "fam"),
  twin = c("mztwin", "mz", "identical", "clone", "ortet", "genet", "twin", "twins")
)

# These too have their role in a pedigree, but among records they may be traits or covariates.
pedigree_names <- Map(c, sure_names, list(
  id = c(
    "progeny", "offspring", "anim", "child", "calf", "person", "subject", "sample", "tree", "plant",
    "line", "genotype", "name"
  ),
  sire = c("paternal", "fa", "pollenparent", "maleparent", "parent1", "p1", "male", "pid", "sid"),
  dam = c("maternal", "mo", "seedparent", "femaleparent", "parent2", "p2", "female", "mid", "did"),
  family = c("ped", "pedigree"), twin = NULL
))

column_key <- function(names) {
  names <- as.character(names)
  if (any(grepl("[^ -~]", names, useBytes = TRUE))) names <- trim_text(names)
  gsub("[^a-z0-9]", "", tolower(names))
}

# The columns whose names suit a role, best first. "Sire", "sire_id" and "ID.sire" all suit.
columns_named <- function(names, role, known = pedigree_names) {
  keys <- column_key(names)
  usual <- known[[role]]
  rank <- match(keys, usual)
  bare <- sub("^id|(id|no|nr|num|number|code|name|tag)$", "", keys)
  rank[is.na(rank)] <- match(bare, usual)[is.na(rank)] + 0.5
  # In "id, fid, mid", fid is the father.
  if ("mid" %in% keys && !any(keys %in% pedigree_names$sire)) {
    rank[keys == "fid"] <- switch(role, sire = 0, NA)
  }
  # Beside IID, SID is PLINK 2's sample.
  if ("iid" %in% keys) rank[keys == "sid"] <- NA
  order(rank, na.last = NA)
}

record_columns <- function(names, role) columns_named(names, role, sure_names)

is_parent_column <- function(names) {
  seq_along(names) %in% c(record_columns(names, "sire"), record_columns(names, "dam"))
}

# The positions of `id`, `sire`, `dam`, `family` and `twin`. The last two may be NA, and so are the
# parents in a table of twins.
pedigree_columns <- function(table) {
  if (length(table) < 3L) {
    abort(
      "pedigree", "A pedigree needs three columns, for the individual, its sire and its dam, but ",
      "has only ", listing(names(table)), ". Use a column of NA for a parent that is never known."
    )
  }
  named <- lapply(stats::setNames(nm = names(sure_names)), columns_named, names = names(table))
  at <- vapply(named, `[`, 0L, 1L)
  if (is.na(at[["sire"]]) && is.na(at[["dam"]])) {
    find <- if (is.na(zygosity_column(table))) columns_by_position else twin_columns
    return(find(table, at))
  }
  free <- setdiff(seq_along(table), at[names(at) != "id"])
  if (anyNA(at[c("sire", "dam")])) {
    free <- setdiff(free, if (is.na(at[["id"]])) free[1L] else at[["id"]])
    at[c("sire", "dam")][is.na(at[c("sire", "dam")])] <- other_parent(table, free)
  }
  at[["id"]] <- individual_column(table, named$id, at)
  for (side in c("sire", "dam")) {
    # Of sire_name and sire_id, the one that is spelt like the individuals.
    candidates <- record_columns(names(table), side)
    if (length(candidates) > 1L) at[[side]] <- most_alike(table, candidates, at[["id"]])
  }
  at
}

# Where one parent's column has a usual name, the other's must be the only one left.
other_parent <- function(table, free) {
  if (length(free) != 1L || is_no_parent(names(table)[free])) refuse_columns(table)
  free
}

# Whether a column's name shows that it holds something other than parents.
is_no_parent <- function(names) {
  facts <- c(
    "sex", "gender", "year", "byear", "birthyear", "born", "generation", "gen", "cohort", "age",
    "sid", pair_names, sure_names$twin
  )
  column_key(names) %in% facts | grepl("^pheno", column_key(names))
}

# Zygosities, and no parents by name. Parents by position would fill the first three columns.
twin_columns <- function(table, at) {
  about_twins <- c(
    zygosity_column(table), at[c("family", "twin")], which(column_key(names(table)) %in% pair_names)
  )
  free <- setdiff(which(!is_numbering(names(table))), about_twins)
  if (is.na(at[["id"]])) at[["id"]] <- free[1L]
  others <- setdiff(free, at[["id"]])
  others <- others[others < max(about_twins, na.rm = TRUE) & !is_no_parent(names(table)[others])]
  if (is.na(at[["id"]]) || length(others) > 1L) refuse_columns(table)
  # With no name for the pair, the one column that is left must be it.
  if (sum(!is.na(about_twins)) == 1L && length(free) == 2L) {
    at[["twin"]] <- setdiff(free, at[["id"]])
  }
  at
}

# Of several columns that could hold the individual, the one that lists the most parents.
individual_column <- function(table, named, at) {
  candidates <- if (length(named) > 0L) named else setdiff(seq_along(table), at)
  candidates <- candidates[order(is_numbering(names(table))[candidates])]
  if (length(candidates) == 0L) {
    if (is.na(at[["twin"]])) refuse_columns(table)
    return(at[["twin"]])
  }
  if (length(candidates) == 1L) candidates else most_alike(table, candidates, at[c("sire", "dam")])
}

# The first of the candidates that share the most IDs with the other columns.
most_alike <- function(table, candidates, others) {
  ids <- function(column) tryCatch(as_id(table[[column]], ""), proflik_error = function(e) NULL)
  known <- unique(unlist(lapply(others, ids), use.names = FALSE))
  known <- known[!is_unknown_parent(known)]
  candidates[[which.max(vapply(candidates, function(column) sum(known %in% ids(column)), 0L))]]
}

# The column of row numbers that write.csv() adds, as its readers name it.
is_numbering <- function(names) {
  keys <- column_key(names)
  first <- c("", "x", "1", "unnamed0", if (keys[[2L]] != "v2") "v1")
  seq_along(keys) == 1L & keys %in% first & length(keys) > 3L
}

columns_by_position <- function(table, at) {
  free <- setdiff(which(!is_numbering(names(table))), at[c("family", "twin")])
  if (length(free) < 3L) {
    free <- seq_along(table)
    at[c("family", "twin")] <- NA
  }
  if (!is.na(at[["id"]])) {
    free <- c(at[["id"]], free[free > at[["id"]]], free[free < at[["id"]]])
  } else if (length(free) > 3L && !may_be_sires(table[[free[[2L]]]], table[[free[[1L]]]])) {
    # The individuals may be in the second column, as in a .fam file.
    if (!has_sex_fifth(table)) refuse_columns(table)
    return(c(id = 2L, sire = 3L, dam = 4L, family = 1L, twin = NA))
  }
  if (any(is_no_parent(names(table)[free[2:3]]))) refuse_columns(table)
  replace(at, c("id", "sire", "dam"), free[1:3])
}

# As PLINK's and MERLIN's pedigrees have it.
has_sex_fifth <- function(table) length(table) >= 5L && all(is_sex_code(table[[5L]]))

is_sex_code <- function(values) {
  values %in% c(0:2, -9, NA, "NA", "m", "f", "x", "M", "F", "X", "u", "U")
}

# Sires are sometimes unknown, or at least repeat while individuals do not.
may_be_sires <- function(sire, id) {
  any(is_unknown_parent(as_id(sire, "the pedigree's IDs"))) ||
    anyDuplicated(sire) > 0L && anyDuplicated(id) == 0L
}

refuse_columns <- function(table) {
  abort(
    "pedigree", "Cannot tell which of the pedigree's columns ", listing(names(table), 10L),
    " hold the individual and its parents. Name them `id`, `sire` and `dam`. A table of twins ",
    "with no parents needs `id`, `twin` and `zygosity`."
  )
}
