# The user's records, before any is dropped:
#
# y          double matrix with a named column per trait
# id, family each record's individual, or NULL
# scoped     whether the family is surely part of the ID
# columns, id_columns  the names of the columns of `data`, and of those that gave the IDs
# mother     each record's dam, or NULL
# groups     named list of each record's level of every (1 | g)
# gaps       named list of logical vectors: where a variable other than the response is missing
# design     a function of row numbers that gives their fixed effects as `X` and `offset`
# chosen     whether `subset` chooses each record, or NULL
# formula    the formula as text, or NULL
# notes      what was repaired
as_records <- function(object, data, covariates, id, maternal, missing_codes, find_subset) {
  if (is.null(data) && is.data.frame(object)) {
    data <- as.data.frame(object)
    object <- data[setdiff(names(data), identifiers(data, id)$id_columns)]
  }
  data <- in_case_of(records_table(data), maternal, emptyenv())
  who <- identifiers(data, id)
  subset <- if (!is.null(find_subset)) find_subset(data)
  policy <- list(
    missing_codes = missing_codes, plink = "iid" %in% column_key(names(data)),
    chosen = if (!is.null(subset)) subset_of(subset, object, data)
  )
  records <- if (inherits(object, "formula")) {
    if (!is.null(covariates)) abort("argument", "Fixed effects go in the formula, not in `X`.")
    formula_records(object, data, who, maternal, policy)
  } else {
    matrix_records(object, covariates, who$id, policy)
  }
  records$notes <- c(who$note, records$notes)
  for (part in c("id", "family", "scoped", "id_columns")) {
    if (!is.null(who[[part]])) records[[part]] <- who[[part]]
  }
  records$columns <- names(data)
  if (any(maternal %in% names(data))) records$mother <- as_id(data[[maternal]], "the mothers' IDs")
  check_record_counts(records, data)
  records$chosen <- policy$chosen
  if (!is.null(policy$chosen)) records$y[!policy$chosen, ] <- NA
  check_finite_response(records$y)
  records
}

subset_of <- function(subset, object, data) {
  if (is.null(data) && inherits(object, "formula")) {
    object <- evaluate_term(eval(object[[2L]], environment(object)))
  }
  records <- if (is.null(data)) object else data
  names <- if (is.null(dim(records))) names(records) else rownames(records)
  chosen_records(subset, NROW(records), names)
}

records_table <- function(data) {
  if (is.list(data)) lapply(data, with_methods)
  if (is.matrix(data) || is.data.frame(data)) {
    return(as.data.frame(data))
  }
  if (!is.null(data) && (!is.list(data) || length(unique(vapply(data, NROW, 0))) != 1L)) {
    abort("argument", "`data` must be a data frame, not ", describe_value(data), ".")
  }
  if (!is.null(data)) as.data.frame(lapply(data, identity), optional = TRUE)
}

# A name that is otherwise unknown stands for the one column that differs from it only in case.
in_case_of <- function(data, names, env) {
  for (name in setdiff(names, names(data))) {
    at <- which(tolower(names(data)) == tolower(name))
    outside <- get0(name, env)
    unknown <- is.null(outside) || is.function(outside)
    if (length(at) == 1L && unknown && !names(data)[[at]] %in% names) names(data)[[at]] <- name
  }
  data
}

formula_records <- function(formula, data, who, maternal, policy) {
  env <- environment(formula)
  spelt <- in_case_of(data, all.vars(formula), env)
  who$id_columns <- names(spelt)[match(who$id_columns, names(data))]
  data <- spelt
  parts <- split_formula(formula, setdiff(names(data), c(who$id_columns, maternal)))
  bare <- all.vars(parts$fixed)
  bare <- bare[bare %in% as.character(evaluate_term(attr(stats::terms(parts$fixed), "variables")))]
  grouping <- setdiff(intersect(names(parts$groups), names(data)), c(who$id_columns, maternal))
  # A factor's levels are the user's choice, and are left alone.
  for (name in names(Filter(is.character, data[grouping[!is_parent_column(grouping)]]))) {
    check_spelling(data[[name]], name)
  }
  used <- unique(c(all.vars(formula), all.vars(parts$fixed)))
  repeated <- intersect(used, names(data)[duplicated(names(data))])
  if (length(repeated) > 0L) abort("formula", "`data` has several columns ", listing(repeated), ".")
  roles <- stats::setNames(rep("labels", length(used)), used)
  roles[measured_variables(parts$fixed)] <- "covariate"
  roles[measured_variables(formula[[2L]])] <- "response"
  cleaned <- clean_columns(data, roles[setdiff(used, c(who$id_columns, maternal))], bare, policy)
  values <- lapply(parts$responses, function(term) evaluate_term(eval(term, cleaned$data, env)))
  if (length(unique(vapply(values, NROW, 0))) != 1L) {
    abort("response", "The responses ", listing(names(values)), " differ in length.")
  }
  values <- unname(Map(response_matrix, values, names(values)))
  y <- if (length(values) == 1L) values[[1L]] else do.call(cbind, values)
  outside <- !any(all.vars(formula[[2L]]) %in% names(data))
  response <- if (outside) without_codes(y, colnames(y), policy, "response") else list(values = y)
  groups <- lapply(parts$groups, group_labels, cleaned$data, env)
  # An unknown mother, written as 0, is no level of (1 | mother).
  parents <- is_parent_column(names(groups))
  groups[parents] <- lapply(groups[parents], known_parents, who$id)
  fixed <- formula_design(parts$fixed, cleaned$data, nrow(y))
  list(
    y = response$values, id = if (is.null(data)) row_ids(y), groups = groups,
    gaps = c(fixed$gaps, lapply(groups, is.na)), design = fixed$design,
    formula = deparse1(formula), notes = c(cleaned$notes, response$note)
  )
}

matrix_records <- function(object, covariates, id, policy) {
  is_table <- is.data.frame(object) || is.atomic(object) && length(object) > 1L
  if (!is_table) {
    abort(
      "argument", "`object` must be a formula, or a numeric vector or matrix, not ",
      describe_value(object), "."
    )
  }
  y <- response_matrix(object, "y")
  response <- without_codes(y, colnames(y), policy, "response")
  if (is.null(id)) id <- row_ids(y)
  fixed <- given_design(covariates, id, nrow(y), policy)
  list(
    y = response$values, id = id, groups = list(), gaps = fixed$gaps, design = fixed$design,
    notes = c(response$note, fixed$notes)
  )
}

check_record_counts <- function(records, data) {
  if (length(records$y) == 0L) abort("records", "There are no records.")
  counts <- c(
    data = nrow(data), id = if (!is.null(records$id)) length(records$id), lengths(records$gaps)
  )
  wrong <- which(counts != nrow(records$y))
  if (length(wrong) > 0L) {
    abort(
      "records", "The response has ", counted(nrow(records$y), "record"), ", but `",
      names(counts)[[wrong[[1L]]]], "` has ", counts[[wrong[[1L]]]], "."
    )
  }
}
