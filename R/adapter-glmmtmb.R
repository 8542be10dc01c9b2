# Fits of glmmTMB::glmmTMB(). A linear mixed model runs on ours, and the commonest families on
# R/adapter-glmm.R. Any other is computed by the fit's own TMB object.

#' @export
as_lik_model.glmmTMB <- function(object, ...) {
  check_fit(object, "glmmTMB", ...)
  info <- object$modelInfo
  # The call need not show what the TMB object was made with.
  made <- object$obj$env
  holds <- function(map) anyNA(map) || anyDuplicated(map) > 0L
  refuse_features(c(
    priors = length(made$data$prior_distrib) > 0L,
    "random effects in `dispformula`" = length(info$reTrms$disp$cnms) > 0L,
    "`dispformula = ~ 0`" =
      info$family$family == "gaussian" && identical(info$allForm$dispformula[[2L]], 0)
  ))
  parts <- glmmtmb_parts(object)
  refuse_features(c("parameters held or tied by `map`" = any(vapply(made$map, holds, NA))))
  loglik <- -object$fit$objective
  fitter <- glmmtmb_fitter(object)
  if (is_linear_mixed(parts)) {
    parts$residual <- parts$dispersion
    parts$beta <- parts$coefficients$cond
    return(linear_mixed_model(object, parts, info$REML, loglik, fitter))
  }
  refuse_features(c(`REML, unless it is a linear mixed model,` = info$REML))
  model <- if (is_common_glmm(parts)) glmmtmb_glmm(parts) else glmmtmb_model(object, parts)
  model$notes <- left_out_notes(parts$dropped)
  model <- with_glmmtmb_predictors(model, object, parts)
  is_count <- grepl("nbinom|betabinomial", parts$family) && !is.null(parts$dispersion)
  size <- if (is_count) max(parts$dispersion, mean(parts$y) / parts$dispersion) else 1
  slack <- glmmtmb_slack + gamma_rounding(size, parts$weights)
  reproducing(with_aliased(model, parts$aliased), loglik, slack, fitter)
}

# The families whose mean is the inverse link of the predictor, as a truncated one's is not.
glmmtmb_mean_families <- c(
  "gaussian", "binomial", "betabinomial", "poisson", "nbinom1", "nbinom2", "nbinom12", "compois",
  "genpois", "Gamma", "beta", "tweedie", "t", "lognormal", "skewnormal"
)

with_glmmtmb_predictors <- function(model, object, parts) {
  info <- object$modelInfo
  predictor <- function(part, design, offset, prefix) {
    named_predictor(
      model, info$terms[[part]]$fixed, object$frame, attr(design, "contrasts"),
      names(parts$coefficients[[part]]), offset, prefix
    )
  }
  predictors <- list(mean = predictor("cond", parts$x, parts$offset, ""))
  if (length(parts$coefficients$zi) > 0L) {
    predictors$zero <- predictor("zi", parts$designs$zi, parts$offsets$zi, "zi~")
  }
  with_regression(
    model, object, object$frame, predictors, link = parts$link, zero_link = "logit",
    family = list(name = parts$family, link = parts$link),
    lacks_mean = if (!parts$family %in% glmmtmb_mean_families) parts$family,
    covariance = glmmtmb_covariance(object, parts), modes = glmmtmb_modes(object)
  )
}

# The names of vcov() differ between versions.
glmmtmb_covariance <- function(object, parts) {
  covariance <- object$sdr$cov.fixed
  rows <- which(rownames(covariance) %in% c("beta", "betazi"))
  names <- names(glmmtmb_box(parts)$start)[seq_along(rows)]
  `rownames<-`(covariance[rows, rows, drop = FALSE], names)
}

glmmtmb_modes <- function(object) {
  modes <- glmmTMB::ranef(object, condVar = FALSE)
  c(modes$cond, stats::setNames(as.list(modes$zi), sprintf("zi~%s", names(modes$zi))))
}

# The fit keeps only the code of its `control`, whose optimiser may have been given bounds.
glmmtmb_fitter <- function(object) {
  code <- object$call$control
  is_open <- length(all.vars(code)) > 0L || "optArgs" %in% names(code)
  unrecorded("`control`", is_open && identical(as.double(object$fit$convergence), 0))
}

# TMB finds the modes, and so the determinant, no better.
glmmtmb_slack <- 1e-4

# As linear_mixed_model() takes them, and also the `designs`, `offsets` and `coefficients` of the
# three formulas, and the `dispersion` as the fit prints it if that is one number.
glmmtmb_parts <- function(object) {
  info <- object$modelInfo
  data <- object$obj$env$data
  first_present <- function(...) Find(function(x) length(x) > 0L, data[c(...)])
  all <- unclass(glmmTMB::fixef(object))
  coefficients <- lapply(all, function(estimates) estimates[!is.na(estimates)])
  # The names differ between versions, and for sparse designs.
  designs <- list(
    cond = first_present("X", "XS"), zi = first_present("Xzi", "XziS"),
    disp = first_present("Xdisp", "Xd", "XdispS", "XdS")
  )
  x <- if (is.null(designs$cond)) matrix(0, length(data$yobs), 0L) else as.matrix(designs$cond)
  offsets <- list(zi = first_present("zioffset"), disp = first_present("dispoffset", "doffset"))
  family <- info$family$family
  is_constant <- identical(names(coefficients$disp), "(Intercept)") && all(offsets$disp == 0)
  fixed <- info$terms$cond$fixed
  list(
    y = data$yobs, trials = data$size, x = x, offset = data$offset, weights = data$weights,
    labels = attr(fixed, "term.labels"), dropped = attr(object$frame, "na.action"),
    recipe = frame_recipe(fixed, object$frame, attr(x, "contrasts")),
    aliased = names(which(is.na(all$cond))), family = family, link = info$family$link,
    terms = glmmtmb_terms(object, "cond", data$Z),
    zero_terms = glmmtmb_terms(object, "zi", data$Zzi),
    designs = designs, offsets = offsets, coefficients = coefficients,
    dispersion = if (is_constant) stats::sigma(object)^(1 + family %in% c("gaussian", "Gamma"))
  )
}

glmmtmb_terms <- function(object, part, z) {
  random <- object$modelInfo$reTrms[[part]]
  if (length(random$cnms) == 0L) {
    return(list())
  }
  layouts <- object$modelInfo$reStruc[[paste0(part, "ReStruc")]]
  structures <- vapply(layouts, function(layout) names(layout$blockCode), "")
  if (part == "zi") names(random$cnms) <- paste0("zi~", names(random$cnms))
  groups <- random$flist[attr(random$flist, "assign")]
  covariances <- glmmTMB::VarCorr(object)[[part]]
  is_kept <- vapply(layouts, function(layout) !isTRUE(layout$fullCor == 0), NA)
  refuse_features(c("`full_cor = FALSE`" = anyNA(unlist(covariances[!is_kept]))))
  terms <- bar_terms(z, random$cnms, groups, covariances, structures, object)
  if (!"rr" %in% structures) {
    return(terms)
  }
  refuse_features(c("`rr()` in `ziformula`" = part == "zi"))
  with_reduced_ranks(terms, structures, object$obj$report(object$fit$parfull)$fact_load)
}

# glmmTMB's weights multiply the log-likelihood, where those of a mixed model divide the variance.
is_linear_mixed <- function(parts) {
  all(
    parts$family == "gaussian", parts$link == "identity", length(parts$terms) > 0L,
    length(parts$coefficients$zi) == 0L, !is.null(parts$dispersion), parts$weights == 1
  )
}

is_common_glmm <- function(parts) {
  all(
    parts$link %in% glmm_links[[parts$family]], length(parts$terms) > 0L,
    length(parts$zero_terms) == 0L,
    parts$family != "binomial" || length(parts$coefficients$zi) == 0L
  )
}

# The coefficients of the three formulas, named as in vcov(), or the dispersion for the third.
glmmtmb_box <- function(parts) {
  named <- function(prefix) {
    estimates <- parts$coefficients[[prefix]]
    stats::setNames(estimates, sprintf("%s~%s", prefix, names(estimates)))
  }
  dispersion <- stats::setNames(parts$dispersion, dispersion_name(parts))
  estimate <- c(parts$coefficients$cond, named("zi"), if (is.null(parts$dispersion)) named("disp"))
  box_of(c(estimate, dispersion), rep(c(-Inf, 0), c(length(estimate), length(dispersion))))
}

dispersion_name <- function(parts) {
  if (!is.null(parts$dispersion)) if (parts$family == "gaussian") "residual" else "dispersion"
}

glmmtmb_glmm <- function(parts) {
  box <- glmmtmb_box(parts)
  sizes <- lengths(parts$coefficients)
  predictor <- function(part, x, offset) {
    columns <- sum(sizes[seq_len(part - 1L)]) + seq_len(sizes[[part]])
    if (length(columns) > 0L) new_predictor(x, columns, offset)
  }
  is_binomial <- parts$family == "binomial"
  trials <- if (is_binomial) parts$trials else 1
  y <- ifelse(trials > 0, 1 / trials, 0) * parts$y
  fields <- list(
    predictors = Filter(Negate(is.null), list(
      mean = new_predictor(parts$x, seq_len(sizes[[1L]]), parts$offset),
      zero = predictor(2L, parts$designs$zi, parts$offsets$zi),
      size = predictor(3L, parts$designs$disp, parts$offsets$disp)
    )),
    response = list(y = y), weights = parts$weights * trials, nobs = length(y),
    link = if (is_binomial) parts$link, zero_link = "logit",
    logged = if (!is.null(parts$dispersion)) length(box$start), constant = 0
  )
  if (is_binomial) fields$constant <- sum(parts$weights * lchoose(trials, parts$y))
  glmm_model(fields, joined_terms(parts$terms), box)
}
