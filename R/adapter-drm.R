# Dose-response fits of drc::drm(), as nls fits or as models of observations.

#' @export
as_lik_model.drc <- function(object, ...) {
  check_fit(object, "drc", ...)
  # drm() keeps the designs of the curve's parameters only in the frame of its call.
  frame <- if (is.function(object$pfFct)) environment(object$pfFct)
  refuse_features(c(
    `a robust loss` = !is.null(object$robust), `a Box-Cox transformation` = !is.null(object$boxcox),
    "`separate = TRUE`" = !is.null(object$objList) || is.null(frame$parmIndex),
    "`pshifts`" = !is.null(frame$pshifts), `several doses` = NCOL(object$dataList$dose) > 1L
  ))
  refuse_others(object$type, c("continuous", "binomial", "Poisson"), "type")
  curve <- drm_curve(object, frame)
  box <- drm_box(object, frame, curve)
  build <- if (object$type == "continuous") drm_normal else drm_counts
  model <- build(object, curve, box)
  on_drm_sides(replace(model, "notes", list(left_out_notes(frame$missingIndices))), curve)
}

# The `code` of the mean in the coefficients `.par`, the `data` and the function that it uses, and
# the `positions` and `designs` of the coefficients of each parameter of the curve.
drm_curve <- function(object, frame) {
  positions <- stats::setNames(frame$parmIndex, object$fct$names)
  designs <- lapply(frame$pmodelsList2, unname)
  names(designs) <- paste0("design_", names(positions))
  dose <- as.name(names(object$data)[[1L]])
  is_constant <- vapply(designs, function(x) ncol(x) == 1L && all(x == 1), NA)
  # New rows can name their curve, but do not have its row of a design.
  id <- factor(object$data[[4L]])
  of_curves <- lapply(designs, function(x) x[match(levels(id), id), , drop = FALSE])
  is_by_curve <- !is_constant & nlevels(id) < length(id) &
    as.logical(Map(function(x, rows) all(x == rows[id, ]), designs, of_curves))
  group <- make.unique(c(as.character(dose), object$dataList$names$cNames))[2L]
  columns <- unname(Map(function(design, indices, constant, by_curve) {
    coefficients <- bquote(.par[.(indices)])
    if (constant) {
      return(bquote(rep(.(coefficients), length(.(dose)))))
    }
    values <- bquote(.(as.name(design)) %*% .(coefficients))
    if (by_curve) bquote((.(values))[.(as.name(group))]) else values
  }, names(designs), positions, is_constant, is_by_curve))
  scaled <- if (is.null(object$logDose)) dose else call("^", object$logDose, dose)
  fn <- if (is.null(object$fct$retFct)) object$fct$fct else object$fct$retFct(1, 1)
  list(
    code = call(".curve", scaled, as.call(c(quote(cbind), columns))), positions = positions,
    designs = designs,
    data = c(
      as.list(object$data[1L]), designs[!is_constant & !is_by_curve],
      if (any(is_by_curve)) stats::setNames(list(id), group)
    ),
    env = list2env(c(list(.curve = fn), of_curves[is_by_curve]), parent = baseenv())
  )
}

# The fit's bounds, and those at 0 that lose no curve.
drm_box <- function(object, frame, curve) {
  estimate <- stats::coef(object)
  mean_at <- function(p) or_null(eval(curve$code, c(curve$data, list(.par = p)), curve$env))
  lower <- frame$lowerLimits * frame$longScaleVec
  positive <- positive_coefficients(curve, estimate, mean_at)
  lower[positive] <- pmax(lower[positive], 0)
  fit_box(estimate, lower, frame$upperLimits * frame$longScaleVec)
}

# Those that are a parameter of some curves, such as a dose, and leave it undefined just below 0.
positive_coefficients <- function(curve, estimate, mean_at) {
  is_positive <- function(indices, design) {
    is_plain <- all(design %in% 0:1) && all(rowSums(design) == 1)
    below <- replace(estimate, indices, -estimate[indices] * sqrt(.Machine$double.eps))
    is_plain && all(estimate[indices] > 0) && anyNA(mean_at(below))
  }
  unlist(curve$positions[as.logical(Map(is_positive, curve$positions, curve$designs))])
}

# drc's sigmoid curves have the slope first, and then the two limits, whatever their names. With
# both limits free, the opposite slope is the curve's mirror image or another curve, as W2.4 is of
# W1.4. With a limit fixed, it is the opposite trend, which the set may hold.
on_drm_sides <- function(model, curve) {
  columns <- stats::setNames(as.list(curve$code[[3L]])[-1L], make.unique(names(curve$positions)))
  arguments_at <- function(p) {
    lapply(columns, function(code) as.double(eval(code, c(curve$data, list(.par = p)), curve$env)))
  }
  dose <- eval(curve$code[[2L]], curve$data, curve$env)
  mean_with <- function(arguments) as.double(curve$env$.curve(dose, do.call(cbind, arguments)))
  fitted <- arguments_at(model$start)
  are_limits <- function(pair) {
    rise <- max(abs(unlist(fitted[pair])))
    raised <- or_null(mean_with(replace(fitted, pair, lapply(fitted[pair], `+`, rise))))
    isTRUE(all.equal(mean_with(fitted) + rise, raised))
  }
  # baro5() has two slopes.
  limits <- Find(are_limits, Filter(function(pair) max(pair) <= length(fitted), list(2:3, 3:4)))
  is_built_in <- environmentName(topenv(environment(curve$env$.curve))) == "drc"
  slope <- if (is_built_in && !is.null(limits)) {
    list(new_side(stats::setNames(1, names(fitted)[[1L]]), names(fitted)[limits]))
  }
  on_fitted_sides(model, unique(c(slope, mirror_sides(mean_with, fitted))), arguments_at)
}

drm_normal <- function(object, curve, box) {
  # drm() multiplies the residuals by its weights, and leaves these out of its log-likelihood.
  weights <- as.double(object$weights)^2
  right_side <- as.function(c(blank_formals(".par"), curve$code), list2env(curve$data, curve$env))
  fields <- list(
    user = list(right_side = right_side), positions = list(.par = seq_along(box$start)),
    y = as.double(object$dataList$resp), weights = weights,
    log_weights = 0, curve = curve$positions
  )
  mean <- nls_mean_function(fields)(box$start)
  # Its logLik() counts the rows of weight 0 too.
  rss <- nls_rss(mean, fields$y, weights)
  check_same_loglik(concentrated_loglik(rss, length(weights), 0), c(stats::logLik(object)))
  plain <- list(residuals = fields$y - mean, fitted.values = mean)
  model <- normal_model(plain, "nls_model", fields, box, sum(weights > 0))
  reproducing(model, concentrated_loglik(rss, model$nobs, 0))
}

# drm() keeps each probability this far from 0 and 1.
drm_least_probability <- 1e-12

drm_counts <- function(object, curve, box) {
  y <- as.double(object$dataList$resp)
  weights <- as.double(object$weights)
  loglik <- c(stats::logLik(object))
  taken <- c(names(curve$data), "prob")
  size <- if (is.name(object$call$weights)) as.character(object$call$weights) else "weights"
  size <- as.name(make.unique(c(taken, size))[[length(taken) + 1L]])
  if (object$type == "binomial") {
    y <- y * weights
    least <- drm_least_probability
    share <- bquote(pmin(pmax(.(curve$code), .(least)), 1 - .(least)))
    density <- bquote(dbinom(prob = .(share), size = .(size)))
  } else {
    density <- bquote(dpois(.(size) * .(curve$code)))
    # Its logLik() adds the log factorials, where the density subtracts them.
    loglik <- -object$fit$value - sum(lgamma(y + 1))
  }
  counts <- c(y, if (object$type == "binomial") weights)
  refuse_features(c(`counts that are not whole numbers` = !agree(counts, round(counts))))
  parent.env(curve$env) <- asNamespace("stats")
  model <- as_lik_model(
    stats::as.formula(call("~", quote(.observed), density), curve$env),
    box$start, box$lower, box$upper,
    data = c(curve$data, list(.observed = round(y)), stats::setNames(list(weights), c(size))),
    loglik = loglik
  )
  # The fit's response is a proportion.
  if (object$type == "binomial") model$fitted_type <- "prob"
  replace(model, "curve", list(curve$positions))
}
