# Runs the cargo and testthat tests against the installed package, and counts them on one last line.

cargo_tests <- function() {
  log <- tempfile()
  command <- "cargo test --workspace --profile quick --locked --no-fail-fast"
  status <- system2("bash", shQuote(c(
    "-o", "pipefail", "-c",
    paste(command, "--manifest-path src/rust/Cargo.toml | tee \"$0\""), log
  )))
  results <- grep("^test result:", readLines(log), value = TRUE)
  count <- function(word) sum(as.integer(sub(paste0(".* (\\d+) ", word, ".*"), "\\1", results)))
  # A test program that crashes or does not compile prints no count.
  failed <- max(count("failed"), status != 0L)
  c(passed = count("passed"), failed = failed, skipped = count("ignored"))
}

testthat_tests <- function() {
  results <- as.data.frame(testthat::test_dir(
    "tests/testthat",
    package = "proflik", load_package = "installed", reporter = "check", stop_on_failure = FALSE
  ))
  failed <- results$failed > 0L | results$error
  skipped <- results$skipped & !failed
  c(passed = sum(!failed & !skipped), failed = sum(failed), skipped = sum(skipped))
}

Sys.setenv(NOT_CRAN = "true")
counts <- cargo_tests() + testthat_tests()
writeLines(toString(paste(counts, names(counts))))
quit(status = as.integer(counts[["failed"]] > 0L))
