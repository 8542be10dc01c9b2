# Saves the cases of tests/testthat/fixtures/cases.R in the format of the installed package, with
# what each gives. `make fixtures` runs it. The files of a released format are never rewritten.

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

for (group in names(saved_cases)) {
  prepare_group(group)
  saved <- lapply(saved_cases[[group]], record)
  name <- paste0("format-", saved[[1L]]$result$format, "-", tolower(group), ".rds")
  saveRDS(saved, file.path(folder, name), compress = "xz")
}
