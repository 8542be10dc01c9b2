# A `lik_profile` is a list of plain data. Tables refer to a trait by `fit`, its number in
# `model$traits` (1 without traits), and their `parameters` column is a matrix of the parameters
# that the profiler moves. Sets of parameters are names joined by commas.
#
# format      the version of this layout
# call, model, quantities, reference, at, control   what was asked
# fits        a row per trait fitted: fit, loglik, converged, evaluations, active, starts,
#             parameters
# failures    a row per trait not fitted: fit, error (a list of kind, message and point)
# terms       fit, term, estimate, se, flat (the parameters that move along a plateau), and what
#             profile_checks() reads
# sets        a row per piece: fit, term, conf.low, low.status, low.active, low.limiting (parameters
#             but for whose bounds the end would lie elsewhere), low.reached (how far the set is
#             known to go, also when unresolved), and the same for high
# curve       fit, term, value, loglik, converged, parameters; it holds the estimate and finite ends
#             unless `at` was given
# optima      the other optima found: fit, loglik, parameters
# seeds       where other branches of the profile begin: fit, term, parameters
# caveats     what a model found out about itself: fit, check, detail
result_format <- 1L

run_profile <- function(model, quantities, reference, at, control, call) {
  tables <- tables_in_chunks(model, quantities, reference, at, control)
  report_failures(tables, model, names(quantities))
  report_doubts(tables, model)
  asked <- list(
    format = result_format, call = call, model = detach_functions(model),
    quantities = lapply(quantities, detach_functions), reference = reference, at = at,
    control = control
  )
  structure(c(asked, tables), class = "lik_profile")
}

# The result must not change with the workspace, nor need it after being saved.
detach_functions <- function(holder) {
  is_function <- vapply(holder, is.function, NA)
  holder[is_function] <- lapply(holder[is_function], snapshot)
  if (!is.null(holder[["of_data"]])) {
    holder <- with_data(
      replace(holder, "of_data", list(detach_functions(holder$of_data))), holder$data
    )
  }
  holder
}

# With one analysis a failure is an error. Among several traits it costs only that trait.
report_failures <- function(tables, model, terms) {
  failures <- tables$failures
  if (nrow(failures) > 0L) {
    first <- explain_error(failures$error[[1L]], model)
    if (nrow(tables$fits) == 0L) {
      raise_rust_error(first)
    }
    traits <- model$traits[failures$fit]
    warn(
      "trait", length(traits), " of ", length(model$traits), " traits could not be analysed: ",
      listing(traits), ". For the first: ", first$message, fields = list(traits = traits)
    )
  }
  undefined <- setdiff(terms, tables$terms$term)
  if (length(undefined) > 0L) {
    abort(
      "quantity", "The quantity ", listing(undefined), " is not a number at or near the maximum. ",
      "Check the names that it uses: the parameters are ", listing(model$parameters, 12L, "`"), "."
    )
  }
}

explain_error <- function(error, model) {
  at <- function(point) listing(paste(model$parameters, "=", signif(point, 6L)), 12L, quote = "")
  if (error$kind == "unbounded") {
    error$point <- stats::setNames(error$point, model$parameters)
    error$message <- paste0(
      "The likelihood is unbounded: it rises without limit toward ", at(error$point), ". ",
      "Check that the function returns the log-likelihood and not its negative, or set bounds ",
      "that keep the parameters from there."
    )
  }
  if (error$kind == "start" && !is.null(model[["start"]])) {
    error$message <- paste0("The log-likelihood is not finite at the start, ", at(model$start), ".")
  }
  error
}

report_doubts <- function(tables, model) {
  sets <- tables$sets
  unresolved <- is.na(sets$conf.low) | is.na(sets$conf.high)
  if (any(unresolved)) {
    open <- sets[unresolved, ]
    labels <- if (is.null(model$traits)) {
      open$term
    } else {
      paste(open$term, "of", model$traits[open$fit])
    }
    warn(
      "unresolved", "The search failed to establish an end for ", listing(unique(labels)),
      ". That end is NA, and the other results stand. See `profile_checks()`."
    )
  }
  if (!all(tables$fits$converged)) {
    warn("convergence", "The fit did not converge, so the maximum and the sets may be wrong.")
  }
}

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
  bands <- vapply(x$quantities, function(quantity) c(quantity$band$name, "")[[1L]], "")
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
