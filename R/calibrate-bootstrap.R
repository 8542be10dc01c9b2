# Where the bootstrap spends its draws. Each end of the current sets gets a knot with a quarter of
# the draws; the sets are found again; and a knot that an end has stayed near gets the rest.

most_bootstrap_rounds <- 16L

bootstrap_cutoffs <- function(x, terms, plain, recipe) {
  draws <- draw_count("bootstrap", recipe)
  pilot <- min(draws, max(ceiling(draws / 4), 5 * least_draws(plain$level)))
  sampler <- new_sampler(x, recipe)
  source <- open_model(x$model, x$control)
  control <- replace(x$control, c("points", "progress"), list(9, FALSE))
  reference <- plain
  knots <- NULL
  for (round in seq_len(most_bootstrap_rounds)) {
    tables <- suppressWarnings(
      tables_in_chunks(x$model, x$quantities[terms], reference, NULL, control)
    )
    knots <- plan_knots(knots, candidate_knots(tables), pilot, draws)
    settled <- all(lengths(knots$drawn) >= knots$size)
    if (settled) break
    knots <- fill_knots(knots, sampler, x, source, paste("Bootstrap, round", round))
    check_refits(knots)
    found <- vapply(knots$drawn, simulated_cutoff, numeric(3L), plain$level)
    knots[rownames(found)] <- as.data.frame(t(found))
    reference$curves <- knot_curves(knots, terms, x, plain, draws)
  }
  if (!settled) {
    warn("calibration", "The ends were still moving when the bootstrap stopped, so they are rough.")
  }
  failed <- sum(is.na(unlist(knots$drawn)))
  list(curves = reference$curves, failed = failed, notes = report_refits(knots))
}

plan_knots <- function(knots, candidates, pilot, draws) {
  known <- split(seq_len(NROW(knots)), paste(knots$fit, knots$term))
  candidates$size <- numeric(nrow(candidates))
  for (i in seq_len(nrow(candidates))) {
    term_knots <- known[[paste(candidates$fit[[i]], candidates$term[[i]])]]
    # With discrete data the cutoff jumps, so an end needs a close knot that is rejected.
    discrete <- candidates$crossing[[i]] & any(knots$atom[term_knots] %in% TRUE)
    reach <- candidates$reach[[i]] / ifelse(discrete, 4, 1)
    near <- knots_near(knots, term_knots, candidates$value[[i]], reach, candidates$height[[i]])
    excess <- knots$deviance[near] / knots$cutoff[near]
    doubtful <- isTRUE(excess[1L] > ifelse(candidates$crossing[[i]], 0, 0.5))
    if (length(near) == 0L) {
      candidates$size[[i]] <- ifelse(discrete, draws, pilot)
    } else if (discrete && isTRUE(all(excess <= 1))) {
      candidates$size[[i]] <- draws
      candidates$value[[i]] <- candidates$value[[i]] + 0.9 * reach * candidates$outward[[i]]
    } else if (doubtful && all(knots$size[near] < draws)) {
      knots$size[[near[[1L]]]] <- draws
    }
  }
  new <- candidates[candidates$size > 0 & !duplicated(candidates[c("fit", "term", "value")]), ]
  rbind(knots, new_knots(new$fit, new$term, new$value, new$size, new$reach))
}

# Those of the knots `own` that can stand for a candidate, nearest first. The curve that gave the
# reach is too coarse to show every steep stretch, but a knot's own deviance does.
knots_near <- function(knots, rows, value, reach, height) {
  rows <- rows[order(abs(knots$value[rows] - value))]
  gaps <- abs(knots$value[rows] - value)
  apart <- gaps > 0 & abs(sqrt(pmax(knots$deviance[rows], 0)) / height - 1) > 0.2
  rows[gaps <= reach & !apart %in% TRUE]
}

knot_curves <- function(knots, terms, x, plain, draws) {
  # Data drawn on a bound may have no spread. That zero cutoff says nothing of the values nearby.
  degenerate <- knots$deviance < plain$cutoff / 10 & knots$cutoff < plain$cutoff / 4
  knots$cutoff[which(degenerate)] <- NA
  one_curve <- function(fit_knots) {
    full <- fit_knots$value[fit_knots$size == draws & !is.na(fit_knots$cutoff)]
    # A rough cutoff next to a precise one would only tilt the curve there.
    crowded <- function(value, reach) any(abs(full - value) < 3 * reach)
    rough <- fit_knots$size < draws & as.logical(Map(crowded, fit_knots$value, fit_knots$reach))
    if (any(fit_knots$atom %in% TRUE)) rough <- FALSE
    cutoff_curve(fit_knots$value, replace(fit_knots$cutoff, rough, NA), fit_knots$error, plain)
  }
  fits <- seq_len(max(1L, length(x$model$traits)))
  lapply(stats::setNames(nm = terms), function(term) {
    term_knots <- knots[knots$term == term, ]
    by_fit <- split(term_knots, factor(term_knots$fit, fits))
    list(cutoffs = unname(lapply(by_fit, one_curve)), chosen = fits)
  })
}

# The deviances simulated at each value, for p-values.
bootstrap_draws <- function(x, values, term, fit) {
  recipe <- x$reference$recipe
  knots <- new_knots(fit, term, values, draw_count("bootstrap", recipe))
  source <- open_model(x$model, x$control)
  knots <- fill_knots(knots, new_sampler(x, recipe), x, source, "Bootstrap")
  report_refits(knots)
  knots$drawn
}
