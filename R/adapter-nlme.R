# Fits of the package nlme: lme(), gls() and gnls(). R/adapter-populations.R has nlme().

#' @export
as_lik_model.lme <- function(object, data = NULL, ...) {
  check_fit(object, "lme", ...)
  structures <- object$modelStruct
  correlation <- correlation_kind(structures$corStruct)
  refuse_others(correlation, c("NULL", lme_correlations), "correlation structure")
  refuse_features(c("a fixed `sigma`" = has_fixed_sigma(object)))
  formulas <- c(object$terms, stats::formula(structures$reStruct))
  data <- nlme_rows(object, data, formulas)
  variances <- variance_terms(structures$varStruct, data)
  kinds <- vapply(variances, `[[`, "", "kind")
  refuse_others(kinds, c("varIdent", "varFixed"), "variance function")
  grouped <- variances[kinds == "varIdent"]
  refuse_features(c(
    `several varIdent() terms` = length(grouped) > 1L,
    `fixed ratios in varIdent()` = any(unlist(lapply(grouped, function(term) !term$free[-1L])))
  ))
  frame <- nlme_frame(object$terms, data)
  x <- nlme_design(frame, object)
  ratios <- if (length(grouped) > 0L) grouped[[1L]]$values[1L, ] else 1
  parts <- list(
    y = stats::model.response(frame), x = x, labels = attr(object$terms, "term.labels"),
    recipe = frame_recipe(object$terms, frame, object$contrasts), dropped = object$na.action,
    terms = nlme_terms(object, function(pd) lme_design(pd, data, object)),
    weights = 1 / deviations_function(variances[kinds == "varFixed"])()^2,
    strata = if (length(grouped) > 0L) factor(grouped[[1L]]$group, labels = names(ratios)),
    inputs = transformed_inputs(unlist(formulas), data, attr(data, "env"), nrow(data)),
    residual = (object$sigma * ratios)^2, beta = nlme::fixef(object)
  )
  others <- c(all_variables(formulas[-1L]), names(object$groups))
  others <- intersect(setdiff(others, names(frame)), names(data))
  parts$frame <- replace(frame, others, data[others])
  parts <- with_lme_correlation(parts, structures$corStruct, data)
  linear_mixed_model(object, parts, object$method == "REML")
}

has_fixed_sigma <- function(object) isTRUE(attr(object$modelStruct, "fixedSigma"))

# The rows that the fit used, in its order, with the variables of the `formulas` that are
# columns. Its attribute `env` is where to find the rest. Only lme() keeps its data. Under
# `naPattern` it has further rows than those that its attribute `observed` names.
nlme_rows <- function(object, data, formulas, parameters = character()) {
  structures <- object$modelStruct
  structures <- c(list(structures$corStruct), as_variance_list(structures$varStruct))
  formulas <- unlist(c(formulas, lapply(structures, attr, "formula")))
  variables <- setdiff(all_variables(formulas), c(parameters, "."))
  if (is.null(data)) data <- object[["data"]]
  rows <- rownames(as.matrix(object$residuals))
  response <- as.matrix(object$fitted + object$residuals)[, 1L]
  read_from <- function(env) {
    table <- if (is.null(data)) eval(object$call$data, env) else data
    values <- lapply(lapply(stats::setNames(nm = variables), as.name), eval, table, env)
    size <- NROW(eval(formulas[[1L]][[2L]], table, env))
    columns <- Filter(function(value) NROW(value) == size, values)
    labels <- if (is.data.frame(table)) rownames(table) else seq_len(size)
    found <- structure(columns, class = "data.frame", row.names = as.character(labels))
    used <- if (is.null(object$call$naPattern)) rows else patterned_rows(object, found, table, env)
    found <- droplevels(found[match(used, labels), , drop = FALSE])
    now <- as.double(eval(formulas[[1L]][[2L]], found, env))[match(rows, used)]
    if (!isTRUE(all.equal(now, unname(response)))) {
      stop("the response has changed.")
    }
    structure(found, env = env, observed = rows)
  }
  homes <- c(Filter(is.environment, lapply(formulas, environment)), calling_frames())
  home <- Find(function(env) !is.null(or_null(read_from(env))), homes, nomatch = globalenv())
  hint <- "Give them again, as in `profile_lik(as_lik_model(fit, data = d))`."
  from_workspace(read_from(home), hint)
}

# The names of the rows that nlme() gave its model, with a response or without.
patterned_rows <- function(object, found, table, env) {
  subset <- eval(object$call$subset, table, env)
  if (inherits(subset, "formula")) subset <- eval(subset[[2L]], table, env)
  if (!is.null(subset)) found <- found[seq_len(nrow(found))[subset], , drop = FALSE]
  action <- eval(object$call$na.action, env)
  rownames(if (is.null(action)) found else match.fun(action)(found))
}

reordered <- function(data, rows) structure(data[rows, , drop = FALSE], env = attr(data, "env"))

nlme_frame <- function(formula, data) {
  stats::model.frame(`environment<-`(formula, attr(data, "env")), data, na.action = stats::na.pass)
}

nlme_design <- function(frame, object) {
  contrasts <- object$contrasts[intersect(names(object$contrasts), names(frame))]
  from_workspace(
    stats::model.matrix(attr(frame, "terms"), frame, if (length(contrasts) > 0L) contrasts),
    "Fit it again."
  )
}

# The random terms, outermost first. `design_of()` gives the `design` and `recipes` of a matrix.
nlme_terms <- function(object, design_of) {
  matrices <- rev(unclass(object$modelStruct$reStruct))
  names <- names(matrices)
  refuse_features(c(
    `one grouping named twice, around another,` = anyDuplicated(rle(names)$values) > 0L
  ))
  lapply(seq_along(names), function(depth) {
    pd <- matrices[[depth]]
    # A grouping that is named twice has uncorrelated parts.
    first <- match(names[[depth]], names)
    nested <- nested_in(unique(names[seq_len(first)]))
    level <- factor(object$groups[[first]])
    if (first > 1L) levels(level) <- nested_labels(levels(level), !duplicated(names[1:first]))
    c(design_of(pd), list(
      name = names[[depth]], label = nested, level = level, parts = matrix_parts(pd),
      covariance = object$sigma^2 * as.matrix(pd)
    ))
  })
}

# nlme's labels of nested groups, such as "a/b", as lme4 has them, with the parts that are `kept`.
nested_labels <- function(labels, kept) {
  parts <- strsplit(labels, "/", fixed = TRUE)
  make.unique(vapply(parts, function(part) paste(part[kept], collapse = ":"), ""))
}

nested_in <- function(names) {
  Reduce(function(outer, inner) call(":", outer, inner), lapply(names, as.name))
}

# A number for each row of a covariance matrix, which correlated rows share.
matrix_parts <- function(pd) {
  if (inherits(pd, "pdBlocked")) {
    parts <- unlist(Map(paste, seq_along(pd), lapply(pd, matrix_parts)))
    return(match(parts, unique(parts)))
  }
  size <- nrow(as.matrix(pd))
  kind <- if (size == 1L) "pdDiag" else class(pd)[[1L]]
  refuse_others(kind, c("pdDiag", "pdLogChol", "pdSymm", "pdNatural"), "covariance structure")
  if (kind == "pdDiag") seq_len(size) else rep(1L, size)
}

lme_design <- function(pd, data, object) {
  formulas <- lapply(if (inherits(pd, "pdBlocked")) pd else list(pd), stats::formula)
  frames <- lapply(formulas, nlme_frame, data)
  list(
    design = do.call(cbind, lapply(frames, nlme_design, object)),
    recipes = Map(frame_recipe, formulas, frames, list(object$contrasts))
  )
}

#' @export
as_lik_model.gls <- function(object, data = NULL, ...) {
  check_fit(object, "gls", ...)
  given <- nlme_rows(object, data, object$terms)
  data <- in_fitted_order(given, object)
  frame <- nlme_frame(object$terms, data)
  x <- nlme_design(frame, object)
  refuse_features(c(`aliased columns` = ncol(x) > length(stats::coef(object))), "Leave them out.")
  fields <- list(y = cbind(as.double(stats::model.response(frame))), X = as_sparse(unname(x)))
  with_one_predictor(
    nlme_least_squares(object, fields, data, object$sigma), object, nlme_frame(object$terms, given),
    colnames(x), offset = NULL,
    inputs = transformed_inputs(list(object$terms), given, attr(given, "env"), nrow(given))
  )
}

# The order in which a correlation structure holds the rows.
in_fitted_order <- function(data, object) {
  if (is.null(object$groups)) data else reordered(data, order(object$groups))
}

#' @export
as_lik_model.gnls <- function(object, data = NULL, ...) {
  check_fit(object, "gnls", ...)
  refuse_features(c("`naPattern`" = !is.null(object$call$naPattern)))
  formula <- nonlinear_formula(object)
  given <- nlme_rows(object, data, formula, names(object$plist))
  data <- in_fitted_order(given, object)
  fields <- nonlinear_fields(formula, data, object$plist, object$pmap)
  # Its `sigma` allows for the degrees of freedom, and its log-likelihood does not.
  share <- if (has_fixed_sigma(object)) 1 else 1 - object$dims$p / object$dims$N
  model <- nlme_least_squares(object, fields, data, object$sigma * sqrt(share))
  model$frame <- bare_frame(given)
  on_self_starting_sides(model, least_squares_mean)
}

# These fits keep their formula only in their call.
nonlinear_formula <- function(object) {
  code <- object$call$model
  if (is_call_to(code, "~")) {
    return(`environment<-`(stats::as.formula(code), NULL))
  }
  from_call <- function(env) or_null(stats::as.formula(eval(code, env)))
  formula <- Find(Negate(is.null), lapply(calling_frames(), from_call))
  if (is.null(formula)) abort("stale_fit", "The fit's formula, `", deparse1(code), "`, is gone.")
  formula
}

# The response `y`; the `user`'s right side as a function of its parameters; and as `predictors`
# those parameters in each row. `designs` are matrices, TRUE for a constant, or FALSE for 0.
nonlinear_fields <- function(formula, data, designs, positions) {
  functions <- setdiff(all.names(formula), all.vars(formula))
  home <- attr(data, "env")
  unseen <- Filter(function(name) !exists(name, home, mode = "function"), functions)
  scope <- list2env(as.list(data), parent = home)
  for (name in unseen) scope[[name]] <- get(name, frame_with(name, "function"), mode = "function")
  predictors <- Map(function(design, indices) {
    new_predictor(if (is.logical(design)) matrix(1, nrow(data), sum(design)) else design, indices)
  }, designs, positions[names(designs)])
  list(
    y = cbind(as.double(eval(formula[[2L]], scope))), predictors = predictors,
    user = list(right_side = as.function(c(blank_formals(names(designs)), formula[[3L]]), scope))
  )
}

nlme_least_squares <- function(object, fields, data, sigma) {
  fields$variances <- c(
    variance_terms(object$modelStruct$varStruct, data),
    list(sigma_term(sigma, !has_fixed_sigma(object)))
  )
  fields$correlation <- plain_correlation(object$modelStruct$corStruct)
  fields$notes <- left_out_notes(object$na.action)
  least_squares_model(fields, stats::coef(object), object$method, stats::logLik(object))
}
