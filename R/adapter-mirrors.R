# Curves whose parameters can trade places. A four-parameter logistic curve is the same with the
# opposite slope and its limits exchanged, so each limit's set would hold the other's. A Weibull
# curve is then another model. The profile stays on the side that was fitted.
#
# A side is a linear combination of the curve's arguments, with the `weights` given by name, whose
# sign is kept. Its `partners` are the arguments that trade places when that sign changes.
new_side <- function(weights, partners = character()) list(weights = weights, partners = partners)

# The rounding of a curve's values, as a share of their size, when its arguments trade places.
mirror_rounding <- 1e-10

# The sides of the exact mirror images of `curve`, a function of the list of its `arguments`. An
# image changes one sign, and may exchange two others; or it exchanges two pairs, as of two
# exponential terms. One exchange alone, such as SSfol()'s flip-flop, is a finding and stays.
mirror_sides <- function(curve, arguments) {
  names <- names(arguments)
  value_with <- function(changes) or_null(as.double(curve(utils::modifyList(arguments, changes))))
  fitted <- value_with(list())
  same <- function(values, expected = fitted) isTRUE(all.equal(expected, values, mirror_rounding))
  scaled <- function(name, factor) lapply(arguments[name], `*`, factor)
  exchanged <- function(pair) stats::setNames(arguments[pair], rev(pair))
  pairs_of <- function(names) if (length(names) > 1L) utils::combn(names, 2L, simplify = FALSE)
  is_linear <- function(name) {
    same(value_with(scaled(name, 0.5)) + value_with(scaled(name, 1.5)), 2 * fitted)
  }
  shapes <- if (!is.null(fitted)) Filter(Negate(is_linear), names)
  side_for <- function(weights, change, partners) {
    found <- Find(function(pair) same(value_with(c(change, exchanged(pair)))), partners)
    if (!is.null(found)) new_side(weights, found)
  }
  signs <- lapply(shapes, function(name) {
    partners <- c(list(character()), pairs_of(setdiff(names, name)))
    side_for(stats::setNames(1, name), scaled(name, -1), partners)
  })
  orders <- lapply(pairs_of(shapes), function(pair) {
    side_for(stats::setNames(c(1, -1), pair), exchanged(pair), pairs_of(setdiff(names, shapes)))
  })
  Filter(Negate(is.null), c(signs, orders))
}

# The model, held to the `sides` of its start. `arguments_at(p)` gives the curve's arguments.
on_fitted_sides <- function(model, sides, arguments_at) {
  rows <- do.call(rbind, lapply(sides, side_rows, arguments_at, model$start))
  if (length(rows) == 0L) {
    return(model)
  }
  is_bound <- rowSums(rows != 0) == 1L
  signs <- colSums(rows[is_bound, , drop = FALSE])
  model$lower[signs > 0] <- pmax(model$lower[signs > 0], 0)
  model$upper[signs < 0] <- pmin(model$upper[signs < 0], 0)
  model$sides <- rbind(model[["sides"]], if (!all(is_bound)) rows[!is_bound, , drop = FALSE])
  held <- listing(model$parameters[colSums(rows != 0) > 0], quote = "`")
  note <- paste0("The curve stays on the fitted side of its mirror image, by limits on ", held, ".")
  model$notes <- c(model$notes, note)
  model
}

# The combinations of the parameters that must stay positive, as rows. There are none if a partner
# is a constant, or if the side is not linear in the parameters, as exp(b) is not.
side_rows <- function(side, arguments_at, start) {
  moved <- lapply(seq_along(start), function(index) {
    replace(start, index, if (start[[index]] == 0) 1 else -start[[index]])
  })
  design_of <- function(weights) {
    value_at <- function(p) Reduce(`+`, Map(`*`, arguments_at(p)[names(weights)], weights))
    value <- value_at(start)
    columns <- lapply(moved, function(p) or_unknown((value_at(p) - value) / sum(p - start)))
    design <- do.call(cbind, columns)
    list(design = design, value = value, linear = isTRUE(all.equal(c(design %*% start), value)))
  }
  count_free <- function(name) {
    sum(!colSums(design_of(stats::setNames(1, name))$design != 0) %in% 0)
  }
  free <- min(vapply(side$partners, count_free, 0), Inf)
  found <- design_of(side$weights)
  if (free == 0 || !found$linear) {
    return(NULL)
  }
  rows <- unique(signif(sign(found$value) * found$design, 8L)[found$value != 0, , drop = FALSE])
  # Curves that share their partners can only turn together, so the clearest holds the others.
  are_tied <- nrow(rows) > min(free, length(start))
  if (are_tied) rows[which.max(rows %*% start), , drop = FALSE] else rows
}

# The model, on the fitted side of each self-starting curve in its `user`'s right side.
# `mean_of(model)` gives the right side as a function of the parameters.
on_self_starting_sides <- function(model, mean_of) {
  right_side <- model$user$right_side
  for (call in self_starting_calls(body(right_side), environment(right_side))) {
    curve <- eval(call[[1L]], environment(right_side))
    code <- as.list(match.call(curve, call))[-1L]
    values_of <- function(code, p) {
      lapply(code, function(argument) {
        body(model$user$right_side) <- argument
        mean_of(model)(p)
      })
    }
    is_parameter <- names(code) %in% attr(curve, "pnames")
    inputs <- or_null(values_of(code[!is_parameter], model$start))
    arguments_at <- function(p) values_of(code[is_parameter], p)
    sides <- if (identical(curve, stats::SSweibull)) {
      list(new_side(c(pwr = 1), c("Asym", "Drop")))
    } else {
      mirror_sides(function(values) do.call(curve, c(inputs, values)), arguments_at(model$start))
    }
    model <- on_fitted_sides(model, sides, arguments_at)
  }
  model
}

self_starting_calls <- function(code, env) {
  if (!is.call(code)) {
    return(list())
  }
  name <- code[[1L]]
  curve <- if (is.name(name)) get0(as.character(name), env, mode = "function")
  if (is_call_to(name, "::")) curve <- or_null(eval(name, env))
  inner <- do.call(c, lapply(unname(Filter(is.call, as.list(code))), self_starting_calls, env))
  c(if (inherits(curve, "selfStart")) list(code), inner)
}
