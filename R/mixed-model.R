# From the user's arguments to the model that the back ends open.

# What one-trait and two-trait models share: the `records`, the `rows` of them that can be used,
# and what link_effects() gives, with the names of all `components`.
mixed_input <- function(object, data, pedigree, matrices, id, maternal, covariates, unmatched,
                        missing_codes) {
  if (missing(object)) abort("argument", "`object` is needed: a formula, or the response.")
  unmatched <- check_choice(unmatched, "unmatched", c("error", "founder", "drop"))
  missing_codes <- check_choice(missing_codes, "missing_codes", c("error", "missing", "real"))
  check_sources(pedigree, matrices, maternal)
  records <- as_records(object, data, covariates, id, maternal, missing_codes)
  if (!is.null(pedigree)) pedigree <- as_pedigree(pedigree)
  matrices <- as_matrices(matrices, if (is.null(pedigree)) "genetic" else "K")
  check_component_names(c(
    if (!is.null(pedigree)) "genetic", if (!is.null(maternal)) "maternal", names(matrices),
    names(records$groups), "residual", "h2"
  ))
  input <- link_effects(records, pedigree, matrices, maternal, unmatched)
  input$components <- c(vapply(input$effects, `[[`, "", "name"), "residual")
  input$notes <- c(records$notes, input$notes, pedigree$notes)
  if (!is.null(pedigree)) input$pedigree <- named_in_text(input$pedigree)
  input$records <- records
  input
}

check_sources <- function(pedigree, matrices, maternal) {
  if (is.null(pedigree) && length(matrices) == 0L) {
    abort("argument", "Give a `pedigree`, or a relationship matrix as `K`.")
  }
  is_name <- is.character(maternal) && length(maternal) == 1L
  if (!is.null(maternal) && (is.null(pedigree) || !is_name)) {
    abort("argument", "`maternal` must name the column of mothers, and needs a `pedigree`.")
  }
}

named_in_text <- function(pedigree) {
  members <- list(id = as.character(pedigree$members$id), row = pedigree$members$row)
  list(id = as.character(pedigree$id), sire = pedigree$sire, dam = pedigree$dam, members = members)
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
  fixed <- full_rank_design(input$records, input$rows, size)
  if (ncol(y) == 1L) check_varies(y, colnames(y))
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
    search = mixed_search(input$effects, nrow(y)),
    y = y, X = fixed$X, effects = input$effects, pedigree = input$pedigree, weights = weights
  )
}

# What each component counts for in a share of the variance: a supplied matrix's mean diagonal over
# the records used, and otherwise 1. One column, or one for each column of `seen`.
share_weights <- function(input, seen) {
  weights <- matrix(1, length(input$components), max(1L, ncol(seen)))
  rownames(weights) <- input$components
  for (name in names(input$diagonals)) {
    diagonal <- input$diagonals[[name]]
    if (mean(diagonal) <= 0) {
      abort("matrix", "The diagonal of `", name, "` has only zeros for these records.")
    }
    weights[name, ] <- if (is.null(seen)) {
      mean(diagonal)
    } else {
      ifelse(colSums(seen) > 0, crossprod(seen, diagonal) / colSums(seen), mean(diagonal))
    }
  }
  weights
}

h2_definition <- function(input, weights) {
  has_matrix <- length(input$diagonals) > 0L
  factors <- signif(rowMeans(weights), 4L)
  terms <- paste0(ifelse(factors == 1, "", paste(factors, "* ")), input$components)
  paste0(
    "h2 = ", terms[[1L]], " / (", paste(terms, collapse = " + "), ").",
    if (has_matrix) " A matrix counts by its mean diagonal over the records used.",
    if (!is.null(input$pedigree)) " The pedigree's variance is that of its base population."
  )
}
