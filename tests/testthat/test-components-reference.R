test_that("the gryphons' models with several components match the reference", {
  formula <- bwt ~ factor(sex) + (1 | byear)
  expect_reference(study_profile("gryphon", update(formula, ~ . + (1 | mother))), "gryphon_4")
  expect_reference(study_profile("gryphon", formula, maternal = "mother"), "gryphon_maternal")
})

test_that("the blue tits match the reference on both back ends", {
  for (backend in c("dense", "sparse")) {
    control <- profile_control(backend = backend)
    x <- study_profile("bluetit", tarsus ~ sex + (1 | fosternest), control = control)
    expect_reference(x, "bluetit")
  }
})

test_that("milk matches the reference within 50 factorisations", {
  x <- study_profile("milk", I(milk / 1000) ~ lact + log(dim) + (1 | cow) + (1 | herd), "id")
  expect_reference(x, "milk")
  expect_lte(glance(x)$evaluations, 50)
})

test_that("one component on the sparse back end takes at most 30 factorisations", {
  control <- profile_control(backend = "sparse")
  for (method in c("REML", "ML")) {
    x <- study_profile("gryphon", bwt ~ factor(sex), method = method, control = control)
    expect_reference(x, if (method == "ML") "gryphon_ml" else "gryphon")
    expect_lte(glance(x)$evaluations, 30)
  }
  repeated <- study_profile("milk", I(milk / 1000) ~ lact + factor(herd), "id", control = control)
  expect_lte(glance(repeated)$evaluations, 30)
})

test_that("a dam effect among full sibs is confounded with the genetic one, and is named", {
  x <- study_profile("bluetit", tarsus ~ sex + (1 | fosternest) + (1 | dam))
  sets <- tidy(x)
  h2 <- sets[sets$term == "h2", ]
  expect_close(h2[c("conf.low", "conf.high")], c(0, 0.69619), 1e-4)
  expect_identical(c(h2$low.status, h2$high.status), c("bound", "crossing"))
  expect_setequal(sets$term[sets$flat], c("genetic", "dam", "residual", "h2"))
  expect_match(printed(x), "Confounded: genetic, dam, residual")
})

test_that("the wheat matrix's ML spike is recorded beside another effect too", {
  records <- transform(shared_table("wheat", "phenotypes"), block = rep_len(1:20, 599))
  relation <- read_grm(shared_path("data", "wheat", "wheat.grm.bin"))
  x <- pedigree_profile(
    env1 ~ (1 | block), records,
    K = relation, method = "ML", quantity = "h2", control = no_curves()
  )
  expect_identical(with(profile_checks(x), ok[check == "spike"]), FALSE)
  expect_close(estimates_of(x)[["block"]], 0)
  alone <- pedigree_profile(env1 ~ 1, records, K = relation, method = "ML", quantity = "h2")
  expect_close(set_table(x), set_table(alone))
})
