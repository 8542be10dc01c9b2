# Several sets of markers in one model: their total, and each one's share and enrichment.

# Twice the annotations of the largest published partitions. The work grows as the cube of the sets.
most_sets <- 200L

check_set_count <- function(count) {
  if (count > most_sets) {
    abort(
      "argument", "There are ", count, " sets of markers, and a model takes at most ", most_sets,
      ". Join some of them."
    )
  }
}

used_markers <- function(genotypes) genotypes$columns[minor_frequencies(genotypes) > 0]

# Of the terms that are genotypes of each record's own individual, if there are several: their
# `rows` in the model's `shares`, by name, and their counts of `markers`. Sets that overlap have no
# counts, since a marker's variance would be in several of them.
marker_sets <- function(effects, shares) {
  is_set <- function(effect) effect$kind == "genotypes" && length(effect$columns) == 1L
  terms <- which(vapply(effects, is_set, NA))
  individuals <- lapply(effects[terms], function(effect) effect$labels[effect$level])
  terms <- terms[vapply(individuals, identical, NA, unlist(individuals[1L]))]
  if (length(terms) < 2L || is.null(shares)) {
    return(NULL)
  }
  sets <- lapply(effects[terms], `[[`, "matrix")
  list(
    rows = stats::setNames(match(terms, shares$term), vapply(effects[terms], `[[`, "", "name")),
    markers = if (!do_overlap(sets)) lengths(lapply(sets, used_markers))
  )
}

# Markers are known by their places in one store, and by any names that tell them apart.
do_overlap <- function(sets) {
  stores <- lapply(sets, `[[`, "store")
  places <- Map(function(set, store) {
    paste(Position(function(other) identical(other, store), stores), set$columns)
  }, sets, stores)
  is_named <- function(set) anyDuplicated(colnames(set)) == 0L && any(colnames(set) != set$columns)
  names <- lapply(Filter(is_named, sets), colnames)
  anyDuplicated(unlist(places)) > 0L || anyDuplicated(unlist(names)) > 0L
}

# Whether the model's first term is one of the sets. Their total is then its genetic part.
sets_lead <- function(sets) 1L %in% sets$rows

# The rows of the shares that h2 has on top.
heritable_rows <- function(sets) if (sets_lead(sets)) unname(sets$rows) else 1L

# For traits analysed together, the names of the correlations of that total.
total_correlation_names <- function(model) {
  if (model$joint && sets_lead(model[["sets"]])) pair_labels("rg", colnames(model$y))
}

# The error of a sum would need the covariances between the sets' errors.
total_breeding_values <- function(x, trait, id) {
  terms <- x$model$shares$term[x$model$sets$rows]
  ids <- chosen_members(x$model$effects[[1L]], x$model, id)$id
  by_set <- lapply(terms, function(index) {
    rows <- chosen_members(x$model$effects[[index]], x$model, ids)$row
    lapply(predictions_of(x, index, trait), function(prediction) prediction$estimate[rows])
  })
  totals <- Reduce(function(sums, more) Map(`+`, sums, more), by_set)
  unknown <- rep(NA_real_, length(ids))
  stack_traits(lapply(totals, function(estimate) {
    list(id = ids, estimate = estimate, pev = unknown, reliability = unknown)
  }))
}

set_rows <- function(model, prefix = "h2") {
  rows <- model[["sets"]]$rows
  stats::setNames(as.list(rows), sprintf("%s_%s", prefix, names(rows)))
}

# The names of the terms with that prefix, for each set and each trait.
set_terms <- function(model, prefix = "h2") {
  unlist(lapply(names(set_rows(model, prefix)), trait_terms, model = model))
}

# A set's share of what all sets explain, over its share of their markers. `share` is from
# share_maker().
enrichment_quantities <- function(model, share) {
  sets <- model[["sets"]]
  enrichment <- function(row, trait) {
    share(row, trait, sum(sets$markers) / sets$markers[[match(row, sets$rows)]], sets$rows)
  }
  if (!is.null(sets$markers) && has_heritability(model)) {
    for_each_share(model, seq_len(joint_traits(model)), enrichment, set_rows(model, "enrichment"))
  }
}
