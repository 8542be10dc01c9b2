# From the user's arguments to the model that the back ends open.

# What all mixed models share: the `records`, the `rows` of them that can be used, what
# link_effects() gives, and the `residual` as a term. `asked` has the user's other arguments.
mixed_input <- function(object, data, asked, method = "REML", control = profile_control()) {
  if (missing(object)) abort("argument", "`object` is needed: a formula, or the response.")
  asked <- with_defaults(asked, list(unmatched = "error", missing_codes = "error"))
  unmatched <- check_choice(asked$unmatched, "unmatched", c("error", "founder", "drop"))
  asked$missing_codes <- check_choice(
    asked$missing_codes, "missing_codes", c("error", "missing", "real")
  )
  asked <- with_tree_apart(asked)
  pedigree <- asked$pedigree
  check_sources(pedigree, asked$maternal, asked$groups)
  given <- Filter(is_matrix_list, asked[c("K", "Kinv")])
  asked$kernels <- c("genetic", "dominance", "K", "Kinv", unlist(lapply(given, names)))
  records <- as_records(object, data, asked)
  if (!is.null(asked$families)) records <- as_outcomes(records, data, asked)
  if (!is.null(pedigree)) pedigree <- as_pedigree(pedigree, asked$groups)
  matrices <- all_matrices(asked, method, control)
  check_component_names(c(if (!is.null(pedigree)) "genetic", names(matrices)))
  input <- link_effects(records, pedigree, matrices, asked$maternal, unmatched)
  input$residual <- residual_term(records, input$rows)
  if (length(input$effects) == 0L && is.null(records$strata) && is.null(records$field)) {
    abort(
      "argument", "Give a `pedigree`, a relationship matrix as `K` or `Kinv`, or a random term ",
      "such as `(1 | g)`."
    )
  }
  input$components <- c(vapply(input$effects, `[[`, "", "name"), "residual")
  check_component_names(c(input$components, "h2"))
  input$unknowns <- length(setdiff(input$components, names(asked$known)))
  input$genetic <- !is.null(pedigree) || length(matrices) > 0L
  centred <- unlist(lapply(matrices, `[[`, "note"), use.names = FALSE)
  input$notes <- c(records$notes, input$notes, pedigree$notes, centred)
  input$genotype_remarks <- c(pedigree$remarks, source_remarks(matrices))
  if (!is.null(pedigree)) input$pedigree <- named_in_text(input$pedigree)
  input$effects <- lapply(input$effects, with_dominance, input$pedigree, control)
  if (!is.null(pedigree$groups)) {
    if (!is.null(input$effects[[1L]]$within)) {
      abort("formula", "Genetic groups need a term `genetic()` that is not within groups.")
    }
    input$fractions <- fractions_at(input$pedigree, first_levels(input$effects[[1L]]))
  }
  c(input, list(records = records, control = control))
}

# The genetic groups' fractions for rows of the pedigree, which are 0 for an unknown individual.
fractions_at <- function(pedigree, rows) {
  group_fractions(pedigree)[pmax(rows, 1L), , drop = FALSE] * (rows > 0L)
}

check_sources <- function(pedigree, maternal, groups) {
  is_name <- is.character(maternal) && length(maternal) == 1L
  if (!is.null(maternal) && (is.null(pedigree) || !is_name)) {
    abort("argument", "`maternal` must name the column of mothers, and needs a `pedigree`.")
  }
  if (is.null(pedigree) && !is.null(groups) && !isFALSE(groups)) {
    abort("argument", "`groups` lists codes of parents, and needs a `pedigree`.")
  }
}

named_in_text <- function(pedigree) {
  pedigree$id <- as.character(pedigree$id)
  pedigree$members$id <- as.character(pedigree$members$id)
  Filter(Negate(is.null), pedigree[c("id", "sire", "dam", "members", "groups", "inverse")])
}

check_component_names <- function(names) {
  if (anyDuplicated(names) > 0L) {
    abort(
      "argument", "Two terms would be called ", listing(unique(names[duplicated(names)])),
      ". Rename the grouping, trait or matrix."
    )
  }
}

# A mixed model has, besides what every model has:
#
# y           records by traits, less any `offset`; `joint` tells whether they are one analysis
# families    for each trait that is analysed with the others, or else one for all: its `name` and
#             `link`, and what R/mixed-latent-model.R and R/mixed-case-control.R add
# X           the fixed effects, or with `joint` a list of each trait's, over its own records
# fixed       for each of those designs, its columns' `term` and its `recipe`
# effects, residual, pedigree  the terms; see new_effect()
# blocks      the blocks of their covariances; see covariance_blocks()
# coefficients  the `trait` and `column` of each fixed effect that is a parameter
# shares, weights  what the covariances count for in h2; see variance_shares()
# was_exact   TRUE once a model with genotypes has been fitted without probes
# sets        with several sets of markers; see marker_sets()
# records     the records' row names
# probes      for each trait, how many the iterative back end took; absent with any other
# centres     traits by parameters: where its reduced model had its centre, if it had one
mixed_model <- function(input, method, joint = FALSE, known = NULL) {
  y <- input$records$y
  if (length(input$rows) < nrow(y)) y <- y[input$rows, , drop = FALSE]
  layout <- if (joint) traits_together(input, y) else traits_apart(input, y)
  fixed <- layout$fixed
  terms <- c(input$effects, list(input$residual))
  if (joint) refuse_structures(terms, "one trait at a time")
  shares <- variance_shares(input, layout$seen, joint)
  offset <- offsets(fixed, layout$seen)
  effects <- lapply(input$effects, with_product_kernel, input$pedigree, input$control)
  sets <- marker_sets(effects, shares$entries)
  blocks <- covariance_blocks(terms, if (joint) layout$seen, input$genetic && !sets_lead(sets))
  definition <- if (!is.null(shares$entries) && input$genetic) {
    h2_definition(input, shares$weights, heritable_rows(sets))
  }
  kinds <- if (!is.null(definition)) unlist(lapply(unname(input$matrices), `[[`, "kind"))
  each <- function(field) unlist(lapply(blocks, `[[`, field))
  model <- new_model(
    "mixed_model", each("parameters"), each("lower"), each("upper"),
    method = method, nobs = layout$nobs, traits = layout$traits,
    notes = c(layout$coverage, definition, input$notes, layout$notes),
    cautions = c(kinds, model_cautions(input, y, fixed, shares)),
    search = mixed_search(input$effects, nrow(y), blocks),
    y = if (is.null(offset)) y else y - offset, offset = offset, joint = joint, X = layout$X,
    families = rep(list(gaussian_family), if (joint) ncol(y) else 1L),
    fixed = lapply(fixed, `[`, c("term", "recipe")),
    effects = effects, residual = input$residual, pedigree = input$pedigree,
    blocks = lapply(blocks, stored_block), coefficients = no_coefficients,
    shares = shares$entries, weights = shares$weights,
    records = if (is.null(input$records$names)) input$rows else input$records$names[input$rows],
    residual_covariance = if (joint) any(rowSums(layout$seen) > 1L)
  )
  model$sets <- sets
  model$omitted <- omitted_records(input$records, input$rows)
  model$frame <- frame_of_records(input$records, input$rows)
  model$inputs <- input$records[["inputs"]]
  check_component_names(c(
    extended_names(model), each("correlations"), heritability_names(model),
    set_terms(model, "enrichment")
  ))
  model <- with_known(model, known)
  check_random_columns(model)
  model <- with_best_anchors(model, known, input$control)
  model$notes <- c(model$notes, anchor_notes(model))
  model$df <- sum(model$lower < model$upper) + sum(vapply(mixed_designs(model), ncol, 0L))
  model
}

# This and the next give which values are `seen`, the `fixed` effects, and what the model says of
# them.
traits_apart <- function(input, y) {
  fixed <- full_rank_design(input, TRUE)
  if (ncol(y) == 1L) check_varies(y, colnames(y))
  seen <- if (anyNA(y)) !is.na(y)
  gaps <- if (!is.null(seen)) {
    paste("Each trait uses its own records;", counted(sum(!seen), "value"), "missing in all.")
  }
  list(
    seen = seen, fixed = list(fixed), X = fixed$X, notes = c(fixed$notes, gaps),
    nobs = if (is.null(seen)) nrow(y) else as.integer(colSums(seen)),
    traits = if (ncol(y) > 1L) make.unique(colnames(y))
  )
}

traits_together <- function(input, y) {
  check_joint_traits(y)
  seen <- !is.na(y)
  fixed <- lapply(seq_len(ncol(y)), function(trait) full_rank_design(input, seen[, trait], trait))
  for (trait in seq_len(ncol(y))) check_varies(y[seen[, trait], trait], colnames(y)[[trait]])
  notes <- Map(sprintf, "%s: %s", colnames(y), lapply(fixed, `[[`, "notes"))
  list(
    seen = seen, fixed = fixed, X = lapply(fixed, `[[`, "X"), nobs = sum(seen),
    coverage = coverage_note(seen), notes = unlist(notes, use.names = FALSE)
  )
}

# A vector, or for traits analysed together a matrix. NULL if there is none.
offsets <- function(fixed, seen) {
  given <- lapply(fixed, `[[`, "offset")
  if (length(fixed) == 1L || all(lengths(given) == 0L)) {
    return(given[[1L]])
  }
  vapply(seq_along(fixed), function(trait) {
    replace(numeric(nrow(seen)), seen[, trait], if (is.null(given[[trait]])) 0 else given[[trait]])
  }, numeric(nrow(seen)))
}

coverage_note <- function(seen) {
  each <- sprintf("%.0f of %s", colSums(seen), colnames(seen))
  paste0(
    "Records: ", toString(utils::head(each, -1L)), " and ", each[[ncol(seen)]], ". ",
    sum(rowSums(seen) == ncol(seen)), " have ", if (ncol(seen) == 2L) "both" else "all", " traits."
  )
}

check_joint_traits <- function(y) {
  if (ncol(y) < 2L || anyDuplicated(colnames(y)) > 0L) {
    abort(
      "response",
      "A correlation needs at least two different traits, as in `cbind(a, b) ~ 1`, not ",
      listing(colnames(y)), "."
    )
  }
  check_block_size(ncol(y), "residual")
  empty <- colnames(y)[colSums(!is.na(y)) == 0L]
  if (length(empty) > 0L) abort("records", "Too few records: ", listing(empty), " has no values.")
  for (traits in c(utils::combn(ncol(y), 2L, simplify = FALSE), list(seq_len(ncol(y))))) {
    complete <- y[stats::complete.cases(y[, traits]), traits, drop = FALSE]
    if (nrow(complete) > length(traits) && are_dependent(complete)) {
      problem <- if (length(traits) == 2L) {
        "are one trait on two scales"
      } else {
        "include a sum of others"
      }
      abort("response", "The traits ", listing(colnames(complete)), " ", problem, ".")
    }
  }
}

# A trait with less than this share of its variance outside the others is a function of them.
least_trait_share <- 2e-12

are_dependent <- function(complete) {
  correlations <- suppressWarnings(stats::cor(complete))
  !anyNA(correlations) &&
    attr(suppressWarnings(chol(correlations, pivot = TRUE, tol = least_trait_share)), "rank") <
      ncol(complete)
}
