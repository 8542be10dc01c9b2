# A fixed level whose records all have the lowest outcome, or all the highest, has an infinite
# effect. Those records then have the probability 1 whatever the variances, so dropping them leaves
# the likelihood as it is.

separated_gap <- "a fixed level with one outcome"

without_separated <- function(records, family) {
  terms <- NULL
  repeat {
    rows <- which(is_complete(records))
    if (length(rows) == 0L && is.null(terms)) {
      return(records)
    }
    extreme <- extreme_outcomes(records, rows, family)
    if (all(extreme$lowest) || all(extreme$highest)) refuse_one_outcome(records, terms)
    found <- separated_cells(records$design(rows, 1L), extreme)
    if (length(found) == 0L) break
    terms <- union(terms, names(found))
    dropped <- c(which(records$gaps[[separated_gap]] %in% TRUE), rows[Reduce(`|`, found)])
    records$gaps[[separated_gap]] <- seq_len(nrow(records$y)) %in% dropped
  }
  if (!is.null(terms)) {
    records$cautions <- c(records$cautions, paste0(
      "Some levels of ", listing(terms, quote = "`"), " have only the lowest or only the highest ",
      "outcome. Their effects are infinite, so their ", counted(length(dropped), "record"),
      " say nothing of the variances, and are left out."
    ))
  }
  records
}

extreme_outcomes <- function(records, rows, family) {
  y <- records$y[rows, 1L]
  switch(family$name,
    binomial = list(lowest = y == 0, highest = y == records$trials[rows]),
    poisson = list(lowest = y == 0, highest = logical(length(y))),
    ordinal = list(lowest = y == min(y, Inf), highest = y == max(y, -Inf))
  )
}

refuse_one_outcome <- function(records, terms) {
  name <- colnames(records$y)
  if (is.null(terms)) {
    abort("response", "The response `", name, "` has one class only, and so no variance.")
  }
  abort(
    "separation", "The fixed effects ", listing(terms, quote = "`"), " predict `", name,
    "` perfectly, which leaves no variance to explain."
  )
}

# For each term that has such levels, whether each record is in one. The records that agree in a
# term, and in the terms within it, are a level if there is a column for each.
separated_cells <- function(design, extreme) {
  labels <- unique(design$term)
  parts <- strsplit(labels, ":", fixed = TRUE)
  is_constant <- design$term == "(Intercept)"
  found <- lapply(stats::setNames(parts, labels), function(variables) {
    within <- labels[vapply(parts, function(other) all(other %in% variables), NA)]
    columns <- design$X[, design$term %in% within | is_constant, drop = FALSE]
    # Sums with unrelated weights tell the rows apart.
    keys <- as.vector(columns %*% sin(seq_len(ncol(columns))))
    cells <- match(keys, unique(keys))
    if (max(cells) > ncol(columns) + any(keys == 0)) {
      return(FALSE)
    }
    sizes <- tabulate(cells)
    is_whole <- function(chosen) tabulate(cells[chosen], length(sizes)) == sizes
    is_free <- length(sizes) <= ncol(columns) | keys != 0
    (is_whole(extreme$lowest) | is_whole(extreme$highest))[cells] & is_free
  })
  Filter(any, found)
}
