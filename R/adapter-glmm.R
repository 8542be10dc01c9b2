# Generalised linear mixed models, which Rust integrates by Laplace's approximation or adaptive
# quadrature. The fields are those of R/adapter-predictors.R, the random effects enter the predictor
# `mean`, and there are also:
#
# link      of a binomial response, or with the predictors `lower` and `upper` of an ordinal one;
#           without one, the response is counts
# expected  whether the determinant has the expected information, as in lme4, or the observed
# nodes     the `z` and `w` of a Gauss-Hermite rule, for one term with one column
# constant  what the log-likelihood has besides

# The links of each family under which every predictor is allowed.
glmm_links <- list(
  binomial = c("logit", "probit", "cloglog", "cauchit"), poisson = "log", nbinom2 = "log"
)

# One node is Laplace's approximation, which needs no rule.
hermite_rule <- function(count) if (count > 1L) call_rust(rs_hermite_rule, count = count)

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
  predictors <- lapply(model$predictors, function(predictor) {
    offset <- as.double(predictor$offset)
    list(x = predictor$x, columns = as.integer(predictor$columns), offset = offset)
  })
  family <- c(predictors, list(
    kind = "laplace", link = c(model[["link"]], "log")[[1L]], logged = as.integer(model$logged),
    weights = as.double(model$weights), constant = model$constant,
    expected = isTRUE(model$expected), nodes = as.double(model$nodes$z),
    shares = as.double(model$nodes$w), start = model$start
  ))
  problem <- effects_problem(model, model$response$y, control, family)
  call_rust(rs_open_mixed, problem = problem)["batch"]
}

#' @export
likelihood_of.glmm_model <- function(model) in_rust(model)[c("loglik", "gradient")]
