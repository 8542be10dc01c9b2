# The terms of mixed models that are shares of a record's variance.

# The name of a term of each trait that is analysed with the others.
trait_terms <- function(model, name) paste0(name, if (model$joint) paste0("_", colnames(model$y)))

has_heritability <- function(model) {
  !is.null(model$shares) && (model$blocks[[1L]]$prefix == "rg" || sets_lead(model[["sets"]]))
}

heritability_names <- function(model) {
  if (has_heritability(model)) c(trait_terms(model, "h2"), set_terms(model))
}

# The rows of the model's shares that each named share has on top.
share_rows <- function(model) {
  if (!has_heritability(model)) {
    return(NULL)
  }
  is_taken <- any(trait_terms(model, "c2") %in% c(entry_names(model), coefficient_names(model)))
  family <- c(c2 = if (!is_taken) match(family_term(model), model$shares$term))
  c(list(h2 = heritable_rows(model[["sets"]])), set_rows(model), as.list(family))
}

family_words <- "fam|^fid$|pair|twin|sib|litter|nest|brood|clutch|house|dam|mother"

# The number of the term that relatives share as an environment, if one term can be told to be that:
# the only grouping of different individuals, or the only one with a family's name.
family_term <- function(model) {
  individuals <- first_levels(model$effects[[1L]])
  groups <- which(vapply(model$effects, function(effect) {
    effect$kind == "identity" && any(individuals != individuals[match(effect$level, effect$level)])
  }, NA))
  if (length(groups) > 1L) groups <- groups[grepl(family_words, tolower(term_names(model)[groups]))]
  if (length(groups) == 1L) groups
}

# Those shares for each trait, and for traits analysed together the phenotypic correlations.
share_quantities <- function(model) {
  share <- share_maker(model)
  if (is.null(share)) {
    return(NULL)
  }
  traits <- seq_len(joint_traits(model))
  scaled <- lapply(family_of(model)$scales, share, row = share_rows(model)$h2, trait = 1L)
  c(
    with_defaults(scaled, for_each_share(model, traits, share)),
    enrichment_quantities(model, share), if (model$joint) summed_correlations(model, "rp"),
    if (length(total_correlation_names(model)) > 0L) {
      summed_correlations(model, "rg", model$sets$rows)
    }
  )
}

# A function for `scale` times the share that the components in `row` have of those `among`. NULL
# if the model has no shares.
share_maker <- function(model) {
  weights <- unname(model$weights)
  all <- seq_along(model$shares$term)
  if (length(all) == 0L) {
    return(NULL)
  }
  if (all(block_sizes(model$blocks) == 1L) && !model$joint && !has_structures(model)) {
    padding <- matrix(0, length(model$parameters) - nrow(weights), ncol(weights))
    total <- drop(rbind(weights, padding))
    part <- function(rows) total * (seq_along(model$parameters) %in% rows)
    return(function(row, trait, scale = 1, among = all) {
      ratio_quantity(scale * part(row), part(among))
    })
  }
  if (!model$joint && any(weights != weights[, 1L])) {
    return(NULL)
  }
  sum_of <- share_summer(model)
  function(row, trait, scale = 1, among = all) {
    part <- function(rows) sum_of(trait, trait, weights[, trait], rows)
    total <- part(among)
    covariance_quantity(scale * part(row), total, total)
  }
}

# Between traits, for the sum of the components in some `rows`.
summed_correlations <- function(model, prefix, rows = seq_along(model$shares$term)) {
  sum_of <- share_summer(model)
  weights <- unname(model$weights)
  covariance <- function(a, b) sum_of(a, b, sqrt(weights[, a] * weights[, b]), rows)
  pairs <- lapply(entry_pairs(ncol(model$y)), `[`, -seq_len(ncol(model$y)))
  all <- Map(function(a, b) {
    covariance_quantity(covariance(a, b), covariance(a, a), covariance(b, b))
  }, pairs$a, pairs$b)
  stats::setNames(all, pair_labels(prefix, colnames(model$y)))
}

# A named list of what `quantity` makes of each share's row and each of some traits.
for_each_share <- function(model, traits, quantity, rows = share_rows(model)) {
  do.call(c, lapply(names(rows), function(name) {
    stats::setNames(lapply(traits, quantity, row = rows[[name]]), trait_terms(model, name)[traits])
  }))
}

# A function for the weights of the entries in the covariance of two traits, given the `weights` of
# the model's shares, of which only some `rows` may count.
share_summer <- function(model) {
  shares <- model$shares
  terms <- model_terms(model)
  positions <- lapply(seq_along(terms), term_positions, model)
  function(first, second, weights, rows = seq_along(shares$term)) {
    total <- numeric(length(model$parameters))
    for (row in rows) {
      term <- shares$term[[row]]
      at <- function(trait, columns) term_rows(terms[[term]], trait, columns, joint_traits(model))
      columns <- c(shares$a[[row]], shares$b[[row]])
      found <- positions[[term]][cbind(at(first, columns), at(second, rev(columns)))]
      for (index in found[!is.na(found)]) total[[index]] <- total[[index]] + weights[[row]] / 2
    }
    total
  }
}
