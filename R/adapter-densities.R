# Fits that bring a function of their own: fitdistrplus::fitdist() and maxLik::maxLik().

#' @export
as_lik_model.fitdist <- function(object, ...) {
  check_fit(object, "fitdist", ...)
  refuse_others(object$method, "mle", "method")
  refuse_features(c("`keepdata = FALSE`" = length(object$data) < object$n))
  density <- paste0("d", object$distname)
  home <- frame_with(density, "function")
  estimate <- object$estimate
  arguments <- c(lapply(stats::setNames(nm = names(estimate)), as.name), object$fix.arg)
  formula <- call("~", quote(.observed), as.call(c(as.name(density), arguments)))
  # Its weights are counts.
  y <- rep(object$data, or_each(object$weights, 1, object$n))
  density_function <- get(density, home, mode = "function")
  box <- density_box(density_function, y[[1L]], object)
  if (!"log" %in% names(formals(density_function))) {
    home <- list2env(stats::setNames(list(with_log(density_function)), density), parent = baseenv())
  }
  model <- as_lik_model(
    stats::as.formula(formula, home), box$start, box$lower, box$upper,
    data = list(.observed = y)
  )
  fitter <- unrecorded("`custom.optim`", !is.null(object$dots$custom.optim))
  reproducing(model, object$loglik, fitter = fitter)
}

# fitdist() also takes a density that has no argument `log`.
with_log <- function(density) {
  logged <- function(x, ..., log = FALSE) if (log) base::log(density(x, ...)) else density(x, ...)
  environment(logged) <- list2env(list(density = density), parent = baseenv())
  utils::removeSource(logged)
}

# The usual names of parameters that cannot be negative.
positive_names <- "^(sd|sdlog|sigma|shape[0-9]?|rate|scale|lambda|size|mu|df[12]?|prob)$"

# The fit's bounds, and those past which its density is undefined.
density_box <- function(density, y, object) {
  estimate <- object$estimate
  undefined_at <- function(name, value) {
    arguments <- c(list(y), replace(as.list(estimate), name, value), object$fix.arg)
    !isTRUE(or_null(do.call(density, arguments)) >= 0)
  }
  labels <- names(estimate)
  positive <- grepl(positive_names, labels) & as.logical(Map(undefined_at, labels, -abs(estimate)))
  given <- function(side, none) or_each(object$dots[[side]], none, 1L)
  fit_box(
    estimate, pmax(ifelse(positive, 0, -Inf), given("lower", -Inf)),
    pmin(ifelse(positive & labels == "prob", 1, Inf), given("upper", Inf))
  )
}

# The environments of the user's code that is running, innermost first, and then the workspace.
calling_frames <- function() {
  is_proflik <- function(number) identical(environment(sys.function(number)), topenv())
  c(rev(sys.frames()[!vapply(seq_len(sys.nframe()), is_proflik, NA)]), globalenv())
}

# Where the user's code sees `name`.
frame_with <- function(name, mode) {
  home <- Find(function(env) exists(name, env, mode = mode), calling_frames())
  if (is.null(home)) abort("stale_fit", "The fit needs `", name, "`, which cannot be found.")
  home
}

#' @export
as_lik_model.maxLik <- function(object, ...) {
  check_fit(object, "maxLik")
  refuse_features(
    c(constraints = !is.null(object$constraints)),
    "Pass its log-likelihood as a function, with `lower` and `upper`."
  )
  estimate <- check_start(object$estimate)
  held <- rep_len(if (is.null(object$fixed)) FALSE else object$fixed, length(estimate))
  box <- fit_box(estimate, ifelse(held, estimate, -Inf), ifelse(held, estimate, Inf))
  fields <- list(user = list(terms = object$objectiveFn, arguments = list(...)))
  from_workspace(
    reproducing(fitted_model("summed_model", fields, box), object$maximum),
    "Give the arguments of its function again, as in `profile_lik(as_lik_model(fit, x = x))`."
  )
}

#' @export
likelihood_of.summed_model <- function(model) {
  user <- list2env(model$user, parent = baseenv())
  list(loglik = function(p) sum(do.call("terms", c(list(p), user$arguments), TRUE, user)))
}
