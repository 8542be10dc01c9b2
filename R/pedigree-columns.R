# Which column of a table is which.

# The usual names of each role, best first, as column_key() spells them.
sure_names <- list(
  id = c("id", "iid", "animal", "individual", "ind", "indiv", "self"),
  sire = c("sire", "father", "dad", "pat"),
  dam = c("dam", "mother", "mum", "mom", "mat"),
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

column_key <- function(names) gsub("[^a-z0-9]", "", tolower(trim_text(as.character(names))))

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
  order(rank, na.last = NA)
}

record_columns <- function(names, role) columns_named(names, role, sure_names)

is_parent_column <- function(names) {
  seq_along(names) %in% c(record_columns(names, "sire"), record_columns(names, "dam"))
}

# The positions of `id`, `sire`, `dam`, `family` and `twin`; NA for the last two if absent.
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
    return(columns_by_position(table, at))
  }
  free <- setdiff(seq_along(table), at[names(at) != "id"])
  if (anyNA(at[c("sire", "dam")])) {
    free <- setdiff(free, if (is.na(at[["id"]])) free[1L] else at[["id"]])
    at[c("sire", "dam")][is.na(at[c("sire", "dam")])] <- other_parent(table, free)
  }
  at[["id"]] <- individual_column(table, named$id, at)
  at
}

# Where one parent's column has a usual name, the other's must be the only one left.
other_parent <- function(table, free) {
  facts <- c("sex", "gender", "year", "byear", "birthyear", "born", "generation", "gen", "cohort")
  if (length(free) != 1L || column_key(names(table)[free]) %in% facts) refuse_columns(table)
  free
}

# Of several columns that could hold the individual, the one that lists the most parents.
individual_column <- function(table, named, at) {
  candidates <- if (length(named) > 0L) named else setdiff(seq_along(table), at)
  # An unnamed column, or one called X, holds the row numbers that write.csv() adds.
  numbering <- column_key(names(table)[candidates]) %in% c("", "x", "v1", "1", "unnamed0")
  candidates <- candidates[order(numbering)]
  if (length(candidates) == 0L) {
    if (is.na(at[["twin"]])) refuse_columns(table)
    return(at[["twin"]])
  }
  if (length(candidates) == 1L) {
    return(candidates)
  }
  text <- function(column) tryCatch(as_id(table[[column]], ""), proflik_error = function(e) NULL)
  parents <- unique(c(text(at[["sire"]]), text(at[["dam"]])))
  parents <- parents[!is_unknown_parent(parents)]
  listed <- vapply(candidates, function(column) sum(parents %in% text(column)), 0L)
  candidates[[which.max(listed)]]
}

columns_by_position <- function(table, at) {
  free <- setdiff(seq_along(table), at[c("family", "twin")])
  if (length(free) < 3L) {
    free <- seq_along(table)
    at[c("family", "twin")] <- NA
  }
  if (!is.na(at[["id"]])) {
    free <- c(at[["id"]], free[free > at[["id"]]], free[free < at[["id"]]])
  } else if (length(free) > 3L && !any(is_unknown_parent(as_id(table[[free[[2L]]]], "the IDs")))) {
    # The second column has no founder, so it may well hold individuals, as in a .fam file.
    sexes <- if (length(table) >= 5L) table[[5L]] else "absent"
    if (!all(sexes %in% c(0:2, -9, NA))) refuse_columns(table)
    return(c(id = 2L, sire = 3L, dam = 4L, family = 1L, twin = NA))
  }
  replace(at, c("id", "sire", "dam"), free[1:3])
}

refuse_columns <- function(table) {
  abort(
    "pedigree", "Cannot tell which of the pedigree's columns ", listing(names(table), 10L),
    " hold the individual, its sire and its dam. Name them `id`, `sire` and `dam`."
  )
}

# The pedigree as a data frame, whatever class it came in.
pedigree_table <- function(pedigree) {
  if (is.data.frame(pedigree)) {
    return(pedigree)
  }
  if (is.list(pedigree) && inherits(pedigree, c("pedigree", "pedigreeList"))) {
    return(kinship2_table(unclass(pedigree)))
  }
  if (length(dim(pedigree)) == 2L && nrow(pedigree) == ncol(pedigree) && ncol(pedigree) > 6L) {
    abort("pedigree", "`pedigree` is a square matrix. Give a relationship matrix as `K`.")
  }
  if (is.matrix(pedigree) || (is.list(pedigree) && length(unique(lengths(pedigree))) == 1L)) {
    return(as.data.frame(pedigree))
  }
  abort(
    "pedigree", "`pedigree` must be a data frame of individual, sire and dam, not ",
    describe_value(pedigree), ".", if (is.character(pedigree)) " Use `read_pedigree()` for a file."
  )
}

# kinship2 stores parents as row numbers, and identical twins as pairs of rows with code 1.
kinship2_table <- function(pedigree) {
  parent <- function(rows) pedigree$id[replace(rows, rows == 0, NA)]
  table <- data.frame(
    id = pedigree$id, sire = parent(pedigree$findex), dam = parent(pedigree$mindex)
  )
  table$family <- pedigree$famid
  pairs <- as.data.frame(pedigree$relation)
  pairs <- pairs[pairs$code %in% c("1", "MZ twin"), , drop = FALSE]
  set <- seq_len(nrow(table))
  for (pair in seq_len(nrow(pairs))) {
    set[set == set[[pairs$indx2[[pair]]]]] <- set[[pairs$indx1[[pair]]]]
  }
  if (nrow(pairs) > 0L) table$twin <- paste("set", set)
  table
}
