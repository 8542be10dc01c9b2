# The choice of a population's quadrature rule, and the check of it.

# The rule may move an end by this share of its distance from the estimate, and the interpolant of
# R/population-profile.R may use up the second share.
tolerated_by_rule <- 0.01
tolerated_by_anchors <- 0.002

# It may be off by this much in the maximum itself, which anova() and AIC() compare.
tolerated_height <- 0.05

# Nodes along each effect, of which one is Laplace's approximation, and the most in all. Where that
# leaves no two rules to check one by, samples of the last sizes stand in.
rule_nodes <- c(1L, 3L, 5L, 7L, 11L, 15L, 21L, 31L, 45L, 65L, 95L, 141L)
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
# A rule that `is_chosen` by one pilot is not checked by the next.
serving_rule <- function(model, ends, is_pilot, is_chosen) {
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
    check <- heights(min(index + if (is_pilot) !is_chosen else 2L, length(rules)))
    is_level <- !isTRUE(abs(heights(index)[[1L]] - check[[1L]]) > tolerated_height)
    if (is_level && worst_share(ends, fall_errors(heights(index), check)) <= allowed) break
  }
  # The last rule has only its neighbour to check it, so their difference counts double.
  if (index == last && !is_pilot) check <- 2 * check - heights(index)
  list(nodes = rules[[index]], heights = heights(index), check = check)
}

# A row of a result's `caveats`, if even the last `rule` leaves the maximum's height in doubt.
height_caveat <- function(rule) {
  error <- abs(rule$heights[[1L]] - rule$check[[1L]])
  if (isTRUE(error > tolerated_height)) {
    data.frame(fit = 1L, check = "height", detail = paste0(
      "The finest quadrature rule may leave the log-likelihood off by about ", signif(error, 1L),
      ", which matters to `anova()` and `AIC()`."
    ))
  }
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
