# Covariance structures of a term's columns, as in fa(0 + site | gen, k = 2).
#
# A block with a `structure` reports its own parameters, whose names stand in its `entries`. The
# structure has its `kind` and what Rust needs of it, and if it has several rows the names of its
# matrix's `cells` and `correlations`. Quantities see those cells after all parameters.

# The arguments that each wrapper takes beside its term, with their defaults.
structure_options <- list(
  us = list(), diag = list(hom = FALSE), cs = list(hom = FALSE), ar1 = list(hom = TRUE),
  fa = list(k = 1L)
)
other_structures <- c("rr", "toep", "homtoep", "homdiag", "homcs", "hetar1", "ou", "mat", "gau")

is_wrapped <- function(term) {
  is_call_to(term, c(names(structure_options), other_structures)) && length(term) > 1L &&
    is_call_to(without_brackets(term[[2L]]), c("|", "||"))
}

# The random terms within a wrapper, each with that `wrapper` less its term.
wrapped_terms <- function(term) {
  inner <- without_brackets(term[[2L]])
  if (is_call_to(term, other_structures) || is_call_to(inner, "||")) {
    abort(
      "formula", "`", deparse1(term), "` is not fitted. The structures are `us()`, `diag()`, ",
      "`cs()`, `ar1()` and `fa()`, each around a term with a single bar."
    )
  }
  lapply(random_terms(inner), c, list(wrapper = term[-2L]))
}

# Whether a wrapper makes the columns `diagonal`, and otherwise any `structure`.
read_wrapper <- function(wrapper, env) {
  kind <- as.character(wrapper[[1L]])
  options <- structure_options[[kind]]
  takes <- as.function(c(options, list(NULL)))
  given <- tryCatch(as.list(match.call(takes, wrapper))[-1L], error = function(error) {
    allowed <- if (length(options) > 0L) paste(" and", listing(names(options), quote = "`"))
    abort("formula", "`", kind, "()` takes only its term", allowed, ".")
  })
  options[names(given)] <- lapply(given, function(code) evaluate_term(eval(code, env)))
  if (kind == "fa") {
    check_number(options$k, "k", 1, most_covariances, whole = TRUE)
    return(list(structure = list(kind = kind, anchors = seq_len(options$k))))
  }
  if (kind != "us") check_flag(options$hom, "hom")
  if (kind == "us" || kind == "diag" && !options$hom) {
    return(list(diagonal = kind == "diag"))
  }
  list(structure = list(kind = kind, homogeneous = options$hom))
}

check_structure <- function(structure, columns, name) {
  refuse <- function(...) abort("formula", "`", structure$kind, "()` of `", name, "` ", ...)
  size <- length(columns)
  if (size < 2L || structure$kind != "diag" && "(Intercept)" %in% columns) {
    refuse("needs two or more columns and no intercept, as in `0 + site` for a factor `site`.")
  }
  # With more, the loadings and specific variances outnumber the entries (Ledermann 1937).
  most <- floor(size + 0.5 - sqrt(2 * size + 0.25))
  if (length(structure$anchors) > most) {
    refuse(
      "has ", counted(length(structure$anchors), "factor"), ", and ", size, " columns allow ",
      if (most > 0L) paste("at most", most) else "none", ". Use fewer factors, or `us()`."
    )
  }
}

# The columns of ar1() are steps of time, so none may be out of order or missing between others.
# `given` is their variable in all records.
check_steps <- function(given, columns, recipe, name) {
  numbers <- column_numbers(columns)
  if (isTRUE(is.unsorted(numbers)) || is.character(given) && is.null(numbers)) {
    abort(
      "formula", "`ar1()` of `", name, "` would take its columns in the order ", listing(columns),
      ". Make them a factor whose levels are in the order of time."
    )
  }
  kept <- if (is.factor(given)) match(levels(recipe$factors[[1L]]), levels(given)) else 1L
  skipped <- levels(given)[setdiff(min(kept):max(kept), kept)]
  if (length(skipped) > 0L) {
    abort(
      "formula", "`ar1()` of `", name, "` has no usable record at ", listing(skipped), ". To ",
      "count that step, write the term as `(1 | ar1(time):", name, ")` with `time` as numbers. To ",
      "leave it out, use `droplevels()`."
    )
  }
}

# The number within each column's name, or NULL unless the names differ in that alone.
column_numbers <- function(columns) {
  found <- regexpr("-?[0-9]+([.][0-9]+)?(?=[^0-9]*$)", columns, perl = TRUE)
  around <- regmatches(columns, found, invert = TRUE)
  if (all(found > 0L) && length(unique(around)) == 1L) {
    numbers <- as.double(regmatches(columns, found))
    # In visit-1, visit-2 and so on, the dash is no sign.
    if (all(numbers < 0) && !is.unsorted(-numbers)) -numbers else numbers
  }
}

serial_caution <- function(effect) {
  gaps <- if (identical(effect$structure$kind, "ar1")) diff(column_numbers(effect$columns))
  if (length(unique(signif(gaps + 0, 8L))) > 1L) {
    paste0(
      "`ar1()` counts one step between the columns ", listing(effect$columns), ". For steps that ",
      "follow the numbers, write the term as `(1 | ar1(time):", effect$name, ")`."
    )
  }
}

# The blocks that a term's structure makes of `block`, which has all its columns. `names` are those
# that an unstructured block would have.
structured_blocks <- function(block, term, names) {
  structure <- c(term$structure, list(cells = names$entries, correlations = names$correlations))
  if (structure$kind != "fa") {
    variances <- utils::head(names$entries, length(block$columns))
    if (structure$homogeneous) variances <- paste0("var_", term$name)
    shape <- if (structure$kind != "diag") paste0("rho_", term$name)
    return(list(structured_block(block, structure, variances, shape)))
  }
  specific <- function(column) {
    name <- paste0("specific_", term$columns[[column]])
    structured_block(replace(block, "columns", column), list(is_specific = TRUE), name)
  }
  c(list(structured_block(block, structure, term$columns)), lapply(block$columns, specific))
}

structured_block <- function(block, structure, variances, shapes = character()) {
  block$structure <- structure
  found <- structure_parameters(block, variances, shapes)
  c(block, list(entries = found$parameters, correlations = character()), found)
}

# The names of a block's `parameters`, with their `lower` and `upper` bounds.
structure_parameters <- function(block, variances, correlations) {
  call_rust(
    rs_structure,
    rows = block_sizes(list(block)), structure = block$structure,
    together = as.integer(block$together), variances = enc2utf8(variances),
    correlations = enc2utf8(as.character(correlations))
  )
}

is_structured <- function(block) !is.null(block$structure)

has_structures <- function(model) any(vapply(model[["blocks"]], is_structured, NA))

# Where two terms have parameters of one name, those that are not the residual's take their term's.
with_distinct_names <- function(blocks, terms) {
  names <- unlist(lapply(blocks, `[[`, "entries"))
  lapply(blocks, function(block) {
    if (is_structured(block) && block$term < length(terms)) {
      repeated <- block$entries %in% names[duplicated(names)]
      block$entries[repeated] <- paste(block$entries[repeated], terms[[block$term]]$name, sep = "_")
      block$parameters <- block$entries
    }
    block
  })
}

# The blocks as Rust reads them for a quantity.
block_shapes <- function(model) {
  structure_of <- function(block) as.list(block$structure)
  list(
    sizes = block_sizes(model[["blocks"]]),
    structures = if (has_structures(model)) lapply(model$blocks, structure_of)
  )
}

are_reported_as_they_are <- function(shapes) all(shapes$sizes == 1L) && is.null(shapes$structures)

cell_names <- function(model) {
  unlist(lapply(model[["blocks"]], function(block) block$structure$cells))
}

# The names of all that a quantity sees.
extended_names <- function(model) c(reported_names(model), cell_names(model))

# For each block, the positions of its matrix's entries among those. A specific variance has none,
# since it is part of the loadings' matrix.
cell_positions <- function(model) {
  counts <- vapply(model$blocks, function(block) length(block$structure$cells), 0L)
  Map(function(block, count, before) {
    if (count > 0L) {
      before + seq_len(count)
    } else if (!isTRUE(block$structure$is_specific)) {
      block$positions[seq_along(entry_pairs(block_sizes(list(block)))$a)]
    }
  }, model$blocks, counts, length(model$parameters) + cumsum(counts) - counts)
}

refuse_structures <- function(terms, purpose) {
  for (term in Filter(function(term) !is.null(term$structure) || !is.null(term$field), terms)) {
    abort(
      "formula", "`", term$name, "` has a structure or a kernel with parameters, and those are ",
      "fitted for ", purpose, " only. `us()` and `diag()` serve every model."
    )
  }
}
