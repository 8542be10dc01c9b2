# The family of a trait. It is plain data: its `name` ("gaussian", "binomial", "ordinal" or
# "poisson") and its `link`.

gaussian_family <- list(name = "gaussian", link = "identity")

family_of <- function(model, trait = 1L) model$families[[trait]]

# Of the traits that are analysed together, whether each is not Gaussian.
are_latent <- function(families) vapply(families, `[[`, "", "name") != "gaussian"

is_latent <- function(model) inherits(model, "mixed_model") && any(are_latent(model$families))

is_gaussian_mixed <- function(model) inherits(model, "mixed_model") && !is_latent(model)

# The model of any family. `asked` has the user's arguments, and `method` is as the user gave it.
model_of_family <- function(object, data, asked, method, control, joint) {
  method <- check_choice(method, "method", c("REML", "ML"))
  families <- as_families(asked$family, joint, asked$prevalence)
  check_sampling(families[[1L]], asked$proband, asked$prevalence)
  asked[c("families", "joint")] <- list(if (any(are_latent(families))) families, joint)
  input <- mixed_input(object, data, asked, method, control)
  if (!is.null(asked$families)) refuse_structures(model_terms(input), "Gaussian traits")
  model <- mixed_model(input, method, joint, asked$known)
  if (is.null(asked$families)) {
    families_for(families, colnames(model$y), joint)
    return(model)
  }
  model <- latent_model(model, input, asked)
  if (is.null(asked$prevalence)) model else case_control_model(model, asked$prevalence, control)
}

as_families <- function(family, joint, prevalence) {
  is_several <- is.list(family) && !inherits(family, "family") || is.character(family)
  if (!joint && is_several && length(family) > 1L) {
    abort("argument", "A `family` for each trait is for `pedigree_correlation()`.")
  }
  given <- if (is_several && length(family) > 0L) as.list(family) else list(family)
  families <- lapply(given, as_family)
  if (is.null(prevalence)) families else list(case_control_family(families[[1L]], prevalence))
}

# The family of each trait that is analysed with the others: by name if the list has names.
families_for <- function(families, traits, joint) {
  if (!joint) {
    return(families)
  }
  given <- names(families)
  if (!length(families) %in% c(if (is.null(given)) 1L, length(traits)) ||
        !is.null(given) && !setequal(given, traits)) {
    abort(
      "argument", "`family` must be one for all traits, or a list with one for each of ",
      listing(traits, 12L, "`"), ", in that order or by those names."
    )
  }
  unname(if (is.null(given)) rep_len(families, length(traits)) else families[traits])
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

as_family <- function(family) {
  if (identical(family, "ordinal")) {
    return(list(name = "ordinal", link = "probit"))
  }
  family <- family_object(family)
  given <- if (inherits(family, "family")) paste0(family$family, "(\"", family$link, "\")")
  fitted <- c(sprintf("binomial(\"%s\")", c("probit", "logit", "cloglog")), "poisson(\"log\")")
  if (is.null(family) || identical(given, "gaussian(\"identity\")")) {
    return(gaussian_family)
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
