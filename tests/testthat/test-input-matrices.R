with_matrix <- function(matrix, ...) flock_profile(pedigree = NULL, K = matrix, ...)

test_that("a matrix is matched by name, in any order and class", {
  expected <- with_matrix(flock$K)
  expect_close(coef(expected)[1:2], coef(flock_profile())[1:2])
  mixed <- c(61:120, 60:1)
  table <- withr::local_tempfile()
  utils::write.csv(flock$K, table)
  headless <- utils::capture.output(utils::write.table(flock$K[mixed, mixed], col.names = FALSE))
  forms <- list(
    utils::read.table(text = headless),
    flock$K[mixed, mixed], flock$K[mixed, ], `rownames<-`(flock$K[mixed, mixed], NULL),
    Matrix::Matrix(flock$K, sparse = TRUE), Matrix::Matrix(flock$K, sparse = FALSE),
    utils::read.csv(table), utils::read.csv(table, row.names = 1), list(flock$K), unname(flock$K)
  )
  for (form in forms) expect_same_answer(with_matrix(form), expected)
  weight <- stats::setNames(flock$records$weight, flock$records$id)
  expect_same_answer(with_matrix(flock$K, weight[mixed], NULL), with_matrix(flock$K, weight ~ 1))
})

test_that("V1, V2 and so on are names only if the records use them", {
  expected <- with_matrix(flock$K)
  names <- paste0("V", 1:120)
  varieties <- `dimnames<-`(flock$K, list(names, names))
  shuffled <- transform(flock$records, id = names)[c(61:120, 60:1), ]
  expect_same_answer(with_matrix(varieties, data = shuffled), expected)
  expect_same_answer(with_matrix(varieties[120:1, ], data = shuffled), expected)
  expect_same_answer(with_matrix(varieties), expected)
  expect_same_answer(with_matrix(as.data.frame(unname(flock$K))), expected)
  read <- read_grm(file_of(c("1", "0.5 1"), ".rel"), file_of(c("f V1", "f V2")))
  expect_equal(rownames(read), c("V1", "V2"))
})

test_that("without names a matrix needs one row per record, dropped ones included", {
  gaps <- transform(flock$records, weight = replace(weight, 3:9, NA))
  expect_same_answer(with_matrix(unname(flock$K), data = gaps), with_matrix(flock$K, data = gaps))
  expect_refusal(
    with_matrix(unname(flock$K)[-(3:9), -(3:9)], data = gaps), "matrix", "113 rows for 120"
  )
  expect_refusal(with_matrix(flock$K, flock$records$weight[-1], NULL), "matrix", "one row per")
  names(gaps)[[1L]] <- "tag"
  expect_refusal(with_matrix(flock$K, data = gaps), "id", "Set `id`.*tag")
})

test_that("h2 does not depend on a matrix's scale, and uses the records' mean diagonal", {
  young <- flock$records[61:120, ]
  twice <- with_matrix(flock$K, data = young)
  once <- with_matrix(flock$K / 2, data = young)
  ends <- c("estimate", "conf.low", "conf.high")
  expect_close(tidy(once)[ends], tidy(twice)[ends] * c(2, 1, 1))
  estimates <- tidy(twice)$estimate
  scaled <- estimates[[1L]] * mean(diag(flock$K)[61:120])
  expect_close(estimates[[3L]], scaled / (scaled + estimates[[2L]]))
  expect_summary_says(once, "h2 = 0.5[0-9]* \\* genetic / .*mean diagonal")
})

test_that("a list of matrices names its components", {
  pens <- outer(flock$records$pen, flock$records$pen, "==") + 0L
  dimnames(pens) <- dimnames(flock$K)
  listed <- with_matrix(list(additive = flock$K, pen = pens))
  expect_equal(tidy(listed)$term, c("additive", "pen", "residual", "h2"))
  expect_same_answer(listed, with_matrix(flock$K, weight ~ sex + (1 | pen)), 1e-4)
  expect_same_answer(flock_profile(K = pens), flock_profile(weight ~ sex + (1 | pen)), 1e-4)
  expect_refusal(with_matrix(list(flock$K, pens)), "matrix", "needs a name")
  expect_refusal(with_matrix(list(residual = flock$K)), "argument", "residual")
})

test_that("a singular matrix rounded to single precision is accepted", {
  markers <- scale(withr::with_seed(1, matrix(stats::rbinom(120 * 40, 2, 0.4), 120)))
  exact <- tcrossprod(markers) / 40
  rounded <- matrix(readBin(writeBin(c(exact), raw(), size = 4), "double", 120^2, size = 4), 120)
  expect_lt(min(eigen(rounded, only.values = TRUE)$values), 0)
  expect_same_answer(with_matrix(rounded), with_matrix(exact), 1e-4)
})

test_that("a faulty matrix is refused with its worst entry or eigenvalue", {
  changed <- function(rows, columns, value) replace(flock$K, cbind(rows, columns), value)
  for (form in list(identity, function(dense) methods::as(dense, "CsparseMatrix"))) {
    lopsided <- form(changed(c(2, 3), c(9, 118), c(0.1, 7)))
    expect_refusal(with_matrix(lopsided), "matrix", "not symmetric.*\\[\"3\", \"118\"\\] is 7")
    expect_refusal(with_matrix(form(changed(70, 5, NA))), "matrix", "\\[\"70\", \"5\"\\] is NA")
    expect_refusal(with_matrix(form(changed(5, 70, Inf))), "matrix", "\\[\"5\", \"70\"\\] is Inf")
    expect_refusal(with_matrix(form(changed(1:2, 2:1, 3))), "indefinite", "eigenvalue")
    expect_refusal(with_matrix(form(changed(4, 4, -1))), "indefinite", "\\[\"4\", \"4\"\\] is -1")
  }
  expect_refusal(with_matrix(flock$K[, -1]), "matrix", "120 by 119")
  expect_refusal(with_matrix(flock$K[c(1, 1:120), c(1, 1:120)]), "matrix", "repeated names")
  expect_refusal(with_matrix(`colnames<-`(flock$K, 121:240)), "matrix", "different names")
  expect_refusal(with_matrix(flock$K * 0), "matrix", "only zeros")
  expect_refusal(with_matrix("wheat.grm.bin"), "matrix", "read_grm")
})

test_that("records that are not in the pedigree or matrix are refused, added or dropped", {
  strangers <- transform(flock$records, id = replace(id, 119:120, c("new1", "new2")))
  founders <- rbind(flock$pedigree, data.frame(id = c("new1", "new2"), sire = NA, dam = NA))
  for (source in list(flock_profile, function(...) with_matrix(flock$K, ...))) {
    expect_refusal(
      source(data = strangers), "unmatched", "\"new1\", \"new2\".*\"119\", \"120\".*unmatched"
    )
    dropped <- source(data = strangers, unmatched = "drop")
    expect_same_answer(dropped, source(data = flock$records[1:118, ]))
    expect_summary_says(dropped, "Dropped 2 records.*new1")
    unknown <- transform(flock$records, id = paste0("x", id))
    expect_refusal(source(data = unknown, unmatched = "founder"), "unmatched", "120 of the 120")
  }
  expect_same_answer(
    flock_profile(data = strangers, unmatched = "founder"),
    flock_profile(data = strangers, pedigree = founders)
  )
  grown <- relationship_matrix(founders)
  diag(grown)[121:122] <- mean(diag(flock$K))
  expect_same_answer(
    with_matrix(flock$K, data = strangers, unmatched = "founder"),
    with_matrix(grown, data = strangers)
  )
})

test_that("a dense matrix is not copied on its way into the model", {
  skip_if_not(capabilities("profmem"))
  given <- flock$K + 0
  input <- mixed_input(weight ~ 1, flock$records, list(K = given, id = "id"))
  expect_identical(tracemem(mixed_model(input, "REML")$effects[[1L]]$matrix), tracemem(given))
  untracemem(given)
})
