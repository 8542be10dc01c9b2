# The parts of a model formula: `responses` and `groups`, named lists of expressions, and `fixed`,
# a one-sided formula. A dot stands for the `columns` that have no other use.
split_formula <- function(formula, columns) {
  if (length(formula) != 3L) {
    abort("formula", "The formula needs a response on its left, as in `weight ~ sex`.")
  }
  parts <- split_terms(formula[[3L]])
  fixed <- if (is.null(parts$fixed)) 1 else parts$fixed
  if ("." %in% all.vars(fixed)) {
    others <- setdiff(columns, c(all.vars(formula[[2L]]), unlist(lapply(parts$groups, all.vars))))
    sum <- Reduce(function(left, name) call("+", left, as.name(name)), others, 1)
    fixed <- do.call(substitute, list(fixed, list(. = call("(", sum))))
  }
  left <- formula[[2L]]
  list(
    responses = named_by_text(if (is_call_to(left, "cbind")) as.list(left)[-1L] else list(left)),
    groups = named_by_text(as.list(parts$groups)),
    fixed = stats::as.formula(call("~", fixed), environment(formula))
  )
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

named_by_text <- function(expressions) {
  text <- vapply(expressions, deparse1, "")
  given <- names(expressions)
  stats::setNames(expressions, if (is.null(given)) text else ifelse(nzchar(given), given, text))
}

split_terms <- function(term) {
  if (is_call_to(term, c("|", "||"))) {
    return(list(groups = random_groups(term)))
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
  list(fixed = fixed, groups = c(left$groups, right$groups))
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
  is_call_to(term, c("|", "||")) || is_call_to(term, c("(", "+", "-", "*", ":", "/", "^")) &&
    any(vapply(as.list(term)[-1L], has_bar, NA))
}

random_groups <- function(term) {
  if (!identical(term[[2L]], 1) && !identical(term[[2L]], 1L)) {
    abort(
      "formula", "Random terms must be intercepts in brackets, such as `(1 | g)`; `",
      deparse1(term), "` is not."
    )
  }
  nested_groups(term[[3L]])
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

# R's own errors about a formula, such as an unknown variable, get the package's class.
evaluate_term <- function(value) {
  tryCatch(value, simpleError = function(error) {
    abort("formula", "Cannot evaluate the formula: ", conditionMessage(error))
  })
}
