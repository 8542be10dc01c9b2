# Responses drawn from a pedigree model. No deviance depends on the fixed effects, so they are 0.

# What turns independent normals into an effect with unit variance: each record takes row `level` of
# `step`^-1 `root` z. A missing matrix is the identity.
effect_root <- function(effect, pedigree) {
  if (effect$kind == "pedigree") {
    return(c(pedigree_root(pedigree), list(level = effect$level, size = length(pedigree$sire))))
  }
  used <- unique(effect$level[effect$level > 0L])
  list(
    root = if (effect$kind != "identity") matrix_root(effect$matrix[used, used, drop = FALSE]),
    level = match(effect$level, used, nomatch = 0L), size = length(used)
  )
}

# Each animal is the mean of its parents plus a Mendelian sample.
pedigree_root <- function(pedigree) {
  variances <- mendelian_variances(pedigree$sire, pedigree$dam)
  list(step = descent_matrix(pedigree), root = Matrix::Diagonal(x = sqrt(variances)))
}

# Cholesky's factor, with the least addition to the diagonal that a singular or rounded K needs.
matrix_root <- function(matrix) {
  factorise <- function(ridge) {
    if (is.matrix(matrix)) {
      return(t(chol(matrix + diag(ridge, nrow(matrix)))))
    }
    factor <- Matrix::Cholesky(Matrix::forceSymmetric(matrix), LDL = FALSE, Imult = ridge)
    parts <- Matrix::expand(factor)
    Matrix::crossprod(parts$P, parts$L)
  }
  ridges <- mean(Matrix::diag(matrix)) * 10^(-10:-2)
  for (ridge in ridges) {
    root <- tryCatch(suppressWarnings(factorise(ridge)), error = identity)
    if (!inherits(root, "error")) {
      return(root)
    }
  }
  stop(root)
}

# For each effect and then the residual, a matrix of records by draws with unit variance.
unit_effects <- function(sampler, seeds, each = 1L) {
  records <- nrow(sampler$model$y)
  sizes <- c(vapply(sampler$roots, `[[`, 0L, "size"), records)
  normals <- matrix(nrow = sum(sizes), vapply(seeds, function(seed) {
    set.seed(seed)
    stats::rnorm(each * sum(sizes))
  }, numeric(each * sum(sizes))))
  Map(function(part, size, last) {
    values <- normals[last - size + seq_len(size), , drop = FALSE]
    if (!is.null(part$root)) values <- as.matrix(part$root %*% values)
    if (!is.null(part$step)) values <- as.matrix(Matrix::solve(part$step, values))
    unname(rbind(0, values)[part$level + 1L, , drop = FALSE])
  }, c(sampler$roots, list(list(level = seq_len(records)))), sizes, cumsum(sizes))
}

# One trait for each seed, with the gaps of the trait numbered `fit`.
simulated_traits_model <- function(sampler, variances, fit, seeds) {
  model <- sampler$model
  y <- Reduce(`+`, Map(`*`, unit_effects(sampler, seeds), sqrt(variances)))
  y[is.na(model$y[, fit]), ] <- NA
  replace(model, c("y", "traits"), list(y, as.character(seq_along(seeds))))
}

# `parameters` has two standard deviations and a correlation for each component.
simulated_pair_model <- function(sampler, parameters, seed) {
  correlate <- function(pair, p) {
    pair %*% rbind(c(p[[1L]], p[[2L]] * p[[3L]]), c(0, p[[2L]] * sqrt(1 - p[[3L]]^2)))
  }
  components <- split_evenly(unname(parameters), length(parameters) / 3L)
  y <- Reduce(`+`, Map(correlate, unit_effects(sampler, seed, 2L), components))
  model <- sampler$model
  model$y[!is.na(model$y)] <- y[!is.na(model$y)]
  model
}
