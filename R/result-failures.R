# The errors and warnings that a profile's tables call for.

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
    error$message <- paste0(sub("[.]$", ", ", error$message), at(model$start), ".")
  }
  error
}

report_doubts <- function(tables, model) {
  if (!all(tables$fits$finished)) {
    lost <- if (anyNA(tables$sets[c("conf.low", "conf.high")])) {
      ", so unfinished ends are NA."
    } else {
      " after all ends were found, so only curves and checks are unfinished."
    }
    return(warn("budget", "The budget ran out", lost, " `update()` finishes them."))
  }
  warn_unresolved(tables$sets, model$traits, " See `profile_checks()`.")
  if (!all(tables$fits$converged)) {
    warn("convergence", "The fit did not converge, so the maximum and the sets may be wrong.")
  }
}

# An end that could not be found is NA in a table, which is easily missed.
warn_unresolved <- function(sets, traits = NULL, hint = NULL) {
  open <- which(is.na(sets$conf.low) | is.na(sets$conf.high))
  if (length(open) > 0L) {
    labels <- sets$term[open]
    if (!is.null(traits)) labels <- paste(labels, "of", traits[sets$fit[open]])
    warn(
      "unresolved", "The search failed to establish an end for ", listing(unique(labels)),
      ". That end is NA, and the other results stand.", hint
    )
  }
}
