# The parts of a model formula: `responses`, a named list of expressions, `fixed`, a one-sided
# formula, and `random`, a list of terms as random_terms() gives them. A dot stands for the
# `columns` that have no other use.
split_formula <- function(formula, columns) {
  if (length(formula) != 3L) {
    abort("formula", "The formula needs a response on its left, as in `weight ~ sex`.")
  }
  parts <- split_terms(formula[[3L]])
  fixed <- if (is.null(parts$fixed)) 1 else parts$fixed
  if ("." %in% all.vars(fixed)) {
    groups <- lapply(parts$random, `[[`, "group")
    others <- setdiff(columns, c(all.vars(formula[[2L]]), unlist(lapply(groups, all.vars))))
    sum <- Reduce(function(left, name) call("+", left, as.name(name)), others, 1)
    fixed <- do.call(substitute, list(fixed, list(. = call("(", sum))))
  }
  left <- formula[[2L]]
  list(
    responses = named_by_text(if (is_call_to(left, "cbind")) as.list(left)[-1L] else list(left)),
    random = as.list(parts$random), fixed = one_sided(fixed, environment(formula))
  )
}

one_sided <- function(side, env) stats::as.formula(call("~", side), env)

is_formula_list <- function(object) {
  is.list(object) && length(object) > 0L && all(vapply(object, inherits, NA, "formula"))
}

# The same for a list of formulas, with `fixed` as a list. With several, each has one trait, and a
# random term has the `traits` whose formulas hold it.
split_formulas <- function(formulas, columns) {
  responses <- unlist(lapply(formulas, function(formula) all.vars(formula[[2L]])))
  parts <- lapply(unname(formulas), split_formula, setdiff(columns, responses))
  each <- function(part) lapply(parts, `[[`, part)
  responses <- do.call(c, each("responses"))
  random <- do.call(c, each("random"))
  if (length(formulas) > 1L) {
    if (any(lengths(each("responses")) > 1L)) refuse_shared_formula()
    given <- which(nzchar(names(formulas)))
    names(responses)[given] <- names(formulas)[given]
    random <- lapply(unique(random), function(term) {
      holds <- function(trait_terms) any(vapply(trait_terms, identical, NA, term))
      c(term, list(traits = which(vapply(each("random"), holds, NA))))
    })
  }
  list(responses = responses, fixed = each("fixed"), random = random)
}

refuse_shared_formula <- function() {
  abort("formula", "Each formula in a list needs one trait on its left, as in `weight ~ sex`.")
}

# The variables whose values an expression uses as numbers, and not as classes or in a condition.
measured_variables <- function(expression) {
  classing <- c(
    "factor", "as.factor", "ordered", "as.character", "interaction", "paste", "cut", "ifelse",
    "replace", "==", "!=", "<", ">", "<=", ">=", "%in%"
  )
  if (!is.call(expression)) {
    return(all.vars(expression))
  }
  if (is_call_to(expression, classing)) {
    return(character())
  }
  as.character(unlist(lapply(as.list(expression)[-1L], measured_variables)))
}

is_call_to <- function(expression, names) {
  is.call(expression) && is.name(expression[[1L]]) && as.character(expression[[1L]]) %in% names
}

# What is left of `code` when its outer calls to `operators` are taken apart.
operands_of <- function(code, operators) {
  if (!is_call_to(code, operators)) {
    return(list(code))
  }
  unlist(lapply(as.list(code)[-1L], operands_of, operators))
}

named_by_text <- function(expressions) {
  text <- vapply(expressions, deparse1, "")
  given <- names(expressions)
  stats::setNames(expressions, if (is.null(given)) text else ifelse(nzchar(given), given, text))
}

split_terms <- function(term) {
  if (is_call_to(term, c("|", "||"))) {
    return(list(random = random_terms(term)))
  }
  if (is_wrapped(term)) {
    return(list(random = wrapped_terms(term)))
  }
  if (!has_bar(term)) {
    return(list(fixed = term))
  }
  if (is_call_to(term, "(")) {
    return(split_terms(term[[2L]]))
  }
  check_added(term)
  left <- split_terms(term[[2L]])
  right <- split_terms(term[[3L]])
  sides <- c(left$fixed, right$fixed)
  fixed <- if (is.null(right$fixed)) left$fixed else as.call(c(term[[1L]], sides))
  list(fixed = fixed, random = c(left$random, right$random))
}

check_added <- function(term) {
  added <- length(term) == 3L &&
    (is_call_to(term, "+") || is_call_to(term, "-") && !has_bar(term[[3L]]))
  if (!added) {
    text <- deparse1(term)
    abort("formula", "Add each random term by itself, as in `+ (1 | g)`, not `", text, "`.")
  }
}

# A bar inside a function, as in I(a | b), is R's "or".
has_bar <- function(term) {
  is_call_to(term, c("|", "||")) || is_wrapped(term) ||
    is_call_to(term, c("(", "+", "-", "*", ":", "/", "^")) &&
      any(vapply(as.list(term)[-1L], has_bar, NA))
}

# A term for each grouping: its `design` and `group` as expressions, and whether it is `diagonal`.
random_terms <- function(term) {
  if (has_bar(term[[2L]]) || has_bar(term[[3L]])) {
    abort("formula", "Put each random term in its own brackets, not `", deparse1(term), "`.")
  }
  lapply(nested_groups(term[[3L]]), function(group) {
    list(design = term[[2L]], group = group, diagonal = is_call_to(term, "||"))
  })
}

# a/b is a and a:b.
nested_groups <- function(group) {
  if (is_call_to(group, "(")) {
    return(nested_groups(group[[2L]]))
  }
  if (is_call_to(group, c("+", "*", "-"))) {
    abort("formula", "Give each grouping its own `(1 | g)`, not `", deparse1(group), "`.")
  }
  if (!is_call_to(group, "/")) {
    return(list(group))
  }
  outer <- nested_groups(group[[2L]])
  c(outer, lapply(nested_groups(group[[3L]]), function(inner) {
    call(":", outer[[length(outer)]], inner)
  }))
}

# Each record's level of a grouping.
group_labels <- function(group, data, env) {
  if (is_call_to(group, ":")) {
    sides <- lapply(as.list(group)[-1L], group_labels, data, env)
    return(replace(family_id(sides[[1L]], sides[[2L]]), is.na(sides[[1L]]), NA))
  }
  as_id(evaluate_term(eval(group, data, env)), paste0("the levels of `", deparse1(group), "`"))
}

# The names that a formula's `parts` look up. In genetic(id), `id` is the record's individual,
# whatever its column is called.
variables_sought <- function(parts, kernels) {
  groups <- lapply(parts$random, function(term) {
    setdiff(free_variables(term$group), if (has_factor(term$group, kernels)) "id")
  })
  designs <- c(parts$responses, parts$fixed, lapply(parts$random, `[[`, "design"))
  unlist(c(lapply(designs, free_variables), groups), use.names = FALSE)
}

# As all.vars(), but without the `age` of `records$age`.
free_variables <- function(expression) {
  if (!is.call(expression)) {
    return(all.vars(expression))
  }
  arguments <- as.list(expression)[if (is_call_to(expression, c("$", "@"))) 2L else -1L]
  unlist(lapply(arguments, free_variables), use.names = FALSE)
}

# Unknown names that differ from a column only in case. Evaluation would not always fail: `dam`
# beside a column `Dam` would be the pedigree's dams.
refuse_near_names <- function(names, data, env) {
  for (name in setdiff(names, names(data))) {
    near <- setdiff(names(data)[tolower(names(data)) == tolower(name)], names)
    outside <- if (length(near) > 0L) get0(name, env)
    if (length(near) > 0L && (is.null(outside) || is.function(outside))) {
      abort(
        "formula", "`data` has no column `", name, "`, but has ", listing(near, quote = "`"),
        ". Spell the name as the column does."
      )
    }
  }
}

# R's own errors about a formula, such as an unknown variable, get the package's class.
evaluate_term <- function(value) {
  tryCatch(value, simpleError = function(error) {
    abort("formula", "Cannot evaluate the formula: ", conditionMessage(error))
  })
}
