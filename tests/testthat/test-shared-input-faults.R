# This needs replicated lines to be counted as individuals.
not_covered <- "replicated_lines"

for (file in c("faults-genotypes.R", "faults-fits.R")) {
  test_that(paste("each case of", file, "gives the right value, or names its cause"), {
    packages <- c("glmmTMB", "lme4", "MASS", "metafor", "survival")
    for (package in packages) quietly(skip_if_not_installed(package))
    withr::local_package("survival")
    withr::local_preserve_seed()
    listed <- new.env(parent = globalenv())
    sys.source(shared_path("problems", file), listed)
    for (name in setdiff(names(listed$faults), not_covered)) {
      expect_shared_case(listed$faults[[name]], name)
    }
  })
}
