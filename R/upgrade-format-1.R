# Format 1 held models and quantities as closures of this package. Their data are read from the
# closures' variables. The closures are never called, since the functions that they name are gone.

from_format_1 <- function(x) {
  if (inherits(x$model, "function_model")) x$model <- model_from_format_1(x$model)
  if (inherits(x$model, "mixed_model")) x$model <- mixed_from_format_1(x$model, x$call)
  x$quantities <- lapply(x$quantities, quantity_from_format_1)
  recipe <- x$reference[["recipe"]]
  if (!is.null(recipe)) {
    if (!is.null(recipe$simulate)) recipe <- c(recipe, user_from_format_1(recipe["simulate"]))
    x$reference$recipe <- recipe[names(recipe) != "simulate"]
  }
  x$stored <- fitted_points(x)
  if (inherits(x$model, "glm_model")) x$model <- glm_as_profiled(x$model, x$stored)
  first_terms <- x$terms[x$terms$fit == x$fits$fit[[1L]], ]
  unknown <- rep(NA_real_, nrow(x$stored$points) - 1L)
  x$stored$quantities <- lapply(stats::setNames(first_terms$estimate, first_terms$term), c, unknown)
  x
}

# The `variables` of a closure that this package made, or NULL if `fn` is not one with those.
closure_variables <- function(fn, variables) {
  frame <- environment(fn)
  if (is.null(frame) || is_top_level(frame)) {
    return(NULL)
  }
  while (!is_top_level(parent.env(frame))) frame <- parent.env(frame)
  if (identical(parent.env(frame), topenv()) && all(variables %in% names(frame))) {
    mget(variables, environment(fn), inherits = TRUE)
  }
}

# Format 1 put the copies of a function's variables in a child of the function's own environment.
user_from_format_1 <- function(user) {
  is_copy <- function(fn) typeof(fn) == "closure" && !is_top_level(environment(fn))
  original <- function(fn) `environment<-`(fn, parent.env(environment(fn)))
  list(user = user, originals = lapply(Filter(is_copy, user), original))
}

model_from_format_1 <- function(model) {
  readers <- list(
    linear_model = linear_from_format_1, glm_model = glm_from_format_1,
    nls_model = nls_from_format_1, mle_model = mle_from_format_1, tmb_model = tmb_from_format_1,
    user_model = function_from_format_1
  )
  for (kind in names(readers)) {
    fields <- readers[[kind]](model)
    if (!is.null(fields)) break
  }
  closures <- c("loglik", "gradient", "information", "redraw", "of_data", "data")
  kept <- unclass(model)[setdiff(names(model), c(closures, names(fields)))]
  structure(c(kept, fields), class = c(kind, setdiff(class(model), kind)))
}

linear_from_format_1 <- function(model) {
  closure_variables(model$loglik, c("estimate", "rss", "root", "log_weights"))
}

glm_from_format_1 <- function(model) {
  old <- closure_variables(model$loglik, c("design", "y", "dispersion", "constant"))
  if (is.null(old)) {
    return(NULL)
  }
  family <- old$design$family
  fields <- c(
    old$design[c("x", "offset", "weights")], old[-1L], user_from_format_1(list(family = family)),
    family_fields(family), list(df = glm_df(family, model), has_loglik = !is_quasi(family))
  )
  c(fields, list(predictor_unit = predictor_unit(fields)))
}

# Format 1 took every deviance from the family. Where the exact one differs, as it does for zeros
# under the variance mu^2, new fits must use the one that the result's tables came from.
glm_as_profiled <- function(model, stored) {
  if (is.null(or_null(verified_model(model, stored)))) model["standard"] <- list(NULL)
  model
}

nls_from_format_1 <- function(model) {
  old <- closure_variables(model$loglik, c("mean_at", "y", "weights"))
  if (is.null(old)) {
    return(NULL)
  }
  mean <- closure_variables(old$mean_at, c("right_side", "positions", "linear"))
  c(old[-1L], mean[-1L], user_from_format_1(mean[1L]))
}

mle_from_format_1 <- function(model) {
  old <- closure_variables(model$loglik, c("minus_loglik", "data", "argument"))
  if (!is.null(old)) c(user_from_format_1(old[1:2]), old[3L])
}

tmb_from_format_1 <- function(model) closure_variables(model$loglik, "object")

function_from_format_1 <- function(model) {
  if (!is.null(model[["of_data"]])) {
    return(user_from_format_1(c(model$of_data, list(data = model$data))))
  }
  gradient <- if (!is.null(model$gradient)) closure_variables(model$gradient, "gradient")$gradient
  user_from_format_1(list(loglik = model$loglik, gradient = gradient))
}

# Format 1 had one intercept for each effect, and kept neither offsets nor the terms of the design.
mixed_from_format_1 <- function(model, call) {
  joint <- inherits(model, "two_trait_model")
  class(model) <- c("mixed_model", "lik_model")
  model$effects <- lapply(model$effects, c, intercept_design)
  records <- seq_len(nrow(model$y))
  model$residual <- residual_term(list(), records)
  blocks <- covariance_blocks(model_terms(model), if (joint) !is.na(model$y), genetic = TRUE)
  terms <- seq_along(blocks)
  fields <- list(
    joint = joint, blocks = lapply(blocks, stored_block), coefficients = no_coefficients,
    shares = list(term = terms, a = rep(1L, length(terms)), b = rep(1L, length(terms))),
    fixed = lapply(mixed_designs(model), function(design) list(term = colnames(design))),
    offset = if ("offset" %in% all.names(call$object)) NA_real_, records = records
  )
  replace(model, names(fields), fields)
}

quantity_from_format_1 <- function(quantity) {
  fn <- quantity[["fn"]]
  if (is.null(fn)) {
    return(c(list(kind = "ratio"), quantity))
  }
  if (!is.null(quantity$band)) fn <- closure_variables(fn, "whole")$whole
  labels <- quantity[names(quantity) != "fn"]
  weights <- closure_variables(fn, c("top", "first", "second"))
  if (!is.null(weights)) {
    return(c(list(kind = "covariance"), weights, labels))
  }
  reported <- closure_variables(fn, c("fn", "derived"))
  c(
    list(kind = "function", derived = lapply(reported$derived, quantity_from_format_1)),
    user_from_format_1(list(fn = if (is.null(reported)) fn else reported$fn)), labels
  )
}
