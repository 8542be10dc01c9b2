# What is printed, as one line.
printed <- function(x, ...) gsub("\\s+", " ", paste(capture.output(print(x, ...)), collapse = " "))

four_siblings <- function(...) pedigree_profile(c(0, 1, 0, 1), K = (diag(4) + 1) / 2, ...)

# A standard normal log-likelihood around `centre`.
around <- function(centre, quantity = NULL, ...) {
  profile_lik(function(p) -sum((p - centre)^2) / 2, quantity, start = centre, ...)
}

two_rays <- function() around(c(a = 3, b = 1), ~ a / b, control = profile_control(starts = 1))

many_traits <- function(count) {
  y <- withr::with_seed(1, matrix(rnorm(40 * count), 40))
  relatives <- kronecker(diag(10), (diag(4) + 1) / 2)
  pedigree_profile(y, K = relatives, quantity = "h2", control = profile_control(points = 0))
}

# The data of each layer of one kind, after the whole plot has been drawn without a warning.
layers_of <- function(plot, geom) {
  withr::local_pdf(NULL)
  testthat::expect_silent(print(plot))
  geoms <- vapply(plot$layers, function(layer) class(layer$geom)[[1]], "")
  ggplot2::ggplot_build(plot)$data[geoms == geom]
}
