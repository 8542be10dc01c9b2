# Generalised linear mixed models, which Rust integrates by Laplace's approximation or adaptive
# quadrature. The fields are those of R/adapter-predictors.R, the random effects enter the predictor
# `mean`, and there are also:
#
# link      of a binomial response, or with the predictors `lower` and `upper` of an ordinal one;
#           without one, the response is counts
# expected  whether the determinant has the expected information, as in lme4, or the observed
# nodes     the number of those of a quadrature rule, for one term with one column; or NULL
# constant  what the log-likelihood has besides

# The links of each family under which every predictor is allowed.
glmm_links <- list(
  binomial = c("logit", "probit", "cloglog", "cauchit"), poisson = "log", nbinom2 = "log"
)

# One node is Laplace's approximation, which needs no rule.
quadrature_nodes <- function(count) if (count > 1L) as.integer(count)

# `fields` have their columns among the parameters in `box`, which come after the covariances.
glmm_model <- function(fields, terms, box) {
  before <- count_covariances(terms)
  fields$predictors <- shifted_predictors(fields$predictors, before)
  fields$logged <- before + fields$logged
  # Rows without weight stay, so that every level has one. They must add nothing.
  fields$response$y[fields$weights == 0] <- 0
  covariance_model("glmm_model", fields, terms, box)
}

#' @export
open_model.glmm_model <- function(model, control) {
  if (has_rule(model)) {
    return(open_integrated(model))
  }
  predictors <- lapply(model$predictors, function(predictor) {
    offset <- as.double(predictor$offset)
    list(x = predictor$x, columns = as.integer(predictor$columns), offset = offset)
  })
  family <- c(predictors, list(
    kind = "laplace", link = c(model[["link"]], "log")[[1L]], logged = as.integer(model$logged),
    weights = as.double(model$weights), constant = model$constant,
    expected = isTRUE(model$expected), start = model$start
  ))
  problem <- effects_problem(model, model$response$y, control, family)
  call_rust(rs_open_mixed, problem = problem)["batch"]
}

#' @export
likelihood_of.glmm_model <- function(model) in_rust(model)[c("loglik", "gradient")]

#' @export
effect_layout.glmm_model <- function(model) grouped_layout(model, column_units(model))

# The rows are those of the same model without effects, whose mean then gets them.
#' @export
rows_of.glmm_model <- function(model, tape) {
  layout <- effect_layout(model)
  model$response$subject <- layout$subject
  used <- weighted_rows(model)
  is_ordinal <- !is.null(model$predictors[["upper"]])
  rows <- if (is_ordinal) {
    used$predictors$location <- used$predictors$mean
    used$distribution <- list(name = link_distributions[[model$link]])
    rows_of.interval_model(used)
  } else if (is.null(model[["link"]])) {
    rows_of.count_model(used)
  } else {
    binomial <- list(link = list(name = model$link), variance = list(name = "binomial"))
    y <- used$response$y
    list(
      tables = list(glm_table(binomial, used$predictors$mean, y, used$weights)),
      constant = sum(used$weights * saturated_binomial(y))
    )
  }
  effect <- row_effects(model, layout, tape)[[1L]]
  rows$tables[[1L]]$effect <- list(
    predictor = if (is_ordinal) 3L else 1L,
    call = traced_on(tape, quote(effect[rows]), effect = effect, rows = model$weights > 0)$id,
    subjects = as.double(used$response$subject), is_expected = isTRUE(model$expected)
  )
  rows$constant <- sum(rows$constant, model$constant)
  c(rows, tape_fields(tape), list(integration = integration_of(model, layout)))
}
