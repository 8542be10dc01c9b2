test_that("each listed fault of input gives the right value, or names its cause", {
  listed <- new.env()
  sys.source(shared_path("problems", "faults-input.R"), listed)
  cases <- withr::with_preserve_seed(listed$input_faults(shared_path()))
  for (name in names(cases)) {
    case <- cases[[name]]
    found <- tryCatch(case$got(), proflik_error = identity)
    if (inherits(found, "error") && !is.null(case$or_error)) {
      expect_match(conditionMessage(found), case$or_error, label = name)
    } else {
      expect_equal(found, case$right(), tolerance = 1e-4, label = name)
    }
  }
})
