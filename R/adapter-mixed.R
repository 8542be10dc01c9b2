# The random terms of a fit, and the linear mixed model that they give.
#
# A fit's term has a `name`, the expression `label` of its grouping, each row's `level` as a factor,
# its `design`, the `parts` of that as in new_effect(), its estimated `covariance`, and `recipes`
# of its design for new records. If its levels are related, it has their `kinship` too.
# `known` has its parameters where the fit held them, and else NA, with a variance for a standard
# deviation. A term that `is_error` stands for the records' own errors, and is in no prediction.
#
# A term may have a `structure` or a `field`, as an effect does, and then has the `start` of its
# parameters in place of a covariance.

# lme4 and glmmTMB make a term of each bar. Those of one grouping are uncorrelated parts of one.
joined_terms <- function(terms) {
  terms <- named_apart(terms)
  names <- vapply(terms, `[[`, "", "name")
  lapply(unname(split(terms, match(names, names))), function(same) {
    each <- function(field) lapply(same, `[[`, field)
    parts <- unlist(Map(paste, seq_along(same), each("parts")))
    design <- do.call(cbind, each("design"))
    refuse_kinship(length(same) > 1L && length(unlist(each("kinship"))) > 0L)
    check_term_design(as_sparse(design), same[[1L]]$name, NULL)
    joined <- list(
      design = design, parts = match(parts, unique(parts)),
      covariance = if (is.null(same[[1L]]$start)) as.matrix(Matrix::bdiag(each("covariance"))),
      recipes = do.call(c, each("recipes"))
    )
    replace(same[[1L]], names(joined), joined)
  })
}

# A term that `is_apart`, or has its own parameters, joins no other. If its name is taken it gets a
# number, as in `g_1`.
named_apart <- function(terms) {
  names <- vapply(terms, `[[`, "", "name")
  is_apart <- vapply(terms, function(term) isTRUE(term$is_apart) || !is.null(term$start), NA)
  joined <- unique(names[!is_apart])
  names[is_apart] <- utils::tail(make.unique(c(joined, names[is_apart]), "_"), sum(is_apart))
  Map(replace, terms, "name", names)
}

# The fields of a term whose columns have a `structure` of the kind "cs", "ar1" or "diag".
patterned <- function(structure, variances, correlation) {
  scales <- if (structure$homogeneous) variances[[1L]] else sqrt(variances)
  list(structure = structure, start = unname(c(scales, correlation)))
}

refuse_kinship <- function(found) {
  refuse_features(
    c(`a kinship or another change in its random effects' design Z` = found),
    paste(
      "Only that of a lone random intercept in a linear mixed model is covered.",
      "pedigree_profile() takes the relationship matrix as `K`."
    )
  )
}

# The terms as `effects`. A coefficient keeps its name, as in `year + (1 | year)`, and `cautions`
# gives the term's new one.
as_effects <- function(terms, coefficients) {
  old <- vapply(terms, `[[`, "", "name")
  new <- ifelse(old %in% coefficients, paste0("var_", old), old)
  list(
    effects = lapply(Map(replace, terms, "name", new), as_effect),
    cautions = sprintf("`%s` is the coefficient, and `%s` the random term.", old, new)[old != new]
  )
}

as_effect <- function(term) {
  is_intercept <- identical(colnames(term$design), "(Intercept)") && all(term$design == 1)
  level <- droplevels(term$level)
  kind <- if (is.matrix(term$kinship)) "dense" else "sparse"
  if (is.null(term$kinship)) kind <- if (is.null(term$field)) "identity" else "field"
  effect <- new_effect(
    term$name, kind, as.integer(level), levels(level), term$kinship,
    members = list(list(label = term$label, optional = FALSE)),
    design = if (!is_intercept) as_sparse(`rownames<-`(term$design, NULL)),
    columns = colnames(term$design), parts = term$parts, recipes = if (!is_intercept) term$recipes
  )
  if (!is.null(term$field)) effect$field <- field_rows(term$field, seq_along(level))
  c(effect, term[intersect(c("structure", "is_error"), names(term))])
}

# The effects that fitted values and predictions hold. Those of errors come last.
predicted_effects <- function(model) {
  Filter(function(effect) is.null(effect$is_error), model$effects)
}

# What the fit held of its terms, by the names that `known` has in pedigree_profile().
known_in <- function(terms, effects, residual) {
  held <- lapply(terms, `[[`, "known")
  if (all(is.na(unlist(held)))) {
    return(NULL)
  }
  blocks <- covariance_blocks(c(effects, list(residual)), NULL, FALSE)
  names_of <- function(block) {
    if (length(block$columns) > 1L) sub("^sd_", "", block$parameters) else block$parameters
  }
  unlist(Map(function(values, index) {
    names <- unlist(lapply(Filter(function(block) block$term == index, blocks), names_of))
    stats::setNames(as.double(values), names[seq_along(values)])[!is.na(values)]
  }, held, seq_along(held)))
}

# How to build the design of `formula` for new records. `frame` is a model frame with its variables.
frame_recipe <- function(formula, frame, contrasts = NULL) {
  terms <- stats::delete.response(stats::terms(formula))
  known <- attr(frame, "terms")
  at <- match(variable_labels(terms), variable_labels(known))
  if (anyNA(at) || is.null(attr(known, "predvars"))) {
    return(NULL)
  }
  attr(terms, "predvars") <- attr(known, "predvars")[c(1L, at + 1L)]
  terms <- structure(terms, dataClasses = vapply(frame[at], stats::.MFclass, ""))
  # Some fits keep the levels that have no rows, and their contrasts depend on those.
  variables <- lapply(frame[at], function(values) {
    if (is.factor(values)) values else variable_at(values, seq_len(nrow(frame)))
  })
  factors <- factor_codings(variables)
  for (name in intersect(names(factors), names(contrasts))) {
    attr(factors[[name]], "contrasts") <- contrasts[[name]]
  }
  list(terms = `environment<-`(terms, baseenv()), factors = factors)
}

variable_labels <- function(terms) vapply(as.list(attr(terms, "variables"))[-1L], deparse1, "")

# The model's parameters at the `covariances` of its terms, which are in their order. A term with
# a structure or a field has its parameters there instead.
covariance_start <- function(model, covariances) {
  entries <- numeric(length(entry_names(model)))
  for (index in seq_along(covariances)) {
    values <- as.matrix(covariances[[index]])
    blocks <- Filter(function(block) block$term == index && is_structured(block), model$blocks)
    for (block in Filter(is_loadings, blocks)) {
      loadings <- seq_along(block$positions)
      values[loadings] <- call_loadings(rs_anchored_loadings, block, values[loadings])
    }
    positions <- unlist(lapply(blocks, `[[`, "positions"))
    if (is.null(positions)) positions <- term_positions(index, model)
    entries[positions[!is.na(positions)]] <- values[!is.na(positions)]
  }
  start <- c(converted(model, rbind(entries), reverse = TRUE))
  # A variance of 0 leaves its correlations open.
  replace(start, is.na(start), 0)
}

# `parts` has the response `y`, the fixed effects `x` with `beta`, `offset`, `labels` and `recipe`,
# the random `terms`, the `residual` variance of each of the `strata`, and the records' `weights`.
# A fit without a formula gives the name of its `response`. A residual `field` has the `shape` of
# its kernel. There may also be `known` values, `cautions`, and the model `frame`.
linear_mixed_model <- function(object, parts, reml, loglik = stats::logLik(object), fitter = NULL) {
  refuse_features(c(`weights of 0` = any(parts$weights == 0)), "Leave those rows out.")
  terms <- joined_terms(parts$terms)
  rows <- seq_along(parts$y)
  frame <- bare_frame(if (is.null(parts$frame)) stats::model.frame(object) else parts$frame)
  recipe <- parts[["recipe"]]
  if (!is.null(recipe)) recipe <- with_offset_argument(recipe, object, frame, parts$offset)
  fixed <- list(
    X = as_sparse(`rownames<-`(parts$x[, , drop = FALSE], NULL)),
    recipe = if (!is.null(recipe) && gives_offset(recipe, frame, parts$offset)) recipe,
    term = c("(Intercept)", parts$labels)[attr(parts$x, "assign") + 1L],
    offset = if (any(parts$offset != 0)) as.double(parts$offset)
  )
  response <- parts[["response"]]
  if (is.null(response)) response <- deparse1(stats::formula(object)[[2L]])
  records <- list(
    y = matrix(as.double(parts$y), dimnames = list(NULL, response)),
    names = rownames(parts$x), weights = if (any(parts$weights != 1)) as.double(parts$weights),
    strata = parts$strata, field = parts$field, design = function(rows, trait) fixed,
    frame = frame
  )
  random <- as_effects(terms, colnames(parts$x))
  errors <- residual_term(records, rows)
  known <- c(known_in(terms, random$effects, errors), parts$known)
  input <- list(
    records = records, rows = rows, effects = random$effects, genetic = FALSE,
    residual = errors, unknowns = max(length(terms) + 1L - length(known), 0L),
    notes = left_out_notes(parts$dropped), control = profile_control()
  )
  model <- mixed_model(input, if (reml) "REML" else "ML", known = known)
  model <- with_aliased(model, parts$aliased)
  residual <- diag(parts$residual, length(parts$residual))
  fitted <- lapply(terms, function(term) c(term$start, term$covariance))
  start <- covariance_start(model, c(fitted, list(c(residual, parts$shape))))
  # The model would solve for its own coefficients, so the fit's are given as parameters.
  whole <- with_coefficients(model, colnames(parts$x))
  beta <- parts$beta[match(whole$parameters[-seq_along(start)], colnames(parts$x))]
  estimates <- stats::setNames(c(start, beta), whole$parameters)
  height <- mixed_loglik(whole, unname(estimates))
  model$as_fitted <- reproducing(whole, loglik, 0, fitter, estimates, height)$as_fitted
  model$cautions <- c(model$cautions, random$cautions, parts$cautions)
  model$inputs <- if (inherits(object, c("lme", "rma"))) parts$inputs else inputs_of_fit(object)
  with_origin(replace(model, "from_fit", TRUE), object)
}

mixed_loglik <- function(model, parameters) {
  call_profiler(rs_loglik, model, list(), profile_control(), members = 1L, points = parameters)
}

covariance_names <- function(model) {
  default_quantities(model, names(named_quantities(model, NA_character_)))
}
