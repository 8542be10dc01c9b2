#' Differences between predictions, with their errors
#'
#' Compares the [breeding_values()] of each pair of lines, individuals or other levels of a random
#' term, at the estimated variance components.
#'
#' The errors of two predictions are correlated, through the fixed effects, through neighbouring
#' plots and through relatives. So the error of their difference does not follow from their `pev`.
#' Like `pev`, it allows for the estimation of the fixed effects, and takes the variance components
#' as known. For a trait that is not Gaussian, it is on the scale of the breeding values.
#'
#' The table may have at most 5 million pairs, counted over all its columns and traits. That is all
#' pairs of 3,162 levels, or of 1,000 lines at ten sites. Each level takes a solve for each column.
#'
#' Breeding values that include genetic groups are refused. The other terms of such a model can be
#' compared.
#'
#' @inheritParams breeding_values
#' @param id The individuals or levels to compare, at least two. The default is all.
#' @return A data frame of `id1`, `id2`, `estimate` (the prediction of `id1` less that of `id2`) and
#'   `std.error` (its standard error of prediction). Each pair comes once, with `id1` before `id2`
#'   in the order of `id`. As in [breeding_values()], a column `trait` comes first if there are
#'   several traits, and `effect` names the term's column if it has several.
#' @inherit breeding_values references
#' @examples
#' set.seed(1)
#' plots <- data.frame(gen = gl(12, 3, labels = LETTERS[1:12]))
#' plots$yield <- rnorm(12)[plots$gen] + rnorm(36, sd = 0.7)
#' x <- pedigree_profile(yield ~ (1 | gen), plots[-(1:2), ], quantity = "gen")
#' breeding_differences(x, id = c("A", "B", "C"))
#' @export
breeding_differences <- function(x, component = NULL, trait = NULL, id = NULL) {
  x <- upgrade(x)
  index <- predicted_term(x$model, component)
  effect <- x$model$effects[[index]]
  if (index == 1L && !is.null(x$model$pedigree$groups)) {
    abort(
      "argument", "`breeding_differences()` does not take genetic groups, which the breeding ",
      "values of `", effect$name, "` include. `breeding_values()` gives each one's own error."
    )
  }
  members <- chosen_members(effect, x$model, id)
  check_pairs(members$id, length(effect$columns) * length(pick_traits(x, trait)$columns))
  if (is_latent(x$model)) x <- working_result(x)
  found <- for_each_column(rs_differences, x, trait, effect = index, rows = members$row)
  later <- rev(seq_along(members$id)) - 1L
  pairs <- list(
    id1 = rep(members$id, later), id2 = members$id[sequence(later, seq_along(later) + 1L)]
  )
  stack_traits(lapply(found, function(one) {
    label <- column_label(effect, one, sum(later))
    c(label, pairs, list(estimate = one$estimate, std.error = sqrt(one$pev)))
  }))
}

# A table of this many rows takes about 200 MB, and it grows with the square of the levels.
most_pairs <- 5e6

check_pairs <- function(ids, columns) {
  if (anyDuplicated(ids) > 0L) {
    abort("argument", "`id` names ", listing(unique(ids[duplicated(ids)])), " more than once.")
  }
  if (length(ids) < 2L) {
    abort("argument", "A difference needs two levels, and `id` leaves ", length(ids), ".")
  }
  pairs <- choose(length(ids), 2L) * columns
  if (pairs > most_pairs) {
    abort(
      "limit", format_count(length(ids)), " levels make ", format_count(pairs), " pairs",
      if (columns > 1L) paste(" over", columns, "columns and traits"), ", and the limit is ",
      format_count(most_pairs), ". Choose the levels to compare with `id`."
    )
  }
}
