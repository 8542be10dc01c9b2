test_that("the shared faults of models give their right values", {
  faults <- new.env(parent = globalenv())
  sys.source(shared_path("problems", "faults-models.R"), faults)
  skip_if_not_installed("robustbase")
  withr::local_package("Matrix")
  for (name in names(faults$model_faults)) {
    case <- faults$model_faults[[name]]
    if (is.null(case$right)) {
      expect_error(case$got(), case$or_error)
    } else {
      expect_close(suppressWarnings(case$got()), case$right, 1e-4)
    }
  }
})
