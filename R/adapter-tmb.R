# Neither a list of formulas nor what TMB::MakeADFun() returns has a class.
#' @export
as_lik_model.default <- function(object, ...) {
  if (is_observation_formula(object)) {
    return(as_lik_model.formula(object, ...))
  }
  if (is_classless_cox(object)) {
    return(as_lik_model(structure(replace(object, "method", "exact"), class = "coxph"), ...))
  }
  if (!is_tmb(object)) refuse_fit(object)
  check_no_dots(...)
  tmb_model(object)
}

is_tmb <- function(object) {
  is.list(object) && is.function(object[["fn"]]) && is.function(object[["gr"]]) &&
    is.environment(object[["env"]]) && is.character(object$env$DLL)
}

tmb_model <- function(object) {
  check_tmb_library(object)
  best <- object$env$last.par.best
  estimate <- unname(best[setdiff(seq_along(best), object$env$random)])
  elements <- tmb_elements(object$env)
  # Elements that `map` ties together go by the name of the first.
  names(estimate) <- elements$label[match(seq_along(estimate), elements$position)]
  box <- fit_box(estimate)

  copy <- tmb_copy(object)
  height <- -as.double(copy$fn(unname(estimate)))
  check_reproduced(
    -height, tmb_value(object, unname(estimate)),
    "The object's data have changed since its tape was recorded: make it again with MakeADFun()."
  )
  random <- elements[elements$random, ]
  model <- fitted_model(
    "tmb_model", list(object = copy), box,
    reserved = unique(c(random$array, random$label))
  )
  is_fitted <- isTRUE(is.finite(object$env$value.best))
  if (is_fitted) reproducing(model, height, height = height) else model
}

# Each call changes the state that sdreport() and report() read, so the calls go to a deep copy.
# TMB records the copy's tape again, from its data, when it is first used.
tmb_copy <- function(object) {
  copy <- unserialize(serialize(object[c("fn", "gr", "env")], NULL))
  copy$env$silent <- TRUE
  copy$env$beSilent()
  copy
}

check_tmb_library <- function(object) {
  if (!object$env$DLL %in% names(getLoadedDLLs())) {
    abort(
      "stale_fit", "The TMB library ", listing(object$env$DLL), " is not loaded. ",
      "Load it with dyn.load(TMB::dynlib(...))."
    )
  }
}

# The value that the user's own object gives, which is left as it was.
tmb_value <- function(object, parameters) {
  env <- object$env
  state <- mget(grep("^(last[.]par|value[.]best)", names(env), value = TRUE), env)
  on.exit(list2env(state, env))
  utils::capture.output(value <- object$fn(parameters))
  value
}

# The arrays as they were given to MakeADFun(), which keeps only the free elements of a mapped one.
tmb_arrays <- function(env) {
  as_given <- function(kept) if (is.null(attr(kept, "map"))) kept else attr(kept, "shape")
  lapply(env$parameters, as_given)
}

# A row for each element of each array, with its `position` among the fixed effects. That is NA for
# one that is `random`, or that `map` holds at its value. Elements are labelled as in nls().
tmb_elements <- function(env) {
  sizes <- lengths(tmb_arrays(env))
  before <- cumsum(lengths(env$parameters)) - lengths(env$parameters)
  index <- unlist(use.names = FALSE, Map(function(kept, before) {
    level <- if (is.null(attr(kept, "map"))) seq_along(kept) else attr(kept, "map") + 1L
    before + replace(level, level == 0L, NA)
  }, env$parameters, before))
  data.frame(
    array = rep(names(sizes), sizes), label = make.unique(names(unlist(lapply(sizes, numeric)))),
    position = match(index, setdiff(seq_along(env$par), env$random)), random = index %in% env$random
  )
}

#' @export
parameter_arrays.tmb_model <- function(model) {
  elements <- tmb_elements(model$object$env)
  arrays <- tmb_arrays(model$object$env)
  elements$value <- unlist(arrays, use.names = FALSE)
  whole <- lapply(stats::setNames(nm = setdiff(names(arrays), model$reserved)), function(name) {
    list(positions = elements$position[elements$array == name], values = arrays[[name]])
  })
  fixed <- elements[!elements$random, ]
  single <- Map(list, positions = fixed$position, values = fixed$value)
  c(whole, stats::setNames(single, fixed$label))
}

#' @export
likelihood_of.tmb_model <- function(model) {
  object <- model$object
  check_tmb_library(object)
  list(
    loglik = function(p) -as.double(object$fn(unname(p))),
    gradient = function(p) -as.double(object$gr(unname(p)))
  )
}
