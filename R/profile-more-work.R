# Another profile of a stored model, which repeats as little as it can.

more_work <- function(x, call, quantity = NULL, level = NULL, control = NULL, cutoff = NULL,
                      at = NULL, units = NULL) {
  control <- check_control(if (is.null(control)) x$control else control)
  x <- verified(x, if (is.null(quantity)) names(x$quantities) else character())
  earlier <- earlier_work(x, same_terms = is.null(quantity))
  asked <- x[c("model", "quantities", "reference", "at")]
  if (is.null(quantity)) {
    asked$quantities <- label_units(x$quantities, units)
  } else {
    asked[c("model", "quantities", "at")] <- c(quantities_for(x$model, quantity, units), list(NULL))
    asked$reference <- plain_reference(x)
  }
  if (!is.null(at)) asked$at <- at
  if (!is.null(cutoff)) {
    asked$reference <- default_reference(x$model, x$reference$level, cutoff)
  } else if (!is_at_level(x, level)) {
    asked$reference <- at_level(asked$reference, level, x)
  }
  run <- function(control) {
    run_profile(asked$model, asked$quantities, asked$reference, asked$at, control, call, earlier)
  }
  reuses <- is.null(quantity) && has_curves_for(x, asked, control)
  result <- if (reuses) with_curves_of(x, run(replace(control, "points", 1)))
  if (is.null(result)) result <- run(control)
  if (is_calibrated(result$reference)) with_monte_carlo_errors(result) else result
}

# What another profile of the result's model need not repeat: the search that is `known`, and the
# `calls` that a stopped run had `spent`. Ends that were rechecked without a surprise vouch for
# those of the same terms at another level, which are then only scanned.
earlier_work <- function(x, same_terms = TRUE) {
  if (!is.null(x[["resume"]])) {
    return(c(x$resume, list(spent = x$fits$evaluations + x$fits$quantity_evaluations)))
  }
  known <- x[["search"]]
  if (is.null(known)) {
    return(list())
  }
  known$witnesses <- unique(rbind(known$witnesses, x$seeds$parameters))
  vouches <- same_terms && all(x$terms$improved == 0L) && known$tried > 1L
  list(
    known = lapply(known, function(part) c(t(part))), effort = if (vouches) list(rechecks = 0L)
  )
}

# A curve serves again for a cutoff within this range of multiples of its own.
reused_cutoffs <- c(0.25, 2)

has_curves_for <- function(x, asked, control) {
  ratio <- asked$reference[["cutoff"]] / x$reference[["cutoff"]]
  all(
    !is.null(x[["search"]]), x$fits$finished, is.null(asked$at), is.null(x$at),
    control$points == x$control$points, control$points > 1, !is_calibrated(x$reference),
    findInterval(ratio, reused_cutoffs) == 1L
  )
}

# A result whose curves have only their ends and top, filled in from those of `x`. NULL if the two
# differ in their maximum or their pieces.
with_curves_of <- function(x, result) {
  result$control$points <- x$control$points
  if (!result$fits$finished) {
    return(result)
  }
  shape <- c("term", "low.status", "high.status")
  same_top <- abs(result$fits$loglik - x$fits$loglik) < loglik_tolerance / 10
  if (!same_top || !identical(result$sets[shape], x$sets[shape])) {
    return(NULL)
  }
  limit <- function(extreme) tapply(result$curve$value, result$curve$term, extreme)[x$curve$term]
  top <- x$terms$estimate[match(x$curve$term, x$terms$term)]
  inner <- x$curve$value > limit(min) & x$curve$value < limit(max) & x$curve$value != top
  curve <- rbind(result$curve, x$curve[which(inner), ])
  result$curve <- `rownames<-`(curve[order(match(curve$term, x$terms$term), curve$value), ], NULL)
  for (check in c("top_gap", "jump_at", "break_at")) {
    found <- result$terms[[check]]
    result$terms[[check]] <- ifelse(is.na(found), x$terms[[check]], found)
  }
  result
}
