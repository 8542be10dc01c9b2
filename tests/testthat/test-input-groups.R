# The flock with each unknown parent from one of three groups, whose means differ.
grouped <- withr::with_seed(5, {
  pedigree <- flock$pedigree
  pedigree$dam[sample(31:120, 12)] <- NA
  pedigree[is.na(pedigree)] <- -sample(3, sum(is.na(pedigree)), replace = TRUE)
  rows <- ifelse(pedigree[-1L] < 0, 120 - as.matrix(pedigree[-1L]), as.matrix(pedigree[-1L]))
  fractions <- rbind(matrix(0, 120, 3), diag(3))
  for (row in 1:120) fractions[row, ] <- colMeans(fractions[rows[row, ], ])
  records <- transform(flock$records, q2 = fractions[1:120, 2], q3 = fractions[1:120, 3])
  records$weight <- records$weight + 3 * records$q2 + 6 * records$q3
  list(pedigree = pedigree, plain = replace(pedigree, pedigree < 0, NA), records = records)
})

grouped_profile <- function(pedigree = grouped$pedigree, formula = weight ~ sex, ...) {
  flock_profile(formula, grouped$records, pedigree, ...)
}

recoded <- function(codes) {
  pedigree <- grouped$pedigree
  pedigree[-1L] <- lapply(pedigree[-1L], function(id) replace(id, id < 0, codes[-id[id < 0]]))
  pedigree
}

test_that("negative codes are groups, fitted by their expected fractions", {
  expected <- grouped_profile(grouped$plain, weight ~ sex + q2 + q3)
  fit <- grouped_profile()
  expect_same_answer(fit, expected)
  expect_match(printed(fit), "3 genetic groups")
  expect_same_answer(grouped_profile(grouped$pedigree[120:1, ]), expected)
  expect_same_answer(grouped_profile(recoded(c(0, -2, -3))), expected)
  file <- file_of(do.call(paste, grouped$pedigree))
  expect_same_answer(grouped_profile(read_pedigree(file)), expected)
  ignored <- grouped_profile(grouped$plain)
  expect_same_answer(grouped_profile(groups = FALSE), ignored)
  expect_same_answer(grouped_profile(recoded(c(-1, -1, 0))), ignored)
})

test_that("a code that may be a group is ambiguous until `groups` says", {
  expected <- grouped_profile()
  for (codes in list(121:123, 9001:9003, c("UK", "NZ", "US"))) {
    expect_refusal(grouped_profile(recoded(codes)), "pedigree", paste0(codes[[1L]], ".*`groups"))
    expect_same_answer(grouped_profile(recoded(codes), groups = codes), expected)
    expect_length(inbreeding(recoded(codes), groups = FALSE), 123)
  }
  by_sex <- recoded(121:123)
  by_sex$dam <- recoded(124:126)$dam
  expect_refusal(inbreeding(by_sex), "pedigree", "BLUPF90")
  codes <- paste0("G", 1:3)
  listed <- rbind(data.frame(id = codes, sire = 0, dam = 0), recoded(codes))
  expect_refusal(grouped_profile(listed), "pedigree", "group with a row")
  expect_same_answer(grouped_profile(listed, groups = codes), expected)
  expect_refusal(grouped_profile(groups = c(-1, -7)), "unmatched", "-7")
  expect_refusal(grouped_profile(groups = 60), "pedigree", "group has no parents.*60")
  expect_refusal(grouped_profile(groups = TRUE), "argument", "`groups`")
})

test_that("breeding values and their errors include the groups' part", {
  records <- grouped$records[21:120, ]
  design <- stats::model.matrix(~ sex + q2 + q3, records)
  related <- relationship_matrix(grouped$plain)
  inherited <- cbind(0, 0, grouped$records$q2, grouped$records$q3)
  for (backend in c("dense", "sparse")) {
    fit <- pedigree_profile(
      weight ~ sex, records, grouped$pedigree, control = no_curves(backend = backend)
    )
    variances <- estimates_of(fit)
    both <- cbind(design, diag(120)[21:120, ])
    equations <- crossprod(both) / variances[["residual"]]
    equations[-(1:4), -(1:4)] <- equations[-(1:4), -(1:4)] + solve(related) / variances[["genetic"]]
    wanted <- cbind(inherited, diag(120))
    solution <- solve(equations, crossprod(both, records$weight) / variances[["residual"]])
    values <- breeding_values(fit)
    expect_equal(values$estimate, drop(wanted %*% solution), tolerance = 1e-7)
    expect_equal(values$pev, diag(wanted %*% solve(equations, t(wanted))), tolerance = 1e-7)
  }
})

test_that("two traits each get their groups", {
  records <- transform(grouped$records, other = replace(weight + 3 * sin(id), 1:9, NA))
  pair <- function(formula, pedigree) {
    pedigree_correlation(formula, records, pedigree, quantity = "h2_other", control = no_curves())
  }
  fit <- pair(cbind(weight, other) ~ sex, grouped$pedigree)
  expected <- pair(cbind(weight, other) ~ sex + q2 + q3, grouped$plain)
  expect_same_answer(fit, expected, 1e-4)
  effects <- matrix(summary(expected)$fixed_effects$estimate, 4L)[3:4, ]
  inherited <- c(as.matrix(records[c("q2", "q3")]) %*% effects)
  expect_equal(
    breeding_values(fit)$estimate, breeding_values(expected)$estimate + inherited, tolerance = 1e-4
  )
})

test_that("the simulated groups match the reference", {
  reference <- utils::read.csv(shared_path("problems", "terms.csv"))
  reference <- reference[reference$case == "groups", ]
  fit <- flock_profile(
    y ~ sex, shared_table("groups", "phenotypes"), shared_table("groups", "pedigree"),
    quantity = reference$term
  )
  expect_close(c(set_table(fit)), reference[c("estimate", "lower", "upper")])
  expect_close(glance(fit)$logLik, reference$loglik[[1L]], 1e-8)
})

test_that("a code for unknown in one column is not made a parent", {
  gappy <- transform(flock$pedigree, sire = replace(sire, seq(31, 120, 3), NA))
  for (side in c("sire", "dam")) {
    coded <- function(code) replace(gappy, side, replace(gappy[[side]], is.na(gappy[[side]]), code))
    for (code in c("n.a.", "N/A", "-1")) expect_equal(inbreeding(coded(code)), inbreeding(gappy))
    for (code in c("9999", "8888", "5000", "U", "inconnu", "UNK_SIRE", "ZZ0")) {
      expect_refusal(inbreeding(coded(code)), "pedigree", code)
    }
  }
  herd <- data.frame(id = 1:400, sire = c(rep(NA, 200), rep(1:20, 5), rep(7000, 100)), dam = NA)
  expect_refusal(inbreeding(herd), "pedigree", "7000.*100 individuals")
})

test_that("ordinary parents without rows are founders", {
  designs <- list(
    half_sibs = data.frame(id = 1:60, sire = 61:63, dam = NA),
    sire_99 = data.frame(id = 101:160, sire = c(5, 47, 99), dam = NA),
    named_sires = data.frame(id = 1:50, sire = c("Hercules", "Max"), dam = 101:150),
    tester = data.frame(id = paste0("h", 1:60), sire = "B73", dam = paste0("L", 1:60)),
    cross = data.frame(
      id = 1:60, sire = c(rep("P1", 10), rep(1:5, 10)), dam = c(rep("P2", 10), rep(6:10, 10))
    )
  )
  for (design in designs) {
    everyone <- stats::na.omit(unique(unlist(design)))
    expect_setequal(names(inbreeding(design)), as.character(everyone))
  }
})

test_that("the parents of one family need no rows", {
  couples <- list(c("dad", "mum"), c("S", "D"), c("P1", "P2"), c(98, 99), c(1001, 1002), c(51, 52))
  for (couple in couples) {
    for (size in c(4L, 50L)) {
      sibs <- data.frame(id = seq_len(size), sire = couple[[1L]], dam = couple[[2L]])
      expect_equal(unname(relationship_matrix(sibs, sibs$id)), 0.5 + diag(0.5, size))
    }
    grandchildren <- data.frame(id = 5:6, sire = 1, dam = 2)
    expect_equal(inbreeding(rbind(sibs[1:4, ], grandchildren))[["6"]], 0.25)
  }
  expect_equal(relationship_matrix(data.frame(id = 1:20, sire = "Max", dam = NA))["1", "2"], 0.25)
  expect_equal(inbreeding(data.frame(id = 1:20, sire = "F1", dam = "F1"))[["1"]], 0.5)
  families <- data.frame(FID = rep(1:2, each = 12), IID = 1:24, PAT = "dad", MAT = "mum")
  expect_equal(unname(relationship_matrix(families)["1", c("2", "24")]), c(0.5, 0))
  expect_refusal(inbreeding(data.frame(id = 1:20, sire = "U", dam = "U")), "pedigree", "\"U\"")
  expect_refusal(inbreeding(data.frame(id = 1:20, sire = "OP", dam = 31:34)), "pedigree", "\"OP\"")
  by_sex <- flock$pedigree
  by_sex[1:30, c("sire", "dam")] <- list("XS", "XD")
  expect_refusal(inbreeding(by_sex), "pedigree", "XS")
  lost <- data.frame(id = 1:8, sire = "missing_sire", dam = "missing_dam")
  expect_refusal(inbreeding(lost), "pedigree", "missing_sire")
})
