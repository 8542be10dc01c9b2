# Kernels with parameters: ar1() and matern() on positions, and loglinear() of covariates.
#
# A field has `axes`, each with its `law`, the `name` of its parameter, its `width` and any `nu`.
# For each of its rows it has the `columns` of coordinates and then of covariates, and one of the
# `patches`, which are independent.

axis_laws <- c("ar1", "matern")

# The sides of a product such as ar1(row):ar1(col):site.
product_factors <- function(group) {
  group <- without_brackets(group)
  if (!is_call_to(group, ":")) {
    return(list(group))
  }
  c(product_factors(group[[2L]]), product_factors(group[[3L]]))
}

as_product <- function(factors) Reduce(function(left, right) call(":", left, right), factors)

has_factor <- function(group, names) any(vapply(product_factors(group), is_call_to, NA, names))

# The field over all records, with its expression as its `label`.
read_field <- function(group, data, env) {
  factors <- product_factors(group)
  is_axis <- vapply(factors, is_call_to, NA, axis_laws)
  has_several_ranges <- sum(vapply(factors, is_call_to, NA, "matern")) > 1L
  axes <- lapply(factors[is_axis], read_axis, data, env, has_several_ranges)
  others <- as_product(factors[!is_axis])
  if (!is.null(others)) lapply(factors[!is_axis], check_grouping, env)
  columns <- do.call(cbind, lapply(axes, `[[`, "columns"))
  patches <- if (is.null(others)) rep("", nrow(columns)) else group_labels(others, data, env)
  list(
    axes = lapply(axes, `[`, c("law", "name", "width", "nu")), columns = columns, patches = patches,
    label = group
  )
}

# Beyond this the field is as good as Gaussian, and its matrix is singular to working precision.
greatest_smoothness <- 10

read_axis <- function(axis, data, env, has_several_ranges) {
  law <- as.character(axis[[1L]])
  codes <- as.list(axis)[-1L]
  is_nu <- seq_along(codes) %in% which(names(codes) == "nu" & law == "matern")
  nu <- if (any(is_nu)) evaluate_term(eval(codes$nu, env)) else 0.5
  check_number(nu, "nu", 0.1, greatest_smoothness)
  codes <- codes[!is_nu]
  is_stray <- function(code) {
    is.numeric(code) || is_call_to(code, "+") && length(all.vars(code)) > 1L
  }
  is_miscounted <- length(codes) == 0L || law == "ar1" && length(codes) > 1L
  if (any(is_miscounted, nzchar(names(codes)), vapply(codes, is_stray, NA))) {
    abort(
      "formula", "`", deparse1(axis), "` is no kernel. Write `ar1(row)`, `ar1(row):ar1(col)` or ",
      "`matern(x, y, nu = 0.5)`."
    )
  }
  name <- paste0(c(ar1 = "rho_", matern = "range_")[[law]], deparse1(codes[[1L]]))
  list(
    law = law, name = if (law == "ar1" || has_several_ranges) name else "range",
    width = length(codes), nu = as.double(nu),
    columns = do.call(cbind, lapply(unname(codes), coordinate_values, law, data, env))
  )
}

# A factor counts by the numbers that its labels spell.
coordinate_values <- function(code, law, data, env) {
  given <- without_integer64(evaluate_term(eval(code, data, env)))
  refuse <- function(...) abort("covariate", "`", deparse1(code), "` in `", law, "()` ", ...)
  if (!is.atomic(given) || NCOL(given) != 1L) refuse("must be one column of numbers.")
  if (length(given) == 1L) refuse("is one value, and no coordinate. A smoothness needs `nu =`.")
  values <- if (is_text(given)) as_number(as.character(given)) else as.double(given)
  wrong <- !is.na(given) & !is.finite(values)
  if (any(wrong)) refuse("must be finite numbers, but has ", listing(unique(given[wrong])), ".")
  broken <- which(values != round(values))
  if (law == "ar1" && length(broken) > 0L) {
    refuse(
      "must be whole numbers, but has ", listing(unique(values[broken]), quote = ""),
      ". Number the positions, or use `matern()`."
    )
  }
  values
}

# Each record is a patch, whose log variance is linear in the covariates.
read_loglinear <- function(group, data, env, size) {
  if (!is_call_to(group, "loglinear") || length(group) == 1L) {
    abort("formula", "Write `loglinear()` alone, with its covariates, as in `~ loglinear(age)`.")
  }
  if ("offset" %in% called_names(group)) {
    abort("formula", "`loglinear()` takes no offset. Give `weights = exp(-offset)` in its place.")
  }
  sum <- Reduce(function(left, right) call("+", left, right), as.list(group)[-1L])
  design <- formula_design(one_sided(sum, env), data, size)
  patches <- replace(seq_len(size), Reduce(`|`, design$gaps, FALSE), NA)
  list(axes = list(), patches = patches, design = design$design)
}

# Each record's position as text.
position_ids <- function(field) {
  text <- lapply(asplit(field$columns, 2L), sprintf, fmt = "%.15g")
  if (any(nzchar(field$patches))) text <- c(text, list(field$patches))
  replace(do.call(paste, c(text, sep = ":")), field_gaps(field), NA)
}

field_gaps <- function(field) {
  is.na(field$patches) | if (is.null(field$columns)) FALSE else is.na(rowSums(field$columns))
}

# The field over some of its rows.
field_rows <- function(field, rows) {
  patches <- field$patches[rows]
  columns <- if (is.null(field$design)) {
    field$columns[rows, , drop = FALSE]
  } else {
    design <- as.matrix(field$design(rows)$X)
    design[, colnames(design) != "(Intercept)", drop = FALSE]
  }
  list(axes = field$axes, columns = columns, patches = match(patches, patches))
}

# For each row, the first that has its position.
same_positions <- function(field) first_alike(field[c("patches", "columns")], length(field$patches))

# The effect of a term that is a field.
field_levels <- function(term, rows) {
  field <- field_rows(term$field, rows)
  first <- same_positions(field)
  kept <- unique(first)
  members <- list(list(label = term$field$label, optional = FALSE))
  new_effect(
    term$name, "field", match(first, kept), term$members[[1L]]$ids[rows[kept]],
    members = members, field = field_rows(field, kept)
  )
}

shared_position_caution <- function(effect) {
  if (length(effect$field$axes) > 1L && anyDuplicated(effect$level) > 0L) {
    paste0(
      "Several records share a position in `", effect$name, "`, and so its effect. If they are ",
      "from different sites, write `", effect$name, ":site`."
    )
  }
}

check_one_record_each <- function(field, strata, rows) {
  field$patches <- paste(field$patches, strata)
  first <- same_positions(field)
  again <- match(TRUE, first != seq_along(first))
  if (!is.na(again)) {
    abort(
      "records", "Records ", rows[[first[[again]]]], " and ", rows[[again]], " are both at the ",
      "position ", toString(field$columns[again, ]), ", so `residual` would make them equal. If ",
      "they are from different sites or subjects, add `| site` or `:subject` to it. Otherwise ",
      "write the kernel as a term, such as `(1 | ar1(row):ar1(col))`."
    )
  }
}

# The rows of a term's field that one of its blocks has. Each stratum of the residual has its own.
block_field <- function(term, columns) {
  if (term$kind != "residual" || is.null(term$design)) {
    return(term$field)
  }
  field_rows(term$field, which(term$design[, columns] != 0))
}

# The block of a field's `variance`, followed by its kernel's parameters.
field_block <- function(block, term, variance) {
  field <- block_field(term, block$columns)
  each <- function(name) unlist(lapply(field$axes, `[[`, name))
  covariates <- if (length(field$axes) == 0L) colnames(field$columns)
  stratum <- if (term$kind == "residual" && !is.null(term$design)) term$columns[[block$columns]]
  names <- paste0(c(each("name"), sprintf("residual_%s", covariates)), sprintf("_%s", stratum))
  laws <- c(each("law"), rep("loglinear", length(covariates)))
  structure <- list(kind = "diag", homogeneous = TRUE, laws = laws)
  # The variance at 0 may be far from any record's, and nearly a function of the slopes.
  if (length(covariates) > 0L) structure$origins <- unname(colMeans(field$columns))
  with_seen_shapes(structured_block(block, structure, variance, names), field, is.null(stratum))
}

# A parameter that the positions cannot show is refused, or in one stratum of many held at 0. Where
# all lags are even, the sign of a correlation has no effect.
with_seen_shapes <- function(block, field, is_alone) {
  is_axes <- length(field$axes) > 0L
  widths <- if (is_axes) vapply(field$axes, `[[`, 0L, "width") else rep(1L, ncol(field$columns))
  first <- if (is_axes) field$patches else rep(1L, length(field$patches))
  lags <- field$columns - field$columns[first, , drop = FALSE]
  for (k in seq_along(widths)) {
    within <- lags[, rep(seq_along(widths), widths) == k]
    if (all(within == 0) && is_alone) {
      abort(
        "formula", "`", block$entries[[k + 1L]], "` is not determined, since its variable is ",
        "constant", if (any(first > 1L)) " within each group", " in the records used."
      )
    }
    is_even <- block$structure$laws[[k]] == "ar1" && all(within %% 2 == 0)
    if (is_even || all(within == 0)) block$lower[[k + 1L]] <- 0
    if (all(within == 0)) block$upper[[k + 1L]] <- 0
  }
  block
}

# A variance that is `known` is that at 0, so it must be the parameter.
with_known_origins <- function(block, known) {
  is_held <- any(c("residual", block$entries[[1L]]) %in% names(known))
  if (is_held && !is.null(block$structure$origins)) block$structure$origins[] <- 0
  block
}

# The `terms` and `blocks` as Rust takes them. A residual that is a field becomes a term for each of
# its strata, beside an independent residual that is absent.
with_residual_fields <- function(terms, blocks) {
  last <- length(terms)
  residual <- terms[[last]]
  if (is.null(residual$field)) {
    return(list(terms = terms, blocks = blocks))
  }
  is_residual <- vapply(blocks, `[[`, 0L, "term") == last
  design <- if (!is.null(residual$weights)) as_sparse(cbind(1 / sqrt(residual$weights)))
  fields <- lapply(blocks[is_residual], function(block) {
    is_within <- residual$level > 0L
    if (!is.null(residual$design)) is_within <- residual$design[, block$columns] != 0
    field <- block_field(residual, block$columns)
    origins <- block$structure$origins
    if (!is.null(origins)) field$columns <- field$columns - rep(origins, each = nrow(field$columns))
    level <- cumsum(is_within) * is_within
    new_effect("residual", "field", level, NULL, field = field, design = design)
  })
  moved <- Map(function(block, term) {
    replace(block, c("term", "columns"), list(term, 1L))
  }, blocks[is_residual], last - 1L + seq_along(fields))
  absent <- lapply(blocks[is_residual], function(block) {
    replace(block, c("term", "structure"), list(last + length(fields), list(kind = "absent")))
  })
  residual$field <- NULL
  terms <- c(terms[-last], fields, list(residual))
  list(terms = terms, blocks = c(blocks[!is_residual], moved, absent))
}
