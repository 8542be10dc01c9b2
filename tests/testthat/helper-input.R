# A small flock with clean input, against which each awkward form is compared.
flock <- withr::with_seed(11, simulate_pedigree(
  120, list(genetic = 3, maternal = 1, pen = 1, residual = 2),
  mean = c(weight = 30), groups = 6
))
flock$records$age <- 20 + seq_len(120) %% 7
flock$K <- relationship_matrix(flock$pedigree)

# pedigree_profile() on the flock, with any argument replaced.
flock_profile <- function(object = weight ~ sex, data = flock$records, pedigree = flock$pedigree,
                          ...) {
  pedigree_profile(object, data, pedigree, ..., control = profile_control(points = 0))
}

expect_same_answer <- function(actual, expected = flock_profile(), tolerance = 1e-5) {
  numbers <- function(x) {
    c(unlist(tidy(x)[c("estimate", "conf.low", "conf.high")]), glance(x)$logLik, nobs(x))
  }
  expect_close(numbers(actual), numbers(expected), tolerance)
}

expect_refusal <- function(call, kind, text) {
  testthat::expect_error(call, text, class = paste0("proflik_error_", kind))
}

expect_summary_says <- function(x, text) testthat::expect_match(printed(summary(x)), text)

# A by the tabular method, for parents given as row numbers that precede their offspring.
tabular_relationship <- function(sire, dam) {
  size <- length(sire)
  # Unknown parents point to a last row of zeros.
  table <- matrix(0, size + 1L, size + 1L)
  for (row in seq_len(size)) {
    parents <- replace(c(sire[[row]], dam[[row]]), is.na(c(sire[[row]], dam[[row]])), size + 1L)
    table[row, ] <- table[, row] <- colMeans(table[parents, ])
    table[row, row] <- 1 + table[parents[[1L]], parents[[2L]]] / 2
  }
  table[seq_len(size), seq_len(size)]
}

file_of <- function(lines, extension = ".txt", env = parent.frame()) {
  path <- withr::local_tempfile(fileext = extension, .local_envir = env)
  connection <- if (endsWith(extension, ".gz")) gzfile(path, "wb") else file(path, "wb")
  on.exit(close(connection))
  if (is.raw(lines)) writeBin(lines, connection) else writeLines(lines, connection, useBytes = TRUE)
  path
}

cut_file <- function(path, keep) writeBin(readBin(path, "raw", keep), path)
