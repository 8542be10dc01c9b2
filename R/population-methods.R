#' Population models
#'
#' `random = ~ a + b | id` gives each subject of a [model of observations][observation-models] its
#' own values of the effects `a` and `b`, which are normal with mean 0. The formulas use them like
#' columns, as in `CL * exp(a)`. With `||` they are independent. The model may have
#' [differential-equations] and any density, and must be one that is [compiled][compiled-models].
#'
#' # Terms and quantities
#' The effects add the terms `sd_a`, `sd_b` and `cor_a_b`. They need no start, but `start`, `lower`
#' and `upper` may name a standard deviation, or the correlation of two effects. A standard
#' deviation of 0 and a correlation of -1 or 1 are legal estimates and ends, and [profile_at()]
#' tests them as boundaries.
#'
#' A quantity is that of the typical subject, whose effects are 0. It may use the effects' terms, as
#' the coefficient of variation `~ sqrt(exp(sd_a^2) - 1)` does.
#'
#' # The likelihood
#' Each subject's effects are integrated out by adaptive Gauss-Hermite quadrature, which with one
#' node is Laplace's approximation. The number of nodes is chosen for your data, so that a finer
#' rule moves no end by more than 1% of its distance from the estimate. The check `approximation`
#' of [profile_checks()] reports what is left, and fails if the finest rule that the number of
#' effects allows does not serve. It also fails if a subject's effects have further modes that
#' matter, since the rule is centred on one. Fits of `nlme()` and `nlmer()` get the same likelihood.
#'
#' The profile takes several passes. `update()` of a run that was stopped begins them again, so give
#' it a larger `max_seconds`.
#'
#' # Methods
#' * [ranef()] gives each subject's most probable effects with their standard errors. `shrinkage` is
#'   1 less an effect's spread among the subjects over its standard deviation.
#' * [fixef()] gives the typical subject's parameters, and [VarCorr()] the effects' covariance. The
#'   residual spread is not in that: [sigma()] gives it.
#' * `fitted()`, `residuals()` and `predict()` use the subjects' effects. With `re.form = NA` they
#'   are for the typical subject, and `predict()` then gives confidence intervals too. With dose
#'   records, `newdata` still needs a subject's ID, whose doses then apply, or doses of its own.
#' * `simulate()` and [profile_calibrate()] draw new effects and new observations.
#' * `anova()` compares nested models of the same data.
#' * `autoplot(x, "percentiles")` sets the data's 5th, 50th and 95th percentiles against those of
#'   simulated studies.
#' @references Pinheiro, J. C. and Bates, D. M. (1995). Approximations to the log-likelihood
#'   function in the nonlinear mixed-effects model. *Journal of Computational and Graphical
#'   Statistics* 4, 12-35.
#' @examples
#' x <- profile_lik(
#'   circumference ~ dnorm((size + tree) * plogis(age, middle, spread), sigma),
#'   c("size", "sd_tree"),
#'   start = c(size = 200, middle = 700, spread = 350, sigma = 10), lower = 0, data = Orange,
#'   random = ~ tree | Tree
#' )
#' x
#' ranef(x)
#' @name population-models
NULL

# The `values` and the `errors`, with a row for each subject.
subject_effects <- function(x) {
  effects <- x$model$random$effects
  count <- length(effects)
  top <- maximum_of(x)
  found <- subject_modes(x$model, top)
  # Each effect's variance is a weighted sum of the covariances of the standard ones.
  weights <- apply(effects_of(x$model, top, diag(count)), 2L, function(row) outer(row, row))
  list(
    values = `colnames<-`(effects_of(x$model, top, matrix(found$modes, count)), effects),
    errors = sqrt(crossprod(matrix(found$covariances, count^2), matrix(weights, count^2)))
  )
}

#' @export
model_fixef.population_model <- function(model, x, ...) {
  maximum_of(x)[-seq_len(covariance_count(model))]
}

#' @export
model_covariances.population_model <- function(model, x, trait) {
  effects <- model$random$effects
  covariance <- crossprod(effects_of(model, maximum_of(x), diag(length(effects))))
  dimnames(covariance) <- list(effects, effects)
  are_independent <- !any(startsWith(names(model$random$reported), "cor_"))
  absent <- are_independent & row(covariance) != col(covariance)
  stats::setNames(list(with_absent(covariance, absent)), model$random$id)
}

#' @export
model_ranef.population_model <- function(model, x, ...) {
  x <- verified(x, character())
  found <- subject_effects(x)
  deviations <- reported_point(model, maximum_of(x))[paste0("sd_", model$random$effects)]
  shrinkage <- ifelse(deviations > 0, 1 - apply(found$values, 2L, stats::sd) / deviations, NA)
  table <- data.frame(
    id = subjects_of(model),
    effect = model$random$effects[col(found$values)],
    estimate = c(found$values), std.error = c(found$errors),
    shrinkage = unname(shrinkage)[col(found$values)]
  )
  stats::setNames(table, c(model$random$id, names(table)[-1L]))
}

# What the methods of a model of observations take: the result with the subjects' own effects or
# with none, and the `whole` one.
typical_result <- function(x, is_individual = FALSE) {
  whole <- verified(x, character())
  x$model <- typical_model(whole$model, if (is_individual) subject_effects(whole)$values)
  x$fits$parameters <- x$fits$parameters[, x$model$parameters, drop = FALSE]
  x$stored <- list(points = x$fits$parameters[0L, , drop = FALSE], loglik = numeric())
  replace(x, "whole", list(whole))
}

#' @export
predict_from.population_model <- function(
  model, x, newdata, interval = "none",
  re.form = NULL, se.fit = FALSE, ... # nolint: object_name_linter.
) {
  interval <- check_interval(interval)
  is_individual <- wants_random(re.form)
  if (interval == "prediction" || is_individual && interval != "none") {
    abort(
      "argument",
      "A population has intervals only for its typical subject: give `re.form = NA` and ",
      "`interval = \"confidence\"`. For the spread of new subjects, use simulate()."
    )
  }
  if (isTRUE(se.fit) && is_individual) refuse_random_interval("standard error")
  x <- typical_result(x, is_individual)
  if (!is.null(newdata) && is_individual) {
    subjects <- subjects_of(model)
    with_effects <- function(table) {
      id <- or_null(group_column(table, model$random$id))
      if (is.null(id) || !all(id %in% subjects)) {
        abort(
          "argument", "Each new row needs a fitted `", model$random$id,
          "`. For the typical subject, give `re.form = NA`."
        )
      }
      with_effect_columns(list(table), x$model, subjects)[[1L]]
    }
    is_several <- has_table_for_each(newdata, formulas_of(model))
    newdata <- if (is_several) lapply(newdata, with_effects) else with_effects(newdata)
  }
  predict_from(x$model, x, newdata, interval = interval, se.fit = se.fit, ...)
}

#' @export
model_fitted.population_model <- function(model, x, trait, ...) predict_from(model, x, NULL, ...)

#' @export
model_sigma.population_model <- function(model, x) {
  x <- typical_result(x, TRUE)
  model_sigma(x$model, x)
}

with_drawn_effects <- function(model, parameters) {
  layout <- effect_layout(model)
  standard <- matrix(stats::rnorm(layout$count * layout$subjects), layout$count)
  typical_model(model, `colnames<-`(effects_of(model, parameters, standard), model$random$effects))
}

#' @export
drawn_responses.population_model <- function(model, parameters, count = 1L) {
  draws <- replicate(count, simplify = FALSE, {
    typical <- with_drawn_effects(model, parameters)
    drawn_responses(typical, parameters[typical$parameters])
  })
  do.call(Map, c(list(c), draws))
}

#' @export
model_anova.population_model <- function(model, x, trait, fits, ...) {
  models <- lapply(fits, `[[`, "model")
  seen <- function(model) {
    unname(lapply(model[["outputs"]], function(output) sort(output$y[output$kept])))
  }
  if (length(fits) < 2L || length(unique(lapply(models, seen))) > 1L) {
    abort("argument", "`anova()` compares two or more formula models of the same observations.")
  }
  spreads <- function(model) {
    sum(model$upper[which(startsWith(as.character(names(model$random$reported)), "sd_"))] > 0)
  }
  ratio_table(
    models,
    do.call(rbind, lapply(fits, function(x) glance(x)[c("df", "logLik", "nobs")])),
    function(smaller, larger) spreads(smaller) < spreads(larger) || holds_on_bound(smaller, larger),
    function(smaller, larger) NA
  )
}

#' @export
model_anova.observation_model <- function(model, ...) model_anova.population_model(model, ...)
