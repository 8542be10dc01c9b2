# Usage: Rscript tools/run-readme.R README LIBRARY
# Runs the README's R examples on the package in that library, and fails on an error or a warning.

arguments <- commandArgs(trailingOnly = TRUE)
library(proflik, lib.loc = arguments[[2L]])

lines <- readLines(arguments[[1L]], encoding = "UTF-8")
fences <- matrix(grep("^```", lines), nrow = 2L)
fences <- fences[, grepl("^``` ?r$", lines[fences[1L, ]]), drop = FALSE]
blocks <- Map(function(first, last) lines[first:last], fences[1L, ] + 1L, fences[2L, ] - 1L)
examples <- Filter(function(block) !any(grepl("install[._]", block)), blocks)
stopifnot(length(examples) > 0L)

options(warn = 2L)
grDevices::pdf(NULL)
source(exprs = parse(text = unlist(examples)), local = new.env(), echo = TRUE)
