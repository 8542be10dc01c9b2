# The profile of a population under a fine quadrature rule.
#
# A fine rule has thousands of nodes, and differs from a coarse one by a small and smooth function.
# So the profiler gets a `working` model: the coarse rule plus an interpolant of that difference.
# Its `anchors` are the fine rule's values and gradients at the maximum and ends of earlier passes.

# The difference is small only if it moves the ends by less than this share of their distance from
# the estimate, times the root of the number of subjects. Otherwise the coarse rule gets more nodes.
small_difference <- 0.05

# After a pilot whose ends were off by more than this share, the next ends would lie too far from
# the anchors, so another pilot follows. So it does if a pass beats the pilot's maximum by this
# much.
far_from_anchors <- 0.2
other_maximum <- 0.5

# So many passes may try to mend one coarse rule, and so many are made in all.
most_passes <- c(each = 4L, all = 14L)

# The interpolant's dense equations have at most so many unknowns.
most_anchor_values <- 1500L

# The `working` model with anchors of the `model`'s rule at the maximum, and at the ends whose
# `errors` matter.
with_anchors <- function(working, model, ends, heights, errors) {
  shares <- errors / ends$deviance
  worst <- order(-shares)[seq_len(sum(shares > tolerated_by_anchors / 4, na.rm = TRUE))]
  room <- max(most_anchor_values %/% (1L + ncol(ends$points)), 1L)
  gradient <- in_rust(model)$gradient
  added <- lapply(utils::head(c(1L, 1L + worst), room), function(row) {
    point <- ends$points[row, ]
    list(point = point, value = heights[[row]], gradient = gradient(point))
  })
  replace(working, "anchors", list(utils::head(c(added, working[["anchors"]]), room)))
}

# The ends of the quantities and of every parameter, from one start. The latter span the region, so
# a rule that serves them also serves the estimates and any further work on the result.
pilot_tables <- function(working, asked, control, earlier) {
  parameters <- quantities_for(working, estimated_in(working), NULL)$quantities
  reference <- if (is_calibrated(asked$reference)) plain_reference(asked) else asked$reference
  control[c("starts", "points", "trace")] <- list(1L, 1L, FALSE)
  quantities <- with_defaults(asked$quantities, parameters)
  suppressWarnings(profile_tables(working, quantities, reference, NULL, control, earlier = earlier))
}

# As earlier_work(). One parameter's path may lead to another branch of a quantity's profile.
seen_by <- function(tables, working) {
  if (!isTRUE(tables$fits$finished)) {
    return(list())
  }
  tables$seeds <- list(parameters = rbind(tables$seeds$parameters, tables$curve$parameters))
  tables$search$loglik <- heights_at(working, tables$search$optima)
  earlier_work(tables, same_terms = FALSE)
}

# The coarse rule with more nodes, and no anchors.
finer_working <- function(working) {
  rules <- rules_of(working)
  nodes <- rules[[min(match(working$nodes, rules) + 1L, length(rules) - 1L)]]
  replace(working, c("nodes", "anchors", "passes"), list(nodes, NULL, 0L))
}

# The `tables` of what was `asked`, and the `nodes` of the rule whose likelihood they have. `run`
# makes a whole pass. An earlier run that was stopped had `spent` so many calls, and they are
# made again.
profile_by_rule <- function(asked, run, control, spent = 0) {
  model <- asked$model
  working <- replace(model, c("nodes", "passes"), list(first_rule(model), 0L))
  budget <- new_budget(control, spent)
  needs_pilot <- TRUE
  pilot_ends <- NULL
  pilot <- higher <- NULL
  for (pass in seq_len(most_passes[["all"]])) {
    is_last <- pass == most_passes[["all"]]
    is_pilot <- needs_pilot && !is_last
    tables <- unless_too_coarse(working, is_last, budget$spending(function(control) {
      if (is_pilot) {
        pilot_tables(working, asked, control, seen_by(higher, working))
      } else {
        run(working, control, seen_by(pilot, working), afresh)
      }
    }))
    if (is.null(tables)) {
      working <- finer_working(working)
      needs_pilot <- TRUE
      next
    }
    ends <- if (is_pilot || is.null(asked$at)) ends_of_curves(model, tables, asked$reference, NULL)
    if (is_pilot) {
      pilot_ends <- ends
      pilot <- tables
    } else if (is.null(ends) && isTRUE(tables$fits$finished) && !is.null(pilot_ends)) {
      ends <- pilot_ends
      ends$points[1L, ] <- tables$fits$parameters
    }
    if (is.null(ends)) {
      if (!is_pilot) break
      needs_pilot <- FALSE
      next
    }
    model$nodes <- max(model$nodes, working$nodes)
    rule <- serving_rule(model, ends, is_pilot, !is.null(working[["anchors"]]))
    if (rule$nodes != model$nodes) working$anchors <- NULL
    model$nodes <- rule$nodes
    heights <- heights_at(working, rbind(ends$points, pilot_ends$points[1L, ]))
    has_moved <- !is.null(pilot_ends) &&
      isTRUE(heights[[1L]] - heights[[length(heights)]] > other_maximum)
    heights <- heights[seq_len(nrow(ends$points))]
    errors <- fall_errors(heights, rule$heights)
    gap <- worst_share(ends, errors)
    if (is_last || !is_pilot && !has_moved && gap <= tolerated_by_anchors) {
      errors <- fall_errors(heights, rule$check) + mode_errors(model, ends$points)
      tables$approximation <- end_shifts(ends, errors)
      tables$caveats <- rbind(tables$caveats, height_caveat(rule))
      tables <- raised_by(tables, rule$heights[[1L]] - heights[[1L]])
      break
    }
    if (has_moved) higher <- tables
    working$passes <- working$passes + 1L
    is_large <- gap > small_difference * sqrt(effect_layout(model)$subjects)
    # The curves of chosen values lack the ends, so the pilot's must stand for them.
    needs_pilot <- has_moved ||
      gap > if (is.null(asked$at)) far_from_anchors else tolerated_by_anchors
    if (is_large || working$passes >= most_passes[["each"]] && gap > tolerated_by_anchors) {
      working <- finer_working(working)
      needs_pilot <- TRUE
      if (is_large) model$nodes <- asked$model$nodes
    } else if (working$nodes < model$nodes) {
      working <- with_anchors(working, model, ends, rule$heights, errors)
    }
  }
  list(tables = tables, nodes = max(model$nodes, working$nodes))
}

# With fewer nodes than this, a rule may have a pole that the likelihood lacks.
least_trusted_nodes <- 5L

# The value of `code`, or NULL if it finds no maximum and the `working` model may be to blame.
unless_too_coarse <- function(working, is_last, code) {
  if (is_last || working$nodes >= least_trusted_nodes && is.null(working[["anchors"]])) {
    return(code)
  }
  tryCatch(code, proflik_error_unbounded = no_value)
}

# The calls of one pass are of no use to the pilot that a resumed run begins with.
afresh <- function(tables) {
  if (!is.null(tables[["resume"]])) tables$resume <- list(calls = NULL)
  tables
}

# `spending(work)` gives `work` the control with what is left of its budget, and makes the tables
# that it returns count all calls so far.
new_budget <- function(control, extra_calls) {
  deadline <- deadline_of(control)
  spent <- c(evaluations = 0L, quantity_evaluations = 0L)
  list(spending = function(work) {
    control$max_seconds <- max(deadline - as.double(Sys.time()), 0)
    control$max_calls <- max(control$max_calls + extra_calls - sum(spent), 1)
    tables <- work(control)
    if (nrow(tables$fits) > 0L) {
      spent <<- spent + unlist(tables$fits[names(spent)])
      tables$fits[names(spent)] <- as.list(spent)
    }
    tables
  })
}

raised_by <- function(tables, height) {
  for (name in c("fits", "curve", "optima", "search")) {
    tables[[name]]$loglik <- tables[[name]]$loglik + height
  }
  tables
}
