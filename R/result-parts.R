# Picks the parts of a result that a user or a later step asks for.

# The numbers of the traits named in `trait`; all that were fitted if it is NULL.
match_fits <- function(x, trait) {
  if (is.null(trait)) {
    return(x$fits$fit)
  }
  fits <- if (is.numeric(trait)) trait else match(trait, x$model$traits)
  if (!all(fits %in% x$fits$fit)) {
    abort("argument", "The result has no fitted trait ", listing(trait[!fits %in% x$fits$fit]), ".")
  }
  as.integer(fits)
}

# The names of the terms that `term` picks by name or number. A band's name picks its elements.
match_terms <- function(x, term) {
  terms <- names(x$quantities)
  if (is.null(term)) {
    return(terms)
  }
  bands <- band_names(x$quantities)
  picked <- lapply(term, function(one) {
    if (is.numeric(one)) terms[one] else terms[terms == one | bands == one]
  })
  unknown <- vapply(picked, function(found) length(found) == 0L || anyNA(found), NA)
  if (any(unknown)) {
    abort(
      "argument", "The result has no term ", listing(term[unknown]), ". It has ",
      listing(terms, 12L), "."
    )
  }
  unlist(picked)
}

# Replaces a table's `fit` column by `trait`, or drops it if there is only one analysis.
name_traits <- function(table, x) {
  trait <- if (!is.null(x$model$traits)) list(trait = x$model$traits[table$fit])
  list2DF(c(trait, table[names(table) != "fit"]))
}

maximum_of <- function(x, fit = 1L) {
  stats::setNames(x$fits$parameters[match(fit, x$fits$fit), ], x$model$parameters)
}

# For what builds on the sets of a result, and not only on its model.
check_finished <- function(x) {
  if (!all(x$fits$finished)) {
    abort("argument", "This profile was stopped unfinished. Call `update()` on it first.")
  }
  x
}
