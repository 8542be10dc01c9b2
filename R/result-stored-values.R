# A result keeps copies of the user's functions, and a few values that the functions gave. New fits
# are made only with functions that still give those values.

# The largest change in a log-likelihood that counts as none. Inner fits and ODE solvers repeat
# their values no better, and an end moves by less than this share of the set's width.
loglik_tolerance <- 1e-4

# The same for a quantity or a gradient, as a share of its largest stored value.
relative_tolerance <- 1e-6

# How many points are stored besides the maximum.
stored_points <- 3L

# Replaces the user's functions by copies. Each holder of a `user` list keeps as `originals` those
# that differ from their copy.
with_copies <- function(x) {
  done <- utils::hashtab("address")
  x$model <- copy_user_part(x$model, done)
  x$quantities <- lapply(x$quantities, copy_user_part, done)
  x$reference$recipe <- copy_user_part(x$reference[["recipe"]], done)
  x
}

copy_user_part <- function(holder, done = utils::hashtab("address")) {
  user <- holder[["user"]]
  if (is.null(user) || !is.null(holder[["originals"]])) {
    return(holder)
  }
  # What cannot be copied, such as lists nested too deeply for R, must not cost a finished fit.
  holder$user <- tryCatch(suppressWarnings(snapshot(user, done)), error = function(condition) user)
  holder$originals <- user[!as.logical(Map(identical, user, holder$user))]
  holder
}

with_originals <- function(holder) {
  originals <- holder[["originals"]]
  if (length(originals) > 0L) {
    holder$user[names(originals)] <- originals
    holder$originals <- NULL
  }
  holder
}

# `points` has a row of parameters for each `loglik`. `gradient` has the user's gradient at each,
# and `quantities` has the values of each term that the user wrote. NA is a value not known.
with_stored_values <- function(x) {
  stored <- fitted_points(x)
  # The curves have an interpolant of the rule's values.
  if (chooses_rule(x$model)) stored$loglik <- heights_at(x$model, stored$points)
  if (inherits(x$model, "function_model") && nrow(stored$points) < 2L) {
    # At one point, a function that ignores its parameters would pass.
    beside <- point_beside(c(x$model$start), x$model, 0.05)
    stored$points <- rbind(stored$points, beside, deparse.level = 0L)
    stored$loglik <- c(stored$loglik, or_unknown(likelihood_of(x$model)$loglik(beside)))
    x$fits$evaluations <- x$fits$evaluations + 1L
  }
  stored$gradient <- or_unknown(user_gradient_at(x$model, stored$points))
  stored$quantities <- user_quantities_at(x$quantities, x$model, stored$points, or_unknown)
  x$stored <- stored
  x
}

# The first maximum, and points spread over its curves. Those far above any cutoff come last, since
# their parameters may be too large for the function to repeat its value.
fitted_points <- function(x) {
  curve <- x$curve
  top <- x$fits$loglik[[1L]]
  usable <- function(table) is.finite(table$loglik + rowSums(table$parameters))
  rows <- which(curve$fit == x$fits$fit[[1L]] & curve$converged & usable(curve))
  drop <- top - curve$loglik[rows]
  rows <- if (any(drop > 0.25 & drop < 10)) rows[drop > 0.25 & drop < 10] else rows[drop > 0.01]
  rows <- rows[unique(round(seq(1, length(rows), length.out = min(length(rows), stored_points))))]
  first <- which(usable(x$fits)[[1L]])
  points <- rbind(x$fits$parameters[first, , drop = FALSE], curve$parameters[rows, , drop = FALSE])
  list(points = points, loglik = c(top[first], curve$loglik[rows]))
}

# `point` with each parameter moved by `share` of itself, toward its farther bound.
point_beside <- function(point, model, share) {
  inward <- ifelse(model$upper - point >= point - model$lower, 1, -1)
  point + inward * pmin(share * ifelse(point == 0, 1, abs(point)), (model$upper - model$lower) / 4)
}

at_each <- function(points, fn) {
  lapply(seq_len(nrow(points)), function(row) fn(drop_row(points[row, , drop = FALSE])))
}

user_gradient_at <- function(model, points) {
  if (!is.null(model[["user"]][["gradient"]])) {
    as.double(unlist(at_each(points, likelihood_of(model)$gradient)))
  }
}

user_quantities_at <- function(quantities, model, points, guard = identity) {
  user_quantities <- Filter(function(quantity) !is.null(quantity[["user"]]), quantities)
  quantities_at(user_quantities, model, points, guard)
}

# The values of each quantity at the points. The elements of a band share calls.
quantities_at <- function(quantities, model, points, guard = identity, fit = 1L) {
  whole <- NULL
  values_of <- function(quantity, is_next) {
    if (!is_next) {
      fn <- whole_function(quantity, model, fit)
      whole <<- at_each(points, function(point) guard(as.double(fn(point))))
    }
    vapply(whole, `[`, 0, c(quantity$band$index, 1L)[[1L]])
  }
  Map(values_of, quantities, continues_band(quantities))
}

# The result with functions that give its stored values, ready for new fits of `terms`.
verified <- function(x, terms = names(x$quantities)) {
  stored <- x$stored
  x$model <- verified_model(x$model, stored)
  x$quantities[terms] <- copy_or_original(
    x$quantities[terms], function(quantities) lapply(quantities, with_originals),
    function(quantities) {
      now <- user_quantities_at(quantities, x$model, stored$points)
      check <- function(term, now, stored) {
        check_values_kept(now, stored, paste("The quantity", listing(term)))
      }
      Map(check, names(now), now, stored$quantities[names(now)])
    }
  )
  x
}

verified_model <- function(model, stored) {
  if (!inherits(model, "function_model")) {
    return(model)
  }
  copy_or_original(model, with_originals, function(model) {
    known <- is.finite(stored$loglik)
    now <- unlist(at_each(stored$points[known, , drop = FALSE], likelihood_of(model)$loglik))
    check_loglik_kept(now, stored$loglik[known], "The log-likelihood")
    if (any(is.finite(stored$gradient))) {
      check_values_kept(user_gradient_at(model, stored$points), stored$gradient, "The gradient")
    }
  })
}

# The copy if `check` accepts it, or else the original, which works in an unchanged workspace.
copy_or_original <- function(copy, original_of, check) {
  problem_with <- function(candidate) {
    tryCatch(error = identity, {
      suppressWarnings(check(candidate))
      NULL
    })
  }
  problem <- problem_with(copy)
  if (is.null(problem)) {
    return(copy)
  }
  original <- original_of(copy)
  if (is.null(problem_with(original))) {
    return(original)
  }
  if (inherits(problem, "proflik_error_stale_fit")) stop(problem)
  abort(
    "stale_fit", "The result's functions no longer run: ", conditionMessage(problem),
    "\nRestore what they need, or profile again.", fields = list(parent = problem)
  )
}

check_loglik_kept <- function(now, stored, what) {
  rounding <- 1e4 * .Machine$double.eps * abs(stored)
  check_values_kept(now, stored, what, loglik_tolerance + rounding)
}

check_values_kept <- function(now, stored, what, allowed = NULL) {
  known <- is.finite(stored)
  if (is.null(allowed)) allowed <- relative_tolerance * max(abs(stored[known]), 0)
  now <- as.double(now)[seq_along(stored)]
  changed <- which(known & !(abs(now - stored) <= allowed) %in% TRUE)
  if (length(changed) > 0L) {
    first <- changed[[1L]]
    refuse_changed(paste0(
      what, " now gives ", signif(now[[first]], 10L), " where it gave ",
      signif(stored[[first]], 10L)
    ))
  }
}

refuse_changed <- function(change) {
  abort(
    "stale_fit", change, ". It depends on something that has changed and that a result cannot ",
    "hold, such as a file, an option, compiled code, random numbers or a variable whose name is ",
    "computed. Restore that, or profile again."
  )
}
