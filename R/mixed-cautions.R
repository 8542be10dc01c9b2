# What a reader must know about a pedigree model before reporting h2. print() shows these.

# `fixed` has what full_rank_design() gives, for all traits or for each.
model_cautions <- function(input, y, fixed, shares) {
  dropped <- Map(function(design, trait) {
    note_on(design$aliased, paste0(trait, "Dropped "), "aliased fixed effect")
  }, fixed, if (length(fixed) > 1L) paste0(colnames(y), ": ") else "")
  groups <- input$pedigree$groups$codes
  c(
    input$records$cautions, unlist(lapply(input$effects, serial_caution)),
    unlist(lapply(input$effects, shared_position_caution)),
    unique(unlist(lapply(input$effects, `[[`, "caution"))),
    if (nrow(shares$weights) > 0L) repeats_caution(input, y, rownames(shares$weights)),
    binary_caution(y, input$genetic), zeros_caution(y),
    note_on(groups, "The fixed effects hold ", "genetic group", ", whose variance is not in h2"),
    unlist(dropped), input$genotype_remarks
  )
}

repeats_caution <- function(input, y, components) {
  records <- input$records
  id <- input$ids
  if (anyDuplicated(id) == 0L) {
    return(NULL)
  }
  individual <- match(id, id)
  # In a long table, each row may hold another trait.
  again <- max(rowsum(0L + !is.na(y), individual)) > 1L
  distinct <- sum(individual == seq_along(individual))
  is_permanent <- function(effect) {
    is_by_individual <- identical(match(effect$level, effect$level), individual)
    given <- effect$kind %in% c("dense", "sparse")
    is_by_individual && (effect$kind == "identity" || given && Matrix::isDiagonal(effect$matrix))
  }
  if (!again || any(vapply(input$effects[-1L], is_permanent, NA))) {
    return(NULL)
  }
  name <- deparse1(as.name(c(records$id_columns, "id")[[1L]]), backtick = TRUE)
  genetic <- deparse1(as.name(components[[1L]]), backtick = TRUE)
  total <- vapply(lapply(components, as.name), deparse1, "", backtick = TRUE)
  paste0(
    "IDs repeat (", format_count(length(id)), " records of ", format_count(distinct),
    " individuals), and no term accounts for that. If these are repeated records, h2 includes the ",
    "permanent environment: fit ", c(records$formula, "y ~ 1")[[1L]], " + (1 | ", name, "). If ",
    name, " is each record's sire, h2 is a quarter of the heritability: ask for quantity = ~ 4 * ",
    genetic, " / (", paste(total, collapse = " + "), ")."
  )
}

binary_caution <- function(y, genetic) {
  # The first rows rule out nearly all of many traits.
  top <- utils::head(y, 10L)
  whole <- which(colSums(top != trunc(top), na.rm = TRUE) == 0)
  binary <- whole[vapply(whole, function(trait) sum(!is.na(unique(y[, trait]))) == 2L, NA)]
  if (length(binary) > 0L) {
    paste0(
      listing(colnames(y)[binary], 4L, "`"), if (length(binary) == 1L) " has" else " have",
      " two values, and the model is Gaussian",
      if (genetic) ": h2 is on the observed scale, not that of liability", "."
    )
  }
}

# Zeros that are not apart from the measurements, and so may be real, but are far too many for them.
zeros_caution <- function(y) {
  spiked <- Filter(function(trait) {
    values <- y[!is.na(y[, trait]), trait]
    counts <- tabulate(match(values, unique(c(0, values))))
    counts[[1L]] >= least_spike * max(counts[-1L], 1L) && any(values != round(values))
  }, columns_holding(y, 0))
  if (length(spiked) > 0L) {
    paste0(
      "0 is by far the commonest value of ", listing(colnames(y)[spiked], 4L, "`"),
      ". If it marks a missing record, write NA."
    )
  }
}
