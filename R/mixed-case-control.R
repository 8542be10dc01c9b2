# A case-control sample. Its liabilities are not normal, so Rust takes the likelihood of its pairs,
# given the sampling. The family holds the `prevalence`, and as `scales` what multiplies the genetic
# share to give `h2` and `h2_observed`.

case_control_family <- function(family, prevalence) {
  if (!is.numeric(prevalence) || !isTRUE(prevalence > 0 & prevalence < 1)) {
    given <- describe_value(prevalence)
    abort("argument", "`prevalence` must be a number between 0 and 1, not ", given, ".")
  }
  probit <- list(name = "binomial", link = "probit")
  if (!identical(family, gaussian_family) && !identical(family, probit)) {
    abort("argument", "`prevalence` needs a binary trait, with `family = binomial(\"probit\")`.")
  }
  probit
}

# From the latent `model` of the same records.
case_control_model <- function(model, prevalence, control) {
  if (family_of(model)$overdispersed || !has_heritability(model) ||
        any(block_sizes(model$blocks) > 1L) || length(model$blocks) > length(model_terms(model))) {
    abort(
      "argument", "`prevalence` needs one outcome for each record, a relationship matrix, and one ",
      "variance for each term."
    )
  }
  if (!has_mean(model$X, control)) abort("formula", "A model with `prevalence` needs an intercept.")
  cases <- mean(model$y)
  # The factor of Lee et al. (2011).
  to_observed <- cases * (1 - cases) *
    (stats::dnorm(stats::qnorm(prevalence)) / (prevalence * (1 - prevalence)))^2
  model$families[[1L]][c("prevalence", "scales")] <- list(
    as.double(prevalence), c(h2 = 1, h2_observed = to_observed)
  )
  model[c("method", "has_loglik")] <- list("pairwise likelihood", FALSE)
  model$cautions <- c(
    paste0(
      "h2 is on the liability scale of a population with a prevalence of ", signif(prevalence, 4L),
      ". The sample has ", signif(100 * cases, 3L), "% cases."
    ),
    model$cautions
  )
  model
}

is_case_control <- function(model) !is.null(family_of(model)$prevalence)
