# What a model keeps of a fit with linear predictors, for predictions, effects and adjusted means.
# Its `regression` has:
#
# predictors  each a named_predictor(): the `mean`, and any `zero` for extra zeros; or else one for
#             each class of a multinomial response but the first
# link        the name of the mean's link, unless the model has a glm's family; `zero_link` likewise
# family      of a generalised mixed fit: its `name` and `link`
# classes     the labels of an ordinal or multinomial response
# thresholds  of an ordinal one: the `map` from the parameters at `columns`, and the `distribution`
# centre      of a Cox model: the `means` of the columns, and the `constant` that its predictor adds
# lacks_mean  the family's name, if its mean is not the inverse link of the predictor
# covariance  the fit's own, of the coefficients
# modes       the fit's own random effects: levels by columns for each term

with_regression <- function(model, object, frame, predictors, ..., covariance = stats::vcov(object),
                            modes = NULL, inputs = or_null(inputs_of_fit(object, frame))) {
  model <- with_origin(model, object)
  model$frame <- bare_frame(frame)
  is_whole <- function(linear) !is.null(linear$recipe) && !anyNA(linear$positions)
  if (!all(vapply(predictors, is_whole, NA))) {
    return(model)
  }
  model$inputs <- inputs
  linear <- predictors[["mean"]]
  if (!is.null(linear)) {
    predictors$mean$recipe <- with_offset_argument(linear$recipe, object, frame, linear$offset)
  }
  model$regression <- list(predictors = predictors, ...)
  model$regression$covariance <- or_null({
    covariance <- as.matrix(covariance)
    names <- model$parameters[coefficient_positions(model)]
    at <- match(names, make.unique(rownames(covariance)))
    if (!anyNA(at)) `dimnames<-`(covariance[at, at, drop = FALSE], list(names, names))
  })
  model$regression$modes <- or_null(lapply(model[["effects"]], modes_of_effect, modes))
  model
}

# The `positions` among the parameters are named by the design's `columns`, whose parameters have a
# `prefix`. `offset` is that of the fitted rows.
named_predictor <- function(model, terms, frame, contrasts, columns, offset = NULL, prefix = "") {
  columns <- make.unique(as.character(columns))
  list(
    recipe = or_null(frame_recipe(terms, frame, contrasts)),
    positions = stats::setNames(match(sprintf("%s%s", prefix, columns), model$parameters), columns),
    offset = if (any(offset != 0)) as.double(offset)
  )
}

# For a fit with one predictor, which keeps its terms and contrasts as lm() does.
with_one_predictor <- function(model, object, frame, columns, ..., terms = object$terms,
                               offset = stats::model.offset(frame)) {
  mean <- named_predictor(model, terms, frame, object$contrasts, columns, offset)
  with_regression(model, object, frame, list(mean = mean), ...)
}

# A recipe that takes the fit's argument `offset` as its last term, if it needs that to give the
# `offset` of the fitted rows.
with_offset_argument <- function(recipe, object, frame, offset) {
  code <- offset_argument(object, frame)
  if (is.null(code) || gives_offset(recipe, frame, offset)) {
    return(recipe)
  }
  terms <- recipe$terms
  terms[[2L]] <- call("+", terms[[2L]], code)
  for (key in c("variables", "predvars")) {
    attr(terms, key) <- as.call(c(as.list(attr(terms, key)), code))
  }
  attr(terms, "offset") <- c(attr(terms, "offset"), length(attr(terms, "variables")) - 1L)
  coding <- attr(terms, "factors")
  if (length(coding) > 0L) {
    attr(terms, "factors") <- `rownames<-`(rbind(coding, 0L), c(rownames(coding), deparse1(code)))
  }
  replace(recipe, c("terms", "has_offset_argument"), list(terms, TRUE))
}

# The columns of the model frame that hold a recipe's variables.
frame_names <- function(recipe) {
  names <- variable_labels(recipe$terms)
  if (isTRUE(recipe[["has_offset_argument"]])) names[[length(names)]] <- "(offset)"
  names
}

gives_offset <- function(recipe, frame, offset) {
  total <- offset_in(recipe$terms, frame, frame_names(recipe))
  isTRUE(all.equal(as.double(total), or_each(offset, 0, nrow(frame))))
}

coefficient_positions <- function(model) {
  regression <- model$regression
  positions <- lapply(regression$predictors, `[[`, "positions")
  sort(c(integer(), unlist(positions, use.names = FALSE), regression$thresholds$columns))
}

# `tables` are as from lme4's ranef(). A term that is named like a coefficient has a prefix.
modes_of_effect <- function(effect, tables) {
  name <- if (effect$name %in% names(tables)) effect$name else sub("^var_", "", effect$name)
  table <- as.matrix(do.call(cbind, unname(tables[names(tables) == name])))
  table[effect$labels, effect$columns, drop = FALSE]
}

# `parameters` are the names of those that `map` turns into the thresholds.
ordinal_thresholds <- function(model, parameters, link, map = diag(length(parameters))) {
  list(
    map = unname(map), columns = match(parameters, model$parameters),
    link = if (link == "logistic") "logit" else link
  )
}

# A stratum has no coefficient, so a prediction does not need it, unless it is in an interaction.
without_strata <- function(terms) {
  strata <- survival::untangle.specials(terms, "strata", order = seq_len(max(attr(terms, "order"))))
  if (length(strata$terms) == 0L || any(attr(terms, "order")[strata$terms] > 1L)) {
    return(terms)
  }
  right <- Reduce(function(code, name) call("-", code, str2lang(name)), strata$vars, quote(.))
  stats::terms(stats::update(stats::formula(terms), call("~", quote(.), right)))
}

# metafor keeps only the design of its moderators, so its columns stand for the variables.
meta_frame <- function(object) {
  names <- names(stats::coef(object))
  moderators <- names != "intrcpt"
  columns <- c(list(object$yi), asplit(object$X[, moderators, drop = FALSE], 2L))
  names(columns) <- make.unique(c("yi", names[moderators]))
  add <- function(code, name) call("+", code, as.name(name))
  right <- Reduce(add, names(columns)[-1L], as.double(!all(moderators)))
  formula <- stats::as.formula(call("~", quote(yi), right), baseenv())
  frame <- stats::model.frame(formula, lapply(columns, as.double))
  `rownames<-`(frame, make.unique(as.character(object$slab[object$not.na])))
}

meta_recipe <- function(object, frame) {
  names <- names(stats::coef(object))
  c(frame_recipe(attr(frame, "terms"), frame), list(names = names[order(names != "intrcpt")]))
}
