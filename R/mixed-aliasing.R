# Fixed effects of full rank: columns that are combinations of the others are found and dropped.

aliased_columns <- function(design, control = profile_control()) {
  call_rust(
    rs_aliased_columns,
    design = compressed_fields(design), rows = nrow(design), threads = control$threads,
    memory = control$memory
  )
}

# Beside an intercept, a covariate such as a date counts by its spread and not by its size.
centred <- function(design) {
  full <- diff(design@p) == nrow(design)
  if (!full[[1L]] || stats::var(design[, 1L]) > 0) {
    return(design)
  }
  means <- replace(Matrix::colMeans(design) * full, 1L, 0)
  design@x <- design@x - rep(means, diff(design@p))
  design
}

# The fixed effects of the records that are `used`: `X` of full rank, the names of the `aliased`
# columns, `notes`, and the `offset`, `term` and `recipe` of the records' design.
full_rank_design <- function(input, used, trait = 1L) {
  rows <- input$rows[used]
  components <- input$unknowns
  check_enough_records(length(rows), 0L, components)
  fixed <- input$records$design(rows, trait)
  design <- Matrix::drop0(fixed$X)
  infinite <- c(
    colnames(design)[!is.finite(Matrix::colSums(design))],
    if (!all(is.finite(fixed$offset))) "offset"
  )
  if (length(infinite) > 0L) {
    abort("covariate", "The fixed effects have infinite values in ", listing(infinite), ".")
  }
  if (!is.null(input$fractions)) {
    fractions <- input$fractions[rep_len(used, length(input$rows)), , drop = FALSE]
    design <- cbind(design, group_design(fractions, has_mean(design, input$control)))
  }
  aliased <- aliased_columns(design, input$control)
  names <- colnames(design)[aliased]
  term <- c(fixed$term, rep("genetic groups", ncol(design) - length(fixed$term)))[!aliased]
  design <- design[, !aliased, drop = FALSE]
  notes <- NULL
  check_enough_records(length(rows), ncol(design), components)
  if (isTRUE(fixed$given) && !has_mean(design, input$control)) {
    lacking <- "`X` has no intercept, so the model has none. Use `cbind(1, X)` to fit a mean."
    warn("intercept", lacking)
    notes <- lacking
  }
  list(
    X = design, aliased = names, offset = fixed$offset, notes = notes, term = term,
    recipe = fixed$recipe
  )
}

has_mean <- function(design, control) {
  "(Intercept)" %in% colnames(design) ||
    sum(aliased_columns(cbind(1, design), control)) > sum(aliased_columns(design, control))
}

check_enough_records <- function(count, effects, components) {
  if (count - effects < components) {
    abort(
      "records", "Too few records: ", count, " can be used, for ",
      if (effects > 0L) paste(counted(effects, "fixed effect"), "and "),
      counted(components, "variance component"), "."
    )
  }
}
