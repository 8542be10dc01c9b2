# AIC and BIC, which compare only likelihoods of the same thing.

#' @rdname lik_profile
#' @importFrom stats AIC
#' @export
AIC.lik_profile <- function(object, ..., k = 2) {
  check_comparable(list(object, ...))
  NextMethod()
}

#' @rdname lik_profile
#' @importFrom stats BIC
#' @export
BIC.lik_profile <- function(object, ...) {
  check_comparable(list(object, ...))
  NextMethod()
}

check_comparable <- function(fits, allow_probes = FALSE) {
  is_fit <- vapply(fits, function(fit) is.list(fit) || is.object(fit), NA)
  refuse_arguments(names_or_blanks(fits)[which(!is_fit)])
  is_result <- vapply(fits, inherits, NA, "lik_profile")
  models <- lapply(fits[is_result], function(x) upgrade(x)$model)
  if (!allow_probes && length(fits) > 1L) refuse_probes(models)
  restricted <- vapply(models, function(model) model$method == "REML", NA)
  if (length(fits) == 1L || !any(restricted)) {
    return()
  }
  refuse <- function(problem) {
    abort("argument", problem, " cannot be compared. Fit them all with `method = \"ML\"`.")
  }
  if (!all(restricted) || any(vapply(fits, inherits, NA, c("lm", "nls")))) {
    refuse("The likelihoods of REML and ML fits")
  }
  designs <- lapply(models, design_summary)
  same <- function(design) {
    length(design) == length(designs[[1L]]) &&
      all(abs(design - designs[[1L]]) <= same_design * pmax(abs(design), 1))
  }
  if (!all(vapply(designs, same, NA))) {
    refuse("The REML likelihoods of fits with different fixed effects or records")
  }
}

refuse_probes <- function(models) {
  if (any(vapply(models, has_probes, NA))) {
    abort(
      "argument", "Likelihoods that are estimated from random probes cannot be compared, since ",
      "their errors are larger than the differences that matter. `anova()` tests nested fits."
    )
  }
}

# Rounding in the normal equations stays below this, and no criterion is read to such precision.
same_design <- 1e-6

# The restricted likelihood depends on the span of the fixed effects and on log |X'X|. Neither they
# nor this summary change with the order of records or columns, or with a factor's reference level.
design_summary <- function(model) {
  designs <- mixed_designs(model)
  unlist(Map(function(design, trait) {
    y <- model$y[, trait]
    if (nrow(design) < length(y)) y <- y[!is.na(y)]
    if (ncol(design) == 0L) {
      return(c(dim(design), 0, 0))
    }
    y[is.na(y)] <- 0
    design <- centred(design)
    products <- Matrix::crossprod(design)
    fitted <- design %*% Matrix::solve(products, Matrix::crossprod(design, y))
    left <- sum((y - as.double(as.matrix(fitted)))^2)
    c(dim(design), Matrix::determinant(products)$modulus, log(left + .Machine$double.xmin))
  }, designs, seq_along(designs)))
}
