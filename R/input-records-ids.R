# Which individual each record belongs to.

# `id` names the individual's column, or the family's and the individual's, or holds the IDs.
identifiers <- function(data, id) {
  if (length(id) > 2L) {
    return(list(id = as_id(id, "`id`")))
  }
  if (!is.character(id) || length(id) == 0L) {
    abort("argument", "`id` must name a column of `data`, not ", describe_value(id), ".")
  }
  at <- match(id, names(data))
  at[is.na(at)] <- match(tolower(id), tolower(names(data)))[is.na(at)]
  if (anyNA(at) && identical(id, "id")) {
    return(usual_identifiers(data))
  }
  if (anyNA(at)) refuse_column("id", id[is.na(at)], names(data))
  id_column <- at[[length(at)]]
  family <- setdiff(c(at, record_columns(names(data), "family")), id_column)[1L]
  scoped <- length(at) == 2L || column_key(names(data)[family]) %in% scoping_names
  list(
    id = as_id(data[[id_column]], "the records' IDs"), scoped = scoped,
    family = if (!is.na(family)) as_id(data[[family]], "the records' families"),
    family_column = if (!is.na(family)) names(data)[[family]],
    id_columns = names(data)[c(id_column, if (scoped) family)]
  )
}

# Without a column called id, the individual is the first that the formula's kernels name.
default_id <- function(id, object, data, kernels) {
  if (!identical(id, "id") || !is_formula_list(object) || "id" %in% tolower(names(data))) {
    return(id)
  }
  random_terms <- function(formula) split_terms(formula[[length(formula)]])$random
  terms <- unlist(lapply(object, random_terms), FALSE)
  groups <- unlist(lapply(terms, function(term) related_factor(term$group, kernels)))
  first <- vapply(groups, function(group) deparse1(as.list(group)[2L][[1L]]), "")
  c(first[first %in% names(data) & !is_parent_column(first)], id)[[1L]]
}

# With no column called id: the one column with another usual name, or else the row names.
usual_identifiers <- function(data) {
  name <- names(data)[record_columns(names(data), "id")]
  if (length(name) == 1L) {
    note <- paste0("Records are matched by the column ", listing(name), ".")
    return(c(identifiers(data, name), note = note))
  }
  list(id = if (is.character(attr(data, "row.names"))) row_ids(data))
}

row_ids <- function(values) {
  if (!is.null(rownames(values))) as_id(rownames(values), "the records' names")
}

refuse_column <- function(argument, name, columns) {
  abort(
    "argument", "`", argument, "` names the column ", listing(name), ", which is not in `data`",
    if (length(columns) > 0L) paste0(". Its columns are ", listing(columns, 20L)), "."
  )
}
