# The Gaussian model that stands in for a latent one, for its predictions and draws.

# The Gaussian `model` of the linear predictors, and its `parameters` at these `entries`.
gaussian_part <- function(model, entries) {
  model <- without_extras(model)
  model$families <- rep(list(gaussian_family), joint_traits(model))
  list(model = model, parameters = converted(model, rbind(entries), reverse = TRUE))
}

# The result as that of the weighted Gaussian records that give the same random effects. With
# probands, such records would not give the same fixed effects, which are then taken as known.
working_result <- function(x, found = latent_estimates(x$model, maximum_of(x), x$control)) {
  model <- x$model
  seen <- !is.na(model$y)
  is_conditional <- any(family_of(model)$probands > 0L)
  values <- found$working - (if (is_conditional) found$means else latent_offsets(model))[seen]
  if (is_conditional) model$X <- model$X[, 0L, drop = FALSE]
  if (model$joint) model <- one_trait_per_record(without_extras(model))
  model$y[!is.na(model$y)] <- values
  model$residual$weights <- found$weights
  pairs <- entry_pairs(ncol(seen))
  part <- gaussian_part(model, c(found$entries, pairs$a == pairs$b))
  x$model <- part$model
  x$fits$parameters <- part$parameters
  x
}

# Each observation needs a weight of its own, and so becomes a record. What the traits of one record
# share of their residual is then a last random term.
one_trait_per_record <- function(model) {
  seen <- which(!is.na(model$y), arr.ind = TRUE)
  rows <- seen[, 1L]
  shared <- c(
    new_effect("record", "identity", seq_len(nrow(model$y)), seq_len(nrow(model$y))),
    intercept_design, model$blocks[[length(model$blocks)]]["traits"]
  )
  model$effects <- lapply(c(model$effects, list(shared)), function(effect) {
    effect$level <- as.matrix(effect$level)[rows, ]
    if (!is.null(effect$design)) effect$design <- effect$design[rows, , drop = FALSE]
    effect
  })
  model$residual <- residual_term(list(), rows)
  model$y <- replace(model$y[rows, ], outer(seen[, 2L], seq_len(ncol(model$y)), `!=`), NA)
  blocks <- covariance_blocks(model_terms(model), !is.na(model$y), has_heritability(model))
  for (field in c("parameters", "lower", "upper")) {
    model[[field]] <- unlist(lapply(blocks, `[[`, field))
  }
  replace(model, "blocks", list(lapply(blocks, stored_block)))
}
