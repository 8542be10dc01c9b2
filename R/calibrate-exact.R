# Exact calibration of h2 in a model with one effect. A `law` holds the eigenvalues that the
# distribution of the deviance depends on, the `knots` at which to simulate it, and its `traits`.

# Past this size, refitting sparse equations is cheaper than finding eigenvalues.
most_sparse_exact <- 5000

has_exact_law <- function(quantity, model, control) {
  if (!is_gaussian_mixed(model) || !has_one_ratio(model)) {
    return(FALSE)
  }
  records <- nrow(model$y)
  small <- 8 * records * (5 * records + 2 * ncol(model$X)) <= control$memory * 2^30 &&
    (records <= most_sparse_exact || model$effects[[1L]]$kind == "dense")
  weights <- c("numerator", "denominator")
  h2 <- share_quantities(model)$h2
  !is.null(h2) && small && identical(quantity[weights], h2[weights])
}

exact_laws <- function(model, control) {
  problem <- one_ratio_problem(model, control)
  laws <- call_rust(
    rs_exact_laws,
    problem = problem, weights = model$weights[1L, ], progress = control$progress
  )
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
