# The choice of a population's quadrature rule. It is made finer until a still finer one moves no
# end.

# Nodes along each effect. One is Laplace's approximation, and 0 stands for importance sampling.
rule_nodes <- c(1L, 3L, 5L, 7L, 11L, 15L, 21L, 31L, 45L, 65L)

# The nodes in all: that cost no more than the search for the modes does, that a profile may take,
# and that the few values of a check may.
most_nodes <- c(first = 27, profile = 2500, check = 20000)

rules_within <- function(effects, purpose) rule_nodes[rule_nodes^effects <= most_nodes[[purpose]]]

first_rule <- function(effects) max(rules_within(effects, "first"))

with_rule <- function(model, nodes) {
  model$random$nodes <- nodes
  model
}

# Two neighbouring rules may agree by chance, so the check skips one where it can.
checking_rule <- function(model) {
  finer <- Filter(
    function(nodes) nodes > model$random$nodes,
    rules_within(length(model$random$effects), "check")
  )
  if (length(finer) == 0L) 0L else finer[[min(2L, length(finer))]]
}

# What a finer rule changes in the fall of the log-likelihood from the first point to each other
# one.
rule_errors <- function(model, points) {
  heights <- function(model) in_rust(model)$loglik(t(points))
  errors <- heights(with_rule(model, checking_rule(model))) - heights(model)
  abs(errors[-1L] - errors[[1L]])
}

# The model with the coarsest rule that clearly serves at these `ends`, or else the finest. NULL if
# its own rule serves, by the `errors` of that, or is the finest.
with_finer_rule <- function(model, ends, errors) {
  if (!is_population(model) || all(errors$share <= tolerated_by_rule)) {
    return(NULL)
  }
  finer <- Filter(
    function(nodes) nodes > model$random$nodes,
    rules_within(length(model$random$effects), "profile")
  )
  serves <- function(nodes) {
    all(approximation_errors(with_rule(model, nodes), ends)$share <= tolerated_by_rule / 2)
  }
  if (length(finer) > 0L) {
    model$start[] <- ends$points[1L, ]
    with_rule(model, c(Find(serves, utils::head(finer, -1L)), max(finer))[[1L]])
  }
}
