# A glmmTMB fit by its own TMB object, in the parameters that it prints.

# The range of each further parameter that a family prints.
family_ranges <- list(
  `Tweedie power` = c(1, 2), `Student-t df` = c(0, Inf), `lower cutoff` = c(0, 1),
  `upper cutoff` = c(0, 1), `Skewnormal shape` = c(-Inf, Inf)
)

# The parameters are the covariances, those of glmmtmb_box(), and the family's own. The model has:
#
# order       where each of TMB's parameters is among those
# bars        see bar_places()
# dispersion  see tmb_dispersion()
# ranges      the family's own parameters' ranges, as columns
# unit        a large change in the linear predictor
glmmtmb_model <- function(object, parts) {
  kinds <- sub("^(theta|beta).*", "\\1", names(object$fit$par))
  further <- glmmTMB::family_params(object)
  is_known <- sum(kinds == "psi") == sum(names(further) %in% names(family_ranges))
  refuse_others(parts$family, parts$family[is_known], "family")
  ranges <- matrix(as.double(unlist(family_ranges[names(further)])), 2L)
  bars <- c(parts$terms, parts$zero_terms)
  terms <- joined_terms(bars)
  fixed_box <- glmmtmb_box(parts)
  link <- object$modelInfo$family$linkfun
  has_unit <- parts$link %in% c("identity", "inverse", "sqrt")
  fields <- list(
    object = tmb_copy(object$obj), nobs = length(parts$y), ranges = ranges,
    order = order(order(match(kinds, c("theta", "beta", "psi")))), bars = bar_places(bars, terms),
    dispersion = tmb_dispersion(parts, count_covariances(terms) + length(fixed_box$start)),
    unit = if (has_unit) abs(diff(link(mean(parts$y) + c(0, stats::sd(parts$y))))) else 1
  )
  box <- joined_boxes(fixed_box, box_of(further, ranges[1L, ], ranges[2L, ]))
  covariance_model("glmmtmb_model", fields, terms, box)
}

# For each of glmmTMB's terms, the `term` that holds it, its `columns` there, and whether they are
# `correlated`.
bar_places <- function(bars, terms) {
  names <- vapply(terms, `[[`, "", "name")
  lapply(bars, function(bar) {
    term <- match(bar$name, names)
    list(
      term = term, columns = match(colnames(bar$design), colnames(terms[[term]]$design)),
      correlated = anyDuplicated(bar$parts) > 0L
    )
  })
}

# TMB's parameters are infinite on the bounds, and its values lose their digits near them. So the
# likelihood is continued in a straight line within these margins: of a standard deviation's effect
# on the predictor, of a correlation, and of the share that a dispersion adds to a count's variance.
glmmtmb_margins <- c(deviation = 1e-4, correlation = 1e-5, excess = 1e-4)

# For a dispersion that is one number: its `position`, the `power` of it whose logarithm TMB has,
# which differs between families and versions, and the `range` within the margins.
tmb_dispersion <- function(parts, position) {
  if (is.null(parts$dispersion)) {
    return(NULL)
  }
  power <- unname(parts$coefficients$disp / log(parts$dispersion))
  excess <- glmmtmb_margins[["excess"]]
  range <- switch(sub("truncated_", "", parts$family),
    nbinom1 = c(excess, Inf), nbinom2 = c(0, max(mean(parts$y), 1) / excess),
    betabinomial = c(0, mean(parts$trials) / excess), c(0, Inf)
  )
  list(position = position, power = round(2 * power) / 2, range = range)
}

# Functions between the model's parameters and TMB's: `forth` takes a point, and `back` takes TMB's
# gradient at a point.
glmmtmb_parameters <- function(model) {
  sizes <- block_sizes(model[["blocks"]])
  covariances <- seq_along(entry_names(model))
  in_bar <- function(bar) {
    holds <- function(block) block$term == bar$term && all(block$columns %in% bar$columns)
    lapply(Filter(holds, model$blocks), `[[`, "positions")
  }
  others <- setdiff(seq_along(model$parameters), covariances)
  order <- c(unlist(lapply(model$bars, in_bar)), others)[model$order]
  is_bounded <- is.finite(model$ranges[1L, ])
  ranges <- model$ranges[, is_bounded, drop = FALSE]
  further <- utils::tail(seq_along(model$parameters), ncol(model$ranges))[is_bounded]
  dispersion <- model$dispersion
  convert <- function(p, ...) call_rust(rs_log_cholesky, sizes = sizes, parameters = p, ...)
  forth <- function(p) {
    p[covariances] <- convert(p)
    p[dispersion$position] <- dispersion$power * log(p[dispersion$position])
    room <- ranges[2L, ] - p[further]
    p[further] <- log(p[further] - ranges[1L, ]) - log(ifelse(is.finite(room), room, 1))
    unname(p[order])
  }
  back <- function(p, gradient) {
    gradient <- replace(numeric(length(p)), order, gradient)
    gradient[covariances] <- convert(p, score = gradient)
    at <- dispersion$position
    gradient[at] <- gradient[at] * dispersion$power / p[at]
    rates <- 1 / (p[further] - ranges[1L, ]) + 1 / (ranges[2L, ] - p[further])
    replace(gradient, further, gradient[further] * rates)
  }
  list(forth = forth, back = back)
}

# A function that gives the point `near` the parameters that is within the margins, and their `gap`
# from it with its `slope`. A large dispersion's gap is straight in its reciprocal.
glmmtmb_margin <- function(model) {
  units <- column_units(model, model$unit)
  least <- unlist(lapply(model$blocks, function(block) {
    sds <- glmmtmb_margins[["deviation"]] * units[[block$term]][block$columns]
    if (length(sds) == 1L) sds^2 else c(sds, numeric(choose(length(sds), 2L)))
  }))
  covariances <- seq_along(least)
  # An angle's sine is within the margin of a correlation where the angle is within its root.
  upper <- as.double(unlist(lapply(block_sizes(model[["blocks"]]), block_limits)))
  upper <- upper - glmmtmb_margins[["correlation"]]^ifelse(upper == 1, 1, 0.5)
  lower <- as.double(ifelse(is.finite(upper), -upper, least))
  dispersion <- model$dispersion$position
  function(p) {
    near <- replace(p, covariances, pmin.int(pmax.int(p[covariances], lower), upper))
    if (!is.null(dispersion)) near[dispersion] <- clamped(p[dispersion], model$dispersion$range)
    shrunk <- min(near[dispersion] / p[dispersion], 1, na.rm = TRUE)
    share <- replace(rep(1, length(p)), dispersion, shrunk)
    list(near = near, gap = (p - near) * share, slope = share^2)
  }
}

# The upper bounds of a block's parameters, whatever bounds the user has set.
block_limits <- function(size) {
  block <- list(columns = seq_len(size), traits = 1L)
  structure_parameters(block, character(size), character(choose(size, 2L)))$upper
}

#' @export
likelihood_of.glmmtmb_model <- function(model) {
  loadNamespace("glmmTMB")
  tmb <- likelihood_of.tmb_model(model)
  convert <- glmmtmb_parameters(model)
  margin <- glmmtmb_margin(model)
  gradient <- memoised(uses = TRUE, capacity = 1L, function(p) {
    convert$back(p, tmb$gradient(convert$forth(p)))
  })
  likelihood <- list(
    loglik = function(p) {
      at <- margin(p)
      converted <- convert$forth(at$near)
      if (!all(is.finite(converted))) {
        return(-Inf)
      }
      tmb$loglik(converted) + if (any(at$gap != 0)) sum(gradient(at$near) * at$gap) else 0
    },
    gradient = function(p) {
      at <- margin(p)
      gradient(at$near) * at$slope
    }
  )
  blocks <- model[["blocks"]]
  c(likelihood, covariance_fields(blocks, units_by_block(blocks, column_units(model, model$unit))))
}
