#' @export
open_model.mixed_model <- function(model, control) {
  model$effects <- lapply(model$effects, dense_effect, model$pedigree)
  open_one_ratio(model, control)
}

# A pedigree effect as the matrix of relationships among the animals that have records.
dense_effect <- function(effect, pedigree) {
  if (effect$kind != "pedigree") {
    return(effect)
  }
  rows <- unique(effect$level[effect$level > 0L])
  effect$kind <- "dense"
  effect$level <- match(effect$level, rows, nomatch = 0L)
  effect$labels <- effect$labels[rows]
  effect$matrix <- call_rust(
    wrap__rs_relationship,
    sire = pedigree$sire, dam = pedigree$dam, rows = rows
  )
  effect
}
