# Saves the cases of tests/testthat/fixtures/cases.R in the format of the installed package, with
# what each gives. `make fixtures` runs it. A file that exists is kept, since those of a released
# format are never rewritten. Delete one of an unreleased format to have it written again.

library(proflik)
folder <- "tests/testthat/fixtures"
source(file.path(folder, "cases.R"))

record <- function(case) {
  x <- eval(case, globalenv())
  sets <- tidy(x)
  first <- sets[sets$term == sets$term[[1L]], ][1L, ]
  values <- first$estimate + c(-0.1, 0.1) * max(abs(first$estimate), 0.1)
  trait <- first[["trait"]]
  list(
    result = x, tidy = sets, at = profile_at(x, values, first$term, trait), trait = trait,
    narrower = confint(x, level = 0.8)
  )
}

format <- eval(saved_cases$base[[1L]])$format
for (group in names(saved_cases)) {
  path <- file.path(folder, paste0("format-", format, "-", tolower(group), ".rds"))
  if (file.exists(path)) next
  prepare_group(group)
  saveRDS(lapply(saved_cases[[group]], record), path, compress = "xz")
}
