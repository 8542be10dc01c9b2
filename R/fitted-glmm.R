# Generalised linear mixed models, by Laplace's approximation or adaptive quadrature, with the exact
# gradient. The fields are those of R/fitted-predictors.R, the random effects enter the predictor
# `mean`, and there are also:
#
# link      of a binomial response; without one, the response is counts
# expected  whether the determinant has the expected information, as in lme4, or the observed
# nodes     the `z` and `w` of a Gauss-Hermite rule, for one term with one column
# constant  what the log-likelihood has besides

# The links of each family under which every predictor is allowed.
glmm_links <- list(
  binomial = c("logit", "probit", "cloglog", "cauchit"), poisson = "log", nbinom2 = "log"
)

# `fields` have their columns among the parameters in `box`, which come after the covariances.
glmm_model <- function(fields, terms, box) {
  before <- count_covariances(terms)
  fields$predictors <- shifted_predictors(fields$predictors, before)
  fields$logged <- before + fields$logged
  # Rows without weight stay, so that every level has one. They must add nothing.
  fields$response$y[fields$weights == 0] <- 0
  concave <- is.null(fields$predictors$zero) && !identical(fields$link, "cauchit")
  covariance_model("glmm_model", fields, terms, box, concave = concave)
}

#' @export
row_terms.glmm_model <- function(model) {
  if (is.null(model$link)) {
    return(row_terms.count_model(model))
  }
  y <- model$response$y
  if (model$link == "logit") {
    return(logistic_terms(y))
  }
  rows <- binomial_rows(link_functions(list(name = model$link)), y, rep(1, length(y)))
  saturated <- saturated_binomial(y)
  function(at, order) {
    values <- rows(at$mean, order)
    switch(order + 1L, values + saturated, list(mean = values), values)
  }
}

logistic_terms <- function(y) {
  function(at, order) {
    eta <- at$mean
    switch(order + 1L,
      y * eta - log_one_plus_exp(eta),
      list(mean = y / (1 + exp(eta)) - (1 - y) / (1 + exp(-eta))),
      -0.5 / (1 + cosh(eta))
    )
  }
}

# Each row's information in the determinant as a function of the predictors, or NULL if that is
# minus its second derivative.
expected_information <- function(model) {
  if (!isTRUE(model$expected)) {
    return(NULL)
  }
  if (!is.null(model$predictors$size)) {
    return(function(at) exp(at$size) * stats::plogis(at$mean - at$size))
  }
  if (!is.null(model$link) && model$link != "logit") {
    link <- link_functions(list(name = model$link))
    function(at) -link$log_mean(at$mean, 1L) * link$log_complement(at$mean, 1L)
  }
}

# A root has no finite slope on a bound, though the likelihood has. So it is taken this far inside.
root_margins <- c(variance = 1e-40, correlation = 1e-15)

#' @export
likelihood_of.glmm_model <- function(model) {
  roots_at <- term_roots(model)
  designs <- term_designs(model)
  own <- seq_along(entry_names(model))
  inside <- inside_bounds(model, root_margins[["variance"]], root_margins[["correlation"]])
  glmm <- list(
    model = unclass(model), rows = row_terms(model), expected = expected_information(model),
    layout = effects_layout(model$effects)
  )
  last <- NULL
  state_at <- memoised(uses = TRUE, capacity = 1L, function(p) {
    state <- glmm_state(glmm, Map(`%*%`, designs, roots_at(inside(p))), p, last)
    if (!is.null(state$effects)) last <<- state
    state
  })
  likelihood <- list(
    loglik = function(p) state_at(p)$value + model$constant,
    gradient = function(p) {
      state <- state_at(p)
      if (!is.finite(state$value)) {
        return(NaN * p)
      }
      slopes <- glmm_slopes(glmm, state)
      in_roots <- unlist(Map(crossprod, designs, slopes$design))
      gradient <- chained_gradient(glmm$model, p, slopes$predictors)
      replace(gradient, own, crossprod(complex_slopes(roots_at, inside(p), own), in_roots))
    }
  )
  with_escapes(likelihood, model, column_units(model))
}

# A function that moves variances and standard deviations up to `least`, and correlations and their
# angles to `margin` from their ends.
inside_bounds <- function(model, least, margin) {
  upper <- unlist(lapply(block_sizes(model$blocks), function(size) {
    pairs <- choose(size, 2L)
    c(rep(Inf, size), ifelse(seq_len(pairs) == pairs, 1 - margin, pi / 2 - sqrt(margin)))
  }))
  lower <- ifelse(is.finite(upper), -upper, least)
  own <- seq_along(upper)
  function(p) replace(p, own, pmin.int(pmax.int(p[own], lower), upper))
}

# The modes with the log-likelihood as `value`, the `determinant`'s factor and weights, and `nodes`.
glmm_state <- function(glmm, a, p, last) {
  model <- glmm$model
  if (any(p[model$logged] <= 0)) {
    return(list(value = -Inf))
  }
  fixed <- predictors_at(model, p)
  modes_from <- function(start) {
    conditional_modes(
      glmm$layout, list(start),
      rows = function(effects, ...) {
        at <- fixed
        at$mean <- at$mean + effects_times(glmm$layout, a, effects)
        list(at = at, loglik = sum(model$weights * glmm$rows(at, 0L)))
      },
      linearised = function(state) {
        state$scores <- glmm$rows(state$at, 1L)
        state$score <- model$weights * state$scores$mean
        state$weight <- -model$weights * glmm$rows(state$at, 2L)
        state$a <- a
        state
      }
    )
  }
  start <- if (!is.null(last)) predicted_modes(glmm$layout, a, fixed$mean, last)
  state <- if (!is.null(start)) modes_from(start)
  if (is.null(state)) state <- modes_from(no_effects(glmm$layout))
  determinant <- state[c("factor", "weight")]
  if (!is.null(state) && !is.null(glmm$expected)) {
    weight <- model$weights * glmm$expected(state$at)
    determinant <- list(factor = effects_factor(glmm$layout, a, weight), weight = weight)
  }
  if (is.null(determinant$factor)) {
    return(list(value = NaN))
  }
  state$determinant <- determinant
  if (!is.null(model$nodes)) state$nodes <- quadrature_nodes(glmm, state)
  height <- if (is.null(model$nodes)) state$loglik - sum(unlist(state$effects)^2) / 2
  c(state, value = sum(height, state$nodes$heights) - determinant$factor$log_det / 2)
}

# The modes of the rows' log-likelihood as the `last` state saw it, to second order. The predictors
# change far less than the effects do.
predicted_modes <- function(layout, a, fixed, last) {
  factor <- if (identical(a, last$a)) last$factor else effects_factor(layout, a, last$weight)
  working <- last$score + last$weight * (last$at$mean - fixed)
  if (!is.null(factor)) effects_solve(layout, factor, effects_cross(layout, a, working))
}

# For each node the levels' `effects` and the rows' predictors `at` it; the levels' `shares` of
# each node; and the logarithms of the levels' sums as `heights`.
quadrature_nodes <- function(glmm, state) {
  rule <- glmm$model$nodes
  steps <- outer(1 / sqrt(c(state$determinant$factor$pivots)), rule$z)
  effects <- c(state$effects[[1L]]) + steps
  moves <- c(state$a[[1L]]) * steps[glmm$layout$levels[[1L]], , drop = FALSE]
  at <- lapply(seq_along(rule$z), function(k) {
    replace(state$at, "mean", list(state$at$mean + moves[, k]))
  })
  terms <- vapply(at, glmm$rows, state$score, 0L)
  terms <- replace(glmm$model$weights * terms, glmm$model$weights == 0, 0)
  logs <- glmm$layout$sums[[1L]](terms) - effects^2 / 2 +
    rep(log(rule$w) + rule$z^2 / 2, each = nrow(effects))
  top <- logs[cbind(seq_len(nrow(logs)), max.col(logs, "first"))]
  sums <- row_sums(exp(logs - top))
  list(
    at = at, effects = effects, steps = steps, shares = exp(logs - top) / sums,
    heights = top + log(sums)
  )
}

# The derivatives of the heights, with the modes and the determinant held: in the `predictors`, the
# `design` A, and the `modes`. The determinant's own derivative counts `stretch` times.
height_slopes <- function(glmm, state) {
  layout <- glmm$layout
  nodes <- state$nodes
  if (is.null(nodes)) {
    design <- lapply(effects_by_row(layout, state$modes), `*`, state$score)
    scores <- lapply(state$scores, `*`, glmm$model$weights)
    return(list(predictors = scores, design = design, modes = no_effects(layout), stretch = 1))
  }
  level <- layout$levels[[1L]]
  shares <- nodes$shares[level, , drop = FALSE] * glmm$model$weights
  all <- lapply(nodes$at, glmm$rows, 1L)
  scores <- lapply(stats::setNames(nm = names(state$scores)), function(name) {
    replace(shares * vapply(all, `[[`, state$score, name), shares == 0, 0)
  })
  effects <- c(state$modes[[1L]]) + nodes$steps
  slopes <- layout$sums[[1L]](c(state$a[[1L]]) * scores$mean) - nodes$shares * effects
  list(
    predictors = lapply(scores, row_sums), modes = list(cbind(row_sums(slopes))),
    design = list(cbind(row_sums(scores$mean * effects[level, , drop = FALSE]))),
    stretch = 1 + row_sums(slopes * nodes$steps)[level]
  )
}

# The derivatives of the log-likelihood in the `predictors` and in the `design` A. Those through the
# modes come from one more solution of the equations.
glmm_slopes <- function(glmm, state) {
  layout <- glmm$layout
  weights <- glmm$model$weights
  # At the modes u = A's, which keeps its digits where a variance is next to 0.
  state$modes <- effects_cross(layout, state$a, state$score)
  heights <- height_slopes(glmm, state)
  influence <- effects_influence(layout, state$determinant$factor, state$a)
  influence <- lapply(influence, `*`, heights$stretch)
  leverage <- row_sums(do.call(cbind, influence) * do.call(cbind, state$a))
  information <- if (is.null(glmm$expected)) function(at) -glmm$rows(at, 2L) else glmm$expected
  bends <- function(name, fn) weights * row_slopes(function(at) list(fn(at)), state$at, name)[[1L]]
  through_determinant <- -leverage * bends("mean", information) / 2
  right <- moved_by(heights$modes, effects_cross(layout, state$a, through_determinant), 1)
  adjoint <- effects_solve(layout, state$factor, right)
  pull <- effects_times(layout, state$a, adjoint)
  indirect <- through_determinant - pull * state$weight
  predictors <- heights$predictors
  predictors$mean <- predictors$mean + indirect
  for (name in setdiff(names(predictors), "mean")) {
    predictors[[name]] <- predictors[[name]] - leverage * bends(name, information) / 2 +
      pull * bends(name, function(at) glmm$rows(at, 1L)$mean)
  }
  design <- Map(
    function(direct, mode, own, spread) {
      direct + indirect * mode + state$score * own - state$determinant$weight * spread
    },
    heights$design, effects_by_row(layout, state$modes), effects_by_row(layout, adjoint), influence
  )
  list(predictors = predictors, design = design)
}
