# The random probes of the iterative back end, and the error that they add to a result.

# An end's error is held below this share of the standard error, which widens the interval's own
# uncertainty by half a percent.
most_probe_share <- 0.1
# A rerun aims this far below that, since the error is itself an estimate.
aimed_probe_share <- 0.08
most_probes <- 1023L

has_probes <- function(model) !is.null(model[["probes"]])

# A model that was fitted with probes keeps them, since others would give another likelihood.
backend_of <- function(model, control) {
  if (control$backend == "auto" && has_probes(model)) "iterative" else control$backend
}

# For each row of `terms`: the larger error of its ends, over its standard error.
probe_shares <- function(tables) {
  key <- function(table) paste(table$fit, table$term)
  errors <- pmax(tables$sets$low.mc.error, tables$sets$high.mc.error)
  unname(tapply(errors, key(tables$sets), max)[key(tables$terms)]) / standard_errors(tables$terms)
}

# What `run(model)` gives, with more probes until the ends are precise enough. With one ratio that
# is seldom needed, since Rust adds probes by their error at the maximum.
with_enough_probes <- function(model, run) {
  tables <- run(model)
  while (any(tables$fits$probes > 0L) && all(tables$fits$finished)) {
    shares <- probe_shares(tables)
    worst <- tapply(replace(shares, !is.finite(shares), 0), tables$terms$fit, max)
    worst <- worst[as.character(tables$fits$fit)]
    short <- which(worst >= most_probe_share & tables$fits$probes < most_probes)
    if (length(short) == 0L) break
    needed <- ceiling(tables$fits$probes * (worst / aimed_probe_share)^2)
    tables$fits$probes[short] <- pmin(needed[short], most_probes)
    tables <- run(with_probes_of(model, tables$fits))
  }
  tables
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
    "error at an end is ", signif(100 * shares, 2L), "% of the standard error."
  )
  verdict(
    shares < most_probe_share, effect, paste(effect, "See `mc.error` in `tidy()`."),
    "There is no standard error to compare the probes' error with."
  )
}
