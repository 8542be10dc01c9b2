#' Adjusted means with emmeans
#'
#' The package emmeans takes a result in place of a fit, and gives adjusted means, their
#' differences and their letters. This works for [pedigree_profile()] and [pedigree_correlation()]
#' with a formula, and for [profile_lik()] of a fit that has one linear predictor for its mean. With
#' several traits, give `trait` to `emmeans()`.
#'
#' The means are those of the fixed effects, with every random effect at 0. To compare the levels
#' of a random term, use [breeding_differences()]. The fractions of genetic groups are held at their
#' means over the records. A mean that the data do not determine is marked as not estimable.
#'
#' emmeans makes Wald intervals from [vcov()][mixed-methods]. For profile intervals, give the rows
#' wanted to [predict()][predict.lik_profile].
#'
#' A linear mixed model has Satterthwaite's degrees of freedom, as in [anova.lik_profile()]. Any
#' other model has those of its F cutoff, or infinitely many if its cutoff is the chi-square. The
#' argument `df` of `emmeans()` replaces them.
#'
#' emmeans knows the link and any transformation of the response, so `type = "response"` undoes
#' them. An ordinal response has its means on the latent scale. A zero-inflated model has those of
#' its counts.
#'
#' @references Searle, S. R., Speed, F. M. and Milliken, G. A. (1980). Population marginal means in
#'   the linear model: an alternative to least squares means. *The American Statistician* 34,
#'   216-221.
#' @examplesIf requireNamespace("emmeans", quietly = TRUE)
#' x <- pedigree_profile(yield ~ Variety + nitro + (1 | Block / Variety), nlme::Oats)
#' means <- emmeans::emmeans(x, "Variety")
#' means
#' pairs(means)
#' @name adjusted-means
NULL

# emmeans shows a text that this returns as its error, and hides the cause of any other.
#' @exportS3Method emmeans::recover_data
recover_data.lik_profile <- function(object, data = NULL, trait = NULL, ...) { # nolint
  tryCatch(predictor_data(upgrade(object), data, trait), proflik_error = conditionMessage)
}

predictor_data <- function(x, data, trait) {
  part <- linear_part(x$model, x, trait)
  if (is.null(part$recipe) || is.null(part$frame)) {
    abort(
      "argument", "Adjusted means need a model whose formula gives all its columns and its ",
      "offset, fitted by this version."
    )
  }
  linear <- x$model[["regression"]]$predictors$mean
  if (!is.null(linear)) check_offset_in_formula(linear, x$model$frame)
  terms <- `environment<-`(part$recipe$terms, globalenv())
  if (is.null(data)) data <- untransformed(part$frame, x$model[["inputs"]])
  # Any other name must be a constant, such as the degree of a polynomial.
  constants <- setdiff(all.vars(terms), names(data))
  is_constant <- function(name) NROW(get0(name, globalenv(), ifnotfound = data)) < nrow(data)
  lost <- Filter(Negate(is_constant), constants)
  if (length(lost) > 0L) {
    abort("argument", "The result lacks ", listing(lost, quote = "`"), ". Give the `data` again.")
  }
  formula <- call("~", response_code(x$model, part), 1)
  found <- emmeans::recover_data(
    call("lik_profile", formula), terms, NULL, data = data, params = constants
  )
  weights <- stats::model.weights(part$frame)
  if (length(weights) == nrow(found)) found[["(weights)"]] <- weights
  found
}

# The frame with the columns that its variables were computed from.
untransformed <- function(frame, inputs) {
  if (is.null(inputs)) {
    return(frame)
  }
  inputs <- inputs[match(rownames(frame), rownames(inputs)), , drop = FALSE]
  replace(frame, names(inputs), inputs)
}

# emmeans reads the transformation of the response from this.
response_code <- function(model, part) {
  formula <- model[["formula"]]
  if (is.list(formula)) formula <- formula[[min(part$column, length(formula))]]
  code <- if (length(formula) == 3L) formula[[2L]]
  if (NCOL(model[["y"]]) > 1L && inherits(model, "mixed_model") && is_call_to(code, "cbind")) {
    code <- if (length(code) == ncol(model$y) + 1L) code[[part$column + 1L]]
  }
  is_measured <- is.numeric(part$frame[[1L]]) && !inherits(part$frame[[1L]], "Surv")
  if (is.null(code) || !is_measured) quote(response) else code
}

#' @exportS3Method emmeans::emm_basis
emm_basis.lik_profile <- function(object, trms, xlev, grid, trait = NULL, ...) { # nolint
  x <- upgrade(object)
  part <- linear_part(x$model, x, trait)
  design <- as.matrix(new_design(part$recipe, new_records(grid, globalenv(), FALSE, x$model))$X)
  if (!is.null(part$further)) design <- with_constants(design, Matrix::colMeans(part$further))
  columns <- colnames(design) <- make.unique(colnames(design))
  estimated_columns(design, part$estimates)
  # emmeans takes NA for an aliased coefficient, and leaves it out of the covariance matrix.
  own <- match(columns, names(part$estimates))
  estimates <- replace(unname(part$estimates[own]), is.na(own) & is_absorbed(columns), 0)
  whole <- model_vcov(x$model, x, part$column)
  rows <- if (has_regression(x$model)) match(part$parameters, rownames(whole))[own] else own
  directions <- aliased_directions(part)
  cuts <- x$model[["regression"]]$thresholds
  # The latent scale has its origin at the mean of the thresholds.
  if (!is.null(cuts)) {
    design <- with_constants(design, -colMeans(cuts$map))
    estimates <- c(estimates, unname(maximum_of(x)[cuts$columns]))
    rows <- c(rows, match(x$model$parameters[cuts$columns], rownames(whole)))
    if (!is.null(directions)) directions <- t(with_constants(t(directions), 0 * cuts$columns))
  }
  rows <- rows[!is.na(estimates)]
  covariance <- unname(whole)[rows, rows, drop = FALSE]
  list(
    X = design, bhat = estimates, V = replace(covariance, is.na(covariance), 0),
    nbasis = if (is.null(directions)) matrix(NA) else qr.Q(qr(directions)),
    dffun = function(k, dfargs) dfargs$of(k), dfargs = list(of = contrast_freedom(x, part, rows)),
    misc = link_labels(x$model, part)
  )
}

with_constants <- function(design, values) {
  cbind(design, t(values)[rep(1L, nrow(design)), , drop = FALSE])
}

# A function for the degrees of freedom of a contrast, whose elements are those at `order` of the
# estimates.
contrast_freedom <- function(x, part, order) {
  if (!is_gaussian_mixed(x$model)) {
    return(constant_function(c(x$model[["scale"]][["df"]], Inf)[[1L]]))
  }
  unit_contrast_function(satterthwaite(x, part$fit, part$places), part$covariance(), order)
}

constant_function <- function(value) {
  force(value)
  function(...) value
}

unit_contrast_function <- function(freedom, covariance, order) {
  force(freedom)
  places <- match(seq_len(ncol(covariance)), order)
  function(contrast) {
    contrast <- rbind(contrast[places])
    variance <- sum(contrast %*% covariance * contrast)
    if (isTRUE(variance > 0)) freedom(contrast / sqrt(variance)) else NA_real_
  }
}

link_labels <- function(model, part) {
  family <- if (inherits(model, "glm_model")) model$user$family
  name <- if (is.null(family)) part$link$name else family$link
  if (name == "identity" || identical(part$family$name, "ordinal")) {
    return(list())
  }
  means_by <- function(link) link$linkinv(trial_means)
  is_named <- is.null(family) || agree(or_null(means_by(stats::make.link(name))), means_by(family))
  functions <- c(family[c("linkfun", "linkinv", "mu.eta", "valideta")], name = name)
  list(
    tran = if (is_named) name else functions,
    inv.lbl = if (name %in% glmm_links$binomial) "prob" else "response"
  )
}
