# The choice of a population's quadrature rule. It is made finer until a still finer one moves no
# end.

# Nodes along each effect. One is Laplace's approximation, and 0 stands for importance sampling.
rule_nodes <- c(1L, 3L, 5L, 7L, 11L, 15L, 21L, 31L, 45L, 65L)

# The nodes in all: that cost no more than the search for the modes does, that a profile may take,
# and that the few values of a check may.
most_nodes <- c(first = 27, profile = 2500, check = 20000)

rules_within <- function(effects, purpose) rule_nodes[rule_nodes^effects <= most_nodes[[purpose]]]

finer_rules <- function(model, purpose) {
  rules <- rules_within(length(model$random$effects), purpose)
  rules[rules > model$random$nodes]
}

first_rule <- function(effects) max(rules_within(effects, "first"))

with_rule <- function(model, nodes) {
  model$random$nodes <- nodes
  model
}

# Two neighbouring rules may agree by chance, so the check skips one where it can.
checking_rule <- function(model) {
  finer <- finer_rules(model, "check")
  if (length(finer) == 0L) 0L else finer[[min(2L, length(finer))]]
}

# What a finer rule changes in the fall of the log-likelihood from the first point to each other
# one.
rule_errors <- function(model, points) {
  heights <- function(model) in_rust(model)$loglik(t(points))
  errors <- heights(with_rule(model, checking_rule(model))) - heights(model)
  abs(errors[-1L] - errors[[1L]])
}

# A subject far from the others shows only once the effects are given so many times their spread.
wider_spreads <- c(2, 4, 8)

# As rule_errors(), for the modes of a subject's effects that no rule is centred on. They are
# infinite if, with those modes, a wider spread beats the maximum.
mode_errors <- function(model, points) {
  deviations <- seq_along(model$random$effects)
  wider <- vapply(wider_spreads^(1 + model$random$is_independent), function(multiple) {
    pmin(replace(points[1L, ], deviations, multiple * points[1L, deviations]), model$upper)
  }, model$start)
  missed <- population_modes(model, points = c(t(points), wider))
  own <- seq_len(nrow(points))
  heights <- in_rust(model)$loglik(c(points[1L, ], wider)) + c(missed[[1L]], missed[-own])
  is_beaten <- any(heights[-1L] > heights[[1L]] + tolerated_by_rule, na.rm = TRUE)
  abs(missed[own[-1L]] - missed[[1L]]) + if (is_beaten) Inf else 0
}

rule_serves <- function(ends, errors) all(end_shifts(ends, errors)$share <= tolerated_by_rule)

# The model with the coarsest rule that clearly serves at these `ends`, or else the finest. NULL if
# its own rule serves, by the `errors` of that, or is the finest.
with_finer_rule <- function(model, ends, errors) {
  if (!isTRUE(attr(errors, "needs_finer_rule"))) {
    return(NULL)
  }
  finer <- finer_rules(model, "profile")
  serves <- function(nodes) {
    rule_serves(ends, 2 * rule_errors(with_rule(model, nodes), ends$points))
  }
  if (length(finer) > 0L) {
    model$start[] <- ends$points[1L, ]
    with_rule(model, c(Find(serves, utils::head(finer, -1L)), max(finer))[[1L]])
  }
}
