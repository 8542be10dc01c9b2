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
  own <- at[[length(at)]]
  family <- setdiff(c(at, record_columns(names(data), "family")), own)[1L]
  scoped <- length(at) == 2L || column_key(names(data)[family]) %in% scoping_names
  list(
    id = as_id(data[[own]], "the records' IDs"), scoped = scoped,
    family = if (!is.na(family)) as_id(data[[family]], "the records' families"),
    id_columns = names(data)[c(own, if (scoped) family)]
  )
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
