# What a glm's family is. Names prove nothing, since a user can change any function of a family, so
# the functions are compared with the standard ones at a few points.

# Means that every standard family allows.
trial_means <- c(0.02, 0.3, 0.55, 0.9)

# Above the rounding of a family's own functions, and far below any change that a user would make.
same_function <- 1e-9

# The fields of a model that describe its family.
#
# standard  the `link` and `variance` as plain data, or NULL if the family's functions must be used
# limits    the least and greatest linear predictor
family_fields <- function(family) {
  list(standard = standard_family(family), limits = link_limits(family))
}

standard_family <- function(family) {
  link <- or_null(standard_link(family))
  variance <- or_null(standard_variance(family))
  if (is.null(link) || is.null(variance)) {
    return(NULL)
  }
  standard <- list(link = link, variance = variance)
  paired <- variance$name == "binomial" || link$name %in% c("log", "power")
  if (paired && isTRUE(or_null(has_standard_deviance(family, standard)))) standard
}

agree <- function(values, expected, tolerance = same_function) {
  length(values) == length(expected) &&
    isTRUE(all(abs(values - expected) <= tolerance * abs(expected)))
}

# The exponent of a function that is a power.
exponent_of <- function(fn) signif(log2(fn(2)), 14L)

standard_link <- function(family) {
  eta <- family$linkfun(trial_means)
  named <- c("logit", "probit", "cauchit", "cloglog", "log")
  links <- lapply(named, function(name) list(name = name))
  links <- c(links, list(list(name = "power", exponent = exponent_of(family$linkinv))))
  Find(x = links, function(link) {
    mean <- if (link$name == "power") {
      eta^link$exponent
    } else {
      stats::make.link(link$name)$linkinv(eta)
    }
    agree(mean, family$linkinv(eta))
  })
}

standard_variance <- function(family) {
  mu <- trial_means
  variance <- family$variance(mu)
  # MASS keeps the size here. The family's name has it only to four decimals.
  size <- get0(".Theta", environment(family$variance), "numeric")
  if (length(size) == 1L && agree(variance, mu + mu^2 / size)) {
    return(list(name = "negative_binomial", size = as.double(size)))
  }
  if (agree(variance, mu * (1 - mu))) {
    return(list(name = "binomial"))
  }
  exponent <- exponent_of(family$variance)
  if (agree(variance, mu^exponent)) {
    if (exponent == 0) list(name = "constant") else list(name = "power", exponent = exponent)
  }
}

has_standard_deviance <- function(family, standard) {
  eta <- family$linkfun(trial_means)
  ones <- rep(1, length(eta))
  rows <- list(
    tables = list(glm_table(standard, new_predictor(diag(ones), seq_along(eta)), ones, ones))
  )
  model <- function_model("table_model", eta, NULL, NULL, rows = rows)
  exact <- -2 * likelihood_of(model)$loglik(eta)
  # MASS multiplies the rounding of a logarithm by the size.
  rounding <- 1e3 * .Machine$double.eps * sum(standard$variance$size)
  agree(sum(family$dev.resids(ones, family$linkinv(eta), ones)), exact, same_function + rounding)
}

# The mean at `eta`, or NULL if the family does not allow it.
allowed_mean <- function(family, eta) {
  valid <- function(check, values) is.null(check) || isTRUE(check(values))
  mu <- if (valid(family$valideta, eta)) family$linkinv(eta)
  if (!is.null(mu) && valid(family$validmu, mu) && isTRUE(all(family$variance(mu) > 0))) mu
}

# How far to each side of a possible limit the family is asked whether it allows the mean.
beside_limit <- 1e-6

# A limit is where the mean reaches 0, 1 or infinity, if the family allows only one side of it.
link_limits <- function(family) {
  allowed <- function(eta) !is.null(or_null(allowed_mean(family, eta)))
  ends <- Filter(is.finite, unlist(lapply(c(0, 1, Inf), function(mu) or_null(family$linkfun(mu)))))
  below <- vapply(ends - beside_limit, allowed, NA)
  above <- vapply(ends + beside_limit, allowed, NA)
  c(max(-Inf, ends[above & !below]), min(Inf, ends[below & !above]))
}

# Whether each row's log-likelihood is concave in the linear predictor, whatever its response.
is_concave <- function(standard) {
  if (is.null(standard)) {
    return(FALSE)
  }
  link <- standard$link
  is_identity <- identical(link$exponent, 1)
  exponent <- standard$variance$exponent
  switch(standard$variance$name,
    constant = is_identity,
    binomial = is_identity || link$name %in% c("logit", "probit", "cloglog", "log"),
    negative_binomial = link$name == "log",
    power = {
      # The signs of the second derivatives of the two terms in power_variance_rows().
      k <- c(1, 2) - exponent
      bend <- if (link$name == "log") k else link$exponent * (link$exponent * k - 1)
      bend[[1L]] <= 0 && bend[[2L]] >= 0
    }
  )
}
