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
  model$probes <- as.integer(replace(probes, fits$fit, fits$probes))
  centres <- matrix(NaN, length(probes), length(entry_names(model)))
  centres[fits$fit, ] <- fits$centre[, seq_len(ncol(centres))]
  model$was_exact <- NULL
  model$centres <- if (!all(is.na(centres))) centres
  model
}

# Later work on genotypes must not take the iterative route, whose likelihood has another height.
without_probes <- function(model) {
  model$probes <- model$centres <- NULL
  if ("genotypes" %in% vapply(model[["effects"]], `[[`, "", "kind")) model$was_exact <- TRUE
  model
}

centres_of <- function(model) if (is.null(model[["centres"]])) numeric() else c(t(model$centres))

# A result has the probes' columns only if it has probes.
with_probes <- function(x) {
  if (any(x$fits$probes > 0L)) {
    x$model <- with_probes_of(x$model, x$fits)
  } else {
    x$model <- without_probes(x$model)
    x$fits$mc.error <- x$sets$low.mc.error <- x$sets$high.mc.error <- NULL
  }
  x$fits$probes <- x$fits$centre <- NULL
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
