# Exact calibration of h2 in a model with one effect. A `law` holds the eigenvalues that the
# distribution of the deviance depends on, the `knots` at which to simulate it, and its `traits`.

has_exact_law <- function(quantity, model, control) {
  h2 <- if (is_gaussian_mixed(model)) share_quantities(model)$h2
  weights <- c("numerator", "denominator")
  !is.null(h2) && identical(quantity[weights], h2[weights]) &&
    call_mixed(rs_has_exact_law, model, control)
}

exact_laws <- function(model, control) {
  laws <- call_mixed(rs_exact_laws, model, control, weights = model$weights[1L, ])
  Filter(function(law) !is.null(law$knots), laws)
}

# A vector of deviances for each true value.
law_deviances <- function(law, values, recipe, control) {
  drawn <- call_rust(
    rs_exact_deviances,
    law = law, h2 = values, draws = draw_count("exact", recipe), seed = recipe$seed,
    threads = control$threads, progress = control$progress
  )
  lapply(seq_along(values), function(i) drawn[seq(i, length(drawn), by = length(values))])
}

exact_cutoffs <- function(x, terms, plain, recipe) {
  laws <- exact_laws(x$model, x$control)
  chosen <- rep(1L, ncol(x$model$y))
  cutoffs <- vector("list", length(laws))
  failed <- total <- 0
  bar <- optional_bar(x$control$progress && length(laws) > 1L)
  on.exit(bar$close())
  control <- replace(x$control, "progress", x$control$progress && length(laws) == 1L)
  for (index in seq_along(laws)) {
    bar$update("Patterns of records", (index - 1) / length(laws))
    law <- laws[[index]]
    drawn <- law_deviances(law, law$knots, recipe, control)
    found <- vapply(drawn, simulated_cutoff, numeric(3L), plain$level)
    cutoffs[[index]] <- cutoff_curve(law$knots, found["cutoff", ], found["error", ], plain)
    chosen[law$traits] <- index
    failed <- failed + sum(vapply(drawn, function(one) sum(is.na(one)), 0))
    total <- total + sum(lengths(drawn))
  }
  curves <- rep(list(list(cutoffs = cutoffs, chosen = chosen)), length(terms))
  list(
    curves = stats::setNames(curves, terms), laws = laws, failed = failed,
    notes = if (failed > 0) {
      sprintf(
        "%.0f of %.0f exact draws had no regular maximum, and were left out as such data would be.",
        failed, total
      )
    }
  )
}

# profile_at() asks for one trait at a time, and thousands may share a law.
latest_exact <- new.env(parent = emptyenv())

exact_draws <- function(x, values, term, fit) {
  reference <- x$reference
  law <- reference$laws[[reference$curves[[term]]$chosen[[fit]]]]
  key <- list(law, values, reference$recipe)
  if (!identical(latest_exact$entry$key, key)) {
    drawn <- law_deviances(law, pmin(pmax(values, 0), 1), reference$recipe, x$control)
    latest_exact$entry <- list(key = key, drawn = drawn)
  }
  latest_exact$entry$drawn
}
