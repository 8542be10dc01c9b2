# testthat's parallel processes read the helpers before R has attached its usual packages. The name
# of this file puts it first.
for (package in c("methods", "datasets", "utils", "grDevices", "graphics", "stats")) {
  library(package, character.only = TRUE)
}
rm(package)
