# The residuals of a model of observations: each response less its fitted value.

#' @export
model_residuals.observation_model <- function(model, x, trait, ...) {
  fitted <- model_fitted(model, x, trait, ...)
  if (!is.list(fitted)) fitted <- list(fitted)
  observed <- lapply(model$outputs, exact_responses)
  # A binomial drm() fit has probabilities as its fitted values.
  if (identical(model[["fitted_type"]], "prob")) {
    observed[[1L]] <- observed[[1L]] / predict_from(model, x, NULL, type = "size")
  }
  one_or_list(Map(function(fitted, observed) -fitted + observed, fitted, observed))
}

# For each row of the data, its response, or NA if that was dropped or is known only within limits.
exact_responses <- function(output) {
  has_centre <- output$standard %in% names(standard_means) || !is.null(output$family$quantile)
  if (!has_centre || !is.numeric(output$y) || !is.null(dim(output$y))) {
    abort(
      "argument", "`residuals()` needs a vector of numbers, with a density whose mean or quantile ",
      "function is known. For `", output$label, "`, subtract what `predict()` gives for a `type`."
    )
  }
  ends <- observed_ends(output)
  is_exact <- seq_along(output$y) %in% output$kept & (ends$from == ends$to) %in% TRUE
  replace(output$y, !is_exact, NA)[with_removed_rows(output)]
}
