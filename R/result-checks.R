#' Checks of a profile
#'
#' What a careful user would check by hand. [print()] shows the checks that fail.
#'
#' * `constraint`: the quantity has the stated value at each point of the curve and at each end.
#' * `converged`: the fit and each constrained fit converged, and each end was established.
#' * `ends`: the evidence for each end's status. It fails for an end that is unresolved, or at which
#'   the log-likelihood turned `NA` or `NaN`, since that may be a failure and no limit of the model.
#'   It is `NA` if an end was not verified, as with more than 40 parameters and no gradient.
#' * `maximum`: the top of the profile equals the unconstrained maximum.
#' * `path`: the other parameters do not jump along the path. A jump means that the profile switches
#'   between two explanations of the data. The set is still right; look at `autoplot(x, "paths")`.
#' * `curve`: the deviance has no break. One points to a likelihood that is not continuous.
#' * `starts`: other starting values give the same profile. When they do not, what they found is
#'   already in the set, but more may exist: raise `starts` in [profile_control()].
#' * `cutoff`: the cutoff suits the case. A maximum on a bound, a small sample, a weakly determined
#'   or non-smooth quantity and a set in pieces call for [profile_calibrate()].
#' * `approximation`, for [binary, ordinal and count traits][latent-traits] and
#'   [population-models]: what the likelihood leaves out would hardly move the ends.
#' * `probes`, for the iterative back end: their error at each end is below a tenth of the standard
#'   error.
#'
#' A model may add its own, such as `spike` for the unbounded ML likelihood of a singular matrix,
#' or `height` where a population's log-likelihood is not known to 0.05.
#'
#' @param x A [lik_profile].
#' @return A data frame of `term`, `check`, `ok` and `detail`. `ok` is `NA` for a check that the
#'   settings left out.
#' @references Self, S. G. and Liang, K.-Y. (1987). Asymptotic properties of maximum likelihood
#'   estimators and likelihood ratio tests under nonstandard conditions. *Journal of the American
#'   Statistical Association* 82, 605-610.
#' @examples
#' no_events <- function(p) dbinom(0, 20, p[["risk"]], log = TRUE)
#' profile_checks(profile_lik(no_events, start = c(risk = 0.1), lower = 0, upper = 1))
#' @export
profile_checks <- function(x) {
  x <- upgrade(x)
  judge_terms(x, term_facts(x))
}

judge_terms <- function(x, facts) {
  checks <- list(
    constraint = judge_constraint(facts), converged = judge_converged(facts),
    ends = judge_ends(facts, x$sets), maximum = judge_maximum(facts),
    path = judge_jump(facts, facts$jump_at, "The other parameters", "jump"),
    curve = judge_jump(facts, facts$break_at, "The deviance", "jumps"),
    starts = judge_starts(facts), cutoff = judge_cutoff(facts, x)
  )
  checks$approximation <- judge_approximation(facts, x)
  checks$probes <- judge_probes(x)
  caveats <- merge(data.frame(row = seq_along(facts$fit), fit = facts$fit), x$caveats)
  row <- c(rep(seq_along(facts$fit), length(checks)), caveats$row)
  gather <- function(column) unlist(lapply(checks, `[[`, column), use.names = FALSE)
  table <- list(
    fit = facts$fit[row], term = facts$term[row],
    check = c(rep(names(checks), each = nrow(facts)), caveats$check),
    ok = c(gather("ok"), logical(nrow(caveats))), detail = c(gather("detail"), caveats$detail)
  )
  name_traits(lapply(table, `[`, order(row)), x)
}

# The rows of `x$terms`, with what the checks need from the other tables.
term_facts <- function(x) {
  facts <- x$terms
  key <- function(table) paste(table$fit, table$term)
  count <- function(table, chosen = TRUE) {
    tabulate(match(key(table), key(facts))[chosen], nrow(facts))
  }
  has_status <- function(status) {
    count(x$sets, x$sets$low.status == status | x$sets$high.status == status) > 0L
  }
  fits <- x$fits[match(facts$fit, x$fits$fit), ]
  gap <- 2 * (x$fits$loglik[match(x$optima$fit, x$fits$fit)] - x$optima$loglik)
  others <- x$optima$fit[gap < max(x$reference$cutoff, stats::qchisq(x$reference$level, 1))]
  cbind(
    facts, pieces = count(x$sets), points = count(x$curve), unresolved = has_status("unresolved"),
    endless = has_status("infinite"), fitted = fits$converged, active = fits$active,
    starts = fits$starts,
    others = tabulate(match(others, x$fits$fit), nrow(x$fits))[match(facts$fit, x$fits$fit)]
  )
}

verdict <- function(ok, passed, failed, skipped = "") {
  list(ok = ok, detail = ifelse(is.na(ok), skipped, ifelse(ok, passed, failed)))
}

judge_constraint <- function(facts) {
  miss <- paste0(
    "The quantity is within ", signif(facts$constraint, 2L),
    " of its stated values, relative to its scale."
  )
  verdict(
    facts$constraint <= 1e-6, miss, sub("within", "only within", miss, fixed = TRUE),
    "The work was stopped before this check."
  )
}

judge_converged <- function(facts) {
  cause <- ifelse(
    facts$unresolved, "An end could not be established.",
    paste(facts$unconverged, "constrained fits did not converge.")
  )
  ok <- facts$fitted & facts$unconverged == 0L & !facts$unresolved
  verdict(
    ok, "Every fit converged.",
    ifelse(facts$fitted, cause, "The fit of the maximum did not converge.")
  )
}

judge_maximum <- function(facts) {
  verdict(
    facts$top_gap <= 1e-4, "The top of the profile is the maximum.",
    paste0("The top of the profile differs from the maximum by ", signif(facts$top_gap, 2L), "."),
    "No curve leads back to the estimate."
  )
}

judge_jump <- function(facts, where, subject, verb) {
  ok <- ifelse(is.na(where) & (facts$points < 3L | !facts$finished), NA, is.na(where))
  verdict(
    ok, "No jump was found.", paste0(subject, " ", verb, " near ", signif(where, 4L), "."),
    "No curve was traced."
  )
}

judge_starts <- function(facts) {
  tried <- facts$starts - 1L + facts$restarts
  # On a plateau every start ends somewhere else, yet all agree.
  differ <- facts$improved > 0L | (facts$others > 0L & facts$branches > 1L)
  verdict(
    ifelse(tried == 0L | !facts$finished, NA, !differ),
    paste("Fits from", tried, "other starting values agree."),
    "Other starting values lead to another branch of the profile, which is included.",
    ifelse(facts$finished, "No other starting values were tried.", "The work was stopped.")
  )
}

judge_cutoff <- function(facts, x) {
  doubts <- cutoff_doubts(facts, x)
  simulated <- is_calibrated(x$reference)
  ok <- rowSums(doubts) == 0 | simulated
  reasons <- character(length(ok))
  reasons[!ok] <- vapply(which(!ok), function(row) toString(colnames(doubts)[doubts[row, ]]), "")
  verdict(
    ok, if (simulated) "The cutoffs were simulated." else "Nothing speaks against the cutoff.",
    paste0("The cutoff is approximate: ", reasons, ".")
  )
}

# A row for each term, and a column for each reason to doubt a cutoff that was not simulated.
cutoff_doubts <- function(facts, x) {
  count <- function(values) rep_len(values, max(facts$fit))[facts$fit]
  small <- x$reference$kind == "chisq" & (count(x$model$nobs) - count(x$model$df) < 30) %in% TRUE
  cbind(
    "the maximum is on a bound" = nzchar(facts$active), "the sample is small" = small,
    "the quantity is weakly determined" = nzchar(facts$flat) | facts$endless,
    "the profile is not smooth" = facts$cornered, "the set is in pieces" = facts$pieces > 1L
  )
}
