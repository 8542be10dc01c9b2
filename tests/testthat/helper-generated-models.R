# Small mixed models from seeds. Each is a call of the package, and beside it the same model as
# dense matrices that owe nothing to the package. helper-generated-oracle.R judges the results.

# Each kind's share of the seeds. Kinds that take seconds to profile have small shares.
generated_shares <- c(
  groups = 4, nested = 4, crossed = 4, slopes = 8, `slopes-diagonal` = 4, `slopes-crossed` = 3,
  pedigree = 4, `pedigree-repeated` = 3, `pedigree-slopes` = 4, maternal = 3, `direct-maternal` = 4,
  dominance = 3, `dense-K` = 3, `sparse-K` = 3, `singular-K` = 3, Kinv = 3, genotypes = 3,
  `single-step` = 3, `traits-2` = 6, `traits-2-groups` = 3, `traits-3` = 2,
  `probit-groups` = 2, `probit-pedigree` = 1, `logit-groups` = 2, `logit-pedigree` = 1,
  `ordinal-groups` = 2, `ordinal-pedigree` = 1, `poisson-groups` = 2, `poisson-pedigree` = 1,
  `poisson-crossed` = 1, `poisson-slopes` = 3, `probit-slopes` = 1, `logit-slopes` = 1,
  `ordinal-slopes` = 1, glmer = 2, glmmTMB = 2
)

# A stride that shares no factor with their sum spreads any run of seeds over the kinds.
generated_kind <- function(seed, shares = generated_shares) {
  deck <- rep(names(shares), shares)
  deck[(seed * 37) %% length(deck) + 1]
}

draw_one <- function(choices) choices[[sample.int(length(choices), 1L)]]
by_chance <- function(probability) runif(1L) < probability
incidence_of <- function(values, levels = unique(values)) {
  matches <- outer(as.character(values), as.character(levels), "==")
  1 * (matches & !is.na(matches))
}

# Parents come first, and odd rows are male. Without `deep`, all parents are founders.
draw_pedigree <- function(size, deep) {
  sire <- dam <- rep(NA_integer_, size)
  for (i in 9:size) {
    parents <- if (deep && i > size / 2 + 4) 9:14 else 1:8
    sire[i] <- draw_one(parents[parents %% 2L == 1L])
    dam[i] <- draw_one(parents[parents %% 2L == 0L])
  }
  ids <- paste0("a", seq_len(size))
  additive <- dominance <- `dimnames<-`(diag(size), list(ids, ids))
  for (i in 9:size) {
    older <- seq_len(i - 1L)
    additive[i, older] <- additive[older, i] <- colMeans(additive[c(sire[i], dam[i]), older])
    additive[i, i] <- 1 + additive[sire[i], dam[i]] / 2
  }
  s <- sire[-(1:8)]
  d <- dam[-(1:8)]
  shared <- additive[s, s] * additive[d, d] + additive[s, d] * additive[d, s]
  dominance[-(1:8), -(1:8)] <- shared / 4
  diag(dominance) <- 1
  table <- data.frame(id = ids, sire = ids[sire], dam = ids[dam])
  list(table = table, additive = additive, dominance = dominance)
}

draw_markers <- function(ids, count) {
  counts <- replicate(count, sample(c(0, 1, 2, rbinom(length(ids) - 3L, 2L, runif(1L, 0.2, 0.8)))))
  dimnames(counts) <- list(ids, paste0("m", seq_len(count)))
  p <- colMeans(counts) / 2
  list(counts = counts, gcta = tcrossprod(scale(counts, 2 * p, sqrt(2 * p * (1 - p)))) / count)
}

# One covariance matrix. `designs` has a matrix of records by levels for each of its rows, and
# `entries` holds the package's names of its entries.
covariance_block <- function(name, designs, kernel = diag(ncol(designs[[1L]]))) {
  rows <- names(designs)
  size <- length(designs)
  pairs <- matrix("", size, size)
  if (size > 2L) {
    pairs[] <- outer(1:size, 1:size, function(i, j) {
      paste0("_", rows[pmin(i, j)], "_", rows[pmax(i, j)])
    })
  }
  entries <- matrix(paste0(name, "_cov", pairs), size)
  diag(entries) <- if (size == 1L) name else paste0(name, "_", rows)
  correlation <- switch(name, genetic = "rg", residual = "re", paste0("r_", name))
  correlations <- matrix(paste0(correlation, pairs), size)
  list(designs = designs, kernel = kernel, entries = entries, correlations = correlations)
}

# The random terms of a layout: their text, their blocks, and the arguments that they need.
grouped_terms <- function(layout, data) {
  intercepts <- function(name, values) covariance_block(name, list(incidence_of(values)))
  g <- incidence_of(data$g)
  slopes <- covariance_block("g", list(`(Intercept)` = g, x = g * data$x))
  switch(layout,
    groups = list(text = "(1 | g)", blocks = list(intercepts("g", data$g))),
    nested = list(
      text = "(1 | g / sex)",
      blocks = list(intercepts("g", data$g), intercepts("g:sex", paste(data$g, data$sex)))
    ),
    crossed = list(
      text = "(1 | g) + (1 | h)", blocks = list(intercepts("g", data$g), intercepts("h", data$h))
    ),
    slopes = list(text = "(x | g)", blocks = list(slopes)),
    `slopes-crossed` = list(
      text = "(x | g) + (1 | h)", blocks = list(slopes, intercepts("h", data$h))
    ),
    `slopes-diagonal` = list(
      text = "(x || g)",
      blocks = list(intercepts("g_(Intercept)", data$g), covariance_block("g_x", list(g * data$x)))
    )
  )
}

related_terms <- function(layout, data, pedigree, method) {
  ids <- pedigree$table$id
  additive <- pedigree$additive
  direct <- incidence_of(data$id, ids)
  dams <- incidence_of(pedigree$table$dam[match(data$id, ids)], ids)
  through <- function(name, kernel, design = direct) covariance_block(name, list(design), kernel)
  # `h2_scale` multiplies the genetic variance in h2. Without it, h2 is not asked for.
  with_pedigree <- function(text, ..., h2_scale = 1, arguments = list()) {
    arguments$pedigree <- pedigree$table
    list(text = text, blocks = list(...), arguments = arguments, h2_scale = h2_scale)
  }
  with_kernel <- function(kernel, ..., h2_scale = mean(diag(kernel)[data$id])) {
    list(blocks = list(through("genetic", kernel)), arguments = list(...), h2_scale = h2_scale)
  }
  genetic <- through("genetic", additive)
  # A centred matrix of more markers than records has no maximum under ML.
  many_markers <- method == "REML" && by_chance(0.5)
  markers <- draw_markers(ids, if (many_markers) 2L * length(ids) else length(ids) %/% 3L)
  sparse <- function(dense) Matrix::Matrix(dense * (abs(dense) > 1e-10), sparse = TRUE)
  switch(layout,
    pedigree = with_pedigree(NULL, genetic),
    `pedigree-repeated` = with_pedigree("(1 | id)", genetic, through("id", diag(length(ids)))),
    `pedigree-slopes` = with_pedigree(
      "(1 + x | genetic(id))",
      covariance_block("genetic", list(`(Intercept)` = direct, x = direct * data$x), additive),
      h2_scale = NULL
    ),
    maternal = with_pedigree(
      NULL, genetic, through("maternal", additive, dams),
      arguments = list(maternal = "dam")
    ),
    `direct-maternal` = with_pedigree(
      "(1 | genetic(id, dam))",
      covariance_block("genetic", list(id = direct, dam = dams), additive),
      h2_scale = NULL
    ),
    dominance = with_pedigree(
      "(1 | dominance(id))", genetic, through("dominance", pedigree$dominance)
    ),
    `dense-K` = {
      kernel <- additive / 2 + draw_markers(ids, 100L)$gcta / 4
      with_kernel(kernel, K = I(kernel))
    },
    `sparse-K` = with_kernel(additive, K = sparse(additive)),
    `singular-K` = with_kernel(markers$gcta, K = markers$gcta),
    Kinv = with_kernel(additive, Kinv = draw_one(list(identity, sparse))(solve(additive))),
    genotypes = with_kernel(markers$gcta, K = as_genotypes(markers$counts)),
    `single-step` = {
      typed <- tail(ids, length(ids) %/% 2L)
      genomic <- draw_markers(typed, 100L)$gcta
      regression <- additive[, typed] %*% solve(additive[typed, typed])
      joint <- additive + 0.8 * regression %*% (genomic - additive[typed, typed]) %*% t(regression)
      given <- single_step(pedigree$table, genomic, blend = 0.2, tune = FALSE)
      with_kernel(joint, pedigree = given, h2_scale = 1)
    }
  )
}

# Every animal has two records here. With only a few repeats the fixed effects could fit their
# differences exactly, and the ML likelihood would have no maximum.
repeated_layouts <- c("pedigree-repeated", "pedigree-slopes")

# Records with unequal groups, and the random terms that the layout puts on them.
draw_layout <- function(layout, size, method) {
  groups <- max(5L, size %/% draw_one(4:7))
  data <- data.frame(
    x = rnorm(size), sex = factor(rep_len(c("F", "M"), size)),
    g = factor(sort(c(rep(seq_len(groups), 2L), sample(groups, size - 2L * groups, TRUE)))),
    h = factor(sample(rep_len(1:5, size)))
  )
  terms <- grouped_terms(layout, data)
  if (is.null(terms)) {
    animals <- if (layout %in% repeated_layouts) size %/% 2L else size
    pedigree <- draw_pedigree(animals, deep = layout != "dominance")
    data$id <- rep_len(pedigree$table$id, size)
    terms <- related_terms(layout, data, pedigree, method)
  }
  c(terms, list(data = data))
}

# A block's effects on the records. Unless `regular`, a true variance may be 0 and a correlation
# -1 or 1.
draw_effects <- function(block, regular = FALSE) {
  size <- length(block$designs)
  root <- matrix(rnorm(size^2), size)
  if (regular) root <- root / 3 + diag(size) else if (by_chance(0.4)) root[, -1L] <- 0
  deviations <- runif(size, 0.4, 1.2) * (regular | runif(size) > 0.25)
  root <- root * deviations / sqrt(rowSums(root^2))
  # The ridge lets a singular kernel have a Cholesky factor, which unlike eigenvectors is unique.
  levels <- nrow(block$kernel)
  normals <- matrix(rnorm(levels * size), levels)
  effects <- crossprod(chol(block$kernel + diag(1e-8, levels)), normals)
  drop(do.call(cbind, block$designs) %*% c(effects %*% t(root)))
}
summed_effects <- function(blocks, ...) Reduce(`+`, lapply(blocks, draw_effects, ...))

# The variances, covariances and correlations of the blocks, with their places.
block_quantities <- function(blocks) {
  quantities <- list()
  for (b in seq_along(blocks)) {
    entries <- blocks[[b]]$entries
    for (i in seq_len(nrow(entries))) {
      quantities[[entries[i, i]]] <- list(type = "variance", block = b, rows = i)
      for (j in seq_len(i - 1L)) {
        place <- list(block = b, rows = c(j, i))
        quantities[[entries[i, j]]] <- c(type = "covariance", place)
        quantities[[blocks[[b]]$correlations[i, j]]] <- c(type = "correlation", place)
      }
    }
  }
  quantities
}

h2_quantity <- function(scale, row = 1L) {
  if (!is.null(scale)) list(type = "h2", block = 1L, rows = row, scale = scale)
}

# Quantities of different types, so that many variances do not crowd out the other types.
draw_quantities <- function(quantities, count) {
  by_type <- split(names(quantities), vapply(quantities, `[[`, "", "type"))
  types <- sample(length(by_type), min(count, length(by_type)))
  quantities[vapply(by_type[types], draw_one, "")]
}

# Whether a residual variance of these records alone is safe. As it goes to 0, the likelihood has no
# maximum if the random terms leave so few contrasts that the fixed effects can fit them, or if a
# slope can cancel an intercept in a single record.
bounds_residual <- function(records, blocks, layout) {
  covariance <- 0
  for (block in blocks) {
    for (design in block$designs) covariance <- covariance + design %*% block$kernel %*% t(design)
  }
  contrasts <- sum(records) - qr(covariance[records, records])$rank
  contrasts >= 5L || (contrasts == 0L && !grepl("slopes", layout, fixed = TRUE))
}

gaussian_model <- function(layout) {
  method <- draw_one(c("REML", "ML"))
  size <- draw_one(if (layout %in% repeated_layouts) 40:70 else 20:60)
  model <- draw_layout(layout, size, method)
  data <- model$data
  arguments <- c(model$arguments, list(method = method))
  if (by_chance(0.25)) arguments$weights <- runif(size, 0.3, 3)
  noise <- diag(1 / sqrt(if (is.null(arguments$weights)) rep(1, size) else arguments$weights))
  residuals <- list(covariance_block("residual", list(noise)))
  sexes <- list(data$sex == "F", data$sex == "M")
  if (by_chance(0.2) && all(vapply(sexes, bounds_residual, NA, model$blocks, layout))) {
    arguments$residual <- ~sex
    model$h2_scale <- NULL
    residuals <- lapply(c("F", "M"), function(sex) {
      covariance_block(paste0("residual_", sex), list(noise * (data$sex == sex)))
    })
  }
  data$y <- 3 + data$x / 2 + summed_effects(model$blocks) + summed_effects(residuals, TRUE)
  blocks <- c(model$blocks, residuals)
  quantities <- block_quantities(blocks)
  known <- list()
  if (by_chance(0.15)) {
    holdable <- Filter(function(quantity) {
      quantity$type == "correlation" || length(blocks[[quantity$block]]$designs) == 1L
    }, quantities)
    known <- holdable[sample(length(holdable), 1L)]
    known[[1L]]$value <- round(runif(1L, 0.2, 0.9), 2L)
    arguments$known <- vapply(known, `[[`, 0, "value")
    quantities <- Filter(function(quantity) quantity$block != known[[1L]]$block, quantities)
  } else {
    quantities$h2 <- h2_quantity(model$h2_scale)
  }
  quantities$x <- list(type = "fixed")
  formula <- reformulate(c("x", model$text), "y")
  list(
    blocks = blocks, known = known, quantities = draw_quantities(quantities, draw_one(1:2)),
    y = data$y, fixed = cbind(`(Intercept)` = 1, x = data$x), method = method, data = data,
    profile = function(...) do.call(pedigree_profile, c(list(formula, data, ...), arguments))
  )
}

# The traits are stacked, and the rows of the gaps are dropped.
traits_model <- function(count, layout) {
  method <- draw_one(c("REML", "ML"))
  size <- draw_one(if (count == 2L) 26:40 else 26:30)
  model <- draw_layout(layout, size, method)
  traits <- letters[seq_len(count)]
  observed <- rep(TRUE, size * count)
  if (by_chance(0.7)) observed[sample(size, 6L) + size * (sample(count, 6L, TRUE) - 1L)] <- FALSE
  stacked <- function(design) {
    designs <- lapply(seq_len(count), function(i) (diag(count)[, i] %x% design)[observed, ])
    setNames(designs, traits)
  }
  term <- model$blocks[[1L]]
  blocks <- list(
    covariance_block(term$entries[[1L]], stacked(term$designs[[1L]]), term$kernel),
    covariance_block("residual", stacked(diag(size)))
  )
  fixed <- do.call(cbind, stacked(cbind(1, model$data$x)))
  colnames(fixed) <- paste0(rep(traits, each = 2L), c(":(Intercept)", ":x"))
  y <- drop(fixed %*% rep(c(3, 0.5), count)) + draw_effects(blocks[[1L]]) +
    draw_effects(blocks[[2L]], TRUE)
  data <- model$data
  data[traits] <- matrix(replace(rep(NA, size * count), observed, y), size)
  quantities <- block_quantities(blocks)
  quantities$h2_b <- h2_quantity(model$h2_scale, 2L)
  quantities$`a:x` <- list(type = "fixed")
  formula <- reformulate(c("x", model$text), str2lang(paste0("cbind(", toString(traits), ")")))
  arguments <- c(model$arguments, list(method = method))
  list(
    blocks = blocks, quantities = draw_quantities(quantities, if (count == 2L) 2L else 1L),
    y = y, fixed = fixed, method = method, data = data,
    profile = function(...) do.call(pedigree_correlation, c(list(formula, data, ...), arguments))
  )
}

# `fitter` is "glmer" or "glmmTMB" for a fit that goes through profile_lik().
latent_model <- function(link, layout, fitter = NULL) {
  size <- draw_one(if (layout %in% c("slopes", "pedigree")) 30:40 else 30:80)
  model <- draw_layout(layout, size, "ML")
  data <- model$data
  predictor <- data$x / 2 + 0.7 * summed_effects(model$blocks)
  response <- "y"
  if (link == "poisson") {
    family <- poisson()
    data$y <- rpois(size, exp(predictor + draw_one(0:1)))
  } else if (link == "ordinal") {
    family <- "ordinal"
    liability <- predictor + rnorm(size)
    data$y <- ordered(findInterval(liability, quantile(liability, c(0.3, 0.7))))
  } else {
    family <- binomial(link)
    data$total <- if (by_chance(0.5)) sample(2:6, size, TRUE) else 1L
    data$y <- rbinom(size, data$total, family$linkinv(predictor))
    if (any(data$total > 1L)) response <- quote(cbind(y, total - y))
  }
  formula <- reformulate(c("x", model$text), response)
  quantities <- block_quantities(model$blocks)
  if (link != "poisson") quantities$h2 <- h2_quantity(model$h2_scale)
  quantities$x <- list(type = "fixed")
  result <- list(
    blocks = model$blocks, quantities = draw_quantities(quantities, 1L), data = data,
    link_variance = if (link == "logit") pi^2 / 3 else 1
  )
  if (is.null(fitter)) {
    arguments <- c(model$arguments, list(family = family, method = "ML"))
    if (link == "poisson" || any(data$total > 1L)) {
      # The search knows h2 only beside the link's variance.
      arguments$known <- c(residual = 0)
    }
    profile <- function(...) do.call(pedigree_profile, c(list(formula, data, ...), arguments))
    return(c(result, list(profile = profile)))
  }
  # By default glmer stops its inner iteration too early to serve as a reference.
  fit <- suppressMessages(suppressWarnings(switch(fitter,
    glmer = lme4::glmer(formula, data, family, control = lme4::glmerControl(tolPwrss = 1e-11)),
    glmmTMB = glmmTMB::glmmTMB(formula, data, family)
  )))
  c(result, list(fit = fit, profile = function(...) profile_lik(fit, ...)))
}

generated_model <- function(seed) {
  set.seed(seed)
  kind <- generated_kind(seed)
  words <- strsplit(kind, "-", fixed = TRUE)[[1L]]
  model <- switch(words[[1L]],
    traits = traits_model(as.integer(words[[2L]]), c(words, "pedigree")[[3L]]),
    probit = ,
    logit = ,
    ordinal = ,
    poisson = latent_model(words[[1L]], words[[2L]]),
    glmer = ,
    glmmTMB = latent_model(
      draw_one(c("poisson", "logit")), draw_one(c("groups", "crossed", "slopes")), kind
    ),
    gaussian_model(kind)
  )
  model$control <- if (by_chance(0.4)) profile_control(points = 0) else profile_control()
  model
}
