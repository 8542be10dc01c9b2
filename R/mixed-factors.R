# The anchors, signs and parameters of factor-analytic terms; see docs/structures.md.

is_loadings <- function(block) identical(block$structure$kind, "fa")

# The model with each factor-analytic term standardised, and anchored where a first fit finds each
# factor largest. A term with a `known` parameter stays as it is, since that has its meaning there.
with_best_anchors <- function(model, known, control) {
  terms <- vapply(model$blocks, `[[`, 0L, "term")
  is_held <- vapply(model$blocks, function(block) any(block$entries %in% names(known)), NA)
  chosen <- which(vapply(model$blocks, is_loadings, NA) & !terms %in% terms[is_held])
  if (length(chosen) == 0L) {
    return(model)
  }
  for (index in which(terms %in% terms[chosen])) {
    model$blocks[[index]]$structure$standardised <- TRUE
  }
  model <- Reduce(with_factor_parameters, chosen, model)
  control[c("starts", "trace")] <- list(1L, FALSE)
  fitted <- profile_tables(model, list(), NULL, NULL, control, members = 1L)$fits$parameters
  for (index in chosen[nrow(fitted) > 0L && !anyNA(fitted)]) {
    block <- model$blocks[[index]]
    loadings <- as.double(converted(model, fitted)[1L, block$positions])
    model$blocks[[index]]$structure$anchors <- call_loadings(rs_best_anchors, block, loadings)
  }
  Reduce(with_factor_parameters, chosen, model)
}

call_loadings <- function(entry, block, loadings) {
  rows <- length(block$columns)
  call_rust(entry, rows = rows, anchors = block$structure$anchors, loadings = loadings)
}

# The model with the names and bounds of one standardised block, and of the variances after it.
with_factor_parameters <- function(model, index) {
  block <- model$blocks[[index]]
  variances <- utils::head(block$structure$cells, length(block$columns))
  found <- structure_parameters(block, variances, character())
  model$parameters[max(block$positions) + seq_along(variances)] <- paste0("sd_", variances)
  for (field in names(found)) model[[field]][block$positions] <- found[[field]]
  model
}

anchor_notes <- function(model) {
  vapply(Filter(is_loadings, model$blocks), function(block) {
    term <- model$effects[[block$term]]
    anchors <- listing(term$columns[block$structure$anchors], Inf)
    if (length(block$structure$anchors) == 1L) {
      return(paste0("The factor of `", term$name, "` is positive at ", anchors, "."))
    }
    paste0(
      "The factors of `", term$name, "` are anchored at ", anchors, ", in turn: each is positive ",
      "at its anchor, and the later ones are 0 there."
    )
  }, "")
}

# A loading that is held away from 0 decides its factor's sign, so the anchor's is left free.
with_free_signs <- function(model, known) {
  for (block in Filter(is_loadings, model$blocks)) {
    positions <- matrix(block$positions, length(block$columns))
    is_signed <- block$entries %in% names(Filter(function(value) any(value != 0), known))
    factors <- unique(col(positions)[is_signed])
    model$lower[positions[cbind(block$structure$anchors[factors], factors)]] <- -Inf
  }
  model
}
