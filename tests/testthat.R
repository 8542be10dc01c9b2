library(testthat)
library(proflik)

test_check("proflik")
