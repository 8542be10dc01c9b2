# R would evaluate a mixed model's `(1 | id)` as a logical OR, which is TRUE in every row.

# These take a condition, in which a count may stand for whether it is above 0.
takes_condition <- c(
  "ifelse", "if", "while", "!", "&", "&&", "|", "||", "*", "[", "which", "any", "all", "xor", "I",
  "as.logical", "as.numeric", "as.double", "as.integer"
)

check_no_random_terms <- function(formula, table, model) {
  scope <- list2env(table, parent = formula_environment(formula))
  parameters <- c(".par", model$parameters, names(model$shapes))
  check <- function(code, is_condition) {
    if (is_call_to(code, c("|", "||")) && is_random_term(code, is_condition, scope, parameters)) {
      abort(
        "formula", listing(deparse1(code), 1L, "`"), " reads as a random term, and a model of ",
        "observations has none: R would take it for a logical OR. Use `pedigree_profile()`, or ",
        "profile a fit of lme4, nlme or glmmTMB. For an OR, write conditions, as in `a > 0 | b > 0`."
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
  sides <- lapply(as.list(code)[-1L], kind_of_operand, scope, parameters)
  kinds <- vapply(sides, `[[`, "", "kind")
  has_rows <- any(vapply(sides, `[[`, 0, "size") > 1)
  any(kinds %in% c("term", "labels")) || is_call_to(code, "||") && has_rows ||
    !is_condition && "numbers" %in% kinds
}

# The `kind` of one side of a bar, and its `size` if it is data.
kind_of_operand <- function(code, scope, parameters) {
  while (is_call_to(code, "(")) code <- code[[2L]]
  is_sum <- is_call_to(code, c("+", "-"))
  uses_parameters <- any(all.vars(code) %in% parameters)
  is_term <- is.numeric(code) || is_sum && is.numeric(code[[2L]]) ||
    uses_parameters && (is.name(code) || is_call_to(code, c("+", "-", "*", "/")))
  # Any other call may be costly, and is most likely a test.
  is_data <- !uses_parameters && (is.name(code) || is_call_to(code, c(arithmetic, "factor")))
  value <- if (is_data) or_null(eval(code, scope))
  kind <- if (is_term) {
    "term"
  } else if (is.factor(value) || is.character(value) || is_call_to(code, ":")) {
    "labels"
  } else if (is.numeric(value) && !all(value %in% c(0, 1, NA))) {
    "numbers"
  } else {
    "condition"
  }
  list(kind = kind, size = as.double(length(value)))
}
