# Fits of ordinal::clmm(), as generalised linear mixed models whose rows each have two thresholds.

# For a lone random intercept, clmm() takes its determinant one iteration before the modes. This is
# allowed for that, for each random effect.
clmm_slack <- 1e-3

#' @export
as_lik_model.clmm <- function(object, ...) {
  check_fit(object, "clmm", ...)
  refuse_others(object$link, names(link_distributions), "link")
  refuse_features(c("`model = FALSE`" = is.null(object[["model"]])))
  refuse_features(
    c("a negative `nAGQ`" = object$nAGQ < 0L), "Refit it by adaptive quadrature, with one above 0."
  )
  # Some versions of ordinal exchange these two links for a lone random intercept.
  mirrored <- c("cloglog", "loglog")
  links <- union(object$link, if (object$link %in% mirrored) mirrored)
  models <- lapply(links, clmm_model, object)
  loglik <- as.double(stats::logLik(object))
  heights <- vapply(models, function(model) likelihood_of(model)$loglik(model$start), 0)
  nearest <- order(abs(heights - loglik))[[1L]]
  weights <- or_each(stats::model.weights(object$model), 1, nrow(object$model))
  model <- with_clm_predictor(
    models[[nearest]], object, object$model[weights > 0, , drop = FALSE], links[[nearest]],
    modes = ordinal::ranef(object)
  )
  if (nearest > 1L) {
    model$cautions <- c(model$cautions, paste0(
      "clmm() was asked for the ", links[[1L]], " link, but fitted what clm() calls ", links[[2L]],
      ", and so do these sets. With `useMatrix = TRUE` it fits the link that is asked for."
    ))
  }
  reproducing(model, loglik, clmm_slack * object$dims$q, height = heights[[nearest]])
}

clmm_model <- function(link, object) {
  weights <- or_each(stats::model.weights(object$model), 1, nrow(object$model))
  design <- stats::model.matrix(object$terms, object$model, object$contrasts)
  x <- design[weights > 0, names(object$beta), drop = FALSE]
  frame <- object$model[weights > 0, , drop = FALSE]
  fields <- c(clmm_rows(object, frame, x, link), list(
    weights = weights[weights > 0], constant = 0, nodes = quadrature_nodes(object$nAGQ),
    nobs = object$dims$nobs, notes = left_out_notes(object$na.action)
  ))
  terms <- joined_terms(clmm_terms(object, frame))
  model <- glmm_model(fields, terms, fit_box(c(object$alpha, object$beta)))
  with_aliased(model, setdiff(colnames(design), c("(Intercept)", colnames(x))))
}

# The `predictors`, the `link` and the `response`.
clmm_rows <- function(object, frame, x, link) {
  level <- match(frame[[1L]], object$y.levels)
  refuse_features(
    c(`an empty level of the response` = !all(seq_along(object$y.levels) %in% level)),
    "Leave out the rows of weight 0."
  )
  offset <- offset_in(object$terms, frame)
  refuse_features(
    c(`an offset that clmm() took from another column` = any(stats::model.offset(frame) != offset)),
    "Write the offset before the random terms."
  )
  cuts <- rbind(0, object$tJac, 0)
  side <- function(row) cuts[row, , drop = FALSE]
  predictors <- ordinal_fields(side(level), side(level + 1L), level, 0, NULL, link)$predictors
  predictors$mean <- new_predictor(x, ncol(cuts) + seq_len(ncol(x)), offset)
  # This link is the other's mirror image, and the random effects are their own.
  if (link == "loglog") {
    link <- "cloglog"
    predictors <- lapply(predictors, function(linear) {
      replace(linear, c("x", "offset"), list(-linear$x, -linear$offset))
    })
    predictors[c("lower", "upper")] <- predictors[c("upper", "lower")]
  }
  list(predictors = predictors, link = link, response = list(y = as.double(level)))
}

# clmm() sorts its terms and keeps no designs, so each is found by its columns' names.
clmm_terms <- function(object, frame) {
  bars <- left_of_bars(object$formula[[3L]])
  designs <- lapply(bars, function(side) {
    stats::model.matrix(one_sided(side, baseenv()), droplevels(frame))
  })
  groups <- object$gfList[attr(object$gfList, "assign")]
  unname(Map(function(name, level, covariance) {
    design <- Find(function(design) identical(colnames(design), colnames(covariance)), designs)
    if (is.null(design)) {
      abort("stale_fit", "The columns of the term `", name, "` have changed. Fit it again.")
    }
    list(
      name = name, label = or_null(str2lang(name)), level = level, design = design,
      parts = rep(1L, ncol(design)), covariance = matrix(covariance, ncol(design)),
      recipes = list(bar_recipe(design, bars, frame))
    )
  }, names(groups), groups, ordinal::VarCorr(object)))
}
