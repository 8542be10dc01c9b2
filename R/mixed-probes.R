# The random probes of the iterative back end, and the error that they add to a result.

# Rust adds probes until an end's error is below this share of the standard error, if it can.
most_probe_share <- 0.1

has_probes <- function(model) !is.null(model[["probes"]])

# For each row of `terms`: the larger error of its ends, over its standard error.
probe_shares <- function(tables) {
  key <- function(table) paste(table$fit, table$term)
  errors <- pmax(tables$sets$low.mc.error, tables$sets$high.mc.error)
  unname(tapply(errors, key(tables$sets), max)[key(tables$terms)]) / standard_errors(tables$terms)
}

# A trait that failed, or was stopped, takes the most that any has.
with_probes_of <- function(model, fits) {
  probes <- rep(max(fits$probes), max(1L, length(model$traits)))
  fits <- fits[fits$probes > 0L, ]
  replace(model, "probes", list(as.integer(replace(probes, fits$fit, fits$probes))))
}

# A result has the probes' columns only if it has probes.
with_probes <- function(x) {
  if (any(x$fits$probes > 0L)) {
    x$model <- with_probes_of(x$model, x$fits)
  } else {
    x$model$probes <- x$fits$mc.error <- x$sets$low.mc.error <- x$sets$high.mc.error <- NULL
  }
  x$fits$probes <- NULL
  x
}

judge_probes <- function(x) {
  if (!has_probes(x$model)) {
    return(NULL)
  }
  shares <- probe_shares(x)
  effect <- paste0(
    "The likelihood is estimated from ", x$model$probes[x$terms$fit], " random probes, whose ",
    "error at an end is ", percent(shares), " of the standard error."
  )
  verdict(
    shares < most_probe_share, effect, paste(effect, "See `mc.error` in `tidy()`."),
    "There is no standard error to compare the probes' error with."
  )
}
