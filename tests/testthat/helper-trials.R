# Each line twice at each site, in a field of six columns with a trend along its rows.
trial_series <- function(lines = 18L, loadings = c(1, 0.8, -0.9, 0.6)) {
  sites <- factor(LETTERS[seq_along(loadings)])
  plots <- expand.grid(col = 1:6, row = seq_len(lines / 3L), site = sites)
  line <- c(replicate(length(sites), sample(rep(seq_len(lines), 2L))))
  values <- outer(rnorm(lines), loadings) + rnorm(lines * length(sites), sd = 0.6)
  plots$gen <- paste0("a", line)
  plots$y <- values[cbind(line, plots$site)] + sin(plots$row) + rnorm(nrow(plots), sd = 0.6)
  plots
}

# A result that is wanted for its estimates, with one cheap set.
estimated <- function(formula, data, ..., backend = "auto") {
  control <- profile_control(points = 0, backend = backend)
  pedigree_profile(formula, data, ..., quantity = "(Intercept)", control = control)
}
