# The products, and then the sums, that are constant over points of a ridge.

# Code for each combination. `ridge` has a row for each point, and `top` is the maximum.
constant_combinations <- function(ridge, top, model) {
  names <- scale_factors_last(colnames(ridge), model)
  same_sign <- Filter(function(name) all(sign(ridge[, name]) * sign(top[[name]]) > 0), names)
  ratios <- sweep(ridge[, same_sign, drop = FALSE], 2L, top[same_sign], "/")
  products <- lapply(constant_weights(log(ratios)), product_code, model$parameters)
  others <- setdiff(names, unlist(lapply(products, all.vars)))
  changes <- sweep(ridge[, others, drop = FALSE], 2L, top[others])
  c(products, lapply(constant_weights(changes), sum_code, model$parameters))
}

# The parameters that come last are those that the others are divided by.
scale_factors_last <- function(names, model) {
  is_fraction <- model$upper[names] == 1 & model$lower[names] >= 0
  names[order(toupper(names) == "F", is_fraction)]
}

# Points of a ridge are good to about a thousandth of their moves. A direction along which they
# move less than this share of the most is constant, and so is a weight known.
ridge_accuracy <- 5e-3

# Named weights of the columns of `moves` whose sums are 0 in every row. Each has a column of its
# own, with weight 1, and otherwise only the last columns that span the rest.
constant_weights <- function(moves) {
  sizes <- sqrt(colSums(moves^2))
  moves <- sweep(moves, 2L, sizes, "/")[, sizes > 0, drop = FALSE]
  if (ncol(moves) < 2L) {
    return(list())
  }
  # This pivoting moves only the dependent columns, and so keeps the order of the others.
  backward <- moves[, rev(colnames(moves)), drop = FALSE]
  decomposition <- qr(backward, tol = ridge_accuracy)
  dependent <- colnames(backward)[decomposition$pivot[-seq_len(decomposition$rank)]]
  lapply(intersect(colnames(moves), dependent), function(name) {
    shares <- qr.coef(decomposition, moves[, name])
    shares <- shares[which(abs(shares) > ridge_accuracy)]
    whole_weights(c(stats::setNames(1, name), -shares * sizes[[name]] / sizes[names(shares)]))
  })
}

# The least whole numbers in these proportions if they are small, or else the shortest decimals.
whole_weights <- function(weights) {
  is_near <- function(rounded, exact) abs(rounded / exact - 1) < ridge_accuracy
  for (multiple in 1:3) {
    whole <- round(multiple * weights)
    if (all(is_near(whole, multiple * weights) & abs(whole) <= most_whole_weight)) {
      return(whole)
    }
  }
  # A weight such as 2.54 must be exact, or the sum drifts along an endless ridge.
  vapply(weights, function(weight) {
    candidates <- signif(weight, 1:7)
    candidates[abs(candidates / weight - 1) < decimal_accuracy][[1L]]
  }, 0)
}

# Beyond this, any number is within `ridge_accuracy` of some fraction too often for that to tell.
most_whole_weight <- 12
decimal_accuracy <- 1e-4

product_code <- function(weights, parameters) {
  joined <- function(weights) {
    weights <- weights[intersect(parameters, names(weights))]
    powers <- Map(
      function(name, power) if (power == 1) as.name(name) else call("^", as.name(name), power),
      names(weights), unname(weights)
    )
    Reduce(function(left, right) call("*", left, right), powers)
  }
  above <- joined(weights[weights > 0])
  if (all(weights > 0)) above else call("/", above, joined(-weights[weights < 0]))
}

sum_code <- function(weights, parameters) {
  weights <- weights[order(weights < 0, match(names(weights), parameters))]
  part <- function(i) {
    name <- as.name(names(weights)[[i]])
    if (abs(weights[[i]]) == 1) name else call("*", abs(weights[[i]]), name)
  }
  add <- function(left, i) call(if (weights[[i]] > 0) "+" else "-", left, part(i))
  Reduce(add, seq_along(weights)[-1L], part(1L))
}

# The code of such a combination from its text, or NULL. Text that could run anything but
# arithmetic on the `parameters` is no combination.
combination_in <- function(text, parameters) {
  code <- or_null(str2lang(text))
  is_arithmetic <- function(code) {
    if (!is.call(code)) {
      return(is.numeric(code) || is.name(code) && as.character(code) %in% parameters)
    }
    deparse1(code[[1L]]) %in% c("+", "-", "*", "/", "^", "(") &&
      all(vapply(as.list(code)[-1L], is_arithmetic, NA))
  }
  if (length(all.vars(code)) > 0L && is_arithmetic(code)) code
}
