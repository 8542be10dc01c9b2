# Checks of the user's relationship matrices. A double matrix is never copied.

# Each matrix as `list(matrix, labels, diagonal, markers, what)`, named by its component. `labels`
# is NULL for a matrix without names. `argument` is "K" or "Kinv", and `prepare` checks one matrix.
as_matrices <- function(given, single_name, argument, prepare, ...) {
  if (is.null(given)) {
    return(list())
  }
  if (!is_matrix_list(given)) {
    return(stats::setNames(list(prepare(given, paste0("`", argument, "`"), ...)), single_name))
  }
  if (length(given) == 1L && is.null(names(given))) {
    return(as_matrices(given[[1L]], single_name, argument, prepare, ...))
  }
  if (is.null(names(given)) || any(is_blank(names(given)))) {
    abort(
      "matrix", "Each matrix in the list `", argument, "` needs a name, which becomes its ",
      "component's name."
    )
  }
  check_set_count(sum(vapply(given, is_genotypes, NA)))
  Map(prepare, given, paste0("`", argument, "$", names(given), "`"), MoreArgs = list(...))
}

is_matrix_list <- function(given) is.list(given) && is.null(dim(given)) && !is_tree(given)

as_relationship <- function(given, what, method, control) {
  if (is_genotypes(given)) {
    return(genotype_source(given, what, control))
  }
  if (is_tree(given)) {
    return(tree_source(given, what))
  }
  source <- checked_matrix(given, what)
  if (inherits(given, "AsIs")) {
    return(c(source, markers = FALSE))
  }
  advice <- "Give an inverse as `Kinv`, or write `K = I(.)` if this is the matrix itself."
  refuse_inverse(given, source, advice, control)
  with_kind(source, method)
}

checked_matrix <- function(given, what) {
  source <- labelled_matrix(without_as_is(given), what)
  values <- source$matrix
  diagonal <- if (is.matrix(values)) diag(values, names = FALSE) else unname(Matrix::diag(values))
  source <- c(source, list(diagonal = diagonal, what = what))
  source$entries <- entries_of(source)
  worst <- if (is.matrix(values)) source$entries$worst else worst_sparse_entry(values)
  check_entries(values, diagonal, worst, source$labels, what)
  source
}

# I() puts its class before that of a Matrix, which then loses the name of its package.
without_as_is <- function(given) {
  if (!inherits(given, "AsIs")) {
    return(given)
  }
  class <- setdiff(oldClass(given), "AsIs")
  if (typeof(given) != "S4") {
    return(`oldClass<-`(given, class))
  }
  asS4(`attr<-`(given, "class", structure(class, package = "Matrix")))
}

# A square `matrix` with its columns in the order of its rows, and their `labels`.
labelled_matrix <- function(given, what) {
  values <- numeric_matrix(given, what)
  if (nrow(values) != ncol(values) || nrow(values) == 0L) {
    abort("matrix", what, " must be square, not ", nrow(values), " by ", ncol(values), ".")
  }
  rows <- side_names(rownames(values), what)
  columns <- side_names(colnames(values), what)
  sides <- unique(Filter(length, list(rows, columns)))
  if (length(sides) == 2L && !setequal(rows, columns)) {
    sides <- Filter(Negate(are_placeholders), sides)
  }
  if (length(sides) == 2L) values <- align_columns(values, rows, columns, what)
  list(matrix = values, labels = if (length(sides) > 0L) sides[[1L]])
}

numeric_matrix <- function(given, what) {
  # ASReml-R lists an inverse as row, column and value.
  ids <- attr(given, "rowNames")
  if (!is.null(ids) && NCOL(given) == 3L) {
    given <- listed_matrix(given[, 1L], given[, 2L], given[, 3L], ids, what)
  }
  if (is.data.frame(given)) given <- table_matrix(as.data.frame(given), what)
  if (inherits(given, "sparseMatrix")) {
    return(as_sparse(given))
  }
  if (inherits(given, "Matrix")) given <- as.matrix(given)
  if (!is.matrix(given)) {
    abort(
      "matrix", what, " must be a matrix, not ", describe_value(given), ".",
      if (is.character(given)) " Use `read_grm()` or `read_genotypes()` for a file."
    )
  }
  if (!is.numeric(given)) {
    abort("matrix", what, " must hold numbers, not ", typeof(given), " values.")
  }
  if (!is.double(given)) storage.mode(given) <- "double"
  given
}

# read.csv() leaves a matrix's row names in a first column.
table_matrix <- function(table, what) {
  columns <- pair_columns(table)
  if (!is.null(columns)) {
    return(paired_matrix(table[columns], what))
  }
  if (ncol(table) != nrow(table) + 1L) {
    return(as.matrix(table))
  }
  rows <- as_id(table[[1L]], paste("the names of", what))
  columns <- if (!are_placeholders(names(table))) names(table)[-1L]
  `dimnames<-`(as.matrix(table[-1L]), list(rows, columns))
}

as_sparse <- function(values) {
  if (is.matrix(values)) values <- Matrix::Matrix(values, sparse = TRUE, doDiag = FALSE)
  methods::as(methods::as(methods::as(values, "CsparseMatrix"), "generalMatrix"), "dMatrix")
}

# V1, V2 ... are what read.table() calls columns that have no names. They may also be varieties.
are_placeholders <- function(names) identical(names, paste0("V", seq_along(names)))

side_names <- function(names, what) {
  if (is.null(names)) {
    return(NULL)
  }
  ids <- as.character(as_id(names, paste("the names of", what)))
  bad <- unique(names[is.na(ids) | duplicated(ids)])
  if (length(bad) > 0L) abort("matrix", what, " has blank or repeated names: ", listing(bad), ".")
  ids
}

align_columns <- function(values, rows, columns, what) {
  order <- match(rows, columns)
  # read.csv() turns the column name 775 into X775, and 007 into X007 beside a row name 7.
  if (anyNA(order)) order <- match(make.names(rownames(values)), colnames(values))
  if (anyNA(order)) order <- match(rows, sub("^X0*", "", columns))
  if (anyNA(order) || anyDuplicated(order) > 0L) {
    abort(
      "matrix", "The rows and columns of ", what, " have different names: ",
      listing(setdiff(rows, columns)), " against ", listing(setdiff(columns, rows)), "."
    )
  }
  if (is.unsorted(order)) values[, order, drop = FALSE] else values
}

# `at` is the row and column of an entry that is not finite, or else of the least symmetric one.
check_entries <- function(values, diagonal, at, labels, what) {
  entry <- function(at) {
    place <- if (is.null(labels)) listing(at, quote = "") else listing(labels[at])
    paste0("[", place, "] is ", format(values[at[[1L]], at[[2L]]], digits = 7L))
  }
  if (is.finite(values[at[[1L]], at[[2L]]])) at <- rev(at)
  pair <- c(values[at[[1L]], at[[2L]]], values[at[[2L]], at[[1L]]])
  if (!is.finite(pair[[1L]])) {
    abort("matrix", what, " has missing or infinite entries: ", entry(at), ".")
  }
  # Products summed in single precision differ by this much.
  rounding <- 1e-5 * max(abs(diagonal))
  if (abs(diff(pair)) > rounding) {
    abort("matrix", what, " is not symmetric: ", entry(at), " but ", entry(rev(at)), ".")
  }
  if (min(diagonal) < -rounding) {
    abort(
      "indefinite", what, " is indefinite, with a negative eigenvalue: on its diagonal, ",
      entry(rep(which.min(diagonal), 2L)), "."
    )
  }
}

worst_sparse_entry <- function(values) {
  gaps <- values - Matrix::t(values)
  if (length(gaps@x) == 0L) {
    return(c(1L, 1L))
  }
  worst <- which.max(replace(abs(gaps@x), is.na(gaps@x), Inf))
  c(gaps@i[[worst]] + 1L, findInterval(worst - 1L, gaps@p))
}

# The matrix with further individuals, unrelated to all and as variable as its average member.
with_unrelated <- function(source, ids) {
  if (length(ids) == 0L) {
    return(source)
  }
  if (is_genotypes(source$matrix)) {
    abort(
      "unmatched", "Individuals cannot be added to genotypes: ", listing(ids), ". Set ",
      "`unmatched = \"drop\"`, or use `single_step()`.",
      fields = id_field(ids)
    )
  }
  # A tree's members are its tips.
  members <- source_rows(source, seq_len(c(source[["tips"]], length(source$diagonal))[[1L]]))
  extra <- rep(mean(source$diagonal[members]), length(ids))
  if (is_tree_source(source)) source$rows <- c(source$rows, nrow(source$matrix) + seq_along(ids))
  entries <- if (isTRUE(source$inverted)) 1 / extra else extra
  grown <- Matrix::bdiag(source$matrix, Matrix::Diagonal(x = entries))
  source$matrix <- if (is.matrix(source$matrix)) as.matrix(grown) else as_sparse(grown)
  source$labels <- c(source$labels, ids)
  source$diagonal <- c(source$diagonal, extra)
  source
}

check_matrix_memory <- function(count, memory, hint = "") {
  size <- 8 * count^2 / 2^30
  if (size > memory) {
    abort(
      "memory", "The relationship matrix of ", counted(count, "individual"), " takes ",
      signif(size, 3), " GiB, and `memory` allows ", memory, ".", hint
    )
  }
}

# A single matrix is "genetic" if nothing else is. That one comes first, since h2 begins with it.
all_matrices <- function(asked, method, control) {
  tree <- if (!is.null(asked[["tree"]])) list(genetic = tree_source(asked$tree))
  has_pedigree <- !is.null(asked$pedigree) || !is.null(tree)
  name <- if (has_pedigree) "K" else "genetic"
  matrices <- c(tree, as_matrices(asked[["K"]], name, "K", as_relationship, method, control))
  name <- if (has_pedigree || "genetic" %in% names(matrices)) "Kinv" else "genetic"
  inverses <- as_matrices(asked[["Kinv"]], name, "Kinv", as_inverse, method, control)
  if (!is.null(asked$families)) matrices <- lapply(matrices, for_latent_trait, control)
  if ("genetic" %in% names(inverses)) c(inverses, matrices) else c(matrices, inverses)
}
