#' The covariance matrices of a mixed model
#'
#' `VarCorr()` gives the estimated covariance matrix of each random term and of the residual. It
#' works for the results of [pedigree_profile()] and [pedigree_correlation()], and for those of
#' [profile_lik()] whose model has random effects. It is the generic of nlme, which lme4 and glmmTMB
#' use too.
#'
#' For a binary, ordinal or count trait, the variances are on the scale of the link. A term with a
#' spatial or serial kernel has its variance here, and [coef()] gives the kernel's parameters.
#'
#' For a [population][population-models], only the subjects' effects are here. The spread of the
#' observations is a parameter of the formula's density, and [sigma()] or [coef()] gives it.
#'
#' @param x A [lik_profile], or for the other methods what `VarCorr()` returned.
#' @param sigma The generic has this argument. It must be left at 1.
#' @param trait With traits that were analysed apart, the one wanted.
#' @param digits The number of significant digits to print.
#' @param row.names,optional The generic has these arguments. They are ignored.
#' @param ... Must be empty.
#' @return A list with a matrix for each term, under the term's name. As in lme4, each matrix has
#'   the attributes `stddev` and `correlation`. The residual comes last, if the model has one.
#'
#'   `as.data.frame()` gives a row for each variance and covariance, with lme4's columns. `grp` is
#'   the term, `var1` and `var2` are its columns, `vcov` is the variance or covariance, and `sdcor`
#'   is the standard deviation or correlation. The residual's `grp` is `"Residual"`. Covariances
#'   that the model lacks, as under `||`, have no row. They are 0 in the matrix, whose attribute
#'   `absent` marks them. The parts of such a term share one `grp`, where lme4 numbers them.
#' @examples
#' x <- pedigree_profile(weight ~ Time + (Time | Chick), ChickWeight, quantity = "Time")
#' VarCorr(x)
#' as.data.frame(VarCorr(x))
#' @export
VarCorr.lik_profile <- function(x, sigma = 1, trait = NULL, ...) {
  check_no_dots(...)
  check_number(sigma, "sigma", 1, 1)
  x <- upgrade(x)
  matrices <- lapply(model_covariances(x$model, x, trait), function(covariance) {
    deviations <- stats::setNames(sqrt(diag(covariance)), rownames(covariance))
    correlation <- `diag<-`(covariance / tcrossprod(deviations), 1)
    structure(covariance, stddev = deviations, correlation = correlation)
  })
  structure(matrices, class = "lik_covariances")
}

#' @importFrom nlme VarCorr
#' @export
nlme::VarCorr

# A named list of matrices with dimnames: one for each random term, and then any `residual`.
model_covariances <- function(model, x, trait) UseMethod("model_covariances")

#' @export
model_covariances.lik_model <- function(model, x, trait) refuse_method("`VarCorr()`")

#' @export
model_covariances.mixed_model <- function(model, x, trait) {
  term_covariances(model, maximum_of(x, one_fit(x, trait)$fits))
}

#' @export
model_covariances.covariance_model <- function(model, x, trait) {
  matrices <- term_covariances(model, maximum_of(x))
  # A Gaussian glmmTMB() fit has its residual variance among the other parameters.
  if ("residual" %in% variance_names(model)) {
    matrices$residual <- lone_variance(stats::coef(x)[["residual"]])
  }
  matrices
}

#' @export
model_covariances.least_squares_model <- function(model, x, trait) {
  if (!is_meta_analysis(model)) {
    return(NextMethod())
  }
  list(tau2 = lone_variance(max(mean(total_variances(x) - model$variances[[1L]]$covariate), 0)))
}

lone_variance <- function(variance) matrix(variance, dimnames = rep(list("(Intercept)"), 2L))

# Marks the covariances that the model does not have, unlike those that it estimates as 0.
with_absent <- function(covariance, absent) {
  structure(covariance, absent = if (any(absent)) unname(absent))
}

has_entries <- function(covariance) {
  absent <- attr(covariance, "absent")
  if (is.null(absent)) array(TRUE, dim(covariance)) else !absent | diag(nrow(absent)) == 1
}

term_covariances <- function(model, point) {
  values <- extended_values(model, point)
  matrices <- lapply(seq_along(model_terms(model)), function(index) {
    positions <- term_positions(index, model)
    with_absent(ifelse(is.na(positions), 0, values[c(positions)]), is.na(positions))
  })
  Filter(length, stats::setNames(matrices, term_names(model)))
}

# All that a quantity sees at a point, by name.
extended_values <- function(model, point) {
  unlimited_value(function_quantity(identity, list()), model, point)
}

# The names under which a model reports variances.
variance_names <- function(model) {
  if (is_meta_analysis(model)) {
    return("tau2")
  }
  is_gaussian <- inherits(model, "glmmtmb_model") && "residual" %in% model$parameters
  if (!inherits(model, c("mixed_model", "covariance_model"))) {
    return("residual"[is_gaussian])
  }
  diagonals <- lapply(lapply(seq_along(model_terms(model)), term_positions, model), diag)
  structured <- unlist(lapply(Filter(is_structured, model$blocks), `[[`, "entries"))
  unique(c(
    extended_names(model)[unlist(diagonals)], grep("^(var|specific)_", structured, value = TRUE),
    "residual"[is_gaussian]
  ))
}

# lme4 and nlme print standard deviations under the same names. A user may give such a name to
# another quantity, so the estimates must agree too.
variances_remark <- function(x) {
  first <- x$terms[x$terms$fit == x$fits$fit[[1L]] & x$terms$term %in% variance_names(x$model), ]
  if (nrow(first) == 0L) {
    return(NULL)
  }
  values <- or_unknown(extended_values(x$model, maximum_of(x, x$fits$fit[[1L]])))[first$term]
  terms <- first$term[which(values == first$estimate | abs(values / first$estimate - 1) < 1e-3)]
  if (length(terms) == 1L) {
    paste(terms, "is a variance.")
  } else if (length(terms) > 1L) {
    paste0("These terms are variances: ", plain_listing(terms, 6L), ".")
  }
}

#' @rdname VarCorr.lik_profile
#' @method as.data.frame lik_covariances
#' @export
as.data.frame.lik_covariances <- function(x,
                                          row.names = NULL, # nolint: object_name_linter.
                                          optional = FALSE, ...) {
  tables <- Map(function(covariance, term) {
    pairs <- do.call(cbind, entry_pairs(nrow(covariance)))
    pairs <- pairs[has_entries(covariance)[pairs], , drop = FALSE]
    is_variance <- pairs[, 1L] == pairs[, 2L]
    columns <- rownames(covariance)
    if (term == "residual") {
      term <- "Residual"
      if (length(columns) == 1L) columns <- NA_character_
    }
    values <- covariance[pairs]
    list(
      grp = rep(term, nrow(pairs)), var1 = columns[pairs[, 1L]],
      var2 = replace(columns[pairs[, 2L]], is_variance, NA), vcov = values,
      sdcor = replace(attr(covariance, "correlation")[pairs], is_variance, sqrt(diag(covariance)))
    )
  }, x, names(x))
  stack_traits(unname(tables))
}

#' @rdname VarCorr.lik_profile
#' @method print lik_covariances
#' @export
print.lik_covariances <- function(x, digits = 4L, ...) {
  check_number(digits, "digits", 1, 15, whole = TRUE)
  numbers <- function(values) vapply(unname(values), format, "", digits = digits)
  tables <- Map(function(covariance, term) {
    rows <- seq_len(nrow(covariance))
    correlation <- attr(covariance, "correlation")
    text <- ifelse(has_entries(covariance), sprintf("%5.2f", correlation), strrep(" ", 5L))
    earlier <- function(row) trimws(paste(text[row, rows < row], collapse = " "), "right")
    list(
      term = ifelse(rows == 1L, term, ""), column = rownames(covariance),
      variance = numbers(diag(covariance)), std.dev = numbers(attr(covariance, "stddev")),
      correlations = vapply(rows, earlier, "")
    )
  }, x, names(x))
  table <- Filter(function(text) any(nzchar(text)), stack_traits(unname(tables)))
  print(table, row.names = FALSE, right = FALSE)
  invisible(x)
}
