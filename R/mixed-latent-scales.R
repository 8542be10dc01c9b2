# The quantities of latent traits. A share on the data's scale depends on the mean of the records,
# so that joins the parameters, as *margins*: the log of the mean count, or the log odds of lying
# above each threshold.

latent_quantities <- function(model, quantity, units) {
  if (!is.null(units) && is.null(names(units))) {
    abort("argument", "The latent scale has no unit. Name `units` by the terms that they label.")
  }
  model <- without_extras(model)
  if (is.null(quantity)) {
    quantity <- default_quantities(model, names(named_quantities(model, NA_character_)))
    if ("h2" %in% quantity) quantity <- c(quantity, "h2_observed")
  }
  used <- names_used(quantity)
  model <- with_coefficients(model, used)
  is_count <- family_of(model)$name == "poisson"
  is_plain <- length(model$parameters) == length(model$blocks) &&
    sum(model$lower == model$upper) == 1L
  if (!is.null(model$shares)) {
    model <- with_scale(model, free = is_plain && !is_count)
    if (any(c("h2_observed", if (is_count) "h2") %in% used)) model <- with_margins(model)
  }
  asked_quantities(model, quantity, named_latent_quantities(model), units)
}

# The model without the parameters that earlier quantities needed.
without_extras <- function(model) {
  fields <- c("parameters", "lower", "upper")
  model[fields] <- lapply(model[fields], `[`, seq_len(residual_position(model)))
  model$coefficients <- no_coefficients
  model$families[[1L]]$margins <- 0L
  with_scale(model, free = FALSE)
}

with_margins <- function(model) {
  family <- family_of(model)
  names <- if (family$name == "poisson") {
    "log_mean"
  } else if (length(family$scores) == 2L) {
    "logit_mean"
  } else {
    paste0("logit_above_", seq_len(length(family$scores) - 1L))
  }
  check_component_names(c(model$parameters, names))
  model$families[[1L]]$margins <- length(names)
  model$parameters <- c(model$parameters, names)
  model$lower <- c(model$lower, rep(-Inf, length(names)))
  model$upper <- c(model$upper, rep(Inf, length(names)))
  model
}

named_latent_quantities <- function(model) {
  all <- named_quantities(model, NA_character_)
  if (has_free_scale(model)) {
    residual <- all$residual$numerator / link_variance(model)
    entries <- entry_names(model)
    all[entries] <- lapply(all[entries], function(entry) ratio_quantity(entry$numerator, residual))
  }
  is_count <- family_of(model)$name == "poisson"
  if (is_count) all$h2 <- NULL
  if (family_of(model)$margins > 0L) {
    share <- function(scale) list(kind = "observed", scale = scale, units = NA_character_)
    all$h2_observed <- share("data")
    if (is_count) all$h2 <- share("latent")
  }
  all
}

# On the data's scale, the additive variance is the latent one times the squared mean slope of the
# inverse link (Dempster and Lerner 1950; de Villemereuil et al. 2016).
observed_function <- function(quantity, model) {
  family <- family_of(model)
  sum_of <- share_summer(model)
  weights <- unname(model$weights[, 1L])
  top <- sum_of(1L, 1L, weights, 1L)
  all <- sum_of(1L, 1L, weights)
  residual <- residual_position(model)
  margins <- utils::tail(seq_along(model$parameters), family$margins)
  gaps <- diff(family$scores)
  function(values) {
    entries <- values[seq_along(top)]
    genetic <- sum(top * entries)
    total <- sum(all * entries)
    if (family$name == "poisson") {
      noise <- exp(-entries[[margins]])
      return(genetic / if (quantity$scale == "data") expm1(total) + noise else total + log1p(noise))
    }
    above <- stats::plogis(unname(entries[margins]))
    densities <- if (family$link == "logit") {
      logistic_density(above, entries[[residual]] / total)
    } else {
      stats::dnorm(stats::qnorm(above))
    }
    spread <- sum(tcrossprod(gaps) * (outer(above, above, pmin) - tcrossprod(above)))
    genetic / total * sum(gaps * densities)^2 / spread
  }
}

# The trapezoid rule on these points integrates both laws to about 1e-9.
standard_points <- seq(-14, 14, by = 0.25)
logistic_scale <- sqrt(3) / pi
quantile_steps <- 8L

# The density at its quantile `p` of a standard liability, of whose variance a `share` is logistic
# and the rest normal. The wider part is smooth over the narrower, which is integrated.
logistic_density <- function(p, share) {
  if (is.na(share) || p <= 0 || p >= 1) {
    return(NaN)
  }
  normal <- list(p = stats::pnorm, d = stats::dnorm, q = stats::qnorm, scale = 1)
  logistic <- list(p = stats::plogis, d = stats::dlogis, q = stats::qlogis, scale = logistic_scale)
  laws <- if (share < 0.5) list(normal, logistic) else list(logistic, normal)
  wide <- laws[[1L]]
  scale <- wide$scale * sqrt(max(share, 1 - share))
  weights <- prop.table(laws[[2L]]$d(standard_points, 0, laws[[2L]]$scale))
  shifts <- sqrt(max(min(share, 1 - share), 0)) * standard_points
  p <- min(p, 1 - p)
  at <- wide$q(p, 0, wide$scale)
  for (step in seq_len(quantile_steps)) {
    below <- sum(weights * wide$p(at, shifts, scale))
    density <- sum(weights * wide$d(at, shifts, scale))
    at <- at - log(below / p) * below / density
  }
  density
}
