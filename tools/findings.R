# Usage: Rscript tools/findings.R CHECK_LOG
# Fails on every error, warning and note of R CMD check, except those that cannot be avoided.

unavoidable <- c(
  "^Maintainer: [^\n]*(\n+New submission)?$",
  # The vectorised matrix kernels alone are most of 5 MB.
  "^ *installed size is[^\n]*\n(.*\n)? *libs +[0-9.]+Mb",
  "^Packages? suggested but not available for checking: [^\n]*$",
  "^Compilation used the following non-portable flag\\(s\\):\n[^\n]*$",
  "^Skipping checking math rendering: package 'V8' unavailable$"
)

findings <- tools::check_packages_in_dir_details(logs = commandArgs(trailingOnly = TRUE))
excused <- findings$Status == "NOTE" & grepl(paste(unavoidable, collapse = "|"), findings$Output)
findings <- findings[findings$Status %in% c("ERROR", "WARNING", "NOTE") & !excused, ]
if (nrow(findings) > 0L) {
  print(findings)
  quit(status = 1L)
}
cat("R CMD check found nothing to mend.\n")
