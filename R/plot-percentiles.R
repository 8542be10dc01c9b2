# The data's percentiles against those of studies that are simulated from the model.

shown_percentiles <- c(0.05, 0.5, 0.95)

# Enough for the ends of a 95% range to within a few percent of its width.
percentile_draws <- 200L

# Each bin should hold enough values for its outer percentiles to mean something.
values_in_bin <- 20L
most_bins <- 12L

percentiles_plot <- function(x, term, along) {
  if (!inherits(x$model, "observation_model")) {
    abort("argument", "This plot needs a model of observations.")
  }
  index <- match_outputs(x$model, if (is.null(term)) 1L else term)
  output <- x$model$outputs[[index]]
  name <- if (is.null(along)) "time" else along
  columns <- as.list(data_scopes(x$model)[[index]])
  position <- if (is.character(name) && length(name) == 1L) {
    c(columns[name], list(column_named(columns, tolower(name))))
  }
  position <- Find(is.numeric, position)
  if (is.null(position)) {
    abort("argument", "`along` must name a column of numbers in the data.")
  }
  rows <- match(output$kept, with_removed_rows(output))
  points <- data.frame(
    position = position[rows],
    y = pmin(pmax(output$y, output$low), output$high)[output$kept]
  )
  count <- min(max(nrow(points) %/% values_in_bin, 1L), most_bins)
  bin <- findInterval(
    points$position,
    stats::quantile(points$position, seq_len(count - 1L) / count, na.rm = TRUE),
    left.open = TRUE
  )
  percentiles <- function(y) {
    unlist(tapply(y, bin, stats::quantile, shown_percentiles, names = FALSE), use.names = FALSE)
  }
  drawn <- simulate(x, percentile_draws, seed = 1, output = index)[rows, ]
  ranges <- apply(
    vapply(drawn, percentiles, percentiles(points$y)),
    1L, stats::quantile, c(0.025, 0.975)
  )
  table <- data.frame(
    position = rep(tapply(points$position, bin, stats::median), each = length(shown_percentiles)),
    share = shown_percentiles, y = percentiles(points$y), low = ranges[1L, ], high = ranges[2L, ]
  )
  ggplot2::ggplot(table, aes(.data$position, .data$y)) +
    list(
      ggplot2::geom_ribbon(
        aes(ymin = .data$low, ymax = .data$high, group = .data$share),
        fill = set_colour, alpha = 0.25
      ),
      ggplot2::geom_point(data = points, size = 0.7, alpha = 0.4, na.rm = TRUE),
      ggplot2::geom_line(aes(group = .data$share), linewidth = 0.7)
    ) +
    ggplot2::labs(
      x = name, y = names(index),
      caption = "Lines: the data's 5th, 50th and 95th percentiles. Shaded: 95% of simulated ones."
    ) +
    paper_theme()
}
