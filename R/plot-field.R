# A field's fitted surface and the residuals, by position.

field_plot <- function(x, component, trait, site) {
  index <- plotted_term(
    x$model, component, function(term, index) length(term$field$axes) > 0L,
    "a field, such as `(1 | matern(x, y))` or `residual = ~ ar1(row):ar1(col)`"
  )
  term <- model_terms(x$model)[[index]]
  titles <- coordinate_titles(term, x$call$residual)
  if (length(titles) > 2L) {
    abort("limit", "A plot shows two coordinates, and `", term$name, "` has ", length(titles), ".")
  }
  one_fit(x, trait)
  cells <- if (term$kind == "residual") residual_cells(x, trait) else term_cells(x, index, trait)
  cells <- at_sites(cells[!is.na(cells$value), ], site)
  layers <- if (length(titles) == 1L) series_layers(cells) else map_layers(cells, term$field$axes)
  ggplot2::ggplot(cells) + paper_theme(2L * min(nlevels(cells$site), most_sites)) + layers +
    ggplot2::labs(x = titles[[1L]], y = c(titles, "Value")[[2L]], caption = field_caption(term))
}

# Each site has two panels, of the 36 that a plot holds.
most_sites <- 18L

# The two `layers`, each with a value for every row of the field.
field_cells <- function(field, sites, layers) {
  position <- as.data.frame(field$columns)
  names(position) <- c("x", "y")[seq_along(position)]
  data.frame(
    site = sites, layer = in_given_order(rep(names(layers), lengths(layers))), position,
    value = unlist(layers, use.names = FALSE), row.names = NULL
  )
}

term_cells <- function(x, index, trait) {
  term <- x$model$effects[[index]]
  # A record whose column of the design is 0 lies outside the field.
  level <- if (is.null(term$design)) term$level else term$level * (term$design[, 1L] != 0)
  residuals <- model_residuals(x$model, x, trait)
  means <- tapply(residuals, factor(level, seq_along(term$labels)), mean)
  surface <- replace(predictions_of(x, index, trait)[[1L]]$estimate, is.na(means), NA)
  field_cells(term$field, term_sites(term, x$model), list(Field = surface, Residuals = c(means)))
}

# A level's label is its coordinates and then its site, unless the field came from another fit.
term_sites <- function(term, model) {
  if (!has_factor(term$members[[1L]]$label, axis_laws)) {
    return(unlabelled_sites(match(term$field$patches, term$level), model))
  }
  in_given_order(sub(sprintf("^([^:]*:?){%d}", ncol(term$field$columns)), "", term$labels))
}

# Patches without labels go by their `first` records.
unlabelled_sites <- function(first, model) {
  is_one <- all(first == first[[1L]])
  in_given_order(if (is_one) rep("", length(first)) else paste("From record", model$records[first]))
}

# Such a field's prediction is the residuals themselves, so the surface is the rest of the model.
residual_cells <- function(x, trait) {
  model <- x$model
  sites <- residual_sites(model)
  fitted <- predict_from(model, x, NULL, trait = trait)
  field_cells(model$residual$field, sites, list(
    Fitted = fitted - stats::ave(fitted, sites), Residuals = model_residuals(model, x, trait)
  ))
}

residual_sites <- function(model) {
  term <- model$residual
  patches <- unlabelled_sites(match(term$field$patches, term$field$patches), model)
  if (is.null(term$design)) {
    return(patches)
  }
  entries <- Matrix::summary(term$design)
  strata <- factor(term$columns, term$columns)[entries$j[order(entries$i)]]
  if (nlevels(patches) == 1L) {
    return(strata)
  }
  interaction(strata, patches, drop = TRUE, sep = ", ", lex.order = TRUE)
}

# `residual` is the code of that argument, which may be only a name.
coordinate_titles <- function(term, residual) {
  code <- term$members[[1L]]$label
  if (term$kind == "residual" && is_call_to(residual, "~")) {
    code <- split_residual(one_sided(residual[[2L]], baseenv()))$kernel[[2L]]
  }
  axes <- Filter(function(factor) is_call_to(factor, axis_laws), product_factors(code))
  given <- unlist(lapply(axes, function(axis) as.list(axis)[-1L]))
  given[["nu"]] <- NULL
  if (length(given) == ncol(term$field$columns)) {
    return(vapply(unname(given), deparse1, ""))
  }
  unlist(lapply(term$field$axes, function(axis) {
    if (axis$law == "ar1") sub("^rho_", "", axis$name) else paste("Coordinate", seq_len(axis$width))
  }))
}

at_sites <- function(cells, site) {
  sites <- levels(droplevels(cells$site))
  if (!is.null(site)) {
    if (identical(sites, "")) abort("argument", "The field has no sites for `site` to choose from.")
    chosen <- if (is.numeric(site)) sites[match(site, seq_along(sites))] else as.character(site)
    if (length(chosen) == 0L || !all(chosen %in% sites)) {
      abort(
        "argument", "`site` must be names or numbers among ", listing(sites), ", not ",
        describe_value(site), "."
      )
    }
    sites <- unique(chosen)
  }
  cells$site <- factor(cells$site, sites)
  cells[!is.na(cells$site), ]
}

# The sites that fit side by side, each with its surface above its residuals.
most_sites_in_row <- 6L

site_panels <- function(sites, scales) {
  title <- function(labels) {
    list(paste0(labels$site, ifelse(labels$site == "", "", "\n"), labels$layer))
  }
  is_one_row <- sites > 1L && sites <= most_sites_in_row
  ggplot2::facet_wrap(
    c("site", "layer"),
    ncol = if (is_one_row) sites else most_sites_in_row, dir = if (is_one_row) "v" else "h",
    scales = if (sites > 1L) scales else "fixed", labeller = title
  )
}

# Series that are too many for panels of their own, as those of subjects are, share one.
series_layers <- function(cells) {
  sites <- nlevels(cells$site)
  alpha <- if (sites > most_sites) 0.4 else 1
  surface <- cells[as.integer(cells$layer) == 1L, ]
  # A line needs two positions.
  joined <- surface[surface$site %in% surface$site[duplicated(surface$site)], ]
  list(
    ggplot2::geom_hline(yintercept = 0, colour = "grey70"),
    ggplot2::geom_line(
      aes(.data$x, .data$value, group = .data$site), joined,
      colour = set_colour, alpha = alpha
    ),
    ggplot2::geom_point(aes(.data$x, .data$value), size = 0.8, colour = set_colour, alpha = alpha),
    if (sites > most_sites) ggplot2::facet_wrap("layer") else site_panels(sites, "free_x")
  )
}

map_layers <- function(cells, axes) {
  sites <- nlevels(cells$site)
  if (sites > most_sites) {
    abort(
      "limit", "A plot holds the fields of at most ", most_sites, " sites, not ",
      format_count(sites), ". Choose some with `site`."
    )
  }
  mapping <- aes(.data$x, .data$y, fill = .data$value)
  steps <- vapply(cells[c("x", "y")], grid_step, 0)
  is_counted <- vapply(axes, `[[`, "", "law") == "ar1"
  marks <- if (all(is_counted) || fills_grid(cells, steps)) {
    ggplot2::geom_tile(mapping, width = steps[["x"]], height = steps[["y"]])
  } else {
    size <- min(3, points_across / sqrt(max(table(cells$site)) / 2 * sites))
    ggplot2::geom_point(mapping, shape = 21, size = size, stroke = 0.2, colour = "grey40")
  }
  # One axis of two coordinates measures distances, which only equal scales show as they are.
  is_to_scale <- length(axes) == 1L && sites == 1L
  breaks <- ifelse(rep_len(is_counted, 2L), list(whole_breaks), list(ggplot2::waiver()))
  margin <- ggplot2::expansion(mult = 0.02)
  list(
    marks, diverging_fill(max(abs(cells$value))), site_panels(sites, "free"),
    if (is_to_scale) ggplot2::coord_equal(),
    ggplot2::scale_x_continuous(breaks = breaks[[1L]], expand = margin),
    ggplot2::scale_y_continuous(breaks = breaks[[2L]], expand = margin)
  )
}

# About this many points of size 1 fit across a panel with room between them.
points_across <- 45

# Positions that fill less of their grid than this would be specks as tiles.
least_grid_share <- 0.25

grid_step <- function(values) {
  gaps <- diff(sort(unique(values)))
  if (length(gaps) > 0L) min(gaps) else 1
}

fills_grid <- function(cells, steps) {
  all(vapply(split(cells[c("x", "y")], cells$site), function(site) {
    spans <- vapply(site, function(values) diff(range(values)), 0)
    nrow(site) / 2 >= least_grid_share * prod(spans / steps + 1)
  }, NA))
}

whole_breaks <- function(limits) Filter(function(at) at == round(at), pretty(limits, 4L))

field_caption <- function(term) {
  sentences <- if (term$kind == "residual") {
    "The residuals are the field. Fitted values are centred at each site."
  } else {
    c(
      paste0("Field: the predicted effects of ", term$name, "."),
      if (anyDuplicated(term$level) > 0L) "Residuals are the means at each position."
    )
  }
  wrapped_caption(sentences)
}
