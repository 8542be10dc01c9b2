#' The joint confidence region of two quantities
#'
#' Traces the pairs of values whose profile deviance, with all else refitted, is at most the cutoff
#' for two degrees of freedom. The region may be curved, cut off by bounds, open, or in several
#' pieces. For the coefficients of a linear model it is the exact ellipse.
#'
#' The cutoff is the chi-square one, or comes from the F distribution where that of `x` does. It is
#' not simulated, even if `x` is calibrated. The region is larger than the two separate sets
#' suggest: its shadow on each axis is that quantity's set at the same, higher cutoff.
#'
#' The search for other optima is not repeated. A budget in the `control` of `x` holds for this call
#' too, and it is an error if it runs out.
#'
#' # Limits
#' The tracing starts from the optima of `x` and from the two quantities' own profiles. It misses a
#' piece that holds none of those points, a hole that none of its search lines meets, and a stretch
#' of the boundary on an optimum that no fit comes upon. An open side is traced only as far as the
#' quantity's own curve is drawn, and a piece beyond that is not shown. Where the boundary is lost,
#' there is a warning. Quantities that move in steps have no region.
#'
#' @param x A [lik_profile].
#' @param terms Two terms of `x`, by name or number. They may be left out if it has only two. For a
#'   model of [profile_lik()] they may also be parameters, or a list of any two quantities.
#' @param level The confidence level. The default is that of `x`.
#' @param trait With several traits, which one.
#' @return A data frame of class `lik_region`, with a row for each point of the boundary, in order:
#' * `piece` numbers the closed curves. The last point of each is joined to its first, and the
#'   region lies on the left, so the curve around a hole runs clockwise.
#' * A column for each term holds its values.
#' * `status` says what the boundary is from this point to the next: `"crossing"` where the deviance
#'   reaches the cutoff, `"bound"` where the quantities can go no further, `"open"` where the region
#'   goes on and only the tracing stops, and `"unresolved"` where the boundary was lost.
#'
#' `autoplot()` returns a ggplot, with no line on an open side. `plot()` draws it.
#' @references Bates, D. M. and Watts, D. G. (1988). *Nonlinear Regression Analysis and Its
#'   Applications*, chapter 6. Wiley.
#' @examples
#' fit <- nls(demand ~ A * (1 - exp(-k * Time)), BOD, c(A = 20, k = 0.5))
#' region <- profile_region(profile_lik(fit, lower = 0), level = 0.8)
#' head(region)
#' autoplot(region)
#' @export
profile_region <- function(x, terms = NULL, level = NULL, trait = NULL) {
  x <- upgrade(x)
  if (is.null(level)) level <- x$reference$level
  check_number(level, "level", 0, 1, open = TRUE)
  fit <- match_fits(x, trait)
  if (length(fit) != 1L) abort("argument", "`trait` must pick one trait.")
  are_profiled <- is.null(terms) || is.numeric(terms) || is.character(terms)
  if (are_profiled) terms <- region_terms(x, terms)
  x <- verified(x, intersect(if (are_profiled) terms, names(x$quantities)))
  quantities <- region_quantities(x, terms, are_profiled)
  reference <- default_reference(x$model, level, joint_cutoff(x$model, level))
  deadline <- deadline_of(x$control)
  warn_once({
    tables <- further_tables(x, quantities, reference, guiding_points, fit)
    report_failures(tables, x$model, names(quantities))
    if (!tables$fits$finished) refuse_budget()
    axes <- lapply(stats::setNames(nm = names(quantities)), region_axis, tables)
    spent <- tables$fits$evaluations + tables$fits$quantity_evaluations
    reply <- traced_region(x, quantities, c(
      region_witnesses(tables, reference$cutoff),
      list(
        members = fit, axes = unname(axes), max_calls = max(x$control$max_calls - spent, 0),
        deadline = deadline
      )
    ))
  })
  report_region(reply, tables)
  columns <- list(rep(seq_along(reply$sizes), reply$sizes), reply$first, reply$second, reply$status)
  structure(
    list2DF(stats::setNames(columns, c("piece", names(quantities), "status"))),
    class = c("lik_region", "data.frame"), level = level, cutoff = reference$cutoff,
    estimate = stats::setNames(tables$terms$estimate, names(quantities)),
    flat = any(nzchar(tables$terms$flat)), log = vapply(axes, `[[`, NA, "log"),
    units = vapply(quantities, function(quantity) as.character(quantity$units), "")
  )
}

traced_region <- function(x, quantities, request) {
  # An error in the user's function must not pass for a limit of the model.
  is_whole <- function(reply) {
    on_side <- function(values, axis) values %in% c(axis$low, axis$high)
    on_frame <- on_side(reply$first, request$axes[[1L]]) | on_side(reply$second, request$axes[[2L]])
    length(reply$sizes) > 0L && all(reply$status == "crossing" | on_frame)
  }
  asked <- c(list(is_whole, rs_region, x$model, quantities, x$control), request)
  withCallingHandlers(
    do.call(call_stepping_back, asked, quote = TRUE),
    proflik_error_budget = refuse_budget
  )
}

# Part of a boundary bounds nothing.
refuse_budget <- function(...) {
  abort(
    "budget", "The budget ran out before the region was closed. Raise it with ",
    "`update(x, control = profile_control(...))`."
  )
}

# The points of each term's own curve. They show the pieces, and how far to follow an open side.
guiding_points <- 9L

region_terms <- function(x, terms) {
  if (is.null(terms)) {
    return(match_terms(x, NULL))
  }
  parameters <- if (inherits(x$model, "function_model")) x$model$parameters
  unlist(lapply(terms, function(term) if (term %in% parameters) term else match_terms(x, term)))
}

region_quantities <- function(x, terms, are_profiled) {
  if (!are_profiled && !inherits(x$model, "function_model")) {
    abort("argument", "`terms` must name two of ", listing(names(x$quantities), 12L), ".")
  }
  as_new <- function(terms) as_quantities(terms, x$model$parameters, model = x$model)
  pick <- function(term) if (term %in% names(x$quantities)) x$quantities[term] else as_new(term)
  quantities <- if (are_profiled) do.call(c, lapply(terms, pick)) else as_new(terms)
  labels <- names(quantities)
  if (length(labels) != 2L || anyDuplicated(c(labels, "piece", "status"))) {
    abort(
      "argument", "`terms` must pick two different terms, not called \"piece\" or \"status\". ",
      "It picks ", if (length(labels) > 0L) listing(labels, 12L) else "none", "."
    )
  }
  lapply(quantities, with_curve_kept)
}

joint_cutoff <- function(model, level) {
  scale <- model[["scale"]]
  if (is.null(scale)) {
    return(stats::qchisq(level, 2))
  }
  statistic <- 2 * stats::qf(level, 2, scale[["df"]])
  if (is.null(scale[["n"]])) statistic else scale[["n"]] * log1p(statistic / scale[["df"]])
}

# The frame leaves this share of an axis beyond a crossing, so that the region does not touch it.
frame_margin <- 0.1

# The range in which a term is traced: to its bounds, past its crossings, and on an open side as
# far as its own curve is drawn.
region_axis <- function(term, tables) {
  sets <- tables$sets[tables$sets$term == term, ]
  status <- c(sets$low.status[[1L]], sets$high.status[[nrow(sets)]])
  ends <- c(sets$low.reached[[1L]], sets$high.reached[[nrow(sets)]])
  drawn <- suppressWarnings(range(tables$curve$value[tables$curve$term == term], finite = TRUE))
  ends <- ifelse(status %in% c("crossing", "bound"), ends, drawn)
  if (!isTRUE(ends[[1L]] < ends[[2L]])) {
    abort("quantity", "The term ", listing(term), " has only one value, so there is no region.")
  }
  log <- spans_decades(ends)
  outward <- frame_margin * c(-1, 1) * (status == "crossing")
  ends <- if (log) ends * (ends[[2L]] / ends[[1L]])^outward else ends + outward * diff(ends)
  open <- status != "bound"
  list(
    low = ends[[1L]], high = ends[[2L]], log = log, open_low = open[[1L]], open_high = open[[2L]]
  )
}

# Each optimum costs a search in four directions, and on a ridge every start finds another.
most_optima_explored <- 8L

# The points known to lie in the region, the optima first.
region_witnesses <- function(tables, cutoff) {
  maximum <- tables$fits$loglik[[1L]]
  inside <- function(table) {
    deviance <- 2 * (maximum - table$loglik)
    rows <- which(deviance <= cutoff + 1e-5 & is.finite(rowSums(table$parameters)))
    cbind(deviance, table$parameters)[rows[order(deviance[rows])], , drop = FALSE]
  }
  optima <- rbind(inside(tables$fits), inside(tables$optima))
  all <- rbind(optima, inside(tables$curve))
  list(
    maximum = maximum, cutoff = cutoff, optima = min(nrow(optima), most_optima_explored),
    witnesses = c(t(all[, -1L, drop = FALSE])), deviances = all[, 1L]
  )
}

report_region <- function(reply, tables) {
  if (2 * (reply$highest - tables$fits$loglik[[1L]]) > 1e-3) {
    warn(
      "better_optimum",
      "A fit lies above the maximum, so the region is wrong. Profile again with more `starts`."
    )
  }
  statuses <- c(reply$status, tables$sets$low.status, tables$sets$high.status)
  if (!reply$complete || "unresolved" %in% statuses) {
    warn("convergence", "Part of the boundary could not be traced, so the region may be larger.")
  }
}
