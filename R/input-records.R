# The user's records, before any is dropped:
#
# y          double matrix with a named column per trait
# id, family each record's individual, or NULL
# scoped     whether the family is surely part of the ID
# columns, id_columns, family_column  the names of the columns of `data`, and of those with IDs
# mother     each record's dam, or NULL
# random     the formula's random terms, as read_term() gives them
# weights, strata  each record's weight and its group for the residual variance, or NULL
# field      the residual's kernel, as R/mixed-fields.R describes it, or NULL
# names      each record's row name
# gaps       named list of logical vectors: where a variable other than the response is missing
# design     a function of row numbers and a trait's number, which gives the fixed effects as `X`
# and
#            `offset`, with each column's `term` and the `recipe` for new records
# chosen     whether `subset` chooses each record, or NULL
# variables  the columns of the model frame, if there is a formula
# formula    the formula as text, or NULL
# notes      what was repaired
# cautions   what print() must say of them
#
# `asked` has the arguments of pedigree_profile() that say what the records are, and `kernels`, the
# names that may stand around a term's grouping.
as_records <- function(object, data, asked) {
  maternal <- asked$maternal
  if (inherits(object, "formula")) object <- list(object)
  id <- default_id(asked$id, object, data, asked$kernels)
  if (is.null(data) && is.data.frame(object)) {
    data <- as.data.frame(object)
    object <- data[setdiff(names(data), identifiers(data, id)$id_columns)]
  }
  data <- records_table(data)
  refuse_near_names(maternal, data, emptyenv())
  who <- identifiers(data, id)
  subset <- if (!is.null(asked$find_subset)) asked$find_subset(data)
  policy <- list(
    missing_codes = asked$missing_codes, plink = has_plink_ids(names(data)),
    chosen = if (!is.null(subset)) subset_of(subset, object, data)
  )
  records <- if (is_formula_list(object)) {
    if (!is.null(asked$X)) abort("argument", "Fixed effects go in the formula, not in `X`.")
    formula_records(object, data, who, asked, policy)
  } else {
    levels <- numbered_levels(list(y = object), asked)
    c(matrix_records(levels$values$y, asked$X, who$id, policy), levels["levels"])
  }
  records$notes <- c(who$note, records$notes)
  known <- Filter(Negate(is.null), who[c("id", "family", "scoped", "id_columns", "family_column")])
  records[names(known)] <- known
  records$columns <- names(data)
  if (any(maternal %in% names(data))) records$mother <- as_id(data[[maternal]], "the mothers' IDs")
  records <- with_residual(records, data, asked, policy)
  check_record_counts(records, data)
  records$names <- if (is.null(data)) rownames(records$y) else attr(data, "row.names")
  records$chosen <- policy$chosen
  if (!is.null(policy$chosen)) records$y[!policy$chosen, ] <- NA
  check_finite_response(records$y)
  records
}

subset_of <- function(subset, object, data) {
  if (is.null(data) && is_formula_list(object)) {
    object <- evaluate_term(eval(object[[1L]][[2L]], environment(object[[1L]])))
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

formula_records <- function(formulas, data, who, asked, policy) {
  env <- environment(formulas[[1L]])
  identifying <- c(who$id_columns, asked$maternal)
  parts <- split_formulas(formulas, setdiff(names(data), identifying))
  refuse_near_names(variables_sought(parts, asked$kernels), data, env)
  policy$status <- status_names(parts$responses, asked)
  cleaned <- cleaned_for(formulas, parts, data, identifying, asked$kernels, policy)
  values <- lapply(parts$responses, function(term) evaluate_term(eval(term, cleaned$data, env)))
  if (length(unique(vapply(values, NROW, 0))) != 1L) {
    abort("response", "The responses ", listing(names(values)), " differ in length.")
  }
  responses <- values
  levels <- numbered_levels(values, asked)
  values <- unname(Map(response_matrix, levels$values, names(values)))
  y <- if (length(values) == 1L) values[[1L]] else do.call(cbind, values)
  if (length(formulas) > 1L && ncol(y) > length(formulas)) refuse_shared_formula()
  outside <- !any(all_variables(parts$responses) %in% names(data))
  response <- if (outside) without_codes(y, colnames(y), policy, "response") else list(values = y)
  random <- lapply(parts$random, read_term, cleaned$data, env, who, asked$kernels, nrow(y))
  designs <- lapply(parts$fixed, formula_design, cleaned$data, nrow(y))
  fixed <- joined_designs(designs, response$values)
  frames <- lapply(c(designs, random), function(part) as.list(part[["frame"]]))
  groupings <- c(all_variables(lapply(parts$random, `[[`, "group")), identifying)
  groupings <- as.list(cleaned$data)[intersect(groupings, names(data))]
  gaps <- c(fixed$gaps, unlist(lapply(random, `[[`, "gaps"), recursive = FALSE))
  list(
    y = fixed$y, id = if (is.null(data)) row_ids(y), random = random, levels = levels$levels,
    gaps = gaps[!duplicated(names(gaps))], design = fixed$design,
    variables = c(responses, do.call(c, unname(frames)), groupings),
    inputs = transformed_inputs(formulas, cleaned$data, env, nrow(y), asked$kernels),
    formula = if (length(formulas) == 1L) deparse1(formulas[[1L]]),
    notes = c(cleaned$notes, response$note, fixed$notes)
  )
}

all_variables <- function(expressions) unique(unlist(lapply(expressions, all.vars)))

# Checks the columns that the formulas use, apart from the `identifying` ones. Gives `data`,
# `notes`.
cleaned_for <- function(formulas, parts, data, identifying, kernels, policy) {
  designs <- c(parts$fixed, lapply(parts$random, function(term) one_sided(term$design, baseenv())))
  bare <- unlist(lapply(designs, function(design) {
    variables <- as.character(evaluate_term(attr(stats::terms(design), "variables")))
    intersect(all.vars(design), variables)
  }))
  groups <- lapply(parts$random, `[[`, "group")
  individuals <- all_variables(lapply(groups, related_factor, kernels))
  identifying <- c(identifying, setdiff(individuals, all_variables(designs)))
  grouping <- setdiff(intersect(vapply(groups, deparse1, ""), names(data)), identifying)
  # A factor's levels are the user's choice, and are left alone.
  for (name in names(Filter(is.character, data[grouping[!is_parent_column(grouping)]]))) {
    check_spelling(data[[name]], name)
  }
  used <- all_variables(c(formulas, parts$fixed))
  repeated <- intersect(used, names(data)[duplicated(names(data))])
  if (length(repeated) > 0L) abort("formula", "`data` has several columns ", listing(repeated), ".")
  roles <- stats::setNames(rep("labels", length(used)), used)
  roles[unlist(lapply(designs, measured_variables))] <- "covariate"
  roles[as.character(unlist(lapply(parts$responses, measured_variables)))] <- "response"
  clean_columns(data, roles[setdiff(used, identifying)], bare, policy)
}

# The fixed effects of all traits. Where each has its own, a missing covariate costs only that
# trait.
joined_designs <- function(designs, y) {
  design <- function(rows, trait = 1L) designs[[min(trait, length(designs))]]$design(rows)
  if (length(designs) == 1L) {
    return(list(y = y, design = design, gaps = designs[[1L]]$gaps))
  }
  has_gap <- function(fixed) Reduce(`|`, fixed$gaps, logical(nrow(y)))
  lost <- vapply(designs, has_gap, logical(nrow(y)))
  counts <- colSums(lost & !is.na(y))
  notes <- paste0(
    colnames(y), ": Dropped ", vapply(counts, counted, "", "value"), " for missing covariates."
  )
  list(y = replace(y, lost, NA), design = design, notes = notes[counts > 0])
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
    y = response$values, id = id, random = list(), gaps = fixed$gaps,
    design = function(rows, trait) fixed$design(rows),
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
