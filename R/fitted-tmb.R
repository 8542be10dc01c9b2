# TMB::MakeADFun() returns a list without a class.
#' @export
as_lik_model.default <- function(object, ...) {
  if (is_tmb(object)) tmb_model(object, ...) else refuse_fit(object)
}

is_tmb <- function(object) {
  is.list(object) && is.function(object[["fn"]]) && is.function(object[["gr"]]) &&
    is.environment(object[["env"]]) && is.character(object$env$DLL)
}

tmb_model <- function(object, ...) {
  best <- object$env$last.par.best
  estimate <- best[setdiff(seq_along(best), object$env$random)]
  # The elements of a vector share its name. They are numbered as in nls().
  groups <- split(unname(estimate), factor(names(object$par), unique(names(object$par))))
  names(estimate) <- make.unique(as.character(names(unlist(groups))))
  box <- fit_box(estimate, -Inf, Inf, ...)

  # Each call changes the state that sdreport() and report() read, so the calls go to a deep copy.
  # TMB records the copy's tape again when it is first used.
  copy <- unserialize(serialize(object[c("fn", "gr", "env")], NULL))
  copy$env$silent <- TRUE
  copy$env$beSilent()
  fitted_model("tmb_model", list(object = copy), box)
}

#' @export
likelihood_of.tmb_model <- function(model) {
  object <- model$object
  list(
    loglik = function(p) -as.double(object$fn(unname(p))),
    gradient = function(p) -as.double(object$gr(unname(p)))
  )
}
