test_that("each listed fault of input gives the right value, or names its cause", {
  listed <- new.env()
  sys.source(shared_path("problems", "faults-input.R"), listed)
  cases <- withr::with_preserve_seed(listed$input_faults(shared_path()))
  for (name in names(cases)) expect_shared_case(cases[[name]], name)
})
