# Fits of lme4::lmer() and lme4::glmer().

#' @export
as_lik_model.lmerMod <- function(object, ...) {
  check_fit(object, c("lmerMod", "lmerModLmerTest"), ...)
  parts <- c(lme4_parts(object), list(residual = stats::sigma(object)^2))
  linear_mixed_model(object, parts, lme4::isREML(object))
}

# As linear_mixed_model() takes them.
lme4_parts <- function(object) {
  structures <- vapply(attr(object, "reCovs"), function(own) class(own)[[1L]], "")
  structures <- sub("Covariance.", "", structures, fixed = TRUE)
  refuse_others(structures, c("us", "diag"), "covariance structure")
  get <- function(name) lme4::getME(object, name)
  frame <- stats::model.frame(object)
  groups <- get("flist")[attr(get("flist"), "assign")]
  diagonal <- c(structures, character(length(groups)))[seq_along(groups)] == "diag"
  terms <- bar_terms(get("Z"), get("cnms"), groups, lme4::VarCorr(object), diagonal, object)
  x <- get("X")
  fixed <- stats::terms(object, fixed.only = TRUE)
  refuse_features(c(`variances that are tied` = count_covariances(terms) != length(get("theta"))))
  list(
    y = get("y"), x = x, offset = get("offset"), weights = object@resp$weights,
    labels = attr(fixed, "term.labels"), terms = terms, dropped = attr(frame, "na.action"),
    recipe = if (is.null(frame[["(offset)"]])) frame_recipe(fixed, frame, attr(x, "contrasts")),
    aliased = names(attr(x, "col.dropped"))
  )
}

# The terms of a matrix Z, in which each term's columns are together within each of its levels.
bar_terms <- function(z, columns, groups, covariances, diagonal, object) {
  sizes <- lengths(columns) * vapply(groups, nlevels, 0L)
  bars <- split_formula(stats::formula(object), character())$random
  frame <- stats::model.frame(object)
  unname(Map(
    function(name, labels, level, last, covariance, is_diagonal) {
      width <- length(labels)
      own <- z[, last - width * nlevels(level) + seq_len(width * nlevels(level)), drop = FALSE]
      design <- as.matrix(own %*% kronecker(rep(1, nlevels(level)), diag(width)))
      dimnames(design) <- list(NULL, labels)
      list(
        name = name, label = or_null(str2lang(name)), level = level, design = design,
        parts = if (is_diagonal) seq_len(width) else rep(1L, width),
        covariance = matrix(covariance, width), recipes = list(bar_recipe(design, bars, frame))
      )
    },
    names(columns), columns, groups, cumsum(sizes), covariances, diagonal
  ))
}

# The recipe that gives `design`, among the left sides of the bars and their single terms.
bar_recipe <- function(design, bars, frame) {
  sides <- unique(c(1, lapply(bars, `[[`, "design")))
  labels <- unlist(lapply(sides, function(side) labels(stats::terms(one_sided(side, baseenv())))))
  sides <- c(sides, lapply(labels, function(label) call("+", 0, str2lang(label))))
  gives_design <- function(side) {
    own <- or_null(stats::model.matrix(one_sided(side, baseenv()), frame))
    identical(colnames(own), colnames(design)) && agree(own, design)
  }
  side <- Find(gives_design, sides)
  if (!is.null(side)) frame_recipe(one_sided(side, baseenv()), frame)
}

# lme4 takes its determinant one iteration before the modes. This is allowed for that, for each
# random effect.
glmer_slack <- 1e-3

#' @export
as_lik_model.glmerMod <- function(object, ...) {
  check_fit(object, "glmerMod", ...)
  family <- stats::family(object)
  name <- sub("^Negative Binomial.*", "nbinom2", family$family)
  refuse_others(name, names(glmm_links), "family", "Use glmmTMB::glmmTMB().")
  refuse_others(family$link, glmm_links[[name]], "link", "Use glmmTMB::glmmTMB().")
  nodes <- lme4::getME(object, "devcomp")$dims[["nAGQ"]]
  refuse_features(c("`nAGQ = 0`" = nodes == 0L), "Its estimates do not maximise a likelihood.")
  parts <- lme4_parts(object)
  estimate <- lme4::fixef(object)
  fields <- list(
    predictors = list(mean = new_predictor(parts$x, seq_along(estimate), parts$offset)),
    response = list(y = as.double(parts$y)), weights = as.double(parts$weights),
    link = if (name == "binomial") family$link, expected = TRUE, constant = 0,
    nodes = if (nodes > 1L) as.list(as.data.frame(lme4::GHrule(nodes))[c("z", "w")]),
    nobs = stats::nobs(object), notes = left_out_notes(parts$dropped)
  )
  theta <- if (name == "nbinom2") lme4::getME(object, "glmer.nb.theta")
  counts <- with_size(fields, estimate, theta)
  # Only glmer.nb() estimates the size, and it leaves this mark.
  if (!is.null(theta) && is.null(attr(object, "nevals"))) {
    counts$box$lower[["theta"]] <- counts$box$upper[["theta"]] <- theta
  }
  model <- glmm_model(counts$fields, joined_terms(parts$terms), counts$box)
  with_aliased(at_glmer_height(model, object, family), parts$aliased)
}

# The model with the constant that gives it the fit's log-likelihood, if that is the right constant.
at_glmer_height <- function(model, object, family) {
  y <- model$response$y
  own <- likelihood_of(model)$loglik(model$start)
  loglik <- as.double(stats::logLik(object))
  mean <- pmax(y, .Machine$double.xmin)
  saturated <- -suppressWarnings(family$aic(y, object@resp$n, mean, model$weights, 0)) / 2
  rows <- if (is.null(model$link)) saturated else sum(model$weights * saturated_binomial(y))
  # Some versions of lme4 measure their quadrature from the saturated model.
  constants <- c(saturated, if (!is.null(model$nodes)) 0) - rows
  constant <- constants[[which.min(abs(own + constants - loglik))]]
  check_same_loglik(own + constant, loglik, glmer_slack * lme4::getME(object, "q"))
  replace(model, "constant", loglik - own)
}
