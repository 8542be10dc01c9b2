# The random terms of a formula, from their expressions to their designs.

# A term with its `name`, the `kernel` that it asks for, if any, its `members`, its `designs` and
# the `gaps` in them. A member has a `name` and the expression `label`, and is one of:
#
# the record's individual  with no `ids`
# its parent in the pedigree  with no `ids`, and "dam" or "sire" as `parent`
# a level or an individual that the data name  with `ids`; if `optional`, it may be unknown
#
# A term may also have a `structure` and a `field`, and may lie `within` groups.
read_term <- function(term, data, env, who, kernels, size) {
  read <- if (has_factor(term$group, kernels)) {
    read_related(term$group, data, env, who, kernels)
  } else {
    read_grouping(term$group, data, env, who)
  }
  wrapper <- if (is.null(term$wrapper)) term else read_wrapper(term$wrapper, env)
  design <- formula_design(one_sided(term$design, env), data, size)
  named <- Filter(function(member) !is.null(member$ids), c(read$members, list(read$within)))
  gaps <- lapply(named, function(member) is.na(member$ids) & !member$optional)
  c(read, list(
    designs = list(list(at = design$design, diagonal = isTRUE(wrapper$diagonal))),
    steps = if (identical(wrapper$structure$kind, "ar1")) Find(is_text, design$frame),
    structure = wrapper$structure, traits = term$traits, frame = design$frame,
    gaps = c(design$gaps, stats::setNames(gaps, vapply(named, `[[`, "", "name")))
  ))
}

read_grouping <- function(group, data, env, who) {
  name <- deparse1(group)
  field <- if (has_factor(group, axis_laws)) read_field(group, data, env)
  if (is.null(field)) check_grouping(group, env)
  ids <- if (is.null(field)) group_labels(group, data, env) else position_ids(field)
  # An unknown mother, written as 0, is no level of (1 | mother).
  if (is_parent_column(name)) ids <- known_parents(ids, who$id)
  list(name = name, members = list(grouping_member(name, group, ids)), field = field)
}

grouping_member <- function(name, label, ids) {
  list(name = name, label = label, ids = ids, optional = FALSE)
}

read_related <- function(group, data, env, who, kernels) {
  related <- related_factor(group, kernels)
  kernel <- as.character(related[[1L]])
  if (length(related) == 1L) abort("formula", "Name the individual, as in `", kernel, "(id)`.")
  labels <- unname(as.list(related)[-1L])
  within <- related_within(group, kernels)
  list(
    name = kernel, kernel = kernel,
    members = Map(read_member, labels, seq_along(labels), MoreArgs = list(data, env, who)),
    within = if (!is.null(within)) {
      grouping_member(deparse1(within), within, group_labels(within, data, env))
    }
  )
}

check_grouping <- function(group, env) {
  unknown <- is.call(group) && is.name(group[[1L]]) &&
    !exists(as.character(group[[1L]]), env, mode = "function")
  if (unknown) {
    abort(
      "formula", "`", deparse1(group), "` names neither a function nor a relationship: those are ",
      "`genetic()`, `dominance()`, `ar1()`, `matern()` and the names of a `K` or `Kinv` list."
    )
  }
}

read_member <- function(label, position, data, env, who) {
  name <- deparse1(label, backtick = FALSE)
  parent <- Find(function(role) length(columns_named(name, role)) > 0L, c("dam", "sire"))
  noun <- if (is.null(parent)) "individual" else c(dam = "mother", sire = "father")[[parent]]
  member <- list(
    name = name, label = label, noun = noun, optional = position > 1L || !is.null(parent)
  )
  absent <- is.name(label) &&
    !name %in% names(data) &&
    !is.atomic(get0(name, env, ifnotfound = list()))
  if (identical(name, who$id_columns[1L]) || absent && name == "id") {
    return(replace(member, "optional", FALSE))
  }
  c(
    member,
    if (absent && !is.null(parent)) {
      list(parent = parent)
    } else {
      list(ids = group_labels(label, data, env))
    }
  )
}

# All terms in the order of the components, each with the `source` of its kernel unless it is a
# grouping. A pedigree or matrix that the formula does not name gets an intercept for the
# individual.
all_terms <- function(records, has_pedigree, matrices, maternal) {
  sources <- c(if (has_pedigree) "genetic", matrices)
  terms <- merged_terms(lapply(records$random, with_source, sources, has_pedigree))
  terms <- terms[order(!vapply(terms, function(term) is.null(term$within), NA))]
  used <- vapply(terms, function(term) c(term$source, "")[[1L]], "")
  individual <- list(list(name = "id", noun = "individual", optional = FALSE))
  first <- lapply(sources, function(source) {
    if (source %in% used) {
      terms[[match(source, used)]]
    } else {
      list(name = source, source = source, members = individual)
    }
  })
  # A second term through the same kernel is named after its individual too.
  again <- which(nzchar(used) & duplicated(vapply(terms, `[[`, "", "name")))
  terms[again] <- lapply(terms[again], function(term) {
    replace(term, "name", paste0(term$name, "_", term$members[[1L]]$name))
  })
  rest <- nzchar(used) & !seq_along(used) %in% match(sources, used)
  c(
    first, terms[rest], if (!is.null(maternal)) list(maternal_term(records, maternal)),
    terms[!nzchar(used)]
  )
}

with_source <- function(term, sources, has_pedigree) {
  kernel <- term$kernel
  if (is.null(kernel)) {
    return(term)
  }
  if (kernel == "genetic" && length(sources) == 1L) kernel <- sources
  if (!kernel %in% c(sources, if (has_pedigree) "dominance")) {
    needs <- switch(
      kernel, genetic = "a `pedigree` or a single `K`", dominance = "a `pedigree`",
      "a matrix of that name"
    )
    abort("formula", "`", kernel, "()` needs ", needs, ".")
  }
  name <- paste(c(kernel, term$within$name), collapse = ":")
  replace(term, c("name", "source"), list(name, kernel))
}

maternal_term <- function(records, maternal) {
  member <- list(
    name = maternal, label = as.name(maternal), noun = "mother", optional = TRUE,
    ids = records$mother
  )
  if (is.null(records$mother)) {
    if (length(columns_named(maternal, "dam")) == 0L) {
      refuse_column("maternal", maternal, records$columns)
    }
    member$parent <- "dam"
  }
  list(name = "maternal", source = "genetic", members = list(member))
}

# (1 | g) + (0 + x | g) is one term, whose two parts are uncorrelated.
merged_terms <- function(terms) {
  keys <- lapply(terms, function(term) {
    list(term$name, lapply(term$members, `[[`, "name"), term$traits)
  })
  lapply(unname(split(terms, match(keys, keys))), function(same) {
    if (length(same) > 1L && !all(vapply(same, function(term) is.null(term$structure), NA))) {
      abort(
        "formula", "`", same[[1L]]$name, "` has a structure, and so can be in one term only. For ",
        "a second, copy its column under another name."
      )
    }
    replace(same[[1L]], "designs", list(do.call(c, lapply(same, `[[`, "designs"))))
  })
}

intercept_design <- list(columns = "(Intercept)", parts = 1L)

# The fields of an effect that describe its design over some rows.
term_design <- function(term, rows) {
  if (is.null(term$designs)) {
    return(intercept_design)
  }
  built <- lapply(term$designs, function(recipe) recipe$at(rows))
  design <- Matrix::drop0(do.call(cbind, lapply(built, `[[`, "X")))
  check_term_design(design, term$name, unlist(lapply(built, `[[`, "offset")))
  members <- vapply(term$members, `[[`, "", "name")
  if (anyDuplicated(members) > 0L) {
    abort("formula", "`", term$name, "()` names an individual twice.")
  }
  widths <- vapply(built, function(part) ncol(part$X), 0L)
  parts <- rep(rep(seq_along(built), widths), length(members))
  diagonal <- vapply(term$designs, `[[`, NA, "diagonal")[parts]
  parts[diagonal] <- -which(diagonal)
  is_intercept <- identical(colnames(design), "(Intercept)")
  columns <- colnames(design)
  if (length(members) > 1L) {
    columns <- if (is_intercept) {
      members
    } else {
      paste(rep(members, each = ncol(design)), columns, sep = "_")
    }
  }
  if (!is.null(term$field) && length(columns) > 1L) {
    abort("formula", "`", term$name, "` takes one column, as in `(1 | ", term$name, ")`.")
  }
  if (!is.null(term$structure)) check_structure(term$structure, columns, term$name)
  if (!is.null(term$steps)) check_steps(term$steps, columns, built[[1L]]$recipe, term$name)
  described <- list(
    design = if (!is_intercept) design, columns = columns, parts = match(parts, unique(parts)),
    traits = term$traits, recipes = if (!is_intercept) lapply(built, `[[`, "recipe")
  )
  described$structure <- term$structure
  described
}

check_term_design <- function(design, name, offset) {
  refuse <- function(...) abort("formula", "The random term `", name, "` ", ...)
  if (ncol(design) == 0L) refuse("has no columns.")
  if (!is.null(offset)) refuse("cannot hold an offset.")
  if (!all(is.finite(design@x))) {
    abort("covariate", "The random term `", name, "` has infinite values.")
  }
  repeated <- unique(colnames(design)[duplicated(colnames(design))])
  if (length(repeated) > 0L) {
    abort(
      "argument", "Two terms would be called ", listing(name), ", each with ", listing(repeated),
      ". Remove one."
    )
  }
  empty <- colnames(design)[diff(design@p) == 0L]
  if (length(empty) > 0L) refuse("has only zeros in ", listing(empty), ".")
}
