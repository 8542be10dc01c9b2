# The covariance structures around the bars of lme4 and glmmTMB, by glmmTMB's names.

bar_patterns <- list(
  ar1 = list(kind = "ar1", homogeneous = TRUE), hetar1 = list(kind = "ar1", homogeneous = FALSE),
  homcs = list(kind = "cs", homogeneous = TRUE), cs = list(kind = "cs", homogeneous = FALSE),
  homdiag = list(kind = "diag", homogeneous = TRUE)
)

# Versions of lme4 before 2 have no structures, and no record of them.
lme4_structures <- function(object) {
  covariances <- attr(object, "reCovs")
  if (is.null(covariances)) {
    return(rep("us", length(lme4::getME(object, "cnms"))))
  }
  vapply(covariances, function(covariance) {
    kind <- sub("Covariance.", "", class(covariance)[[1L]], fixed = TRUE)
    given <- list(kind = kind, homogeneous = attr(covariance, "hom"))
    c(names(Filter(function(pattern) identical(pattern, given), bar_patterns)), kind)[[1L]]
  }, "")
}

# A single column has no correlation, and so needs no pattern.
with_bar_structure <- function(term, name, covariance) {
  if (name == "diag") term$parts <- seq_along(term$parts)
  pattern <- bar_patterns[[name]]
  if (is.null(pattern) || ncol(term$design) == 1L) {
    return(term)
  }
  correlation <- if (pattern$kind != "diag") attr(covariance, "correlation")[2L, 1L]
  c(term, patterned(pattern, diag(covariance), correlation), pattern = name)
}

# Each `rr` term as a factor-analytic one. Its specific variances are those of a `diag` term with
# the same levels and design, or else are held at 0. `loadings` has an entry for each term.
with_reduced_ranks <- function(terms, structures, loadings) {
  is_specific <- logical(length(terms))
  for (index in which(structures == "rr" & lengths(lapply(terms, `[[`, "parts")) > 1L)) {
    term <- terms[[index]]
    is_alike <- function(other) identical(other[c("level", "design")], term[c("level", "design")])
    partner <- match(TRUE, structures == "diag" & !is_specific & vapply(terms, is_alike, NA))
    specific <- numeric(ncol(term$design))
    if (is.na(partner)) {
      term$known <- c(rep(NA, length(loadings[[index]])), specific)
    } else {
      specific <- diag(terms[[partner]]$covariance)
      is_specific[[partner]] <- TRUE
    }
    structure <- list(kind = "fa", anchors = seq_len(ncol(loadings[[index]])))
    terms[[index]] <- c(
      term, list(structure = structure, start = c(loadings[[index]], specific), pattern = "rr")
    )
  }
  terms[!is_specific]
}

refuse_patterns <- function(terms) {
  refuse_others(
    unlist(lapply(terms, `[[`, "pattern")), NULL, "covariance structure",
    paste(
      "It is covered in a linear mixed model: in glmmTMB, a Gaussian fit without weights, extra",
      "zeros or a `dispformula`."
    )
  )
}
