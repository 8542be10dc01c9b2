# Small models with covariance structures and fields, from seeds. Each has its `covariance` as a
# plain function of the `parameters`, which have the package's names.

structure_shares <- c(
  `fa-1` = 3, `fa-2` = 1, `fa-pedigree` = 1, cs = 2, `cs-hom` = 1, ar1 = 2, `ar1-het` = 1,
  `field-residual` = 2, `field-sites` = 1, `field-nugget` = 2, `series-residual` = 1, matern = 1,
  `matern-residual` = 1, loglinear = 1, product = 1
)

# A parameter's type gives its range, and how true values and random starts are drawn.
typed <- function(type, names) setNames(rep(type, length(names)), names)

draw_typed <- function(types, zeros = 0) {
  vapply(types, function(type) {
    switch(type,
      variance = runif(1L, 0.1, 1.2) * !by_chance(zeros), loading = rnorm(1L, 0.4, 0.6),
      correlation = runif(1L, -0.2, 0.9), range = exp(runif(1L, -1, 1.5)), fixed = rnorm(1L, 0, 0.4)
    )
  }, 0)
}

serial_matrix <- function(rho, positions) rho^abs(outer(positions, positions, "-"))
same_matrix <- function(values) 1 * outer(values, values, "==")

matern_matrix <- function(distances, range, nu) {
  x <- distances / range
  ifelse(distances == 0, 1, ifelse(x > 600, 0, 2 * (x / 2)^nu * besselK(x, nu) / gamma(nu)))
}

# Lines at sites, with gaps. `matrix` gives the sites' covariance.
structured_layout <- function(kind) {
  sites <- if (kind == "fa-2") 5L else draw_one(3:4)
  lines <- if (kind == "fa-pedigree") 16L else draw_one(8:13)
  data <- expand.grid(site = factor(letters[seq_len(sites)]), g = paste0("a", 25L - seq_len(lines)))
  is_replicated <- !kind %in% c("fa-pedigree", "ar1")
  kept <- seq_len(nrow(data))[-sample(nrow(data), 3L)]
  data <- data[c(kept, sample(nrow(data), 15L * is_replicated)), ]
  pedigree <- if (kind %in% c("fa-pedigree", "product")) draw_pedigree(24L, TRUE)
  g <- as.character(data$g)
  related <- if (is.null(pedigree)) same_matrix(g) else pedigree$additive[g, g]
  term <- if (is.null(pedigree)) "g" else "genetic"
  columns <- paste0("site", levels(data$site))
  model <- site_matrix(kind, term, columns)
  at <- as.integer(data$site)
  entry <- function(type, value) list(type = type, of = function(p) value(model$matrix(p)))
  quantities <- setNames(
    list(
      entry("variance", function(m) m[2L, 2L]),
      entry("correlation", function(m) m[1L, 3L] / sqrt(m[1L, 1L] * m[3L, 3L]))
    ),
    c(paste0(term, "_siteb"), paste0(if (term == "g") "r_g" else "rg", "_sitea_sitec"))
  )
  # Two steps of a series have the correlation rho^2.
  limits <- list(ar1 = c(0, 1), cs = c(-1 / (sites - 1), 1))
  quantities[[2L]]$limits <- limits[[sub("-.*", "", kind)]]
  list(
    data = data, text = model$text, parameters = c(model$parameters, residual = "variance"),
    arguments = list(pedigree = pedigree$table), quantities = if (kind != "product") quantities,
    covariance = function(p) model$matrix(p)[at, at] * related + diag(p[["residual"]], length(at))
  )
}

site_matrix <- function(kind, term, columns) {
  size <- length(columns)
  inner <- paste0("0 + site | ", if (term == "g") "g" else "genetic(g)")
  if (kind == "product") {
    return(list(
      text = "(1 | genetic(g)) + (1 | genetic(g):site)",
      parameters = typed("variance", c("genetic", "genetic:site")),
      matrix = function(p) p[["genetic"]] + diag(p[["genetic:site"]], size)
    ))
  }
  if (startsWith(kind, "fa")) {
    factors <- 1L + (kind == "fa-2")
    loadings <- paste0("loading", rep(seq_len(factors), each = size), "_", columns)
    specific <- paste0("specific_", columns)
    return(list(
      text = sprintf("fa(%s, k = %d)", inner, factors),
      parameters = c(typed("loading", loadings), typed("variance", specific)),
      matrix = function(p) tcrossprod(matrix(p[loadings], size)) + diag(p[specific])
    ))
  }
  is_serial <- startsWith(kind, "ar1")
  is_one <- kind %in% c("ar1", "cs-hom")
  scales <- if (is_one) "var_g" else paste0("sd_g_", columns)
  list(
    text = sprintf("%s(%s, hom = %s)", if (is_serial) "ar1" else "cs", inner, is_one),
    parameters = c(typed("variance", scales), rho_g = "correlation"),
    matrix = function(p) {
      rho <- p[["rho_g"]]
      pattern <- if (is_serial) serial_matrix(rho, seq_len(size)) else rho + diag(1 - rho, size)
      if (!is_serial && isTRUE(rho < -1 / (size - 1) - 1e-12)) pattern <- NaN * pattern
      pattern * if (is_one) p[[scales]] else tcrossprod(p[scales])
    }
  )
}

# Plots in a field, with some empty and a row left out.
field_layout <- function(kind) {
  sites <- if (kind %in% c("field-sites", "series-residual")) c("a", "b") else "a"
  rows <- c(1:3, 5:draw_one(6:8))
  data <- expand.grid(row = rows, col = seq_len(7L - length(sites)), site = sites)
  data <- data[-sample(nrow(data), 4L), ]
  data$g <- factor(sample(rep_len(1:10, nrow(data))))
  data[c("u", "v")] <- data[c("row", "col")] + runif(2L * nrow(data), -0.4, 0.4)
  nu <- draw_one(c(0.5, 1, 1.5))
  distances <- as.matrix(dist(data[c("u", "v")]))
  field <- function(p, site = "") {
    serial_matrix(p[[paste0("rho_row", site)]], data$row) *
      serial_matrix(p[[paste0("rho_col", site)]], data$col)
  }
  rhos <- typed("correlation", c("rho_row", "rho_col"))
  matern <- sprintf("matern(u, v, nu = %s)", nu)
  as_residual <- function(text, parameters, kernel) {
    list(
      text = "(1 | g)", arguments = list(residual = reformulate(text)),
      parameters = c(g = "variance", parameters),
      covariance = function(p) p[["g"]] * same_matrix(data$g) + kernel(p)
    )
  }
  as_term <- function(text, parameters, kernel) {
    list(
      text = paste0("(1 | ", text, ")"),
      parameters = c(typed("variance", c(text, "residual")), parameters),
      covariance = function(p) p[[text]] * kernel(p) + diag(p[["residual"]], nrow(data))
    )
  }
  residual <- c(residual = "variance")
  by_site <- c(
    typed("variance", c("residual_a", "residual_b")),
    typed("correlation", outer(names(rhos), c("_a", "_b"), paste0))
  )
  at_site <- function(p, site) {
    p[[paste0("residual_", site)]] * field(p, paste0("_", site)) * tcrossprod(data$site == site)
  }
  model <- switch(kind,
    `field-residual` = as_residual("ar1(row):ar1(col)", c(residual, rhos), function(p) {
      p[["residual"]] * field(p)
    }),
    `field-sites` = as_residual("ar1(row):ar1(col) | site", by_site, function(p) {
      at_site(p, "a") + at_site(p, "b")
    }),
    `series-residual` = as_residual("ar1(row):col:site", c(residual, rhos[1L]), function(p) {
      p[["residual"]] * serial_matrix(p[["rho_row"]], data$row) *
        same_matrix(paste(data$col, data$site))
    }),
    `matern-residual` = as_residual(matern, c(residual, range = "range"), function(p) {
      p[["residual"]] * matern_matrix(distances, p[["range"]], nu)
    }),
    loglinear = as_residual("loglinear(u)", c(residual, residual_u = "fixed"), function(p) {
      diag(p[["residual"]] * exp(p[["residual_u"]] * data$u))
    }),
    `field-nugget` = as_term("ar1(row):ar1(col)", rhos, field),
    matern = as_term(matern, c(range = "range"), function(p) {
      matern_matrix(distances, p[["range"]], nu)
    })
  )
  c(model, list(data = data))
}

generated_structure <- function(seed) {
  set.seed(seed)
  kind <- generated_kind(seed, structure_shares)
  is_field <- grepl("field|series|matern|loglinear", kind)
  model <- if (is_field) field_layout(kind) else structured_layout(kind)
  types <- model$parameters
  truth <- draw_typed(types, zeros = 0.2)
  is_residual <- startsWith(names(types), "residual") & types == "variance"
  truth[is_residual] <- runif(sum(is_residual), 0.2, 1)
  data <- model$data
  data$x <- rnorm(nrow(data))
  root <- chol(model$covariance(truth) + diag(1e-8, nrow(data)))
  data$y <- 3 + data$x / 2 + drop(rnorm(nrow(data)) %*% root)
  # A loading's value depends on the anchors, which the search does not know.
  asked <- names(types)[types != "loading" & !startsWith(names(types), "sd_")]
  if (startsWith(kind, "cs")) asked <- setdiff(asked, "rho_g")
  direct <- Map(function(name) list(type = types[[name]], of = function(p) p[[name]]), asked)
  quantities <- c(model$quantities, direct)
  method <- draw_one(c("REML", "ML"))
  formula <- reformulate(c("x", model$text), "y")
  backend <- draw_one(c("auto", "sparse"))
  list(
    parameters = types, covariance = model$covariance, y = data$y, method = method, data = data,
    fixed = cbind(1, data$x), quantities = quantities[sample(length(quantities), 2L)],
    control = profile_control(points = if (by_chance(0.4)) 0 else 21, backend = backend),
    profile = function(...) {
      do.call(pedigree_profile, c(list(formula, data, method = method, ...), model$arguments))
    }
  )
}

structure_deviance <- function(model, point) {
  root <- tryCatch(chol(model$covariance(point)), error = function(e) NULL)
  if (is.null(root) || anyNA(root) || min(diag(root)) < 1e-5 * max(diag(root))) {
    return(no_likelihood)
  }
  white <- backsolve(root, cbind(model$fixed, model$y), transpose = TRUE)
  pivots <- abs(diag(qr.R(qr(white, tol = 0))))
  restricted <- if (model$method == "REML") sum(2 * log(pivots[1:2]) - log(2 * pi)) else 0
  length(model$y) * log(2 * pi) + 2 * sum(log(diag(root))) + pivots[[3L]]^2 + restricted
}

# As plain_search(). A parameter is held at its value, and another quantity by growing penalties.
structure_search <- function(model) {
  types <- model$parameters
  function(held, near, draws, ...) {
    limits <- vapply(types, function(type) quantity_range(list(type = type)), c(0, 0))
    is_direct <- any(names(held) %in% names(types))
    target <- if (length(held) > 0L) held[[1L]]$value
    if (is_direct) limits[, names(held)] <- target
    descend <- function(point) {
      for (weight in if (length(held) == 0L || is_direct) 0 else c(1e2, 1e4, 1e6)) {
        loss <- function(p) {
          miss <- if (weight > 0) (held[[1L]]$of(p) - target) / (0.1 + abs(target)) else 0
          min(structure_deviance(model, p) + weight * miss^2, no_likelihood, na.rm = TRUE)
        }
        point <- pmin(pmax(point, limits[1L, ]), limits[2L, ])
        scale <- 1 / (0.3 + abs(point))
        fit <- nlminb(point, loss, scale = scale, lower = limits[1L, ], upper = limits[2L, ])
        point <- fit$par
      }
      list(deviance = fit$objective, point = point)
    }
    near <- lapply(Filter(length, near), `[`, names(types))
    near <- Filter(function(point) all(is.finite(point)), near)
    fits <- lapply(c(near, replicate(draws, draw_typed(types), FALSE)), descend)
    fits <- c(fits, list(list(deviance = no_likelihood)))
    fits[[which.min(vapply(fits, `[[`, 0, "deviance"))]]
  }
}
