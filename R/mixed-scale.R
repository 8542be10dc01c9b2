# What each component counts for in h2. A marker matrix has no zero point: a constant in it is
# absorbed by the mean, and must not count as variance.

# What each component counts for in a share of the variance. One column, or one for each column of
# `seen`. A matrix counts by its mean diagonal over the records used, less its mean if it is from
# markers, and any other component counts as 1.
share_weights <- function(input, seen) {
  weights <- matrix(1, length(input$components), max(1L, ncol(seen)))
  rownames(weights) <- input$components
  if (is.null(seen)) seen <- matrix(TRUE, length(input$rows))
  # A trait with no records fails later, and alone.
  seen[, colSums(seen) == 0] <- TRUE
  for (effect in Filter(function(effect) !is.null(effect$source), input$effects)) {
    name <- effect$name
    source <- input$matrices[[effect$source]]
    known <- first_levels(effect) > 0L
    level <- first_levels(effect)[known]
    if (mean(source$diagonal[level]) <= 0) {
      abort("matrix", "The diagonal of `", name, "` has only zeros for these records.")
    }
    shares <- matrix(0, length(source$diagonal), ncol(seen))
    shares[unique(level), ] <- rowsum(seen[known, , drop = FALSE] + 0, level, reorder = FALSE)
    shares <- shares / rep(colSums(shares), each = nrow(shares))
    weight <- drop(source$diagonal %*% shares)
    if (source$markers) {
      centred <- weight - mean_entries(source, shares, input$control)
      weight <- ifelse(centred > inversion_noise * weight, centred, weight)
    }
    weights[name, ] <- weight
  }
  weights
}

# The `entries` of the terms' covariances that add up to a record's variance, as a table of their
# `term` and two columns `a` and `b`, and their `weights` in it. There are
# none unless the model has a genetic term or joint traits, and all records have one variance.
variance_shares <- function(input, seen, joint) {
  weights <- share_weights(input, seen)
  terms <- c(input$effects, list(input$residual))
  by_term <- lapply(terms, shared_entries, input$pedigree)
  if (!input$genetic && !joint || any(lengths(by_term) == 0L)) {
    return(list(weights = weights[0L, , drop = FALSE]))
  }
  each <- function(field) unlist(lapply(by_term, `[[`, field))
  term <- rep(seq_along(by_term), lengths(lapply(by_term, `[[`, "a")))
  list(
    entries = list(term = term, a = each("a"), b = each("b")),
    weights = `rownames<-`(weights[term, , drop = FALSE], each("name"))
  )
}

# An individual and its parent are related by a half, so their effects' covariance counts once.
shared_entries <- function(term, pedigree) {
  if (!is.null(term$design) || !is.null(term$field) && length(term$field$axes) == 0L) {
    return(NULL)
  }
  if (length(term$columns) == 1L) {
    return(list(a = 1L, b = 1L, name = term$name))
  }
  is_parent <- function(parents) {
    parent <- c(0L, parents)[term$level[, 1L] + 1L]
    mean((parent == term$level[, 2L])[term$level[, 2L] > 0L]) > 0.5
  }
  related <- term$kind == "pedigree" && length(term$columns) == 2L &&
    (is_parent(pedigree$dam) || is_parent(pedigree$sire))
  if (related) {
    kept <- seq_len(if (anyDuplicated(term$parts) > 0L) 3L else 2L)
    name <- paste0(term$name, "_", c(term$columns, "cov"))
    list(a = c(1L, 2L, 1L)[kept], b = c(1L, 2L, 2L)[kept], name = name[kept])
  }
}

# The matrix's mean over the pairs of records, for each column of its rows' `shares` in them.
mean_entries <- function(source, shares, control) {
  if (nrow(shares) == length(source$entries$sums) && all(shares == shares[[1L]])) {
    return(sum(source$entries$sums) / nrow(shares)^2)
  }
  if (is_genotypes(source$matrix)) {
    return(colSums(marker_sums(source$matrix, shares, control)^2))
  }
  colSums(shares * as.matrix(source$matrix %*% shares))
}

# `weights` has a row for each component. With several columns their mean is shown.
h2_formula <- function(weights, top) {
  factors <- signif(rowMeans(weights), 4L)
  terms <- paste0(ifelse(factors == 1, "", paste(factors, "* ")), rownames(weights))
  sum_of <- function(terms) {
    if (length(terms) == 1L) terms else paste0("(", paste(terms, collapse = " + "), ")")
  }
  paste0("h2 = ", sum_of(terms[top]), " / ", sum_of(terms))
}

h2_definition <- function(input, weights, top) {
  markers <- vapply(input$matrices, `[[`, NA, "markers")
  paste0(
    h2_formula(weights, top), ".",
    if (any(!markers)) " A matrix counts by its mean diagonal over the records used.",
    if (any(markers)) {
      " A marker matrix counts by its mean diagonal less its mean, over the records used."
    },
    if (!is.null(input$pedigree)) " The pedigree's variance is that of its base population."
  )
}
