# Models that Rust computes row by row, without R.

# A list with some of the following, or an obstacle. The `tape` of the parameters is made only if it
# is used.
#
# formulas              what traced_formula() gives for each, with the tape_fields()
# tables                each from new_table()
# constant, dispersion  the log-likelihood is the constant, plus the rows' sum over the dispersion
# squares, log_weights  or else that sum is minus half the squares of so many normal errors, as
#                       concentrated_loglik() takes them
# integration           from integration_of(), if there are random effects
# outside               the function that the tape's call `outside` stands for, if it has one
# constraints           as in likelihood_of()
rows_of <- function(model, tape) UseMethod("rows_of")

#' @export
rows_of.function_model <- function(model, tape) obstacle("the class of the fit")

#' @export
rows_of.user_model <- function(model, tape) obstacle("being a function and not a formula")

# `predictors` are from new_predictor(). src/rust/rows/src/model/table.rs says what each `density`
# takes.
new_table <- function(density, predictors, response, weights) {
  plain <- function(linear) {
    list(x = linear$x, columns = as.integer(linear$columns), offset = as.double(linear$offset))
  }
  list(
    density = density,
    predictors = unname(lapply(predictors, plain)),
    response = as.double(response), weights = as.double(weights)
  )
}

# `code` gives the rows' log densities from the `values`. Each of those that varies has one element,
# or one for each row. If they do not go `by_rows`, the code may use them in any way. `roles`
# are the values' names as arguments of one of R's densities.
traced_formula <- function(code, values, tape, is_normal = FALSE, by_rows = TRUE, roles = NULL) {
  as_argument <- function(value) record(tape, "argument", list(value), value_at_point(value))
  moving <- is_normal | by_rows & vapply(values, is_varying, NA)
  values[moving] <- lapply(values[moving], as_argument)
  densities <- trace_with(if (by_rows) code else call("sum", code), values, topenv(), tape)
  if (!by_rows) {
    densities <- as_argument(densities)
  }
  list(
    arguments = vapply(if (by_rows) values[moving] else list(densities), id_of, 0L, tape),
    log_densities = id_of(densities, tape), is_normal = is_normal, is_by_rows = by_rows,
    subjects = integer(), chances = which(roles[by_rows & moving] == "prob"),
    positives = which(roles[by_rows & moving] %in% positive_means)
  )
}

# The arguments of R's densities that set a positive mean.
positive_means <- c("lambda", "mu", "rate", "scale")

whole_rows <- function(model, control = profile_control()) {
  rows <- rows_of(model, new_tape(model$start, control))
  with_defaults(rows, list(parameters = length(model$start), constant = 0, dispersion = 1))
}

# The `rows` of models that have the same parameters, as Rust holds them, or else the `obstacle`.
open_rows <- function(models, control, is_checked = TRUE) {
  unless_obstacle({
    members <- lapply(models, whole_rows, control)
    opened <- list(rows = call_rust(rs_open_rows, members = members))
    opened$constraints <- members[[1L]][["constraints"]]
    opened$outside <- members[[1L]][["outside"]]
    opened <- with_space(opened, models[[1L]])
    has_r_form <- !is.null(members[[1L]][["calls"]]) && is.null(members[[1L]][["integration"]])
    if (is_checked && has_r_form) {
      check_tape(opened, models[[1L]])
    }
    opened
  })
}

# Each parameter moves by another share, so that no two that start alike stay so.
trial_points <- function(point, model) {
  shares <- 0.02 + 0.1 * (seq_along(point) * (sqrt(5) - 1) / 2) %% 1
  points <- rbind(
    point, point_beside(point, model, shares), point_beside(point, model, 4 * rev(shares))
  )
  `colnames<-`(points, names(point))
}

# Beyond this share of a value, a tape and R differ by more than their order of operations can.
same_on_tape <- 1e-9

check_same_as_r <- function(on_tape, in_r, size = abs(in_r)) {
  is_same <- is.na(on_tape) &
    is.na(in_r) |
    on_tape == in_r |
    is.finite(in_r) & abs(on_tape - in_r) <= same_on_tape * size
  if (length(on_tape) != length(in_r) || !isTRUE(all(is_same))) {
    obstacle("a value that R does not confirm")
  }
}

check_tape <- function(source, model) {
  points <- trial_points(model$start, model)
  in_r <- unlist(at_each(points, likelihood_of(model)$loglik))
  source$constraints <- NULL
  on_tape <- in_rust(model, source)$loglik(t(points))
  check_same_as_r(on_tape, in_r, abs(in_r) + max(model$nobs, 1, na.rm = TRUE))
}

# What likelihood_of() gives, for a model that Rust computes.
in_rust <- function(model, source = open_model(model, profile_control())) {
  call <- function(entry, ...) {
    call_rust(
      entry, source = source, names = model$parameters, threads = 1L, quantities = list(),
      members = 1L, ...
    )
  }
  derivatives <- function(p, information) {
    call(rs_derivatives, point = as.double(p), information = information)
  }
  list(
    loglik = function(p) call(rs_loglik, points = as.double(p)),
    gradient = function(p) derivatives(p, FALSE),
    information = function(p) matrix(derivatives(p, TRUE), length(p)),
    constraints = source[["constraints"]]
  )
}

# A model that holds its `rows` as they are.
#' @export
rows_of.table_model <- function(model, tape) model$rows

#' @export
likelihood_of.table_model <- function(model) in_rust(model)
