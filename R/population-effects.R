# Random effects on a tape, for every model whose likelihood is an integral over each subject's.
# Such a model has the `nodes` of its rule, and may have `anchors`; see R/population-profile.R.

has_rule <- function(model) !is.null(model[["nodes"]])

# subjects, count  how many there are, and how many standard normal effects each has
# blocks           for each set of correlated effects: their `columns` among all of the model's,
#                  and their `positions` among the parameters
# units            for each block, sizes of its effects that change the likelihood noticeably
#
# A fit has more; see grouped_layout().
effect_layout <- function(model) UseMethod("effect_layout")

# The layout of a covariance model whose groupings are nested, with the `subject` of each row. A
# subject has the effects of all its inner groups. For each column of each term, `places` has where
# each row's is among all subjects' effects, and `firsts` which of a subject's is the first.
grouped_layout <- function(model, units) {
  levels <- lapply(model$effects, `[[`, "level")
  subject <- levels[[which.min(vapply(levels, max, 0L))]]
  slots <- lapply(levels, function(level) {
    owners <- subject[match(seq_len(max(level)), level)]
    refuse_features(c(`crossed groupings` = any(owners[level] != subject)))
    data.table::rowid(owners)[level]
  })
  widths <- vapply(term_designs(model), ncol, 0L)
  slots <- rep(slots, widths)
  counts <- vapply(slots, max, 0L)
  before <- cumsum(counts) - counts
  blocks <- Filter(function(block) block$term <= length(levels), model$blocks)
  list(
    subjects = max(subject), count = sum(counts), subject = subject, firsts = before + 1L,
    places = Map(function(slot, first) subject + max(subject) * (first + slot - 1L), slots, before),
    units = units_by_block(blocks, units),
    blocks = lapply(blocks, function(block) {
      replace(block, "columns", list(sum(widths[seq_len(block$term - 1L)]) + block$columns))
    })
  )
}

times_code <- function(a, b) {
  if (identical(a, 1)) {
    b
  } else if (identical(b, 1)) {
    a
  } else {
    call("*", a, b)
  }
}

deviation_code <- function(parameters, row) {
  name <- as.name(parameters[[row]])
  if (length(parameters) > 1L) name else call("sqrt", name)
}

# The code of each row of the Cholesky factor of the correlations. The parameters are those of
# `Unstructured` in Rust: arcsines of partial correlations, but for the last, which is one itself.
correlation_root <- function(parameters, size) {
  pairs <- entry_pairs(size)
  lapply(seq_len(size), function(b) {
    row <- list()
    left <- 1
    for (position in which(pairs$b == b & pairs$a < b)) {
      name <- as.name(parameters[[position]])
      is_angle <- position < length(parameters)
      row <- c(row, times_code(left, if (is_angle) call("sin", name) else name))
      left <- times_code(
        left,
        if (is_angle) call("cos", name) else bquote(sqrt(1 - .(name)^2))
      )
    }
    c(row, left)
  })
}

# The code of each column's effect, from the standard normal `.u1`, `.u2` and so on.
effect_codes <- function(model, layout) {
  codes <- list()
  for (block in layout$blocks) {
    parameters <- model$parameters[block$positions]
    standard <- lapply(paste0(".u", block$columns), as.name)
    code_of <- function(row, index) {
      scale <- deviation_code(parameters, index)
      call("*", scale, combined("+", Map(times_code, row, standard[seq_along(row)]), 0))
    }
    root <- correlation_root(parameters, length(standard))
    codes[block$columns] <- Map(code_of, root, seq_along(standard))
  }
  codes
}

named_standard <- function(values) stats::setNames(values, paste0(".u", seq_along(values)))

# The effects, with a row for each column of the `standard` ones.
effects_of <- function(model, point, standard, layout = effect_layout(model)) {
  values <- c(as.list(point), named_standard(asplit(standard, 1L)))
  codes <- effect_codes(model, layout)
  do.call(cbind, lapply(codes, function(code) c(eval(code, values, baseenv()))))
}

traced_on <- function(tape, code, ...) {
  trace_with(code, list(.parameters = tape$parameters, ...), topenv(), tape)
}

standard_effects <- function(layout, tape) {
  replicate(layout$count, record(tape, "effect", list(), numeric(layout$subjects)), FALSE)
}

traced_effects <- function(model, layout, standard, tape) {
  values <- c(named_standard(standard), list(.parameters = tape$parameters))
  plain <- replace(model, "shapes", list(NULL))
  lapply(effect_codes(model, layout), function(code) {
    trace_with(as.call(c(quote(`{`), unpacking(code, plain), code)), values, baseenv(), tape)
  })
}

# What each column of each of a fit's terms adds in each row.
row_effects <- function(model, layout, tape) {
  standard <- named_standard(standard_effects(layout, tape))
  joined <- trace_with(
    as.call(c(quote(c), lapply(names(standard), as.name))), standard, baseenv(), tape
  )
  by_row <- lapply(layout$places, function(rows) {
    traced_on(tape, quote(all[rows]), all = joined, rows = rows)
  })
  Map(
    function(effect, z) traced_on(tape, quote(z * effect), z = c(z), effect = effect),
    traced_effects(model, layout, by_row, tape), asplit(do.call(cbind, term_designs(model)), 2L)
  )
}

# What Rust needs to integrate, and to keep its derivatives off the edges of the covariances.
integration_of <- function(model, layout) {
  is_single <- vapply(layout$blocks, function(block) length(block$columns) == 1L, NA)
  last <- vapply(layout$blocks, function(block) max(block$positions), 0L)
  columns <- vapply(layout$blocks[is_single], `[[`, 0L, "columns")
  list(
    nodes = model$nodes, anchors = model[["anchors"]], variances = last[is_single],
    effects = if (is.null(layout$firsts)) columns else layout$firsts[columns],
    correlations = last[!is_single]
  )
}

open_integrated <- function(model) compiled_population(open_rows(list(model), profile_control()))

compiled_population <- function(code) {
  found <- unless_obstacle(code)
  if (!is.null(found[["obstacle"]])) {
    abort(
      "formula", "A model with random effects must be compiled, which ", found$obstacle,
      " prevents. See ?\"compiled-models\"."
    )
  }
  found
}

covariance_space <- function(model) {
  if (has_rule(model)) do.call(covariance_fields, effect_layout(model)[c("blocks", "units")])
}

# What an `entry` point says of the subjects at each row of `points`.
of_subjects <- function(entry, model, points) {
  call_rust(entry, rows = compiled_population(whole_rows(model)), points = c(t(points)))
}

subject_modes <- function(model, point) of_subjects(rs_subject_modes, model, point)[[1L]]

check_subjects_apart <- function(model) {
  if (!all(unlist(of_subjects(rs_subjects_apart, model, trial_points(model$start, model))))) {
    abort(
      "formula", "A formula joins the effects of several subjects, so they are not ",
      "independent. Write `pmax()` for `max()`, and do not index an effect."
    )
  }
}
