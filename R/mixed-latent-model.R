# Mixed models of binary, ordinal and count traits. Such a model is a mixed model of the linear
# predictors, whose `y` has the outcomes with no offset taken off. Its family has:
#
# name, link  see R/mixed-family.R
# trials, probands  for each record
# levels      the `labels` of the outcomes, and for a factor its `prototype`
# scores      the value of each category, for `h2_observed`
# margins     how many of the last parameters are the records' means; see R/mixed-latent-scales.R
#
# The residual variance is the link's. Where all variances are lone and free, the profiler moves the
# residual's too, since only then can h2 reach 1. Users see them scaled back.

# Each fixed effect costs a solve at each point, and their information is a dense matrix.
most_latent_effects <- 2000L

link_variance <- function(model) c(probit = 1, logit = pi^2 / 3, log = 0)[[family_of(model)$link]]

latent_model <- function(input, family, asked) {
  if ("residual" %in% names(asked$known)) {
    abort("argument", "`known` cannot give `residual`, which the link fixes.")
  }
  records <- input$records
  rows <- input$rows
  y <- records$y[rows, , drop = FALSE]
  model <- mixed_model(input, "ML", FALSE, asked$known)
  check_component_names(c(entry_names(model), "h2_observed"))
  model$cautions <- setdiff(model$cautions, binary_caution(y, input$genetic))
  family <- c(family, lapply(records[c("trials", "probands")], `[`, rows), margins = 0L)
  family$levels <- records$levels
  family$scores <- if (is.null(records$scores)) 0:1 else records$scores
  model[c("y", "families")] <- list(y, list(family))
  model$df <- model$df - 1L + length(family$scores) - 2L
  # Refits cost several times the rest of the work, and only a covariance has needed them.
  if (all(block_sizes(model$blocks) == 1L)) model$search$rechecks <- 0L
  model$notes <- c(family_note(family), model$notes)
  check_latent_model(model, input, asked$proband)
  with_scale(model, free = FALSE)
}

check_latent_model <- function(model, input, proband) {
  family <- family_of(model)
  if (ncol(model$X) > most_latent_effects) {
    abort(
      "argument", "The model has ", format_count(ncol(model$X)), " fixed effects, and the limit ",
      "for this family is ", format_count(most_latent_effects), ". Fit a factor with many levels ",
      "as a random term, such as `(1 | herd)`."
    )
  }
  if (length(family$scores) > 2L && !has_mean(model$X, input$control)) {
    abort("formula", "An ordinal trait needs an intercept, since its first threshold is 0.")
  }
  if (is.null(proband)) {
    return(invisible())
  }
  if (!any(family$probands > 0L) || all(family$probands > 0L)) {
    abort(
      "proband", "`", proband, "` marks ", if (any(family$probands > 0L)) "all" else "none",
      " of the records that can be used. Each family needs its proband's record, and a relative's."
    )
  }
  chosen <- if (is.null(input$records$chosen)) TRUE else input$records$chosen
  lost <- setdiff(which(input$records$probands > 0L & chosen), input$rows)
  if (length(lost) > 0L) {
    abort(
      "proband", "Record ", lost[[1L]], " is a proband's, and cannot be used. ",
      "Complete it, or leave out its whole family."
    )
  }
  if (!is.null(model$pedigree$groups)) {
    abort("argument", "`proband` cannot be used with genetic groups.")
  }
}

family_note <- function(family) {
  residual <- c(probit = "1", logit = "pi^2 / 3", log = "0")[[family$link]]
  c(
    paste0(
      "The family is ", family$name, ", with the ", family$link, " link. Variances and fixed ",
      "effects are on that scale, where the residual variance is ", residual, "."
    ),
    if (any(family$probands > 0L)) {
      paste0("The likelihood is conditional on ", counted(sum(family$probands), "proband"), ".")
    }
  )
}

residual_position <- function(model) length(entry_names(model))

with_scale <- function(model, free) {
  at <- residual_position(model)
  model$lower[[at]] <- if (free) 0 else link_variance(model)
  model$upper[[at]] <- if (free) Inf else link_variance(model)
  model
}

has_free_scale <- function(model) {
  is_latent(model) && is.infinite(model$upper[[residual_position(model)]])
}

# Rows of parameters, with their variances as multiples of `by`.
rescaled <- function(model, rows, by) {
  variances <- seq_len(residual_position(model))
  rows[, variances] <- ifelse(rows[, variances] == 0, 0, rows[, variances] / by)
  rows
}

# Rows of parameters whose scale is free, with the residual variance of the link.
on_link_scale <- function(model, rows) {
  at <- residual_position(model)
  rows <- rescaled(model, rows, rows[, at] / link_variance(model))
  rows[!is.na(rows[, at]), at] <- link_variance(model)
  rows
}

# A residual variance of this size stands for the limit at 0.
least_residual <- 1e-50

# A quick function from the entries of a latent model's covariances to those that users see, or NULL
# if they are the same.
entry_scaler <- function(model) {
  if (!has_free_scale(model)) {
    return(NULL)
  }
  at <- residual_position(model)
  unit <- link_variance(model)
  function(entries) {
    entries[[at]] <- max(entries[[at]], least_residual)
    entries[seq_len(at)] <- entries[seq_len(at)] * (unit / entries[[at]])
    entries
  }
}

# The reverse: rows whose variances add up to 1.
on_free_scale <- function(model, rows) {
  variances <- seq_len(residual_position(model))
  rows[, variances] <- pmin(rows[, variances], 1 / least_residual)
  rescaled(model, rows, rowSums(rows[, variances, drop = FALSE]))
}

latent_offsets <- function(model) {
  if (is.null(model$offset)) numeric(nrow(model$y)) else as.double(model$offset)
}
