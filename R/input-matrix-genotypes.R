# Genotypes as the matrix of a mixed model.

# A source as as_relationship() gives. Its matrix is centred, so its columns sum to 0.
genotype_source <- function(genotypes, what, control) {
  genotypes <- called_genotypes(genotypes, control)
  fields <- panel_fields(genotypes)
  has_monomorphic <- length(fields$markers) < ncol(genotypes)
  list(
    matrix = genotypes, labels = genotypes$id, what = what, markers = TRUE,
    diagonal = call_genotypes(rs_genomic_diagonal, fields, seq_len(nrow(genotypes)), control),
    entries = list(sums = numeric(nrow(genotypes))),
    dropped = genotypes$dropped, kept = genotypes$kept, remarks = genotype_remarks(genotypes),
    note = paste0(
      what, " is GCTA's matrix of ", counted(length(fields$markers), "marker"),
      if (has_monomorphic) paste(", without", monomorphic_count(genotypes)), "."
    )
  )
}

# The records that are `kept`, less those of individuals who were left out for their missing calls.
without_uncalled <- function(kept, ids, source) {
  if (length(source$dropped) == 0L) {
    return(kept)
  }
  called <- kept & !ids %in% source$dropped
  if (any(kept) && !any(called)) {
    abort("records", "Every record is of an individual whom ", source$what, " lacks calls for.")
  }
  called
}

# For print() of a result.
genotype_remarks <- function(genotypes, fate = "Any records of those individuals are dropped.") {
  remarks <- c(
    genotypes$remarks,
    if (!all(genotypes$kept) || length(genotypes$dropped) > 0L) fate,
    imputation_remark(genotypes)
  )
  if (length(remarks) > 0L) paste(remarks, collapse = " ")
}

# Sets of markers from one file share their remarks, which are then given once.
source_remarks <- function(sources) {
  sources <- Filter(function(source) !is.null(source[["remarks"]]), sources)
  remarks <- vapply(sources, `[[`, "", "remarks")
  whose <- split(vapply(sources, `[[`, "", "what"), factor(remarks, unique(remarks)))
  paste0(vapply(whose, plain_listing, ""), ": ", names(whose), recycle0 = TRUE)
}
