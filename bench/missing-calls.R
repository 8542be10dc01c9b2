# The bias of h2 where calls are missing at random: the value that maximises the expected REML
# likelihood, where the markers explain 0.5.

library(proflik)
set.seed(1)
people <- 250L

unrelated <- function(markers) {
  matrix(rbinom(people * markers, 2L, rep(runif(markers, 0.1, 0.5), each = people)), people)
}

sibs <- function(markers) {
  families <- people / 5L
  frequency <- rep(runif(markers, 0.1, 0.5), each = families)
  family <- gl(families, 5L)
  strand <- function() matrix(rbinom(families * markers, 1L, frequency), families)[family, ]
  gamete <- function() ifelse(matrix(runif(people * markers) < 0.5, people), strand(), strand())
  gamete() + gamete()
}

# Ten chromosomes of 1.5 Morgans.
doubled_haploids <- function(markers) {
  switches <- ifelse(seq_len(markers) %% (markers / 10) == 1, 0.5, 15 / markers)
  2 * t(replicate(people, cumsum(runif(markers) < switches) %% 2))
}

expected_h2 <- function(kernel, truth) {
  contrasts <- qr.Q(qr(rep(1, people)), complete = TRUE)[, -1L]
  parts <- eigen(crossprod(contrasts, kernel %*% contrasts) / mean(diag(kernel)), TRUE)
  basis <- contrasts %*% parts$vectors
  squares <- (colSums(basis * (truth %*% basis)) / mean(diag(truth)) + 1) / 2
  deviance <- function(h2) {
    variances <- h2 * parts$values + 1 - h2
    sum(log(variances)) + length(squares) * log(sum(squares / variances))
  }
  optimize(deviance, c(0, 0.98 / (1 - min(parts$values, 0))))$minimum
}

populations <- list(
  "Sibs, 800 markers" = sibs(800), "Sibs, 4,000 markers" = sibs(4000),
  "Unrelated, 800 independent markers" = unrelated(800),
  "Unrelated, 3,000 markers in 150 blocks" = unrelated(150)[, rep(1:150, 20)],
  "Doubled haploids, 2,000 markers" = doubled_haploids(2000)
)
cat("| Population | 20% missing | 50% missing |\n|---|---|---|\n")
for (name in names(populations)) {
  complete <- populations[[name]]
  found <- vapply(c(0.2, 0.5), function(share) {
    counts <- replace(complete, runif(length(complete)) < share, NA)
    accepted <- as_genotypes(counts, missing = c(people = 1))
    expected_h2(genomic_matrix(accepted, "gcta"), genomic_matrix(complete, "gcta"))
  }, 0)
  cat("|", paste(c(name, sprintf("%.2f", found)), collapse = " | "), "|\n")
}
