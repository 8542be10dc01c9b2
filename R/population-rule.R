# The choice of a population's quadrature rule, and the profile under it.
#
# A fine rule has thousands of nodes, and differs from a coarse one by a small and smooth function.
# So the profiler gets the coarse rule plus an interpolant of that difference. Its `anchors` are the
# fine rule's values and gradients at the maximum and the ends of an earlier pass.

# The rule may move an end by this share of its distance from the estimate, and the interpolant may
# use up the second share.
tolerated_by_rule <- 0.01
tolerated_by_anchors <- 0.002

# After a pass whose ends were off by more than this share, the next ones will lie too far from the
# anchors, so the next pass is a cheap one again.
far_from_anchors <- 0.25

# From the first of these passes on, the coarse rule is made finer. The second is the last.
most_passes <- c(coarse = 4L, all = 7L)

# The interpolant's dense equations have at most so many unknowns.
most_anchor_values <- 1500L

# Nodes along each effect, of which one is Laplace's approximation, and the most in all. Where that
# leaves no two rules to check one by, samples of the last sizes stand in.
rule_nodes <- c(1L, 3L, 5L, 7L, 11L, 15L, 21L, 31L, 45L, 65L)
most_nodes <- 20000
sampled_nodes <- c(1024L, 4096L)

# Along a single effect, so many nodes cost little more than the search for the modes does.
nodes_of_one_effect <- 21L

chooses_rule <- function(model) inherits(model, c("population_model", "nonlinear_mixed_model"))

rules_of <- function(model) {
  products <- rule_nodes[rule_nodes^effect_layout(model)$count <= most_nodes]
  if (length(products) > 2L) products else c(1L, sampled_nodes)
}

first_rule <- function(model) if (effect_layout(model)$count == 1L) nodes_of_one_effect else 1L

with_rule <- function(model, nodes) replace(model, "nodes", nodes)

heights_at <- function(model, points) in_rust(model)$loglik(t(points))

# How two log-likelihoods differ in their fall from the first point to each other one.
fall_errors <- function(heights, others) abs((heights - others)[-1L] - (heights - others)[[1L]])

worst_share <- function(ends, errors) max(errors / ends$deviance, 0, na.rm = TRUE)

# The coarsest rule from the model's own that a finer one confirms at the `ends`, or else the last
# that can be checked. It gives its `nodes`, its `heights`, and those of the rule that is the
# `check`. Two neighbouring rules may agree by chance, so only a pilot trusts the next, and less.
serving_rule <- function(model, ends, is_pilot) {
  rules <- rules_of(model)
  known <- list()
  heights <- function(index) {
    if (length(known) < index || is.null(known[[index]])) {
      known[[index]] <<- heights_at(with_rule(model, rules[[index]]), ends$points)
    }
    known[[index]]
  }
  allowed <- (tolerated_by_rule - tolerated_by_anchors) / (1 + is_pilot)
  last <- length(rules) - 1L
  for (index in seq(min(findInterval(model$nodes, rules), last), last)) {
    check <- heights(min(index + 2L - is_pilot, length(rules)))
    if (worst_share(ends, fall_errors(heights(index), check)) <= allowed) break
  }
  list(nodes = rules[[index]], heights = heights(index), check = check)
}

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

# A subject far from the others shows only once the effects are given so many times their spread.
wider_spreads <- c(2, 4, 8)

# As fall_errors(), for the modes of a subject's effects that no rule is centred on. They are
# infinite if, with those modes, a wider spread beats the maximum.
mode_errors <- function(model, points) {
  powers <- 0 * model$start
  for (block in effect_layout(model)$blocks) {
    powers[block$positions[seq_along(block$columns)]] <- 1 + (length(block$columns) == 1L)
  }
  wider <- t(pmin(points[1L, ] * t(outer(wider_spreads, powers, `^`)), model$upper))
  missed <- unlist(of_subjects(rs_missed_modes, model, rbind(points, wider)))
  own <- seq_len(nrow(points))
  heights <- heights_at(model, rbind(points[1L, ], wider)) + c(missed[[1L]], missed[-own])
  is_beaten <- any(heights[-1L] > heights[[1L]] + tolerated_by_rule, na.rm = TRUE)
  fall_errors(missed[own], 0) + if (is_beaten) Inf else 0
}

# The `tables` of a profile, and the `nodes` of the rule whose likelihood they have. `run` makes one
# pass. Pilots seek only the ends, from one start.
profile_by_rule <- function(model, run, control, earlier) {
  working <- with_rule(model, first_rule(model))
  is_pilot <- working$nodes == 1L
  deadline <- proc.time()[["elapsed"]] + control$max_seconds
  spent <- c(evaluations = 0, quantity_evaluations = 0)
  for (pass in seq_len(most_passes[["all"]])) {
    left <- replace(control, c("max_seconds", "max_calls"), list(
      max(deadline - proc.time()[["elapsed"]], 0), max(control$max_calls - sum(spent), 1)
    ))
    if (is_pilot) left[c("starts", "points", "trace")] <- list(1L, 1L, FALSE)
    found <- if (!is_pilot && identical(working, model)) {
      run(working, left, earlier)
    } else {
      # Calls of one pass are of no use to the pilot that a resumed run begins with.
      run(working, left, list(), function(tables) tables[names(tables) != "resume"])
    }
    spent <- spent + unlist(found$tables$fits[names(spent)])
    found$tables$fits[names(spent)] <- as.list(spent)
    ends <- found$ends
    if (is.null(ends)) {
      if (!is_pilot || !found$tables$fits$finished) break
      is_pilot <- FALSE
      next
    }
    rule <- serving_rule(model, ends, is_pilot)
    heights <- heights_at(working, ends$points)
    errors <- fall_errors(heights, rule$heights)
    gap <- worst_share(ends, errors)
    if (rule$nodes != model$nodes) working$anchors <- NULL
    model$nodes <- rule$nodes
    if (!is_pilot && gap <= tolerated_by_anchors || pass == most_passes[["all"]]) {
      errors <- fall_errors(heights, rule$check) + mode_errors(model, ends$points)
      found$tables$approximation <- end_shifts(ends, errors)
      found$tables <- raised_by(found$tables, rule$heights[[1L]] - heights[[1L]])
      break
    }
    if (pass >= most_passes[["coarse"]]) {
      working$nodes <- min(setdiff(rules_of(model), seq_len(working$nodes)), model$nodes)
    }
    working <- if (working$nodes == model$nodes) {
      model
    } else {
      with_anchors(working, model, ends, rule$heights, errors)
    }
    is_pilot <- is_pilot && gap > far_from_anchors && pass + 1L < most_passes[["coarse"]]
  }
  list(tables = found$tables, nodes = model$nodes)
}

raised_by <- function(tables, height) {
  for (name in c("fits", "curve", "optima", "search")) {
    tables[[name]]$loglik <- tables[[name]]$loglik + height
  }
  tables
}
