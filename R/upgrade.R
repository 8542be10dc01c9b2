# The door through which every result comes in. It brings those of earlier releases to the layout
# that R/result.R describes. Nothing else in the package knows an earlier format.

upgrade <- function(x) {
  if (!inherits(x, "lik_profile")) {
    abort("argument", "`x` must be a `lik_profile`, not ", describe_value(x), ".")
  }
  format <- if (is.list(x)) x[["format"]]
  if (identical(format, result_format)) {
    return(x)
  }
  if (!is.integer(format) || !isTRUE(format %in% seq_len(result_format))) {
    abort(
      "format", "This result has format ", describe_value(format), ", and this version of proflik ",
      "reads formats up to ", result_format, ". Install the version that saved it, or a later one."
    )
  }
  if (format == 1L) x <- with_fields_of_format_2(from_format_1(x))
  if (format <= 2L) x <- with_fields_of_format_3(x)
  if (format <= 3L) x <- with_fields_of_format_4(x)
  if (format <= 4L) x <- with_fields_of_format_5(x)
  if (format <= 5L) x <- with_fields_of_format_6(x)
  with_fields_of_format_7(x)
}

# Format 7 gives each model that has a quadrature rule the number of its `nodes`. A population's
# rule was scaled otherwise, so its values are not today's to the last digits. An nlme() fit had
# a linearised likelihood, which is one node's unless the variances follow the fitted values.
with_fields_of_format_7 <- function(x) {
  model <- x$model
  if (inherits(model, "glmm_model") && !is.null(model[["nodes"]])) {
    x$model$nodes <- length(model$nodes$z)
  } else if (is_population(model)) {
    x$model$nodes <- model$random$nodes
    x$model$random$nodes <- NULL
    x$stored$loglik[] <- NA
  } else if (inherits(model, "nonlinear_mixed_model")) {
    sizes <- typical_sizes(model)
    x$model[c("nodes", "kept", "sizes", "modes")] <- list(1L, seq_along(model$y), sizes, NULL)
    if (depends_on_fitted(model$variances)) x$stored$loglik[] <- NA
  }
  replace(x, "format", 7L)
}

# Format 6 also adds intervals and truncation, which an earlier release would leave out.
with_fields_of_format_6 <- function(x) {
  x$control <- with_defaults(x$control, list(compile = TRUE))
  x$fits <- with_defaults(x$fits, list(obstacle = NA_character_))
  replace(x, "format", 6L)
}

# Format 5 also adds kinds of term and of quantity, which an earlier release would misread.
with_fields_of_format_5 <- function(x) {
  if (inherits(x$model, "mixed_model") && !has_probes(x$model)) {
    x$model <- without_probes(x$model)
  } else if (has_probes(x$model)) {
    probes <- x$model$probes[x$fits$fit]
    found <- replace(x$fits, c("probes", "centre"), list(probes, x$fits$parameters))
    x$model$centres <- with_probes_of(x$model, found)$centres
  }
  replace(x, "format", 5L)
}

# What format 4 has and format 3 lacks. A new field, column or setting gets its default here.
with_fields_of_format_4 <- function(x) {
  if (inherits(x$model, "mixed_model")) {
    x$model$families <- lapply(x$model$families, family_of_format_4)
    x$quantities <- lapply(x$quantities, quantity_of_format_4)
  }
  x
}

# Before format 4, a count had its residual held at 0, and totals had only the link's. A
# case-control sample was fitted as Gaussian, and its share was scaled to give h2.
family_of_format_4 <- function(family) {
  if (family$name != "gaussian") family$overdispersed <- family$name == "poisson"
  if (!is.null(family$to_liability)) family$scales <- c(h2 = family$to_liability, h2_observed = 1)
  family[names(family) != "to_liability"]
}

quantity_of_format_4 <- function(quantity) {
  if (quantity$kind == "observed") quantity[c("trait", "row")] <- list(1L, 1L)
  if (quantity$kind == "function") {
    quantity$derived <- lapply(quantity$derived, quantity_of_format_4)
  }
  quantity
}

# What format 3 has and format 2 lacks.
with_fields_of_format_3 <- function(x) {
  laws <- x$reference[["laws"]]
  if (!is.null(laws)) x$reference$laws <- lapply(laws, with_defaults, list(deficit = 0))
  x$model <- with_families(x$model)
  x$format <- 3L
  x
}

# Before format 3, a subclass told the family, and what goes with that were fields of the model.
with_families <- function(model) {
  if (!inherits(model, "mixed_model") || !is.null(model[["families"]])) {
    return(model)
  }
  moved <- c("trials", "probands", "margins", "levels", "scores", "prevalence", "to_liability")
  family <- if (inherits(model, "latent_model")) model[["family"]] else gaussian_family
  family <- c(family, unclass(model)[intersect(moved, names(model))])
  model[c("family", moved)] <- NULL
  model$families <- rep(list(family), joint_traits(model))
  structure(model, class = setdiff(class(model), c("latent_model", "case_control_model")))
}

# What format 2 has and format 1 lacks.
with_fields_of_format_2 <- function(x) {
  x$control <- with_defaults(x$control, profile_control())
  x$model <- with_defaults(x$model, list(has_loglik = TRUE, reserved = character()))
  evidence <- list(.basis = NA_character_, .nan = FALSE, .last = NA_real_, .deviance = NA_real_)
  for (side in c("low", "high")) {
    x$sets <- with_defaults(x$sets, stats::setNames(evidence, paste0(side, names(evidence))))
  }
  x$fits <- with_defaults(x$fits, list(quantity_evaluations = NA_real_, finished = TRUE))
  x$terms <- with_defaults(x$terms, list(finished = TRUE))
  x$trace <- trace_table()
  x$format <- 2L
  x
}
