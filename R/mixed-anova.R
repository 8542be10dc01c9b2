#' Tests of fixed terms, and of nested mixed models
#'
#' For one fit, each fixed term is tested after those before it, as in [anova.lm()], by Wald's F.
#' Its denominator has Satterthwaite's degrees of freedom, from the average information.
#'
#' For several fits to the same records, each is tested against the next smaller by the likelihood
#' ratio. There is no p-value, and the heading says why, unless the larger model can give every mean
#' and every covariance matrix of the smaller. REML fits need the same fixed effects.
#' Fits with random probes do too: each one's estimates are put into the likelihood of the largest,
#' so that all have the same probes. One set of markers is nested in any split of it.
#'
#' Where the smaller model lies on a boundary of the larger, as when it lacks a random effect, the
#' null distribution is an equal mixture of chi-squares with `Df` - 1 and `Df` degrees of freedom.
#' That halves the p-value of one variance. It is conservative where several variances are dropped
#' at once. [profile_at()] treats a value on a boundary in the same way.
#'
#' # Which results it takes
#' It takes those of [pedigree_profile()] and [pedigree_correlation()], and of linear mixed fits of
#' lme4, nlme, glmmTMB and metafor. It also compares two or more
#' [models of observations][observation-models], with or without `random`.
#'
#' It takes no other fit, and so not one of `glmer()`. To test a variance of such a fit at 0,
#' include it in `quantity` and call [profile_at()]: `x <- profile_lik(fit, "herd")`, and then
#' `profile_at(x, 0, "herd")`.
#'
#' @param object A [lik_profile] of a mixed model or a model of observations.
#' @param ... Other such results, to compare with it.
#' @param trait With traits that were analysed apart, the one to test.
#' @return A table of class `anova`.
#' @references Self, S. G. and Liang, K.-Y. (1987). Asymptotic properties of maximum likelihood
#'   estimators and likelihood ratio tests under nonstandard conditions. *Journal of the American
#'   Statistical Association* 82, 605-610.
#'
#'   Fai, A. H.-T. and Cornelius, P. L. (1996). Approximate F-tests of multiple degree of freedom
#'   hypotheses in generalized least squares analyses of unbalanced split-plot experiments. *Journal
#'   of Statistical Computation and Simulation* 54, 363-378.
#' @examples
#' slopes <- pedigree_profile(weight ~ Time + Diet + (Time | Chick), ChickWeight, quantity = "Time")
#' anova(slopes)
#' level <- pedigree_profile(weight ~ Time + Diet + (1 | Chick), ChickWeight, quantity = "Time")
#' anova(level, slopes)
#' @importFrom stats anova
#' @export
anova.lik_profile <- function(object, ..., trait = NULL) {
  fits <- list(object, ...)
  refuse_arguments(names_or_blanks(fits)[which(!vapply(fits, is.list, NA))])
  fits <- lapply(fits, upgrade)
  codes <- as.list(substitute(list(object, ...)))[-1L]
  labels <- ifelse(vapply(codes, is.name, NA), as.character(codes), paste("Model", seq_along(fits)))
  model_anova(fits[[1L]]$model, fits[[1L]], trait, stats::setNames(fits, make.unique(labels)))
}

#' @export
model_anova.mixed_model <- function(model, x, trait, fits, ...) {
  if (length(fits) > 1L) {
    return(ratio_tests(fits, trait))
  }
  if (is_latent(model)) latent_wald_tests(x, trait) else wald_tests(x, trait)
}

anova_table <- function(table, heading) {
  structure(table, heading = paste0(heading, "\n"), class = c("anova", "data.frame"))
}

wald_tests <- function(x, trait) {
  picked <- one_fit(x, trait)
  covariance <- model_vcov(x$model, x, trait)
  columns <- match(rownames(covariance), coefficient_names(x$model))
  estimates <- unlist(coefficients_of(x, trait)[order(picked$columns)], use.names = FALSE)
  terms <- lapply(x$model$fixed, `[[`, "term")
  owners <- rep(seq_along(terms), lengths(terms))[columns]
  terms <- unlist(terms)[columns]
  tested <- terms != "(Intercept)"
  if (x$model$joint) terms <- paste0(colnames(x$model$y)[owners], ":", terms)
  rows <- split(which(tested), factor(terms[tested], unique(terms[tested])))
  contrasts <- do.call(
    rbind, lapply(split(seq_along(owners), owners), sequential_contrasts, covariance)
  )
  freedom <- if (any(tested)) satterthwaite(x, picked$fits, columns)(contrasts)
  f <- vapply(rows, function(term) mean((contrasts[term, , drop = FALSE] %*% estimates)^2), 0)
  below <- vapply(rows, function(term) pooled_freedom(freedom[term]), 0)
  table <- data.frame(
    NumDF = lengths(rows), DenDF = below, `F value` = f,
    `Pr(>F)` = stats::pf(f, lengths(rows), below, lower.tail = FALSE), check.names = FALSE
  )
  anova_table(table, "Sequential Wald tests, with Satterthwaite's degrees of freedom")
}

# Independent contrasts of unit variance, each for one of the `own` columns after those before it.
sequential_contrasts <- function(columns, covariance) {
  root <- chol(covariance[rev(columns), rev(columns), drop = FALSE])
  contrasts <- matrix(0, length(columns), ncol(covariance))
  contrasts[rev(seq_along(columns)), rev(columns)] <-
    backsolve(root, diag(length(columns)), transpose = TRUE)
  contrasts
}

# A function that gives, for each contrast of unit variance, 2 over the variance of its estimated
# variance. Parameters on a bound are held.
satterthwaite <- function(x, fit, columns) {
  model <- without_coefficients(x$model)
  entries <- seq_along(entry_names(model))
  top <- maximum_of(x, fit)[entries]
  free <- top > model$lower[entries] & top < model$upper[entries]
  found <- call_mixed(
    rs_fixed_sensitivity, model, x$control, parameters = as.double(top), fits = fit
  )
  size <- length(coefficient_names(model))
  slopes <- array(found$slopes, c(size, size, length(entries)))[columns, columns, free]
  slopes <- matrix(slopes, length(columns)^2)
  information <- matrix(found$information, length(entries))[free, free, drop = FALSE]
  freedom_function(slopes, information)
}

freedom_function <- function(slopes, information) {
  scales <- sqrt(diag(information))
  seen <- scales > 0
  slopes <- slopes[, seen, drop = FALSE]
  scaled <- if (any(seen)) qr((information / tcrossprod(scales))[seen, seen, drop = FALSE])
  function(contrasts) {
    if (!any(seen)) {
      return(rep(Inf, nrow(contrasts)))
    }
    along <- function(slope) rowSums(contrasts %*% matrix(slope, ncol(contrasts)) * contrasts)
    gradients <- t(matrix(apply(slopes, 2L, along), nrow(contrasts))) / scales[seen]
    2 / colSums(gradients * qr.coef(scaled, gradients), na.rm = TRUE)
  }
}

# The F distribution with the mean of the contrasts' squared t statistics.
pooled_freedom <- function(freedom) {
  if (any(freedom <= 2)) min(freedom) else 2 + 1 / mean(1 / (freedom - 2))
}

ratio_tests <- function(fits, trait) {
  if (!all(vapply(fits, function(x) inherits(x$model, "mixed_model"), NA))) {
    refuse_anova()
  }
  check_one_family(fits)
  picked <- lapply(fits, one_fit, trait)
  fitted <- Map(compared_fit, fits, picked)
  is_same <- function(fit) isTRUE(all.equal(sort(fit$response), sort(fitted[[1L]]$response)))
  if (!all(vapply(fitted, is_same, NA))) {
    abort(
      "argument",
      "The fits must have the same response and records. Drop any with missing values first."
    )
  }
  check_comparable(unname(fits), allow_probes = TRUE)
  table <- do.call(
    rbind, Map(function(x, chosen) glance(x)[chosen$fits, c("df", "logLik", "nobs")], fits, picked)
  )
  if (any(vapply(fits, function(x) has_probes(x$model), NA))) {
    table$logLik <- embedded_logliks(fits, picked)
  }
  models <- Map(function(x, fit) replace(x$model, "fit", list(fit)), fits, fitted)
  ratio_table(models, table, is_on_boundary, obstacle_to_test)
}

# `table` has the `df`, `logLik` and `nobs` of each model. The functions judge a smaller and a
# larger; `obstacle` says why they have no test, or gives NA.
ratio_table <- function(models, table, is_on_boundary, obstacle) {
  models <- models[order(table$df)]
  table <- table[order(table$df), ]
  lost <- c(NA, diff(table$df))
  deviance <- pmax(c(NA, 2 * diff(table$logLik)), 0)
  boundary <- c(FALSE, as.logical(Map(is_on_boundary, models[-length(models)], models[-1L])))
  obstacles <- c(NA, unlist(Map(obstacle, models[-length(models)], models[-1L])))
  regular <- is.na(obstacles)
  boundary <- boundary & regular
  tested <- ifelse(lost > 0L & regular, lost, NA)
  p <- ifelse(
    boundary, boundary_tail(deviance, tested), stats::pchisq(deviance, tested, lower.tail = FALSE)
  )
  table <- data.frame(
    npar = table$df, AIC = 2 * table$df - 2 * table$logLik,
    BIC = log(table$nobs) * table$df - 2 * table$logLik, logLik = table$logLik, Chisq = deviance,
    Df = lost, `Pr(>Chisq)` = replace(p, is.na(tested), NA), row.names = names(models),
    check.names = FALSE
  )
  anova_table(
    table,
    paste0(
      "Likelihood-ratio tests (", models[[1L]]$method, ")",
      if (any(boundary)) {
        paste0("\nWith the null distribution at a boundary: ", toString(names(models)[boundary]))
      },
      paste0(
        "\nNo test of ", names(models)[!regular], ": ", obstacles[!regular], ". Compare AIC.",
        collapse = "", recycle0 = TRUE
      )
    )
  )
}

# Whether the smaller model has fewer random effects, or holds a parameter on its bound.
is_on_boundary <- function(smaller, larger) {
  variances <- function(model) {
    random <- Filter(function(block) block$term <= length(model$effects), model$blocks)
    sum(vapply(random, function(block) {
      count <- if (is_loadings(block)) length(block$positions) else block_sizes(list(block))
      if (isTRUE(block$structure$homogeneous)) block$positions <- rep(block$positions[[1L]], count)
      sum(model$upper[block$positions[seq_len(count)]] > 0)
    }, 0L))
  }
  variances(smaller) < variances(larger) || holds_on_bound(smaller, larger)
}

holds_on_bound <- function(smaller, larger) {
  held <- which(smaller$lower == smaller$upper)
  at <- match(smaller$parameters[held], larger$parameters)
  on_bound <- larger$lower[at] < larger$upper[at] &
    (smaller$lower[held] == larger$lower[at] | smaller$lower[held] == larger$upper[at])
  any(on_bound, na.rm = TRUE)
}

check_one_family <- function(fits) {
  if (!all(vapply(fits, function(x) x$model$has_loglik, NA))) {
    abort("argument", "Fits with `prevalence` have no likelihood to compare. Use `profile_at()`.")
  }
  sampling <- function(x) {
    lapply(x$model$families, function(family) list(family$name, family$link, sum(family$probands)))
  }
  if (length(unique(lapply(fits, sampling))) > 1L) {
    abort("argument", "The fits must have the same `family` and the same probands.")
  }
}
