# R would evaluate a mixed model's `(1 | id)` as a logical OR, which is TRUE in every row.

# These take a condition, in which a count may stand for whether it is above 0.
takes_condition <- c(
  "ifelse", "if", "while", "!", "&", "&&", "|", "||", "*", "[", "which", "any", "all", "xor", "I",
  "as.logical", "as.numeric", "as.double", "as.integer"
)

check_no_random_terms <- function(formula, table, model) {
  scope <- list2env(table, parent = formula_environment(formula))
  parameters <- parameter_symbols(model)
  check <- function(code, is_condition) {
    if (is_call_to(code, c("|", "||")) && is_random_term(code, is_condition, scope, parameters)) {
      abort(
        "formula", listing(deparse1(code), 1L, "`"), " reads as a random term, and a model of ",
        "observations has none: R would take it for a logical OR. Name an effect in `random`, or ",
        "use `pedigree_profile()`. For an OR, write conditions: `a > 0 | b > 0`."
      )
    }
    if (!is_call_to(code, "(")) is_condition <- is_call_to(code, takes_condition)
    # A function has variables of its own, and a formula is not evaluated.
    if (!is_call_to(code, c("function", "~"))) {
      lapply(Filter(is.call, as.list(code)), check, is_condition)
    }
  }
  check(formula[[length(formula)]], FALSE)
}

is_random_term <- function(code, is_condition, scope, parameters) {
  sides <- lapply(as.list(code)[-1L], without_brackets)
  if (any(vapply(sides, is_part_of_term, NA, parameters))) {
    return(TRUE)
  }
  values <- lapply(sides, function(side) {
    # Any other call may be costly, and is most likely a test.
    is_data <- is.name(side) || is_call_to(side, c(arithmetic, "factor"))
    if (is_data && !any(all.vars(side) %in% parameters)) or_null(eval(side, scope))
  })
  values <- Filter(is.atomic, values)
  is_labels <- vapply(values, function(value) is.factor(value) || is.character(value), NA)
  is_flag <- vapply(values, function(value) all(value %in% c(0, 1, NA)), NA)
  # `||` takes one value on each side.
  any(is_labels, is_call_to(code, "||") & lengths(values) > 1L, !is_condition & !is_flag)
}

without_brackets <- function(code) if (is_call_to(code, "(")) without_brackets(code[[2L]]) else code

# Such as `1`, `0 + x`, `herd:pen` or a sum of parameters, none of which is a condition.
is_part_of_term <- function(code, parameters) {
  is_sum <- is_call_to(code, c("+", "-"))
  is_number <- is.name(code) || is_sum || is_call_to(code, c("*", "/"))
  any(
    is.numeric(if (is_sum) code[[2L]] else code), is_call_to(code, ":"),
    is_number && any(all.vars(code) %in% parameters)
  )
}
