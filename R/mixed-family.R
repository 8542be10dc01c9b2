# The family of a trait. It is plain data: its `name` ("gaussian", "binomial", "ordinal" or
# "poisson") and its `link`.

gaussian_family <- list(name = "gaussian", link = "identity")

# A trait that is not Gaussian is analysed alone.
family_of <- function(model) model$families[[1L]]

is_latent <- function(model) inherits(model, "mixed_model") && family_of(model)$name != "gaussian"

is_gaussian_mixed <- function(model) inherits(model, "mixed_model") && !is_latent(model)

# The model of any family. `asked` has the user's arguments, and `method` is as the user gave it.
model_of_family <- function(object, data, asked, method, control, joint) {
  family <- as_latent_family(asked$family)
  check_sampling(family, asked$proband, asked$prevalence)
  chosen <- check_choice(method, "method", c("REML", "ML"))
  asked$family <- family
  if (!is.null(asked$prevalence)) {
    return(case_control_model(object, data, asked, chosen, control))
  }
  if (is.null(family)) {
    input <- mixed_input(object, data, asked, chosen, control)
    return(mixed_model(input, chosen, joint, asked$known))
  }
  if (identical(method, "REML")) {
    abort("argument", "REML needs a Gaussian trait. Leave out `method`, and this family uses ML.")
  }
  latent_model(mixed_input(object, data, asked, "ML", control), family, asked)
}

check_sampling <- function(family, proband, prevalence) {
  if (!is.null(proband) && !identical(family$name, "binomial")) {
    abort("argument", "`proband` needs a binary trait, with a binomial `family`.")
  }
  if (!is.null(proband) && !is.null(prevalence)) {
    abort(
      "argument", "Give `proband` for families, whose records tell the prevalence, or ",
      "`prevalence` for a case-control sample, but not both."
    )
  }
}

# NULL for a Gaussian trait.
as_latent_family <- function(family) {
  if (identical(family, "ordinal")) {
    return(list(name = "ordinal", link = "probit"))
  }
  family <- family_object(family)
  given <- if (inherits(family, "family")) paste0(family$family, "(\"", family$link, "\")")
  fitted <- c("binomial(\"probit\")", "binomial(\"logit\")", "poisson(\"log\")")
  if (is.null(family) || identical(given, "gaussian(\"identity\")")) {
    return(NULL)
  }
  if (!isTRUE(given %in% fitted)) {
    abort(
      "argument", "`family` must be gaussian(), ", toString(fitted), " or \"ordinal\", not ",
      c(given, describe_value(family))[[1L]], "."
    )
  }
  list(name = family$family, link = family$link)
}

# A family may be given by its name or its function, as in glm().
family_object <- function(family) {
  known <- list(gaussian = stats::gaussian, binomial = stats::binomial, poisson = stats::poisson)
  if (is.character(family) && isTRUE(family %in% names(known))) family <- known[[family]]
  if (is.function(family)) tryCatch(family(), error = function(error) family) else family
}
