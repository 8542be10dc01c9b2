# Two traits jointly. For each component the profiler moves two standard deviations and a
# correlation, so that bounds alone keep its covariance matrix positive semi-definite. Users see
# two variances and a covariance.

two_trait_model <- function(input, method) {
  y <- input$records$y[input$rows, , drop = FALSE]
  check_two_traits(y)
  traits <- colnames(y)
  seen <- !is.na(y)
  components <- input$components
  fixed <- lapply(1:2, function(trait) full_rank_design(input, seen[, trait]))
  cautions <- model_cautions(input, y, fixed)
  for (trait in 1:2) {
    check_varies(y[seen[, trait], trait], traits[[trait]])
    offset <- fixed[[trait]]$offset
    if (!is.null(offset)) y[seen[, trait], trait] <- y[seen[, trait], trait] - offset
  }
  both <- sum(seen[, 1L] & seen[, 2L])
  correlations <- c("rg", sprintf("r_%s", utils::head(components[-1L], -1L)), "re")
  deviations <- outer(paste0("sd_", components), traits, paste, sep = "_")
  parameters <- c(t(cbind(deviations, correlations)))
  lower <- rep(c(0, 0, -1), length(components))
  upper <- rep(c(Inf, Inf, 1), length(components))
  if (both == 0L) lower[[length(lower)]] <- upper[[length(upper)]] <- 0
  weights <- `colnames<-`(share_weights(input, seen), traits)
  designs <- lapply(fixed, `[[`, "X")
  model <- new_model(
    c("two_trait_model", "mixed_model"), parameters, lower, upper,
    method = method, nobs = sum(seen), df = sum(lower < upper) + sum(vapply(designs, ncol, 0L)),
    notes = c(
      coverage_note(seen, both), h2_definition(input, weights), input$notes,
      unlist(Map(sprintf, "%s: %s", traits, lapply(fixed, `[[`, "notes")), use.names = FALSE)
    ),
    cautions = cautions,
    # A recheck refits each end with a variance at 0, where a correlation is not determined.
    search = mixed_search(input$effects, nrow(y), least = 1L),
    y = y, X = designs, effects = input$effects, pedigree = input$pedigree,
    residual_covariance = both > 0L, weights = weights
  )
  check_component_names(c(covariance_names(model), correlations, paste0("h2_", traits)))
  model
}

check_two_traits <- function(y) {
  if (ncol(y) != 2L || anyDuplicated(colnames(y)) > 0L) {
    abort(
      "response", "A correlation needs two different traits, as in `cbind(a, b) ~ 1`, not ",
      listing(colnames(y)), "."
    )
  }
  empty <- colnames(y)[colSums(!is.na(y)) == 0L]
  if (length(empty) > 0L) abort("records", "Too few records: ", listing(empty), " has no values.")
  pairs <- y[stats::complete.cases(y), , drop = FALSE]
  if (nrow(pairs) > 2L && isTRUE(abs(suppressWarnings(stats::cor(pairs)[[2L]])) > 1 - 1e-12)) {
    abort("response", "The traits ", listing(colnames(y)), " are one trait on two scales.")
  }
}

coverage_note <- function(seen, both) {
  each <- paste(sprintf("%.0f of %s", colSums(seen), colnames(seen)), collapse = " and ")
  paste0("Records: ", each, ". ", both, " have both traits.")
}

covariance_names <- function(model) {
  c(t(outer(rownames(model$weights), c(colnames(model$weights), "cov"), paste, sep = "_")))
}

# Rows of standard deviations and correlations, as rows of variances and covariances.
covariance_entries <- function(internal) {
  third <- seq(3L, ncol(internal), by = 3L)
  entries <- internal^2
  entries[, third] <- internal[, third] * internal[, third - 1L] * internal[, third - 2L]
  entries
}

#' @export
as_reported.two_trait_model <- function(model, internal) {
  `colnames<-`(covariance_entries(internal), covariance_names(model))
}

#' @export
as_internal.two_trait_model <- function(model, reported) {
  reported <- reported[, covariance_names(model), drop = FALSE]
  third <- seq(3L, ncol(reported), by = 3L)
  internal <- sqrt(abs(reported))
  limits <- internal[, third - 1L] * internal[, third - 2L]
  if (any(reported[, -third] < 0, abs(reported[, third]) > limits * (1 + 1e-12), na.rm = TRUE)) {
    abort(
      "argument", "Each covariance matrix must be positive semi-definite: no variance below 0, ",
      "and no covariance above the product of its standard deviations."
    )
  }
  internal[, third] <- ifelse(limits > 0, pmin(pmax(reported[, third] / limits, -1), 1), 0)
  `colnames<-`(internal, model$parameters)
}
