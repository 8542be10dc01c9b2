twins <- data.frame(id = 1:8, pair = rep(1:4, each = 2), zygosity = rep(c("MZ", "DZ"), each = 4))
twin_matrix <- diag(8) + (outer(twins$pair, twins$pair, "==") - diag(8)) * rep(c(1, 0.5), each = 4)

test_that("twins are related by their zygosity, with or without parents", {
  tables <- list(
    twins, twins[c(2, 3, 1)], stats::setNames(twins, c("ID", "family", "zyg")),
    stats::setNames(twins, c("a", "b", "c")), cbind(twins, sire = NA, dam = NA),
    cbind(twins, father = 0, mother = paste0("m", twins$pair)),
    cbind(twins[-2L], father = paste0("f", twins$pair), mother = paste0("m", twins$pair)),
    transform(twins, zygosity = rep(c("MZF", "MZM", "DZF", "DOS"), each = 2)),
    cbind(twins[-2L], twin = c(2, 1, 4, 3, 6, 5, 8, 7)),
    read_pedigree(file_of(c("id pair zygosity", do.call(paste, twins))))
  )
  for (table in tables) expect_equal(unname(relationship_matrix(table, 1:8)), twin_matrix)
  within <- data.frame(FID = twins$pair, IID = 1:2, zygosity = twins$zygosity)
  expect_equal(unname(relationship_matrix(within)), twin_matrix)
  expect_equal(unname(relationship_matrix(twins[-c(1, 8), ])), twin_matrix[2:7, 2:7])
  triplets <- data.frame(id = 1:3, pair = 1, zygosity = c("MZ", "MZ", "DZ"))
  expect_equal(unname(relationship_matrix(triplets)[1L, ]), c(1, 1, 0.5))
})

test_that("unclear twins are refused with the cause", {
  expect_refusal(inbreeding(transform(twins, zygosity = 1:2)), "pedigree", "MZ or DZ")
  expect_refusal(inbreeding(replace(twins, cbind(1, 3), "DZ")), "conflict", "\"2\" is MZ")
  expect_refusal(inbreeding(cbind(twins[1:2], mz = 0:1)), "pedigree", "zygosity")
  expect_refusal(inbreeding(cbind(twins[-2L], sire = 0, dam = 0)), "pedigree", "whose twin")
})

test_that("parents without rows belong to their own family in PLINK's layout", {
  lines <- c("F1 a 1 2 1 -9", "F1 b 1 2 2 -9", "F2 c 1 2 1 -9")
  tables <- list(
    read_pedigree(file_of(lines, ".fam")), read_pedigree(file_of(lines, ".ped")),
    read_pedigree(file_of(lines)), utils::read.table(text = lines),
    read_pedigree(file_of(c("#FID IID PAT MAT SEX PHENO1", lines), ".psam")),
    read_pedigree(file_of(c("famid id fatid matid sex status", lines)))
  )
  for (table in tables) {
    expect_equal(relationship_matrix(table)["a", c("b", "c")], c(b = 0.5, c = 0))
  }
  singles <- read_pedigree(file_of(c("a a ram 0 1 -9", "b b ram 0 1 -9"), ".fam"))
  expect_equal(relationship_matrix(singles)["a", "b"], 0.25)
})

test_that("a sex is never taken for a parent", {
  lines <- c("#IID\tSEX\tPHENO1", "a\t1\t2", "b\t1\t2", "c\t2\t1")
  expect_refusal(read_pedigree(file_of(lines, ".psam")), "file", "no parents")
  expect_refusal(read_pedigree(file_of(lines)), "pedigree", "parents")
  expect_refusal(inbreeding(utils::read.delim(text = sub("#", "", lines))), "pedigree", "parents")
})
