# The responses of binary, ordinal and count traits.

# Each category adds a threshold, and a parameter to `h2_observed`.
most_categories <- 30L

# The records with each trait that is not Gaussian as counts, successes or categories from 0. They
# gain `cautions`, and the traits' `families` as R/mixed-latent-model.R describes them.
as_outcomes <- function(records, data, asked) {
  if (!is.null(records$strata)) {
    abort("argument", "`residual` needs traits that are all Gaussian.")
  }
  families <- families_for(asked$families, colnames(records$y), asked$joint)
  if (!asked$joint) {
    records$levels <- records$levels[[1L]]
    records <- one_trait_outcomes(records, families[[1L]], data, asked$proband)
    return(replace(records, "families", list(list(records$outcome_family))))
  }
  if (!is.null(records$weights)) {
    abort("argument", "With several traits, `weights` needs them all to be Gaussian.")
  }
  for (trait in which(are_latent(families))) {
    check_joint_family(families[[trait]])
    alone <- replace(records, c("y", "levels", "design"), list(
      records$y[, trait, drop = FALSE], records$levels[trait][[1L]],
      function(rows, ...) records$design(rows, trait)
    ))
    alone <- one_trait_outcomes(alone, families[[trait]], data, NULL)
    records$y[, trait] <- replace(alone$y, alone$gaps[[separated_gap]], NA)
    records$cautions <- alone$cautions
    families[[trait]] <- alone$outcome_family
  }
  replace(records, "families", list(families))
}

check_joint_family <- function(family) {
  if (family$name == "binomial" && family$link != "probit") {
    abort(
      "argument", "A binary trait is analysed with others through a normal liability. Use ",
      "`binomial(\"probit\")`, not the ", family$link, " link."
    )
  }
}

# The same for records with one trait, whose family becomes `outcome_family`.
one_trait_outcomes <- function(records, family, data, proband) {
  is_binomial <- family$name == "binomial"
  if (ncol(records$y) > 1L + is_binomial) {
    abort(
      "response", "This family takes one trait at a time",
      if (is_binomial) ", or `cbind(successes, failures)`",
      ", not ", listing(colnames(records$y)), "."
    )
  }
  if (!is.null(records$weights) && (!is_binomial || ncol(records$y) > 1L)) {
    abort(
      "argument", "`weights` are the numbers of trials of a binomial proportion. For a count's ",
      "exposure, put `offset(log(exposure))` in the formula."
    )
  }
  records$trials <- rep(1, nrow(records$y))
  if (is_binomial) records <- as_successes(records)
  if (family$name == "poisson") check_counts(records$y)
  records$probands <- probands_in(proband, records_table(data), nrow(records$y))
  records <- without_separated(records, family)
  records$scores <- 0:1
  if (family$name == "ordinal") records <- as_categories(records)
  records$outcome_family <- c(family, records[c("trials", "probands", "scores")], margins = 0L)
  records$outcome_family$levels <- records[["levels"]]
  records
}

check_counts <- function(y, hint = NULL) {
  wrong <- which(y < 0 | abs(y - round(y)) > whole_rounding * pmax(abs(y), 1))
  if (length(wrong) > 0L) {
    at <- arrayInd(wrong[[1L]], dim(y))
    abort(
      "response", "The response `", colnames(y)[[at[[2L]]]], "` must be whole numbers from 0, but ",
      "record ", at[[1L]], " is ", y[at], ".", hint
    )
  }
}

# A proportion times its trials is this near a whole number.
whole_rounding <- 1e-7

as_successes <- function(records) {
  records <- if (ncol(records$y) == 1L) with_event(records) else with_successes_named(records)
  y <- records$y
  name <- colnames(y)[[1L]]
  if (ncol(y) == 1L) {
    wrong <- which(if (is.null(records$weights)) y != 0 & y != 1 else y < 0 | y > 1)
    if (length(wrong) > 0L) {
      abort(
        "response", "The binary response `", name, "` must be 0 or 1, but record ", wrong[[1L]],
        " is ", y[[wrong[[1L]]]], ". Write a condition such as `", name, " == 2`, or ",
        "`cbind(successes, failures)`."
      )
    }
    y <- cbind(y, 1 - y) * if (is.null(records$weights)) 1 else records$weights
  }
  check_counts(y, if (!is.null(records$weights)) " That is its proportion times its `weights`.")
  records$trials <- unname(rowSums(round(y)))
  records$y <- round(y[, 1L, drop = FALSE])
  records$y[is.na(records$trials), ] <- NA
  if (is.null(records$weights)) records$gaps[["no trials"]] <- records$trials %in% 0
  records$weights <- NULL
  records
}

is_complete <- function(records) !Reduce(`|`, records$gaps, is.na(records$y[, 1L]))

# An empty category has equal thresholds at the maximum, which is the model without it.
as_categories <- function(records) {
  y <- records$y
  scores <- sort(unique(y[is_complete(records), 1L]))
  if (length(scores) > most_categories) {
    abort(
      "response", "The ordinal response `", colnames(y), "` has ", length(scores), " values, and ",
      "the limit is ", most_categories, ". Merge some, or treat it as Gaussian."
    )
  }
  labels <- records$levels$labels[scores]
  records$y[] <- match(y, scores) - 1
  records$y[is.na(records$y) & !is.na(y)] <- 0
  records$scores <- if (is.null(labels)) scores else seq_along(scores)
  records$levels$labels <- if (is.null(labels)) as.character(scores) else labels
  order <- paste(records$levels$labels, collapse = " < ")
  records$cautions <- c(
    records$cautions, paste0("The categories of `", colnames(y), "` are ", order, ".")
  )
  records
}

probands_in <- function(proband, data, size) {
  if (is.null(proband)) {
    return(integer(size))
  }
  if (!is.character(proband) || length(proband) != 1L || !proband %in% names(data)) {
    abort("argument", "`proband` must name a column of `data`, not ", describe_value(proband), ".")
  }
  marks <- data[[proband]]
  if (!is.logical(marks) && !is.numeric(marks) || !all(marks %in% c(0, 1, NA))) {
    abort(
      "proband", "The column `", proband, "` must be TRUE or 1 for a proband, and otherwise FALSE ",
      "or 0. It holds ", listing(unique(marks)), "."
    )
  }
  as.integer(marks %in% 1)
}
