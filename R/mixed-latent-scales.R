# The quantities of latent traits. A share on the data's scale depends on the mean of the records,
# so that joins the parameters, as *margins*: the log of the mean count, or the log odds of lying
# above each threshold.

latent_quantities <- function(model, quantity, units) {
  if (!is.null(units) && is.null(names(units))) {
    abort("argument", "The latent scale has no unit. Name `units` by the terms that they label.")
  }
  check_residual_terms(quantity, model)
  model <- without_extras(model)
  if (is.null(quantity)) {
    quantity <- default_quantities(model, names(named_latent_quantities(model)))
  }
  used <- names_used(quantity)
  model <- with_coefficients(model, used)
  is_plain <- length(model$parameters) == length(model$blocks) &&
    sum(model$lower == model$upper) == 1L
  model <- with_scale(model, free = is_plain && !is.null(model$shares))
  observed <- observed_quantities(model)
  needs_mean <- Filter(function(quantity) {
    quantity$scale == "data" || family_of(model, quantity$trait)$name == "poisson"
  }, observed[names(observed) %in% used])
  for (trait in sort(unique(vapply(needs_mean, `[[`, 0L, "trait")))) {
    model <- with_margins(model, trait)
  }
  asked_quantities(model, quantity, named_latent_quantities(model), units)
}

# The model without the parameters that earlier quantities needed.
without_extras <- function(model) {
  model <- without_coefficients(model)
  for (trait in which(are_latent(model$families))) model$families[[trait]]$margins <- 0L
  with_scale(model, free = FALSE)
}

margin_names <- function(model, trait) {
  family <- family_of(model, trait)
  names <- if (family$name == "poisson") {
    "log_mean"
  } else if (length(family$scores) == 2L) {
    "logit_mean"
  } else {
    paste0("logit_above_", seq_len(length(family$scores) - 1L))
  }
  vapply(names, function(name) trait_terms(model, name)[[trait]], "", USE.NAMES = FALSE)
}

with_margins <- function(model, trait) {
  names <- margin_names(model, trait)
  check_component_names(c(model$parameters, names))
  model$families[[trait]]$margins <- length(names)
  model$parameters <- c(model$parameters, names)
  model$lower <- c(model$lower, rep(-Inf, length(names)))
  model$upper <- c(model$upper, rep(Inf, length(names)))
  model
}

named_latent_quantities <- function(model) {
  all <- named_quantities(model, rep(NA_character_, joint_traits(model)))
  if (has_free_scale(model)) {
    residual <- all$residual$numerator / link_variance(model)
    entries <- entry_names(model)
    all[entries] <- lapply(all[entries], function(entry) ratio_quantity(entry$numerator, residual))
  }
  with_defaults(observed_quantities(model), all)
}

# The shares that are no ratio of the variances: h2 on the data's scale, and on the latent scale
# those of a trait whose residual is not all of its noise.
observed_quantities <- function(model) {
  if (!has_heritability(model) || is_case_control(model)) {
    return(list())
  }
  on <- function(scale) {
    function(row, trait) {
      list(kind = "observed", scale = scale, trait = trait, row = row, units = NA_character_)
    }
  }
  c(
    for_each_share(model, which(are_overdispersed(model)), on("latent")),
    for_each_share(
      model, which(are_latent(model$families)), on("data"), list(h2_observed = share_rows(model)$h2)
    )
  )
}

# On the data's scale, the additive variance is the latent one times the squared mean slope of the
# inverse link (Dempster and Lerner 1950; de Villemereuil et al. 2016).
observed_function <- function(quantity, model) {
  trait <- quantity$trait
  family <- family_of(model, trait)
  sum_of <- share_summer(model)
  weights <- unname(model$weights[, trait])
  top <- sum_of(trait, trait, weights, quantity$row)
  all <- sum_of(trait, trait, weights)
  residual <- residual_position(model, trait)
  margins <- match(margin_names(model, trait), model$parameters)
  gaps <- diff(family$scores)
  function(values) {
    entries <- values[seq_along(top)]
    part <- sum(top * entries)
    total <- sum(all * entries)
    if (family$name == "poisson") {
      noise <- exp(-entries[[margins]])
      return(part / if (quantity$scale == "data") expm1(total) + noise else total + log1p(noise))
    }
    noise <- if (family$overdispersed) link_variances[[family$link]] else entries[[residual]]
    if (family$overdispersed) total <- total + noise
    if (quantity$scale == "latent") {
      return(part / total)
    }
    above <- stats::plogis(unname(entries[margins]))
    spread <- sum(tcrossprod(gaps) * (outer(above, above, pmin) - tcrossprod(above)))
    part / total * sum(gaps * threshold_densities(family$link, above, noise / total))^2 / spread
  }
}

# The density of a standard liability at the thresholds that it lies `above` with some
# probabilities. A `share` of its variance is the link's.
threshold_densities <- function(link, above, share) {
  if (link == "probit") {
    return(stats::dnorm(stats::qnorm(above)))
  }
  call_rust(rs_threshold_density, link = link, above = above, share = share)
}
