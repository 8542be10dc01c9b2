# Fixed effects, built sparse from the start. Both sources give `gaps` and `design`, as
# as_records() describes them.

formula_design <- function(fixed, data, size) {
  if (is.null(data)) data <- data.frame(row.names = seq_len(size))
  frame <- evaluate_term(stats::model.frame(fixed, data, na.action = stats::na.pass))
  list(
    frame = frame, gaps = lapply(frame, function(values) !stats::complete.cases(values)),
    design = function(rows) {
      offset <- stats::model.offset(frame)
      terms <- `environment<-`(attr(frame, "terms"), baseenv())
      variables <- lapply(frame, variable_at, rows)
      recipe <- list(terms = terms, factors = factor_codings(variables))
      c(sparse_design(terms, variables, length(rows)), list(offset = offset[rows], recipe = recipe))
    }
  )
}

# Each factor without its values. Its contrasts are named, since the options may change.
factor_codings <- function(variables) {
  lapply(Filter(is.factor, variables), function(values) {
    default <- getOption("contrasts")[[1L + is.ordered(values)]]
    coding <- values[0L]
    if (is.null(attr(coding, "contrasts"))) attr(coding, "contrasts") <- default
    coding
  })
}

# The columns of model.matrix() as `X`, with the `term` of each. Matrix::sparse.model.matrix() fails
# on terms such as splines::ns().
sparse_design <- function(terms, variables, size) {
  coding <- attr(terms, "factors")
  intercept <- attr(terms, "intercept") == 1L
  if (!intercept && length(coding) > 0L) {
    # Without an intercept the first factor keeps all its levels.
    coding[utils::head(which(coding > 0L & vapply(variables, is.factor, NA)), 1L)] <- 2L
  }
  blocks <- lapply(seq_along(attr(terms, "term.labels")), function(term) {
    used <- which(coding[, term] > 0L)
    parts <- Map(variable_block, variables[used], rownames(coding)[used], coding[used, term])
    Reduce(interact, parts)
  })
  ones <- variable_block(rep(1, size), "(Intercept)")
  list(
    X = Matrix::t(Reduce(methods::rbind2, blocks, ones[intercept, , drop = FALSE])),
    term = rep(c("(Intercept)", attr(terms, "term.labels")), c(intercept, vapply(blocks, nrow, 0L)))
  )
}

variable_at <- function(values, rows) {
  values <- without_integer64(values)
  if (is.matrix(values)) {
    return(values[rows, , drop = FALSE])
  }
  values <- values[rows]
  if (is.character(values) || is.logical(values)) values <- factor(values)
  # droplevels() also drops the user's contrasts.
  has_unused <- is.factor(values) && any(tabulate(values, nlevels(values)) == 0L)
  if (has_unused) droplevels(values) else values
}

# A variable's columns of the design, transposed. `coding` is 1 for contrasts and 2 for all levels.
variable_block <- function(values, name, coding = 1L) {
  if (is.factor(values)) {
    block <- Matrix::fac2sparse(values, drop.unused.levels = FALSE)
    suffixes <- levels(values)
    if (coding == 1L && nlevels(values) > 1L) {
      contrasts <- evaluate_term(suppressWarnings(stats::contrasts(values, sparse = TRUE)))
      block <- as_sparse(Matrix::crossprod(as_sparse(contrasts), block))
      suffixes <- colnames(contrasts)
    }
  } else {
    values <- as.matrix(unclass(values))
    block <- as_sparse(t(unname(values)) + 0)
    suffixes <- if (ncol(values) == 1L) "" else colnames(values)
  }
  if (is.null(suffixes)) suffixes <- seq_len(nrow(block))
  dimnames(block) <- list(paste0(name, suffixes), NULL)
  block
}

# Record by record, every product of an entry of one block with an entry of the other.
interact <- function(first, second) {
  counts <- diff(first@p)
  partners <- rep(diff(second@p), counts)
  left <- rep(seq_along(first@x), partners)
  right <- sequence(partners, from = rep(utils::head(second@p, -1L), counts) + 1L)
  Matrix::sparseMatrix(
    i = first@i[left] + nrow(first) * second@i[right] + 1L,
    p = c(0L, cumsum(counts * diff(second@p))), x = first@x[left] * second@x[right],
    dims = c(nrow(first) * nrow(second), ncol(first)),
    dimnames = list(c(outer(rownames(first), rownames(second), paste, sep = ":")), NULL)
  )
}

# The argument `X`: a design matrix as it is, or a data frame of covariates beside an intercept.
given_design <- function(covariates, id, size, policy) {
  if (is.null(covariates)) {
    return(formula_design(~1, NULL, size))
  }
  if (is.data.frame(covariates)) {
    return(table_design(as.data.frame(covariates), id, size, policy))
  }
  if (is.factor(covariates) || is.character(covariates) && !is.matrix(covariates)) {
    return(table_design(data.frame(X = covariates), id, size, policy))
  }
  covariates <- without_integer64(covariates)
  if (is.vector(covariates, "numeric")) covariates <- as.matrix(covariates)
  rows <- covariate_rows(covariates, row_ids(covariates), id, size)
  design <- numeric_matrix(covariates, "`X`")[rows, , drop = FALSE]
  names <- if (is.null(colnames(design))) character(ncol(design)) else colnames(design)
  dimnames(design) <- list(NULL, ifelse(nzchar(names), names, paste0("X", seq_along(names))))
  if (!is.matrix(design)) policy$missing_codes <- "real"
  cleaned <- without_codes(design, colnames(design), policy, "labels")
  design <- as_sparse(cleaned$values)
  list(
    gaps = list(X = Matrix::rowSums(is.na(design)) > 0), notes = cleaned$note,
    design = function(rows) {
      list(X = design[rows, , drop = FALSE], term = colnames(design), given = TRUE)
    }
  )
}

table_design <- function(table, id, size, policy) {
  who <- identifiers(table, "id")
  table <- table[covariate_rows(table, who$id, id, size), , drop = FALSE]
  table <- table[setdiff(names(table), who$id_columns)]
  roles <- stats::setNames(rep("covariate", length(table)), names(table))
  cleaned <- clean_columns(table, roles, names(table), policy)
  fixed <- split_formula(y ~ ., names(table))$fixed
  c(formula_design(fixed, cleaned$data, size), list(notes = cleaned$notes))
}

# The row of `X` for each record: by name where both have names.
covariate_rows <- function(covariates, labels, id, size) {
  by_position <- is.null(labels) || is.null(id) || identical(paste(labels), paste(id))
  if (by_position || are_row_numbers(labels, covariates, id)) {
    if (NROW(covariates) != size) {
      abort("records", "`X` has ", NROW(covariates), " rows for ", counted(size, "record"), ".")
    }
    return(seq_len(size))
  }
  if (anyDuplicated(labels) > 0L) {
    abort(
      "records", "The rows of `X` cannot be matched to the records, as their names repeat: ",
      listing(unique(labels[duplicated(labels)])), ". Put them in the records' order."
    )
  }
  match_ids(id, labels, "records' IDs", "`X`", " Remove its row names to match by position.")
}

# model.matrix() names its rows by their numbers in the data, which are not IDs.
are_row_numbers <- function(labels, covariates, id) {
  numbers <- as.character(seq_along(id))
  foreign <- !all(id %in% labels)
  if (is.null(attr(covariates, "assign"))) {
    return(foreign && !is.data.frame(covariates) && identical(paste(labels), numbers))
  }
  setequal(labels, numbers) || foreign && all(grepl("^[0-9]+$", labels))
}

# The groups' columns of a design. Fractions that sum to 1 repeat the mean, so beside one the first
# group is the reference.
group_design <- function(fractions, with_mean) {
  fractions <- fractions[, diff(fractions@p) > 0L, drop = FALSE]
  whole <- all(abs(Matrix::rowSums(fractions) - 1) < sqrt(.Machine$double.eps))
  if (whole && with_mean) fractions[, -1L, drop = FALSE] else fractions
}
