# Which kind of matrix the user gave: from a pedigree or from markers, itself or its inverse.

genotypes <- withr::with_seed(8, {
  values <- crossprod(chol(flock$K), matrix(stats::rnorm(120 * 600), 120))
  (values > -0.4) + (values > 0.9)
})
centred_markers <- tcrossprod(scale(genotypes, scale = FALSE)) / 600
flock_inverse <- zapsmall(solve(flock$K))

matrix_profile <- function(...) flock_profile(pedigree = NULL, ...)
h2_of <- function(x) set_table(x)[tidy(x)$term == "h2", ]

test_that("a constant in a marker matrix does not change h2", {
  identity_by_state <- 1 - as.matrix(stats::dist(genotypes))^2 / 1200
  forms <- list(
    centred_markers + 3, centred_markers + 0.001, centred_markers - 0.001,
    tcrossprod(genotypes), identity_by_state
  )
  young <- flock$records[41:120, ]
  for (method in c("REML", "ML")) {
    h2 <- function(...) h2_of(matrix_profile(..., method = method))
    for (form in forms) expect_close(h2(K = form), h2(K = centred_markers))
    part <- centred_markers[41:120, 41:120]
    expect_close(h2(data = young, K = part + 3), h2(data = young, K = part))
  }
  as_given <- matrix_profile(K = I(centred_markers + 3))
  scaled <- estimates_of(as_given) * c(mean(diag(centred_markers)) + 3, 1)
  expect_close(h2_of(as_given)[[1L]], scaled[[1L]] / sum(scaled))
})

test_that("a matrix whose entries fit a pedigree and markers alike is refused", {
  withr::local_seed(9)
  earlier <- function(half) rep(0:7 * 20, each = 20) + sample(half, 160, replace = TRUE)
  closed <- data.frame(id = 21:180, sire = earlier(1:10), dam = earlier(11:20))
  related <- relationship_matrix(closed, 101:160)
  expect_gt(min(related), 0)
  records <- data.frame(id = 101:160, y = drop(stats::rnorm(60) %*% chol(related + diag(0.3, 60))))
  fitted <- function(...) matrix_profile(y ~ 1, records, ...)
  for (form in list(related, related / 2, round(related, 3))) {
    expect_refusal(fitted(K = form), "matrix", "`K = I\\(.\\)`.*`K = K - mean\\(K\\)`")
  }
  expect_same_answer(fitted(Kinv = solve(related)), fitted(K = I(related)))
  variances <- estimates_of(fitted(K = I(related)))
  share <- function(size) variances[[1L]] * size / sum(variances * c(size, 1))
  expect_close(h2_of(fitted(K = I(related)))[[1L]], share(mean(diag(related))))
  for (method in c("REML", "ML")) {
    expect_close(
      h2_of(fitted(K = related - mean(related), method = method)),
      h2_of(fitted(K = related + 3, method = method))
    )
  }
  expect_close(h2_of(fitted(K = related + 3))[[1L]], share(mean(diag(related)) - mean(related)))
})

test_that("print() says which kind a matrix was taken as", {
  expect_match(printed(matrix_profile(K = flock$K)), "`K` is taken as a pedigree's matrix")
  expect_match(printed(matrix_profile(K = centred_markers)), "`K` is taken as a marker matrix")
})

test_that("the inverse of a centred matrix is taken with any ridge, or as a pseudo-inverse", {
  skip_if_not_installed("MASS")
  for (ridge in 10^-(2:7)) {
    ridged <- centred_markers + diag(ridge, 120)
    expect_same_answer(matrix_profile(Kinv = solve(ridged)), matrix_profile(K = ridged), 1e-4)
    expect_refusal(matrix_profile(K = solve(ridged)), "matrix", "`Kinv`")
  }
  pseudo <- function(given) `dimnames<-`(MASS::ginv(given), dimnames(given))
  for (inverse in list(pseudo(centred_markers), signif(pseudo(centred_markers), 7))) {
    expect_same_answer(matrix_profile(Kinv = inverse), matrix_profile(K = centred_markers), 1e-4)
  }
  few <- tcrossprod(scale(genotypes[, 1:80], scale = FALSE)) / 80
  expect_refusal(matrix_profile(Kinv = pseudo(few)), "indefinite", "singular")
  few <- few + diag(1e-4, 120)
  expect_same_answer(matrix_profile(Kinv = solve(few)), matrix_profile(K = few), 1e-4)
})

test_that("a list of pairs gives its matrix, from a table or a file", {
  withr::local_seed(4)
  for (given in list(centred_markers, flock$K)) {
    at <- which(lower.tri(given, TRUE) & given != 0, arr.ind = TRUE)
    at <- at[sample(nrow(at)), ]
    pairs <- data.frame(first = at[, 1L], second = at[, 2L], value = given[at])
    expected <- matrix_profile(K = given)
    expect_same_answer(matrix_profile(K = pairs), expected)
    expect_same_answer(matrix_profile(K = as.data.frame(as.table(given))), expected)
    named <- paste0("a", pairs$first, ",a", pairs$second, ",", pairs$value)
    read <- read_grm(file_of(c("id1,id2,value", named), ".csv"))
    expect_equal(unname(as.matrix(read)[paste0("a", 1:120), paste0("a", 1:120)]), unname(given))
    for (lines in list(do.call(paste, pairs), with(pairs, paste(0, first, 0, second, value)))) {
      expect_same_answer(matrix_profile(K = read_grm(file_of(lines))), expected)
    }
  }
  expect_refusal(matrix_profile(K = pairs[pairs$first != pairs$second, ]), "matrix", "diagonal")
})

test_that("`Kinv` gives what its inverse gives as `K`", {
  young <- flock$records[41:120, ]
  expected <- matrix_profile(data = young, K = flock$K)
  at <- which(lower.tri(flock_inverse, TRUE) & flock_inverse != 0, arr.ind = TRUE)
  listed <- structure(cbind(at, flock_inverse[at]), rowNames = 1:120)
  for (form in list(flock_inverse, solve(flock$K), as_sparse(flock_inverse), listed)) {
    fit <- matrix_profile(data = young, Kinv = form)
    expect_same_answer(fit, expected)
    expect_s4_class(fit$model$effects[[1L]]$matrix$inverse, "sparseMatrix")
  }
  for (backend in c("dense", "sparse")) {
    fitted <- function(...) {
      control <- no_curves(backend = backend)
      pedigree_profile(weight ~ (1 | pen), young, ..., unmatched = "founder", control = control)
    }
    young$id[[1L]] <- 500
    inverse <- fitted(Kinv = solve(flock$K))
    expect_same_answer(inverse, fitted(K = flock$K), 1e-4)
    expect_equal(breeding_values(inverse), breeding_values(fitted(K = flock$K)), tolerance = 1e-4)
  }
  blended <- centred_markers + diag(0.02, 120)
  expect_same_answer(matrix_profile(Kinv = solve(blended)), matrix_profile(K = blended))
  both <- matrix_profile(K = list(markers = blended), Kinv = flock_inverse)
  expect_equal(tidy(both)$term, c("genetic", "markers", "residual", "h2"))
})

test_that("a model with `Kinv` is calibrated as one with `K`", {
  calibrated <- function(...) {
    fit <- matrix_profile(..., quantity = c("genetic", "h2"))
    withr::with_seed(1, suppressWarnings(profile_calibrate(fit, draws = 100)))
  }
  expect_close(
    set_table(calibrated(Kinv = solve(flock$K))), set_table(calibrated(K = flock$K)), 1e-2
  )
})

test_that("a matrix and its inverse are not taken for each other", {
  blended <- centred_markers + diag(0.02, 120)
  marked <- structure(flock$K, INVERSE = TRUE)
  inverses <- list(flock_inverse, solve(flock$K), as_sparse(flock_inverse), solve(blended), marked)
  for (inverse in inverses) expect_refusal(matrix_profile(K = inverse), "matrix", "`Kinv`")
  expect_equal(nobs(matrix_profile(K = I(flock_inverse))), 120)
  for (form in list(flock$K, blended)) expect_refusal(matrix_profile(Kinv = form), "matrix", "`K`")
  indefinite <- flock_inverse - diag(0.9, 120)
  expect_refusal(matrix_profile(Kinv = indefinite), "indefinite", "positive definite")
})

test_that("no marker matrix is taken for an inverse", {
  withr::local_seed(2)
  for (case in 1:60) {
    size <- sample(c(5, 10, 30, 100), 1)
    markers <- sample(c(10, 50, 500), 1)
    frequencies <- matrix(stats::runif(3 * markers, 0.1, 0.9), 3)
    counts <- matrix(stats::rbinom(size * markers, 2, frequencies[sample(3, size, TRUE), ]), size)
    values <- tcrossprod(scale(counts, center = case %% 3 > 0, scale = FALSE))
    expect_no_error(as_relationship(values^(1 + case %% 2), "K", "REML", profile_control()))
  }
})

test_that("sibships at few markers tell a matrix from its inverse", {
  withr::local_seed(6)
  for (sibs in c(2L, 4L, 10L)) {
    for (markers in c(300L, 600L)) {
      family <- rep(seq_len(120L / sibs), each = sibs)
      shared <- matrix(stats::rnorm(120L * markers), 120L)[family, ]
      values <- tcrossprod(scale(shared + stats::rnorm(120L * markers))) / markers
      dimnames(values) <- dimnames(flock$K)
      ridged <- values + diag(0.01, 120L)
      for (inverse in list(solve(ridged), solve(values + 1 / 120) - 1 / 120)) {
        expect_refusal(matrix_profile(K = inverse), "matrix", "looks like an inverse")
      }
      expect_refusal(matrix_profile(Kinv = ridged), "matrix", "not its inverse")
      expect_same_answer(matrix_profile(Kinv = solve(ridged)), matrix_profile(K = ridged))
    }
  }
})

test_that("a list's columns are found by name, and its numbers may be rows of `fam`", {
  ids <- c("w", "x", "y", "z")
  expected <- matrix(0.1 * outer(1:4, 1:4, pmin), 4L, dimnames = list(ids, ids)) + diag(4L)
  at <- which(lower.tri(expected, TRUE), arr.ind = TRUE)[10:1, ]
  pairs <- data.frame(ID1 = ids[at[, 1L]], ID2 = ids[at[, 2L]], value = expected[at])
  read <- function(table, ...) {
    lines <- c(paste(names(table), collapse = ","), do.call(paste, c(table, sep = ",")))
    read_grm(file_of(lines, ".csv"), ...)
  }
  tables <- list(
    pairs[c(3L, 1L, 2L)], cbind(pairs, markers = 500), cbind(n = 1:10, pairs, note = "a"),
    cbind(FID1 = "f", FID2 = "f", pairs)
  )
  for (table in tables) {
    expect_equal(read(table)[ids, ids], expected)
    expect_equal(checked_matrix(table, "K")$matrix[ids, ids], expected)
  }
  expect_equal(read(pairs, fam = ids)[ids, ids], expected)
  for (base in 0:1) {
    numbered <- data.frame(at - 1L + base, value = pairs$value)
    expect_equal(read(numbered, fam = ids), expected)
  }
  expect_refusal(read(numbered, fam = c("2", "1", "3", "4")), "file", "IDs in `fam`, or rows")
  expect_refusal(read(numbered, fam = c(ids, "v")), "file", "4 rows")
  pairs$value[[2L]] <- "#DIV/0!"
  expect_refusal(read(pairs), "matrix", "one row holds \"z\", \"y\"")
})
