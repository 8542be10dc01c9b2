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
#' its counts, without the extra zeros. A `mode` or `component` that asks for other means is
#' refused, and so are `rescale` and `vcov.`.
#'
#' An offset is included, at the means of its variables, whether it is a term of the formula or the
#' fit's argument. So `offset(log(time))` gives counts for the mean time, or for the time in `at`.
#' emmeans on the fit itself may take the mean of `log(time)` instead. Give `offset = 0` for rates.
#' Rows of weight 0 count neither in the means of covariates nor in the weights of cells.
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
  inputs <- x$model[["inputs"]]
  if (is.null(data)) data <- untransformed(part$frame, inputs)
  terms <- `environment<-`(part$recipe$terms, records_scope(x$model))
  constants <- union(attr(inputs, "constants"), setdiff(base_constants, names(data)))
  lost <- setdiff(all.vars(terms), c(names(data), constants))
  if (length(lost) > 0L) {
    abort("argument", "The result lacks ", listing(lost, quote = "`"), ". Give the `data` again.")
  }
  response <- response_code(x$model, part)
  if (!is.null(response_scaling(response, x$model$frame))) response <- quote(response)
  formula <- call("~", with_numbers(response, x$model), 1)
  terms <- with_own_offsets(terms, constants, x$model)
  found <- emmeans::recover_data(
    call("lik_profile", formula), terms, NULL, data = data, params = constants
  )
  weights <- stats::model.weights(part$frame)
  if (length(weights) == nrow(found)) found[["(weights)"]] <- weights
  found
}

# emmeans would compute the offsets, and the constants of the response, in today's workspace.
with_own_offsets <- function(terms, constants, model) {
  for (place in attr(terms, "offset") + 1L) {
    code <- attr(terms, "variables")[[place]]
    columns <- lapply(stats::setNames(nm = setdiff(all.vars(code), constants)), as.name)
    attr(terms, "variables")[[place]] <- as.call(c(offset_function(code, model), columns))
  }
  terms
}

# emmeans reads this function's text as a formula, so its body is one plain call.
offset_function <- function(code, model) {
  force(code)
  function(...) offset_in_grid(code, model, ...)
}

offset_in_grid <- function(.code, .model, ...) {
  new <- new_records(list(...), FALSE, .model)
  eval(in_new_records(.code, new), new$data, new$env)
}

with_numbers <- function(code, model) {
  constants <- intersect(all.vars(code), as.character(attr(model[["inputs"]], "constants")))
  values <- mget(constants, records_scope(model), ifnotfound = list(NULL), inherits = TRUE)
  substituted(code, lapply(Filter(is_single_number, values), as.double))
}

# The `center` and `scale` of a response that is a call of scale(), or NULL.
response_scaling <- function(code, frame) {
  if (!is_call_to(code, "scale")) {
    return(NULL)
  }
  fitted <- attr(attr(frame, "terms"), "predvars")[[2L]]
  found <- Map(function(key, argument) {
    value <- attr(frame[[deparse1(code)]], key)
    if (is.null(value) && is_call_to(fitted, "scale")) fitted[[argument]] else value
  }, scaling_keys, names(scaling_keys))
  found <- Filter(is_single_number, found)
  if (length(found) > 0L) with_defaults(found, list(center = 0, scale = 1))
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
  check_emmeans_options(list(...), x$model, part)
  design <- as.matrix(new_design(part$recipe, new_records(grid, FALSE, x$model))$X)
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
    misc = with_scaling(link_labels(x$model, part), x$model, part)
  )
}

# These options of emmeans' own methods ask for other means or errors than a result gives.
check_emmeans_options <- function(given, model, part) {
  regression <- model[["regression"]]
  is_ordinal <- !is.null(regression$thresholds) || identical(part$family$name, "ordinal")
  is_inflated <- !is.null(regression$predictors[["zero"]])
  modes <- c(
    "latent"[is_ordinal], "count"[is_inflated && isTRUE(given[["lin.pred"]])],
    "satterthwaite"[is_gaussian_mixed(model)]
  )
  met <- list(mode = modes, component = "cond", rescale = NULL, vcov. = NULL)
  for (name in intersect(names(met), names(given))) {
    if (!is.character(given[[name]]) || anyNA(pmatch(given[[name]], met[[name]]))) {
      scale <- if (is_ordinal) "the latent scale" else if (is_inflated) "the counts' predictor"
      abort(
        "argument", "A result's adjusted means are those of ", c(scale, "its predictor")[[1L]],
        ", so this `", name, "` cannot be met. Give emmeans the fit itself, or use ",
        "`predict(type = \"response\")`."
      )
    }
  }
}

# emmeans undoes a link as `tran`, and then a transformation of the response as `tran2`.
with_scaling <- function(labels, model, part) {
  scaling <- response_scaling(response_code(model, part), model$frame)
  if (!is.null(scaling)) {
    undone <- emmeans::make.tran("scale", y = 0, center = scaling$center, scale = scaling$scale)
    labels[[if (is.null(labels[["tran"]])) "tran" else "tran2"]] <- undone
  }
  labels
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
