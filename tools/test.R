# Runs the cargo and testthat tests side by side, against the installed package, and counts them on
# one last line.

start_cargo_tests <- function() {
  arguments <- c(
    "test", "--workspace", "--tests", "--profile", "quick", "--locked", "--no-fail-fast",
    "--quiet", "--manifest-path", "src/rust/Cargo.toml"
  )
  processx::process$new("cargo", arguments, stdout = tempfile(), stderr = "2>&1")
}

cargo_counts <- function(cargo) {
  cargo$wait()
  log <- readLines(cargo$get_output_file())
  writeLines(log)
  results <- grep("^test result:", log, value = TRUE)
  count <- function(word) sum(as.integer(sub(paste0(".* (\\d+) ", word, ".*"), "\\1", results)))
  # A test program that crashes or does not compile prints no count.
  failed <- max(count("failed"), cargo$get_exit_status() != 0L)
  c(passed = count("passed"), failed = failed, skipped = count("ignored"))
}

testthat_counts <- function() {
  results <- as.data.frame(testthat::test_dir(
    "tests/testthat",
    package = "proflik", load_package = "installed", reporter = "check", stop_on_failure = FALSE
  ))
  failed <- results$failed > 0L | results$error
  skipped <- results$skipped & !failed
  c(passed = sum(!failed & !skipped), failed = sum(failed), skipped = sum(skipped))
}

# The test processes fill the cores, so the threads of a BLAS would only wait for each other.
Sys.setenv(NOT_CRAN = "true", TESTTHAT_PARALLEL = "true", OPENBLAS_NUM_THREADS = "1")
cargo <- start_cargo_tests()
counts <- tryCatch(testthat_counts(), error = function(error) {
  message("The R tests stopped: ", conditionMessage(error))
  c(passed = 0L, failed = 1L, skipped = 0L)
})
counts <- counts + cargo_counts(cargo)
writeLines(toString(paste(counts, names(counts))))
quit(status = as.integer(counts[["failed"]] > 0L))
