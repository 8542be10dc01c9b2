# Usage: Rscript tools/demo.R FOLDER
# Runs both functions, prints the results and saves their plots in the folder.

library(proflik)

folder <- commandArgs(trailingOnly = TRUE)
dir.create(folder, showWarnings = FALSE)

save_plot <- function(name, plot) {
  path <- file.path(folder, paste0(name, ".png"))
  ggplot2::ggsave(path, plot, width = 7, height = 4, dpi = 150)
  cat("Plot:", path, "\n")
}

show <- function(title, name, result, types = "deviance") {
  cat("\n== ", title, " ==\n", sep = "")
  print(result)
  for (type in types) save_plot(paste0(name, "-", type), autoplot(result, type))
}

ratio <- function(p) {
  -(log(p[["k1"]] / p[["k2"]] / 2)^2 / 0.25 + log(p[["k1"]] * p[["k2"]] / 10)^2 / 9) / 2
}
show(
  "A ratio of two rates", "ratio",
  profile_lik(ratio, ~ k1 / k2, start = c(k1 = 1, k2 = 1), lower = 0)
)

flux <- function(p) -(log(p[["k"]] * p[["C"]] / 12)^2 / 0.04 + log(p[["k"]] / p[["C"]])^2 / 4) / 2
show(
  "A flux", "flux",
  profile_lik(flux, list(flux = ~ k * C), start = c(k = 1, C = 1), lower = 0, units = "nM/h"),
  c("deviance", "paths")
)

share <- function(p) -(log(p[["J1"]] / p[["J2"]])^2 / 0.09 + log(sum(p) / 10)^2) / 2
show(
  "A pathway's share", "share",
  profile_lik(share, ~ J1 / (J1 + J2), start = c(J1 = 1, J2 = 2), lower = 0)
)

show(
  "The genetic variance of four relatives", "relatives",
  pedigree_profile(c(0, 1, 0, 1), K = (diag(4) + 1) / 2, method = "ML", units = "u"),
  c("deviance", "paths")
)

oral <- nls(
  conc ~ Dose / V * ka / (ka - ke) * (exp(-ke * Time) - exp(-ka * Time)),
  subset(Theoph, Subject == 1), c(ka = 1.5, ke = 0.1, V = 0.5)
)
show(
  "Theophylline, subject 1", "theoph",
  profile_lik(
    oral, list(half_life = ~ log(2) / ke, clearance = ~ ke * V),
    lower = 0.001, upper = 50, units = c("h", "L/h/kg")
  )
)

set.seed(1)
herd <- simulate_pedigree(1000, list(genetic = 4, residual = 6), mean = c(weight = 50))
show(
  "A simulated pedigree with h2 = 0.4", "pedigree",
  pedigree_profile(weight ~ sex, herd$records, herd$pedigree, units = "kg"),
  c("deviance", "intervals")
)
