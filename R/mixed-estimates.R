#' Breeding values
#'
#' Predicts the genetic value of every individual in the pedigree or relationship matrix, whether it
#' has records or not, at the estimated variance components.
#'
#' The prediction error variance allows for the estimation of the fixed effects, and takes the
#' variance components as known. Reliability is one minus its ratio to the individual's own genetic
#' variance, which includes inbreeding. Where the component is estimated as 0, every prediction and
#' reliability is 0.
#'
#' With genetic groups, a breeding value includes the animal's fractions of the groups' effects, and
#' its error variance includes their errors. The reference is the first group, or the parents that
#' are in no group if there are any. A group that was dropped as aliased counts as 0. A reliability
#' that would then be negative is given as 0. Slopes and maternal effects have no groups.
#'
#' The iterative back end needs a solve for each error variance. Where all would take more than
#' about a minute, `pev` and `reliability` are `NA`, unless `id` names the individuals wanted.
#'
#' @param x A result of [pedigree_profile()] or [pedigree_correlation()].
#' @param component The component to predict, such as `"maternal"` or the name of a `(1 | g)` term.
#'   The default is the first genetic one. With several sets of markers it is their total, whose
#'   `pev` and `reliability` are `NA`.
#' @param trait With several traits, the names or numbers of those wanted. The default is all.
#' @param id The individuals or levels wanted, in this order. The default is all.
#' @return A data frame of `id`, `estimate` (the best linear unbiased prediction), `pev` (its
#'   prediction error variance) and `reliability`, in the order of the pedigree or matrix. With
#'   several traits the first column is `trait`. If the term has several columns, such as an
#'   intercept and a slope, each has its rows, and `effect` names it.
#' @seealso [breeding_differences()] for comparing two individuals.
#' @references Henderson, C. R. (1975). Best linear unbiased estimation and prediction under a
#'   selection model. *Biometrics* 31, 423-447.
#' @examples
#' ids <- c("a", "b", "c", "d", "e", "f", "g")
#' pedigree <- data.frame(
#'   id = ids, sire = c(NA, NA, "a", "a", "b", "b", "a"), dam = NA
#' )
#' records <- data.frame(id = rep(ids[3:6], 2), y = c(9.1, 8.2, 5.9, 6.6, 8.5, 8.9, 6.8, 5.7))
#' breeding_values(pedigree_profile(y ~ 1, records, pedigree))
#' @export
breeding_values <- function(x, component = NULL, trait = NULL, id = NULL) {
  x <- upgrade(x)
  if (is.null(component) && sets_lead(x$model[["sets"]])) {
    return(total_breeding_values(x, trait, id))
  }
  index <- predicted_term(x$model, component)
  effect <- x$model$effects[[index]]
  members <- chosen_members(effect, x$model, id)
  predictions <- predictions_of(
    x, index, trait,
    errors = TRUE, groups = index == 1L, rows = if (!is.null(id)) members$row
  )
  stack_traits(lapply(predictions, function(prediction) {
    pev <- replace(prediction$pev, is.nan(prediction$pev), NA)
    reliability <- ifelse(prediction$variance > 0, pmax(1 - pev / prediction$variance, 0), 0)
    columns <- list(estimate = prediction$estimate, pev = pev, reliability = reliability)
    label <- column_label(effect, prediction, length(members$id))
    c(label, list(id = members$id), lapply(columns, `[`, members$row))
  }))
}

predicted_term <- function(model, component) {
  if (!inherits(model, "mixed_model")) {
    abort("argument", "`x` must come from `pedigree_profile()` or `pedigree_correlation()`.")
  }
  if (length(model$effects) == 0L) abort("argument", "The model has no random term to predict.")
  if (is.null(component) && sets_lead(model[["sets"]])) {
    abort("argument", "Name a set as `component`: ", listing(names(model$sets$rows)), ".")
  }
  component_index(model, component, utils::head(term_names(model), -1L))
}

# The members that the user's `id` picks, by default all.
chosen_members <- function(effect, model, id) {
  members <- effect_members(effect, model)
  if (is.null(id)) {
    return(members)
  }
  lapply(members, `[`, match_ids(as_id(id, "`id`"), members$id, "IDs asked for", "the model"))
}

# The number of the term that the user's `component` picks from `choices`, by default the first.
component_index <- function(model, component, choices) {
  if (is.null(component)) component <- choices[[1L]]
  if (length(component) != 1L || !component %in% choices) {
    abort(
      "argument", "`component` must be one of ", listing(choices, Inf), ", not ",
      describe_value(component), "."
    )
  }
  match(component, term_names(model))
}

# A table's column `effect`, if the term has several columns.
column_label <- function(effect, prediction, rows) {
  if (length(effect$columns) > 1L) list(effect = rep(effect$columns[[prediction$column]], rows))
}

# The `id` of each individual or level, and its `row` of the kernel. Identical twins share one.
effect_members <- function(effect, model) {
  if (effect$kind == "pedigree") {
    return(model$pedigree$members)
  }
  list(id = effect$labels, row = label_rows(effect))
}

# The `fits` that hold the traits that the user's `trait` picks, and those traits' `columns` of y.
pick_traits <- function(x, trait) {
  if (!x$model$joint) {
    fits <- match_fits(x, trait)
    return(list(fits = fits, columns = fits))
  }
  all <- stats::setNames(seq_len(ncol(x$model$y)), colnames(x$model$y))
  columns <- if (is.null(trait)) all else all[trait]
  if (anyNA(columns)) abort("argument", "The result has no trait ", listing(trait), ".")
  list(fits = 1L, columns = unname(columns))
}

trait_names <- function(model) if (model$joint) colnames(model$y) else model$traits

# For each trait and each column of an effect: the `trait`, `column`, `estimate`, `pev`, `variance`,
# and the `weight` that the kernel turns into the estimate. Errors are for `rows`, or else all.
predictions_of <- function(x, index, trait, errors = FALSE, groups = FALSE, rows = NULL) {
  if (is_latent(x$model)) x <- working_result(x)
  for_each_column(
    rs_predictions, x, trait,
    effect = index, groups = if (groups) group_fields(x$model), errors = errors, rows = rows
  )
}

# What an entry point finds at a Gaussian result's estimates, by trait and then by column.
for_each_column <- function(entry, x, trait, ...) {
  model <- x$model
  picked <- pick_traits(x, trait)
  parameters <- t(x$fits$parameters[match(picked$fits, x$fits$fit), , drop = FALSE])
  all <- call_mixed(entry, model, x$control, parameters = parameters, ..., fits = picked$fits)
  all <- lapply(all, function(found) {
    c(found, trait = if (model$joint) found$place else picked$fits[[found$place]])
  })
  traits <- vapply(all, `[[`, 0L, "trait")
  rows <- order(match(traits, picked$columns), vapply(all, `[[`, 0L, "column"), na.last = NA)
  stats::setNames(all[rows], trait_names(model)[traits[rows]])
}

# Each row's fractions from the genetic groups, and where their effects are in each design.
group_fields <- function(model) {
  if (!is.null(model$pedigree$groups)) {
    fractions <- group_fractions(model$pedigree)
    columns <- lapply(mixed_designs(model), function(x) match(colnames(fractions), colnames(x), 0L))
    c(
      compressed_fields(fractions),
      list(columns = unlist(columns), direct = direct_columns(model$effects[[1L]]))
    )
  }
}

# The columns of a term that are the individual's own value: its intercept, or else its classes.
direct_columns <- function(effect) {
  design <- effect$design
  if (is.null(design)) {
    return(1L)
  }
  are_classes <- all(design@x == 1) && all(Matrix::rowSums(design) == 1)
  which(are_classes | colnames(design) == "(Intercept)")
}

#' @export
fixed_effects.mixed_model <- function(model, parameters, trait, control) {
  if (is_latent(model)) {
    return(latent_fixed_effects(model, parameters, control))
  }
  fitted <- call_mixed(
    rs_fixed_effects, model, control,
    parameters = as.double(parameters), fits = trait
  )
  if (model$joint) names(fitted) <- colnames(model$y)
  stack_traits(Map(function(found, design) {
    rows <- order(found$column)
    list(
      term = as.character(colnames(design)[found$column[rows]]), estimate = found$estimate[rows],
      std.error = sqrt(pmax(found$variance[rows], 0))
    )
  }, fitted, mixed_designs(model)))
}

# One data frame from a list of columns for each trait. The list's names become a `trait` column.
stack_traits <- function(tables) {
  sizes <- vapply(tables, function(table) length(table[[1L]]), 0L)
  trait <- if (!is.null(names(tables))) list(trait = rep(names(tables), sizes))
  list2DF(c(trait, do.call(Map, c(list(c), unname(tables)))))
}
