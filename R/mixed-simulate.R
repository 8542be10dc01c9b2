#' Simulate a pedigree with records
#'
#' Breeds a population in discrete generations, in which a few sires are each mated to several
#' dams, and draws one record for each individual from the model that [pedigree_profile()] and
#' [pedigree_correlation()] fit. Mendelian sampling allows for the parents' inbreeding. It follows
#' `set.seed()`.
#'
#' @param n The number of individuals, founders included.
#' @param variances A named list. `genetic` and `maternal` pass through the pedigree, `residual`
#'   belongs to the record, and any other name makes a grouping, such as a herd or a year, to which
#'   individuals are assigned at random. Each is a variance, or a covariance matrix of the traits.
#' @param mean Each trait's mean. Its names become the traits' names.
#' @param generations The number of generations, the founders' included.
#' @param litter The number of full sibs from each mating.
#' @param mates The number of dams for each sire.
#' @param groups The number of levels of each grouping.
#' @return A list of two data frames and a matrix. `pedigree` has `id`, `sire` and `dam`. `records`
#'   has `id`, `mother`, `sex`, `generation`, each grouping and each trait; founders have no mother
#'   and no maternal effect. `breeding_values` holds the true ones, with IDs as row names.
#' @references Mrode, R. A. (2014). *Linear Models for the Prediction of Animal Breeding Values*,
#'   third edition, chapter 2. CABI.
#' @examples
#' set.seed(1)
#' herd <- simulate_pedigree(200, list(genetic = 4, year = 1, residual = 5), mean = c(weight = 50))
#' head(herd$records)
#' @export
simulate_pedigree <- function(n = 500, variances = list(genetic = 0.4, residual = 0.6), mean = 0,
                              generations = 4, litter = 3, mates = 4, groups = 20) {
  check_number(generations, "generations", 2, 1e4, whole = TRUE)
  check_number(n, "n", 2 * generations, 1e7, whole = TRUE)
  check_number(litter, "litter", 1, 1e7, whole = TRUE)
  check_number(mates, "mates", 1, 1e7, whole = TRUE)
  check_number(groups, "groups", 1, 1e7, whole = TRUE)
  roots <- covariance_roots(variances)
  traits <- simulated_traits(mean, ncol(roots[[1L]]))
  population <- breed(n, generations, litter, mates)
  id <- seq_len(n)
  known <- function(parent) replace(parent, parent == 0L, NA)
  records <- data.frame(
    id = id, mother = known(population$dam), sex = population$sex,
    generation = population$generation
  )
  groupings <- setdiff(names(roots), c("genetic", "maternal", "residual"))
  check_component_names(c(names(records), groupings, traits))
  genetic <- inherited(population, roots$genetic)
  values <- rep(mean, each = n) + genetic + normal_rows(n, roots$residual)
  if (!is.null(roots[["maternal"]])) {
    values <- values + rbind(0, inherited(population, roots$maternal))[population$dam + 1L, ]
  }
  for (name in groupings) {
    level <- sample.int(groups, n, replace = TRUE)
    records[[name]] <- factor(level)
    values <- values + normal_rows(groups, roots[[name]])[level, ]
  }
  records[traits] <- as.data.frame(values)
  list(
    pedigree = data.frame(id = id, sire = known(population$sire), dam = records$mother),
    records = records, breeding_values = `dimnames<-`(genetic, list(id, traits))
  )
}

# The symmetric square root of each covariance matrix. It exists for singular ones too, and does
# not depend on the signs of the eigenvectors.
covariance_roots <- function(variances) {
  names <- names(variances)
  if (!all(c("genetic", "residual") %in% names, !is_blank(names), !duplicated(names))) {
    abort("argument", "`variances` must have distinct names, among them `genetic` and `residual`.")
  }
  size <- NROW(variances[[1L]])
  Map(function(given, name) {
    valid <- is.numeric(given) && NROW(given) == size && all(is.finite(given)) &&
      isSymmetric(unname(as.matrix(given)))
    parts <- if (valid) eigen(as.matrix(given), symmetric = TRUE)
    if (!valid || min(parts$values) < -1e-12 * max(parts$values)) {
      abort(
        "argument", "`variances$", name, "` must be a variance, or a covariance matrix with a row ",
        "for each trait."
      )
    }
    parts$vectors %*% (sqrt(pmax(parts$values, 0)) * t(parts$vectors))
  }, variances, names)
}

simulated_traits <- function(mean, count) {
  if (!is.numeric(mean) || !all(is.finite(mean)) || !length(mean) %in% c(1L, count)) {
    abort("argument", "`mean` must have one number for each of the ", counted(count, "trait"), ".")
  }
  if (length(names(mean)) == count) names(mean) else paste0("y", if (count > 1L) seq_len(count))
}

breed <- function(n, generations, litter, mates) {
  generation <- sort(rep_len(seq_len(generations), n))
  cohorts <- split(seq_len(n), generation)
  male <- seq_len(n) %% 2L == 1L
  sire <- dam <- integer(n)
  # Each candidate is used once before any is used again.
  draw <- function(candidates, count) rep_len(candidates[sample.int(length(candidates))], count)
  for (step in seq_len(generations - 1L)) {
    parents <- cohorts[[step]]
    born <- cohorts[[step + 1L]]
    mating <- ceiling(seq_along(born) / litter)
    harem <- ceiling(mating / mates)
    dam[born] <- draw(parents[!male[parents]], max(mating))[mating]
    sire[born] <- draw(parents[male[parents]], max(harem))[harem]
  }
  list(
    sire = sire, dam = dam, generation = generation, cohorts = cohorts,
    sex = factor(ifelse(male, "male", "female")),
    mendelian = mendelian_variances(sire, dam)
  )
}

inherited <- function(population, root) {
  values <- sqrt(population$mendelian) * normal_rows(length(population$sire), root)
  for (born in population$cohorts[-1L]) {
    parents <- values[population$sire[born], ] + values[population$dam[born], ]
    values[born, ] <- values[born, ] + parents / 2
  }
  values
}

normal_rows <- function(count, root) matrix(stats::rnorm(count * ncol(root)), count) %*% root
