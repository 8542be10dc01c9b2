# A case-control sample. Its liabilities are not normal, so no latent model fits it. The records are
# taken as Gaussian, and h2 goes to the population's liability scale by the factor of Lee et al.
# (2011). The family holds the `prevalence`, and that factor as `to_liability`.

case_control_model <- function(object, data, asked, method, control) {
  prevalence <- asked$prevalence
  if (!is.numeric(prevalence) || !isTRUE(prevalence > 0 & prevalence < 1)) {
    given <- describe_value(prevalence)
    abort("argument", "`prevalence` must be a number between 0 and 1, not ", given, ".")
  }
  probit <- list(name = "binomial", link = "probit")
  if (!is.null(asked$family) && !identical(asked$family, probit)) {
    abort("argument", "`prevalence` needs a binary trait, with `family = binomial(\"probit\")`.")
  }
  input <- mixed_input(object, data, replace(asked, "family", list(probit)), method, control)
  y <- input$records$y[input$rows, , drop = FALSE]
  model <- mixed_model(input, method, FALSE, asked$known)
  if (any(input$records$trials[input$rows] != 1) || is.null(model$shares)) {
    abort("argument", "`prevalence` needs one outcome for each record, and a model that has `h2`.")
  }
  check_component_names(c(entry_names(model), "h2_observed"))
  cases <- mean(y)
  to_liability <- (prevalence * (1 - prevalence) / stats::dnorm(stats::qnorm(prevalence)))^2 /
    (cases * (1 - cases))
  model$families[[1L]][c("prevalence", "to_liability")] <- list(prevalence, to_liability)
  model$cautions <- c(
    paste0(
      "h2 is on the liability scale: h2_observed times ", signif(to_liability, 4L),
      ", for a prevalence of ", signif(prevalence, 4L), " and ", signif(100 * cases, 3L),
      "% cases. That is right only for distant relatives. The variances are those of the ",
      "0/1 records."
    ),
    setdiff(model$cautions, binary_caution(y, input$genetic))
  )
  model
}

is_case_control <- function(model) !is.null(family_of(model)$prevalence)

case_control_quantities <- function(model, quantity, units) {
  model <- with_coefficients(model, names_used(quantity))
  builtin <- named_quantities(model, NA_character_)
  if (is.null(quantity)) quantity <- c(default_quantities(model, names(builtin)), "h2_observed")
  builtin$h2_observed <- builtin$h2
  top <- if (builtin$h2$kind == "ratio") "numerator" else "top"
  builtin$h2[[top]] <- builtin$h2[[top]] * family_of(model)$to_liability
  asked_quantities(model, quantity, builtin, units)
}
