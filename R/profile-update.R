#' More work on the same model
#'
#' `update()` profiles other quantities, or the same ones at another level or with other settings.
#' It starts from the optima that the result holds, so the search for them is not made again unless
#' `control` asks for more starts. A result that was stopped, by a budget or an interrupt, goes on
#' without repeating its calls, to the result that an unbroken run would give.
#'
#' Pedigree models are fitted afresh, since their search is a small part of the work.
#'
#' @param object A [lik_profile].
#' @param change A quantity, as `quantity` takes it. For a pedigree model, a formula here changes
#'   the model's formula instead, as in [stats::update.formula()]. For a model of observations,
#'   a two-sided formula replaces the model.
#' @param ... Arguments of the call that made `object`. `quantity`, `level`, `cutoff`, `at`, `units`
#'   and `control` ask for more work on the stored model. Any other, such as `data`, makes another
#'   model, so the whole call is evaluated again. So it is if `NULL` drops an argument.
#' @param evaluate If `FALSE`, the changed call is returned.
#' @return A [lik_profile].
#' @examples
#' counts <- function(p) dpois(12, p[["a"]], log = TRUE) + dpois(5, p[["b"]], log = TRUE)
#' x <- profile_lik(counts, ~ a / b, start = c(a = 1, b = 1), lower = 0)
#' update(x, level = 0.99)
#' update(x, ~ a - b)
#' @method update lik_profile
#' @export
update.lik_profile <- function(object, change, ..., evaluate = TRUE) {
  x <- upgrade(object)
  changes <- as.list(match.call(expand.dots = FALSE)$...)
  if (length(changes) > 0L && (is.null(names(changes)) || !all(nzchar(names(changes))))) {
    abort("argument", "Name each argument that `update()` is to change.")
  }
  check_arguments_of(x$call, names(changes), parent.frame())
  positional <- if (!missing(change)) read_change(x, change, parent.frame())
  call <- changed_call(x$call, c(positional, changes))
  if (!evaluate) {
    return(call)
  }
  if (needs_call(x, c(positional, changes))) {
    return(eval(call, parent.frame()))
  }
  if (is.null(positional)) more_work(x, call, ...) else more_work(x, call, change, ...)
}

read_change <- function(x, change, frame) {
  is_model <- inherits(x$model, "mixed_model") && inherits(change, "formula") &&
    !isTRUE(x$model[["from_fit"]])
  model <- if (is_model) eval(x$call$object, frame)
  if (inherits(model, "formula")) {
    return(list(object = stats::update(model, change)))
  }
  is_model <- inherits(x$model, "observation_model") && inherits(change, "formula")
  if (is_model && length(change) == 3L) list(object = change) else list(quantity = change)
}

changed_call <- function(call, changes) {
  outdated <- c(
    names(changes), if ("level" %in% names(changes)) "cutoff",
    if ("quantity" %in% names(changes)) "at"
  )
  kept <- as.list(call)[!names(call) %in% setdiff(outdated, "")]
  as.call(c(kept, Filter(Negate(is.null), changes)))
}

# Whether the changes make another model, drop an argument, or need the unit of a trait, which only
# the call knows.
needs_call <- function(x, changes) {
  repeatable <- setdiff(names(formals(more_work)), c("x", "call"))
  has_unit <- inherits(x$model, "mixed_model") && "units" %in% c(names(x$call), names(changes))
  !all(names(changes) %in% repeatable) || any(vapply(changes, is.null, NA)) ||
    has_unit && any(c("quantity", "units") %in% names(changes))
}

# A name that the function of `call` does not take would be dropped in silence if it were NULL.
check_arguments_of <- function(call, given, env) {
  fn <- tryCatch(eval(call[[1L]], env), error = no_value)
  if (is.function(fn) && !"..." %in% names(formals(fn))) {
    refuse_arguments(given[is.na(pmatch(given, names(formals(fn)), duplicates.ok = TRUE))])
  }
}
