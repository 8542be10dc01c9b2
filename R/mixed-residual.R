# The residual as a term: the records' weights, the groups that have their own variance, and any
# kernel.

# Adds the records' `weights`, `strata` and `field`, and the gaps in them.
with_residual <- function(records, data, asked, policy) {
  records$weights <- checked_weights(
    if (!is.null(asked$find_weights)) asked$find_weights(data), data, policy$chosen
  )
  parts <- split_residual(asked$residual)
  records$field <- residual_field(parts$kernel, data, policy, nrow(records$y))
  groups <- residual_groups(parts$groups, data, policy)
  if (!is.null(groups)) {
    records$strata <- interaction(groups, drop = TRUE, sep = ":", lex.order = TRUE)
    records$cautions <- numbered_groups_caution(groups)
  }
  gaps <- list(
    `weights that are NA or 0` = if (!is.null(records$weights)) !(records$weights > 0) %in% TRUE,
    `residual group` = if (!is.null(records$strata)) is.na(records$strata),
    `residual kernel` = if (!is.null(records$field)) field_gaps(records$field)
  )
  records$gaps <- c(records$gaps, Filter(Negate(is.null), gaps))
  records
}

checked_weights <- function(weights, data, chosen) {
  if (is.null(weights)) {
    return(NULL)
  }
  weights <- without_integer64(weights)
  if (!is.numeric(weights) || NCOL(weights) != 1L) {
    abort(
      "argument", "`weights` must be a number for each record, not ", describe_value(weights), "."
    )
  }
  if (!is.null(data) && length(weights) != nrow(data)) {
    abort(
      "records", "`weights` has ", counted(length(weights), "value"), " for ",
      counted(nrow(data), "record"), "."
    )
  }
  wrong <- setdiff(which(weights < 0 | is.infinite(weights)), which(chosen %in% FALSE))
  if (length(wrong) > 0L) {
    abort(
      "argument", "`weights` must be finite and not negative, but that of record ", wrong[[1L]],
      " is ", weights[[wrong[[1L]]]], "."
    )
  }
  as.double(weights)
}

# The `kernel` and the `groups` of `~ kernel | groups`, each as a formula if it is there.
split_residual <- function(residual) {
  if (is.null(residual)) {
    return(NULL)
  }
  is_formula <- inherits(residual, "formula") && length(residual) == 2L
  side <- if (is_formula) without_brackets(residual[[2L]])
  sides <- if (is_call_to(side, "|")) as.list(side)[-1L] else list(side)
  laws <- c(axis_laws, "loglinear")
  is_kernel <- vapply(sides, has_factor, NA, laws)
  is_stray <- function(side) any(has_bar(side), laws %in% called_names(side))
  is_misplaced <- length(sides) == 2L && !identical(is_kernel, c(TRUE, FALSE))
  if (any(!is_formula, is_misplaced, vapply(sides[!is_kernel], is_stray, NA))) {
    abort(
      "argument", "`residual` must be a one-sided formula of groups, such as `~ sex`, or of a ",
      "kernel, such as `~ ar1(row):ar1(col) | site`, not ",
      if (is_formula) listing(deparse1(residual), quote = "`") else describe_value(residual), "."
    )
  }
  formulas <- lapply(sides, one_sided, environment(residual))
  stats::setNames(formulas, ifelse(is_kernel, "kernel", "groups"))
}

called_names <- function(code) setdiff(all.names(code), all.vars(code))

residual_field <- function(kernel, data, policy, size) {
  if (is.null(kernel)) {
    return(NULL)
  }
  group <- kernel[[2L]]
  if (has_factor(group, "loglinear")) {
    data <- residual_columns(kernel, data, policy, measured_variables(group))
    return(read_loglinear(group, data, environment(kernel), size))
  }
  read_field(group, residual_columns(kernel, data, policy), environment(kernel))
}

# The data, with the columns that a formula uses checked.
residual_columns <- function(formula, data, policy, covariates = character()) {
  refuse_near_names(free_variables(formula), data, environment(formula))
  used <- all.vars(formula)
  roles <- stats::setNames(ifelse(used %in% covariates, "covariate", "labels"), used)
  clean_columns(data, roles, NULL, policy)$data
}

# The formula's variables, of which each combination is a group, or NULL for `~ 1`.
residual_groups <- function(residual, data, policy) {
  if (length(all.vars(residual)) == 0L) {
    return(NULL)
  }
  data <- residual_columns(residual, data, policy)
  frame <- evaluate_term(stats::model.frame(residual, data, na.action = stats::na.pass))
  Map(check_stratum, frame, names(frame))
  frame
}

check_stratum <- function(values, name) {
  if (is.matrix(values)) abort("argument", "`residual` takes groups, and `", name, "` is a matrix.")
  distinct <- unique(values[!is.na(values)])
  if (is.character(values)) {
    check_not_numbers(distinct, name)
    check_spelling(distinct, name)
  } else if (!is.factor(values) && length(distinct) > 2L && !are_class_numbers(values)) {
    abort(
      "argument", "`residual` takes groups, and `", name, "` is a numeric covariate with ",
      length(distinct), " values. Write factor(", name, ") for a variance at each value, `cut()` ",
      "for classes, or `loglinear()` for a variance that follows it."
    )
  }
}

# A few classes, numbered from 0 or 1 without a gap, as trials and parities are.
are_class_numbers <- function(values) {
  distinct <- sort(unique(as.double(values)))
  is.numeric(values) && length(distinct) < least_distinct && distinct[[1L]] %in% 0:1 &&
    all(diff(distinct) == 1)
}

numbered_groups_caution <- function(groups) {
  numbered <- Filter(function(values) is.numeric(values) && nlevels(factor(values)) > 2L, groups)
  if (length(numbered) > 0L) {
    paste0(
      "Each value of ", listing(names(numbered), quote = "`"),
      " is a group with its own residual variance."
    )
  }
}

# Groups that mostly have fewer records than this come from a covariate, and estimate no variance.
least_stratum <- 3L

# As new_effect() describes a term, with the records' `weights`.
residual_term <- function(records, rows) {
  term <- new_effect("residual", "residual", seq_along(rows), NULL, weights = records$weights[rows])
  strata <- if (!is.null(records$strata)) droplevels(records$strata[rows])
  if (!is.null(records$field)) {
    term$field <- field_rows(records$field, rows)
    check_one_record_each(term$field, strata, rows)
  }
  if (nlevels(strata) < 2L) {
    return(c(term, intercept_design))
  }
  if (stats::median(tabulate(strata)) < least_stratum) {
    abort(
      "argument", "`residual` makes ", nlevels(strata), " groups of ",
      counted(length(rows), "record"),
      ", each with its own variance. For one that follows a covariate, use `loglinear()`."
    )
  }
  design <- Matrix::t(Matrix::fac2sparse(strata))
  c(term, list(design = design, columns = levels(strata), parts = seq_len(nlevels(strata))))
}
