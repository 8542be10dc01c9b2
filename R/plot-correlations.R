# A heat map of the correlations among the columns or traits of a term.

correlations_plot <- function(x, component, trait) {
  model <- x$model
  index <- plotted_term(
    model, component, function(term, index) has_correlations(model, index),
    "a random term with correlations, such as `fa(0 + site | gen)` or `(age | id)`"
  )
  correlations <- term_correlations(x, index, one_fit(x, trait)$fits)
  size <- nrow(correlations)
  is_sorted <- size > most_numbered && !identical(model$effects[[index]]$structure$kind, "ar1")
  labels <- rownames(correlations)
  shown <- if (is_sorted) labels[alike_together(correlations)] else labels
  cells <- data.frame(
    row = factor(labels[row(correlations)], rev(shown)),
    column = factor(labels[col(correlations)], shown), correlation = c(correlations)
  )
  notes <- c(
    paste0("The estimated correlations of ", term_names(model)[[index]], "."),
    if (is_sorted) "Columns that are alike stand together.",
    if (anyNA(correlations)) "Blank: a variance is 0."
  )
  ggplot2::ggplot(cells, aes(.data$column, .data$row)) +
    list(
      ggplot2::geom_tile(aes(fill = .data$correlation)),
      if (size <= most_numbered) correlation_numbers(cells, size),
      diverging_fill(1), ggplot2::coord_equal(expand = FALSE)
    ) +
    ggplot2::labs(x = NULL, y = NULL, caption = wrapped_caption(notes)) +
    paper_theme() +
    ggplot2::theme(
      axis.text = ggplot2::element_text(size = min(9, points_for_labels / size)),
      axis.text.x = ggplot2::element_text(angle = 90, hjust = 1, vjust = 0.5),
      axis.ticks = ggplot2::element_blank()
    )
}

# The columns whose cells have room for a number.
most_numbered <- 12L

# The side of the map in a figure five inches high, in the points that its labels share.
points_for_labels <- 300

has_correlations <- function(model, index) {
  is_correlated <- function(block) {
    block$term == index && length(matrix_names(block)$correlations) > 0L &&
      !identical(block$structure$kind, "diag")
  }
  index <= length(model$effects) && any(vapply(model$blocks, is_correlated, NA))
}

# NA beside a variance of 0.
term_correlations <- function(x, index, fit) {
  covariances <- term_covariances(x$model, maximum_of(x, fit))[[index]]
  deviations <- sqrt(diag(covariances))
  deviations[deviations == 0] <- NA
  pmin(pmax(covariances / outer(deviations, deviations), -1), 1)
}

alike_together <- function(correlations) {
  distances <- 1 - replace(correlations, is.na(correlations), 0)
  stats::hclust(stats::as.dist(distances), "average")$order
}

# Beyond this the fill is too dark for black text.
darkest_under_black <- 0.75

correlation_numbers <- function(cells, size) {
  cells <- cells[!is.na(cells$correlation), ]
  cells$label <- sprintf("%.2f", round(cells$correlation, 2L) + 0)
  ggplot2::geom_text(
    aes(label = .data$label), cells,
    colour = ifelse(abs(cells$correlation) > darkest_under_black, "white", "black"),
    size = min(3.5, points_for_labels / size / 10)
  )
}
