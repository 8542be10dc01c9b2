# The profile of a population under a fine quadrature rule.
#
# A fine rule has thousands of nodes, and differs from a coarse one by a small and smooth function.
# So the profiler gets a `working` model: the coarse rule plus an interpolant of that difference.
# Its `anchors` are the fine rule's values and gradients at the maximum and ends of earlier passes.

# The difference is small only if it moves the ends by less than this share of their distance from
# the estimate, times the root of the number of subjects. Otherwise the coarse rule gets more nodes.
small_difference <- 0.08

# After a pilot whose ends were off by more than this share, the next ends would lie too far from
# the anchors, so another pilot follows. So it does if a pass beats the pilot's maximum by this
# much.
far_from_anchors <- 0.2
other_maximum <- 0.5

# So many passes may try to mend one coarse rule, and so many are made in all.
most_passes <- c(each = 4L, all = 14L)

# A pilot takes about a fifth of these calls for each term and each parameter. Beyond them it is
# lost on one end, which may be of no interest, and gives those that it has.
pilot_calls <- 150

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
  enough <- pilot_calls * length(quantities) * length(working$start)
  control$max_calls <- min(control$max_calls, enough)
  tables <- suppressWarnings(
    profile_tables(working, quantities, reference, NULL, control, earlier = earlier)
  )
  made <- tables$fits$evaluations + tables$fits$quantity_evaluations
  if (isTRUE(made + reserved_calls >= enough && tables$fits$converged)) tables$fits$finished <- TRUE
  tables
}

# As earlier_work(), from the tables of the latest pilot and the latest whole pass, the newer first.
# What one pass has found, such as a piece or a branch on another parameter's path, no later one may
# lose. The search itself is made again.
seen_in <- function(passes, working) {
  passes <- Filter(function(tables) isTRUE(tables$fits$finished), passes)
  if (length(passes) == 0L) {
    return(list())
  }
  points <- lapply(passes, function(tables) {
    rbind(tables$search$optima, tables$seeds$parameters, tables$curve$parameters)
  })
  search <- replace(passes[[1L]]$search, "tried", 1L)
  search$loglik <- heights_at(working, search$optima)
  seeds <- list(parameters = do.call(rbind, points))
  earlier_work(list(search = search, seeds = seeds), same_terms = FALSE)
}

# The `tables` of what was `asked`, and the `nodes` of the rule whose likelihood they have. `run`
# makes a whole pass. An earlier run that was stopped had `spent` so many calls, and they are
# made again.
#
# The `state` has the `model` with the fine rule, the `working` one and its `passes` so far, the
# `latest` tables of each kind, the `pilot_ends`, and whether the next pass `is_pilot`.
profile_by_rule <- function(asked, run, control, spent = 0) {
  state <- list(
    model = asked$model, working = with_rule(asked$model, first_rule(asked$model)), passes = 0L,
    latest = list(), is_pilot = TRUE
  )
  budget <- new_budget(control, spent)
  for (pass in seq_len(most_passes[["all"]])) {
    is_last <- pass == most_passes[["all"]]
    if (is_last) state$is_pilot <- FALSE
    tables <- unless_too_coarse(state$working, is_last, budget$spending(function(control) {
      pass_tables(state, asked, run, control)
    }))
    state <- if (is.null(tables)) {
      with_finer_working(state)
    } else {
      after_pass(state, tables, asked, is_last)
    }
    if (!is.null(state[["tables"]])) break
  }
  list(tables = state$tables, nodes = max(state$model$nodes, state$working$nodes))
}

pass_tables <- function(state, asked, run, control) {
  if (!state$is_pilot) {
    return(run(state$working, control, seen_in(state$latest, state$working), afresh))
  }
  whole <- state$latest[names(state$latest) == "whole"]
  pilot_tables(state$working, asked, control, seen_in(whole, state$working))
}

# The coarse rule gets more nodes, and begins again with a pilot.
with_finer_working <- function(state) {
  rules <- rules_of(state$model)
  nodes <- rules[[min(match(state$working$nodes, rules) + 1L, length(rules) - 1L)]]
  state$working <- with_rule(state$model, nodes)
  replace(state, c("passes", "is_pilot"), list(0L, TRUE))
}

# The ends by which a pass is judged. Where its curves lack them, the pilot's stand in.
ends_of_pass <- function(state, tables, asked) {
  ends <- if (state$is_pilot || is.null(asked$at)) {
    ends_of_curves(state$model, tables, asked$reference, NULL)
  }
  if (is.null(ends) && !state$is_pilot && isTRUE(tables$fits$finished)) {
    ends <- state[["pilot_ends"]]
    if (!is.null(ends)) ends$points[1L, ] <- tables$fits$parameters
  }
  ends
}

# The state after a pass. It has `tables` once no further pass is needed.
after_pass <- function(state, tables, asked, is_last) {
  kind <- if (state$is_pilot) "pilot" else "whole"
  state$latest <- c(stats::setNames(list(tables), kind), state$latest[names(state$latest) != kind])
  ends <- ends_of_pass(state, tables, asked)
  if (state$is_pilot) state$pilot_ends <- ends
  if (is.null(ends)) {
    return(replace(state, c("tables", "is_pilot"), list(if (!state$is_pilot) tables, FALSE)))
  }
  found <- against_fine_rule(state, ends)
  if (found$nodes != state$model$nodes) state$working$anchors <- NULL
  state$model$nodes <- found$nodes
  is_settled <- !any(state$is_pilot, found$has_moved, found$gap > tolerated_by_anchors)
  if (!is_settled && !is_last) {
    return(with_correction(state, ends, found, asked))
  }
  errors <- fall_errors(found$working, found$check) + mode_errors(state$model, ends$points)
  tables$approximation <- end_shifts(ends, errors)
  tables$caveats <- rbind(tables$caveats, height_caveat(found))
  replace(state, "tables", list(raised_by(tables, found$heights[[1L]] - found$working[[1L]])))
}

# What serving_rule() gives, with the `working` model's heights, their `errors` and the worst share
# as the `gap`, and whether the maximum `has_moved` from the pilot's.
against_fine_rule <- function(state, ends) {
  working <- state$working
  model <- with_rule(state$model, max(state$model$nodes, working$nodes))
  rule <- serving_rule(model, ends, state$is_pilot, !is.null(working[["anchors"]]))
  heights <- heights_at(working, rbind(ends$points, state[["pilot_ends"]]$points[1L, ]))
  own <- seq_len(nrow(ends$points))
  errors <- fall_errors(heights[own], rule$heights)
  c(rule, list(
    working = heights[own], errors = errors, gap = worst_share(ends, errors),
    has_moved = isTRUE(heights[[1L]] - heights[-own] > other_maximum)
  ))
}

# The state with anchors for what was `found` at the `ends`, or else with a finer coarse rule.
with_correction <- function(state, ends, found, asked) {
  state$passes <- state$passes + 1L
  if (found$gap > small_difference * sqrt(effect_layout(state$model)$subjects)) {
    # The fine rule was chosen for ends that lie far from the true ones.
    return(with_finer_working(replace(state, "model", list(asked$model))))
  }
  if (state$passes >= most_passes[["each"]] && found$gap > tolerated_by_anchors) {
    return(with_finer_working(state))
  }
  if (state$working$nodes < state$model$nodes) {
    state$working <- with_anchors(state$working, state$model, ends, found$heights, found$errors)
  }
  limit <- if (is.null(asked$at)) far_from_anchors else tolerated_by_anchors
  replace(state, "is_pilot", found$has_moved || found$gap > limit)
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
