# Mixed models with binary, ordinal or count traits. Such a model is a mixed model of the linear
# predictors, whose `y` has those traits' outcomes with no offset taken off. Their families have:
#
# name, link  see R/mixed-family.R
# trials, probands  for each record
# levels      the `labels` of the outcomes, and for a factor its `prototype`
# scores      the value of each category, for `h2_observed`
# overdispersed  whether the residual variance is that of each record's own effect, or the link's
# margins     how many of the last parameters are the records' means; see R/mixed-latent-scales.R
#
# Where one trait has the link's residual, and all other variances are lone and free, the profiler
# moves the residual's too, since only then can h2 reach 1. Users see them scaled back.

# Each fixed effect costs a solve, and their information is a dense matrix.
most_latent_effects <- 2000L

link_variances <- c(probit = 1, logit = pi^2 / 3, cloglog = pi^2 / 6)

link_variance <- function(model) link_variances[[family_of(model)$link]]

# From the Gaussian `model` of the same `input`.
latent_model <- function(model, input, asked) {
  y <- input$records$y[input$rows, , drop = FALSE]
  latent <- are_latent(input$records$families)
  model$y[, latent] <- y[, latent]
  model$families <- input$records$families
  model$families[latent] <- lapply(model$families[latent], function(family) {
    family[c("trials", "probands")] <- lapply(family[c("trials", "probands")], `[`, input$rows)
    c(family, overdispersed = family$name == "poisson" || any(family$trials > 1, na.rm = TRUE))
  })
  check_component_names(c(entry_names(model), trait_terms(model, "h2_observed")))
  model$cautions <- c(
    setdiff(model$cautions, binary_caution(y, input$genetic)),
    binary_caution(y[, !latent, drop = FALSE], input$genetic)
  )
  free <- sum(model$lower < model$upper)
  for (trait in which(latent & !are_overdispersed(model))) model <- with_link_residual(model, trait)
  if (!model$joint) model <- without_second_residual(model)
  thresholds <- vapply(model$families[latent], function(family) length(family$scores) - 2L, 0L)
  model$df <- model$df + sum(model$lower < model$upper) - free + sum(thresholds)
  # Refits cost several times the rest of the work, and only a covariance has needed them.
  if (all(block_sizes(model$blocks) == 1L)) model$search$rechecks <- 0L
  model$notes <- c(unlist(lapply(which(latent), family_note, model)), model$notes)
  check_latent_model(model, input, asked$proband)
  model
}

are_overdispersed <- function(model) {
  vapply(model$families, function(family) isTRUE(family$overdispersed), NA)
}

with_link_residual <- function(model, trait) {
  at <- residual_position(model, trait)
  variance <- link_variances[[family_of(model, trait)$link]]
  if (model$lower[[at]] == model$upper[[at]] && (!model$joint || model$lower[[at]] != variance)) {
    name <- entry_names(model)[[at]]
    abort("argument", "`known` cannot give `", name, "`, which the link fixes.")
  }
  model$lower[[at]] <- model$upper[[at]] <- variance
  model
}

# A term with a level for each record takes the place of one trait's residual.
without_second_residual <- function(model) {
  at <- residual_position(model)
  is_by_record <- function(effect) {
    effect$kind == "identity" && is.null(effect$design) && anyDuplicated(effect$level) == 0L
  }
  by_record <- Find(is_by_record, model$effects)
  if (model$lower[[at]] < model$upper[[at]] && !is.null(by_record)) {
    model$upper[[at]] <- 0
    model$notes <- c(model$notes, paste0(
      "`", by_record$name, "` has a level for each record, so it stands for `residual`, which is 0."
    ))
  }
  model
}

check_latent_model <- function(model, input, proband) {
  effects <- length(coefficient_names(model))
  if (effects > most_latent_effects) {
    abort(
      "argument", "The model has ", format_count(effects), " fixed effects, and the limit ",
      "for this family is ", format_count(most_latent_effects), ". Fit a factor with many levels ",
      "as a random term, such as `(1 | herd)`."
    )
  }
  is_ordinal <- vapply(model$families, function(family) length(family$scores) > 2L, NA)
  if (!all(vapply(mixed_designs(model)[is_ordinal], has_mean, NA, input$control))) {
    abort("formula", "An ordinal trait needs an intercept, since its first threshold is 0.")
  }
  if (!is.null(proband)) check_probands(model, input, proband)
  if (model$joint) check_not_cut(model)
}

# So many records are not in order by chance.
least_cut_records <- 40L

# Whether the classes in the first column have ranges of the second that do not meet.
is_cut <- function(both) {
  ranges <- vapply(split(both[, 2L], both[, 1L]), range, numeric(2L))
  nrow(both) >= least_cut_records && ncol(ranges) > 1L &&
    all(sort(ranges[1L, ])[-1L] > utils::head(sort(ranges[2L, ]), -1L))
}

# A binary or ordinal trait may be no more than the classes of another.
check_not_cut <- function(model) {
  is_classes <- are_latent(model$families) & !are_overdispersed(model)
  for (trait in which(is_classes)) {
    for (other in which(!is_classes)) {
      if (is_cut(stats::na.omit(model$y[, c(trait, other)]))) {
        names <- paste0("`", colnames(model$y)[c(trait, other)], "`")
        abort(
          "response", names[[1L]], " is ", names[[2L]], " cut into classes, so they are one trait."
        )
      }
    }
  }
}

check_probands <- function(model, input, proband) {
  family <- family_of(model)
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

link_variance_text <- c(probit = "1", logit = "pi^2 / 3", cloglog = "pi^2 / 6")

family_note <- function(trait, model) {
  family <- family_of(model, trait)
  residual <- if (family$overdispersed) {
    "the residual is each record's own effect"
  } else {
    paste("the residual variance is", link_variance_text[[family$link]])
  }
  c(
    paste0(
      "The family", if (model$joint) paste0(" of `", colnames(model$y)[[trait]], "`"), " is ",
      family$name, ", with the ", family$link, " link. Variances and fixed effects are on that ",
      "scale, where ", residual, "."
    ),
    if (any(family$probands > 0L)) {
      paste0("The likelihood is conditional on ", counted(sum(family$probands), "proband"), ".")
    }
  )
}

# Of a trait's residual variance among the entries, and of its parameter.
residual_position <- function(model, trait = 1L) {
  block <- model$blocks[[length(model$blocks)]]
  block$positions[[match(trait, block$traits)]]
}

lacks_scale <- function(model) is_latent(model) && !model$joint && !family_of(model)$overdispersed

with_scale <- function(model, free) {
  if (lacks_scale(model)) {
    at <- residual_position(model)
    model$lower[[at]] <- if (free) 0 else link_variance(model)
    model$upper[[at]] <- if (free) Inf else link_variance(model)
  }
  model
}

has_free_scale <- function(model) {
  lacks_scale(model) && is.infinite(model$upper[[residual_position(model)]])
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

# Records by traits: the offsets that have not been taken off `y`.
latent_offsets <- function(model) {
  given <- if (is.null(model$offset)) 0 else as.double(model$offset)
  size <- nrow(model$y)
  matrix(given, size, ncol(model$y)) * rep(are_latent(model$families), each = size)
}
