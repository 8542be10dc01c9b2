# A model of observations whose subjects have random effects. Its parameters are those of the
# effects' covariance, and then those of the formulas. Without the former it is the model of a
# typical subject, in which each effect is a column of zeros. Its `random` has:
#
# effects, id   the names of the effects and of the column that groups the rows
# blocks        for each set of correlated effects: their `columns` among those, and their
#               `positions` among the parameters
# reported      the code of each standard deviation and correlation, in the parameters
# units         for each effect, a size that changes a subject's likelihood noticeably
# values        in a typical model only: any effects to use, with a row for each subject

# Each further effect triples the nodes of the coarsest rule that can check Laplace's.
most_effects <- 20L

is_population <- function(model) inherits(model, "population_model")

population_model <- function(formulas, start, lower, upper, data, random) {
  random <- read_random(random)
  covariance <- covariance_parameters(random)
  given <- lapply(list(start = start, lower = lower, upper = upper), function(values) {
    is_of_effects <- names_or_blanks(values) %in%
      names(covariance$reported)
    others <- values[!is_of_effects]
    list(effects = unlist(values[is_of_effects]), others = if (length(others) > 0L) others)
  })
  typical <- observation_model(
    formulas, given$start$others, given$lower$others, given$upper$others, data, random
  )
  check_effects(typical, c(covariance$parameters, names(covariance$reported)))
  model <- typical
  model$random <- c(
    random, covariance[c("blocks", "reported")],
    list(units = 0 * seq_along(random$effects))
  )
  model$parameters <- c(covariance$parameters, typical$parameters)
  for (part in names(given)) {
    model[[part]] <- stats::setNames(c(covariance[[part]], typical[[part]]), model$parameters)
  }
  class(model) <- c("population_model", class(model))
  model$nodes <- 1L
  check_subjects_apart(model)
  model <- with_effect_start(model, lapply(given, `[[`, "effects"))
  model$nodes <- first_rule(model)
  model$df <- sum(model$lower < model$upper) - idle_correlations(model)
  model$search <- list(
    starts = 4L,
    rechecks = as.integer(length(covariance$blocks) < length(random$effects))
  )
  model$notes <- c(
    model$notes,
    paste0("The effects are those of ", counted(length(subjects_of(model)), "subject"), ".")
  )
  model
}

# Those of an effect whose standard deviation is held at 0 are no parameters.
idle_correlations <- function(model) {
  count <- length(model$random$effects)
  live <- sum(model$upper[seq_len(count)] > 0)
  if (model$random$is_independent) 0L else as.integer(choose(count, 2L) - choose(live, 2L))
}

read_random <- function(random) {
  bar <- if (inherits(random, "formula") && length(random) == 2L) without_brackets(random[[2L]])
  effects <- if (is_call_to(bar, c("|", "||"))) all.vars(bar[[2L]], unique = FALSE)
  is_plain <- length(effects) > 0L &&
    is.name(bar[[3L]]) &&
    !anyDuplicated(effects) &&
    identical(bar[[2L]], Reduce(function(sum, name) call("+", sum, name), lapply(effects, as.name)))
  if (!is_plain) {
    abort(
      "formula",
      "`random` must name each effect once and one grouping, as in `~ a + b | id`, or ",
      "`~ a + b || id` for independent effects. The formulas then use them, as in `CL * exp(a)`."
    )
  }
  if (length(effects) > most_effects) {
    abort("limit", "There are ", length(effects), " effects, and the limit is ", most_effects, ".")
  }
  list(
    effects = effects, id = as.character(bar[[3L]]),
    is_independent = is_call_to(bar, "||") || length(effects) == 1L
  )
}

# Rust's structure names and bounds them. At their `start`, each effect is standard normal.
covariance_parameters <- function(random) {
  sets <- if (random$is_independent) {
    as.list(seq_along(random$effects))
  } else {
    list(seq_along(random$effects))
  }
  found <- list()
  for (columns in sets) {
    effects <- random$effects[columns]
    pairs <- entry_pairs(length(effects))
    labels <- ifelse(
      pairs$a == pairs$b, paste0("sd_", effects[pairs$a]),
      paste("cor", effects[pairs$a], effects[pairs$b], sep = "_")
    )
    block <- list(
      columns = columns, traits = 1L,
      positions = length(found$parameters) + seq_along(labels)
    )
    box <- structure_parameters(
      block,
      if (length(effects) == 1L) paste0("var_", effects) else effects,
      labels[pairs$a != pairs$b]
    )
    standard <- correlation_root(box$parameters, length(effects))
    code_of <- function(a, b) {
      if (a == b) {
        deviation_code(box$parameters, a)
      } else {
        combined("+", Map(times_code, standard[[a]], standard[[b]][seq_len(a)]), 0)
      }
    }
    box$start <- as.double(pairs$a == pairs$b)
    box[c("blocks", "reported")] <- list(
      list(block),
      stats::setNames(Map(code_of, pairs$a, pairs$b), labels)
    )
    found <- if (length(found) == 0L) box else Map(c, found, box)
  }
  found
}

check_effects <- function(typical, taken) {
  effects <- typical$random$effects
  check_one_meaning(
    c(effects, taken),
    list(
      "a random effect or its term" = c(effects, taken),
      "a parameter" = c(typical$parameters, names(typical$shapes)),
      "a column of `data`" = intersect(effects, data_names(typical))
    )
  )
  codes <- c(
    unlist(lapply(typical$outputs, whole_codes), FALSE),
    if (has_states(typical)) equation_codes(typical$system)
  )
  unused <- setdiff(effects, variables_of(codes))
  if (length(unused) > 0L) {
    abort("formula", "`random` has ", listing(unused, quote = "`"), ", which no formula uses.")
  }
  if (length(subjects_of(typical)) < 2L) {
    abort("data", "Random effects need at least two values of `", typical$random$id, "`.")
  }
  likelihood_of(typical)$loglik(typical$start)
  compiled_population(open_rows(list(typical), profile_control()))
}

group_column <- function(table, id) {
  values <- if (id %in% names(table)) table[[id]] else column_named(table, tolower(id))
  if (is.null(values)) {
    abort(
      "data", "The table lacks the column `", id, "`, by which `random` groups the rows."
    )
  }
  refuse_study_rows(is.na(values), "`", id, "` is missing")
  id_labels(values)
}

subjects_of <- function(
  model,
  tables = data_by_formula(model$user$data, formulas_of(model))
) {
  unique(unlist(lapply(tables, group_column, model$random$id)))
}

# Each of the `tables` with the number of each row's `.subject`, and a column for each effect.
with_effect_columns <- function(tables, model, subjects = subjects_of(model, tables)) {
  if (is.null(model[["random"]])) {
    return(tables)
  }
  lapply(tables, function(table) {
    table$.subject <- match(group_column(table, model$random$id), subjects)
    values <- model$random[["values"]]
    for (effect in model$random$effects) {
      table[[effect]] <- if (is.null(values)) {
        0 * table$.subject
      } else {
        unname(values[table$.subject, effect])
      }
    }
    table
  })
}

check_effects_span_subjects <- function(group, subject, model) {
  refuse_study_rows(
    group != group[match(subject, subject)], "`", model$random$id,
    "` changes within one `id`, whose states carry over"
  )
}

covariance_count <- function(model) length(model$random$reported)

typical_model <- function(model, values = NULL) {
  if (!is_population(model)) {
    return(model)
  }
  model$random$values <- values
  inner_model(model, seq_len(covariance_count(model)))
}

# Multiples of its unit, of which the likeliest starts each standard deviation.
trial_deviations <- c(3, 1, 0.3, 0.1, 0.01)

# `given` has any `start`, `lower` and `upper` of the standard deviations and correlations.
with_effect_start <- function(model, given) {
  count <- length(model$random$effects)
  information <- matrix(subject_modes(model, model$start)$information, count^2)
  information <- information[diag(count) == 1, , drop = FALSE] - 1
  units <- 1 / sqrt(rowMeans(information))
  model$random$units <- ifelse(is.finite(units) & units > 0, units, 1)
  box <- with_box.function_model(
    model, NULL, in_parameters(given$lower, model), in_parameters(given$upper, model)
  )
  deviations <- paste0("sd_", model$random$effects)
  starts <- lapply(trial_deviations, function(multiple) {
    values <- in_parameters(
      replace(
        stats::setNames(multiple * model$random$units, deviations),
        names(given$start), given$start
      ),
      model
    )
    pmin(pmax(replace(model$start, names(values), values), box$lower), box$upper)
  })
  heights <- in_rust(model)$loglik(unlist(starts))
  replace(box, "start", starts[which.max(replace(heights, is.na(heights), -Inf))])
}

# Standard deviations and correlations by name, as the parameters that they are or are roots of.
in_parameters <- function(values, model) {
  if (length(values) == 0L) {
    return(NULL)
  }
  codes <- model$random$reported[names(values)]
  is_root <- vapply(codes, is_call_to, NA, "sqrt")
  if (!all(is_root | vapply(codes, is.name, NA))) {
    abort(
      "argument",
      "A correlation among more than two effects takes no `start`, `lower` or `upper`."
    )
  }
  is_deviation <- startsWith(names(values), "sd_")
  values <- ifelse(is_deviation, pmax(values, 0)^(1 + is_root), pmin(pmax(values, -1), 1))
  stats::setNames(values, vapply(codes, all.vars, ""))
}

#' @export
effect_layout.population_model <- function(model) {
  blocks <- model$random$blocks
  list(
    subjects = length(subjects_of(model)), count = length(model$random$effects), blocks = blocks,
    units = lapply(blocks, function(block) 3 * model$random$units[block$columns])
  )
}

#' @export
rows_of.population_model <- function(model, tape) {
  layout <- effect_layout(model)
  effects <- traced_effects(model, layout, standard_effects(layout, tape), tape)
  tape$by_subject <- stats::setNames(effects, model$random$effects)
  tape$parameters <- traced_on(tape, bquote(.parameters[-seq_len(.(covariance_count(model)))]))
  c(rows_of(typical_model(model), tape), list(integration = integration_of(model, layout)))
}

#' @export
open_model.population_model <- function(model, control) open_integrated(model)

#' @export
likelihood_of.population_model <- function(model) in_rust(model)[c("loglik", "gradient")]

#' @export
with_data.population_model <- function(model, data) {
  typical <- with_data(typical_model(model), data)
  replace(model, c("user", "outputs", "nobs"), typical[c("user", "outputs", "nobs")])
}
