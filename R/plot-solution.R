# The fitted curves of a model with differential equations.

# Enough for a smooth line, and as many subjects as can be read side by side.
solution_points <- 60L
subjects_shown <- 4L

solution_plot <- function(x, term, along, id) {
  model <- x$model
  if (!has_states(model)) {
    abort("argument", "This plot needs a model with differential equations.")
  }
  study <- read_study(model$user$data, model)
  ids <- c(
    as.character(column_named(study$columns, "id")),
    rep("", length(study$rows$time))
  )[seq_along(study$rows$time)]
  id <- if (is.null(id)) utils::head(unique(ids), subjects_shown) else as.character(id)
  if (!all(id %in% ids)) {
    abort("argument", "`id` must be among ", listing(unique(ids), 12L), ".")
  }
  if (is.null(term)) {
    term <- names(model$outputs)
  }
  grid <- do.call(
    rbind,
    lapply(id, function(one) {
      data.frame(
        id = one,
        time = if (is.null(along)) plotted_times(lapply(study$rows, `[`, ids == one)) else along
      )
    })
  )
  typical <- if (is_population(model)) list(re.form = NA)
  curves <- do.call(
    rbind,
    lapply(term, function(name) {
      cbind(
        grid, name,
        do.call(predict, c(list(x, grid, interval = "confidence", output = name), typical))
      )
    })
  )
  points <- do.call(
    rbind,
    lapply(intersect(term, names(model$outputs)), function(name) {
      output <- model$outputs[[name]]
      data.frame(id = ids, time = study$rows$time, name, fit = output$y)[
        intersect(output$kept, which(ids %in% id)),
      ]
    })
  )
  in_panels <- function(table) {
    replace(table, c("name", "id"), list(factor(table$name, term), factor(table$id, id)))
  }
  ggplot2::ggplot(in_panels(curves), aes(.data$time, .data$fit)) +
    list(
      ggplot2::geom_ribbon(
        aes(ymin = .data$lwr, ymax = .data$upr), fill = set_colour, alpha = 0.25, na.rm = TRUE
      ),
      ggplot2::geom_line(linewidth = 0.7, na.rm = TRUE),
      if (!is.null(points)) ggplot2::geom_point(data = in_panels(points[is.finite(points$time), ])),
      ggplot2::facet_grid(
        ggplot2::vars(.data$name),
        if (length(id) > 1L) ggplot2::vars(.data$id),
        scales = "free"
      )
    ) +
    ggplot2::labs(
      x = "Time", y = NULL,
      caption = paste(
        "Line: the estimate. Shaded: pointwise", format_level(x$reference), "confidence sets."
      )
    ) +
    paper_theme()
}

# An even grid, and the times around which the curve turns: the rows' own, and both sides of each
# dose.
plotted_times <- function(rows) {
  span <- range(0, rows$time[is.finite(rows$time)])
  doses <- unlist(Map(function(time, ii, addl) time + ii * 0:addl, rows$time, rows$ii, rows$addl)[
    rows$action == "dose"
  ])
  times <- c(
    seq(span[[1L]], span[[2L]], length.out = solution_points),
    rows$time, doses, doses - 1e-6 * diff(span)
  )
  sort(unique(times[times >= span[[1L]] & times <= span[[2L]]]))
}
