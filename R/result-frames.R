#' The data of a model, with its predictions
#'
#' `model.frame()` gives the variables of the model in the rows that were fitted. `augment()` adds
#' the predictions to those rows or to new ones, under the names that broom uses.
#'
#' A result keeps its own copy of the model frame, so both work after the data have changed or gone.
#' A log-likelihood function has no model frame, and neither has a mixed model whose response was
#' given without a formula. `augment()` then starts from that response.
#'
#' For a [model of observations][observation-models], the frame has every row of the data and the
#' columns that the formula uses. With several formulas, there is a list of frames.
#'
#' @param formula,x A [lik_profile].
#' @param data The data that were fitted, if their other columns are wanted too. Their rows are
#'   matched to the fitted ones by their row names, and a row that was dropped gets `NA`.
#' @param newdata New rows to predict.
#' @param se_fit Whether to add the standard errors of the predictions.
#' @param ... For `augment()`, further arguments of [predict()][predict.lik_profile], such as
#'   `interval`, `type`, `re.form`, `trait` or `output`. For `model.frame()` it must be empty.
#' @return A data frame. `augment()` adds the column `.fitted`, and if they are asked for `.se.fit`,
#'   `.lower` and `.upper`. It adds `.resid` where `.fitted` holds the [fitted()] values and the
#'   model has [residuals()]. With several traits or classes, each name ends in that of its trait or
#'   class, as in `.fitted_weight`.
#'
#'   For a model with a link, `.fitted` and its error and interval are on the scale of the link,
#'   unless you give `type = "response"`.
#' @examples
#' x <- pedigree_profile(weight ~ Time + (1 | Chick), ChickWeight, quantity = "Time")
#' head(model.frame(x))
#' head(augment(x))
#' augment(x, newdata = data.frame(Time = c(10, 20)), re.form = NA, interval = "confidence")
#' @importFrom stats model.frame
#' @export
model.frame.lik_profile <- function(formula, ...) {
  check_no_dots(...)
  x <- upgrade(formula)
  frame <- model_frame(x$model, x)
  if (is.null(frame)) {
    refuse_accessor("model.frame", "its model has none, or an earlier version did not save it.")
  }
  frame
}

# NULL if the model has none.
model_frame <- function(model, x) UseMethod("model_frame")

#' @export
model_frame.lik_model <- function(model, x) model[["frame"]]

#' @export
model_frame.nls_model <- function(model, x) {
  scope <- environment(verified(x, character())$model$user$right_side)
  size <- length(model$y)
  names <- setdiff(all.vars(body(model$user$right_side)), names(model$positions))
  columns <- mget(row_variables(names, size, scope), scope, inherits = TRUE)
  response <- if (length(model[["formula"]]) == 3L) deparse1(model$formula[[2L]]) else "response"
  rows <- setdiff(seq_len(size + length(model[["omitted"]])), model[["omitted"]])
  columns_as_frame(c(stats::setNames(list(model$y), response), columns), size, rows)
}

#' @export
model_frame.observation_model <- function(model, x) {
  formulas <- formulas_of(model)
  data <- model$user[["data"]]
  frame_for <- function(output, formula, columns, names) {
    size <- length(with_removed_rows(output))
    used <- intersect(c(all.vars(formula), output$columns, model$random$id), names(columns))
    if (has_states(model)) used <- names(columns)
    columns <- Filter(function(values) NROW(values) == size, columns[used])
    if (length(columns) > 0L) columns_as_frame(columns, size, names)
  }
  tables <- data_by_formula(data, formulas)
  names <- data_by_formula(data, formulas, rownames)
  frames <- Map(frame_for, model$outputs, formulas, tables, names)
  if (all(lengths(frames) > 0L)) one_or_list(frames)
}

columns_as_frame <- function(columns, size, names) {
  if (anyDuplicated(names) > 0L || all(names == seq_along(names))) names <- .set_row_names(size)
  structure(columns[!duplicated(names(columns))], class = "data.frame", row.names = names)
}

#' @importFrom generics augment
#' @export
generics::augment

#' @rdname model.frame.lik_profile
#' @export
augment.lik_profile <- function(x, data = NULL, newdata = NULL, se_fit = FALSE, ...) {
  x <- upgrade(x)
  if (!is.null(data) && !is.null(newdata)) abort("argument", "Give `data` or `newdata`, not both.")
  asked <- c(list(...), if (check_flag(se_fit, "se_fit")) list(se.fit = TRUE))
  found <- do.call(predict.lik_profile, c(list(x, newdata), asked))
  frame <- if (is.null(newdata)) model_frame(x$model, x) else records_table(newdata)
  if (length(x$model[["outputs"]]) > 1L) {
    output <- match_outputs(x$model, asked[["output"]])
    if (length(output) > 1L) abort("argument", "With several formulas, `output` must pick one.")
    if (is.null(newdata)) frame <- frame[[output]]
  }
  added <- prediction_columns(found)
  if (!is.null(newdata)) {
    return(replace(frame, names(added), added))
  }
  added <- c(added, augmented_residuals(x, added, asked))
  if (inherits(x$model[["omitted"]], "exclude") && length(x$model$omitted) > 0L) {
    added <- lapply(added, `[`, -x$model$omitted)
  }
  if (is.null(frame)) frame <- response_frame(x$model, length(added[[1L]]))
  if (!is.null(data)) {
    data <- records_table(data)
    added <- lapply(added, `[`, rows_in_frame(data, frame))
    frame <- data
  }
  `attr<-`(replace(frame, names(added), added), "terms", NULL)
}

augmented_names <- c(fit = ".fitted", se.fit = ".se.fit", lwr = ".lower", upr = ".upper")

# What predict() gave, as a list of plain columns.
prediction_columns <- function(found, names = augmented_names) {
  if (is.data.frame(found)) {
    return(stats::setNames(as.list(found), names[names(found)]))
  }
  if (is.matrix(found)) found <- asplit(found, 2L)
  if (!is.list(found)) {
    return(stats::setNames(list(as.double(found)), names[["fit"]]))
  }
  do.call(c, unname(Map(function(one, label) {
    prediction_columns(one, replace(names, TRUE, paste0(names, "_", label)))
  }, found, names(found))))
}

augmented_residuals <- function(x, added, asked) {
  chosen <- asked[intersect(names(asked), c("trait", if (is_population(x$model)) "re.form"))]
  of_output <- function(method) {
    values <- do.call(method, c(list(x), chosen))
    is_several <- length(x$model[["outputs"]]) > 1L
    if (is_several) values[[match_outputs(x$model, asked[["output"]])]] else values
  }
  residuals <- tryCatch(of_output(stats::residuals), proflik_error_argument = no_value)
  fitted <- if (!is.null(residuals)) prediction_columns(of_output(stats::fitted))
  is_shown <- length(fitted) > 0L && all(names(fitted) %in% names(added))
  if (is_shown && isTRUE(all.equal(fitted, added[names(fitted)]))) {
    prediction_columns(residuals, c(fit = ".resid"))
  }
}

response_frame <- function(model, size) {
  is_as_given <- is_gaussian_mixed(model) && is.null(model[["offset"]])
  columns <- if (is_as_given) lapply(asplit(model$y, 2L), as.double) else list()
  columns_as_frame(columns, size, model[["records"]])
}

# For each row of `data`, its row of the model frame, or NA. Row names alone prove little, since
# sorting a tibble renumbers them.
rows_in_frame <- function(data, frame) {
  rows <- match(rownames(frame), rownames(data))
  agrees <- function(name) {
    given <- data[[name]]
    !is.null(dim(given)) || !is.numeric(given) || !is.numeric(frame[[name]]) ||
      all(given[rows] == frame[[name]], na.rm = TRUE)
  }
  if (anyNA(rows) || !all(vapply(intersect(names(frame), names(data)), agrees, NA))) {
    abort(
      "argument", "`data` must hold the fitted rows, under their row names and with their values. ",
      "Give other rows as `newdata`."
    )
  }
  match(seq_len(nrow(data)), rows)
}
