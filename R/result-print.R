#' Print and summarise a profile
#'
#' `print()` gives each estimate with its confidence set and units, the method and the cutoff,
#' followed by whatever a reader must know to report them. `summary()` adds the maximum, the fixed
#' effects of a pedigree model, what was searched and checked, and what was dropped, repaired or
#' assumed.
#'
#' A random term's name stands for its variance, not its standard deviation, and a line under the
#' table says which terms those are. The size of a Cox model is its number of events.
#'
#' An end marked `(bound)` is as far as the quantity can go within the bounds: the data give no
#' limit on that side. An estimate marked `(flat)` is one of many that fit equally well.
#' [profile_checks()] explains the checks.
#'
#' @param x,object A `lik_profile`, or for the last method its summary.
#' @param digits The least number of significant digits. A narrow set gets more.
#' @param rows The most rows that a table shows; a last line counts the rest. By default up to 50
#'   are all shown, and of more than that the first 10. [tidy()] has them all.
#' @param trait With several traits, the one whose parameters and fixed effects are wanted.
#' @param ... The arguments of [print.default()], which are ignored. Any other is an error.
#' @return `print()` returns `x` invisibly. `summary()` returns a list with the `profile`, its
#'   `sets` and `checks`, the `fit`, `parameters` and `fixed_effects` at the maximum, and the
#'   model's `notes`.
#' @examples
#' x <- pedigree_profile(c(0, 1, 0, 1), K = (diag(4) + 1) / 2, method = "ML", units = "u")
#' x
#' summary(x)
#' @method print lik_profile
#' @export
print.lik_profile <- function(x, digits = 4L, rows = NULL, ...) {
  check_dots_among(names(formals(print.default)), ...)
  x <- upgrade(x)
  check_number(digits, "digits", 1, 15, whole = TRUE)
  if (!is.null(rows)) check_number(rows, "rows", 1, Inf, whole = TRUE)
  sets <- described_sets(x)
  kinds <- x$reference[["kinds"]]
  if (length(unique(kinds)) > 1L) sets$kind <- kinds[sets$term]
  remarks <- remarks_on(x, sets, digits)
  writeLines(c(
    heading_lines(x), "",
    table_lines(
      sets_table(sets, digits, rows_shown(rows, nrow(x$terms))), nrow(x$terms),
      ": see tidy(), or print with rows = Inf"
    ),
    if (length(remarks) > 0L) c("", bullet_lines(remarks))
  ))
  invisible(x)
}

# A table that fits on a screen is shown whole. Of a longer one, a few rows show what it holds.
rows_shown <- function(rows, total) if (!is.null(rows)) rows else if (total <= 50L) total else 10L

heading_lines <- function(x) {
  reference <- x$reference
  observations <- unique(range(rep_len(x$model$nobs, max(x$fits$fit))[x$fits$fit]))
  counts <- paste(format_count(observations), collapse = " to ")
  facts <- c(
    x$model$method,
    if (!is.null(x$model$traits)) paste(format_count(length(x$model$traits)), "traits"),
    if (!anyNA(observations)) paste(counts, counted_units(x$model)),
    if (has_probes(x$model)) paste(max(x$model$probes), "random probes")
  )
  c(
    paste0(
      format_level(reference), " profile-likelihood confidence set", if (nrow(x$terms) > 1L) "s",
      " (", toString(facts), ")"
    ),
    paste("Deviance cutoff:", describe_cutoff(reference))
  )
}

# A partial likelihood has a term for each event, and none for a censored row.
counted_units <- function(model) if (inherits(model, "cox_model")) "events" else "observations"

# One row of text for each of the first `rows` sets, without the columns that say nothing.
sets_table <- function(sets, digits, rows) {
  shown <- split_sets(sets, rows)
  column <- function(describe, ...) vapply(shown, describe, "", ...)
  first <- function(pieces, name) c(stats::na.omit(pieces[[name]]), "")[[1L]]
  table <- list(
    trait = column(first, "trait"), term = column(first, "term"),
    estimate = column(format_estimate, digits), set = column(format_set, digits),
    units = column(first, "units"), cutoff = column(first, "kind"),
    "Monte Carlo errors" = column(format_errors),
    mc.error = column(function(pieces) toString(signif(as.double(pieces[["mc.error"]]), 2L)))
  )
  list2DF(Filter(function(text) any(nzchar(text)), table))
}

format_errors <- function(pieces) {
  errors <- c(rbind(pieces[["low.mcse"]], pieces[["high.mcse"]]))
  toString(ifelse(is.na(errors), "-", vapply(errors, format, "", digits = 2L)))
}
