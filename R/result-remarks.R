# The sentences under the printed table: what a reader must know before reporting the sets. Each
# kind takes a few lines at most, however many traits and terms there are.

remarks_on <- function(x, sets, digits) {
  facts <- term_facts(x)
  checks <- judge_terms(x, facts)
  failed <- checks[checks$ok %in% FALSE, ]
  c(
    stopped_remark(x), variances_remark(x), scale_remark(x), x$model[["cautions"]],
    other_maximum_remark(x, digits), boundary_remark(x, digits),
    flat_remark(x, sets), supremum_remark(x, sets),
    limit_remarks(x, sets, "low"), limit_remarks(x, sets, "high"),
    unresolved_remark(sets, "low", digits), unresolved_remark(sets, "high", digits),
    cutoff_remark(x, facts, failed[failed$check == "cutoff", ]), x$reference[["notes"]],
    check_remarks(failed[failed$check != "cutoff", ]), failure_remark(x),
    if (isFALSE(x$model[["residual_covariance"]])) {
      "No record has both traits, so the residual covariance is left out."
    }
  )
}

stopped_remark <- function(x) {
  if (!all(x$fits$finished)) {
    "The work was stopped, so even the estimates may change. update() finishes it."
  }
}

# What h2 is, unless it is the genetic share of two plain variances.
scale_remark <- function(x) {
  if (!inherits(x$model, "mixed_model") || !any(grepl("^h2(_|$)", x$terms$term))) {
    return(NULL)
  }
  if (is_latent(x$model)) {
    return(unlist(lapply(which(are_latent(x$model$families)), latent_scale_remark, x$model)))
  }
  if (is_case_control(x$model)) {
    return(NULL)
  }
  weights <- x$model$weights
  scaled <- any(signif(weights, 4L) != 1)
  if (scaled || nrow(weights) > 2L) {
    why <- if (scaled) ": a matrix counts by its variance over the records"
    paste0(h2_formula(weights, heritable_rows(x$model[["sets"]])), why, ".")
  }
}

# Names the terms of a table's rows, or counts its traits.
whose <- function(table) {
  terms <- plain_listing(table$term)
  traits <- unique(table[["trait"]])
  if (length(traits) == 0L) {
    return(terms)
  }
  if (length(traits) > 3L) traits <- paste(format_count(length(traits)), "traits")
  paste(terms, "of", plain_listing(traits))
}

boundary_remark <- function(x, digits) {
  bounded <- x$fits[nzchar(x$fits$active), ]
  if (nrow(bounded) == 0L) {
    return("The maximum is not on a boundary."[any(is.finite(c(x$model$lower, x$model$upper)))])
  }
  active <- named_in(bounded$active, x$model$parameters)
  if (!is.null(x$model$traits)) {
    return(paste0(
      "For ", format_count(nrow(bounded)), " of ", format_count(nrow(x$fits)),
      " traits the maximum is on a boundary (", plain_listing(active), ")."
    ))
  }
  values <- vapply(maximum_of(x)[active], format, "", digits = digits)
  limits <- c(
    paste(active, "=", values, recycle0 = TRUE),
    if (endsWith(bounded$active, "(constraint)")) {
      is_link <- is.null(x$model[["sides"]])
      if (is_link) "a fitted mean is at a limit of its link" else "the curve meets its mirror image"
    }
  )
  paste0("The maximum is on a boundary: ", plain_listing(limits), ".")
}

flat_remark <- function(x, sets) {
  sets <- sets[sets$flat & !is.infinite(sets$estimate), ]
  if (nrow(sets) == 0L) {
    return(NULL)
  }
  moving <- named_in(x$terms$flat[!is.infinite(x$terms$estimate)], x$model$parameters)
  paste0(
    "The profile of ", whose(sets), " is flat at the top, so the estimate is ",
    "one of many. ", if (length(moving) > 1L) "Confounded: " else "Not determined: ",
    plain_listing(moving, 8L), ".", identifiable_hint(x, moving)
  )
}

identifiable_hint <- function(x, moving) {
  if (length(moving) > 1L && inherits(x$model, "function_model")) {
    " profile_identifiable() looks for combinations of them that are determined."
  }
}

supremum_remark <- function(x, sets) {
  sets <- sets[sets$flat & is.infinite(sets$estimate), ]
  if (nrow(sets) > 0L) {
    moving <- named_in(x$terms$flat[is.infinite(x$terms$estimate)], x$model$parameters)
    paste0(
      "The likelihood rises all the way to an infinite ", whose(sets), ". Deviances are measured ",
      "from its supremum.", identifiable_hint(x, moving)
    )
  }
}

end_of <- function(rows, side) {
  paste("The", c(low = "lower", high = "upper")[[side]], "end of", whose(rows))
}

# The ends whose fits lie on another parameter's bound. Without it they may or may not move.
limit_remarks <- function(x, sets, side, most = 3L) {
  limiting <- sets[[paste0(side, ".limiting")]]
  limiting[limiting == sets$term] <- ""
  # A pedigree model's bounds are not the user's choice, and that a share ends at 1 is no news.
  if (inherits(x$model, "mixed_model")) {
    limiting[sets[[paste0(side, ".status")]] == "bound"] <- ""
  }
  kinds <- setdiff(limiting, "")
  # The last sentence takes in all the rest.
  rest <- limiting %in% kinds[-seq_len(most - 1L)]
  limiting[rest] <- paste(unique(limiting[rest]), collapse = ",")
  vapply(setdiff(limiting, ""), function(joined) {
    rows <- sets[limiting == joined, ]
    names <- named_in(joined, x$model$parameters)
    others <- if (length(unique(rows$term)) == 1L) setdiff(names, rows$term) else names
    paste0(
      end_of(rows, side), " is reached at the bound on ", plain_listing(others),
      if (!inherits(x$model, "mixed_model")) ", and may depend on it", "."
    )
  }, "", USE.NAMES = FALSE)
}

unresolved_remark <- function(sets, side, digits) {
  rows <- sets[sets[[paste0(side, ".status")]] == "unresolved", ]
  if (nrow(rows) > 0L) {
    reached <- rows[[paste0(side, ".reached")]]
    is_known <- nrow(rows) == 1L && !is.na(reached)
    paste0(
      end_of(rows, side), " could not be found",
      if (is_known) paste("; the set reaches at least", format(reached, digits = digits)), "."
    )
  }
}

cutoff_remark <- function(x, facts, failed) {
  if (nrow(failed) == 0L) {
    return(NULL)
  }
  reasons <- names(which(colSums(cutoff_doubts(facts, x)) > 0))
  paste0(
    "The ", switch(x$reference$kind, chisq = "chi-square ", F = "F-based "), "set is approximate",
    if (nrow(failed) < nrow(x$terms)) paste(" for", whose(failed)), ": ",
    paste(reasons, collapse = "; "), ". profile_calibrate() simulates the cutoff."
  )
}

check_remarks <- function(failed) {
  if (nrow(failed) == 0L) {
    return(NULL)
  }
  sentences <- vapply(split(failed, factor(failed$check, unique(failed$check))), function(rows) {
    paste0(
      "Check \"", rows$check[[1L]], "\" failed for ", whose(rows), ". ",
      if (length(unique(rows$detail)) > 1L) "For the first: ", rows$detail[[1L]]
    )
  }, "")
  sentences[[length(sentences)]] <- paste(sentences[[length(sentences)]], "See ?profile_checks.")
  unname(sentences)
}

failure_remark <- function(x) {
  if (nrow(x$failures) > 0L) {
    paste0(
      "Not analysed: ", plain_listing(x$model$traits[x$failures$fit]), ". ",
      if (nrow(x$failures) > 1L) "For the first: ",
      explain_error(x$failures$error[[1L]], x$model)$message
    )
  }
}

latent_scale_remark <- function(trait, model) {
  family <- family_of(model, trait)
  is_count <- family$name == "poisson"
  noise <- if (is_count) "log(1 + 1 / mean)" else link_variance_text[[family$link]]
  has_residual <- family$overdispersed && model$upper[[residual_position(model, trait)]] > 0
  formula <- h2_formula(model$weights[, trait, drop = FALSE], heritable_rows(model[["sets"]]))
  formula <- sub("residual)$", paste0(if (has_residual) "residual + ", noise, ")"), formula)
  paste0(
    if (model$joint) paste0("For `", colnames(model$y)[[trait]], "`, "), formula, ", on the ",
    family$link, " scale", if (!is_count) " of liability", "."
  )
}
