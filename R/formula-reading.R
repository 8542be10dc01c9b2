# Reads the code of one formula of a model of observations. Nothing here looks at the data's values.

# `formula`    the formula, without its environment
# `response`, `below`, `above`   the code of the left side and of its limits
# `interval`   that of the upper end, if the response is the lower end of an interval
# `truncated`  that of the `lower` and `upper` limits of what could be observed
# `family`     code that gives the `density` and, where they exist, its `distribution`, `quantile`
#              and `random` functions
# `standard`   the density's name if it is one of R's that work element by element, or else NA
# `arguments`  those of the density, in the order written, each with its `code`, the positions of
#              the parameters that it `uses`, and the `earlier` arguments that it names
read_formula <- function(formula, table, model) {
  if (length(formula) != 3L || !is.call(formula[[3L]])) refuse_shape(formula)
  env <- formula_environment(formula)
  left <- read_left_side(formula[[2L]], model)
  density <- density_called(formula, env)
  family <- family_code(formula[[3L]][[1L]], density, env)
  if (length(left) > 1L) check_distribution(family, env)
  codes <- matched_arguments(formula[[3L]], density)
  c(left, list(
    formula = as.call(as.list(formula)), label = deparse1(left$response), family = family,
    standard = standard_name(density), arguments = with_dependencies(codes, table, model, env)
  ))
}

refuse_shape <- function(formula, cause = NULL) {
  abort(
    "formula", "A model of observations has the response on the left and a density on the right, ",
    "as in `y ~ dnorm(mean = a + b * x, sd = s)`. It is not ", listing(deparse1(formula), 1L, "`"),
    cause, "."
  )
}

read_left_side <- function(code, model) {
  parameters <- intersect(all.vars(code), parameter_symbols(model))
  if (length(parameters) > 0L) {
    abort(
      "formula", "The left side `", deparse1(code), "` uses the parameter ",
      listing(parameters, quote = "`"), ". It must be data alone."
    )
  }
  limits <- list()
  while (is_call_to(code, setdiff(names(left_sides), names(limits)))) {
    side <- as.character(code[[1L]])
    parts <- as.list(or_null(match.call(left_sides[[side]]$arguments, code)))[-1L]
    if (
      length(parts) < 2L || names(parts)[[1L]] != names(formals(left_sides[[side]]$arguments))[[1L]]
    ) {
      abort("formula", "`", side, "()` takes ", left_sides[[side]]$usage, ".")
    }
    limits[[side]] <- if (side == "truncated") parts[-1L] else parts[[2L]]
    code <- parts[[1L]]
  }
  if ("interval" %in% names(limits) && any(c("below", "above") %in% names(limits))) {
    abort("formula", "`interval()` needs no `below()` or `above()`: an end of `NA` leaves it open.")
  }
  c(list(response = code), limits)
}

left_sides <- list(
  below = list(
    arguments = function(x, limit) NULL,
    usage = "the response and its `limit`: `below(y, 0.1)`"
  ),
  above = list(
    arguments = function(x, limit) NULL,
    usage = "the response and its `limit`: `above(y, 0.1)`"
  ),
  interval = list(
    arguments = function(lower, upper) NULL,
    usage = "both ends: `interval(left, right)`"
  ),
  truncated = list(
    arguments = function(x, lower, upper) NULL,
    usage = "the response, and `lower`, `upper` or both: `truncated(y, lower = 1)`"
  )
)

density_called <- function(formula, env) {
  head <- formula[[3L]][[1L]]
  density <- function_named(head, env)
  if (is.null(density)) {
    refuse_shape(formula, paste0(": there is no function `", deparse1(head), "`"))
  }
  if (is.primitive(density) || !any(c("log", "...") %in% names(formals(density)))) {
    refuse_shape(formula, paste0(": `", deparse1(head), "` has no argument `log`"))
  }
  density
}

function_named <- function(code, env) {
  if (is.name(code)) {
    return(get0(as.character(code), env, mode = "function"))
  }
  found <- or_null(eval(code, env))
  if (is.function(found)) found
}

standard_densities <- c(
  "dbeta", "dbinom", "dcauchy", "dchisq", "dexp", "df", "dgamma", "dgeom", "dhyper", "dlnorm",
  "dlogis", "dnbinom", "dnorm", "dpois", "dsignrank", "dt", "dunif", "dweibull", "dwilcox"
)

standard_name <- function(density) {
  is_it <- function(name) identical(density, getExportedValue("stats", name))
  c(Filter(is_it, standard_densities), NA_character_)[[1L]]
}

# By R's convention, `dfoo` goes with `pfoo`, `qfoo` and `rfoo`.
family_code <- function(head, density, env) {
  standard <- standard_name(density)
  if (!is.na(standard)) head <- call("::", quote(stats), as.name(standard))
  relative <- function(prefix) {
    in_package <- is.call(head) && deparse1(head[[1L]]) %in% c("::", ":::")
    name <- if (in_package) head[[3L]] else head
    if (!is.name(name) || !startsWith(as.character(name), "d")) {
      return(NULL)
    }
    name <- as.name(sub("^d", prefix, as.character(name)))
    code <- if (in_package) replace(head, 3L, list(name)) else name
    found <- function_named(code, env)
    # The user's own `dt` does not go with R's `pt`.
    foreign <- identical(environment(found), asNamespace("stats")) && is.na(standard)
    if (!is.null(found) && !foreign) code
  }
  relatives <- lapply(c(distribution = "p", quantile = "q", random = "r"), relative)
  c(list(density = head), Filter(Negate(is.null), relatives))
}

check_distribution <- function(family, env) {
  accepted <- if (!is.null(family$distribution)) {
    names(formals(function_named(family$distribution, env)))
  }
  if (!"..." %in% accepted && !all(c("lower.tail", "log.p") %in% accepted)) {
    abort(
      "formula", "Censored or truncated observations need the distribution function of `",
      deparse1(family$density), "`: one named with `p` for its `d`, which takes the same ",
      "arguments, `lower.tail` and `log.p`."
    )
  }
}

# The code of each argument under its full name, in the order written. The response comes first in
# the call that is made, so an argument without a name is matched from the second place on.
matched_arguments <- function(call, density) {
  codes <- as.list(call)[-1L]
  numbered <- as.call(c(call[[1L]], 0L, stats::setNames(as.list(seq_along(codes)), names(codes))))
  matched <- tryCatch(as.list(match.call(density, numbered))[-1L], error = function(error) {
    refuse_arguments_of(call, density)
  })
  places <- unlist(matched)
  labels <- names_or_blanks(places)
  names(codes) <- labels[match(seq_along(codes), places)]
  blank <- !nzchar(vapply(codes, deparse1, ""))
  is_log <- names(codes) == "log"
  if (places[[1L]] != 0L || any(blank) || !all(as.character(codes[is_log]) %in% c("TRUE", "T"))) {
    refuse_arguments_of(call, density)
  }
  codes[!is_log]
}

refuse_arguments_of <- function(call, density) {
  abort(
    "formula", "The arguments in `", deparse1(call), "` do not match those of the density: ",
    listing(setdiff(names(formals(density))[-1L], "log"), 12L, "`"),
    ". Leave out the response and `log`."
  )
}
