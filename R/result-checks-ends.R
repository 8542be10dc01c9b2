# The evidence for each end, in words. src/rust/core/src/endpoint/evidence.rs draws the conclusions.

end_bases <- c(
  verified = "a verified fit lies on the cutoff",
  unverified = "a fit lies on the cutoff, but its curvature was not measured to verify it",
  near_cutoff = "a verified fit lies so near the cutoff that one Newton step reaches it",
  derivative_free = "a fit without derivatives lies on the cutoff, at a kink or an edge",
  deviance_jump = "the deviance jumps over the cutoff",
  pole = "the quantity is infinite at a point of the region",
  bounds = "the limits on the parameters let the quantity go no further",
  extreme = "the quantity has an extreme within the region",
  quantity_jump = "the quantity jumps there, or is undefined beyond",
  edge = "the likelihood is undefined beyond",
  plateau = "the deviance levels off below the cutoff",
  unknown_limit = "the deviance levels off, but the quantity's limit was not found",
  overflow = "the parameters or the log-likelihood overflow beyond",
  unconverged = "the fit there did not converge",
  gave_up = "the search found no way on",
  too_many_branches = "the set has too many pieces to be sure of",
  stopped = "the work was stopped before this end had been found and rechecked",
  error = "an error in the user's function bars the way"
)

judge_ends <- function(facts, sets) {
  both <- function(suffix) c(rbind(sets[[paste0("low", suffix)]], sets[[paste0("high", suffix)]]))
  row <- rep(match(paste(sets$fit, sets$term), paste(facts$fit, facts$term)), each = 2L)
  has <- function(chosen) tabulate(row[chosen], nrow(facts)) > 0L
  basis <- both(".basis")
  sentences <- paste0(
    c("Lower", "Upper"), " end ", signif(both(".reached"), 4L), ": ", end_bases[basis],
    " (deviance ", round(both(".deviance"), 4L), " at ", signif(both(".last"), 4L), ")."
  )
  unbegun <- is.na(both(".reached"))
  sentences[unbegun] <- paste0(c("Lower", "Upper"), " end: ", end_bases[basis], ".")[unbegun]
  sentences[both(".nan")] <- paste(
    sentences[both(".nan")], "The log-likelihood is NA just past that fit. If that is a failure",
    "and no limit of the model, this end may be wrong."
  )
  detail <- vapply(split(sentences, row), paste, "", collapse = " ", USE.NAMES = FALSE)
  ok <- !has(both(".nan") | both(".status") == "unresolved")
  ok[ok & has(basis %in% c("unverified", NA))] <- NA
  list(ok = ok, detail = replace(detail, has(is.na(basis)), "This result holds no evidence."))
}
