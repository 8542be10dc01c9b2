# Fits of metafor::rma.mv(), as linear mixed models whose sampling errors have a known covariance.

#' @method as_lik_model rma.mv
#' @export
as_lik_model.rma.mv <- function(object, ...) { # nolint: object_name_linter.
  check_fit(object, "rma.mv", ...)
  refuse_features(c("an `outlist` that drops its data" = is.null(object[["V"]])))
  refuse_features(c(`weights of your own` = !is.null(object[["W"]])))
  terms <- c(meta_intercepts(object), meta_structures(object))
  beta <- stats::coef(object)
  x <- matrix(object$X, object$k, dimnames = list(object$slab[object$not.na], names(beta)))
  parts <- list(
    y = object$yi, x = structure(x, assign = as.integer(names(beta) != "intrcpt")),
    labels = "moderators", beta = beta, response = "yi", terms = terms,
    dropped = which(!object$not.na), aliased = meta_aliased(object$coef.na, names(beta))
  )
  parts$frame <- meta_frame(object)
  parts$recipe <- meta_recipe(object, parts$frame)
  parts <- with_sampling_errors(parts, object$V)
  parts$terms <- lapply(parts$terms, c, is_apart = TRUE)
  shift <- rma_constant(object)
  model <- linear_mixed_model(object, parts, object$method == "REML", stats::logLik(object) - shift)
  model$notes <- c(model$notes, if (shift != 0) {
    paste(
      "The restricted log-likelihood has lme4's constant. The fit's is higher by",
      paste0(signif(shift, 6L), ", which is half the log determinant of X'X.")
    )
  })
  model$cautions <- c(model$cautions, rma_test_caution(object))
  model
}

# The fit finds them by lm(), which puts the name of the matrix before each column's.
meta_aliased <- function(is_aliased, kept) {
  names <- as.character(names(is_aliased))
  (if (all(kept %in% names)) names else sub("^X", "", names))[is_aliased]
}

# Independent errors are the residual, with weights. Others are a term, beside a residual of 0.
with_sampling_errors <- function(parts, covariance) {
  covariance <- Matrix::drop0(as_sparse(`dimnames<-`(covariance, list(NULL, NULL))))
  variances <- Matrix::diag(covariance)
  if (Matrix::isDiagonal(covariance) && all(variances > 0)) {
    return(c(parts, list(weights = 1 / variances, residual = 1, known = c(residual = 1))))
  }
  errors <- meta_intercept("sampling", factor(seq_along(variances)), 1, TRUE, covariance)
  parts$terms <- c(parts$terms, list(c(errors, is_error = TRUE)))
  c(parts, list(residual = 0, known = c(residual = 0)))
}

meta_intercept <- function(name, level, variance, is_known, kinship = NULL) {
  list(
    name = name, level = level, design = cbind(`(Intercept)` = rep(1, length(level))), parts = 1L,
    covariance = matrix(variance), kinship = kinship, known = if (is_known) variance
  )
}

# The terms `~ 1 | a`. The fit has already scaled each `R`, and cut it to the levels.
meta_intercepts <- function(object) {
  lapply(seq_len(object$withS * object$sigma2s), function(index) {
    kinship <- if (object$Rfix[[index]]) `dimnames<-`(object$R[[index]], list(NULL, NULL))
    meta_intercept(
      chartr("/", ":", object$s.names[[index]]), object$mf.s[[index]], object$sigma2[[index]],
      object$vc.fix$sigma2[[index]],
      if (inherits(kinship, "Matrix")) as_sparse(kinship) else if (!is.null(kinship)) kinship + 0
    )
  })
}

# The names of the fit's fields for each of its two terms `~ inner | outer`.
meta_fields <- list(
  G = c(frame = "mf.g", names = "g.names", levels = "g.levels.f", sizes = "tau2", ties = "rho"),
  H = c(frame = "mf.h", names = "h.names", levels = "h.levels.f", sizes = "gamma2", ties = "phi")
)

meta_patterns <- list(
  CS = list(kind = "cs", homogeneous = TRUE), HCS = list(kind = "cs", homogeneous = FALSE),
  AR = list(kind = "ar1", homogeneous = TRUE), HAR = list(kind = "ar1", homogeneous = FALSE)
)

meta_structures <- function(object) {
  lapply(which(c(object$withG, object$withH)), function(index) {
    struct <- object$struct[[index]]
    covered <- c("ID", "DIAG", "UN", names(meta_patterns))
    refuse_others(struct, covered, "struct", paste(listing(covered, Inf), "are covered."))
    fields <- meta_fields[[index]]
    given <- stats::setNames(object[fields], names(fields))
    given$fixed <- stats::setNames(object$vc.fix[fields[c("sizes", "ties")]], c("sizes", "ties"))
    if (struct %in% c("DIAG", "UN")) {
      return(meta_unpatterned(given, object[[names(meta_fields)[[index]]]], struct == "DIAG"))
    }
    if (struct != "ID") {
      return(meta_patterned(given, meta_patterns[[struct]]))
    }
    cells <- interaction(given$frame[2:1], drop = TRUE, sep = ":", lex.order = TRUE)
    meta_intercept(paste(rev(given$names), collapse = ":"), cells, given$sizes, given$fixed$sizes)
  })
}

# A term with a column for each of the inner levels that are `kept`.
meta_levels <- function(given, kept) {
  columns <- stats::setNames(nm = given$levels[[1L]][kept])
  list(
    name = given$names[[2L]], level = given$frame$outer, parts = rep(1L, length(kept)),
    design = outer(as.character(given$frame$inner), columns, "==") + 0
  )
}

meta_patterned <- function(given, structure) {
  all <- seq_along(given$levels[[1L]])
  refuse_features(
    c(`an inner level without rows` = !all(given$levels[[1L]] %in% given$frame$inner)),
    "Under this struct, leave out the rows with missing values first."
  )
  known <- replace(c(given$sizes, given$ties), !unlist(given$fixed), NA)
  if (length(all) == 1L) {
    return(c(meta_levels(given, all), list(covariance = given$sizes, known = known[[1L]])))
  }
  c(meta_levels(given, all), patterned(structure, given$sizes, given$ties), list(known = known))
}

meta_unpatterned <- function(given, covariance, is_diagonal) {
  all <- given$levels[[1L]]
  kept <- which(all %in% given$frame$inner)
  among_kept <- function(values) {
    pairs <- diag(length(all))
    pairs[lower.tri(pairs)] <- values
    pairs[kept, kept][lower.tri(diag(length(kept)))]
  }
  held <- if (!is_diagonal) among_kept(replace(given$ties, !given$fixed$ties, NA))
  refuse_features(
    c(`a fixed correlation among more than two levels` = length(held) > 1L && !all(is.na(held))),
    "rma.mv() also fixes that of two levels that never meet. Use the struct \"DIAG\", or drop one."
  )
  term <- meta_levels(given, kept)
  if (is_diagonal) term$parts <- seq_along(kept)
  c(term, list(
    covariance = as.matrix(covariance)[kept, kept, drop = FALSE],
    known = c(replace(given$sizes, !given$fixed$sizes, NA)[kept], held)
  ))
}

# What metafor adds to a restricted log-likelihood, to free it of the design's scale.
rma_constant <- function(object) {
  if (object$method != "REML" || isFALSE(object$control$REMLf)) {
    return(0)
  }
  c(Matrix::determinant(Matrix::crossprod(as_sparse(unname(object$X))))$modulus) / 2
}

rma_test_caution <- function(object) {
  if (object$test != "z") {
    paste("The fit's test", listing(object$test), "has no part in its likelihood or these sets.")
  }
}
