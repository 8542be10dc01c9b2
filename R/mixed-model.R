# From the user's arguments to the model that the back ends open.

# What one-trait and two-trait models share: the `records`, the `rows` of them that can be used,
# and what link_effects() gives, with the names of all `components`.
mixed_input <- function(object, data, pedigree, matrices, id, maternal, covariates, unmatched,
                        missing_codes, inverses = NULL, groups = NULL, find_subset = NULL,
                        method = "REML", control = profile_control()) {
  if (missing(object)) abort("argument", "`object` is needed: a formula, or the response.")
  unmatched <- check_choice(unmatched, "unmatched", c("error", "founder", "drop"))
  missing_codes <- check_choice(missing_codes, "missing_codes", c("error", "missing", "real"))
  check_sources(pedigree, length(matrices) + length(inverses), maternal, groups)
  records <- as_records(object, data, covariates, id, maternal, missing_codes, find_subset)
  if (!is.null(pedigree)) pedigree <- as_pedigree(pedigree, groups)
  matrices <- all_matrices(matrices, inverses, !is.null(pedigree), method, control)
  check_component_names(c(
    if (!is.null(pedigree)) "genetic", if (!is.null(maternal)) "maternal", names(matrices),
    names(records$groups), "residual", "h2"
  ))
  input <- link_effects(records, pedigree, matrices, maternal, unmatched)
  input$components <- c(vapply(input$effects, `[[`, "", "name"), "residual")
  centred <- unlist(lapply(matrices, `[[`, "note"), use.names = FALSE)
  input$notes <- c(records$notes, input$notes, pedigree$notes, centred)
  if (!is.null(pedigree)) input$pedigree <- named_in_text(input$pedigree)
  if (!is.null(pedigree$groups)) {
    input$fractions <- group_fractions(input$pedigree)[input$effects[[1L]]$level, , drop = FALSE]
  }
  input$records <- records
  input
}

# A single matrix is "genetic" if nothing else is. That one comes first, as h2 is the first's share.
all_matrices <- function(matrices, inverses, has_pedigree, method, control) {
  name <- if (has_pedigree) "K" else "genetic"
  matrices <- as_matrices(matrices, name, "K", as_relationship, method)
  name <- if (has_pedigree || "genetic" %in% names(matrices)) "Kinv" else "genetic"
  inverses <- as_matrices(inverses, name, "Kinv", as_inverse, method, control)
  if ("genetic" %in% names(inverses)) c(inverses, matrices) else c(matrices, inverses)
}

check_sources <- function(pedigree, matrices, maternal, groups) {
  is_name <- is.character(maternal) && length(maternal) == 1L
  if (!is.null(maternal) && (is.null(pedigree) || !is_name)) {
    abort("argument", "`maternal` must name the column of mothers, and needs a `pedigree`.")
  }
  if (!is.null(pedigree)) {
    return(invisible())
  }
  if (matrices == 0L) {
    abort("argument", "Give a `pedigree`, or a relationship matrix as `K` or `Kinv`.")
  }
  if (!is.null(groups) && !isFALSE(groups)) {
    abort("argument", "`groups` lists codes of parents, and needs a `pedigree`.")
  }
}

named_in_text <- function(pedigree) {
  pedigree$id <- as.character(pedigree$id)
  pedigree$members$id <- as.character(pedigree$members$id)
  Filter(Negate(is.null), pedigree[c("id", "sire", "dam", "members", "groups")])
}

check_component_names <- function(names) {
  if (anyDuplicated(names) > 0L) {
    abort(
      "argument", "Two terms would be called ", listing(unique(names[duplicated(names)])),
      ". Rename the grouping, trait or matrix."
    )
  }
}

# One separate analysis for each column of the response.
mixed_model <- function(input, method) {
  y <- input$records$y
  if (length(input$rows) < nrow(y)) y <- y[input$rows, , drop = FALSE]
  size <- length(input$components)
  fixed <- full_rank_design(input, TRUE)
  if (ncol(y) == 1L) check_varies(y, colnames(y))
  cautions <- model_cautions(input, y, list(fixed))
  if (!is.null(fixed$offset)) y <- y - fixed$offset
  seen <- if (anyNA(y)) !is.na(y)
  gaps <- if (!is.null(seen)) {
    paste("Each trait uses its own records;", counted(sum(!seen), "value"), "missing in all.")
  }
  weights <- share_weights(input, seen)
  new_model(
    "mixed_model",
    parameters = input$components, lower = rep(0, size), upper = rep(Inf, size), method = method,
    nobs = if (is.null(seen)) nrow(y) else as.integer(colSums(seen)), df = size + ncol(fixed$X),
    traits = if (ncol(y) > 1L) make.unique(colnames(y)),
    notes = c(h2_definition(input, weights), input$notes, fixed$notes, gaps),
    cautions = cautions, search = mixed_search(input$effects, nrow(y)),
    y = y, X = fixed$X, effects = input$effects, pedigree = input$pedigree, weights = weights
  )
}
