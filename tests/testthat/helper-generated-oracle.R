# Judges the profile of a generated model by a plain search. The search moves Cholesky factors
# whose entries are free, so a singular covariance matrix is no edge at which it could stall.

# By how much, in deviance, the search must differ from the package to refute it.
oracle_tolerance <- 0.01
# The deviance of a point at which there is no likelihood. nlminb() steps back from it.
no_likelihood <- 1e10
# These say nothing against a set. A jump in the `path` leaves the set right by its help page, and
# the search shares the likelihood whose `approximation` is in doubt.
idle_checks <- c("cutoff", "starts", "path", "approximation")

# A column for each entry: what a unit of it adds to the covariance matrix of the records.
entry_patterns <- function(block) {
  at <- which(lower.tri(block$entries, diag = TRUE), arr.ind = TRUE)
  patterns <- mapply(function(i, j) {
    pattern <- block$designs[[i]] %*% block$kernel %*% t(block$designs[[j]])
    c(if (i == j) pattern else pattern + t(pattern))
  }, at[, 1L], at[, 2L])
  `colnames<-`(patterns, block$entries[at])
}

# A likelihood is a function of a matrix of points. It gives the deviance of the first, and the
# differences from it to the others, which lie a small step away. It is NULL where there is none.
dense_likelihood <- function(model) {
  size <- length(model$y)
  patterns <- do.call(cbind, lapply(model$blocks, entry_patterns))
  fixed <- model$fixed
  restricted <- model$method == "REML"
  function(points) {
    entries <- points[, colnames(patterns), drop = FALSE]
    root <- tryCatch(chol(matrix(patterns %*% entries[1L, ], size)), error = function(e) NULL)
    # Nearer to singular than this, rounding could pass for a better fit.
    if (is.null(root) || min(diag(root)) < 1e-5 * max(diag(root))) {
      return(NULL)
    }
    inverse <- chol2inv(root)
    weighted <- inverse %*% fixed
    errors <- solve(crossprod(fixed, weighted), tol = 0)
    effects <- errors %*% crossprod(weighted, model$y)
    for (held in intersect(colnames(fixed), colnames(points))) {
      shift <- points[1L, held] - effects[held, ]
      effects <- effects + errors[, held] * shift / errors[held, held]
    }
    residuals <- model$y - fixed %*% effects
    scores <- inverse %*% residuals
    deviance <- size * log(2 * pi) + 2 * sum(log(diag(root))) + sum(residuals * scores)
    if (restricted) {
      deviance <- deviance - c(determinant(errors)$modulus) - ncol(fixed) * log(2 * pi)
      inverse <- inverse - weighted %*% tcrossprod(errors, weighted)
    }
    changes <- entries %*% crossprod(patterns, c(inverse - tcrossprod(scores)))
    list(deviance = deviance, changes = changes[-1L] - changes[[1L]])
  }
}

package_likelihood <- function(result) {
  function(points) {
    deviances <- tryCatch(-2 * loglik_at(result, points), error = function(e) NA)
    if (all(is.finite(deviances))) {
      list(deviance = deviances[[1L]], changes = deviances[-1L] - deviances[[1L]])
    }
  }
}

# The cells of all Cholesky factors, with the rows of each held quantity first in its block, and
# the matrix that sums their products into the entries.
factor_cells <- function(blocks, held) {
  cells <- do.call(rbind, lapply(seq_along(blocks), function(b) {
    here <- Filter(function(quantity) identical(quantity$block, b), held)
    first <- unlist(lapply(here, `[[`, "rows"))
    rows <- union(first, seq_along(blocks[[b]]$designs))
    at <- which(lower.tri(diag(length(rows)), diag = TRUE), arr.ind = TRUE)
    cbind(block = b, row = rows[at[, 1L]], place = at[, 1L], column = at[, 2L])
  }))
  cells <- as.data.frame(cells)
  column <- paste(cells$block, cells$column)
  pairs <- which(outer(column, column, "==") & outer(cells$row, cells$row, ">="), arr.ind = TRUE)
  entries <- mapply(function(i, j) {
    blocks[[cells$block[i]]]$entries[cells$row[i], cells$row[j]]
  }, pairs[, 1L], pairs[, 2L])
  sums <- `colnames<-`(1 * outer(entries, unique(entries), "=="), unique(entries))
  list(cells = cells, pairs = pairs, sums = sums)
}

# The points at which the `held` quantities have their values. `points()` maps rows of coordinates
# onto them, and `coordinates()` finds a start near a point. `effects` names free fixed effects.
held_space <- function(model, held, effects) {
  layout <- factor_cells(model$blocks, held)
  cells <- layout$cells
  effects <- setdiff(effects, names(held))
  free <- rep(TRUE, nrow(cells) + length(effects))
  lower <- rep(-Inf, length(free))
  for (name in names(held)) {
    quantity <- held[[name]]
    if (quantity$type == "fixed") next
    # The cells (1, 1), (2, 1) and (2, 2) of the quantity's factor.
    at <- held[[name]]$at <- which(cells$block == quantity$block & cells$place <= 2L)
    free[at[[length(quantity$rows)]]] <- FALSE
    if (quantity$type == "correlation") lower[at[-2L]] <- 0
  }
  points <- function(coordinates) {
    x <- matrix(0, nrow(coordinates), length(free))
    x[, free] <- coordinates
    values <- NULL
    for (name in names(held)) {
      quantity <- held[[name]]
      value <- quantity$value
      at <- quantity$at
      switch(quantity$type,
        fixed = values <- matrix(value, nrow(x), dimnames = list(NULL, name)),
        variance = x[, at[[1L]]] <- sqrt(value),
        covariance = x[, at[[2L]]] <- value / x[, at[[1L]]],
        correlation = x[, at[2:3]] <- outer(x[, at[[3L]]], c(value, sqrt(1 - value^2))),
        h2 = {
          others <- which(cells$block != quantity$block & cells$row == quantity$rows)
          x[, others] <- x[, others] * sqrt(1 - value)
          rest <- rowSums(x[, others, drop = FALSE]^2) + sum(model$link_variance)
          x[, at[[1L]]] <- sqrt(rest * value / (1 - value) / quantity$scale)
        }
      )
    }
    products <- x[, layout$pairs[, 1L], drop = FALSE] * x[, layout$pairs[, 2L], drop = FALSE]
    fixed <- `colnames<-`(x[, -seq_len(nrow(cells)), drop = FALSE], effects)
    cbind(products %*% layout$sums, fixed, values)
  }
  coordinates <- function(point, ridge) {
    x <- unlist(lapply(seq_along(model$blocks), function(b) {
      rows <- cells$row[cells$block == b & cells$column == 1L]
      covariance <- matrix(point[c(model$blocks[[b]]$entries[rows, rows])], length(rows))
      root <- t(chol(covariance + diag(ridge * (1 + diag(covariance)), length(rows))))
      root[lower.tri(root, diag = TRUE)]
    }))
    for (quantity in held) {
      at <- quantity$at
      if (quantity$type == "correlation") x[at[[3L]]] <- sqrt(sum(x[at[2:3]]^2))
      if (quantity$type == "h2") {
        others <- which(cells$block != quantity$block & cells$row == quantity$rows)
        x[others] <- x[others] / sqrt(1 - quantity$value)
      }
    }
    unname(c(x, point[effects])[free])
  }
  draw <- function() pmax(rnorm(sum(free), sd = 0.8), lower[free] + 0.2)
  list(points = points, coordinates = coordinates, draw = draw, lower = lower[free])
}

descend <- function(likelihood, space, start) {
  step <- 1e-6
  steps <- rbind(numeric(length(start)), diag(step, length(start)))
  best <- list(deviance = no_likelihood)
  last <- NULL
  evaluate <- function(x) {
    if (!identical(x, last$x)) {
      points <- space$points(steps + rep(x, each = nrow(steps)))
      found <- if (all(is.finite(points))) likelihood(points)
      if (is.null(found)) found <- list(deviance = no_likelihood, changes = 0 * start)
      last <<- c(found, list(x = x + 0, point = points[1L, ]))
      if (last$deviance < best$deviance) best <<- last
    }
    last
  }
  if (evaluate(start)$deviance < no_likelihood && length(start) > 0L) {
    nlminb(
      start, function(x) evaluate(x)$deviance, function(x) evaluate(x)$changes / step,
      lower = space$lower, control = list(rel.tol = 1e-7, iter.max = 100L, eval.max = 150L)
    )
  }
  best
}

# The best fit with `held`, from each point of `near` and from `draws` random starts. The `ridge`
# moves a start off a singular matrix, where the gradient of a factor vanishes.
plain_search <- function(model, likelihood, effects) {
  function(held, near, draws, ridge = 0.03) {
    space <- held_space(model, c(model$known, held), effects)
    near <- Filter(function(point) length(point) > 0L && all(is.finite(point)), near)
    starts <- c(lapply(near, space$coordinates, ridge), replicate(draws, space$draw(), FALSE))
    fits <- lapply(starts, descend, likelihood = likelihood, space = space)
    fits <- c(fits, list(list(deviance = no_likelihood)))
    fits[[which.min(vapply(fits, `[[`, 0, "deviance"))]]
  }
}

quantity_range <- function(quantity) {
  if (!is.null(quantity$limits)) {
    return(quantity$limits)
  }
  switch(quantity$type,
    variance = , range = c(0, Inf), h2 = c(0, 1), correlation = c(-1, 1), c(-Inf, Inf)
  )
}

is_gaussian_residual <- function(quantity, model) {
  is_last <- is.null(quantity$block) || quantity$block == length(model$blocks)
  quantity$type == "variance" && is_last && !is.null(model$y)
}

# Where to test that the set holds an end that is no crossing. An infinite value, an h2 of 1, and a
# residual of 0, where V may be singular, are limits, for which a value on the way stands in.
inner_value <- function(end, other_end, quantity, model) {
  if (is.infinite(end)) {
    return(sign(end) * (5 + if (is.finite(other_end)) 2 * abs(other_end) else 0))
  }
  if (is_gaussian_residual(quantity, model)) {
    return(max(end, 1e-7))
  }
  # As a field's correlation nears 1, its variance may grow without limit.
  if (all(quantity$type == "correlation", !is.null(model$covariance))) {
    return(end * (1 - 1e-4))
  }
  if (any(quantity$type != "h2", end < 1)) {
    return(end)
  }
  max(if (is.null(model$y)) 0.95 else 1 - 1e-7, min(other_end, 1 - 1e-7))
}

# The best fit at a value of a term, with its deviance from the package's maximum.
search_at <- function(case, term, value, ...) {
  held <- setNames(list(c(case$model$quantities[[term]], value = value)), term)
  found <- case$search(held, ...)
  deviance <- found$deviance - case$deviance
  list(
    point = found$point, excess = deviance - qchisq(0.95, 1),
    text = sprintf("deviance %.4f at %.6g", deviance, value)
  )
}

# For a value that should be in the set. Before the search denies that, it tries more starts, and
# the package's own fit there and the nearest points of its curve.
search_inside <- function(case, term, value, draws) {
  found <- search_at(case, term, value, list(case$top), draws)
  if (found$excess <= oracle_tolerance) {
    return(found)
  }
  curve <- case$curves[case$curves$term == term, ]
  curve <- curve[head(order(abs(curve$value - value)), 2L), ]
  points_of <- function(table) {
    table <- table[startsWith(names(table), "par.")]
    names(table) <- substring(names(table), 5L)
    lapply(seq_len(nrow(table)), function(i) unlist(table[i, ]))
  }
  near <- c(points_of(curve), points_of(suppressWarnings(profile_at(case$result, value, term))))
  search_at(case, term, value, c(near, list(found$point, case$top)), 4L * case$draws, 1e-6)
}

# What the search holds against one end of one piece of a set, or NULL. `side` is 1 or 2.
refute_end <- function(case, sets, piece, side) {
  term <- sets$term[[piece]]
  quantity <- case$model$quantities[[term]]
  ends <- c(sets$conf.low[[piece]], sets$conf.high[[piece]])
  end <- ends[[side]]
  other_end <- ends[[3L - side]]
  status <- c(sets$low.status[[piece]], sets$high.status[[piece]])[[side]]
  limit <- quantity_range(quantity)[[side]]
  says <- function(text) {
    sprintf("%s end %.6g (%s): %s", c("lower", "upper")[[side]], end, status, text)
  }
  if (status != "crossing") {
    if (!isTRUE(all.equal(end, limit, tolerance = 1e-6))) {
      return(says("the quantity can go further"))
    }
    found <- search_inside(case, term, inner_value(limit, other_end, quantity, case$model), 0L)
    return(if (found$excess > oracle_tolerance) says(found$text))
  }
  found <- search_inside(case, term, end, case$draws)
  if (abs(found$excess) > oracle_tolerance) {
    return(says(found$text))
  }
  reach <- min(abs(end - c(sets$estimate[[piece]], other_end, limit)), 1 + abs(end), na.rm = TRUE)
  beyond <- end + c(-0.1, 0.1)[[side]] * reach
  if (any(sets$conf.low <= beyond & beyond <= sets$conf.high, na.rm = TRUE)) {
    return(NULL)
  }
  found <- search_at(case, term, beyond, list(found$point), 0L, 1e-3)
  if (found$excess < -oracle_tolerance) says(found$text)
}

# A glmer or glmmTMB fit's estimates, under the package's names.
fitted_point <- function(model) {
  conditional <- function(parts) if (inherits(model$fit, "glmmTMB")) parts$cond else parts
  covariances <- conditional(nlme::VarCorr(model$fit))
  entries <- Map(
    function(block, covariance) setNames(c(covariance), block$entries),
    model$blocks, covariances[order(names(covariances))]
  )
  point <- c(unlist(entries), conditional(nlme::fixef(model$fit)))
  point[!duplicated(names(point))]
}

refute_maximum <- function(case, likelihood, estimates) {
  model <- case$model
  differs <- function(point, deviance, label) {
    found <- if (all(is.finite(c(point, deviance)))) likelihood(rbind(point))
    if (!is.null(found) && abs(found$deviance - deviance) > oracle_tolerance) {
      sprintf("%s is %.4f, but %.4f at its estimates", label, deviance, found$deviance)
    }
  }
  found <- case$search(list(), list(case$top), case$draws)
  c(
    differs(estimates, case$deviance, "-2 logLik"),
    if (!is.null(model$fit)) {
      differs(fitted_point(model), -2 * c(logLik(model$fit)), "the fit's -2 logLik")
    },
    if (found$deviance < case$deviance - oracle_tolerance) {
      sprintf("a fit is better by %.4f in deviance", case$deviance - found$deviance)
    }
  )
}

# What the search holds against a result, named by term.
refutations <- function(model, result) {
  top <- coef(result)
  entries <- unique(unlist(lapply(model$blocks, `[[`, "entries")))
  gaussian <- !is.null(model$y)
  # The dense formula fits all fixed effects, and loglik_at() those that are no parameters.
  effects <- if (!gaussian) setdiff(names(top), c(entries, "residual"))
  likelihood <- if (gaussian) dense_likelihood(model) else package_likelihood(result)
  case <- list(
    model = model, top = top, deviance = -2 * c(logLik(result)), draws = if (gaussian) 3L else 2L,
    search = plain_search(model, likelihood, effects),
    result = result, curves = as.data.frame(result)
  )
  if (!is.null(model$covariance)) {
    entries <- names(model$parameters)
    likelihood <- function(points) list(deviance = structure_deviance(model, points[1L, ]))
    case$search <- structure_search(model)
  }
  faults <- refute_maximum(case, likelihood, top[c(entries, effects)])
  if (length(faults) > 0L) {
    return(c(maximum = toString(faults)))
  }
  all_sets <- as.data.frame(tidy(result))
  for (term in names(model$quantities)) {
    sets <- all_sets[all_sets$term == term, ]
    if (nrow(sets) == 0L) faults[term] <- "there is no set"
    resolved <- which(cbind(sets$low.status, sets$high.status) != "unresolved", arr.ind = TRUE)
    found <- unlist(Map(refute_end, list(case), list(sets), resolved[, 1L], resolved[, 2L]))
    if (length(found) > 0L) faults[term] <- paste(found, collapse = "; ")
  }
  faults
}

generated_verdicts <- c("right", "right, check failed", "flagged", "wrong in silence", "refused")

# The verdict on one model, with its reasons and the CPU seconds of the package.
judge_generated <- function(model) {
  force(model)
  time <- system.time(gcFirst = FALSE, result <- tryCatch(
    suppressMessages(suppressWarnings(
      model$profile(quantity = names(model$quantities), control = model$control)
    )),
    error = identity
  ))
  report <- function(verdict, details) {
    data.frame(verdict, details = paste(details, collapse = " | "), package = sum(time[1:2]))
  }
  if (inherits(result, "error")) {
    return(report("refused", paste0(class(result)[[1L]], ": ", conditionMessage(result))))
  }
  faults <- refutations(model, result)
  sets <- tidy(result)
  unresolved <- sets$term[sets$low.status == "unresolved" | sets$high.status == "unresolved"]
  checks <- profile_checks(result)
  failed <- checks[checks$ok %in% FALSE & checks$check != "cutoff", ]
  doubted <- c(unresolved, failed$term[!failed$check %in% idle_checks])
  # Doubt about any term bears on the maximum, and doubt about the whole model on every term.
  if (length(doubted) > 0L) doubted <- c(doubted, "maximum", if (anyNA(doubted)) sets$term)
  verdict <- if (!all(names(faults) %in% doubted)) {
    "wrong in silence"
  } else if (length(faults) + length(unresolved) > 0L) {
    "flagged"
  } else if (nrow(failed) > 0L) {
    "right, check failed"
  } else {
    "right"
  }
  report(verdict, c(
    sprintf("%s: %s", names(faults), faults), sprintf("%s: unresolved", unresolved),
    sprintf("%s: `%s` failed", failed$term, failed$check)
  ))
}
