# Whether a likelihood-ratio test between two models has a known law, as far as their structures
# tell. They must be nested, and no parameter may be undetermined under the smaller.

has_regular_test <- function(smaller, larger) {
  small <- block_kinds(smaller)
  large <- block_kinds(larger)
  key <- function(blocks) paste(blocks$term, blocks$kind, blocks$factors)
  shape <- function(blocks) paste(blocks$term, blocks$rows)
  gains_axes <- small$term == "residual" & startsWith(large$kind[[nrow(large)]], small$kind)
  is_freed <- small$rows > 1L & shape(small) %in% shape(large)[large$kind == ""]
  is_kept <- small$kind == "" | key(small) %in% key(large) | gains_axes | is_freed
  is_determined <- large$kind == "" | key(large) %in% key(small) |
    large$term %in% small$term & large$factors == 0L
  all(is_kept, is_determined)
}

# A row for each block. The `kind` of an unstructured one is empty.
block_kinds <- function(model) {
  blocks <- Filter(function(block) !isTRUE(block$structure$is_specific), model$blocks)
  kind_of <- function(block) paste(c(block$structure$kind, block$structure$laws), collapse = " ")
  data.frame(
    term = term_names(model)[vapply(blocks, `[[`, 0L, "term")], kind = vapply(blocks, kind_of, ""),
    factors = vapply(blocks, function(block) length(block$structure$anchors), 0L),
    rows = block_sizes(blocks)
  )
}
