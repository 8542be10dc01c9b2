genotyped <- rownames(flock$K)[c(seq(118L, 60L, by = -2L), 7L)]
counts <- `rownames<-`(small_cohort(length(genotyped), 200L)$counts, genotyped)
genomic <- dense_genomic(counts, "vanraden")

# Legarra, Aguilar and Misztal (2009): the others are regressed on the genotyped.
joint_matrix <- function(blend = 0.05, tune = TRUE) {
  among <- flock$K[genotyped, genotyped]
  used <- genomic
  if (tune) {
    moments <- function(matrix) c(mean(diag(matrix)), mean(matrix))
    line <- solve(cbind(1, moments(genomic)), moments(among))
    used <- line[[1L]] + line[[2L]] * genomic
  }
  regression <- flock$K[, genotyped] %*% solve(among)
  flock$K + regression %*% ((1 - blend) * (used - among)) %*% t(regression)
}

test_that("H follows its definition", {
  for (tune in c(TRUE, FALSE)) {
    for (blend in c(0.05, 0.4, 1)) {
      joint <- single_step(flock$pedigree, genomic, blend, tune)
      expect_equal(relationship_matrix(joint), joint_matrix(blend, tune))
      expect_equal(inbreeding(joint), diag(joint_matrix(blend, tune)) - 1)
    }
  }
  from_calls <- single_step(flock$pedigree, as_genotypes(counts))
  expect_equal(relationship_matrix(from_calls), joint_matrix())
  expect_output(print(joint), "31 of 120 individuals")
})

test_that("a model through the inverse is that of the dense matrix", {
  joint <- single_step(flock$pedigree, genomic)
  records <- flock$records[-(110:120), ]
  h2 <- list("genetic", "residual", h2 = ~ genetic / (genetic + residual))
  dense <- flock_profile(data = records, pedigree = NULL, K = I(joint_matrix()), quantity = h2)
  for (backend in c("dense", "sparse")) {
    x <- pedigree_profile(weight ~ sex, records, joint, control = no_curves(backend = backend))
    expect_same_answer(x, dense, 1e-4)
    expect_equal(breeding_values(x), breeding_values(dense), tolerance = 1e-4)
  }
  expect_summary_says(x, "Single-step")
})

test_that("maternal effects and added founders go through H too", {
  records <- rbind(flock$records, transform(flock$records[1L, ], id = "stray", weight = 33))
  x <- flock_profile(
    data = records, pedigree = single_step(flock$pedigree, genomic), maternal = "dam",
    unmatched = "founder"
  )
  joint <- as.matrix(Matrix::bdiag(joint_matrix(), 1))
  ids <- c(rownames(flock$K), "stray")
  through <- function(recorded) {
    design <- outer(recorded, ids, "==")
    design[is.na(design)] <- FALSE
    design %*% joint %*% t(design)
  }
  dams <- flock$pedigree$dam[match(records$id, flock$pedigree$id)]
  parts <- list(through(records$id), through(dams), diag(nrow(records)))
  covariance <- Reduce(`+`, Map(`*`, parts, coef(x)))
  expected <- dense_fit(records$weight, model.matrix(~sex, records), covariance)
  expect_equal(c(logLik(x)), expected$loglik)
})

test_that("what gives no H is refused with the cause", {
  expect_refusal(single_step(flock$pedigree, genomic, 0, FALSE), "indefinite", "Raise `blend`")
  expect_refusal(single_step(flock$pedigree, unname(genomic)), "matrix", "dimnames")
  stranger <- `dimnames<-`(genomic, rep(list(c("stranger", genotyped[-1L])), 2L))
  expect_refusal(single_step(flock$pedigree, stranger), "unmatched", "stranger")
  expect_refusal(single_step(flock$pedigree, genomic, blend = 2), "argument", "blend")
  expect_refusal(
    flock_profile(pedigree = single_step(flock$pedigree, genomic), groups = FALSE), "argument",
    "give `groups`"
  )
})

test_that("an inverse is inverted if it is marked as one, and is otherwise refused", {
  related <- flock$K[genotyped, genotyped]
  for (ridge in c(1e-2, 1e-5)) {
    given <- 0.1 * genomic + sweep(sweep(related, 1L, rowMeans(related)), 2L, colMeans(related)) +
      mean(related) + diag(ridge, nrow(related))
    joint <- function(form) relationship_matrix(single_step(flock$pedigree, form))
    expect_equal(joint(structure(solve(given), INVERSE = TRUE)), joint(given))
    expect_refusal(joint(solve(given)), "matrix", "looks like an inverse")
  }
})
