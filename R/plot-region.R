#' @rdname profile_region
#' @param object A `lik_region`.
#' @param ... Must be empty.
#' @export
autoplot.lik_region <- function(object, ...) {
  check_no_dots(...)
  terms <- names(attr(object, "estimate"))
  if (length(terms) != 2L || !all(c("piece", terms, "status") %in% names(object))) {
    abort("argument", "`object` must be a region with all its columns.")
  }
  points <- data.frame(
    piece = object$piece, x = object[[terms[[1L]]]], y = object[[terms[[2L]]]],
    status = object$status
  )
  log <- attr(object, "log")
  titles <- with_units(terms, attr(object, "units"))
  estimate <- data.frame(value = attr(object, "estimate")[[1L]], y = attr(object, "estimate")[[2L]])
  shown <- !attr(object, "flat") & is.finite(estimate$value + estimate$y)
  ggplot2::ggplot() +
    list(
      ggplot2::geom_polygon(
        aes(.data$x, .data$y, subgroup = .data$piece), points,
        fill = set_colour, alpha = 0.2
      ),
      boundary_layers(points),
      estimate_layer(estimate[shown, ]),
      region_scale("x", points, log[[1L]]), region_scale("y", points, log[[2L]])
    ) +
    ggplot2::labs(x = titles[[1L]], y = titles[[2L]], caption = region_caption(object, shown)) +
    paper_theme()
}

#' @rdname profile_region
#' @export
plot.lik_region <- function(x, ...) plot.lik_profile(x, ...)

boundary_types <- c(crossing = "solid", bound = "42", unresolved = "12")

# For each point, the row of the next one around its piece.
next_point <- function(points) {
  stats::ave(seq_len(nrow(points)), points$piece, FUN = function(rows) c(rows[-1L], rows[[1L]]))
}

# Each run of one status is one path, so that its dashes run on from chord to chord.
boundary_layers <- function(points) {
  run <- cumsum(!duplicated(points$piece) | points$status != c("", points$status[-nrow(points)]))
  ends <- next_point(points)[!duplicated(run, fromLast = TRUE)]
  paths <- rbind(cbind(points, run), cbind(points[ends, ], run = unique(run)))
  paths$status <- points$status[match(paths$run, run)]
  list(
    ggplot2::geom_path(
      aes(.data$x, .data$y, group = .data$run, linetype = .data$status),
      paths[paths$status != "open", ],
      linewidth = 0.7, colour = set_colour
    ),
    ggplot2::scale_linetype_manual(values = boundary_types, guide = "none")
  )
}

# The shading of an open side runs off the panel.
region_scale <- function(axis, points, log) {
  values <- points[[axis]]
  along_side <- points$status == "open" & values == values[next_point(points)]
  margin <- ifelse(range(values) %in% values[along_side], 0, 0.05)
  position_scale(axis, log, expand = ggplot2::expansion(mult = margin))
}

region_caption <- function(region, has_estimate) {
  notes <- c(
    open = "It goes on where it has no outline.", bound = "Dashed: a bound.",
    unresolved = "Dotted: not resolved."
  )
  sentences <- c(
    paste0("Shaded: the ", format_level(attributes(region)), " joint confidence region."),
    notes[names(notes) %in% region$status], if (has_estimate) "Dot: the estimate."
  )
  wrapped_caption(sentences)
}
