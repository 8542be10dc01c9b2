#' Models of observations
#'
#' [profile_lik()] takes a formula in place of a log-likelihood function. Its left side is the
#' response, and its right side calls a density without the response and without `log`:
#' `conc ~ dnorm(mean = dose / V * exp(-CL / V * time), sd = cv * mean)`. `start` names the
#' parameters.
#'
#' # The density
#' Any function whose first argument is the response and that takes `log = TRUE` will do:
#' [dnorm()], [dlnorm()], [dpois()], [dbinom()], [dnbinom()], [dgamma()], or your own. Its arguments
#' see:
#'
#' * the columns of `data`, and then the variables where the formula was written;
#' * each parameter by name, and each element of a `start` list as a vector;
#' * `.par`, all parameters as a named vector;
#' * the arguments before them, as `sd` sees `mean` above.
#'
#' A name with two of these meanings is refused, except that the workspace gives way to the others.
#' An argument of one of R's densities has one value, or one for each row. Random effects are named
#' as in [population-models], and a term such as `(1 | id)` is refused. A logical OR of conditions
#' is R's own.
#'
#' Most formulas are [compiled][compiled-models]. In one that is not, a call in an argument is made
#' again only when a parameter that it uses has changed. So
#' `amounts(ka, ke) / V` is not solved again for another `V` or another `sd`. `.par` uses every
#' parameter, but `.par[c("ka", "ke")]` and `.par[1:2]` use only those.
#'
#' # Several outputs
#' The log-likelihoods of a list of formulas add up. `data` is then one table for all of them, or a
#' list with a table for each, matched by name if both lists have the same names. Formulas that
#' hold the same call, on the same data, share its value. The list may also hold named expressions,
#' such as `ke = ~ CL / V`, and [differential-equations].
#'
#' # Censoring
#' With `below(conc, limit)` on the left, a value at or below the limit counts only as being there.
#' So a value under a limit of quantification may be recorded as 0, as the limit, or as anything
#' between. `above(time, limit)` does the same at or above a limit, and one may hold the other. A
#' limit is one number or one for each row, and `NA` is no limit. A density of your own, `dfoo`,
#' needs its distribution function `pfoo`, with `lower.tail` and `log.p`.
#'
#' `interval(left, right)` is a value that is known only to lie between two ends. An end of `NA` is
#' open, equal ends are an exact value, and a count may equal either end.
#'
#' # Truncation
#' `truncated(y, lower, upper)` is for values that would not have been seen at all outside the
#' limits, of which either may be left out. Each row's likelihood is divided by its chance of being
#' seen. The limits themselves can be seen, so `truncated(litter, lower = 1)` has no zeros. It may
#' hold censoring, as late entry needs: `truncated(above(exit, end), entry)`. `predict()` describes
#' the law before truncation.
#'
#' # Missing values
#' A row whose response is `NA` adds nothing to the likelihood, also under `below()`. The arguments
#' still see it, so it can record a dose. A row is dropped too if a missing covariate leaves its
#' arguments undefined. [summary()] counts the rows dropped and censored.
#'
#' # Simulation
#' `simulate()` and [profile_calibrate()] draw new responses, and censor and truncate them at the
#' same limits. Intervals cannot be drawn.
#' A density of your own, `dfoo`, needs its generator `rfoo(n, ...)`. Without one, or if an argument
#' uses a response, give `profile_calibrate()` a function `simulate`.
#'
#' # Limits
#' The response must not depend on the parameters, so a Box-Cox power needs a density of your own.
#'
#' `predict()` checks that new rows leave the fitted rows' values as they were. It cannot look
#' inside a package's function, or one of your own that has a loop. If such a function compares each
#' row with a quantile of its column, new values of that column are refused. Compute the quantile
#' beforehand.
#'
#' @seealso [predict.lik_profile()] for predictions and their intervals.
#' @references Beal, S. L. (2001). Ways to fit a PK model with some data below the quantification
#'   limit. *Journal of Pharmacokinetics and Pharmacodynamics* 28, 481-504. Its method M3 is
#'   `below()`.
#' @examples
#' subject <- Indometh[Indometh$Subject == 1 & Indometh$time >= 2, ]
#' profile_lik(
#'   below(conc, 0.06) ~ dlnorm(log(C0) - k * time, sdlog),
#'   list(half_life = ~ log(2) / k),
#'   start = c(C0 = 1, k = 0.3, sdlog = 0.2), lower = 0, data = subject
#' )
#' @name observation-models
NULL

# A model of observations: formulas such as `y ~ dnorm(mean, sd)`, whose log-likelihoods add up.
#
# outputs      one for each formula: the fields of read_formula() and of with_rows()
# user$scopes  for each formula, a function in its environment that holds its code. It is never
#              called, but its copy brings along all that the formula takes from the workspace
# system       any named expressions and differential equations; see R/system-reading.R
# user$system  the same as `user$scopes`, for those
# random       any random effects, which are then columns; see R/population-model.R
# user$data    as given
observation_model <- function(formulas, start, lower, upper, data, random = NULL) {
  if (inherits(formulas, "formula")) formulas <- list(formulas)
  model <- function_model("observation_model", start, lower, upper)
  model$shapes <- start_shapes(start)
  model$random <- random
  lapply(formulas, check_code_size)
  parts <- read_system(formulas, model, data)
  model$system <- parts$system
  model$user <- list(system = parts$scope)
  formulas <- parts$observations
  tables <- formula_tables(model, data, formulas)
  Map(check_no_random_terms, formulas, tables, list(model))
  model$outputs <- Map(read_formula, formulas, tables, list(model))
  names(model$outputs) <- output_names(formulas, model$outputs)
  check_all_used(model)
  model$user$scopes <- Map(formula_scope, model$outputs, formulas, tables, list(model))
  with_data(model, data)
}

is_observation_formula <- function(object) {
  is_formula <- function(part) inherits(part, "formula")
  is_formula(object) ||
    is.list(object) && !is.object(object) && length(object) > 0L &&
      all(vapply(object, is_formula, NA))
}

output_names <- function(formulas, outputs) {
  given <- names_or_blanks(formulas)
  make.unique(ifelse(nzchar(given), given, vapply(outputs, `[[`, "", "label")))
}

#' @export
with_data.observation_model <- function(model, data) {
  model$user$data <- data
  model$outputs <- Map(with_rows, model$outputs, data_scopes(model), list(model))
  model$nobs <- sum(vapply(model$outputs, function(output) length(output$kept), 0L))
  model$notes <- unlist(Map(row_notes, model$outputs, names(model$outputs)), use.names = FALSE)
  model$notes <- as.character(model$notes)
  model
}

#' @export
parameter_arrays.observation_model <- function(model) {
  c(formula_arrays(model), arrays_at(model[["curve"]]))
}

# Only quantities know the vectors of a drm() fit, whose dose may be named like one.
formula_arrays <- function(model) arrays_of_shapes(model[["shapes"]])

# For each formula, an environment with its data, in front of the one that it was written in.
data_scopes <- function(model, data = model$user[["data"]]) {
  formulas <- formulas_of(model)
  Map(
    function(table, scope) list2env(table, parent = environment(scope)),
    formula_tables(model, data, formulas), model$user$scopes
  )
}

# With differential equations there is one table, which also has their solution.
formula_tables <- function(model, data, formulas) {
  if (!has_states(model)) {
    return(with_effect_columns(data_by_formula(data, formulas), model))
  }
  rep(list(solved_columns(model, read_study(data, model))), length(formulas))
}

# The columns that each formula sees, as a list of named lists.
data_by_formula <- function(data, formulas, read = as_columns) {
  if (!has_table_for_each(data, formulas)) {
    return(rep(list(read(data)), length(formulas)))
  }
  if (length(data) != length(formulas)) {
    abort(
      "argument", "`data` has ", counted(length(data), "table"), " for ",
      counted(length(formulas), "formula"), ". Give one table for all, or one for each."
    )
  }
  lapply(in_order_of(data, formulas), read)
}

# A list of tables is a table for each formula, unless the formulas name them, as in `plasma$conc`.
has_table_for_each <- function(data, formulas) {
  if (!is.list(data) || is.data.frame(data) || length(data) == 0L) {
    return(FALSE)
  }
  responses <- unlist(lapply(formulas, function(formula) all.vars(formula[[2L]])))
  all(vapply(data, is.list, NA)) &&
    !any(responses %in% setdiff(names(data), unlist(lapply(data, names))))
}

in_order_of <- function(tables, formulas) {
  named <- !is.null(names(formulas)) && !anyDuplicated(names(formulas))
  if (named && setequal(names(tables), names(formulas))) tables[names(formulas)] else tables
}

as_columns <- function(data) {
  if (is.matrix(data) && !is.null(colnames(data))) data <- as.data.frame(data)
  if (!is.null(data) && !is.list(data) && !is.environment(data)) {
    abort(
      "argument", "The data of a formula must be a data frame or a named list, not ",
      describe_value(data), "."
    )
  }
  columns <- as.list(data)
  labels <- as.character(names(columns))
  lapply(columns[which(!is.na(labels) & nzchar(labels) & !duplicated(labels))], without_integer64)
}

formula_scope <- function(output, formula, table, model) {
  supplied <- c(names(table), parameter_symbols(model))
  # An argument hides a variable of its name only from the arguments after it.
  arguments <- lapply(output$arguments, function(argument) {
    call("function", blank_formals(names(argument$earlier)), argument$code)
  })
  parts <- c(list(formula[[2L]]), output$family, unname(arguments))
  code <- as.call(c(quote(list), unname(parts)))
  used <- intersect(supplied, all.vars(code))
  as.function(c(blank_formals(used), code), formula_environment(formula))
}

formula_environment <- function(formula) {
  if (is.null(environment(formula))) globalenv() else environment(formula)
}

# R's notation for arguments without defaults.
blank_formals <- function(names) {
  as.pairlist(stats::setNames(rep(alist(x = ), length(names)), names)) # nolint
}

check_all_used <- function(model) {
  arguments <- unlist(lapply(model$outputs, `[[`, "arguments"), recursive = FALSE)
  used <- seq_along(model$parameters) %in% unlist(lapply(arguments, `[[`, "uses"))
  used[model$system$uses] <- TRUE
  unused <- model$parameters[!used & model$lower < model$upper]
  if (length(unused) > 0L) {
    abort(
      "formula", "`start` has ", listing(unused, quote = "`"), ", which no formula uses. A ",
      "function sees only the parameters that it is given, by name or as `.par`."
    )
  }
}

formulas_of <- function(model) lapply(model[["outputs"]], `[[`, "formula")
