# The sentences under the printed table: what a reader must know before reporting the sets. Each kind
# takes a few lines at most, however many traits and terms there are.

remarks_on <- function(x, sets, digits) {
  checks <- profile_checks(x)
  failed <- checks[checks$ok %in% FALSE, ]
  c(
    boundary_remark(x, digits), flat_remark(x, sets), end_remarks(x, sets, digits),
    cutoff_remark(x, failed[failed$check == "cutoff", ]), x$reference[["notes"]],
    check_remarks(failed[failed$check != "cutoff", ]), failure_remark(x),
    if (isFALSE(x$model[["residual_covariance"]])) "No record has both traits, so the residual covariance is left out."
  )
}

plain_listing <- function(values, most = 4L) listing(unique(values), most, quote = "")

# Names the terms of a table's rows, or counts its traits.
whose <- function(table) {
  terms <- plain_listing(table$term)
  traits <- unique(table[["trait"]])
  if (length(traits) == 0L) {
    return(terms)
  }
  paste(terms, "of", if (length(traits) > 3L) paste(format_count(length(traits)), "traits") else plain_listing(traits))
}

boundary_remark <- function(x, digits) {
  bounded <- x$fits[nzchar(x$fits$active), ]
  if (nrow(bounded) == 0L) {
    return("The maximum is not on a boundary."[any(is.finite(c(x$model$lower, x$model$upper)))])
  }
  active <- named_in(bounded$active, x$model$parameters)
  if (!is.null(x$model$traits)) {
    return(paste0(
      "For ", format_count(nrow(bounded)), " of ", format_count(nrow(x$fits)),
      " traits the maximum is on a boundary (", plain_listing(active), ")."
    ))
  }
  values <- vapply(maximum_of(x)[active], format, "", digits = digits)
  paste0("The maximum is on a boundary: ", plain_listing(paste(active, "=", values)), ".")
}

flat_remark <- function(x, sets) {
  if (!any(sets$flat)) {
    return(NULL)
  }
  moving <- named_in(x$terms$flat, x$model$parameters)
  paste0(
    "The profile of ", whose(sets[sets$flat, ]), " is flat at the top, so the estimate is one of many. ",
    if (length(moving) > 1L) "Confounded: " else "Not determined: ",
    plain_listing(moving, 8L), "."
  )
}

# Ends that another parameter's bound sets, and ends that were not found.
end_remarks <- function(x, sets, digits, most = 3L) {
  # The bounds of a pedigree model belong to the model; others were chosen by the user.
  natural <- inherits(x$model, "mixed_model")
  cause <- if (natural) " is reached on the bound of " else " is there only because of the bound on "
  sentences <- lapply(c("low", "high"), function(side) {
    column <- function(name) sets[[paste0(side, ".", name)]]
    subject <- function(rows) paste("The", if (side == "low") "lower" else "upper", "end of", whose(sets[rows, ]))
    limiting <- ifelse(column("limiting") == sets$term, "", column("limiting"))
    # That a share of the variance lies between 0 and 1 needs no remark.
    limiting[column("status") == "bound" & natural] <- ""
    limited <- vapply(utils::head(setdiff(limiting, ""), most), function(names) {
      others <- setdiff(named_in(names, x$model$parameters), if (sum(limiting == names) == 1L) sets$term[limiting == names])
      paste0(subject(limiting == names), cause, plain_listing(others), ".")
    }, "")
    open <- which(column("status") == "unresolved")
    reached <- if (length(open) == 1L) paste0("; the set reaches at least ", format(column("reached")[open], digits = digits))
    c(limited, if (length(open) > 0L) paste0(subject(open), " could not be found", reached, "."))
  })
  unname(unlist(sentences))
}

cutoff_remark <- function(x, failed) {
  if (nrow(failed) == 0L) {
    return(NULL)
  }
  reasons <- unlist(strsplit(sub("^.*: (.*)[.]$", "\\1", unique(failed$detail)), ", ", fixed = TRUE))
  paste0(
    "The ", switch(x$reference$kind, chisq = "chi-square ", F = "F-based "), "set is approximate",
    if (nrow(failed) < nrow(x$terms)) paste(" for", whose(failed)), ": ", paste(unique(reasons), collapse = "; "),
    ". profile_calibrate() simulates the cutoff."
  )
}

check_remarks <- function(failed) {
  if (nrow(failed) == 0L) {
    return(NULL)
  }
  sentences <- vapply(split(failed, factor(failed$check, unique(failed$check))), function(rows) {
    paste0(
      "Check \"", rows$check[[1L]], "\" failed for ", whose(rows), ". ",
      if (length(unique(rows$detail)) > 1L) "For the first: ", rows$detail[[1L]]
    )
  }, "")
  sentences[[length(sentences)]] <- paste(sentences[[length(sentences)]], "See ?profile_checks.")
  unname(sentences)
}

failure_remark <- function(x) {
  if (nrow(x$failures) > 0L) {
    paste0(
      "Not analysed: ", plain_listing(x$model$traits[x$failures$fit]), ". ",
      if (nrow(x$failures) > 1L) "For the first: ", explain_error(x$failures$error[[1L]], x$model)$message
    )
  }
}
