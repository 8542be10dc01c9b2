clean <- flock$pedigree

expect_flock <- function(pedigree, id = clean$id) {
  expected <- tabular_relationship(clean$sire, clean$dam)
  testthat::expect_equal(unname(relationship_matrix(pedigree, id)), expected)
}

relabelled <- function(pedigree, labels) as.data.frame(lapply(pedigree, function(id) labels[id]))

test_that("relationships and inbreeding follow the tabular method", {
  expect_flock(clean)
  expect_equal(inbreeding(clean), diag(flock$K) - 1)
  expect_gt(max(inbreeding(clean)), 0)
  expect_equal(relationship_matrix(clean, c(90, 3)), flock$K[c("90", "3"), c("90", "3")])
  expect_refusal(relationship_matrix(clean, "ghost"), "unmatched", "ghost")
  expect_refusal(relationship_matrix(clean, memory = 1e-6), "memory", "120 individuals")
})

test_that("rows may come in any order, repeat, or be absent for parents", {
  expect_flock(clean[120:1, ])
  expect_named(inbreeding(clean[120:1, ]), as.character(120:1))
  expect_flock(rbind(clean, clean[c(5, 77), ], NA, 0))
  founders <- is.na(clean$sire) & clean$id %in% c(clean$sire, clean$dam)
  expect_flock(clean[!founders, ])
  repaired <- flock_profile(pedigree = rbind(clean[!founders, ], clean[77, ]))
  expect_same_answer(repaired)
  expect_summary_says(repaired, paste("1 repeated row.*added", sum(founders), "parents"))
})

test_that("every code for an unknown parent means no one", {
  for (code in c("0", "", "*", ".", " ", "NA", "?", "-", "000", "-9", "Unknown", "0.0")) {
    expect_flock(replace(clean, is.na(clean), code))
  }
  expect_flock(replace(clean, is.na(clean), 0))
  expect_refusal(inbreeding(replace(clean, is.na(clean), 9999)), "pedigree", "9999.*30 individuals")
  expect_equal(inbreeding(data.frame("F2", "F1", "F1")), c(F2 = 0.5, F1 = 0))
  named <- data.frame(id = c("Nil", "pup"), sire = c(NA, "Nil"), dam = NA)
  expect_equal(relationship_matrix(named)["Nil", "pup"], 0.5)
})

test_that("one known parent, selfing and hermaphrodites are accepted", {
  plants <- data.frame(id = 1:6, sire = c(NA, NA, 1, 2, 3, NA), dam = c(NA, NA, 2, 1, 3, 5))
  expect_equal(unname(relationship_matrix(plants)), tabular_relationship(plants$sire, plants$dam))
  expect_equal(inbreeding(plants)[["5"]], 0.5)
})

test_that("columns are found by name, else by position", {
  with_names <- function(...) stats::setNames(clean, c(...))
  expect_flock(with_names("ANIMAL", "Father", "Mother")[3:1])
  expect_flock(with_names("Animal ID", "sire_id", "DamID")[c(2, 1, 3)])
  expect_flock(with_names("id", "fid", "mid")[3:1])
  expect_flock(with_names("ring", "dad", "mum")[c(3, 2, 1)])
  expect_flock(with_names("Tier", "Vater", "Mutter"))
  expect_flock(cbind(with_names("a", "b", "c"), sex = 1, year = 2000))
  expect_flock(cbind(X = 120:1, sex = 1, with_names("ring", "sire", "dam")))
  expect_flock(cbind(id = 1000 + 1:120, with_names("animal", "sire", "dam")))
  expect_flock(cbind(X = 120:1, with_names("a", "b", "c")))
  expect_flock(cbind(sire_name = paste("ram", clean$sire), with_names("id", "sire_no", "dam")))
  expect_flock(unname(as.matrix(clean)))
  expect_flock(data.table::as.data.table(clean))
  expect_flock(stats::setNames(cbind("f", clean, 1, -9), paste0("V", 1:6)))
  expect_refusal(inbreeding(clean[1:2]), "pedigree", "three columns")
  expect_refusal(inbreeding(with_names("id", "dam", "year")), "pedigree", "Cannot tell")
  expect_refusal(inbreeding(cbind(n = 120:1, with_names("a", "b", "c"))), "pedigree", "Cannot tell")
  expect_refusal(inbreeding("pedigree.csv"), "pedigree", "read_pedigree")
  expect_refusal(inbreeding(flock$K), "pedigree", "`K`")
  skip_if_not_installed("tibble")
  expect_same_answer(
    flock_profile(data = tibble::as_tibble(flock$records), pedigree = tibble::as_tibble(clean))
  )
})

test_that("the type of an ID makes no difference", {
  round <- clean * 1e5
  labels <- sprintf("%.0f", round$id)
  expect_flock(round, labels)
  expect_flock(transform(round, id = factor(id), sire = as.integer(sire)), labels)
  expect_flock(transform(round, dam = as.character(dam)), round$id)
  expect_flock(clean * 1e12, sprintf("%.0f", clean$id * 1e12))
  expect_flock(transform(clean, sire = ifelse(is.na(sire), "", paste0(sire, ".0"))))
  expect_flock(transform(clean, id = paste0(" ", id, "\u00a0"), dam = factor(paste0(dam, " "))))
  records <- transform(flock$records, id = factor(id * 1e5))
  expect_same_answer(flock_profile(data = records, pedigree = round))
  expect_refusal(inbreeding(clean * 1e17), "id", "lost digits")
  expect_refusal(inbreeding(data.frame("2.76001E+14", 0, 0)), "id", "2.76001E")
})

test_that("leading zeros survive, and a parent that has lost them is not made a founder", {
  zeros <- data.frame(id = c("007", "07", "7"), sire = c(NA, NA, "007"), dam = NA)
  expect_equal(relationship_matrix(zeros)["7", ], c("007" = 0.5, "07" = 0, "7" = 1))
  lost <- data.frame(id = c("007", "008", "A1"), sire = c(NA, NA, 7), dam = c(NA, NA, 8))
  expect_refusal(inbreeding(lost), "pedigree", "\"7\", \"8\" have no row.*\"007\", \"008\"")
  expect_refusal(inbreeding(data.frame(c("Ram", "b"), c(NA, "ram"), NA)), "pedigree", "Ram")
})

test_that("IDs may repeat across families", {
  two <- rbind(cbind(FID = "a", clean), cbind(FID = "b", clean))
  records <- rbind(
    cbind(FID = "a", flock$records),
    cbind(FID = "b", transform(flock$records, weight = rev(weight)))
  )
  shift <- rep(c(0, 120), each = 120)
  formula <- weight ~ sex + (1 | mother)
  expected <- flock_profile(
    formula, transform(records[-1], id = id + shift, mother = mother + shift), two[-1] + shift
  )
  expect_equal(relationship_matrix(two)["a:90", "b:90"], 0)
  expect_same_answer(flock_profile(formula, records, two), expected)
  names(records)[[1L]] <- "site"
  expect_same_answer(flock_profile(formula, records, two, id = c("site", "id")), expected)
  expect_refusal(flock_profile(formula, records, two), "unmatched", "name both columns")
  expect_refusal(flock_profile(formula, records, id = c("site", "id")), "id", "several families")
  crosses <- data.frame(
    family = c("parents", "x", "y"), id = c("P1", "1", "1"), sire = c(NA, "P1", "P1"), dam = NA
  )
  expect_refusal(inbreeding(crosses), "pedigree", "\"P1\" are listed only in another")
  # Where IDs do not repeat, a family is only a label, and parents may be in another.
  expect_flock(cbind(clean, family = paste(clean$sire, clean$dam)))
})

test_that("identical twins and clones share a genotype", {
  twins <- data.frame(
    id = c("f", "m", "t1", "t2", "x", "y"), sire = c(NA, NA, "f", "f", "t1", "t2"),
    dam = c(NA, NA, "m", "m", NA, NA), twin = c(0, 0, 1, 1, 0, 0)
  )
  rows <- c(1:3, 3:5)
  expected <- tabular_relationship(c(NA, NA, 1, 3, 3), c(NA, NA, 2, NA, NA))[rows, rows]
  expect_equal(unname(relationship_matrix(twins)), expected)
  clones <- cbind(twins[1:3], clone = c(NA, NA, NA, "t1", NA, NA))
  clones[4, 2:3] <- NA
  expect_equal(unname(relationship_matrix(clones[6:1, ], twins$id)), expected)
  expect_refusal(
    inbreeding(transform(twins, twin = c(0, 0, 1, 1, 1, 0))), "conflict", "parents differ"
  )
  expect_equal(relationship_matrix(cbind(twins, zygosity = "MZ"))["t1", "t2"], 1)
  expect_equal(relationship_matrix(cbind(twins, zygosity = "DZ"))["t1", "t2"], 0.5)
  expect_refusal(inbreeding(cbind(twins, zygosity = 1)), "pedigree", "MZ or DZ")
  expect_refusal(inbreeding(transform(twins, twin = c(1, 0, 1, 0, 0, 0))), "conflict", "\"f\"")
  founders <- data.frame(id = 1:6, sire = 0, dam = 0, mztwin = c(NA, NA, 1, 1, 2, 2))
  expect_equal(unname(relationship_matrix(founders)[3, ]), c(0, 0, 1, 1, 0, 0))

  marked <- cbind(clean, twin = replace(rep(NA, 120), c(91, 92), "pair"))
  merged <- transform(flock$records, id = replace(id, 92, 91))
  expect_same_answer(flock_profile(pedigree = marked), flock_profile(data = merged))
})

test_that("kinship2's objects are accepted, with their twins", {
  object <- structure(
    list(
      famid = rep(1:2, each = 4), id = rep(1:4, 2), findex = c(0, 0, 1, 1, 0, 0, 5, 5),
      mindex = c(0, 0, 2, 2, 0, 0, 6, 6),
      relation = data.frame(
        indx1 = c(3, 7), indx2 = c(4, 8), code = factor(c("DZ twin", "MZ twin"))
      )
    ),
    class = "pedigreeList"
  )
  pairs <- rbind(c("1:3", "1:4"), c("2:3", "2:4"), c("1:3", "2:3"))
  expect_equal(relationship_matrix(object)[pairs], c(0.5, 1, 0))
  single <- list(
    id = clean$id, findex = match(clean$sire, clean$id, 0), mindex = match(clean$dam, clean$id, 0)
  )
  expect_flock(structure(single, class = "pedigree"))
})

test_that("impossible pedigrees are refused with their IDs", {
  loop <- data.frame(id = c("a", "b", "c", "d"), sire = c("c", "a", "b", "a"), dam = NA)
  error <- expect_refusal(inbreeding(loop), "loop", "([abc]) -> [abc] -> [abc] -> \\1")
  expect_setequal(error$ids, c("a", "b", "c"))
  expect_refusal(inbreeding(data.frame(id = "95%d", sire = NA, dam = "95%d")), "own_parent", "95%d")
  expect_refusal(inbreeding(rbind(clean, c(77, 1, 2))), "conflict", "\"77\" has parents")
  expect_refusal(inbreeding(rbind(clean, c(77, NA, NA))), "conflict", "77")
  expect_refusal(inbreeding(rbind(clean, c(NA, 1, 2))), "pedigree", "row 121")
  expect_refusal(inbreeding(clean[0, ]), "pedigree", "no individuals")
})

test_that("a chain 100,000 generations deep is sorted, and a loop as long is found", {
  chain <- data.frame(id = 1e5:1, sire = 99999:0, dam = 0)
  expect_identical(as_pedigree(chain)$id, 1:1e5)
  chain$sire[[1e5]] <- 1e5
  expect_length(expect_refusal(inbreeding(chain), "loop", "[.]{3}")$ids, 1e5)
})

test_that("shuffling and relabelling a random pedigree never changes the answer", {
  withr::local_seed(6)
  for (case in 1:12) {
    size <- sample(30:70, 1)
    parent <- function() {
      rows <- floor(stats::runif(size) * (seq_len(size) - 1)) + 1
      replace(rows, stats::runif(size) < 0.2 | seq_len(size) < 4, NA)
    }
    pedigree <- data.frame(id = seq_len(size), sire = parent(), dam = parent())
    expected <- tabular_relationship(pedigree$sire, pedigree$dam)
    records <- data.frame(
      id = pedigree$id, y = drop(stats::rnorm(size) %*% chol(expected + diag(size)))
    )
    labels <- switch(case %% 3 + 1,
      sample(size), sample(size) * 1e5, paste0(sample(c("0", "00", "x "), size, TRUE), sample(size))
    )
    other <- relabelled(pedigree, labels)[sample(size), sample(3)]
    expect_equal(unname(relationship_matrix(other, labels)), expected)
    expect_same_answer(
      flock_profile(y ~ 1, transform(records, id = labels[id])[sample(size), ], other),
      flock_profile(y ~ 1, records, pedigree)
    )
  }
})
