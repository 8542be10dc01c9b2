# Lints all R code, against the installed package.
# .lintr exempts the first line of an S3 method, which lintr knows only beside its generic.

# The linter must know the functions that tests and benchmarks take from other files.
library(testthat)
library(proflik)
helpers <- attach(NULL, name = "helpers")
for (file in c(Sys.glob("tests/testthat/helper-*.R"), "bench/timing.R")) sys.source(file, helpers)

lints <- lintr::lint_package()
for (folder in c("bench", "tools")) {
  lints <- c(lints, lintr::lint_dir(folder, relative_path = FALSE))
}
for (lint in lints) print(lint)
quit(status = as.integer(length(lints) > 0L))
