# Fits of lme4::lmer() and lme4::glmer().

#' @export
as_lik_model.lmerMod <- function(object, ...) {
  check_fit(object, c("lmerMod", "lmerModLmerTest"), ...)
  parts <- c(lme4_parts(object), list(residual = stats::sigma(object)^2))
  # The restricted likelihood has the determinant of the design, and so its scales.
  shift <- if (lme4::isREML(object)) sum(log(parts$scales)) else 0
  loglik <- stats::logLik(object) - shift
  model <- linear_mixed_model(object, parts, lme4::isREML(object), loglik, lme4_fitter(object))
  if (shift != 0) {
    model$notes <- c(model$notes, paste(
      "The restricted log-likelihood is that of the covariates as they are given. The fit scaled",
      "them, which adds", signif(shift, 6L), "to its own."
    ))
  }
  model
}

# The modular functions take any optimiser and any bounds.
lme4_fitter <- function(object) {
  optimizer <- object@optinfo$optimizer
  is_standard <- is.character(optimizer) && all(object@lower %in% c(0, -1, -Inf)) &&
    all(optimizer %in% c("bobyqa", "Nelder_Mead", "nloptwrap", "nlminbwrap"))
  unrecorded("`optimizer`", !is_standard)
}

# The design `x` whose coefficients fixef() gives, and the `scales` by which lme4 divided it.
lme4_design <- function(object, fixed, frame) {
  x <- lme4::getME(object, "X")
  scales <- attr(x, "scaled:scale")
  # Some versions scale by `check.scaleX` and say that the coefficients are those of that design.
  is_rescaled <- length(scales) > 0L && is.null(attr(x, "scaled:center"))
  if (is_rescaled && all(lme4::fixef(object) == object@beta)) {
    return(list(x = x, scales = 1, is_rescaled = TRUE))
  }
  # Dropping a column also drops the record of the scaling.
  if (length(scales) == 0L && is.null(attr(x, "col.dropped"))) {
    return(list(x = x, scales = 1))
  }
  given <- or_null(stats::model.matrix(fixed, frame, attr(x, "contrasts"))[, colnames(x)])
  predicted <- if (!is.null(given)) c(as.matrix(given) %*% lme4::fixef(object))
  is_restored <- isTRUE(all.equal(as.double(x %*% object@beta), predicted))
  refuse_features(
    c(`coefficients that lme4 has scaled and not scaled back` = !is_restored),
    "Refit it without `autoscale`."
  )
  x[] <- given
  list(x = x, scales = c(1, scales))
}

# As linear_mixed_model() takes them.
lme4_parts <- function(object) {
  get <- function(name) lme4::getME(object, name)
  frame <- stats::model.frame(object)
  groups <- get("flist")[attr(get("flist"), "assign")]
  structures <- lme4_structures(object)
  terms <- bar_terms(get("Z"), get("cnms"), groups, lme4::VarCorr(object), structures, object)
  refuse_kinship(!has_independent_levels(object))
  fixed <- stats::terms(object, fixed.only = TRUE)
  design <- lme4_design(object, fixed, frame)
  x <- design$x
  is_plain <- all(structures %in% c("us", "diag"))
  refuse_features(c(
    `variances that are tied` = is_plain && count_covariances(terms) != length(get("theta"))
  ))
  list(
    y = get("y"), x = x, offset = get("offset"), weights = object@resp$weights,
    labels = attr(fixed, "term.labels"), terms = terms, dropped = attr(frame, "na.action"),
    recipe = if (is.null(design$is_rescaled)) frame_recipe(fixed, frame, attr(x, "contrasts")),
    aliased = names(attr(x, "col.dropped")), beta = lme4::fixef(object), scales = design$scales,
    is_rescaled = !is.null(design$is_rescaled)
  )
}

# Whether the root of the effects' covariance has one block for each term, repeated for each level.
has_independent_levels <- function(object) {
  root <- lme4::getME(object, "Lambdat")
  widths <- lengths(lme4::getME(object, "cnms"))
  sizes <- diff(lme4::getME(object, "Gp"))
  width <- rep(widths, sizes)
  before <- rep(cumsum(sizes) - sizes, sizes)
  column <- rep(seq_len(ncol(root)), diff(root@p))
  block <- (seq_len(ncol(root)) - before - 1L) %/% width * width + before
  if (any(block[root@i + 1L] != block[column])) {
    return(FALSE)
  }
  in_first <- seq_len(ncol(root)) - block + before
  all(root@x == root[cbind(in_first[root@i + 1L], in_first[column])])
}

# The terms of a matrix Z, in which each term's columns are together within each of its levels.
bar_terms <- function(z, columns, groups, covariances, structures, object) {
  refuse_others(structures, c("us", "diag", "rr", names(bar_patterns)), "covariance structure")
  sizes <- lengths(columns) * vapply(groups, nlevels, 0L)
  refuse_kinship(ncol(z) != sum(sizes))
  bars <- left_of_bars(stats::formula(object)[[3L]])
  frame <- stats::model.frame(object)
  unname(Map(
    function(name, labels, level, last, covariance, structure) {
      width <- length(labels)
      block <- z[, last - width * nlevels(level) + seq_len(width * nlevels(level)), drop = FALSE]
      kinship <- kinship_in(block, level, labels)
      design <- as.matrix(block %*% kronecker(rep(1, nlevels(level)), diag(width)))
      if (!is.null(kinship)) design[] <- 1
      dimnames(design) <- list(NULL, labels)
      term <- list(
        name = name, label = or_null(str2lang(name)), level = level, design = design,
        kinship = kinship, parts = rep(1L, width),
        covariance = matrix(covariance, width), recipes = list(bar_recipe(design, bars, frame))
      )
      with_bar_structure(term, structure, covariance)
    },
    names(columns), columns, groups, cumsum(sizes), covariances, structures
  ))
}

# NULL if each row of a term's `z` has only its own level's columns. lme4qtl and other users of the
# modular functions multiply Z by the root of a kinship, which this gives back.
kinship_in <- function(z, level, labels) {
  entries <- Matrix::mat2triplet(z)
  in_level <- (entries$j - 1L) %/% length(labels) + 1L == as.integer(level)[entries$i]
  if (all(in_level | entries$x == 0)) {
    return(NULL)
  }
  first <- match(level, level)
  refuse_kinship(!identical(labels, "(Intercept)") || max(abs(z - z[first, , drop = FALSE])) > 0)
  root <- z[match(levels(droplevels(level)), level), , drop = FALSE]
  `dimnames<-`(root %*% Matrix::t(root), list(NULL, NULL))
}

# The left side of each bar, also within a structure such as diag().
left_of_bars <- function(code) {
  if (is_call_to(code, c("|", "||"))) {
    return(list(code[[2L]]))
  }
  unlist(lapply(Filter(is.call, as.list(code)), left_of_bars))
}

# The recipe that gives `design`, among the left sides of the bars and their single terms.
bar_recipe <- function(design, bars, frame) {
  sides <- unique(c(1, bars))
  labels <- unlist(lapply(sides, function(side) labels(stats::terms(one_sided(side, baseenv())))))
  sides <- c(sides, lapply(labels, function(label) call("+", 0, str2lang(label))))
  gives_design <- function(side) {
    rebuilt <- or_null(stats::model.matrix(one_sided(side, baseenv()), frame))
    identical(colnames(rebuilt), colnames(design)) && agree(rebuilt, design)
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
    nodes = quadrature_nodes(nodes),
    nobs = stats::nobs(object), notes = left_out_notes(parts$dropped)
  )
  theta <- if (name == "nbinom2") lme4::getME(object, "glmer.nb.theta")
  counts <- with_size(fields, estimate, theta)
  # Only glmer.nb() estimates the size, and it leaves this mark.
  if (!is.null(theta) && is.null(attr(object, "nevals"))) {
    counts$box$lower[["theta"]] <- counts$box$upper[["theta"]] <- theta
  }
  model <- glmm_model(counts$fields, joined_terms(parts$terms), counts$box)
  mean <- named_predictor(
    model, stats::terms(object, fixed.only = TRUE), object@frame, attr(parts$x, "contrasts"),
    names(estimate), parts$offset
  )
  if (parts$is_rescaled) mean$recipe <- NULL
  model <- with_regression(
    model, object, object@frame, list(mean = mean),
    link = family$link, family = list(name = name, link = family$link),
    modes = lme4::ranef(object, condVar = FALSE)
  )
  with_aliased(at_glmer_height(model, object, family), parts$aliased)
}

saturated_binomial <- function(y) ifelse(y > 0 & y < 1, y * log(y) + (1 - y) * log1p(-y), 0)

# The model with the constant that gives it the fit's log-likelihood, if that is the right constant.
at_glmer_height <- function(model, object, family) {
  y <- model$response$y
  at_start <- likelihood_of(model)$loglik(model$start)
  loglik <- as.double(stats::logLik(object))
  mean <- pmax(y, .Machine$double.xmin)
  saturated <- -suppressWarnings(family$aic(y, object@resp$n, mean, model$weights, 0)) / 2
  rows <- if (is.null(model$link)) saturated else sum(model$weights * saturated_binomial(y))
  # Some versions of lme4 measure their quadrature from the saturated model.
  constants <- c(saturated, if (!is.null(model$nodes)) 0) - rows
  constant <- constants[[which.min(abs(at_start + constants - loglik))]]
  check_same_loglik(at_start + constant, loglik, glmer_slack * lme4::getME(object, "q"))
  model$constant <- loglik - at_start
  reproducing(model, loglik, fitter = lme4_fitter(object), height = loglik)
}
